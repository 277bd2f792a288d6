"""Strain under known deformations of real frames, on real cycles, and beside open registration methods.

The tracker's constants were chosen on these studies, under deformations with other seeds. `strain peers` needs the
peers, as in docs/evidence/speed.md.
"""

import re
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import numpy as np
from scipy import ndimage

from atlas_em.examination import segment_examination
from benchmarks import table, timed, triple
from cardiac_cine.cine import Examination
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of
from cardiac_cine.measuring import Measurements, measure
from cardiac_cine.measuring.contours import ANGLES, trace_contours
from cardiac_cine.measuring.strain.compact_wall import compact_wall
from cardiac_cine.measuring.strain.short_axis import tracked_slices
from cardiac_cine.measuring.strain.walls import KNOTS, Wall
from cardiac_cine.measuring.summary import with_strain
from cardiac_cine.motion.lattice import INNER, OUTER, strip
from cardiac_cine.motion.tracker import track
from cardiac_cine.result import Choices, Segmentation
from cardiac_cine.structures import LV
from support import real_data
from support.deformations import ES, FRAMES, contractions, deformed, packing_contractions, rigid_motions, shortenings
from support.phantoms import refiled
from support.strain_truth import (
    epicardium_of,
    halved,
    muscle_growth,
    segment_weights,
    sixths,
    strains_at,
    true_points,
    visible_wall,
    with_true_gls,
)

SEED, TUNING_SEED = 500, 700
_GLOBALS = ("gcs_percent", "grs_percent", "gls_percent")
_LIMITS = np.array([1, 5, 3])
"""The errors allowed in global circumferential and radial strain, and in a segment. A peer is tuned to them."""
_REPEATED = {
    "GLS": ("gls_percent", np.max),
    "A wall: the worst": ("[a-z]+_longitudinal_strain_percent", np.nanmax),
    "A segment: on average": ("aha.*longitudinal_strain_percent", np.nanmean),
    "A segment: the worst": ("aha.*longitudinal_strain_percent", np.nanmax),
    "RV free wall": ("rv_free_wall_strain_percent", np.max),
    "RV fractional area change": ("rv_fac_percent", np.max),
    "RV basal diameter": ("rv_basal_diameter_mm", np.max),
    **{f"{wave} prime": (f"mitral_{wave}_prime_cm_per_s", np.max) for wave in "sea"},
}
"""The keys of each row of the table of repeatability, and how their changes are summed up."""


@dataclass(frozen=True, eq=False)
class Case:
    """A deformed frame, segmented afresh as any cine would be, and tracked."""

    result: Segmentation
    measured: Measurements
    motions: list

    @classmethod
    def of(cls, real, motion, seed, epicardium=None):
        ed = real.contraction.ed
        flow = 0 if motion is rigid_motions else 1
        image, _, motions = deformed(real.image, real.labels.voxels, ed, motion, seed, flow, epicardium)
        result = segment_examination(Examination.of(replace(image, view=real.view))).first
        return cls(
            result, measure(result, Choices() if motion is rigid_motions else Choices(0, ES), strain=True), motions
        )

    @property
    def wall(self):
        return self.measured.strain.walls[0]

    def segments(self, points):
        weights = segment_weights(self.measured, self.wall)
        return np.array([strains_at(self.wall, points, one)[0] for one in weights.values()])

    def errors(self, points):
        """At ES: of the global strains along and across the wall, and the mean of the segments' circumferential."""
        true = true_points(self.wall, self.motions)
        along, across = strains_at(self.wall, points) - strains_at(self.wall, true)
        return np.abs([along, across, np.abs(self.segments(points) - self.segments(true)).mean()])


def long_axis_views():
    for name, result in real_data.examinations().items():
        for view in result.views:
            if view.view.is_long_axis:
                yield f"{name}, {view.view}", view


def known_short_axis():
    for number, (name, real) in enumerate(real_data.results().items()):
        case, rigid = (Case.of(real, motion, SEED + number) for motion in (contractions, rigid_motions))
        true, found = (case.segments(p) for p in (true_points(case.wall, case.motions), case.wall.points[ES]))
        still = "yes" if true[found.argmax()] > true.max() - _LIMITS[2] else "NO"
        errors = [*case.errors(case.wall.points[ES]), np.abs(found - true).max()]
        errors += [abs(rigid.measured.values[key]) for key in _GLOBALS[:2]]
        yield name, *(f"{error:.1f}" for error in errors), still


def known_long_axis():
    for number, (name, real) in enumerate(long_axis_views()):
        case, rigid = (Case.of(real, motion, SEED + number) for motion in (shortenings, rigid_motions))
        true = strains_at(case.wall, true_points(case.wall, case.motions))[0]
        error = case.measured.values["gls_es_percent"] - true
        yield name, f"{true:.1f}", f"{abs(error):.1f}", f"{abs(rigid.measured.values['gls_percent']):.1f}"


def known_packing():
    for number, (name, real) in enumerate(real_data.results().items()):
        case = Case.of(real, packing_contractions, SEED + number)
        true = strains_at(case.wall, true_points(case.wall, case.motions))
        walls = visible_wall(case.measured), with_true_gls(case.measured, case.motions), case.wall
        yield name, triple(true, 1), *(triple(strains_at(wall, wall.points[ES]) - true, 1) for wall in walls)


def known_sliding():
    for akinetic in (0, 1 / 3):
        for number, (name, real) in enumerate(long_axis_views()):
            case = Case.of(real, partial(shortenings, akinetic=akinetic), SEED + number, epicardium_of(real))
            true, found = (sixths(case.wall, p) for p in (true_points(case.wall, case.motions), case.wall.points[ES]))
            errors = np.abs(found - true)
            yield name, triple(true, 0), triple(found, 0), f"{errors.mean():.1f}", f"{errors.max():.1f}"


def area_growths():
    for name, result in (real_data.results() | {"siemens": real_data.examinations()["siemens"]}).items():
        measured = measure(result, strain=True)
        walls, es = (visible_wall(measured), measured.strain.walls[0]), measured.es_frame
        growths = [np.prod(1 + strains_at(one, one.points[es]) / 100) for one in map(from_ed, walls)]
        counted = [muscle_growth(measured.result.first, walls[0], es, quantile) for quantile in (0.5, 0.9)]
        yield name, *(f"{growth:.2f}" for growth in growths), triple(counted, 2)


def from_ed(wall):
    """`strains_at` takes the first frame as ED."""
    points = wall.points.copy()
    points[0] = points[wall.ed]
    return replace(wall, points=points)


def expert_walls():
    """By diagnosis: the strains of ACDC's contours, and the radial strain that is left of them in a stack alone."""
    groups = {}
    for subject in real_data.training():
        result = Segmentation(subject.cine.labelled(subject.labels, None))
        contours, (ed, es) = trace_contours(result), result.phases
        slices, _ = tracked_slices(contours, ed, es)
        inner, outer = (radii[:, slices] * np.exp(1j * ANGLES) for radii in (contours.endocardium, contours.epicardium))
        wall = Wall.between(inner, outer, ed, is_ring=True, lost=np.zeros(inner.shape[1:], bool))
        gcs = wall.lengthwise(~wall.lost)[:, 1]
        radial = [one.crosswise(~wall.lost)[es] for one in (wall, compact_wall(wall, gcs))]
        groups.setdefault(real_data.diagnosis(subject), []).append([gcs[es], *radial])
    for group, rows in sorted(groups.items()):
        yield group, len(rows), *(f"{np.mean(one):.0f} ± {np.std(one):.0f}" for one in np.transpose(rows))


def with_frames(cine, count):
    """Interpolate a closed cycle linearly onto another number of frames."""
    places = np.arange(count) * len(cine.voxels) / count
    before, share = places.astype(int), np.float32(places % 1)[:, None, None, None]
    voxels = (1 - share) * cine.voxels[before] + share * np.roll(cine.voxels, -1, 0)[before]
    times = tuple(places * cine.frame_ms)
    return replace(cine, voxels=voxels, times_ms=times, beat_frames=count, source=None)


def turned_in_plane(cine, degrees=37):
    """Turn the pixel grid about its middle. The anatomy keeps its place in the patient."""
    cosine, sine, middle = (
        np.cos(np.radians(degrees)),
        np.sin(np.radians(degrees)),
        np.array(cine.voxels.shape[:1:-1]) / 2 - 0.5,
    )
    to_old = np.eye(4)
    to_old[:2, :2] = [[cosine, -sine], [sine, cosine]]
    to_old[:2, 3] = middle - to_old[:2, :2] @ middle
    voxels = ndimage.rotate(cine.voxels.astype(np.float32), degrees, (2, 3), reshape=False, order=1)
    return replace(
        cine, voxels=voxels, geometry=replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ to_old), source=None
    )


def with_noise(cine):
    noise = 0.03 * np.quantile(cine.voxels, 0.99) * np.random.default_rng(0).standard_normal((2, *cine.voxels.shape))
    return replace(cine, voxels=np.float32(np.hypot(cine.voxels + noise[0], noise[1])), source=None)


def repeatability():
    """Each subject's long-axis values, and the larger of their changes in altered cines, segmented again."""
    alterations = [lambda cine: cine, *(partial(with_frames, count=n) for n in (12, 50)), turned_in_plane, with_noise]
    subjects = [
        [
            measure(segment_examination(Examination({cine.view: alter(cine) for cine in cines})), strain=True).values
            for alter in alterations
        ]
        for result in real_data.examinations().values()
        if (cines := [view.image for view in result.views if view.view.is_long_axis])
    ]
    for name, (pattern, summary) in _REPEATED.items():
        found = [
            np.array([[one.get(key, np.nan) for key in copies[0] if re.fullmatch(pattern, key)] for one in copies])
            for copies in subjects
        ]
        ranges = [" to ".join(f"{value:.1f}" for value in np.unique([one[0].min(), one[0].max()])) for one in found]
        changes = np.fmax(*(summary(np.abs(one[1:] - one[0]), 1) for one in found))
        yield name, *ranges, *(f"{change:.1f}" for change in changes)


def drift_mm(plain):
    """How far the LV wall's points miss their start after a cycle, before that is taken out."""
    drifts = []

    def noting(images, pixel_mm, lattice, *arguments):
        found = track(images, pixel_mm, lattice, *arguments)
        drifts.extend(found.drift_mm[..., INNER : OUTER + 1].mean((1, 2)))
        return found

    lv_alone = [replace(view, outlines={"lv": view.outlines["lv"]}) for view in plain.long_axis]
    with mock.patch("cardiac_cine.measuring.strain.walls.track", noting):
        with_strain(replace(plain, long_axis=lv_alone))
    return np.mean(drifts)


def real_cycles():
    for name, result in [*real_data.results().items(), *long_axis_views()]:
        plain = measure(result)
        seconds, whole = timed(lambda plain=plain: with_strain(plain), 3)
        turned = replace(refiled(result.image, 1, False, False), times_ms=result.image.times_ms, view=result.view)
        copies = [halved(result), segment_examination(Examination.of(turned))]
        keys, others = [key for key in _GLOBALS if key in whole.values], [measure(c, strain=True) for c in copies]
        yield (
            name,
            " / ".join(f"{whole.values[key]:.1f}" for key in keys),
            *(" / ".join(f"{abs(one.values[key] - whole.values[key]):.1f}" for key in keys) for one in others),
            f"{drift_mm(plain):.2f}",
            f"{seconds:.2f}",
        )


def peer_points(case, register, settings, is_stepwise):
    """Give a peer's ES points in two ways: all three layers as it moves them, and with our model of the mid-wall."""
    from support.registration_peers import followed

    image, labels, wall = case.result.image, case.result.labels.voxels, case.wall
    box, mm = bounding_box(labels[0] == LV, 22), image.geometry.pixel_mm[0]
    images = image.voxels[:, wall.slices][..., *box] / np.median(image.voxels[0][labels[0] == LV])
    corner = corner_of(box, image.geometry.pixel_mm)
    first = (wall.points[0] - corner) / mm
    moved = corner + mm * followed(register, settings, images.astype(np.float32), first, ES, is_stepwise)
    both = np.array([wall.points[0], moved])
    return moved, Wall.between(both[..., 0], both[..., 2], 0, is_ring=True, lost=None).points[1]


def tuned(case, register, grid):
    """Try each setting from ED, and the best three from frame to frame too. Give the best of all, with its way."""
    scores = {}

    def score(settings, is_stepwise):
        for way, points in enumerate(peer_points(case, register, settings, is_stepwise)):
            scores[settings, is_stepwise, way] = (case.errors(points) / _LIMITS).sum()
        return min(scores[settings, is_stepwise, way] for way in (0, 1))

    for settings in sorted(grid, key=lambda settings: score(settings, False))[:3]:
        score(settings, True)
    return min(scores, key=scores.get)


def peers():
    from support.registration_peers import GRIDS

    reals = list(real_data.results().values())
    cases = [Case.of(real, contractions, SEED + number) for number, real in enumerate(reals)]
    tuning = Case.of(reals[-1], contractions, TUNING_SEED)

    def row(name, points, seconds):
        errors = np.mean(list(map(Case.errors, cases, points)), 0)
        return name, *(f"{value:.2f}" for value in (*errors, (errors / _LIMITS).mean(), seconds))

    def by_images_alone(case):
        image = case.result.image
        first = case.wall.points[0]
        lattice = strip(first[..., 0], first[..., 2], knots=KNOTS, is_ring=True, scale=1)
        found = track(image.voxels[:, case.wall.slices], image.geometry.pixel_mm, lattice, 0, image.cycle).unfolded()
        return Wall.between(found.points[..., INNER], found.points[..., OUTER], 0, is_ring=True, lost=None).points[ES]

    plain = measure(cases[0].result, Choices(0, ES))
    seconds = timed(lambda: with_strain(plain, cases[0].result), 5)[0]
    yield row("Ours", [case.wall.points[ES] for case in cases], seconds)
    yield row(
        "Ours, by the images alone", list(map(by_images_alone, cases)), timed(lambda: by_images_alone(cases[0]), 5)[0]
    )
    for name, (register, grid) in GRIDS.items():
        settings, is_stepwise, way = tuned(tuning, register, grid)
        runs = [timed(partial(peer_points, case, register, settings, is_stepwise)) for case in cases]
        seconds = runs[0][0] * (FRAMES - 1) / (ES if is_stepwise else 1)
        how = "frame to frame" if is_stepwise else "from ED"
        yield row(f"{name}, {settings}, {how}", [points[way] for _, points in runs], seconds)


def main(part=""):
    if part == "peers":
        header = [
            "Tracker",
            "GCS error",
            "GRS error",
            "Segments' error",
            "Share of the limits",
            "Seconds for one study",
        ]
        table("Known deformations, beside the peers", header, peers())
        return
    header = ["Study", "GCS", "GRS", "Segments, mean", "Worst", "Rigid: GCS", "Rigid: GRS", "Still one found"]
    table("Known deformations, short axis: errors in points", header, known_short_axis())
    table("Known deformations, long axis", ["View", "True GLS", "Error", "Rigid"], known_long_axis())
    header = ["Study", "True GCS / GRS", "Errors of the visible wall", "With GLS", "Of a stack alone"]
    table("Trabeculae that pack, in a wall that descends through the slices", header, known_packing())
    header = ["View", "True sixths", "Found", "Mean error", "Worst"]
    table("A long-axis wall that slides past its surroundings; then with an akinetic apex", header, known_sliding())
    header = ["Study", "Visible wall", "Compact wall", "All muscle, with blood at its median / 90th percentile"]
    table("Area in the slices at ES, over that at ED", header, area_growths())
    table("ACDC's contours", ["Group", "Subjects", "GCS", "GRS as drawn", "GRS of the compact wall"], expert_walls())
    header = ["Value", "Siemens", "MVnet", "Change with 12 frames", "50 frames", "Rotation", "Noise"]
    table("Repeatability on the long axis", header, repeatability())
    header = ["Cine", "GCS / GRS, or GLS", "Half the frames", "Rotated copy", "Drift, mm", "Seconds"]
    table("Real cycles", header, real_cycles())
    carried = [(study.name, real_data.carried_endocardium(study)) for study in real_data.sunnybrook()]
    carried.append(("Mean", float(np.mean([dice for _, dice in carried]))))
    table("The experts' ED endocardium, carried to ES by the images alone", ["Study", "Dice"], carried)
