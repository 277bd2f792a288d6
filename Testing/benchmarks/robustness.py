"""Altered copies of acdc/validation, and images with no heart."""

from functools import partial

import numpy as np

from atlas_em.pipeline import segment
from atlas_em.settings import METHODS
from benchmarks import table, triple
from cardiac_cine.errors import CineError
from support import alterations
from support.real_data import class_dice, validation

ALTERATIONS = {
    "Turned by 37 degrees, labels too": alterations.rotated,
    "Contrast inverted": alterations.inverted,
    "Saturated to 8 bits": alterations.saturated,
    "Wall brightened, as by contrast agent": alterations.enhanced_wall,
    **{f"All spacings times {factor}": partial(alterations.scaled, factor=factor) for factor in (0.1, 0.3, 1.4)},
    "Half the size in the same pixels and field": partial(alterations.small_heart, factor=0.5),
    "Heart at a corner": alterations.near_edge,
    "Cropped to the heart": alterations.tight,
    "Four times the field": alterations.large_field,
    "Fat three times as bright": alterations.bright_fat,
    **{f"{mm} mm pixels": partial(alterations.resampled, pixel_mm=mm) for mm in (0.7, 2.5)},
    **{f"Slices {mm} mm apart": partial(alterations.respaced, slice_mm=mm) for mm in (5, 18)},
    "ES alone": lambda cine, labels: (alterations.regridded(cine, cine.voxels[1:]), labels[1:]),
}


def labels_or_none(cine, method):
    try:
        return segment(cine, METHODS[method]).labels.voxels
    except CineError:
        return None


def scores(method, alter):
    """Give (subject, 4): the three Dice scores and the error in mass, of those that were not refused."""
    cases = [alter(subject.cine, subject.labels) for subject in validation()]
    found = [(labels_or_none(cine, method), truth) for cine, truth in cases]
    rows = [
        [*class_dice(labels, truth).mean(0), abs((labels[0] == 2).sum() / (truth[0] == 2).sum() - 1)]
        for labels, truth in found
        if labels is not None
    ]
    return np.reshape(rows, (-1, 4))


def summary(found):
    if not len(found):
        return "", "", "", len(validation())
    dice, mass = found[:, :3], found[:, 3]
    return triple(dice.mean(0)), dice.mean(1).min(), f"{mass.mean():.1%}", len(validation()) - len(found)


def rows(method):
    usual = scores(method, lambda *same: same)
    yield "As they are", *summary(usual)
    turned = [scores(method, lambda *s, o=o: alterations.reoriented(*s, *o)) for o in alterations.ORIENTATIONS[1::3]]
    yield "Largest change of a subject in five other orientations", f"{np.abs(turned - usual).max():.4f}", "", "", 0
    for name, alter in ALTERATIONS.items():
        yield name, *summary(scores(method, alter))


def main(*methods):
    heartless = [cine for s in validation() for cine in alterations.heartless(s.cine, s.labels).values()]
    for method in methods or ("learned", "atlas"):
        table(f"`{method}`", ["Copy", "Dice", "Worst subject", "Error in mass", "Refused"], rows(method))
        refused = sum(labels_or_none(cine, method) is None for cine in heartless)
        print(f"\nImages with no heart: {refused} of {len(heartless)} refused")
