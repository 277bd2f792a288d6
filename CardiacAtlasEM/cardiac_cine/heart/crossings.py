"""Find where a heart's mesh is no solid."""

import numpy as np
from scipy.spatial import KDTree

from cardiac_cine.cine import Array
from cardiac_cine.heart.topology import topology

_FOLDED_COSINE = 0.5
"""Two parts of one smooth surface can pass through each other only if their normals agree less than this."""


def inverted_cells(vertices: Array) -> Array:
    """Give the (cell, 6) corners of the wall's wedges that are inside out at a corner, from (vertex, 3) vertices."""
    cells = topology().wall_cells
    inner, outer = vertices[cells[:, :3]], vertices[cells[:, 3:]]
    jacobians = [np.einsum("ci,cki->ck", _normals(face), outer - inner) for face in (inner, outer)]
    return cells[np.min(jacobians, axis=(0, 2)) <= 0]


def folded_triangles(vertices: Array, triangles: Array) -> Array:
    """Give the (triangle, 3) corners of those of one surface's triangles that pass through another of them."""
    corners = vertices[triangles]
    middles, normals = corners.mean(1), _normals(corners)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    radii = np.linalg.norm(corners - middles[:, None], axis=-1).max(1)
    pairs = KDTree(middles).query_pairs(2 * np.quantile(radii, 0.8), output_type="ndarray")
    pairs = pairs[np.einsum("pi,pi->p", normals[pairs[:, 0]], normals[pairs[:, 1]]) < _FOLDED_COSINE]
    pairs = pairs[~(triangles[pairs[:, 0], :, None] == triangles[pairs[:, 1], None]).any((1, 2))]
    pairs = np.vstack([pairs, pairs[:, ::-1]])
    return triangles[pairs[_is_pierced(corners[pairs[:, 0]], normals[pairs[:, 0]], corners[pairs[:, 1]])].ravel()]


def _normals(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _is_pierced(corners: Array, normals: Array, others: Array) -> Array:
    """Give (pair,) marks of the (pair, 3, 3) triangles that an edge of the other passes through."""
    heights = np.einsum("pki,pi->pk", others - corners[:, :1], normals)
    pair, start = np.nonzero(heights * np.roll(heights, -1, 1) < 0)
    end = (start + 1) % 3
    share = heights[pair, start] / (heights[pair, start] - heights[pair, end])
    meeting = others[pair, start] + share[:, None] * (others[pair, end] - others[pair, start])
    spokes = corners[pair] - meeting[:, None]
    is_inside = (np.einsum("pki,pi->pk", np.cross(spokes, np.roll(spokes, -1, 1)), normals[pair]) > 0).all(1)
    return np.isin(np.arange(len(corners)), pair[is_inside])
