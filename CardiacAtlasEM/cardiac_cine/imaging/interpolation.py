"""Bilinear interpolation at scattered points of many images, with its derivatives."""

import math

import numpy as np

from cardiac_cine.cine import Array

_LAST_PIXEL_INSET = 1.001
"""Points are kept just short of the last row and column, so that each has a neighbour on both sides."""


class Bilinear:
    """Points in (..., row, column) images of a given shape. Beyond an edge, the edge repeats.

    `index` names each point's image, counting through the leading axes, and broadcasts against `rows`
    and `columns`, which are in pixels. Values come back in that broadcast shape.
    """

    def __init__(self, shape: tuple[int, ...], index: Array, rows: Array, columns: Array) -> None:
        self._shape = shape
        height, self._width = shape[-2:]
        self._down, self._along = (
            rows.clip(0, height - _LAST_PIXEL_INSET),
            columns.clip(0, self._width - _LAST_PIXEL_INSET),
        )
        top, left = np.floor(self._down), np.floor(self._along)
        self._down -= top
        self._along -= left
        self._corner = (top * self._width + left).astype(np.intp) + index * (height * self._width)

    def _corners(self, images: Array) -> list[Array]:
        flat = images.reshape(-1)
        return [flat[offset:].take(self._corner) for offset in (0, 1, self._width, self._width + 1)]

    def read(self, images: Array) -> Array:
        """Give the values at the points."""
        upper, upper_right, lower, lower_right = self._corners(images)
        upper += self._along * (upper_right - upper)
        lower += self._along * (lower_right - lower)
        upper += self._down * (lower - upper)
        return upper

    def read_with_slopes(self, images: Array) -> tuple[Array, Array, Array]:
        """Give the values, and their derivatives down the rows and along the columns, per pixel."""
        upper, upper_slope, lower, lower_slope = self._corners(images)
        upper_slope -= upper
        lower_slope -= lower
        upper += self._along * upper_slope
        down = lower + self._along * lower_slope - upper
        return upper + self._down * down, down, upper_slope + self._down * (lower_slope - upper_slope)

    def spread(self, values: Array) -> Array:
        """Give the images that are the adjoint of `read`: each value shared among its four pixels."""
        images = np.zeros(math.prod(self._shape), values.dtype)
        lower = values * self._down
        for offset, part in ((0, values - lower), (self._width, lower)):
            right = part * self._along
            np.add.at(images[offset:], self._corner, part - right)
            np.add.at(images[offset + 1 :], self._corner, right)
        return images.reshape(self._shape)
