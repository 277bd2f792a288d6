"""Decide, view by view, what a second run keeps of a result folder and what it segments again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Examination, SeriesStatus
from cardiac_cine.errors import CineError
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import LabelSet
from cardiac_cine.workflow.stored import has_images, read_views, share_a_cine
from cardiac_cine.writing.file_names import LABELS, VIEW_FILES, labels_name
from cardiac_cine.writing.origin import Origin, images_digest
from cardiac_cine.writing.record import Record


@dataclass(frozen=True, eq=False)
class Rerun:
    """What a result folder offers to a run on an examination.

    Attributes
    ----------
    record
        The folder's, brought up to date with the labels that were read.
    views
        Those that may be kept, each on its cine. The user's work always is.
    has_read
        Whether the label files were read, so that any which is not among `views` is known to hold no edit.
    is_complete
        Whether the method could add nothing to `views`.
    """

    record: Record
    views: tuple[Segmentation, ...] = ()
    has_read: bool = False
    is_complete: bool = False

    @classmethod
    def of(
        cls,
        folder: Path,
        record: Record,
        examination: Examination,
        origin: Origin | None,
        label_set: LabelSet,
        *,
        reuse: bool,
        discard: bool,
    ) -> "Rerun":
        """Read what is worth keeping. Refuse edits that could be neither kept nor measured.

        Parameters
        ----------
        label_set
            What the run segments.
        reuse, discard
            Whether views that were not edited may be kept too; and whether edited ones may be replaced.
        """
        candidates = candidate_digests(examination)
        if origin and record.origin and origin.has_files_of(record.origin):
            record = _on_same_files(record, origin, candidates)
        if not (reuse or (record.may_hold_edits(folder) and not discard)):
            return cls(record)
        is_same_study = has_images(record, examination.main)
        cines = [cine for cine in examination.all if is_same_study or cine.voxels.shape[1] == 1]
        try:
            stored, record = read_views(folder, record, cines, label_set)
            for view in stored:
                _check_can_be_kept(view, label_set)
        except CineError as error:
            raise CineError(
                f"The labels in the output folder are kept, but cannot be measured. {error} To replace them, add "
                "--overwrite --discard-edits."
            ) from error
        fitting = [view for view in stored if view.image and view.label_set.is_anatomy == label_set.is_anatomy]
        views = tuple(view for view in fitting if reuse or view.is_users_work)
        names = {labels_name(view.view) for view in views}
        has_all = bool(names) and names >= {*record.views, *[LABELS] * (examination.main.voxels.shape[1] > 1)}
        return cls(record, views, True, has_all and (not candidates or (reuse and record.candidates == candidates)))

    def result(self, examination: Examination, segment: Callable[[], ExaminationResult]) -> ExaminationResult:
        """Give the views that are kept, together with those that `segment` gives in place of the others."""
        result = self._merged(segment, has_other_cines=self.record.candidates != candidate_digests(examination))
        displaced = "The labels that were kept for its view were made on another cine."
        reasons = {
            one.name: one.reason if one.status is SeriesStatus.PASSED_OVER else displaced for one in result.series
        }
        return result.accounting_for(examination, reasons)

    def has_view_on_cine_of(self, view: Segmentation) -> bool:
        """Tell whether the folder held this view, or one on the same cine. The user's choices of frames then hold."""
        return any(old is view or share_a_cine(old, view) for old in self.views)

    def _merged(self, segment: Callable[[], ExaminationResult], *, has_other_cines: bool) -> ExaminationResult:
        """Segment if need be, and put the new views beside the kept ones.

        A view that was not edited makes way for one from another cine, such as a retake that was added. A stack ends
        at the valves of the long axis, so it also makes way for other labels once a view has come, gone or changed.
        """
        if self.is_complete:
            return self.record.result_of(self.views)
        views = {labels_name(view.view): view for view in self.views}
        try:
            new = segment()
        except CineError as error:
            if next(iter(self.record.views), None) not in views:
                raise
            return ExaminationResult(self.views, (f"Only the views that were kept are measured. {error}",))
        has_other_long_axis = has_other_cines and not self._keeps_long_axis_of(new)
        for view in new.views:
            old = views.get(name := labels_name(view.view))
            if old is None or not (
                old.is_users_work or _is_current(old, view, has_other_long_axis=has_other_long_axis)
            ):
                views[name] = view
        return replace(new, views=tuple(views[name] for name in VIEW_FILES if name in views))

    def _keeps_long_axis_of(self, new: ExaminationResult) -> bool:
        """Tell whether a new result has just the long-axis views that the folder held, on the same cines."""
        found = [view for view in new.views if not view.is_stack]
        has_same_names = {labels_name(view.view) for view in found} == set(self.record.views) - {LABELS}
        return has_same_names and all(map(self.has_view_on_cine_of, found))


def candidate_digests(examination: Examination) -> list[str]:
    """Give a digest of each cine that may be one of an examination's long-axis views, in an order of their own."""
    return sorted(images_digest(cine) for cine in examination.all if cine.voxels.shape[1] == 1)


def _on_same_files(record: Record, origin: Origin, candidates: list[str]) -> Record:
    """Give the record of a result whose files have not changed, though a later release may read them differently."""
    views = {
        name: view if view.image_digest in (origin.images, *candidates) else replace(view, image_digest="")
        for name, view in record.views.items()
    }
    return replace(record, origin=origin, views=views, candidates=candidates)


def _check_can_be_kept(view: Segmentation, label_set: LabelSet) -> None:
    if not view.is_users_work:
        return
    if view.label_set.is_anatomy != label_set.is_anatomy:
        raise CineError(f"They show the {view.label_set.name}, which this command does not segment.")
    if view.image is None:
        name = labels_name(view.view)
        raise CineError(f"Those in {name} were made from other images. Put those back, or move that file away.")


def _is_current(old: Segmentation, new: Segmentation, *, has_other_long_axis: bool) -> bool:
    may_have_moved = has_other_long_axis and new.is_stack
    return share_a_cine(old, new) and (not may_have_moved or np.array_equal(old.labels.voxels, new.labels.voxels))
