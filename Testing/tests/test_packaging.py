"""The product as it is installed: by CMake's lists, as a wheel, and from a git URL."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from cardiac_cine.measuring.checks import SEVERITIES
from support.cohorts import contents
from support.processes import MODULES, ROOT, listed

BUNDLED = {"numpy", "scipy", "SimpleITK", "pydicom", "highdicom", "PIL", "vtk"}
SLICER = {"slicer", "vtk", "qt", "ctk", "DICOMLib", "SampleData"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                name.partition(".")[0]
                for name in ([node.module] if hasattr(node, "module") else [a.name for a in node.names])
            )


@pytest.mark.parametrize("module", MODULES)
def test_cmake_lists_every_file(module):
    files = {
        p.relative_to(ROOT / module).as_posix() for p in (ROOT / module).rglob("*.*") if "__pycache__" not in p.parts
    }
    assert set(listed(module)) == files - {"CMakeLists.txt"}


def test_imports_point_one_way():
    own = ["cardiac_cine", "atlas_em", "epicardial_levelset"]
    for path in (path for module in MODULES for path in (ROOT / module).rglob("*.py")):
        package = next((name for name in own if name in path.parts), None)
        allowed = BUNDLED - SLICER | set(own[: own.index(package) + 1] if package else own) | sys.stdlib_module_names
        allowed |= SLICER if package is None or {"scene", "ui"} & {*path.parts} else set()
        allowed |= {"torch", "onnx", "onnxruntime"} if "training" in path.parts else set()
        allowed |= {"distributed"} if path.name == "workers.py" else set()
        assert set(imports(path)) <= allowed, path


@pytest.fixture(scope="module")
def measured_by():
    """Segment the sample with an installed command. Two installs with the very same code and models share a run."""
    runs = {}

    def run(name, site):
        files = frozenset(
            (path, content) for path, content in contents(site).items() if not re.search("dist-info|__pycache__", path)
        )
        if (name, files) not in runs:
            command = [shutil.which(name, path=site / "bin"), "segment", "--sample", "-o", name]
            subprocess.run(command, cwd=site.parent, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
            runs[name, files] = json.loads((site.parent / name / "measurements.json").read_text())
        return runs[name, files]

    return run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_segments_the_sample_outside_the_checkout(tmp_path, source, measured_by):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    requirement = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / "site", requirement], check=True
    )
    assert {"atlas_em", "cardiac_cine", "epicardial_levelset"} < {path.name for path in (tmp_path / "site").iterdir()}
    for name, key in (("cardiac-atlas-em", "lv_edv_ml"), ("epicardial-levelset", "epicardial_ed_ml")):
        assert measured_by(name, tmp_path / "site")[key] > 100


def test_every_warning_has_a_listed_and_documented_code():
    source = "".join(path.read_text(encoding="utf-8") for module in MODULES for path in (ROOT / module).rglob("*.py"))
    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    assert set(re.findall(r'QualityWarning\(\s*"(\w+)"', source)) <= set(SEVERITIES)
    assert [code for code in SEVERITIES if source.count(f'"{code}"') < 2] == []
    assert [code for code in SEVERITIES if f"`{code}`" not in manual] == []


def test_the_commands_options_are_all_documented(capsys):
    from atlas_em.command import main
    from epicardial_levelset.command import main as levelset

    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for program, names in (
        (main, ("segment", "measure", "batch", "compare", "adapt", "build-atlas", "train-prior")),
        (levelset, ("segment", "batch", "train")),
    ):
        for name in names:
            with pytest.raises(SystemExit):
                program([name, "--help"])
            assert {
                option for option in re.findall(r"--[a-z-]+[a-z]", capsys.readouterr().out) if option not in manual
            } == set()
