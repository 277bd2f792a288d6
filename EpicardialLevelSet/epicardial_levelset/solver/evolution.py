"""Evolve all the contours of a study together."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent
from epicardial_levelset import histograms
from epicardial_levelset.cues import PIXEL_MM, Cues
from epicardial_levelset.energy import Evidence, likelihood_energy, prior_energy
from epicardial_levelset.histograms import BANDS_MM, REGIONS_MM, SECTORS
from epicardial_levelset.settings import Settings
from epicardial_levelset.shape import ANGLE, COEFFICIENTS, LOG_SCALE, ShapeModel
from epicardial_levelset.solver.rprop import rprop

# These values were tuned by hand while looking at the ACDC validation subjects and Sunnybrook.
_SLACK_MM = 3.0
"""The narrow band is this much wider than the histograms' bands, so that a contour can move during a round."""
_FIRST_STEP_PIXELS = 0.4
"""How far the first step of each parameter moves the contour. Later rounds start with shorter steps."""
_LARGEST_POSE_STEP = 0.04
"""In the logarithm of the scale, and in radians."""
_LARGEST_SHAPE_STEP_SD = 0.3
_BLOCK = 64
"""Contours handled at a time, on one core."""


@dataclass(frozen=True, eq=False)
class EnergyTerms:
    """All that the energy depends on, but for the contours.

    Attributes
    ----------
    densities
        (cue, group, level, band). One group serves all pixels; otherwise there is one for each slice and sector.
    weights
        (cue,) the weight of each cue.
    start_log_odds
        (frame, slice, row, column) log-likelihood that the start adds to a pixel for lying inside; or None.
    """

    cues: Cues
    shape: ShapeModel
    densities: Array
    weights: Array
    settings: Settings
    start_log_odds: Array | None = None

    @property
    def bands_mm(self) -> Array:
        """The middles of the bands."""
        return BANDS_MM if self.settings.banded else REGIONS_MM

    def log_likelihoods_of(self, images: Array) -> Array:
        """Give the (pixel, band) table of every pixel of some images, which are flat (frame, slice) indices."""
        area = np.prod(self.cues.values.shape[-2:])
        pixels = (images[:, None] * area + np.arange(area)).ravel()
        return histograms.log_likelihoods(self.densities, self.weights, self.cues.levels(pixels))


@dataclass(frozen=True, eq=False)
class NarrowBand:
    """The pixels near some contours, listed contour by contour.

    Attributes
    ----------
    counts
        (contour,) number of pixels of each.
    rows, columns, pixels
        (pixel,) positions in the window, and flat indices into each cue.
    distances_mm
        (pixel,) signed distances from the contour.
    levels
        (cue, pixel) histogram bins.
    sectors
        (pixel,) the slice's index times `SECTORS`, plus the sector round the contour's centre.
    """

    counts: Array
    rows: Array
    columns: Array
    pixels: Array
    distances_mm: Array
    levels: Array
    sectors: Array

    @classmethod
    def of(cls, cues: Cues, images: Array, centres: Array, distances_mm: Array, bands_mm: Array) -> "NarrowBand":
        """Select pixels by their (image, row, column) distances. `images` are flat (frame, slice) indices."""
        near = (distances_mm > bands_mm[0] - _SLACK_MM) & (distances_mm < bands_mm[-1] + _SLACK_MM)
        near[:, 0, 0] = True  # a contour that has left the window must still have a pixel
        image, rows, columns = np.nonzero(near)
        pixels = (images[image] * near.shape[1] + rows) * near.shape[2] + columns
        rows, columns = rows.astype(np.float32), columns.astype(np.float32)
        turn = np.arctan2(rows - centres[image, 0], columns - centres[image, 1]) * (SECTORS / 2 / np.pi) + SECTORS
        sectors = turn.astype(np.intp) % SECTORS + (images % cues.values.shape[2] * SECTORS)[image]
        return cls(near.sum((1, 2)), rows, columns, pixels, distances_mm[near], cues.levels(pixels), sectors)

    def histograms(self, cues: Cues) -> Array:
        """Give the (cue, slice and sector, level, band) counts of the pixels."""
        return histograms.count(self.levels, self.distances_mm, self.sectors, cues.values.shape[2] * SECTORS)


def evolve(terms: EnergyTerms, contours: Array, present: Array, *, progress: Progress = silent) -> Array:
    """Give (frame, slice, parameter) contours moved to minimise the energy, on the (frame, slice) images `present`."""
    settings, shape = terms.settings, terms.shape
    blocks = in_blocks(present)
    grid = [np.arange(side) for side in terms.cues.values.shape[-2:]]
    movement = shape.movement(contours)
    steps = first_steps(movement)

    def narrow_band_of(block: Array) -> NarrowBand:
        chosen = contours.reshape(present.size, -1)[block]
        return NarrowBand.of(terms.cues, block, chosen, PIXEL_MM * shape.distances(chosen, *grid), terms.bands_mm)

    def gradient(evidence: list[Evidence], trial: Array) -> Array:
        total = prior_energy(trial, present, movement, settings, terms.cues.cycle)[1]
        flat = trial.reshape(present.size, -1)
        parts = in_threads(lambda i: likelihood_energy(shape, flat[blocks[i]], evidence[i])[1], range(len(blocks)))
        total[present] += np.concatenate(list(parts))
        return total

    for number in range(settings.rounds):
        progress(number / settings.rounds, "Evolving the contours")
        narrow_bands = list(in_threads(narrow_band_of, blocks))
        densities = terms.densities
        if settings.adaptation and (number or terms.start_log_odds is not None):
            counts = np.sum([band.histograms(terms.cues) for band in narrow_bands], axis=0)
            densities = histograms.adapted(densities, counts, settings.adaptation)
        evidence = list(in_threads(partial(_evidence, terms, densities), narrow_bands))
        contours = descend(partial(gradient, evidence), contours, steps / (1 + number), settings.iterations, settings)
    return contours


def fullest_frame(present: Array) -> Array:
    """Give the flat indices of the (frame, slice) images `present` on the frame that has most of them."""
    frame = int(present.sum(1).argmax())
    return frame * present.shape[1] + np.flatnonzero(present[frame])


def in_blocks(present: Array) -> list[Array]:
    """Give the flat indices of the (frame, slice) images `present`, in blocks that each suit one core."""
    images = np.flatnonzero(present)
    return np.array_split(images, math.ceil(len(images) / _BLOCK))


def descend(
    gradient: Callable[[Array], Array], contours: Array, steps: Array, iterations: int, settings: Settings
) -> Array:
    """Give (..., parameter) contours after `iterations` steps of descent, with shapes within the settings' limit."""
    limits = np.full(contours.shape[-1], np.inf)
    limits[COEFFICIENTS] = settings.shape_limit_sd or np.inf
    return rprop(gradient, contours, steps, iterations, limits)


def first_steps(movement: Array) -> Array:
    """Give (..., parameter) steps that each move a contour about equally far. The shape modes share one such step."""
    steps, mode_count = _FIRST_STEP_PIXELS / movement, movement[..., COEFFICIENTS].shape[-1]
    steps[..., [LOG_SCALE, ANGLE]] = np.minimum(steps[..., [LOG_SCALE, ANGLE]], _LARGEST_POSE_STEP)
    steps[..., COEFFICIENTS] = np.minimum(steps[..., COEFFICIENTS] / max(mode_count, 1) ** 0.5, _LARGEST_SHAPE_STEP_SD)
    return steps


def _evidence(terms: EnergyTerms, densities: Array, narrow_band: NarrowBand) -> Evidence:
    groups = narrow_band.sectors if densities.shape[1] > 1 else 0
    table = histograms.log_likelihoods(densities, terms.weights, narrow_band.levels, groups)
    if terms.start_log_odds is not None:
        table[:, : np.count_nonzero(terms.bands_mm < 0)] += terms.start_log_odds.ravel()[narrow_band.pixels, None]
    return Evidence(narrow_band.counts, narrow_band.rows, narrow_band.columns, table, terms.bands_mm)
