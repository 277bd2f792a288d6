"""The fitted heart: against the experts' contours, a phantom's known motion, and biv-me; and on the whole studies."""

import time
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from atlas_em.pipeline import segment
from benchmarks import table, triple
from cardiac_cine.heart.fit import fit_evidence, fit_heart
from cardiac_cine.heart.learning import as_result
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import SURFACES, topology
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.summary import with_strain
from cardiac_cine.result import ExaminationResult
from support import biv_me, real_data
from support.heart_scores import contour_distances, faults_of
from support.moving_heart import MovingHeart, errors_of

PHANTOMS = {
    "normal": MovingHeart(),
    "dilated": MovingHeart(radius=36, wall=7, descent=5, area_lost=0.2, twist_degrees=(1, -2)),
    "hypertrophic": MovingHeart(radius=20, wall=17, descent=9, area_lost=0.7),
    "half size": MovingHeart(size=0.5),
}
BY_SURFACE = "endocardium / epicardium / RV"


def cpu_timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def every_second_slice(subject):
    geometry = replace(subject.cine.geometry, ijk_to_lps=subject.cine.geometry.ijk_to_lps * [1, 1, 2, 1])
    cine = replace(subject.cine, voxels=subject.cine.voxels[:, ::2], geometry=geometry)
    return replace(subject, cine=cine, labels=subject.labels[:, ::2])


def acdc():
    seen, hidden, volumes, faults = [], [], [], 0
    for subject in real_data.validation():
        result = as_result(subject)
        heart, sparse = fit_heart(result), fit_heart(as_result(every_second_slice(subject)))
        phases, slices = [heart.ed, heart.es], range(subject.labels.shape[1])
        for found, fitted, own, is_shifted in ((seen, heart, slices, True), (hidden, sparse, slices[1::2], False)):
            both = [contour_distances(fitted, result.labels, frame, own, is_shifted=is_shifted) for frame in phases]
            by_surface = [np.concatenate(one) for one in zip(*both, strict=True)]
            found.append([one.mean() for one in (*by_surface, np.concatenate(by_surface))])
        cavity, whole, right = (heart.volumes_ml(name)[phases] for name in SURFACES)
        experts = [result.first.sizes[key].sum(1)[phases] for key in ("lv", "myocardium", "rv")]
        both = np.r_[cavity, (whole - cavity)[0], right], np.delete(np.ravel(experts), 3)
        volumes.append([np.r_[one, 100 * (1 - one[1] / one[0])] for one in both])
        faults += sum(faults_of(heart.vertices[frame], heart.topology) > 0 for frame in phases)
    rows = [
        (name, triple(np.mean(found, 0)[:3], 2), f"{np.mean(found, 0)[3]:.2f}", f"{np.max(found, 0)[3]:.2f}")
        for name, found in (("fitted", seen), ("hidden", hidden))
    ]
    table("acdc/validation: mean distance in mm", ["Contours", BY_SURFACE, "All", "Worst subject"], rows)
    rows = [
        (name, np.corrcoef(ours, theirs)[0, 1], f"{np.mean(ours - theirs):+.1f}", f"{np.std(ours - theirs):.1f}")
        for name, (ours, theirs) in zip(
            ("LV EDV", "LV ESV", "wall", "RV EDV", "RV ESV", "LV EF %"), np.transpose(volumes), strict=True
        )
    ]
    table("Volumes against the experts' sums of slices", ["", "r", "Bias ml", "SD ml"], rows)
    print(f"\nFrames with a crossing or an inverted cell: {faults}")


def phantom_rows():
    for seed, (name, truth) in enumerate(PHANTOMS.items()):
        result, shifts = truth.examination(shift_mm=2 * truth.size, seed=seed)
        strain = with_strain(measure(result)).strain
        for views, given in (("all", result), ("stack", replace(result, views=result.views[:1]))):
            heart = fit_heart(given, strain)
            volumes, misses, points = errors_of(heart, truth, given, shifts)
            errors = (triple((one.mean(), one.max()), 2) for one in (misses, points[heart.es]))
            yield name, views, triple(100 * np.abs(volumes).max(0), 1), *errors


def phantom():
    header = ["Heart", "Views", "Worst frame's volume %, LV / wall / RV", "Shifts mm, mean / most", "Points at ES mm"]
    table("Phantom", header, phantom_rows())


def second_opinion():
    evidence = biv_me.evidence()
    seconds, fit = cpu_timed(fit_evidence, evidence, Template.load())
    vertices, result = fit.in_patient(), real_data.examinations()["siemens"]
    residuals = biv_me.residuals(vertices, evidence.points.shifted(fit.shifts))
    pooled = np.concatenate(residuals)
    print(f"\nFitted to biv-me's points in {seconds:.2f} s of CPU. Residual in mm, {BY_SURFACE}: ", end="")
    print(
        f"{triple([one.mean() for one in residuals], 2)}; mean {pooled.mean():.2f}, RMS {np.mean(pooled**2) ** 0.5:.2f}"
    )
    strain = with_strain(measure(result)).strain
    whole, alone = fit_heart(result, strain), fit_heart(replace(result, views=result.views[:1]), strain)
    rows = []
    for name, own in (("biv-me's points", vertices), ("our contours", whole.vertices), ("our stack", alone.vertices)):
        left, _, right = (surface.volume_ml(own) for surface in topology().surfaces.values())
        extremes = (triple((one.max(), one.min()), 0) for one in (left, right))
        rows.append((name, triple(biv_me.surface_distances(own), 2), *extremes))
    theirs = [biv_me.volumes_ml(name) for name in ("lv_endocardial", "rv_endocardial")]
    rows.append(("(biv-me's own)", "", *(triple((one.max(), one.min()), 0) for one in theirs)))
    table("Against biv-me's surfaces", ["Fitted to", f"mm, {BY_SURFACE}", "LV ml", "RV ml"], rows)

    wall = topology().segments > 0
    nearest = KDTree(alone.vertices[alone.ed, wall]).query(whole.vertices[whole.ed, wall])[1]
    moved, guessed = ((heart.vertices[heart.es] - heart.vertices[heart.ed])[wall] for heart in (whole, alone))
    lengths = np.linalg.norm([moved, moved - guessed[nearest]], axis=-1).mean(1)
    print(f"\nWith all views the wall moves {lengths[0]:.1f} mm by ES. The stack alone differs by {lengths[1]:.1f} mm.")


def study_rows():
    stacks = {one.name: one.cine for one in real_data.sunnybrook()} | {"oblique": real_data.oblique()}
    results = {name: ExaminationResult((segment(cine),)) for name, cine in stacks.items()}
    for name, result in ({"siemens": real_data.examinations()["siemens"]} | results).items():
        seconds, heart = cpu_timed(fit_heart, result, with_strain(measure(result)).strain)
        times = triple((seconds, cpu_timed(fit_heart, result)[0]), 1)
        distances = [
            np.nanmean(np.concatenate([one.mm for one in heart.distances if one.surface == s])) for s in SURFACES
        ]
        wall = heart.volumes_ml(SURFACES[1]) - heart.volumes_ml(SURFACES[0])
        faults = sum(faults_of(vertices, heart.topology) > 0 for vertices in heart.vertices)
        yield name, times, triple(distances, 2), f"{np.ptp(wall) / wall.mean():.2%}", faults


def studies():
    header = ["Study", "CPU s, without / with tracking", f"mm, {BY_SURFACE}", "Range of wall volume", "Faulty frames"]
    table("Whole studies", header, study_rows())


def main(*names):
    parts = {"acdc": acdc, "phantom": phantom, "biv-me": second_opinion, "studies": studies}
    for name in names or parts:
        parts[name]()
