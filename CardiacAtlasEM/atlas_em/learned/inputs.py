"""What the networks are shown. Training and segmentation both follow this file."""

import math

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.window import Window

LOCATOR_PIXEL_MM = 4.0
SEGMENTER_PIXEL_MM = 1.5
SEGMENTER_SIDE = 112
SIDE_MULTIPLE = 16
"""The networks halve an image four times."""
NEIGHBOUR_MM = 10.0


def neighbour_slices(count: int, slice_mm: float) -> Array:
    """Give (slice, 3) indices: each slice between those about 10 mm to either side, or the stack's ends."""
    step = max(1, round(NEIGHBOUR_MM / slice_mm))
    return (np.arange(count)[:, None] + np.array([-step, 0, step])).clip(0, count - 1)


def heart_window(lv: Array, rv: Array, grid_to_mm: Array) -> Window:
    """Give the segmenter's window: centred on the ventricles, with the RV on the left, and large enough for them.

    Parameters
    ----------
    lv, rv
        (row, column) projections of each ventricle through the stack; the LV with its wall.
    grid_to_mm
        (3, 3) matrix from their (row, column, 1) to the image's mm.
    """
    points = np.tensordot(grid_to_mm[:2, :2], np.indices(lv.shape), 1) + grid_to_mm[:2, 2, None, None]
    across = (points * lv).sum((1, 2)) / lv.sum() - (points * rv).sum((1, 2)) / max(rv.sum(), 1e-6)
    angle = math.atan2(*across)
    axes = Window((0, 0), 1, (1, 1), angle).to_mm[:2, :2]
    heart = axes.T @ points[:, lv + rv > 0.05 * (lv + rv).max()]
    down, along = axes @ (heart.min(1) + heart.max(1)) / 2
    needed = np.ceil((np.ptp(heart, axis=1) + 24) / SEGMENTER_PIXEL_MM / SIDE_MULTIPLE) * SIDE_MULTIPLE
    rows, columns = np.maximum(needed, SEGMENTER_SIDE)
    return Window((float(down), float(along)), SEGMENTER_PIXEL_MM, (int(rows), int(columns)), angle)


def standardise(images: Array) -> Array:
    """Bring each (..., row, column) image to mean 0 and deviation 1, after clipping its brightest outliers."""
    axes = (-2, -1)
    images = np.minimum(images, images.mean(axes, keepdims=True) + 5 * images.std(axes, keepdims=True))
    images -= images.mean(axes, keepdims=True)
    images /= np.maximum(images.std(axes, keepdims=True), np.float32(1e-20))
    return images
