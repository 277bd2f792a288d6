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
        parent.dependencies = ["CardiacAtlasEM"]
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
        from cardiac_cine.scene.adding import segment_into_scene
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
        from cardiac_cine.scene.adding import segment_into_scene
        from cardiac_cine.scene.result import labels_on
        from epicardial_levelset.examination import EpicardiumMethod

        run = EpicardiumMethod(*self._configure(method, **options), drawn=labels_on(drawing, cine), structure=structure)
        return segment_into_scene(cine, "Followed drawing", lambda found: run(found, progress), alone=True)

    def newDrawing(self, cine: Node) -> Node:
        """Give an empty segmentation sequence to draw some frames in."""
        import numpy as np

        from cardiac_cine.result import ExaminationResult, Segmentation
        from cardiac_cine.scene.adding import segment_into_scene
        from cardiac_cine.structures import EPICARDIA

        def empty(examination: "Examination") -> ExaminationResult:
            image = examination.main
            labels = image.labelled(np.zeros(image.voxels.shape, np.uint8), EPICARDIA["lv"])
            return ExaminationResult((Segmentation(labels, image=image),))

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
        from cardiac_cine.scene.adding import maps_into_scene
        from epicardial_levelset.pipeline import fit_contours

        settings, model, given = self._prepare(cine, method, start, **options)
        return maps_into_scene(cine, lambda image: fit_contours(image, settings, model, given, progress)[0].maps(image))

    def histograms(self, cue: str = "mean", *, region: str | None = None, model: FilePath | None = None) -> Node:
        """Give a chart of a model's histograms of one cue, inside and outside the region."""
        from cardiac_cine.scene import tables
        from cardiac_cine.structures import EPICARDIUM_COLOUR
        from epicardial_levelset.model import Model

        values, inside, outside = Model.load(Path(model) if model else None, region).histogram(cue)
        columns = {cue: values, "Inside": inside, "Outside": outside}
        colours = {"Inside": EPICARDIUM_COLOUR, "Outside": _OUTSIDE_COLOUR}
        return tables.update_plot(self.getParameterNode(), "Histograms", "Histograms", columns, cue, colours)

    def showModes(self, *, region: str | None = None, model: FilePath | None = None) -> Node:
        """Play a model's main modes of shape, one on each slice. Give the volume sequence of their signed distances."""
        from cardiac_cine.scene.exhibits import show_exhibit
        from cardiac_cine.structures import EPICARDIA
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
        settings = replace(settings, dynamics=settings.dynamics and dynamics)
        return settings, Model.load(Path(model) if model else None, region)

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
        from epicardial_levelset.ui.panel import LevelSetPanel

        super().setup()
        self.logic = EpicardialLevelSetLogic()
        self.panel = LevelSetPanel(self)
        self.ui = self.panel.ui
        self.panel.attach()

    def enter(self) -> None:
        """Pick up a cine that was loaded elsewhere."""
        self.panel.enter()

    def exit(self) -> None:
        """Leave Slicer's window as it was found."""
        self.panel.exit()

    def cleanup(self) -> None:
        """Let go of the scene."""
        self.panel.cleanup()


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
