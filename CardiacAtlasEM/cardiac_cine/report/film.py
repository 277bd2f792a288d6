"""One view as the report and the movie show it: its images round the heart, and what is drawn on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import Box, bounding_box
from cardiac_cine.measuring import Measurements
from cardiac_cine.report.overlays import Overlay, overlays_of
from cardiac_cine.report.pictures import grey_levels, grey_range_of
from cardiac_cine.result import Segmentation

_MARGIN = 0.15
"""How much of the image is shown on each side of the heart, as a share of the heart's width."""
_USUAL_BEAT_MS, _PHASE_MS = 1000, 700
"""How long a beat plays where it has no times; and how long each frame of an ED/ES pair stays."""


@dataclass(frozen=True, eq=False)
class Film:
    """A view, the `box` of its pixels that is shown, and the intensities that are black and white."""

    view: Segmentation
    box: Box
    grey_range: tuple[float, float]
    overlays: list[Overlay]

    @classmethod
    def of(cls, view: Segmentation, measurements: Measurements) -> "Film":
        """Frame a view's heart in a square, as far as the image reaches."""
        heart, pixel_mm = bounding_box(view.labels.voxels), view.labels.geometry.pixel_mm
        side_mm = (1 + 2 * _MARGIN) * max((a.stop - a.start) * mm for a, mm in zip(heart, pixel_mm, strict=True))
        box = []
        for axis, mm, size in zip(heart, pixel_mm, view.labels.voxels.shape[2:], strict=True):
            length = min(round(side_mm / mm), size)
            start = min(max((axis.start + axis.stop - length) // 2, 0), size - length)
            box.append(slice(start, start + length))
        return cls(view, (box[0], box[1]), grey_range_of(view, heart), overlays_of(view, measurements))

    @property
    def title(self) -> str:
        """The view's name, such as "Four-chamber"."""
        return "Short-axis" if self.view.is_stack else self.view.view.words.capitalize()

    @cached_property
    def corner_mm(self) -> complex:
        """The top left corner of the box."""
        return self._in_mm(*(axis.start - 0.5 for axis in self.box))

    @cached_property
    def size_mm(self) -> complex:
        """The box's width, and as the imaginary part its height."""
        return self._in_mm(*(axis.stop - axis.start for axis in self.box))

    @property
    def frame_ms(self) -> float:
        """How long each frame is on show while it plays."""
        labels = self.view.labels
        if not labels.cycle.is_film:
            return _PHASE_MS
        return labels.frame_ms or _USUAL_BEAT_MS / labels.cycle.seen_beat_frames

    @property
    def labelled_slices(self) -> list[int]:
        """The slices that hold any label; or all, if none does."""
        is_labelled = self.view.cropped.any((0, 2, 3))
        return np.flatnonzero(is_labelled | ~is_labelled.any()).tolist()

    def greys(self, frames: int | slice, index: int) -> Array:
        """Give a slice's box as (..., row, column) grey levels from 0 to 255. Without an image, they are black."""
        if self.view.image is None:
            return np.zeros_like(self.view.labels.voxels[frames, index, *self.box], np.uint8)
        return grey_levels(self.view.image.voxels[frames, index, *self.box], self.grey_range)

    def _in_mm(self, rows: float, columns: float) -> complex:
        row_mm, column_mm = self.view.labels.geometry.pixel_mm
        return complex(columns * column_mm, rows * row_mm)
