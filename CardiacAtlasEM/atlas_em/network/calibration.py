"""Correct the segmenter's odds that a basal slice holds the LV.

Few training stacks reach above the LV, and the network has those few slices by heart. In a subject that it has not
seen, a true basal slice keeps its high odds, but the slice above gets far higher odds than in training. The outline
that the network draws there gives it away: it was never taught one, so its edges are blurred.
"""

import numpy as np

from atlas_em.network.session import Prediction
from cardiac_cine.cine import Array
from cardiac_cine.structures import LV, MYOCARDIUM

ODDS_PER_BLUR = 3.0
"""The log-odds against a basal slice, for each unit of `excess_blur`. The benchmark `basal_slice` fits it to the
experts' choice of slices in subjects that were not trained on. Ordinary scans call for more, and spoilt ones for less.
"""
_LEAST_BLUR = 1e-6


def calibrated_presence(prediction: Prediction) -> Array:
    """Give the (slice, chamber) log-odds of presence, for slices that run from base to apex."""
    presence = prediction.presence.copy()
    presence[:, 0] -= ODDS_PER_BLUR * excess_blur(prediction)
    return presence


def excess_blur(prediction: Prediction) -> Array:
    """Give (slice,) log(b / median b), where b is the width of the edges of the LV's outline.

    The median is over this frame's LV, so a noisy scan or an unusual contrast counts against no slice. The result is 0
    for a sharper slice, and in the apical half, where a true outline is blurred too.
    """
    excess, inside = np.zeros(len(prediction.presence)), np.flatnonzero(prediction.presence[:, 0] > 0)
    if not len(inside):
        return excess
    cavity, wall = prediction.maps[LV], prediction.maps[MYOCARDIUM]
    uncertain_area = sum(np.einsum("src,src->s", one, 1 - one) for one in (cavity, wall))
    cavity_area, wall_area = cavity.sum((1, 2)), wall.sum((1, 2))
    perimeters = np.sqrt(cavity_area + 1) + np.sqrt(cavity_area + wall_area + 1)
    blur = np.log(uncertain_area / perimeters + _LEAST_BLUR)
    basal = np.s_[: int(np.median(inside))]
    excess[basal] = (blur[basal] - np.median(blur[inside])).clip(0)
    return excess
