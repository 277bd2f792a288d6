"""The motion of tissue from frame to frame within a slice."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.interpolation import Bilinear

# These values were tuned by hand.
_WINDOW_SIGMAS_MM = (9, 9, 6, 6, 4, 4)
"""Of the Gaussian window in each iteration, from coarse to fine."""
_FINEST_PIXEL_MM = 1
"""Finer images are halved first. Motion has no finer detail, and the work grows with the cube of the resolution."""
_IMAGE_SIGMA_MM, _FLOW_SIGMA_MM = 1.2, 2
"""Smoothing of the images beforehand, and of the flow after each iteration."""
_OUTLIER_DAMPING = 8
"""A pixel weighs 1 / (1 + this * error^2), with its error in standard deviations of the images. Flowing blood changes
its brightness, and must not drag the wall along."""
_RIDGE_PER_MM2 = 0.001
"""Added to the squared gradients, so that a region with no texture does not move."""


def optical_flow(images: Array, earlier: Array, pixel_mm: float) -> Array:
    """Give where each pixel of (image, row, column) `images` lay in the `earlier` ones.

    This is Lucas and Kanade's flow, on all pairs at once, with a window that shrinks from step to step.

    Returns
    -------
    Array
        (2, image, row, column) rows and columns in `earlier`, in pixels. These are positions, not displacements.
    """
    if pixel_mm < _FINEST_PIXEL_MM:
        return _flow_at_half_resolution(images, earlier, pixel_mm)
    scale = np.float32(1 / max(float(images.std()), 1e-20))
    images, earlier = (
        ndimage.gaussian_filter(one * scale, _IMAGE_SIGMA_MM / pixel_mm, axes=(1, 2)) for one in (images, earlier)
    )
    grid = np.indices(images.shape[1:], np.float32)[:, None]
    index, flow = np.arange(len(images))[:, None, None], np.zeros((2, *images.shape), np.float32)
    gradients = np.gradient(images, axis=(1, 2))
    for window_mm in _WINDOW_SIGMAS_MM:
        warped, *warped_gradients = Bilinear(images.shape, index, *(grid + flow)).read_with_slopes(earlier)
        mean_gradients = (np.add(gradients, warped_gradients) / 2).astype(np.float32)
        flow += _lucas_kanade_step(mean_gradients, images - warped, window_mm, pixel_mm)
        flow = ndimage.gaussian_filter(flow, _FLOW_SIGMA_MM / pixel_mm, truncate=2, axes=(2, 3))
    return grid + flow


def warp(maps: Array, positions: Array) -> Array:
    """Read (map, row, column) maps of the earlier image at the (2, row, column) positions from `optical_flow`."""
    return Bilinear(maps.shape, np.arange(len(maps))[:, None, None], *positions).read(maps)


def _lucas_kanade_step(gradients: Array, error: Array, window_mm: float, pixel_mm: float) -> Array:
    """Solve, in the window round each pixel, for the shift that best explains the error by least squares."""
    y, x = gradients
    moments = 1 / (1 + _OUTLIER_DAMPING * error**2) * np.array([y * y, y * x, x * x, y * error, x * error])
    yy, xy, xx, y_error, x_error = ndimage.gaussian_filter(moments, window_mm / pixel_mm, truncate=2, axes=(2, 3))
    ridge = _RIDGE_PER_MM2 * pixel_mm**2
    yy, xx = yy + ridge, xx + ridge
    return np.array([xx * y_error - xy * x_error, yy * x_error - xy * y_error]) / (yy * xx - xy * xy)


def _flow_at_half_resolution(images: Array, earlier: Array, pixel_mm: float) -> Array:
    images_halved, earlier_halved = (
        ndimage.uniform_filter(one, 3, axes=(1, 2))[:, ::2, ::2] for one in (images, earlier)
    )
    coarse = optical_flow(images_halved, earlier_halved, 2 * pixel_mm)
    rows, columns = np.indices(images.shape[1:], np.float32) / 2
    points = Bilinear(coarse.shape, np.arange(len(images))[:, None, None], rows, columns)
    return np.array([2 * points.read(axis) for axis in coarse])
