"""Every feature through the command, the console and the panel, on a usual study and on one ten times its size."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import table, timed
from cardiac_cine.cine import Geometry
from cardiac_cine.reading import list_series
from cardiac_cine.sample import synthetic_sample
from support import dicom
from support.processes import ENVIRONMENT, MODULES, ROOT, measured
from support.real_data import FOLDER


def large_study(folder):
    """512 x 512 x 18 x 30, from the sample."""
    cine = synthetic_sample(frames=30)[0]
    voxels = cine.voxels[:, (np.arange(18) * 11 / 18).astype(int)].repeat(2, 2).repeat(2, 3)
    geometry = Geometry(cine.geometry.ijk_to_lps @ np.diag([0.5, 0.5, 11 / 18, 1]))
    padded = np.pad(voxels, [(0, 0), (0, 0), *((0, 512 - side) for side in voxels.shape[2:])])
    return dicom.save(dicom.images(replace(cine, voxels=padded, geometry=geometry)), folder)


def commands(study, out):
    def run(module, *arguments):
        seconds, peak, _ = measured(module, *arguments, "-o", out, "--overwrite")
        return f"{seconds:.1f} s, {peak:.0f} MB"

    yield "`epicardial-levelset segment`", run("epicardial_levelset", "segment", study)
    yield "`segment --method atlas`", run("atlas_em", "segment", study, "--method", "atlas")
    yield "`segment`", run("atlas_em", "segment", study)
    for export in ("--report", "--meshes", "--dicom-seg"):
        yield f"`segment {export}`", run("atlas_em", "segment", study, export)
    yield "`measure`", run("atlas_em", "measure", out / "labels.nii.gz")


def in_slicer(study, out):
    import slicer

    import host

    desk = host.start()
    from cardiac_cine.scene import nodes
    from cardiac_cine.scene.result import Result
    from EpicardialLevelSet import EpicardialLevelSetLogic
    from support.scene import paint

    def step(function):
        return f"{timed(function)[0]:.1f} s"

    slicer.mrmlScene.Clear()
    widget = slicer.util.getModuleWidget("CardiacAtlasEM")
    logic, ui = widget.logic, widget.ui
    logic.segment(logic.loadSample())  # imports
    yield "Console: `loadStudy`", step(lambda: ui.inputSelector.setCurrentNode(nodes.proxy_of(logic.loadStudy(study))))
    cine = ui.inputSelector.currentNode()
    yield "Console: `segment`", step(lambda: logic.segment(cine))
    yield "Console: the level set's `segment`", step(lambda: EpicardialLevelSetLogic().segment(cine))
    yield "Panel: Apply, until numbers and surfaces show too", step(ui.applyButton.click)
    result = Result(ui.resultSelector.currentNode())
    yield "Console: `measure`", step(lambda: logic.measure(result.sequence))
    labels = result.labels()[result.browser.GetSelectedItemNumber()]
    paint(result, "rv", (labels == 3) & (np.arange(len(labels)) == len(labels) // 2)[:, None, None], erase=True)
    yield "Panel: numbers follow an edit", step(widget.panel.results.refresh)
    yield "Panel: Propagate edits", step(ui.propagateButton.click)
    desk.answers += [str(out / "panel"), str(out / "panel.html")]
    yield "Panel: Export", step(ui.exportButton.click)
    yield "Panel: Report", step(ui.reportButton.click)
    drawing = Result(EpicardialLevelSetLogic().newDrawing(cine))
    paint(drawing, "epicardium", (labels == 1) | (labels == 2))
    yield "Console: `follow`, every slice", step(lambda: EpicardialLevelSetLogic().follow(cine, drawing.sequence))
    assert not desk.errors


def others(folder):
    for module in MODULES:
        code = (
            "import time, types, host.application as a; a.MODULES = (); a.start(); t = time.perf_counter()\n"
            f"import {module} as m; m.{module}(types.SimpleNamespace()); a.slicer.app._target.startupCompleted.emit()\n"
            "print(1000 * (time.perf_counter() - t))"
        )
        printed = subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT, cwd=ROOT / "Testing")
        yield f"Loading {module} at start-up", f"{float(printed):.0f} ms"

    small = dicom.small(synthetic_sample()[0])
    for series in range(60):
        dicom.save(
            dicom.images(small, series, SeriesDescription=f"flow {series}" if series else "cine"),
            folder / "exam" / str(series),
        )
    yield "Choosing from 3,000 files", f"{timed(lambda: list_series(folder / 'exam'))[0]:.1f} s"

    zips = sorted(FOLDER.glob("sunnybrook/*/dicom.zip"))
    for count in (10, 100):
        (cohort := folder / f"cohort{count}").mkdir()
        for number in range(count):
            content = zips[number % 4].read_bytes()
            (cohort / f"{number:03d}.zip").write_bytes(content[: len(content) // 2 if number % 20 == 7 else None])
        seconds, peak, _ = measured("atlas_em", "batch", cohort, "-o", folder / f"whole{count}")
        done = len(list(folder.glob(f"whole{count}/*/measurements.json")))
        yield (
            f"`batch` of {count}, {count - done} damaged",
            f"{3600 * done / seconds:.0f} studies an hour; {peak:.0f} MB in the parent",
        )
    command = [sys.executable, "-m", "atlas_em", "batch", cohort, "-o", folder / "resumed"]
    try:
        subprocess.run(command, env=ENVIRONMENT, timeout=seconds / 2, check=True)
    except subprocess.TimeoutExpired:
        subprocess.run(command, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
        files = [
            {p.relative_to(top): p.read_bytes() for p in top.rglob("*") if p.is_file()}
            for top in (folder / "whole100", folder / "resumed")
        ]
        yield "That batch, killed halfway and resumed", "the same bytes" if files[0] == files[1] else "DIFFERENT"

    for subject in sorted(FOLDER.glob("acdc/training/*"))[:8]:
        shutil.copytree(subject, folder / "eight" / subject.name, copy_function=shutil.copyfile)
    for count, dataset in ((8, folder / "eight"), (79, FOLDER / "acdc" / "training")):
        for module, name in (("atlas_em", "build-atlas"), ("epicardial_levelset", "train")):
            seconds, peak, _ = measured(module, name, dataset, "-o", folder / "model.npz", "--overwrite")
            yield f"`{name}`, {count} subjects", f"{seconds:.0f} s, {peak:.0f} MB"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        studies = (FOLDER / "sunnybrook" / "SCD0000401" / "dicom.zip", large_study(folder / "large"))
        columns = [dict([*commands(s, folder / str(n)), *in_slicer(s, folder / str(n))]) for n, s in enumerate(studies)]
        table(
            "Features",
            ["", "256 x 256 x 11 x 20", "512 x 512 x 18 x 30"],
            ((key, *(c[key] for c in columns)) for key in columns[0]),
        )
        table("Others", ["", ""], others(folder))
