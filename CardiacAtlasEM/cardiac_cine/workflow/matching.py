"""Score one view against its reference, and cut both down to what the reference has drawn."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring.agreement import Overlap, overlap
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import ATRIA, DRAWINGS, EPICARDIUM, MYOCARDIUM, VENTRICLES, LabelSet
from cardiac_cine.workflow.reference import Reference

EmptySlices = Literal["auto", "background", "unlabelled"]
"""What a slice without any label means, on a frame that the reference has labelled."""
_MOST_SLICES_APART, _MOST_SHARE_APART = 2, 0.3
"""Readers differ by a slice at the base and one at the apex. A frame that lacks more of the result's slices than both
of these was drawn only in part."""
_OTHER_CAVITIES = [DRAWINGS[key] for key in ("rv", *ATRIA)]
"""Their label 1 is not the LV, so only their like can be compared with them."""


@dataclass(frozen=True, eq=False)
class Match:
    """One view by two readers.

    Attributes
    ----------
    overlaps
        By frame and structure.
    partial_frames
        The frames on which only the reference's slices count.
    result, reference
        The labels to measure: the wholly drawn frames or, if there is none, the drawn slices of the others.
    whole
        Whether those are whole frames.
    has_every_frame, is_on_one_grid
        Whether every frame is wholly drawn; and whether the reference was drawn on the result's grid.
    """

    overlaps: dict[tuple[int, str], Overlap]
    partial_frames: list[int]
    result: Segmentation
    reference: Segmentation
    whole: bool
    has_every_frame: bool
    is_on_one_grid: bool


def match(result: Segmentation, reference: Reference, empty_slices: EmptySlices) -> Match:
    """Compare only the frames, slices and structures that the reference has labelled."""
    grid, label_set = result.labels.geometry, _common_label_set(result, reference.labels)
    ours, theirs, as_drawn = (_as(label_set, cine) for cine in (result.labels, reference.labels, reference.as_drawn))
    frames = np.flatnonzero(theirs.any((1, 2, 3)))
    if not frames.size:
        raise CineError("The reference holds no structure that the result has. Check what each of them labels.")
    if result.is_users_work:  # a person may label only ED and ES, whereas a method's empty frame has failed
        frames = np.intersect1d(frames, np.flatnonzero(result.labels.voxels.any((1, 2, 3))))
    if not frames.size:
        raise CineError("The result and the reference label different frames. Label ED and ES on the same ones.")
    in_part = np.zeros(len(ours), bool)
    if result.is_stack and empty_slices != "background":
        in_part[frames] = empty_slices == "unlabelled" or _drawn_in_part(theirs[frames], ours[frames])

    overlaps, scored = {}, np.zeros_like(ours)
    prefix = result.view.key_prefix if result.view.is_long_axis else ""
    for frame in frames.tolist():
        for structure in label_set:
            found, drawn = ours[frame] == structure.value, theirs[frame] == structure.value
            if drawn.any():
                if in_part[frame]:  # a reader may draw the wall on fewer slices than the cavity
                    found &= (drawn if structure.value == MYOCARDIUM else theirs[frame]).any((1, 2), keepdims=True)
                is_solid = result.is_stack and not in_part[frame]
                overlaps[frame, prefix + structure.key] = overlap(found, drawn, grid, whole=is_solid)
                scored[frame][found] = structure.value

    whole = not in_part[frames].all()
    measured = frames[~in_part[frames]] if whole else frames
    like_result = replace(result.labels, label_set=label_set, height_cm=None, weight_kg=None)
    if len(measured) < len(ours):
        like_result = replace(like_result, times_ms=None, beat_frames=None)
    drawn_cine = replace(like_result, voxels=theirs[measured])
    if whole:
        drawn_cine = replace(like_result, voxels=as_drawn[measured], geometry=reference.as_drawn.geometry)
    return Match(
        overlaps,
        np.flatnonzero(in_part).tolist(),
        Segmentation(replace(like_result, voxels=scored[measured])),
        Segmentation(drawn_cine),
        whole,
        has_every_frame=whole and len(measured) == len(ours),
        is_on_one_grid=reference.as_drawn is reference.labels,
    )


def _common_label_set(result: Segmentation, reference: Cine) -> LabelSet:
    """Give the epicardium if either labels only that, since a view's chambers have one too; and else the chambers."""
    both = (result.label_set, reference.label_set or VENTRICLES)
    if both[0] != both[1] and any(one in _OTHER_CAVITIES for one in both):
        raise CineError(
            f"The result's labels ({both[0].name}) cannot be compared with the reference's ({both[1].name})."
        )
    chambers = both[0] if both[0] in _OTHER_CAVITIES or result.has_chambers else VENTRICLES
    return next((one for one in both if one.name == EPICARDIUM), chambers)


def _as(label_set: LabelSet, labels: Cine) -> Array:
    """Give labels as those of a label set. The epicardium is unlabelled on a frame without myocardium."""
    if label_set.name != EPICARDIUM or (labels.label_set and labels.label_set.name == EPICARDIUM):
        return labels.voxels
    inside = inside_epicardium(labels.voxels) if label_set.structures[0].chamber == "lv" else labels.voxels > 0
    return (inside & (labels.voxels == MYOCARDIUM).any((1, 2, 3), keepdims=True)).view(np.uint8)


def _drawn_in_part(reference: Array, result: Array) -> Array:
    """Give (frame,) marks where a reference skips a slice, or lacks far more of them than two readers differ by.

    A frame with no slice beyond those of such a frame is partly drawn too: three slices may pass for a whole heart at
    ES, but not if they are the three that were drawn at ED.
    """
    slices, lacks = np.count_nonzero(reference, (2, 3)) > 0, np.zeros(len(reference), bool)
    for frame, (drawn, found) in enumerate(zip(reference, result, strict=True)):
        expected = np.isin(found, np.unique(drawn[drawn > 0])).any((1, 2))
        skips = np.ptp(np.flatnonzero(slices[frame])) >= slices[frame].sum()
        lacking = (expected & ~slices[frame]).sum()
        lacks[frame] = skips or lacking > max(_MOST_SLICES_APART, _MOST_SHARE_APART * expected.sum())
    return (slices[:, None] <= slices[lacks]).all(2).any(1)
