"""Boxes, distances and overlaps of masks."""

from typing import Any

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array

Box = tuple[slice, slice]
_AXES_OF_A_FRAME = 4
"""Its probabilities are (class, slice, row, column)."""


def bounding_box(mask: Array, margin: int = 0) -> Box:
    """Give the box round a (..., row, column) mask, with a margin in pixels. An empty mask gives the whole image."""
    projection: Any = mask.max(tuple(range(mask.ndim - 2)), initial=0) != 0
    rows, columns = (
        slice(max(int(hit.argmax()) - margin, 0), min(len(hit) - int(hit[::-1].argmax()) + margin, len(hit)))
        for hit in (projection.any(1), projection.any(0))
    )
    return rows, columns


def whole_image(shape: tuple[int, ...]) -> Box:
    """Give the box that holds all of a (..., row, column) shape."""
    return slice(0, shape[-2]), slice(0, shape[-1])


def differing_images(one: Array, other: Array) -> Array:
    """Mark the (frame, slice) images in which two label arrays differ. Frame by frame, it needs little memory."""
    return np.array([(first != second).any((1, 2)) for first, second in zip(one, other, strict=True)])


def grown(mask: Array, steps: int = 1) -> Array:
    """Add their four neighbours to the pixels of (..., row, column) masks, many times faster than SciPy's dilation."""
    for _ in range(steps):
        before, mask = mask, mask.copy()
        mask[..., 1:, :] |= before[..., :-1, :]
        mask[..., :-1, :] |= before[..., 1:, :]
        mask[..., 1:] |= before[..., :-1]
        mask[..., :-1] |= before[..., 1:]
    return mask


def signed_distance(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give each pixel's distance in mm from the border of a non-empty (row, column) mask, negative inside."""
    half_pixel_mm = sum(pixel_mm) / 4
    inside = ndimage.distance_transform_edt(np.pad(mask, 1), pixel_mm)[1:-1, 1:-1]
    return np.where(
        mask, half_pixel_mm - inside, ndimage.distance_transform_edt(~mask, pixel_mm) - half_pixel_mm
    ).astype(np.float32)


def largest_class(probabilities: Array) -> Array:
    """Give the likeliest class of (class, ...) probabilities, as uint8. For a few classes this outruns `argmax`."""
    if probabilities.ndim > _AXES_OF_A_FRAME:  # frame by frame, the working arrays stay in the processor's cache
        return np.array([largest_class(frame) for frame in probabilities.swapaxes(0, 1)])
    best = probabilities[0].copy()
    labels = np.zeros(best.shape, np.uint8)
    for value, probability in enumerate(probabilities[1:], 1):
        np.maximum(labels, (probability > best).view(np.uint8) * np.uint8(value), out=labels)
        np.maximum(best, probability, out=best)
    return labels


def largest_part(mask: Array, touching: Array | None = None) -> Array:
    """Keep the largest connected part of a mask; or that of the parts that reach into another mask."""
    parts, count = ndimage.label(mask)
    if count < 2 and touching is None:
        return mask
    areas = np.bincount(parts[mask], minlength=1)
    if touching is not None:
        areas *= np.bincount(parts[touching], minlength=len(areas)) > 0
    return mask & (parts == areas.argmax())


def dice(one: Array, other: Array) -> float:
    """Give the Dice coefficient of two masks of one shape, or 1 if both are empty."""
    total = np.count_nonzero(one) + np.count_nonzero(other)
    return float(2 * np.count_nonzero(one & other) / total) if total else 1.0
