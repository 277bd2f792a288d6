"""Write a result folder, without ever losing something of the user's."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cardiac_cine.cine import Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.indicators import indicators
from cardiac_cine.measuring.names import MODEL_PREFIX
from cardiac_cine.measuring.summary import with_heart, with_strain
from cardiac_cine.parallel import side_by_side
from cardiac_cine.progress import Progress, silent
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.writing import folder as files
from cardiac_cine.writing.exports import Exports, export_of, write_exports
from cardiac_cine.writing.file_names import (
    DICOM_SEG,
    DICOM_SR,
    HINGES,
    LABEL_FILES,
    LABELS,
    MEASUREMENTS,
    MESHES,
    MOVIE,
    PREVIEW,
    RECORD,
    REPORT,
    STRAIN,
    VIEW_FILES,
    VOLUMES,
    label_files_in,
    labels_checksum,
    labels_name,
)
from cardiac_cine.writing.folder import read_json, write_json
from cardiac_cine.writing.hinges import write_hinges
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import Record, Verdict
from cardiac_cine.writing.tables import write_table
from cardiac_cine.writing.view_record import ViewRecord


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
    known_labels
        The `labels_checksum` of label files whose every edit the result holds. They may be replaced.
    """

    overwrite: bool = False
    update: bool = False
    discard_edits: bool = False
    known_labels: str | None = None


class EditedLabelsError(CineError):
    """Writing would replace labels that may hold somebody's work."""


def check_destination(
    folder: Path, earlier: Record, exports: Exports, permission: Permission, *, writes_labels: bool
) -> set[str]:
    """Refuse whatever `permission` does not cover, and name the files that are ours to replace, but for the labels."""
    files.check_is_folder(folder)
    with files.refusing_write_errors():
        ours = files.unchanged(folder, earlier.files)
        if MEASUREMENTS in earlier.files and (folder / MEASUREMENTS).is_file() and not read_json(folder / MEASUREMENTS):
            ours.add(MEASUREMENTS)  # damaged, as by a power cut
        replaces_labels = writes_labels and bool(label_files_in(folder))
        if (ours or replaces_labels) and not (permission.overwrite or permission.update):
            raise CineError("The output folder already holds a result. Choose another folder, or add --overwrite.")
        may_lose_edits = replaces_labels and not permission.discard_edits and earlier.may_hold_edits(folder)
        if may_lose_edits and labels_checksum(folder) != permission.known_labels:
            raise EditedLabelsError(
                "The output folder holds labels that were edited. Choose another folder, or replace them with "
                "--discard-edits."
            )
    _in_the_way(folder, sorted(exports.names - {MESHES, DICOM_SEG, STRAIN}), ours, earlier, permission)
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
    measurements: Measurements,
    *,
    exports: Exports = Exports(),
    permission: Permission = Permission(),
    record: Record | None = None,
    kept: Collection[View] = (),
    verdict: Verdict = "",
    progress: Progress = silent,
) -> Measurements:
    """Write a measured result: its labels, its numbers and any further exports.

    Parameters
    ----------
    record
        What is known of the study.
    kept
        The views whose label files stay as they are, or absent. `record` must describe those in the folder.
    verdict
        A reviewer's new decision on these labels.

    Returns
    -------
    The measurements as they were written: with the strain and the fitted heart, if an export needed them, and a
    warning for each export that failed.
    """
    result, record = measurements.result, record or Record()
    files.check_is_folder(folder)
    with files.staging(folder) as staged:
        progress(0, "Writing")
        earlier = Record.of(folder)
        record, outdated = _stage_labels(result, record, kept, folder, staged)
        writes_labels = bool(outdated or label_files_in(staged))
        check_destination(folder, earlier, exports, permission, writes_labels=writes_labels)
        wanted = exports.names | ({export_of(name) for name in earlier.files} if permission.update else set())
        if wanted & {STRAIN, REPORT}:
            measurements = with_strain(measurements)
        if wanted & {MESHES, REPORT}:
            measurements = with_heart(measurements)
        _write_numbers(staged, measurements)

        reused = _still_right(folder, earlier, record, staged) if permission.update else set()
        if failures := write_exports(staged, wanted - reused, measurements, record.name, PREVIEW in wanted, progress):
            measurements = replace(measurements, warnings=measurements.warnings + failures)
            write_json(staged / MEASUREMENTS, measurements.to_json())
        new = {name: value for name, value in files.checksums(staged).items() if name not in LABEL_FILES}
        stays = {name: value for name, value in earlier.files.items() if export_of(name) in reused}
        replace(
            record,
            origin=record.origin and record.origin.seen_from(folder),
            files=dict(sorted((stays | new).items())),
            verdict=verdict or record.verdict,
            indicators=indicators(result.first) if PREVIEW in wanted else {},
        ).save(staged)
        progress(1, "Written")

        # The user may have saved an edit meanwhile.
        ours = check_destination(folder, earlier, exports, permission, writes_labels=writes_labels)
        users = _in_the_way(folder, new, ours, earlier, permission)
        _move_in(staged, folder, result, new, remove=(ours - set(stays)) | outdated, keep_aside=users)
    return measurements


def _stage_labels(
    result: ExaminationResult, record: Record, kept: Collection[View], folder: Path, staged: Path
) -> tuple[Record, set[str]]:
    """Write the views that are not kept. Give the record of all, and the folder's label files that none needs."""
    existing, kept_files = label_files_in(folder), set(map(labels_name, kept))
    views = {name: view for name, view in record.views.items() if name in kept_files}
    needed = kept_files.intersection(existing)
    for view in [view for view in result.views if view.view not in kept]:
        needed.add(name := labels_name(view.view))
        views[name], _ = side_by_side(
            partial(ViewRecord.of, view), partial(write_nifti, _with_images_times(view), staged / name)
        )
    views = {name: views[name] for name in VIEW_FILES if name in views}
    stored = [view for view in result.views if labels_name(view.view) in needed]
    if any(view.hinges for view in stored) or (HINGES in existing and (kept_files & needed) - {LABELS}):
        needed.add(HINGES)
        write_hinges(stored, kept, folder, staged)
    # What the caller read may have been edited again since. That must not pass for measured.
    is_as_read = not kept or record.labels_file == labels_checksum(folder)
    places = [staged / name if (staged / name).exists() else folder / name for name in LABEL_FILES if name in needed]
    checksum = " ".join(map(files.checksum, places)) if is_as_read else record.labels_file
    return replace(record, views=views).after_measuring(result, checksum), set(existing) - needed


def _with_images_times(view: Segmentation) -> Cine:
    """Give a view's labels without the times that came from the user's heart rate, which they may yet change."""
    if view.image is None or view.image.times_ms:
        return view.labels
    return replace(view.labels, times_ms=None, cycle_ms=view.image.cycle_ms)


def _move_in(
    staged: Path, folder: Path, result: ExaminationResult, new: Collection[str], remove: set[str], keep_aside: list[str]
) -> None:
    """Move the staged files in, in an order that leaves the folder true wherever a kill may stop it.

    A label file that differs from the record counts as edited, and one that is missing is made again. So a view with
    the user's work replaces its file at once, before the record. Any other view's old file is removed before the
    record, and its new one comes after. `measurements.json` goes first and comes last: it marks a complete folder.
    """
    staged_views = {name: view for view in result.views if (staged / (name := labels_name(view.view))).exists()}
    early = [name for name, view in staged_views.items() if view.is_users_work]
    late = [name for name in staged_views if name not in early]
    early += [HINGES] if (staged / HINGES).exists() else []
    files.move_in(
        staged,
        folder,
        [*early, RECORD, *late, *sorted(new, key=lambda name: name == MEASUREMENTS)],
        remove=sorted({*remove, *late}, key=lambda name: (name != MEASUREMENTS, name == HINGES)),
        keep_aside=keep_aside,
    )


def withdraw_numbers(folder: Path) -> None:
    """Mark a result as unfinished, by removing its `measurements.json`. The labels and the record stay."""
    record = Record.of(folder)
    if files.checksum(folder / MEASUREMENTS) == record.files.get(MEASUREMENTS):
        with files.staging(folder) as staged:
            record.save(staged)
            files.move_in(staged, folder, [RECORD])
            (folder / MEASUREMENTS).unlink()


def _still_right(folder: Path, earlier: Record, record: Record, staged: Path) -> set[str]:
    """Name the earlier exports that are all there, and that would come out the same for the staged numbers."""
    if record.labels_digest != earlier.labels_digest:
        return set()
    same_numbers = files.checksum(staged / MEASUREMENTS) == earlier.files.get(MEASUREMENTS)
    unaffected = {REPORT, MOVIE, PREVIEW, STRAIN, DICOM_SR} if same_numbers and record.name == earlier.name else set()
    if _of_the_meshes(staged) == _of_the_meshes(folder):
        unaffected.add(MESHES)
    if record.all_choices.heart_rate_bpm == earlier.all_choices.heart_rate_bpm:  # which may give the frames' times
        unaffected.add(DICOM_SEG)
    incomplete = {export_of(name) for name in earlier.files if not (folder / name).exists()}
    return (unaffected & set(map(export_of, earlier.files))) - incomplete


def _of_the_meshes(folder: Path) -> dict[str, object]:
    """Give those of a folder's numbers that change with its meshes, even if the labels stay."""
    numbers = read_json(folder / MEASUREMENTS)
    keys = [key for key in numbers if key.startswith(MODEL_PREFIX) and not key.endswith("_per_m2")]
    return {key: numbers.get(key) for key in (*keys, "breath_holds", "heart_rate_bpm")}


def _write_numbers(folder: Path, measurements: Measurements) -> None:
    frames = range(len(measurements.result.labels.voxels))
    columns = [frames, *(curve.tolist() for curve in measurements.curves.values())]
    write_table(folder / VOLUMES, ["frame", *measurements.curves], zip(*columns, strict=True))
    write_json(folder / MEASUREMENTS, measurements.to_json())
