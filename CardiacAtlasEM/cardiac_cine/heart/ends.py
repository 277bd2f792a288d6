"""Where a stack's ventricles end, and how far its base descends.

A level is a distance in mm across the slices, which grows towards the base. A ventricle ends somewhere between the
last slice that holds it and the first that does not.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import NO_HOLD, Part, Points
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import pixel_points, to_patient
from cardiac_cine.measuring.quality import coverage
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, RV

_LONGITUDINAL_SHARE, _DESCENT_SPREAD = 0.6, 0.2
"""The base's descent times the epicardium's largest cross-section is this share of the stroke volume, in healthy and
in dilated hearts alike (Carlsson et al., 2007). The descent's deviation is taken as this share of it."""
_LEAST_DESCENT_SPREAD_MM = 1.0
_LABELLING_MM, _MISLABELLED = 2.0, 0.02
"""A slice about this near the valve may be labelled either way; and this share of frames is wrong by any distance."""
_INDEPENDENT_FRAMES = 4
"""A film's frames repeat each other's mistakes, and together count for this many."""
_OVERHANG_MM = 5.0
"""A base that lies above the stack's first slice is less likely by a factor e for each such distance."""
_GRID = np.linspace(-1, 1, 61)
"""The posterior is summed over this grid, scaled to the level of the base and to its descent."""
_ROUNDING = 12**-0.5
"""The deviation, in slices, of an end that lies anywhere between two."""
_CUT_APEX_SLICES = 0.7
"""A ventricle that is still there in the last slice ends about this many slices further on, give or take as many."""
_DECIDED_MM = 0.3
"""Without hinges, the base is held this closely to the stack's level. The contours would lift it to gain freedom."""
_SHORTEST_DIAMETERS, _WIDEST_APEX = 1.0, 0.5
"""A whole LV is at least this long, and its last slice holds at most this share of its largest. Of 79 training stacks,
the next to shortest spans 1.07 diameters, and the widest last slice holds 0.42."""
_RIM_MM, _RIM_POINTS = 1.0, 8
"""A rim that no image shows is level to within this distance, at so many points."""
_UNSEEN_MM = 5.0
"""The deviation of an end that the stack does not reach. The template's proportions then decide."""
_APICAL_WALL_MM = 4.0
"""The wall beyond the cavity's apex is about this thick, though it is seldom labelled."""
_ROOF_STEP_MM, _ROOF_MM2 = 8.0, 400.0
"""A cavity's roof is sampled this far apart, and errs independently over this area."""
_ROOF_SLICES_MM = 15.0
"""Further than this below its top, the RV's upper border is its wall and no valve."""


@dataclass(frozen=True, eq=False)
class Ends:
    """The levels of a stack's ends, the base's descent at ES, and whether the stack reaches the base and the apex."""

    points: Points
    descent_mm: float
    has_base: bool
    has_apex: bool


def ends_of(stack: Segmentation, phase: Array, *, has_hinges: bool) -> Ends:
    """Read the ends off a stack's labels, on the frames whose (frame,) phase is not NaN.

    Labels often keep the same first slice at ED and ES, however far the base descends. The wall's rim then descends as
    usual, from above that slice's edge to as far below it, but not past its contours. The cavity ends at the edge.
    """
    geometry, (ed, es), frames = stack.labels.geometry, stack.phases, np.flatnonzero(np.isfinite(phase))
    slice_mm, to_base = geometry.slice_mm, stack.to_base
    missed = _missed_ends(stack)
    sizes = {key: size[frames][:, :: stack.to_apex] for key, size in stack.sizes.items()}
    first_slice = to_patient(np.zeros(1), (0, stack.labels.voxels.shape[1] - 1)[:: stack.to_apex][0], geometry)
    share = np.where(frames == ed, 1, min(1, _INDEPENDENT_FRAMES / len(frames)))

    def levels(part: Part, below_first_mm: Array, deviation_mm: Array | float, beyond: int = 0) -> Points:
        """With `beyond`, the part may go on towards the base (1) or the apex (-1)."""
        positions, weights = first_slice - below_first_mm[:, None] * to_base, share / deviation_mm**2
        return Points.of(positions, (beyond or 1) * to_base, weights, part, NO_HOLD, 1.0 * frames, is_bound=beyond != 0)

    top, descent = (sizes["lv"] > 0).argmax(1), _usual_descent_mm(stack)
    top_at_ed, top_at_es = top[np.searchsorted(frames, [ed, es])]
    loses_a_slice = top_at_es > top_at_ed
    if loses_a_slice:
        base, deviation, descent = _base(top, phase[frames], slice_mm, descent)
    else:
        overhang_mm = max(descent / 2, descent - slice_mm / 2 + _RIM_MM)
        base, deviation = (top_at_ed - 0.5) * slice_mm - overhang_mm, _ROUNDING * slice_mm
    at_ed = np.where(frames == ed, base, np.nan)
    found = [levels(Part.LV_BASE, at_ed, _UNSEEN_MM if "base" in missed else deviation if has_hinges else _DECIDED_MM)]
    if "base" in missed and not has_hinges:
        found.append(levels(Part.LV_BASE, at_ed, _DECIDED_MM, beyond=1))
    apices = {key: _apex(size > 0, slice_mm, is_missed="apex" in missed) for key, size in sizes.items()}
    (inner, inner_deviation), (outer, outer_deviation) = apices["lv"], apices["myocardium"]
    found += [
        levels(Part.ENDOCARDIAL_APEX, inner, inner_deviation),
        levels(Part.EPICARDIAL_APEX, np.maximum(outer, inner + _APICAL_WALL_MM), outer_deviation),
        levels(Part.RV_APEX, *apices["rv"]),
    ]
    roof = _roof(stack, Part.RV_CAP, frames, share, is_cut="base" in missed)
    found.append(roof)
    if not has_hinges:
        found.append(_level_rim(stack, top_at_ed, base))
    if not (has_hinges or loses_a_slice):
        found.append(_roof(stack, Part.LV_CAP, frames, share, is_cut=False))
        found.append(levels(Part.LV_CAP, np.full(len(frames), top_at_ed * slice_mm - _RIM_MM), _RIM_MM, beyond=1))
    if "base" in missed:  # as the LV's base does, the roof stays near the stack's end
        first = roof[roof.moments == ed]
        found.append(replace(first, is_bound=~first.is_bound))
    if "apex" in missed:
        found.append(levels(Part.ENDOCARDIAL_APEX, np.where(frames == ed, inner, np.nan), _DECIDED_MM, beyond=-1))
    return Ends(Points.joined(found), descent, "base" not in missed, "apex" not in missed)


def _missed_ends(stack: Segmentation) -> set[str]:
    """Name the ends that a stack plainly misses. The quality check also warns of those that it only may miss."""
    slice_mm, cavity = stack.labels.geometry.slice_mm, stack.sizes["lv"][stack.phases[0], :: stack.to_apex]
    if np.count_nonzero(cavity) * slice_mm < _SHORTEST_DIAMETERS * 2 * stack.radius_mm(cavity):
        return {warning.code for warning in coverage(stack.sizes, stack.to_apex, slice_mm, *stack.phases)}
    return {"apex"} if cavity[-1] > _WIDEST_APEX * cavity.max() else set()


def _apex(is_there: Array, slice_mm: float, *, is_missed: bool) -> tuple[Array, Array]:
    """Give how far a structure's apex lies below the first slice, and the deviation, from (frame, slice) marks."""
    is_cut = is_there[:, -1]
    last = np.where(is_there.any(1), is_there.shape[1] - 1 - is_there[:, ::-1].argmax(1), np.nan)
    deviations = np.where(is_cut, _UNSEEN_MM if is_missed else _CUT_APEX_SLICES * slice_mm, _ROUNDING * slice_mm)
    return (last + np.where(is_cut, _CUT_APEX_SLICES, 0.5)) * slice_mm, deviations


def _usual_descent_mm(stack: Segmentation) -> float:
    """Give the descent that goes with a stack's stroke volume."""
    (ed, es), cavity = stack.phases, stack.sizes["lv"]
    widest_ml = np.sort(cavity[ed] + stack.sizes["myocardium"][ed])[-2:].mean()
    return float(_LONGITUDINAL_SHARE * (cavity[ed] - cavity[es]).sum() / widest_ml * stack.labels.geometry.slice_mm)


def _base(top: Array, phase: Array, slice_mm: float, usual_mm: float) -> tuple[float, float, float]:
    """Give how far the base lies below the first slice at ED, the deviation of that, and its descent by ES.

    `top` is the (frame,) first slice of the LV, from the base. The base moves in proportion to the (frame,) phase, so
    the moment at which a slice leaves the LV places it more finely than the slices are apart.
    """
    spread_mm = max(_DESCENT_SPREAD * usual_mm, _LEAST_DESCENT_SPREAD_MM)
    descents = (usual_mm + 3 * spread_mm * _GRID).clip(0)
    bases = ((top[phase.argmin()] - 0.5) * slice_mm + (slice_mm + descents.max()) * _GRID)[:, None]
    below_top = bases[..., None] + descents[:, None] * phase - top * slice_mm
    is_between = ndtr(-below_top / _LABELLING_MM) - (top > 0) * ndtr(-(below_top + slice_mm) / _LABELLING_MM)
    odds = np.log(is_between + _MISLABELLED).sum(-1) * min(1, _INDEPENDENT_FRAMES / len(phase))
    odds += bases.clip(max=0) / _OVERHANG_MM - (3 * _GRID) ** 2 / 2
    posterior = np.exp(odds - odds.max())
    posterior /= posterior.sum()
    base = float((posterior * bases).sum())
    return base, float(np.sqrt((posterior * (bases - base) ** 2).sum())), float((posterior * descents).sum())


def _level_rim(stack: Segmentation, top: int, below_first_mm: float) -> Points:
    """Give points round the LV's rim at ED, parallel to the slices. A rim that tilted would dip into the first."""
    ed, geometry = stack.phases[0], stack.labels.geometry
    numbers = np.arange(stack.labels.voxels.shape[1])[:: stack.to_apex]
    cavity = pixel_points(stack.labels.voxels.shape, geometry.pixel_mm)[stack.labels.voxels[ed, numbers[top]] == LV]
    ring = cavity.mean() + np.sqrt(2) * cavity.std() * np.exp(2j * np.pi * np.arange(_RIM_POINTS) / _RIM_POINTS)
    positions = to_patient(ring, numbers[0], geometry) - below_first_mm * stack.to_base
    return Points.of(positions, stack.to_base, _RIM_MM**-2, Part.LV_RIM, NO_HOLD, float(ed))


def _roof(stack: Segmentation, cap: Part, frames: Array, share: Array, *, is_cut: bool) -> Points:
    """Give points half a slice above a cavity's labels, near its base. The RV's valves may lie at an angle."""
    geometry, voxels = stack.labels.geometry, stack.labels.voxels
    steps = np.ceil(_ROOF_STEP_MM / np.array(geometry.pixel_mm)).astype(int)
    rows, columns = bounding_box(voxels)
    box = slice(rows.start, rows.stop, steps[0]), slice(columns.start, columns.stop, steps[1])
    label, depth_mm = (RV, _ROOF_SLICES_MM) if cap is Part.RV_CAP else (LV, 0)
    inside = voxels[..., *box][frames, :: stack.to_apex] == label
    top, highest = inside.argmax(1), inside.any((2, 3)).argmax(1)[:, None, None]
    at, row, column = np.nonzero(inside.any(1) & ((top - highest) * geometry.slice_mm <= depth_mm))
    above = top[at, row, column] - 0.5
    index = above if stack.to_apex > 0 else voxels.shape[1] - 1 - above
    positions = to_patient(pixel_points(voxels.shape, geometry.pixel_mm)[box][row, column], index, geometry)
    weight = np.prod(steps * geometry.pixel_mm) / _ROOF_MM2 / (_ROUNDING * geometry.slice_mm) ** 2
    return Points.of(positions, stack.to_base, share[at] * weight, cap, NO_HOLD, 1.0 * frames[at], is_bound=is_cut)
