"""Open results and review a cohort, through the real panel."""

import gc
import json
import re
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import slicer

import host
from atlas_em.command import main
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.reading import read_labels
from cardiac_cine.result import ExaminationResult, Provenance, Segmentation
from cardiac_cine.structures import EPICARDIA
from cardiac_cine.writing.nifti import write_nifti
from host.pythonqt import unwrap
from support import dicom
from support.cohorts import RELEASE, contents, edit_labels, ejection_fraction, erase_base_at_es, released_study, table
from support.phantoms import refiled

host.start()

from cardiac_cine.scene import examinations, images, nodes  # noqa: E402
from cardiac_cine.scene.adding import segment_into_scene  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from cardiac_cine.ui import reading_ahead  # noqa: E402
from CardiacAtlasEM import CardiacAtlasEMLogic  # noqa: E402
from support.scene import click, node_ids, paint, result_in, save_and_reopen, wait_until  # noqa: E402


def shrink_cavity_at_es(result):
    """Paint the upper half of the LV's cavity as myocardium, on its largest slice. Give the labels."""
    cavity = result.labels()[1] == 1
    slices, rows, _ = np.indices(cavity.shape)
    result.browser.SetSelectedItemNumber(1)
    paint(result, "myocardium", cavity & (slices == cavity.sum((1, 2)).argmax()) & (rows < rows[cavity].mean()))
    return result.labels()


@pytest.mark.usefixtures("in_this_process")
def test_a_correction_in_the_panel_reaches_the_table_and_survives_overwrite(ui, desk, finished, command):
    studies, results = finished
    before, untouched = table(results / "cohort.csv"), contents(results / "007")
    desk.answers.append(str(results))
    empty = node_ids()
    click(ui.cohortButton)
    assert (ui.studyComboBox.currentText, ui.inputSelector.currentNode().GetName()) == ("1. cut", "cut")
    corrected, first_nodes = shrink_cavity_at_es(result_in(ui)), node_ids() - empty
    assert ejection_fraction(corrected) > float(before["cut"]["lv_ef_percent"]) + 2
    click(ui.acceptButton)
    assert table(results / "cohort.csv")["cut"]["verdict"] == "accepted"
    assert not {name for name in first_nodes & node_ids() if not re.search("ViewNode|Camera|Hierarchy", name)}
    second = ui.inputSelector.currentNode().GetName()
    click(ui.rejectButton, ui.nextButton, ui.reviewPageButton)
    assert ui.cohortLabel.text == "1 accepted, 1 rejected, 1 to review, 0 failed"
    assert desk.opened == [str(results / "review.html")]
    assert (results / "007" / "labels.nii.gz").read_bytes() == untouched["labels.nii.gz"]
    saved = (results / "cut" / "labels.nii.gz").read_bytes()

    assert command(main, "batch", studies, "-o", results, "--overwrite")[0] == 0
    rows = table(results / "cohort.csv")
    assert float(rows["cut"]["lv_ef_percent"]) == pytest.approx(ejection_fraction(corrected), abs=0.01)
    assert (results / "cut" / "labels.nii.gz").read_bytes() == saved
    np.testing.assert_array_equal(read_labels(results / "cut" / "labels.nii.gz").voxels, corrected)
    assert [(rows[name]["verdict"], rows[name]["edited"]) for name in ("cut", second)] == [
        ("accepted", "TRUE"),
        ("rejected", "FALSE"),
    ]
    desk.answers.append(str(results))
    click(ui.cohortButton)
    assert rows[ui.inputSelector.currentNode().GetName().partition("_")[0]]["verdict"] == ""

    edit_labels(results / "cut" / "labels.nii.gz", erase_base_at_es)
    assert command(main, "batch", studies, "-o", results)[0] == 0
    assert table(results / "cohort.csv")["cut"]["verdict"] == ""


def test_leaving_a_study_saves_it_and_a_verdict_needs_it_on_show(ui, desk, finished):
    results = finished[1]
    desk.answers.append(str(results))
    click(ui.folderButton)
    corrected = shrink_cavity_at_es(result_in(ui))
    ui.weightSpinBox.value, ui.heightSpinBox.value = 80, 180
    unwrap(ui.heightSpinBox).editingFinished.emit()
    click(ui.sampleButton)
    assert not ui.acceptButton.enabled
    for index in (2, 0):
        unwrap(ui.studyComboBox).activated.emit(index)
    np.testing.assert_array_equal(result_in(ui).labels(), corrected)
    row = table(results / "cohort.csv")["cut"]
    assert (row["edited"], row["verdict"], row["bsa_m2"], ui.weightSpinBox.value) == ("TRUE", "", "2.0", 80)

    theirs = edit_labels(results / "cut" / "labels.nii.gz", erase_base_at_es)
    desk.answers.append(False)
    click(ui.acceptButton)
    assert ui.studyComboBox.currentIndex == 0
    np.testing.assert_array_equal(read_labels(results / "cut" / "labels.nii.gz").voxels, theirs)
    slicer.mrmlScene.Clear()
    assert (ui.studyComboBox.count, ui.reviewArea.visible) == (0, False)


def test_the_next_images_are_read_ahead_and_their_labels_only_when_opened(ui, desk, finished, monkeypatch):
    read, read_study_of = [], reading_ahead.read_study_of
    monkeypatch.setattr(reading_ahead, "read_study_of", lambda f, *a, **k: read.append(f) or read_study_of(f, *a, **k))
    desk.answers.append(str(finished[1]))
    click(ui.cohortButton)
    wait_until(lambda: read)
    theirs = edit_labels(read[0] / "labels.nii.gz", erase_base_at_es)
    monkeypatch.setattr("cardiac_cine.scene.folders.read_study_of", None)
    click(ui.nextButton)
    np.testing.assert_array_equal(result_in(ui).labels(), theirs)


def test_an_edit_while_a_study_is_being_saved_stays_in_the_scene(ui, desk, finished, monkeypatch):
    desk.answers.append(str(finished[1]))
    click(ui.cohortButton)
    first = result_in(ui)
    monkeypatch.setattr("cardiac_cine.scene.folders.refresh_cohort_of", lambda _: shrink_cavity_at_es(first))
    click(ui.acceptButton)
    assert ui.studyComboBox.currentIndex == 1
    assert nodes.in_scene(first.sequence)


def test_saving_an_edit_takes_the_verdict_off_the_list(ui, desk, finished):
    desk.answers.append(str(finished[1]))
    click(ui.cohortButton, ui.acceptButton)
    unwrap(ui.studyComboBox).activated.emit(0)
    assert ui.studyComboBox.currentText == "1. cut (accepted)"
    shrink_cavity_at_es(result_in(ui))
    click(ui.saveButton)
    assert (ui.studyComboBox.currentText, table(finished[1] / "cohort.csv")["cut"]["verdict"]) == ("1. cut", "")


def test_a_second_segmentation_that_is_accepted_counts_as_the_users(ui, desk, finished):
    desk.answers.append(str(finished[1]))
    click(ui.cohortButton, ui.nextButton)
    name = ui.inputSelector.currentNode().GetName()
    ui.weightSpinBox.value, ui.heightSpinBox.value = 80, 180
    unwrap(ui.heightSpinBox).editingFinished.emit()
    click(ui.saveButton)
    ui.papillaryComboBox.currentIndex = 1
    click(ui.applyButton)
    chosen = result_in(ui).labels()
    click(ui.acceptButton)
    np.testing.assert_array_equal(read_labels(finished[1] / name / "labels.nii.gz").voxels, chosen)
    row = table(finished[1] / "cohort.csv")[name]
    assert (row["edited"], row["bsa_m2"]) == ("TRUE", "2.0")


def test_a_study_that_has_moved_is_asked_for_once(ui, desk, finished, finished_once, tmp_path):
    studies, results = finished
    moved = studies.rename(tmp_path / "moved")
    hidden = finished_once[0].rename(finished_once[0].with_name("hidden"))  # the results were copied from beside it
    try:
        desk.answers += [str(results / "b"), 1, str(moved / "007.nii.gz")]
        click(ui.openResultButton)
        assert "not the images" in desk.errors.pop()
        desk.answers += [str(results / "b"), 1, str(moved / "b.nii.gz"), str(results / "cut" / "labels.nii.gz")]
        click(ui.openResultButton, ui.fileButton)
    finally:
        hidden.rename(finished_once[0])
    result = result_in(ui)
    assert (result.image.GetName(), result.sequence.GetName()) == ("cut", "Ventricles cut")
    assert not result.examination().edited
    shrink_cavity_at_es(result)
    click(ui.saveButton)
    assert table(results / "cohort.csv")["cut"]["edited"] == "TRUE"
    np.testing.assert_array_equal(Result(CardiacAtlasEMLogic().openResult(results / "cut")).labels(), result.labels())


def test_a_result_of_release_0_1_0_opens_with_its_study(desk, sample, tmp_path):
    folder = shutil.copytree(RELEASE, tmp_path / "old")
    labels, logic = read_labels(folder / "labels.nii.gz"), CardiacAtlasEMLogic()
    write_nifti(released_study(sample[0]), tmp_path / "study.nii.gz")
    written = json.loads((folder / "measurements.json").read_text())
    (folder / "measurements.json").write_text(json.dumps(written | {"es_frame": 3}))  # as from --es-frame
    with pytest.raises(CineError, match="not found"):
        logic.openResult(folder)
    result = Result(logic.openResult(folder, tmp_path / "study.nii.gz"))
    np.testing.assert_array_equal(result.labels(), labels.voxels)
    found = logic.measure(result.sequence)
    assert (found.about["method"], result.choices.ed_frame, found.es_frame) == ("learned", None, 3)


def test_an_export_replaces_its_own_edits_and_no_one_elses(desk, finished, tmp_path):
    logic, out = CardiacAtlasEMLogic(), tmp_path / "out"
    cine = logic.loadStudy(finished[0] / "b.nii.gz")
    assert cine.GetName() == "b"
    result = Result(logic.segment(cine))
    for _ in range(2):
        edited = shrink_cavity_at_es(result)
        logic.export(result.sequence, out, overwrite=True)
    np.testing.assert_array_equal(Result(logic.openResult(out)).labels(), edited)
    assert json.loads((out / "measurements.json").read_text())["edited"]
    fresh = logic.segment(cine)
    with pytest.raises(CineError, match="were edited"):
        logic.export(fresh, out, overwrite=True)
    logic.export(fresh, out, discard_edits=True)
    assert "edited" not in json.loads((out / "measurements.json").read_text())


@pytest.mark.parametrize("release", ["this", "0.1.0"])
def test_a_left_handed_cine_is_reopened_as_it_was(desk, sample, tmp_path, release):
    cine, truth = (refiled(replace(part, voxels=part.voxels[:6], times_ms=None), 0, False, True) for part in sample)
    assert np.linalg.det(cine.geometry.ijk_to_lps) < 0
    made = Segmentation(truth, None, (QualityWarning("own", "Look.", 1, 2),), Provenance("true"))
    sequence = segment_into_scene(
        images.add_cine(cine, "Cine"), "Left", lambda one: ExaminationResult((replace(made, image=one.main),))
    )
    if release == "0.1.0":
        nodes.store(sequence, "Result", nodes.stored(sequence, "Result") | {"ijk_to_lps": None})
    save_and_reopen(tmp_path / "scene.mrb")
    result = Result(next(one for one in nodes.nodes_of("vtkMRMLSequenceNode") if nodes.stored(one, "Result")))
    assert not result.examination().edited
    np.testing.assert_array_equal(result.cine.voxels, cine.voxels)
    np.testing.assert_array_equal(result.baseline.whole(), result.labels())
    with pytest.raises(CineError, match="Nothing has been edited"):
        CardiacAtlasEMLogic().propagateEdits(result.sequence)

    result.browser.SetSelectedItemNumber(1)
    paint(result, "rv", (np.arange(11) == 7)[:, None, None], erase=True)
    [index] = np.flatnonzero((result.labels() != truth.voxels).any((0, 2, 3)))
    CardiacAtlasEMLogic().propagateEdits(result.sequence)
    assert np.argwhere((result.labels() != truth.voxels).any((2, 3))).tolist()[:3] == [[f, index] for f in range(3)]


@pytest.mark.parametrize("how", ["close", "remove"])
def test_a_studys_dicom_files_are_forgotten_with_it(desk, sample, tmp_path, how):
    folder = dicom.save(dicom.images(dicom.small(sample[0])), tmp_path / "in")
    sequence = examinations.load_study(shutil.make_archive(tmp_path / "study", "zip", folder))
    source = images.cine_of(sequence).source
    kept = [weakref.ref(source), weakref.ref(source.planes[0][0].file.member[0])]
    del source
    gc.collect()
    assert all(reference() for reference in kept)
    slicer.mrmlScene.Clear() if how == "close" else slicer.mrmlScene.RemoveNode(sequence)
    gc.collect()
    assert not any(reference() for reference in kept)


@pytest.mark.parametrize("save", [True, False])
def test_closing_the_scene_offers_to_save_the_study_under_review(ui, desk, finished, save):
    desk.answers += [str(finished[1]), save]
    click(ui.cohortButton)
    before, corrected = result_in(ui).labels(), shrink_cavity_at_es(result_in(ui))
    slicer.mrmlScene.Clear()
    row = table(finished[1] / "cohort.csv")["cut"]
    assert float(row["lv_ef_percent"]) == pytest.approx(ejection_fraction(corrected if save else before), abs=0.01)


def test_an_edit_from_another_program_is_reviewed_again_and_reaches_the_table(ui, desk, finished):
    results = finished[1]
    desk.answers += [str(results)] * 2
    click(ui.cohortButton, ui.acceptButton)
    voxels = edit_labels(results / "cut" / "labels.nii.gz", erase_base_at_es)
    click(ui.cohortButton)
    assert ui.studyComboBox.currentText == "1. cut"
    click(ui.nextButton)
    row = table(results / "cohort.csv")["cut"]
    assert (float(row["lv_ef_percent"]), row["verdict"]) == (pytest.approx(ejection_fraction(voxels), abs=0.01), "")


def test_an_epicardium_is_not_saved_over_the_ventricles(ui, desk, finished):
    desk.answers.append(str(finished[1]))
    click(ui.cohortButton)
    before, opened = contents(finished[1]), result_in(ui)
    outline = Segmentation(opened.cine.labelled((opened.labels() > 0).view(np.uint8), EPICARDIA["lv"]))
    ui.resultSelector.setCurrentNode(
        nodes.proxy_of(
            segment_into_scene(
                opened.image, "Outline", lambda one: ExaminationResult((replace(outline, image=one.main),))
            )
        )
    )
    click(ui.acceptButton)
    assert "holds the ventricles" in desk.errors.pop()
    assert contents(finished[1]) == before
    ui.resultSelector.setCurrentNode(nodes.proxy_of(opened.sequence))
