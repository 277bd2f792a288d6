"""Ridge regression in which each study counts once, and whose penalty is chosen by leaving studies out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from atlas_em.adaptation.features import TIMING, Features
from cardiac_cine.cine import Array

Weights = Mapping[str, float]
"""The mm of offset for each unit of a feature, by its name."""

_TIMING_PENALTY = 0.1
"""Beside several studies it is so slight that it only settles how two features that go together share their weight."""
_PENALTIES = (0.05, 0.15, 0.5, 1.5, 5, 15, 50, 1e5)
"""Those that are tried on all other features. The last one rules them out."""
_CHANCE_MM = 0.3
"""In root mean square. Ten of ACDC's training studies, whose convention is the network's, give smaller offsets."""
_DECIMALS = 5


@dataclass(frozen=True, eq=False)
class Moments:
    """All that the regression needs of one study.

    Attributes
    ----------
    products
        The weighted mean of z z', in which z is a row of the features `names` followed by its offset.
    """

    names: tuple[str, ...]
    products: Array

    @classmethod
    def of(cls, features: Features, offsets_mm: Array, shares: Array) -> "Moments":
        """Sum up (row,) features and offsets, with each row's share of the study."""
        rows = np.array([*features.values(), offsets_mm], float)
        return cls(tuple(features), (rows * shares) @ rows.T)

    @property
    def has_offsets(self) -> bool:
        """Whether the reader moved anything."""
        return bool(self.products[-1, -1])


@dataclass(frozen=True)
class Fit:
    """The weights that predict the offsets best in a study that was not seen.

    Attributes
    ----------
    is_useful
        False if their offsets are slight, and gain less than a standard error on the studies left out.
    """

    weights: Weights
    is_useful: bool


def fitted(studies: Sequence[Moments]) -> Fit:
    """Fit the offsets of one contour or hinge."""
    names, products = studies[0].names, np.array([study.products for study in studies])
    total = products.sum(0)

    def solved(sums: Array, penalty: float) -> Array:
        ridge = np.diag([_TIMING_PENALTY if name in TIMING else penalty for name in names])
        return np.linalg.solve(sums[..., :-1, :-1] + ridge, sums[..., :-1, -1:])[..., 0]

    def gains_when_left_out(penalty: float) -> Array:
        """Give the (study,) fall in the mean squared offset, in mm²."""
        residual = np.c_[solved(total - products, penalty), -np.ones(len(products))]
        return products[:, -1, -1] - (residual[:, None] @ products @ residual[..., None]).ravel()

    best = max(reversed(_PENALTIES), key=lambda penalty: gains_when_left_out(penalty).sum())
    weights, gains = solved(total, best).round(_DECIMALS), gains_when_left_out(best)
    is_sure = len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains))
    is_large = weights @ products.mean(0)[:-1, :-1] @ weights > _CHANCE_MM**2
    named = {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}
    return Fit(named, bool(is_sure or is_large))


def shrunk_mean(values: Sequence[float]) -> float:
    """Give mean x (1 - (standard error / mean)^2), or 0 if that changes its sign. One odd study alone then gives 0."""
    if len(values) < 2 or not (mean := float(np.mean(values))):
        return 0.0
    return mean * max(0.0, 1 - float(np.var(values, ddof=1)) / len(values) / mean**2)


def predicted(weights: Weights, features: Features) -> Array:
    """Give the (row,) offsets in mm."""
    return sum((weight * features[name] for name, weight in weights.items()), np.zeros(len(features[TIMING[0]])))
