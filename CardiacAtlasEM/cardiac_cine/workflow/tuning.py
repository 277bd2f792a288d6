"""Settings of a process that is ours alone: a command, or a worker of `batch`. Slicer's are left as they are."""

import atexit
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""Importing makes a few hundred thousand objects and no garbage, and a study leaves a few hundred."""


def tune_process() -> None:
    """Prepare for many small arrays on a few threads. Call it before NumPy is imported.

    On a study of 220 images, which takes 1.3 s of processor time, OpenBLAS's threads would add 0.4 s by spinning
    against ours, and the search for garbage 0.2 s.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
