"""Gather the evidence from an examination's result, and tell what it supports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.heart.contours import contour_points
from cardiac_cine.heart.ends import ends_of
from cardiac_cine.heart.evidence import BreathHold, Evidence, Part, Points, Tracks
from cardiac_cine.heart.fitted import Support, fitted_as
from cardiac_cine.imaging.plane import tangents, to_patient, unit, vectors_in_patient
from cardiac_cine.labels.valves import AORTIC, MITRAL, TRICUSPID, hinges_of
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.contours import Contours, trace_contours
from cardiac_cine.measuring.strain.examination import strain_of
from cardiac_cine.measuring.strain.result import Strain, TrackedWall
from cardiac_cine.measuring.wall import to_anterior
from cardiac_cine.motion.alignment import places_among
from cardiac_cine.motion.phases import wholly_labelled
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import LV

_STEP_RADII = 0.2
"""Contours are sampled this far apart, in radii of the LV's cavity: 5 mm in an adult."""
_FURTHEST_RADII = 1.5
"""A view whose LV lies further than this from the stack's is left out: no breath-hold differs by so much."""
_ES_OFFSETS = np.linspace(-0.45, 0.45, 19)
"""In frames. Each view's ES is only its nearest frame to the true one."""
_HINGE_MM = 1.0
_TRACKED_MM, _TRACKED_EVERY = 2.0, 4
"""The error of tracked motion along a wall; and one in so many of its points are used."""
_HINGES = {
    View.FOUR_CHAMBER: {Part.LV_RIM: ([MITRAL, MITRAL], [0, 1]), Part.RV_RIM: ([TRICUSPID, TRICUSPID], [0, 1])},
    View.THREE_CHAMBER: {Part.LV_RIM: ([AORTIC, MITRAL], [0, 1]), Part.LV_CAP: ([AORTIC, MITRAL], [1, 0])},
    View.TWO_CHAMBER: {Part.LV_RIM: ([MITRAL, MITRAL], [0, 1])},
}
"""The valves and the sides of the hinges on each part. Where the mitral valve meets the aortic, they lie on the cap."""


def gather(result: ExaminationResult, strain: Strain | None) -> tuple[Evidence, Support, dict[View, Array]]:
    """Give the evidence, what it supports, and the moments of each view's frames. Without `strain`, track the walls."""
    stack, geometry, (ed, es) = result.first, result.labels.geometry, result.first.phases
    long_axis = [view for view in result.views[1:] if _can_join(view, stack)]
    phase = np.where(stack.labelled, stack.contraction.phase, np.nan)
    moments = {View.SHORT_AXIS: np.where(stack.labelled, np.arange(len(phase)), np.nan)}
    moments |= {view.view: _moments(view, stack) for view in long_axis}

    has_labels = sum(stack.sizes.values(), np.zeros(1))[stack.labelled].any(0)
    holds = [BreathHold(View.SHORT_AXIS, int(index), geometry.normal) for index in np.flatnonzero(has_labels)]
    hold_of = {View.SHORT_AXIS: has_labels.cumsum() - 1}
    for view in long_axis:
        hold_of[view.view] = np.array([len(holds)])
        holds.append(BreathHold(view.view, 0, view.labels.geometry.normal))

    step_mm = _STEP_RADII * stack.radius_mm(stack.sizes["lv"])
    views = {View.SHORT_AXIS: stack} | {view.view: view for view in long_axis}
    contours = [contour_points(view, hold_of[key], moments[key], step_mm) for key, view in views.items()]
    hinges = Points.joined([_hinges(one, hold_of[one.view][0], moments[one.view], stack.to_base) for one in long_axis])
    has_hinges = {ed, es} <= set(np.rint(hinges.moments[hinges.parts == Part.LV_RIM]) % len(phase))
    ends = ends_of(stack, phase, has_hinges=has_hinges)

    rays = _rays(stack)
    walls = (strain or tracked_lv(stack, rays, (Chambers.of(view) for view in long_axis if view.image))).walls
    tracks = _tracks(walls, hold_of, moments)
    handedness = _handedness(stack, rays)
    points = Points.joined([*contours, hinges, ends.points])
    points, caps = points[points.parts != Part.LV_CAP], points[points.parts == Part.LV_CAP]
    evidence = Evidence(
        points, caps, tracks, tuple(holds), stack.to_base, handedness, stack.labels.cycle, ed, phase, ends.descent_mm
    )
    wall, right = (_is_contoured(stack, key) for key in ("myocardium", "rv"))
    support = Support(
        frames=stack.labelled,
        wall=bool(wall[[ed, es]].all()),
        wall_at_ed=bool(wall[ed]),
        rv=bool(right[[ed, es]].all()),
        rv_at_ed=bool(right[ed]),
        base=ends.has_base or has_hinges,
        apex=ends.has_apex or bool(long_axis),
        motion=ed != es,
        between_phases=bool(stack.labels.cycle.is_film and stack.labelled.all()),
        descent=has_hinges and ed != es,
        twist=any(not one.cine.view.is_long_axis for one in walls),
        anterior=bool(geometry.oriented and right[ed]),
    )
    return evidence, support, moments


def _can_join(view: Segmentation, stack: Segmentation) -> bool:
    """Tell whether a view shows the LV along its axis, in about the place where the stack has it."""
    is_placed = view.labels.geometry.oriented and stack.labels.geometry.oriented
    if not (is_placed and view.view.is_long_axis and view.leading.key == "lv" and view.labelled.any()):
        return False
    apart_mm = np.linalg.norm(_lv_centre(view) - _lv_centre(stack))
    return bool(apart_mm < _FURTHEST_RADII * stack.radius_mm(stack.sizes["lv"]))


def _lv_centre(view: Segmentation) -> Array:
    middle = np.mean(np.nonzero(view.labels.voxels[view.contraction.ed] == LV), 1)
    return view.labels.geometry.ijk_to_lps[:3] @ [*middle[::-1], 1]


def _is_contoured(stack: Segmentation, key: str) -> Array:
    """Give (frame,) marks of where a structure is labelled on more than a slice or two. The RV shortens the most."""
    beside_the_lv = wholly_labelled(np.r_[stack.sizes[key], stack.sizes["lv"]])[: len(stack.labelled)]
    return wholly_labelled(stack.sizes[key]) & beside_the_lv.any()


def _moments(view: Segmentation, stack: Segmentation) -> Array:
    """Place a view's frames among the stack's, with their ED and their ES together."""
    count = len(stack.labelled)
    moments = places_among(stack.labels.cycle, stack.phases, view.labels.cycle, view.phases).round(3) % count
    if stack.labels.cycle.is_film and stack.labelled.all() and view.labelled.all():
        moments = _between_frames(moments, view.contraction.phase, stack.contraction.phase, *stack.phases)
    known = np.nan_to_num(moments)
    is_fitted = stack.labelled[known.astype(int)] & stack.labelled[np.ceil(known).astype(int) % count]
    return np.where(is_fitted & view.labelled, moments, np.nan)


def _between_frames(moments: Array, own_phase: Array, phase: Array, ed: int, es: int) -> Array:
    """Move a view's ES by up to half a frame, to where its contraction best follows the stack's. ED stays."""
    count = len(phase)
    shares = np.interp(moments, [ed, es], [0, 1], period=count)
    tried = moments + _ES_OFFSETS[:, None] * shares
    misses = np.nansum((np.interp(tried, np.arange(count), phase, period=count) - own_phase) ** 2, 1)
    return np.round(tried[misses.argmin()], 3) % count


def _hinges(view: Segmentation, hold: int, moments: Array, to_base: Array) -> Points:
    known = view.hinges.known if view.hinges else hinges_of(view.labels)
    found = []
    for part, (valves, sides) in _HINGES[view.view].items():
        positions = to_patient(known[:, valves, sides], 0, view.labels.geometry)
        found.append(Points.of(positions, to_base, _HINGE_MM**-2, part, hold, moments[:, None]))
    return Points.joined(found)


def _rays(stack: Segmentation) -> Contours | None:
    return trace_contours(stack) if stack.sizes["myocardium"].any() else None


def _handedness(stack: Segmentation, rays: Contours | None) -> int:
    """Give the heart's handedness, where the patient's axes tell it. It agrees with the measurements' segments."""
    geometry = stack.labels.geometry
    if not geometry.oriented:
        return 0
    if rays is None or rays.septum is None:
        return 1
    turn = np.cross(*geometry.ijk_to_lps[:3, :2].T) * to_anterior(geometry, stack.to_apex, rays.septum)
    return int(np.sign(turn @ stack.to_base))


def tracked_lv(stack: Segmentation, rays: Contours | None, long_axis: Iterable[Chambers]) -> Strain:
    """Track the LV's wall. The atria, which would take as long again, are left out."""
    left = [replace(view, outlines={"lv": view.outlines["lv"]}) for view in long_axis if "lv" in view.outlines]
    return strain_of(stack, rays, left)


def _tracks(walls: Sequence[TrackedWall], hold_of: Mapping[View, Array], moments: Mapping[View, Array]) -> Tracks:
    """Give the motion of the LV's two borders along themselves. Across themselves, the contours have told it."""
    found, starts = [], []
    for wall in walls:
        view = fitted_as(wall.cine.view)
        if view not in hold_of or wall.points.shape[-1] == 1:  # an atrium's wall has one layer
            continue
        geometry, is_placed = wall.cine.geometry, np.isfinite(moments[view])
        for part, border in ((Part.ENDOCARDIUM, wall.points[..., 0]), (Part.EPICARDIUM, wall.points[..., -1])):
            along = unit(tangents(border, is_ring=view is View.SHORT_AXIS))[is_placed, :, ::_TRACKED_EVERY]
            directions = vectors_in_patient(along, geometry)
            paths = to_patient(border[..., ::_TRACKED_EVERY], wall.slices[:, None], geometry)
            holds, times = hold_of[view][wall.slices, None], moments[view][is_placed, None, None]
            found.append(Points.of(paths[is_placed], directions, _TRACKED_MM**-2, part, holds, times))
            starts.append(np.broadcast_to(paths[wall.ed], directions.shape).reshape(-1, 3))
    return Tracks(Points.joined(found), np.vstack([np.zeros((0, 3)), *starts]))
