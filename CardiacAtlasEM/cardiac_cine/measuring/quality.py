"""Checks of a segmentation that point to the frame and slice to look at. Both count from 0."""

from collections.abc import Iterator

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import QualityWarning
from cardiac_cine.measuring.contours import Contours


def coverage(
    cavity: Array, right: Array, contours: Contours, slice_mm: float, ed: int, es: int
) -> Iterator[QualityWarning]:
    """Check that the stack reaches past both ends of the LV, densely enough. Both arrays are (frame, slice) ml.

    Many complete stacks begin on the LV. But the RV has left such a slice by ES, as its base descends further.
    """
    base, apex = (0, cavity.shape[1] - 1)[:: contours.to_apex]
    if all(cavity[f, base] > 0.7 * cavity[f].max() and right[f, base] >= 0.3 * right[f].max() for f in (ed, es)):
        message = "The heart fills the first slice at ED and ES: the stack may miss the base, and volumes be too low."
        yield QualityWarning("base", message, ed, base)
    if cavity[ed, apex] > 0.3 * cavity[ed].max():
        yield QualityWarning("apex", "The LV is still wide in the last slice: the stack misses the apex.", ed, apex)
    present = np.count_nonzero(cavity[ed])
    if slice_mm > 12.5 or present < 5:
        yield QualityWarning(
            "sparse", f"The LV spans only {present} slices, {slice_mm:.1f} mm apart: volumes are rough.", ed
        )


def cut_off(labels: Array) -> Iterator[QualityWarning]:
    """Check that the heart does not run off the image."""
    border = np.count_nonzero(labels[..., [0, -1], :], (2, 3)) + np.count_nonzero(labels[..., [0, -1]], (2, 3))
    if border.max() > 3:
        yield QualityWarning(
            "edge", "The heart reaches the edge of the image: volumes may be too low.", *_worst(border)
        )


def gaps(name: str, amounts: Array) -> Iterator[QualityWarning]:
    """Check that a structure skips no slice. `amounts` is (frame, slice)."""
    present = amounts > 0
    skipped = (present.cumsum(1) > 0) & (present[:, ::-1].cumsum(1)[:, ::-1] > 0) & ~present
    if skipped.any():
        yield QualityWarning("gap", f"The {name} skips a slice on {skipped.any(1).sum()} frames.", *_worst(skipped))


def open_wall(contours: Contours) -> Iterator[QualityWarning]:
    """Check that the wall closes round the cavity, between its basal and apical slices."""
    present = contours.has_cavity
    inner = present & (present.cumsum(1) > 1) & (present[:, ::-1].cumsum(1)[:, ::-1] > 1)
    opening = (1 - contours.walled.mean(-1)) * inner
    if opening.max() > 0.06:
        yield QualityWarning("open_wall", f"The wall is open over {360 * opening.max():.0f} degrees.", *_worst(opening))


def drift(wall: Array) -> Iterator[QualityWarning]:
    """Check that the myocardium, which is incompressible, keeps its volume. `wall` is (frame, slice) ml."""
    frames = np.flatnonzero(wall.any(1))
    if len(frames) > 1:
        ratios = wall[frames].sum(1) / wall[frames].sum(1).mean() - 1
        if abs(worst := ratios[np.abs(ratios).argmax()]) > 0.13:
            frame = int(frames[np.abs(ratios).argmax()])
            where = int((np.sign(worst) * (wall[frame] - wall[frames].mean(0))).argmax())
            yield QualityWarning("drift", f"The myocardial volume is {100 * worst:+.0f}% off its mean.", frame, where)


def jump(name: str, amounts: Array) -> Iterator[QualityWarning]:
    """Check that no frame of a cycle leaves the line between its neighbours. `amounts` is (frame, slice)."""
    kinks = amounts - (np.roll(amounts, 1, 0) + np.roll(amounts, -1, 0)) / 2
    curve, off = amounts.sum(1), kinks.sum(1)
    frame = int(np.abs(off).argmax())
    if abs(off[frame]) > max(0.2, 40 / len(curve) ** 2) * np.ptp(curve) + 0.035 * curve.max():
        where = int((np.sign(off[frame]) * kinks[frame]).argmax())
        yield QualityWarning(
            "jump", f"The {name} jumps by {100 * abs(off[frame]) / curve.max():.0f}% of its largest size.", frame, where
        )


def stroke_volumes(left: Array, right: Array, ed: int, es: int) -> Iterator[QualityWarning]:
    """Check that both ventricles eject about the same. Both arrays are (frame, slice) ml."""
    strokes = np.array([left[ed] - left[es], right[ed] - right[es]])
    lv, rv = strokes.sum(1)
    if abs(lv - rv) > 0.35 * max(lv, rv) + 8:
        message = f"The stroke volumes disagree (LV {lv:.0f} ml, RV {rv:.0f} ml): a leak, a shunt, or a wrong base."
        yield QualityWarning("stroke_volumes", message, es, int(np.abs(strokes[0] - strokes[1]).argmax()))


def low_confidence(confidence: Array, amounts: Array, ed: int, es: int) -> Iterator[QualityWarning]:
    """Check that the method was sure of every large slice on the frames that give the numbers."""
    unsure = np.zeros_like(confidence)
    for frame in (ed, es):
        unsure[frame] = (1 - confidence[frame]) * (amounts[frame] > 0.3 * amounts[frame].max())
    if unsure.max() > 0.1:
        yield QualityWarning("confidence", f"The method's confidence is only {1 - unsure.max():.2f}.", *_worst(unsure))


def _worst(scores: Array) -> tuple[int, int]:
    return divmod(int(scores.argmax()), scores.shape[1])
