"""Progress callbacks for long work."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done (0 to 1) and the name of the current step. It may raise to cancel."""


def silent(fraction: float, step: str) -> None:
    """Ignore progress."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """Give a callback whose 0 to 1 covers `start` to `end` of `progress`."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def titled(progress: Progress, title: str) -> Progress:
    """Give a callback that reports every step under one title."""
    return lambda fraction, step: progress(fraction, title)
