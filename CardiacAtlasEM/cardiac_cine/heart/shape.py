"""Fit the shape at ED, together with each breath-hold's shift."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import BreathHold, Evidence, Part
from cardiac_cine.heart.matching import Placed, robust_weights, sites
from cardiac_cine.heart.template import Template

ROUGH, FINE = (8.0, 4.0, 2.5), (2.0, 1.5, 1.0, 1.0, 1.0)
"""The slack on each round of matching: the contours are taken to be this many times less exact than they are."""
_SLICE_SHIFT_MM, _VIEW_SHIFT_MM = 1.5, 3.0
"""The usual shift of a slice within its plane, and of a long-axis view."""
_SHIFT_FREEDOM = 3
"""Shifts follow Student's distribution with these degrees of freedom: most are small, and a few are large."""


@dataclass(frozen=True, eq=False)
class Shape:
    """(control point, 3) `controls` and (hold, 3) `shifts`. `cost` is about -2 log of their posterior."""

    controls: Array
    shifts: Array
    cost: float = np.inf


def fit_shape(
    evidence: Evidence, template: Template, basis: Array, slacks: tuple[float, ...], start: Shape | None = None
) -> Shape:
    """Match the points of ED to the surfaces and solve for both shape and shifts, once for each of `slacks`."""
    points, count = evidence.points[evidence.points.moments == evidence.ed], len(evidence.holds)
    shape, frames = start or Shape(template.mean, np.zeros((count, 3))), np.zeros(len(points), int)
    usual_shifts = np.array([_usual_shift(hold) for hold in evidence.holds])
    is_held = points.holds[:, None] == np.arange(count)
    mean_sites, single = sites().weights @ template.mean, basis.astype(np.float32)
    for slack in slacks:
        placed, shifted = Placed.of(shape.controls[None]), points.shifted(shape.shifts)
        found = placed.nearest(shifted, frames)
        directions = placed.directions(points, frames, found)
        misses = ((shifted.positions - placed.positions[0, found]) * directions).sum(1)
        roots = np.sqrt(robust_weights(points, misses, slack)) / np.where(points.parts <= Part.RV, slack, 1)

        sizes = ((np.linalg.pinv(usual_shifts) @ shape.shifts[..., None]) ** 2).sum((1, 2))
        shift_bases = usual_shifts * np.sqrt((_SHIFT_FREEDOM + sizes) / (_SHIFT_FREEDOM + 2))[:, None, None]
        by_control = sites().weights[found].toarray()[:, :, None] * directions[:, None]
        by_shift = is_held[..., None] * -np.einsum("pi,hij->phj", directions, shift_bases)
        design = np.c_[by_control.reshape(len(points), -1).astype(np.float32) @ single, by_shift.reshape(-1, 3 * count)]
        design *= roots[:, None]
        targets = roots * ((points.positions - mean_sites[found]) * directions).sum(1)
        solution = linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ targets, assume_a="pos")

        coefficients, by_hold = np.split(solution, [basis.shape[1]])
        cost = solution @ solution + ((design @ solution - targets) ** 2).sum()
        shifts = (shift_bases @ by_hold.reshape(-1, 3, 1))[..., 0]
        shape = Shape(template.mean + (basis @ coefficients).reshape(-1, 3), shifts, float(cost))
    return shape


def _usual_shift(hold: BreathHold) -> Array:
    """Give the (3, 3) root of a shift's covariance. Across its plane, a slice's shift cannot be told from shape."""
    if hold.view.is_long_axis:
        return _VIEW_SHIFT_MM * np.eye(3)
    return _SLICE_SHIFT_MM * (np.eye(3) - np.outer(hold.normal, hold.normal))
