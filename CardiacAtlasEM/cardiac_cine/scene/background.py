"""The one thread that works while the user looks at a result: it fits the heart, and reads a cohort's next study.

It must touch no node. Python's threads stand still while Qt's event loop idles, so it gets on only while it is waited
for.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

_MOMENT_S = 0.02


def start[Outcome](work: Callable[[], Outcome]) -> "Future[Outcome]":
    """Begin some work, after any that was started before."""
    return _thread().submit(work)


def is_done_after_a_moment(job: "Future[Any]") -> bool:
    """Let the thread work for a moment, too short for the user to notice. Tell whether a job has then ended."""
    return bool(wait([job], _MOMENT_S).done)


@cache
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)
