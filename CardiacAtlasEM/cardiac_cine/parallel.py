"""Threads for the array work that releases the interpreter's lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

_MOST_THREADS = 8


def core_count() -> int:
    """Give the cores that this process may use. `OMP_NUM_THREADS` lowers it, as `batch` does for its workers."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order on up to eight cores. Between results, the caller can report progress, and cancel.

    The caller's thread is one of those that work. So calls may nest, and one thread less holds memory of its own.
    """
    work = list(items)
    if len(work) < 2 or core_count() < 2:
        yield from map(function, work)
        return
    # A cancelled task stays in the pool's queue until its turn, so it must not itself hold the arrays.
    calls = {number: partial(function, item) for number, item in enumerate(work)}
    tasks = {number: _pool().submit(_call_one, calls, number) for number in calls}
    untried, own = iter(range(len(work))), {}
    try:
        for number in range(len(work)):
            while not tasks[number].done() and (other := next(untried, None)) is not None:
                if other >= number and tasks[other].cancel():  # which succeeds only if no thread has begun it
                    own[other] = _call_one(calls, other)
            yield own.pop(number) if number in own else tasks[number].result()
            del tasks[number]
    finally:
        for task in tasks.values():
            task.cancel()
        calls.clear()


def _call_one[Result](calls: "dict[int, partial[Result]]", number: int) -> Result:
    return calls[number]()


def side_by_side[One, Other](one: Callable[[], One], other: Callable[[], Other]) -> tuple[One, Other]:
    """Give the results of two independent pieces of work, which share the cores."""
    results: Iterator[Any] = in_threads(lambda work: work(), (one, other))
    first, second = results
    return first, second


def in_advance(function: Callable[[], object]) -> None:
    """Begin, on a spare core, work whose result is kept for later. An error is left for the later call to raise."""
    if core_count() > 1:
        _pool().submit(function)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(core_count(), _MOST_THREADS) - 1, thread_name_prefix=__name__)


if hasattr(os, "register_at_fork"):  # a forked child has the pool, but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
