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
_SMOOTH, _ERRATIC = 1.0, 1.7
"""Limits for `_roughness`. In five clean studies it is typically 0.3, and at most 1.4."""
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
        if _roughness(other.images) >= _SMOOTH:
            return ""
        motion, other_motion = _motion(this.images), _motion(other.images)
        # The other take sets the measure where most of the stack's slices are as still as this one.
        usual_motion = max(np.sqrt(np.median(self._variances.mean(axis=1))), other_motion / _CLEARLY_MORE)
        if motion < min(_NO_BEAT * usual_motion, other_motion / _CLEARLY_MORE):
            return "is blank or does not beat"
        if _roughness(this.images) > _ERRATIC:
            return "changes erratically from frame to frame"
        if self.cuts_heart(this.acquisition):
            return "" if self.cuts_heart(other.acquisition) else "leaves out part of the heart"
        is_tagged = _stripes(this.images[0]) > max(_TAGGED, _CLEARLY_MORE * _stripes(other.images[0]))
        return "is tagged" if is_tagged else ""


def _motion(images: Array) -> float:
    """Give the root mean square change of (frame, row, column) images over time, with the noise averaged out."""
    return float(np.sqrt(thumbnails(images).var(axis=0).mean()))


def _roughness(images: Array) -> float:
    """Give the mean squared step between frames over their variance. It is 2 for noise, and taken as 2 for a still."""
    pixels = thumbnails(images)
    variance = pixels.var(axis=0).mean()
    return float(np.mean(np.diff(pixels, axis=0) ** 2) / variance) if variance else 2.0


def _stripes(image: Array) -> float:
    """Give the amplitude of a (row, column) image's strongest fine stripes, over twice its mean brightness."""
    rows, columns = image.shape
    spectrum = np.abs(np.fft.rfft2((image - float(image.min())) * np.outer(np.hanning(rows), np.hanning(columns))))
    is_fine = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) > 1 / _WIDEST_TAGS
    return float(spectrum[is_fine].max(initial=0) / spectrum[0, 0]) if spectrum[0, 0] else 0.0
