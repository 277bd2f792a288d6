"""Segment a folder of studies, side by side, into a folder each and one table."""

import hashlib
import json
import multiprocessing
import os
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.cine import Cine, Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.parallel import core_count
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_examination
from cardiac_cine.reading.volumes import image_name, stem, volumes_in
from cardiac_cine.workflow.methods import Method
from cardiac_cine.workflow.study import process
from cardiac_cine.writing.results import MEASUREMENTS, PARTIAL, Exports
from cardiac_cine.writing.tables import write_table

TABLE = "cohort.csv"
_SCHEDULER_TIMEOUT_S = 15


@dataclass(frozen=True)
class Job:
    """How every study of a cohort is treated."""

    method: Method
    exports: Exports = Exports()
    overwrite: bool = False


def run_batch(
    folder: Path, output: Path, job: Job, *, scheduler: str | None = None, progress: Progress = silent
) -> dict[str, str]:
    """Segment each folder, zip or volume directly in `folder`, and give each study's cause of failure, or "".

    A result that was finished from the same files in the same way is kept. Failed studies are tried again.
    """
    folder, output = folder.resolve(), output.resolve()
    studies = _studies(folder, output)
    way = repr((__version__, job.method.fingerprint(), job.exports))
    stamps = {name: _stamp(path, way) for name, path in studies.items()}
    finished = {name: result.get("batch_stamp") for name in studies if (result := _result(output / name))}
    if not job.overwrite and any(stamp != stamps[name] for name, stamp in finished.items()):
        raise CineError(
            "The output folder holds results from other files, settings or models. Choose another folder, or add "
            "--overwrite."
        )
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CineError(f"The results cannot be written ({error.strerror}). Choose another folder.") from error
    for leftover in [*output.glob(f"{PARTIAL}*"), *output.glob(f"*/{PARTIAL}*")]:
        shutil.rmtree(leftover, ignore_errors=True)

    failures = {} if job.overwrite else dict.fromkeys(finished, "")
    alone = False
    while waiting := [name for name in studies if name not in failures]:
        # A worker that dies takes the pool with it. The next study then runs alone, to learn whether it was the cause.
        chosen = waiting[:1] if alone else waiting
        try:
            with _executor(scheduler, len(chosen)) as executor:
                futures = {executor.submit(run_study, studies[n], output / n, job, stamps[n]): n for n in chosen}
                for future in as_completed(futures):
                    failures[futures[future]] = future.result()
                    progress(len(failures) / len(studies), f"{len(failures)} of {len(studies)} studies")
            alone = False
        except BrokenExecutor:
            if alone:
                failures[chosen[0]] = "The process died on this study, most likely for lack of memory."
            alone = not alone
    failures = {name: failures[name] for name in studies}
    _write_cohort(output, failures)
    return failures


def run_study(path: Path, folder: Path, job: Job, stamp: str) -> str:
    """Segment one study, in a worker here or on a cluster. Give the cause of failure, or ""."""

    def stamped(cine: Cine, progress: Progress) -> Segmentation:
        result = job.method(cine, progress)
        return replace(result, provenance=result.provenance | {"batch_stamp": stamp})

    try:
        (folder / MEASUREMENTS).unlink(missing_ok=True)  # an earlier result must not outlive a failure
        process(lambda: read_examination(path), stamped, folder, exports=job.exports, overwrite=True)
    except CineError as error:
        return str(error)
    except Exception as error:  # noqa: BLE001 - one study must not end the cohort
        return f"Unexpected {type(error).__name__}. Run `segment` on this study, and report what it prints."
    return ""


def _studies(folder: Path, output: Path) -> dict[str, Path]:
    if not folder.is_dir() or folder == output:
        raise CineError("Give a folder of studies, and another folder for the results.")
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    paths = [
        p for p in visible if (p.is_dir() and not output.is_relative_to(p)) or p.suffix.lower() in (".zip", ".dcm")
    ]
    images = volumes_in(folder, labels=False)
    labelled = set(map(stem, images))
    paths = sorted(paths + images + [p for p in volumes_in(folder, labels=True) if image_name(p) not in labelled])
    if not paths:
        raise CineError("The folder holds no study. Put each in it as a folder, a zip, or a NIfTI or NRRD file.")
    short = [path.name if path.is_dir() else stem(path).removesuffix(".zip") for path in paths]
    uses = Counter(name.casefold() for name in short)
    return {name if uses[name.casefold()] == 1 else path.name: path for name, path in zip(short, paths, strict=True)}


def _stamp(path: Path, way: str) -> str:
    """Digest the names, sizes and times of a study's files."""
    files = [file for file in sorted(path.rglob("*")) if file.is_file()] if path.is_dir() else [path]
    listing = [
        (str(file.relative_to(path)), (state := file.stat()).st_size, int(state.st_mtime))
        for file in files
        if file.exists()
    ]
    return hashlib.sha256(ascii((way, listing)).encode()).hexdigest()[:16]


def _result(folder: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads((folder / MEASUREMENTS).read_bytes())
    except (OSError, ValueError):
        return {}
    return content


def _write_cohort(output: Path, failures: dict[str, str]) -> None:
    """Write a row a study, reading one result at a time."""
    columns: dict[str, None] = {}
    for name in (name for name, failure in failures.items() if not failure):
        columns |= {key: None for key, value in _result(output / name).items() if isinstance(value, int | float)}

    def row(name: str, failure: str) -> list[object]:
        result = {} if failure else _result(output / name)
        warnings, notes = (" | ".join(result.get(key, [])) for key in ("warnings", "notes"))
        texts = [warnings, result.get("input"), result.get("method"), notes]
        return [name, "failed" if failure else "ok", failure, *map(result.get, columns), *texts]

    partial = output / f".{TABLE}"
    header = ["study", "status", "error", *columns, "warnings", "input", "method", "notes"]
    write_table(partial, header, (row(*item) for item in failures.items()))
    partial.replace(output / TABLE)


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
    workers = min(core_count(), studies)
    threads = str(core_count() // workers)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (threads,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: str) -> None:
    """Share the cores out, leave Ctrl-C to the parent, and end with it: an orphan would race a resumed run."""
    os.environ["OMP_NUM_THREADS"] = threads
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
