"""Both modules' self-tests, from the files that CMake installs, and without the packages that Slicer lacks."""

import shutil
import subprocess
import sys

import pytest

from support.processes import MODULES, ROOT, listed

PASSED = "Self-tests: 4 run, 0 failed"


@pytest.mark.parametrize(("extras", "options"), [(["onnxruntime"], []), ([], ["--no-main-window"])])
def test_the_self_tests_pass_from_the_installed_layout(tmp_path, extras, options):
    for module in MODULES:
        for name in listed(module):
            (tmp_path / "modules" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / module / name, tmp_path / "modules" / name)
    shutil.copytree(ROOT / "Testing" / "host", tmp_path / "host")
    shutil.copy(ROOT / "Testing" / "support" / "memory.py", tmp_path)
    absent = {
        "onnxruntime",
        "matplotlib",
        "nibabel",
        "nrrd",
        "jinja2",
        "torch",
        "onnx",
        "distributed",
        "dask",
        "skimage",
        "pandas",
    } - {*extras}
    code = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({absent}))
sys.path[:] = [".", "modules", *(place for place in sys.path if not place.endswith({MODULES}))]
import atlas_em
assert "modules" in atlas_em.__file__
import memory
memory.install()
runpy.run_path({str(ROOT / "Testing" / "self_tests.py")!r})
"""
    assert PASSED in subprocess.check_output([sys.executable, "-c", code, *options], cwd=tmp_path, text=True)
