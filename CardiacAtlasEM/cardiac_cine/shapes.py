"""Small facts about masks and label stacks that several methods need."""

from typing import Any

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import LV, MYOCARDIUM, TOWARDS_APEX, Array, Geometry

Box = tuple[slice, slice]


def inside_epicardium(labels: Array) -> Array:
    """Mark the LV's cavity and wall."""
    return (labels == LV) | (labels == MYOCARDIUM)


def bounding_box(mask: Array, margin: int = 0) -> Box:
    """Give the rows and columns that hold all of a (..., row, column) mask; or all there are, if it is empty."""
    seen: Any = mask.reshape(-1, *mask.shape[-2:]).any(0)
    rows, columns = (
        slice(max(int(hit.argmax()) - margin, 0), min(len(hit) - int(hit[::-1].argmax()) + margin, len(hit)))
        for hit in (seen.any(1), seen.any(0))
    )
    return rows, columns


def signed_distance(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give the distance in mm from a 2D mask's border, negative inside. The mask must not be empty."""
    half = sum(pixel_mm) / 4
    inside = ndimage.distance_transform_edt(np.pad(mask, 1), pixel_mm)[1:-1, 1:-1]
    return np.where(mask, half - inside, ndimage.distance_transform_edt(~mask, pixel_mm) - half).astype(np.float32)


def apex_direction(areas: Array, geometry: Geometry | None = None) -> int:
    """Give 1 where an LV with these (..., slice) areas narrows towards the last slice, and -1 otherwise.

    Where it hardly narrows, as in a few middle slices, the patient's orientation decides.
    """
    areas = areas.reshape(-1, areas.shape[-1]).astype(float)
    held = areas > 0
    index = np.arange(areas.shape[1])
    offsets = index - (held * index).sum(1, keepdims=True) / held.sum(1, keepdims=True).clip(1)
    narrowing = -(areas * offsets).sum() / max((areas * np.abs(offsets)).sum(), 1e-9)
    usual = 0.1 * geometry.normal @ TOWARDS_APEX if geometry and geometry.oriented else 0
    return 1 if narrowing + usual >= 0 else -1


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
