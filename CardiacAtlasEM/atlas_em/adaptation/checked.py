"""Find what people have checked in a cohort: which studies, which of their views, and which frames."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.learning import Example
from atlas_em.examination import drafted_examination
from atlas_em.settings import METHODS
from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.progress import Progress, span, titled
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV
from cardiac_cine.workflow.cohort import COHORT_RECORD, Cohort
from cardiac_cine.workflow.other_formats import in_other_formats
from cardiac_cine.workflow.stored import StudyNotFoundError, is_result, read_result, read_study_of, share_a_cine
from cardiac_cine.writing.record import Record, verdict_in

_STANDS_OUT = 1.5
"""A frame was corrected in place of the one on show if it differs from the draft this many times as much."""
_LEAST_DICE = 0.5
"""Of the LV's cavity. Below it, the network has failed or the label values are swapped: neither is a convention."""


@dataclass(frozen=True, eq=False)
class CheckedView:
    """A view as the reader left it, its checked `frames` with ED's first, and the example that those make."""

    study: str
    result: Segmentation
    frames: list[int]
    example: Example


@dataclass
class CohortReader:
    """Reads the accepted studies of a cohort, and the edited views of those that have no verdict.

    A result keeps no copy of the contours that were corrected, so each study is segmented again.

    Attributes
    ----------
    model, long_axis_model
        The networks that do that, or None for the shipped ones.
    studies
        A further folder in which to look for the images.
    left_out
        The names of the studies that could not be used, by the cause.
    """

    folder: Path
    model: Path | None = None
    long_axis_model: Path | None = None
    studies: Path | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def candidates(self) -> list[Path]:
        """List the result folders that may have been checked, without reading their labels."""
        if (self.folder / COHORT_RECORD).is_file():
            results = [self.folder / name for name in sorted(Cohort.load(self.folder).order)]
        else:
            results = [one for one in (self.folder, *sorted(self.folder.glob("*"))) if one.is_dir() and is_result(one)]
        if not results:
            raise CineError("The folder holds no results. Choose the output folder of `batch`.")
        return list(filter(_may_be_checked, results))

    def views(self, progress: Progress) -> Iterator[CheckedView]:
        """Give each checked view. A study that cannot be read does not stop the others."""
        results = self.candidates()
        for number, result in enumerate(results):
            own = span(progress, number / len(results), (number + 1) / len(results))
            try:
                yield from self._views_of(result, titled(own, f"Reading study {number + 1} of {len(results)}"))
            except MissingPackageError:
                raise
            except StudyNotFoundError:
                self._leave_out(result, "The images were not found. Give their folder with --studies.")
            except CineError as error:
                self._leave_out(result, str(error))

    @property
    def notes(self) -> list[str]:
        """A sentence on each cause for which studies were left out."""
        return [f'Left out: {len(names)}, such as "{names[0]}". {cause}' for cause, names in self.left_out.items()]

    def _leave_out(self, result: Path, cause: str) -> None:
        self.left_out.setdefault(cause, []).append(result.name)

    def _views_of(self, folder: Path, progress: Progress) -> Iterator[CheckedView]:
        progress(0, "")
        record, is_accepted = Record.of(folder), verdict_in(folder) == "accepted"
        if record.label_set and not record.label_set.is_anatomy:
            raise CineError("The result is the level set's, and has no chambers.")
        examination = read_study_of(folder, record, look_in=[self.studies] if self.studies else [])[0]
        result = read_result(folder, record, examination)[0].choosing(record.all_choices)
        if not (checked := [view for view in result.views if view.image and (is_accepted or view.is_users_work)]):
            return
        drafts, outlines = drafted_examination(
            examination,
            METHODS["learned"],
            model=self.model,
            long_axis_model=self.long_axis_model,
            keep_outlines=True,
            progress=progress,
        )
        for view in checked:
            same = [one for one in drafts.views if one.view is view.view and share_a_cine(one, view)]
            if not same:
                self._leave_out(folder, f"The network finds no {view.view.words} view on the cine that was checked.")
                continue
            draft = Draft.of(same[0], outlines if view.is_stack else None)
            had_muscle = view.provenance.settings.get("papillary") == "myocardium"
            frames = checked_frames(view, Convention(papillary=had_muscle).redrawn(draft))
            labels, hinges = view.labels.voxels[frames], view.hinges.known[frames] if view.hinges else None
            if fault := _fault_in(labels, draft.labels[frames]):
                self._leave_out(folder, fault)
                continue
            yield CheckedView(
                folder.name, view, frames, Example(draft.at(frames), labels, hinges, had_muscle).cropped()
            )


def _may_be_checked(folder: Path) -> bool:
    if verdict := verdict_in(folder):
        return verdict == "accepted"
    record = Record.of(folder)
    return record.may_hold_edits(folder) or bool(in_other_formats(folder, record))


def checked_frames(view: Segmentation, draft: Draft) -> list[int]:
    """Give the frame that was checked as ED, and the one for ES. A half of the beat without labels gives none.

    They are the frames that were on show before the edit, unless the reader plainly corrected another. `view.phases`
    may be untouched frames, which teach nothing. Where the record lacks the frames on show, the draft's stand in.
    """
    if not view.is_users_work:
        return list(dict.fromkeys(view.phases))
    changes = np.array([np.count_nonzero(a != b) for a, b in zip(view.labels.voxels, draft.labels, strict=True)])
    frames, before = [], view.unedited.phases if view.unedited else [draft.ed, draft.es]
    for half, own, chosen in zip((~draft.is_systole, draft.is_systole), before, view.chosen_frames, strict=True):
        if len(labelled := np.flatnonzero(half & view.labelled)):
            shown, most = own if chosen is None else chosen, int(labelled[changes[labelled].argmax()])
            frames.append(shown if shown in labelled and changes[most] <= _STANDS_OUT * changes[shown] else most)
    return frames


def _fault_in(checked: Array, drafted: Array) -> str:
    """Say why the labels of the checked frames are no correction of the draft's, or give "" if they are one."""
    in_order, in_reverse = (dice(cavity, drafted == LV) for cavity in (checked == LV, checked[:, ::-1] == LV))
    if not checked.any() or max(in_order, in_reverse) < _LEAST_DICE:
        return "The LV's cavity is not where the network sees it. Check that its value is 1."
    return "The slices of the labels are in reverse order. Turn them round." if in_reverse > in_order else ""
