"""What each step of post-processing is worth: the scores with that step alone left out."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from atlas_em.pipeline import segment
from atlas_em.postprocess import consistency, topology
from atlas_em.settings import METHODS
from benchmarks import table
from cardiac_cine.labels.ventricles import between_ends
from cardiac_cine.measuring.agreement import overlap
from cardiac_cine.measuring.contours import trace_contours
from cardiac_cine.measuring.wall import CLOSED_RING
from cardiac_cine.motion.smoothing import smoothed
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM, RV
from support import alterations
from support.real_data import atrial_donors, class_dice, contoured_dice, flicker, sunnybrook, validation


def unchanged(first, *_):
    return first


def without(module, name, stand_in=unchanged):
    return lambda: patch.object(module, name, stand_in)


def smoothed_maps_alone(values, *others):
    return values if values.ndim == 3 else smoothed(values, *others)


ON_THE_PRIOR = {
    "Nothing": nullcontext,
    "Smoothing the maps in time": without(consistency, "_smooth_in_time"),
    "Smoothing in time which slices hold a ventricle": without(consistency, "smoothed", smoothed_maps_alone),
    "Passing over corrupt images": without(consistency, "outliers", lambda images, _: np.zeros(images.shape[:2], bool)),
    "The valve plane": without(consistency, "ventricle_slices", lambda odds, _: odds > 0),
    "Taking a slice that does not empty as atrium": without(consistency, "atrial_odds", lambda *_: 0),
    "Ignoring blank images": without(consistency, "without_blanks"),
    "Interpolating a failed slice": without(consistency, "_interpolated", lambda maps, _, index: maps[:, index]),
}
ON_THE_LABELS = {
    "Nothing": nullcontext,
    "Keeping each slice's main parts": without(topology, "_main_parts"),
    "Filling holes": without(topology, "without_holes"),
    "Dropping specks beyond the apex": without(topology, "_without_specks"),
    "Closing the wall": without(topology, "_with_closed_wall"),
    "Dropping RV that is far from the LV": without(topology, "_rv_beside"),
}


def variants(cine, settings, steps):
    """Give a cine's labels with each step left out in turn."""
    rough = replace(settings, valid_anatomy=False)
    usual = segment(cine, rough).labels.voxels
    for name, left_out in steps.items():
        with left_out():
            labels = segment(cine, rough).labels.voxels if steps is ON_THE_PRIOR else usual
            cleaned = topology.valid_anatomy(labels, cine.geometry)
        yield name, cleaned


def hausdorff_mm(labels, truth, geometry):
    pairs = [(one == k, other == k) for one, other in zip(labels, truth, strict=True) for k in (LV, MYOCARDIUM, RV)]
    return np.nanmean([overlap(*pair, geometry).hausdorff_mm for pair in pairs])


def prior_scores(settings):
    """Give each score of each study, as (step left out, column, value)."""
    for number, subject in enumerate(validation()):
        clean, donor = (subject.cine, subject.labels), atrial_donors()[number % len(atrial_donors())]
        for column, (cine, truth) in {
            "ACDC": clean,
            "Noise": alterations.noisy(*clean),
            "Atrial slices": alterations.with_atria(*clean, donor, 2),
            "A blank slice": alterations.blank_slice(*clean),
        }.items():
            for name, labels in variants(cine, settings, ON_THE_PRIOR):
                yield name, column, class_dice(labels, truth).mean()
    for study in sunnybrook():
        for name, labels in variants(study.cine, settings, ON_THE_PRIOR):
            yield name, "Sunnybrook", contoured_dice(labels == LV, study.endo)
            yield name, "Flicker, %", 100 * flicker(labels)
        for name, labels in variants(alterations.corrupted(study.cine, study.ed, "noise"), settings, ON_THE_PRIOR):
            yield name, "A corrupt frame", contoured_dice(labels[study.ed, None] == LV, study.endo[study.ed, None])


def label_scores(settings):
    for subject in validation():
        clean = subject.cine, subject.labels
        for column, (cine, truth) in {"ACDC": clean, "A void": alterations.signal_void(*clean)}.items():
            for name, labels in variants(cine, settings, ON_THE_LABELS):
                yield name, f"{column}, Dice", class_dice(labels, truth).mean()
                yield name, f"{column}, mm", hausdorff_mm(labels, truth, cine.geometry)
                closed = trace_contours(Segmentation(cine.labelled(labels, None))).walled.mean(-1) > CLOSED_RING
                yield name, f"{column}, closed slices", closed.all(0).sum()
    for study in sunnybrook():
        for name, labels in variants(study.cine, settings, ON_THE_LABELS):
            has_lv = (labels == LV).any((2, 3))
            yield name, "Sunnybrook", contoured_dice(labels == LV, study.endo)
            yield name, "Frames with a gap", (between_ends(has_lv) & ~has_lv).any(1).sum()


def report(method, scores):
    found = {}
    for name, column, value in scores(METHODS[method]):
        found.setdefault(name, {}).setdefault(column, []).append(value)
    rows = [(name, *(np.mean(values) for values in columns.values())) for name, columns in found.items()]
    table(f"`{method}`", ["Left out", *found["Nothing"]], rows)


def main(*methods):
    for method in methods or ("learned", "atlas"):
        report(method, prior_scores)
        report(method, label_scores)
