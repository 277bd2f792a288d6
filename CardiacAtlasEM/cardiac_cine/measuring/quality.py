"""Checks of a segmentation that point to the frame and slice to look at. Both count from 0."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring.contours import Contours


@dataclass(frozen=True)
class Finding:
    """A warning. `check` names its kind, for programs; `frame` and `slice` say where to look, if anywhere."""

    check: str
    message: str
    frame: int | None = None
    slice: int | None = None

    def __str__(self) -> str:
        places = [f"{name} {at}" for name, at in (("frame", self.frame), ("slice", self.slice)) if at is not None]
        return f"{self.message} Look at {', '.join(places)}." if places else self.message


def coverage(cavity: Array, right: Array, contours: Contours, slice_mm: float, ed: int, es: int) -> Iterator[Finding]:
    """Check that the stack reaches past both ends of the LV, densely enough. Both arrays are (frame, slice) ml.

    Many complete stacks begin on the LV. But the RV has left such a slice by ES, as its base descends further.
    """
    base, apex = (0, cavity.shape[1] - 1)[:: contours.to_apex]
    if all(cavity[f, base] > 0.7 * cavity[f].max() and right[f, base] >= 0.3 * right[f].max() for f in (ed, es)):
        message = "The heart fills the first slice at ED and ES: the stack may miss the base, and volumes be too low."
        yield Finding("base", message, ed, base)
    if cavity[ed, apex] > 0.3 * cavity[ed].max():
        yield Finding("apex", "The LV is still wide in the last slice: the stack misses the apex.", ed, apex)
    held = np.count_nonzero(cavity[ed])
    if slice_mm > 12.5 or held < 5:
        yield Finding("sparse", f"The LV spans only {held} slices, {slice_mm:.1f} mm apart: volumes are rough.", ed)


def cut_off(labels: Array) -> Iterator[Finding]:
    """Check that the heart does not run off the image."""
    border = np.count_nonzero(labels[..., [0, -1], :], (2, 3)) + np.count_nonzero(labels[..., [0, -1]], (2, 3))
    if border.max() > 3:
        yield Finding("edge", "The heart reaches the edge of the image: volumes may be too low.", *_worst(border))


def gaps(name: str, amounts: Array) -> Iterator[Finding]:
    """Check that a structure skips no slice. `amounts` is (frame, slice)."""
    held = amounts > 0
    skipped = (held.cumsum(1) > 0) & (held[:, ::-1].cumsum(1)[:, ::-1] > 0) & ~held
    if skipped.any():
        yield Finding("gap", f"The {name} skips a slice on {skipped.any(1).sum()} frames.", *_worst(skipped))


def open_wall(contours: Contours) -> Iterator[Finding]:
    """Check that the wall closes round the cavity, between its basal and apical slices."""
    held = contours.has_cavity
    inner = held & (held.cumsum(1) > 1) & (held[:, ::-1].cumsum(1)[:, ::-1] > 1)
    opening = (1 - contours.walled.mean(-1)) * inner
    if opening.max() > 0.06:
        yield Finding("open wall", f"The wall is open over {360 * opening.max():.0f} degrees.", *_worst(opening))


def drift(wall: Array) -> Iterator[Finding]:
    """Check that the myocardium, which is incompressible, keeps its volume. `wall` is (frame, slice) ml."""
    frames = np.flatnonzero(wall.any(1))
    if len(frames) > 1:
        ratios = wall[frames].sum(1) / wall[frames].sum(1).mean() - 1
        if abs(worst := ratios[np.abs(ratios).argmax()]) > 0.13:
            frame = int(frames[np.abs(ratios).argmax()])
            where = int((np.sign(worst) * (wall[frame] - wall[frames].mean(0))).argmax())
            yield Finding("drift", f"The myocardial volume is {100 * worst:+.0f}% off its mean.", frame, where)


def jump(name: str, amounts: Array) -> Iterator[Finding]:
    """Check that no frame of a cycle leaves the line between its neighbours. `amounts` is (frame, slice)."""
    kinks = amounts - (np.roll(amounts, 1, 0) + np.roll(amounts, -1, 0)) / 2
    curve, off = amounts.sum(1), kinks.sum(1)
    frame = int(np.abs(off).argmax())
    if abs(off[frame]) > max(0.2, 40 / len(curve) ** 2) * np.ptp(curve) + 0.035 * curve.max():
        where = int((np.sign(off[frame]) * kinks[frame]).argmax())
        yield Finding(
            "jump", f"The {name} jumps by {100 * abs(off[frame]) / curve.max():.0f}% of its largest size.", frame, where
        )


def stroke_volumes(left: Array, right: Array, ed: int, es: int) -> Iterator[Finding]:
    """Check that both ventricles eject about the same. Both arrays are (frame, slice) ml."""
    strokes = np.array([left[ed] - left[es], right[ed] - right[es]])
    lv, rv = strokes.sum(1)
    if abs(lv - rv) > 0.35 * max(lv, rv) + 8:
        message = f"The stroke volumes disagree (LV {lv:.0f} ml, RV {rv:.0f} ml): a leak, a shunt, or a wrong base."
        yield Finding("stroke volumes", message, es, int(np.abs(strokes[0] - strokes[1]).argmax()))


def doubt(confidence: Array, amounts: Array, ed: int, es: int) -> Iterator[Finding]:
    """Check that the method was sure of every large slice on the frames that give the numbers."""
    unsure = np.zeros_like(confidence)
    for frame in (ed, es):
        unsure[frame] = (1 - confidence[frame]) * (amounts[frame] > 0.3 * amounts[frame].max())
    if unsure.max() > 0.1:
        yield Finding("confidence", f"The method's confidence is only {1 - unsure.max():.2f}.", *_worst(unsure))


def _worst(scores: Array) -> tuple[int, int]:
    return divmod(int(scores.argmax()), scores.shape[1])
