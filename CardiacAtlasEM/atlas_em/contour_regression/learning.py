"""Learn a finder from labelled subjects, by ridge regression on outlines that were started wrong on purpose."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, ndimage

from atlas_em.contour_regression.cascade import PIXEL_MM, REACH, Hypotheses, Slices, advance, features, predict
from atlas_em.contour_regression.outline import (
    ANGLE,
    CENTRE,
    HAS_LV,
    LEVEL,
    RADII,
    SIZE,
    boundaries,
    mirror,
    rv_angle,
    trace,
)
from atlas_em.contour_regression.rings import ring_centres
from atlas_em.contour_regression.search import CANDIDATES, EARLY_STEPS, Finder, descend, poses
from cardiac_cine.cine import Array
from cardiac_cine.imaging.window import Window
from cardiac_cine.motion.phases import distant_frames
from cardiac_cine.progress import Progress, silent
from cardiac_cine.workflow.dataset import Subject

_VIEWS = 240
"""Altered copies of the subjects, in all."""
_STARTS = 8
_RIDGE = 0.15


@dataclass(eq=False)
class _Case:
    slices: Slices
    truth: Array
    centres: Array
    guesses: Hypotheses


def learn_finder(subjects: Sequence[Subject], *, seed: int = 0, progress: Progress = silent) -> Finder:
    """Learn each step on what the steps before it leave, and then the judges."""
    random = np.random.default_rng(seed)
    truths = [_truth(subject) for subject in subjects]
    every = np.concatenate([truth.reshape(-1, SIZE) for truth in truths])
    start = every[every[:, HAS_LV] > 0].mean(0)
    start = (start + mirror(start)) / 2
    start[: RADII.start], start[LEVEL] = 0, 0
    copies = min(max(1, round(_VIEWS / len(subjects))), 8)
    cases = []
    for number, (subject, truth) in enumerate(zip(subjects, truths, strict=True)):
        progress(0.1 * number / len(subjects), "Learning outlines")
        cases += [_case(subject, truth, start, random, altered=copy > 0) for copy in range(copies)]

    steps, ridge = [], _RIDGE * (80 / len(subjects)) ** 0.5
    for step, reach in enumerate(REACH):
        progress(0.1 + 0.7 * step / len(REACH), "Learning outlines")
        seen = [features(case.slices, case.guesses, reach).astype(np.float16) for case in cases]
        wanted = [_wanted(case) for case in cases]
        held = [
            np.broadcast_to(case.truth[..., HAS_LV] > 0, w.shape[:-1]) for case, w in zip(cases, wanted, strict=True)
        ]
        with_lv = _Moments.of((x[h], y[h]) for x, y, h in zip(seen, wanted, held, strict=True))
        without = _Moments.of((x[~h], y[~h]) for x, y, h in zip(seen, wanted, held, strict=True))
        weights = with_lv.plus(without, 0.1).solve(ridge)
        weights[:, HAS_LV:] = with_lv.plus(without, 1.5).solve(ridge)[:, HAS_LV:]
        steps.append(weights)
        for case, x in zip(cases, seen, strict=True):
            change = predict(x.astype(np.float32), weights)
            # Unseen hearts are left further off than these: hold some starts back, for the next step to learn from.
            change *= np.where(random.random(_STARTS) < 0.35, random.uniform(0, 0.7, _STARTS), 1).reshape(-1, 1, 1, 1)
            case.guesses = advance(case.guesses, change)

    progress(0.8, "Learning outlines")
    finder = Finder(start, np.array(steps), np.empty(0))
    judged = [list(_judged(case, finder, random)) for case in cases]
    judges = [_Moments.of(stage).solve(ridge / 3)[:, 0] for stage in zip(*judged, strict=True)]
    return replace(finder, judges=np.array(judges))


@dataclass(frozen=True, eq=False)
class _Moments:
    """The normal equations of a linear regression whose last feature is 1."""

    gram: Array
    cross: Array

    @classmethod
    def of(cls, batches: Iterable[tuple[Array, Array]]) -> "_Moments":
        inputs, outputs = (np.concatenate(part, dtype=np.float32) for part in zip(*batches, strict=True))
        return cls((inputs.T @ inputs).astype(float), (inputs.T @ outputs).astype(float))

    def plus(self, other: "_Moments", weight: float) -> "_Moments":
        return _Moments(self.gram + weight * other.gram, self.cross + weight * other.cross)

    def solve(self, ridge: float) -> Array:
        """Solve with a penalty on each weight in proportion to its feature's variance."""
        count = self.gram[-1, -1]
        variance = self.gram.diagonal() / count - (self.gram[-1] / count) ** 2
        penalty = np.diag(count * ridge * (variance + 1e-3))
        weights: Array = linalg.solve(self.gram + penalty, self.cross, assume_a="sym")
        return weights.astype(np.float32)


def _pair(subject: Subject) -> list[int]:
    frames = subject.labelled_frames
    return [frames[index] for index in distant_frames(subject.cine.voxels[frames])]


def _truth(subject: Subject) -> Array:
    pixel_mm = subject.cine.geometry.pixel_mm
    labels = subject.labels[_pair(subject)]
    angle = rv_angle(labels, pixel_mm)
    return np.array([trace(frame, pixel_mm, angle) for frame in labels])


def _case(subject: Subject, truth: Array, start: Array, random: np.random.Generator, *, altered: bool) -> _Case:
    """Prepare one copy of a subject, with blood bright, and its wrong starts."""
    geometry = subject.cine.geometry
    pair = subject.cine.voxels[_pair(subject)].astype(np.float32)
    pair *= subject.polarity
    pair = (pair - pair.min()) / np.ptp(pair)
    if altered:
        bias = ndimage.zoom(random.normal(0, 0.25, (4, 4)), np.divide(pair.shape[2:], 4))
        pair = (pair ** np.exp(random.normal(0, 0.25)) * np.exp(bias)).astype(np.float32)
        pair += random.standard_normal(pair.shape, np.float32) * random.uniform(0, 0.15) * pair.std()
        if random.random() < 0.25:
            frame = random.integers(len(pair))
            pair, truth = pair[frame, None], truth[frame, None]
    pair -= pair.mean()
    window = Window.covering(pair.shape, geometry.pixel_mm, PIXEL_MM)
    slices = Slices.of(window.sample(pair, geometry.pixel_mm), window, geometry.slice_mm)

    held = truth[truth[..., HAS_LV] > 0]
    size = boundaries(held)[:, 1].mean() / boundaries(start)[1].mean()
    rough = random.choice([0.35, 1.0], (_STARTS, 1, 1))
    outlines = np.tile(start, (_STARTS, *truth.shape[:2], 1))
    centre = held[:, CENTRE].mean(0)
    drift = (truth[..., CENTRE].mean(0) - centre) * (rough[..., None] < 1) * 0.7
    outlines[..., CENTRE] = centre + drift + rough[..., None] * random.normal(0, 5, (_STARTS, 1, 1, 2))
    outlines[..., ANGLE] = truth[0, 0, ANGLE] + rough * random.normal(0, 0.4, (_STARTS, 1, 1))
    scale = size**0.7 * np.exp(random.normal(0, 0.07 + 0.1 * rough.ravel()))
    ones = np.ones(_STARTS, np.float32)
    guesses = Hypotheses(outlines, ones, np.resize(np.array([1, -1], np.float32), _STARTS), scale.astype(np.float32))
    return _Case(slices, truth, ring_centres(pair, geometry.pixel_mm, 2 * CANDIDATES)[0], guesses)


def _wanted(case: _Case) -> Array:
    """Give the change that would take each guess to the truth."""
    guesses = case.guesses
    truth = np.where(guesses.handedness[:, None, None, None] < 0, mirror(case.truth), case.truth)
    truth[..., RADII] /= guesses.scale[:, None, None, None]
    change: Array = truth - guesses.outlines
    change[..., CENTRE] = guesses.own_offsets(change[..., CENTRE])
    change[..., ANGLE] = ((change[..., ANGLE] + np.pi) % (2 * np.pi) - np.pi) * guesses.handedness[:, None, None]
    return change


def _judged(case: _Case, finder: Finder, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Give features and the quality reached from the search's own poses, early and at the end."""
    guesses = poses(finder.start, case.centres, case.truth.shape[:2])
    near = np.linalg.norm(guesses.outlines[:, 0, 0, CENTRE] - case.truth[..., CENTRE].mean((0, 1)), axis=1) < 20
    odds = 1 + near * np.where(guesses.polarity > 0, 12, 2)
    guesses = guesses[random.choice(len(odds), min(14, len(odds)), replace=False, p=odds / odds.sum())]
    for steps in (range(EARLY_STEPS), range(EARLY_STEPS, len(REACH))):
        guesses = descend(case.slices, guesses, finder, steps)
        error = _wanted(replace(case, guesses=guesses))
        miss_mm = np.linalg.norm(error[..., CENTRE], axis=-1) + np.abs(error[..., RADII]).mean(-1)
        quality = np.exp(-((miss_mm / 10) ** 2) - (error[..., ANGLE] / 0.7) ** 2) * (case.truth[..., HAS_LV] > 0)
        seen = features(case.slices, guesses, 1.0)
        yield seen.reshape(-1, seen.shape[-1]).astype(np.float16), quality.reshape(-1, 1)
