"""What the panel of Epicardial Level Set adds to the shared one: the ways to start, and a look at the model."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from cardiac_cine.progress import Progress
from cardiac_cine.scene import nodes, views
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui.panel import Panel

_CHOICES = {
    "methodComboBox": ("learned", "bands", "published"),
    "startComboBox": ("automatic", "point", "segmentation", "drawing"),
    "structureComboBox": ("automatic", "epicardium", "lv", "rv", "la", "ra"),
    "regionComboBox": ("lv", "heart"),
    "cueComboBox": ("mean", "a1", "a2", "intensity", "edge"),
}
"""The names of each combo box's items, in order."""


class LevelSetPanel(Panel):
    """Calls `EpicardialLevelSetLogic` with what its controls hold."""

    def __init__(self, widget: Any) -> None:
        super().__init__(widget, ("pointSelector", "startSelector", "dynamicsCheckBox", "modelPath"), _CHOICES)
        ui = self.ui
        self.runner.on_click(ui.placeButton, self._place_point)
        self.runner.on_click(ui.drawButton, self._draw)
        self.runner.on_click(ui.mapsButton, self._show_maps)
        self.runner.on_click(ui.histogramsButton, self._show_histograms)
        self.runner.on_click(ui.modesButton, lambda progress: self.logic.showModes(**self._model()))
        self.runner.on_click(ui.trainButton, self._train)

    def update_own_controls(self) -> str:
        """Show what the chosen start needs. Return the reason why Apply cannot be pressed, or ""."""
        ui, way = self.ui, self.parameters.choice("startComboBox")
        ui.pointArea.visible, ui.segmentationArea.visible = way == "point", way in ("segmentation", "drawing")
        ui.drawButton.visible = ui.structureArea.visible = way == "drawing"
        ui.drawButton.enabled = has_cine = ui.inputSelector.currentNode() is not None
        lacks_start = way != "automatic" and self._start() is None
        ui.mapsButton.enabled = has_cine and way != "drawing" and not lacks_start
        if lacks_start:
            return _("Place a point in the LV.") if way == "point" else _("Choose a segmentation, or draw a frame.")
        file = ui.modelPath.currentPath
        return _("The model file under Advanced does not exist.") if file and not Path(file).is_file() else ""

    def segment(self, progress: Progress) -> Node:
        """Segment the chosen cine, and return the new segmentation sequence."""
        cine = self.ui.inputSelector.currentNode()
        if self.parameters.choice("startComboBox") == "drawing":
            named = self.parameters.choice("structureComboBox")
            structure = None if named == "automatic" else named
            return self.logic.follow(cine, self._start(), structure=structure, progress=progress, **self._options())
        return self.logic.segment(cine, start=self._start(), view=self.view(), progress=progress, **self._options())

    def _place_point(self, progress: Progress) -> None:
        """Let the next click in a slice view place the point."""
        points = self.ui.pointSelector.currentNode() or nodes.add_node("vtkMRMLMarkupsFiducialNode", "LV")
        self.ui.pointSelector.setCurrentNode(points)
        slicer.modules.markups.logic().SetActiveList(points)
        slicer.modules.markups.logic().StartPlaceMode(False)

    def _draw(self, progress: Progress) -> None:
        """Open Segment Editor on the chosen drawing if it is this cine's, and else on a new one."""
        cine, sequence = self.ui.inputSelector.currentNode(), nodes.sequence_behind(self._start())
        is_drawing = sequence and nodes.stored(sequence, "Drawing")
        if not (is_drawing and nodes.linked(sequence, "Image") is nodes.sequence_behind(cine)):
            nodes.store(sequence := self.logic.newDrawing(cine), "Drawing", True)
        drawing = Result(sequence)
        self.ui.inputSelector.setCurrentNode(nodes.proxy_of(drawing.image))
        self.ui.startSelector.setCurrentNode(nodes.proxy_of(drawing.sequence))
        self.open_editor(drawing)

    def _show_maps(self, progress: Progress) -> None:
        cine = self.ui.inputSelector.currentNode()
        maps = self.logic.maps(cine, start=self._start(), progress=progress, **self._options())
        views.overlay(maps["Log-likelihood ratio"])

    def _show_histograms(self, progress: Progress) -> None:
        views.show_chart(self.logic.histograms(self.parameters.choice("cueComboBox"), **self._model()))

    def _train(self, progress: Progress) -> None:
        """Train a model for the chosen region, and choose it."""
        if asked := self.ask_dataset("model"):
            self.logic.train(*asked, self._options()["region"], self.label_values(), progress)
            self.ui.modelPath.currentPath = str(asked[1])

    def _start(self) -> Node:
        """Return the point list or the segmentation to start from, or None."""
        way = self.parameters.choice("startComboBox")
        if way == "automatic":
            return None
        return (self.ui.pointSelector if way == "point" else self.ui.startSelector).currentNode()

    def _options(self) -> dict[str, Any]:
        method = self.parameters.choice("methodComboBox")
        return {"method": method, "dynamics": self.ui.dynamicsCheckBox.checked, **self._model()}

    def _model(self) -> dict[str, Any]:
        return {"region": self.parameters.choice("regionComboBox"), "model": self.ui.modelPath.currentPath}
