"""`compare`, and the statistics behind it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

from atlas_em.command import main
from cardiac_cine.cine import Geometry
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring.agreement import agreement, intraclass_correlation, overlap
from cardiac_cine.reading import read_labels
from cardiac_cine.structures import EPICARDIA, VENTRICLES
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.folder import checksum
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import Record
from support.cohorts import edit_labels, ejection_fraction, table
from support.examinations import FOUR, STACK, TWO, Truth, acquire
from support.phantoms import refiled

ACDC = np.array([0, 3, 2, 1], np.uint8)


def test_the_icc_of_shrout_and_fleiss_example():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert intraclass_correlation(ratings) == pytest.approx((0.29, 0.019, 0.76), abs=0.002)


def test_bland_altman():
    found = agreement(np.array([11, 22, 33, np.nan]), np.array([10, 20, 30, 40]))
    assert (found.n, found.bias, found.sd, found.mean_absolute_difference) == (3, 2, 1, 2)
    assert (found.lower_limit, found.upper_limit) == pytest.approx((0.04, 3.96))
    assert np.isnan([agreement(np.ones(1), np.ones(1)).sd, agreement(np.ones(5), np.ones(5)).icc]).all()


def test_the_coefficient_of_variation_is_the_within_subject_deviation_over_the_mean():
    # Differences of 10, -10 and 20: the within-subject variance is (50 + 50 + 200) / 3, and the mean is 200.
    scan, rescan = np.array([105, 195, 310]), np.array([95, 205, 290])
    assert agreement(scan, rescan).cv_percent == agreement(-scan, -rescan).cv_percent == pytest.approx(5)
    assert np.isnan([agreement(scan - 200, rescan - 200).cv_percent, agreement(scan[:1], rescan[:1]).cv_percent]).all()


def test_distances_are_in_mm_and_agree_with_itk(sample):
    geometry = Geometry.from_spacing(9, 1.5, 1.25)
    one, other = sample[1].voxels[[0, 7]] == 1
    images = [SimpleITK.GetImageFromArray(mask.view(np.uint8)) for mask in (one, other)]
    for image in images:
        image.SetSpacing((1.25, 1.5, 9))
    itk = SimpleITK.HausdorffDistanceImageFilter()
    itk.Execute(*images)
    assert overlap(one, other, geometry).hausdorff_mm == pytest.approx(itk.GetHausdorffDistance())

    radius = np.hypot(*np.indices((1, 200, 200))[1:] - 100) * 0.5
    rings = overlap(radius < 20, radius < 24, Geometry.from_spacing(9, 0.5, 0.5), whole=False)
    assert (rings.dice, rings.mean_surface_distance_mm) == pytest.approx((800 / 976, 4), rel=0.04)
    assert overlap(one, one & False, geometry).dice == 0


@pytest.fixture
def scored(sample, command, tmp_path):
    """Compare the sample's true labels, or others, with a reference. Give the study's row."""

    def run(reference, *options, result=sample[1]):
        write_nifti(result, tmp_path / "result.nii.gz")
        if not isinstance(reference, type(tmp_path)):
            write_nifti(reference, reference := tmp_path / "reference.nii.gz")
        arguments = [tmp_path / "result.nii.gz", reference, "-o", tmp_path / "out", "--overwrite", *options]
        status, _, error, _ = command(main, "compare", *arguments)
        return error if status else table(tmp_path / "out" / "comparison.csv")["result"]

    return run


def assert_perfect(row, structures=("lv", "myocardium", "rv")):
    assert {key: row[key] for key in row if key.endswith("_dice")} == {f"{s}_dice": "1.0" for s in structures}
    assert {float(row[key]) for key in row if key.endswith(("_mm", "_ml_difference", "ef_percent_difference"))} == {0}


def test_the_same_labels_agree_however_they_are_filed(sample, scored, tmp_path):
    truth = sample[1]
    assert_perfect(row := scored(refiled(replace(truth, voxels=ACDC[truth.voxels]), 1, True, True)))
    assert (row["slices"], row["notes"]) == ("all", "")
    assert_perfect(row := scored(replace(truth, voxels=truth.voxels[:, ::-1] * 10)))
    assert "were reversed" in row["notes"]
    large = replace(truth, voxels=np.int16([0, 500, 205, 600])[truth.voxels[:2]], times_ms=None)
    for options in ([], ["--labels", "lv=500,myocardium=205,rv=600"]):
        assert_perfect(scored(large, *options, result=replace(large, voxels=truth.voxels[:2])))

    (tmp_path / "frames").mkdir()
    for frame in (2, 11):
        one = replace(truth, voxels=ACDC[truth.voxels[frame, None]], times_ms=None)
        write_nifti(one, tmp_path / "frames" / f"p1_frame{frame + 1:02d}_gt.nii.gz")
    assert_perfect(scored(tmp_path / "frames"))
    assert {row["frame"] for row in table(tmp_path / "out" / "overlap.csv", None)} == {"2", "11"}
    assert "has 2 frames" in scored(replace(truth, voxels=truth.voxels[:2], times_ms=None))


def test_only_what_the_reference_labels_is_scored(sample, scored, tmp_path):
    truth, voxels = sample[1], np.zeros_like(sample[1].voxels)
    voxels[[0, 7], 4:7] = truth.voxels[[0, 7], 4:7]
    voxels[7][voxels[7] == 2] = 0
    voxels[voxels == 3] = 0
    assert_perfect(row := scored(replace(truth, voxels=voxels)), ("lv", "myocardium"))
    assert (row["slices"], "rv_edv_ml_result" in row) == ("some", False)
    assert float(scored(replace(truth, voxels=voxels), "--empty-slices", "background")["lv_dice"]) < 0.7

    (tmp_path / "masks").mkdir()
    for name, mask in (("endo", voxels == 1), ("epi", (voxels > 0) & (np.arange(20) == 0)[:, None, None, None])):
        write_nifti(replace(truth, voxels=mask.view(np.uint8)), tmp_path / "masks" / f"{name}.nii.gz")
    assert_perfect(scored(tmp_path / "masks"), ("lv", "myocardium"))


def test_each_frame_is_wholly_or_partly_drawn_by_itself(sample, scored):
    truth, voxels = sample[1], np.zeros_like(sample[1].voxels)
    voxels[[0, 7]], voxels[3, 5] = truth.voxels[[0, 7]], truth.voxels[3, 5]
    assert_perfect(row := scored(replace(truth, voxels=voxels)))
    assert (row["slices"], "on only some slices: 3." in row["notes"]) == ("all", True)
    assert float(row["lv_ef_percent_result"]) == pytest.approx(ejection_fraction(truth.voxels[[0, 7]]), abs=0.001)

    voxels[7, np.flatnonzero(voxels[7].any((1, 2)))[-1]] = 0  # a whole frame still counts a slice too many
    assert float(scored(replace(truth, voxels=voxels))["lv_esv_ml_difference"]) > 1
    voxels[7, ::2] = 0  # a whole ED and part of an ES give no ejection fraction
    assert_perfect(row := scored(replace(truth, voxels=voxels)))
    assert ("lv_volume_ml_result" in row, "lv_ef_percent_result" in row) == (True, False)


def test_a_reader_who_labelled_only_ed_and_es_is_scored_on_those(sample, command, tmp_path):
    truth, voxels = sample[1], np.zeros_like(sample[1].voxels)
    voxels[[0, 7]] = truth.voxels[[0, 7]]
    write_nifti(replace(truth, voxels=voxels), tmp_path / "reader.nii.gz")
    write_nifti(truth, tmp_path / "whole.nii.gz")
    command(main, "compare", tmp_path / "reader.nii.gz", tmp_path / "whole.nii.gz", "-o", tmp_path / "out")
    assert_perfect(*table(tmp_path / "out" / "comparison.csv").values())


def test_slices_that_are_part_of_ed_do_not_pass_for_the_whole_of_a_shorter_es(sample, scored):
    ours = replace(sample[1], voxels=sample[1].voxels[[0, 7]], times_ms=None)
    ours.voxels[1, :3] = ours.voxels[1, 8:] = 0
    voxels = np.zeros_like(ours.voxels)
    voxels[:, 4:7] = ours.voxels[:, 4:7]
    assert_perfect(scored(replace(ours, voxels=voxels), result=ours))


def test_a_reference_of_another_heart_is_named(sample, scored):
    truth = replace(sample[1], voxels=sample[1].voxels[[0, 7]], times_ms=None)
    near, far = (scored(replace(truth, voxels=np.roll(truth.voxels, by, 2)), result=truth) for by in (2, 14))
    assert (near["other_heart"], far["other_heart"]) == ("FALSE", "TRUE")
    assert ("another heart" in near["notes"], "another heart" in far["notes"]) == (False, True)


def test_a_basal_slice_too_many_counts_against_the_result(sample, scored):
    truth = replace(sample[1], voxels=sample[1].voxels[[0, 7]], times_ms=None)
    voxels = truth.voxels.copy()
    base = np.flatnonzero(voxels[0].any((1, 2)))[-1]
    voxels[0, base] = 0
    row = scored(replace(truth, voxels=voxels), result=truth)
    assert row["slices"] == "all"
    lost_ml = (truth.voxels[0, base] == 1).sum() * truth.geometry.voxel_ml
    assert float(row["lv_edv_ml_difference"]) == pytest.approx(lost_ml, abs=0.01)


def test_another_grid_is_matched_by_place_and_another_place_is_refused(sample, scored):
    truth = replace(sample[1], voxels=sample[1].voxels[[0, 7]], times_ms=None)
    halved = np.array([[0.5, 0, 0, -0.25], [0, 0.5, 0, -0.25], [0, 0, 1, 0], [0, 0, 0, 1]])
    geometry = replace(truth.geometry, ijk_to_lps=truth.geometry.ijk_to_lps @ halved)
    finer = refiled(replace(truth, voxels=truth.voxels.repeat(2, 2).repeat(2, 3), geometry=geometry), 1, False, True)
    assert_perfect(row := scored(finer, result=truth))
    assert "resampled" in row["notes"]
    moved = replace(truth.geometry, ijk_to_lps=truth.geometry.ijk_to_lps + np.outer([300, 0, 0, 0], [0, 0, 0, 1]))
    assert "lies elsewhere" in scored(replace(truth, geometry=moved), result=truth)


def test_an_epicardium_is_compared_with_the_ventricles_epicardium(sample, scored):
    truth = sample[1]
    inside = replace(truth, voxels=inside_epicardium(truth.voxels).view(np.uint8))
    assert_perfect(scored(truth, result=replace(inside, label_set=EPICARDIA["lv"])), ["epicardium"])
    assert_perfect(scored(inside, "--labels", "epicardium=1"), ["epicardium"])


def test_a_cohort(finished, command, tmp_path):
    results, references, out = finished[1], tmp_path / "references", tmp_path / "out"
    references.mkdir()
    lost_ml = []
    for number, name in enumerate(("007", "b", "cut")):
        labels = read_labels(results / name / "labels.nii.gz")
        voxels = labels.voxels.copy()
        voxels[0].put(np.flatnonzero(voxels[0] == 3)[: 50 * (number + 1)], 0)
        lost_ml.append(50 * (number + 1) * labels.geometry.voxel_ml)
        write_nifti(replace(labels, voxels=ACDC[voxels]), references / f"{name.upper()}_gt.nii.gz")
    for name in ("<b>broken", "=alone"):
        shutil.copytree(results / "b", results / name)
    (references / "<b>broken.nii.gz").write_text("damaged")
    (references / "stray_gt.nii.gz").write_text("never read")
    printed = command(main, "compare", results, references, "-o", out)[1]
    assert printed.startswith("3 studies compared, 1 failed")
    assert "Note on =alone: A result has no counterpart" in printed
    assert table(out / "unmatched.csv", None) == [
        {"study": "'=alone", "only_in": "result"},
        {"study": "stray", "only_in": "reference"},
    ]
    agreed = table(out / "agreement.csv", "measurement")
    assert float(agreed["rv_edv_ml"]["bias"]) == pytest.approx(np.mean(lost_ml), abs=0.002)
    assert float(agreed["rv_edv_ml"]["icc"]) < float(agreed["lv_edv_ml"]["icc"]) == 1
    assert "--overwrite" in command(main, "compare", results, references, "-o", out)[2]
    page = (out / "comparison.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;broken" in page
    assert "<b>broken" not in page


def test_names_that_differ_only_by_case_keep_their_own_references(sample, command, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for folder, names in ((ours, ["Aa", "aa", "B"]), (theirs, ["Aa", "aa", "b"])):
        folder.mkdir()
        for frame, name in zip([0, 7, 0], names, strict=True):
            write_nifti(replace(sample[1], voxels=sample[1].voxels[[frame]], times_ms=None), folder / f"{name}.nii.gz")
    assert command(main, "compare", ours, theirs, "-o", tmp_path / "out")[0] == 0
    scores = {name: row["lv_dice"] for name, row in table(tmp_path / "out" / "comparison.csv").items()}
    assert scores == {path.name.partition(".")[0]: "1.0" for path in ours.iterdir()}


def examined(folder, name, views, number, *, strain=False):
    """Write the result of the sample's views, with its true labels. Each `number` is another scan."""
    for view in views:
        acquire(folder / "scans" / name, view, number)
    process(Study(folder / "scans" / name), Job(Truth(), VENTRICLES, Exports(strain=strain)), folder / name)
    return folder / name


@pytest.fixture(scope="module")
def examination(tmp_path_factory):
    return examined(tmp_path_factory.mktemp("examined"), "first", (STACK, FOUR, TWO), 0, strain=True)


@pytest.fixture
def compared(command, tmp_path):
    """Compare two folders. Give the study's row, and each measurement's bias."""

    def run(result, reference):
        assert command(main, "compare", result, reference, "-o", tmp_path / "out", "--overwrite")[0] == 0
        biases = {key: float(row["bias"]) for key, row in table(tmp_path / "out/agreement.csv", "measurement").items()}
        return table(tmp_path / "out" / "comparison.csv", None)[0], biases

    return run


def published(folder, **changes):
    """Give a result's measurements, after changing some as if the program had written them so."""
    path, record = folder / "measurements.json", Record.load(folder)
    path.write_text(json.dumps(content := json.loads(path.read_text()) | changes))
    replace(record, files=record.files | {path.name: checksum(path)}).save(folder)
    return {key: value for key, value in content.items() if isinstance(value, float)}


def test_whatever_two_results_publish_is_compared(examination, compared, tmp_path):
    one, other = (shutil.copytree(examination, tmp_path / name) for name in ("one", "other"))
    keys = set(published(one, model_new_index=0.5)) - {"heart_rate_bpm", "bsa_m2"}
    published(other, model_new_index=0.75)
    row, biases = compared(one, other)
    assert keys > {"la_max_ml", "ra_ef_percent", "mapse_mm", "tapse_mm", "gcs_percent", "gls_percent"}
    assert biases == dict.fromkeys(keys, 0) | {"model_new_index": -0.25}
    assert (row["four_chamber_la_dice"], row["two_chamber_lv_dice"], row["rescan"]) == ("1.0", "1.0", "FALSE")


def test_an_edit_that_was_never_measured_counts_and_keeps_the_strain(examination, compared, tmp_path):
    def without_the_atriums_edge(voxels):
        voxels[(voxels == 4) & (np.roll(voxels, 2, -1) == 0)] = 0

    edit_labels(shutil.copytree(examination, tmp_path / "other") / "labels-2ch.nii.gz", without_the_atriums_edge)
    row, biases = compared(examination, tmp_path / "other")
    assert biases["la_max_ml"] > 1
    assert (biases["lv_edv_ml"], biases["tapse_mm"], biases["gcs_percent"], row["notes"]) == (0, 0, 0, "")


def test_the_fitted_heart_is_compared_where_a_side_is_measured_again(finished, command, compared, tmp_path):
    plain = finished[1] / "b"
    fitted = shutil.copytree(plain, tmp_path / "fitted")
    assert command(main, "measure", fitted, "-o", fitted, "--overwrite", "--meshes")[0] == 0
    for reference in (plain, plain / "labels.nii.gz"):
        assert compared(fitted, reference)[1]["model_lv_edv_ml"] == pytest.approx(0, abs=1)


def test_a_long_axis_label_file_is_compared_with_its_own_view(examination, compared):
    row, biases = compared(examination, examination / "labels-4ch.nii.gz")
    assert set(biases) > {"ra_max_ml", "mapse_mm", "gls_percent"}
    assert (set(biases.values()), row["four_chamber_ra_dice"], "lv_dice" in row) == ({0}, "1.0", False)


def test_a_rescan_is_compared_by_its_measurements_on_the_views_that_both_have(compared, tmp_path):
    scan, rescan = examined(tmp_path, "scan", (FOUR, TWO), 0), examined(tmp_path, "rescan", (FOUR,), 3)
    assert published(scan)["la_max_ml"] != published(rescan)["la_max_ml"]  # biplane and single-plane
    row, biases = compared(scan, rescan)
    assert (row["rescan"], row["other_heart"], biases["la_max_ml"], biases["heart_rate_bpm"]) == ("TRUE", "FALSE", 0, 0)
    assert "Only the result has the two-chamber view" in row["notes"]


def test_two_scans_on_different_grids_have_no_overlap_and_may_be_of_two_hearts(finished, compared):
    one, other = finished[1] / "007", finished[1] / "b"
    row, biases = compared(one, other)
    assert (row["other_heart"], "lv_dice" in row) == ("FALSE", False)
    assert biases["lv_edv_ml"] == pytest.approx(published(one)["lv_edv_ml"] - published(other)["lv_edv_ml"], abs=0.001)
    published(one, sex="male")
    sizes = published(other, sex="female")
    assert "another heart: the patient's sex differs" in compared(one, other)[0]["notes"]
    published(other, sex="male", **{key: 1.6 * sizes[key] for key in ("lv_edv_ml", "rv_edv_ml", "lv_mass_g")})
    assert "another heart: it differs greatly in size" in compared(one, other)[0]["notes"]


def test_results_of_0_2_0_are_compared(compared):
    released = Path(__file__).parents[1] / "fixtures" / "0.2.0"
    moved, untouched = released / "cohort" / "hinge", released / "cohort" / "untouched"
    tapse = [json.loads((folder / "measurements.json").read_text())["tapse_mm"] for folder in (moved, untouched)]
    row, biases = compared(moved, untouched)
    assert biases["tapse_mm"] == pytest.approx(tapse[0] - tapse[1], abs=0.002)
    assert "left out, such as LV papillary mass" in row["notes"]  # it needs the images
    assert float(compared(released / "epicardium", untouched)[0]["epicardium_dice"]) > 0.8
