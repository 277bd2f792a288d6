"""Adapt to other ways of contouring: ACDC's labels redrawn by rule, and Sunnybrook's own."""

import numpy as np

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.learning import Example, learned
from atlas_em.adaptation.self_check import SelfCheck, differences, scored
from atlas_em.pipeline import drafted
from atlas_em.settings import METHODS
from benchmarks import table
from cardiac_cine.structures import LV, MYOCARDIUM
from support import conventions as c
from support.real_data import sunnybrook, training, validation

STUDIES = 10
CONVENTIONS = {
    "Unchanged": c.combined(),
    "LV cavity 1 mm wider at ES": c.wider_cavity(1),
    "Epicardium 0.7 mm further in": c.epicardium(-0.7),
    "One basal slice fewer": c.without_basal_slice,
    "One basal slice more at ES": c.with_further_basal_slice_at_es,
    "Papillary muscles as wall": c.papillary_as_wall,
    "Cavities 10% larger at ES, LV 4% smaller at ED": c.combined(c.cavities(c.ES, 1.1), c.cavities(c.ED, 0.96, [LV])),
}
KEYS = ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "lv_mass_g", "rv_esv_ml")


def draft_of(cine, frames=(0, 1)):
    return Draft.of(*drafted(cine, METHODS["learned"], keep_outlines=True)).at(frames)


def cells(before, after):
    """Each measurement's bias, the EF's mean absolute error and the wall's Dice, as "before, after"."""

    def pair(function, form):
        return " → ".join(format(function(scores), form) for scores in (before, after))

    return (
        *(pair(lambda s, k=key: differences(s, k).mean(), "+.1f") if key in before[0].theirs else "" for key in KEYS),
        pair(lambda scores: np.abs(differences(scores, "lv_ef_percent")).mean(), ".1f"),
        pair(lambda scores: np.mean([one.dice["myocardium"] for one in scores]), ".3f"),
    )


def rows(teaching, others):
    """Both groups are pairs of a subject and its draft. As in `adapt`, a convention that does not help is not used."""
    for name, convention in CONVENTIONS.items():
        taught, unseen = (
            [Example(draft, convention(subject.labels, subject.cine)) for subject, draft in group]
            for group in (teaching, others)
        )
        helps = SelfCheck.of(taught).helps
        before = [scored(Convention(), one) for one in unseen]
        found = learned(taught) if helps else Convention()
        yield name + ("" if helps else " (no model)"), *cells(before, [scored(found, one) for one in unseen])


def main():
    header = ["Convention", "EDV, ml", "ESV, ml", "EF, points", "Mass, g", "RV ESV, ml", "EF error", "Wall's Dice"]
    known, unseen = ([(one, draft_of(one.cine)) for one in group] for group in (training(), validation()))
    teaching = known[:: len(known) // STUDIES + 1]
    others = [one for one in known if one not in teaching]
    for name, group in ((f"the other {len(others)} of acdc/training", others), ("acdc/validation", unseen)):
        table(f"Bias before and after {len(teaching)} studies, on {name}", header, rows(teaching, group))

    examples = []
    for study in sunnybrook():
        frames = [study.ed, study.es]
        labels = np.select([study.endo[frames], study.epi[frames]], [LV, MYOCARDIUM]).astype(np.uint8)
        examples.append(Example(draft_of(study.cine, frames), labels))
    check = SelfCheck.of(examples)
    table("Each study adapted on the other three", header, [("Sunnybrook", *cells(check.before, check.after))])
