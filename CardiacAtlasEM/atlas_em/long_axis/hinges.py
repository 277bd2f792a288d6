"""Follow the valves' hinge points through the cycle.

The tracker follows a hinge finely, but may lose it, so a rougher path guides it. A mitral hinge is kept near the LV's
corner. The right atrium has corners only while its valve is shut, so the tricuspid hinges start from those at ES. Their
rough paths are in step with the mitral valve; the lateral one's is that along which its surroundings look most alike.
"""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.plane import box_round, corner_of, dot, sampler, unit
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
_LATERAL_TOLERANCE_MM, _LOST_MM = 3, 8
"""How far the lateral tricuspid hinge may lead or lag its rough path; and from how far at ED it is in doubt."""
_SHUT_SHARE = 0.12
"""The tricuspid valve is surely shut for this share of the beat before ES."""
_EXCURSIONS_MM = (np.arange(0, 42, 2)[:, None] + 1j * np.arange(-18, 19, 2)).ravel()
"""The straight paths that are tried: along the mitral valve's motion, and across it."""
_SURROUNDINGS_MM, _BLUR_MM = 4.0, 1.1
_AS_ALIKE = 0.01
"""Paths whose correlation is within about this of the best one's are averaged."""
_STIFFNESS = 1.0


def tracked_hinges(cine: Cine, corners: Array, es: int, ventricle: complex, scale: float) -> tuple[Array, bool]:
    """Give (frame, valve, 2) hinges that move with the annulus, and tell whether a tricuspid one is in doubt.

    `ventricle` is a point in the middle of the LV, and `scale` its length over an adult's, at most 1.
    """
    hinges = corners.copy()
    if not cine.cycle.is_film:
        return hinges, False
    into_wall = _INTO_WALL_MM * scale * unit(ventricle - corners[0, MITRAL].mean())
    path = _followed(cine, corners[es, MITRAL] + into_wall, es, scale)
    misses = smoothed(corners[:, MITRAL] - path, cine.cycle, _STIFFNESS)
    unusual = misses - misses.mean(0)
    hinges[:, MITRAL] = path + misses - unit(unusual) * np.abs(unusual).clip(max=_TOLERANCE_MM * scale)
    if corners.shape[1] <= TRICUSPID or np.isnan(corners[es, TRICUSPID]).any():
        hinges[:, TRICUSPID:] = np.nan
        return hinges, False
    mitral = (hinges[:, MITRAL] - hinges[es, MITRAL]).mean(1)
    first = corners[es, TRICUSPID]
    rough = np.c_[mitral, _straight_shifts(cine, first[1], mitral, scale)]
    path = _followed(cine, first, es, scale, rough)
    at_ed = np.abs(mitral).argmax()
    way = unit(rough[at_ed, 1])
    strays = dot(way, path[:, 1] - first[1] - rough[:, 1])
    path[:, 1] -= way * (strays - strays.clip(-_LATERAL_TOLERANCE_MM * scale, _LATERAL_TOLERANCE_MM * scale))
    shut = np.arange(es - round(_SHUT_SHARE * min(len(path), cine.cycle.beat_frames)), es + 1)
    misses = (corners[:, TRICUSPID] - path)[shut if cine.cycle.is_closed else shut.clip(0)]
    hinges[:, TRICUSPID] = path + np.nanmean(misses, 0)
    return hinges, bool(abs(strays[at_ed]) > _LOST_MM * scale)


def _straight_shifts(cine: Cine, hinge: complex, mitral_shifts: Array, scale: float) -> Array:
    """Give the (frame,) rough shifts of a hinge from its place at ES, given those of the mitral valve."""
    furthest = mitral_shifts[np.abs(mitral_shifts).argmax()]
    if not furthest:
        return mitral_shifts
    shares, way = dot(furthest, mitral_shifts) / abs(furthest) ** 2, scale * furthest / abs(furthest)
    line = np.linspace(-2, 2, 7)
    around = (line[:, None] + 1j * line).ravel()
    weights = np.exp(-(np.abs(around) ** 2) / 2).astype(np.float32)
    weights /= weights.sum()
    pixel_mm, frames = cine.geometry.pixel_mm, np.arange(len(shares))[:, None, None]
    points = hinge + way * (shares[:, None, None] * _EXCURSIONS_MM[:, None] + _SURROUNDINGS_MM * around)
    box = box_round(points, _SURROUNDINGS_MM, cine.voxels.shape, pixel_mm)
    images = cine.voxels[:, 0][..., *box].astype(np.float32)
    images = ndimage.gaussian_filter(images, np.divide(_BLUR_MM * scale, pixel_mm), truncate=2, axes=(1, 2))
    in_box = (points - corner_of(box, pixel_mm)).astype(np.complex64)
    seen = sampler(images.shape, frames, in_box, pixel_mm).read(images)
    seen -= (seen @ weights)[..., None]
    seen /= np.sqrt(seen**2 @ weights)[..., None].clip(1e-20)
    likeness = seen.mean(0) ** 2 @ weights  # the mean correlation of every two frames
    return shares * way * np.average(_EXCURSIONS_MM, weights=np.exp((likeness - likeness.max()) / _AS_ALIKE))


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
