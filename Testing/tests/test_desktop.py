"""The tutorial in desktop Slicer, with the mouse and the keyboard. A warning or an error in its log fails a test."""

import json
from dataclasses import replace

import numpy as np
import pytest

from cardiac_cine.cine import View
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import LV
from cardiac_cine.writing.nifti import write_nifti
from desktop.user import LAPTOP, LAUNCHER, at_slicer, until
from support import dicom
from support.cohorts import contents, edit_labels, give_verdict, table, widen_cavity_at_es
from support.processes import ROOT

pytestmark = pytest.mark.skipif(not LAUNCHER, reason="set CARDIAC_SLICER to a desktop Slicer's launcher")

ATLAS, LEVEL_SET = "Cardiac Atlas EM", "Epicardial Level Set"
ED, ES = 0, 7
"""The sample's frames."""


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    with at_slicer(tmp_path_factory.mktemp("home")) as user:
        yield user


@pytest.fixture
def user(application):
    application.open_module(ATLAS)
    yield application
    application.ask("dialog() and dialog().reject()")
    application.ask("slicer.mrmlScene.Clear()")
    application.settle()
    assert application.ask("take_log()") == []


@pytest.fixture
def reader(user):
    """A user who has segmented the sample."""
    user.click("ui.sampleButton", "ui.applyButton")
    return user


def paint_myocardium(user):
    """Press Edit, and paint a stroke of myocardium across the LV's cavity."""
    user.click("ui.editButton")
    user.ask("editor().setCurrentSegmentID('myocardium')")
    user.click("button('Paint', editor())")
    user.drag(f"on_stack({LV}, -8)", f"on_stack({LV}, 8)")


def open_cohort(user, folder):
    user.click("ui.cohortButton")
    user.pick_path(folder)
    user.wait_for("values()")


def test_the_extension_leaves_the_default_readers_alone(user, sample, tmp_path):
    user.ask(f"slicer.util.saveScene({str(tmp_path / 'scene.mrb')!r})")
    write_nifti(replace(sample[0], voxels=sample[0].voxels[:1], times_ms=None), tmp_path / "image.nii.gz")
    (tmp_path / "model.stl").write_text("solid a\nendsolid a\n")
    for name in ("image.nrrd", "model.vtk", "points.json", "table.csv", "transform.h5"):
        (tmp_path / name).touch()
    files = sorted(map(str, tmp_path.iterdir()))
    question = f"[slicer.app.coreIOManager().fileDescriptions(file) for file in {files}]"
    with at_slicer(tmp_path / "home", extension=False) as without:
        expected = without.ask(question)
    assert user.ask(question) == expected
    assert expected[files.index(str(tmp_path / "scene.mrb"))][0].startswith("MRB")
    user.ask("take_log()")  # some readers remark on the empty files


def test_two_clicks_show_an_examination(reader):
    assert reader.ask("curves()") == [f"{name} (ml)" for name in ("LV", "Myocardium", "RV", "LA", "RA")]
    legend, right = reader.ask("c = plot().chart(); c.GetLegend().GetPoint()[0], c.GetPoint2()[0]")
    assert legend >= right
    [(patient, studies)] = [one for one in reader.ask("data_tree()").items() if one[1]]
    assert patient == "Synthetic cine"
    assert {"Synthetic cine four-chamber", "Ventricles Synthetic cine", "Hinges 2ch"} < set(studies["Cine MR"])
    reader.wait_for("has_surfaces()")
    for _ in range(2):
        assert not reader.ask("is_clipped(result().sequence.GetNodeReference('CardiacCine.Surface3'))")
        reader.click("ui.showButton")
    reader.click("ui.playButton")
    reader.wait_for("[view.browser.GetSelectedItemNumber() for view in result().views] == [frame()] * 4 and frame()")
    reader.press("alt+s")
    assert reader.ask("frame(), ui.playButton.checked") == [ES, False]
    reader.press("ctrl+shift+Right")
    assert reader.ask("frame()") == ES + 1
    reader.press("alt+d")
    assert reader.ask("frame()") == ED


def test_the_long_axis_views_mark_the_slice_on_show(reader):
    def marked_row():
        box = reader.ask("corners_of(slicer.app.layoutManager().sliceWidget('LongAxis1').sliceView())")
        red, green, _ = np.array(reader.screenshot().crop(box)).astype(int).transpose(2, 0, 1)
        lengths = (red - green > 100).sum(1)
        assert lengths.max() > red.shape[1] / 2
        return box[1] + np.flatnonzero(lengths > red.shape[1] / 2).mean()  # the line is several pixels thick

    rows = []
    for index in (2, 5, 8):
        reader.click(f"tile({ED}, {index})")
        rows.append(marked_row())
        reader.ask("pose = slicer.util.arrayFromVTKMatrix(slicer.util.getNode('vtkMRMLSliceNodeRed').GetSliceToRAS())")
        assert rows[-1] == pytest.approx(reader.ask("in_view('LongAxis1', pose[:3, 3])")[1], abs=2)
    assert np.diff(rows).min() > 10


def test_at_1080p_the_longest_table_leaves_room_for_the_warnings_and_corrections(user, sample, tmp_path):
    for number, cine in enumerate(
        (sample[0], *(synthetic_long_axis(view)[0] for view in (View.FOUR_CHAMBER, View.TWO_CHAMBER))), 1
    ):
        dicom.save(dicom.images(cine, number), tmp_path / str(number))
    user.click("ui.folderButton")
    user.pick_path(tmp_path)
    user.click("ui.applyButton", "ui.optionsSection", "ui.heightSpinBox")
    for text in ("175\t", "70"):
        user.press("ctrl+a")
        user.xdotool("type", text)
    user.press("Return")
    user.click("ui.optionsSection", f"tile({ES}, 4)", "ui.baseButton", "ui.folderButton")
    user.press("Escape")
    assert "EDV index, ml/m²" in [row[0] for row in user.ask("shown_numbers()")]
    for name in ("folderButton", "numbersTable", "warningList", "editButton", "leaveOutButton"):
        assert user.ask(f"is_wholly_on_show(ui.{name})"), name


def test_a_laptop_holds_the_window_with_three_long_axis_views(tmp_path):
    with at_slicer(tmp_path, LAPTOP) as user:
        for module in (LEVEL_SET, ATLAS):
            user.open_module(module)
            user.click("ui.sampleButton")
            assert user.ask("all(shows_image(f'LongAxis{number}') for number in (1, 2, 3))")
            user.click("ui.applyButton")
            user.wait_for("is_wholly_on_show(ui.numbersTable)")
            assert user.ask("slicer.util.mainWindow().width") == LAPTOP[0]
        assert user.ask("slicer.app.layoutManager().sliceWidget('LongAxis3').visible")
        width, height = user.ask("size = slicer.util.mainWindow().minimumSizeHint; size.width(), size.height()")
        assert width <= LAPTOP[0]
        assert height <= LAPTOP[1]
        assert user.ask("take_log()") == []


def test_the_base_is_corrected_from_the_overview(reader):
    before = reader.ask("values()")
    reader.point_at(f"tile({ES}, 7)")
    reader.xdotool("click", 3)
    reader.wait_for("bool(slicer.app.activePopupWidget())")
    reader.click("menu_item('LV base is here')")
    assert reader.ask(f"np.flatnonzero((result().labels()[{ES}] == {LV}).any((1, 2)))[-1]") == 7
    assert reader.ask("values()")["lv_esv_ml"] < before["lv_esv_ml"]
    reader.click("ui.undoButton")
    assert reader.ask("values()") == before
    reader.click(f"tile({ED}, 9)")
    reader.press("alt+x")
    assert not reader.ask(f"result().labels()[{ED}, 9].any()")


def test_a_dragged_hinge_changes_the_numbers_at_once(reader):
    reader.press("alt+s")
    reader.wait_for(f"frame() == {ES}")
    before = reader.ask("values()")["mapse_mm"]
    reader.drag("on_hinge(0)", "on_hinge(0, -15)")
    reader.wait_for(f"values()['mapse_mm'] > {before} + 1")
    assert reader.ask("frame()") == ES


def test_the_numbers_follow_the_brush_its_undo_and_its_redo(reader):
    before = reader.ask("values()")["lv_mass_g"]
    paint_myocardium(reader)
    painted = reader.wait_for(f"values()['lv_mass_g'] > {before} and values()['lv_mass_g']")
    reader.click("button('UndoButton', editor())")
    reader.wait_for(f"values()['lv_mass_g'] == {before}")
    reader.click("button('RedoButton', editor())")
    reader.wait_for(f"values()['lv_mass_g'] == {painted}")
    reader.open_module(ATLAS)
    next_frame = reader.ask(f"(result().labels()[{ED + 1}] == {LV}).sum()")
    reader.click("ui.propagateButton")
    assert reader.ask(f"(result().labels()[{ED + 1}] == {LV}).sum()") < next_frame


def test_a_wider_es_reaches_the_numbers_and_stays_es(reader):
    before = reader.ask("values()")["lv_esv_ml"]
    reader.press("alt+s")
    reader.click("ui.editButton")
    reader.ask("editor().setCurrentSegmentID('lv')")
    reader.click("button('Paint', editor())")
    reader.drag(f"on_stack({LV}, -25)", f"on_stack({LV}, 25)")
    after = reader.wait_for(f"values()['lv_esv_ml'] > {before} and values()['lv_esv_ml']")
    volumes = reader.ask("panel().results.measurements.result.first.sizes['lv'].sum(1)")
    assert after == pytest.approx(volumes[ES], abs=1e-3)
    assert min(volumes) < volumes[ES]
    assert reader.ask("ui.esButton.text") == f"ES: {ES}"


def test_the_fitted_hearts_table_shows_both_ventricles(reader):
    reader.wait_for("has_surfaces()")
    reader.click("ui.heartSection")
    needed, room = reader.ask("t = ui.heartTable; t.columnViewportPosition(2) + t.columnWidth(2), t.viewport().width")
    reader.click("ui.heartSection")
    assert needed <= room


def test_strain_stays_until_the_contours_change(reader):
    reader.wait_for("has_surfaces()")
    models = reader.ask("names_of('vtkMRMLModelNode')")
    volumes = reader.ask("curves()")
    reader.click("ui.strainSection", "ui.strainButton")
    strain, curves = reader.ask("values()['gcs_percent'], curves()")
    assert curves not in ([], volumes)
    reader.open_module("Data")
    reader.open_module(ATLAS)
    assert reader.ask("values()['gcs_percent'], curves()") == [strain, curves]
    reader.click("ui.showButton")
    assert reader.ask("values()['gcs_percent'], curves()") == [strain, volumes]
    reader.click("ui.strainButton", f"tile({ED}, 9)", "ui.leaveOutButton", "ui.strainSection")
    assert reader.ask("'gcs_percent' in values(), curves(), names_of('vtkMRMLModelNode')") == [False, volumes, models]


def test_a_result_is_exported_and_a_scene_is_saved_and_opened(reader, tmp_path):
    reader.wait_for("has_surfaces()")
    reader.click(f"tile({ED}, 9)", "ui.leaveOutButton", "ui.exportButton")
    reader.pick_path(tmp_path)
    values, tree = reader.ask("values(), data_tree()")
    written = json.loads((tmp_path / "measurements.json").read_text())
    assert written["lv_edv_ml"] == pytest.approx(values["lv_edv_ml"], abs=1e-3)
    scene = str(tmp_path / "scene.mrb")
    reader.ask(f"slicer.util.saveScene({scene!r})")
    reader.press("ctrl+w")
    if reader.ask("bool(dialog())"):
        reader.click("button('Close scene (discard modifications)')")
    assert reader.ask("values()") is None
    reader.ask(f"slicer.app.coreIOManager().loadFile({scene!r})")  # with the default reader, as for a dropped file
    assert reader.wait_for("values()") == pytest.approx(values, abs=1e-3)
    assert reader.ask("data_tree()")["Synthetic cine"] == tree["Synthetic cine"]
    assert reader.wait_for(f"tile({ED}, 9).visible")
    with at_slicer(tmp_path / "home") as colleague:
        colleague.ask(f"slicer.util.loadScene({scene!r})")
        colleague.settle()
        assert colleague.ask("shows_image('LongAxis1'), shows_image('LongAxis2'), take_log()") == [True, True, []]


def test_a_series_that_was_passed_over_can_be_taken(user, tmp_path):
    four = synthetic_long_axis(View.FOUR_CHAMBER)[0]
    for number, cine in ((4, four), (5, replace(four, voxels=np.roll(four.voxels, 3, axis=3)))):
        dicom.save(dicom.images(cine, number), tmp_path / str(number))
    user.click("ui.folderButton")
    user.pick_path(tmp_path)
    user.click("ui.applyButton", "ui.seriesSection")
    assert user.ask("ui.seriesList.item(0).text()").startswith("Used: series 5")
    user.click("on_screen(ui.seriesList, 50, ui.seriesList.visualItemRect(ui.seriesList.item(1)).center().y())")
    assert user.ask("ui.seriesList.currentRow") == 1
    user.click("ui.seriesViewComboBox")
    user.press("Down", "Return")
    user.click("ui.useSeriesButton", "ui.applyButton", "ui.seriesSection")
    assert user.ask("ui.seriesList.item(0).text()").startswith("Used: series 4")
    assert "tapse_mm" in user.ask("values()")


def test_a_real_study_is_read_and_leaves_nothing_in_the_log(user, real):
    """Its UIDs break the standard, on which pydicom remarks."""
    user.click("ui.fileButton")
    user.pick_path(real.FOLDER / "sunnybrook" / "SCD0000201" / "dicom.zip")
    user.click("ui.applyButton")
    assert user.wait_for("curves()") == ["LV (ml)", "Myocardium (ml)", "RV (ml)"]


@pytest.mark.parametrize("scene", sorted(ROOT.glob("Testing/fixtures/*/scene.mrb")), ids=lambda path: path.parent.name)
def test_a_released_scene_opens(user, scene):
    user.ask(f"slicer.util.loadScene({str(scene)!r})")
    for entry in user.ask("take_log()"):  # those releases left the views' planes without a name
        assert set(entry.splitlines()) == {"GetSliceOrientationPreset: invalid orientation preset name: Reformat"}
    user.ask("ui.resultSelector.setCurrentNode(slicer.util.getNodesByClass('vtkMRMLSegmentationNode')[0])")
    user.wait_for("values()")
    user.click("ui.showButton")
    assert user.ask("curves()")[0] == "LV (ml)"


def test_the_level_set_follows_a_drawing(user):
    user.open_module(LEVEL_SET)
    user.click("ui.sampleButton", "ui.applyButton")
    user.click("ui.startComboBox")
    user.press("End", "Return")
    user.click("ui.drawButton", "button('Paint', editor())")
    user.ask("editor().activeEffect().setCommonParameter('BrushRelativeDiameter', 25)")
    left, top, right, bottom = user.ask("corners_of(slicer.app.layoutManager().sliceWidget('Red').sliceView())")
    user.drag(*(str([left + share * (right - left), (top + bottom) / 2]) for share in (0.5, 0.7)))
    user.open_module(LEVEL_SET)
    user.click("ui.applyButton")
    assert user.ask("result().sequence.GetName()").startswith("Followed drawing")
    assert user.ask("result().labels().any((1, 2, 3)).all()")


def test_the_level_set_starts_from_a_point_and_its_modes_are_no_cine(user):
    user.open_module(LEVEL_SET)
    user.click("ui.sampleButton", "ui.applyButton")
    automatic, centre = user.ask("values()['epicardial_ed_ml'], on_stack(1)")
    user.click("ui.startComboBox")
    user.press("Down", "Return")
    user.click("ui.placeButton", str(centre), "ui.applyButton")
    assert user.ask("result().record.provenance.start") == "point"
    assert user.ask("values()['epicardial_ed_ml']") == pytest.approx(automatic, rel=0.1)
    user.click("ui.modelSection", "ui.modesButton", "ui.modelSection")
    user.open_module(ATLAS)
    assert user.ask("ui.inputSelector.currentNode() and ui.inputSelector.currentNode().GetName()") != "Shape modes"


def test_alt_a_accepts_a_study_while_the_error_log_is_open(user, finished):
    open_cohort(user, finished[1])
    user.press("ctrl+0")
    assert user.ask("slicer.util.mainWindow().errorLogWidget().visible")
    user.press("alt+a")
    user.press("ctrl+0")
    assert table(finished[1] / "cohort.csv")["cut"]["verdict"] == "accepted"
    assert len([studies for studies in user.ask("data_tree()").values() if studies]) == 1


def test_adapt_learns_from_a_cohort_and_redoes_the_rest(user, uncorrected, tmp_path):
    _, results, names = uncorrected
    for name in names[:5]:
        edit_labels(results / name / "labels.nii.gz", widen_cavity_at_es)
    open_cohort(user, results)
    user.click("ui.adaptButton")
    user.pick_path(tmp_path / "centre.npz")
    user.wait_for("dialog() and 'LV EF' in getattr(dialog(), 'text', '')")
    user.click("button('Yes')")
    user.wait_for("values()")
    rows = table(results / "cohort.csv")
    assert [name for name in names if rows[name]["model"].startswith("centre.npz")] == names[5:]
    assert user.ask("ui.modelPath.currentPath") == str(tmp_path / "centre.npz")
    user.ask("setattr(ui.modelPath, 'currentPath', '')")


def test_adapt_can_be_cancelled_or_declined_and_says_when_it_does_not_help(user, uncorrected, tmp_path):
    (_, results, names), file = uncorrected, tmp_path / "centre.npz"
    for name in names[:5]:
        give_verdict(results / name, "accepted")
    open_cohort(user, results)
    user.click("ui.adaptButton")
    user.wait_for("dialog() and dialog().isActiveWindow")
    user.press("Escape")
    user.ask("""
def cancel_once(value):  # `user` cannot click while Slicer works
    if value > 0:
        ui.progressBar.disconnect("valueChanged(int)", cancel_once)
        ui.cancelButton.click()
ui.progressBar.connect("valueChanged(int)", cancel_once)
""")
    user.click("ui.adaptButton")
    user.pick_path(file)
    user.wait_for("ui.adaptButton.enabled")
    assert (user.ask("bool(dialog())"), file.exists()) == (False, False)

    user.click("ui.adaptButton")
    user.pick_path(file)
    user.wait_for("dialog() and 'does not help' in getattr(dialog(), 'text', '')")
    user.click("button('OK')")
    assert (user.ask("ui.modelPath.currentPath"), file.exists()) == ("", False)

    user.ask("slicer.mrmlScene.Clear()")
    for name in names[:5]:
        edit_labels(results / name / "labels.nii.gz", widen_cavity_at_es)
    open_cohort(user, results)
    before = contents(results / names[-1])
    user.click("ui.adaptButton")
    user.pick_path(file)
    user.wait_for("dialog() and 'LV EF' in getattr(dialog(), 'text', '')")
    user.click("button('No')")
    assert (user.ask("ui.modelPath.currentPath"), contents(results / names[-1])) == (str(file), before)
    user.ask("setattr(ui.modelPath, 'currentPath', '')")


def test_quitting_offers_to_save_the_study_under_review_and_slicer_starts_again(finished, tmp_path):
    before = table(finished[1] / "cohort.csv")["cut"]
    with at_slicer(tmp_path / "home") as user:
        user.open_module(ATLAS)
        open_cohort(user, finished[1])
        paint_myocardium(user)
        user.press("alt+f", "x")
        user.click("button('Exit (discard modifications)')")
        user.wait_for("dialog() and 'under review' in dialog().text")
        assert user.ask("take_log()") == []
        user.point_at("button('Save')")
        user.xdotool("click", 1)
        until(lambda: user.process.poll() is not None, "Slicer's end")
        assert user.process.returncode == 0
        assert "Traceback" not in (user.folder / "output.txt").read_text()
    after = table(finished[1] / "cohort.csv")["cut"]
    assert (after["edited"], float(after["lv_mass_g"]) > float(before["lv_mass_g"])) == ("TRUE", True)
    with at_slicer(tmp_path / "home") as user:  # in the layout that it was left in
        assert user.ask("slicer.app.layoutManager().sliceWidget('Red').visible, take_log()") == [True, []]


@pytest.mark.parametrize("options", [[], ["--no-main-window"]])
def test_the_self_tests_pass(tmp_path, options):
    with at_slicer(tmp_path, options=options) as user:
        user.ask(f"""
import contextlib, runpy
with contextlib.suppress(SystemExit):
    runpy.run_path({str(ROOT / "Testing" / "self_tests.py")!r})
""")
        assert "Self-tests: 4 run, 0 failed" in (tmp_path / "output.txt").read_text()
