"""Write a result folder, without ever losing something of the user's."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from cardiac_cine import __version__
from cardiac_cine.cine import Cine, Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.indicators import indicators
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.writing import folder as files
from cardiac_cine.writing.meshes import write_meshes
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import (
    DICOM_SEG,
    LABELS,
    MEASUREMENTS,
    MESHES,
    PREVIEW,
    RECORD,
    REPORT,
    VOLUMES,
    Record,
    Verdict,
    read_json,
    write_json,
)
from cardiac_cine.writing.tables import write_table
from cardiac_cine.writing.unrecorded import record_of

_EXPORT_NAMES = {"report": REPORT, "meshes": MESHES, "dicom_seg": DICOM_SEG, "preview": PREVIEW}
"""The file or subfolder of each optional export."""


@dataclass(frozen=True)
class Exports:
    """What to write beside the measurements. `preview` is the picture that a cohort's review page shows."""

    labels: bool = True
    report: bool = False
    meshes: bool = False
    dicom_seg: bool = False
    preview: bool = False

    @property
    def names(self) -> set[str]:
        """The files and subfolders that a folder with these exports holds, but for the labels."""
        return {MEASUREMENTS, VOLUMES} | {name for key, name in _EXPORT_NAMES.items() if getattr(self, key)}

    def check(self, cine: Cine) -> None:
        """Refuse what this cine cannot give."""
        if self.dicom_seg and cine.source is None:
            raise CineError("DICOM SEG refers to its source images. Give the study as DICOM, or leave that export out.")


@dataclass(frozen=True)
class Permission:
    """What may happen to a folder's earlier content. By default, nothing.

    Attributes
    ----------
    overwrite
        This program's earlier files are replaced or removed. A file of the user's that is in the way is renamed.
    update
        This program's earlier files are brought up to date, its further exports included. One that the user changed
        is renamed first.
    discard_edits
        Labels are replaced even if they were edited.
    """

    overwrite: bool = False
    update: bool = False
    discard_edits: bool = False


class EditedLabelsError(CineError):
    """Writing would replace labels that may hold somebody's work."""


def check_destination(folder: Path, earlier: Record, exports: Exports, permission: Permission) -> set[str]:
    """Refuse whatever `permission` does not cover, and name the files that are ours to replace, but for the labels."""
    files.check_is_folder(folder)
    with files.refusing_write_errors():
        ours = files.unchanged(folder, earlier.files)
        if MEASUREMENTS in earlier.files and (folder / MEASUREMENTS).is_file() and not read_json(folder / MEASUREMENTS):
            ours.add(MEASUREMENTS)  # damaged, as by a power cut
        replaces_labels = exports.labels and os.path.lexists(folder / LABELS)
        if (ours or replaces_labels) and not (permission.overwrite or permission.update):
            raise CineError("The output folder already holds a result. Choose another folder, or add --overwrite.")
        if replaces_labels and not permission.discard_edits and earlier.guards_labels(folder):
            raise EditedLabelsError(
                "The output folder holds labels that were edited. Choose another folder, or replace them with "
                "--discard-edits."
            )
    _in_the_way(folder, sorted(exports.names - {MESHES, DICOM_SEG}), ours, earlier, permission)
    return ours


def _in_the_way(
    folder: Path, names: Collection[str], ours: set[str], earlier: Record, permission: Permission
) -> list[str]:
    """Give the user's files among `names`, which must be renamed. Refuse those that `permission` does not cover."""
    never_ours = [name for name in names if not (permission.update and name in earlier.files)]
    files.users_files(folder, never_ours, ours, overwrite=permission.overwrite)
    return files.users_files(folder, names, ours, overwrite=True)


def write_results(
    folder: Path,
    segmentation: Segmentation,
    measurements: Measurements,
    *,
    image: Cine | None = None,
    exports: Exports = Exports(),
    permission: Permission = Permission(),
    record: Record | None = None,
    verdict: Verdict = "",
    progress: Progress = silent,
) -> None:
    """Write the labels, the numbers and any further exports.

    `measurements.json` is the first to go and the last to arrive, so a folder that holds it is complete.

    Parameters
    ----------
    record
        What is known of the study. Where the labels are not written, it must describe those in the folder.
    verdict
        A reviewer's new decision on these labels.
    """
    files.clear_unfinished(folder)
    earlier, record = record_of(folder), record or Record()
    ours = check_destination(folder, earlier, exports, permission)
    wanted = exports.names | ({_export_of(name) for name in earlier.files} if permission.update else set())
    with files.staging(folder) as staged:
        progress(0, "Writing")
        if exports.labels:
            write_nifti(segmentation.labels, staged / LABELS)
            record = record.describing(segmentation, files.checksum(staged / LABELS))
        sex = {key: value for key, value in record.subject.items() if key == "sex"}
        measurements = replace(measurements, provenance=measurements.provenance | sex)
        _write_numbers(staged, measurements, len(segmentation.labels.voxels))

        reused = _still_right(folder, earlier, record, staged) if permission.update else set()
        _write_exports(staged, wanted - reused, segmentation, measurements, image, record.name, progress)
        new = files.checksums(staged)
        kept = {name: value for name, value in earlier.files.items() if _export_of(name) in reused}
        replace(
            record,
            origin=record.origin and record.origin.seen_from(folder),
            files=dict(sorted((kept | {name: new[name] for name in new if name != LABELS}).items())),
            verdict=verdict or record.verdict,
            indicators=indicators(segmentation, measurements, image) if PREVIEW in wanted else {},
            version=__version__ if exports.labels else record.version,
        ).save(staged)
        progress(1, "Written")

        ours = check_destination(folder, earlier, exports, permission)  # the user may have saved an edit meanwhile
        files.move_in(
            staged,
            folder,
            [RECORD, *sorted(new, key=lambda name: name == MEASUREMENTS)],
            remove=sorted(ours - set(kept), key=lambda name: name != MEASUREMENTS),
            keep_aside=_in_the_way(folder, new, {*ours, LABELS}, earlier, permission),
        )


def withdraw_numbers(folder: Path) -> None:
    """Mark a result as unfinished, by removing its `measurements.json`. The labels and the record stay."""
    record = record_of(folder)
    if files.checksum(folder / MEASUREMENTS) == record.files.get(MEASUREMENTS):
        with files.staging(folder) as staged:
            record.save(staged)
            files.move_in(staged, folder, [RECORD])
            (folder / MEASUREMENTS).unlink()


def write_report(
    path: Path, segmentation: Segmentation, measurements: Measurements, image: Cine | None, name: str
) -> None:
    """Write the report alone. `name` is the study's."""
    from cardiac_cine.report.page import report_page  # noqa: PLC0415 - Pillow is slow to import

    page = report_page(segmentation, measurements, image, name)
    with files.refusing_write_errors():
        path.write_bytes(page)


def _still_right(folder: Path, earlier: Record, record: Record, staged: Path) -> set[str]:
    """Name the earlier exports that are all there, and that would come out the same for the staged numbers."""
    if record.labels_digest != earlier.labels_digest:
        return set()
    same_numbers = files.checksum(staged / MEASUREMENTS) == earlier.files.get(MEASUREMENTS)
    unaffected = {MESHES, DICOM_SEG} | ({REPORT, PREVIEW} if same_numbers and record.name == earlier.name else set())
    incomplete = {_export_of(name) for name in earlier.files if not (folder / name).exists()}
    return (unaffected & set(map(_export_of, earlier.files))) - incomplete


def _export_of(name: str) -> str:
    """Give the export that a file belongs to: its subfolder, or else the file itself."""
    return name.partition("/")[0]


def _write_numbers(folder: Path, measurements: Measurements, frames: int) -> None:
    columns = [range(frames), *(curve.tolist() for curve in measurements.curves.values())]
    write_table(folder / VOLUMES, ["frame", *measurements.curves], zip(*columns, strict=True))
    write_json(folder / MEASUREMENTS, measurements.to_json())


def _write_exports(
    folder: Path,
    wanted: set[str],
    segmentation: Segmentation,
    measurements: Measurements,
    image: Cine | None,
    name: str,
    progress: Progress,
) -> None:
    Exports(dicom_seg=DICOM_SEG in wanted).check(segmentation.labels)
    if PREVIEW in wanted:
        from cardiac_cine.report.pictures import preview  # noqa: PLC0415 - Pillow is slow to import

        (folder / PREVIEW).write_bytes(preview(segmentation, measurements, image))
    if REPORT in wanted:
        write_report(folder / REPORT, segmentation, measurements, image, name)
    if MESHES in wanted:
        write_meshes(segmentation.labels, folder / MESHES, span(progress, 0.3, 0.6))
    if DICOM_SEG in wanted:
        from cardiac_cine.writing.dicom_seg import write_dicom_seg  # noqa: PLC0415 - highdicom is slow to import

        write_dicom_seg(segmentation, folder / DICOM_SEG, span(progress, 0.6, 1))
