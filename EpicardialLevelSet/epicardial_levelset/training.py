"""Learn shapes, histograms and the weights of the cues from labelled subjects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import optimize, special

from cardiac_cine.cine import Array
from cardiac_cine.labels.values import standard_labels, values_in, whole_numbers
from cardiac_cine.progress import Progress, silent
from cardiac_cine.workflow.dataset import Subject, read_labelled_studies
from epicardial_levelset import histograms
from epicardial_levelset.alignment import aligned_distances
from epicardial_levelset.cues import DYNAMIC, RANGES, measure_cues, window_round
from epicardial_levelset.histograms import BANDS_MM
from epicardial_levelset.model import Model
from epicardial_levelset.regions import FEWEST_PIXELS, MARGIN_MM, distances_in_window, region_mask
from epicardial_levelset.shape import ShapeModel

# These values were chosen by hand.
_MOST_SHAPES = 1200
"""Shared evenly among the subjects."""
_PIXELS_A_SUBJECT, _PIXELS_A_CYCLE = 2000, 20000
"""Pixels drawn to learn the cues' weights. Whole cycles give more, since only they show the dynamics."""
_LARGEST_CUE_WEIGHT = 2


def read_masks(
    folder: Path, region: str, values: Mapping[str, int] | None = None, progress: Progress = silent
) -> list[Subject]:
    """Give subjects with 1 inside the region. A label map with a single value is taken as the region itself.

    Black-blood images are inverted, as they are before a model is applied to them.
    """

    def interpret(voxels: Array) -> Array:
        labels = whole_numbers(voxels)
        return (labels > 0).astype(np.uint8) if len(values_in(labels)) == 1 else standard_labels(labels, values)

    def masked(subject: Subject) -> Subject:
        voxels = subject.cine.voxels
        bright = subject.cine if subject.polarity > 0 else replace(subject.cine, voxels=voxels.max() - voxels)
        mask = subject.labels > 0 if len(values_in(subject.labels)) == 1 else region_mask(subject.labels, region)
        return replace(subject, cine=bright, labels=mask.astype(np.uint8))

    return list(map(masked, read_labelled_studies(folder, interpret, progress)))


def train(subjects: Sequence[Subject], region: str, *, licence: str = "", progress: Progress = silent) -> Model:
    """Give the model of subjects whose labels are 1 inside the region. Dynamics come from the whole cycles."""
    random = np.random.default_rng(0)
    stacks, counts, samples = [], [], []
    for number, subject in enumerate(subjects):
        progress(0.7 * number / len(subjects), "Measuring subjects")
        pixel_mm, masks = subject.cine.geometry.pixel_mm, subject.labels > 0
        window = window_round(masks, pixel_mm, MARGIN_MM)
        inside = window.sample(masks, pixel_mm)
        cues = measure_cues(subject.cine, window, inside > 0.5)
        present = (inside > 0.5).sum((2, 3)) >= FEWEST_PIXELS
        distances = distances_in_window(masks[present], window, pixel_mm).ravel()
        levels = cues.levels(np.flatnonzero(np.broadcast_to(present[..., None, None], inside.shape)))
        is_whole = cues.has_dynamics and cues.cycle.is_film and not cues.cycle.is_partial
        known = is_whole | ~DYNAMIC
        counts.append(histograms.count(levels, distances) * known[:, None, None, None] / present.sum())
        near = random.choice(
            np.flatnonzero(np.abs(distances) < BANDS_MM[-1]),
            _PIXELS_A_CYCLE if is_whole else _PIXELS_A_SUBJECT,
        )
        samples.append((levels[:, near], histograms.band_of(distances[near]), known))
        shapes = random.permutation(inside[present])[: math.ceil(_MOST_SHAPES / len(subjects))]
        stacks.append(shapes)

    progress(0.7, "Aligning shapes")
    total = np.array(counts, np.float32).sum(0)
    mirrored = [stack[:, ::-1] for stack in stacks]  # a file may store the heart either way round
    shape = ShapeModel.of(aligned_distances(stacks + mirrored))
    progress(0.9, "Weighing cues")
    about = {"subjects": len(subjects), "cycles": sum(bool(known.all()) for *_, known in samples), "licence": licence}
    return Model(region, shape, total, _cue_weights(histograms.densities(total), samples), about)


def _cue_weights(densities: Array, samples: list[tuple[Array, Array, Array]]) -> Array:
    """Find the weights under which the cues best predict a pixel's band. They are correlated, so 1 is too much."""
    one_cue = partial(histograms.log_likelihoods, densities)
    evidence = np.concatenate(
        [[one_cue(weights * known, levels) for weights in np.eye(len(RANGES))] for levels, _, known in samples], 1
    )
    bands = np.concatenate([bands for _, bands, _ in samples])
    possible = np.unique(bands)
    true, evidence = evidence[:, np.arange(len(bands)), bands].mean(1, dtype=float), evidence[..., possible]

    def cost(weights: Array) -> tuple[float, Array]:
        scores = np.tensordot(weights, evidence, 1)
        expected = (special.softmax(scores, 1) * evidence).sum(2).mean(1)
        return special.logsumexp(scores, 1).mean() - weights @ true, expected - true

    return optimize.minimize(cost, np.zeros(len(RANGES)), jac=True, bounds=[(0, _LARGEST_CUE_WEIGHT)] * len(RANGES)).x
