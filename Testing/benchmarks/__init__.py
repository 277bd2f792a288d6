"""Every figure in docs/ comes from one of these. Run them with `python Testing/benchmark.py NAME`."""

import time

import numpy as np


def table(title, header, rows):
    """Print a Markdown table, a row as soon as it is known."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)


def triple(values, digits=3):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def timed(function, repeats=1):
    """Give the median seconds of a call, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result
