"""Set up a virtual environment in this checkout, and run something in it. Needs only Python 3.12 to 3.14.

python run.py sample    segment the built-in synthetic study into out/
python run.py test      run ruff, mypy and the tests; further arguments go to pytest
python run.py install   only make the environments that `test` uses
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOST_TESTS = ("Testing/in_slicer", "Testing/tests/test_privacy.py")
"""These run on the Python and the libraries that Slicer bundles. The other tests run on the newest libraries."""
MOST_WORKERS = 4
"""Of each pytest. A worker keeps its own segmentations, so more would mostly repeat each other's work."""


class Environment:
    """A virtual environment in the checkout, made by the interpreter `base`, with the requirements installed."""

    def __init__(self, name: str, base: str, *requirements: str) -> None:
        self._python = ROOT / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        if not self._python.exists():
            _run(base, "venv", name)
        self.run("pip", "install", "--quiet", "--no-compile", "--editable", *requirements)

    def run(self, *arguments: str) -> None:
        """Run a module in it."""
        _run(self._python, *arguments)

    def run_aside(self, *arguments: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
        """Run a module in it, with further environment variables, and keep what it prints."""
        return subprocess.run(
            [self._python, "-m", *arguments],
            cwd=ROOT,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )


def _run(python: str | Path, *arguments: str) -> None:
    if status := subprocess.call([python, "-m", *arguments], cwd=ROOT):
        raise SystemExit(status)


def _working(program: str) -> str | None:
    """Find a program on the path. pyenv puts every Python there, even those that it refuses to start."""
    found = shutil.which(program)
    return (
        found
        if found and not subprocess.run([found, "--version"], capture_output=True, check=False).returncode
        else None
    )


def _start_installing(pool: ThreadPoolExecutor) -> "tuple[Future[Environment], Future[Environment] | None]":
    """Give the environment with the newest libraries, and that of the test host if Slicer's Python is there."""
    # Without byte code, each command that a test starts would compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # The tests of training run where PyTorch is there. It is large, so it is installed only when asked for.
    also = os.environ.get("CARDIAC_ALSO_INSTALL", "").split()
    newest = pool.submit(Environment, ".venv", sys.executable, ".[test]", *also)
    if host_python := os.environ.get("CARDIAC_HOST_PYTHON") or _working("python3.12"):
        return newest, pool.submit(Environment, ".venv-host", host_python, ".[test-host]")
    print("The tests of the Slicer modules are skipped: they need python3.12, or CARDIAC_HOST_PYTHON.", flush=True)
    return newest, None


def _pytest(workers: int, *arguments: str) -> tuple[str, ...]:
    """Give pytest's command. A worker takes neighbouring tests, and helps another when it has none left."""
    sharing = ("--numprocesses", str(min(workers, MOST_WORKERS)), "--dist", "worksteal") if workers > 1 else ()
    return "pytest", *sharing, *arguments


def _mypy_without_host(newest: Environment) -> subprocess.CompletedProcess[bytes]:
    """Check the types against Slicer's NumPy. With the stubs of NumPy 2.6, mypy takes several minutes."""
    folder = ROOT / ".venv" / "slicer-numpy"
    if not folder.exists():
        newest.run("pip", "install", "--quiet", "--no-compile", "--no-deps", "--target", str(folder), "numpy==2.4.*")
    return newest.run_aside("mypy", PYTHONPATH=str(folder))


def sample(*arguments: str) -> None:
    """Segment the synthetic study."""
    environment = Environment(".venv", sys.executable, ".")
    environment.run("atlas_em", "segment", "--sample", "-o", "out", "--report", *arguments)
    print("The results are in out/. Open out/report.html.")


def install() -> None:
    """Make the environments of the tests, side by side."""
    with ThreadPoolExecutor() as pool:
        for environment in filter(None, _start_installing(pool)):
            environment.result()


def test(*arguments: str) -> None:
    """Run the checks and the tests side by side. What mypy and the test host print comes last."""
    # As in the commands: OpenBLAS's threads would only spin against the others.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cores, failed = os.cpu_count() or 1, []
    with ThreadPoolExecutor() as pool:
        newest, host = _start_installing(pool)
        if host:
            in_host = _pytest(cores // 2, *HOST_TESTS, *arguments)
            aside = {
                "mypy": pool.submit(lambda: host.result().run_aside("mypy")),
                "pytest in the test host": pool.submit(lambda: host.result().run_aside(*in_host)),
            }
        else:
            aside = {"mypy": pool.submit(lambda: _mypy_without_host(newest.result()))}
        environment = newest.result()
        for check in (("ruff", "check"), ("ruff", "format", "--check"), _pytest(cores, *arguments)):
            try:
                environment.run(*check)
            except SystemExit:
                failed.append(" ".join(check))
        for name, running in aside.items():
            sys.stdout.buffer.write(running.result().stdout)
            sys.stdout.flush()
            if running.result().returncode:
                failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}.")


def main(task: str = "", *arguments: str) -> None:
    """Install what a task needs, and do it."""
    if task not in (tasks := {"sample": sample, "test": test, "install": install}):
        raise SystemExit(__doc__)
    tasks[task](*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
