"""Nothing of the user's is lost when a command runs again."""

import errno
import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from atlas_em.command import main
from cardiac_cine.errors import QualityWarning
from cardiac_cine.reading import read_cine, read_labels
from cardiac_cine.result import ExaminationResult, Provenance, Segmentation
from cardiac_cine.structures import VENTRICLES
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.workflow.stored import read_study_of
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import EditedLabelsError, Permission
from epicardial_levelset.command import main as levelset
from support import dicom
from support.cohorts import RELEASE, contents, edit_labels, ejection_fraction, erase_base_at_es, released_study, table

pytestmark = pytest.mark.usefixtures("in_this_process")


def test_an_edit_reaches_the_table_and_survives_all_but_discard_edits(finished, command):
    studies, results = finished
    before, labels = table(results / "cohort.csv"), results / "b" / "labels.nii.gz"
    original, voxels = labels.read_bytes(), edit_labels(labels, erase_base_at_es)
    edited = labels.read_bytes()
    assert ejection_fraction(voxels) > float(before["b"]["lv_ef_percent"]) + 2
    for options in ([], ["--overwrite"], ["--overwrite", "--papillary", "myocardium"], ["--overwrite"]):
        assert command(main, "batch", studies, "-o", results, *options)[0] == 0
        rows = table(results / "cohort.csv")
        assert labels.read_bytes() == edited
        assert float(rows["b"]["lv_ef_percent"]) == pytest.approx(ejection_fraction(voxels), abs=0.01)
        assert [row["edited"] for row in rows.values()] == ["FALSE", "TRUE", "FALSE"]
    assert rows["007"] == before["007"]
    assert "were kept" in command(main, "segment", studies / "b.nii.gz", "-o", labels.parent, "--overwrite")[1]
    assert "other images" in command(main, "segment", studies / "007.nii.gz", "-o", labels.parent, "--overwrite")[2]
    arguments = ["segment", studies / "b.nii.gz", "-o", labels.parent, "--overwrite", "--no-dynamics"]
    assert "does not segment" in command(levelset, *arguments)[2]
    assert command(main, "measure", labels, "-o", labels.parent, "--overwrite")[0] == 0
    assert command(main, "batch", studies, "-o", results, "--overwrite")[0] == 0
    assert labels.read_bytes() == edited

    assert command(main, "batch", studies, "-o", results, "--discard-edits")[0] == 0
    assert labels.read_bytes() == original
    assert table(results / "cohort.csv") == before


def test_labels_that_were_only_saved_again_are_no_edit_and_unusable_ones_are_kept(finished, command):
    studies, results = finished
    edit_labels(results / "007" / "labels.nii.gz", lambda voxels: None)
    edit_labels(results / "b" / "labels.nii.gz", lambda voxels: np.copyto(voxels, np.uint8([0, 3, 2, 1])[voxels]))
    (results / "cut" / "labels.nii.gz").write_bytes(b"cut short")
    kept = {name: (results / name / "labels.nii.gz").read_bytes() for name in ("b", "cut")}
    for options in ([], ["--overwrite"]):
        assert command(main, "batch", studies, "-o", results, *options)[1].startswith("1 studies done, 2 failed")
        rows = table(results / "cohort.csv")
        assert rows["007"]["edited"] == "FALSE"
        assert "values are unclear" in rows["b"]["error"]
        assert "--discard-edits" in rows["cut"]["error"]
        assert {name: (results / name / "labels.nii.gz").read_bytes() for name in kept} == kept


@pytest.mark.parametrize("name", ["labels.nrrd", "labels.nii"])
def test_a_correction_that_was_saved_in_another_format_is_not_passed_over(finished, command, tmp_path, name):
    studies, results = finished
    folder, mine = results / "b", shutil.copy(results / "b" / "labels.nii.gz", tmp_path)
    sitk.WriteImage(sitk.ReadImage(mine), folder / name)
    assert command(main, "batch", studies, "-o", results)[1].startswith("3 studies done")  # a mere copy

    edit_labels(mine, erase_base_at_es)
    sitk.WriteImage(sitk.ReadImage(mine), folder / name)
    before, cause = contents(folder), f"{name}, which differs"
    for options in ([], ["--overwrite"]):
        command(main, "batch", studies, "-o", results, *options)
        assert cause in table(results / "cohort.csv")["b"]["error"]
    assert cause in command(main, "measure", folder, "-o", folder, "--overwrite")[2]
    assert cause in command(main, "segment", studies / "b.nii.gz", "-o", folder, "--overwrite")[2]
    assert contents(folder) == before

    os.utime(folder / name, (0, 0))  # the labels were saved long after it
    assert command(main, "batch", studies, "-o", results)[1].startswith("3 studies done")


def test_a_batch_remembers_where_its_studies_have_moved_to(finished, command, tmp_path):
    studies, results = finished
    moved, numbers = studies.rename(tmp_path / "moved"), results / "b" / "measurements.json"
    written = numbers.stat().st_mtime_ns
    assert command(main, "batch", moved, "-o", results)[0] == 0
    assert read_study_of(results / "b", Record.of(results / "b"))[1] == moved / "b.nii.gz"
    assert numbers.stat().st_mtime_ns == written


def test_a_table_of_volumes_that_was_cut_short_does_not_stop_work_on_another_study(finished, command):
    _, results = finished
    volumes = results / "007" / "volumes.csv"
    volumes.write_text(volumes.read_text().splitlines()[0] + "\n0")
    assert command(main, "measure", results / "b", "-o", results / "b", "--overwrite")[0] == 0


def test_an_export_is_just_added_and_then_follows_an_edit(finished, command, monkeypatch):
    studies, results = finished
    monkeypatch.setattr("atlas_em.examination.drafted", None)
    before = contents(results)
    for path in studies.iterdir():  # as after a copy
        os.utime(path, (0, 0))
    assert command(main, "batch", studies, "-o", results, "--meshes")[1].startswith("3 studies done")
    mesh = results / "b" / "meshes" / "lv_endocardium_001.ply"
    written = mesh.stat().st_mtime_ns, mesh.read_bytes()
    assert command(main, "batch", studies, "-o", results, "--report")[1].startswith("3 studies done")
    after = contents(results)
    assert (mesh.stat().st_mtime_ns, mesh.read_bytes()) == written
    changed = {name.rpartition("/")[2] for name in before if after[name] != before[name] and "cardiac-cine" not in name}
    assert changed == {"review.html", "measurements.json", "cohort.csv", "segments.csv"}  # the strain and the heart
    assert b"<h1>b</h1>" in after["b/report.html"]
    assert not [
        name
        for name, content in after.items()
        if b"DOE" in content and not name.endswith(("gz", "ply", "vtp", "vtu", "mrb", "webp", "report.html"))
    ]
    assert b"DOE^" not in after["b/report.html"]

    edit_labels(results / "b" / "labels.nii.gz", erase_base_at_es)
    assert command(main, "batch", studies, "-o", results)[0] == 0
    assert mesh.read_bytes() != written[1]
    assert b"were edited" in (results / "b" / "report.html").read_bytes()


def test_measuring_again_keeps_what_the_method_knew(sample, tmp_path):
    def method(examination, progress):
        unsure = np.full(examination.main.voxels.shape[:2], 0.5)
        warning = QualityWarning("own", "Its own.", 1, 2)
        return ExaminationResult((Segmentation(sample[1], unsure, (warning,), Provenance("mine")),))

    first = process(Study(None), Job(method, VENTRICLES), tmp_path)
    job = Job(None, VENTRICLES, Exports(preview=True), Permission(update=True))
    assert process(Study(None), job, tmp_path, reuse_labels=True).to_json() == first.to_json()
    assert {"own", "confidence"} <= {warning.code for warning in first.warnings}


def test_an_edit_saved_during_the_run_is_not_replaced(finished, sample):
    studies, results = finished
    labels = results / "b" / "labels.nii.gz"

    def method(examination, progress):
        made = read_labels(labels)
        edit_labels(labels, erase_base_at_es)
        return ExaminationResult((Segmentation(made, provenance=Provenance("slow")),))

    before = read_labels(labels).voxels
    with pytest.raises(EditedLabelsError):
        process(
            Study(studies / "b.nii.gz"), Job(method, VENTRICLES, permission=Permission(overwrite=True)), labels.parent
        )
    assert (read_labels(labels).voxels != before).any()


def test_only_our_own_files_are_replaced_or_removed(finished, command, tmp_path):
    studies, results = finished
    out = tmp_path / "out"
    (out / "b" / "meshes").mkdir(parents=True)
    shutil.copy(results / "b" / "labels.nii.gz", out / "b")
    (out / "b" / "meshes" / "lv_endocardium_000.ply").write_text("mine")
    (out / "cohort.csv").write_text("mine")
    mine = contents(out)
    assert "cohort.csv that another program wrote" in command(main, "batch", studies, "-o", out)[2]
    assert contents(out) == mine
    assert command(main, "batch", studies, "-o", out, "--overwrite")[0] == 0
    mine["cohort.kept-1.csv"] = mine.pop("cohort.csv")
    assert mine.items() <= contents(out).items()
    assert table(out / "cohort.csv")["b"]["edited"] == "TRUE"

    arguments = ["segment", studies / "007.nii.gz", "-o", out / "007", "--overwrite"]
    assert command(main, *arguments, "--meshes")[0] == 0
    (out / "007" / "meshes" / "lv_epicardium_000.ply").write_text("smoothed")
    assert command(main, *arguments)[0] == 0
    assert contents(out / "007" / "meshes") == {"lv_epicardium_000.ply": b"smoothed"}


def test_a_second_study_of_the_same_name_does_not_displace_an_edited_one(finished, command):
    studies, results = finished
    edit_labels(results / "b" / "labels.nii.gz", erase_base_at_es)
    (studies / "b.zip").write_text("no zip")
    assert command(main, "batch", studies, "-o", results)[0] == 0
    rows = table(results / "cohort.csv")
    assert (rows["b"]["edited"], rows["b.zip"]["status"]) == ("TRUE", "failed")


def test_what_a_killed_run_left_is_cleared_and_nothing_outside_the_output(finished, command, tmp_path):
    studies, results = finished
    for hidden in ("results/.partial-a", "results/b/.partial-b/dicom-seg", ".partial-c/new/dicom-seg"):
        (tmp_path / hidden).mkdir(parents=True)
        (tmp_path / hidden / "frame_000.dcm").write_text("a patient's name")
    assert command(main, "batch", studies, "-o", results)[0] == 0
    assert command(main, "segment", studies / "b.nii.gz", "-o", tmp_path / "deep" / "down")[0] == 0
    assert list(tmp_path.rglob(".partial-*")) == [tmp_path / ".partial-c"]
    assert (tmp_path / ".partial-c/new/dicom-seg/frame_000.dcm").exists()


@pytest.mark.parametrize("full_at", ["preview.webp", "review.html"])
def test_a_full_disk_stops_a_batch_with_one_line(finished, command, monkeypatch, full_at):
    studies, results = finished
    edit_labels(results / "b" / "labels.nii.gz", erase_base_at_es)
    before, write = contents(results), Path.write_bytes

    def write_until_full(path, content):
        if path.name == full_at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        status, printed, error, _ = command(main, "batch", studies, "-o", results)
    assert (status, printed, error.count("\n")) == (1, "", 1)
    assert "The disk is full" in error
    after = contents(results)
    assert after.keys() == before.keys()
    assert (after["cohort.csv"], after["b/labels.nii.gz"]) == (before["cohort.csv"], before["b/labels.nii.gz"])
    assert command(main, "batch", studies, "-o", results)[0] == 0
    assert table(results / "cohort.csv")["b"]["edited"] == "TRUE"


def test_a_batch_of_release_0_1_0_is_resumed_and_its_edits_are_recognised(sample, command, tmp_path):
    studies, results = tmp_path / "studies", tmp_path / "results"
    studies.mkdir()
    frame = "Frame 3 is unlike the frames on both sides of it, so its contours follow theirs."
    changes = {
        "same": None,
        "one voxel": lambda voxels: voxels[6, 5].put(np.flatnonzero(voxels[6, 5] == 1)[0], 2),
        "shifted": lambda voxels: np.copyto(voxels[2, 5], np.roll(voxels[2, 5], 1, 0)),
        "measured": None,
    }
    for name, change in changes.items():
        write_nifti(released_study(sample[0]), studies / f"{name}.nii.gz")
        folder = shutil.copytree(RELEASE, results / name)
        written = json.loads((folder / "measurements.json").read_text()) | {"batch_stamp": "0", "warnings": [frame]}
        if name == "measured":  # the user had run `measure` on their edit
            del written["method"], written["settings"], written["model"]
        (folder / "measurements.json").write_text(json.dumps(written))
        if change:
            edit_labels(folder / "labels.nii.gz", change)
        if name == "shifted":  # which keeps every volume, so that only the file's time tells
            os.utime(folder / "labels.nii.gz", (time.time() + 60,) * 2)
    (results / "cohort.csv").write_text("study,status,error,warnings,input,method,my notes\n")
    before = contents(results)
    assert 'Study "same"' in command(main, "batch", studies, "-o", results, "--method", "atlas")[2]

    assert command(main, "batch", studies, "-o", results)[1].startswith("4 studies done")
    rows = table(results / "cohort.csv")
    assert {name for name in rows if rows[name]["edited"] == "FALSE"} == {"same"}
    assert (rows["same"]["lv_edv_ml"], rows["same"]["flag_corrupt_frame"]) == ("133.898", "TRUE")
    assert (results / "cohort.kept-1.csv").read_bytes() == before["cohort.csv"]

    def replaced():
        return {
            name for name in changes if contents(results / name)["labels.nii.gz"] != before[f"{name}/labels.nii.gz"]
        }

    assert not replaced()
    assert command(main, "batch", studies, "-o", results, "--overwrite", "--papillary", "myocardium")[0] == 0
    assert replaced() == {"same"}


@pytest.mark.parametrize(
    ("folder", "options", "name"),
    [("case 17", [], "case 17"), ("ID-4711_mr", [], "out"), ("case 17", ["--name", "<A>"], "&lt;A&gt;")],
)
def test_a_report_names_its_study_but_never_the_patient(sample, command, tmp_path, folder, options, name):
    pair = replace(sample[0], voxels=sample[0].voxels[[0, 7], :, 20:130, 30:150], times_ms=(0, 315))
    study = dicom.save(dicom.images(pair), tmp_path / folder)
    found = command(main, "segment", study, "-o", tmp_path / "out", "--report", "--sex", "female", *options)[3]
    assert found["sex"] == "female"
    assert f"<h1>{name}</h1>" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert command(main, "segment", study, "-o", tmp_path / "out" / "ID-4711", "--report", *options)[0] == 0
    assert not [name for name, content in contents(tmp_path / "out").items() if b"ID-4711" in content]


def test_a_command_on_one_result_keeps_its_cohorts_table_true(finished, command):
    studies, results = finished
    folder, labels = results / "b", results / "b" / "labels.nii.gz"
    replace(Record.load(folder), verdict="accepted", subject={"height_cm": 180, "weight_kg": 80}).save(folder)
    voxels = edit_labels(labels, erase_base_at_es)
    assert command(main, "measure", labels, "-o", folder, "--overwrite")[0] == 0
    row = table(results / "cohort.csv")["b"]
    assert float(row["lv_ef_percent"]) == pytest.approx(ejection_fraction(voxels), abs=0.01)
    assert [row[key] for key in ("edited", "verdict", "method", "bsa_m2")] == ["TRUE", "", "learned", "2.0"]
    assert command(main, "segment", studies / "b.nii.gz", "-o", folder, "--discard-edits")[0] == 0
    assert table(results / "cohort.csv")["b"]["edited"] == "FALSE"


def test_labels_that_nibabel_scaled_on_saving_are_measured(finished, command):
    studies, results = finished
    before, image = table(results / "cohort.csv")["b"], nibabel.load(path := results / "b" / "labels.nii.gz")
    nibabel.save(nibabel.Nifti1Image(image.get_fdata() % 3, image.affine, image.header), path)  # without the RV
    assert 1 not in nibabel.load(path).get_fdata()
    assert command(main, "batch", studies, "-o", results)[1].startswith("3 studies done")
    row = table(results / "cohort.csv")["b"]
    assert (row["edited"], row["lv_edv_ml"], row["rv_edv_ml"]) == ("TRUE", before["lv_edv_ml"], "")


def test_an_edit_is_measured_where_the_spacing_was_in_pixdim_alone(finished, command):
    studies, results = finished
    image = nibabel.load(studies / "b.nii.gz")
    as_acdc = nibabel.Nifti1Image(np.asarray(image.dataobj), np.diag([-1, -1, 1, 1]))
    as_acdc.header["pixdim"] = image.header["pixdim"]
    nibabel.save(as_acdc, studies / "b.nii.gz")
    arguments = ["segment", studies / "b.nii.gz", "-o", results / "b", "--overwrite"]
    before = command(main, *arguments)[3]
    voxels = edit_labels(results / "b" / "labels.nii.gz", erase_base_at_es)
    assert nibabel.load(results / "b" / "labels.nii.gz").header.get_zooms()[:3] == (1, 1, 1)
    after = command(main, *arguments)[3]
    assert (after["edited"], after["lv_edv_ml"]) == (True, before["lv_edv_ml"])
    assert after["lv_ef_percent"] == pytest.approx(ejection_fraction(voxels), abs=0.01)
    assert command(main, "compare", results / "b", results / "b", "-o", results.parent / "compared")[0] == 0


def test_a_renamed_study_keeps_its_correction(finished, command):
    studies, results = finished
    voxels = edit_labels(results / "b" / "labels.nii.gz", erase_base_at_es)
    (studies / "b.nii.gz").rename(studies / "z.nii.gz")
    (studies / "cut.nii.gz").unlink()
    (results / "007").rename(results / "put aside")
    printed = command(main, "batch", studies, "-o", results, "--overwrite")[1]
    rows = table(results / "cohort.csv")
    assert {name: row["edited"] for name, row in rows.items()} == {"007": "FALSE", "z": "TRUE"}
    assert float(rows["z"]["lv_ef_percent"]) == pytest.approx(ejection_fraction(voxels), abs=0.01)
    assert 'left out of the tables: 2, such as "cut"' in printed


def test_a_batch_mends_results_whose_other_files_were_changed_or_lost(finished, command):
    studies, results = finished
    assert command(main, "batch", studies, "-o", results, "--meshes")[0] == 0
    before = table(results / "cohort.csv"), table(results / "curves.csv", None)
    (results / "007" / "cardiac-cine.json").unlink()
    volumes = results / "b" / "volumes.csv"
    volumes.write_text(resaved := volumes.read_text().replace(",", ";").replace(".", ","))
    measurements = results / "cut" / "measurements.json"
    measurements.write_text(json.dumps(json.loads(measurements.read_text()) | {"lv_ef_percent": 1}))
    assert command(main, "batch", studies, "-o", results)[1].startswith("3 studies done")
    assert (table(results / "cohort.csv"), table(results / "curves.csv", None)) == before
    assert (results / "b" / "volumes.kept-1.csv").read_text() == resaved


@pytest.mark.parametrize(
    ("patient", "folder", "shown"),
    [
        ("Müller^Jörg", "Mu\u0308ller 2", ""),
        ("Иванов^Иван", "mr_иванов", ""),
        ("王^明", "王明_2020", ""),
        ("Li^Na", "Na_Li", ""),
        ("Li^Na", "final clinic", "final clinic"),
    ],
)
def test_a_patients_name_is_recognised_in_any_script(sample, tmp_path, patient, folder, shown):
    study = dicom.save(dicom.images(dicom.small(sample[0]), PatientName=patient), tmp_path / folder)
    assert impersonal_name(study, read_cine(study)) == shown
