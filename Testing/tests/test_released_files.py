"""Files that release 0.1.0 wrote from the synthetic sample. Testing/fixtures/README.md says how."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer

import host
from atlas_em.atlas.model import Atlas
from atlas_em.command import main
from atlas_em.network.model import PriorModel
from atlas_em.pipeline import segment
from atlas_em.settings import METHODS
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.structures import EPICARDIA, VENTRICLES
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading import read_labels
from epicardial_levelset import pipeline as levelset
from epicardial_levelset.model import Model
from epicardial_levelset.settings import METHODS as LEVEL_SETS
from support.real_data import class_dice

host.start()

from cardiac_cine.scene import nodes  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from CardiacAtlasEM import CardiacAtlasEMLogic  # noqa: E402

RELEASE = Path(__file__).parents[1] / "fixtures" / "0.1.0"
VOLUMES = ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "lv_mass_g", "rv_edv_ml", "rv_esv_ml", "ed_frame", "es_frame")


@pytest.fixture
def pair(sample):
    return replace(sample[0], voxels=sample[0].voxels[[0, 7]], times_ms=None), sample[1].voxels[[0, 7]]


def test_an_atlas(pair):
    atlas = Atlas.load(RELEASE / "atlas.npz")
    assert (len(atlas.maps), atlas.about) == (20, {"subjects": 1, "licence": "synthetic"})
    found = segment(pair[0], METHODS["atlas"], atlas=RELEASE / "atlas.npz")
    assert class_dice(found.labels.voxels, pair[1]).mean() > 0.85


def test_a_prior_is_migrated_and_saved_again_whole(pair, tmp_path):
    old = PriorModel.load(RELEASE / "prior.npz")
    assert (old.segmenter.input.pixel_mm, old.segmenter.label_set, old.about["licence"]) == (
        1.5,
        VENTRICLES,
        "synthetic",
    )
    old.save(tmp_path / "again.npz")
    first, again = (
        segment(pair[0], model=path).labels.voxels for path in (RELEASE / "prior.npz", tmp_path / "again.npz")
    )
    np.testing.assert_array_equal(first, again)
    assert class_dice(first, pair[1]).mean() > 0.85


def test_a_level_set_model(sample):
    found = levelset.segment(sample[0], LEVEL_SETS["bands"], model=Model.load(RELEASE / "lv.npz"))
    assert dice(found.labels.voxels > 0, inside_epicardium(sample[1].voxels)) > 0.9


def test_a_results_folder_is_measured_as_it_was(command, tmp_path):
    folder = shutil.copytree(RELEASE / "results", tmp_path / "results")
    before = json.loads((folder / "measurements.json").read_text())
    after = command(main, "measure", folder / "labels.nii.gz", "-o", folder, "--overwrite")[3]
    assert {key: after[key] for key in VOLUMES} == pytest.approx({key: before[key] for key in VOLUMES}, abs=0.01)
    assert set(before) - set(after) == {"input"}  # the series' name needs --image


def test_a_saved_scene_keeps_its_edit_its_choices_and_its_warnings(desk):
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASE / "scene.mrb"), True)
    sequences = {node.GetName(): node for node in nodes.nodes_of("vtkMRMLSequenceNode")}
    ventricles, epicardium = Result(sequences["Ventricles"]), Result(sequences["Epicardium"])
    np.testing.assert_array_equal(
        ventricles.baseline.whole(), read_labels(RELEASE / "results" / "labels.nii.gz").voxels
    )
    assert np.argwhere((ventricles.labels() != ventricles.baseline.whole()).any((2, 3))).tolist() == [[0, 5]]
    logic = CardiacAtlasEMLogic()
    found = logic.measure(ventricles.sequence)
    assert (found.values["bsa_m2"], found.provenance["method"], found.provenance["edited"]) == (2, "learned", True)
    assert [(w.code, w.message) for w in found.warnings[:2]] == [("input", "A note."), ("method", "A warning.")]
    assert epicardium.label_set is EPICARDIA["heart"]
    assert "edited" not in logic.measure(epicardium.sequence).provenance
    logic.propagateEdits(ventricles.sequence)
    np.testing.assert_array_equal(ventricles.labels(), ventricles.baseline.whole())
