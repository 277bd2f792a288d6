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
_HALFWAY_PHASE = 0.3
"""Frames within this of a phase of 0.5 count as halfway through ejection."""
_LEAST_EMPTYING = 0.3
"""By then, a ventricle's slice has lost at least this share of what the deeper slices have lost."""
_ATRIAL_ODDS = 2.0
"""The log-odds against a slice that has lost nothing. They tip an uncertain slice, but not a clear basal aneurysm."""
_CERTAIN, _NO_OPINION = 1e6, -1e-3
"""Log-odds that nothing outweighs; and those of a blank image, which is left out unless its neighbours take it in."""
_END_PHASE = 0.08
"""Frames this near in phase to ED or ES share its slices. Further frames' evidence for ES fades on the same scale."""
_EARLY_PHASE = 0.25
"""The valves may be highest anywhere from ED to this phase: the deeper slices, which set ED, can be full before the
atria have pulled the base up. So the base at ED is judged on whichever of these frames shows most of it."""
_BASE_DESCENT, _DESCENT_SPREAD = 0.12, 0.15
"""The mean and the deviation of the base's descent, as shares of the ventricle's length. In the training subjects the
RV's is 0.1 and 0.09; but most of their stacks begin inside the ventricle and hide a part of it. The apex stays."""
_ROUNDING_VARIANCE = 1 / 6
"""In squared slices: the variance of the difference of two positions that are each rounded to a slice."""
_PLANE_WEIGHT = 3.0
"""The log-odds that a slice is inside, for each unit of phase before a steadily moving plane would cross it."""


def without_blanks(evidence: Array, images: Array) -> Array:
    """Give (..., chamber) log-odds in which each blank (..., row, column) image leaves the decision to the others."""
    return np.where(is_blank(images)[..., None], _NO_OPINION, evidence)


def atrial_odds(cavity: Array, contraction: Contraction) -> Array:
    """Give the (slice,) log-odds that a cavity is the atrium's, from (frame, slice) areas that start at the base.

    While the ventricle empties, the atrium fills. This is judged halfway through ejection, before a basal slice of the
    ventricle has become atrium; or at ES, where there are no frames between.
    """
    phase, ejection = contraction.steady_phase, contraction.ejection
    halfway = ejection[np.abs(phase[ejection] - 0.5) < _HALFWAY_PHASE]
    at_ed = cavity[_since_ed(contraction) <= _EARLY_PHASE].max(0)
    later = cavity[halfway if len(halfway) else [contraction.es]].mean(0)
    lost = (at_ed - later) / at_ed.clip(1e-9)
    odds = np.zeros(len(lost))
    if (lost > 0).any():
        widest = int((at_ed * (lost > 0)).argmax())
        emptying = lost[:widest] / np.median(lost[widest:][lost[widest:] > 0])
        odds[:widest] = _ATRIAL_ODDS * (1 - emptying / _LEAST_EMPTYING).clip(0, 1)
    return odds


def ventricle_slices(evidence: Array, contraction: Contraction) -> Array:
    """Give (frame, slice) marks of the images that hold a ventricle, from each one's own log-odds that it does.

    The slices run from base to apex. A frame on which no slice shows the ventricle stays empty.
    """
    evidence = evidence.clip(-_MOST_ODDS, _MOST_ODDS)
    if evidence.mean(0).max() <= 0:
        return np.zeros(evidence.shape, bool)
    core = _core_slice(evidence)
    length = float((evidence > 0).sum(1).max())
    before = _reach(evidence[:, core::-1], contraction, _BASE_DESCENT * length, _DESCENT_SPREAD * length)
    after = _reach(evidence[:, core:], contraction, 0, _DESCENT_SPREAD * length)
    offsets = np.arange(evidence.shape[1]) - core
    return (offsets >= -before[:, None]) & (offsets <= after[:, None]) & (evidence > 0).any(1, keepdims=True)


def _since_ed(contraction: Contraction) -> Array:
    """Give each frame's phase, but infinity while the LV fills. In diastasis it is nearly full, yet its base is low."""
    phase, ejection = contraction.steady_phase, contraction.ejection
    return np.where(np.isin(np.arange(len(phase)), ejection) | (not len(ejection)), phase, np.inf)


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
    phase, since_ed = contraction.steady_phase, _since_ed(contraction)
    at_ed, at_es = _reach_at_ed_and_es(evidence, since_ed, 1 - phase, usual, spread)
    reach = np.full(len(phase), at_es)
    for index in range(at_es + 1, at_ed + 1):
        crossing = (at_ed + 0.5 - index) / (at_ed - at_es)
        odds = evidence[:, index] + _PLANE_WEIGHT * (crossing - phase)
        odds[since_ed <= _END_PHASE], odds[phase >= 1 - _END_PHASE] = _CERTAIN, -_CERTAIN
        inside = np.zeros(len(phase), bool)
        for limb in contraction.limbs:
            inside[limb[: np.r_[0, odds[limb].cumsum()].argmax()]] = True
        reach[inside & (reach == index - 1)] = index
    return reach


def _reach_at_ed_and_es(
    evidence: Array, from_ed: Array, from_es: Array, usual: float, spread: float
) -> tuple[int, int]:
    """Give the likeliest end at ED, and then at ES. With two frames, the prior on the descent is all that joins them.

    `from_ed` and `from_es` are each frame's distance in phase. ES has no say at ED: by ES the left atrium is full
    and round, and looks most like a ventricle.
    """
    at_ed = evidence[from_ed <= _EARLY_PHASE].max(0).cumsum()
    at_es = np.average(evidence, 0, np.exp(-from_es / _END_PHASE)).cumsum()
    ed = int(at_ed.argmax())
    if from_es.all():  # there is no ES, as with a single frame
        return ed, ed
    descent = ed - np.arange(ed + 1)
    return ed, int((at_es[: ed + 1] - 0.5 * (descent - usual) ** 2 / (spread**2 + _ROUNDING_VARIANCE)).argmax())
