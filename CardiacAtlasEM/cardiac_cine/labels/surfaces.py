"""Smooth, closed surfaces of labels to which no heart can be fitted, such as the level set's outline."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import bounding_box, signed_distance
from cardiac_cine.labels.ventricles import enclosed
from cardiac_cine.structures import VENTRICLES

# These values were chosen by hand.
_STEP_MM = 2.0
"""The spacing of the grid on which a surface is meshed."""
_STEPS_BEFORE, _STEPS_AFTER = 2.5, 3
"""How far that grid reaches past the first slice and past the last, so that the surface closes."""
_SMOOTHING_SIGMAS_STEPS = (1.0, 0.8, 0.8)
"""Through the slices, and within them."""
_FIT_SIGMA_SLICES = 0.5
"""The width of the Gaussian weights with which distances are interpolated between slices."""
_SLOPE_DAMPING = 0.02
"""In squared slices. It keeps the slope of that fit finite where one slice has all the weight."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """(vertex, 3) points in LPS mm, and (triangle, 3) indices that turn anticlockwise seen from outside."""

    points: Array
    triangles: Array


def frame_surfaces(labels: Cine, frame: int) -> dict[str, Mesh]:
    """Give one frame's surfaces by the key of their structure. The myocardium's is the epicardium."""
    masks = {one.key: enclosed(labels.voxels[frame], one) for one in labels.label_set or VENTRICLES}
    return {key: _surface(mask, labels) for key, mask in masks.items() if mask.any()}


def _surface(mask: Array, labels: Cine) -> Mesh:
    """Mesh a (slice, row, column) mask by interpolating the signed distances of its slices onto a fine grid."""
    geometry = labels.geometry
    present = np.flatnonzero(mask.any((1, 2)))
    rows, columns = bounding_box(mask)
    margin = int(2 * _STEP_MM / min(geometry.pixel_mm)) + 2
    stack = np.pad(mask[present, rows, columns], ((0, 0), (margin, margin), (margin, margin)))
    distances = np.array([signed_distance(image, geometry.pixel_mm) for image in stack])

    spacing = geometry.spacing_mm
    step = _STEP_MM / spacing
    first = np.array([present[0] - 0.5 - _STEPS_BEFORE * step[0], rows.start - margin, columns.start - margin])
    depths = np.arange(first[0], present[-1] + 0.5 + _STEPS_AFTER * step[0], step[0])
    field = np.tensordot(_through_slices(present, depths), distances, 1)
    beyond_the_ends = np.maximum(present[0] - 0.5 - depths, depths - present[-1] - 0.5) * geometry.slice_mm
    shape = (len(depths), *np.ceil(np.divide(stack.shape[1:], step[1:])).astype(int))
    field = ndimage.affine_transform(field, [1, *step[1:]], output_shape=shape, order=1, mode="nearest")
    field = ndimage.gaussian_filter(
        np.maximum(field, beyond_the_ends[:, None, None]), _SMOOTHING_SIGMAS_STEPS, truncate=2.5
    )
    # Smoothing shrinks a convex shape: take the level that encloses the labels' own volume.
    inside = min(round(mask.sum() * spacing.prod() / _STEP_MM**3), field.size - 1)
    field -= np.clip(np.partition(field.ravel(), inside)[inside], -_STEP_MM, _STEP_MM)
    points, triangles = _surface_nets(np.pad(field, 1, constant_values=_STEP_MM))
    matrix = geometry.ijk_to_lps
    points = (first + (points - 1) * step)[:, ::-1] @ matrix[:3, :3].T + matrix[:3, 3]
    return Mesh(points.astype(np.float32), triangles[:, ::-1] if np.linalg.det(matrix[:3, :3]) > 0 else triangles)


def _through_slices(present: Array, depths: Array) -> Array:
    """Give the (depth, slice) weights of a local linear fit, which also continues a taper past the end slices."""
    offsets = present - depths[:, None]
    weights = np.exp(-0.5 / _FIT_SIGMA_SLICES**2 * (offsets**2 - (offsets**2).min(1, keepdims=True)))
    weights /= weights.sum(1, keepdims=True)
    mean = (weights * offsets).sum(1, keepdims=True)
    spread = (weights * (offsets - mean) ** 2).sum(1, keepdims=True)
    fit: Array = weights * (1 - mean * (offsets - mean) / (spread + _SLOPE_DAMPING))
    return fit.astype(np.float32)


def _surface_nets(field: Array) -> tuple[Array, Array]:
    """Mesh the zero level: a vertex in each cell that it crosses, and two triangles round each edge that it cuts."""
    strides = np.array(field.strides) // field.itemsize
    flat, cells, crossings = field.ravel(), [], []
    for axis in range(3):
        starts = np.flatnonzero((flat[: -strides[axis]] < 0) != (flat[strides[axis] :] < 0))
        here, there = flat[starts], flat[starts + strides[axis]]
        crossing = np.transpose(np.unravel_index(starts, field.shape)) + np.outer(
            here / (here - there), np.eye(3)[axis]
        )
        one, other = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        around = starts[:, None] - np.array([0, one, one + other, other])
        cells.append(np.where(here[:, None] < 0, around, around[:, ::-1]))
        crossings.append(crossing)
    _, corners, counts = np.unique(np.concatenate(cells), return_inverse=True, return_counts=True)
    sums = [np.bincount(corners.ravel(), along.repeat(4)) for along in np.concatenate(crossings).T]
    return np.transpose(sums) / counts[:, None], corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
