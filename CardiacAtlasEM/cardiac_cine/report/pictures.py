"""Slices with their contours, as pictures."""

import base64
import io

import numpy as np
from PIL import Image

from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.structures import MYOCARDIUM
from cardiac_cine.labels.ventricles import inside_epicardium

_MARGIN_MM = 12
_BLACK_AND_WHITE = (0.002, 0.995)
"""Quantiles of the intensities round the heart."""
_GAMMA = 0.8
_WEBP_QUALITY = 88


class Painter:
    """Draws square views of the heart, all with one crop and one grey scale. With no image, it fills the labels."""

    def __init__(self, segmentation: Segmentation, image: Cine | None, side: int = 200) -> None:
        self._labels, self._image, self._side = segmentation.labels, image, side
        self._structures = segmentation.label_set.structures
        pixel_mm = self._labels.geometry.pixel_mm
        box = bounding_box(self._labels.voxels)
        extent = max((axis.stop - axis.start) * mm for axis, mm in zip(box, pixel_mm, strict=True)) + 2 * _MARGIN_MM
        down, along = ((axis.start + axis.stop - 1) / 2 * mm for axis, mm in zip(box, pixel_mm, strict=True))
        self._sample = Window((down, along), extent / side, (side, side)).sampler(self._labels.voxels.shape, pixel_mm)
        self._range = np.quantile((image or self._labels).voxels[0][:, *box].astype(float), _BLACK_AND_WHITE)

    def frame(self, frame: int, slices: list[int] | slice = slice(None)) -> Array:
        """Give (slice, row, column, 3) pictures of one frame."""
        labels = self._labels.voxels[frame, slices]
        pictures = np.zeros((len(labels), self._side, self._side, 3), np.uint8)
        if self._image:
            low, high = self._range
            grey = (self._sample(self._image.voxels[frame, slices]) - low) / max(high - low, 1e-20)
            pictures[:] = (255 * grey.clip(0, 1) ** _GAMMA).astype(np.uint8)[..., None]
        for structure in reversed(self._structures):
            inside = (
                self._sample(inside_epicardium(labels) if structure.value == MYOCARDIUM else labels == structure.value)
                > 0.5
            )
            if self._image:
                inside &= ~np.all([np.roll(inside, step, axis) for step in (-2, 1) for axis in (1, 2)], axis=0)
            pictures[inside] = structure.colour
        return pictures


def data_url(pictures: list[Array], frame_ms: float = 0) -> str:
    """Encode one picture, or several as an animation."""
    first, *others = map(Image.fromarray, pictures)
    content = io.BytesIO()
    first.save(
        content, "WEBP", quality=_WEBP_QUALITY, method=1, save_all=True, append_images=others, duration=round(frame_ms)
    )
    return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()
