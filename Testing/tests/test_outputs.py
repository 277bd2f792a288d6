"""Every written file, read back by a reader that shares no code with ours."""

import base64
import csv
import io
import re

import nibabel
import numpy as np
import pytest
from PIL import Image

from atlas_em.command import main
from cardiac_cine.cine import LPS_TO_RAS
from cardiac_cine.labels.surfaces import frame_surfaces
from cardiac_cine.measuring import measure
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.results import Permission, write_results
from epicardial_levelset.command import main as levelset
from support import dicom
from support.phantoms import LENGTH_MM, phantom

HOSTILE = '=cmd|x <script>alert("é")</script>'


def test_the_command_from_dicom_to_every_file(sample, command, tmp_path):
    study = dicom.save(
        dicom.images(sample[0], SeriesDescription=HOSTILE, PatientSize=1.8, PatientWeight=80), tmp_path / "in"
    )
    out = tmp_path / "new" / "out"
    status, printed, error, found = command(main, "segment", study, "-o", out, "--report", "--meshes")
    assert (status, error) == (0, "")
    assert found["method"] == "learned"
    assert found["model"].startswith("prior.npz sha256:")
    assert (found["ed_frame"], found["bsa_m2"]) == (0, 2)

    labels = nibabel.load(out / "labels.nii.gz")
    voxels = np.asarray(labels.dataobj).T
    np.testing.assert_allclose(LPS_TO_RAS @ labels.affine, sample[0].geometry.ijk_to_lps, atol=1e-3)
    assert (labels.header.get_zooms()[3], labels.header.get_xyzt_units()) == (45, ("mm", "msec"))
    volumes = (voxels == 1).sum((1, 2, 3)) * np.prod(labels.header.get_zooms()[:3]) / 1000
    with (out / "volumes.csv").open() as file:
        curve = np.array([float(row["lv_ml"]) for row in csv.DictReader(file)])
    ends = [found["ed_frame"], found["es_frame"]]
    assert curve[ends] == pytest.approx(volumes[ends], abs=0.01)
    assert curve == pytest.approx(volumes, rel=0.15)
    assert found["lv_edv_ml"] == pytest.approx(volumes.max(), abs=0.01)
    assert [len(list((out / "meshes").glob(f"*.{kind}"))) for kind in ("ply", "vtp", "vtu")] == [60, 20, 20]
    assert found["model_lv_edv_ml"] == pytest.approx(found["lv_edv_ml"], rel=0.1)

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(&#34;é" in page
    assert "Research use only" in page
    pictures = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r'base64,([^"]*)"', page)]
    assert len(pictures) > 20
    assert all(np.asarray(picture).std() > 10 for picture in pictures)
    for text in (printed, page, *((out / name).read_text() for name in ("measurements.json", "volumes.csv"))):
        assert "Synthetic^" not in text
        assert "ID-4711" not in text

    again = command(main, "measure", out / "labels.nii.gz", "--image", study, "-o", tmp_path / "again", "--report")[3]
    assert again["method"] == "learned"
    numbers = {key: value for key, value in found.items() if isinstance(value, float)}
    assert {key: again[key] for key in numbers} == pytest.approx(numbers, abs=0.01)


def test_earlier_results_need_overwrite_and_other_files_stay(command, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert command(main, "segment", "--sample", "-o", tmp_path, "--report")[0] == 0
    before = (tmp_path / "labels.nii.gz").read_bytes()
    status, _, error, _ = command(levelset, "segment", "--sample", "-o", tmp_path)
    assert (status, error.count("\n")) == (1, 1)
    assert "--overwrite" in error
    assert command(main, "measure", tmp_path / "labels.nii.gz", "-o", tmp_path, "--overwrite")[0] == 0
    assert (tmp_path / "labels.nii.gz").read_bytes() == before
    assert "epicardial_ed_ml" in command(levelset, "segment", "--sample", "-o", tmp_path, "--overwrite")[3]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "cardiac-cine.json",
        "labels-2ch.nii.gz",
        "labels-3ch.nii.gz",
        "labels-4ch.nii.gz",
        "labels.nii.gz",
        "measurements.json",
        "mine.txt",
        "volumes.csv",
    ]
    assert "lv_edv_ml" not in command(main, "measure", tmp_path / "labels.nii.gz", "-o", tmp_path / "again")[3]


@pytest.mark.parametrize(
    "arguments",
    [["missing.zip"], ["--sample", "--dicom-seg"], ["--sample", "--es-frame", "40"], ["--sample", "--model", __file__]],
)
@pytest.mark.parametrize("program", [main, levelset])
def test_a_refusal_is_one_line_and_leaves_nothing(command, tmp_path, program, arguments):
    status, printed, error, _ = command(program, "segment", *arguments, "-o", tmp_path / "a" / "b")
    assert (status, printed, error.count("\n")) == (1, "", 1)
    assert not list(tmp_path.iterdir())


def test_a_cancelled_write_leaves_the_earlier_results(sample, tmp_path):
    segmentation = Segmentation(sample[1], provenance=Provenance("true"))
    write_results(tmp_path, measure(segmentation))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ZeroDivisionError):
        write_results(
            tmp_path,
            measure(segmentation),
            exports=Exports(meshes=True),
            permission=Permission(overwrite=True),
            progress=lambda f, _: 1 / (f < 0.4),
        )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_series_are_listed(sample, command, tmp_path):
    dicom.save(dicom.images(dicom.small(sample[0]), SeriesDescription="a\x07b"), tmp_path)
    assert command(main, "segment", tmp_path, "--series")[:2] == (0, '5: series 5 "a?b", 5 slices x 10 frames\n')


def test_the_labels_own_surface_has_no_steps_between_slices():
    from support.phantoms import APEX

    points = frame_surfaces(phantom([27], [8], ellipsoid=True), 0)["lv"].points
    z = points @ APEX
    radius = np.linalg.norm(points - np.outer(z, APEX), axis=1)
    side = (z > 5) & (z < 60)
    assert np.abs(radius - 27 * np.sqrt(1 - (z.clip(0, 70) / LENGTH_MM) ** 2))[side].max() < 0.9


@pytest.mark.parametrize("study", ["sunnybrook/SCD0000101/dicom.zip", "siemens"])
def test_real_studies_give_every_file_in_silence(real, command, tmp_path, study):
    status, _, error, found = command(main, "segment", real.FOLDER / study, "-o", tmp_path, "--report", "--dicom-seg")
    assert (status, error) == (0, "")
    assert 120 < found["lv_edv_ml"] < 220
    assert len(list((tmp_path / "dicom-seg").iterdir())) >= 20
    assert "SCD0000101" not in (tmp_path / "report.html").read_text(encoding="utf-8")
