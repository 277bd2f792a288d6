"""The motion of tissue from frame to frame within a slice."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.interpolation import Bilinear

_WINDOWS_MM = (9, 9, 6, 6, 4, 4)


def optical_flow(images: Array, earlier: Array, pixel_mm: float) -> Array:
    """Give where each pixel of (image, row, column) `images` lay in the `earlier` ones: (2, image, row, column).

    This is Lucas and Kanade's flow, on all pairs at once, with a window that shrinks from step to step.
    """
    if pixel_mm < 1:  # motion has no finer detail, and the work grows with the cube of the resolution
        halved = (ndimage.uniform_filter(one, 3, axes=(1, 2))[:, ::2, ::2] for one in (images, earlier))
        coarse = optical_flow(next(halved), next(halved), 2 * pixel_mm)
        rows, columns = np.indices(images.shape[1:], np.float32) / 2
        points = Bilinear(coarse.shape, np.arange(len(images))[:, None, None], rows, columns)
        return np.array([2 * points.read(axis) for axis in coarse])
    scale = np.float32(1 / max(float(images.std()), 1e-20))
    images, earlier = (ndimage.gaussian_filter(one * scale, 1.2 / pixel_mm, axes=(1, 2)) for one in (images, earlier))
    grid = np.indices(images.shape[1:], np.float32)[:, None]
    index, flow = np.arange(len(images))[:, None, None], np.zeros((2, *images.shape), np.float32)
    own = np.gradient(images, axis=(1, 2))
    for window_mm in _WINDOWS_MM:
        values, *slopes = Bilinear(images.shape, index, *(grid + flow)).read_with_slopes(earlier)
        down, along = (np.add(own, slopes) / 2).astype(np.float32)
        error = images - values
        weight = 1 / (1 + 8 * error**2)  # flowing blood changes its brightness, and must not drag the wall along
        moments = weight * np.array([down * down, down * along, along * along, down * error, along * error])
        a, b, c, d, e = ndimage.gaussian_filter(moments, window_mm / pixel_mm, truncate=2, axes=(2, 3))
        a, c = a + 0.001 * pixel_mm**2, c + 0.001 * pixel_mm**2
        flow += np.array([c * d - b * e, a * e - b * d]) / (a * c - b * b)
        flow = ndimage.gaussian_filter(flow, 2 / pixel_mm, truncate=2, axes=(2, 3))
    return grid + flow


def warp(maps: Array, places: Array) -> Array:
    """Read (map, row, column) maps of the earlier image at one image's (2, row, column) places."""
    return Bilinear(maps.shape, np.arange(len(maps))[:, None, None], *places).read(maps)
