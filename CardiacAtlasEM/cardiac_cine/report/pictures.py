"""Slices with their contours, as pictures."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import Box, bounding_box
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.ventricles import enclosed
from cardiac_cine.result import Segmentation

_MARGIN_MM = 12
"""How much of the image is shown round the heart."""
_BLACK_AND_WHITE = (0.002, 0.995)
"""Quantiles of the intensities round the heart."""
_GAMMA = 0.8
"""Below 1, which lightens the dark myocardium."""
_OUTLINE_STEPS = (-2, 1)
"""A pixel is on the outline if one this far away lies outside. The line is then 1.5 pixels wide on average."""


class Painter:
    """Draws square views of the heart, all with one crop and one grey scale, `side` pixels wide.

    With no image, it fills the labels.
    """

    def __init__(self, segmentation: Segmentation, side: int, grey_range: tuple[float, float] | None = None) -> None:
        image = segmentation.image
        self._labels, self._image, self._side = segmentation.labels, image, side
        self._structures = segmentation.label_set.structures
        pixel_mm = self._labels.geometry.pixel_mm
        box = bounding_box(self._labels.voxels)
        extent = max((axis.stop - axis.start) * mm for axis, mm in zip(box, pixel_mm, strict=True)) + 2 * _MARGIN_MM
        down, along = ((axis.start + axis.stop - 1) / 2 * mm for axis, mm in zip(box, pixel_mm, strict=True))
        self._window = Window((down, along), extent / side, (side, side))
        self._sample = self._window.sampler(self._labels.voxels.shape, pixel_mm)
        self._range = grey_range or grey_range_of(segmentation, box)

    def frame(self, frame: int, slices: list[int] | slice = slice(None)) -> Array:
        """Give (slice, row, column, 3) pictures of one frame."""
        labels = self._labels.voxels[frame, slices]
        pictures = np.zeros((len(labels), self._side, self._side, 3), np.uint8)
        if self._image:
            pictures[:] = grey_levels(self._sample(self._image.voxels[frame, slices]), self._range)[..., None]
        for structure in reversed(self._structures):
            inside = self._sample(enclosed(labels, structure)) > 0.5
            if self._image:
                inside &= ~np.all([np.roll(inside, step, axis) for step in _OUTLINE_STEPS for axis in (1, 2)], axis=0)
            pictures[inside] = structure.colour
        return pictures


def grey_range_of(segmentation: Segmentation, box: Box) -> tuple[float, float]:
    """Give the intensities that are shown as black and as white, from a box round the heart."""
    voxels = (segmentation.image or segmentation.labels).voxels[0][:, *box]
    low, high = np.quantile(voxels.astype(float), _BLACK_AND_WHITE).tolist()
    return low, high


def grey_levels(intensities: Array, grey_range: tuple[float, float]) -> Array:
    """Turn intensities of any shape into grey levels from 0 to 255."""
    low, high = map(float, grey_range)
    shares = (intensities.astype(np.float32) - low) / max(high - low, 1e-20)
    return (255 * shares.clip(0, 1) ** _GAMMA).astype(np.uint8)
