"""Set up a virtual environment in this checkout, and run something in it. Needs only Python 3.11 or later.

python run.py sample    segment the built-in synthetic study into out/
python run.py test      run ruff, mypy and the tests; further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments: str) -> None:
    """Run a module in the environment, and stop if it fails."""
    if status := subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT):
        raise SystemExit(status)


def main(task: str = "", *arguments: str) -> None:
    """Install what a task needs, and do it."""
    if task not in ("sample", "test"):
        raise SystemExit(__doc__)
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    # The tests of training run where PyTorch is there. It is large, so it is installed only when asked for.
    python(
        "pip",
        "install",
        "--quiet",
        "--editable",
        ".[test]" if task == "test" else ".",
        *os.environ.get("CARDIAC_ALSO_INSTALL", "").split(),
    )
    if task == "sample":
        python("atlas_em", "segment", "--sample", "-o", "out", "--report", *arguments)
        print("The results are in out/. Open out/report.html.")
    else:
        python("ruff", "check")
        python("ruff", "format", "--check")
        python("mypy")
        python("pytest", *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
