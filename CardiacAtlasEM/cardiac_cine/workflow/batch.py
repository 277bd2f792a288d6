"""Segment a folder of studies, side by side, into a folder each. `cohort_tables` then gathers the results."""

import os
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.errors import OUT_OF_MEMORY, AmbiguousStudyError, CineError
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading import list_short_axes
from cardiac_cine.result import Provenance
from cardiac_cine.workflow.cohort import batch_lock
from cardiac_cine.workflow.cohort_tables import check_cohort_files, write_cohort
from cardiac_cine.workflow.following import (
    follow_moved,
    follow_renamed,
    is_one_of_several,
    results_without_study,
    row_suffix,
)
from cardiac_cine.workflow.other_formats import check_other_formats
from cardiac_cine.workflow.redoing import is_reviewed
from cardiac_cine.workflow.signals import stopping_cleanly
from cardiac_cine.workflow.stored import has_images
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.workflow.workers import in_workers
from cardiac_cine.writing.exports import export_of
from cardiac_cine.writing.file_names import MEASUREMENTS, VOLUMES, labels_checksum
from cardiac_cine.writing.folder import (
    DiskFullError,
    check_is_folder,
    checksum,
    clear_unfinished,
    read_json,
    refusing_write_errors,
)
from cardiac_cine.writing.origin import files_digest
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import Permission, withdraw_numbers

_CHECKED = 0.02
"""The share of the progress bar for looking at earlier results."""
_USERS_SETTINGS = ("method", "papillary", "dynamics")
"""The settings that a user chooses. They identify a method whose fingerprint was not recorded."""


class _Step(Enum):
    """What a study still needs."""

    NOTHING = auto()
    UPDATE = auto()
    """Measure it again, and segment only the views that are missing or have new images."""
    SEGMENT = auto()
    """Segment all views but the edited ones."""


class _StaleResultError(CineError):
    """A result that only `--overwrite` may replace. It stops the batch, so that one table never mixes two methods."""


@dataclass(frozen=True)
class _Task:
    study: Study
    folder: Path
    job: Job
    step: _Step


@dataclass(frozen=True)
class _Outcome:
    """How a study ended: its cause of failure, or ""; and if it has several stacks, the `series` that reads each."""

    failure: str = ""
    stacks: tuple[str, ...] = ()


def run_batch(
    studies: Mapping[str, Path],
    output: Path,
    job: Job,
    *,
    subjects: Mapping[str, Mapping[str, Any]] | None = None,
    view: str | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> dict[str, str]:
    """Bring each study's result up to date, write the cohort's tables, and give each study's cause of failure, or "".

    A finished result is kept, and measured again if its labels were edited. A failed study is tried again. One with
    several short-axis stacks gets a result and a row for each.

    Parameters
    ----------
    subjects
        Height, weight, sex and age by study. What this does not give stays as it was.
    view
        What the studies show, if each is a lone slice.
    """
    check_is_folder(output)
    with batch_lock(output):
        check_cohort_files(output, overwrite=job.permission.overwrite)
        listed = {
            name: Study(path, name=name, view=view, subject=(subjects or {}).get(name))
            for name, path in studies.items()
        }
        follow_renamed(listed, output, results_without_study(listed, output))
        outcomes = _bring_up_to_date(listed, output, job, scheduler, progress)
        rows = {name: _rows_of(study, outcomes[name], listed) for name, study in listed.items()}
        if stacks := {row.name: row for name, own in rows.items() for row in own if row.name != name}:
            follow_renamed(
                stacks, output, results_without_study([row.name for own in rows.values() for row in own], output)
            )
            outcomes |= _bring_up_to_date(stacks, output, job, scheduler, progress)
        failures = {row.name: outcomes[row.name].failure for own in rows.values() for row in own}
        write_cohort(output, failures, overwrite=job.permission.overwrite)
    return failures


def _bring_up_to_date(
    studies: Mapping[str, Study], output: Path, job: Job, scheduler: str | None, progress: Progress
) -> dict[str, _Outcome]:
    """Do what each study needs, and give how it ended."""
    tasks, outcomes = {}, {}
    for number, (name, study) in enumerate(studies.items()):
        progress(_CHECKED * number / len(studies), "Checking earlier results")
        try:
            task = _plan(study, output / name, job)
            if task.step is _Step.NOTHING:
                follow_moved(study, task.folder)
        except _StaleResultError as error:
            raise CineError(f'Study "{name}": {error}') from error
        except DiskFullError:
            raise
        except CineError as error:
            outcomes[name] = _Outcome(str(error))
            continue
        if task.step is _Step.NOTHING:
            outcomes[name] = _Outcome()
        else:
            tasks[name] = task
    working = span(progress, _CHECKED, 1)
    with closing(in_workers(_run, tasks, scheduler)) as ended:  # they must have ended before the batch's lock goes
        for name, outcome in ended:
            outcomes[name] = outcome or _Outcome("The process died on this study, most likely for lack of memory.")
            working(len(outcomes) / len(studies), f"{len(outcomes)} of {len(studies)} studies")
    return outcomes


def _rows_of(study: Study, outcome: _Outcome, taken: Collection[str]) -> list[Study]:
    """Give a study for each of its several short-axis stacks, such as those of rest and of stress; or else itself."""
    rows = [replace(study, series=one, name=study.name + row_suffix(one)) for one in outcome.stacks]
    return rows if rows and not any(row.name in taken for row in rows) else [study]


def made_by_earlier_releases(studies: Collection[str], output: Path) -> list[str]:
    """Name the studies with a view that an earlier release segmented, and that `--overwrite` would segment again."""
    names = []
    for name in studies:
        with suppress(CineError):  # its row says why
            record = Record.load(output / name) or Record()
            if any(view.provenance.segmented_by != __version__ for view in record.views.values()) and not record.edited:
                names.append(name)
    return names


def _plan(study: Study, folder: Path, job: Job) -> _Task:
    """Decide what a study needs. Refuse, before any work, a result that only `--overwrite` may replace."""
    with refusing_write_errors():
        clear_unfinished(folder)
        record = Record.of(folder)
        check_other_formats(folder, record)
        # A series that was chosen for `segment` or in Slicer stays chosen.
        if record.origin and (study.series or not is_one_of_several(record)):
            study = replace(study, series=record.origin.series or study.series)
        if is_kept := job.keeps_reviewed and is_reviewed(folder):
            job = replace(job, permission=Permission(update=True))
        return _Task(study, folder, job, _next_step(study, folder, record, job, is_kept=is_kept))


def _next_step(study: Study, folder: Path, record: Record, job: Job, *, is_kept: bool) -> _Step:
    may_hold_edits = record.may_hold_edits(folder)
    if job.permission.overwrite or (may_hold_edits and job.permission.discard_edits):
        return _Step.SEGMENT
    if not (MEASUREMENTS in record.files and read_json(folder / MEASUREMENTS)):
        return _Step.UPDATE if is_kept else _Step.SEGMENT
    assert study.path
    same_files = False
    with suppress(OSError):  # the study cannot be read, which its row will say
        same_files = record.origin is not None and record.origin.files == files_digest(study.path)
    if not may_hold_edits:
        kept = "reviewed studies" if job.keeps_reviewed else "edited views"
        remedy = f"Choose another folder, or add --overwrite, which segments again all but the {kept}."
        if not (is_kept or _same_method(record, job)):
            raise _StaleResultError(f"Its result was made with other settings or another model. {remedy}")
        if not same_files and not _same_images(study, record):
            raise _StaleResultError(f"Its images have changed since its result was made. {remedy}")
    is_current = (
        same_files
        and (record.name, record.version) == (study.name, __version__)
        and record.labels_file == labels_checksum(folder)
        and all(record.files.get(name) == checksum(folder / name) for name in (MEASUREMENTS, VOLUMES))
        and all(record.subject.get(key) == value for key, value in (study.subject or {}).items())
        and job.exports.names <= set(map(export_of, record.files))
        and all((folder / name).exists() for name in (*record.files, *record.views))
    )
    return _Step.NOTHING if is_current and record.views else _Step.UPDATE


def _same_method(record: Record, job: Job) -> bool:
    if record.fingerprint:
        return record.fingerprint == job.fingerprint
    made = next((view.provenance for view in record.views.values()), Provenance())
    return made.region == job.settings.get("region", "") and all(
        made.settings.get(key) == job.settings.get(key) for key in _USERS_SETTINGS
    )


def _same_images(study: Study, record: Record) -> bool:
    """Tell whether a study's files were only copied or touched. If they cannot be read, its row will say so."""
    try:
        return record.origin is None or has_images(record, study.read(silent).main)
    except CineError:
        return True


def _run(task: _Task) -> _Outcome:
    """Treat one study, in a worker here or on a cluster."""
    try:
        with refusing_write_errors():
            if task.job.permission.overwrite and not Record.of(task.folder).may_hold_edits(task.folder):
                withdraw_numbers(task.folder)  # an earlier result must not outlive a failure
        with stopping_cleanly():
            process(task.study, task.job, task.folder, reuse_labels=task.step is _Step.UPDATE)
    except KeyboardInterrupt:  # this worker was told to end, and has removed its unfinished files
        os._exit(1)
    except DiskFullError:
        raise
    except AmbiguousStudyError as error:
        assert task.study.path
        stacks = () if task.study.series else tuple(list_short_axes(task.study.path))
        return _Outcome(f"{error.cause} Choose one with `segment --series`, into this study's result folder.", stacks)
    except CineError as error:
        return _Outcome(str(error))
    except MemoryError:
        return _Outcome(OUT_OF_MEMORY)
    except Exception as error:  # noqa: BLE001 - one study must not end the cohort
        return _Outcome(f"Unexpected {type(error).__name__}. Run `segment` on this study, and report what it prints.")
    return _Outcome()
