"""The fitted heart's two warnings, on subjects that did not set their limits; and how sound its solid wall is."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from atlas_em.pipeline import segment
from benchmarks import table
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.model.solid import Solid
from cardiac_cine.result import ExaminationResult, Segmentation
from support import real_data
from support.stray_contours import FAULTS, middle_slice, with_fault, with_shift

CODES = ("stray_contour", "breath_hold")


def inverted_cells(heart):
    solid = Solid.of(heart.topology)
    corners = np.array([solid.points(vertices)[solid.tetrahedra] for vertices in heart.vertices])
    return int((np.linalg.det(corners[:, :, 1:] - corners[:, :, :1]) <= 0).sum())


def unspoiled(groups):
    for name, results in groups.items():
        found = [measure(result, heart=True) for result in results]
        warned = [sum(code in {warning.code for warning in one.warnings} for one in found) for code in CODES]
        with_values = sum("model_lv_edv_ml" in one.values for one in found)
        yield name, len(found), *warned, with_values, sum(inverted_cells(one.heart) > 0 for one in found)


def spoiled(results):
    """Each fault lies in the middle slice: at ED in one subject, and at ES in the next."""
    named, others = defaultdict(int), defaultdict(int)
    for number, result in enumerate(results):
        index, frame = middle_slice(result.first), result.first.phases[number % 2]
        before = {warning.code for warning in measure(result).warnings}
        cases = {fault: ("stray_contour", with_fault(result, fault, [frame])) for fault in FAULTS}
        cases["shift of 9 mm"] = "breath_hold", with_shift(result, index, 9, number % 2)
        for fault, (code, case) in cases.items():
            warnings = measure(case, heart=True).warnings
            named[fault] += any((warning.code, warning.slice) == (code, index) for warning in warnings)
            others[fault] += bool({warning.code for warning in warnings} - before - set(CODES))
    return [(fault, f"{count} of {len(results)}", others[fault]) for fault, count in named.items()]


def report(groups):
    header = ["Contours", "Studies", *CODES, "With values", "With an inverted cell"]
    table("Unspoiled studies", header, unspoiled(groups))
    table("Planted faults", ["Fault", "Slice named", "Any other new warning"], spoiled(groups["ours"]))


def main():
    subjects = real_data.validation()
    films = [*(real_data.results()[study.name] for study in real_data.sunnybrook()), segment(real_data.oblique())]
    report(
        {
            "experts'": [ExaminationResult((Segmentation(replace(one.cine, voxels=one.labels)),)) for one in subjects],
            "ours": [ExaminationResult((segment(one.cine),)) for one in subjects],
            "whole cines": [*(ExaminationResult((one,)) for one in films), real_data.examinations()["siemens"]],
        }
    )
