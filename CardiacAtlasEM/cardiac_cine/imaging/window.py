"""A rotated and scaled rectangle in the slice plane, and resampling into and out of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import Box

_IMAGES_AT_A_TIME = 12
"""Few enough that their transposes stay in the processor's cache."""
_MATRIX_PRECISION = np.array([2**14, 2**14, 2**7])
"""A resampling's matrix is rounded to a hundredth of a pixel over a window. A network in 8 bits would turn the last
digits of a pixel size into other contours."""


@dataclass(frozen=True)
class Window:
    """A grid of square pixels laid over the slices of a cine.

    Attributes
    ----------
    centre_mm
        (down the rows, along the columns), from the centre of the image's first pixel.
    pixel_mm, shape
        The side of one of the window's pixels, and its numbers of rows and columns.
    angle
        Direction of the window's columns in the image, in radians from its columns towards its rows.
    """

    centre_mm: tuple[float, float]
    pixel_mm: float
    shape: tuple[int, int]
    angle: float = 0.0

    @classmethod
    def covering(
        cls, image_shape: tuple[int, ...], image_pixel_mm: tuple[float, float], pixel_mm: float, *, multiple: int = 1
    ) -> "Window":
        """Give the upright window that covers a whole image, with sides that are a multiple of `multiple`."""
        extent = np.multiply(image_shape[-2:], image_pixel_mm)
        rows, columns = np.ceil(extent / pixel_mm / multiple).astype(int) * multiple
        down, along = (extent - image_pixel_mm) / 2
        return cls((float(down), float(along)), pixel_mm, (int(rows), int(columns)))

    @property
    def to_mm(self) -> Array:
        """(3, 3) matrix from the window's (row, column, 1) to the image's (down, along, 1) in mm."""
        sin, cos = math.sin(self.angle), math.cos(self.angle)
        matrix = np.eye(3)
        matrix[:2, :2] = self.pixel_mm * np.array([[cos, sin], [-sin, cos]])
        matrix[:2, 2] = self.centre_mm - matrix[:2, :2] @ (np.subtract(self.shape, 1) / 2)
        return matrix

    @property
    def points(self) -> Array:
        """(row, column) places of the window's pixels in the image, as complex points."""
        down, along, _ = np.tensordot(self.to_mm, [*np.indices(self.shape), np.ones(self.shape)], 1)
        return along + 1j * down

    def change_from(self, old: "Window") -> float:
        """Give the larger of the shift from another window, as a share of this one's side, and the change of scale."""
        shift = math.dist(self.centre_mm, old.centre_mm) / (self.pixel_mm * min(self.shape))
        return max(shift, abs(self.pixel_mm / old.pixel_mm - 1))

    def to_image(self, image_pixel_mm: tuple[float, float]) -> Array:
        """(3, 3) matrix from the window's (row, column, 1) to the image's."""
        return np.diag([1 / image_pixel_mm[0], 1 / image_pixel_mm[1], 1]) @ self.to_mm

    def sampler(self, image_shape: tuple[int, ...], image_pixel_mm: tuple[float, float]) -> "Resampler":
        """Give the resampler from images into the window."""
        return Resampler(self.to_image(image_pixel_mm), image_shape[-2:], self.shape)

    def sample(self, images: Array, image_pixel_mm: tuple[float, float]) -> Array:
        """Give (..., row, column) images resampled into the window, as (..., *shape) float32."""
        return self.sampler(images.shape, image_pixel_mm)(images)

    def restorer(self, box: Box, image_pixel_mm: tuple[float, float]) -> "Resampler":
        """Give the resampler from the window onto some rows and columns of the image."""
        shift = np.array([[1, 0, box[0].start], [0, 1, box[1].start], [0, 0, 1]])
        shape = box[0].stop - box[0].start, box[1].stop - box[1].start
        return Resampler(np.linalg.inv(self.to_image(image_pixel_mm)) @ shift, self.shape, shape)


class Resampler:
    """One affine, bilinear resampling, as a sparse matrix that serves every slice and frame. Beyond the source is 0.

    The (3, 3) matrix `to_source` takes an output (row, column, 1) to the source's. Where the output is much coarser
    than the source, each pixel averages several samples, so that noise and fine detail do not alias.
    """

    def __init__(self, to_source: Array, source_shape: tuple[int, ...], shape: tuple[int, int]) -> None:
        self.shape, to_source = shape, np.round(to_source * _MATRIX_PRECISION) / _MATRIX_PRECISION
        self._box = _footprint(to_source, shape, source_shape)
        height, width = (extent.stop - extent.start for extent in self._box)
        taps = max(1, round(float(np.linalg.norm(to_source[:2, :2], axis=0).max())))
        offsets = (np.arange(taps) + 0.5) / taps - 0.5
        rows = (np.arange(shape[0])[:, None, None, None] + offsets[:, None]).astype(np.float32)
        columns = (np.arange(shape[1])[None, :, None, None] + offsets).astype(np.float32)
        (y_index, y_weight), (x_index, x_weight) = (
            _linear_taps(a * rows + b * columns + c, extent)
            for (a, b, c), extent in zip(to_source[:2].tolist(), self._box, strict=True)
        )
        index = np.stack([y * width + x for y in y_index for x in x_index], -1).ravel()
        weight = np.stack([y * x / taps**2 for y in y_weight for x in x_weight], -1).ravel()
        starts = np.arange(0, index.size + 1, 4 * taps**2, dtype=np.int32)
        self._matrix = sparse.csr_array((weight, index, starts), shape=(shape[0] * shape[1], height * width))
        self.coverage: Array = (self._matrix @ np.ones(height * width, np.float32)).reshape(shape)
        """The share of each output pixel that lies within the source."""

    def __call__(self, images: Array) -> Array:
        """Give (..., row, column) images resampled, as (..., *shape) float32."""
        flat = images[..., *self._box]
        flat = flat.reshape(-1, *flat.shape[-2:])
        result = np.empty((len(flat), self._matrix.shape[0]), np.float32)
        for start in range(0, len(flat), _IMAGES_AT_A_TIME):
            batch = slice(start, start + _IMAGES_AT_A_TIME)
            by_pixel = np.ascontiguousarray(flat[batch].transpose(1, 2, 0), np.float32)
            result[batch] = (self._matrix @ by_pixel.reshape(self._matrix.shape[1], -1)).T
        return result.reshape(*images.shape[:-2], *self.shape)


def _linear_taps(position: Array, extent: slice) -> tuple[list[Array], list[Array]]:
    """Give the two neighbours of each position within `extent`, and their weights."""
    position = position - extent.start
    length = extent.stop - extent.start
    low = np.floor(position)
    upper = position - low
    inside = np.abs(position - (length - 1) / 2) <= length / 2
    return [(low + step).clip(0, length - 1).astype(np.int32) for step in (0, 1)], [
        (1 - upper) * inside,
        upper * inside,
    ]


def _footprint(to_source: Array, shape: tuple[int, int], source_shape: tuple[int, ...]) -> Box:
    """Give the rows and columns of the source that a grid of `shape` reads."""
    corners = to_source[:2] @ [[-1, -1, shape[0], shape[0]], [-1, shape[1], -1, shape[1]], [1, 1, 1, 1]]
    low = np.floor(corners.min(1)).clip(0, np.subtract(source_shape, 1)).astype(int)
    high = (np.ceil(corners.max(1)) + 1).clip(1, source_shape).astype(int)
    return slice(int(low[0]), int(high[0])), slice(int(low[1]), int(high[1]))
