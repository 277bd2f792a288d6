import csv
import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from atlas_em.command import main
from cardiac_cine.writing.nifti import write_nifti
from support import dicom
from support.cohorts import contents, without_workers
from support.processes import ENVIRONMENT

FORMULA = "=HYPERLINK(1) <b>é"


@pytest.fixture(scope="module")
def heart(sample):
    """Four slices of the sample, cut to its heart. These tests are about processes and files."""
    return replace(sample[0], voxels=sample[0].voxels[:, 4:8, 20:130, 30:150])


@pytest.fixture
def cohort(heart, tmp_path):
    folder = tmp_path / "cohort"
    (folder / FORMULA).mkdir(parents=True)
    for number in range(12):
        pair = replace(heart, voxels=heart.voxels[[0, 1 + number // 2], :, number:], times_ms=None)
        write_nifti(pair, folder / f"s{number:02d}.nii.gz")
    shutil.copy(folder / "s00.nii.gz", folder / FORMULA)
    (folder / "s03.nii.gz").write_bytes((folder / "s03.nii.gz").read_bytes()[:5000])
    (folder / "s00.zip").write_text("no zip")
    (folder / "packed.tar.gz").write_bytes(gzip.compress(bytes(1024)))
    (folder / "README.md").write_text("no study")
    return folder


def test_a_killed_batch_resumes_to_the_same_files(cohort, command, tmp_path):
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    assert command(main, "batch", cohort, "-o", whole)[1].startswith("12 studies done, 3 failed. See cohort.csv.\n")
    with (whole / "cohort.csv").open(encoding="utf-8-sig") as file:
        rows = {row["study"]: row for row in csv.DictReader(file)}
    assert "damaged" in rows["s03"]["error"]
    assert rows["s03"]["lv_edv_ml"] == ""
    assert (rows["packed"]["status"], bool(rows["packed"]["error"])) == ("failed", True)
    assert rows[f"'{FORMULA}"]["lv_edv_ml"] == rows["s00.nii.gz"]["lv_edv_ml"] != ""

    process = subprocess.Popen([sys.executable, "-m", "atlas_em", "batch", cohort, "-o", resumed], env=ENVIRONMENT)
    while len(list(resumed.glob("*/measurements.json"))) < 3 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (resumed / "cohort.csv").exists()
    finished = {path: path.stat().st_mtime_ns for path in sorted(resumed.glob("[!.]*/measurements.json"))}
    finished.popitem()[0].write_text('{"lv_edv')
    assert command(main, "batch", cohort, "-o", resumed)[0] == 0
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert contents(resumed) == contents(whole)

    with without_workers():
        assert "--overwrite" in command(main, "batch", cohort, "-o", resumed, "--method", "atlas")[2]
        shutil.copy(cohort / "s09.nii.gz", cohort / "s01.nii.gz")
        refusal = command(main, "batch", cohort, "-o", resumed)[2]
    assert 'Study "s01"' in refusal
    assert "--overwrite" in refusal


def test_a_local_dask_cluster_gives_the_same_files(cohort, command, tmp_path):
    from distributed import LocalCluster

    for path in sorted(cohort.glob("s*"))[5:]:
        path.unlink()
    with without_workers():
        assert command(main, "batch", cohort, "-o", tmp_path / "here")[0] == 0
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        assert (
            command(main, "batch", cohort, "-o", tmp_path / "there", "--scheduler", cluster.scheduler_address)[0] == 0
        )
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without notice")
@pytest.mark.parametrize("target", ["segment", "batch", "a batch and its workers", "the workers of a killed batch"])
def test_a_terminated_run_leaves_no_unfinished_dicom(heart, tmp_path, target):
    study, out = dicom.save([dicom.enhanced(dicom.images(heart))], tmp_path / "studies" / "a"), tmp_path / "out"
    arguments = ["segment", study] if target == "segment" else ["batch", study.parent]
    command = [sys.executable, "-m", "atlas_em", *arguments, "-o", out, "--dicom-seg", "--dicom-sr"]
    process = subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.PIPE)
    while not any(name.endswith(".dcm") for _, _, names in os.walk(out) for name in names):
        assert process.poll() is None
        time.sleep(0.002)
    send = os.killpg if target == "a batch and its workers" else os.kill
    send(process.pid, signal.SIGKILL if "killed" in target else signal.SIGTERM)
    process.communicate()  # which waits for the workers too, since they share its stream
    assert process.returncode
    assert not list(out.rglob(".partial-*"))
