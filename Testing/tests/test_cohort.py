"""A cohort's tables, its table of subjects, and its review page."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest

from atlas_em.command import main
from cardiac_cine.errors import CineError
from cardiac_cine.measuring.checks import SEVERITIES
from cardiac_cine.workflow import cohort_tables
from cardiac_cine.workflow.ranking import suspicions
from cardiac_cine.workflow.subjects import read_subjects
from epicardial_levelset.command import main as levelset
from support.cohorts import edit_labels, erase_base_at_es, table

pytestmark = pytest.mark.usefixtures("in_this_process")


def test_the_tables(finished):
    results = finished[1]
    found = json.loads((results / "b" / "measurements.json").read_text())
    found["warning_details"].append({"code": "of_a_later_check"})
    (results / "b" / "measurements.json").write_text(json.dumps(found))
    cohort_tables.refresh_cohort_of(results / "b")
    rows = table(results / "cohort.csv")
    columns = list(rows["b"])
    assert columns[:4] == ["study", "status", "error", "lv_edv_ml"]
    assert columns[columns.index("warnings") :][:3] == ["warnings", "input", "method"]
    assert {row[f"flag_{code}"] for row in rows.values() for code in SEVERITIES} == {"TRUE", "FALSE"}
    assert [row["flag_apex"] for row in rows.values()] == ["FALSE", "FALSE", "TRUE"]
    assert [row["flag_of_a_later_check"] for row in rows.values()] == ["FALSE", "TRUE", "FALSE"]
    assert rows["007"]["review_rank"] == "3"
    assert "orientation" in rows["cut"]["notes"]
    assert "orientation" not in rows["cut"]["warnings"]

    curves = [row for row in table(results / "curves.csv", None) if row["study"] == "b"]
    assert [(row["frame"], float(row["lv_ml"])) for row in curves] == [
        ("0", found["lv_edv_ml"]),
        ("1", found["lv_esv_ml"]),
    ]
    segments = {row["segment"]: row for row in table(results / "segments.csv", None) if row["study"] == "b"}
    assert len(segments) == 16
    assert float(segments["aha_07"]["thickness_es_mm"]) == found["aha_07_thickness_es_mm"]


def test_subjects_reach_a_finished_batch_and_stay(finished, command, tmp_path):
    studies, results = finished
    (tmp_path / "s.csv").write_text("Study;Height (m);Weight;Sex\n7;1,80;80;F\nJane Doe;1,7;60;F\n")
    printed = command(main, "batch", studies, "-o", results, "--subjects", tmp_path / "s.csv")[1]
    assert "name no study: 1 (line 3)" in printed
    assert "does not list: 2" in printed
    for options in ([], ["--overwrite"]):
        assert command(main, "batch", studies, "-o", results, *options)[0] == 0
        rows = table(results / "cohort.csv")
        assert [(row["bsa_m2"], row["sex"]) for row in rows.values()] == [("2.0", "female"), ("", ""), ("", "")]
        assert float(rows["007"]["lv_edv_ml_per_m2"]) == pytest.approx(float(rows["007"]["lv_edv_ml"]) / 2, abs=0.001)
    assert json.loads((results / "007" / "measurements.json").read_text())["sex"] == "female"


def test_a_second_table_of_subjects_adds_to_the_first(finished, command, tmp_path):
    studies, results = finished
    for text in ("study,height,weight\n007,180,80\nb,160,56.25", "study,sex\nb,f"):
        (tmp_path / "s.csv").write_text(text)
        assert command(main, "batch", studies, "-o", results, "--subjects", tmp_path / "s.csv")[0] == 0
    rows = table(results / "cohort.csv")
    assert [(row["bsa_m2"], row["sex"]) for row in rows.values()] == [("2.0", ""), ("1.581", "female"), ("", "")]


@pytest.mark.parametrize("refused", ["stat", "mkdir"])
def test_a_result_folder_that_is_closed_to_us_costs_only_its_own_row(finished, command, monkeypatch, refused):
    studies, results = finished
    allowed = getattr(Path, refused)

    def refusing(path, *arguments, **options):  # permissions would not stop a test that runs as root
        if path.parent == results / "b":
            raise PermissionError(errno.EACCES, "Permission denied")
        return allowed(path, *arguments, **options)

    monkeypatch.setattr(Path, refused, refusing)
    assert command(main, "batch", studies, "-o", results, "--meshes")[1].startswith("2 studies done, 1 failed")
    assert "Permission denied" in table(results / "cohort.csv")["b"]["error"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("study,height,weight,sex\nMüller,172.5,68.04,male\n007,,,f\n", "utf-8"),
        (
            "sep=;\r\nMy cohort;;;\r\n;;;\r\nID;Sex;Height [cm];Weight_kg\r\nmüller;M;172,5;68,04\r\n7;W\r\n;;;",
            "cp1252",
        ),
        (
            '"Subject ID","Height (m)","Weight (lb)",Gender,Site\n"Müller.zip","1,725",150,Male,3\n\'007,NA,-,F,4',
            "utf-8-sig",
        ),
        ("study,height,weight,sex\n,(m),(lb),\nMüller,1.725E+00,150,m\n007,,,f", "utf-8"),
        ("study\theight\tweight\tsex\rMüller \t172.5 cm\t68.04 kg\tm\r7.0\t\t\tfemale\r", "utf-16"),
    ],
)
def test_subjects_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "s.csv").write_bytes(text.encode(encoding))
    found = read_subjects(tmp_path / "s.csv", ["007", "Müller"])
    assert found.by_study == {
        "Müller": {"height_cm": 172.5, "weight_kg": 68.04, "sex": "male"},
        "007": {"sex": "female"},
    }
    assert not found.notes


def test_an_age_is_read_from_the_table_of_subjects(tmp_path):
    (tmp_path / "s.csv").write_text("Study;Age (yrs)\na;7,5\nb;61")
    assert read_subjects(tmp_path / "s.csv", ["a", "b"]).by_study == {"a": {"age_years": 7.5}, "b": {"age_years": 61}}


@pytest.mark.parametrize(
    ("listed", "other", "encoding"), [("Иванов", "Петров", "cp1251"), ("症例一", "症例二", "cp932")]
)
def test_a_name_in_a_local_encoding_finds_its_own_study_only(tmp_path, listed, other, encoding):
    (tmp_path / "s.csv").write_bytes(f"study;weight\r\na;60\r\n{listed};70,5\r\n".encode(encoding))
    assert read_subjects(tmp_path / "s.csv", ["a", listed, other]).by_study[listed] == {"weight_kg": 70.5}
    assert list(read_subjects(tmp_path / "s.csv", ["a", other]).by_study) == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("study,height,weight\na,80,180", "Line 2.*BMI"),
        ("study,height,weight\na,172,5,80", "Line 2.*more cells"),
        ("study,height\na,tall", "Line 2.*not a number"),
        ("study,height\na,1720", "Line 2.*from 30 to 250"),
        ("study,sex\na,1", "Line 2.*male or female"),
        ("study,sex\na,m\nA,f", "Line 3.*earlier line"),
        ("study,sex\n1,m", "Line 2.*several studies"),
        ("study,weight (st)\na,11", "unknown unit"),
        ("study,sex\nz,m", "No line"),
        ("a,172,80", "no header"),
    ],
)
def test_a_doubtful_table_of_subjects_is_refused(tmp_path, text, cause):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(CineError, match=cause):
        read_subjects(tmp_path / "s.csv", ["a", "01", "001"])


def test_the_level_set_has_cohorts_too(finished, command, tmp_path):
    arguments = ["batch", finished[0], "-o", tmp_path / "epi", "--no-dynamics"]
    (finished[0] / "cut.nii.gz").unlink()
    assert command(levelset, *arguments)[0] == 0
    before = table(tmp_path / "epi" / "cohort.csv")["b"]
    edit_labels(tmp_path / "epi" / "b" / "labels.nii.gz", erase_base_at_es)
    assert command(levelset, *arguments, "--overwrite")[0] == 0
    after = table(tmp_path / "epi" / "cohort.csv")["b"]
    assert (after["edited"], after["epicardial_ed_ml"]) == ("TRUE", before["epicardial_ed_ml"])
    assert float(after["epicardial_es_ml"]) < float(before["epicardial_es_ml"])
    assert "Epicardial ED" in (tmp_path / "epi" / "review.html").read_text(encoding="utf-8")


def test_an_outlier_and_a_grave_warning_go_before_a_mild_one():
    noise = np.random.default_rng(0).normal(-1, 0.2, 30)
    noise[[3, 4]] = 1, -3
    codes = [{5: ["gap"], 6: ["stroke_volumes"]}.get(number, []) for number in range(30)]
    judged = suspicions(codes, [{"noise": value} for value in noise])
    order = np.argsort([-one.score for one in judged]).tolist()
    assert (set(order[:2]), order[2]) == ({3, 5}, 6)
    assert [number for number, one in enumerate(judged) if one.outliers] == [3]
    alone, common = (suspicions([["base"]] * count + [[]] * (30 - count), [{}] * 30)[0].score for count in (1, 15))
    assert alone == pytest.approx(SEVERITIES["base"])
    assert common < alone / 4
    assert not suspicions([[]] * 3, [{"noise": value} for value in noise[2:5]])[1].score
