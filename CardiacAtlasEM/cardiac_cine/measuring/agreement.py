"""How well two readers agree: on where a structure lies, and on the numbers that they get from a cohort."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial, stats

from cardiac_cine.cine import Array, Geometry
from cardiac_cine.imaging.masks import bounding_box, dice

_LIMITS_SD = 1.96
"""95% of a normal distribution lies within this many standard deviations of its mean."""
_UPPER_QUANTILE = 0.975
"""Of a two-sided 95% confidence interval."""
_FEWEST_FOR_ICC = 3


@dataclass(frozen=True)
class Overlap:
    """Two outlines of one structure, compared. The distances are NaN where either is empty.

    Attributes
    ----------
    hausdorff_mm, mean_surface_distance_mm
        The largest and the mean distance from a voxel on either surface to the nearest one on the other.
    """

    dice: float
    hausdorff_mm: float
    mean_surface_distance_mm: float


@dataclass(frozen=True)
class Agreement:
    """One measurement by two readers, or of two scans, compared over a cohort. What too few studies cannot give is NaN.

    Attributes
    ----------
    bias, sd, lower_limit, upper_limit
        The mean and the standard deviation of result less reference, and Bland and Altman's 95% limits of agreement.
    icc, icc_lower, icc_upper
        See `intraclass_correlation`.
    cv_percent
        See `coefficient_of_variation`.
    """

    n: int
    bias: float
    sd: float
    lower_limit: float
    upper_limit: float
    mean_absolute_difference: float
    icc: float
    icc_lower: float
    icc_upper: float
    cv_percent: float
    mean_result: float
    mean_reference: float


def overlap(one: Array, other: Array, geometry: Geometry, *, whole: bool = True) -> Overlap:
    """Compare two (slice, row, column) masks on one grid.

    Parameters
    ----------
    whole
        Whether the masks are whole solids. If only some slices were drawn, their outlines are the only surface.
    """
    if not (one.any() and other.any()):
        return Overlap(dice(one, other), math.nan, math.nan)
    box = bounding_box(one | other)
    surfaces = [_surface_mm(mask[:, *box], geometry, whole=whole) for mask in (one, other)]
    distances = np.concatenate([spatial.KDTree(to).query(start)[0] for start, to in (surfaces, surfaces[::-1])])
    return Overlap(dice(one, other), float(distances.max()), float(distances.mean()))


def agreement(results: Array, references: Array) -> Agreement:
    """Compare (study,) values. A study for which either is NaN is left out; at least one must be left."""
    pairs = np.stack([results, references], 1).astype(float)
    pairs = pairs[np.isfinite(pairs).all(1)]
    differences = pairs[:, 0] - pairs[:, 1]
    bias, sd = float(differences.mean()), float(differences.std(ddof=1)) if len(pairs) > 1 else math.nan
    limits = bias - _LIMITS_SD * sd, bias + _LIMITS_SD * sd
    return Agreement(
        len(pairs),
        bias,
        sd,
        *limits,
        float(np.abs(differences).mean()),
        *intraclass_correlation(pairs),
        coefficient_of_variation(pairs),
        *pairs.mean(0).tolist(),
    )


def coefficient_of_variation(pairs: Array) -> float:
    """Give the within-subject standard deviation of (study, 2) values, in percent of their mean.

    That deviation is sqrt(mean(difference²) / 2), so a bias counts. Values of both signs, as of a rotation, have a mean
    that may lie anywhere near 0, and give NaN.
    """
    if len(pairs) < 2 or pairs.min() < 0 < pairs.max() or not pairs.any():
        return math.nan
    return float(100 * np.sqrt(pairs.var(1, ddof=1).mean()) / abs(pairs.mean()))


def intraclass_correlation(ratings: Array) -> tuple[float, float, float]:
    """Give the ICC of (study, reader) values, and its 95% confidence interval.

    It is that for the absolute agreement of single readers in a two-way random model: ICC(2,1) of Shrout and Fleiss
    (1979), which is ICC(A,1) of McGraw and Wong (1996). A constant bias therefore lowers it.
    """
    n, k = ratings.shape
    if n < _FEWEST_FOR_ICC or not np.ptp(ratings.mean(1)):
        return math.nan, math.nan, math.nan
    centred = ratings - ratings.mean()
    by_study, by_reader = centred.mean(1, keepdims=True), centred.mean(0, keepdims=True)
    # The mean squares of a two-way analysis of variance.
    studies, readers = k * (by_study**2).sum() / (n - 1), n * (by_reader**2).sum() / (k - 1)
    error = ((centred - by_study - by_reader) ** 2).sum() / ((n - 1) * (k - 1))
    icc = (studies - error) / (studies + (k - 1) * error + k * (readers - error) / n)
    if math.isclose(icc, 1):
        return 1.0, 1.0, 1.0

    # Satterthwaite's degrees of freedom, for the mixture of the readers' and the error's mean squares.
    of_readers, of_error = k * icc * readers, (n * (1 + (k - 1) * icc) - k * icc) * error
    freedom = (of_readers + of_error) ** 2 / (of_readers**2 / (k - 1) + of_error**2 / ((n - 1) * (k - 1)))
    bounds = (
        studies / stats.f.ppf(_UPPER_QUANTILE, n - 1, freedom),
        studies * stats.f.ppf(_UPPER_QUANTILE, freedom, n - 1),
    )
    lower, upper = (n * (bound - error) / (k * readers + (k * n - k - n) * error + n * bound) for bound in bounds)
    return float(icc), float(lower), float(upper)


def _surface_mm(mask: Array, geometry: Geometry, *, whole: bool) -> Array:
    """Give the (voxel, 3) positions of the voxels of a mask that share a face with one outside it."""
    neighbours = ndimage.generate_binary_structure(3, 1)
    inner = ndimage.binary_erosion(mask, neighbours if whole else neighbours[1:2])
    return np.argwhere(mask & ~inner)[:, ::-1] @ geometry.ijk_to_lps[:3, :3].T
