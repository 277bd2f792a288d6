"""Building an atlas, training the level set and training the prior, from users' files."""

import csv
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnxruntime import InferenceSession

from atlas_em.atlas.model import ES_PHASE, PHASES, SHIPPED_ATLAS, Atlas, phases_of
from atlas_em.command import main
from atlas_em.examination import segment_examination
from atlas_em.network.model import SHIPPED_PRIORS, PriorModel
from cardiac_cine.cine import Cine, Examination, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.valves import hinges_of
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.progress import silent
from cardiac_cine.reading import read_labels
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import FOUR_CHAMBER, LA, LV_AND_ATRIA, RA, RV, VENTRICLES
from cardiac_cine.workflow.dataset import Subject, read_dataset, read_four_chamber_dataset
from cardiac_cine.writing.archive import write_archive
from cardiac_cine.writing.nifti import write_nifti
from epicardial_levelset.command import main as levelset
from four_chamber_labels import write_dataset
from support import alterations
from support.real_data import class_dice

RELEASED_LONG_AXIS_MODEL = Path(__file__).parents[1] / "fixtures" / "0.2.0" / "long-axis.npz"


@pytest.fixture(scope="module")
def dataset(sample, tmp_path_factory):
    """Two subjects: a file pair with three frames labelled; and a mirrored one in ACDC's layout and values."""
    folder = tmp_path_factory.mktemp("dataset")
    cine, truth = sample[0], sample[1].voxels
    write_nifti(cine, folder / "first.nii.gz")
    write_nifti(
        replace(cine, voxels=truth * np.isin(range(20), [0, 7, 13])[:, None, None, None]), folder / "first_gt.nii.gz"
    )
    (acdc := folder / "patient002").mkdir()
    cine, truth = alterations.reoriented(cine, truth, 1, True, True)
    write_nifti(cine, acdc / "patient002_4d.nii.gz")
    for frame in (0, 7):
        labels = replace(cine, voxels=np.array([0, 3, 2, 1], np.uint8)[truth[frame, None]], times_ms=None)
        write_nifti(labels, acdc / f"patient002_frame{frame + 1:02d}_gt.nii.gz")
    return folder


def test_datasets_are_read_whatever_their_values(dataset, sample):
    first, second = read_dataset(dataset)
    assert (first.labelled_frames, second.labelled_frames) == ([0, 7, 13], [0, 7])
    assert (second.labels[7] == 1).sum() == (sample[1].voxels[7] == 1).sum()
    with pytest.raises(CineError, match=r"Subject 2 of 2.*does not surround"):
        read_dataset(dataset, values={"lv": 1, "myocardium": 2, "rv": 3})


def test_a_built_atlas_beats_and_segments(dataset, sample, command, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas_em.contour_regression.learning._MOST_COPIES", 2)
    assert command(main, "build-atlas", dataset, "-o", tmp_path / "atlas.npz")[0] == 0
    atlas = Atlas.load(tmp_path / "atlas.npz")
    volumes = atlas.maps[:, 0].sum((1, 2, 3))
    assert (len(volumes), volumes.argmax(), volumes.argmin()) == (PHASES, 0, ES_PHASE)
    assert (atlas.maps[0] == 255).sum() > 0.8 * (atlas.maps[0] > 0).sum()  # the mirrored subject fell into place
    assert set(np.unique(atlas.background)) == {0, 1, 2, 3}
    found = command(
        main, "segment", "--sample", "--method", "atlas", "--atlas", tmp_path / "atlas.npz", "-o", tmp_path / "out"
    )[3]
    assert found["model"] == atlas.identity
    assert class_dice(read_labels(tmp_path / "out" / "labels.nii.gz").voxels, sample[1].voxels).mean() > 0.88
    assert "--overwrite" in command(main, "build-atlas", dataset, "-o", tmp_path / "atlas.npz")[2]


def test_labelled_organs_become_the_background_map(dataset, monkeypatch):
    from atlas_em.atlas import building

    subject = read_dataset(dataset)[0]
    rows, columns = np.indices(subject.labels.shape[2:])
    organs = (4 + 2 * (rows > 76) + (columns > 100)) * subject.labels.any((1, 2, 3), keepdims=True)
    monkeypatch.setattr(building, "learn_regressor", lambda *_, **__: None)
    background = building.build_atlas(
        [replace(subject, labels=np.where(subject.labels, subject.labels, organs))]
    ).background
    assert {background[20, row, column] for row in (5, 55) for column in (5, 68)} == {0, 1, 2, 3}


def test_time_is_aligned_by_ed_and_es():
    phases = phases_of(np.array([5, 1, 2, 3, 4, 5, 6, 7, 9, 8.0]), cyclic=True)
    assert (phases[8], phases[1]) == (0, ES_PHASE)
    np.testing.assert_allclose(np.diff(phases[1:8]), (PHASES - ES_PHASE) / 7)


def test_a_trained_level_set_segments(dataset, sample, command, tmp_path):
    assert "2 are whole cycles" in command(levelset, "train", dataset, "-o", tmp_path / "lv.npz")[1]
    write_nifti(sample[1], tmp_path / "start.nii.gz")
    options = ["--model", tmp_path / "lv.npz", "--method", "bands", "--start", tmp_path / "start.nii.gz"]
    assert command(levelset, "segment", "--sample", *options, "-o", tmp_path / "out")[0] == 0
    assert dice(read_labels(tmp_path / "out" / "labels.nii.gz").voxels > 0, inside_epicardium(sample[1].voxels)) > 0.85


def test_model_files(tmp_path):
    assert SHIPPED_ATLAS.stat().st_size < 5e6
    assert SHIPPED_PRIORS[VENTRICLES].stat().st_size < 10e6
    write_archive(tmp_path / "new.npz", "atlas", 2, {}, {})
    (tmp_path / "cut.npz").write_bytes(SHIPPED_ATLAS.read_bytes()[:-99])
    np.savez(tmp_path / "pickle.npz", kind=np.array({}, object))
    for path, cause in (
        ("new.npz", "newer"),
        ("cut.npz", "damaged"),
        ("pickle.npz", "damaged"),
        (SHIPPED_PRIORS[VENTRICLES], "wrong kind"),
    ):
        with pytest.raises(CineError, match=cause):
            Atlas.load(tmp_path / path)


def test_training_resumes_to_the_same_weights_and_fine_tunes(dataset, sample, command, tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="needs the `train` extra")
    from atlas_em.training import loop, prior
    from atlas_em.training.prior import train_prior

    subjects = read_dataset(dataset)
    monkeypatch.setattr(loop, "CHECKPOINT_STEPS", 2)
    whole = train_prior(subjects, tmp_path / "whole", steps=4)
    with pytest.raises(ZeroDivisionError):
        train_prior(subjects, tmp_path / "broken", steps=4, progress=lambda fraction, _: 1 / (fraction < 0.6))
    seen = []
    assert (
        train_prior(subjects, tmp_path / "broken", steps=4, progress=lambda f, _: seen.append(f)).segmenter.graph
        == whole.segmenter.graph
    )
    assert len(seen) == 3
    assert train_prior(subjects, tmp_path / "whole", steps=4, seed=1).segmenter.graph != whole.segmenter.graph

    monkeypatch.setitem(prior._RECIPES, VENTRICLES, (prior.LOCATOR, replace(prior.SEGMENTER, weight_decay=50)))
    assert train_prior(subjects, tmp_path / "whole", steps=4).segmenter.weights != whole.segmenter.weights

    assert (
        command(
            main,
            "train-prior",
            dataset,
            "--fine-tune",
            "--steps",
            3,
            "--validation",
            dataset,
            "-o",
            tmp_path / "tuned.npz",
        )[0]
        == 0
    )
    tuned = PriorModel.load(tmp_path / "tuned.npz")
    assert tuned.segmenter.graph != PriorModel.load().segmenter.graph
    with next((tmp_path / "tuned.npz.checkpoints").glob("segmenter-*.csv")).open() as log:
        assert float(list(csv.DictReader(log))[-1]["lv_dice"]) > 0.85
    assert "BY-NC-SA" in tuned.about["inherited_licence"]
    assert command(main, "segment", "--sample", "--model", tmp_path / "tuned.npz", "-o", tmp_path / "out")[0] == 0
    assert class_dice(read_labels(tmp_path / "out" / "labels.nii.gz").voxels, sample[1].voxels).mean() > 0.85


def test_rewriting_a_graph_changes_none_of_its_answers(monkeypatch):
    torch = pytest.importorskip("torch", reason="needs the `train` extra")
    from atlas_em.training import export, unet

    shipped, random = PriorModel.load().segmenter, np.random.default_rng(0)
    network = unet.UNet(shipped.architecture, shipped.label_set, shipped.input.channels)
    export.import_weights(network, shipped.weights)
    inputs = {"images": random.normal(size=(3, 3, 48, 32)).astype("f4"), "depths": np.arange(3, dtype="f4")}
    batch = SimpleNamespace(**{name: torch.from_numpy(value) for name, value in inputs.items()})
    rewritten = export.export(network, [batch])[0]
    monkeypatch.setattr(export, "quickened", lambda graph: graph)
    plain = export.export(network, [batch])[0]
    assert [b"DepthToSpace" in graph and b"nearest" in graph for graph in (plain, shipped.graph)] == [True, False]
    for one, other in zip(*(InferenceSession(graph).run(None, inputs) for graph in (plain, rewritten)), strict=True):
        assert np.array_equal(one, other)
        assert np.ptp(one) > 0


@pytest.mark.parametrize(("instructions", "expected"), [({"avx2": True}, "float32"), ({"amx_bf16": True}, "bfloat16")])
def test_training_uses_bfloat16_only_where_the_processor_has_it(dataset, tmp_path, monkeypatch, instructions, expected):
    torch = pytest.importorskip("torch", reason="needs the `train` extra")
    from torch.utils._python_dispatch import TorchDispatchMode

    from atlas_em.training import loop, prior, unet

    products = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if function.overloadpacket.__name__ in ("convolution", "addmm"):  # the network's, and the optimiser's
                products.add((function.overloadpacket.__name__, result.dtype))
            return result

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: instructions)
    monkeypatch.setattr(loop, "training_device", lambda: torch.device("cpu"))
    recipe, subjects = replace(prior.LOCATOR, steps=1, batch=2), read_dataset(dataset)[1:]
    network = unet.UNet(recipe.architecture, recipe.label_set, recipe.input.channels)
    with Recorder():
        loop.train_network(network, recipe, subjects, subjects, seed=0, checkpoint=tmp_path / "a.pt", progress=silent)
    assert products == {(name, getattr(torch, expected)) for name in ("convolution", "addmm")}


@pytest.fixture(scope="module")
def four_chamber():
    """The sample's ED and ES, with all labels and hinges."""
    image, truth = synthetic_long_axis(View.FOUR_CHAMBER)
    return Subject("a", Cine(image.voxels[[0, 7]], image.geometry), truth.voxels[[0, 7]], hinges_of(truth)[[0, 7]])


def test_a_dataset_keeps_its_hinges_and_its_stacks_are_passed_over(four_chamber, sample, tmp_path):
    write_dataset([four_chamber], tmp_path)
    write_nifti(sample[0], tmp_path / "b.nii.gz")
    write_nifti(sample[1], tmp_path / "b_gt.nii.gz")
    (found,) = read_four_chamber_dataset(tmp_path)
    np.testing.assert_allclose(found.hinges, four_chamber.hinges, atol=0.05)
    np.testing.assert_array_equal(found.labels, four_chamber.labels)


def test_labels_of_the_ventricles_alone_are_completed_and_stand(four_chamber):
    pytest.importorskip("torch", reason="needs the `train` extra")
    from atlas_em.training.completing import completed

    given = four_chamber.labels * (four_chamber.labels <= RV)
    given[(given == RV) & (np.arange(168)[:, None] < 60)] = 0  # another convention than the network's
    partial = replace(four_chamber, labels=given, hinges=None)
    noise = replace(partial.cine, voxels=np.random.default_rng(0).integers(0, 300, given.shape))
    model = PriorModel.load(None, FOUR_CHAMBER)
    (found,) = completed([partial, replace(partial, cine=noise)], model)
    np.testing.assert_array_equal(found.labels * (found.labels <= RV), given)
    assert min(dice(found.labels == value, four_chamber.labels == value) for value in (LA, RA)) > 0.88
    assert np.abs(found.hinges - four_chamber.hinges).mean() < 3.5
    with pytest.raises(CineError, match="found no heart"):
        completed([replace(partial, cine=noise)], model)


def test_the_hinges_of_every_made_up_view_lie_on_its_cavities(four_chamber):
    torch = pytest.importorskip("torch", reason="needs the `train` extra")
    from atlas_em.training import chance, loop, prior

    recipe, device = prior.LONG_AXIS_SEGMENTER, torch.device("cpu")
    whole = replace(recipe.augmentation, cropped=0, heartless=0)
    batch = loop.examples_of([four_chamber], recipe, device).batch(24, 4, whole, chance.Chance(0, 0, device))
    shown = set()
    for classes, spots in zip(batch.classes.numpy(), batch.landmarks.numpy(), strict=True):
        numbers = np.flatnonzero(spots.max((1, 2)) > 0.5)
        shown.add(tuple(numbers))
        rows = [spots[number].sum(1).argmax() for number in numbers if number < 2]
        assert rows == sorted(rows)
        for number in numbers:
            cavity = classes[RV if recipe.landmarks[number].startswith("tricuspid") else 1]
            assert 0.03 < np.average(cavity, weights=spots[number]) < 0.75
    assert shown >= {(0, 1), (0, 1, 2, 3), (0, 1, 4, 5)}  # and a void may hide some


def test_a_model_without_wall_rv_and_hinges_still_works(four_chamber):
    examination = Examination.of(replace(four_chamber.cine, view=View.FOUR_CHAMBER))
    found = segment_examination(examination, long_axis_model=RELEASED_LONG_AXIS_MODEL).first
    assert set(np.unique(found.labels.voxels)) == set(LV_AND_ATRIA.values)
    assert min(dice(found.labels.voxels == one.value, four_chamber.labels == one.value) for one in LV_AND_ATRIA) > 0.88
    assert np.abs(found.hinges.points - four_chamber.hinges).mean() < 3.5


def test_such_a_model_keeps_what_it_knows_when_it_starts_to_learn_the_rest(four_chamber, tmp_path):
    pytest.importorskip("torch", reason="needs the `train` extra")
    from atlas_em.training.prior import train_prior

    start = PriorModel.load(RELEASED_LONG_AXIS_MODEL, FOUR_CHAMBER)
    grown = train_prior([four_chamber], tmp_path, label_set=FOUR_CHAMBER, start=start, steps=1)
    assert grown.segmenter.declaration() == PriorModel.load(None, FOUR_CHAMBER).segmenter.declaration()
    with next(tmp_path.glob("segmenter-*.csv")).open() as log:
        scores = next(csv.DictReader(log))
    assert min(float(scores[f"{key}_dice"]) for key in LV_AND_ATRIA.keys) > 0.8


def test_the_long_axis_is_fine_tuned_on_the_ventricles_alone_by_the_same_command(command, tmp_path):
    pytest.importorskip("torch", reason="needs the `train` extra")
    (dataset := tmp_path / "dataset").mkdir()
    image, truth = synthetic_long_axis(View.FOUR_CHAMBER)
    ventricles = replace(truth, voxels=np.array([0, 3, 2, 1, 0, 0], np.uint8)[truth.voxels])
    for name, cine in (("a.nii.gz", image), ("a_gt.nii.gz", ventricles)):
        write_nifti(Cine(cine.voxels[[0, 7]], cine.geometry), dataset / name)
    model, view = tmp_path / "mine.npz", ("--view", "4ch")
    options = "--labels", "lv=3,myocardium=2,rv=1", "--fine-tune", "--steps", 2
    assert command(main, "train-prior", dataset, *view, *options, "-o", model)[0] == 0
    found = command(main, "segment", dataset / "a.nii.gz", *view, "--long-axis-model", model, "-o", tmp_path / "out")[3]
    assert found["model"].startswith("mine.npz")
    assert dice(read_labels(tmp_path / "out" / "labels-4ch.nii.gz").voxels == 4, truth.voxels[[0, 7]] == 4) > 0.85
    assert "another view" in command(main, "segment", "--sample", "--model", model, "-o", tmp_path / "wrong")[2]
