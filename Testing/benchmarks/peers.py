"""Us and the open peers, side by side on the Sunnybrook studies. docs/speed.md says how to install the peers.

Each contender runs in a process of its own, on every core, after a warm-up.
"""

import json
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from atlas_em.pipeline import make_prior
from atlas_em.settings import METHODS
from benchmarks import table, timed
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.parallel import core_count, in_threads
from cardiac_cine.progress import silent
from cardiac_cine.reading import read_labels
from support.processes import measured
from support.real_data import FOLDER, contoured_dice, sunnybrook


def scored(labels, study):
    return contoured_dice(labels == 1, study.endo), contoured_dice(inside_epicardium(labels), study.epi)


def myopari(study):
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
    seconds, labels = zip(*map(segment, study.cine.voxels), strict=True)
    return sum(seconds), *scored(np.array(labels), study)


def network(study):
    """Only the calls of our segmenter, on as many windows as the study has images."""
    from atlas_em.network.model import PriorModel
    from atlas_em.network.session import Session

    session, (frames, slices) = Session(PriorModel.load().segmenter), study.cine.voxels.shape[:2]
    side, passes = session.network.input.side, METHODS["learned"].augmentation_passes
    images = np.random.default_rng(0).standard_normal((slices, side, side), np.float32)
    return timed(lambda: list(in_threads(lambda _: session.predict(images, 1, passes), range(frames))), 3)[0], "", ""


def our_em(study):
    from atlas_em.em.classify import classify

    prior, settings = make_prior(study.cine, METHODS["learned"]).prior, replace(METHODS["learned"].em, tolerance=0)
    seconds, result = timed(
        lambda: classify(prior.crop(study.cine.voxels), prior.maps, settings, cycle=study.cine.cycle), 5
    )
    return seconds, *scored(prior.uncrop(result.labels, study.endo.shape), study)


def atropos(study):
    """Frame by frame, with an in-plane MRF, and the prior weight that does best on the contoured frames."""
    import ants

    prior = make_prior(study.cine, METHODS["learned"]).prior
    voxels, iterations = prior.crop(study.cine.voxels).astype(np.float32), METHODS["learned"].em.iterations

    def run(frames, weight):
        labels = np.zeros(voxels.shape, np.uint8)
        for frame in frames:
            image, mask, *priors = (
                ants.from_numpy(v.T.copy()) for v in (voxels[frame], voxels[frame] * 0 + 1, *prior.maps[:, frame])
            )
            labels[frame] = (
                ants.atropos(image, mask, priors, "[0.1,1x1x0]", f"[{iterations},0]", priorweight=weight)[
                    "segmentation"
                ]
                .numpy()
                .T
                - 1
            )
        return prior.uncrop(labels, study.endo.shape)

    weight = max((0.25, 0.5, 0.9), key=lambda w: sum(scored(run(np.flatnonzero(study.endo.any((1, 2, 3))), w), study)))
    seconds, labels = timed(lambda: run(range(len(voxels)), weight))
    return seconds, *scored(labels, study)


def level_set_start(study):
    from epicardial_levelset.initialisation.starts import automatic_start

    return automatic_start(study.cine, "lv", network=True, point=None, progress=silent)


def our_level_set(study):
    from epicardial_levelset.initialisation.first_fit import starting_fit
    from epicardial_levelset.model import Model
    from epicardial_levelset.settings import METHODS as PRESETS

    start, model = level_set_start(study), Model.load()
    seconds, mask = timed(
        lambda: starting_fit(study.cine, start, PRESETS["learned"], model).evolved().mask(study.cine), 5
    )
    return seconds, "", contoured_dice(mask, study.epi)


def active_contour(study):
    """In 2D on the image's own pixels round our start, with the best of 24 settings on the contoured frame."""
    import SimpleITK as sitk

    from cardiac_cine.imaging.masks import bounding_box

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)  # the images are shared among the cores instead
    cine, start = study.cine, level_set_start(study)
    inside = start.window.restorer(tuple(slice(0, side) for side in cine.voxels.shape[2:]), cine.geometry.pixel_mm)(
        start.inside
    )
    box, scale = bounding_box(inside > 0.5, 10), np.float32(np.median(cine.voxels[inside > 0.5]))

    def run(frames, sigma, curvature, iterations):
        def evolve(place):
            edges = sitk.GradientMagnitudeRecursiveGaussian(
                sitk.GetImageFromArray(cine.voxels[*place, *box] / scale), sigma
            )
            first = sitk.GetImageFromArray(0.5 - inside[*place, *box])
            level_set = sitk.GeodesicActiveContourLevelSet(
                first,
                sitk.Cast(sitk.BoundedReciprocal(20 * edges), sitk.sitkFloat32),
                0.002,
                0,
                curvature,
                1,
                iterations,
            )
            mask[*place, *box] = sitk.GetArrayFromImage(level_set) < 0

        mask = np.zeros(inside.shape, bool)
        list(in_threads(evolve, [(f, s) for f in frames for s in np.flatnonzero((inside[f] > 0.5).any((1, 2)))]))
        return mask

    grid = product((0.7, 1.5), (0.3, 1, 3, 10), (14, 40, 120))
    best = max(grid, key=lambda settings: contoured_dice(run([study.ed], *settings), study.epi))
    seconds, mask = timed(lambda: run(range(len(inside)), *best), 3)
    return seconds, "", contoured_dice(mask, study.epi)


def command(module, method):
    """The whole process, from DICOM to written results."""
    rows = []
    for study in sunnybrook():
        with tempfile.TemporaryDirectory() as out:
            arguments = [
                "segment",
                FOLDER / "sunnybrook" / study.name / "dicom.zip",
                "-o",
                out,
                "--overwrite",
                "--method",
                method,
            ]
            seconds, peak = np.median([measured(module, *arguments)[:2] for _ in range(4)][1:], 0)
            labels = onto_grid(read_labels(Path(out, "labels.nii.gz")), study.cine).voxels
        rows.append(
            (
                seconds,
                *(scored(labels, study) if module == "atlas_em" else ("", contoured_dice(labels > 0, study.epi))),
                peak,
            )
        )
    return rows


def apart(contender):
    _, peak, lines = measured("benchmarks.peers", contender.__name__)
    return [(*row, peak) for row in json.loads(lines[-1])]


def main():
    contenders = {
        "`cardiac-atlas-em segment`, whole process": lambda: command("atlas_em", "learned"),
        "myopari, its network's calls alone": lambda: apart(myopari),
        "Our segmenter's calls alone": lambda: apart(network),
        "`--method atlas`, whole process": lambda: command("atlas_em", "atlas"),
        "`--method published`, whole process": lambda: command("atlas_em", "published"),
        "Our EM and MRF": lambda: apart(our_em),
        "ANTs Atropos": lambda: apart(atropos),
        "`epicardial-levelset segment`, whole process": lambda: command("epicardial_levelset", "learned"),
        "`--method bands`, whole process": lambda: command("epicardial_levelset", "bands"),
        "Our level set, from the start": lambda: apart(our_level_set),
        "SimpleITK's active contour": lambda: apart(active_contour),
    }

    def row(name, run):
        seconds, endo, epi, peak = zip(*run(), strict=True)
        return (
            name,
            np.mean(seconds),
            round(max(peak)),
            *("" if "" in dice else f"{np.mean(dice):.4f}" for dice in (endo, epi)),
        )

    header = ["", "Seconds a study", "Peak MB", "Endocardium", "Epicardium"]
    table(f"Sunnybrook, on {core_count()} cores", header, (row(*item) for item in contenders.items()))


if __name__ == "__main__":
    print(json.dumps([globals()[sys.argv[1]](study) for study in sunnybrook()]))
