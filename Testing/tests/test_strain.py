"""The tracker, and strain under known deformations."""

import csv
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from atlas_em.command import main
from atlas_em.pipeline import segment
from cardiac_cine.cine import LPS_TO_RAS
from cardiac_cine.cycle import Cycle
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import pixel_points, to_patient
from cardiac_cine.measuring import measure
from cardiac_cine.motion.lattice import patch
from cardiac_cine.motion.normal_equations import NormalEquations
from cardiac_cine.motion.tracker import Track, track
from cardiac_cine.motion.warping import warp
from cardiac_cine.reading import read_cine
from cardiac_cine.result import Choices, Segmentation
from cardiac_cine.structures import LV, MYOCARDIUM
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.results import write_results
from support.deformations import ES, contractions, deformed, packing_contractions, rigid_motions, shortenings
from support.phantoms import refiled
from support.real_data import carried_endocardium
from support.strain_truth import (
    epicardium_of,
    halved,
    segment_weights,
    sixths,
    strains_at,
    true_points,
    visible_wall,
    with_true_gls,
)


def middle_slices(cine, slices=slice(3, 8)):
    return replace(cine, voxels=cine.voxels[:, slices])


def tracked(image, truth, label_set=None):
    return measure(Segmentation(image.labelled(truth, label_set), image=image), Choices(0, ES), strain=True)


@pytest.fixture(scope="module")
def twisting(sample):
    return deformed(middle_slices(sample[0]), sample[1].voxels[:, 3:8], 0, contractions, 3)


@pytest.mark.parametrize("seed", range(6))
def test_a_patch_follows_an_affine_motion_round_a_cycle(seed):
    random = np.random.default_rng(seed)
    pixel_mm, swing = tuple(random.uniform(0.8, 1.8, 2)), np.sin(np.pi * np.arange(16) / 16) ** 2
    texture = ndimage.gaussian_filter(random.random((130, 140)), np.divide(2.5, pixel_mm))
    pixels = pixel_points(texture.shape, pixel_mm)
    centre, factor, shift = pixels.mean(), 0.2 * complex(*random.uniform(-1, 1, 2)), complex(*random.uniform(-6, 6, 2))
    sources = [centre + (pixels - centre - s * shift) / (1 + s * factor) for s in swing]
    images = np.array([ndimage.map_coordinates(texture, [p.imag / pixel_mm[0], p.real / pixel_mm[1]]) for p in sources])
    lattice = patch(np.array([centre]), 40 + 30j)
    found = track(images[:, None], pixel_mm, lattice, 0, Cycle(16, 16))
    expected = centre + (lattice.points - centre) * (1 + swing[8] * factor) + swing[8] * shift
    assert np.abs(found.points[8] - expected).mean() < 0.15
    assert found.drift_mm.mean() < 0.1
    disc = np.abs(pixels - centre) < 12
    moved = warp(disc[None], disc, images[:9], pixel_mm)[-1, 0] > 0.5
    assert (moved != (np.abs(sources[8] - centre) < 12)).sum() < 0.07 * disc.sum()


@pytest.mark.parametrize("seed", range(6))
def test_the_normal_equations_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    rows, force = random.normal(size=(3, 40, 12)), random.normal(size=(3, 12, 1))
    assert np.allclose(NormalEquations(rows.mT @ rows).solve(force), np.linalg.solve(rows.mT @ rows, force))


@pytest.mark.parametrize("seed", range(4))
def test_a_track_never_folds(seed):
    lattice = patch(np.zeros(1, complex), 60 + 60j)
    knots = np.random.default_rng(seed).normal(0, 12, (3, *lattice.knot_shape, 2)) @ [1, 1j]
    wild = Track(lattice, knots, None, None)
    assert wild.area_ratios().min() < 0 < wild.unfolded().area_ratios().min()


def test_strain_under_a_known_twisting_contraction(twisting):
    image, truth, motions = twisting
    found = tracked(image, truth)
    [wall] = found.strain.walls
    expected = true_points(wall, motions)
    assert [found.values["gcs_percent"], found.values["grs_percent"]] == [
        pytest.approx(value, abs=limit) for value, limit in zip(strains_at(wall, expected), (1, 5), strict=True)
    ]
    true = {key: strains_at(wall, expected, w)[0] for key, w in segment_weights(found, wall).items()}
    peaks = {key: found.values[f"{key}_circumferential_strain_percent"] for key in true}
    assert np.mean([abs(peaks[key] - true[key]) for key in true]) < 2
    assert true[max(peaks, key=peaks.get)] > -3
    assert (
        found.values["gcs_endocardial_percent"] < found.values["gcs_percent"] < found.values["gcs_epicardial_percent"]
    )
    assert found.values["gcs_time_to_peak_ms"] == ES * 45
    assert found.values["gcs_systolic_rate_per_s"] < 0 < found.values["gcs_diastolic_rate_per_s"]


def test_trabeculae_that_pack_against_a_descending_wall_are_no_thickening(sample):
    box = bounding_box(sample[1].voxels, 15)
    cine, labels = (replace(one, voxels=one.voxels[:, 4:7][..., *box]) for one in sample)
    image, truth, motions = deformed(cine, labels.voxels, 0, packing_contractions, 3)
    found = tracked(image, truth)
    visible, compact = (
        strains_at(wall, wall.points[ES])[1] - strains_at(wall, true_points(wall, motions))[1]
        for wall in (visible_wall(found), with_true_gls(found, motions))
    )
    assert abs(compact) < 5 < visible


def test_rotation_is_anticlockwise_from_the_apex_however_the_stack_is_stored(sample):
    image, truth, _ = deformed(middle_slices(sample[0]), sample[1].voxels[:, 3:8], 0, rigid_motions, 0)
    # The sample's axes are right-handed and run from the apex, so a turn from columns to rows is clockwise from there.
    for order in ((0, False, False), (1, True, False), (2, False, True)):
        cine, labels = (refiled(one, *order) for one in (image, replace(image, voxels=truth)))
        cine = replace(cine, times_ms=image.times_ms)
        at_ed = labels.voxels * (np.arange(20) == 0)[:, None, None, None].astype(np.uint8)
        found = measure(Segmentation(cine.labelled(at_ed, None), image=cine), strain=True).values
        assert found["mid_rotation_deg"] == pytest.approx(-np.degrees(0.2), abs=1.5)
        assert max(abs(found["gcs_percent"]), abs(found["grs_es_percent"]) / 3) < 0.5


def test_a_corrected_contour_holds_the_track(twisting):
    image, truth, _ = twisting
    edited = truth.copy()
    cavity = truth[ES] == LV
    edited[ES][cavity & ~ndimage.binary_erosion(cavity, iterations=3, axes=(1, 2))] = MYOCARDIUM
    before, after = (tracked(image, labels).values["gcs_endocardial_es_percent"] for labels in (truth, edited))
    assert after < before - 6


@pytest.mark.parametrize("spoil", ["noise", "blank"])
def test_a_segment_that_shows_nothing_is_absent(twisting, spoil):
    image, truth, _ = twisting
    voxels = image.voxels.copy()
    lateral = voxels[..., 108:140]
    lateral[:] = np.random.default_rng(0).uniform(0, 500, lateral.shape) if spoil == "noise" else 0
    found = tracked(replace(image, voxels=voxels), truth)
    assert "aha_11_circumferential_strain_percent" not in found.values
    assert any("not tracked well" in note for note in found.notes) or "tracking" in {w.code for w in found.warnings}


def test_without_a_film_or_its_images_there_is_a_note_and_no_strain(sample):
    pair = [replace(cine, voxels=cine.voxels[[0, 7]], times_ms=None) for cine in sample]
    for segmentation in (Segmentation(sample[1]), Segmentation(pair[1], image=pair[0])):
        found = measure(segmentation, strain=True)
        assert "gcs_percent" not in found.values
        assert any("There is no strain" in note for note in found.notes)


def test_the_exported_displacements_are_the_tracked_points(twisting, tmp_path):
    image, truth, _ = twisting
    found = tracked(image, truth)
    write_results(tmp_path, found, exports=Exports(strain=True))
    field, [wall] = nibabel.load(tmp_path / "strain" / "displacements.nii.gz"), found.strain.walls
    first, moved = (
        to_patient(wall.points[frame], wall.slices[:, None, None], image.geometry).reshape(-1, 3)
        * LPS_TO_RAS.diagonal()[:3]
        for frame in (0, ES)
    )
    at = nibabel.affines.apply_affine(np.linalg.inv(field.affine), first).T
    read = [ndimage.map_coordinates(field.dataobj[..., ES, axis], at, order=1, mode="nearest") for axis in range(3)]
    assert np.linalg.norm(first + np.transpose(read) - moved, axis=1).mean() < 0.15
    with (tmp_path / "strain" / "values.csv").open() as file:
        rows = {(row["region"], row["direction"], row["layer"]): row for row in csv.DictReader(file)}
    assert float(rows["global", "circumferential", "mid-wall"]["peak"]) == round(found.values["gcs_percent"], 3)


def test_strain_is_computed_only_when_asked_for(command, tmp_path):
    assert "gcs_percent" not in command(main, "segment", "--sample", "-o", tmp_path)[3]
    found = command(main, "segment", "--sample", "-o", tmp_path, "--overwrite", "--strain")[3]
    # The sample's mid-wall radius falls from 30.4 to about 24.5 mm, and its base descends by a tenth of its length.
    assert (-21 < found["gcs_percent"] < -16, -16 < found["gls_percent"] < -6) == (True, True)
    assert "es_contour_circumferential_strain_percent" in found


def test_real_frames_under_known_deformations(real):
    result = real.results()["SCD0000401"]
    box = bounding_box(result.labels.voxels, 25)
    cine = replace(result.image, voxels=result.image.voxels[:, 3:7][..., *box])
    cases = [(cine, result.labels.voxels[:, 3:7][..., *box], None, contractions)]
    four = real.examinations()["mvnet"].first
    cases.append((four.image, four.labels.voxels, four.label_set, shortenings))
    for cine, labels, label_set, motion in cases:
        image, truth, motions = deformed(cine, labels, 0, motion, 11)
        wall = tracked(image, truth, label_set).strain.walls[0]
        along, across = strains_at(wall, wall.points[ES]) - strains_at(wall, true_points(wall, motions))
        assert abs(along) < 1
        assert label_set or abs(across) < 5


def test_a_wall_that_slides_past_its_surroundings_keeps_its_segments_strains(real):
    two = real.examinations()["mvnet"].views[1]
    image, truth, motions = deformed(
        two.image, two.labels.voxels, two.contraction.ed, shortenings, 11, 1, epicardium_of(two)
    )
    wall = tracked(image, truth, two.label_set).strain.walls[0]
    assert sixths(wall, wall.points[ES]) == pytest.approx(sixths(wall, true_points(wall, motions)), abs=5)


def test_a_real_frame_in_rigid_motion_has_no_strain(real):
    result = real.results()["SCD0000401"]
    box = bounding_box(result.labels.voxels, 25)
    cine = replace(result.image, voxels=result.image.voxels[..., *box])
    image, truth, _ = deformed(cine, result.labels.voxels[..., *box], 0, rigid_motions, 11, flow=0)
    found = measure(Segmentation(image.labelled(truth, None), image=image), strain=True).values
    assert max(abs(found["gcs_percent"]), abs(found["grs_percent"])) < 0.5


def test_the_experts_endocardium_is_carried_to_es_by_the_images_alone(real):
    assert np.mean([carried_endocardium(study) for study in real.sunnybrook()]) >= 0.94


def test_real_strain_is_normal_and_holds_with_half_the_frames(real):
    for result in real.examinations().values():
        whole, half = (
            measure(one, strain=True).values
            for one in (result, replace(result, views=tuple(map(halved, result.views))))
        )
        for key in {"gcs_percent", "gls_percent"} & set(whole):
            assert -26 < whole[key] < -15
            assert half[key] == pytest.approx(whole[key], abs=1)
        assert 22 < whole["la_reservoir_strain_percent"] < 60
        segments = [key for key in whole if key.startswith("aha") and "longitudinal" in key]
        assert all(-40 < whole[key] < -10 for key in segments)
        assert np.mean([abs(half[key] - whole[key]) for key in segments if key in half]) < 3
        if "grs_percent" in whole:
            assert np.prod([1 + whole[f"g{way}s_percent"] / 100 for way in "rcl"]) == pytest.approx(1, abs=0.1)


def test_segments_whose_strains_contradict_each_other_have_none(real):
    """The apical septum of this study seems to shorten by 39% and hardly to thicken."""
    values = measure(segment(read_cine(real.FOLDER / "oblique" / "SCD0002001.zip")), strain=True).values
    assert not {"aha_14_circumferential_strain_percent", "aha_14_radial_strain_percent"} & set(values)
    assert all(f"aha_{number:02d}_radial_strain_percent" in values for number in range(1, 13))
