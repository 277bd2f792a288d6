"""Result folders in the scene: open one with its study, and write one from a segmentation sequence."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.cine import Examination, View
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_examination
from cardiac_cine.scene import examinations, images, memory, nodes, records, segments
from cardiac_cine.scene.adding import add_result
from cardiac_cine.scene.fitting import with_fitted
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.packages import installing_packages
from cardiac_cine.scene.result import Result
from cardiac_cine.workflow.cohort_tables import refresh_cohort_of
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.workflow.stored import ADDED_SEGMENTS, has_images, is_result, read_result, read_study_of
from cardiac_cine.writing.exports import Exports, check_exports, write_movie, write_report
from cardiac_cine.writing.file_names import LABELS, labels_checksum
from cardiac_cine.writing.origin import Origin
from cardiac_cine.writing.record import Record, Verdict
from cardiac_cine.writing.results import Permission, write_results
from cardiac_cine.writing.view_record import result_digest


@installing_packages
def open_result(
    folder: Path,
    study: Path | None = None,
    series: str | None = None,
    *,
    look_in: Iterable[Path] = (),
    read_ahead: tuple[Examination, Path] | None = None,
    progress: Progress = silent,
) -> Node:
    """Load a result folder and its study, and give the segmentation sequence.

    Parameters
    ----------
    study, series
        The study's images. By default they are looked for where they were, and then in the folders `look_in`.
    read_ahead
        What `read_study_of` gives for this folder, if that is at hand.
    """
    if not is_result(folder):
        raise CineError(f"The folder holds no result. Choose one that has {LABELS} and its measurements.")
    record = Record.of(folder)
    series = (series if study else None) or (record.origin.series if record.origin else None)
    if study is None:
        examination, study = read_ahead or read_study_of(folder, record, look_in=look_in, progress=progress)
    else:
        examination = read_examination(study, series=series, view=record.lone_view, progress=progress)
        if not has_images(record, examination.main):
            raise CineError("These are not the images that the result was made from. Choose its own study.")
    last_measured = record.labels_digest  # another program may have changed the labels since
    found, record = read_result(folder, record, examination)
    if lost := [view.view.words for view in found.views if view.image is None]:
        raise CineError(f"The study lacks the {lost[0]} cine that the result was made from. Choose the whole study.")
    with nodes.all_or_nothing():
        image = examinations.add_study(
            examination, record.name or impersonal_name(folder, examination.main), study, series
        )
        members = list(zip(examination.all, examinations.cines_with(image), strict=True))
        sequence = add_result(found, found.first.label_set.name.capitalize(), members)
        nodes.store(sequence, "Choices", record.all_choices.to_json())
        nodes.store(sequence, "Subject", record.subject)
        is_whole = all(warning.code != ADDED_SEGMENTS for view in found.views for warning in view.warnings)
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
    saved_choices = (Record.of(folder) if folder else Record()).all_choices
    return (
        result_digest(result.examination()) != nodes.stored(result.views[0].sequence, "Saved")
        or result.choices != saved_choices
    )


def save(result: Result, verdict: Verdict = "", *, discard_edits: bool = False, progress: Progress = silent) -> None:
    """Write a result back to the folder that its study was opened from, with the exports that are there."""
    if (folder := folder_of(result)) is None:
        raise CineError("This result was not opened from a folder. Export it.")
    earlier, result = Record.of(folder), result.views[0]
    if earlier.label_set and earlier.label_set.is_anatomy != result.label_set.is_anatomy:
        raise CineError(
            f"The folder holds the {earlier.label_set.name}, and this result does not. Export it to another."
        )
    if not np.allclose(images.to_world(result.image), np.eye(4)):
        raise CineError("The cine lies under a transform, so the labels would no longer fit its files. Remove that.")
    permission = Permission(overwrite=True, update=True, discard_edits=discard_edits)
    # A second segmentation that the user chose in place of the first is their work too, and no rerun may replace it.
    is_second = not nodes.stored(result.sequence, "Opened")
    if is_second:
        kept = earlier.all_choices.without_frames()
        nodes.store(result.sequence, "Choices", kept.to_json() | result.choices.to_json())
    export(result, folder, Exports(), permission, verdict=verdict, as_edited=is_second, progress=progress)
    nodes.store(result.sequence, "Saved", Record.of(folder).labels_digest)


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
    found, earlier, labels_file = result.examination(), Record.of(folder), labels_checksum(folder)
    known = _label_files(result.sequence).get(labels_file)
    is_same_study = folder == folder_of(result) or (earlier.origin and has_images(earlier, result.cine))
    record = _record_for(result, earlier if is_same_study else Record())
    if as_edited:
        found = replace(found, views=tuple(replace(view, edited=True) for view in found.views))
    if is_unchanged := bool(permission.update and known and known["digest"] == result_digest(found)):
        record = record.after_measuring(found, labels_file)
    else:  # the files will hold our own label values, whatever those of the files that were read
        views = (replace(view, provenance=replace(view.provenance, labels={})) for view in found.views)
        found = replace(found, views=tuple(views))
    measurements = measure(found, record.all_choices)
    written = write_results(
        folder,
        with_fitted(result, measurements) if exports.meshes or exports.report else measurements,
        exports=exports,
        permission=replace(permission, known_labels=labels_file if known and known["is_whole"] else None),
        record=record if known else replace(record, fingerprint=""),
        kept=list(View) if is_unchanged else (),
        verdict=verdict,
        progress=progress,
    )
    if not is_unchanged:
        _note_label_file(result.sequence, Record.of(folder), is_whole=True)
    refresh_cohort_of(folder)
    check_exports(written)


@installing_packages
def save_report(result: Result, path: Path) -> None:
    """Measure the labels as they are now, and write the report alone."""
    write_report(
        path, with_fitted(result, measure(result.examination(), result.choices)), records.name_of(result.image)
    )


def save_movie(result: Result, path: Path) -> None:
    """Write the movie alone, of the labels as they are now."""
    write_movie(path, measure(result.examination(), result.choices))


def close(result: Result) -> None:
    """Take a saved result and its study out of the scene, unless they hold further work that was not saved."""
    sequences = [one for browser in examinations.browsers_with(result.image) for one in nodes.sequences_of(browser)]
    segmentations = [one for one in sequences if one.GetDataNodeClassName() == "vtkMRMLSegmentationNode"]
    has_more = len(segmentations) != len(result.views) or any(view.has_added_segments for view in result.views)
    if not (has_more or has_unsaved_changes(result)):
        frames = [frame for one in segmentations for frame in nodes.frames_of(one)]
        nodes.remove_sequences(sequences)
        for frame in frames:
            segments.drop_labelmaps(frame)


def _record_for(result: Result, earlier: Record) -> Record:
    """Add to a folder's record what the scene knows of the study."""
    study = records.study_record(result.image) or {}
    subject = earlier.subject or nodes.stored(result.sequence, "Subject") or {}
    from_table = asdict(Record(subject=subject).all_choices)
    choices = {key: value for key, value in result.choices.to_json().items() if value != from_table[key]}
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
