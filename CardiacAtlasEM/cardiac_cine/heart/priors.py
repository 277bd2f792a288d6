"""How a heart may differ from the template, and how it may move: Gaussian priors on the control points.

A prior is a sum of smooth random fields, each with a direction at every control point, a deviation and a reach. It is
handed on as a basis: displacements = basis @ coefficients, where the coefficients are independent and standard normal.
Lengths are in mm of the template. The deviations of shape were chosen by hiding slices of training subjects.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.linalg import lapack
from scipy.spatial import distance

from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle
from cardiac_cine.heart.normals import normalised
from cardiac_cine.heart.spline import spline
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM, SURFACES

_X, _Y, _Z = np.eye(3)
_FADED = 20
"""A field fades by no more than e to this power, as smaller floats are slow."""
_NEGLIGIBLE_MM = 0.3
"""A basis is complete once what it leaves out deviates by less than this at every control point."""
_TRANSLATION_MM, _ROTATION_RADIANS, _STRETCH, _BEND_MM = 10, 0.12, 0.1, 3
"""The deviations of a heart's place, its tilt, its width and length, and the lean and bend of its axis."""
_OWN_TIMING, _TIMING_REACH = 0.4, 0.2
"""Motion that does not follow the LV's volume is this share of the whole, and lasts about this share of a beat."""
_NEGLIGIBLE_TIMING = 0.02


class _Covariance:
    """A sum of random fields over (control point, 3) points."""

    def __init__(self, controls: Array) -> None:
        self._squares = distance.cdist(controls, controls, "sqeuclidean").astype(np.float32)
        self.matrix = np.zeros((controls.size, controls.size), np.float32)

    def add(self, vectors: Array, *scales: tuple[float, float]) -> None:
        """Add a field along (control point, 3) vectors, with a (deviation, reach) for each of its scales."""
        first, last = np.flatnonzero(vectors.any(1))[[0, -1]]
        moved, by_axis = slice(first, last + 1), self.matrix.reshape(*vectors.shape, *vectors.shape)
        squares, vectors = self._squares[moved, moved], vectors[moved].astype(np.float32)
        kernel = sum(deviation**2 * np.exp((-0.5 / reach**2 * squares).clip(-_FADED)) for deviation, reach in scales)
        for i, j in product(np.flatnonzero(vectors.any(0)), repeat=2):
            by_axis[moved, i, moved, j] += kernel * np.outer(vectors[:, i], vectors[:, j])

    def add_along(self, axes: Array, shares: Array, *scales: tuple[float, float]) -> None:
        """Add such a field along each of some (3,) axes, which moves each control point by its share."""
        for axis in axes:
            self.add(shares[:, None] * axis, *scales)

    def basis(self) -> Array:
        """Give the (3 x control point, coefficient) basis, by Cholesky's method with pivots."""
        factor, pivots, rank, _ = lapack.spstrf(self.matrix, tol=_NEGLIGIBLE_MM**2, lower=True)
        return np.tril(factor[:, :rank])[np.argsort(pivots)]


@cache
def shape_basis(template: Template) -> Array:
    """Give the basis of the shape at ED: the learned modes, the pose, and smooth departures from both."""
    controls, (inner, outer, right) = template.mean, map(spline().on_surface, SURFACES)
    everywhere, outwards = np.ones(len(controls)), normalised(_arms(controls))
    covariance = _Covariance(controls)
    covariance.add_along(np.eye(3), everywhere, (4, 50), (1.2, 30))  # the whole heart warps
    covariance.add(outwards * (inner | outer)[:, None], (1.5, 25), (0.7, 12))  # the wall bulges
    covariance.add(outwards * inner[:, None], (1.5, 30), (0.7, 12))  # its thickness varies
    covariance.add_along(np.eye(3), right * 1.0, (2.5, 25), (1.2, 12))  # the RV warps
    if not len(template.modes):  # before anything is learned, the RV and the thickness need more freedom
        covariance.add_along(np.eye(3), right * 1.0, (6, 40))
        covariance.add(outwards * inner[:, None], (3, 60))
    centred = controls - controls.mean(0)
    along = centred[:, 2:] / np.abs(centred[:, 2]).max()
    moves = [
        *template.modes,
        *(_TRANSLATION_MM * everywhere[:, None] * axis for axis in np.eye(3)),
        *(_ROTATION_RADIANS * np.cross(axis, centred) for axis in np.eye(3)),
        *(_STRETCH * centred * axes for axes in (_X + _Y, _Z)),
        *(_BEND_MM * along**power * axis for power in (1, 2) for axis in (_X, _Y)),
    ]
    flat = np.reshape(moves, (len(moves), -1))
    covariance.matrix += flat.T @ flat
    return covariance.basis()


def motion_basis(controls: Array, *, is_tracked: bool, has_long_axis: bool) -> Array:
    """Give the basis of the motion at ES of a heart with these control points at ED, beyond `usual_motion`.

    Contours cannot see tissue slide along the wall, and would misuse any freedom to do so. So the LV departs from its
    usual descent only where a long-axis view shows that, and twists only where it was tracked.
    """
    inner, outer, right = map(spline().on_surface, SURFACES)
    everywhere, arms, height = np.ones(len(controls)), _arms(controls), _heights(controls)
    left = inner | outer
    covariance = _Covariance(controls)
    covariance.add_along(np.array([_X, _Y]), everywhere, (3, 200), (1.0, 45))  # the heart drifts
    if has_long_axis:
        covariance.add(height[:, None] * _Z, (4, 500), (2, 50))  # the base descends and tilts
        covariance.add(everywhere[:, None] * _Z, (1, 500), (0.5, 30))  # the apex moves too
    covariance.add(arms * inner[:, None], (0.15, 60), (0.08, 25), (0.04, 12))  # the wall thickens
    covariance.add(arms * (_X + _Y) * left[:, None], (0.06, 60), (0.04, 25), (0.02, 12))  # it narrows
    if is_tracked:
        covariance.add(np.cross(_Z, arms) * left[:, None], (0.1, 50), (0.03, 25))  # it twists
    covariance.add_along(np.array([_X, _Y]), right * 1.0, (5, 40), (2.5, 20), (1, 12))  # the RV empties
    covariance.add(right[:, None] * _Z, (5, 45), (1.0, 20))  # and shortens
    return covariance.basis()


def usual_motion(controls: Array, descent_mm: float, narrowing: float) -> Array:
    """Give the (control point, 3) motion from ED to ES that is expected before any contour is matched.

    The apex stays, and each point descends in proportion to its height. The cavity's radii shrink to the share
    `narrowing`, and the epicardium follows so that the wall keeps its volume.
    """
    inner, outer = map(spline().on_surface, (LV_ENDOCARDIUM, LV_EPICARDIUM))
    arms, height = _arms(controls) * (_X + _Y), _heights(controls)
    cavity, whole = ((arms[surface] ** 2).sum(1).mean() for surface in (inner, outer))
    shortening = 1 - descent_mm / np.ptp(controls[outer, 2])
    outer_narrowing = np.sqrt(narrowing**2 * cavity / whole + (1 - cavity / whole) / shortening)
    shrinking = 1 - np.where(inner, narrowing, outer_narrowing)
    return -shrinking[:, None] * arms - descent_mm * height[:, None] * _Z


def time_basis(phase: Array, cycle: Cycle, ed: int) -> Array:
    """Give (frame, coefficient) orthogonal curves that are 0 at ED, from the (frame,) phase.

    Most motion follows the phase. The rest is a Matérn process of order 5/2, which is periodic in a closed cycle.
    """
    frames, known = np.arange(len(phase)), np.nan_to_num(phase)
    apart = np.abs(frames[:, None] - frames) / cycle.seen_beat_frames
    if cycle.is_closed:
        apart = np.sin(np.pi * np.abs(frames[:, None] - frames) / cycle.frames) / np.pi
    apart *= np.sqrt(5) / _TIMING_REACH
    own = (1 + apart + apart**2 / 3) * np.exp(-apart)
    variances, curves = np.linalg.eigh(np.outer(known, known) + _OWN_TIMING**2 * (own - np.outer(own[ed], own[ed])))
    kept = variances > _NEGLIGIBLE_TIMING**2
    return curves[:, kept] * np.sqrt(variances[kept])


def _arms(controls: Array) -> Array:
    """Give the (control point, 3) vectors from the LV's centre line, which ends a radius short of the apex."""
    rings, arms = spline().rings, np.zeros(controls.shape)
    centres = controls[rings[LV_ENDOCARDIUM]].mean(1)
    radius = np.linalg.norm(controls[rings[LV_ENDOCARDIUM]] - centres[:, None], axis=-1).mean()
    centres[:, 2] = centres[:, 2].clip(centres[-1, 2] + radius / 2)
    for name in (LV_ENDOCARDIUM, LV_EPICARDIUM):
        arms[rings[name]] = controls[rings[name]] - centres[:, None]
    arms[rings[RV_ENDOCARDIUM]] = (controls[rings[RV_ENDOCARDIUM]] - centres.mean(0)) * (_X + _Y)
    return arms


def _heights(controls: Array) -> Array:
    """Give each control point's (control point,) share of the way from the apex to the base. Partners have the same."""
    rings = spline().rings
    middle = (controls[rings[LV_ENDOCARDIUM], 2] + controls[rings[LV_EPICARDIUM], 2]) / 2
    levels = controls[:, 2].copy()
    levels[rings[LV_ENDOCARDIUM]] = levels[rings[LV_EPICARDIUM]] = middle
    return (levels - middle[-1, 0]) / (middle[0].mean() - middle[-1, 0])
