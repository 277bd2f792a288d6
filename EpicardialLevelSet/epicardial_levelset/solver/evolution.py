"""Evolve all the contours of a study together."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cardiac_cine.cine import FEWEST_CYCLE_FRAMES, Array
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent
from epicardial_levelset import histograms
from epicardial_levelset.cues import PIXEL_MM, Cues
from epicardial_levelset.energy import Evidence, likelihood_energy, prior_energy
from epicardial_levelset.histograms import BANDS_MM, REGIONS_MM, SECTORS
from epicardial_levelset.settings import Settings
from epicardial_levelset.shape import ANGLE, COEFFICIENTS, LOG_SCALE, ShapeModel
from epicardial_levelset.solver.rprop import descend

_SLACK_MM = 3.0
"""How far a contour may move in a round before it misses pixels."""
_BLOCK = 64
"""Contours handled at a time, on one core."""


@dataclass(frozen=True, eq=False)
class Problem:
    """All that the energy depends on, but for the contours.

    Attributes
    ----------
    densities
        (cue, group, level, band). One group serves all pixels; otherwise there is one for each slice and sector.
    weights
        (cue,).
    pull
        (frame, slice, row, column) gain of a pixel for lying inside, from the start; or None.
    """

    cues: Cues
    shape: ShapeModel
    densities: Array
    weights: Array
    settings: Settings
    pull: Array | None = None

    @property
    def bands_mm(self) -> Array:
        """The middles of the bands."""
        return BANDS_MM if self.settings.banded else REGIONS_MM


@dataclass(frozen=True, eq=False)
class Near:
    """The pixels near some contours: flat indices into the cues, and what follows from where they lie."""

    counts: Array
    rows: Array
    columns: Array
    pixels: Array
    distances_mm: Array
    levels: Array
    sectors: Array
    """Counted on through the slices."""

    @classmethod
    def of(cls, cues: Cues, images: Array, centres: Array, distances_mm: Array, bands_mm: Array) -> "Near":
        """Select from the (image, row, column) distances of flat (frame, slice) `images`."""
        near = (distances_mm > bands_mm[0] - _SLACK_MM) & (distances_mm < bands_mm[-1] + _SLACK_MM)
        near[:, 0, 0] = True  # a contour that has left the window must still have a pixel
        image, rows, columns = np.nonzero(near)
        pixels = (images[image] * near.shape[1] + rows) * near.shape[2] + columns
        rows, columns = rows.astype(np.float32), columns.astype(np.float32)
        turn = np.arctan2(rows - centres[image, 0], columns - centres[image, 1]) * (SECTORS / 2 / np.pi) + SECTORS
        sectors = turn.astype(np.intp) % SECTORS + (images % cues.values.shape[2] * SECTORS)[image]
        return cls(near.sum((1, 2)), rows, columns, pixels, distances_mm[near], cues.levels(pixels), sectors)

    def histograms(self, cues: Cues) -> Array:
        """Count the pixels by cue, slice and sector, level and band."""
        return histograms.count(self.levels, self.distances_mm, self.sectors, cues.values.shape[2] * SECTORS)


def evolve(problem: Problem, contours: Array, held: Array, *, progress: Progress = silent) -> Array:
    """Minimise the energy over (frame, slice, parameter) contours, where `held`."""
    settings, shape = problem.settings, problem.shape
    images = np.flatnonzero(held)
    blocks = np.array_split(images, -(-len(images) // _BLOCK))
    grid = [np.arange(side) for side in problem.cues.values.shape[-2:]]
    movement = shape.movement(contours)
    cyclic = len(contours) >= FEWEST_CYCLE_FRAMES
    steps = 0.4 / movement
    steps[..., [LOG_SCALE, ANGLE]] = np.minimum(steps[..., [LOG_SCALE, ANGLE]], 0.04)
    steps[..., COEFFICIENTS] = np.minimum(steps[..., COEFFICIENTS] / max(len(shape.modes), 1) ** 0.5, 0.3)

    def near_contours(block: Array) -> Near:
        chosen = contours.reshape(held.size, -1)[block]
        return Near.of(problem.cues, block, chosen, PIXEL_MM * shape.distances(chosen, *grid), problem.bands_mm)

    def gradient(evidence: list[Evidence], trial: Array) -> Array:
        total = prior_energy(trial, held, movement, settings, cyclic=cyclic)[1]
        flat = trial.reshape(held.size, -1)
        parts = in_threads(lambda i: likelihood_energy(shape, flat[blocks[i]], evidence[i])[1], range(len(blocks)))
        total[held] += np.concatenate(list(parts))
        return total

    for number in range(settings.rounds):
        progress(number / settings.rounds, "Evolving the contours")
        nears = list(in_threads(near_contours, blocks))
        densities = problem.densities
        if settings.adaptation and (number or problem.pull is not None):
            counts = np.sum([near.histograms(problem.cues) for near in nears], axis=0)
            densities = histograms.adapted(densities, counts, settings.adaptation)
        evidence = list(in_threads(partial(_evidence, problem, densities), nears))
        contours = descend(partial(gradient, evidence), contours, steps / (1 + number), settings.iterations)
    return contours


def _evidence(problem: Problem, densities: Array, near: Near) -> Evidence:
    groups = near.sectors if densities.shape[1] > 1 else 0
    table = histograms.log_likelihoods(densities, problem.weights, near.levels, groups)
    if problem.pull is not None:
        table[:, : np.count_nonzero(problem.bands_mm < 0)] += problem.pull.ravel()[near.pixels, None]
    return Evidence(near.counts, near.rows, near.columns, table, problem.bands_mm)
