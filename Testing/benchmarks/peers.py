"""Us and the open network myopari, side by side on the Sunnybrook studies. docs/evidence/speed.md installs it.

Each contender runs in a process of its own, on every core, after a warm-up. Given a study's name, as in
`peers SCD0000401`, only that study and the default method are timed, and myopari on a few frames.
"""

import json
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from atlas_em.settings import METHODS
from benchmarks import table, timed
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.parallel import core_count
from cardiac_cine.reading import read_labels
from support.processes import measured
from support.real_data import FOLDER, contoured_dice, sunnybrook

_FEW_FRAMES = 4
"""myopari does the same work on every frame, so these give its time for all."""
_EXAMINATION = (FOLDER / "siemens", "--strain", "--report", "--meshes")


def studies(name):
    found = [study for study in sunnybrook() if name in ("", study.name)]
    if not found:
        raise SystemExit(f"Name one of {', '.join(study.name for study in sunnybrook())}.")
    return found


def scored(labels, study):
    return contoured_dice(labels == 1, study.endo), contoured_dice(inside_epicardium(labels), study.epi)


def myopari(study, few_frames):
    """Time only the calls of its network. Its package's own import needs napari; its processors do not."""
    import onnxruntime

    folder = Path(find_spec("myopari").origin).parent
    sys.path.append(str(folder / "processors"))
    import functions_utils as peer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = core_count()
    session, spent = onnxruntime.InferenceSession(folder / "Resources" / "tiramisu_acdc_fp32.onnx", options), []
    run = session.run
    session.run = lambda *arguments: spent.append(timed(lambda: run(*arguments))) or spent[-1][1]

    def segment(frame):
        labels = peer.predict_data_model(
            peer.preprocess_data_array(frame.T), session, num_classes=4, min_size_remove=800, device="cpu", onnx=True
        )
        seconds = sum(seconds for seconds, _ in spent)
        spent.clear()
        return seconds, np.array([0, 3, 2, 1])[labels.astype(int).T]

    segment(study.cine.voxels[0])
    labels, seconds = np.zeros(study.cine.voxels.shape, np.uint8), []
    contoured_first = list(dict.fromkeys([study.ed, study.es, *range(len(labels))]))
    for frame in contoured_first[: _FEW_FRAMES if few_frames else None]:
        own, labels[frame] = segment(study.cine.voxels[frame])
        seconds.append(own)
    return np.mean(seconds) * len(labels), *scored(labels, study)


def in_process(study):
    """From DICOM to written results, once the libraries are loaded, in a process that is set up as `batch` does it."""
    from atlas_em.examination import ExaminationMethod
    from cardiac_cine.structures import VENTRICLES
    from cardiac_cine.workflow.study import Job, Study, process
    from cardiac_cine.workflow.tuning import tune_process

    def run():
        with tempfile.TemporaryDirectory() as out:
            process(Study(zip_of(study)), Job(ExaminationMethod(METHODS["learned"]), VENTRICLES), Path(out))

    tune_process()
    run()
    return timed(run, 5)[0], "", ""


def applied(study):
    """From a cine in memory to its labels, as in the panel. This is the work that myopari does."""
    from atlas_em.pipeline import segment

    segment(study.cine)
    return timed(lambda: segment(study.cine), 5)[0], "", ""


def zip_of(study):
    return FOLDER / "sunnybrook" / study.name / "dicom.zip"


def whole_process(module, *arguments, repeats=5):
    """Give the median seconds and peak MB of a `segment` command, after a first run."""
    return np.median([measured(module, "segment", *arguments, "--overwrite")[:2] for _ in range(1 + repeats)][1:], 0)


def command(module, method, name):
    """The whole process, from DICOM to written results."""
    for study in studies(name):
        with tempfile.TemporaryDirectory() as out:
            seconds, peak = whole_process(module, zip_of(study), "-o", out, "--method", method)
            labels = onto_grid(read_labels(Path(out, "labels.nii.gz")), study.cine).voxels
        dice = scored(labels, study) if module == "atlas_em" else ("", contoured_dice(labels > 0, study.epi))
        yield seconds, *dice, peak


def apart(contender, name):
    _, peak, lines = measured("benchmarks.peers", contender.__name__, name)
    return [(*row, peak) for row in json.loads(lines[-1])]


def main(name=""):
    contenders = {
        "myopari, its network's calls alone": lambda: apart(myopari, name),
        "`cardiac-atlas-em segment`, whole process": lambda: command("atlas_em", "learned", name),
        "The same work in a running process": lambda: apart(in_process, name),
        "Segmenting alone, in a running process": lambda: apart(applied, name),
    }
    if not name:
        contenders |= {
            "`--method atlas`, whole process": lambda: command("atlas_em", "atlas", name),
            "`--method published`, whole process": lambda: command("atlas_em", "published", name),
            "`epicardial-levelset segment`, whole process": lambda: command("epicardial_levelset", "learned", name),
            "`--method bands`, whole process": lambda: command("epicardial_levelset", "bands", name),
        }
    means = []

    def row(title, run):
        seconds, endo, epi, peak = zip(*run(), strict=True)
        means.append(np.mean(seconds))
        return (
            title,
            means[-1],
            f"{means[0] / means[-1]:.0f}",
            f"{min(peak):.0f} to {max(peak):.0f}",
            *("" if "" in dice else f"{np.mean(dice):.4f}" for dice in (endo, epi)),
        )

    title = f"{', '.join(study.name for study in studies(name))}, on {core_count()} cores"
    header = ["", "Seconds a study", "Times as fast", "Peak MB", "Endocardium", "Epicardium"]
    table(title, header, (row(*item) for item in contenders.items()))
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = whole_process("atlas_em", *_EXAMINATION, "-o", out, repeats=3)
    print(
        f"\nThe Siemens examination, with {' '.join(_EXAMINATION[1:])}: {seconds:.2f} s in {peak:.0f} MB, "
        f"which is {seconds / means[1]:.2f} times the whole process."
    )


if __name__ == "__main__":
    contender, name = sys.argv[1:]
    run = partial(myopari, few_frames=bool(name)) if contender == "myopari" else globals()[contender]
    print(json.dumps([run(study) for study in studies(name)]))
