"""What the fit is given: points on the surfaces, levels of their ends, and tracked motion. Space is LPS, in mm."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.cycle import Cycle

NO_HOLD = -1


class Part(IntEnum):
    """Where on the heart a point lies. The first three are `topology.SURFACES`, and the others only have a level."""

    ENDOCARDIUM = 0
    EPICARDIUM = 1
    RV = 2
    LV_RIM = 3
    RV_RIM = 4
    RV_CAP = 5
    LV_BASE = 6
    """The middle of the LV's opening."""
    ENDOCARDIAL_APEX = 7
    EPICARDIAL_APEX = 8
    RV_APEX = 9
    LV_CAP = 10


@dataclass(frozen=True, eq=False)
class Points:
    """Points, each of which says where a part of the heart is along one direction. All arrays start with (point,).

    Attributes
    ----------
    positions, directions
        (point, 3). A contour's direction is its outward normal within its plane; a level's is the way to the base.
    weights
        1 / variance, in 1 / mm².
    parts
        Values of `Part`.
    holds
        The index of the breath-hold that shifts it, or `NO_HOLD`.
    moments
        Its place among the heart's frames, which may be fractional.
    frames
        Its frame in its own view.
    is_bound
        True where the part reaches at least to the point, and may go on along the direction.
    """

    positions: Array
    directions: Array
    weights: Array
    parts: Array
    holds: Array
    moments: Array
    frames: Array
    is_bound: Array

    @classmethod
    def of(
        cls,
        positions: Array,
        directions: Array,
        weights: Array | float,
        parts: Array | int,
        holds: Array | int,
        moments: Array | float,
        frames: Array | int = 0,
        is_bound: bool = False,
    ) -> "Points":
        """Broadcast (..., 3) vectors and (...) values against each other, and keep the points that are finite."""
        values = (weights, parts, holds, moments, frames, is_bound)
        shape = np.broadcast_shapes(positions.shape[:-1], directions.shape[:-1], *map(np.shape, values))
        points = cls(
            *(np.broadcast_to(one, (*shape, 3)).reshape(-1, 3) for one in (positions, directions)),
            *(np.broadcast_to(one, shape).ravel() for one in values),
        )
        return points[np.isfinite(points.positions.sum(1) + points.directions.sum(1) + points.moments)]

    @classmethod
    def joined(cls, several: Sequence["Points"]) -> "Points":
        """Put some points, or none, into one list."""
        several = several or [cls.of(np.zeros((0, 3)), np.zeros(3), 0.0, 0, 0, 0.0)]
        return cls(*(np.concatenate([getattr(one, field.name) for one in several]) for field in fields(cls)))

    def __getitem__(self, chosen: Array) -> "Points":
        numbers = np.arange(len(self))[chosen]
        return Points(*(getattr(self, field.name).take(numbers, 0) for field in fields(self)))

    def __len__(self) -> int:
        return len(self.parts)

    def thinned(self, every: int) -> "Points":
        """Give one in so many of the contours' points, with the weight of all, and every level."""
        is_contour = self.parts <= Part.RV
        heavier = replace(self, weights=np.where(is_contour, every, 1) * self.weights)
        return heavier[~is_contour | (np.arange(len(self)) % every == 0)]

    def shifted(self, shifts: Array) -> "Points":
        """Give the points moved by the (hold, 3) shifts of their breath-holds."""
        return replace(self, positions=self.positions + np.vstack([shifts, np.zeros(3)])[self.holds])


@dataclass(frozen=True, eq=False)
class Tracks:
    """Tracked tissue: `points` where it is on each frame, with directions along the wall, and `starts` at ED."""

    points: Points
    starts: Array


@dataclass(frozen=True, eq=False)
class BreathHold:
    """One slice of the stack, or one long-axis view, with the (3,) unit normal of its plane."""

    view: View
    slice: int
    normal: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of one heart.

    Attributes
    ----------
    points
        Contours, hinges, and the levels at which the stack's ventricles end.
    caps
        Points on the cap over the LV's valves. They move no tissue.
    to_base
        (3,) the unit normal of the stack that points to the base.
    handedness
        1 where the heart lies as usual, -1 for its mirror image, and 0 where that is not known.
    phase
        (frame,) from 0 at ED to 1 at ES, and NaN on the frames that are not to be fitted.
    descent_mm
        About how far the LV's base has descended at ES.
    """

    points: Points
    caps: Points
    tracks: Tracks
    holds: tuple[BreathHold, ...]
    to_base: Array
    handedness: int
    cycle: Cycle
    ed: int
    phase: Array
    descent_mm: float

    def in_stack(self, points: Points) -> Array:
        """Give (point,) marks of those that belong to a slice of the stack."""
        return np.array([*(not hold.view.is_long_axis for hold in self.holds), False])[points.holds]
