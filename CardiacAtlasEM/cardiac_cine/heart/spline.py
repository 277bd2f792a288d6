"""The smooth surfaces: bicubic B-splines, which make every vertex a fixed, weighted mean of a few control points."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from cardiac_cine.cine import Array
from cardiac_cine.heart.topology import CAP_RINGS, SURFACES, TURNS, Surface, cup, topology
from cardiac_cine.imaging.splines import cubic_weights

_NETS = ((8, 12), (8, 12), (7, 16))
"""Each surface's rings of control points, and the points on each. They lie about 14 mm apart in an adult."""


@dataclass(frozen=True, eq=False)
class Spline:
    """The control points of all three surfaces, in one list.

    Attributes
    ----------
    weights
        Sparse (vertex, control point).
    rings
        For each surface, its (ring + 1, around) control points from the rim to the apex. The last ring is the pole.
    """

    weights: sparse.csr_array
    rings: dict[str, Array]

    @property
    def count(self) -> int:
        """The number of control points."""
        return self.weights.shape[1]

    def vertices(self, controls: Array) -> Array:
        """Give the (..., vertex, 3) vertices of (..., control point, 3) control points."""
        return weighted(self.weights, controls)

    def on_surface(self, surface: str) -> Array:
        """Give (control point,) marks of those that belong to one surface."""
        return np.isin(np.arange(self.count), self.rings[surface])


def weighted(weights: sparse.csr_array, points: Array) -> Array:
    """Give the (..., sum, 3) sums of (..., point, 3) points with sparse (sum, point) weights."""
    by_point = np.moveaxis(points, -2, 0)
    return np.moveaxis((weights @ by_point.reshape(len(by_point), -1)).reshape(-1, *by_point.shape[1:]), 0, -2)


@cache
def spline() -> Spline:
    """Build the splines."""
    mesh, rings, first = topology(), {}, 0
    weights = np.zeros((mesh.vertex_count, sum(along * around + 1 for along, around in _NETS)))
    for name, (along, around) in zip(SURFACES, _NETS, strict=True):
        surface, count = mesh.surfaces[name], along * around + 1
        rings[name] = cup(first, along, around)
        weights[surface.rings, first : first + count] = _cup_weights(len(surface.rings), along, around)
        _span_cap(weights, surface)
        first += count
    return Spline(sparse.csr_array(weights), rings)


def _cup_weights(rings: int, along: int, around: int) -> Array:
    """Give one surface's (ring, `AROUND`, control point) weights.

    A ring is added at each end of the net. That beyond the rim goes straight on. That beyond the pole is the last ring
    again, reflected through its own middle, so that all the meridians meet in one point.
    """
    net = np.eye(along * around + 1)[cup(0, along, around)]
    net = np.concatenate([2 * net[:1] - net[1:2], net, 2 * net[-2].mean(0) - net[-2:-1]])
    down = cubic_weights(np.linspace(0, along, rings), np.arange(-1, along + 2), is_ring=False)
    round_about = cubic_weights(around * TURNS, np.arange(around), is_ring=True)
    return round_about @ np.tensordot(down, net, 1)


def _span_cap(weights: Array, surface: Surface) -> None:
    """Set the weights of a cap. It runs straight from the rim to the mean of all that leads to the same inner point."""
    rim, innermost = weights[surface.cap_rings[0]], surface.cap_rings[-1]
    is_shared = innermost[:, None] == innermost
    middle = is_shared / is_shared.sum(1, keepdims=True) @ rim
    for ring in range(1, CAP_RINGS + 1):
        weights[surface.cap_rings[ring]] = rim + (middle - rim) * ring / CAP_RINGS
