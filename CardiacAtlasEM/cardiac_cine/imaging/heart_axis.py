"""The LV's axis in the patient, and how a slice lies to it.

Every long-axis view holds that axis, and they differ by a turn about it. The turn is in degrees from the middle of the
septum towards the anterior wall. The four-chamber view lies near -20, the three-chamber near 40, and the two-chamber
near 90.
"""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import SUPERIOR, TOWARDS_APEX, Array, Cine, Examination, View
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of, to_patient
from cardiac_cine.imaging.rays import centroids
from cardiac_cine.structures import LV, RV

_TURNS = {View.FOUR_CHAMBER: (-58, -20, 15), View.THREE_CHAMBER: (15, 40, 62), View.TWO_CHAMBER: (62, 90, 122)}
"""The least, the usual and the largest turn of each view."""
_THREE_CHAMBER_SLACK_DEGREES = 12
"""A slice that shows the aortic valve may lie this far into the turns of the views on either side."""
_RETAKE_DEGREES = 12
"""Slices whose turns differ by less than this show the same view."""
_MOST_OFF_AXIS = 0.6
"""A view passes within this share of the cavity's radius of the LV's axis, at the base and towards the apex."""
_WIDE_SLICE = 0.3
_SEPTUM_FROM_LEVEL_DEGREES = -10
"""In the patient, the middle of the septum lies about level with the LV's axis: this far towards the head."""


@dataclass(frozen=True, eq=False)
class Axis:
    """The LV in the patient, in LPS mm.

    Attributes
    ----------
    points
        (2, 3) two points on its axis, in the basal and the apical half.
    septal
        The unit vector from the axis to the middle of the septum.
    """

    points: Array
    radius_mm: float
    septal: Array

    @classmethod
    def of_stack(cls, labels: Cine) -> "Axis":
        """Read the axis off the first frame of a short-axis result."""
        box, pixel_mm = bounding_box(labels.voxels[0]), labels.geometry.pixel_mm
        cavity, right = (labels.voxels[0][..., *box] == value for value in (LV, RV))
        areas = cavity.sum((1, 2)) * np.prod(pixel_mm)
        slices = np.flatnonzero(areas >= _WIDE_SLICE * areas.max())
        left, beside = (
            centroids(mask[slices], pixel_mm) @ [1j, 1] + corner_of(box, pixel_mm) for mask in (cavity, right)
        )
        halves = [slices <= np.median(slices), slices >= np.median(slices)]
        points = np.array([to_patient(left[half], slices[half], labels.geometry).mean(0) for half in halves])
        away = ((beside - left) * right[slices].sum((1, 2))).sum()
        septal = np.diff(to_patient(np.array([0, away]), 0, labels.geometry), axis=0)[0]
        return cls(points, float(np.sqrt(areas.max() / np.pi)), _across(septal, points))

    @classmethod
    def through(cls, points: Array, radius_mm: float) -> "Axis":
        """Make an axis whose septum lies as usual in the patient. It faces forwards, in a mirror-image heart too."""
        up = _across(SUPERIOR, points)
        level = np.cross(up, _direction(points))
        tilt = np.radians(_SEPTUM_FROM_LEVEL_DEGREES)
        return cls(points, radius_mm, np.cos(tilt) * level * -np.sign(level[1]) + np.sin(tilt) * up)

    def distance_mm(self, cine: Cine) -> float:
        """Give how far a slice passes from this axis, in the basal or the apical half, whichever is further."""
        return float(np.abs((self.points - cine.geometry.ijk_to_lps[:3, 3]) @ cine.geometry.normal).max())

    def lies_in(self, cine: Cine) -> bool:
        """Tell whether a slice holds this axis."""
        return self.distance_mm(cine) < _MOST_OFF_AXIS * self.radius_mm

    def turn_of(self, cine: Cine) -> float:
        """Give a slice's turn, from the least of a four-chamber view upwards. Anterior is towards the head."""
        anterior = np.cross(self.septal, _direction(self.points))
        anterior *= np.sign(anterior @ SUPERIOR)
        normal, least = cine.geometry.normal, _TURNS[View.FOUR_CHAMBER][0]
        return float(np.degrees(np.arctan2(normal @ self.septal, -normal @ anterior)) - least) % 180 + least


def view_at(turn: float) -> View | None:
    """Give the view that has this turn, if it is one that is measured."""
    return next((view for view, (least, _, most) in _TURNS.items() if least <= turn <= most), None)


def may_be(view: View, turn: float) -> bool:
    """Tell whether a slice with this turn may be a view, if its chambers are that view's."""
    least, _, most = _TURNS[view]
    slack = _THREE_CHAMBER_SLACK_DEGREES if view is View.THREE_CHAMBER else 0
    return least - slack <= turn <= most + slack


def nearest_to(view: View, turns: list[float]) -> list[int]:
    """Give the indices of the turns that suit a view best, and about equally well."""
    errors = np.abs(np.subtract(turns, _TURNS[view][1]))
    return np.flatnonzero(errors < errors.min(initial=np.inf) + _RETAKE_DEGREES).tolist()


def likely_views(examination: Examination) -> dict[View, Cine]:
    """Guess the long-axis views from their planes alone, so that they can be shown before anything is segmented."""
    stack = examination.cines.get(View.SHORT_AXIS)
    axis = Axis.through(np.array([np.zeros(3), stack.geometry.normal if stack else TOWARDS_APEX]), np.inf)
    found = {}
    for view in _TURNS:
        fitting = [cine for cine in examination.candidates if view_at(axis.turn_of(cine)) is view]
        if fitting:  # the candidates run from the latest, and the LV's views are acquired before the RV's
            found[view] = fitting[nearest_to(view, list(map(axis.turn_of, fitting)))[-1]]
    return found


def _direction(points: Array) -> Array:
    return (points[1] - points[0]) / np.linalg.norm(points[1] - points[0])


def _across(vector: Array, points: Array) -> Array:
    """Give the unit vector of the part of a vector that lies across an axis."""
    axis = _direction(points)
    part = vector - (vector @ axis) * axis
    return part / np.linalg.norm(part)
