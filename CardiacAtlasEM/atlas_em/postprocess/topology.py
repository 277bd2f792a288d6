"""Make labels valid anatomy: one LV, one RV, no holes, and the LV enclosed by its wall below the base."""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.parallel import in_threads

_SCRAP = 0.15
"""A basal cavity is at least this share of the next slice's."""
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def valid_anatomy(labels: Array) -> Array:
    """Clean (frame, slice, row, column) labels."""
    direction = apex_direction(inside_epicardium(labels).sum((2, 3)))
    cleaned = np.zeros_like(labels)

    def clean(frame: int) -> None:
        box = (slice(None), *bounding_box(labels[frame] > 0, 2))
        cleaned[frame][box][::direction] = _clean(labels[frame][box][::direction])

    list(in_threads(clean, range(len(labels))))
    return cleaned


def _clean(labels: Array) -> Array:
    """Clean one frame whose slices run from base to apex."""
    left = _main_body(_largest_in_each_slice(inside_epicardium(labels)))
    cavity = _filled(_largest_in_each_slice((labels == LV) & left))
    areas = cavity.sum((1, 2))
    base = int((areas > _SCRAP * np.r_[areas[1:], 0]).argmax())  # what lies beyond is a scrap of atrium or aorta
    left[:base] = cavity[:base] = False
    below_base = cavity.copy()
    below_base[base] = False
    left |= cavity | _grown(below_base)
    left = _filled(left)
    right = _main_body((labels == RV) & ~left, beside=_grown(_grown(left)))
    right = _filled(right | left) & ~left
    cleaned: Array = left * np.uint8(MYOCARDIUM) + right * np.uint8(RV)
    cleaned[cavity] = LV
    return cleaned


def _grown(mask: Array) -> Array:
    grown = mask.copy()
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    grown[..., 1:] |= mask[..., :-1]
    grown[..., :-1] |= mask[..., 1:]
    return grown


def _largest_in_each_slice(mask: Array) -> Array:
    parts, count = ndimage.label(mask, _IN_PLANE)
    if count == mask.any((1, 2)).sum():
        return mask
    return np.array([(p == np.bincount(p[m]).argmax()) if m.any() else m for p, m in zip(parts, mask, strict=True)])


def _filled(mask: Array) -> Array:
    """Fill the holes in each slice."""
    parts, count = ndimage.label(np.pad(~mask, ((0, 0), (1, 1), (1, 1)), constant_values=True), _IN_PLANE)
    return mask if count == len(mask) else (parts != parts[:, :1, :1])[:, 1:-1, 1:-1]


def _main_body(mask: Array, beside: Array | None = None) -> Array:
    """Keep the largest 3D component that reaches `beside`, and any large one in line with it.

    One slice that failed, or that a breath shifted, must not cost half the ventricle: the gap is flagged instead.
    """
    parts, count = ndimage.label(mask)
    if count < 2:
        return mask
    sizes = np.bincount(parts[mask])
    if beside is not None:
        sizes *= np.bincount(parts[mask & beside], minlength=len(sizes)) > 0
    in_line = np.bincount(parts[mask & (parts == sizes.argmax()).any(0)], minlength=len(sizes)) > 0
    return ((sizes > 0.15 * sizes.max()) & in_line)[parts]
