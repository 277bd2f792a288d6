"""Fit the template to an examination."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.errors import CineError
from cardiac_cine.heart.caps import domed
from cardiac_cine.heart.evidence import Evidence, Part
from cardiac_cine.heart.fitted import ContourDistance, FittedHeart, Shift
from cardiac_cine.heart.gathering import gather
from cardiac_cine.heart.matching import Placed
from cardiac_cine.heart.motion import fit_motion
from cardiac_cine.heart.pose import Pose
from cardiac_cine.heart.priors import shape_basis
from cardiac_cine.heart.shape import FINE, ROUGH, Shape, fit_shape
from cardiac_cine.heart.solid import solid
from cardiac_cine.heart.spline import spline
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import SURFACES, topology
from cardiac_cine.measuring.strain.result import Strain
from cardiac_cine.result import ExaminationResult
from cardiac_cine.structures import VENTRICLES

_FEWEST_SLICES = 3


@dataclass(frozen=True, eq=False)
class Fit:
    """A heart in the template's space: its pose, its shape at ED, and its (frame, vertex, 3) vertices."""

    pose: Pose
    shape: Shape
    vertices: Array

    @property
    def shifts(self) -> Array:
        """(hold, 3) in LPS mm."""
        return self.pose.scale * self.shape.shifts @ self.pose.axes

    def in_patient(self) -> Array:
        """Give the vertices in LPS mm. A mirror image's change places, so that its triangles still face outwards."""
        vertices = self.pose.to_patient(self.vertices)
        return vertices[:, topology().reflection] if self.pose.is_mirrored else vertices


def can_fit(result: ExaminationResult) -> bool:
    """Tell whether a result has a short-axis stack with the LV's cavity on enough slices."""
    stack = result.first
    if not (stack.is_stack and stack.label_set == VENTRICLES and stack.sizes["lv"].any()):
        return False
    return bool(np.count_nonzero(stack.sizes["lv"][stack.contraction.ed]) >= _FEWEST_SLICES)


def fit_heart(result: ExaminationResult, strain: Strain | None = None) -> FittedHeart:
    """Fit one heart to every contour and hinge of a result, and to the tracked motion of its walls.

    Parameters
    ----------
    strain
        The result's tracked walls, if they are at hand. Otherwise they are tracked here.
    """
    if not can_fit(result):
        raise CineError(
            f"A heart can be fitted only to a short-axis stack with the LV's cavity on {_FEWEST_SLICES} slices or more."
        )
    template = Template.load()
    evidence, support, moments = gather(result, strain)
    fit = fit_evidence(evidence, template)
    is_whole = support.wall_at_ed and support.rv_at_ed and support.base and support.apex
    return FittedHeart(
        np.where(support.frames[:, None, None], fit.in_patient(), np.nan),
        topology().mirrored() if fit.pose.is_mirrored else topology(),
        *result.first.phases,
        shifts=tuple(Shift(hold.view, hold.slice, mm) for hold, mm in zip(evidence.holds, fit.shifts, strict=True)),
        scores=template.scores(fit.shape.controls) if is_whole else np.zeros(0),
        distances=tuple(_distances(evidence, fit, moments)),
        support=support,
        moments=moments,
        template=template.identity,
    )


def fit_evidence(evidence: Evidence, template: Template) -> Fit:
    """Fit the shape, and then its motion."""
    pose, shape = fit_at_ed(evidence, template, shape_basis(template))
    evidence = pose.in_template(evidence)
    vertices = domed(
        spline().vertices(fit_motion(evidence, shape)), evidence.caps.shifted(shape.shifts), evidence.phase
    )
    return Fit(pose, shape, solid(vertices, evidence.ed, spline().vertices(template.mean)))


def fit_at_ed(evidence: Evidence, template: Template, basis: Array) -> tuple[Pose, Shape]:
    """Fit the shape. Where the handedness is not known, both are tried, and the likelier is kept."""
    poses = [
        Pose.guessed(evidence, template, hand) for hand in ((evidence.handedness,) if evidence.handedness else (1, -1))
    ]
    tried = [(pose, fit_shape(pose.in_template(evidence), template, basis, ROUGH)) for pose in poses]
    pose, rough = min(tried, key=lambda one: one[1].cost)
    return pose, fit_shape(pose.in_template(evidence), template, basis, FINE, rough)


def _distances(evidence: Evidence, fit: Fit, moments: Mapping[View, Array]) -> Iterator[ContourDistance]:
    """Give each contour's distance from its surface, on every frame."""
    points = fit.pose.in_template(evidence).points.shifted(fit.shape.shifts)
    points = points[points.parts <= Part.RV]
    mm = fit.pose.scale * Placed.on(fit.vertices).distances(points)
    for number, hold in enumerate(evidence.holds):
        for part, surface in enumerate(SURFACES):
            if (own := (points.holds == number) & (points.parts == part)).any():
                sums, lengths = (
                    np.bincount(points.frames[own], values[own], len(moments[hold.view]))
                    for values in (mm * points.weights, points.weights)
                )
                yield ContourDistance(hold.view, hold.slice, surface, sums / np.where(lengths > 0, lengths, np.nan))
