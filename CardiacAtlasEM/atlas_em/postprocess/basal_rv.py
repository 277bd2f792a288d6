"""What the network cannot know from a slice alone: that the base descends in systole."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.labels.structures import BACKGROUND, LV, MYOCARDIUM, RV
from cardiac_cine.labels.ventricles import apex_direction

_SURE = 0.85
"""Mean probability of the RV within itself, in a slice that plainly holds it."""


def penalise_basal_rv(maps: Array, strength: float) -> None:
    """Lower, in place, the RV's odds on basal slices where the network hesitates, the more so the nearer to ES.

    By ES, the atrium has taken the place of the RV's basal slice in seven of ten training subjects.
    """
    sums = maps.sum((3, 4))
    volumes = sums[LV].sum(1)
    systole = (volumes.max() - volumes) / max(np.ptp(volumes), 0.1 * volumes.max(), 1e-9)
    sureness = np.einsum("fsrc,fsrc->fs", maps[RV], maps[RV]) / sums[RV].clip(1)
    towards_apex = apex_direction(np.rint((sums[LV] + sums[MYOCARDIUM]) / 20)) * np.arange(maps.shape[2])
    basal = towards_apex < towards_apex[sureness.argmax(1), None]
    shifts = strength * systole[:, None] * (_SURE - sureness).clip(0) * basal
    for frame, index in np.argwhere(shifts * sums[RV] > 1):
        image = maps[:, frame, index]
        image[RV] *= np.exp(-shifts[frame, index])
        image[BACKGROUND] += 1e-6
        image /= image.sum(0)
