"""The panels on a whole examination: its views, hinges, ranges and strain, and what a reviewer presses."""

import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest
import slicer

import host
from atlas_em.command import main
from cardiac_cine.cine import View
from cardiac_cine.imaging.masks import dice
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.scene.layout import LONG_AXIS_VIEWS
from cardiac_cine.structures import LA, LV
from cardiac_cine.writing.nifti import write_nifti
from host.pythonqt import unwrap
from support import dicom

host.start()

from PySide6 import QtWidgets  # noqa: E402

from cardiac_cine.scene import images, nodes, views  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from support.scene import click, drag, numbers_in, paint, result_in, save_and_reopen, view_node, wait_until  # noqa: E402

MODULES = ("CardiacAtlasEM", "EpicardialLevelSet")


@pytest.fixture
def widget(ui):
    return slicer.util.getModuleWidget("CardiacAtlasEM")


def values(widget):
    return widget.panel.results.measurements.values


def background(name):
    return slicer.util.getNode(f"vtkMRMLSliceCompositeNode{name}").GetBackgroundVolumeID()


def frames(result):
    return [view.browser.GetSelectedItemNumber() for view in result.views]


def played(sequence):
    return np.array([slicer.util.arrayFromVolume(frame) for frame in nodes.frames_of(sequence)])


def choose_sex(ui, index):
    ui.sexComboBox.currentIndex = index
    unwrap(ui.sexComboBox).activated.emit(index)


@pytest.mark.parametrize("module", MODULES)
def test_a_panel_fits_400_pixels_with_every_section_open(desk, module):
    panel = slicer.util.getModuleWidget(module)
    panel.enter()
    click(panel.ui.sampleButton, panel.ui.applyButton)
    top = unwrap(panel.parent)
    shut = [box for box in top.findChildren(QtWidgets.QGroupBox) if box.property("collapsed")]
    for box in shut:
        box.setProperty("collapsed", False)
    slicer.app.processEvents()
    width = top.minimumSizeHint().width()
    for box in shut:
        box.setProperty("collapsed", True)
    assert width <= 400


def test_a_newcomer_sees_only_a_study_and_apply(ui):
    assert not any(area.visible for area in (ui.resultArea, ui.editButton, ui.viewArea, ui.strainSection))


def test_the_host_leaves_no_qt_platform_for_a_desktop_slicer_to_inherit():
    assert os.environ.get("QT_QPA_PLATFORM") != "offscreen"


def test_a_loaded_examination_shows_its_views_and_plays_in_step(ui, desk, tmp_path):
    click(ui.sampleButton)
    browser = nodes.browser_of(nodes.sequence_behind(ui.inputSelector.currentNode()))
    assert desk.toolbar == browser.GetID()
    assert len({background(name) for name in ("Red", *LONG_AXIS_VIEWS)}) == 4
    click(ui.applyButton)
    for frame in (5, 13):
        result = result_in(ui)
        assert [nodes.proxy_of(view.image).GetID() for view in result.views] == [
            background(name) for name in ("Red", *LONG_AXIS_VIEWS)
        ]
        result.views[frame % 2].browser.SetSelectedItemNumber(frame)
        assert frames(result) == [frame] * 4
        save_and_reopen(tmp_path / f"{frame}.mrb")
    desk.toolbar = None
    click(ui.editButton)
    assert desk.toolbar == result_in(ui).browser.GetID()


def test_ed_and_es_are_a_click_or_a_key_away(ui, widget, result):
    found = widget.panel.results.measurements
    assert ui.esButton.text == f"ES: {found.es_frame}"
    click(ui.esButton)
    assert frames(result) == [found.es_frame, *(view.es for view in found.long_axis)]
    click(ui.edButton)
    assert frames(result)[0] == found.ed_frame
    buttons = unwrap(widget.parent).findChildren(QtWidgets.QAbstractButton)
    keys = sorted(button.shortcut().toString() for button in buttons if not button.shortcut().isEmpty())
    assert keys == [f"Alt+{key}" for key in "ADNRSX"]


def test_the_slice_on_show_is_left_out(ui, desk, result):
    assert ui.leaveOutButton.visible
    before = result.labels()
    basal = int(np.flatnonzero((before[0] == LV).any((1, 2)))[-1])
    views.jump_to(result, 0, 5)
    click(ui.leaveOutButton)
    assert desk.errors.pop()
    views.jump_to(result, 0, basal)
    click(ui.leaveOutButton)
    assert not result.labels()[0, basal].any()
    click(ui.undoButton)
    np.testing.assert_array_equal(result.labels(), before)


def test_a_dragged_hinge_moves_the_labels_and_the_numbers_and_is_saved(ui, widget, result, command, tmp_path):
    click(ui.esButton)
    four, before = result.views[1], dict(values(widget))
    es, atrium = four.browser.GetSelectedItemNumber(), (four.labels() == LA).sum((1, 2, 3))
    points = nodes.proxy_of(nodes.linked(four.sequence, "Hinges"))
    to_apex = -four.cine.geometry.ijk_to_lps[:3, 1] * [-1, -1, 1] / 1.5
    for number in (0, 1):
        drag(points, number, 4 * to_apex)
    wait_until(lambda: values(widget)["mapse_mm"] == pytest.approx(before["mapse_mm"] + 4, abs=0.5))
    assert values(widget)["la_max_ml"] > before["la_max_ml"]
    assert np.flatnonzero((four.labels() == LA).sum((1, 2, 3)) != atrium).tolist() == [es]
    after = dict(values(widget))
    save_and_reopen(tmp_path / "scene.mrb")
    assert widget.logic.measure(ui.resultSelector.currentNode()).values == pytest.approx(after, abs=1e-3)
    widget.logic.export(ui.resultSelector.currentNode(), tmp_path / "out")
    labels = tmp_path / "out" / "labels.nii.gz"
    again = command(main, "measure", labels, "-o", tmp_path / "again")[3]
    assert [again["mapse_mm"], again["la_max_ml"]] == pytest.approx([after["mapse_mm"], after["la_max_ml"]], abs=0.01)
    assert json.loads((tmp_path / "out" / "measurements.json").read_text())["edited"]


def test_an_edit_of_an_atrium_is_measured_and_propagated(ui, widget, result):
    click(ui.esButton)
    four, volume = result.views[1], values(widget)["la_max_ml"]
    es, before = four.browser.GetSelectedItemNumber(), four.labels() == LA
    roof = np.flatnonzero(before[es, 0].any(1))[-8]
    paint(four, "la", np.arange(168)[:, None] >= roof, erase=True)
    wait_until(lambda: values(widget)["la_max_ml"] != volume)
    click(ui.propagateButton)
    assert (four.labels()[es + 1, 0, roof + 1 :] == LA).sum() < 0.2 * before[es + 1, 0, roof + 1 :].sum()
    click(ui.undoButton)
    np.testing.assert_array_equal(four.labels()[es + 1] == LA, before[es + 1])


def test_ranges_come_with_the_sex_and_go_for_a_child(ui, result):
    assert "(" not in numbers_in(ui.numbersTable)["EDV, ml"]["LV"]
    choose_sex(ui, 1)
    assert all("(" in text for text in numbers_in(ui.numbersTable)["EDV, ml"].values())
    ui.ageSpinBox.value = 9
    unwrap(ui.ageSpinBox).editingFinished.emit()
    assert "(" not in numbers_in(ui.numbersTable)["EDV, ml"]["LV"]


def test_strain_is_shown_moves_with_the_cine_and_goes_with_an_edit(ui, widget, result):
    assert not ui.transformsButton.enabled
    click(ui.strainButton)
    assert numbers_in(ui.strainTable)
    assert not ui.strainLabel.pixmap.isNull()
    assert "strain" in view_node("PlotView").GetPlotChartNode().GetName().lower()
    widths = []
    for button in (ui.edButton, ui.esButton):
        click(button)
        shown = slicer.util.arrayFromModelPoints(nodes.proxy_of(nodes.linked(result.sequence, "Points")))
        widths.append(shown.std(0).sum())
    assert widths[1] < 0.97 * widths[0]

    click(ui.transformsButton)
    found, transform = widget.panel.results.measurements, nodes.nodes_of("vtkMRMLGridTransformNode")[0]
    wall = found.strain.walls[0]
    at_ed, at_es = (
        (wall.cine.geometry.ijk_to_lps @ [point.real / 1.5, point.imag / 1.5, wall.slices[2], 1])[:3] * [-1, -1, 1]
        for point in wall.points[[found.ed_frame, found.es_frame], 2, 0, 1]
    )
    assert np.linalg.norm(at_es - at_ed) > 3
    np.testing.assert_allclose(transform.GetTransformToParent().TransformPoint(at_ed), at_es, atol=0.4)

    paint(result, "rv", np.arange(11)[:, None, None] == 5, erase=True)
    wait_until(lambda: not numbers_in(ui.strainTable))
    assert nodes.linked(result.sequence, "Points") is None


def test_the_user_can_choose_a_series(ui, desk, sample, tmp_path):
    dicom.save(dicom.images(replace(sample[0], voxels=sample[0].voxels[:10]), 1), tmp_path / "1")
    dicom.save(dicom.images(synthetic_long_axis(View.TWO_CHAMBER)[0], 2), tmp_path / "2")
    ui.seriesCheckBox.checked = True
    desk.answers += [str(tmp_path), 1]
    click(ui.folderButton)
    ui.seriesCheckBox.checked = False
    assert images.cine_of(ui.inputSelector.currentNode()).voxels.shape == (20, 1, 168, 168)


def test_the_series_are_listed_and_another_can_be_taken_for_a_view(ui, widget, desk, tmp_path):
    def listed():
        return [unwrap(ui.seriesList).item(row).text() for row in range(ui.seriesList.count)]

    four = synthetic_long_axis(View.FOUR_CHAMBER)[0]
    for number, cine in ((4, four), (5, replace(four, voxels=np.roll(four.voxels, 3, axis=3)))):
        dicom.save(dicom.images(cine, number), tmp_path / str(number))
    desk.answers.append(str(tmp_path))
    click(ui.folderButton, ui.applyButton)
    used, passed_over = listed()
    assert re.fullmatch(r"Used: series 5.*It is the four-chamber view\.", used)
    assert re.fullmatch(r"Passed over: series 4.*Another cine was taken as the four-chamber view\.", passed_over)
    save_and_reopen(tmp_path / "scene.mrb")
    assert listed() == [used, passed_over]
    assert not ui.useSeriesButton.enabled  # a saved scene keeps no path to the files

    desk.answers.append(str(tmp_path))
    click(ui.folderButton, ui.applyButton)
    unwrap(ui.seriesList).setCurrentRow(1)
    ui.seriesViewComboBox.currentIndex = 1
    click(ui.useSeriesButton, ui.applyButton)
    assert [line.split(" ")[:3] for line in listed()] == [["Used:", "series", "4"], ["Passed", "over:", "series"]]
    assert "series 4" in widget.panel.results.measurements.to_json()["input"]
    np.testing.assert_array_equal(result_in(ui).cine.voxels, four.voxels.round())


def test_a_heart_rate_gives_times_to_a_cine_that_has_none(ui, widget, desk, tmp_path):
    write_nifti(replace(synthetic_long_axis(View.FOUR_CHAMBER)[0], times_ms=None, cycle_ms=None), tmp_path / "4ch.nii")
    desk.answers.append(str(tmp_path / "4ch.nii"))
    click(ui.fileButton, ui.applyButton)
    assert "mitral_s_prime_cm_per_s" not in values(widget)
    speeds = []
    for rate in (50, 100):
        ui.heartRateSpinBox.value = rate
        unwrap(ui.heartRateSpinBox).editingFinished.emit()
        assert values(widget)["heart_rate_bpm"] == pytest.approx(rate)
        speeds.append(values(widget)["mitral_s_prime_cm_per_s"])
    assert speeds[1] == pytest.approx(2 * speeds[0], rel=0.05)


def test_a_result_with_long_axis_views_opens_as_it_was_written(ui, widget, command, sample, tmp_path):
    for number, cine in enumerate((sample[0], synthetic_long_axis(View.FOUR_CHAMBER)[0]), 1):
        dicom.save(dicom.images(cine, number), tmp_path / "in" / str(number))
    written = command(main, "segment", tmp_path / "in", "-o", tmp_path / "out")[3]
    opened = widget.logic.openResult(tmp_path / "out")
    assert list(widget.logic.views(opened)) == ["short-axis", "4ch"]
    assert widget.logic.measure(opened).to_json() == written
    ui.resultSelector.setCurrentNode(nodes.proxy_of(opened))
    wait_until(lambda: numbers_in(ui.numbersTable))
    assert "Long axis" in numbers_in(ui.numbersTable)["MAPSE, mm"]


def test_a_lone_slice_is_given_its_view(ui, widget, desk, tmp_path):
    image, truth = synthetic_long_axis(View.FOUR_CHAMBER)
    write_nifti(image, tmp_path / "cine.nii.gz")
    desk.answers += [str(tmp_path / "cine.nii.gz")]
    click(ui.fileButton)
    assert ui.viewArea.visible
    widget.panel.parameters.choose("viewComboBox", "4ch")
    click(ui.applyButton)
    assert dice(result_in(ui).labels() == LV, truth.voxels == LV) > 0.9
    assert "la_max_ml" in values(widget)


def test_a_combo_box_is_saved_by_name_and_a_released_index_is_understood(ui, widget):
    ui.methodComboBox.currentIndex = 2
    node = widget.logic.getParameterNode()
    assert nodes.stored(node, "methodComboBox") == "published"
    nodes.store(node, "methodComboBox", 1)
    widget.enter()
    assert ui.methodComboBox.currentIndex == 1


def test_the_atlas_and_the_shape_modes_can_be_looked_at(ui, desk):
    click(ui.atlasButton)
    shown = nodes.sequence_behind(slicer.mrmlScene.GetNodeByID(background("Red")))
    assert nodes.browser_of(shown).GetPlaybackActive()
    assert np.ptp(played(shown), axis=0).max() > 0.5
    surfaces = [node for node in nodes.nodes_of("vtkMRMLModelNode") if node.GetDisplayVisibility()]
    assert sum(node.GetPolyData().GetNumberOfPoints() > 100 for node in surfaces) == 3

    levelset = slicer.util.getModuleWidget("EpicardialLevelSet")
    levelset.enter()
    click(levelset.ui.modesButton)
    modes = played(nodes.sequence_behind(slicer.mrmlScene.GetNodeByID(background("Red")))) < 0
    assert (modes != modes[0]).any((0, 2, 3)).all()
    assert not any(node.GetDisplayVisibility() for node in surfaces)


def test_the_level_set_follows_a_drawn_atrium_under_its_name(desk, tmp_path):
    panel = slicer.util.getModuleWidget("EpicardialLevelSet")
    image, truth = synthetic_long_axis(View.FOUR_CHAMBER)
    write_nifti(image, tmp_path / "cine.nii.gz")
    panel.enter()
    desk.answers += [str(tmp_path / "cine.nii.gz")]
    click(panel.ui.fileButton)
    panel.panel.parameters.choose("startComboBox", "drawing")
    panel.panel.parameters.choose("structureComboBox", "la")
    click(panel.ui.drawButton)
    paint(Result(desk.editor.segmentation), "epicardium", truth.voxels[0] == LA)
    click(panel.ui.applyButton)
    found = result_in(panel.ui)
    assert found.label_set.keys == ("la",)
    assert dice(found.labels()[7] > 0, truth.voxels[7] == LA) > 0.85
    assert panel.panel.results.measurements.es_frame in range(5, 10)
