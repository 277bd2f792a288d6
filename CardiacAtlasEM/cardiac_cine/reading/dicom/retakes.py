"""Judge a slice's acquisitions by their images. No header says that one is mistriggered or misses the heart."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.reading.dicom.acquisitions import Acquisition
from cardiac_cine.reading.dicom.pixel_grid import PixelGrid
from cardiac_cine.reading.thumbnails import thumbnails

_NO_BEAT = 0.3
"""A slice with less than this share of the stack's median motion does not beat. In five clean studies, one
end slice has 0.26, and no other less than 0.46."""
_CLEARLY_MORE = 2.0
"""One acquisition has more motion or stripes than another if it has this many times as much."""
_WIDEST_TAGS = 14
"""The largest distance between tag lines, in pixels. They are usually 5 to 8 mm apart."""
_TAGGED = 0.08
"""The limit for `_stripes`, which is at most 0.06 on the slices of the 99 ACDC subjects and five whole studies."""
_HEART_VARIANCE = 0.25
"""The heart is where the slices vary over time by more than this share of the most."""
_HEART_LEFT_OUT = 0.1
"""A field of view cuts the heart if more than this share of it lies outside."""


class Take(NamedTuple):
    """An acquisition, and its (frame, row, column) images on the stack's grid."""

    acquisition: Acquisition
    images: Array


class Judge:
    """Sets the acquisitions of one slice against a stack's (frame, slice, row, column) voxels."""

    def __init__(self, voxels: Array, grid: PixelGrid) -> None:
        self._voxels, self._grid = voxels, grid

    @cached_property
    def _variances(self) -> Array:
        """The variance over time of each (slice, thumbnail pixel)."""
        return thumbnails(self._voxels).var(axis=0)

    def cuts_heart(self, one: Acquisition) -> bool:
        """Tell whether part of the heart lies outside an acquisition's own field of view."""
        if self._grid.holds(one.first):
            return False
        variance = self._variances.mean(axis=0)
        heart = variance > _HEART_VARIANCE * variance.max()
        outside = 1 - thumbnails(self._grid.resample(one.first, np.ones(one.first.shape, np.uint8)))
        return bool(outside[heart].sum() > _HEART_LEFT_OUT * heart.sum())

    def why_worse(self, this: Take, other: Take) -> str:
        """Say why one take is worse than another of the same slice, to follow the words "the later"; or give ""."""
        if not _changes_smoothly(other.images):
            return ""
        usual_motion = np.sqrt(np.median(self._variances.mean(axis=1)))
        if _motion(this.images) < min(_NO_BEAT * usual_motion, _motion(other.images) / _CLEARLY_MORE):
            return "is blank or does not beat"
        if self.cuts_heart(this.acquisition):
            return "" if self.cuts_heart(other.acquisition) else "leaves out part of the heart"
        is_tagged = _stripes(this.images[0]) > max(_TAGGED, _CLEARLY_MORE * _stripes(other.images[0]))
        return "is tagged" if is_tagged else ""


def _motion(images: Array) -> float:
    """Give the root mean square change of (frame, row, column) images over time, with the noise averaged out."""
    return float(np.sqrt(thumbnails(images).var(axis=0).mean()))


def _changes_smoothly(images: Array) -> bool:
    """Tell a beat from ghosts and noise: each frame is nearer to the next than to the mean of all."""
    pixels = thumbnails(images)
    return bool(np.mean(np.diff(pixels, axis=0) ** 2) < pixels.var(axis=0).mean())


def _stripes(image: Array) -> float:
    """Give the amplitude of a (row, column) image's strongest fine stripes, over twice its mean brightness."""
    rows, columns = image.shape
    spectrum = np.abs(np.fft.rfft2((image - float(image.min())) * np.outer(np.hanning(rows), np.hanning(columns))))
    is_fine = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) > 1 / _WIDEST_TAGS
    return float(spectrum[is_fine].max(initial=0) / spectrum[0, 0]) if spectrum[0, 0] else 0.0
