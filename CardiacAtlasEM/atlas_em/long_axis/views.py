"""Tell which of an examination's single slices are its four-chamber and its two-chamber view. No name is read.

Every long-axis view holds the LV's axis, and they differ by a turn about it. That turn is measured in degrees from the
middle of the septum towards the anterior wall. The four-chamber view lies near -20, the three-chamber near 40, and the
two-chamber near 90.
"""

from dataclasses import dataclass, replace

import numpy as np

from atlas_em.long_axis.locating import LEAST_SURENESS, Sighting, find_chambers
from atlas_em.network.session import Session
from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of, to_patient
from cardiac_cine.imaging.rays import centroids
from cardiac_cine.labels.structures import LV, RV
from cardiac_cine.parallel import in_threads

_TURNS = {View.FOUR_CHAMBER: (-58, -20, 15), View.TWO_CHAMBER: (62, 90, 122)}
"""The least, the usual and the largest turn of each view."""
_MOST_OFF_AXIS = 0.6
"""A view passes within this share of the cavity's radius of the LV's axis, at the base and towards the apex."""
_LEAST_RIGHT_ATRIUM = 0.3
"""A four-chamber view shows a right atrium of this share of the left one's area, and a two-chamber view does not."""
_LENGTH_TO_RADIUS = 3.5
_WIDE_SLICE = 0.3
_RETAKE_DEGREES = 12
"""Of two slices whose turns differ by less, the one that was acquired later is used."""
_SUPERIOR = np.array([0.0, 0, 1])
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
    def of_sighting(cls, cine: Cine, sighting: Sighting) -> "Axis":
        """Take the axis from a slice's own LV and left atrium, and the septum from the patient's axes."""
        ventricle, atrium = sighting.centres[:2]
        points = to_patient(np.array([(ventricle + atrium) / 2, ventricle]), 0, cine.geometry)
        up = _across(_SUPERIOR, points)
        level = np.cross(up, _direction(points))
        # The septum faces forwards, in a mirror-image heart too.
        level *= -np.sign(level[1])
        tilt = np.radians(_SEPTUM_FROM_LEVEL_DEGREES)
        radius = np.sqrt(sighting.areas_mm2[0] / (np.pi * _LENGTH_TO_RADIUS / 2))
        return cls(points, float(radius), np.cos(tilt) * level + np.sin(tilt) * up)

    def lies_in(self, cine: Cine) -> bool:
        """Tell whether a slice holds this axis."""
        distances = (self.points - cine.geometry.ijk_to_lps[:3, 3]) @ cine.geometry.normal
        return bool(np.abs(distances).max() < _MOST_OFF_AXIS * self.radius_mm)

    def turn_of(self, cine: Cine) -> float:
        """Give a slice's turn, from the least of a four-chamber view to 180 degrees more. Anterior is towards the head."""
        anterior = np.cross(self.septal, _direction(self.points))
        anterior *= np.sign(anterior @ _SUPERIOR)
        normal, least = cine.geometry.normal, _TURNS[View.FOUR_CHAMBER][0]
        return float(np.degrees(np.arctan2(normal @ self.septal, -normal @ anterior)) - least) % 180 + least


def choose_views(
    candidates: tuple[Cine, ...], stack: Cine | None, locator: Session, segmenter: Session
) -> list[tuple[Cine, Sighting]]:
    """Give the cines that are the two views, with `view` set. `stack` is the short-axis result, if there is one."""
    known = Axis.of_stack(stack) if stack and (stack.voxels[0] == RV).any() else None
    if known:
        candidates = tuple(cine for cine in candidates if known.lies_in(cine) and _view_at(known.turn_of(cine)))
    sightings = in_threads(lambda cine: find_chambers(cine, locator, segmenter), candidates)
    seen = [(c, s) for c, s in zip(candidates, sightings, strict=True) if s and s.sureness >= LEAST_SURENESS]
    chosen: list[tuple[Cine, Sighting]] = []
    for view, (_, usual, _) in _TURNS.items():
        fitting = []
        for cine, sighting in seen:
            turn = (known or Axis.of_sighting(cine, sighting)).turn_of(cine)
            has_right = sighting.areas_mm2[2] > _LEAST_RIGHT_ATRIUM * sighting.areas_mm2[1]
            # Without a stack, a two-chamber view must at least cut the LV of the four-chamber view.
            crosses = known or all(Axis.of_sighting(*other).lies_in(cine) for other in chosen)
            if _view_at(turn) is view and has_right == (view is View.FOUR_CHAMBER) and crosses:
                fitting.append((abs(turn - usual), cine, sighting))
        if fitting:
            nearest = min(error for error, *_ in fitting)
            _, cine, sighting = next(one for one in fitting if one[0] < nearest + _RETAKE_DEGREES)
            chosen.append((replace(cine, view=view), sighting))
    return chosen


def _view_at(turn: float) -> View | None:
    return next((view for view, (least, _, most) in _TURNS.items() if least <= turn <= most), None)


def _direction(points: Array) -> Array:
    return (points[1] - points[0]) / np.linalg.norm(points[1] - points[0])


def _across(vector: Array, points: Array) -> Array:
    """Give the unit vector of the part of a vector that lies across an axis."""
    axis = _direction(points)
    part = vector - (vector @ axis) * axis
    return part / np.linalg.norm(part)
