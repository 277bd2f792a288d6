"""Facts about short-axis labels that several methods need."""

import numpy as np

from cardiac_cine.cine import TOWARDS_APEX, Array, Geometry
from cardiac_cine.imaging.masks import grown
from cardiac_cine.structures import LV, MYOCARDIUM, Structure

BRIGHTEST_WALL = 0.85
"""Where the wall has more than this share of the blood's signal, intensity cannot tell the two apart."""
_RIM_PIXELS = 3
_ORIENTATION_WEIGHT = 0.1
"""The say of the patient's orientation in where the apex is. A whole LV's narrowing scores about 0.4."""


def inside_epicardium(labels: Array) -> Array:
    """Mark the LV's cavity and wall, in labels of any shape."""
    return (labels == LV) | (labels == MYOCARDIUM)


def enclosed(labels: Array, structure: Structure) -> Array:
    """Mark what a structure's contour runs round. That of the myocardium is the epicardium."""
    return inside_epicardium(labels) if structure.value == MYOCARDIUM else labels == structure.value


def polarity_of(images: Array, labels: Array) -> int:
    """Give 1 where blood is brighter than the wall, and -1 in black-blood images.

    Both arrays are (..., row, column). Where no wall is labelled, a rim round the cavity stands for it.
    """
    cavity, wall = labels == LV, labels == MYOCARDIUM
    if not wall.any():
        wall = grown(cavity, _RIM_PIXELS) & ~cavity
    return -1 if cavity.any() and wall.any() and np.median(images[cavity]) < np.median(images[wall]) else 1


def between_ends(present: Array) -> Array:
    """Mark the (frame, slice) places that have a marked slice somewhere on either side of them."""
    return (present.cumsum(1) > present) & (present[:, ::-1].cumsum(1)[:, ::-1] > present)


def skipped_slices(amounts: Array) -> Array:
    """Mark the (frame, slice) places that hold none of a structure, although it lies on either side of them."""
    return between_ends(amounts > 0) & (amounts == 0)


def apex_direction(areas: Array, geometry: Geometry | None = None) -> int:
    """Give 1 where ventricles with these (..., slice) areas narrow towards the last slice, and -1 otherwise.

    Count the RV where it is known: an LV with an apical aneurysm does not narrow. Where they hardly narrow, as in a few
    middle slices, the patient's orientation decides.
    """
    areas = areas.reshape(-1, areas.shape[-1]).astype(float)
    present = areas > 0
    index = np.arange(areas.shape[1])
    offsets = index - (present * index).sum(1, keepdims=True) / present.sum(1, keepdims=True).clip(1)
    narrowing = -(areas * offsets).sum() / max((areas * np.abs(offsets)).sum(), 1e-9)
    usual = _ORIENTATION_WEIGHT * geometry.normal @ TOWARDS_APEX if geometry and geometry.oriented else 0
    return 1 if narrowing + usual >= 0 else -1
