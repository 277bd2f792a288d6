"""Put a cohort in order for review: the study most likely to have a wrong number comes first."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cardiac_cine.measuring.checks import CHECKS
from cardiac_cine.measuring.indicators import INDICATORS

_UNKNOWN_SEVERITY = 0.5
"""For a warning whose code `CHECKS` lacks."""
_FEWEST_TO_COMPARE = 8
"""Fewer studies do not show what is usual."""
_MAD_TO_SD = 1.4826
"""Turns the median absolute deviation of a normal distribution into its standard deviation."""
_LEAST_SPREAD = {"uncertainty": 0.001, "slice_shift": 0.3, "noise": 0.1, "short_heart": 0.05, "long_heart": 0.05}
_LEAST_OTHER_SPREAD = 0.01
"""In each indicator's unit. A cohort of near copies would otherwise make an outlier of every rounding."""
_USUAL_SD, _OUTLYING_SD = 1.0, 4.0
"""An indicator starts to count this many deviations above the cohort's median; and here its severity is one half."""


@dataclass(frozen=True)
class Suspicion:
    """How much a study needs a look.

    Attributes
    ----------
    score
        From 0 to 1. It orders a cohort, and is no probability.
    outliers
        What sets the study clearly apart from its cohort, as sentences.
    """

    score: float
    outliers: list[str]


def suspicions(codes: Sequence[Collection[str]], indicators: Sequence[Mapping[str, float]]) -> list[Suspicion]:
    """Judge each study of a cohort by the codes of its warnings, and by its indicators against the others'.

    Each warning and each indicator has a severity. The score is 1 less the product of their complements, as if each
    were an independent chance of a wrong number.
    """
    deviations = {key: _deviations(key, [study.get(key, math.nan) for study in indicators]) for key in INDICATORS}
    judged = []
    for number, warned in enumerate(codes):
        severities = [CHECKS[code].severity if code in CHECKS else _UNKNOWN_SEVERITY for code in sorted(warned)]
        severities += [_severity(of_all[number]) for of_all in deviations.values()]
        outliers = [INDICATORS[key] for key, of_all in deviations.items() if of_all[number] >= _OUTLYING_SD]
        judged.append(Suspicion(1 - math.prod(1 - severity for severity in severities), outliers))
    return judged


def _deviations(key: str, values: list[float]) -> list[float]:
    """Give how many robust standard deviations each value lies above the median. An unknown one gives 0."""
    known = np.array([value for value in values if not math.isnan(value)])
    if len(known) < _FEWEST_TO_COMPARE:
        return [0.0] * len(values)
    median = np.median(known)
    spread = max(_MAD_TO_SD * np.median(np.abs(known - median)), _LEAST_SPREAD.get(key, _LEAST_OTHER_SPREAD))
    return np.nan_to_num((np.array(values) - median) / spread).tolist()


def _severity(deviation: float) -> float:
    excess = (max(deviation - _USUAL_SD, 0) / (_OUTLYING_SD - _USUAL_SD)) ** 2
    return excess / (1 + excess)
