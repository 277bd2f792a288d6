"""Make each slice's labels valid anatomy: one LV, no holes, a wall round the cavity, and no stray RV."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Geometry
from cardiac_cine.imaging.masks import WITHIN_SLICES, bounding_box, grown, without_holes
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import LV, MYOCARDIUM, RV

_SECOND_RV_PART = 0.2
"""A further part of the RV in a slice is kept if it has this share of the largest: at the base, inflow and outflow
lie apart."""
_SPECK = 0.1
"""A run of slices with less than this share of the largest slice's cavity is a speck."""
_RV_REACH_PIXELS = 2
"""The RV comes at least this near to the LV's wall."""


def valid_anatomy(labels: Array, geometry: Geometry | None = None) -> Array:
    """Give cleaned (frame, slice, row, column) labels. Which slices hold a ventricle is the valve plane's decision."""
    direction = apex_direction(np.count_nonzero(labels, (2, 3)), geometry)
    cleaned = np.zeros_like(labels)

    def clean(frame: int) -> None:
        box = (slice(None), *bounding_box(labels[frame] > 0, 2))
        cleaned[frame][box][::direction] = _clean(labels[frame][box][::direction])

    list(in_threads(clean, range(len(labels))))
    return cleaned


def _clean(labels: Array) -> Array:
    """Clean one frame's (slice, row, column) labels, whose slices run from base to apex."""
    left, cavity = inside_epicardium(labels), np.zeros(labels.shape, bool)
    box = np.s_[:, *bounding_box(left, 1)]
    main = _main_parts(left[box])
    cavity[box] = _without_specks(one_solid_part((labels[box] == LV) & main))
    left[box] = without_holes(_with_closed_wall(main | cavity[box], cavity[box]))
    right = _main_parts(_rv_beside((labels == RV) & ~left, left), _SECOND_RV_PART)
    right = without_holes(right | left)  # a gap between the RV and the septum is a hole too
    return np.select([cavity, left, right], [LV, MYOCARDIUM, RV]).astype(np.uint8)


def one_solid_part(masks: Array) -> Array:
    """Give the largest connected part of each of (image, row, column) masks, with its holes filled."""
    return without_holes(_main_parts(masks))


def _without_specks(cavity: Array) -> Array:
    """Drop a tiny cavity that lies beyond a slice with none. It is partial volume at the tip of the apex."""
    areas = cavity.sum((1, 2))
    runs = (areas == 0).cumsum()
    return cavity & (np.bincount(runs, areas) >= _SPECK * areas.max())[runs, None, None]


def _with_closed_wall(left: Array, cavity: Array) -> Array:
    """Put at least one pixel of wall round the cavity. In the basal slice, the wall may open to the aorta."""
    below_base = cavity.copy()
    below_base[cavity.any((1, 2)).argmax()] = False
    return left | grown(below_base)


def _rv_beside(right: Array, left: Array) -> Array:
    """Keep the parts of the RV, connected in 3D, that come near the LV; or all, if none does."""
    parts, count = ndimage.label(right)
    if count < 2:
        return right
    touching = np.unique(parts[right & grown(left, _RV_REACH_PIXELS)])
    return np.isin(parts, touching) if len(touching) else right


def _main_parts(masks: Array, least_share: float = 1.0) -> Array:
    """Keep in each slice the connected parts that have at least this share of the largest one's area."""
    parts, count = ndimage.label(masks, WITHIN_SLICES)
    if count == masks.any((1, 2)).sum():
        return masks
    areas = np.bincount(parts[masks])[parts]
    return masks & (areas >= least_share * areas.max((1, 2), keepdims=True))
