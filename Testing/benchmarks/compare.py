"""How often `compare` says that a reference is of another heart: when it is, and when it is not.

Each ACDC result is set against its own expert's labels, and against those of the next few subjects. Its limits were
chosen on acdc/training.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from atlas_em.pipeline import segment
from atlas_em.settings import METHODS
from benchmarks import table
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.other_heart import contours_are_of_two_hearts, sizes_are_of_two_hearts
from cardiac_cine.result import Segmentation
from cardiac_cine.workflow.matching import match
from cardiac_cine.workflow.reference import placed_on
from support.real_data import FOLDER, validation

OTHERS = 5


def by_contours(result, expert):
    try:
        return contours_are_of_two_hearts(match(result, placed_on(result.labels, expert, FOLDER), "auto").overlaps)
    except CineError:  # it lies elsewhere
        return True


@cache
def values_of(labels):
    return measure(Segmentation(labels)).values


def by_sizes(result, expert):
    ours, theirs = values_of(result.labels), values_of(expert)
    return sizes_are_of_two_hearts({key: (ours[key], theirs[key]) for key in ours.keys() & theirs.keys()})


def main(*methods):
    experts, rows = [replace(subject.cine, voxels=subject.labels) for subject in validation()], []
    for method in methods or ["learned"]:
        results = [segment(subject.cine, METHODS[method]) for subject in validation()]
        for name, judge in (("Contours, as of one scan", by_contours), ("Sizes, as of two scans", by_sizes)):
            said = np.array(
                [
                    [judge(result, experts[(number + step) % len(experts)]) for step in range(1 + OTHERS)]
                    for number, result in enumerate(results)
                ]
            )
            rows.append((method, name, *(f"{part.sum()} of {part.size}" for part in (said[:, 0], said[:, 1:]))))
    table("Said to be another heart, on acdc/validation", ["Method", "By", "The same heart", "Another heart"], rows)
