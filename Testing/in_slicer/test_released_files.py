"""Files that earlier releases wrote from the synthetic sample. Testing/fixtures/README.md says how."""

import json
import shutil
import tarfile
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
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading import read_labels
from cardiac_cine.structures import EPICARDIA, VENTRICLES
from epicardial_levelset import pipeline as levelset
from epicardial_levelset.command import main as levelset_command
from epicardial_levelset.model import Model
from epicardial_levelset.settings import METHODS as LEVEL_SETS
from support.cines import ed_and_es
from support.cohorts import contents, table
from support.real_data import class_dice

host.start()

from cardiac_cine.scene import nodes  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from CardiacAtlasEM import CardiacAtlasEMLogic  # noqa: E402

RELEASE = Path(__file__).parents[1] / "fixtures" / "0.1.0"
SECOND = RELEASE.with_name("0.2.0")
VOLUMES = ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "lv_mass_g", "rv_edv_ml", "rv_esv_ml", "ed_frame", "es_frame")


@pytest.fixture
def pair(sample):
    return ed_and_es(sample)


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
    assert (found.values["bsa_m2"], found.about["method"], found.about["edited"]) == (2, "learned", True)
    assert [(w.code, w.message) for w in found.warnings[:2]] == [("input", "A note."), ("method", "A warning.")]
    assert epicardium.label_set is EPICARDIA["heart"]
    assert "edited" not in logic.measure(epicardium.sequence).about
    logic.propagateEdits(ventricles.sequence)
    np.testing.assert_array_equal(ventricles.labels(), ventricles.baseline.whole())


@pytest.fixture
def second_cohort(tmp_path, in_this_process):
    """A copy of the cohort that release 0.2.0 wrote, and the folder of its studies."""
    results = shutil.copytree(SECOND / "cohort", tmp_path / "cohort")
    for name in table(results / "cohort.csv"):
        with tarfile.open(SECOND / "study.tar.xz") as archive:
            archive.extractall(tmp_path / "studies" / name, filter="data")
    return tmp_path / "studies", results


def numbers(measurements):
    return {key: value for key, value in measurements.items() if isinstance(value, int | float)}


def as_before(before, after, name):
    """Tell whether every number is as it was. A chosen ES did not reach the long axis, and now does."""
    assert after["lv_papillary_mass_g"] < 0.7 * before["lv_papillary_mass_g"]  # that release took the wall's edge in
    changed = ("lv_papillary", *(("lv_biplane", "lv_length") if name == "edited" else ()))
    wanted = {key: value for key, value in numbers(before).items() if not key.startswith(changed)}
    return {key: after.get(key) for key in wanted} == pytest.approx(wanted, abs=0.002)


def test_a_cohort_of_0_2_0_goes_on_with_its_edits_its_hinges_and_its_verdicts(second_cohort, command):
    studies, results = second_cohort
    rows, before = table(results / "cohort.csv"), contents(results)
    printed = command(main, "batch", studies, "-o", results)[1]
    assert printed.startswith("4 studies done, 0 failed")
    assert "an earlier release made, perhaps with other models: 2." in printed
    after, columns = contents(results), ("edited", "verdict", "sex", "bsa_m2", "flag_lost_hinge")
    for name, row in table(results / "cohort.csv").items():
        assert [row.get(key) for key in columns] == [rows[name].get(key) for key in columns]
        old, new = (json.loads(files[f"{name}/measurements.json"]) for files in (before, after))
        assert as_before(old, new, name), name
        assert (new["segmented_by"], new["long_axis_model"]) == ("0.2.0", old["long_axis_model"])
    assert (rows["hinge"]["verdict"], rows["lost"]["tapse_mm"]) == ("accepted", "")
    assert table(results / "cohort.csv")["lost"]["tapse_mm"] == ""
    labels = [name for name in before if "labels" in name or "hinges" in name]
    assert [after[name] for name in labels] == [before[name] for name in labels]

    assert command(main, "batch", studies, "-o", results, "--overwrite")[1].startswith("4 studies done, 0 failed")
    after, labels = contents(results), [name for name in labels if name.startswith(("edited", "hinge"))]
    assert [after[name] for name in labels] == [before[name] for name in labels]
    assert "segmented_by" not in json.loads(after["untouched/measurements.json"])


@pytest.mark.parametrize("name", ["untouched", "edited", "hinge", "lost"])
def test_a_folder_of_0_2_0_opens_in_slicer(desk, second_cohort, name):
    studies, results = second_cohort
    logic, before = CardiacAtlasEMLogic(), json.loads((results / name / "measurements.json").read_text())
    after = logic.measure(logic.openResult(results / name, studies / name)).to_json()
    assert as_before(before, after, name)
    assert [("tapse_mm" in one, one.get("edited")) for one in (after, before)] == [
        (name != "lost", before.get("edited"))
    ] * 2


def test_an_epicardium_of_0_2_0_is_measured_as_it_was(second_cohort, command, tmp_path):
    folder = shutil.copytree(SECOND / "epicardium", tmp_path / "results" / "edited")
    before, labels = json.loads((folder / "measurements.json").read_text()), contents(folder)["labels-2ch.nii.gz"]
    for study in second_cohort[0].glob("[hlu]*"):
        shutil.rmtree(study)
    assert command(levelset_command, "batch", second_cohort[0], "-o", folder.parent)[0] == 0
    after = json.loads((folder / "measurements.json").read_text())
    assert (numbers(after), "edited" in after, contents(folder)["labels-2ch.nii.gz"]) == (
        numbers(before),
        False,
        labels,
    )


def test_a_scene_of_0_2_0_keeps_its_edit_and_its_moved_hinges(desk):
    assert slicer.mrmlScene.ReadFromMRB(str(SECOND / "scene.mrb"), True)
    [sequence] = [node for node in nodes.nodes_of("vtkMRMLSequenceNode") if node.GetName().startswith("Ventricles")]
    found, before = CardiacAtlasEMLogic().measure(sequence), json.loads((SECOND / "scene.json").read_text())
    assert as_before(before, found.to_json(), "scene")
    assert [view.edited for view in found.result.views] == [True, True, False]
    assert found.to_json()["warnings"] == before["warnings"]
