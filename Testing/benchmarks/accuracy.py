"""Each method against the experts, fully automatic."""

import re
from dataclasses import replace

import numpy as np
from scipy import ndimage

from atlas_em.pipeline import segment
from atlas_em.settings import METHODS
from benchmarks import table, triple
from cardiac_cine.cine import Segmentation
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring import measure
from support.real_data import FOLDER, class_dice, contoured_dice, cycles, roughness, sunnybrook, validation

CLINICAL = ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "lv_mass_g", "rv_edv_ml", "rv_esv_ml", "rv_ef_percent")


def hausdorff(found, truth, geometry):
    """The largest 3D distance in mm from a voxel of either mask to the other mask."""
    box, spacing = (slice(None), *bounding_box(found | truth)), (geometry.slice_mm, *geometry.pixel_mm)
    return max(
        ndimage.distance_transform_edt(~b[box], spacing)[a[box]].max(initial=0)
        for a, b in ((found, truth), (truth, found))
    )


def acdc(method):
    subjects = validation()
    results = [segment(subject.cine, METHODS[method]).labels.voxels for subject in subjects]
    cases = list(zip(results, subjects, strict=True))
    scores = np.array([class_dice(found, s.labels) for found, s in cases])
    distances = np.array(
        [
            [[hausdorff(f[t] == k, s.labels[t] == k, s.cine.geometry) for k in (1, 2, 3)] for t in (0, 1)]
            for f, s in cases
        ]
    )
    groups = np.array(
        [
            re.search(r"Group: (\w+)", (FOLDER / "acdc/validation" / s.name / "Info.cfg").read_text())[1]
            for s in subjects
        ]
    )
    everyone = np.ones(len(groups), bool)
    parts = [
        ("All", everyone, [0, 1]),
        ("ED", everyone, [0]),
        ("ES", everyone, [1]),
        *((g, groups == g, [0, 1]) for g in np.unique(groups)),
    ]
    rows = [
        (name, triple(scores[who][:, when].mean((0, 1))), triple(distances[who][:, when].mean((0, 1)), 1))
        for name, who, when in parts
    ]
    table(f"`{method}` on acdc/validation, LV / myocardium / RV", ["", "Dice", "Hausdorff, mm"], rows)
    print(f"\nWorst subject: {subjects[scores.mean((1, 2)).argmin()].name}, {scores.mean((1, 2)).min():.3f}")
    ml = np.array([s.cine.geometry.voxel_ml for s in subjects])[:, None]
    volumes = [
        [
            (np.array([(v == k).sum((1, 2, 3)) for v in side]) * ml).ravel()
            for side in (results, [s.labels for s in subjects])
        ]
        for k in (1, 2, 3)
    ]
    print("Volume correlations:", triple(np.corrcoef(pairs)[0, 1] for pairs in volumes))

    def values(subject, labels):
        found = measure(Segmentation(replace(subject.cine, voxels=labels))).values
        return [found.get(key, np.nan) for key in CLINICAL]

    errors = np.array([np.subtract(values(s, found), values(s, s.labels)) for found, s in cases]).T
    rows = [
        (
            f"`{key}`",
            f"{np.abs(e).mean():.1f}",
            f"{e.mean():+.1f}",
            f"{e.mean() - 1.96 * e.std(ddof=1):+.1f} to {e.mean() + 1.96 * e.std(ddof=1):+.1f}",
        )
        for key, e in zip(CLINICAL, errors, strict=True)
    ]
    table(f"`{method}` less the experts", ["", "Mean absolute error", "Bias", "95% limits of agreement"], rows)


def whole_cycles(method):
    truths = {study.name: study for study in sunnybrook()}
    for name, cine in cycles().items():
        labels = segment(cine, METHODS[method]).labels.voxels
        wall, study = (labels == 2).sum((1, 2, 3)), truths.get(name)
        scores = (
            [contoured_dice(labels == 1, study.endo), contoured_dice(inside_epicardium(labels), study.epi)]
            if study
            else ["", ""]
        )
        yield name, *scores, f"{np.abs(wall / wall.mean() - 1).max():.1%}", triple(100 * roughness(labels), 1)


def main(*methods):
    for method in methods or METHODS:
        acdc(method)
        header = ["Study", "Endocardium", "Epicardium", "Myocardium, most off its mean", "Roughness, %"]
        table(f"`{method}` on whole cycles", header, whole_cycles(method))
