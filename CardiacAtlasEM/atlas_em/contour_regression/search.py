"""Try many poses on two frames, then follow the best through every frame."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from atlas_em.contour_regression.cascade import PIXEL_MM, REACH, Hypotheses, Slices, advance, features, predict
from atlas_em.contour_regression.outline import ANGLE, CENTRE, HAS_LV, HAS_RV, RADII, boundaries, mirror
from atlas_em.contour_regression.rings import ring_centres
from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import QualityWarning, no_heart
from cardiac_cine.imaging.window import Window
from cardiac_cine.motion.phases import distant_frames
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.archive import Archive

CANDIDATES = 4
TURNS = 8
LEAST_QUALITY = 0.36
LEAST_QUALITY_OFF_AXIS = 0.57
"""Where the file's orientation speaks against a short axis. A vessel in a long-axis view can pass for an LV."""
EARLY_STEPS = 3
"""After this many steps, only the most promising poses go on."""
_KEPT = 16
_RING_WEIGHT = 0.25
_SIDE = 144


@dataclass(frozen=True, eq=False)
class Finder:
    """What is learned about outlines.

    Attributes
    ----------
    start
        (SIZE,) the mean outline.
    steps
        (step, feature, SIZE) weights from features to a change of outline.
    judges
        (2, feature) weights from features to an outline's overlap with the truth: early, and at the end.
    """

    start: Array
    steps: Array
    judges: Array

    def to_arrays(self) -> dict[str, Array]:
        """Give the arrays to store. The steps take 8 bits a weight, with a scale for each row and column."""
        by_output = self.steps.std(1, keepdims=True) + 1e-12
        by_feature = np.abs(self.steps / by_output).max(2, keepdims=True) / 127 + 1e-12
        steps = np.rint(self.steps / by_output / by_feature).astype(np.int8)
        return {
            "start": self.start,
            "steps": steps,
            "by_output": by_output,
            "by_feature": by_feature,
            "judges": self.judges,
        }

    @classmethod
    def from_arrays(cls, arrays: Archive) -> "Finder":
        """Undo `to_arrays`."""
        return cls(arrays["start"], arrays["steps"] * arrays["by_output"] * arrays["by_feature"], arrays["judges"])


@dataclass(frozen=True, eq=False)
class Heart:
    """(frame, slice, SIZE) outlines in mm, and how well they are expected to fit, from 0 to 1."""

    outlines: Array
    quality: float

    @property
    def warnings(self) -> tuple[QualityWarning, ...]:
        """What the user should know of a fit that only just passed."""
        message = f"The atlas fits this image poorly ({self.quality:.2f}). Check every slice."
        return (QualityWarning("poor_fit", message),) if self.quality < 0.5 else ()


def find_heart(cine: Cine, finder: Finder, *, near_mm: Array | None = None, progress: Progress = silent) -> Heart:
    """Outline the ventricles on every frame, or refuse an image that shows none.

    Parameters
    ----------
    near_mm
        A point in the LV, down the rows and along the columns, in place of the search for rings.
    """
    progress(0, "Finding the heart")
    pixel_mm = cine.geometry.pixel_mm
    pair = cine.voxels[distant_frames(cine.voxels)].astype(np.float32)
    mean = pair.mean()
    pair -= mean
    window = Window.covering(pair.shape, pixel_mm, PIXEL_MM)
    slices = Slices.of(window.sample(pair, pixel_mm), window, cine.geometry.slice_mm)
    centres, rings = ring_centres(pair, pixel_mm, CANDIDATES) if near_mm is None else (near_mm[None], np.ones(1))
    guesses = descend(slices, poses(finder.start, centres, pair.shape[:2]), finder, range(EARLY_STEPS))
    odds = _RING_WEIGHT * rings.repeat(4 * TURNS) + _likely(guesses, cine)
    kept = np.argsort(-_judge(slices, guesses, finder.judges[0]) - odds, kind="stable")[:_KEPT]
    guesses = descend(slices, guesses[kept], finder, range(EARLY_STEPS, len(REACH)))
    mirrored = replace(guesses, outlines=mirror(guesses.outlines), handedness=-guesses.handedness)
    quality = (_judge(slices, guesses, finder.judges[1]) + _judge(slices, mirrored, finder.judges[1])) / 2
    best = guesses[np.argmax(quality + odds[kept], keepdims=True)]

    progress(0.4, "Following the heart")
    guesses = _restarts(best, finder.start, len(cine.voxels))
    down, along = guesses.outlines[..., CENTRE].mean((0, 1, 2)) + 15 * best.axes()[0, 0]
    window = Window((float(down), float(along)), PIXEL_MM, (_SIDE, _SIDE))
    sampler = window.sampler(pair.shape, pixel_mm)
    slices = Slices.of(sampler(cine.voxels) - mean * sampler.coverage, window, cine.geometry.slice_mm)
    for step in range(len(REACH)):
        progress(0.5 + 0.5 * step / len(REACH), "Following the heart")
        guesses = descend(slices, guesses, finder, range(step, step + 1))
        if cine.is_cycle:
            sigma = len(cine.voxels) / 30
            guesses = replace(guesses, outlines=ndimage.gaussian_filter1d(guesses.outlines, sigma, 1, mode="wrap"))
    outlines = np.where(guesses.handedness[:, None, None, None] < 0, mirror(guesses.outlines), guesses.outlines)
    outlines[..., RADII] *= guesses.scale[:, None, None, None]
    expected = predict(features(slices, guesses, 1.0), finder.judges[1]).mean(0)
    outlines = outlines.mean(0)
    outlines[..., HAS_LV] -= _doubt(outlines, expected)
    if cine.is_cycle:
        outlines[..., HAS_LV] = ndimage.gaussian_filter1d(outlines[..., HAS_LV], len(outlines) / 20, 0, mode="wrap")
    has_lv = best_run(outlines[..., HAS_LV])
    outlines[..., [HAS_LV, HAS_RV]] = np.where(np.stack([has_lv, best_run(outlines[..., HAS_RV]) & has_lv], -1), 1, -1)
    quality = (quality.max() + _best_slices(expected.mean(0), slices)) / 2
    if not (quality >= (LEAST_QUALITY_OFF_AXIS if cine.geometry.is_off_axis else LEAST_QUALITY) and has_lv.any()):
        raise no_heart()
    return Heart(outlines, float(quality))


def best_run(scores: Array) -> Array:
    """Mark, along the last axis, the unbroken run whose scores have the largest positive sum."""
    sums = np.concatenate([np.zeros_like(scores[..., :1]), scores.cumsum(-1)], -1)
    gains = np.triu(sums[..., None, :] - sums[..., :, None])
    start, stop = np.divmod(gains.reshape(*scores.shape[:-1], -1).argmax(-1), sums.shape[-1])
    index = np.arange(scores.shape[-1])
    return (index >= start[..., None]) & (index < stop[..., None])


def poses(start: Array, centres: Array, stack: tuple[int, ...]) -> Hypotheses:
    """Place the mean outline at each centre of (frame, slice) images, in every turn, contrast and handedness."""
    centre, turn, polarity, handedness = np.array(list(product(range(len(centres)), range(TURNS), (1, -1), (1, -1)))).T
    outlines = np.tile(start, (len(centre), *stack, 1))
    outlines[..., CENTRE] = centres[centre, None, None]
    outlines[..., ANGLE] = turn[:, None, None] * 2 * np.pi / TURNS
    return Hypotheses(outlines, *np.array([polarity, handedness, np.ones(len(centre))], np.float32))


def descend(slices: Slices, guesses: Hypotheses, finder: Finder, steps: range) -> Hypotheses:
    """Take the given steps of the descent."""
    for step in steps:
        guesses = advance(guesses, predict(features(slices, guesses, REACH[step]), finder.steps[step]))
    return guesses


def _judge(slices: Slices, guesses: Hypotheses, judge: Array) -> Array:
    """Give each guess's expected overlap with the truth."""
    return _best_slices(predict(features(slices, guesses, 1.0), judge).mean(1), slices)


def _best_slices(scores: Array, slices: Slices) -> Array:
    """Average (..., slice) scores over the better half, or the best 60 mm: a stack may reach far beyond the heart."""
    count = min((scores.shape[-1] + 1) // 2, round(60 / slices.slice_mm))
    return np.sort(scores)[..., -max(count, 1) :].mean(-1)


def _doubt(outlines: Array, expected: Array) -> Array:
    """Count against a slice its low expected overlap, and a girth far beyond that of the convincing slices.

    Training stacks hold few slices past the base, so the steps alone too readily outline the atria.
    """
    girth = boundaries(outlines)[..., 1, :].mean(-1)
    convincing = (girth * (expected >= expected.max(1, keepdims=True) - 0.15)).max(1, keepdims=True)
    return 0.45 - expected + 5 * (girth / convincing.clip(1) - 1.2).clip(0)


def _likely(guesses: Hypotheses, cine: Cine) -> Array:
    """Favour an RV to the patient's right and front, where that is known. It settles ties and overrules nothing."""
    if not cine.geometry.oriented:
        return np.zeros(len(guesses.scale))
    to_rv = guesses.axes()[:, 0] / cine.geometry.pixel_mm @ cine.geometry.ijk_to_lps[:3, 1::-1].T
    return 0.03 * to_rv @ np.array([-0.7, -0.7, 0])


def _restarts(best: Hypotheses, start: Array, frames: int) -> Hypotheses:
    """Start every frame afresh at the best guess's place, turn and size, with either handedness."""
    found = best.outlines[0]
    weight = found[..., HAS_LV].clip(0.02, 1)
    size = np.average(boundaries(found)[..., 1, :].mean(-1), weights=weight) / boundaries(start)[1].mean()
    scales = np.float32(size**0.7) * np.array([0.93, 0.93, 1.07, 1.07], np.float32)
    outlines = np.tile(start, (len(scales), frames, found.shape[1], 1))
    centre = np.average(found[..., CENTRE].reshape(-1, 2), 0, weight.ravel())
    outlines[..., CENTRE] = centre + (weight[..., None] * (found[..., CENTRE] - centre)).mean(0)
    outlines[..., ANGLE] = found[0, 0, ANGLE]
    return Hypotheses(outlines, best.polarity.repeat(len(scales)), np.array([1, -1, 1, -1], np.float32), scales)
