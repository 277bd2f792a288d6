"""The optional files of a result folder: which there are, and how each is written."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.summary import with_heart, with_strain
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.progress import Progress
from cardiac_cine.writing import folder as files
from cardiac_cine.writing.file_names import (
    DICOM_SEG,
    DICOM_SR,
    MEASUREMENTS,
    MESHES,
    MOVIE,
    PREVIEW,
    REPORT,
    STRAIN,
    VOLUMES,
)

_EXPORT_NAMES = {
    "preview": PREVIEW,
    "report": REPORT,
    "movie": MOVIE,
    "strain": STRAIN,
    "meshes": MESHES,
    "dicom_seg": DICOM_SEG,
    "dicom_sr": DICOM_SR,
}
"""The file or subfolder of each optional export, in the order in which they are written."""
_FAILED_EXPORT = "export"
"""The code of the warning that one could not be written."""


@dataclass(frozen=True)
class Exports:
    """What to write beside the measurements. `preview` is the picture that a cohort's review page shows."""

    report: bool = False
    meshes: bool = False
    dicom_seg: bool = False
    preview: bool = False
    strain: bool = False
    dicom_sr: bool = False
    movie: bool = False

    @property
    def names(self) -> set[str]:
        """The files and subfolders that a folder with these exports holds, but for the labels."""
        return {MEASUREMENTS, VOLUMES} | {name for key, name in _EXPORT_NAMES.items() if getattr(self, key)}

    def check(self, cine: Cine) -> None:
        """Refuse what this cine cannot give."""
        if (self.dicom_seg or self.dicom_sr) and cine.source is None:
            kind = "SEG" if self.dicom_seg else "SR"
            raise CineError(
                f"DICOM {kind} refers to its source images. Give the study as DICOM, or leave that export out."
            )


def export_of(name: str) -> str:
    """Give the export that a file belongs to: its subfolder, or else the file itself."""
    return name.partition("/")[0]


def write_exports(
    folder: Path, wanted: set[str], measurements: Measurements, name: str, in_cohort: bool, progress: Progress
) -> list[QualityWarning]:
    """Write each export, and give a warning for each that fails. That never costs the other results."""
    failures, names = [], [export for export in _EXPORT_NAMES.values() if export in wanted]
    for done, export in enumerate(names):
        progress(done / len(names), f"Writing {export}")
        try:
            _write_export(folder / export, measurements, name, in_cohort)
        except (OSError, MemoryError, MissingPackageError, files.DiskFullError):
            raise
        except Exception as error:  # noqa: BLE001 - odd values in a source can make a library raise nearly anything
            # Only our own messages are sure to hold no patient identifier.
            cause = error if isinstance(error, CineError) else f"Please report this {type(error).__name__}."
            failures.append(QualityWarning(_FAILED_EXPORT, f"{export} was not written. {cause}"))
            if (folder / export).is_dir():
                shutil.rmtree(folder / export)
            (folder / export).unlink(missing_ok=True)
    return failures


def check_exports(written: Measurements) -> None:
    """Raise an error if an export was not written, so that a user or a script notices."""
    if failures := [warning.message for warning in written.warnings if warning.code == _FAILED_EXPORT]:
        raise CineError(" ".join([*failures, "All other results were written."]))


def write_report(path: Path, measurements: Measurements, name: str, *, in_cohort: bool = False) -> None:
    """Write the report alone. `name` is the study's. One `in_cohort` links to the review page in the folder above."""
    from cardiac_cine.report.page import report_page

    page = report_page(with_heart(with_strain(measurements)), name, in_cohort=in_cohort)
    with files.refusing_write_errors():
        path.write_bytes(page)


def write_movie(path: Path, measurements: Measurements) -> None:
    """Write the beating views with their contours, as a GIF."""
    from cardiac_cine.report.movie import movie

    content = movie(measurements)
    with files.refusing_write_errors():
        path.write_bytes(content)


def _write_export(path: Path, measurements: Measurements, name: str, in_cohort: bool) -> None:
    """Write one export. Each imports its own libraries, which are slow to load."""
    result = measurements.result
    if path.name == PREVIEW:
        from cardiac_cine.report.preview import preview

        path.write_bytes(preview(measurements.measured_views))
    elif path.name == REPORT:
        write_report(path, measurements, name, in_cohort=in_cohort)
    elif path.name == MOVIE:
        write_movie(path, measurements)
    elif path.name == STRAIN and measurements.strain:
        from cardiac_cine.writing.strain import write_strain

        write_strain(measurements.strain, path)
    elif path.name == MESHES:
        from cardiac_cine.writing.meshes import write_meshes

        write_meshes(measurements, path)
    elif path.name == DICOM_SEG:
        from cardiac_cine.writing.dicom.seg import write_dicom_seg

        Exports(dicom_seg=True).check(result.labels)
        write_dicom_seg(result, path)
    elif path.name == DICOM_SR:
        from cardiac_cine.writing.dicom.sr import write_dicom_sr

        Exports(dicom_sr=True).check(result.labels)
        write_dicom_sr(measurements, path)
