"""End both ventricles of a stack at the valves whose hinges the long-axis views show.

Each view is a breath-hold of its own, so its hinges tell how a valve is tilted and how far it descends better than they
tell where it lies in the stack. A view is therefore never taken to put the valves lower than the stack's own base
at ED allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atlas_em.postprocess.moving_plane import MovingPlane
from cardiac_cine.cine import SUPERIOR, Array, View
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import dot, from_patient, pixel_points, to_patient, unit
from cardiac_cine.labels.valves import MITRAL, TRICUSPID
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring.function import passes_systole
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import BACKGROUND, LV, RV

_LEVELLING_MM = 8.0
"""A valve is drawn towards a usual tilt as if by a pair of hinges this far apart. That decides the tilt across a single
view, and takes a twentieth off that along it."""


@dataclass(frozen=True, eq=False)
class _Hinges:
    """One valve's two hinges in one view: (2, 2) complex points and levels in the stack, at ED and at ES."""

    points: Array
    levels: Array


def within_annuli(stack: Segmentation, views: Sequence[Segmentation]) -> Segmentation:
    """Give a stack without what lies beyond the mitral and tricuspid valves of these long-axis views.

    A slice leaves the LV whole, once over half of its cavity is beyond the valve, so that its wall stays a ring. The RV
    is cut along the valve, but for its outflow tract.
    """
    trusted = [view for view in views if _is_usable(stack) and _is_usable(view) and not view.warnings]
    placed = {view.view: _hinges_in(stack, view) for view in trusted}
    mitral = [valves[MITRAL] for valves in placed.values() if MITRAL in valves]
    if not mitral:
        return stack
    voxels, phases = stack.labels.voxels.copy(), stack.contraction.steady_phase
    box, levels = bounding_box(voxels), _level_of(np.arange(voxels.shape[1]), stack)
    points = pixel_points(voxels.shape, stack.labels.geometry.pixel_mm)[box]

    valve = _plane_through(mitral, np.zeros(2, complex))
    for labels, phase in zip(voxels[..., *box], phases, strict=True):
        cavity = labels == LV
        is_atrial = 2 * (cavity & valve.beyond(points, levels, phase)).sum((1, 2)) > cavity.sum((1, 2))
        is_atrial = levels >= levels[is_atrial].min(initial=np.inf)
        labels[inside_epicardium(labels) & is_atrial[:, None, None]] = BACKGROUND

    if tricuspid := placed.get(View.FOUR_CHAMBER, {}).get(TRICUSPID):
        valve, is_inflow = _plane_through([tricuspid], valve.slopes), _inflow(stack, tricuspid, points)
        for labels, phase in zip(voxels[..., *box], phases, strict=True):
            labels[(labels == RV) & is_inflow & valve.beyond(points, levels, phase)] = BACKGROUND
    return replace(stack, labels=replace(stack.labels, voxels=voxels))


def _is_usable(view: Segmentation) -> bool:
    """Tell whether a view has its place in the patient, and shows both ED and ES."""
    cycle, (ed, es) = view.labels.cycle, view.phases
    is_cut_short = cycle.is_film and cycle.is_partial and not passes_systole(view.contraction)
    return view.labels.geometry.oriented and ed != es and not is_cut_short


def _level_of(index: Array, stack: Segmentation) -> Array:
    """Give the levels in mm of slice indices, which may be fractional."""
    return -stack.to_apex * stack.labels.geometry.slice_mm * index


def _hinges_in(stack: Segmentation, view: Segmentation) -> dict[int, _Hinges]:
    """Give a view's hinges in the stack, for each valve that it has placed; none, if they do not lie over the LV.

    At ED, the mitral valve lies no higher than the first slice above the LV. A view that shows it lower may have
    shifted, and is raised to that slice.
    """
    if view.hinges is None:
        return {}
    geometry, known = stack.labels.geometry, view.hinges.known[list(view.phases)]
    points, index = from_patient(to_patient(known, 0, view.labels.geometry), geometry)
    left = inside_epicardium(stack.labels.voxels[stack.phases[0]]).any(0)
    distances = np.abs(pixel_points(left.shape, geometry.pixel_mm)[left] - points[0, MITRAL].mean())
    if not (distances < max(geometry.pixel_mm)).any():
        return {}
    levels = _level_of(index, stack)
    above_lv = _level_of(np.flatnonzero(stack.sizes["lv"][stack.phases[0]]), stack).max() + geometry.slice_mm
    levels += np.maximum(above_lv - levels[0, MITRAL].mean(), 0)
    valves = np.flatnonzero(np.isfinite(levels).all((0, 2))).tolist()
    return {valve: _Hinges(points[:, valve], levels[:, valve]) for valve in valves}


def _plane_through(views: Sequence[_Hinges], usual_slopes: Array) -> MovingPlane:
    """Fit a plane to a valve's hinges. Its tilt comes from each view's own pair, which no breath-hold can shift."""
    points, levels = np.stack([one.points for one in views], 1), np.stack([one.levels for one in views], 1)
    slopes = np.zeros(2, complex)
    for phase, usual in enumerate(usual_slopes):
        levelling = _LEVELLING_MM * np.array([1, 1j])
        runs = np.r_[np.diff(points[phase])[:, 0], levelling]
        rises = np.r_[np.diff(levels[phase])[:, 0], dot(usual, levelling)]
        slopes[phase] = complex(*np.linalg.lstsq(np.c_[runs.real, runs.imag], rises)[0])
    return MovingPlane(levels.mean((1, 2)) - dot(slopes, points.mean((1, 2))), slopes)


def _inflow(stack: Segmentation, tricuspid: _Hinges, points: Array) -> Array:
    """Mark the (row, column) points that are not in the outflow tract, which lies towards the head from the valve."""
    septal, lateral = tricuspid.points[0]
    across = 1j * unit(lateral - septal)
    start, end = to_patient(np.array([0, across]), 0, stack.labels.geometry)
    upwards = across * np.sign((end - start) @ SUPERIOR)
    return dot(upwards, points - septal) < abs(lateral - septal) / 2
