"""Settings of a process that is ours alone: a command, or a worker of `batch`. Slicer's are left as they are."""

import atexit
import ctypes
import gc
import os
import platform

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Importing makes many objects and no garbage. At Python's usual 700, looking for it slows every start."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
"""Options of glibc's allocator, from its `malloc.h`."""
_LARGEST_REUSED_BYTES, _MOST_KEPT_BYTES = 2**25, 2**28


def tune_process() -> None:
    """Prepare for many small arrays on a few threads. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin against ours
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # nor need the interpreter look for garbage on its way out
    if platform.libc_ver()[0] == "glibc":
        # What one thread frees then serves the others and the next study, and is not fetched afresh from the system.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
