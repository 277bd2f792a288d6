"""Iterate equations 1 to 7.

Voxels of which the prior is certain keep their class: they count in the histograms and as neighbours, but are
not classified again. The others, a thin shell round each boundary, are kept in flat lists.
"""

from dataclasses import dataclass

import numpy as np

from atlas_em.em import mrf
from atlas_em.em.intensity import LEVELS, Mixture, grey_levels
from atlas_em.em.mrf import SPATIAL_NEIGHBOURS
from atlas_em.probabilities import certain_in
from cardiac_cine.cine import Array
from cardiac_cine.cycle import Cycle
from cardiac_cine.imaging.masks import largest_class
from cardiac_cine.parallel import in_threads
from cardiac_cine.progress import Progress, silent
from cardiac_cine.structures import BACKGROUND

_BLOCK = 32768
"""Voxels classified at a time: their working arrays then fit in a core's cache."""
_MOST_ENERGY = 40
"""Energies further than this above the lowest are cut off, so that no product underflows in float32."""
_FIRST_MASK, _FIRST_MASK_OF_PEAK = 0.5, 0.8
"""A class starts from where its prior passes the paper's 50% or, if that is lower, this share of its peak."""
_FIRST_REFITS = 30
"""The EM steps that fit a class's first Gaussians to its histogram."""


@dataclass(frozen=True)
class EMSettings:
    """How the EM weighs its evidence. The defaults are the paper's.

    Attributes
    ----------
    subclasses
        The number of Gaussians for each class of the label set, starting with the background.
    best_subclass
        Whether a class is the best of its subclasses, and not their mixture.
    likelihood_power, spatial_weight, temporal_weight
        Factors on the log-likelihood, on G and on H. Below 1, they leave more to the prior.
    tolerance
        Stop once no mean or deviation moves by more than this share of the intensity range.
    certainty
        A voxel whose prior reaches this keeps its class.
    """

    subclasses: tuple[int, ...] = (4, 1, 1, 1)
    best_subclass: bool = True
    likelihood_power: float = 1.0
    spatial_weight: float = 1.0
    temporal_weight: float = 1.0
    iterations: int = 30
    tolerance: float = 0.001
    certainty: float = 0.995


@dataclass(frozen=True, eq=False)
class Classification:
    """The EM's result.

    Attributes
    ----------
    labels, levels
        (frame, slice, row, column) most probable class, and grey level.
    free, posterior
        Flat indices of the voxels that were classified, and their (class, voxel) posterior.
    interactions
        (class, 2 x class) the MRF's spatial matrix G, beside its temporal matrix H.
    """

    labels: Array
    levels: Array
    free: Array
    posterior: Array
    mixtures: list[Mixture]
    interactions: Array

    def confidence(self) -> Array:
        """Give (frame, slice): the mean posterior of the chosen class over the heart's voxels."""
        images, area = np.prod(self.labels.shape[:2]), np.prod(self.labels.shape[2:])
        uncertainty = (1 - self.posterior.max(0)) * (self.labels.ravel()[self.free] > 0)
        total = np.bincount(self.free // area, uncertainty, images).reshape(self.labels.shape[:2])
        return 1 - total / np.count_nonzero(self.labels, (2, 3)).clip(1)


def posterior(prior: Array, likelihood: Array, energy: Array | None = None) -> Array:
    """Give the (class, voxel) posterior of equation 1 or, with the MRF's energy, of equations 5 and 6.

        posterior = prior x likelihood x exp(-energy), divided by its sum over the classes

    All are (class, voxel). Equation 5 leaves the atlas out, but the paper's text has it multiply every classification.
    """
    product = prior * likelihood
    if energy is not None:
        product *= np.exp(np.maximum(energy.min(0) - energy, -_MOST_ENERGY))
    product /= product.sum(0)
    return product


def classify(
    voxels: Array,
    prior: Array,
    settings: EMSettings,
    *,
    cycle: Cycle,
    background: Array | None = None,
    trusted: Array | None = None,
    progress: Progress = silent,
) -> Classification:
    """Classify (frame, slice, row, column) voxels.

    Parameters
    ----------
    prior
        (class, frame, slice, row, column) probabilities: float32, or bytes in 255ths.
    cycle
        Only a film has a temporal term.
    background
        (slice, row, column) map of the background's subclasses from 0. Without it, they are told by intensity.
    trusted
        (frame, slice) False where the intensities of an image are to be ignored.

    Returns
    -------
    The class of each voxel, with the Gaussians and the MRF that were fitted.
    """
    classes = len(prior)
    if len(settings.subclasses) != classes:
        raise ValueError(f"The settings give subclasses for {len(settings.subclasses)} classes, not {classes}.")
    levels = grey_levels(voxels)
    labels = largest_class(prior)
    certain = certain_in(prior)
    free = np.flatnonzero([frame.max(0) < settings.certainty * certain for frame in prior.swapaxes(0, 1)])
    # A voxel's bin is its grey level and, where the background is mapped, the subclass that lies there.
    organs = 1 if background is None else settings.subclasses[BACKGROUND]
    bins = levels if background is None else levels + background.astype(np.uint16) * np.uint16(LEVELS)
    mixtures = _first_mixtures(bins, organs, prior, settings)
    free_bins, ignored = bins.ravel()[free].astype(np.uint16), organs * LEVELS
    fixed = sum(_histograms(*frame, classes, ignored) for frame in zip(bins, labels, strict=True))
    fixed -= _histograms(free_bins, labels.ravel()[free], classes, ignored)
    if trusted is not None:  # a bin beyond the last is as likely in every class, and counts in no histogram
        free_bins[~trusted.ravel()[free // levels[0, 0].size]] = ignored

    # The posterior has a column for each free voxel, then one certain column for each class.
    blocks = [slice(start, min(start + _BLOCK, len(free))) for start in range(0, len(free), _BLOCK)]
    around = _neighbour_columns(labels, free, blocks, cycle if settings.temporal_weight else None)
    flat_prior = prior.reshape(classes, -1)
    current = np.concatenate([flat_prior.take(free, axis=1) / certain, np.eye(classes, dtype=np.float32)], 1)
    following = current.copy()
    hard = np.concatenate([labels.ravel()[free], np.arange(classes, dtype=np.uint8)])
    weights = np.repeat([settings.spatial_weight, settings.temporal_weight], classes)
    interactions = np.zeros((classes, 2 * classes))

    def step(number: int) -> Array:
        block = blocks[number]
        energy = None
        if interactions.any():
            near = current.take(around[number], axis=1)
            counts = np.concatenate([near[:, :SPATIAL_NEIGHBOURS].sum(1), near[:, SPATIAL_NEIGHBOURS:].sum(1)])
            energy = mrf.energy((interactions * weights).astype(np.float32), counts)
        own_bins = free_bins[block].astype(np.intp)
        result = posterior(flat_prior.take(free[block], axis=1), table.take(own_bins, axis=1), energy)
        following[:, block], hard[block] = result, largest_class(result)
        return np.array([np.bincount(own_bins, part, ignored + 1)[:ignored] for part in result])

    done = 0
    while done < settings.iterations and blocks:
        progress(done / settings.iterations, "Classifying")
        if done and weights.any():
            spatial, temporal = np.split(np.hstack([hard.take(one) for one in around]), [SPATIAL_NEIGHBOURS])
            interactions = mrf.estimate_interactions(hard[: len(free)], spatial, temporal, classes)
        likelihoods = np.array([mixture.likelihood(best=settings.best_subclass) for mixture in mixtures])
        table = np.c_[np.tile(likelihoods**settings.likelihood_power, organs), np.ones(classes)].astype(np.float32)
        histograms = (fixed + sum(in_threads(step, range(len(blocks))))).reshape(classes, organs, LEVELS)
        current, following = following, current
        before = mixtures
        mixtures = [m.refit(h.sum(0)) for m, h in zip(before, histograms, strict=True)]
        if organs > 1:
            mixtures[BACKGROUND] = Mixture.estimate(histograms[BACKGROUND])
        done += 1
        if done > 1 and max(map(_movement, before, mixtures)) < settings.tolerance:
            break
    labels.ravel()[free] = hard[: len(free)]
    return Classification(labels, levels, free, current[:, : len(free)], mixtures, interactions)


def _neighbour_columns(labels: Array, free: Array, blocks: list[slice], cycle: Cycle | None) -> list[Array]:
    """Give, for each block of the `free` voxels, their neighbours' (neighbour, voxel) columns in the posterior."""
    column = labels.ravel() + np.int32(len(free))
    column[free] = np.arange(len(free), dtype=np.int32)
    voxels = free.astype(np.int32)
    return list(in_threads(lambda block: column.take(mrf.neighbours(voxels[block], labels.shape, cycle)), blocks))


def _histograms(bins: Array, labels: Array, classes: int, size: int) -> Array:
    codes = labels.ravel().astype(np.uint16) * np.uint16(size) + bins.ravel()
    return np.bincount(codes, minlength=classes * size).reshape(classes, size)


def _first_mixtures(bins: Array, organs: int, prior: Array, settings: EMSettings) -> list[Mixture]:
    """Start each class from where its prior passes 50%.

    A thin wall blurred by 8 mm passes it nowhere, and starts from the top fifth of its range.
    """

    def mixture_of(value: int) -> Mixture:
        count = settings.subclasses[value]
        least = min(_FIRST_MASK * certain_in(prior), _FIRST_MASK_OF_PEAK * prior[value].max())
        by_frame = (frame[chances >= least] for frame, chances in zip(bins, prior[value], strict=True))
        counts = np.sum([np.bincount(one, minlength=organs * LEVELS) for one in by_frame], 0)
        histograms = counts.reshape(organs, LEVELS)
        if value == BACKGROUND and organs > 1:
            return Mixture.estimate(histograms)
        histogram = histograms.sum(0)
        mixture = Mixture.split(histogram, count)
        for _ in range(_FIRST_REFITS if count > 1 else 0):
            mixture = mixture.refit(histogram)
        return mixture

    return list(in_threads(mixture_of, range(len(prior))))


def _movement(before: Mixture, after: Mixture) -> float:
    moved = np.maximum(np.abs(after.means - before.means), np.abs(after.variances**0.5 - before.variances**0.5))
    return float(moved @ after.shares) / LEVELS
