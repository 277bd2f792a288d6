"""Every feature through the command, the console and the panel, on two real studies and on a large one."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from atlas_em.examination import segment_examination
from benchmarks import table, timed
from cardiac_cine.cine import Examination, Geometry
from cardiac_cine.imaging.masks import grown
from cardiac_cine.measuring import measure
from cardiac_cine.reading import list_series, read_cine, read_examination
from cardiac_cine.sample import synthetic_sample
from cardiac_cine.structures import LV
from support import dicom
from support.cohorts import edit_labels
from support.processes import ENVIRONMENT, MODULES, ROOT, measured
from support.real_data import FOLDER

_REPEATS = 3
_GROWTH = 10


def large_study(folder):
    """512 x 512 x 18 x 30, from the sample."""
    cine = synthetic_sample(frames=30)[0]
    voxels = cine.voxels[:, (np.arange(18) * 11 / 18).astype(int)].repeat(2, 2).repeat(2, 3)
    geometry = Geometry(cine.geometry.ijk_to_lps @ np.diag([0.5, 0.5, 11 / 18, 1]))
    padded = np.pad(voxels, [(0, 0), (0, 0), *((0, 512 - side) for side in voxels.shape[2:])])
    return dicom.save(dicom.images(replace(cine, voxels=padded, geometry=geometry)), folder)


def commands(study, out):
    def run(module, *arguments):
        runs = [measured(module, *arguments, "-o", out, "--overwrite")[:2] for _ in range(_REPEATS)]
        return "{:.2f} s, {:.0f} MB".format(*np.median(runs, 0))

    yield "`epicardial-levelset segment`", run("epicardial_levelset", "segment", study)
    yield "`segment --method atlas`", run("atlas_em", "segment", study, "--method", "atlas")
    yield "`segment`", run("atlas_em", "segment", study)
    for exports in ("--strain", "--strain --report", "--movie", "--meshes", "--dicom-seg", "--dicom-sr"):
        yield f"`segment {exports}`", run("atlas_em", "segment", study, *exports.split())
    yield "`measure`", run("atlas_em", "measure", out / "labels.nii.gz")


def growth(folder):
    """`segment` on a real study, and on the same with ten times the pixels, and ten times the frames."""
    cine = read_cine(FOLDER / "sunnybrook" / "SCD0000401" / "dicom.zip")
    zoom = _GROWTH**0.5
    finer = np.array([[ndimage.zoom(image, zoom, order=1) for image in frame] for frame in cine.voxels])
    frames = _GROWTH * len(cine.voxels)
    between = np.array(
        [
            (now + (then - now.astype(np.float32)) * step / _GROWTH).astype(now.dtype)
            for now, then in zip(cine.voxels, np.roll(cine.voxels, -1, 0), strict=True)
            for step in range(_GROWTH)
        ]
    )
    cines = {
        "As it is": cine,
        "Finer pixels": replace(
            cine, voxels=finer, geometry=Geometry(cine.geometry.ijk_to_lps @ np.diag([1 / zoom, 1 / zoom, 1, 1]))
        ),
        "More frames": replace(cine, voxels=between, times_ms=tuple(np.arange(frames) * cine.frame_ms / _GROWTH)),
    }
    for title, one in cines.items():
        study = dicom.save(dicom.images(one), folder / title)
        seconds, peak, _ = measured("atlas_em", "segment", study, "-o", folder / "grown", "--overwrite")
        yield title, " x ".join(map(str, one.voxels.shape)), f"{seconds:.1f}", f"{peak:.0f}"
        shutil.rmtree(study)


def in_slicer(study, out):
    import slicer

    import host

    desk = host.start()
    from cardiac_cine.scene import nodes
    from cardiac_cine.scene.result import Result
    from EpicardialLevelSet import EpicardialLevelSetLogic
    from support.scene import paint

    def step(function):
        return f"{timed(function)[0]:.2f} s"

    def longest_pause():
        """Run the event loop until the surfaces are made, and give its longest turn."""
        turns = []
        while not nodes.stored(result.sequence, "Meshed"):
            turns.append(timed(slicer.app.processEvents)[0])
        return f"{max(turns, default=0):.2f} s"

    slicer.mrmlScene.Clear()
    widget = slicer.util.getModuleWidget("CardiacAtlasEM")
    logic, ui, level_set = widget.logic, widget.ui, EpicardialLevelSetLogic()
    warm_up = logic.segment(sample := logic.loadSample())
    logic.show(warm_up)
    logic.export(warm_up, out / "sample", report=True)
    level_set.segment(sample)
    slicer.mrmlScene.Clear()
    yield "Console: `loadStudy`", step(lambda: ui.inputSelector.setCurrentNode(nodes.proxy_of(logic.loadStudy(study))))
    cine = ui.inputSelector.currentNode()
    yield "Panel: Apply, until the contours and numbers show", step(ui.applyButton.click)
    result = Result(ui.resultSelector.currentNode())
    yield "Panel: the longest pause while the heart is fitted", longest_pause()
    yield "Console: `segment`", step(lambda: logic.segment(cine))
    yield "Console: the level set's `segment`", step(lambda: level_set.segment(cine))
    labels = result.labels()[result.browser.GetSelectedItemNumber()]
    paint(result, "rv", (labels == 3) & (np.arange(len(labels)) == len(labels) // 2)[:, None, None], erase=True)
    yield "Panel: numbers follow an edit", step(widget.panel.results.refresh)
    yield "Panel: Propagate edits", step(ui.propagateButton.click)
    yield "Panel: Track", step(ui.strainButton.click)
    desk.answers += [str(out / "panel"), str(out / "panel.html")]
    yield "Panel: Export", step(ui.exportButton.click)
    yield "Panel: Report", step(ui.reportButton.click)
    drawing = Result(level_set.newDrawing(cine))
    paint(drawing, "epicardium", (labels == 1) | (labels == 2))
    yield "Console: `follow`, every slice", step(lambda: level_set.follow(cine, drawing.sequence))
    assert not desk.errors


def long_axis_seconds():
    examination = read_examination(FOLDER / "siemens")
    whole, stack = (
        timed(lambda one=one: measure(segment_examination(one)), 7)[0]
        for one in (examination, Examination.of(examination.main))
    )
    return whole - stack


def widen_cavity(labels):
    labels[grown(labels == LV)] = LV


def others(folder):
    for module in MODULES:
        code = (
            "import time, types, host.application as a; a.MODULES = (); a.start(); t = time.perf_counter()\n"
            f"import {module} as m; m.{module}(types.SimpleNamespace()).setup()\n"
            "a.slicer.app._target.startupCompleted.emit()\n"
            "print(1000 * (time.perf_counter() - t))"
        )
        printed = subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT, cwd=ROOT / "Testing")
        yield f"Loading {module} at start-up", f"{float(printed):.0f} ms"

    yield "What the long axis adds to segmenting and measuring Siemens", f"{long_axis_seconds():.2f} s"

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

    for count in (10, 100):
        shutil.copytree(folder / f"whole{count}", corrected := folder / f"corrected{count}")
        for labels in corrected.glob("*/labels.nii.gz"):
            edit_labels(labels, widen_cavity)
        runs = {
            "compare": (folder / f"whole{count}", corrected, "-o", folder / f"compared{count}"),
            "adapt": (corrected, "-o", folder / f"adapted{count}.npz"),
        }
        for name, arguments in runs.items():
            seconds, peak, _ = measured("atlas_em", name, *arguments)
            yield f"`{name}` of the batch of {count}", f"{seconds:.0f} s, {peak:.0f} MB"

    for subject in sorted(FOLDER.glob("acdc/training/*"))[:8]:
        shutil.copytree(subject, folder / "eight" / subject.name, copy_function=shutil.copyfile)
    for count, dataset in ((8, folder / "eight"), (79, FOLDER / "acdc" / "training")):
        for module, name in (("atlas_em", "build-atlas"), ("epicardial_levelset", "train")):
            seconds, peak, _ = measured(module, name, dataset, "-o", folder / "model.npz", "--overwrite")
            yield f"`{name}`, {count} subjects", f"{seconds:.0f} s, {peak:.0f} MB"


def main(part=""):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        studies = {
            "Sunnybrook, 256 x 256 x 11 x 20": FOLDER / "sunnybrook" / "SCD0000401" / "dicom.zip",
            "Siemens, with its long axis": FOLDER / "siemens",
            "512 x 512 x 18 x 30": large_study(folder / "large"),
        }
        for title, measuring in (("commands", commands), ("slicer", in_slicer)):
            if part in ("", title):
                columns = [dict(measuring(study, folder / f"{title}{n}")) for n, study in enumerate(studies.values())]
                table(title.capitalize(), ["", *studies], ((key, *(c[key] for c in columns)) for key in columns[0]))
        if part in ("", "growth"):
            table("At ten times the size", ["", "Frames, slices, rows, columns", "Seconds", "MB"], growth(folder))
        if part in ("", "others"):
            table("Others", ["", ""], others(folder))
