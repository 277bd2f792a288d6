"""What each stage adds, and the paper's comparison of no MRF, a spatial one and a 4D one."""

from dataclasses import replace
from itertools import product

import numpy as np

from atlas_em.pipeline import segment
from atlas_em.settings import METHODS
from benchmarks import atlas_paper, table, triple
from cardiac_cine.labels.ventricles import inside_epicardium
from support import alterations
from support.real_data import class_dice, contoured_dice, flicker, roughness, sunnybrook, validation


def with_em(settings, **changes):
    return replace(settings, em=replace(settings.em, **changes))


FULL = METHODS["learned"]
BARE = replace(FULL, temporal_smoothing=False, valve_plane=False, valid_anatomy=False)
STAGES = {
    "Network alone": with_em(BARE, iterations=0),
    "+ EM": with_em(BARE, spatial_weight=0, temporal_weight=0),
    "+ spatial MRF": with_em(BARE, temporal_weight=0),
    "+ temporal MRF": BARE,
    "+ smoothing in time": replace(BARE, temporal_smoothing=True),
    "+ valve plane": replace(FULL, valid_anatomy=False),
    "+ valid anatomy (the default)": FULL,
}
FIELDS = {name: with_em(METHODS["published"], **changes) for name, changes in atlas_paper.FIELDS.items()}


def labels_of(cine, settings):
    return segment(cine, settings).labels.voxels


def stage(settings):
    for alter in (lambda *same: same, alterations.noisy):
        cases = [alter(subject.cine, subject.labels) for subject in validation()]
        yield triple(np.mean([class_dice(labels_of(cine, settings), truth) for cine, truth in cases], (0, 1)))
    for alter in (lambda *same: same, alterations.noisy):
        yield np.mean(
            [contoured_dice(labels_of(alter(s.cine, s.endo)[0], settings) == 1, s.endo) for s in sunnybrook()]
        )
    corrupt = []
    for study, kind in product(sunnybrook(), ("noise", "ghosts", "blank")):
        labels = labels_of(alterations.corrupted(study.cine, study.ed, kind), settings)
        corrupt.append(contoured_dice(labels[study.ed, None] == 1, study.endo[study.ed, None]))
    yield np.mean(corrupt)


def field(settings):
    found = [(labels_of(study.cine, settings), study) for study in sunnybrook()]
    yield np.mean([contoured_dice(labels == 1, study.endo) for labels, study in found])
    yield np.mean([contoured_dice(inside_epicardium(labels), study.epi) for labels, study in found])
    yield triple(100 * np.mean([roughness(labels) for labels, _ in found], 0), 1)
    yield f"{np.mean([flicker(labels) for labels, _ in found]):.1%}"


def main():
    header = ["Stage", "ACDC", "ACDC, noisy", "Sunnybrook", "Sunnybrook, noisy", "Corrupted frame"]
    table("`learned`, stage by stage", header, ((name, *stage(settings)) for name, settings in STAGES.items()))
    header = ["`published` with", "Endocardium", "Epicardium", "Roughness, %", "Flicker"]
    table("Sunnybrook cycles", header, ((name, *field(settings)) for name, settings in FIELDS.items()))
