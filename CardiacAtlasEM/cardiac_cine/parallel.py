"""Threads for the array work that releases the interpreter's lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def core_count() -> int:
    """Give the cores that this process may use. `OMP_NUM_THREADS` lowers it, as `batch` does for its workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Map in order on up to eight cores. The caller's thread stays free to report progress, and to cancel."""
    work = list(items)
    threads = min(core_count(), len(work), 8)
    if threads < 2:
        yield from map(function, work)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, work)
    finally:
        pool.shutdown(cancel_futures=True)
