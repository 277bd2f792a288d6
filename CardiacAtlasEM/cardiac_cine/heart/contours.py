"""Turn a view's labels into points on the three surfaces."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import Part, Points
from cardiac_cine.imaging.masks import bounding_box, without_holes
from cardiac_cine.imaging.plane import PixelSize, corner_of, to_patient, unit, vectors_in_patient
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM, RV

CONTOUR_WEIGHT_PER_MM = 0.15
"""In 1 / mm² for each mm of contour: it errs by about 0.7 mm, and does so independently every 10 mm."""
_LEAST_STRAIGHTNESS = 0.5
"""A piece's chord is at least this share of its pixels' edges. Otherwise it holds both sides of something thin."""


def contour_points(view: Segmentation, holds: Array, moments: Array, step_mm: float) -> Points:
    """Give a point about every `step_mm` along each contour. `holds` is (slice,) and `moments` is (frame,).

    Muscle that lies free in the cavity counts as cavity. Where a label runs off the image, it has no contour.
    """
    geometry, box = view.labels.geometry, bounding_box(view.labels.voxels, 1)
    labels = view.labels.voxels[..., *box]
    cavity, right = labels == LV, labels == RV
    if view.provenance.papillary != "cavity":
        cavity = without_holes(cavity)
    wall = (labels == MYOCARDIUM) & ~cavity
    found = []
    for part, inside, outside in (
        (Part.ENDOCARDIUM, cavity, ~cavity),
        (Part.EPICARDIUM, wall, ~(wall | cavity)),
        (Part.RV, right, ~right),
    ):
        frames, slices, points, normals = _pieces(inside, outside, geometry.pixel_mm, step_mm)
        positions = to_patient(points + corner_of(box, geometry.pixel_mm), slices, geometry)
        directions = vectors_in_patient(unit(normals), geometry)
        weights = CONTOUR_WEIGHT_PER_MM * np.abs(normals)
        found.append(Points.of(positions, directions, weights, part, holds[slices], moments[frames], frames))
    return Points.joined(found)


def _pieces(inside: Array, outside: Array, pixel_mm: PixelSize, step_mm: float) -> tuple[Array, Array, Array, Array]:
    """Cut the border between two (frame, slice, row, column) masks by a square grid.

    Returns
    -------
    Each piece's frame, slice, complex middle, and complex outward normal, which is as long as its chord. The last two
    are the mean and the sum over its pixels' edges, so they are free of the pixels' steps.
    """
    row_mm, column_mm = pixel_mm
    rows, columns = inside.shape[2:]
    images, points, normals = [], [], []
    for before, after, step, edge in (
        (np.s_[..., :-1], np.s_[..., 1:], column_mm, row_mm),
        (np.s_[..., :-1, :], np.s_[..., 1:, :], 1j * row_mm, 1j * column_mm),
    ):
        leaves = inside[before] & outside[after]
        at = np.flatnonzero(leaves | (outside[before] & inside[after]))
        image, row, column = np.unravel_index(at, (leaves[..., 0, 0].size, *leaves.shape[2:]))
        images.append(image)
        points.append(column * column_mm + 1j * row * row_mm + step / 2)
        normals.append(np.where(leaves.ravel()[at], edge, -edge))
    image, point, normal = map(np.concatenate, (images, points, normals))
    side = int(max(rows * row_mm, columns * column_mm) / step_mm) + 1
    cells, piece = np.unique(
        (image * side + (point.imag / step_mm).astype(int)) * side + (point.real / step_mm).astype(int),
        return_inverse=True,
    )

    def total(values: Array) -> Array:
        return np.bincount(piece, values.real) + 1j * np.bincount(piece, values.imag)

    middles, chords = total(point) / np.bincount(piece), total(normal)
    kept = np.abs(chords) > _LEAST_STRAIGHTNESS * np.bincount(piece, np.abs(normal))
    frames, slices = np.divmod(cells[kept] // side**2, inside.shape[1])
    return frames, slices, middles[kept], chords[kept]
