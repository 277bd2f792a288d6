"""Follow the valves' hinge points through the cycle.

The tracker follows a hinge finely, but may lose it, so a rougher path guides it. A mitral hinge is kept near the LV's
corner. The right atrium has corners only while its valve is shut, so the tricuspid hinges start from those just before
ES. Their rough paths are in step with the mitral valve. The lateral one is kept near that from `groove_shifts`.
"""

import numpy as np

from atlas_em.long_axis.groove import groove_shifts
from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.plane import unit
from cardiac_cine.labels.valves import MITRAL, TRICUSPID
from cardiac_cine.motion.lattice import patch
from cardiac_cine.motion.smoothing import smoothed
from cardiac_cine.motion.tracker import track

_PATCH_MM, _PLACES_MM = 16, np.array([0, 4, -4, 4j, -4j])
"""The side of the patches that are tracked for a hinge, and their places: along the valve's line, and across it."""
_INTO_WALL_MM = 4
"""A mitral hinge's patches lie this far towards the apex: the LV's wall moves with it, and the atrium's lags."""
_TOLERANCE_MM = 1.5
"""How far a mitral hinge may stray from the LV's corner."""
_LATERAL_TOLERANCE_MM = 3
"""How far the lateral tricuspid hinge may stray from its rough path."""
_SHUT_SHARE = 0.12
"""The tricuspid valve is surely shut for this share of the beat before ES."""
_STIFFNESS, _PACE_STIFFNESS = 1.0, 0.3
"""Of the LV's corners in time, and of the mitral valve's motion where that sets the tricuspid's pace."""


def tracked_hinges(cine: Cine, corners: Array, es: int, ventricle: complex, scale: float) -> tuple[Array, bool]:
    """Give (frame, valve, 2) hinges that move with the annulus, and tell whether the lateral tricuspid one was lost.

    `ventricle` is a point in the middle of the LV, and `scale` its length over an adult's, at most 1.
    """
    hinges, is_lost = corners.copy(), False
    if not cine.cycle.is_film:
        return hinges, is_lost
    hinges[:, MITRAL] = _mitral(cine, corners[:, MITRAL], es, ventricle, scale)
    if corners.shape[1] > TRICUSPID and not np.isnan(corners[es, TRICUSPID]).any():
        hinges[:, TRICUSPID], is_lost = _tricuspid(cine, corners[:, TRICUSPID], es, hinges[:, MITRAL], scale)
    else:
        hinges[:, TRICUSPID:] = np.nan
    return hinges, is_lost


def _mitral(cine: Cine, corners: Array, es: int, ventricle: complex, scale: float) -> Array:
    """Give the (frame, 2) mitral hinges, from the LV's corners."""
    into_wall = _INTO_WALL_MM * scale * unit(ventricle - corners[0].mean())
    path = _followed(cine, corners[es] + into_wall, es, scale)
    misses = smoothed(corners - path, cine.cycle, _STIFFNESS)
    return path + misses - _at_most(misses - misses.mean(0), _TOLERANCE_MM * scale)


def _tricuspid(cine: Cine, corners: Array, es: int, mitral: Array, scale: float) -> tuple[Array, bool]:
    """Give the (frame, 2) tricuspid hinges from the right atrium's corners, and tell whether the lateral was lost.

    If so, the valve moves rigidly with the mitral valve. That closes the atrium, and gives no TAPSE.
    """
    pace = smoothed(mitral, cine.cycle, _PACE_STIFFNESS).mean(1)
    pace -= pace[es]
    shut = cine.cycle.frames_from(es, -1)[: 1 + round(_SHUT_SHARE * cine.cycle.seen_beat_frames)]
    first = np.nanmean(corners[shut] - pace[shut, None], 0)
    lateral, is_lost = groove_shifts(cine, first[1], pace, scale)
    if is_lost:
        return first + pace[:, None], True
    path = _followed(cine, first, es, scale, np.c_[pace, lateral])
    strays = path[:, 1] - first[1] - lateral
    path[:, 1] += _at_most(strays, _LATERAL_TOLERANCE_MM * scale) - strays
    return path, False


def _at_most(shifts: Array, length_mm: float) -> Array:
    """Shorten the shifts that are longer than this."""
    return unit(shifts) * np.abs(shifts).clip(max=length_mm)


def _followed(cine: Cine, hinges: Array, start: int, scale: float, guide: Array | None = None) -> Array:
    """Track a valve's hinges from one frame, and give their (frame, 2) paths. `guide` is a guess at their shifts.

    One patch can be swept away by a leaflet or by blood. So each hinge has several, and those that return count most.
    """
    centres = hinges[:, None] + _PLACES_MM * scale * unit(hinges - hinges[::-1])[:, None]
    lattice = patch(centres.ravel(), _PATCH_MM * scale * (1 + 1j), scale=scale)
    knots = None if guide is None else guide.repeat(len(_PLACES_MM), 1)[..., None, None]
    found = track(cine.voxels, cine.geometry.pixel_mm, lattice, start, cine.cycle, knots)
    middle = lattice.points.shape[1] // 2
    moved = (found.points - lattice.points)[..., middle, middle].reshape(-1, *centres.shape)
    drifts = found.drift_mm[:, middle, middle].reshape(centres.shape)
    weights = (drifts**2 + (_TOLERANCE_MM * scale) ** 2) ** -2
    return hinges + (moved * weights).sum(-1) / weights.sum(-1)
