"""Result folders in the scene: open one with its study, and write one from a segmentation sequence."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_examination
from cardiac_cine.scene import examinations, images, memory, nodes, records
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.packages import installing_packages
from cardiac_cine.scene.result import Result, add_result
from cardiac_cine.workflow.cohort import refresh_cohort_of
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.workflow.stored import ADDED_SEGMENTS, has_images, is_result, read_result, read_study_of
from cardiac_cine.workflow.study import choices_in, given, of_patient
from cardiac_cine.writing.origin import Origin
from cardiac_cine.writing.record import LABELS, Record, Verdict, labels_checksum, result_digest
from cardiac_cine.writing.results import Exports, Permission, check_exports, write_report, write_results
from cardiac_cine.writing.unrecorded import record_of


@installing_packages
def open_result(
    folder: Path,
    study: Path | None = None,
    series: str | None = None,
    *,
    look_in: Iterable[Path] = (),
    progress: Progress = silent,
) -> Node:
    """Load a result folder and its study, and give the segmentation sequence.

    Parameters
    ----------
    study, series
        The study's images. By default they are looked for where they were, and then in the folders `look_in`.
    """
    if not is_result(folder):
        raise CineError(f"The folder holds no result. Choose one that has {LABELS} and its measurements.")
    record = record_of(folder)
    if study is None:
        examination, origin = read_study_of(folder, record, look_in=look_in, progress=progress)
    else:
        series = series or (record.origin.series if record.origin else None)
        examination = read_examination(study, series=series, progress=progress)
        origin = Origin.of(study, series, examination.main)
        if not has_images(record, examination.main):
            raise CineError("These are not the images that the result was made from. Choose its own study.")
    last_measured = record.labels_digest  # another program may have changed the labels since
    segmentation, record = read_result(folder, record, examination)
    if lost := [view.view.words for view in segmentation.views if view.image is None]:
        raise CineError(f"The study lacks the {lost[0]} cine that the result was made from. Choose the whole study.")
    with nodes.all_or_nothing():
        image = examinations.add_examination(
            examination, record.name or impersonal_name(folder, examination.main), origin
        )
        members = list(zip(examination.all, examinations.cines_with(image), strict=True))
        sequence = add_result(segmentation, segmentation.label_set.name.capitalize(), members)
        nodes.store(sequence, "Choices", given(choices_in(record)))
        nodes.store(sequence, "Subject", record.subject)
        is_whole = all(warning.code != ADDED_SEGMENTS for warning in segmentation.warnings)
        _note_label_file(sequence, record, is_whole=is_whole)
        nodes.store(sequence, "Saved", last_measured)
        nodes.store(sequence, "Opened", True)
        memory.remember(image, "folder", folder)
    return sequence


def folder_of(result: Result) -> Path | None:
    """Give the result folder that a result's study was opened from, if any."""
    return memory.recall(examinations.cines_with(result.image)[0], "folder")


def has_unsaved_changes(result: Result) -> bool:
    """Tell whether a result's labels or choices differ from those that its folder's numbers are for."""
    folder = folder_of(result)
    saved_choices = choices_in(record_of(folder) if folder else Record())
    return (
        result_digest(result.segmentation()) != nodes.stored(result.views[0].sequence, "Saved")
        or result.choices != saved_choices
    )


def save(result: Result, verdict: Verdict = "", *, discard_edits: bool = False, progress: Progress = silent) -> None:
    """Write a result back to the folder that its study was opened from, with the exports that are there."""
    if (folder := folder_of(result)) is None:
        raise CineError("This result was not opened from a folder. Export it.")
    earlier, result = record_of(folder), result.views[0]
    if earlier.label_set not in ("", result.label_set.name):
        raise CineError(f"The folder holds the {earlier.label_set}, and this result does not. Export it to another.")
    if not np.allclose(images.to_world(result.image), np.eye(4)):
        raise CineError("The cine lies under a transform, so the labels would no longer fit its files. Remove that.")
    permission = Permission(overwrite=True, update=True, discard_edits=discard_edits)
    # A second segmentation that the user chose in place of the first is their work too, and no rerun may replace it.
    is_second = not nodes.stored(result.sequence, "Opened")
    if is_second:
        nodes.store(result.sequence, "Choices", of_patient(given(choices_in(earlier))) | given(result.choices))
    export(result, folder, Exports(), permission, verdict=verdict, as_edited=is_second, progress=progress)
    nodes.store(result.sequence, "Saved", record_of(folder).labels_digest)


@installing_packages
def export(
    result: Result,
    folder: Path,
    exports: Exports,
    permission: Permission,
    *,
    verdict: Verdict = "",
    as_edited: bool = False,
    progress: Progress = silent,
) -> None:
    """Measure the labels as they are now, write the same files as the command, and refresh a cohort's tables.

    Edited labels in the folder are replaced only if this result was read from them or wrote them, and so holds
    their edits; or if `permission` says so.
    """
    result = result.views[0]
    segmentation, earlier, labels_file = result.segmentation(), record_of(folder), labels_checksum(folder)
    known = _label_files(result.sequence).get(labels_file)
    is_same_study = folder == folder_of(result) or (earlier.origin and has_images(earlier, result.cine))
    record = _record_for(result, earlier if is_same_study else Record())
    if as_edited:
        segmentation = replace(segmentation, provenance=segmentation.provenance | {"edited": True})
    if permission.update and known and known["digest"] == result_digest(segmentation):
        exports, record = replace(exports, labels=False), record.describing(segmentation, labels_file)
    else:  # the file will hold our own label values, whatever those of the file that was read
        provenance = {key: value for key, value in segmentation.provenance.items() if key != "labels"}
        segmentation = replace(segmentation, provenance=provenance)
    written = write_results(
        folder,
        segmentation,
        measure(segmentation, choices_in(record)),
        exports=exports,
        permission=replace(permission, discard_edits=permission.discard_edits or bool(known and known["is_whole"])),
        record=record if known else replace(record, fingerprint=""),
        verdict=verdict,
        progress=progress,
    )
    if exports.labels:
        _note_label_file(result.sequence, record_of(folder), is_whole=True)
    refresh_cohort_of(folder)
    check_exports(written)


@installing_packages
def save_report(result: Result, path: Path) -> None:
    """Measure the labels as they are now, and write the report alone."""
    segmentation = result.segmentation()
    write_report(path, segmentation, measure(segmentation, result.choices), records.name_of(result.image))


def close(result: Result) -> None:
    """Take a saved result and its study out of the scene, unless they hold further work that was not saved."""
    sequences = [one for browser in examinations.browsers_with(result.image) for one in nodes.sequences_of(browser)]
    segmentations = [one for one in sequences if one.GetDataNodeClassName() == "vtkMRMLSegmentationNode"]
    if len(segmentations) == len(result.views) and not any(view.has_added_segments for view in result.views):
        nodes.remove_sequences(sequences)


def _record_for(result: Result, earlier: Record) -> Record:
    """Add to a folder's record what the scene knows of the study."""
    study = records.study_record(result.image) or {}
    subject = earlier.subject or nodes.stored(result.sequence, "Subject") or {}
    from_table = asdict(choices_in(Record(subject=subject)))
    choices = {key: value for key, value in given(result.choices).items() if value != from_table[key]}
    return replace(
        earlier,
        name=earlier.name or records.name_of(result.image),
        origin=Origin(**study["origin"]) if study.get("origin") else earlier.origin,
        subject=subject,
        choices=choices,
        version=__version__,
    )


def _label_files(sequence: Node) -> dict[str, dict[str, object]]:
    """Give the label files that a result was read from or wrote, by checksum."""
    return nodes.stored(sequence, "LabelFiles") or {}


def _note_label_file(sequence: Node, record: Record, *, is_whole: bool) -> None:
    """Note a label file, the digest of its voxels, and whether the result holds every one of its labels."""
    noted = {record.labels_file: {"digest": record.labels_digest, "is_whole": is_whole}}
    nodes.store(sequence, "LabelFiles", _label_files(sequence) | noted)
