"""What test_desktop.py checks in desktop Slicer, as far as the test host can have it."""

import re
from dataclasses import replace

import numpy as np
import pytest
import slicer

import host
from cardiac_cine.cine import Examination, View
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import LV, RV
from host.pythonqt import unwrap
from support.cohorts import table

host.start()

from PySide6 import QtCore, QtWidgets  # noqa: E402

from cardiac_cine.scene import aiming, examinations, layout, nodes, views  # noqa: E402
from cardiac_cine.ui.overview import overview  # noqa: E402
from support.scene import (  # noqa: E402
    click,
    logged,
    node_ids,
    numbers_in,
    paint,
    result_in,
    save_and_reopen,
    segment_editor,
    view_node,
    wait_until,
)

ED, ES = 0, 7
"""The sample's frames."""
MIDDLE_SLICE = (np.arange(11) == 5)[:, None, None]


def tile(frame, index):
    return next(one for one in overview().tiles if (one.frame, one.index) == (frame, index))


def plotted():
    chart = view_node("PlotView").GetPlotChartNode()
    return [chart.GetNthPlotSeriesNode(n).GetName() for n in range(chart.GetNumberOfPlotSeriesNodes())] if chart else []


def folders_above(node):
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = tree.GetItemParent(tree.GetItemByDataNode(node))
    return study, tree.GetItemLevel(study), tree.GetItemName(tree.GetItemParent(study))


def test_no_module_has_one_of_slicers_load_sooner(desk):
    """The first reader to be registered is the default one."""
    assert {name for module in desk.modules.values() for name in module.parent.dependencies} <= set(desk.modules)


def test_a_panel_borrows_its_keys_and_the_data_probes_room(desk):
    def state():
        keys = [button.shortcut().toString() for button in desk.window.error_log.findChildren(QtWidgets.QPushButton)]
        return keys[:2], desk.window.data_probe.collapsed

    widget = slicer.util.getModuleWidget("CardiacAtlasEM")
    widget.enter()
    assert state() == (["", "Alt+E"], True)
    widget.exit()
    assert state() == (["Alt+A", "Alt+E"], False)


def test_the_numbers_follow_segment_editors_undo(ui, result):
    before = numbers_in(ui.numbersTable)
    with segment_editor(result) as editor:
        editor.SaveStateForUndo()
        paint(result, "rv", MIDDLE_SLICE, erase=True)
        wait_until(lambda: numbers_in(ui.numbersTable) != before)
        editor.Undo()
        wait_until(lambda: numbers_in(ui.numbersTable) == before)


@pytest.mark.parametrize("save", [True, False])
def test_quitting_offers_to_save_the_study_under_review(ui, desk, finished, save):
    desk.answers += [str(finished[1]), save]
    click(ui.cohortButton)
    paint(result_in(ui), "rv", np.arange(6)[:, None, None] == 2, erase=True)
    slicer.app.announce_quitting()
    assert table(finished[1] / "cohort.csv")["cut"]["edited"] == str(save).upper()


def test_strain_stays_until_the_contours_change_and_then_leaves_nothing(ui, result, tmp_path):
    def node_names():
        found = [node for kind in ("Model", "Table", "Sequence") for node in nodes.nodes_of(f"vtkMRML{kind}Node")]
        return sorted(node.GetName() for node in found if not node.GetHideFromEditors())

    wait_until(lambda: nodes.stored(result.sequence, "Meshed"))
    before, volumes = node_names(), plotted()
    click(ui.strainButton)
    strain, curves = numbers_in(ui.strainTable), plotted()
    widget = slicer.util.getModuleWidget("CardiacAtlasEM")
    widget.exit()
    widget.enter()
    assert (numbers_in(ui.strainTable), plotted()) == (strain, curves)
    click(ui.showButton)
    assert (numbers_in(ui.strainTable), plotted()) == (strain, volumes)
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: numbers_in(ui.strainTable) == strain)
    click(ui.strainButton)
    paint(result_in(ui), "rv", MIDDLE_SLICE, erase=True)
    wait_until(lambda: not numbers_in(ui.strainTable))
    assert node_names() == before
    assert plotted() == volumes


def test_saving_and_opening_a_scene_logs_nothing(result, tmp_path):
    with logged() as log:
        save_and_reopen(tmp_path / "scene.mrb")
    assert log.GetOutput() == ""


def test_a_models_maps_are_not_taken_for_the_cine(ui):
    click(ui.sampleButton)
    cine = ui.inputSelector.currentNode()
    click(slicer.util.getModuleWidget("EpicardialLevelSet").ui.modesButton)
    slicer.util.getModuleWidget("CardiacAtlasEM").enter()
    assert ui.inputSelector.currentNode() is cine


def test_the_overview_shows_each_base_and_corrects_it(ui, result):
    def bases():
        return {(one.frame, one.index): one.caption.text for one in overview().tiles if "ase" in one.caption.text}

    assert [(one.frame, one.index) for one in overview().tiles] == [(f, i) for f in (ED, ES) for i in range(10, -1, -1)]
    labels = result.labels()
    assert set(bases()) == {(f, np.flatnonzero((labels[f] == v).any((1, 2)))[-1]) for f in (ED, ES) for v in (LV, RV)}
    picture = unwrap(tile(ES, 8).button).icon().pixmap(150).toImage()
    click(tile(ES, 3).button)
    assert (result.browser.GetSelectedItemNumber(), views.shown_slice(result)) == (ES, 3)
    views.jump_to(result, ED, 4)
    assert [(one.frame, one.index) for one in overview().tiles if one.button.checked] == [(ED, 4)]

    unwrap(tile(ES, 7).button).customContextMenuRequested.emit(QtCore.QPoint())
    next(action for action in overview().menu.actions() if action.text == "LV base is here").trigger()
    overview().menu.close()
    assert not (result.labels()[ES, 8] == LV).any()
    assert "LV base" in bases()[ES, 7]
    assert unwrap(tile(ES, 8).button).icon().pixmap(150).toImage() != picture


def test_a_new_study_shows_nothing_of_the_last_patient(ui, result):
    assert tile(ED, 5).button.visible
    click(ui.sampleButton)
    assert (tile(ED, 5).button.visible, plotted(), view_node("TableView").GetTableNode()) == (False, [], None)


def test_the_heart_sets_the_brightness_before_and_after_it_is_segmented(ui, sample):
    cine, truth = sample
    voxels = cine.voxels.astype(np.float32)
    blood = np.median(voxels[truth.voxels == LV])
    voxels[..., :8, 60:120] += 3 * blood  # as fat under the coil
    sequence = examinations.add_examination(Examination.of(replace(cine, voxels=voxels)), "Bright", None)
    for show in (
        lambda: views.show_study(sequence),
        lambda: views.show_cine(sequence, replace(cine, voxels=voxels), truth.voxels),
    ):
        nodes.proxy_of(sequence).GetDisplayNode().AutoWindowLevelOn()
        show()
        assert blood < nodes.proxy_of(sequence).GetDisplayNode().GetWindowLevelMax() < 1.5 * blood


def test_the_blood_is_bright_under_a_strong_coil(real):
    study = next(one for one in real.sunnybrook() if one.name == "SCD0000201")
    blood = np.median(study.cine.voxels[study.endo > 0])
    for labels in (None, study.endo):
        black, white = aiming.grey_range(study.cine, labels)
        assert 0.4 < (blood - black) / (white - black) < 0.9


def test_the_views_are_named_marked_and_clear_of_the_box(result):
    assert [view.image.GetName() for view in result.views[1:]] == [
        f"Synthetic cine {n}-chamber" for n in ("four", "three", "two")
    ]
    assert [aiming.slice_view(name).GetLayoutLabel() for name in layout.LONG_AXIS_VIEWS] == ["4ch", "3ch", "2ch"]
    red = slicer.app.applicationLogic().GetSliceLogic(aiming.slice_view("Red"))
    assert red.GetSliceDisplayNode().GetIntersectingSlicesVisibility()
    [view] = nodes.nodes_of("vtkMRMLViewNode")
    assert (view.GetBoxVisible(), view.GetAxisLabelsVisible()) == (0, 0)


def test_a_view_is_renamed_when_the_method_chooses_another_cine(desk, sample):
    four = replace(synthetic_long_axis(View.FOUR_CHAMBER)[0], view=View.UNKNOWN)
    main = examinations.add_examination(Examination.of(sample[0], [replace(four) for _ in range(3)]), "A", None)
    _, typed, second, guessed = examinations.cines_with(main)
    assert guessed.GetName() == "A four-chamber"
    nodes.proxy_of(typed).SetName("Mine")
    examinations.name_views({View.FOUR_CHAMBER: second, View.TWO_CHAMBER: typed})
    names = [nodes.proxy_of(one).GetName().partition("_")[0] for one in (typed, second, guessed)]
    assert names == ["Mine", "A four-chamber", "A other plane"]


def test_each_examination_lies_under_its_own_patient(ui, result):
    before = node_ids()
    click(ui.sampleButton, ui.applyButton, ui.strainButton)
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    added = [node for node in map(slicer.mrmlScene.GetNodeByID, node_ids() - before) if tree.GetItemByDataNode(node)]
    [(study, level, patient)] = set(map(folders_above, added))
    assert (level, patient) == ("Study", "Synthetic cine")
    assert study != folders_above(nodes.proxy_of(result.image))[0]


def test_the_layout_of_earlier_releases_is_still_known(desk):
    description = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetLayoutDescription(7301)
    assert re.findall(r'singletontag="(\w+)"', description) == [
        "Yellow",
        "Red",
        "Green",
        "1",
        "PlotView1",
        "TableView1",
    ]


def test_there_is_a_home_for_a_third_long_axis_view(desk):
    layout.choose_layout(["4ch", "3ch", "2ch"])
    assert [aiming.slice_view(name).GetLayoutLabel() for name in layout.LONG_AXIS_VIEWS] == ["4ch", "3ch", "2ch"]
