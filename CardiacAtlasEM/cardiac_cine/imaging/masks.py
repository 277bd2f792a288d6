"""Boxes, distances and overlaps of masks."""

from typing import Any

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array

Box = tuple[slice, slice]


def bounding_box(mask: Array, margin: int = 0) -> Box:
    """Give the rows and columns that hold all of a (..., row, column) mask; or all there are, if it is empty."""
    seen: Any = mask.reshape(-1, *mask.shape[-2:]).any(0)
    rows, columns = (
        slice(max(int(hit.argmax()) - margin, 0), min(len(hit) - int(hit[::-1].argmax()) + margin, len(hit)))
        for hit in (seen.any(1), seen.any(0))
    )
    return rows, columns


def whole_image(shape: tuple[int, ...]) -> Box:
    """Give the box that holds all of a (..., row, column) shape."""
    return slice(0, shape[-2]), slice(0, shape[-1])


def signed_distance(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give the distance in mm from a 2D mask's border, negative inside. The mask must not be empty."""
    half = sum(pixel_mm) / 4
    inside = ndimage.distance_transform_edt(np.pad(mask, 1), pixel_mm)[1:-1, 1:-1]
    return np.where(mask, half - inside, ndimage.distance_transform_edt(~mask, pixel_mm) - half).astype(np.float32)


def largest_class(probabilities: Array) -> Array:
    """Give the argmax over the first axis as uint8. For a few classes this is several times faster than NumPy's."""
    best = probabilities[0].copy()
    labels = np.zeros(best.shape, np.uint8)
    for value, probability in enumerate(probabilities[1:], 1):
        np.maximum(labels, (probability > best).view(np.uint8) * np.uint8(value), out=labels)
        np.maximum(best, probability, out=best)
    return labels


def dice(one: Array, other: Array) -> float:
    """Give the overlap of two masks; 1 if both are empty."""
    total = np.count_nonzero(one) + np.count_nonzero(other)
    return float(2 * np.count_nonzero(one & other) / total) if total else 1.0
