"""Checks of a segmentation. Each gives its warnings, with the frame and slice to look at.

`amounts` are (frame, slice) volumes in ml. The limits lie between what the experts' labels of ACDC give and what the
spoilt results of the benchmark `checks` do.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import QualityWarning
from cardiac_cine.labels.ventricles import between_ends, skipped_slices
from cardiac_cine.measuring import function
from cardiac_cine.measuring.contours import Contours
from cardiac_cine.motion.alignment import Moments
from cardiac_cine.motion.phases import Contraction

_FULL_BASE_LV, _FULL_BASE_RV, _WIDE_APEX = 0.7, 0.3, 0.3
"""An end slice is still well inside a ventricle if it holds this share of that ventricle's largest slice."""
_FULL_BASE_EPICARDIUM, _WIDE_APEX_EPICARDIUM = 0.9, 0.45
"""The same for the inside of the epicardium, which tapers less and has no RV to tell by."""
_WIDEST_GAP_MM, _FEWEST_SLICES = 12.5, 5
_MOST_EDGE_PIXELS = 3
_MOST_OPEN = 0.06
"""The share of a slice's rays that may meet no wall."""
_MOST_DRIFT = 0.13
"""As a share of the mean myocardial volume."""
_JUMP_OF_STROKE, _JUMP_OF_LARGEST = 0.2, 0.035
"""A jump exceeds these shares of the stroke volume and of the largest volume, together."""
_SHARPEST_TURN = 40
"""A true curve can turn by this many stroke volumes over the square of the frames in a beat."""
_STROKES_APART, _STROKES_APART_ML = 0.35, 8
"""The stroke volumes may differ by this share of the larger, plus so many ml."""
_LARGE_SLICE, _LEAST_CONFIDENCE = 0.3, 0.9


def unlabelled(labelled: Array) -> Iterator[QualityWarning]:
    """Check that every frame is labelled."""
    if not labelled.all():
        message = f"{np.count_nonzero(~labelled)} frames are unlabelled, or only in part, and cannot be ED or ES."
        yield QualityWarning("unlabelled", message, int(labelled.argmin()))


def cycle(cine: Cine, contraction: Contraction) -> Iterator[QualityWarning]:
    """Check that the frames cover a whole beat, and agree with the scanner's R-R interval."""
    if cine.cycle.is_partial and not function.passes_systole(contraction):
        message = "The frames miss a part of systole, so the ejection fraction is too low. Export the whole cine."
        yield QualityWarning("cycle", message, contraction.es)
    elif cine.cycle.is_partial:
        message = "The frames are not one whole beat. The true ED may be missed, and some rates are left out."
        yield QualityWarning("cycle", message, contraction.ed)
    elif cine.times_ms and not function.beat_ms(cine):
        yield QualityWarning("cycle", "The scanner's R-R interval does not fit the frames, so rates are left out.")


def coverage(amounts: Mapping[str, Array], to_apex: int, slice_mm: float, ed: int, es: int) -> Iterator[QualityWarning]:
    """Check that the stack reaches past both ends of the LV, densely enough.

    Many complete stacks begin on the LV. But the RV has left such a slice by ES, as its base descends further.
    """
    if "lv" in amounts:
        left, wide, full = amounts["lv"], _WIDE_APEX, {"lv": _FULL_BASE_LV, "rv": _FULL_BASE_RV}
    else:
        left, wide, full = amounts["epicardial"], _WIDE_APEX_EPICARDIUM, {"epicardial": _FULL_BASE_EPICARDIUM}
    present = [(name, share) for name, share in full.items() if name in amounts]
    base, apex = (0, left.shape[1] - 1)[::to_apex]
    if all(amounts[name][f, base] >= share * amounts[name][f].max() for name, share in present for f in (ed, es)):
        message = "The heart fills the first slice at ED and ES: the stack may miss the base, and volumes be too low."
        yield QualityWarning("base", message, ed, base)
    if left[ed, apex] > wide * left[ed].max():
        yield QualityWarning("apex", "The LV is still wide in the last slice: the stack misses the apex.", ed, apex)
    count = np.count_nonzero(left[ed])
    if slice_mm > _WIDEST_GAP_MM or count < _FEWEST_SLICES:
        message = f"The LV spans only {count} slices, {slice_mm:.1f} mm apart: volumes are rough."
        yield QualityWarning("sparse", message, ed)


def cut_off(labels: Array) -> Iterator[QualityWarning]:
    """Check that (frame, slice, row, column) labels do not run off the image."""
    border = np.count_nonzero(labels[..., [0, -1], :], (2, 3)) + np.count_nonzero(labels[..., [0, -1]], (2, 3))
    if border.max() > _MOST_EDGE_PIXELS:
        message = "The heart reaches the edge of the image: volumes may be too low."
        yield QualityWarning("edge", message, *_worst(border))


def gaps(name: str, amounts: Array) -> Iterator[QualityWarning]:
    """Check that a structure skips no slice."""
    skipped = skipped_slices(amounts)
    if skipped.any():
        yield QualityWarning("gap", f"The {name} skips a slice on {skipped.any(1).sum()} frames.", *_worst(skipped))


def open_wall(contours: Contours) -> Iterator[QualityWarning]:
    """Check that the wall closes round the cavity, between its basal and apical slices."""
    opening = (1 - contours.walled.mean(-1)) * (contours.has_cavity & between_ends(contours.has_cavity))
    if opening.max() > _MOST_OPEN:
        yield QualityWarning("open_wall", f"The wall is open over {360 * opening.max():.0f} degrees.", *_worst(opening))


def drift(curve: Array, amounts: Array) -> Iterator[QualityWarning]:
    """Check that the myocardium, which is incompressible, keeps its volume. `curve` is NaN where it is unlabelled."""
    ratios = curve / np.nanmean(curve) - 1
    frame = int(np.nanargmax(np.abs(ratios)))
    if abs(ratios[frame]) > _MOST_DRIFT:
        where = int((np.sign(ratios[frame]) * (amounts[frame] - amounts[np.isfinite(curve)].mean(0))).argmax())
        message = f"The myocardial volume is {100 * ratios[frame]:+.0f}% off its mean."
        yield QualityWarning("drift", message, frame, where)


def jump(name: str, amounts: Array, cycle: Cycle) -> Iterator[QualityWarning]:
    """Check that no frame lies far outside the range of its two neighbours. A slice that leaves makes only a step."""
    padded = np.pad(amounts, ((1, 1), (0, 0)), "wrap" if cycle.is_closed else "edge")
    spikes = amounts - np.median([padded[:-2], amounts, padded[2:]], axis=0)
    curve, off = amounts.sum(1), spikes.sum(1)
    frame, beat = int(np.abs(off).argmax()), cycle.seen_beat_frames
    if (
        abs(off[frame])
        > max(_JUMP_OF_STROKE, _SHARPEST_TURN / beat**2) * np.ptp(curve) + _JUMP_OF_LARGEST * curve.max()
    ):
        message = f"The {name} jumps by {100 * abs(off[frame]) / curve.max():.0f}% of its largest size."
        yield QualityWarning("jump", message, frame, int((np.sign(off[frame]) * spikes[frame]).argmax()))


def stroke_volumes(left: Array, right: Array, lv_phases: Moments, rv_phases: Moments) -> Iterator[QualityWarning]:
    """Check that both ventricles eject about the same, each from its own ED to its own ES."""
    (ed, es), (rv_ed, rv_es) = lv_phases, rv_phases
    strokes = np.array([left[ed] - left[es], right[rv_ed] - right[rv_es]])
    lv, rv = strokes.sum(1)
    if abs(lv - rv) > _STROKES_APART * max(lv, rv) + _STROKES_APART_ML:
        message = f"The stroke volumes disagree (LV {lv:.0f} ml, RV {rv:.0f} ml): a leak, a shunt, or a wrong base."
        yield QualityWarning("stroke_volumes", message, es, int(np.abs(strokes[0] - strokes[1]).argmax()))


def low_confidence(confidence: Array, amounts: Array, ed: int, es: int) -> Iterator[QualityWarning]:
    """Check that the method was sure of every large slice on the frames that give the numbers."""
    unsure = np.zeros_like(confidence)
    for frame in (ed, es):
        unsure[frame] = (1 - confidence[frame]) * (amounts[frame] > _LARGE_SLICE * amounts[frame].max())
    if 1 - unsure.max() < _LEAST_CONFIDENCE:
        message = f"The method's confidence is only {1 - unsure.max():.2f}."
        yield QualityWarning("confidence", message, *_worst(unsure))


def _worst(scores: Array) -> tuple[int, int]:
    return divmod(int(scores.argmax()), scores.shape[1])
