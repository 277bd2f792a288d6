"""Find where a heart's mesh is no solid."""

from functools import cache

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.topology import LV_EPICARDIUM, RV_ENDOCARDIUM, topology

_BOX_STEPS_PER_MM = 32
"""Boxes are compared as 16-bit integers, which is several times faster."""
_BATCH = 192
"""So many triangles are compared at once with those that come near any of them."""
_COPLANAR_MM6 = 1e-12
"""Below this, an edge lies in a triangle's plane but for rounding, as within a flat cap."""


def inverted_cells(vertices: Array) -> Array:
    """Give the (cell, 6) corners of the wall's wedges that are inside out at a corner, from (vertex, 3) vertices."""
    cells = topology().wall_cells
    inner, outer = vertices[cells[:, :3]], vertices[cells[:, 3:]]
    jacobians = [np.einsum("ci,cki->ck", _normals(face), outer - inner) for face in (inner, outer)]
    return cells[np.min(jacobians, axis=(0, 2)) <= 0]


def rv_crossings(vertices: Array) -> tuple[Array, Array]:
    """Give the (triangle, 3) corners of the RV's triangles that pass through the RV, and through the epicardium."""
    triangles, may_cross = _triangles()
    corners, count = vertices[triangles], len(may_cross)
    first, second, third = np.rint(corners * _BOX_STEPS_PER_MM).astype(np.int16).transpose(1, 2, 0).copy()
    lows, highs = np.minimum(np.minimum(first, second), third), np.maximum(np.maximum(first, second), third)
    pairs = []
    for rows in np.array_split(np.arange(count), count // _BATCH):  # neighbours, which few others come near
        near = np.flatnonzero(
            ((lows <= highs[:, rows].max(1)[:, None]) & (highs >= lows[:, rows].min(1)[:, None])).all(0)
        )
        overlap = may_cross[rows[0] : rows[-1] + 1].take(near, 1)
        for low, high in zip(lows, highs, strict=True):
            overlap &= (low[rows, None] <= high[near]) & (high[rows, None] >= low[near])
        row, column = np.divmod(np.flatnonzero(overlap), len(near))
        pairs.append([rows[row], near[column]])
    one, other = np.hstack(pairs)
    crosses = _cross(corners, one, other)
    is_own = other < count
    return triangles[np.r_[one[crosses & is_own], other[crosses & is_own]]], triangles[one[crosses & ~is_own]]


@cache
def _triangles() -> tuple[Array, Array]:
    """List the RV's triangles and then the epicardium's. Mark, once, each (RV's, any) pair that shares no corner."""
    right, outer = (topology().surfaces[name].triangles for name in (RV_ENDOCARDIUM, LV_EPICARDIUM))
    triangles = np.vstack([right, outer])
    has_corner = np.zeros((topology().vertex_count, len(triangles)), bool)
    has_corner[triangles, np.arange(len(triangles))[:, None]] = True
    return triangles, np.triu(~has_corner[right].any(1))


def _normals(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _cross(corners: Array, one: Array, other: Array) -> Array:
    """Tell which (pair,) pairs of (triangle, 3, 3) triangles cross: an edge of either passes through the other."""
    normals, crosses = _normals(corners), np.zeros(len(one), bool)
    offsets = np.einsum("ti,ti->t", corners[:, 0], normals)
    left = np.arange(len(one))
    for faces, others in ((other, one), (one, other)):
        face, edges = faces[left], others[left]
        heights = np.einsum("pki,pi->pk", corners.take(edges, 0), normals.take(face, 0)) - offsets[face, None]
        pair, start = np.nonzero(heights * heights[:, [1, 2, 0]] < -_COPLANAR_MM6)
        end = (start + 1) % 3
        share = (heights[pair, start] / (heights[pair, start] - heights[pair, end]))[:, None]
        meeting = (1 - share) * corners[edges[pair], start] + share * corners[edges[pair], end]
        spokes = corners[face[pair]] - meeting[:, None]
        sides = np.einsum("pki,pi->pk", np.cross(spokes, spokes[:, [1, 2, 0]]), normals[face[pair]])
        crosses[left[pair[(sides > 0).all(1)]]] = True
        left = left[np.unique(pair)]  # the others lie wholly to one side
    return crosses
