"""Tell when two sets of labels that were paired by name seem to be of two hearts.

Both limits lie just beyond the worst that the least accurate method, `published`, does against the experts on
acdc/training. The benchmark `compare` measures them.
"""

from collections.abc import Mapping

import numpy as np

from cardiac_cine.measuring.agreement import Overlap

_LEAST_DICE = 0.6
_MOST_SIZE_RATIO = 1.5
_SIZES = (
    "lv_edv_ml",
    "lv_mass_g",
    "rv_edv_ml",
    "epicardial_ed_ml",
    "lv_biplane_edv_ml",
    "lv_single_plane_edv_ml",
)


def contours_are_of_two_hearts(overlaps: Mapping[tuple[int, str], Overlap]) -> bool:
    """Judge labels of one scan by their mean Dice, over the frames and the structures."""
    return bool(np.mean([scores.dice for scores in overlaps.values()]) < _LEAST_DICE)


def sizes_are_of_two_hearts(pairs: Mapping[str, tuple[float, float]]) -> bool:
    """Judge two scans by the ventricles' sizes at ED: by the root mean square of the logarithms of their ratios."""
    logarithms = [np.log(pairs[key][0] / pairs[key][1]) for key in _SIZES if key in pairs and min(pairs[key]) > 0]
    return bool(logarithms and np.sqrt(np.mean(np.square(logarithms))) > np.log(_MOST_SIZE_RATIO))
