"""How often the network's choice of the LV's basal slice differs from the experts', and the fit of its calibration."""

from dataclasses import replace

import numpy as np

from atlas_em.network.calibration import ODDS_PER_BLUR, excess_blur
from atlas_em.network.locating import placements, predictions
from atlas_em.network.model import PriorModel
from atlas_em.network.session import sessions
from benchmarks import table
from cardiac_cine.labels.ventricles import inside_epicardium
from support import alterations
from support.real_data import sunnybrook, training, validation


def at_the_base(cine, frames, has_lv):
    """Give rows of (truth, log-odds, excess blur): for each frame's basal slice, and for any slice just above it."""
    locator, segmenter = sessions(PriorModel.load(None))
    placement = next(placements(cine, locator, segmenter, None))
    order = tuple(range(cine.voxels.shape[1]))[:: int(np.sign(placement.slices[-1] - placement.slices[0]))]
    pair = alterations.regridded(cine, cine.voxels[frames])
    found = predictions(pair, range(len(frames)), replace(placement, slices=order), segmenter, 2)
    for prediction, truth in zip(found, has_lv[frames][:, order], strict=True):
        base = int(truth.argmax())
        yield from np.c_[truth, prediction.presence[:, 0], excess_blur(prediction)][max(0, base - 1) : base + 1]


def of_acdc(subjects, alter=lambda *same: same):
    cases = (alter(subject.cine, subject.labels) for subject in subjects)
    return np.array(
        [r for cine, labels in cases for r in at_the_base(cine, [0, 1], inside_epicardium(labels).any((2, 3)))]
    )


def of_sunnybrook():
    return np.array([r for s in sunnybrook() for r in at_the_base(s.cine, [s.ed, s.es], s.endo.any((2, 3)))])


def wrong(rows, weight):
    truth, chosen = rows[:, 0] > 0, rows[:, 1] - weight * rows[:, 2] > 0
    return f"{(chosen & ~truth).sum()} / {(truth & ~chosen).sum()}"


def summary(name, rows):
    basal, above = rows[rows[:, 0] > 0], rows[rows[:, 0] == 0]
    means = (f"{basal[:, k].mean():.{k}f} / {above[:, k].mean():.{k}f}" for k in (1, 2))
    return name, f"{len(basal)} / {len(above)}", *means, wrong(rows, 0), wrong(rows, ODDS_PER_BLUR)


def log_loss(rows, weight):
    truth, odds, blur = rows.T
    return np.logaddexp(0, (1 - 2 * truth) * (odds - weight * blur)).mean()


def main():
    unseen = np.r_[of_acdc(validation()), of_sunnybrook()]
    spoilers = (alterations.saturated, alterations.enhanced_wall, alterations.noisy)
    spoilt = np.concatenate([of_acdc(validation(), spoil) for spoil in spoilers])
    groups = {"Trained on": of_acdc(training()), "Not trained on": unseen, "Spoilt in three ways": spoilt}
    header = ["Subjects", "Basal slices / those above", "Mean log-odds", "Mean blur", "Extra / missing", "Calibrated"]
    table("The LV's basal slice", header, (summary(*group) for group in groups.items()))
    losses = ((weight, log_loss(unseen, weight), log_loss(spoilt, weight)) for weight in range(11))
    table("Log loss", ["Weight of the blur", "Not trained on", "Spoilt"], losses)
