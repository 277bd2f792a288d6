"""Segment a folder of studies, side by side, into a folder each. `cohort_tables` then gathers the results."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Collection, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.errors import OUT_OF_MEMORY, AmbiguousStudyError, CineError
from cardiac_cine.parallel import core_count, in_threads
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading import list_short_axes
from cardiac_cine.reading.selection import Selection
from cardiac_cine.result import Provenance
from cardiac_cine.workflow.cohort import batch_lock
from cardiac_cine.workflow.cohort_tables import check_cohort_files, write_cohort
from cardiac_cine.workflow.redoing import is_reviewed
from cardiac_cine.workflow.signals import stopping_cleanly
from cardiac_cine.workflow.stored import has_images, is_result
from cardiac_cine.workflow.study import Job, Study, process
from cardiac_cine.workflow.tuning import tune_process
from cardiac_cine.writing.exports import export_of
from cardiac_cine.writing.file_names import MEASUREMENTS, VOLUMES, label_files_in, labels_checksum
from cardiac_cine.writing.folder import (
    DiskFullError,
    check_is_folder,
    checksum,
    clear_unfinished,
    read_json,
    refusing_write_errors,
)
from cardiac_cine.writing.origin import files_digest, images_digest
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import Permission, withdraw_numbers

_SCHEDULER_TIMEOUT_S = 15
_OF_STACK = "_series-"
"""What stands between a study's name and a stack's, in the name of the row of one of its several stacks."""
_MOST_WORKERS = 61
"""Windows allows a pool no more."""
_CLEAN_UP_S = 5
"""How long a worker whose parent has died may take to remove its unfinished files."""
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
        _follow_renamed(listed, output, results_without_study(listed, output))
        outcomes = _bring_up_to_date(listed, output, job, scheduler, progress)
        rows = {name: _rows_of(study, outcomes[name], listed) for name, study in listed.items()}
        if stacks := {row.name: row for name, own in rows.items() for row in own if row.name != name}:
            _follow_renamed(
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
        except _StaleResultError as error:
            raise CineError(f'Study "{name}": {error}') from error
        except CineError as error:
            outcomes[name] = _Outcome(str(error))
            continue
        if task.step is _Step.NOTHING:
            outcomes[name] = _Outcome()
        else:
            tasks[name] = task
    working = span(progress, _CHECKED, 1)
    with closing(_run_all(tasks, scheduler)) as ended:  # the workers must have ended before the batch's lock goes
        for name, outcome in ended:
            outcomes[name] = outcome
            working(len(outcomes) / len(studies), f"{len(outcomes)} of {len(studies)} studies")
    return outcomes


def _rows_of(study: Study, outcome: _Outcome, taken: Collection[str]) -> list[Study]:
    """Give a study for each of its several short-axis stacks, such as those of rest and of stress; or else itself."""
    rows = [replace(study, series=one, name=study.name + _row_suffix(one)) for one in outcome.stacks]
    return rows if rows and not any(row.name in taken for row in rows) else [study]


def _row_suffix(series: str) -> str:
    """Give the end of the name of the row that is read with `series`, such as "_series-5" for "sa=5"."""
    return f"{_OF_STACK}{Selection.of(series).stack}"


def _is_one_of_several(record: Record) -> bool:
    """Tell whether a result is the row of one of its study's several stacks."""
    return bool(record.origin and record.origin.series and record.name.endswith(_row_suffix(record.origin.series)))


def made_by_earlier_releases(studies: Collection[str], output: Path) -> list[str]:
    """Name the studies with a view that an earlier release segmented, and that `--overwrite` would segment again."""
    names = []
    for name in studies:
        with suppress(CineError):  # its row says why
            record = Record.load(output / name) or Record()
            if any(view.provenance.segmented_by != __version__ for view in record.views.values()) and not record.edited:
                names.append(name)
    return names


def results_without_study(studies: Collection[str], output: Path) -> list[Path]:
    """Give the result folders in `output` that none of the studies is named for."""
    return [folder for folder in sorted(output.glob("*")) if folder.name not in studies and is_result(folder)]


def _follow_renamed(studies: Mapping[str, Study], output: Path, left: list[Path]) -> None:
    """Give each result that is `left` its study's new name, so that its edits and its verdict stay in the table."""
    records = {folder: Record.load(folder) for folder in left}
    # A folder that no longer has its own name was copied or put aside by the user, and stays where it is.
    origins = {
        folder: record.origin
        for folder, record in records.items()
        if record and record.name == folder.name and record.origin
    }
    # The row of one stack among several passes to the study itself only once that has no other stack.
    chosen = {
        folder: None if _is_one_of_several(record) else origins[folder].series
        for folder, record in records.items()
        if record and folder in origins
    }
    new = [name for name in studies if origins and not label_files_in(output / name)]

    def earlier_results(name: str) -> list[Path]:
        """Give the results that were made from a study's images, starting with any that has its very files."""
        study, found, files = studies[name], [], ""
        assert study.path
        others = set(studies) - {name}
        free = [folder for folder in origins if folder.name.rpartition(_OF_STACK)[0] not in others]
        for series in [study.series] if study.series else set(chosen.values()):
            with suppress(CineError, OSError):  # it cannot be read, which its row will say
                files, images = files_digest(study.path), images_digest(replace(study, series=series).read(silent).main)
                alike = [folder for folder in free if study.series or chosen[folder] == series]
                found += [folder for folder in alike if origins[folder].images == images]
        return sorted(found, key=lambda folder: origins[folder].files != files)

    for name, folders in zip(new, list(in_threads(earlier_results, new)), strict=True):
        if folder := next((folder for folder in folders if folder.exists()), None):
            with suppress(OSError):  # the name is taken, and a note will tell of the result that is left
                folder.rename(output / name)


def _plan(study: Study, folder: Path, job: Job) -> _Task:
    """Decide what a study needs. Refuse, before any work, a result that only `--overwrite` may replace."""
    with refusing_write_errors():
        clear_unfinished(folder)
        record = Record.of(folder)
        # A series that was chosen for `segment` or in Slicer stays chosen.
        if record.origin and (study.series or not _is_one_of_several(record)):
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


def _run_all(tasks: Mapping[str, _Task], scheduler: str | None) -> Generator[tuple[str, _Outcome], None, None]:
    """Give each study's name and its outcome, as it ends."""
    waiting, alone = dict(tasks), False
    while waiting:
        # A worker that dies takes the pool with it. The next study then runs alone, to learn whether it was the cause.
        chosen = list(waiting)[:1] if alone else list(waiting)
        try:
            with _executor(scheduler, len(chosen)) as executor:
                futures = {executor.submit(_run, waiting[name]): name for name in chosen}
                for future in as_completed(futures):
                    yield futures[future], future.result()
                    del waiting[futures[future]]
            alone = False
        except BrokenExecutor:
            if alone:
                del waiting[chosen[0]]
                yield chosen[0], _Outcome("The process died on this study, most likely for lack of memory.")
            alone = not alone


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


@contextmanager
def _executor(scheduler: str | None, studies: int) -> Iterator[Executor]:
    if scheduler is not None:
        try:
            from distributed import Client  # noqa: PLC0415 - an optional extra

            client = Client(scheduler, timeout=_SCHEDULER_TIMEOUT_S)
        except ImportError as error:
            raise CineError("--scheduler needs Dask. Install the `cluster` extra.") from error
        except (OSError, ValueError) as error:
            raise CineError("The Dask scheduler does not answer. Check its address.") from error
        with client:
            yield client.get_executor(pure=False)
        return
    workers = min(core_count(), studies, _MOST_WORKERS)
    threads = str(core_count() // workers)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (threads,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: str) -> None:
    """Share the cores out, leave Ctrl-C to the parent, and end with it: an orphan would race a resumed run."""
    os.environ["OMP_NUM_THREADS"] = threads
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            _thread.interrupt_main(signal.SIGTERM)
            time.sleep(_CLEAN_UP_S if callable(signal.getsignal(signal.SIGTERM)) else 0)
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
