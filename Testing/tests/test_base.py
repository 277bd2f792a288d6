"""The valve plane, the cycle, and the curves that follow from them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from atlas_em.network.calibration import ODDS_PER_BLUR, calibrated_presence
from atlas_em.network.session import Prediction
from atlas_em.pipeline import segment
from atlas_em.postprocess.annulus import within_annuli
from atlas_em.postprocess.right_atrium import without_right_atrium
from atlas_em.postprocess.valve_plane import atrial_odds, ventricle_slices
from atlas_em.settings import METHODS
from cardiac_cine.cine import Cine, Examination, Geometry
from cardiac_cine.cycle import Cycle
from cardiac_cine.imaging.reorientation import Reorientation
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.images import image_warnings
from cardiac_cine.motion.phases import Contraction
from cardiac_cine.motion.smoothing import outliers, smoothed
from cardiac_cine.reading import read_labels
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM, RV
from cardiac_cine.writing.nifti import write_nifti
from support import alterations
from support.examinations import FOUR, STACK, THREE, TWO, Truth, showing, small
from support.phantoms import PEAK_RATES, beating, phantom, refiled
from support.real_data import class_dice, largest_step


def sizes(frames, beat):
    return 2 + np.cos(2 * np.pi * np.arange(frames) / beat)


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_evidence_a_ventricle_is_one_run_and_a_slice_leaves_once_a_beat(seed):
    random = np.random.default_rng(seed)
    frames, beat = [(20, 20), (15, 20), (40, 20), (2, 2), (1, 2)][seed % 5]
    cycle = Cycle(frames, beat)
    contraction = Contraction.of(sizes(frames, beat) + random.normal(0, 0.05, frames), cycle)
    evidence = random.normal([-3, -1, 0, 1, 3, 6, 6, 3, 0, -2], 2.5, (frames, 10))
    present = ventricle_slices(evidence, contraction).astype(int)
    assert ((np.diff(present, axis=1, prepend=0) == 1).sum(1) == 1).all()
    round_the_cycle = np.r_[present, present[:1]] if cycle.is_closed else present
    assert (np.diff(round_the_cycle, axis=0) == -1).sum(0).max() <= math.ceil(frames / beat)
    assert (present[contraction.ed] >= present[contraction.es]).all()


def test_an_atrium_beyond_an_empty_slice_is_dropped_and_a_short_collapse_is_bridged():
    contraction = Contraction.of(sizes(20, 20), Cycle(20, 20))
    evidence = np.tile([2.5, -4, 4, 4, 4, 4, 4, -4.0], (20, 1))
    evidence[13:15, 2] = -3
    assert (ventricle_slices(evidence, contraction) == [0, 0, 1, 1, 1, 1, 1, 0]).all()
    evidence[6:15, 2] = -3
    assert np.flatnonzero(~ventricle_slices(evidence, contraction)[:, 2]).tolist() == list(range(6, 15))


def test_a_basal_cavity_that_fills_in_systole_counts_as_atrium():
    cavity = np.outer(sizes(20, 20), [-0.2, 0.7, 1, 0.9, 0.6, 0]) + np.array([2, 0, 0, 0, 0, 0.5])
    assert atrial_odds(cavity, Contraction.of(sizes(20, 20), Cycle(20, 20))).round().tolist() == [2, 0, 0, 0, 0, 0]


def test_a_slice_that_joins_the_lv_only_as_it_begins_to_eject_is_in_it_at_ed():
    contraction = Contraction.of(sizes(20, 20), Cycle(20, 20))
    evidence = np.full((20, 6), 4.0)
    evidence[:, 0] = -3
    assert not ventricle_slices(evidence, contraction)[0, 0]
    evidence[2:5, 0] = 3
    assert ventricle_slices(evidence, contraction)[[0, 10], 0].tolist() == [True, False]


def rings(edge_widths):
    """A prediction of an LV in every slice, with odds of 3, whose outlines have edges of these widths in pixels."""
    radius = np.hypot(*(np.indices((64, 64)) - 32))
    cavity, lv = (0.5 - 0.5 * np.tanh((radius - r) / np.reshape(edge_widths, (-1, 1, 1))) for r in (14, 22))
    return Prediction(np.array([1 - lv, cavity, lv - cavity, 0 * lv]), np.full((len(lv), 2), 3.0), np.empty(0))


def test_a_blurred_outline_counts_against_the_lv_only_at_the_base_and_only_beside_sharp_ones():
    odds = calibrated_presence(rings([1.5, 0.7, 0.7, 0.7, 0.7, 0.7, 1.5]))
    assert odds[0, 0] == pytest.approx(3 - ODDS_PER_BLUR * math.log(1.5 / 0.7), abs=0.05)
    assert odds.ravel()[1:] == pytest.approx(3)
    assert calibrated_presence(rings([1.5] * 7)) == pytest.approx(3)


def test_the_apex_is_found_in_every_subject_though_one_has_an_aneurysm_there(real):
    for subject in real.training():
        assert Segmentation(replace(subject.cine, voxels=subject.labels)).to_apex == 1, subject.name


def test_with_two_frames_the_prior_joins_them():
    pair = Contraction.of(np.array([2.0, 1.0]), Cycle(2, math.inf))
    rising = np.array([[-0.5, 4, 4, 4, 4, 4], [2, 4, 4, 4, 4, 4]])
    assert ventricle_slices(rising, pair)[:, 0].tolist() == [False, False]
    undecided = np.array([[4.0] * 9, [0.05, *[4] * 8]])
    assert ventricle_slices(undecided, pair)[:, 0].tolist() == [True, False]


def right_heart(atrium_radii, channel_widths=(22, 16)):
    """Give labels at ED and ES whose RV is a channel, with a round atrium at one end of its two basal slices.

    Also give the atrium's marks. Lengths are in mm.
    """
    index, y, x = np.ogrid[:8, :120:1.5, :90:1.5]
    labels, atria = np.zeros((2, 8, 80, 60), np.uint8), np.zeros((2, 8, 80, 60), bool)
    for frame, (radius, width) in enumerate(zip(atrium_radii, channel_widths, strict=True)):
        cavity = np.hypot(y - 50, x - 66) + 1.5 * index + 5 * frame
        atria[frame] = (np.hypot(y - 88, x - 26) < radius) & (index < 2)
        channel = (np.abs(x - 26) < width / 2) & (y > 15) & (y < 80)
        labels[frame] = np.select([cavity < 20, cavity < 26, channel | atria[frame]], [LV, MYOCARDIUM, RV])
    return Segmentation(Cine(labels, Geometry.from_spacing(10, 1.5, 1.5))), atria


@pytest.mark.parametrize("orientation", [(0, False, False), (1, True, True)])
def test_a_round_chamber_that_fills_is_cut_off_the_rv(orientation):
    stack, atria = right_heart((17, 21))
    labels, atria = alterations.reoriented(stack.labels, atria, *orientation)
    found = without_right_atrium(Segmentation(labels)).labels.voxels
    assert (found[1][atria[1]] == RV).mean() < 0.1
    assert (found == labels.voxels)[~atria & (labels.voxels == RV)].mean() > 0.97
    np.testing.assert_array_equal(found[labels.voxels != RV], labels.voxels[labels.voxels != RV])


@pytest.mark.parametrize(("radii", "widths"), [((21, 17), (22, 16)), ((17, 19), (22, 24))])
def test_an_rv_that_empties_or_widens_all_along_is_left_whole(radii, widths):
    stack = right_heart(radii, widths)[0]
    assert without_right_atrium(stack) is stack


def test_no_rv_that_the_experts_drew_is_cut(real):
    for subject in real.validation():
        stack = Segmentation(subject.cine.labelled(subject.labels, None))
        assert without_right_atrium(stack) is stack, subject.name


def test_oblique_slices_give_stroke_volumes_that_agree(real):
    found = measure(replace(segment(real.oblique()), image=None))
    assert found.values["rv_sv_ml"] == pytest.approx(found.values["lv_sv_ml"], rel=0.25)
    assert found.warnings == []


@pytest.fixture(scope="module")
def true_views():
    images = [showing(small(view)[0], np.zeros_like(small(view)[0].voxels)) for view in (STACK, FOUR, THREE, TWO)]
    return [replace(view, image=None) for view in Truth()(Examination.of(images[0], images[1:]), None).views]


def descending(view, descent_mm):
    """Give a view whose hinges lie this much nearer the apex at ES than at ED."""
    points, (ed, es) = view.hinges.points, view.phases
    steps = points - points[ed]
    return replace(view, hinges=Hinges.found(points[ed] + steps * descent_mm / np.abs(steps[es, 0].mean())))


def test_the_hinges_take_the_atria_out_of_a_base_that_does_not_descend(true_views):
    stack, (ed, es) = true_views[0], true_views[0].phases
    still = alterations.with_still_base(stack)
    found = within_annuli(still, [descending(view, 14) for view in true_views[1:]])
    np.testing.assert_array_equal(found.labels.voxels[ed], stack.labels.voxels[ed])
    for key, most_left in (("lv", 0), ("myocardium", 0), ("rv", 0.5)):
        true, before, after = (one.sizes[key][es].sum() for one in (stack, still, found))
        assert 0 <= (after - true) / (before - true) <= most_left


@pytest.mark.parametrize("shift_mm", [-20, -8, 0, 8])
def test_another_breath_hold_does_not_shorten_the_ventricles(true_views, shift_mm):
    stack, *views = true_views
    shifted = [alterations.shifted_view(view, shift_mm * stack.labels.geometry.normal) for view in views]
    for chosen in (shifted, shifted[:1], shifted[2:]):
        np.testing.assert_array_equal(within_annuli(stack, chosen).labels.voxels, stack.labels.voxels)


def test_hinges_that_do_not_lie_over_the_lv_are_not_used(true_views):
    still = alterations.with_still_base(true_views[0])
    aside = 80 * still.labels.geometry.ijk_to_lps[:3, 0] / still.labels.geometry.pixel_mm[1]
    assert within_annuli(still, [alterations.shifted_view(view, aside) for view in true_views[1:]]) is still


@pytest.mark.parametrize(("slice_mm", "descent_mm", "tilt"), [(8, 12, 0), (10, 12, 0), (6, 14, 0), (10, 12, 0.15)])
def test_peak_rates_wherever_the_slices_fall(slice_mm, descent_mm, tilt):
    for offset in np.linspace(0.1, 0.9, 5):
        cine, true_rates = beating(offset * slice_mm, slice_mm, descent_mm=descent_mm, tilt=tilt)
        found = measure(Segmentation(cine))
        rates = [found.values[key] for key in PEAK_RATES]
        assert rates[:2] == pytest.approx(true_rates[:2], rel=0.1)
        assert rates[2] == pytest.approx(true_rates[2], rel=0.15)  # the atrial wave lasts under five frames
        sums = cine.voxels.sum((1, 2, 3)) * cine.geometry.voxel_ml
        assert [found.values["lv_edv_ml"], found.values["lv_esv_ml"]] == pytest.approx(sums[[0, found.es_frame]])
        assert (found.es_frame in (9, 10), largest_step(found, "lv") < 7, found.warnings) == (True, True, [])


def test_ed_and_es_do_not_depend_on_the_basal_slice(sample):
    labels = sample[1].voxels.copy()
    labels[11:13, 8:] = labels[0, 9] = 0
    found = measure(Segmentation(replace(sample[1], voxels=labels)))
    assert (found.ed_frame, found.es_frame) == (0, 7)


def test_the_outflow_tract_is_not_wall():
    cine = phantom([26, 18], [8, 12])
    outflow = phantom([26, 18], [8, 2]).voxels[1, 2]
    septal = np.indices(outflow.shape)[1] > 74
    cine.voxels[1, 2, septal] = outflow[septal]
    np.testing.assert_allclose([region.es_mm for region in measure(Segmentation(cine)).regions], 12, atol=0.4)


@pytest.mark.parametrize(("frames", "beat"), [(20, 20), (17, math.inf), (9, math.inf), (32, 20), (40, 20)])
def test_the_images_tell_how_much_of_a_beat_they_hold(sample, frames, beat):
    for cine in sample:
        repeated = replace(cine, voxels=cine.voxels[np.arange(frames) % 20], times_ms=None)
        assert repeated.cycle.beat_frames == pytest.approx(beat, abs=0.3)
        assert repeated.cycle.is_closed == (frames == 20)


def test_rates_that_cannot_be_known_are_absent(sample):
    def keys(frames, cycle_ms=None):
        labels = sample[1].voxels[np.arange(frames) % 20]
        cine = replace(sample[1], voxels=labels, times_ms=tuple(45.0 * np.arange(frames)), cycle_ms=cycle_ms)
        found = measure(Segmentation(cine))
        assert found.values.get("heart_rate_bpm", 66.7) == pytest.approx(66.7, abs=0.5)
        known = [word for word in ("heart", "output", "ejection_rate", "filling") if word in " ".join(found.values)]
        return known, [warning.code for warning in found.warnings]

    assert keys(20) == keys(40) == keys(26, 900) == (["heart", "output", "ejection_rate", "filling"], [])
    assert keys(17, 900) == (["heart", "output", "ejection_rate"], ["cycle"])
    assert keys(17) == (["ejection_rate"], ["cycle"])
    assert keys(6, 900) == (["heart"], ["cycle"])
    assert keys(20, 1800) == ([], ["cycle"])


def test_a_part_of_a_cycle_gives_its_frames_the_same_volumes_and_its_file_the_same_numbers(sample, tmp_path):
    whole, part = segment(sample[0]), segment(replace(alterations.first_frames(sample[0], 0.85), cycle_ms=900))
    for key in ("lv_ml", "rv_ml"):
        np.testing.assert_allclose(measure(part).curves[key], measure(whole).curves[key][:17], rtol=0.04)
    write_nifti(part.labels, tmp_path / "labels.nii.gz")
    from_file = measure(Segmentation(read_labels(tmp_path / "labels.nii.gz")))
    assert from_file.values == pytest.approx(measure(replace(part, image=None)).values)


def test_the_smoother_keeps_the_beat_passes_over_outliers_and_wraps_only_a_cycle():
    clean = np.broadcast_to(sizes(20, 20)[:, None, None, None], (20, 2, 3, 3)).astype(np.float32)
    spoilt = clean.copy()
    spoilt[[0, 9, 10], 1] = 9
    for frames in (20, 15):
        cycle = Cycle(frames, 20)
        marks = outliers(spoilt[:frames], cycle)
        assert np.argwhere(marks).tolist() == [[0, 1], [9, 1], [10, 1]]
        np.testing.assert_allclose(smoothed(clean[:frames], cycle, 0.15), clean[:frames], atol=0.02)
        np.testing.assert_allclose(smoothed(spoilt[:frames], cycle, 0.15, marks), clean[:frames], atol=0.2)


def test_every_way_to_store_a_stack_has_one_canonical_order(sample):
    cine = replace(sample[0], voxels=sample[0].voxels[:2, :, :150], times_ms=None)
    first = Reorientation.to_canonical(cine).apply(cine)
    for orientation in alterations.ORIENTATIONS:
        stored = refiled(cine, *orientation)
        order = Reorientation.to_canonical(stored)
        canonical, box = order.apply(stored), (slice(3, 40), slice(20, 33))
        np.testing.assert_array_equal(canonical.voxels, first.voxels)
        np.testing.assert_allclose(canonical.geometry.ijk_to_lps, first.geometry.ijk_to_lps, atol=1e-9)
        np.testing.assert_array_equal(order.undo(canonical.voxels[..., *box]), stored.voxels[..., *order.undo_box(box)])
        row, column = np.rint(order.apply_to_pixel(np.array([50, 70]))).astype(int)
        assert set(canonical.voxels[0, :, row, column]) == set(stored.voxels[0, :, 50, 70])


@pytest.mark.parametrize("method", ["learned", "atlas"])
def test_a_blank_slice_is_filled_from_its_neighbours_and_flagged(sample, method):
    cine, truth = (replace(part, voxels=part.voxels[[0, 7]], times_ms=None) for part in sample)
    result = segment(alterations.blank_slice(cine, truth.voxels, 6)[0], METHODS[method])
    assert [(warning.code, "6" in warning.message) for warning in result.warnings] == [("failed_slice", True)]
    assert class_dice(result.labels.voxels[:, 6], truth.voxels[:, 6]).mean() > 0.85
    assert class_dice(result.labels.voxels, truth.voxels).mean() > 0.85
    apart = segment(alterations.blank_slice(cine, truth.voxels, 6)[0], replace(METHODS[method], papillary="myocardium"))
    np.testing.assert_array_equal(apart.labels.voxels[:, 6], result.labels.voxels[:, 6])


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (alterations.mistriggered, "still_slice"),
        (alterations.saturated, "saturation"),
        (alterations.signal_void, "artefact"),
        (lambda *study: alterations.blank_slice(*study, 9), "failed_slice"),
    ],
)
def test_a_spoilt_image_is_named(sample, spoil, code):
    cine, truth = (replace(part, voxels=part.voxels[::2], times_ms=None) for part in sample)
    assert code in [warning.code for warning in segment(spoil(cine, truth.voxels)[0]).warnings]


@pytest.mark.parametrize("name", ["patient045", "patient055", "patient065"])
def test_fold_over_on_a_real_heart_is_named(real, name):
    subject = next(subject for subject in real.validation() if subject.name == name)
    folded = alterations.folded_over(subject.cine, subject.labels)[0]
    named = ["artefact" in {warning.code for warning in segment(cine).warnings} for cine in (subject.cine, folded)]
    assert named == [False, True]


@pytest.mark.parametrize(
    "alter",
    [alterations.noisy, alterations.enhanced_wall, alterations.black_wall, partial(alterations.shaded, factor=4)],
)
def test_a_poor_scan_is_not_taken_for_an_artefact(real, alter):
    for subject in real.validation()[::4]:
        cine, labels = alterations.tight(*alter(subject.cine, subject.labels))
        assert list(image_warnings(cine.voxels, labels, cine.cycle)) == []


def test_the_whole_studies(real):
    experts = {study.name: study.es for study in real.sunnybrook()}
    for name, result in real.results().items():
        found = measure(result)
        assert abs(found.es_frame - experts.get(name, found.es_frame)) <= 1
        assert max(largest_step(found, side) for side in ("lv", "rv")) <= 7
        assert not {warning.code for warning in found.warnings} & {"artefact", "cycle", "jump", "gap", "still_slice"}
        for side in ("lv", "rv"):
            curve = found.curves[f"{side}_ml"]
            assert [curve.max(), curve.min()] == [found.values[f"{side}_{end}_ml"] for end in ("edv", "esv")]
        wall = found.curves["myocardium_ml"]
        assert np.abs(wall / wall.mean() - 1).max() <= 0.13
    assert min(region.thickening_percent for region in measure(real.results()["siemens"]).regions[:6]) > 25


def test_a_real_study_stored_another_way_has_the_same_volumes(real):
    cine, usual = real.cycles()["SCD0000201"], measure(real.results()["SCD0000201"])
    found = measure(segment(refiled(cine, 1, True, True)))
    for key in ("lv_ml", "myocardium_ml", "rv_ml"):
        np.testing.assert_allclose(found.curves[key], usual.curves[key], rtol=0.005)
