"""Bring the evidence into the template's space, where every heart has about the same place and size."""

from dataclasses import dataclass, replace

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import Evidence, Part, Points, Tracks
from cardiac_cine.heart.spline import spline
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, SURFACES, topology

_WIDEST = 0.8
"""The quantile of a surface's distances from the axis that stands for its width."""


@dataclass(frozen=True, eq=False)
class Pose:
    """position in the patient = origin + scale x (position in the template) @ axes.

    The rows of the (3, 3) `axes` point to the septum, the anterior wall and the base. They may be left-handed.
    """

    origin: Array
    axes: Array
    scale: float

    @classmethod
    def guessed(cls, evidence: Evidence, template: Template, handedness: int) -> "Pose":
        """Place the template by the stack's axis, the LV's centre, width and length, and the way to the RV."""
        points, to_base = evidence.points[evidence.points.moments == evidence.ed], evidence.to_base
        levels = points.positions @ to_base
        flat = points.positions - levels[:, None] * to_base
        in_stack = evidence.in_stack(points)
        cavity, wall, right = (
            in_stack & (points.parts == part) for part in (Part.ENDOCARDIUM, Part.EPICARDIUM, Part.RV)
        )
        centre = flat[cavity].mean(0)
        septal = (flat[right].mean(0) if right.any() else flat[cavity][0]) - centre
        septal /= np.linalg.norm(septal)

        vertices = spline().vertices(template.mean)
        outer = Part.EPICARDIUM if wall.sum() > cavity.sum() / 2 else Part.ENDOCARDIUM
        usual = vertices[topology().surfaces[SURFACES[outer]].rings]
        radii = np.linalg.norm(flat[in_stack & (points.parts == outer)] - centre, axis=1)
        scale = np.quantile(radii, _WIDEST) / np.quantile(np.linalg.norm(usual[..., :2], axis=-1), _WIDEST)

        base = levels[np.isin(points.parts, (Part.LV_BASE, Part.LV_RIM))].mean()
        apex = levels[points.parts == Part.ENDOCARDIAL_APEX].mean()
        usual_base, *_, usual_apex = vertices[topology().surfaces[LV_ENDOCARDIUM].rings, 2].mean(1)
        level = (base + apex - scale * (usual_base + usual_apex)) / 2
        axes = np.array([septal, handedness * np.cross(to_base, septal), to_base])
        return cls(centre + level * to_base, axes, float(scale))

    @property
    def is_mirrored(self) -> bool:
        """Whether the heart lies as the mirror image of the template."""
        return bool(np.linalg.det(self.axes) < 0)

    def to_patient(self, positions: Array) -> Array:
        """Give the LPS positions of (..., 3) positions in the template's space."""
        return self.origin + self.scale * positions @ self.axes

    def from_patient(self, positions: Array) -> Array:
        """Undo `to_patient`."""
        return (positions - self.origin) @ self.axes.T / self.scale

    def in_template(self, evidence: Evidence) -> Evidence:
        """Give the evidence in the template's space. A small heart is imaged more finely, so the weights stay."""

        def moved(points: Points) -> Points:
            directions = points.directions @ self.axes.T
            return replace(points, positions=self.from_patient(points.positions), directions=directions)

        return replace(
            evidence,
            points=moved(evidence.points),
            caps=moved(evidence.caps),
            tracks=Tracks(moved(evidence.tracks.points), self.from_patient(evidence.tracks.starts)),
            holds=tuple(replace(hold, normal=self.axes @ hold.normal) for hold in evidence.holds),
            to_base=self.axes @ evidence.to_base,
            descent_mm=evidence.descent_mm / self.scale,
        )
