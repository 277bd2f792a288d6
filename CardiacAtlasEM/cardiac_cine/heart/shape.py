"""Fit the shape at ED, together with each breath-hold's shift."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import Evidence, Part, Points
from cardiac_cine.heart.matching import Placed, robust_weights, sites
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import SURFACES
from cardiac_cine.heart.unfolding import unfolded

type Rounds = tuple[tuple[float, int], ...]

ROUGH: Rounds = ((8.0, 5), (4.0, 4), (2.5, 3))
FINE: Rounds = ((1.5, 3), (1.0, 2), (1.0, 2), (1.0, 1))
"""For each round of matching: how many times less exact the contours are taken to be than they are, and one in how many
of their points are used."""
_SLICE_SHIFT_MM, _VIEW_SHIFT_MM = 1.2, 3.0
"""The usual shift of a slice of the stack, and of a long-axis view, along each axis of its plane."""
_SHIFT_FREEDOM = 3
"""Shifts follow Student's distribution with these degrees of freedom: most are small, and a few are large."""
_MARGIN_MM = 1.0
"""A whole contour of a long-axis view may lie about this far inside or outside the stack's. Its trabeculae are seen
along their length. As the LV tapers, that would otherwise pass for a shift along its axis."""


@dataclass(frozen=True, eq=False)
class Shape:
    """The heart at ED.

    Attributes
    ----------
    controls
        (control point, 3).
    shifts, margins
        (hold, 3) what is added to each breath-hold's points, and (hold, surface) how far outside its contours lie.
    cost
        About -2 log of the posterior.
    """

    controls: Array
    shifts: Array
    margins: Array
    cost: float = np.inf

    def corrected(self, points: Points) -> Points:
        """Give points with their shifts added, and their contours' margins taken off."""
        margins = np.where(points.parts <= Part.RV, self.margins[points.holds, points.parts.clip(max=Part.RV)], 0)
        return replace(points, positions=points.shifted(self.shifts).positions - margins[:, None] * points.directions)


def fit_shape(
    evidence: Evidence, template: Template, basis: Array, rounds: Rounds, start: Shape | None = None
) -> Shape:
    """Match the points of ED to the surfaces and solve for shape, shifts and margins, once for each of `rounds`."""
    at_ed = evidence.points[evidence.points.moments == evidence.ed]
    count = len(evidence.holds)
    shape = start or Shape(template.mean, np.zeros((count, 3)), np.zeros((count, len(SURFACES))))
    is_long_axis = np.array([hold.view.is_long_axis for hold in evidence.holds])
    planes = np.array([linalg.null_space(hold.normal[None]) for hold in evidence.holds])
    usual_mm, margin_mm = np.where(is_long_axis, _VIEW_SHIFT_MM, _SLICE_SHIFT_MM), _MARGIN_MM * is_long_axis[:, None]
    mean_sites = sites().weights @ template.mean
    for slack, every in rounds:
        points = at_ed.thinned(every)
        is_in_hold, frames = (points.holds[:, None] == np.arange(count))[..., None], np.zeros(len(points), int)
        is_on = is_in_hold * (points.parts[:, None, None] == np.arange(len(SURFACES)))
        placed, corrected = Placed.of(shape.controls[None]), shape.corrected(points)
        found = placed.nearest(corrected, frames)
        directions = placed.directions(points, frames, found)
        misses = ((corrected.positions - placed.positions[0, found]) * directions).sum(1)
        roots = np.sqrt(robust_weights(points, misses, slack)) / np.where(points.parts <= Part.RV, slack, 1)

        variances = (_SHIFT_FREEDOM * usual_mm**2 + (shape.shifts**2).sum(1)) / (_SHIFT_FREEDOM + 2)
        shift_bases = planes * np.sqrt(variances)[:, None, None]
        columns = (
            _by_coordinate(found, directions) @ basis,
            is_in_hold * -np.einsum("pi,hij->phj", directions, shift_bases),
            is_on * margin_mm * (directions * points.directions).sum(1)[:, None, None],
        )
        design = np.hstack([one.reshape(len(points), -1) for one in columns], dtype=np.float32)
        design *= roots[:, None].astype(np.float32)
        targets = roots * ((points.positions - mean_sites[found]) * directions).sum(1)
        factor = linalg.cho_factor(design.T @ design + np.eye(design.shape[1]), check_finite=False)
        solution = linalg.cho_solve(factor, targets.astype(np.float32) @ design)

        coefficients, shifts, margins = np.split(solution, np.cumsum([basis.shape[1], 2 * count]))
        shape = Shape(
            unfolded(template.mean + (basis @ coefficients.astype(np.float32)).reshape(-1, 3), template.mean),
            (shift_bases @ shifts.reshape(count, 2, 1))[..., 0],
            margin_mm * margins.reshape(count, -1),
            float(solution @ solution + ((design @ solution.astype(np.float32) - targets) ** 2).sum()),
        )
    return shape


def _by_coordinate(found: Array, directions: Array) -> sparse.csr_array:
    """Give the sparse (point, 3 x control point) weights of (point,) sites' positions along (point, 3) directions."""
    rows = sites().weights[found]
    values = rows.data[:, None] * directions.repeat(np.diff(rows.indptr), 0)
    columns = 3 * rows.indices[:, None] + np.arange(3)
    shape = len(found), 3 * rows.shape[1]
    return sparse.csr_array((values.astype(np.float32).ravel(), columns.ravel(), 3 * rows.indptr), shape)
