"""The material points that the tracker follows: a strip along a wall, or a rectangular patch.

Points are complex, as in `imaging.plane`. Several lattices of one kind, such as the wall in each slice of a stack, are
tracked together, and are called its *items*. The constants were chosen on known deformations of the five whole studies,
and on their real cycles: see the benchmark `strain`, which scores them on other deformations.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.plane import dot, tangents, unit
from cardiac_cine.imaging.splines import cubic_weights

ADULT_LV_MM = 75.0
"""An LV that is shorter than this at ED has a `scale` under 1, in proportion."""
_LAYER_SAMPLES = (4, 6, 4)
"""A strip has three layers: the blood beside the wall, the wall, and what lies outside it."""
INNER, OUTER = np.cumsum(_LAYER_SAMPLES)[:2].tolist()
"""The rows of a strip that lie on the wall's two borders."""
_MARGIN_MM, _BLOOD_WEIGHT, _OUTSIDE_WEIGHT = 5.0, 0.5, 0.8
"""The depth of the first and the last layer, and the weight of the image at their far sides."""
_UNEVEN_SHORTENING, _UNEVEN_THICKENING = 0.02, 0.06
"""The cost of a change in either from one knot to the next along a wall."""
_SHEAR, _UNEQUAL_STRETCH = (0.02, 0.1, 0.02), (0.0004, 0, 0.02)
"""For each layer: the cost of sliding, and of stretching more across than along. A wall thickens at no cost."""
_SLIDING, _UNEVEN_LENGTH = 0.0008, 0.2
"""An even wall shows little of its motion along itself. Where it shows none, a ring is taken to move straight inwards,
and a long-axis wall to deform evenly. These are the costs of doing otherwise."""
_LONG_AXIS_SHEAR = (0, 1.0, 0)
"""Nor does it shear much: its outer border, against the lung, may show nothing at all."""
_SLIDING_PART = (0.16, 0.9)
"""The part of a long-axis wall that slides past its surroundings, as shares of the way from the apex to a hinge.
The apex stays with its surroundings, and those of the hinges descend with them."""
_PATCH_BENDING, _PATCH_STEP_MM, _PATCH_KNOT_MM = 0.2, 2.0, 12.0
_GAIN_SIGMA_KNOTS = 1.0
"""Brightness may change from frame to frame, but only as smoothly as this."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Points on a grid, and the splines by which they may move.

    Attributes
    ----------
    points
        (item, along, across) positions on the reference frame.
    weights
        (across,) the weight of the image at each row of points.
    along, across
        (point, knot) spline bases. A displacement is `along @ knots @ across.T`.
    gain_along, gain_across
        (point, point) weights over which a change of brightness is averaged.
    is_wall, is_ring
        Whether it is a strip, and whether that closes on itself.
    scale
        The heart's size beside an adult's. Every length among the tracker's constants is multiplied by it.
    """

    points: Array
    weights: Array
    along: Array
    across: Array
    gain_along: Array
    gain_across: Array
    is_wall: bool
    is_ring: bool
    scale: float

    @property
    def knot_shape(self) -> tuple[int, int, int]:
        """The numbers of items, and of knots along and across."""
        return len(self.points), self.along.shape[1], self.across.shape[1]

    def moved(self, knots: Array) -> Array:
        """Give the (..., item, along, across) points after the displacement of such knots, in mm."""
        return self.points + self.along @ knots @ self.across.T

    def steps(self, values: Array, axis: int) -> Array:
        """Give the differences of (..., along, across) values on axis -2 or -1, and round a ring."""
        return np.roll(values, -1, axis) - values if self.is_ring and axis == -2 else np.diff(values, axis=axis)

    def midway(self, values: Array, axis: int) -> Array:
        """Give the values in the middle of each of `steps`."""
        steps = self.steps(values, axis)
        return values[..., : steps.shape[-2], : steps.shape[-1]] + steps / 2

    def without_sliding(self, slopes: Array, knots: Array) -> Array:
        """Give an image's (item, along, across) slopes, less their part along a long-axis wall, outside it.

        The heart slides within the pericardium, past fat, liver and chest wall. Those show where its border is, but not
        how far it has descended: following them would hold the middle of a wall still, and crush its base.
        """
        if self.is_ring or not self.is_wall:
            return slopes
        along = unit(tangents(self.moved(knots)[..., (INNER + OUTER) // 2], is_ring=False))[..., None]
        from_apex = np.abs(np.linspace(-1, 1, len(self.along)))[:, None]
        slides = (from_apex >= _SLIDING_PART[0]) & (from_apex <= _SLIDING_PART[1])
        kept = slopes.copy()
        kept[..., OUTER:] -= slides * along * dot(along, slopes[..., OUTER:])
        return kept

    @cached_property
    def stiffness(self) -> Array:
        """(item, 2 x knot, 2 x knot) quadratic cost of the knots' displacements, as `as_vectors` lists them.

        It charges for changes of stretch and rotation from place to place, measured in the lattice's own directions.
        So rigid motion is free, and a wall that shortens and thickens evenly is not pulled towards no strain.
        """
        rest = np.linalg.pinv(self.along) @ self.points @ np.linalg.pinv(self.across).T / self.scale
        each_knot = np.eye(rest[0].size, dtype=np.float32).reshape(-1, 1, *rest.shape[1:])
        # The real part of a slope is a stretch, and its imaginary part a rotation.
        lengthwise, crosswise = (self.steps(each_knot, axis) / self.steps(rest, axis) for axis in (-2, -1))
        if self.is_wall:
            bends = [_UNEVEN_SHORTENING**0.5 * self.steps(lengthwise, -2)]
            bends += [_UNEVEN_THICKENING**0.5 * self.steps(crosswise, -2)]
            unequal = self.midway(crosswise, -2) - self.midway(lengthwise, -1)
            others = [np.sqrt(_SHEAR) * 1j * unequal, np.sqrt(_UNEQUAL_STRETCH) * unequal]
            if self.is_ring:
                others.append(_SLIDING**0.5 * self._sliding(each_knot, rest))
            else:
                others += [
                    _UNEVEN_LENGTH**0.5 * self.steps(slope, -2) for slope in (lengthwise, crosswise, 1j * crosswise)
                ]
                others.append(np.sqrt(_LONG_AXIS_SHEAR) * 1j * unequal)
        else:
            bends = [_PATCH_BENDING**0.5 * self.steps(s, axis) for s in (lengthwise, crosswise) for axis in (-2, -1)]
            others = []
        terms = [*bends, *(1j * bend for bend in bends), *others]  # the cost is the square of each one's real part
        rows = np.concatenate([term.reshape(*term.shape[:2], -1) for term in terms], -1).astype(np.complex64)
        real = np.concatenate([rows.real, -rows.imag]).swapaxes(0, 1)
        return real @ real.swapaxes(1, 2)

    def _sliding(self, moves: Array, rest: Array) -> Array:
        """Give, as its real part, how far tissue slides round a ring, less the ring's own shift and rotation."""
        arms = rest - rest.mean(-2, keepdims=True)
        sideways = (moves - moves.mean(-2, keepdims=True)) * (1j * unit(arms)).conj()
        radii = np.abs(arms)
        return sideways - radii * (sideways * radii).sum(-2, keepdims=True) / (radii**2).sum(-2, keepdims=True)

    def as_vectors(self, knots: Array) -> Array:
        """Give (..., along, across) knots as (..., 2 x knot): first the real parts, and then the imaginary."""
        flat = knots.reshape(*knots.shape[:-2], -1)
        return np.concatenate([flat.real, flat.imag], -1)

    def as_knots(self, vectors: Array) -> Array:
        """Give (..., 2 x knot) vectors as complex (..., along, across) knots. This undoes `as_vectors`."""
        half = vectors.shape[-1] // 2
        return (vectors[..., :half] + 1j * vectors[..., half:]).reshape(*vectors.shape[:-1], *self.knot_shape[1:])


def strip(inner: Array, outer: Array, *, knots: int, is_ring: bool, scale: float) -> Lattice:
    """Give a lattice over some walls, and over a margin on either side.

    Parameters
    ----------
    inner, outer
        (item, point) complex points of each wall's two borders, in mm. They are smoothed.
    knots
        The number of the spline's knots along a wall.
    """
    along = _splines(inner.shape[1], knots, is_ring=is_ring)
    inner, outer = (border @ (along @ np.linalg.pinv(along)) for border in (inner, outer))
    outward, margin = unit(outer - inner), _MARGIN_MM * scale
    room = np.abs(inner - inner.mean(1, keepdims=True)) / 2
    borders = [inner - outward * np.minimum(margin, room), inner, outer, outer + outward * margin]
    rows = np.arange((last := sum(_LAYER_SAMPLES)) + 1)
    across = np.stack([np.interp(rows, [0, INNER, OUTER, last], hat) for hat in np.eye(len(borders))], 1)
    inside = rows < (INNER + OUTER) / 2
    return Lattice(
        (np.stack(borders, -1) @ across.T).astype(np.complex64),
        np.interp(rows, [0, INNER - 1, OUTER + 1, last], [_BLOOD_WEIGHT, 1, 1, _OUTSIDE_WEIGHT]).astype(np.float32),
        along,
        across.astype(np.float32),
        _smoother(len(along), knots, is_ring=is_ring),
        (inside == inside[:, None]).astype(np.float32),
        is_wall=True,
        is_ring=is_ring,
        scale=scale,
    )


def patch(centres: Array, size: complex, *, scale: float = 1.0) -> Lattice:
    """Give an upright lattice round each of (item,) centres. `size` is its width plus i times its height, in mm.

    It has an odd number of points each way, so the middle one is the centre.
    """
    lines, splines, smoothers = [], [], []
    for side in (size.real, size.imag):
        count = 2 * max(round(side / (2 * _PATCH_STEP_MM * scale)), 2) + 1
        spans = max(round(side / (_PATCH_KNOT_MM * scale)), 1)
        lines.append(np.linspace(-side / 2, side / 2, count))
        splines.append(_splines(count, spans + 3, is_ring=False))
        smoothers.append(_smoother(count, spans, is_ring=False))
    points = (centres[:, None, None] + lines[0][:, None] + 1j * lines[1]).astype(np.complex64)
    weights = np.ones(points.shape[2], np.float32)
    return Lattice(
        points, weights, splines[0], splines[1], smoothers[0], smoothers[1], is_wall=False, is_ring=False, scale=scale
    )


def _splines(count: int, knots: int, *, is_ring: bool) -> Array:
    """Give the (point, knot) values of uniform cubic B-splines at evenly spaced points."""
    places = np.arange(count) * knots / count if is_ring else np.linspace(1, knots - 2, count)
    return cubic_weights(places, np.arange(knots), is_ring=is_ring).astype(np.float32)


def _smoother(count: int, knots: int, *, is_ring: bool) -> Array:
    sigma = _GAIN_SIGMA_KNOTS * count / knots
    return ndimage.gaussian_filter1d(np.eye(count, dtype=np.float32), sigma, mode="wrap" if is_ring else "constant")
