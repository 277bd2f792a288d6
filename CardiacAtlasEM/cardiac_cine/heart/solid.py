"""Make the fitted surfaces those of a solid heart: the wall keeps its volume, and nothing passes through anything.

Lengths are in mm of the template.
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from cardiac_cine.cine import Array
from cardiac_cine.heart.crossings import inverted_cells, rv_crossings
from cardiac_cine.heart.normals import normalised, ring_normals
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM, topology

_THINNEST_WALL_MM = 1.0
_VOLUME_STEPS, _VOLUME_EXPONENT = 2, 1.25
"""The wall's volume grows with about this power of its thickness, so these steps find it to a part in a thousand."""
_CLEARANCE_MM, _PUSH_REACH_MM = 0.3, 4.0
"""The RV stays this far off the septum, so that their flat triangles do not cross. A push fades over this distance."""
_FREE_WALL_MM = (1.5, 12.0)
"""The RV lies against the septum within the first distance of the LV, and is clear of it beyond the second."""
_MOST_REPAIRS = 80
_SMOOTHING, _OPENING_MM = 0.4, 0.12
"""A repair of the wall moves a vertex this share of the way to its neighbours, and opens the cavity by this much."""
_RESTORING, _PATCH_MM = 0.6, 5.0
"""A repair of the RV takes it this share of the way to a sound shape, over a patch that starts at this size."""


def solid(vertices: Array, ed: int, sound: Array) -> Array:
    """Give a heart's (frame, vertex, 3) vertices with the epicardium and the RV moved as they must be.

    `sound` is the (vertex, 3) mean heart.
    """
    vertices = vertices.copy()
    _thicken(vertices)
    _keep_wall_volume(vertices, ed)
    clearances = np.full(vertices.shape[1], _CLEARANCE_MM)
    for points in vertices:
        _repair_wall(points)
        _repair_rv(points, sound, clearances)
    return vertices


def _repair_wall(points: Array) -> None:
    """Smooth (vertex, 3) points where a cell of the wall is inside out, and open the cavity, which has closed there."""
    inner, outer = (topology().surfaces[name].rings for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    for _ in range(_MOST_REPAIRS):
        if not len(cells := inverted_cells(points)):
            return
        shares = _smooth(points, cells)[inner]
        points[inner] += _OPENING_MM / _SMOOTHING * shares * normalised(points[outer] - points[inner])


def _repair_rv(points: Array, sound: Array, clearances: Array) -> None:
    """Move the RV until it crosses neither itself nor the wall. Its (vertex,) `clearances` grow where they must."""
    for repair in range(_MOST_REPAIRS):
        _clear_septum(points, clearances)
        folds, in_wall = rv_crossings(points)
        if not (len(folds) or len(in_wall)):
            return
        clearances[in_wall] += _CLEARANCE_MM
        if len(folds):
            _restore_rv(points, sound, folds[0, 0], _PATCH_MM + repair)


def _restore_rv(points: Array, sound: Array, vertex: int, reach_mm: float) -> None:
    """Draw the RV round a vertex towards the nearest affine image of a sound one, which has no fold."""
    own = np.unique(topology().surfaces[RV_ENDOCARDIUM].triangles)
    offsets = sound[own] - sound[vertex]
    shares = np.exp(-(offsets**2).sum(1, keepdims=True) / (2 * reach_mm**2))
    design = np.c_[offsets, np.ones(len(own))]
    image = design @ np.linalg.lstsq(np.sqrt(shares) * design, np.sqrt(shares) * points[own])[0]
    points[own] += _RESTORING * shares * (image - points[own])


def _thicken(vertices: Array) -> None:
    inner, outer = (topology().surfaces[name].rings for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    normals = ring_normals(vertices[:, inner])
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


def _clear_septum(points: Array, clearances: Array) -> None:
    """Push the RV of (vertex, 3) points out of the LV's wall. Where it is thin, its free wall goes along.

    The free wall then swells by the volume that the cavity has lost, which would be 2% of it.
    """
    right, rings = topology().surfaces[RV_ENDOCARDIUM], points[topology().surfaces[LV_EPICARDIUM].rings]
    wall, normals = rings.reshape(-1, 3), ring_normals(rings).reshape(-1, 3)
    own = np.arange(right.rings.min(), len(points))
    distances, nearest = KDTree(wall, balanced_tree=False).query(points[own], distance_upper_bound=_FREE_WALL_MM[1])
    near, nearest = own[np.isfinite(distances)], nearest[np.isfinite(distances)]
    gaps = np.full(len(points), np.inf)
    gaps[near] = ((points[near] - wall[nearest]) * normals[nearest]).sum(-1)
    places, needs = points[near].astype(np.float32), (clearances - gaps)[near]
    deep = places[needs > 0]
    squares = (places**2).sum(1)[:, None] + (deep**2).sum(1) - 2 * places @ deep.T
    fading = np.exp((-0.5 / _PUSH_REACH_MM**2 * squares).clip(-20))  # smaller floats are slow
    pushes = needs[needs > 0].astype(np.float32) * fading
    outwards = pushes @ normals[nearest[needs > 0]].astype(np.float32)
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True).clip(1e-15)

    volume = right.volume_ml(points)
    points[near] += pushes.max(1, initial=0, keepdims=True) * outwards
    swelling, freedom = np.zeros(points.shape), np.interp(gaps[right.rings], _FREE_WALL_MM, (0, 1))
    swelling[right.rings] = freedom[..., None] * ring_normals(points[right.rings])
    pushed, swollen = right.volume_ml(np.array([points, points + swelling]))
    points += swelling * np.clip((volume - pushed) / max(swollen - pushed, 1e-9), 0, 1)


def _smooth(points: Array, faults: Array) -> Array:
    """Move (vertex, 3) points at and round some vertices towards their neighbours. Give the (vertex, 1) shares."""
    shares = np.zeros(len(points))
    shares[faults] = _SMOOTHING
    shares = np.maximum(shares, _neighbours() @ shares)[:, None]
    points += shares * (_neighbours() @ points - points)
    return shares


@cache
def _neighbours() -> sparse.csr_array:
    """Give the (vertex, vertex) weights of the mean of each vertex's neighbours."""
    triangles = np.vstack([surface.triangles for surface in topology().surfaces.values()])
    edges = sparse.csr_array((np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())))
    return sparse.csr_array(edges / edges.sum(1)[:, None])
