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

_PATCH_MM, _PLACES_MM = 22, np.array([0, 4, -4, 4j, -4j])
"""The side of the patches that are tracked for a hinge, and their places: along the valve's line, and across it."""
_TOLERANCE_MM = 1.5
"""How far a mitral hinge may stray from the LV's corner."""
_SHUT_SHARE = 0.12
"""The tricuspid valve is surely shut for this share of the beat before ES."""
_MOST_DRIFT_MM = 8
"""A tricuspid hinge that misses its start by more after a cycle was lost."""
_STIFFNESS = 1.0


def tracked_hinges(cine: Cine, corners: Array, es: int, scale: float) -> tuple[Array, bool]:
    """Give (frame, valve, 2) hinges that move with the annulus, and tell whether a tricuspid one was lost."""
    hinges = corners.copy()
    if not cine.cycle.is_film:
        return hinges, False
    valves = np.flatnonzero(np.isfinite(corners[es]).all(1))
    first = corners[es, valves]
    paths, drifts = _followed(cine, first, es, scale)
    is_lost = False
    for valve, path, drift in zip(valves, paths.swapaxes(0, 1), drifts.max(1), strict=True):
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


def _followed(cine: Cine, hinges: Array, start: int, scale: float) -> tuple[Array, Array]:
    """Give the (frame, valve, 2) paths of one frame's hinges, and by how much each misses its start after a cycle.

    One patch can be swept away by a leaflet or by blood. So each hinge has several, and those that return count most.
    """
    centres = hinges[..., None] + _PLACES_MM * scale * unit(hinges - hinges[:, ::-1])[..., None]
    lattice = patch(centres.ravel(), _PATCH_MM * scale * (1 + 1j), scale=scale)
    found = track(cine.voxels, cine.geometry.pixel_mm, lattice, start, cine.cycle)
    middle = lattice.points.shape[1] // 2
    moved = (found.points - lattice.points)[..., middle, middle].reshape(-1, *centres.shape)
    drifts = found.drift_mm[:, middle, middle].reshape(centres.shape)
    weights = (drifts**2 + (_TOLERANCE_MM * scale) ** 2) ** -2
    weights /= weights.sum(-1, keepdims=True)
    return hinges + (moved * weights).sum(-1), (drifts * weights).sum(-1)
