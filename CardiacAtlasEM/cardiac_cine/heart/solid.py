"""Make the fitted surfaces those of a solid heart: the wall keeps its volume, and nothing passes through anything.

Lengths are in mm of the template.
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cardiac_cine.cine import Array
from cardiac_cine.heart.crossings import folded_triangles, inverted_cells
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM, topology

_THINNEST_WALL_MM = 1.0
_VOLUME_STEPS, _VOLUME_EXPONENT = 2, 1.25
"""The wall's volume grows with about this power of its thickness, so these steps find it to a part in a thousand."""
_CLEARANCE_MM, _PUSH_REACH_MM = 0.2, 4.0
"""The RV stays this far off the septum, so that their flat triangles do not cross. A push fades over this distance."""
_FREE_WALL_MM = (1.5, 12.0)
"""The RV lies against the septum within the first distance of the LV, and is clear of it beyond the second."""
_MOST_REPAIRS, _SMOOTHING, _SWELLING_MM = 40, 0.5, 0.1
"""Each repair moves a vertex this share of the way to the mean of its neighbours, and this far outwards."""


def solid(vertices: Array, ed: int) -> Array:
    """Give a heart's (frame, vertex, 3) vertices with the epicardium and the RV moved as they must be."""
    vertices = vertices.copy()
    _thicken(vertices)
    _keep_wall_volume(vertices, ed)
    right = topology().surfaces[RV_ENDOCARDIUM].triangles
    for points in vertices:
        for _ in range(_MOST_REPAIRS):
            if not len(cells := inverted_cells(points)):
                break
            _relax(points, cells, LV_EPICARDIUM)
        for _ in range(_MOST_REPAIRS):
            _clear_septum(points)
            if not len(folds := folded_triangles(points, right)):
                break
            _relax(points, folds, RV_ENDOCARDIUM)
    return vertices


def _normals(rings: Array) -> Array:
    """Give the outward unit normals of one surface's (..., ring, around, 3) vertices."""
    normals = np.cross(np.gradient(rings, axis=-3), np.roll(rings, -1, -2) - np.roll(rings, 1, -2))
    normals[..., -1, :, :] = normals[..., -2, :, :].mean(-2, keepdims=True)
    return normals / np.sqrt(np.einsum("...i,...i->...", normals, normals))[..., None].clip(1e-9)


def _thicken(vertices: Array) -> None:
    inner, outer = (topology().surfaces[name].rings for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    normals = _normals(vertices[:, inner])
    thickness = ((vertices[:, outer] - vertices[:, inner]) * normals).sum(-1, keepdims=True)
    vertices[:, outer] += (_THINNEST_WALL_MM - thickness).clip(0) * normals


def _keep_wall_volume(vertices: Array, ed: int) -> None:
    """Scale each frame's thickness so that the wall has its volume at ED. The cavity stays as it was contoured."""
    inner, outer = (topology().surfaces[name] for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    cavity = inner.volume_ml(vertices)
    for _ in range(_VOLUME_STEPS):
        wall = outer.volume_ml(vertices) - cavity
        growth = (wall[ed] / wall) ** (1 / _VOLUME_EXPONENT) - 1
        vertices[:, outer.rings] += growth[:, None, None, None] * (vertices[:, outer.rings] - vertices[:, inner.rings])


def _clear_septum(points: Array) -> None:
    """Push the RV of (vertex, 3) points out of the LV's wall. Where it is thin, its free wall goes along.

    The free wall then swells by the volume that the cavity has lost, which would be 2% of it.
    """
    right, rings = topology().surfaces[RV_ENDOCARDIUM], points[topology().surfaces[LV_EPICARDIUM].rings]
    wall, normals = rings.reshape(-1, 3), _normals(rings).reshape(-1, 3)
    tree, own = KDTree(wall, balanced_tree=False), slice(right.rings.min(), None)

    def heights(probes: Array) -> tuple[Array, Array]:
        distances, nearest = tree.query(probes, distance_upper_bound=_FREE_WALL_MM[1])
        nearest %= len(wall)
        return np.where(np.isinf(distances), np.inf, ((probes - wall[nearest]) * normals[nearest]).sum(-1)), nearest

    gaps = np.full(len(points), np.inf)
    gaps[own], nearest = heights(points[own])
    middles = points[right.quads[gaps[right.quads].min(1) < _FREE_WALL_MM[0]]].mean(1)
    probes, needs = np.r_[points[own], middles], _CLEARANCE_MM - np.r_[gaps[own], heights(middles)[0]]
    near = np.flatnonzero(np.isfinite(gaps))
    places, deep = points[near].astype(np.float32), probes[needs > 0].astype(np.float32)
    squares = (places**2).sum(1)[:, None] + (deep**2).sum(1) - 2 * places @ deep.T
    fading = np.exp((-0.5 / _PUSH_REACH_MM**2 * squares).clip(-20))  # smaller floats are slow
    pushes = (needs[needs > 0].astype(np.float32) * fading).max(1, initial=0, keepdims=True)

    volume = right.volume_ml(points)
    points[near] += pushes * normals[nearest[near - own.start]]
    swelling = np.zeros(points.shape)
    swelling[right.rings] = np.interp(gaps[right.rings], _FREE_WALL_MM, (0, 1))[..., None] * _normals(
        points[right.rings]
    )
    pushed, swollen = right.volume_ml(np.array([points, points + swelling]))
    points += swelling * np.clip((volume - pushed) / max(swollen - pushed, 1e-9), 0, 1)


def _relax(points: Array, faults: Array, swelling: str) -> None:
    """Smooth (vertex, 3) points at and round some vertices, and let one surface swell there."""
    shares = np.zeros(len(points))
    shares[faults] = 1
    shares = np.maximum(shares, _neighbours() @ shares)[:, None]
    points += _SMOOTHING * shares * (_neighbours() @ points - points)
    rings = topology().surfaces[swelling].rings
    points[rings] += _SWELLING_MM * shares[rings] * _normals(points[rings])


@cache
def _neighbours() -> sparse.csr_array:
    """Give the (vertex, vertex) weights of the mean of each vertex's neighbours."""
    triangles = np.vstack([surface.triangles for surface in topology().surfaces.values()])
    edges = sparse.csr_array((np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())))
    return sparse.csr_array(edges / edges.sum(1)[:, None])
