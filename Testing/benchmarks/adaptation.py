"""Adapt to other ways of contouring: ACDC's labels redrawn by rule, and Sunnybrook's own."""

from dataclasses import replace

import numpy as np

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.end_slices import with_ends_of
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


def examples_of(group, convention):
    return [Example(draft, convention(subject.labels, subject.cine)).cropped() for subject, draft in group]


def adapted(examples):
    """As in `adapt`, a convention that does not help is not used."""
    return learned(examples) if SelfCheck.of(examples).helps else Convention()


def rows(teaching, unseen):
    for name, convention in CONVENTIONS.items():
        model, examples = adapted(examples_of(teaching, convention)), examples_of(unseen, convention)
        before, after = ([scored(one, example) for example in examples] for one in (Convention(), model))
        yield name + ("" if model.studies else " (no model)"), *cells(before, after)


def sunnybrook_row():
    """Its readers left some slices undrawn, so only those that they drew are compared."""
    examples = []
    for study in sunnybrook():
        frames = [study.ed, study.es]
        labels = np.select([study.endo[frames], study.epi[frames]], [LV, MYOCARDIUM]).astype(np.uint8)
        draft = draft_of(study.cine, frames)
        examples.append(Example(replace(draft, labels=with_ends_of(draft, labels)), labels).cropped())
    check = SelfCheck.of(examples)
    return "Sunnybrook", *cells(check.before, check.after)


def main():
    header = ["Convention", "EDV, ml", "ESV, ml", "EF, points", "Mass, g", "RV ESV, ml", "EF error", "Wall's Dice"]
    some = training()[:: len(training()) // STUDIES + 1]
    teaching, unseen = ([(one, draft_of(one.cine)) for one in group] for group in (some, validation()))
    table(f"Bias before and after {len(teaching)} studies, on acdc/validation", header, rows(teaching, unseen))
    table("Each study adapted on the other three", header, [sunnybrook_row()])
