"""For running the commands from the checkout."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = ("CardiacAtlasEM", "EpicardialLevelSet")
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(str(ROOT / module) for module in MODULES)}

_MEASURED = """
import atexit, runpy, sys
sys.modules["pytest"] = None  # as for a user, who has none: SciPy has NumPy import it wherever it is installed
atexit.register(lambda: print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


def listed(module):
    """Give the files that CMake installs for a module."""
    return re.findall(r"^  (\S+\.\w+)$", (ROOT / module / "CMakeLists.txt").read_text(), re.MULTILINE)


def measured(module, *arguments):
    """Run a module as a fresh process, on Linux. Give its seconds, its peak MB, and the lines that it printed."""
    paths = (ENVIRONMENT["PYTHONPATH"], str(ROOT / "Testing"), os.environ.get("PYTHONPATH"))
    environment = ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once, not on every run
    start = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, module, *map(str, arguments)]
    *lines, peak = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    return time.perf_counter() - start, int(peak) / 1000, lines
