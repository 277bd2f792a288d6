"""The choice of series, the user's heart rate and their own columns reach the results, and last through reruns."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from atlas_em.command import main
from atlas_em.long_axis import choosing
from cardiac_cine.cine import CHAMBERS
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.result import Choices
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import LA, LV, VENTRICLES
from cardiac_cine.workflow.batch import run_batch
from cardiac_cine.workflow.naming import studies_in
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.workflow.subjects import read_subjects
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.results import Permission
from support import dicom
from support.cohorts import contents, edit_labels, table
from support.dicom import slice_of
from support.examinations import (
    FOUR,
    STACK,
    THREE,
    TWO,
    Truth,
    again,
    faster,
    run_networks_once,
    series,
    small,
    with_motion,
)

pytestmark = pytest.mark.usefixtures("in_this_process")


@pytest.fixture(autouse=True)
def _quickly():
    with pytest.MonkeyPatch.context() as patch:
        run_networks_once(patch)
        yield


@pytest.fixture(scope="module")
def views():
    """The sample's long-axis cines with half their frames, as series 2, 3 and 4."""
    cines = [synthetic_long_axis(view)[0] for view in CHAMBERS]
    return {n: replace(c, voxels=c.voxels[::2], times_ms=c.times_ms[::2]) for n, c in enumerate(cines, 2)}


@pytest.fixture
def segmented(views, command, tmp_path):
    """Run `segment` on the three views and further series. Give the measurements, and each series' reason."""

    def run(further, *options):
        files = {number: series(cine, number) for number, cine in views.items()} | further
        study = dicom.save(list(filter(None, files.values())), tmp_path / "study")
        status, _, error, found = command(main, "segment", study, "-o", tmp_path / "out", "--overwrite", *options)
        assert status == 0, error
        return found, {one["name"]: one["reason"] for one in found["series"]}

    return run


def erase_a_row(voxels, value=LA):
    chamber = voxels == value
    row = np.flatnonzero(chamber.any((0, 1, 3)))[-1]
    voxels[:, :, row][chamber[:, :, row]] = 0


def test_the_results_list_each_series_with_its_reason_and_without_the_patient(segmented, views, tmp_path):
    further = {
        7: series(with_motion(views[2], 0.1), 7, SeriesDescription="<b>retake</b> & co"),
        8: series(again(views[4]), 8, SeriesDescription="2ch of Mr Sample"),
        9: series(replace(views[2], voxels=views[2].voxels[:1]), 9, SeriesDescription="scout ID-4711"),
    }
    found, reasons = segmented(further, "--report")
    assert reasons == {
        "2": "It is the four-chamber view.",
        "3": "It is the three-chamber view.",
        "4": "Another cine was taken as the two-chamber view.",
        "7": "It is blank or does not beat.",
        "8": "It is the two-chamber view.",
        "9": "It is no cine: it has 1 frame.",
    }
    assert [one["name"] for one in found["series"] if one["status"] == "used"] == ["2", "3", "8"]
    files = contents(tmp_path / "out")
    report = files["report.html"].decode()
    assert all(reason in report for reason in reasons.values())
    assert ("&lt;b&gt;retake&lt;/b&gt; &amp; co" in report, "<b>retake" in report) == (True, False)
    assert "Three-chamber" in report
    assert not [name for name, content in files.items() if b"Mr Sample" in content or b"ID-4711" in content]


@pytest.mark.parametrize(("view", "number"), list(zip(CHAMBERS, (2, 3, 4), strict=True)))
def test_the_user_chooses_the_earlier_series_of_any_view(segmented, views, view, number):
    reasons = segmented({7: series(again(views[number]), 7)}, "--series", f"{view}={number}")[1]
    assert reasons[str(number)] == f"It is the {view.words} view."
    assert reasons["7"] == f"Another cine was named as the {view.words} view."


def test_a_series_that_is_named_as_the_wrong_view_gets_a_warning(segmented):
    found = segmented({}, "--series", "2ch=2")[0]
    assert [one["view"] for one in found["warning_details"] if one["code"] == "view"] == ["2ch"]


@pytest.mark.parametrize("failing", [{"7"}, {"2", "7"}])
def test_after_a_failure_the_next_cine_is_tried(segmented, views, monkeypatch, failing):
    def segment_view(cine, *arguments):
        if cine.series in failing:
            raise CineError("It went wrong.")
        return usual(cine, *arguments)

    usual = choosing.segment_view
    monkeypatch.setattr(choosing, "segment_view", segment_view)
    found, reasons = segmented({7: series(again(views[2]), 7)})
    assert {name for name in reasons if reasons[name] == "It went wrong."} == failing
    assert ("tapse_mm" in found) == ("2" not in failing)
    assert ("The four-chamber view is left out. It went wrong." in found["notes"]) == ("2" in failing)


def test_with_no_other_view_the_parallel_slice_with_the_largest_lv_is_taken(segmented, views):
    def off_axis(offset):
        narrower = dicom.with_other_field(views[2], zoom=0.85)
        return slice_of(replace(narrower, geometry=views[2].geometry), 0, offset=offset)

    reasons = segmented({7: series(off_axis(2), 7), 1: series(off_axis(-2), 1), 3: None, 4: None})[1]
    assert reasons["2"] == "It is the four-chamber view."


def test_an_edited_view_stays_when_its_cine_is_taken_again(segmented, views, tmp_path):
    segmented({})
    edit_labels(path := tmp_path / "out" / "labels-3ch.nii.gz", erase_a_row)
    edited = path.read_bytes()
    found, reasons = segmented({7: series(again(views[3]), 7)})
    assert (found["edited"], path.read_bytes(), reasons["3"]) == (True, edited, "It is the three-chamber view.")
    assert "made on another cine" in reasons["7"]


def test_measure_reads_the_images_with_the_results_choice_of_series(segmented, views, command, tmp_path):
    found = segmented({7: series(with_motion(views[2], 0.15), 7)}, "--series", "4ch=7")[0]
    out = tmp_path / "out"
    again = command(main, "measure", out, "--image", tmp_path / "study", "-o", out, "--overwrite")[3]
    assert (again["series"], again["input_4ch"]) == (found["series"], found["input_4ch"])


def batch(folder, *, subjects=None, **permission):
    """Label the studies in a folder with the truth, and give the table's rows."""
    studies, results = studies_in(folder / "studies", folder / "results"), folder / "results"
    job = Job(
        Truth(), VENTRICLES, permission=Permission(update="overwrite" not in permission, **permission), fingerprint="t"
    )
    if subjects:
        (folder / "subjects.csv").write_text(subjects)
        subjects = read_subjects(folder / "subjects.csv", studies).for_records()
    run_batch(studies, results, job, subjects=subjects)
    return table(results / "cohort.csv")


def test_a_given_heart_rate_lasts_until_another_is_given(command, tmp_path):
    (study := tmp_path / "studies" / "a.nii.gz").parent.mkdir()
    write_nifti(replace(small(STACK)[0], times_ms=None, cycle_ms=None), study)
    out = tmp_path / "results" / "a"
    first = process(Study(study, choices=Choices(heart_rate_bpm=80)), Job(Truth(), VENTRICLES, fingerprint="t"), out)
    assert first.values["lv_cardiac_output_l_per_min"] == pytest.approx(first.values["lv_sv_ml"] * 80 / 1000)
    for output in (out, tmp_path / "elsewhere"):
        found = command(main, "measure", out / "labels.nii.gz", "-o", output, "--overwrite")[3]
        assert (found["heart_rate_bpm"], found["notes"]) == (80, first.notes)
    assert command(main, "measure", out, "-o", out, "--overwrite", "--heart-rate", 50)[3]["heart_rate_bpm"] == 50
    assert "from 30 to 250" in command(main, "measure", out, "-o", out, "--overwrite", "--heart-rate", 5)[2]
    for permission in ({}, {"overwrite": True}, {"overwrite": True, "discard_edits": True}):
        assert batch(tmp_path, **permission)["a"]["heart_rate_bpm"] == "50.0"


def add(study, view, number, pace=1):
    dicom.save([series(faster(small(view)[0], pace) if pace > 1 else small(view)[0], number)], study / str(number))


def test_rest_and_stress_get_a_row_each_and_keep_their_edits(tmp_path):
    study, results = tmp_path / "studies" / "a", tmp_path / "results"
    add(study, STACK, 1), add(study, FOUR, 2), add(study, THREE, 3)
    rest = batch(tmp_path)["a"]
    edit_labels(results / "a" / "labels-3ch.nii.gz", erase_a_row)
    edited = (results / "a" / "labels-3ch.nii.gz").read_bytes()

    add(study, STACK, 11, 1.7), add(study, TWO, 12, 1.7)
    rows = batch(tmp_path, subjects="study,height,weight\na,180,80\n")
    assert {name: (row["edited"], row["bsa_m2"]) for name, row in rows.items()} == {
        "a_series-1": ("TRUE", "2.0"),
        "a_series-11": ("FALSE", "2.0"),
    }
    rates = [float(row["heart_rate_bpm"]) / float(rest["heart_rate_bpm"]) for row in rows.values()]
    assert rates == pytest.approx([1, 1.7], abs=0.01)
    assert [sorted(path.name[7:10] for path in (results / name).glob("labels-*")) for name in rows] == [
        ["3ch", "4ch"],
        ["2ch"],
    ]
    before = contents(results)
    assert (batch(tmp_path), contents(results)) == (rows, before)

    edit_labels(results / "a_series-11" / "labels.nii.gz", lambda voxels: erase_a_row(voxels, LV))
    study = study.rename(study.with_name("z"))
    assert {name: row["edited"] for name, row in batch(tmp_path, overwrite=True).items()} == {
        "z_series-1": "TRUE",
        "z_series-11": "TRUE",
    }
    shutil.rmtree(study / "11"), shutil.rmtree(study / "12")
    assert {name: row["edited"] for name, row in batch(tmp_path).items()} == {"z": "TRUE"}
    assert (results / "z" / "labels-3ch.nii.gz").read_bytes() == edited
    add(study, STACK, 11, 1.7)
    assert [row["edited"] for row in batch(tmp_path).values()] == ["TRUE", "TRUE"]


def test_a_moved_aortic_hinge_is_an_edit_that_reruns_keep(tmp_path):
    add(tmp_path / "studies" / "a", THREE, 3), add(tmp_path / "studies" / "a", TWO, 4)
    batch(tmp_path)
    hinges = json.loads((path := tmp_path / "results" / "a" / "hinges.json").read_text())
    name = next(name for name in hinges["3ch"] if name.startswith("aortic"))
    hinges["3ch"][name][3] = hinges["3ch"][name][0]
    path.write_text(json.dumps(hinges))
    assert batch(tmp_path, overwrite=True)["a"]["edited"] == "TRUE"
    assert json.loads(path.read_text()) == hinges


def test_further_columns_stay_text_and_take_none_of_our_titles(tmp_path):
    for name, number in (("a", 1), ("b", 2)):
        add(tmp_path / "studies" / name, FOUR, 2, number)
    titles = "Study,Wt,Status,subject_status,la_max_ml,=Site,Echo GLS,Code,Surname"
    rows = batch(tmp_path, subjects=f"{titles}\na,70,case,x,1,=1+1,-18.5,007,Doe\nb,80,control,y,2,-2+3,,1e3,Roe\n")
    carried = ["subject_Status", "subject_subject_status", "subject_la_max_ml", "'=Site", "Echo GLS", "Code"]
    assert list(rows["a"])[-len(carried) :] == carried
    assert [[row[title] for title in carried] for row in rows.values()] == [
        ["case", "x", "1", "'=1+1", "-18.5", "007"],
        ["control", "y", "2", "'-2+3", "", "1e3"],
    ]
    assert (rows["a"]["status"], float(rows["a"]["la_max_ml"]) > 10) == ("ok", True)
    assert not [
        name for name, content in contents(tmp_path / "results").items() if b"Doe" in content and "json" in name
    ]
    later = batch(tmp_path, subjects="study,Code,Arm\nb,9,drug\n")
    assert [(row["Code"], row["Arm"], row["subject_Status"]) for row in later.values()] == [
        ("007", "", "case"),
        ("9", "drug", "control"),
    ]


def test_batch_says_which_columns_it_used(views, command, tmp_path):
    dicom.save([series(views[2], 2)], tmp_path / "studies" / "a")
    (subjects := tmp_path / "subjects.csv").write_text("ID,HeightCm,Site,DOB\na,170,north,1950\n")
    printed = command(main, "batch", tmp_path / "studies", "-o", tmp_path / "out", "--subjects", subjects)[1]
    assert (
        '"HeightCm" as the height in cm. Carried along as text: Site. Left out, as they may identify a patient: DOB.'
        in printed
    )


def test_another_heart_rate_replaces_the_first_in_the_numbers_and_the_seg(tmp_path):
    images = dicom.images(small(STACK)[0])
    for image in images.ravel():
        image.TriggerTime = round(image.TriggerTime / 100, 3)
        image.pop("NominalInterval", None)
    study, job = dicom.save(images, tmp_path / "study"), Job(Truth(), VENTRICLES, Exports(dicom_seg=True))
    job, times = replace(job, permission=Permission(overwrite=True, update=True)), []
    for rate in (50, 100):
        found = process(Study(study, choices=Choices(heart_rate_bpm=rate)), job, tmp_path / "out")
        times.append(max(pydicom.dcmread(path).TriggerTime for path in (tmp_path / "out").rglob("*.dcm")))
    assert times[0] == pytest.approx(2 * times[1], rel=0.01)
    again = measure(found.result, Choices(heart_rate_bpm=75))
    assert again.values["heart_rate_bpm"] == pytest.approx(75)
    assert sum("given heart rate" in note for note in again.notes) == 1
