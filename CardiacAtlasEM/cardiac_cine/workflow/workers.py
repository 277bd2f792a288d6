"""Run a cohort's studies side by side: in processes of this computer, or on a Dask cluster."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager

from cardiac_cine.errors import CineError
from cardiac_cine.parallel import core_count
from cardiac_cine.workflow.tuning import tune_process

_SCHEDULER_TIMEOUT_S = 15
_MOST_WORKERS = 61
"""Windows allows a pool no more."""
_CLEAN_UP_S = 5
"""How long a worker whose parent has died may take to remove its unfinished files."""


def in_workers[Task, Outcome](
    run: Callable[[Task], Outcome], tasks: Mapping[str, Task], scheduler: str | None
) -> Generator[tuple[str, Outcome | None], None, None]:
    """Give each task's name and its outcome, as it ends. The outcome is None if the task killed its worker."""
    waiting, alone = dict(tasks), False
    while waiting:
        # A worker that dies takes the pool with it. The next study then runs alone, to learn whether it was the cause.
        chosen = list(waiting)[:1] if alone else list(waiting)
        try:
            with _executor(scheduler, len(chosen)) as executor:
                futures = {executor.submit(run, waiting[name]): name for name in chosen}
                for future in as_completed(futures):
                    yield futures[future], future.result()
                    del waiting[futures[future]]
            alone = False
        except BrokenExecutor:
            if alone:
                del waiting[chosen[0]]
                yield chosen[0], None
            alone = not alone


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
