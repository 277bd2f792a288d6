"""One study, from files to files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.cine import Cine, Examination, View
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements, measure
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading import read_examination, with_view
from cardiac_cine.result import Choices, ExaminationResult, Segmentation
from cardiac_cine.sample import synthetic_examination
from cardiac_cine.structures import LabelSet
from cardiac_cine.workflow.label_files import read_segmentation
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.workflow.other_formats import check_other_formats
from cardiac_cine.workflow.reruns import Rerun, candidate_digests
from cardiac_cine.workflow.stored import has_images, is_result, read_result
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.file_names import label_files_in, labels_checksum
from cardiac_cine.writing.folder import clear_unfinished
from cardiac_cine.writing.origin import Origin
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import Permission, check_destination, write_results
from cardiac_cine.writing.view_record import ViewRecord

_READ, _SEGMENTED, _MEASURED = 0.15, 0.85, 0.9
"""The share of a study's time that has gone by after each step."""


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
        As in `Record`. With None, the choices stay as the study's earlier result has them. `subject` is added to
        what that knows, and a value of None in it takes the earlier one away.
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
    keeps_reviewed
        In a batch: whether a study with an edit or a verdict keeps all its contours, whatever made them.
    """

    segment: Callable[[Examination, Progress], ExaminationResult]
    label_set: LabelSet
    exports: Exports = field(default_factory=Exports)
    permission: Permission = field(default_factory=Permission)
    settings: Mapping[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    keeps_reviewed: bool = False

    @property
    def is_batch(self) -> bool:
        """Whether the study is one of a cohort."""
        return bool(self.fingerprint)


def process(
    study: Study, job: Job, folder: Path, *, reuse_labels: bool = False, progress: Progress = silent
) -> Measurements:
    """Read, segment, measure and write. Whatever would be refused at the end is refused before the work.

    A view whose labels in `folder` were edited is kept, unless the job may discard edits. With `reuse_labels`, so is
    every other view that is still up to date. Gives the measurements as they were written.
    """
    clear_unfinished(folder)
    earlier = Record.of(folder)
    check_other_formats(folder, earlier)
    check_destination(folder, earlier, job.exports, replace(job.permission, discard_edits=True), writes_labels=True)
    examination = study.read(span(progress, 0, _READ))
    cine = examination.main
    (study.choices or Choices()).check(max(len(one.voxels) for one in examination.all))
    if not job.is_batch:  # in a cohort, a study that is no DICOM goes without its DICOM exports
        job.exports.check(cine)

    origin = Origin.of(study.path, study.series, cine) if study.path else None
    rerun = Rerun.of(
        folder, earlier, examination, origin, job.label_set, reuse=reuse_labels, discard=job.permission.discard_edits
    )
    result = rerun.result(examination, lambda: job.segment(examination, span(progress, _READ, _SEGMENTED)))
    kept = [view for view in result.views if view in rerun.views]
    record = rerun.record if kept or has_images(rerun.record, cine) else Record()
    if job.permission.discard_edits and not kept:
        record = replace(record, choices=Choices(**record.choices).without_frames().to_json())
    record = _with_study(record, study, cine, keep_choices=rerun.has_view_on_cine_of(result.first))
    is_jobs_own = len(kept) < len(result.views) and all(view.is_users_work for view in kept)
    record = replace(
        record,
        name=record.name or impersonal_name(folder, cine),
        origin=origin,
        candidates=candidate_digests(examination),
        fingerprint=job.fingerprint if is_jobs_own else record.fingerprint,
        version=__version__,
    )

    progress(_SEGMENTED, "Measuring")
    return write_results(
        folder,
        measure(result, record.all_choices),
        exports=job.exports,
        permission=replace(job.permission, known_labels=rerun.record.labels_file if rerun.has_read else None),
        record=record,
        kept=[view.view for view in kept],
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

    A result's folder or its first label file brings its method, its further views and any given heart rate along. In
    its own folder, its other choices stay too.
    """
    path = path / label_files_in(path)[0] if is_result(path) else path
    held = [(folder / name).resolve() for name in label_files_in(folder)]
    if held and path.resolve() not in held:
        raise CineError("The output folder holds the labels of another result. Choose another folder.")
    own = Record.of(path.parent) if held or label_files_in(path.parent)[:1] == [path.name] else Record()
    record = Record.of(folder) if held else Record(choices=_heart_rate_in(own))
    images = _images_for(study, own)
    image = images and images.main
    if record.views and not values:
        result, record = read_result(folder, record, images)
    elif own.views and not values:
        result = read_result(path.parent, own, images)[0]
    else:
        found = read_segmentation(path, values=values, view=View(study.view or View.UNKNOWN), images=images)
        result, record = ExaminationResult((found,)), _with_users_labels(record, folder, path.name, found)
    exports.check(result.labels)
    record = replace(
        record,
        name=study.name or record.name or (impersonal_name(study.path, image) if study.path and image else ""),
        choices=record.choices | (study.choices or Choices()).to_json(),
        version="",  # a batch measures it again, with its images
    )
    return write_results(
        folder,
        measure(result, record.all_choices),
        exports=exports,
        permission=Permission(overwrite=overwrite),
        record=record,
        kept=list(View),
        progress=progress,
    )


def _heart_rate_in(record: Record) -> dict[str, Any]:
    return Choices(heart_rate_bpm=record.all_choices.heart_rate_bpm).to_json()


def _images_for(study: Study, record: Record) -> Examination | None:
    """Read the images of some labels, if they have any. A result's are read as they were for it, unless told anew."""
    if study.path is None:
        return None
    series = study.series or (record.origin.series if record.origin else None)
    return read_examination(study.path, series=series, view=study.view or record.lone_view)


def _with_users_labels(record: Record, folder: Path, name: str, found: Segmentation) -> Record:
    """Note that a label file was measured as another program's. Where it is a result's own, that stays so."""
    if not record.views:
        return replace(record, choices={}, labels_file=labels_checksum(folder))
    views = record.views | {name: replace(ViewRecord.of(found), edited=True)}
    return replace(record, views=views).after_measuring(ExaminationResult((found,)), labels_checksum(folder))


def _with_study(record: Record, study: Study, cine: Cine, *, keep_choices: bool) -> Record:
    """Add what the user said of the study now. Choices that were made for kept labels stay with them."""
    choices = record.choices if keep_choices or study.choices is None else {}
    subject = {key: value for key, value in {**record.subject, **(study.subject or {})}.items() if value is not None}
    return replace(
        record,
        name=study.name or (impersonal_name(study.path, cine) if study.path else cine.description),
        choices=choices | (study.choices or Choices()).to_json(),
        subject=subject,
    )
