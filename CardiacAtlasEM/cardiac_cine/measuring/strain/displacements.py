"""The tracked motion as a field of vectors, for other programs and for Slicer's transforms."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.imaging.plane import vectors_in_patient
from cardiac_cine.measuring.strain.result import Strain, TrackedWall

_STEP_PIXELS = 2
_KEPT_MM, _FADING_MM = 4.0, 12.0
"""The field is the wall's own this far from a tracked point, and then falls to 0 over this distance."""
_EVERY = 2
"""One in so many points along a wall is enough to show, and to fix the field."""
_SMOOTHING_MM2 = 1.0


@dataclass(frozen=True, eq=False)
class Field:
    """How far the tissue that lay at each voxel at ED has moved, on a coarse grid round one view's tracked walls.

    Attributes
    ----------
    vectors
        (frame, slice, row, column, 3) in LPS mm.
    ijk_to_lps
        (4, 4) matrix of the grid.
    """

    vectors: Array
    ijk_to_lps: Array
    walls: list[TrackedWall]


def displacement_fields(strain: Strain) -> dict[View, Field]:
    """Give the field of each view in which anything was tracked."""
    views = dict.fromkeys(wall.cine.view for wall in strain.walls)
    return {view: _field([wall for wall in strain.walls if wall.cine.view is view]) for view in views}


def thinned_points(walls: list[TrackedWall]) -> Array:
    """Give (frame, item, point): some of the points of one view's walls."""
    return np.concatenate([wall.points[:, :, ::_EVERY].reshape(*wall.points.shape[:2], -1) for wall in walls], -1)


def _field(walls: list[TrackedWall]) -> Field:
    geometry, slices, ed = walls[0].cine.geometry, walls[0].slices, walls[0].ed
    points = thinned_points(walls)
    first, reach = points[ed], _KEPT_MM + _FADING_MM
    down, along = (
        np.arange((part.min() - reach) // mm, (part.max() + reach) / mm + _STEP_PIXELS, _STEP_PIXELS)
        for part, mm in zip((first.imag, first.real), geometry.pixel_mm, strict=True)
    )
    grid = (along * geometry.pixel_mm[1] + 1j * down[:, None] * geometry.pixel_mm[0]).ravel()
    shifts = np.zeros((len(points), np.ptp(slices) + 1, len(grid)), np.complex64)
    for item, index in enumerate(slices - slices[0]):
        shifts[:, index] = (points[:, item] - first[item]) @ _spline_weights(first[item], grid).T
    axes = vectors_in_patient(np.array([1, 1j]), geometry).astype(np.float32)
    vectors = shifts.view(np.float32).reshape(*shifts.shape[:2], len(down), len(along), 2) @ axes
    coarse = np.diag([_STEP_PIXELS, _STEP_PIXELS, 1.0, 1])
    coarse[:3, 3] = along[0], down[0], slices[0]
    return Field(vectors, geometry.ijk_to_lps @ coarse, walls)


def _spline_weights(known: Array, wanted: Array) -> Array:
    """Give the (wanted, known) weights of a thin-plate spline, faded away from the known points.

    scipy has this spline too, but takes longer to import than strain may take in all.
    """

    def terms(points: Array) -> tuple[Array, Array]:
        offsets = points[:, None] - known
        squares = offsets.real**2 + offsets.imag**2
        centred = points - known.mean()
        return np.c_[squares * np.log(squares + 1e-12) / 2, np.ones(len(points)), centred.real, centred.imag], squares

    count, (own, _), (others, squares) = len(known), terms(known.astype(complex)), terms(wanted)
    system = np.r_[own + _SMOOTHING_MM2 * np.eye(count, count + 3), np.pad(own[:, count:].T, ((0, 0), (0, 3)))]
    beyond = ((np.sqrt(squares.min(1)) - _KEPT_MM) / _FADING_MM).clip(0, 1)
    fading = 0.5 + 0.5 * np.cos(np.pi * beyond)
    return ((others @ np.linalg.inv(system)[:, :count]) * fading[:, None]).astype(np.float32)
