"""The Gaussians of each class, estimated from histograms: equations 2 and 3 need nothing else of the voxels."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array

LEVELS = 256
_GREY = np.arange(LEVELS, dtype=float)
_LEAST_VARIANCE = 1.0
"""In squared grey levels, so that no Gaussian collapses onto one level."""
_LEAST_DENSITY = 1e-9
"""Added to each likelihood, so that no grey level rules a class out."""
_OUTLIER_SHARE = 0.001
_SAMPLED_VOXELS = 50_000
"""About this many voxels set the grey scale."""


def grey_levels(voxels: Array) -> Array:
    """Give uint8 levels in the voxels' shape: 0 to 255 spans all but the outermost thousandth at either end."""
    step = max(1, round((voxels.size / _SAMPLED_VOXELS) ** 0.5))
    low, high = np.quantile(voxels[..., ::step, ::step].astype(np.float32), [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE])
    scale, levels = np.float32((LEVELS - 1) / max(high - low, 1e-20)), np.empty(voxels.shape, np.uint8)
    for number, frame in enumerate(voxels):
        levels[number] = ((frame.astype(np.float32) - np.float32(low)) * scale + 0.5).clip(0, LEVELS - 1)
    return levels


@dataclass(frozen=True, eq=False)
class Mixture:
    """The subclasses of one class, in grey levels. Each array is (subclass,)."""

    means: Array
    variances: Array
    shares: Array

    @classmethod
    def estimate(cls, histograms: Array) -> "Mixture":
        """Give the Gaussians of equations 2 and 3, from the posterior p summed over the voxels of each level y.

            mean = sum(p y) / sum(p), and variance = sum(p (y - mean)^2) / sum(p)

        `histograms` holds those sums, as (subclass, level).
        """
        histograms = histograms + 1e-9
        totals = histograms.sum(1)
        means = histograms @ _GREY / totals
        variances = (histograms * (_GREY - means[:, None]) ** 2).sum(1) / totals
        return cls(means, variances.clip(_LEAST_VARIANCE), totals / totals.sum())

    @classmethod
    def split(cls, histogram: Array, count: int) -> "Mixture":
        """Give `count` subclasses that each take an equal share of a (level,) histogram, darkest first."""
        edges = np.linspace(0, histogram.sum(), count + 1)[:, None]
        return cls.estimate(np.diff(np.r_[0, histogram.cumsum()].clip(edges[:-1], edges[1:])))

    def densities(self) -> Array:
        """Give each subclass's Gaussian at each level: (subclass, level)."""
        variances = self.variances[:, None]
        return np.exp(-0.5 * (_GREY - self.means[:, None]) ** 2 / variances) / np.sqrt(2 * np.pi * variances)

    def likelihood(self, *, best: bool) -> Array:
        """Give the class's (level,) density: its best subclass's, as in the paper, or the mixture's.

        The best of several densities sums to more than 1, which would favour the background at every voxel. So it is
        scaled to be a density again, as equation 1 requires.
        """
        if not best:
            return self.shares @ self.densities() + _LEAST_DENSITY
        highest = self.densities().max(0)
        return highest / highest.sum() + _LEAST_DENSITY

    def responsibilities(self) -> Array:
        """Give the share of each level that goes to each subclass: (subclass, level)."""
        weights = self.shares[:, None] * self.densities() + 1e-300
        return weights / weights.sum(0)

    def refit(self, histogram: Array) -> "Mixture":
        """Give the mixture after one EM step: a (level,) histogram is shared among its subclasses anew."""
        return self.estimate(self.responsibilities() * histogram)
