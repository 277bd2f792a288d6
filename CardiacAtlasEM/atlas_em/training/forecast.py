"""Tell how long a training will take, from the pace of its first steps."""

import math
import time
from collections.abc import Callable

from cardiac_cine.progress import Progress

_WARM_UP_STEPS, _TIMED_STEPS = 3, 6
_MOST_MINUTES = 100
"""A longer time is given in hours."""


def forecasting(progress: Progress, announce: Callable[[str], None]) -> Progress:
    """Give a callback for each step that passes `progress` on, and that announces the time left, once."""
    seen: list[tuple[float, float]] = []

    def report(fraction: float, step: str) -> None:
        seen.append((time.monotonic(), fraction))
        if len(seen) == _WARM_UP_STEPS + _TIMED_STEPS:
            (start, first), (now, _) = seen[_WARM_UP_STEPS - 1], seen[-1]
            announce(f"Training should take about {_in_words((1 - fraction) * (now - start) / (fraction - first))}.")
        progress(fraction, step)

    return report


def _in_words(seconds: float) -> str:
    minutes = math.ceil(seconds / 60)
    if minutes > _MOST_MINUTES:
        return f"{minutes / 60:.1f} hours"
    return f"{minutes} minutes" if minutes > 1 else "a minute"
