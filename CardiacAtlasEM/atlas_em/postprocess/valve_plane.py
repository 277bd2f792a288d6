"""Decide which slices hold each ventricle, on all frames together.

A ventricle is one unbroken run of slices. Its base descends as it contracts, and comes back as it fills, so a slice
leaves it at most once a beat. The apex is treated alike: a slice there can empty in systole.
"""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring.images import is_blank
from cardiac_cine.motion.phases import Contraction

_MOST_ODDS = 4.0
"""No image counts for more than these log-odds, about 50 to 1, so that no single slice can overrule its neighbours."""
_CERTAIN, _NO_OPINION = 1e6, -1e-3
_END_PHASE = 0.08
"""Frames this near in phase to ED or ES share its slices. Further frames' evidence for it fades on the same scale."""
_BASE_DESCENT, _DESCENT_SPREAD = 0.12, 0.15
"""The mean and the deviation of the base's descent, as shares of the ventricle's length. In the training subjects the
RV's is 0.1 and 0.09; but most of their stacks begin inside the ventricle and hide a part of it. The apex stays."""
_ROUNDING_VARIANCE = 1 / 6
"""Of the difference of two positions that are each rounded to a slice."""
_PLANE_WEIGHT = 3.0
"""The log-odds, a whole phase away from it, for the moment at which an evenly moving plane would cross a slice."""


def without_blanks(evidence: Array, images: Array) -> Array:
    """Give (..., chamber) log-odds in which each blank (..., row, column) image leaves the decision to the others."""
    return np.where(is_blank(images)[..., None], _NO_OPINION, evidence)


def ventricle_slices(evidence: Array, contraction: Contraction) -> Array:
    """Mark the (frame, slice) images that hold a ventricle, given the log-odds that each one alone does.

    The slices run from base to apex.
    """
    evidence = evidence.clip(-_MOST_ODDS, _MOST_ODDS)
    if evidence.mean(0).max() <= 0:
        return np.zeros(evidence.shape, bool)
    core = _core_slice(evidence)
    length = float((evidence > 0).sum(1).max())
    before = _reach(evidence[:, core::-1], contraction, _BASE_DESCENT * length, _DESCENT_SPREAD * length)
    after = _reach(evidence[:, core:], contraction, 0, _DESCENT_SPREAD * length)
    offsets = np.arange(evidence.shape[1]) - core
    return (offsets >= -before[:, None]) & (offsets <= after[:, None])


def _core_slice(evidence: Array) -> int:
    """Give the middle of the run of slices for which (frame, slice) log-odds speak most on average."""
    sums = np.r_[0, evidence.mean(0).cumsum()]
    gains = np.where(np.tri(len(sums), dtype=bool), -np.inf, sums - sums[:, None])
    start, stop = np.unravel_index(gains.argmax(), gains.shape)
    return int(start + stop - 1) // 2


def _reach(evidence: Array, contraction: Contraction, usual: float, spread: float) -> Array:
    """Give how many slices the ventricle reaches beyond its core on each frame.

    `evidence` runs outward from the core. `usual` and `spread` are the prior on the slices that leave by ES.
    """
    phase = contraction.steady_phase
    at_ed, at_es = _reach_at_ed_and_es(evidence, phase, usual, spread)
    reach = np.full(len(phase), at_es)
    for index in range(at_es + 1, at_ed + 1):
        crossing = (at_ed + 0.5 - index) / (at_ed - at_es)
        odds = evidence[:, index] + _PLANE_WEIGHT * (crossing - phase)
        odds[phase <= _END_PHASE], odds[phase >= 1 - _END_PHASE] = _CERTAIN, -_CERTAIN
        inside = np.zeros(len(phase), bool)
        for limb in contraction.limbs:
            inside[limb[: np.r_[0, odds[limb].cumsum()].argmax()]] = True
        reach[inside & (reach == index - 1)] = index
    return reach


def _reach_at_ed_and_es(evidence: Array, phase: Array, usual: float, spread: float) -> tuple[int, int]:
    """Give the likeliest pair of ends. With one or two frames, the prior on the descent is all that joins them."""
    by_reach = evidence.cumsum(1)
    at_ed, at_es = (np.average(by_reach, 0, np.exp(-distance / _END_PHASE)) for distance in (phase, 1 - phase))
    descent = np.subtract.outer(*[np.arange(evidence.shape[1])] * 2)
    cost = 0.5 * (descent - usual) ** 2 / (spread**2 + _ROUNDING_VARIANCE)
    scores = np.where(descent >= 0, at_ed[:, None] + at_es - cost, -np.inf)
    ed, es = np.unravel_index(scores.argmax(), scores.shape)
    return int(ed), int(es)
