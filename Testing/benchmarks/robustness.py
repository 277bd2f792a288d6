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
    """Give (subject, 3) Dice of those that were not refused."""
    cases = [alter(subject.cine, subject.labels) for subject in validation()]
    found = [(labels_or_none(cine, method), truth) for cine, truth in cases]
    return np.reshape([class_dice(labels, truth).mean(0) for labels, truth in found if labels is not None], (-1, 3))


def rows(method):
    turned = np.array(
        [scores(method, lambda *s, o=o: alterations.reoriented(*s, *o)) for o in alterations.ORIENTATIONS]
    )
    yield "As they are", triple(turned[0].mean(0)), turned[0].mean(1).min(), 0
    most = np.abs(turned.mean(1) - turned[0].mean(0)).max(0)
    yield "Largest change in 16 orientations", triple(most), turned.mean(2).min(), 0
    for name, alter in ALTERATIONS.items():
        found = scores(method, alter)
        yield (
            name,
            *((triple(found.mean(0)), found.mean(1).min()) if len(found) else ("", "")),
            len(validation()) - len(found),
        )


def main(*methods):
    heartless = [cine for s in validation() for cine in alterations.heartless(s.cine, s.labels).values()]
    for method in methods or ("learned", "atlas"):
        table(f"`{method}`", ["Copy", "Dice", "Worst subject", "Refused"], rows(method))
        refused = sum(labels_or_none(cine, method) is None for cine in heartless)
        print(f"\nImages with no heart: {refused} of {len(heartless)} refused")
