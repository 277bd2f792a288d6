"""Write a result folder whole, or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cardiac_cine.cine import Cine, Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.writing.meshes import write_meshes
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.tables import write_table

LABELS, MEASUREMENTS = "labels.nii.gz", "measurements.json"
PARTIAL = ".partial-"
_DERIVED = (MEASUREMENTS, "volumes.csv", "report.html", "meshes", "dicom-seg")


@dataclass(frozen=True)
class Exports:
    """What to write beside the measurements."""

    labels: bool = True
    report: bool = False
    meshes: bool = False
    dicom_seg: bool = False

    def check(self, cine: Cine) -> None:
        """Refuse what this cine cannot give."""
        if self.dicom_seg and cine.source is None:
            raise CineError("DICOM SEG refers to its source images. Give the study as DICOM, or leave that export out.")


def check_destination(folder: Path, exports: Exports, *, overwrite: bool) -> list[Path]:
    """Give the earlier results that writing would replace, and refuse them without `overwrite`."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise CineError("The output is a file. Give a folder.")
    earlier = [folder / name for name in (*_DERIVED, *[LABELS] * exports.labels) if os.path.lexists(folder / name)]
    if earlier and not overwrite:
        raise CineError(
            f"The output folder already holds {earlier[0].name}. Choose another folder, or add --overwrite."
        )
    return earlier


def write_results(
    folder: Path,
    segmentation: Segmentation,
    measurements: Measurements,
    *,
    image: Cine | None = None,
    exports: Exports = Exports(),
    overwrite: bool = False,
    progress: Progress = silent,
) -> None:
    """Write the labels, the numbers and any further exports. Other files in the folder stay as they are.

    `measurements.json` is the first to go and the last to arrive: a folder that holds it is complete.
    """
    earlier = check_destination(folder, exports, overwrite=overwrite)
    exports.check(segmentation.labels)
    with _staging(folder) as staging:
        progress(0, "Writing")
        if exports.labels:
            write_nifti(segmentation.labels, staging / LABELS)
        columns = [range(len(segmentation.labels.voxels)), *(curve.tolist() for curve in measurements.curves.values())]
        write_table(staging / "volumes.csv", ["frame", *measurements.curves], zip(*columns, strict=True))
        (staging / MEASUREMENTS).write_text(json.dumps(measurements.to_json(), indent=2, allow_nan=False) + "\n")
        if exports.report:
            write_report(staging / "report.html", segmentation, measurements, image)
        if exports.meshes:
            write_meshes(segmentation.labels, staging / "meshes", span(progress, 0.3, 0.6))
        if exports.dicom_seg:
            from cardiac_cine.writing.dicom_seg import write_dicom_seg  # noqa: PLC0415 - highdicom is slow to import

            write_dicom_seg(segmentation, staging / "dicom-seg", span(progress, 0.6, 1))
        progress(1, "Written")
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(folder)
            return
        for path in earlier:
            path.rename(staging.parent / path.name)
        for path in sorted(staging.iterdir(), key=lambda path: path.name == MEASUREMENTS):
            path.rename(folder / path.name)


def write_report(path: Path, segmentation: Segmentation, measurements: Measurements, image: Cine | None) -> None:
    """Write the report alone."""
    from cardiac_cine.report.page import report_page  # noqa: PLC0415 - Pillow is slow to import

    page = report_page(segmentation, measurements, image)
    try:
        path.write_bytes(page)
    except OSError as error:
        raise CineError(f"The report cannot be written ({error.strerror}). Choose another place.") from error


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Give an empty folder on the same disk as `folder`, and remove whatever is left of it."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        hidden = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=nearest))
        try:
            (hidden / "new").mkdir()
            yield hidden / "new"
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    except OSError as error:
        raise CineError(f"The results cannot be written ({error.strerror}). Choose another folder.") from error
