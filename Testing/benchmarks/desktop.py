"""How long desktop Slicer takes to show a result, beside the bare work in the same process.

Each time runs from the press of a button until the contours, numbers and curves have been drawn. The fitted heart
follows later. Apply is set against segmenting and measuring the examination.

A cohort's next study is set against reading its images and labels from their files. Its time is that of Save and next
with nothing to save, and includes closing the study before. That one has been on show until its heart was fitted, and
meanwhile the panel has read the next one's images.
"""

import shutil
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from atlas_em.command import main as command
from benchmarks import table
from cardiac_cine.workflow.cohort_tables import write_cohort
from desktop.user import LAUNCHER, at_slicer
from support.real_data import FOLDER

_STUDIES = {"Siemens": "siemens/patient1.zip", "SCD0000201": "sunnybrook/SCD0000201/dicom.zip"}
_REPEATS = 3
_STOPWATCH = """
import time
from atlas_em.examination import segment_examination
from cardiac_cine.measuring import measure
from cardiac_cine.scene import folders
from cardiac_cine.scene.examinations import examination_of
from cardiac_cine.workflow.stored import read_result, read_study_of
from cardiac_cine.writing.record import Record


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def compute():
    examination, start = examination_of(ui.inputSelector.currentNode())[0], clocks()
    measure(segment_examination(examination))
    return clocks() - start


def read():
    folder, start = folders.folder_of(result()), clocks()
    record = Record.of(folder)
    read_result(folder, record, read_study_of(folder, record)[0])
    return clocks() - start


def press(button):
    before = ui.resultSelector.currentNodeID
    drawn.clear()
    start = clocks()
    button.click()
    slicer.app.sendPostedEvents()  # which paints what is due, and fires no timer
    taken = clocks() - start
    assert drawn and drawn[-1] and ui.resultSelector.currentNodeID != before, "no new contours are on screen"
    return taken, len(drawn)


drawn, results = [], panel().results
red = slicer.app.layoutManager().sliceWidget("Red").sliceView().renderWindow()
red.AddObserver("EndEvent", lambda *_: drawn.append(results.measurements is not None))
"""


def apply_runs(user, study):
    for _ in range(1 + _REPEATS):
        user.ask("slicer.mrmlScene.Clear()")
        user.click("ui.fileButton")
        user.pick_path(study)
        user.screenshot()  # so that the study has been drawn
        yield user.ask("compute()"), *user.ask("press(ui.applyButton)")


def next_study_runs(user, study):
    """Step through a cohort of copies of one study, and look at each until its heart has been fitted."""
    cohort, names = Path(tempfile.mkdtemp(dir=user.folder)), [f"copy{number}" for number in range(2 + _REPEATS)]
    with redirect_stdout(None):
        command(["segment", str(study), "-o", str(cohort / names[0])])
    for name in names[1:]:
        shutil.copytree(cohort / names[0], cohort / name)
    write_cohort(cohort, dict.fromkeys(names, ""), overwrite=False)
    user.ask("slicer.mrmlScene.Clear()")
    user.click("ui.cohortButton")
    user.pick_path(cohort)
    for _ in range(1 + _REPEATS):
        user.wait_for("values() and has_surfaces()")
        user.screenshot()
        yield user.ask("read()"), *user.ask("press(ui.nextButton)")


def row(name, runs):
    """Give the medians of some runs. The first is left out, since it loads the models and the libraries."""
    bare, shown, draws = map(np.array, zip(*list(runs)[1:], strict=True))
    seconds = (f"{np.median(clocks[:, 0]):.2f} s" for clocks in (bare, shown))
    return name, *seconds, *(f"{ratio:.2f}" for ratio in np.median(shown / bare, 0)), draws.max()


def main():
    if not LAUNCHER:
        raise SystemExit("set CARDIAC_SLICER to a desktop Slicer's launcher")
    with tempfile.TemporaryDirectory() as folder, at_slicer(Path(folder)) as user:
        user.open_module("Cardiac Atlas EM")
        user.ask(_STOPWATCH)
        for title, bare, runs in (
            ("Apply", "Segmenting and measuring", apply_runs),
            ("The next study of a cohort", "Reading", next_study_runs),
        ):
            rows = [row(name, runs(user, FOLDER / study)) for name, study in _STUDIES.items()]
            table(title, ["", bare, "Until shown", "Ratio", "Ratio of CPU time", "Red view drawn"], rows)
