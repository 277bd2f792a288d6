"""Checks of the images themselves, where the heart was found: defects that leave the contours looking plausible."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import QualityWarning, listed
from cardiac_cine.imaging.beating import is_still, lively_motion, motion
from cardiac_cine.imaging.masks import grown
from cardiac_cine.labels.ventricles import BRIGHTEST_WALL, between_ends, inside_epicardium
from cardiac_cine.structures import LV, MYOCARDIUM

# Each limit lies between what clean studies give and what their spoilt copies do. The benchmark `checks` counts both.
_LARGE_SLICE = 0.35
"""Only slices with this share of the largest cavity are checked: the apex is all partial volume, and may not move."""
_SATURATED_SHARE = 0.25
_BLOOD_QUANTILE, _WALL_QUANTILE = 0.75, 0.3
"""These quantiles give each tissue's own signal, though the cavity holds some muscle and the wall some blood."""
_VOID_SIGNAL = 0.3
"""A void has less than this share of the wall's signal."""
_VOID_CONTRAST_IN_CAVITY, _VOID_CONTRAST_IN_WALL = 0.15, 0.25
"""It is also darker than the wall by this share of the wall's contrast with blood. So a nearly black wall is none."""
_INNER_WALL_PIXELS = 2
"""The wall is searched only this far from the cavity: lung that its contour takes in is as black as a void."""
_VOID_SHARE = 0.03
"""A void is larger than this share of its slice's cavity."""
_SECTORS = 16
_UNEVEN_WALL = 0.07
"""Of `_unevenness` in the median image of ED and ES. In acdc/training the median is 0.02, and the most is 0.055."""


def is_blank(images: Array) -> Array:
    """Mark the (..., row, column) images that have one value all over."""
    sample = images[..., :: max(images.shape[-2] // 2, 1), :]
    blank = np.array((sample == images[..., :1, :1]).all((-2, -1)))  # a few rows clear most images
    blank[blank] = np.ptp(images[blank], axis=(-2, -1)) == 0
    return blank


def image_warnings(images: Array, labels: Array, cycle: Cycle) -> Iterator[QualityWarning]:
    """Check the (frame, slice, row, column) images of a box round the heart, given the ventricles' labels in it."""
    cavities = np.count_nonzero(labels == LV, (2, 3))
    yield from _blank_ends(images, np.count_nonzero(inside_epicardium(labels), (2, 3)) > 0)
    frame = int(cavities.sum(1).argmax())
    is_large = (cavities >= np.maximum(_LARGE_SLICE * cavities.max(1, keepdims=True), 1)) & ~is_blank(images)
    if not len(large := np.flatnonzero(is_large[frame])):
        return
    if cycle.is_film:
        yield from still_slices(images[:, large], inside_epicardium(labels[frame, large]), large)
    if (images[frame][labels[frame] == LV] == images[frame].max()).mean() > _SATURATED_SHARE:
        message = "The images are saturated: the blood is cut off at white. Export them with their full grey scale."
        yield QualityWarning("saturation", message, frame)
    else:
        extremes = sorted({frame, int(cavities.sum(1).argmin())})
        places = np.array([(f, s) for f in extremes for s in np.flatnonzero(is_large[f])])
        yield from _artefacts(images[*places.T].astype(np.float32), labels[*places.T], places, frame)


def _blank_ends(images: Array, has_lv: Array) -> Iterator[QualityWarning]:
    """Check that no blank slice lies where the LV might go on. One within the LV is filled, and flagged there."""
    beside = ndimage.binary_dilation(has_lv, axes=(1,)) & ~between_ends(has_lv)
    if len(blank := np.flatnonzero((beside & is_blank(images)).mean(0) > 0.5)):
        message = "A slice at the end of the LV is blank, so volumes may be too low."
        yield QualityWarning("failed_slice", message, slice=int(blank[0]))


def still_slices(images: Array, inside: Array, slices: Array) -> Iterator[QualityWarning]:
    """Check that the LV moves in every slice. A missed trigger gives the mean of the cycle on every frame."""
    motions = [motion(film[:, region]) for film, region in zip(images.swapaxes(0, 1), inside, strict=True)]
    if len(still := slices[[is_still(one, lively_motion(motions)) for one in motions]]):
        message = (
            f"The heart does not beat in {listed('slice', still)}, as after a missed trigger. "
            "The ejection fraction is too low."
        )
        yield QualityWarning("still_slice", message, slice=int(still[0]))


def _artefacts(images: Array, labels: Array, places: Array, ed: int) -> Iterator[QualityWarning]:
    """Check that the tissues have their own intensities all over: the wall is even, and nothing in the LV is black.

    `places` gives the (frame, slice) of each (row, column) image. Only bright-blood images are checked.
    """
    images = ndimage.uniform_filter(images - min(images.min(), 0), 2, axes=(1, 2))
    cavities, walls = labels == LV, labels == MYOCARDIUM
    blood = np.array([np.quantile(one[cavity], _BLOOD_QUANTILE) for one, cavity in zip(images, cavities, strict=True)])
    usable = (blood > 0) & walls.any((1, 2))
    signals = images[usable] / blood[usable, None, None]
    cavities, walls, places = cavities[usable], walls[usable], places[usable]
    at_ed = places[:, 0] == ed  # at ES, a void or the papillary muscles may leave no blood to be seen
    wall_signals = signals[at_ed][walls[at_ed]]
    if not len(wall_signals) or np.median(wall_signals) > BRIGHTEST_WALL:
        return
    is_void = _void(signals, cavities, walls, np.quantile(wall_signals, _WALL_QUANTILE))
    voids = np.where(at_ed, is_void.sum((1, 2)) / cavities.sum((1, 2)), 0)
    unevenness = np.array([_unevenness(*one) for one in zip(signals, cavities, walls, strict=True)])
    if voids.max() > _VOID_SHARE:
        message = "A signal void lies across the LV, so its contours there are a guess."
        yield QualityWarning("artefact", message, *places[voids.argmax()].tolist())
    elif np.median(unevenness) > _UNEVEN_WALL:
        message = "Part of the wall is too bright, as from fold-over or another artefact. Check its contours."
        yield QualityWarning("artefact", message, *places[unevenness.argmax()].tolist())


def _void(signals: Array, cavities: Array, walls: Array, wall_signal: float) -> Array:
    """Mark what is too dark for any tissue of the LV, in (image, row, column) signals in which blood is 1."""
    inner_walls = grown(cavities, _INNER_WALL_PIXELS) & ~grown(~(cavities | walls))
    darkness = (wall_signal - signals) / (1 - wall_signal)
    is_dark = np.where(cavities, darkness > _VOID_CONTRAST_IN_CAVITY, inner_walls & (darkness > _VOID_CONTRAST_IN_WALL))
    return is_dark & (signals < _VOID_SIGNAL * wall_signal)


def _unevenness(signal: Array, cavity: Array, wall: Array) -> float:
    """Give the deviation of the wall's signal round the LV, in a (row, column) image in which blood is 1.

    Each sector counts by its median, which passes over noise and the wall's blurred borders. The coil's shading rises
    and falls once round the wall, and is taken out.
    """
    down, along = (np.argwhere(wall) - np.argwhere(cavity).mean(0)).T
    sectors = np.floor(np.arctan2(down, along) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    values, present = signal[wall], np.unique(sectors)
    medians = ndimage.median(values, sectors, present)
    angles = present * 2 * np.pi / _SECTORS
    shading = np.c_[np.ones(len(angles)), np.cos(angles), np.sin(angles)]
    return float((medians - shading @ np.linalg.lstsq(shading, medians)[0]).std())
