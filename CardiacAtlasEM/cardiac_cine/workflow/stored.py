"""Read a result folder back as the user has left it, and find its study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cardiac_cine.cine import CHAMBERS, Array, Cine, Examination
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.values import meaning_of, renumbered, values_in, whole_numbers
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_examination, read_labels
from cardiac_cine.reading.volumes import read_volume
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import VENTRICLES, LabelSet
from cardiac_cine.workflow.label_files import cine_under, on_image
from cardiac_cine.workflow.naming import studies_in
from cardiac_cine.workflow.other_formats import check_other_formats
from cardiac_cine.writing.file_names import MEASUREMENTS, RECORD, VIEW_FILES, label_files_in, labels_checksum
from cardiac_cine.writing.hinges import read_hinges
from cardiac_cine.writing.origin import array_digest, images_digest
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.view_record import ViewRecord, reconciled

ADDED_SEGMENTS = "added_segments"
"""The code of the warning that labels hold more than their label set's structures."""
_SFORM_ROWS = ("srow_x", "srow_y", "srow_z")


class StudyNotFoundError(CineError):
    """A result's images are not where they were. The user can say where they are now."""


def is_result(folder: Path) -> bool:
    """Tell whether a folder holds the labels of one result."""
    return bool(label_files_in(folder)) and any((folder / name).is_file() for name in (RECORD, MEASUREMENTS))


def read_result(folder: Path, record: Record, images: Examination | None) -> tuple[ExaminationResult, Record]:
    """Read a result's labels as they are now, with what their method knew of them.

    Returns
    -------
    The result, without the user's choices; and the record that fits it. A view whose cine is not among the `images`
    has no image.
    """
    check_other_formats(folder, record)
    first = next(iter(record.views), None)
    if not VIEW_FILES.keys() & label_files_in(folder) or (first and first not in label_files_in(folder)):
        raise CineError(f"The folder has lost its {first or 'labels'}. Run `batch`, or `segment --overwrite`, again.")
    views, record = read_views(folder, record, images.all if images else ())
    return record.result_of(views), record


def read_views(
    folder: Path, record: Record, cines: Sequence[Cine], expected: LabelSet = VENTRICLES
) -> tuple[list[Segmentation], Record]:
    """Read each label file that a folder still holds, on whichever of the `cines` it was made from.

    `expected` is the label set of labels that somebody else put there. Gives the views, and the record that fits them.
    """
    labels_file, views, records = labels_checksum(folder), [], dict(record.views)
    for name in [name for name in label_files_in(folder) if name in VIEW_FILES]:
        known = record.views.get(name)
        labels, image = _read_on_cine(folder / name, known, cines)
        own = known or ViewRecord(labels.view, _label_set_for(labels, record.label_set or expected))
        found, records[name] = _reconciled_file(folder, own, labels, image, is_ours=bool(known))
        views.append(found)
    record = replace(record, views={name: records[name] for name in VIEW_FILES if name in records})
    return views, record.after_measuring(record.result_of(views), labels_file)


def _read_on_cine(path: Path, known: ViewRecord | None, cines: Sequence[Cine]) -> tuple[Cine, Cine | None]:
    """Give a view's labels with the values that are stored, and their cine where it is at hand."""
    view, digest = VIEW_FILES[path.name], known.image_digest if known else ""
    if digest:
        cines = [cine for cine in cines if cine.voxels.shape[1] == 1 and images_digest(cine) == digest]
    labels = replace(_read_beside(path, cines[0] if cines else None), view=view)
    if view.is_long_axis:
        image = replace(cines[0], view=view) if digest and cines else cine_under(labels, cines)
    else:
        image = next((cine for cine in cines[:1] if digest or len(cines) == 1 or cine.voxels.shape[1] > 1), None)
    if known and known.is_oriented:
        labels = replace(labels, geometry=replace(labels.geometry, oriented=True))
    labels = on_image(labels, image)
    return replace(labels, voxels=whole_numbers(labels.voxels)), image


def _reconciled_file(
    folder: Path, record: ViewRecord, labels: Cine, image: Cine | None, *, is_ours: bool
) -> tuple[Segmentation, ViewRecord]:
    """Give a label file's result, and its record with the file's own label values."""
    meaning, unknown = record.label_set.value_by_key, []
    if record.provenance.labels or array_digest(labels.voxels) != record.labels_digest:
        if record.label_set == VENTRICLES:
            meaning = _meaning(labels.voxels, record.provenance.labels, ours=is_ours)
            theirs = {} if meaning.items() <= VENTRICLES.value_by_key.items() else meaning
            record = replace(record, provenance=replace(record.provenance, labels=theirs))
        unknown = sorted(set(values_in(labels.voxels)) - set(meaning.values()))
        labels = replace(labels, voxels=renumbered(labels.voxels, meaning, record.label_set))
    points = read_hinges(folder, labels) if labels.view.is_long_axis else None
    found = reconciled(replace(record, edited=record.edited or bool(unknown)), labels, points, image)
    where = labels.view if labels.view.is_long_axis else None
    warnings = [warning for warning in found.warnings if warning.code != ADDED_SEGMENTS]
    warnings += [
        QualityWarning(ADDED_SEGMENTS, f"The label value {v} is not measured.", view=where) for v in unknown[:1]
    ]
    return replace(found, warnings=tuple(warnings)), record


def has_images(record: Record, cine: Cine) -> bool:
    """Tell whether a cine may be one that a result was made from. Release 0.1.0 recorded nothing of it."""
    slices = (view.image_digest for view in record.views.values())
    return record.origin is None or images_digest(cine) in (record.origin.images, *slices)


def share_a_cine(one: Segmentation, other: Segmentation) -> bool:
    """Tell whether two results lie on the very same cine of an examination."""
    return bool(one.image and other.image and one.image.voxels is other.image.voxels)


def read_study_of(
    folder: Path, record: Record, *, look_in: Iterable[Path] = (), progress: Progress = silent
) -> tuple[Examination, Path]:
    """Find and read the study of a result: where it was, or else in one of the folders `look_in`. Give its path too."""
    series = record.origin.series if record.origin else None
    for path in _candidates(folder, record, look_in):
        with suppress(CineError):  # it is something else
            found = read_examination(path, series=series, view=record.lone_view, progress=progress)
            if has_images(record, found.main):
                return found, path
    raise StudyNotFoundError("The images of this result were not found. Say where its study is.")


def _label_set_for(labels: Cine, first: LabelSet) -> LabelSet:
    """Tell what somebody else's labels stand for, given what the folder's first view is known or expected to show."""
    return CHAMBERS.get(labels.view, VENTRICLES) if first.is_anatomy else labels.label_set or first


def _candidates(folder: Path, record: Record, look_in: Iterable[Path]) -> Iterator[Path]:
    if record.origin:
        yield from record.origin.places(folder)
    for place in look_in:
        with suppress(CineError):  # it holds no study
            for name, path in studies_in(place, folder).items():
                if name == (record.name or folder.name) or (record.origin and record.origin.is_named_like(path)):
                    yield path


def _read_beside(path: Path, image: Cine | None) -> Cine:
    """Read a result's label file. If it has the sform and the size of its NIfTI image, it has that image's spacing too.

    ACDC's spacing is in pixdim alone, which is lost when edited labels are saved with only nibabel's `affine`.
    """
    if image and (header := image.geometry.stored_header) and header["sform_code"]:
        labels = read_volume(path)
        own = labels.geometry.stored_header
        same_sform = own and not own["qform_code"] and all(own[row] == header[row] for row in _SFORM_ROWS)
        if same_sform and labels.voxels.shape == image.voxels.shape:
            return replace(labels, geometry=image.geometry)
    return read_labels(path)


def _meaning(voxels: Array, earlier: Mapping[str, int], *, ours: bool) -> dict[str, int]:
    """Give the values in a label file that another program wrote. An edit keeps the values that it found."""
    known = earlier or VENTRICLES.value_by_key
    present = values_in(voxels)
    try:
        kept = {key: value for key, value in known.items() if value in present}
        return meaning_of(voxels, (kept or known) if ours else None)
    except CineError as error:
        raise CineError(
            "The labels are empty, or their values are unclear. On every frame, use 1 for the LV's cavity, 2 for the "
            "myocardium and 3 for the RV's cavity."
        ) from error
