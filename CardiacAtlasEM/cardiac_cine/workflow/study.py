"""One study, from files to files."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.cine import CHAMBERS, Cine, Examination, Segmentation, View
from cardiac_cine.errors import CineError
from cardiac_cine.labels.structures import VENTRICLES, LabelSet
from cardiac_cine.measuring import Choices, Measurements, measure
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading import read_examination, with_view
from cardiac_cine.sample import synthetic_examination
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.workflow.stored import has_images, read_result, read_segmentation
from cardiac_cine.writing.folder import clear_unfinished
from cardiac_cine.writing.origin import Origin
from cardiac_cine.writing.record import Record, label_files_in, labels_checksum
from cardiac_cine.writing.results import Exports, Permission, check_destination, write_results
from cardiac_cine.writing.unrecorded import record_of

_READ, _SEGMENTED, _MEASURED = 0.15, 0.85, 0.9
"""The share of a study's time that has gone by after each step."""
_ANATOMY = {label_set.name for label_set in (VENTRICLES, *CHAMBERS.values())}
"""What `cardiac-atlas-em` labels. All else is the level set's."""
_OF_PATIENT = ("height_cm", "weight_kg", "sex", "age_years")


@dataclass(frozen=True)
class Study:
    """A study, and what the user said of it.

    Attributes
    ----------
    path
        None for the synthetic sample; or, in `measure_file`, for labels that come without images.
    name
        By default, that of its file or folder.
    choices, subject
        As in `Record`. None leaves them as the study's earlier result has them.
    view
        What a lone slice shows.
    """

    path: Path | None
    series: str | None = None
    name: str = ""
    choices: Choices | None = None
    subject: Mapping[str, Any] | None = None
    view: str | None = None

    def read(self, progress: Progress) -> Examination:
        """Read the images."""
        if self.path is None:
            return with_view(synthetic_examination(), self.view)
        return read_examination(self.path, series=self.series, view=self.view, progress=progress)


@dataclass(frozen=True)
class Job:
    """How a study is treated. It is pickled on its way to a cohort's workers.

    Attributes
    ----------
    label_set
        What `segment` labels.
    settings, fingerprint
        In a batch: the method's settings, and a digest of those and its model.
    """

    segment: Callable[[Examination, Progress], Segmentation]
    label_set: LabelSet
    exports: Exports = field(default_factory=Exports)
    permission: Permission = field(default_factory=Permission)
    settings: Mapping[str, Any] = field(default_factory=dict)
    fingerprint: str = ""

    @property
    def is_batch(self) -> bool:
        """Whether the study is one of a cohort."""
        return bool(self.fingerprint)


def process(
    study: Study, job: Job, folder: Path, *, reuse_labels: bool = False, progress: Progress = silent
) -> Measurements:
    """Read, segment, measure and write. Whatever would be refused at the end is refused before the work.

    Edited labels in `folder` take the place of a new segmentation, unless the job may discard them. With
    `reuse_labels`, unedited ones do too.
    """
    clear_unfinished(folder)
    earlier, permission = record_of(folder), job.permission
    check_destination(folder, earlier, job.exports, replace(permission, discard_edits=True))
    examination = study.read(span(progress, 0, _READ))
    cine = examination.main
    (study.choices or Choices()).check(max(len(one.voxels) for one in examination.all))
    if not job.is_batch:  # in a cohort, a study that is no DICOM goes without its DICOM exports
        job.exports.check(cine)

    origin = Origin.of(study.path, study.series, cine) if study.path else None
    if origin and earlier.origin and origin.has_files_of(earlier.origin):
        earlier = replace(earlier, origin=origin)  # a later release may read the same files a little differently
    segmentation, record = None, earlier if has_images(earlier, cine) else Record()
    if reuse_labels or (earlier.guards_labels(folder) and not permission.discard_edits):
        segmentation, record = _stored_labels(folder, earlier, examination, job.label_set)
        if not (reuse_labels or record.edited):  # another program saved them again, as they were
            segmentation, permission = None, replace(permission, discard_edits=True)
    elif permission.discard_edits:
        record = replace(record, choices=of_patient(record.choices))
    record = _with_study(replace(record, origin=origin), study, cine, keep_choices=segmentation is not None)
    exports = replace(job.exports, labels=segmentation is None)
    if segmentation is None:
        segmentation = job.segment(examination, span(progress, _READ, _SEGMENTED))
        record = replace(record, fingerprint=job.fingerprint)

    progress(_SEGMENTED, "Measuring")
    return write_results(
        folder,
        segmentation,
        measure(segmentation, choices_in(record)),
        exports=exports,
        permission=permission,
        record=replace(record, name=record.name or impersonal_name(folder, cine), version=__version__),
        progress=span(progress, _MEASURED, 1),
    )


def measure_file(
    path: Path,
    study: Study,
    folder: Path,
    *,
    values: Mapping[str, int] | None,
    exports: Exports,
    overwrite: bool,
    progress: Progress = silent,
) -> Measurements:
    """Measure a label file, whose `values` may be declared, and write the numbers and exports.

    A result's labels bring their method and their further views along. In its own folder, its choices stay too.
    """
    held = [(folder / name).resolve() for name in label_files_in(folder)]
    if held and path.resolve() not in held:
        raise CineError("The output folder holds the labels of another result. Choose another folder.")
    images = read_examination(study.path, series=study.series) if study.path else None
    image, record = images and images.main, record_of(folder) if held else Record()
    if record.label_set and not values:
        segmentation, record = read_result(folder, record, images)
    else:
        if label_files_in(path.parent)[:1] == [path.name] and not values and (own := record_of(path.parent)).label_set:
            segmentation = read_result(path.parent, own, images)[0]
        else:
            segmentation = read_segmentation(path, values=values, view=View(study.view or View.UNKNOWN), images=images)
        record = (
            record.describing(segmentation, labels_checksum(folder))
            if record.label_set
            else replace(record, choices={})
        )
    exports.check(segmentation.labels)
    record = replace(
        record,
        name=study.name or record.name or (impersonal_name(study.path, image) if study.path and image else ""),
        choices=record.choices | given(study.choices or Choices()),
        version="",  # a batch measures it again, with its images
    )
    return write_results(
        folder,
        segmentation,
        measure(segmentation, choices_in(record)),
        exports=exports,
        permission=Permission(overwrite=overwrite),
        record=record,
        progress=progress,
    )


def choices_in(record: Record) -> Choices:
    """Give what was set for a result: its own choices, and else those from the table of subjects."""
    return Choices(**of_patient(record.subject) | record.choices)


def of_patient(values: Mapping[str, Any]) -> dict[str, Any]:
    """Pick what describes the patient, and not the frames, out of some choices by name."""
    return {key: values[key] for key in _OF_PATIENT if key in values}


def given(choices: Choices) -> dict[str, Any]:
    """Give the choices that are set, by name."""
    return {key: value for key, value in asdict(choices).items() if value is not None}


def _stored_labels(
    folder: Path, record: Record, images: Examination, label_set: LabelSet
) -> tuple[Segmentation, Record]:
    """Read the labels in a result folder, and refuse those that do not belong to this study and this command."""
    try:
        if not has_images(record, images.main):
            raise CineError("They were made from other images.")
        if record.label_set and (record.label_set in _ANATOMY) != (label_set.name in _ANATOMY):
            raise CineError(f"They show the {record.label_set}, which this command does not segment.")
        return read_result(folder, record, images, label_set)
    except CineError as error:
        raise CineError(
            f"The labels in the output folder are kept, but cannot be measured. {error} To replace them, add "
            "--overwrite --discard-edits."
        ) from error


def _with_study(record: Record, study: Study, cine: Cine, *, keep_choices: bool) -> Record:
    """Add what the user said of the study now. Choices that were made for kept labels stay with them."""
    choices = record.choices if keep_choices or study.choices is None else {}
    return replace(
        record,
        name=study.name or (impersonal_name(study.path, cine) if study.path else cine.description),
        choices=choices | given(study.choices or Choices()),
        subject=record.subject if study.subject is None else dict(study.subject),
    )
