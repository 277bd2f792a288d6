"""Settings of a process that is ours alone: a command, or a worker of `batch`. Slicer's are left as they are."""

import atexit
import ctypes
import gc
import importlib.util
import os
import platform
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""Importing makes many objects and no garbage. At Python's usual 700, looking for it slows every start."""
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
"""Options of glibc's allocator, from its `malloc.h`."""
_MOST_KEPT_BYTES = 2**28
_UNUSED_PARTS_OF_NUMPY = ("f2py", "testing")
"""SciPy asks for every part of NumPy, and these two take a twentieth of a second to import."""


def tune_process() -> None:
    """Prepare for many small arrays on a few threads. Call it before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin against ours
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # nor need the interpreter look for garbage on its way out
    if platform.libc_ver()[0] == "glibc":
        # What one thread frees then serves the others and the next study, and is not fetched afresh from the system.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
    for part in _UNUSED_PARTS_OF_NUMPY:
        _import_at_first_use("numpy", part)


def _import_at_first_use(package: str, part: str) -> None:
    name = f"{package}.{part}"
    if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules[package], part, module)
