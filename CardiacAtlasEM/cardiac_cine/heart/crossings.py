"""Find where a heart's mesh is no solid."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM, topology

_BOX_STEPS_PER_MM = 32
"""Boxes are compared as 16-bit integers, which is several times faster."""
_BATCH = 168
"""So many quads are compared at once with those that come near any of them."""
_ALIKE = 0.7
"""Two quads of one surface whose normals have a larger cosine lie in one smooth sheet. It cannot cross itself unless it
also folds, and the fold is found."""
_COPLANAR_MM6 = 1e-12
"""Below this, an edge lies in a triangle's plane but for rounding, as within a flat cap."""


def inverted_cells(vertices: Array) -> Array:
    """Give the (cell, 6) corners of the wall's wedges that are inside out at a corner, from (vertex, 3) vertices."""
    cells = topology().wall_cells
    inner, outer = np.split(vertices.T.take(cells.T, 1), 2, 1)
    across = outer - inner
    return cells[np.minimum(*(_dot(_normals(face)[:, None], across) for face in (inner, outer))).min(0) <= 0]


def rv_crossings(vertices: Array) -> tuple[Array, Array]:
    """Give the (triangle, 3) corners of the RV's triangles that pass through the RV, and through the epicardium."""
    return _crossings(vertices, *(topology().surfaces[name].quads for name in (RV_ENDOCARDIUM, LV_EPICARDIUM)))


def cap_crosses_wall(vertices: Array) -> bool:
    """Tell whether the LV's cap passes through the endocardium."""
    surface = topology().surfaces[LV_ENDOCARDIUM]
    return bool(len(_crossings(vertices, surface.quads[surface.is_cap_quad], surface.quads[~surface.is_cap_quad])[1]))


def _crossings(vertices: Array, own: Array, others: Array) -> tuple[Array, Array]:
    """Give the triangles of some (quad, 4) quads that pass through those same quads, and through others."""
    quads, count = np.vstack([own, others]), len(own)
    triangles = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    one, other = _near_quads(vertices.T.take(quads.T, 1), count)
    one, other = (2 * one[:, None] + [0, 0, 1, 1]).ravel(), (2 * other[:, None] + [0, 1, 0, 1]).ravel()
    one, other = _crossing(vertices, triangles, one, other)
    is_own = other < 2 * count
    return triangles[np.r_[one[is_own], other[is_own]]], triangles[one[~is_own]]


def _dot(one: Array, other: Array) -> Array:
    """In this file the three coordinates come first, which is several times faster."""
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


def _cross(one: Array, other: Array) -> Array:
    return np.array([one[i - 2] * other[i - 1] - one[i - 1] * other[i - 2] for i in range(3)])


def _normals(corners: Array) -> Array:
    return _cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _near_quads(corners: Array, count: int) -> tuple[Array, Array]:
    """Pair the first `count` of (3, corner, quad) quads with the later ones that they may cross."""
    steps = np.rint(corners * _BOX_STEPS_PER_MM).astype(np.int16)
    lows, highs, pairs = steps.min(1), steps.max(1), []
    for first in range(0, count, _BATCH):  # neighbours, which few others come near
        low, high = (ends[:, first : min(first + _BATCH, count), None] for ends in (lows, highs))
        near = first + np.flatnonzero(((lows[:, first:] <= high.max(1)) & (highs[:, first:] >= low.min(1))).all(0))
        overlap = ((low <= highs.take(near, 1)[:, None]) & (high >= lows.take(near, 1)[:, None])).all(0)
        row, column = np.divmod(np.flatnonzero(overlap), len(near))
        pairs.append([first + row, near[column]])
    one, other = np.hstack(pairs)
    normals = _cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
    normals /= np.sqrt(_dot(normals, normals)).clip(1e-9)
    may_cross = (other >= count) | (one < other) & (_dot(normals.take(one, 1), normals.take(other, 1)) < _ALIKE)
    return one[may_cross], other[may_cross]


def _crossing(vertices: Array, triangles: Array, one: Array, other: Array) -> tuple[Array, Array]:
    """Keep the pairs of triangles that share no corner, and in which an edge of either passes through the other."""
    corners = vertices.T.take(triangles.T, 1)
    normals = _normals(corners)
    offsets = _dot(corners[:, 0], normals)

    def heights_above(faces: Array, others: Array) -> tuple[Array, Array]:
        """Give the (corner, pair) heights, and mark the corners from which an edge passes through the plane."""
        heights = _dot(corners.take(others, 2), normals.take(faces, 1)[:, None]) - offsets[faces]
        return heights, heights * heights[[1, 2, 0]] < -_COPLANAR_MM6

    for _ in range(2):  # most lie wholly to one side of the other's plane
        kept = heights_above(other, one)[1].any(0)
        one, other = other[kept], one[kept]
    kept = (triangles[one, :, None] != triangles[other, None]).all((1, 2))
    one, other = one[kept], other[kept]
    faces, others = np.r_[one, other], np.r_[other, one]
    heights, passes = heights_above(faces, others)
    start, pair = np.nonzero(passes)
    end = (start + 1) % 3
    share = heights[start, pair] / (heights[start, pair] - heights[end, pair])
    meeting = (1 - share) * corners[:, start, others[pair]] + share * corners[:, end, others[pair]]
    spokes = corners.take(faces[pair], 2) - meeting[:, None]
    is_inside = (_dot(_cross(spokes, spokes[:, [1, 2, 0]]), normals.take(faces[pair], 1)[:, None]) > 0).all(0)
    kept = np.unique(pair[is_inside] % max(len(one), 1))
    return one[kept], other[kept]
