"""Draw one frame, get the cycle: learn from the drawn frames of one slice, and follow the outline through the rest."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.rays import centroids
from epicardial_levelset import histograms
from epicardial_levelset.alignment import aligned_distances
from epicardial_levelset.cues import measure_cues, window_round
from epicardial_levelset.evolution import Near, Problem, evolve
from epicardial_levelset.fit import Fit
from epicardial_levelset.histograms import BANDS_MM
from epicardial_levelset.regions import MARGIN_MM, distances_in_window
from epicardial_levelset.settings import Settings
from epicardial_levelset.shape import ANGLE, GRID, ShapeModel
from epicardial_levelset.starts import nearest_frames

_WAVES = 6
_OWN_SHARE = 0.9


def follow_slice(cine: Cine, masks: Array, weights: Array, settings: Settings) -> Fit | None:
    """Fit a single-slice cine, given (frame, 1, row, column) masks of which some frames are drawn.

    A drawing of a few pixels, as at the tip of the apex, has no shape to follow, and gives None.
    """
    pixel_mm = cine.geometry.pixel_mm
    window = window_round(masks, pixel_mm, 1.8 * MARGIN_MM)
    inside = window.sample(masks, pixel_mm)
    drawn = (inside > 0.5).sum((1, 2, 3)) >= 12
    if not drawn.any():
        return None
    cues = measure_cues(cine, window, inside > 0.5)
    frames, outlines = np.flatnonzero(drawn), inside[drawn, 0]
    distances = distances_in_window(masks[drawn, 0], window, pixel_mm)
    shape = ShapeModel.of(aligned_distances([outlines])).truncated(settings.kappa)
    if settings.banded:
        counts = Near.of(cues, frames, centroids(outlines, (1, 1)), distances, BANDS_MM).histograms(cues)
        densities = histograms.adapted(histograms.densities(counts.sum(1, keepdims=True)), counts, _OWN_SHARE)
        shape = replace(shape, modes=np.concatenate([shape.modes, _smooth_modes()]))
    else:
        pixels = np.flatnonzero(np.broadcast_to(drawn[:, None, None, None], inside.shape))
        densities = histograms.densities(histograms.count(cues.levels(pixels), distances.ravel()), banded=False)
    pull = (20 * (inside - 0.5) * drawn[:, None, None, None]).astype(np.float32)
    problem = Problem(cues, shape, densities, weights, replace(settings, adaptation=0), pull)

    nearest = nearest_frames(drawn)
    contours = shape.matching(inside[nearest, 0], posed_only=True)[:, None]
    contours = evolve(problem, contours, drawn[:, None])
    # Each frame starts from its neighbour on the side of the nearest drawn frame.
    offsets = (np.arange(len(drawn)) - nearest + len(drawn) // 2) % len(drawn) - len(drawn) // 2
    for distance in range(1, np.abs(offsets).max() + 1):
        front = np.flatnonzero(np.abs(offsets) == distance)
        contours[front] = contours[(front - np.sign(offsets[front])) % len(drawn)]
        contours = evolve(problem, contours, (np.abs(offsets) == distance)[:, None])
    held = np.ones((len(drawn), 1), bool)
    contours[..., ANGLE] = np.unwrap(contours[..., ANGLE], axis=0)
    return Fit(problem, window, evolve(problem, contours, held), held)


def _smooth_modes() -> Array:
    """Give cosines over the grid, weaker as they get finer. A few drawings show little of how a shape can change."""
    waves = np.cos(np.pi * np.outer(range(_WAVES), np.arange(GRID) + 0.5) / GRID)
    modes = [np.outer(waves[i], waves[j]) * 2 / (1 + i + j) for i in range(_WAVES) for j in range(_WAVES) if i + j > 1]
    return np.array(modes, np.float32)
