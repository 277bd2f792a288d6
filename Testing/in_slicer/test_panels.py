"""Click through each workflow of the two panels."""

import json
import sys
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import slicer
from scipy import ndimage

import host
from atlas_em.atlas.model import Atlas
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading import read_labels
from cardiac_cine.writing.nifti import write_nifti
from host.pythonqt import unwrap
from support import dicom

host.start()

import qt  # noqa: E402

from cardiac_cine.scene import images, nodes, views  # noqa: E402
from cardiac_cine.scene.layout import layout_id  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from support.scene import click, node_ids, numbers_in, paint, result_in, save_and_reopen, view_node, wait_until  # noqa: E402


@pytest.fixture
def levelset(desk):
    widget = slicer.util.getModuleWidget("EpicardialLevelSet")
    widget.enter()
    return widget.ui


def table_value(result, name):
    table = nodes.linked(result.sequence, "Table")
    return next(
        float(table.GetCellText(row, 1)) for row in range(table.GetNumberOfRows()) if table.GetCellText(row, 0) == name
    )


def measured(key):
    return slicer.util.getModuleWidget("CardiacAtlasEM").panel.results.measurements.values[key]


def region(*index):
    mask = np.zeros((11, 160, 176), bool)
    mask[index] = True
    return mask


def test_the_host_is_as_strict_as_pythonqt(ui):
    for wrong, error in (
        (lambda: ui.applyButton.text().strip(), TypeError),
        (lambda: ui.applyButton.setText(text="a"), TypeError),
        (lambda: setattr(ui.applyButton, "mine", 1), AttributeError),
        (lambda: setattr(ui.reasonLabel, "text", None), TypeError),
        (lambda: setattr(ui.progressBar, "value", np.float32(1)), TypeError),
        (lambda: ui.applyButton.connect("clicked(int)", print), ValueError),
        (lambda: ui.methodComboBox.currentIndexChanged[int], AttributeError),
    ):
        with pytest.raises(error):
            wrong()
    assert isinstance(ui.studyArea.children(), tuple)


def test_two_clicks_put_everything_on_screen(ui, sample):
    assert not ui.applyButton.enabled
    assert "Load a study" in ui.reasonLabel.text
    assert ui.advancedSection.collapsed
    click(ui.sampleButton, ui.applyButton)
    result = result_in(ui)
    assert numbers_in(ui.numbersTable)["EDV, ml"] == {s: f"{table_value(result, f'{s} EDV'):.0f}" for s in ("LV", "RV")}
    assert not ui.bullseyeLabel.pixmap.isNull()
    assert slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetViewArrangement() == layout_id(3)
    assert view_node("TableView").GetTableNode() is nodes.linked(result.sequence, "Table")
    assert view_node("PlotView").GetPlotChartNode().GetNumberOfPlotSeriesNodes() == 5
    pose = slicer.util.arrayFromVTKMatrix(slicer.util.getNode("vtkMRMLSliceNodeRed").GetSliceToRAS())
    column, row, index, _ = np.linalg.solve(np.diag([-1, -1, 1, 1]) @ sample[0].geometry.ijk_to_lps, pose[:, 3])
    assert sample[1].voxels[0, views.shown_slice(result), round(row), round(column)] > 0
    assert index == pytest.approx(round(index), abs=1e-4)
    wait_until(lambda: nodes.stored(result.sequence, "Meshed"))
    surface, sizes = nodes.proxy_of(nodes.linked(result.sequence, "Surface1")), []
    for frame in (0, 7):
        result.browser.SetSelectedItemNumber(frame)
        sizes.append(np.ptp(slicer.util.arrayFromModelPoints(surface), axis=0).prod())
    assert sizes[0] > 1.3 * sizes[1] > 0


def test_an_edit_survives_frames_runs_and_reopening_and_the_numbers_follow(ui, desk, tmp_path):
    ui.methodComboBox.currentIndex = 1
    click(ui.sampleButton, ui.applyButton, ui.editButton)
    result = result_in(ui)
    assert (desk.opened, desk.editor.segmentation) == (["SegmentEditor"], ui.resultSelector.currentNode())
    frame, before, volume = result.browser.GetSelectedItemNumber(), result.labels(), measured("lv_edv_ml")
    paint(result, "lv", patch := region(5, slice(70, 80), slice(110, 126)))
    edited = result.labels()
    np.testing.assert_array_equal(edited[frame], np.where(patch, 1, before[frame]))
    gained = ((edited == 1).sum() - (before == 1).sum()) * result.cine.geometry.voxel_ml
    wait_until(lambda: measured("lv_edv_ml") == pytest.approx(volume + gained, abs=0.02))
    assert table_value(result, "LV EDV") == round(volume + gained)
    for number in (9, frame, 3):
        result.browser.SetSelectedItemNumber(number)
    ui.weightSpinBox.value, ui.heightSpinBox.value = 80, 180
    unwrap(ui.heightSpinBox).editingFinished.emit()
    assert table_value(result, "Body surface area") == 2
    click(ui.applyButton)
    assert result_in(ui).sequence is not result.sequence
    assert ui.weightSpinBox.value == 0
    ui.resultSelector.setCurrentNode(nodes.proxy_of(result.sequence))
    wait_until(lambda: numbers_in(ui.numbersTable))
    summary = numbers_in(ui.numbersTable)

    save_and_reopen(tmp_path / "scene.mrb")
    assert ui.methodComboBox.currentIndex == 1
    reopened = result_in(ui)
    np.testing.assert_array_equal(reopened.labels(), edited)
    np.testing.assert_array_equal(reopened.baseline.whole(), before)
    assert reopened.examination().edited
    wait_until(lambda: numbers_in(ui.numbersTable) == summary)
    assert ui.weightSpinBox.value == 80
    reopened.browser.SetSelectedItemNumber(3)
    paint(reopened, "rv", region(4, slice(10, 15), slice(10, 15)))
    reopened.browser.SetSelectedItemNumber(11)
    assert reopened.labels()[3, 4, 12, 12] == 3


def test_two_patients_are_never_mixed_up(ui, sample):
    ui.methodComboBox.currentIndex = 1
    click(ui.sampleButton, ui.applyButton)
    first, contours = result_in(ui), ui.resultSelector.currentNode()
    views.show_cine(second := images.add_cine(sample[0], "Cine"), sample[0])
    slicer.util.getModuleWidget("CardiacAtlasEM").enter()
    assert ui.inputSelector.currentNode() is nodes.proxy_of(second)
    assert (ui.resultSelector.currentNode(), numbers_in(ui.numbersTable), contours.GetDisplayVisibility()) == (
        None,
        {},
        0,
    )

    volume = table_value(first, "LV mass")
    paint(first, "myocardium", region(5), erase=True)
    wait_until(lambda: table_value(first, "LV mass") < volume)
    ui.resultSelector.setCurrentNode(contours)
    wait_until(lambda: contours.GetDisplayVisibility() and views.shown_cine() is ui.inputSelector.currentNode())
    assert ui.inputSelector.currentNode() is nodes.proxy_of(first.image)

    transform, volume = nodes.add_node("vtkMRMLLinearTransformNode", "Scale"), measured("lv_edv_ml")
    transform.SetMatrixTransformToParent(nodes.vtk_matrix(np.diag([2.0, 1, 1, 1])))
    ui.inputSelector.currentNode().SetAndObserveTransformNodeID(transform.GetID())
    wait_until(lambda: measured("lv_edv_ml") == pytest.approx(2 * volume, abs=0.1))
    assert contours.GetParentTransformNode() is transform
    slicer.mrmlScene.RemoveNode(ui.inputSelector.currentNode())
    assert ui.inputSelector.currentNode() is not nodes.proxy_of(second)


def test_propagate_and_undo_keep_the_users_own_edits(ui, desk):
    click(ui.sampleButton, ui.applyButton, ui.propagateButton)
    assert "Nothing has been edited" in desk.errors.pop()
    result = result_in(ui)
    result.browser.SetSelectedItemNumber(15)
    paint(result, "rv", region(6, slice(0, 70)), erase=True)
    edited = result.labels()
    assert not ui.undoButton.enabled
    click(ui.propagateButton)
    carried = result.labels()
    np.testing.assert_array_equal(carried[15], edited[15])
    assert (carried[16, 6, :68] == 3).sum() < 0.1 * (edited[16, 6, :68] == 3).sum()
    result.browser.SetSelectedItemNumber(16)
    shown = slicer.util.arrayFromSegmentBinaryLabelmap(
        ui.resultSelector.currentNode(), "rv", ui.inputSelector.currentNode()
    )
    np.testing.assert_array_equal(shown > 0, carried[16] == 3)
    paint(result, "lv", later := region(6, slice(60, 66), slice(70, 76)))
    click(ui.undoButton)
    edited[16][later] = 1
    np.testing.assert_array_equal(result.labels(), edited)


def test_one_click_sets_the_base_and_a_warning_leads_to_its_place(ui):
    click(ui.sampleButton, ui.applyButton)
    result = result_in(ui)
    esv = table_value(result, "LV ESV")
    views.jump_to(result, 7, 7)
    click(ui.baseButton)
    assert not inside_epicardium(result.labels()[7, 8:]).any()
    assert table_value(result, "LV ESV") < 0.9 * esv
    click(ui.undoButton)
    assert table_value(result, "LV ESV") == esv

    views.jump_to(result, 12, 7)
    paint(result, "lv", region(4), erase=True)
    items = unwrap(ui.warningList)
    wait_until(lambda: any("skips" in items.item(row).text() for row in range(items.count())))
    views.jump_to(result, 0, 8)
    items.setCurrentRow(next(row for row in range(items.count()) if "skips" in items.item(row).text()))
    items.itemClicked.emit(items.currentItem())
    assert (result.browser.GetSelectedItemNumber(), views.shown_slice(result)) == (12, 4)


@pytest.mark.afresh
@pytest.mark.parametrize("how", ["cancel", "close", "remove"])
def test_an_interrupted_run_leaves_no_node(ui, desk, how):
    empty = node_ids()
    click(ui.sampleButton)
    before = node_ids()
    actions = {
        "cancel": ui.cancelButton.click,
        "close": slicer.mrmlScene.Clear,
        "remove": partial(slicer.mrmlScene.RemoveNode, ui.inputSelector.currentNode()),
    }
    seen = []
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.connect("timeout()", lambda: (seen.append((ui.applyButton.enabled, ui.progressArea.visible)), actions[how]()))
    timer.start()
    click(ui.applyButton)
    assert seen == [(False, True)]
    assert not ui.progressArea.visible
    assert ui.resultSelector.currentNode() is None
    if how == "remove":
        assert "removed" in desk.errors.pop()
    assert not any(
        "Segmentation" in name or "Sequence" in name for name in node_ids() - (empty if how == "close" else before)
    )


def test_loading_asks_which_stack_and_exports_ask_before_replacing(ui, desk, sample, tmp_path):
    pair = replace(sample[0], voxels=sample[0].voxels[[0, 7]], times_ms=(0, 315))
    dicom.save(dicom.images(replace(pair, voxels=pair.voxels * 0), 3), tmp_path / "in" / "a")
    dicom.save(dicom.images(pair, 4), tmp_path / "in" / "b")
    desk.answers += ["", str(tmp_path / "in"), 1]
    click(ui.fileButton, ui.folderButton, ui.applyButton)
    ui.meshesCheckBox.checked = ui.dicomSegCheckBox.checked = True
    desk.answers += [str(tmp_path / "out"), str(tmp_path / "report.html"), str(tmp_path / "movie.gif")]
    click(ui.exportButton, ui.reportButton, ui.movieButton)
    assert desk.opened == [str(tmp_path / "report.html"), str(tmp_path / "movie.gif")]
    assert (tmp_path / "movie.gif").read_bytes().startswith(b"GIF89a")
    assert "series 4" in json.loads((tmp_path / "out" / "measurements.json").read_text())["input"]
    np.testing.assert_array_equal(read_labels(tmp_path / "out" / "labels.nii.gz").voxels, result_in(ui).labels())
    ui.meshesCheckBox.checked = False
    for consent in (False, True):
        desk.answers += [str(tmp_path / "out"), consent]
        click(ui.exportButton)
        assert (tmp_path / "out" / "meshes").exists() != consent
    assert len(list((tmp_path / "out" / "dicom-seg").iterdir())) == 2


def test_without_onnxruntime_the_other_methods_still_work(ui, levelset, desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("atlas_em.network.session._kept", {})
    for panel, alternative in ((ui, "atlas"), (levelset, "bands")):
        click(panel.sampleButton, panel.applyButton)
        assert alternative in desk.errors.pop()
        assert panel.resultSelector.currentNode() is None
        panel.methodComboBox.currentIndex = 1
        click(panel.applyButton)
        assert result_in(panel).record.provenance.method == alternative


def test_building_choosing_and_showing_an_atlas_and_a_model(ui, levelset, desk, sample, tmp_path):
    for name, cine in zip(("a.nii.gz", "a_gt.nii.gz"), sample, strict=True):
        write_nifti(replace(cine, voxels=cine.voxels[::3], times_ms=None), tmp_path / name)
    ui.modelPath.currentPath = str(tmp_path / "missing.npz")
    click(ui.sampleButton)
    assert "does not exist" in ui.reasonLabel.text
    desk.answers += [str(tmp_path), str(tmp_path / "atlas.npz"), str(tmp_path), str(tmp_path / "lv.npz")]
    # Learning the contour regression is slow, and test_learning.py does it.
    with mock.patch("atlas_em.atlas.building.learn_regressor", return_value=Atlas.load(None).regressor):
        click(ui.buildButton)
    click(ui.priorsButton, ui.applyButton)
    assert result_in(ui).record.provenance.model.startswith("atlas.npz")
    assert slicer.util.getNode("vtkMRMLSliceCompositeNodeRed").GetBackgroundVolumeID() == ui.inputSelector.currentNodeID
    overlay = slicer.mrmlScene.GetFirstNodeByName("Myocardium prior")
    assert images.cine_of(overlay).voxels.max() > 0.9
    click(
        levelset.sampleButton,
        levelset.trainButton,
        levelset.histogramsButton,
        levelset.mapsButton,
        levelset.applyButton,
    )
    assert result_in(levelset).record.provenance.model.startswith("lv.npz")


def test_the_level_sets_three_ways(levelset, desk, sample, tmp_path):
    ui, truth = levelset, inside_epicardium(sample[1].voxels)
    click(ui.sampleButton, ui.applyButton)
    automatic = ui.resultSelector.currentNode()
    ui.startComboBox.currentIndex = 1
    assert "Place a point" in ui.reasonLabel.text
    click(ui.placeButton, ui.applyButton)
    assert "No point" in desk.errors.pop()
    ui.pointSelector.currentNode().AddControlPoint(
        (np.diag([-1, -1, 1, 1]) @ sample[0].geometry.ijk_to_lps @ [100, 76, 5, 1])[:3]
    )
    click(ui.applyButton)
    assert dice(result_in(ui).labels() > 0, truth) > 0.92
    ui.startComboBox.currentIndex = 2
    ui.startSelector.setCurrentNode(automatic)
    click(ui.applyButton)
    assert result_in(ui).record.provenance.start == "segmentation"

    ui.startComboBox.currentIndex = 3
    click(ui.drawButton, ui.applyButton)
    assert "empty" in desk.errors.pop()
    drawing = Result(desk.editor.segmentation)
    drawing.browser.SetSelectedItemNumber(2)
    paint(drawing, "epicardium", truth[2] & region(6))
    click(ui.applyButton)
    labels = result_in(ui).labels()
    assert dice(labels[:, 6] > 0, truth[:, 6]) > 0.96
    save_and_reopen(tmp_path / "scene.mrb")
    np.testing.assert_array_equal(result_in(ui).labels(), labels)
    assert ui.startComboBox.currentIndex == 3
    click(ui.drawButton)
    assert Result(desk.editor.segmentation).labels()[2].any()


def test_a_second_propagation_spares_the_image_that_was_edited_for_the_first(ui):
    click(ui.sampleButton, ui.applyButton)
    result = result_in(ui)
    right = result.labels()[6] == 3
    result.browser.SetSelectedItemNumber(4)
    paint(result, "rv", region(5), erase=True)
    click(ui.propagateButton)
    result.browser.SetSelectedItemNumber(6)
    paint(result, "rv", region(5) & right)
    click(ui.propagateButton)
    assert (result.labels()[4:8, 5] == 3).any((1, 2)).tolist() == [False, True, True, True]


def test_a_choice_in_one_panel_reaches_the_numbers_of_the_other(ui, levelset):
    click(ui.sampleButton, ui.applyButton)
    levelset.resultSelector.setCurrentNode(ui.resultSelector.currentNode())
    levelset.esSpinBox.value = 5
    unwrap(levelset.esSpinBox).editingFinished.emit()
    slicer.util.getModuleWidget("CardiacAtlasEM").enter()
    wait_until(lambda: ui.esButton.text == "ES: 5")


def test_a_wider_es_stays_es(ui):
    click(ui.sampleButton, ui.applyButton)
    result, before = result_in(ui), measured("lv_esv_ml")
    cavity = result.labels() == 1
    es = int(cavity.sum((1, 2, 3)).argmin())
    result.browser.SetSelectedItemNumber(es)
    paint(result, "lv", wider := ndimage.binary_dilation(cavity[es], np.ones((1, 3, 3))))
    expected = wider.sum() * result.cine.geometry.voxel_ml
    assert expected > 1.1 * before
    wait_until(lambda: measured("lv_esv_ml") == pytest.approx(expected, abs=0.02))
