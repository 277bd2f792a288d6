"""Follow the valves' hinge points through the cycle.

The chambers' corners say where a hinge is, but jitter from frame to frame. The images say how it moves, but may lose
it. The right atrium has corners only while its valve is shut: in diastole nothing in the image ends it.
"""

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.plane import unit
from cardiac_cine.labels.valves import MITRAL
from cardiac_cine.motion.lattice import patch
from cardiac_cine.motion.smoothing import smoothed
from cardiac_cine.motion.tracker import track

_PATCH_MM, _OUTWARD_MM = 24, 4
"""The side of the patch that is tracked for a hinge, and how far beyond it, on the annulus, the patch is centred."""
_TOLERANCE_MM = 1.5
"""How far a mitral hinge may stray from the LV's corner."""
_SHUT_SHARE = 0.12
"""The tricuspid valve is surely shut for this share of the beat before ES."""
_MOST_DRIFT_MM = 6
"""A tricuspid hinge that misses its start by more after a cycle was lost."""
_STIFFNESS = 1.0


def tracked_hinges(cine: Cine, corners: Array, es: int, scale: float) -> tuple[Array, bool]:
    """Give (frame, valve, 2) hinges that move with the annulus, and tell whether a tricuspid one was lost."""
    hinges = corners.copy()
    if not cine.cycle.is_film:
        return hinges, False
    valves = np.flatnonzero(np.isfinite(corners[es]).all(1))
    first = corners[es, valves]
    centres = first + _OUTWARD_MM * scale * unit(first - first[:, ::-1])
    lattice = patch(centres.ravel(), _PATCH_MM * scale * (1 + 1j), scale=scale)
    found, middle = track(cine.voxels, cine.geometry.pixel_mm, lattice, es, cine.cycle), lattice.points.shape[1] // 2
    moved = first + (found.points - lattice.points)[..., middle, middle].reshape(-1, *first.shape)
    drifts = found.drift_mm[:, middle, middle].reshape(first.shape).max(1)
    is_lost = False
    for valve, path, drift in zip(valves, moved.swapaxes(0, 1), drifts, strict=True):
        misses = corners[:, valve] - path
        if valve != MITRAL and drift < _MOST_DRIFT_MM * scale:
            shut = np.arange(es - round(_SHUT_SHARE * min(len(path), cine.cycle.beat_frames)), es + 1)
            hinges[:, valve] = path + np.nanmean(misses[shut if cine.cycle.is_closed else shut.clip(0)], 0)
            continue
        is_lost |= valve != MITRAL
        misses = smoothed(np.nan_to_num(misses), cine.cycle, _STIFFNESS, np.isnan(misses))
        unusual = misses - misses.mean(0)
        hinges[:, valve] = path + misses - unit(unusual) * np.abs(unusual).clip(max=_TOLERANCE_MM * scale)
    return hinges, bool(is_lost)
