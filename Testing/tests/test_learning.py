"""Building an atlas, training the level set and training the prior, from users' files."""

import csv
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from onnxruntime import InferenceSession

from atlas_em.atlas.model import ES_PHASE, PHASES, SHIPPED_ATLAS, Atlas, phases_of
from atlas_em.command import main
from atlas_em.network.model import SHIPPED_PRIORS, PriorModel
from cardiac_cine.cine import Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.structures import VENTRICLES
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading import read_labels
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.workflow.dataset import read_dataset
from cardiac_cine.writing.archive import write_archive
from cardiac_cine.writing.nifti import write_nifti
from epicardial_levelset.command import main as levelset
from support import alterations
from support.real_data import class_dice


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


def test_a_built_atlas_beats_and_segments(dataset, sample, command, tmp_path):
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
        train_prior(subjects, tmp_path / "broken", steps=4, progress=lambda fraction, _: 1 / (fraction < 0.7))
    seen = []
    assert (
        train_prior(subjects, tmp_path / "broken", steps=4, progress=lambda f, _: seen.append(f)).segmenter.graph
        == whole.segmenter.graph
    )
    assert len(seen) == 2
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


def test_the_long_axis_is_fine_tuned_by_the_same_command(command, tmp_path):
    pytest.importorskip("torch", reason="needs the `train` extra")
    (dataset := tmp_path / "dataset").mkdir()
    image, truth = synthetic_long_axis(View.FOUR_CHAMBER)
    for name, cine in (("a.nii.gz", image), ("a_gt.nii.gz", truth)):
        write_nifti(Cine(cine.voxels[[0, 7]], cine.geometry), dataset / name)
    model, view = tmp_path / "mine.npz", ("--view", "4ch")
    assert command(main, "train-prior", dataset, *view, "--fine-tune", "--steps", 2, "-o", model)[0] == 0
    found = command(main, "segment", dataset / "a.nii.gz", *view, "--long-axis-model", model, "-o", tmp_path / "out")[3]
    assert found["model"].startswith("mine.npz")
    assert dice(read_labels(tmp_path / "out" / "labels-4ch.nii.gz").voxels == 4, truth.voxels[[0, 7]] == 4) > 0.85
    assert "another view" in command(main, "segment", "--sample", "--model", model, "-o", tmp_path / "wrong")[2]
