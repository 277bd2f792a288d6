"""Slices with their contours, as pictures."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import MYOCARDIUM

_MARGIN_MM = 12
"""How much of the image is shown round the heart."""
_BLACK_AND_WHITE = (0.002, 0.995)
"""Quantiles of the intensities round the heart."""
_GAMMA = 0.8
"""Below 1, which lightens the dark myocardium."""
_REPORT_PIXELS = 200
"""The side of one slice's picture."""
_OUTLINE_STEPS = (-2, 1)
"""A pixel is on the outline if one this far away lies outside. The line is then 1.5 pixels wide on average."""
_JPEG = {"format": "JPEG", "quality": 85, "subsampling": 0}
"""A high quality keeps thin lines sharp. JPEG is quick."""


class Painter:
    """Draws square views of the heart, all with one crop and one grey scale. With no image, it fills the labels."""

    def __init__(
        self, segmentation: Segmentation, side: int = _REPORT_PIXELS, grey_range: tuple[float, float] | None = None
    ) -> None:
        image = segmentation.image
        self._labels, self._image, self._side = segmentation.labels, image, side
        self._structures = segmentation.label_set.structures
        pixel_mm = self._labels.geometry.pixel_mm
        box = bounding_box(self._labels.voxels)
        extent = max((axis.stop - axis.start) * mm for axis, mm in zip(box, pixel_mm, strict=True)) + 2 * _MARGIN_MM
        down, along = ((axis.start + axis.stop - 1) / 2 * mm for axis, mm in zip(box, pixel_mm, strict=True))
        self._window = Window((down, along), extent / side, (side, side))
        self._sample = self._window.sampler(self._labels.voxels.shape, pixel_mm)
        self._range = grey_range or np.quantile(
            (image or self._labels).voxels[0][:, *box].astype(float), _BLACK_AND_WHITE
        )

    def frame(self, frame: int, slices: list[int] | slice = slice(None), *, contours: bool = True) -> Array:
        """Give (slice, row, column, 3) pictures of one frame."""
        labels = self._labels.voxels[frame, slices]
        pictures = np.zeros((len(labels), self._side, self._side, 3), np.uint8)
        if self._image:
            low, high = self._range
            grey = (self._sample(self._image.voxels[frame, slices]) - low) / max(high - low, 1e-20)
            pictures[:] = (255 * grey.clip(0, 1) ** _GAMMA).astype(np.uint8)[..., None]
        for structure in reversed(self._structures) if contours else ():
            inside = (
                self._sample(inside_epicardium(labels) if structure.value == MYOCARDIUM else labels == structure.value)
                > 0.5
            )
            if self._image:
                inside &= ~np.all([np.roll(inside, step, axis) for step in _OUTLINE_STEPS for axis in (1, 2)], axis=0)
            pictures[inside] = structure.colour
        return pictures

    def mark(self, picture: Array, points: Array, colour: tuple[int, int, int], size: int = 1) -> None:
        """Put squares of this many pixels on a picture, at complex points of the slice."""
        points = points[np.isfinite(points)]
        places = np.linalg.solve(self._window.to_mm, [points.imag, points.real, np.ones(len(points))])[:2]
        rows, columns = np.rint(places - (size - 1) / 2).astype(int)[..., None] + np.indices((size, size)).reshape(
            2, 1, -1
        )
        inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < self._side)
        picture[rows[inside], columns[inside]] = colour


def data_url(picture: Array) -> str:
    """Encode a (row, column, 3) picture for a page."""
    return "data:image/jpeg;base64," + base64.b64encode(_encoded(picture, _JPEG)).decode()


def _encoded(picture: Array, options: dict[str, Any]) -> bytes:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, **options)
    return content.getvalue()
