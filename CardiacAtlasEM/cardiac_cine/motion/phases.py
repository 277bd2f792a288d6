"""Each frame's place in the heartbeat."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.cycle import Cycle
from cardiac_cine.motion.smoothing import outliers

_SAMPLES = 48
"""Frames are compared on about this many rows and columns."""
_FEWEST_CORE_SLICES = 2
_NEARLY_FULL = 0.15
"""As a share of the stroke volume."""


def distant_frames(cine: Cine) -> list[int]:
    """Give the two sound frames that differ most, which lie near ED and ES; or the only frame."""
    stride = max(1, min(cine.voxels.shape[2:]) // _SAMPLES)
    coarse = cine.voxels[:, :, ::stride, ::stride].astype(np.float32)
    sound = np.flatnonzero(outliers(coarse, cine.cycle).mean(1) <= 0.5)
    values = coarse[sound].reshape(len(sound), -1)
    values -= values.mean(0)
    products = values @ values.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return sorted({int(sound[frame]) for frame in np.unravel_index(distances.argmax(), distances.shape)})


def first_core_slice(present: Array) -> int:
    """Give the most basal slice that the valve plane never reaches, from (frame, slice) marks that start at the base.

    The first slice that a ventricle holds on every frame may still be cut by its valve, so the core starts at the next.
    """
    always = np.flatnonzero(present.all(0))
    return int(always[1 if len(always) > _FEWEST_CORE_SLICES else 0]) if len(always) else 0


def core_sizes(amounts: Array) -> Array:
    """Give each frame's sum of (frame, slice) areas or volumes that start at the base, without the basal slices."""
    return amounts[:, first_core_slice(amounts > 0) :].sum(1)


@dataclass(frozen=True, eq=False)
class Contraction:
    """How far the LV has contracted on each frame.

    Attributes
    ----------
    ed, es
        The frames of end-diastole and end-systole. Of several beats, they lie in the same one.
    phase
        (frame,) 0 at ED and 1 at ES, in proportion to the fall in size.
    limbs
        Runs of frames, each listed from its fullest to its emptiest. A closed cycle has two: ejection, and filling
        taken backwards. Together they hold every frame.
    """

    ed: int
    es: int
    phase: Array
    limbs: list[Array]

    @classmethod
    def of(cls, sizes: Array, cycle: Cycle, ed: int | None = None, es: int | None = None) -> "Contraction":
        """Read the contraction off (frame,) sizes of the LV. ED and ES are the extremes, unless they are given."""
        frames = np.arange(len(sizes))
        if ed is None:
            ed, before_systole = int(sizes.argmax()), sizes[: sizes.argmin() + 1]
            if cycle.is_partial and sizes.max() - before_systole.max() <= _NEARLY_FULL * np.ptp(sizes):
                ed = int(before_systole.argmax())  # the last frames of a part of a beat are diastasis, not ED
        several_beats = cycle.is_film and not (cycle.is_closed or cycle.is_partial)
        reach = math.ceil(cycle.beat_frames) if several_beats else len(sizes)
        start = max(0, min(ed, len(sizes) - reach))
        es = start + int(sizes[start : start + reach].argmin()) if es is None else es
        phase = (sizes[ed] - sizes) / max(sizes[ed] - sizes[es], 1e-9) if ed != es else np.zeros(len(sizes))
        if not cycle.is_film:
            return cls(ed, es, phase, [np.argsort(phase, kind="stable")])
        if cycle.is_closed:
            parts = [(es + np.arange(len(sizes) + 1)) % len(sizes)]
        else:
            beats = np.arange(-len(sizes), len(sizes)) if several_beats else np.zeros(1)
            systoles = es + np.rint(beats * min(cycle.beat_frames, len(sizes))).astype(int)
            cuts = np.unique([0, *systoles.clip(0, frames[-1]), frames[-1]])
            parts = [frames[first : last + 1] for first, last in pairwise(cuts)]
        peaks = [int(phase[part].argmin()) for part in parts]
        limbs = [limb for part, peak in zip(parts, peaks, strict=True) for limb in (part[peak:], part[peak::-1])]
        return cls(ed, es, phase, [limb for limb in limbs if len(limb) > 1])

    @property
    def ejection(self) -> Array:
        """The frames from ED to ES, or none where the cine does not go from one to the other."""
        for limb in self.limbs:
            if limb[0] == self.ed and self.es in limb[1:] and (limb[1] - limb[0]) % len(self.phase) == 1:
                return limb[: int((limb == self.es).argmax()) + 1]
        return np.array([], int)

    @property
    def steady_phase(self) -> Array:
        """`phase` within 0 and 1, and never falling along a limb: what moves with it turns only at ED and ES."""
        phase = self.phase.clip(0, 1)
        for limb in self.limbs:
            phase[limb] = np.maximum.accumulate(phase[limb])
        return phase
