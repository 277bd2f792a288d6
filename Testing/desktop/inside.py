"""Slicer's --python-script for the desktop tests. It answers the questions that `user` leaves in the home folder."""

import ast
import json
import re
import traceback
from pathlib import Path

import numpy as np
import qt
import slicer

HOME = Path.home()
_POLL_MS = 10
_LEVEL_COLUMN = 2
_CLOSED_WINDOW = re.compile(r"QXcbConnection: XCB error: 3 \(BadWindow\).*")
"""Qt logs this when any dialog closes while an event for it is on its way."""


def answer():
    if not (question := HOME / "question.py").exists():
        return
    text = question.read_text()
    question.unlink()
    try:
        *statements, last = ast.parse(text).body
        if not isinstance(last, ast.Expr):
            statements, last = [*statements, last], ast.parse("None").body[0]
        exec(compile(ast.Module(statements, []), "question", "exec"), globals())
        reply = json.dumps({"value": eval(compile(ast.Expression(last.value), "question", "eval"))}, default=plain)
    except Exception:  # noqa: BLE001
        reply = json.dumps({"error": traceback.format_exc()})
    (draft := HOME / "answer.draft").write_text(reply)
    draft.rename(HOME / "answer.json")


def plain(value):
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def fill_the_screen():
    if dialog():  # a release greets a new user with a disclaimer
        dialog().accept()
    if window := slicer.util.mainWindow():
        window.showMaximized()


def dialog():
    return slicer.app.activeModalWidget()


def panel():
    """The panel of the module that was last on show, of our two."""
    global _last_module  # noqa: PLW0603
    if slicer.util.mainWindow() and slicer.util.selectedModule() in ("CardiacAtlasEM", "EpicardialLevelSet"):
        _last_module = slicer.util.selectedModule()
    return _last_module and slicer.util.getModuleWidget(_last_module).panel


class _Controls:
    def __getattr__(self, name):
        return getattr(panel().ui, name)


def is_idle():
    return bool(dialog()) or not panel() or not ui.progressArea.isVisibleTo(ui.progressArea.parent())


def place_of(target):
    """Give the (x, y) on the screen of a widget that can be clicked, scrolled into view; or of a place itself."""
    if isinstance(target, list | tuple):
        return [round(one) for one in target]
    assert target.visible, "it is hidden"
    assert target.enabled, "it is disabled"
    if not is_wholly_on_show(target):
        area = target.parent()
        while area and not area.inherits("QScrollArea"):
            area = area.parent()
        if area:
            area.ensureWidgetVisible(target)
    is_section = target.inherits("ctkCollapsibleButton")
    y = target.fontMetrics().height() // 2 if is_section else target.height // 2
    return on_screen(target, target.height // 2 if target.inherits("QCheckBox") else target.width // 2, y)


def on_screen(widget, x, y):
    point = widget.mapToGlobal(qt.QPoint(round(x), round(y)))
    return [point.x(), point.y()]


def corners_of(widget):
    return on_screen(widget, 0, 0) + on_screen(widget, widget.width, widget.height)


def is_wholly_on_show(widget):
    top, parent = on_screen(widget, 0, 0), widget.parent()
    while parent:
        x, y = np.subtract(top, on_screen(parent, 0, 0))
        if min(x, y) < 0 or x + widget.width > parent.width or y + widget.height > parent.height:
            return False
        parent = None if parent.isWindow() else parent.parent()
    return widget.visible


def in_view(name, ras):
    """Give the place on the screen of a point in a slice view."""
    widget = slicer.app.layoutManager().sliceWidget(name)
    x, y, *_ = np.linalg.solve(slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS()), [*ras, 1][:4])
    return on_screen(widget.sliceView(), x, widget.sliceView().height - 1 - y)


def shows_image(name):
    """Tell whether a slice view lies in its volume."""
    from vtk.util.numpy_support import vtk_to_numpy

    reslice = slicer.app.layoutManager().sliceWidget(name).sliceLogic().GetBackgroundLayer().GetReslice()
    reslice.Update()
    return bool(np.ptp(vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars())))


def is_clipped(surfaces):
    """Tell whether the 3D view's near or far plane cuts what it shows of a sequence of models."""
    model = result().browser.GetProxyNode(surfaces)
    camera = slicer.util.getNodesByClass("vtkMRMLCameraNode")[0].GetCamera()
    depths = (slicer.util.arrayFromModelPoints(model) - camera.GetPosition()) @ camera.GetDirectionOfProjection()
    near, far = camera.GetClippingRange()
    return bool(depths.min() < near or depths.max() > far)


def button(text, within=None):
    """Give the button on show that has this text or name, in a widget or else in the dialog."""
    buttons = slicer.util.findChildren(within or dialog(), className="Q*Button")
    return next(one for one in buttons if one.visible and text in (one.text.replace("&", ""), one.name))


def result():
    return panel().results.result()


def values():
    measurements = panel().results.measurements
    return measurements and measurements.values


def shown_numbers():
    """Give the panel's table as text, row by row."""
    table = ui.numbersTable
    return [[item.text() for c in range(3) if (item := table.item(r, c))] for r in range(table.rowCount)]


def has_surfaces():
    return bool(result().sequence.GetAttribute("CardiacCine.Meshed")) and ui.heartLabel.text != "Fitting..."


def frame():
    return result().browser.GetSelectedItemNumber()


def tile(frame, index):
    from cardiac_cine.ui.overview import overview

    return next(one.button for one in overview().tiles if (one.frame, one.index) == (frame, index))


def menu_item(text):
    menu = slicer.app.activePopupWidget()
    centre = menu.actionGeometry(next(action for action in menu.actions() if action.text == text)).center()
    return on_screen(menu, centre.x(), centre.y())


def on_stack(label, right_mm=0):
    """Give the place in the red view of the middle of a label of the result, or of a point to the right of that."""
    from cardiac_cine.scene import aiming, views

    index = views.shown_slice(result())
    row, column = np.argwhere(result().labels()[frame(), index] == label).mean(0)
    column += right_mm / result().cine.geometry.pixel_mm[1]
    return in_view("Red", aiming.ijk_to_ras(result().image, result().cine) @ [column, row, index, 1])


def on_hinge(number, down_pixels=0):
    """Give the place of a hinge of the four-chamber view, or of a point below that."""
    x, y = in_view("LongAxis1", slicer.util.getNode("Hinges 4ch").GetNthControlPointPositionWorld(number))
    return x, y + down_pixels


def editor():
    return slicer.util.getModuleWidget("SegmentEditor").editor


def plot():
    node = slicer.mrmlScene.GetSingletonNode("CardiacCinePlot", "vtkMRMLPlotViewNode")
    return slicer.app.layoutManager().viewWidget(node).plotView()


def curves():
    """Give the names of the curves that the plot view draws."""
    return [plot().chart().GetPlot(number).GetLabel() for number in range(plot().chart().GetNumberOfPlots())]


def names_of(kind):
    return [node.GetName() for node in slicer.util.getNodesByClass(kind)]


def data_tree(item=None):
    """Give the Data module's tree as nested dictionaries, by name. It hides the slice views' own models."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    children = slicer.util.getSubjectHierarchyItemChildren(item or tree.GetSceneItemID())
    listed = [one for one in children if not ((node := tree.GetItemDataNode(one)) and node.GetHideFromEditors())]
    return {tree.GetItemName(one): data_tree(one) for one in listed}


def take_log():
    """Give the warnings and errors that Slicer has logged since this was last asked."""
    global _logged
    model = slicer.app.errorLogModel()
    rows, _logged = range(_logged, model.logEntryCount()), model.logEntryCount()
    levels = {row: model.data(model.index(row, _LEVEL_COLUMN)) for row in rows}
    entries = [model.logEntryDescription(row) for row in rows if levels[row] not in ("Debug", "Info")]
    return [entry for entry in entries if _CLOSED_WINDOW.sub("", entry).strip()]


ui, _last_module, _logged = _Controls(), None, 0
timer = qt.QTimer()
timer.connect("timeout()", answer)
timer.start(_POLL_MS)
