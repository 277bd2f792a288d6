"""Read labels back: another tool's file, or a result folder together with its study."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.structures import EPICARDIA, EPICARDIUM, VENTRICLES, LabelSet
from cardiac_cine.labels.values import meaning_of, standard_labels, values_in, whole_numbers
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_cine, read_labels
from cardiac_cine.reading.volumes import read_volume
from cardiac_cine.workflow.naming import studies_in
from cardiac_cine.writing.folder import checksum
from cardiac_cine.writing.origin import Origin, images_digest
from cardiac_cine.writing.record import LABELS, MEASUREMENTS, RECORD, Record, labels_digest

UNMEASURED = "added_segments"
"""The code of the warning that labels hold more than their label set's structures."""
_SFORM_ROWS = ("srow_x", "srow_y", "srow_z")


class StudyNotFoundError(CineError):
    """A result's images are not where they were. The user can say where they are now."""


def read_segmentation(
    path: Path, *, values: Mapping[str, int] | None = None, image: Cine | None = None
) -> Segmentation:
    """Read any tool's labels. Given their image, they take its grid, its times and its patient's size."""
    return interpreted(_on_image(read_labels(path), image), values)


def interpreted(labels: Cine, values: Mapping[str, int] | None = None) -> Segmentation:
    """Give labels our own values. Theirs are declared in `values`, or else read off the anatomy."""
    voxels = whole_numbers(labels.voxels)
    if values and set(values) == {EPICARDIUM}:
        inside = (voxels == values[EPICARDIUM]).view(np.uint8)
        return Segmentation(replace(labels, voxels=inside, label_set=EPICARDIA["lv"]))
    if labels.label_set and not values:
        return Segmentation(replace(labels, voxels=voxels))
    meaning = meaning_of(voxels, values)
    lone = (
        "The labels hold only the value 1, which is taken as the LV's cavity. For an epicardium, declare epicardium=1."
    )
    warnings = (QualityWarning("lone_label", lone),) if values is None and len(meaning) == 1 else ()
    return Segmentation(
        replace(labels, voxels=standard_labels(voxels, meaning), label_set=None), None, warnings, {"labels": meaning}
    )


def is_result(folder: Path) -> bool:
    """Tell whether a folder holds the labels of one result."""
    return (folder / LABELS).is_file() and any((folder / name).is_file() for name in (RECORD, MEASUREMENTS))


def read_result(
    folder: Path, record: Record, image: Cine | None, expected: LabelSet = VENTRICLES
) -> tuple[Segmentation, Record]:
    """Read a result's labels as they are now, with what their method knew of them. Give the record that fits them too.

    Where the labels were edited, their provenance says so and the method's confidence lapses. `expected` is the label
    set of labels that somebody else put in the folder.
    """
    labels_file = checksum(folder / LABELS)
    labels = _on_image(_read_beside(folder / LABELS, image), image)
    labels = replace(labels, voxels=whole_numbers(labels.voxels))
    changed = labels_file != record.labels_file and labels_digest(labels.voxels) != record.labels_digest
    provenance: dict[str, Any] = record.provenance | ({"edited": True} if record.edited or changed else {})
    warnings = tuple(QualityWarning(**entry) for entry in record.warnings if entry["code"] != UNMEASURED)
    if (record.label_set or expected.name) == EPICARDIUM:
        label_set = EPICARDIA[provenance["region"]] if "region" in provenance else labels.label_set or EPICARDIA["lv"]
    else:
        label_set = VENTRICLES
    if label_set == VENTRICLES and (changed or "labels" in provenance):
        meaning = _meaning(labels.voxels, provenance.pop("labels", None), ours=bool(record.label_set))
        provenance |= {} if all(meaning.get(s.key, s.value) == s.value for s in VENTRICLES) else {"labels": meaning}
    else:
        meaning = {structure.key: structure.value for structure in label_set}
    voxels = np.zeros_like(labels.voxels)
    for structure in label_set:
        voxels[labels.voxels == meaning.get(structure.key, -1)] = structure.value
    if others := sorted(set(values_in(labels.voxels)) - set(meaning.values())):
        warnings += (QualityWarning(UNMEASURED, f"The label value {others[0]} is not measured."),)
    confidence = None if provenance.get("edited") or record.confidence is None else np.array(record.confidence)
    segmentation = Segmentation(replace(labels, voxels=voxels, label_set=label_set), confidence, warnings, provenance)
    return segmentation, record.describing(segmentation, labels_file)


def has_images(record: Record, cine: Cine) -> bool:
    """Tell whether a cine may be the one that a result was made from. Release 0.1.0 recorded nothing of it."""
    return record.origin is None or record.origin.images == images_digest(cine)


def read_study_of(
    folder: Path, record: Record, *, look_in: Iterable[Path] = (), progress: Progress = silent
) -> tuple[Cine, Origin]:
    """Find and read the study of a result: where it was, or else in one of the folders `look_in`."""
    series = record.origin.series if record.origin else None
    for path in _candidates(folder, record, look_in):
        with suppress(CineError):  # it is something else
            if has_images(record, cine := read_cine(path, series=series, progress=progress)):
                return cine, Origin.of(path, series, cine)
    raise StudyNotFoundError("The images of this result were not found. Say where its study is.")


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


def _on_image(labels: Cine, image: Cine | None) -> Cine:
    if image is None:
        return labels
    if len(labels.voxels) != len(image.voxels):
        raise CineError(f"The labels have {len(labels.voxels)} frames and the image {len(image.voxels)}. Check both.")
    return image.labelled(onto_grid(labels, image).voxels, labels.label_set)


def _meaning(voxels: Array, earlier: Mapping[str, int] | None, *, ours: bool) -> dict[str, int]:
    """Give the values in a label file that another program wrote. An edit keeps the values that it found."""
    known = earlier or {structure.key: structure.value for structure in VENTRICLES}
    present = values_in(voxels)
    try:
        return meaning_of(voxels, {key: value for key, value in known.items() if value in present} if ours else None)
    except CineError as error:
        raise CineError(
            "The labels are empty, or their values are unclear. Use 1 for the LV's cavity, 2 for the myocardium and 3 "
            "for the RV's cavity."
        ) from error
