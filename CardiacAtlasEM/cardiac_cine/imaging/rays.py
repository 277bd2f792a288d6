"""Read masks along rays from a centre."""

import math

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.interpolation import Bilinear


def centroids(masks: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give the (..., 2) centres of (..., row, column) masks, in mm down the rows and along the columns."""
    by_row, by_column = masks.sum(-1), masks.sum(-2)
    moments = np.stack([by_row @ np.arange(masks.shape[-2]), by_column @ np.arange(masks.shape[-1])], -1)
    return moments * pixel_mm / by_row.sum(-1, keepdims=True).clip(1e-9)


def along_rays(masks: Array, centres: Array, angles: Array, radii: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give (..., image, angle, radius) samples of (..., image, row, column) masks. Beyond the image they are 0.

    The (image, 2) `centres` and the `radii` are in mm. `angles` are in radians, from the columns towards the rows.
    They are the same for all images, or (image, angle).
    """
    rows, columns = (
        (1 + centres[:, axis, None, None] / pixel_mm[axis]).astype(np.float32)
        + (trig(angles)[..., None] * radii / pixel_mm[axis]).astype(np.float32)
        for axis, trig in enumerate((np.sin, np.cos))
    )
    padded = np.zeros((*masks.shape[:-2], *np.add(masks.shape[-2:], 2)), np.float32)
    padded[..., 1:-1, 1:-1] = masks
    images = np.arange(math.prod(masks.shape[:-2])).reshape(*masks.shape[:-2], 1, 1)
    return Bilinear(padded.shape, images, rows, columns).read(padded)


def filled_length(samples: Array) -> Array:
    """Give (...): how many of the (..., radius) samples of a mask lie within its outer border, holes included.

    The samples run inwards along a ray, and each is from 0 to 1, so the count is fractional.
    """
    by_radius = np.ascontiguousarray(np.moveaxis(samples, -1, 0))
    return np.maximum.accumulate(by_radius).sum(0)
