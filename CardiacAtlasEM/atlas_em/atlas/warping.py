"""Warp the atlas's probability maps onto the outlines of the contour regression.

Each slice of the image is paired with the atlas's slice at the same level of the LV and the same phase of the beat.
Along each ray from the LV's centre, the atlas's endocardium, epicardium and RV free wall slide onto the outline's.
The atlas thus says how sure each border is, and in which directions an RV is to be expected.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from atlas_em.atlas.model import PHASES, VOXEL_MM, Atlas, phases_of
from atlas_em.atlas.placing import with_background
from atlas_em.contour_regression.outline import HAS_LV, LEVEL, RAYS, boundaries, polar_distances, rv_angle
from atlas_em.probabilities import CERTAIN
from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.imaging.rays import along_rays, centroids
from cardiac_cine.parallel import in_threads

_RAYS = 2 * RAYS
_RADII_MM = np.arange(0.5, 90)
"""The atlas is read at every mm along a ray."""
_ATLAS_PIXEL_MM = (VOXEL_MM, VOXEL_MM)
_OFFSET_STEP_MM, _OFFSET_STEPS = 0.25, 60
"""A border's probabilities are tabulated this finely, and this many steps to either side of the outline."""

# These values were tuned by hand while looking at the ACDC validation subjects and the five whole studies.
_NARROWING = np.array([4.0, 3.5, 0.7])
"""The atlas's spread across each border is divided by this. The outline knows the LV's two far better than the atlas
does, and the RV's free wall hardly better."""
_BLUR_MM = 1.5
"""Within each slice. An atlas of a few subjects has steps where one of many has slopes."""
_LEVEL_LIMIT = 0.7
"""Nearer to the base or apex than this, the maps fade because hearts end there. That is the valve plane's concern."""
_SURE_RV = 0.1
"""A direction in which the atlas's RV reaches this probability may hold one in full."""
_RV_DEPTH_MM = (0.9, 3.9)
"""Along a ray on which the outline's RV is shallower than the first there is none, and from the second it counts in
full."""


@dataclass(frozen=True, eq=False)
class _Borders:
    """The endocardium, epicardium and RV free wall in one slice of the atlas. Ray 0 points at the RV.

    Attributes
    ----------
    inside
        (3, ray, offset) probability of lying within each border, by distance beyond the outline.
    rv_depth_mm
        (ray,) the mean depth of the RV.
    """

    inside: Array
    rv_depth_mm: Array

    @classmethod
    def of(cls, maps: Array, angle: float) -> "_Borders":
        """Measure (3, row, column) probabilities of the LV, myocardium and RV, whose RV lies at `angle`."""
        maps = ndimage.gaussian_filter(maps, _BLUR_MM / VOXEL_MM, axes=(1, 2))
        centres = np.tile(centroids(maps[:2].sum(0), _ATLAS_PIXEL_MM), (3, 1))
        angles = angle + np.arange(_RAYS) * 2 * np.pi / _RAYS
        cavity, wall, rv = along_rays(maps, centres, angles, _RADII_MM, _ATLAS_PIXEL_MM)
        # Going inwards, a region's probability is kept from falling again, and is then scaled to reach 1.
        regions = np.maximum.accumulate(np.stack([cavity, cavity + wall, rv])[..., ::-1], -1)[..., ::-1]
        peaks = regions[..., :1]
        regions = regions / peaks.clip(1e-6)
        offsets_mm = _NARROWING[:, None, None] * _OFFSET_STEP_MM * np.arange(-_OFFSET_STEPS, _OFFSET_STEPS + 1)
        inside = _read(regions, _halfway(regions) + offsets_mm)
        inside[2] *= (peaks[2] / _SURE_RV).clip(0, 1)
        inside[..., -1] = 0  # it also serves every pixel that lies further out
        return cls(inside.astype(np.float32), rv.sum(-1))


def _halfway(profiles: Array) -> Array:
    """Give the (..., 1) fractional index at which falling (..., radius) profiles pass 0.5."""
    last = (profiles > 0.5).sum(-1, keepdims=True) - 1.0
    before, after = _read(profiles, last), _read(profiles, last + 1)
    return last + (before - 0.5) / (before - after).clip(1e-6)


def _read(profiles: Array, positions: Array) -> Array:
    """Read (..., radius) profiles linearly at (..., position) fractional indices."""
    positions = positions.clip(0, profiles.shape[-1] - 1.001)
    low = positions.astype(np.intp)
    before, after = (np.take_along_axis(profiles, low + step, -1) for step in (0, 1))
    return before + (positions - low) * (after - before)


def warped_maps(atlas: Atlas, outlines: Array, rows_mm: Array, columns_mm: Array, *, cyclic: bool) -> Array:
    """Give (class, frame, slice, row, column) probabilities round (frame, slice, SIZE) outlines.

    `rows_mm` and `columns_mm` are the positions of the rows and columns.
    """
    radii, has_lv = boundaries(outlines), outlines[..., HAS_LV] > 0
    phases = np.rint(phases_of(((radii[..., 0, :] ** 2).sum(-1) * has_lv).sum(1), cyclic=cyclic)).astype(int) % PHASES
    angle = rv_angle(largest_class(with_background(atlas.maps[0] / CERTAIN)), _ATLAS_PIXEL_MM)

    @cache
    def borders_at(phase: int, index: int) -> _Borders:
        return _Borders.of(atlas.maps[phase, :, index] / CERTAIN, angle)

    borders = [
        [borders_at(phase, index) for index in _slices_at(atlas.maps[phase], frame[:, LEVEL])]
        for phase, frame in zip(phases, outlines, strict=True)
    ]
    rays = _matching_rays(np.array([[b.rv_depth_mm for b in frame] for frame in borders])[has_lv], radii[has_lv])

    def warp(frame: int) -> Array:
        tables = np.stack([one.inside[:, rays] for one in borders[frame]], 1)
        return _frame_maps(tables, *polar_distances(outlines[frame], rows_mm, columns_mm))

    return np.stack(list(in_threads(warp, range(len(outlines)))), 1)


def _frame_maps(tables: Array, turns: Array, distances_mm: Array) -> Array:
    """Look up (class, slice, row, column) probabilities in (3, slice, ray, offset) tables, by `polar_distances`."""
    ray = np.rint(turns * _RAYS).astype(np.intp) % _RAYS + _RAYS * np.arange(len(turns))[:, None, None]
    offset = (distances_mm / _OFFSET_STEP_MM + _OFFSET_STEPS + 0.5).clip(0, 2 * _OFFSET_STEPS).astype(np.intp)
    cavity, epicardium, rv = map(np.take, tables, ray * tables.shape[-1] + offset)
    thinnest, full = _RV_DEPTH_MM
    rv *= (1 - epicardium) * ((distances_mm[1] - distances_mm[2] - thinnest) / (full - thinnest)).clip(0, 1)
    return with_background(np.stack([cavity, np.maximum(epicardium - cavity, 0), rv]))


def _slices_at(maps: Array, levels: Array) -> Array:
    """Give the slices of one phase's (3, *SHAPE) maps at (slice,) levels, from -1 at the base to 1 at the apex."""
    peaks = maps[:2].sum(0, np.float32).max((1, 2))
    base, apex = np.flatnonzero(peaks > peaks.max() / 2)[[0, -1]]
    return np.rint(np.interp(levels.clip(-_LEVEL_LIMIT, _LEVEL_LIMIT), (-1, 1), (base, apex))).astype(int)


def _matching_rays(atlas_depths: Array, radii: Array) -> Array:
    """Give the atlas's ray for each of the image's: in the mirror image whose RV is more like the outlines'.

    `atlas_depths` is (image, ray), and `radii` holds the (image, 3, RAYS) borders of the outlines.
    """
    depths = radii[:, 2] - radii[:, 1]
    orders = [sign * np.arange(_RAYS) % _RAYS for sign in (1, -1)]
    return max(orders, key=lambda rays: (atlas_depths[:, rays[:: _RAYS // RAYS]] * depths).sum())
