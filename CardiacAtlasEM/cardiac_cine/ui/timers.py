"""Timers for work that waits for a pause."""

from collections.abc import Callable
from typing import Any

import qt


def single_shot(interval_ms: int, slot: Callable[[], None]) -> Any:
    """Give a timer that fires once after each start."""
    timer = qt.QTimer()
    timer.setSingleShot(True)  # PythonQt hides this property
    timer.interval = interval_ms
    timer.connect("timeout()", slot)
    return timer
