"""A small cohort, and what users do to its files."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import nibabel
import numpy as np

from atlas_em.command import main
from cardiac_cine.cine import Geometry
from cardiac_cine.imaging.masks import grown
from cardiac_cine.reading import read_labels
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import Record

RELEASE = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "results"
STUDIES = "DOE^JANE's scans"
"""The folder of studies is named after a patient. No output may repeat that."""


def without_workers():
    """Within a block, run batches in this process: a worker takes longer to start than a small study does.

    test_batch.py has real workers.
    """
    return patch("cardiac_cine.workflow.workers._executor", lambda *_: ThreadPoolExecutor(1))


def finished(cine, folder):
    """Run `batch` on three ED/ES pairs. The stack of `cut` misses the apex."""
    studies, results = folder / STUDIES, folder / "results"
    studies.mkdir()
    pair = replace(cine, voxels=cine.voxels[[0, 7], :, 20:130, 30:150], times_ms=None)
    write_nifti(pair, studies / "007.nii.gz")
    write_nifti(replace(pair, voxels=pair.voxels[..., 3:]), studies / "b.nii.gz")
    write_nifti(
        replace(pair, voxels=pair.voxels[:, 5:], geometry=Geometry.from_spacing(9, 1.5, 1.5)), studies / "cut.nii.gz"
    )
    assert main(["batch", str(studies), "-o", str(results)]) == 0
    return studies, results


def to_correct(cine, folder, count=7, options=()):
    """Run `batch` on ED/ES pairs that differ in their pixel size. Give the two folders, and the studies' names."""
    studies, results = folder / STUDIES, folder / "results"
    studies.mkdir()
    for number in range(count):
        zoom = 0.94 + 0.02 * number
        geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ np.diag([zoom, zoom, 1, 1]))
        pair = replace(cine, voxels=cine.voxels[[0, 7]], geometry=geometry, times_ms=None, beat_frames=None)
        write_nifti(pair, studies / f"case{number}.nii.gz")
    assert main(["batch", str(studies), "-o", str(results), *options]) == 0
    return studies, results, [f"case{number}" for number in range(count)]


def widen_cavity_at_es(voxels):
    voxels[1][grown(voxels[1] == 1) & (voxels[1] == 2)] = 1


def give_verdict(result, verdict):
    replace(Record.load(result), verdict=verdict).save(result)


def released_study(cine):
    """The sample on the grid of the result that release 0.1.0 wrote."""
    labels = read_labels(RELEASE / "labels.nii.gz")
    column, row = np.rint(np.linalg.solve(cine.geometry.ijk_to_lps, labels.geometry.ijk_to_lps[:, 3])[:2]).astype(int)
    rows, columns = labels.voxels.shape[2:]
    return replace(labels, voxels=cine.voxels[::2, :, row::2, column::2][..., :rows, :columns])


def table(path, key="study"):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {row[key]: row for row in rows} if key else rows


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_labels(path, change):
    """Change (frame, slice, row, column) labels as another program would, which keeps nothing but their place."""
    image = nibabel.load(path)
    voxels = np.asarray(image.dataobj).T.copy()
    change(voxels)
    nibabel.save(nibabel.Nifti1Image(voxels.T.astype(np.int16), image.affine), path)
    return voxels


def erase_base_at_es(voxels):
    voxels[1, np.flatnonzero((voxels[1] == 1).any((1, 2)))[-1]] = 0


def ejection_fraction(voxels):
    counts = (voxels == 1).sum((1, 2, 3))
    return 100 * (1 - counts.min() / counts.max())
