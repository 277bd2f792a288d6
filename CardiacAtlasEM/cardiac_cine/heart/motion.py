"""Fit the motion from ED through all the other frames at once."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.equations import Equations, Solver
from cardiac_cine.heart.evidence import Evidence, Part, Points
from cardiac_cine.heart.matching import Placed, robust_weights, sites
from cardiac_cine.heart.priors import motion_basis, time_basis, usual_motion
from cardiac_cine.heart.shape import Shape
from cardiac_cine.heart.unfolding import unfolded

_ROUNDS = ((4.0, 6), (1.5, 4), (1.0, 2))
"""For each round of matching: the slack of `robust_weights`, and one in how many of a film's points are used."""
_THICKNESS_MM, _THICKNESS_EVERY = 3.0, 7
"""How closely each piece of wall keeps its own volume, as a thickness; and one in so many pieces are held to that."""
_LONG_AXIS_WEIGHT = 0.4
"""A long-axis contour counts this much in the motion. As the cavity narrows, a plane that is off its axis cuts it ever
narrower, and takes in more of the papillary muscles."""
_NARROWEST = 0.3
"""The first guess never narrows the cavity to less than this share."""


def fit_motion(evidence: Evidence, shape: Shape) -> Array:
    """Give the (frame, control point, 3) control points on every frame."""
    phase, points = np.nan_to_num(evidence.phase), shape.corrected(evidence.points)
    usual = usual_motion(shape.controls, evidence.descent_mm, _narrowing(points, evidence))
    controls = expected = shape.controls + phase[:, None, None] * usual
    points = points[points.moments != evidence.ed]
    if not len(points):
        return controls
    is_along = (points.parts <= Part.RV) & ~evidence.in_stack(points)
    points = replace(points, weights=points.weights * np.where(is_along, _LONG_AXIS_WEIGHT, 1))
    has_long_axis = bool((points.parts == Part.LV_RIM).any())
    at_ed, placed = Placed.of(shape.controls[None]), Placed.of(expected)
    origins, solver = placed, None
    tracked = _tracked(evidence, shape, at_ed, origins)
    for slack, every in _ROUNDS:
        if solver:
            placed = Placed.of(controls)
        matched = _matched(points.thinned(every if evidence.cycle.is_film else 1), placed, origins, slack)
        equations = Equations.joined([matched, tracked, _incompressible(evidence, at_ed, placed, origins)])
        if not solver:
            space = motion_basis(shape.controls, is_tracked=bool(len(tracked.sites)), has_long_axis=has_long_axis)
            solver = Solver(space, time_basis(evidence.phase, evidence.cycle, evidence.ed), equations)
        controls = unfolded(expected + solver.solve(equations), shape.controls)
    return controls


def _narrowing(points: Points, evidence: Evidence) -> float:
    """Give the cavity's radius at ES over that at ED, from the lengths of the stack's contours."""
    cavity = points[evidence.in_stack(points) & (points.parts == Part.ENDOCARDIUM)]
    at_ed, at_es = (cavity[cavity.moments == frame] for frame in (evidence.ed, np.nanargmax(evidence.phase)))
    return float(max(at_es.weights.sum() / at_ed.weights[np.isin(at_ed.holds, at_es.holds)].sum(), _NARROWEST))


def _matched(points: Points, placed: Placed, origins: Placed, slack: float) -> Equations:
    """Ask that each point lie on its part. The motion is counted from the sites' `origins`."""
    frames = placed.frames_of(points)
    found = placed.nearest(points, frames)
    directions = placed.directions(points, frames, found)
    misses, targets = (
        np.einsum("pi,pi->p", points.positions - heart.at(points.moments, found), directions)
        for heart in (placed, origins)
    )
    weights = robust_weights(points, misses, slack)
    return Equations(found, np.full(len(found), -1), points.moments, directions, targets, weights)


def _tracked(evidence: Evidence, shape: Shape, at_ed: Placed, origins: Placed) -> Equations:
    """Ask that the tissue move along the wall as it was tracked."""
    points, starts = evidence.tracks.points, evidence.tracks.starts
    _, first, start = np.unique(starts @ np.array([1, np.e, np.pi]), return_index=True, return_inverse=True)
    begun = replace(points[first], positions=starts[first], directions=np.zeros((len(first), 3)))
    found = at_ed.nearest(begun.shifted(shape.shifts), np.zeros(len(first), int))[start]
    expected = origins.at(points.moments, found) - at_ed.positions[0, found]
    targets = np.einsum("pi,pi->p", points.positions - starts - expected, points.directions)
    return Equations(found, np.full(len(found), -1), points.moments, points.directions, targets, points.weights)


def _incompressible(evidence: Evidence, at_ed: Placed, placed: Placed, origins: Placed) -> Equations:
    """Ask that each piece of wall thicken by as much as its area has shrunk."""
    inner, outer = sites().inner[::_THICKNESS_EVERY], sites().outer[::_THICKNESS_EVERY]
    frames = np.flatnonzero(np.isfinite(evidence.phase) & (np.arange(len(evidence.phase)) != evidence.ed))[:, None]

    def area(heart: Placed, at: Array | int) -> Array:
        near, far = heart.areas[at, inner], heart.areas[at, outer]
        return (near + np.sqrt(near * far) + far) / 3  # as in the volume of a frustum

    first = ((at_ed.positions[0, outer] - at_ed.positions[0, inner]) * at_ed.normals[0, outer]).sum(-1)
    normals = placed.normals[frames, outer]
    expected = ((origins.positions[frames, outer] - origins.positions[frames, inner]) * normals).sum(-1)
    targets = first * area(at_ed, 0) / area(placed, frames) - expected
    outer, inner, moments = (one.ravel() for one in np.broadcast_arrays(outer, inner, frames))
    weights = np.full(targets.size, _THICKNESS_MM**-2)
    return Equations(outer, inner, moments.astype(float), normals.reshape(-1, 3), targets.ravel(), weights)
