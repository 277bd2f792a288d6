"""The EpicardialLevelSet module. CardiacAtlasEM, which holds the shared package, may load later: import on use."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

if TYPE_CHECKING:
    from cardiac_cine.cine import Cine, Examination
    from cardiac_cine.progress import Progress
    from epicardial_levelset.model import Model
    from epicardial_levelset.settings import Settings

Node = Any
FilePath = str | os.PathLike[str]
_CHOICES = {
    "methodComboBox": ("learned", "bands", "published"),
    "startComboBox": ("automatic", "point", "segmentation", "drawing"),
    "structureComboBox": ("automatic", "epicardium", "lv", "rv", "la", "ra"),
    "regionComboBox": ("lv", "heart"),
    "cueComboBox": ("mean", "a1", "a2", "intensity", "edge"),
}
"""The names of each combo box's items, in order."""
_OUTSIDE_COLOUR = (64, 150, 238)
"""Blue, for the histogram of what lies outside the contour."""


def _silent(fraction: float, step: str) -> None:
    """Ignore progress."""


class EpicardialLevelSet(ScriptedLoadableModule):
    """Registers the module."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Epicardial Level Set")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["CardiacAtlasEM", "Markups"]
        parent.contributors = ["The Cardiac Cine contributors"]
        parent.helpText = _(
            "Follows the epicardium through a cine MR: by itself, from a point or a segmentation, or from one frame "
            "that you draw, in any view. Load a study or the sample, and press Apply. Only the method published is "
            "the paper's. The method bands adds histograms for each distance from the contour, and couples frames and "
            "slices. The default, learned, starts from a U-Net's result and stays close to it. Research use only."
        )
        parent.acknowledgementText = _(
            "The method published is that of Ghoreyshi and Vidal, 2007. The shipped models are learned from ACDC "
            "(Bernard et al., IEEE TMI 37(11), 2018) and the example study of biv-me (Dillon et al., FIMH 2025), and "
            "are for non-commercial research under CC BY-NC-SA 4.0."
        )


class EpicardialLevelSetLogic(ScriptedLoadableModuleLogic):
    """Segments the epicardium. `CardiacAtlasEMLogic` measures, shows and exports the result."""

    def loadStudy(self, path: FilePath, series: str | None = None, progress: "Progress" = _silent) -> Node:
        """Read DICOM (a folder or a zip), NIfTI or NRRD with its long-axis views, and give the main cine."""
        from cardiac_cine.scene import examinations

        return examinations.load_study(path, series, progress)

    def segment(
        self,
        cine: Node,
        method: "str | Settings" = "learned",
        *,
        start: Node = None,
        view: str | None = None,
        progress: "Progress" = _silent,
        **options: Any,
    ) -> Node:
        """Give a new segmentation sequence. An automatic start covers the examination's long-axis views too.

        `start` is a point list whose last point lies in the LV, a segmentation, or None to find the heart. `view`
        names what a lone slice shows. `options` are `region` ("lv" or "heart"), `model` (a file) and `dynamics` (True
        or False).
        """
        from cardiac_cine.scene.result import segment_into_scene
        from epicardial_levelset.examination import EpicardiumMethod

        run = EpicardiumMethod(*self._prepare(cine, method, start, **options))
        return segment_into_scene(cine, "Epicardium", lambda found: run(found, progress), view, alone=start is not None)

    def follow(
        self,
        cine: Node,
        drawing: Node,
        method: "str | Settings" = "learned",
        *,
        structure: str | None = None,
        progress: "Progress" = _silent,
        **options: Any,
    ) -> Node:
        """Follow a drawing through the cycle: a segmentation sequence, or a segmentation of the frame on show.

        `structure` names it: "epicardium", "lv", "rv", "la" or "ra". An atrium in a long-axis view is told without.
        """
        from cardiac_cine.scene.result import labels_on, segment_into_scene
        from epicardial_levelset.examination import EpicardiumMethod

        run = EpicardiumMethod(*self._configure(method, **options), drawn=labels_on(drawing, cine), structure=structure)
        return segment_into_scene(cine, "Followed drawing", lambda found: run(found, progress), alone=True)

    def newDrawing(self, cine: Node) -> Node:
        """Give an empty segmentation sequence to draw some frames in."""
        import numpy as np

        from cardiac_cine.cine import Segmentation
        from cardiac_cine.labels.structures import EPICARDIA
        from cardiac_cine.scene.result import segment_into_scene

        def empty(examination: "Examination") -> Segmentation:
            image = examination.main
            return Segmentation(image.labelled(np.zeros(image.voxels.shape, np.uint8), EPICARDIA["lv"]), image=image)

        return segment_into_scene(cine, "Drawing", empty, alone=True)

    def maps(
        self,
        cine: Node,
        method: "str | Settings" = "learned",
        *,
        start: Node = None,
        progress: "Progress" = _silent,
        **options: Any,
    ) -> dict[str, Node]:
        """Give the AR coefficients and the log-likelihood ratio behind `segment` as volume sequences, by name."""
        from cardiac_cine.scene.result import maps_into_scene
        from epicardial_levelset.pipeline import fit_contours

        settings, model, given = self._prepare(cine, method, start, **options)
        return maps_into_scene(cine, lambda image: fit_contours(image, settings, model, given, progress)[0].maps(image))

    def histograms(self, cue: str = "mean", *, region: str | None = None, model: FilePath | None = None) -> Node:
        """Give a chart of a model's histograms of one cue, inside and outside the region."""
        from cardiac_cine.labels.structures import EPICARDIUM_COLOUR
        from cardiac_cine.scene import tables
        from epicardial_levelset.model import Model

        values, inside, outside = Model.load(Path(model) if model else None, region).histogram(cue)
        columns = {cue: values, "Inside": inside, "Outside": outside}
        colours = {"Inside": EPICARDIUM_COLOUR, "Outside": _OUTSIDE_COLOUR}
        return tables.update_plot(self.getParameterNode(), "Histograms", "Histograms", columns, cue, colours)

    def showModes(self, *, region: str | None = None, model: FilePath | None = None) -> Node:
        """Play a model's main modes of shape, one on each slice. Give the volume sequence of their signed distances."""
        from cardiac_cine.labels.structures import EPICARDIA
        from cardiac_cine.scene.exhibits import show_exhibit
        from epicardial_levelset.model import Model
        from epicardial_levelset.viewing import modes_cine

        loaded = Model.load(Path(model) if model else None, region)
        cine = modes_cine(loaded.shape)
        outlines = cine.labelled((cine.voxels < 0).astype("uint8"), EPICARDIA[loaded.region])
        return show_exhibit({"Shape modes": cine}, outlines, surfaces=False)["Shape modes"]

    def train(
        self,
        dataset: FilePath,
        file: FilePath,
        region: str = "lv",
        labels: dict[str, int] | None = None,
        progress: "Progress" = _silent,
    ) -> None:
        """Train a model on a folder of labelled studies. `labels` declares their values."""
        from cardiac_cine.progress import span
        from epicardial_levelset.training import read_masks, train

        subjects = read_masks(Path(dataset), region, labels, span(progress, 0, 0.2))
        train(subjects, region, progress=span(progress, 0.2, 1)).save(Path(file))

    def _configure(
        self,
        method: "str | Settings",
        *,
        region: str | None = None,
        model: FilePath | None = None,
        dynamics: bool = True,
    ) -> "tuple[Settings, Model]":
        from cardiac_cine.workflow.methods import chosen_settings
        from epicardial_levelset.model import Model
        from epicardial_levelset.settings import METHODS

        settings = chosen_settings(method, METHODS)
        return replace(settings, dynamics=settings.dynamics and dynamics), Model.load(
            Path(model) if model else None, region
        )

    def _prepare(
        self, cine: Node, method: "str | Settings", start: Node, **options: Any
    ) -> "tuple[Settings, Model, Cine | tuple[float, float] | None]":
        from cardiac_cine.scene import images
        from cardiac_cine.scene.result import labels_on

        settings, model = self._configure(method, **options)
        if start is not None and not start.IsA("vtkMRMLMarkupsNode"):
            return settings, model, labels_on(start, cine)
        return settings, model, None if start is None else images.pixel_at(start, cine)


class EpicardialLevelSetWidget(ScriptedLoadableModuleWidget):
    """The panel."""

    def setup(self) -> None:
        """Build the panel."""
        from cardiac_cine.ui.panel import Panel

        super().setup()
        self.logic = EpicardialLevelSetLogic()
        self.panel = Panel(self, ("pointSelector", "startSelector", "dynamicsCheckBox", "modelPath"), _CHOICES)
        self.ui = ui = self.panel.ui
        self.panel.on_click(ui.placeButton, self.onPlace)
        self.panel.on_click(ui.drawButton, self.onDraw)
        self.panel.on_click(ui.mapsButton, self.onMaps)
        self.panel.on_click(ui.histogramsButton, self.onHistograms)
        self.panel.on_click(ui.modesButton, lambda progress: self.logic.showModes(**self._model()))
        self.panel.on_click(ui.trainButton, self.onTrain)
        self.panel.enter()

    def enter(self) -> None:
        """Pick up a cine that was loaded elsewhere."""
        self.panel.enter()

    def cleanup(self) -> None:
        """Let go of the scene."""
        self.panel.cleanup()

    def updateState(self) -> str:
        """Show what the chosen start needs, and say why Apply cannot be pressed, if so."""
        ui, way = self.ui, self.panel.parameters.choice("startComboBox")
        ui.pointArea.visible, ui.segmentationArea.visible = way == "point", way in ("segmentation", "drawing")
        ui.drawButton.visible = ui.structureArea.visible = way == "drawing"
        ui.drawButton.enabled = has_cine = ui.inputSelector.currentNode() is not None
        ui.mapsButton.enabled = has_cine and way != "drawing" and (way == "automatic" or self._start() is not None)
        if way != "automatic" and self._start() is None:
            return str(
                _("Place a point in the LV.") if way == "point" else _("Choose a segmentation, or draw a frame.")
            )
        file = ui.modelPath.currentPath
        return _("The model file under Advanced does not exist.") if file and not Path(file).is_file() else ""

    def apply(self, progress: "Progress") -> Node:
        """Segment the chosen cine."""
        cine = self.ui.inputSelector.currentNode()
        if self.panel.parameters.choice("startComboBox") == "drawing":
            named = self.panel.parameters.choice("structureComboBox")
            structure = None if named == "automatic" else named
            return self.logic.follow(cine, self._start(), structure=structure, progress=progress, **self._options())
        return self.logic.segment(
            cine, start=self._start(), view=self.panel.view(), progress=progress, **self._options()
        )

    def onPlace(self, progress: "Progress") -> None:
        """Let the next click in a slice view place the point."""
        from cardiac_cine.scene import nodes

        points = self.ui.pointSelector.currentNode() or nodes.add_node("vtkMRMLMarkupsFiducialNode", "LV")
        self.ui.pointSelector.setCurrentNode(points)
        slicer.modules.markups.logic().SetActiveList(points)
        slicer.modules.markups.logic().StartPlaceMode(False)

    def onDraw(self, progress: "Progress") -> None:
        """Open Segment Editor on a new, empty drawing."""
        from cardiac_cine.scene import nodes
        from cardiac_cine.scene.result import Result

        drawing = Result(self.logic.newDrawing(self.ui.inputSelector.currentNode()))
        self.ui.inputSelector.setCurrentNode(nodes.proxy_of(drawing.image))
        self.ui.startSelector.setCurrentNode(nodes.proxy_of(drawing.sequence))
        self.panel.open_editor(drawing)

    def onMaps(self, progress: "Progress") -> None:
        """Add the maps, and show the likelihood ratio."""
        from cardiac_cine.scene import views

        maps = self.logic.maps(
            self.ui.inputSelector.currentNode(), start=self._start(), progress=progress, **self._options()
        )
        views.overlay(maps["Log-likelihood ratio"])

    def onHistograms(self, progress: "Progress") -> None:
        """Plot the chosen cue's histograms."""
        from cardiac_cine.scene import views

        views.show_chart(self.logic.histograms(self.panel.parameters.choice("cueComboBox"), **self._model()))

    def onTrain(self, progress: "Progress") -> None:
        """Train a model for the chosen region, and choose it."""
        if asked := self.panel.ask_dataset("model"):
            self.logic.train(*asked, self._options()["region"], self.panel.label_values(), progress)
            self.ui.modelPath.currentPath = str(asked[1])

    def _start(self) -> Node:
        way = self.panel.parameters.choice("startComboBox")
        return (
            None
            if way == "automatic"
            else (self.ui.pointSelector if way == "point" else self.ui.startSelector).currentNode()
        )

    def _options(self) -> dict[str, Any]:
        method = self.panel.parameters.choice("methodComboBox")
        return {"method": method, "dynamics": self.ui.dynamicsCheckBox.checked, **self._model()}

    def _model(self) -> dict[str, Any]:
        return {"region": self.panel.parameters.choice("regionComboBox"), "model": self.ui.modelPath.currentPath}


class EpicardialLevelSetTest(ScriptedLoadableModuleTest):
    """Runs on the synthetic sample, and downloads nothing."""

    def setUp(self) -> None:
        """Start from an empty scene."""
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        """Run the tests, from Reload and Test."""
        for test in (self.test_logic, self.test_panel):
            self.setUp()
            test()

    def test_logic(self) -> None:
        """The contours match the sample's true epicardium."""
        from cardiac_cine.imaging.masks import dice
        from cardiac_cine.labels.ventricles import inside_epicardium
        from cardiac_cine.sample import synthetic_sample
        from cardiac_cine.scene import images
        from cardiac_cine.scene.result import Result

        cine, truth = synthetic_sample()
        segmentation = EpicardialLevelSetLogic().segment(images.add_cine(cine, "Sample"), "bands")
        self.assertGreater(dice(Result(segmentation).labels() > 0, inside_epicardium(truth.voxels)), 0.9)
        self.delayDisplay("Logic: passed")

    def test_panel(self) -> None:
        """Two clicks give a result."""
        ui = slicer.util.getModuleWidget("EpicardialLevelSet").ui
        ui.methodComboBox.currentIndex = 1
        ui.sampleButton.click()
        ui.applyButton.click()
        self.assertEqual(ui.numbersTable.item(0, 0).text(), "Epicardial ED, ml")
        self.delayDisplay("Panel: passed")
