"""Points and curves within a slice.

A point is a complex number: mm along the image's columns, plus i times mm down its rows, from the centre of the first
pixel. So a difference of points has a length (`abs`) and a direction, and multiplying by i turns it by a right angle.
"""

import numpy as np

from cardiac_cine.cine import Array, Geometry
from cardiac_cine.imaging.interpolation import Bilinear
from cardiac_cine.imaging.masks import Box

PixelSize = tuple[float, float]


def pixel_points(shape: tuple[int, ...], pixel_mm: PixelSize) -> Array:
    """Give the (row, column) points of the pixels of a (..., row, column) image."""
    rows, columns = np.indices(shape[-2:], np.float32, sparse=True)
    return columns * np.float32(pixel_mm[1]) + rows * np.complex64(1j * pixel_mm[0])


def corner_of(box: Box, pixel_mm: PixelSize) -> complex:
    """Give the point of a box's first pixel."""
    return complex(box[1].start * pixel_mm[1], box[0].start * pixel_mm[0])


def sampler(shape: tuple[int, ...], index: Array, points: Array, pixel_mm: PixelSize) -> Bilinear:
    """Give the interpolation of (..., row, column) images at points. `index` names each point's image."""
    return Bilinear(shape, index, points.imag / np.float32(pixel_mm[0]), points.real / np.float32(pixel_mm[1]))


def to_patient(points: Array, index: Array | float, geometry: Geometry) -> Array:
    """Give the (..., 3) LPS positions in mm of points in the slices `index`."""
    row_mm, column_mm = geometry.pixel_mm
    ijk = np.stack(np.broadcast_arrays(points.real / column_mm, points.imag / row_mm, index), -1)
    return ijk @ geometry.ijk_to_lps[:3, :3].T + geometry.ijk_to_lps[:3, 3]


def vectors_in_patient(vectors: Array, geometry: Geometry) -> Array:
    """Give the (..., 3) LPS vectors of complex vectors within a slice."""
    return to_patient(vectors, 0, geometry) - geometry.ijk_to_lps[:3, 3]


def from_patient(positions: Array, geometry: Geometry) -> tuple[Array, Array]:
    """Undo `to_patient` for (..., 3) LPS positions in mm.

    Returns
    -------
    Their (...) complex points, and their (...) slice indices, which are fractional between slices.
    """
    ijk = (positions - geometry.ijk_to_lps[:3, 3]) @ np.linalg.inv(geometry.ijk_to_lps[:3, :3]).T
    return ijk[..., 0] * geometry.pixel_mm[1] + 1j * ijk[..., 1] * geometry.pixel_mm[0], ijk[..., 2]


def unit(vectors: Array) -> Array:
    """Give complex vectors of the same directions and the length 1. A vector of no length stays 0."""
    return vectors / np.abs(vectors).clip(1e-9)


def dot(one: Array | complex, other: Array | complex) -> Array:
    """Give the scalar product of complex vectors, element by element: x1 x2 + y1 y2."""
    return np.real(np.conj(one) * other)


def cross(one: Array | complex, other: Array | complex) -> Array:
    """Give the signed area that complex vectors span, element by element: x1 y2 - y1 x2."""
    return np.imag(np.conj(one) * other)


def tangents(curves: Array, *, is_ring: bool) -> Array:
    """Give the (..., point) tangents of complex curves by central differences: (next - previous) / 2, in mm."""
    return (np.roll(curves, -1, -1) - np.roll(curves, 1, -1)) / 2 if is_ring else np.gradient(curves, axis=-1)


def evenly_spaced(curve: Array, count: int) -> Array:
    """Give `count` points at equal distances along an open (point,) curve, from its first point to its last."""
    travelled = np.r_[0, np.abs(np.diff(curve)).cumsum()]
    return np.interp(np.linspace(0, travelled[-1], count), travelled, curve)


def box_round(points: Array, reach_mm: float, shape: tuple[int, ...], pixel_mm: PixelSize) -> Box:
    """Give the box of (..., row, column) images that reaches this far round some points."""
    rows, columns = (
        slice(
            int(np.clip((part.min() - reach_mm) / mm, 0, side - 2)), int(np.clip((part.max() + reach_mm) / mm, 2, side))
        )
        for part, mm, side in zip((points.imag, points.real), pixel_mm, shape[-2:], strict=True)
    )
    return rows, columns
