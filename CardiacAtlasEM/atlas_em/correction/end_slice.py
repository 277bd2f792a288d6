"""Set where a ventricle ends: the panel's "Base is here" and "Apex is here"."""

from typing import Literal

import numpy as np

from atlas_em.correction.settling import settled
from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.motion.phases import Contraction
from cardiac_cine.structures import LV, VENTRICLES

_MARGIN_PIXELS = 6
"""The EM works in a box this far round the heart."""
_LEAST_MOVE_SLICES = 0.25
"""A frame keeps its slices if its end plane moves by less than this."""
_COPY_SOFTNESS_MM = 2.5
"""A contour that is copied from the next slice is blurred this much, and the EM then fits it to its own image."""


def set_end_slice(
    cine: Cine,
    labels: Array,
    frame: int,
    index: int,
    end: Literal["base", "apex"],
    ventricle: Literal["lv", "rv"] = "lv",
) -> Array:
    """Give (frame, slice, row, column) labels in which one ventricle ends at slice `index` on `frame`.

    That end moves with it through the cycle: most on the frames of the same phase, and not at all at ED if it was set
    at ES, or the other way round, unless the ventricle would then be longer at ES than at ED.
    """
    if not (0 <= frame < labels.shape[0] and 0 <= index < labels.shape[1]):
        raise CineError(f"Give a frame from 0 to {labels.shape[0] - 1}, and a slice from 0 to {labels.shape[1] - 1}.")
    values = VENTRICLES.values[VENTRICLES.chambers[ventricle]]
    to_apex = apex_direction(np.count_nonzero(labels, (2, 3)), cine.geometry)
    order = to_apex if end == "apex" else -to_apex
    result = labels.copy()
    outward, wanted = result[:, ::order], index if order == 1 else labels.shape[1] - 1 - index
    present, has_cavity = (np.count_nonzero(np.isin(outward, chosen), (2, 3)) > 0 for chosen in (values, values[0]))
    if not has_cavity[frame, :wanted].any():
        raise CineError(f"That slice lies at or past the other end of the {ventricle.upper()}. Show the {end}'s slice.")
    # At the base, a rim of wall with no cavity does not make a slice the ventricle's last.
    last = _last(has_cavity if end == "base" else present)
    if last[frame] == wanted == _last(present)[frame]:
        return result

    contraction = Contraction.of_slices((labels == LV).sum((2, 3))[:, ::to_apex], cine.cycle)
    moved = _moved_end(last, contraction, frame, wanted).clip(present.argmax(1), labels.shape[1] - 1)
    copied = np.zeros(labels.shape, bool)
    for other in np.flatnonzero(((moved != last) | (np.arange(len(last)) == frame)) & has_cavity.any(1)):
        beyond, added = outward[other, moved[other] + 1 :], outward[other, last[other] + 1 : moved[other] + 1]
        beyond[np.isin(beyond, values)] = 0
        added[np.isin(added, values)] = 0
        # Each added slice takes a copy of the old end slice. The LV may displace the RV, but the RV not the LV.
        old_end = outward[other, last[other]]
        pasted = np.isin(old_end, values) & ~inside_epicardium(added)
        np.copyto(added, old_end, where=pasted)
        copied[:, ::order][other, last[other] + 1 : moved[other] + 1] = pasted
    box, softness = np.s_[..., *bounding_box(result, _MARGIN_PIXELS)], _COPY_SOFTNESS_MM / min(cine.geometry.pixel_mm)
    fitted = settled(cine.voxels[box], result[box], VENTRICLES, copied[box], softness, cine.cycle)
    # Where the image shows no cavity, the EM may take it all away. The user has said that there is one.
    kept = (fitted == values[0]).any((2, 3)) | ~(result[box] == values[0]).any((2, 3))
    result[box][kept] = fitted[kept]
    return result


def leave_slice_out(cine: Cine, labels: Array, frame: int, index: int) -> Array:
    """Give labels in which each ventricle that has slice `index` as an end on `frame` ends one slice sooner."""
    if not (0 <= frame < labels.shape[0] and 0 <= index < labels.shape[1] and labels[frame, index].any()):
        raise CineError("That slice has no contours on this frame, so it is left out already.")
    to_apex = apex_direction(np.count_nonzero(labels, (2, 3)), cine.geometry)
    for ventricle in ("lv", "rv"):
        values = VENTRICLES.values[VENTRICLES.chambers[ventricle]]
        present = np.flatnonzero(np.isin(labels[frame], values).any((1, 2)))
        if index not in present:
            continue
        if present[0] < index < present[-1]:
            raise CineError(
                f"The {ventricle.upper()} goes on beyond this slice on both sides, so leaving it out would make its "
                "volume too small. Leave the outer slices out first, or correct this one."
            )
        inward = 1 if index == present[0] else -1
        if inward == to_apex and len(present) > 1 and not (labels[frame, index + inward] == values[0]).any():
            labels = labels.copy()  # the next slice is a mere rim of wall, and must not be given a cavity
            labels[frame, index][np.isin(labels[frame, index], values)] = 0
        else:
            end: Literal["base", "apex"] = "base" if inward == to_apex else "apex"
            labels = set_end_slice(cine, labels, frame, index + inward, end, ventricle)
    return labels


def _last(present: Array) -> Array:
    """Give the last marked slice of each frame."""
    return present.shape[1] - 1 - present[:, ::-1].argmax(1)


def _moved_end(last: Array, contraction: Contraction, frame: int, wanted: int) -> Array:
    """Give each frame's last slice, once the plane has made the least move that takes it to `wanted` on `frame`."""
    phase, ends = contraction.steady_phase, last[[contraction.ed, contraction.es]].astype(float)
    shares = np.array([1 - phase[frame], phase[frame]])
    at_ed, at_es = ends + shares * (wanted - shares @ ends) / (shares @ shares)
    if at_es > at_ed:
        at_ed = at_es = wanted
    plane = np.rint(at_ed + (at_es - at_ed) * phase).astype(int)
    moved = np.maximum(last, plane) if wanted > last[frame] else np.minimum(last, plane)
    # Where the plane has hardly moved, the slices stay as they are: the user may have drawn them.
    has_moved = np.abs((at_ed - ends[0]) * (1 - phase) + (at_es - ends[1]) * phase) >= _LEAST_MOVE_SLICES
    has_moved[frame] = True
    return np.where(has_moved & (wanted != last[frame]), moved, last)
