"""Make each slice's labels valid anatomy: one LV, no holes, a wall round the cavity, and no stray RV."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Geometry
from cardiac_cine.imaging.masks import bounding_box, grown
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.parallel import in_threads

_SECOND_RV_PART = 0.2
"""A further part of the RV in a slice is kept if it has this share of the largest: at the base, inflow and outflow
lie apart."""
_SPECK = 0.1
"""As a share of the largest slice's cavity."""


def valid_anatomy(labels: Array, geometry: Geometry | None = None) -> Array:
    """Clean (frame, slice, row, column) labels. Which slices hold a ventricle is the valve plane's decision."""
    direction = apex_direction(inside_epicardium(labels).sum((2, 3)), geometry)
    cleaned = np.zeros_like(labels)

    def clean(frame: int) -> None:
        box = (slice(None), *bounding_box(labels[frame] > 0, 2))
        cleaned[frame][box][::direction] = _clean(labels[frame][box][::direction])

    list(in_threads(clean, range(len(labels))))
    return cleaned


def _clean(labels: Array) -> Array:
    """Clean one frame whose slices run from base to apex. In the basal slice, the wall may open to the aorta."""
    left = inside_epicardium(labels)
    near = (slice(None), *bounding_box(left, 1))
    main = _main_parts(left[near])
    cavity = _without_specks(one_solid_part((labels[near] == LV) & main))
    below_base = cavity.copy()
    below_base[cavity.any((1, 2)).argmax()] = False
    left[near] = _filled(main | cavity | grown(below_base))
    right = _main_parts(_touching((labels == RV) & ~left, grown(left, 2)), _SECOND_RV_PART)
    right = _filled(right | left) & ~left
    cleaned: Array = left * np.uint8(MYOCARDIUM) + right * np.uint8(RV)
    cleaned[near][cavity] = LV
    return cleaned


def one_solid_part(mask: Array) -> Array:
    """Keep the largest part of each of (image, row, column) masks, and fill its holes."""
    return _filled(_main_parts(mask))


def _main_parts(mask: Array, least_share: float = 1.0) -> Array:
    """Keep in each slice the connected parts that have at least this share of the largest one's area."""
    kept, doubtful = mask.copy(), ~_is_solid(mask)
    if doubtful.any():
        parts = _parts_in_slices(mask[doubtful], border=False)[:, 1:-1, 1:-1]
        areas = np.bincount(parts[mask[doubtful]]).take(parts)
        kept[doubtful] &= areas >= least_share * areas.max((1, 2), keepdims=True)
    return kept


def _without_specks(cavity: Array) -> Array:
    """Drop a tiny cavity that lies beyond a slice with none. It is partial volume at the tip of the apex."""
    areas = cavity.sum((1, 2))
    runs = (areas == 0).cumsum()
    return cavity & (np.bincount(runs, areas) >= _SPECK * areas.max())[runs, None, None]


def _touching(mask: Array, other: Array) -> Array:
    """Keep the parts of a mask, connected in 3D, that reach another mask; or all, if none does."""
    if not (mask & other).any():
        return mask
    box = (slice(None), *bounding_box(mask))
    parts, count = ndimage.label(mask[box])
    kept = mask.copy()
    if count > 1:
        kept[box] &= (np.bincount(parts[other[box]], minlength=count + 1) > 0).take(parts)
    return kept


def _filled(mask: Array) -> Array:
    """Fill the holes in each slice."""
    filled, doubtful = mask.copy(), ~_is_solid(mask)
    if doubtful.any():
        parts = _parts_in_slices(~mask[doubtful], border=True)
        filled[doubtful] = parts[:, 1:-1, 1:-1] != parts[0, 0, 0]
    return filled


def _is_solid(mask: Array) -> Array:
    """Mark the slices that are plainly one piece with no hole: each row has one run, which meets that of the next.

    Most are, and this is much quicker than labelling their parts.
    """
    joined = mask[:, 1:] & mask[:, :-1]
    runs = [np.count_nonzero(one) - np.count_nonzero(one[:, 1:] & one[:, :-1]) for one in mask]
    rows = mask.any(2).sum(1)
    return (runs == rows) & (joined.any(2).sum(1) >= rows - 1)


def _parts_in_slices(mask: Array, *, border: bool) -> Array:
    """Label the connected parts of each slice, with a border round it. As one tall image, that is twice as fast."""
    framed = np.full((len(mask), mask.shape[1] + 2, mask.shape[2] + 2), border)
    framed[:, 1:-1, 1:-1] = mask
    return ndimage.label(framed.reshape(-1, framed.shape[2]))[0].reshape(framed.shape)
