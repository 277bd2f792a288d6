"""Boxes, distances and overlaps of masks."""

from typing import Any

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.parallel import in_threads

Box = tuple[slice, slice]
"""Some rows, and some columns."""
_AXES_OF_A_FRAME = 4
"""Its probabilities are (class, slice, row, column)."""
WITHIN_SLICES = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
"""Joins a voxel to its four neighbours in the slice, and to no other slice."""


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
    """Give (frame, slice) marks of the images in which two (frame, slice, row, column) arrays differ."""
    return np.array([(first != second).any((1, 2)) for first, second in zip(one, other, strict=True)])


def grown(mask: Array, steps: int = 1) -> Array:
    """Give (..., row, column) masks, each dilated `steps` times by its pixels' four neighbours."""
    for _ in range(steps):  # shifted copies are several times as fast as `ndimage.binary_dilation`
        before = mask.astype(bool, copy=False)
        mask = before.copy()
        mask[..., 1:, :] |= before[..., :-1, :]
        mask[..., :-1, :] |= before[..., 1:, :]
        mask[..., 1:] |= before[..., :-1]
        mask[..., :-1] |= before[..., 1:]
    return mask


def signed_distance(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give each pixel's (row, column) distance in mm from the border of a non-empty mask, negative inside.

    The border runs midway between the centres of the pixels inside and those outside.
    """
    half_pixel_mm = sum(pixel_mm) / 4
    inside = ndimage.distance_transform_edt(np.pad(mask, 1), pixel_mm)[1:-1, 1:-1]
    return np.where(
        mask, half_pixel_mm - inside, ndimage.distance_transform_edt(~mask, pixel_mm) - half_pixel_mm
    ).astype(np.float32)


def largest_class(probabilities: Array) -> Array:
    """Give the (...) uint8 index of the likeliest class in (class, ...) probabilities. The first wins a tie."""
    if probabilities.ndim > _AXES_OF_A_FRAME:  # a frame at a time fits in the processor's cache
        return np.array(list(in_threads(largest_class, probabilities.swapaxes(0, 1))))
    highest = probabilities.max(0)
    classes, is_later = np.zeros(highest.shape, np.uint8), np.ones(highest.shape, bool)
    for one in probabilities[:-1]:  # several times as fast as `argmax`, which is slow along a short axis
        is_later &= one < highest
        classes += is_later
    return classes


def largest_part(mask: Array, touching: Array | None = None) -> Array:
    """Give a mask's largest connected part, in the same shape. With `touching`, only parts that overlap that count."""
    parts, count = ndimage.label(mask)
    if count < 2 and touching is None:
        return mask
    areas = np.bincount(parts[mask], minlength=1)
    if touching is not None:
        areas *= np.bincount(parts[touching], minlength=len(areas)) > 0
    return mask & (parts == areas.argmax())


def dice(one: Array, other: Array) -> float:
    """Give the Dice coefficient 2 |A and B| / (|A| + |B|) of two masks of one shape, or 1 if both are empty."""
    total = np.count_nonzero(one) + np.count_nonzero(other)
    return float(2 * np.count_nonzero(one & other) / total) if total else 1.0


def without_holes(masks: Array) -> Array:
    """Fill the holes of each of (..., row, column) masks.

    Labelling the background takes a fifth of the time of `binary_fill_holes`.
    """
    outside = np.pad(~masks.reshape(-1, *masks.shape[-2:]), ((0, 0), (1, 1), (1, 1)), constant_values=True)
    parts = ndimage.label(outside, WITHIN_SLICES)[0]
    return (parts[:, 1:-1, 1:-1] != parts[:, :1, :1]).reshape(masks.shape)
