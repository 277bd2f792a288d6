"""Score a fitted heart with geometry that shares nothing with the fit: exact distances, and exact crossings."""

import numpy as np
from scipy.spatial import KDTree

from cardiac_cine.cine import View
from cardiac_cine.heart.topology import SURFACES
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.structures import LV, RV


def dot(one, other):
    return (one * other).sum(-1)


def distances_to(points, vertices, triangles):
    """The (point,) distances in mm from a mesh, by the sixteen triangles nearest each."""
    corners = vertices[triangles]
    near = corners[KDTree(corners.mean(1)).query(points, 16)[1]] - points[:, None, None]
    edges = np.roll(near, -1, -2) - near
    along = (-dot(near, edges) / dot(edges, edges).clip(1e-12)).clip(0, 1)
    from_edges = np.linalg.norm(near + along[..., None] * edges, axis=-1).min(-1)
    normals = np.cross(edges[..., 0, :], edges[..., 1, :])
    is_over = (dot(np.cross(near, edges), normals[..., None, :]) > 0).all(-1)
    from_planes = np.abs(dot(near[..., 0, :], normals)) / np.linalg.norm(normals, axis=-1).clip(1e-12)
    return np.where(is_over, from_planes, from_edges).min(1)


def border_points(mask, index, geometry):
    """The (point, 3) middles of all the pixels' edges round a (row, column) mask in slice `index`."""
    places = np.r_[
        np.argwhere(np.diff(mask, axis=0)) + np.array([0.5, 0]), np.argwhere(np.diff(mask)) + np.array([0, 0.5])
    ]
    return np.c_[places[:, ::-1], np.full(len(places), index), np.ones(len(places))] @ geometry.ijk_to_lps[:3].T


def contour_distances(heart, labels, frame, slices, *, is_shifted=True):
    """For each surface, the distances from it of a stack's contours on some slices.

    A slice that the fit has not seen has no shift.
    """
    found = {name: [np.zeros(0)] for name in SURFACES}
    for index in slices:
        image = labels.voxels[frame, index]
        vertices = heart.seen_in(View.SHORT_AXIS, index, frame) if is_shifted else heart.vertices[frame]
        for name, mask in zip(SURFACES, (image == LV, inside_epicardium(image), image == RV), strict=True):
            if mask.any():
                points = border_points(mask, index, labels.geometry)
                found[name].append(distances_to(points, vertices, heart.topology.surfaces[name].triangles))
    return [np.concatenate(found[name]) for name in SURFACES]


def crossing_pairs(vertices, topology):
    """The (pair, 2, 3) corners of the triangles, of any surfaces, that pass through each other."""
    triangles = np.unique(np.vstack([surface.triangles for surface in topology.surfaces.values()]), axis=0)
    corners = vertices[triangles]
    reach = np.linalg.norm(corners - corners.mean(1, keepdims=True), axis=-1).max()
    pairs = KDTree(corners.mean(1)).query_pairs(2 * reach, output_type="ndarray")
    low, high = corners.min(1), corners.max(1)
    for axis in range(3):
        one, other = pairs.T
        pairs = pairs[(low[one, axis] <= high[other, axis]) & (low[other, axis] <= high[one, axis])]
    pairs = pairs[~(triangles[pairs[:, 0], :, None] == triangles[pairs[:, 1], None]).any((1, 2))]
    one, other = corners[pairs[:, 0]], corners[pairs[:, 1]]
    return triangles[pairs[_pierces(one, other) | _pierces(other, one)]]


def _pierces(edges_of, triangles):
    """Tell whether an edge of each first triangle passes through the second."""
    starts, ends = edges_of[:, :, None], np.roll(edges_of, -1, 1)[:, :, None]
    corners = triangles[:, None] - starts
    sides = dot(np.cross(corners, np.roll(corners, -1, 2)), ends - starts)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    heights = dot(edges_of - triangles[:, :1], normals[:, None])
    return (((sides > 0).all(-1) | (sides < 0).all(-1)) & (heights * np.roll(heights, -1, 1) < -1e-12)).any(1)


def faults_of(vertices, topology):
    """The number of pairs of triangles that cross, and of cells of the wall that are inside out."""
    return len(crossing_pairs(vertices, topology)) + np.count_nonzero(least_jacobians(vertices, topology) <= 0)


def least_jacobians(vertices, topology):
    """For each wedge of the wall, the least of its six corners' Jacobians. One that is not positive is inside out."""
    inner, outer = np.split(vertices[topology.wall_cells], 2, 1)
    normals = [np.cross(face[:, 1] - face[:, 0], face[:, 2] - face[:, 0])[:, None] for face in (inner, outer)]
    return np.min([dot(normal, outer - inner) for normal in normals], axis=(0, 2))
