"""The CardiacAtlasEM module. Its packages are imported at first use, so that Slicer starts no slower."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent, span

if TYPE_CHECKING:
    from collections.abc import Callable

    from atlas_em.settings import Settings
    from cardiac_cine.cine import Array, Cine
    from cardiac_cine.measuring import Measurements
    from cardiac_cine.scene.result import Result

Node = Any
FilePath = str | os.PathLike[str]
_METHODS = ("learned", "atlas", "published")
"""In the order of the panel's list."""
_PAPILLARY_AS_MASS = 1
"""That choice's place in the panel's list."""
_UNDO_STEPS = 10
"""Each step keeps three copies of the labels in memory."""


class CardiacAtlasEM(ScriptedLoadableModule):
    """Registers the module, its sample, its terminology and its DICOM plugin."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Cardiac Atlas EM")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["Sequences", "Segmentations", "Terminologies"]
        parent.contributors = ["The Cardiac Cine contributors"]
        parent.helpText = _(
            "Labels the left ventricle, the myocardium and the right ventricle on every frame of a short-axis cine MR "
            "stack, and measures volumes, ejection fraction and mass. Load a study or the sample, and press Apply. To "
            "correct a result, edit one frame and press Propagate edits. The default method, learned, is a U-Net "
            "whose result the EM and the MRF refine slightly. The method atlas is cascaded contour regression "
            "followed by the EM. Only the method published is the paper's. Research use only."
        )
        parent.acknowledgementText = _(
            "The method published is that of Lorenzo-Valdés, Sanchez-Ortiz, Mohiaddin and Rueckert, MICCAI 2003. The "
            "shipped models are learned from ACDC (Bernard et al., IEEE TMI 37(11), 2018), and are for non-commercial "
            "research under CC BY-NC-SA 4.0."
        )
        if not hasattr(slicer.modules, "dicomPlugins"):  # this module may be found before DICOM is
            slicer.modules.dicomPlugins = {}
        slicer.modules.dicomPlugins["CardiacCineDICOMPlugin"] = _dicomPlugin
        slicer.app.connect("startupCompleted()", self.register)

    def register(self) -> None:
        """Add what needs other modules to be loaded."""
        import SampleData

        from cardiac_cine.scene.layout import register_layout

        register_layout()
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(self.resourcePath("CardiacCine.term.json"))
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="Cardiac",
            sampleName="SyntheticCine",
            uris=[],
            fileNames=[],
            thumbnailFileName=self.resourcePath("Icons/SyntheticCine.png"),
            customDownloader=lambda source: CardiacAtlasEMLogic().show(CardiacAtlasEMLogic().loadSample()),
        )


def _dicomPlugin() -> Any:
    from cardiac_cine.scene.dicom_plugin import CardiacCineDICOMPlugin

    return CardiacCineDICOMPlugin()


class CardiacAtlasEMLogic(ScriptedLoadableModuleLogic):
    """Segments, measures and corrects. A cine is a volume sequence, its proxy, a multi-volume or a plain volume."""

    def __init__(self) -> None:
        super().__init__()
        self._history: list[tuple[Node, Array, Array, Array]] = []

    def loadStudy(self, path: FilePath, series: str | None = None, progress: Progress = silent) -> Node:
        """Read DICOM (a folder or a zip), NIfTI or NRRD into a volume sequence."""
        from cardiac_cine.scene import images

        return images.load_study(path, series, progress)

    def openResult(
        self, folder: FilePath, study: FilePath | None = None, series: str | None = None, progress: Progress = silent
    ) -> Node:
        """Load a result folder with its images, and give the segmentation sequence. Give `study` if they have moved."""
        from cardiac_cine.scene import folders

        return folders.open_result(Path(folder), Path(study) if study else None, series, progress=progress)

    def loadSample(self) -> Node:
        """Add the synthetic sample as a volume sequence."""
        from cardiac_cine.scene import images

        return images.load_sample()

    def segment(
        self,
        cine: Node,
        method: "str | Settings" = "learned",
        *,
        papillary: Literal["cavity", "myocardium"] | None = None,
        atlas: FilePath | None = None,
        model: FilePath | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Give a new segmentation sequence in the cine's browser."""
        from atlas_em.pipeline import segment
        from cardiac_cine.scene.result import segment_into_scene

        settings = self._settings(method)
        settings = replace(settings, papillary=papillary or settings.papillary)
        files = _files(atlas=atlas, model=model)
        return segment_into_scene(
            cine, "Ventricles", lambda image: segment(image, settings, progress=progress, **files)
        )

    def priors(
        self,
        cine: Node,
        method: "str | Settings" = "learned",
        *,
        atlas: FilePath | None = None,
        model: FilePath | None = None,
        progress: Progress = silent,
    ) -> dict[str, Node]:
        """Give a method's prior probability of each structure as a volume sequence, by name."""
        from atlas_em.pipeline import make_prior
        from cardiac_cine.labels.structures import VENTRICLES
        from cardiac_cine.scene.result import maps_into_scene

        def maps(image: "Cine") -> "dict[str, Array]":
            prior = make_prior(
                image, self._settings(method), progress=progress, **_files(atlas=atlas, model=model)
            ).prior
            return {f"{s.name} prior": prior.uncrop(prior.maps[s.value], image.voxels.shape) for s in VENTRICLES}

        return maps_into_scene(cine, maps)

    def measure(self, segmentation: Node, **choices: Any) -> "Measurements":
        """Measure any segmentation sequence as it is now, and fill its tables and plot.

        `choices` are `ed_frame`, `es_frame`, `height_cm` and `weight_kg`.
        """
        from cardiac_cine.scene import display
        from cardiac_cine.scene.result import Result

        result = Result(segmentation)
        return display.synchronise(result, replace(result.choices, **choices), surfaces=False)

    def show(self, node: Node) -> None:
        """Turn the views to a volume sequence; or to a segmentation sequence, with its surfaces, table and curves."""
        from cardiac_cine.scene import display, images, views
        from cardiac_cine.scene.result import Result

        if node.GetDataNodeClassName() != "vtkMRMLSegmentationNode":
            views.show_cine(node, images.cine_of(node))
            return
        result = Result(node)
        display.synchronise(result)
        views.show_result(result, result.labels())

    def export(
        self,
        segmentation: Node,
        folder: FilePath,
        *,
        overwrite: bool = False,
        discard_edits: bool = False,
        **exports: bool,
    ) -> None:
        """Write the files that the command writes. `exports` are `report`, `meshes` and `dicom_seg`.

        Edits in the folder's labels that `segmentation` does not hold are replaced only with `discard_edits`.
        """
        from cardiac_cine.scene import folders
        from cardiac_cine.scene.result import Result
        from cardiac_cine.writing.results import Exports, Permission

        permission = Permission(overwrite=overwrite or discard_edits, discard_edits=discard_edits)
        folders.export(Result(segmentation), Path(folder), Exports(**exports), permission)

    def propagateEdits(self, segmentation: Node, progress: Progress = silent) -> None:
        """Carry what was edited since the last automatic step to the neighbouring frames."""
        from atlas_em.correction.propagation import propagate_edits

        def correct(result: "Result", labels: "Array") -> "tuple[Array, Array]":
            corrected = propagate_edits(result.cine, result.baseline, labels, result.label_set, progress)
            return corrected, corrected

        self._correct(segmentation, correct)

    def setEndSlice(
        self,
        segmentation: Node,
        frame: int,
        index: int,
        end: Literal["base", "apex"],
        ventricle: Literal["lv", "rv"] = "lv",
    ) -> bool:
        """Make slice `index` the basal or the apical one of a ventricle on `frame`, and move that end for the cycle.

        Return False if the ventricle already ended there, so that nothing changed.
        """
        import numpy as np

        from atlas_em.correction.end_slice import set_end_slice

        def correct(result: "Result", labels: "Array") -> "tuple[Array, Array]":
            ended = set_end_slice(result.cine, labels, frame, index, end, ventricle)
            return ended, np.where(ended != labels, ended, result.baseline)

        return self._correct(segmentation, correct)

    def canUndo(self, segmentation: Node) -> bool:
        """Tell whether a segmentation has a correction to take back."""
        from cardiac_cine.scene import nodes

        self._history = [step for step in self._history if nodes.in_scene(step[0])]
        return segmentation is not None and any(
            step[0] is nodes.sequence_behind(segmentation) for step in self._history
        )

    def undo(self, segmentation: Node) -> None:
        """Take back the last `propagateEdits` or `setEndSlice`. Edits made before and since are kept."""
        from cardiac_cine.scene.result import Result

        if not self.canUndo(segmentation):
            raise CineError(_("There is no correction to undo."))
        result = Result(segmentation)
        last = max(number for number, step in enumerate(self._history) if step[0] is result.sequence)
        result.change(*self._history.pop(last)[1:])

    def buildAtlas(
        self, dataset: FilePath, file: FilePath, labels: dict[str, int] | None = None, progress: Progress = silent
    ) -> None:
        """Build an atlas from a folder of labelled studies. `labels` declares their values."""
        from atlas_em.atlas.building import build_atlas
        from cardiac_cine.workflow.dataset import read_dataset

        subjects = read_dataset(Path(dataset), values=labels, progress=span(progress, 0, 0.05))
        build_atlas(subjects, progress=span(progress, 0.05, 1)).save(Path(file))

    def _correct(self, segmentation: Node, correct: "Callable[[Result, Array], tuple[Array, Array]]") -> bool:
        """Apply a correction that gives new labels and their baseline, and tell whether the labels changed."""
        from cardiac_cine.labels.structures import VENTRICLES
        from cardiac_cine.scene.result import Result

        result = Result(segmentation)
        if result.label_set is not VENTRICLES:
            raise CineError(_("That is a result of the level set. Draw the frame there, and follow it."))
        labels, baseline = result.labels(), result.baseline
        corrected, accepted = correct(result, labels)
        result.change(labels, corrected, accepted)
        self._history = [*self._history[1 - _UNDO_STEPS :], (result.sequence, corrected, labels, baseline)]
        return bool((corrected != labels).any())

    def _settings(self, method: "str | Settings") -> "Settings":
        from atlas_em.settings import METHODS
        from cardiac_cine.workflow.methods import chosen_settings

        return chosen_settings(method, METHODS)


def _files(**paths: FilePath | None) -> dict[str, Any]:
    return {name: Path(path) for name, path in paths.items() if path}


class CardiacAtlasEMWidget(ScriptedLoadableModuleWidget):
    """The panel."""

    def setup(self) -> None:
        """Build the panel."""
        from cardiac_cine.ui.panel import Panel

        super().setup()
        self.logic = CardiacAtlasEMLogic()
        settings = ("methodComboBox", "papillaryComboBox", "atlasPath", "modelPath", "ventricleComboBox")
        self.panel = Panel(self, settings)
        self.ui = ui = self.panel.ui
        self.panel.on_click(ui.editButton, lambda progress: self.panel.open_editor(self.panel.results.result()))
        self.panel.on_click(ui.propagateButton, self.onPropagate)
        self.panel.on_click(ui.undoButton, self.onUndo)
        self.panel.on_click(ui.baseButton, lambda progress: self.onEndSlice("base"))
        self.panel.on_click(ui.apexButton, lambda progress: self.onEndSlice("apex"))
        self.panel.on_click(ui.priorsButton, self.onPriors)
        self.panel.on_click(ui.buildButton, self.onBuildAtlas)
        self.panel.enter()

    def enter(self) -> None:
        """Pick up a cine that was loaded elsewhere."""
        self.panel.enter()

    def cleanup(self) -> None:
        """Let go of the scene."""
        self.panel.cleanup()

    def updateState(self) -> str:
        """Enable what can be used now, and say why Apply cannot, if so."""
        ui, options = self.ui, self._options()
        segmentation = ui.resultSelector.currentNode()
        ui.correctionSection.enabled = segmentation is not None
        ui.undoButton.enabled = self.logic.canUndo(segmentation)
        ui.priorsButton.enabled = ui.inputSelector.currentNode() is not None
        ui.modelPath.enabled, ui.atlasPath.enabled = "model" in options, "atlas" in options
        ui.papillaryComboBox.enabled = options["method"] != "published"
        file = options.get("model") or options.get("atlas")
        return _("The atlas or model file under Advanced does not exist.") if file and not Path(file).is_file() else ""

    def apply(self, progress: Progress) -> Node:
        """Segment the chosen cine."""
        apart = (
            self.ui.papillaryComboBox.currentIndex == _PAPILLARY_AS_MASS and self._options()["method"] != "published"
        )
        papillary: Literal["cavity", "myocardium"] = "myocardium" if apart else "cavity"
        return self.logic.segment(
            self.ui.inputSelector.currentNode(), papillary=papillary, progress=progress, **self._options()
        )

    def onPropagate(self, progress: Progress) -> None:
        """Carry the edits to other frames."""
        self.logic.propagateEdits(self.ui.resultSelector.currentNode(), progress)
        self.panel.results.refresh()

    def onUndo(self, progress: Progress) -> None:
        """Take the last correction back."""
        self.logic.undo(self.ui.resultSelector.currentNode())
        self.panel.results.refresh()

    def onEndSlice(self, end: Literal["base", "apex"]) -> None:
        """End a ventricle at the frame and slice in the red view."""
        from cardiac_cine.scene import views

        result = self.panel.results.result()
        frame, index = result.browser.GetSelectedItemNumber(), views.shown_slice(result)
        ventricle: Literal["lv", "rv"] = "rv" if self.ui.ventricleComboBox.currentIndex else "lv"
        if not self.logic.setEndSlice(result.sequence, frame, index, end, ventricle):
            raise CineError(_("The ventricle already ends at that slice on this frame, so nothing has changed."))
        self.panel.results.refresh()

    def onPriors(self, progress: Progress) -> None:
        """Add the priors, and show the myocardium's."""
        from cardiac_cine.scene import views

        priors = self.logic.priors(self.ui.inputSelector.currentNode(), progress=progress, **self._options())
        views.overlay(priors["Myocardium prior"])

    def onBuildAtlas(self, progress: Progress) -> None:
        """Build an atlas, and choose it."""
        if asked := self.panel.ask_dataset("atlas"):
            self.logic.buildAtlas(*asked, self.panel.label_values(), progress)
            self.ui.atlasPath.currentPath = str(asked[1])
            self.ui.methodComboBox.currentIndex = self.ui.methodComboBox.currentIndex or _METHODS.index("atlas")

    def _options(self) -> dict[str, Any]:
        method = _METHODS[self.ui.methodComboBox.currentIndex]
        file = (
            {"model": self.ui.modelPath.currentPath}
            if method == "learned"
            else {"atlas": self.ui.atlasPath.currentPath}
        )
        return {"method": method, **file}


class CardiacAtlasEMTest(ScriptedLoadableModuleTest):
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
        """Each method that is installed finds the sample's true volumes."""
        from importlib.util import find_spec

        from cardiac_cine.cine import Segmentation
        from cardiac_cine.measuring import measure
        from cardiac_cine.sample import synthetic_sample

        truth = measure(Segmentation(synthetic_sample()[1])).values
        logic = CardiacAtlasEMLogic()
        cine = logic.loadSample()
        for method in ["atlas", "learned"] if find_spec("onnxruntime") else ["atlas"]:
            segmentation = logic.segment(cine, method)
            self.assertEqual(segmentation.GetNumberOfDataNodes(), cine.GetNumberOfDataNodes())
            values = logic.measure(segmentation).values
            self.assertAlmostEqual(values["lv_edv_ml"] / truth["lv_edv_ml"], 1, delta=0.1)
            self.assertAlmostEqual(values["lv_ef_percent"], truth["lv_ef_percent"], delta=7)
            self.delayDisplay(f"{method}: passed")

    def test_panel(self) -> None:
        """Two clicks give a result."""
        ui = slicer.util.getModuleWidget("CardiacAtlasEM").ui
        self.assertFalse(ui.applyButton.enabled)
        ui.methodComboBox.currentIndex = 1
        ui.sampleButton.click()
        ui.applyButton.click()
        self.assertIn("LV EF", ui.summaryLabel.text)
        self.delayDisplay("Panel: passed")
