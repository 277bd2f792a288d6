"""Tell from the images whether a volume's axes are what its header claims.

Two things part time from space. From frame to frame the chest round the heart stays as it is, while from slice to slice
everything changes. And frames come back to where they started, while slices only move on.

The limits come from the 99 ACDC subjects, five whole studies and seven long-axis cines, each whole and cropped to the
heart. They lie well clear of those: a doubtful volume is let through.
"""

import numpy as np

from cardiac_cine.cine import FEWEST_STACK_SLICES, Array, Cine
from cardiac_cine.cycle import FEWEST_CYCLE_FRAMES
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.reading.likeness import (
    background_change,
    background_difference,
    closest_return,
    holds_for_most,
    normalised,
    pair_distances,
    period,
)
from cardiac_cine.reading.order import FEWEST_TO_ORDER, is_shuffled, order_warnings
from cardiac_cine.reading.synchrony import frames_in_step, shifted_slices
from cardiac_cine.reading.thumbnails import thumbnails

_SMALLEST_SIDE = 24
"""Smaller images, in pixels, show too little to judge."""
_MOST_LABEL_VALUES, _LABEL_STRIDE = 16, 4
"""An image with so few values, on every fourth row and column, is labels."""
_LEAST_SMOOTHNESS = 0.4
"""The correlation of neighbouring thumbnail pixels, below which an image is noise and not anatomy."""
_SAMPLED = 5
"""How many slices, or frames, are looked at along the other axis."""

_STILL, _NEARLY_STILL = 0.04, 0.08
"""Background changes, as shares of the mean brightness. Over a cycle it is at most 0.02, or 0.07 in a cropped image;
through a stack, at least 0.10."""
_SCRAMBLED, _SWAPPED = 0.7, 2.0
"""The frames' background change over the slices', from which both axes hold slices, or only the frames do."""
_FEWEST_TO_COMPARE = 5
"""Fewer slices are too alike to set the frames against."""
_NARROWEST_CHEST_MM = 180.0
"""A narrower field is cropped to the heart, so all of it may move. Its frames are judged only against its slices."""
_RETURNS, _CLEARLY_RETURNS = 0.7, 0.45
"""Limits for `closest_return`, which is at most 0.33 over a cycle and at least 0.77 through a whole-field stack."""
_SAME_SLICE = 0.35
"""Two frames of a slice differ in background by less than this share of what two neighbouring slices do."""
_MANY_STEPS = 0.3
"""The share of a stack's steps that stay in one slice if it holds about every second slice twice."""
_BETWEEN = 0.75
"""An image that differs from a slice by less than this share of the step between slices lies nearer than the next."""
_MOST_THICK_SLICES, _LONGEST_STACK = 40, 3.0
"""No stack has more slices than this and is also so many times longer than its field of view is wide."""
_MOST_VIEWS, _NEIGHBOURS_MM, _UNLIKE = 4, 12.0, 0.45
"""Up to four slices, at most 12 mm apart, are different views if they differ by this much (`pair_distances`). Real
neighbours differ by at most 0.37, and two long-axis views of one heart by 0.41 to 0.87."""

_REMEDY = "Convert the study again, as slices by frames, or give its DICOM files."


def check_axes(cine: Cine, *, is_in_step: bool = False) -> tuple[QualityWarning, ...]:
    """Return the warnings of slices or frames out of order or out of step. Refuse a mix-up of time and space.

    Labels, noise and very small images pass unjudged. `is_in_step` says that the caller has seen to the slices' timing.
    """
    voxels = cine.voxels
    frames, slices = voxels.shape[:2]
    shortest_side = min(voxels.shape[2:])
    if shortest_side <= _MOST_THICK_SLICES < slices and slices > 2 * shortest_side:
        raise CineError(
            f"The image's axes are in the wrong order: it has {slices} slices of {voxels.shape[3]} x {voxels.shape[2]} "
            "pixels. Save it with its columns first, then rows, slices and frames."
        )
    if frames * slices < FEWEST_CYCLE_FRAMES or not _shows_anatomy(voxels):
        return ()
    stacks = [normalised(voxels[frame]) for frame in _spread_over(frames)]
    films = [normalised(voxels[:, index]) for index in _spread_over(slices)]
    stacks, films = ([images for images in group if len(images) > 1] for group in (stacks, films))
    field_mm = max(np.multiply(cine.geometry.pixel_mm, voxels.shape[2:]))
    shows_chest = field_mm > _NARROWEST_CHEST_MM
    too_long = slices > _MOST_THICK_SLICES and slices * cine.geometry.slice_mm > _LONGEST_STACK * field_mm
    has_one_axis = frames == 1 or (slices == 1 and shows_chest)
    if too_long or (has_one_axis and any(map(_holds_slices_and_frames, stacks + films))):
        raise CineError(f"The image holds the frames of all slices one after another, along one axis. {_REMEDY}")
    if frames == 1 and any(map(_is_film, stacks)):
        raise CineError(
            "The image's slices are the frames of one slice: time is stored where depth belongs. If it is a long-axis "
            "cine, name its view (--view). For volumes, give the whole short-axis stack."
        )
    if holds_several_views(cine):
        raise CineError(
            "The image's slices do not resemble each other: they are different views, and no stack. Say which is "
            'which, counting from 0, as in --series "4ch=1.2 2ch=1.1"; or give the short-axis stack.'
        )
    if films:
        _check_frames(films, stacks, shows_chest=shows_chest)
    return (*order_warnings(stacks, films), *(() if is_in_step else _step_warnings(voxels)))


def is_film_along_slices(cine: Cine) -> bool:
    """Tell whether a volume's slices are the frames of one slice, as in a cine that was saved as (x, y, t)."""
    return len(cine.voxels) == 1 and _shows_anatomy(cine.voxels) and _is_film(normalised(cine.voxels[0]))


def holds_several_views(cine: Cine) -> bool:
    """Tell whether a volume's few slices are too unlike to be neighbours, as where each is a long-axis view."""
    if not 1 < cine.voxels.shape[1] <= _MOST_VIEWS or cine.geometry.slice_mm > _NEIGHBOURS_MM:
        return False
    images = normalised(cine.voxels[0]) if _shows_anatomy(cine.voxels) else ()
    return len(images) > 1 and bool(np.median(pair_distances(np.array(images)).diagonal(1)) > _UNLIKE)


def _step_warnings(voxels: Array) -> tuple[QualityWarning, ...]:
    if (frames := frames_in_step(voxels)) is None:
        return ()
    message = (
        "The slices are out of step, as after poor gating or in a real-time scan, so the ejection fraction is too low. "
        "Give the DICOM files, whose slices are brought into step."
    )
    return (QualityWarning("out_of_step", message, slice=shifted_slices(frames)[0]),)


def _check_frames(films: list[Array], stacks: list[Array], *, shows_chest: bool) -> None:
    in_time = np.median([background_change(film) for film in films])
    is_film = len(films[0]) >= FEWEST_CYCLE_FRAMES
    is_scrambled = holds_for_most(_dwells_on_slices, stacks) or (shows_chest and _lie_between(stacks))
    if in_time > _NEARLY_STILL:
        in_depth = np.median([background_change(stack) for stack in stacks]) if stacks else np.inf
        if in_time > _SWAPPED * in_depth:
            raise CineError(f"The image's slices and frames are swapped: its frames step through the slices. {_REMEDY}")
        if stacks and len(stacks[0]) >= _FEWEST_TO_COMPARE:
            is_scrambled |= bool(in_time > _SCRAMBLED * in_depth) and (shows_chest or is_film)
        elif shows_chest and is_film and closest_return(films[0]) > _RETURNS:
            raise CineError(f"The image's frames step through the slices, not through time. {_REMEDY}")
    if is_scrambled:
        raise CineError(f"The image's slices and frames are scrambled: each axis holds some of both. {_REMEDY}")
    if is_shuffled(films):
        raise CineError(f"The image's frames are scrambled: they are not in the order of time. {_REMEDY}")


def are_labels(images: Array) -> bool:
    """Tell whether (..., row, column) images hold so few values that they are labels."""
    return len(np.unique(images[..., ::_LABEL_STRIDE, ::_LABEL_STRIDE])) <= _MOST_LABEL_VALUES


def _spread_over(count: int) -> Array:
    """Return the middles of a few equal parts of a range."""
    return np.unique(((np.arange(_SAMPLED) + 0.5) * count / _SAMPLED).astype(int))


def _shows_anatomy(voxels: Array) -> bool:
    if min(voxels.shape[2:]) < _SMALLEST_SIDE:
        return False
    images = voxels[len(voxels) // 2, _spread_over(voxels.shape[1])]
    if are_labels(images):
        return False
    pixels = thumbnails(images).astype(float)
    pixels -= pixels.mean(1, keepdims=True)
    return bool((pixels[:, 1:] * pixels[:, :-1]).sum() > _LEAST_SMOOTHNESS * (pixels**2).sum())


def _is_film(images: Array) -> bool:
    if len(images) < FEWEST_CYCLE_FRAMES:
        return False
    change = background_change(images)
    return change < _STILL or (change < _NEARLY_STILL and closest_return(images) < _CLEARLY_RETURNS)


def _holds_slices_and_frames(images: Array) -> bool:
    """Tell whether a row of images is several stacks one after another, or several films."""
    if len(images) < 2 * FEWEST_CYCLE_FRAMES or background_change(images) < _NEARLY_STILL:
        return False
    steps = background_difference(images[:-1], images[1:])
    lag = period(pair_distances(images), FEWEST_STACK_SLICES)
    usual_step = np.median(steps)
    if usual_step > _STILL and np.median(background_difference(images[:-lag], images[lag:])) < _SAME_SLICE * usual_step:
        return True
    # Between films, a large step lies between two small ones. Where those are 0, slices were merely repeated.
    beside = np.maximum(steps[:-2], steps[2:])
    jumps = (steps[1:-1] > _STILL) & (beside < _SAME_SLICE * steps[1:-1]) & (beside > 0)
    return bool(jumps.sum() >= max(FEWEST_STACK_SLICES - 1, (steps > _STILL).sum() / 2))


def _dwells_on_slices(stack: Array) -> bool:
    """Tell whether many of a stack's steps lead only to another frame of the same slice. Exact repeats do not count."""
    if len(stack) < FEWEST_TO_ORDER:
        return False
    background, whole = background_difference(stack[:-1], stack[1:]), pair_distances(stack).diagonal(1)
    stays = (background > 0) & (background < _STILL)
    for steps in (background, whole):  # in a negative, the still air round the body counts as background
        stays &= steps < _SAME_SLICE * np.sort(steps)[-FEWEST_STACK_SLICES]
    return bool(stays.mean() > _MANY_STEPS)


def _lie_between(stacks: list[Array]) -> bool:
    """Tell whether one frame's slices lie between another's: alternate slices were taken as frames."""
    if len(stacks) < 2 or len(stacks[0]) != len(stacks[1]) or len(stacks[0]) < _FEWEST_TO_COMPARE:
        return False
    for first, second in (stacks[:2], stacks[1::-1]):
        step, to_same, to_previous = (
            np.median(background_difference(first[1:], others)) for others in (first[:-1], second[1:], second[:-1])
        )
        if to_previous < _BETWEEN * step and to_same > _SAME_SLICE * step:
            return True
    return False
