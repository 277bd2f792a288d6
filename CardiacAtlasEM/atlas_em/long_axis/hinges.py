"""Follow the valves' hinge points through the cycle."""

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.plane import unit
from cardiac_cine.motion.lattice import patch
from cardiac_cine.motion.smoothing import smoothed
from cardiac_cine.motion.tracker import track

_PATCH_MM, _OUTWARD_MM = 20, 3
"""The side of the patch that is tracked for a hinge, and how far beyond it, on the annulus, the patch is centred."""
_TOLERANCE_MM = np.array([1.0, 3.0])[:, None]
"""How far a hinge may stray from its chamber's corner. The right atrium's corners are the rougher."""
_STIFFNESS = 1.0


def tracked_hinges(cine: Cine, corners: Array, reference: int, scale: float) -> Array:
    """Give (frame, valve, 2) hinges that move with the annulus, and stay near the chambers' `corners`.

    The corners say where a hinge is, but jitter from frame to frame. The images say how it moves, but may lose it.
    """
    hinges = corners.copy()
    known = np.isfinite(corners[reference]).all(1)
    if not (cine.cycle.is_film and known.any()):
        return hinges
    corners = corners[:, known]
    first = corners[reference]
    centres = first + _OUTWARD_MM * scale * unit(first - first[:, ::-1])
    lattice = patch(centres.ravel(), _PATCH_MM * scale * (1 + 1j), scale=scale)
    points = track(cine.voxels, cine.geometry.pixel_mm, lattice, reference, cine.cycle).points
    middle = lattice.points.shape[1] // 2
    moved = first + (points - lattice.points)[..., middle, middle].reshape(corners.shape)

    misses = (corners - moved).reshape(len(moved), -1)
    misses = smoothed(np.nan_to_num(misses), cine.cycle, _STIFFNESS, np.isnan(misses)).reshape(moved.shape)
    usual = misses.mean(0)
    excess = (np.abs(misses - usual) - scale * _TOLERANCE_MM[: len(known)][known]).clip(0)
    hinges[:, known] = moved + usual + excess * unit(misses - usual)
    return hinges
