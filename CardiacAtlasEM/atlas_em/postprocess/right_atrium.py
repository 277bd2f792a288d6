"""Take the right atrium out of the RV, where the slices cut the tricuspid valve at an angle.

Such a slice shows both chambers as one pool of blood. But the atrium is round, and it fills while the ventricle
empties. So where the widest circle in the RV grows in systole, unlike those of the slices below, that circle is atrium.
The valve is the plane that best parts these circles from the rest of the RV.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from atlas_em.postprocess.moving_plane import MovingPlane
from cardiac_cine.cine import Array, Geometry
from cardiac_cine.imaging.masks import bounding_box, largest_part
from cardiac_cine.imaging.plane import pixel_points
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import BACKGROUND, LV, RV

_BASAL_SLICES = 3
"""So many of the RV's slices are searched for atrium, and each is compared with as many below it."""
_LEAST_GROWTH, _LEAST_RELATIVE_GROWTH = 1.05, 1.3
"""An atrium's radius grows by the first factor from ED to ES, and by the second beyond the slices below. A failing RV
may widen too, but all along its length: no RV that the experts drew in acdc/training passes both."""
_CIRCLE_MARGIN = 1.1
"""An atrium is no perfect circle. It may reach this many radii from its centre."""
_DESCENT, _DESCENT_SPREAD = 0.15, 0.05
"""The prior on the valve's descent, as shares of the RV's length: about 14 mm, give or take 5, in an adult."""
_SLOPE_SPREAD = 0.4
"""The deviation of the prior on the valve's slope against the slices: about 20 degrees."""
_SOFTNESS_MM = 2.0
"""The log-odds that a voxel is atrium rise by 1 over this distance beyond the plane."""
_INDEPENDENT_MM2 = 100.0
"""Neighbouring voxels err together, so this area counts as one observation against the priors."""
_ITERATIONS = 20
"""Of the fit. The plane is then within about 0.1 mm of where it would end."""


def without_right_atrium(stack: Segmentation) -> Segmentation:
    """Give a stack whose RV ends at the tricuspid valve. Where no part of the RV fills, that is the same stack."""
    geometry = stack.labels.geometry
    from_apex = np.s_[:, :: -stack.to_apex, *bounding_box(stack.labels.voxels, 1)]
    ed_and_es = stack.labels.voxels[from_apex][list(stack.phases)]
    right = (ed_and_es == RV) & (ed_and_es[0] != LV)  # what the RV gains from the LV's cavity is no atrium
    depths = np.array([[_depths(image, geometry.pixel_mm) for image in one] for one in right])
    filling = filling_slices(depths.max((2, 3)))
    if not filling:
        return stack

    lowest, points = filling[0], pixel_points(right.shape, geometry.pixel_mm)
    points = points - points.flat[depths[1, lowest].argmax()]
    levels = (np.arange(right.shape[1]) - lowest) * geometry.slice_mm
    atrium, is_known = np.zeros_like(right), right.copy()
    atrium[1, lowest:] = [_atrium_in(image, points) for image in depths[1, lowest:]]
    # At ED the valve lies higher. The lowest slice is then ventricle; of those above, only one that fills can tell.
    for index in range(lowest + 1, len(levels)):
        atrium[0, index] = _atrium_in(depths[0, index], points)
        is_known[0, index] &= index in filling
    length_mm = right[0].any((1, 2)).sum() * geometry.slice_mm
    valve = _parting_plane(atrium, is_known, points, levels, length_mm, geometry)

    voxels = stack.labels.voxels.copy()
    for labels, phase in zip(voxels[from_apex], stack.contraction.steady_phase, strict=True):
        labels[(labels == RV) & valve.beyond(points, levels, phase)] = BACKGROUND
    return replace(stack, labels=replace(stack.labels, voxels=voxels))


def _depths(mask: Array, pixel_mm: tuple[float, float]) -> Array:
    """Give each pixel's distance in mm from the outside of a (row, column) mask."""
    depths, box = np.zeros(mask.shape), bounding_box(mask, 1)
    if mask.any():
        depths[box] = ndimage.distance_transform_edt(mask[box], pixel_mm)
    return depths


def filling_slices(radii: Array) -> list[int]:
    """List the basal slices that hold atrium, from the (2, slice) radii of the RV's widest circles at ED and ES.

    The slices run from the apex.
    """
    at_ed, at_es = radii
    filling: list[int] = []
    for index in np.flatnonzero(radii.all(0))[-_BASAL_SLICES:].tolist():
        below = np.arange((filling or [index])[0])[-_BASAL_SLICES:]
        if radii[:, below].any(1).all():
            growth, usual = at_es[index] / at_ed[index], at_es[below].sum() / at_ed[below].sum()
            if growth > max(_LEAST_GROWTH, _LEAST_RELATIVE_GROWTH * usual):
                filling.append(index)
    return filling


def _atrium_in(depths: Array, points: Array) -> Array:
    """Mark the atrium round the point 0, from each (row, column) pixel's depth in mm within the pool of blood.

    The widest circle that holds that point divides the pool. The largest part outside it is the ventricle.
    """
    radii = np.where(np.abs(points) < depths, depths, 0)
    outside = np.abs(points - points.flat[radii.argmax()]) >= _CIRCLE_MARGIN * radii.max()
    return (depths > 0) & ~largest_part((depths > 0) & outside)


def _parting_plane(
    atrium: Array, is_known: Array, points: Array, levels: Array, length_mm: float, geometry: Geometry
) -> MovingPlane:
    """Give the likeliest valve, by logistic regression on (2, slice, row, column) marks of the atrium at ED and ES.

    The model is

        log-odds of atrium = (level - (level at ES + slope . point + descent (1 - phase))) / softness

    Only the voxels marked `is_known` count. Each step minimises a quadratic bound on the cost, so none can overshoot.
    """
    phase, index, row, column = np.nonzero(is_known)
    place, is_atrium = points[row, column], atrium[is_known]
    terms = np.stack([np.ones(len(place)), place.real, place.imag, 1 - phase], 1) / _SOFTNESS_MM
    usual = np.array([0, 0, 0, _DESCENT * length_mm])
    precision = np.array([length_mm, _SLOPE_SPREAD, _SLOPE_SPREAD, _DESCENT_SPREAD * length_mm]) ** -2.0
    weight, fitted = np.prod(geometry.pixel_mm) / _INDEPENDENT_MM2, usual.copy()
    for _ in range(_ITERATIONS):
        odds = levels[index] / _SOFTNESS_MM - terms @ fitted
        excess = np.tanh(odds / 2) / 2  # the probability of atrium, less a half
        gradient = weight * (is_atrium - 0.5 - excess) @ terms + precision * (fitted - usual)
        curvature = np.divide(excess, odds, out=np.full(len(odds), 0.25), where=odds != 0)
        fitted -= np.linalg.solve(weight * (terms.T * curvature) @ terms + np.diag(precision), gradient)
    at_es, along_rows, down_columns, descent = fitted
    return MovingPlane(np.array([at_es + descent, at_es]), np.full(2, complex(along_rows, down_columns)))
