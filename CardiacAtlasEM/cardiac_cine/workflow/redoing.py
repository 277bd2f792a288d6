"""Segment the studies of a cohort that nobody has reviewed again, one by one, as Slicer must."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cardiac_cine.errors import CineError
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.progress import Progress, silent, span, titled
from cardiac_cine.structures import LabelSet
from cardiac_cine.workflow.cohort import Cohort, batch_lock
from cardiac_cine.workflow.cohort_tables import write_cohort
from cardiac_cine.workflow.methods import Method, batch_fingerprint
from cardiac_cine.workflow.stored import read_study_of
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.folder import DiskFullError
from cardiac_cine.writing.record import Record, verdict_in
from cardiac_cine.writing.results import Permission


def is_reviewed(folder: Path) -> bool:
    """Tell whether a result has a verdict, or may have been edited."""
    return bool(verdict_in(folder)) or Record.of(folder).may_hold_edits(folder)


def unreviewed(folder: Path) -> list[str]:
    """Name a cohort's results that have neither a verdict nor an edit."""
    return [name for name in Cohort.load(folder).order if not is_reviewed(folder / name)]


def redo_unreviewed(
    folder: Path,
    method_for: Callable[[Record], Method],
    label_set: LabelSet,
    *,
    look_in: Sequence[Path] = (),
    progress: Progress = silent,
) -> dict[str, str]:
    """Segment those studies, with the exports that they had. The tables follow, even if the work is cancelled.

    Returns
    -------
    Each one's cause of failure, or "". One that fails keeps its earlier result.
    """
    cohort, outcomes = Cohort.load(folder), {}
    with batch_lock(folder):
        names = unreviewed(folder)
        try:
            for number, name in enumerate(names):
                share = span(progress, number / len(names), (number + 1) / len(names))
                own = titled(share, f"Study {number + 1} of {len(names)}")
                outcomes[name] = _redo(folder / name, method_for, label_set, look_in, own)
        finally:
            write_cohort(folder, cohort.failures, overwrite=True)
    return outcomes


def _redo(
    folder: Path,
    method_for: Callable[[Record], Method],
    label_set: LabelSet,
    look_in: Sequence[Path],
    progress: Progress,
) -> str:
    record = Record.of(folder)
    method = method_for(record)
    fingerprint = batch_fingerprint(method, record.lone_view)
    if is_reviewed(folder) or record.fingerprint == fingerprint:
        return ""
    job = Job(method, label_set, Exports(preview=True), Permission(update=True), fingerprint=fingerprint)
    try:
        path = read_study_of(folder, record, look_in=look_in)[1]
        study = Study(path, record.origin.series if record.origin else None, folder.name, view=record.lone_view)
        process(study, job, folder, progress=progress)
    except (DiskFullError, MissingPackageError):
        raise
    except CineError as error:
        return str(error)
    return ""
