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
    from atlas_em.adaptation.cohort import Outcome
    from atlas_em.settings import Settings
    from cardiac_cine.cine import Array, Cine
    from cardiac_cine.measuring import Measurements

Node = Any
FilePath = str | os.PathLike[str]


class CardiacAtlasEM(ScriptedLoadableModule):
    """Registers the module, its sample, its terminology and its DICOM plugin."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Cardiac Atlas EM")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        # No dependencies: they would load sooner, and so their readers would become Slicer's default ones.
        parent.contributors = ["The Cardiac Cine contributors"]
        parent.helpText = _(
            "Labels the ventricles, the myocardium and the atria on every frame of a cine MR examination, and measures "
            "volumes, ejection fractions, mass and strain. Load a study or the sample, and press Apply. To "
            "correct a result, edit one frame and press Propagate edits. The default method, learned, is a U-Net "
            "whose result the EM and the MRF refine slightly. The method atlas warps the atlas onto outlines from a "
            "contour regression, and then runs the EM. Only the method published is the paper's. Research use only."
        )
        parent.acknowledgementText = _(
            "The method published is that of Lorenzo-Valdés, Sanchez-Ortiz, Mohiaddin and Rueckert, MICCAI 2003. The "
            "shipped models are learned from ACDC (Bernard et al., IEEE TMI 37(11), 2018), and are for non-commercial "
            "research under CC BY-NC-SA 4.0. The long-axis model is learned from the Data Science Bowl 2016 images, "
            "for non-commercial research. All but its LV's cavity was learned from labels that models made."
        )
        if not hasattr(slicer.modules, "dicomPlugins"):  # this module may be found before DICOM is
            slicer.modules.dicomPlugins = {}
        slicer.modules.dicomPlugins["CardiacCineDICOMPlugin"] = _dicomPlugin
        slicer.app.connect("startupCompleted()", self.register)

    def setup(self) -> None:
        """Add the layouts. Slicer restores the one that it was left in before it has finished starting."""
        from cardiac_cine.ui.workspace import install

        install()

    def register(self) -> None:
        """Add what needs other modules to be loaded."""
        import SampleData

        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, _afterImport)
        slicer.modules.terminologies.logic().LoadTerminologyFromFile(self.resourcePath("CardiacCine.term.json"))
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="Cardiac",
            sampleName="SyntheticCine",
            uris=[],
            fileNames=[],
            thumbnailFileName=self.resourcePath("Icons/SyntheticCine.png"),
            customDownloader=lambda source: CardiacAtlasEMLogic().show(CardiacAtlasEMLogic().loadSample()),
        )


def _afterImport(scene: Any, event: str) -> None:
    """Give the examinations in an opened scene what a scene file does not keep."""
    if any(node.GetAttribute("CardiacCine.Study") for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode")):
        from cardiac_cine.scene import examinations, hinges

        examinations.keep_in_step()
        hinges.prepare_for_saving()


def _dicomPlugin() -> Any:
    from cardiac_cine.scene.dicom_plugin import CardiacCineDICOMPlugin

    return CardiacCineDICOMPlugin()


class CardiacAtlasEMLogic(ScriptedLoadableModuleLogic):
    """Segments, measures and corrects. A cine is a volume sequence, its proxy, a multi-volume or a plain volume."""

    def loadStudy(self, path: FilePath, series: str | None = None, progress: Progress = silent) -> Node:
        """Read DICOM (a folder or a zip), NIfTI or NRRD with its long-axis views, and give the main cine."""
        from cardiac_cine.scene import examinations

        return examinations.load_study(path, series, progress)

    def openResult(
        self, folder: FilePath, study: FilePath | None = None, series: str | None = None, progress: Progress = silent
    ) -> Node:
        """Load a result folder with its images, and give the segmentation sequence. Give `study` if they have moved."""
        from cardiac_cine.scene import folders

        return folders.open_result(Path(folder), Path(study) if study else None, series, progress=progress)

    def loadSample(self) -> Node:
        """Add the synthetic examination, and give its short axis."""
        from cardiac_cine.scene import examinations

        return examinations.load_sample()

    def segment(
        self,
        cine: Node,
        method: "str | Settings" = "learned",
        *,
        papillary: Literal["cavity", "myocardium"] | None = None,
        atlas: FilePath | None = None,
        model: FilePath | None = None,
        long_axis_model: FilePath | None = None,
        view: Literal["4ch", "3ch", "2ch"] | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Segment a cine's whole examination, and give the new segmentation sequence of its first view.

        `view` names what a lone slice shows.
        """
        from atlas_em.examination import ExaminationMethod
        from cardiac_cine.scene.adding import segment_into_scene

        settings = self._settings(method)
        settings = replace(settings, papillary=papillary or settings.papillary)
        run = ExaminationMethod(settings, **_files(atlas=atlas, model=model, long_axis_model=long_axis_model))
        return segment_into_scene(cine, "Ventricles", lambda examination: run(examination, progress), view)

    def views(self, segmentation: Node) -> dict[str, Node]:
        """Give the segmentation sequence of each view of a result, by "short-axis", "4ch", "3ch" and "2ch"."""
        from cardiac_cine.scene.result import Result

        return {str(view.cine.view): view.sequence for view in Result(segmentation).views}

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
        from cardiac_cine.scene.adding import maps_into_scene
        from cardiac_cine.structures import VENTRICLES

        def maps(image: "Cine") -> "dict[str, Array]":
            prior = make_prior(
                image, self._settings(method), progress=progress, **_files(atlas=atlas, model=model)
            ).prior
            return {f"{s.name} prior": prior.uncrop(prior.probability(s.value), image.voxels.shape) for s in VENTRICLES}

        return maps_into_scene(cine, maps)

    def measure(
        self, segmentation: Node, *, strain: bool = False, heart: bool = False, **choices: Any
    ) -> "Measurements":
        """Measure any segmentation sequence as it is now, and fill its tables and plot.

        With `heart`, it waits for the fitted heart, and adds its surfaces and its `model_` values.
        `choices` are `ed_frame`, `es_frame`, `height_cm`, `weight_kg`, `sex`, `age_years` and `heart_rate_bpm`.
        """
        from cardiac_cine.scene import display
        from cardiac_cine.scene.result import Result

        result = Result(segmentation)
        return display.synchronise(result, replace(result.choices, **choices), strain=strain, fit=heart).measurements

    def motion(self, segmentation: Node) -> dict[str, Node]:
        """Track the walls, and give each view's motion from ED as a sequence of grid transforms, by view."""
        from cardiac_cine.scene.result import Result
        from cardiac_cine.scene.strain import add_transforms

        strain = self.measure(segmentation, strain=True).strain
        if not (strain and strain.walls):
            raise CineError(_("No wall could be tracked. That needs a whole cine, and contours of the LV."))
        return {str(view): node for view, node in add_transforms(Result(segmentation), strain).items()}

    def show(self, node: Node) -> None:
        """Turn the views to a volume sequence; or to a segmentation sequence, with its surfaces, table and curves."""
        from cardiac_cine.scene import display, views
        from cardiac_cine.scene.result import Result
        from cardiac_cine.ui.overview import overview

        if node.GetDataNodeClassName() != "vtkMRMLSegmentationNode":
            views.show_study(node)
            return
        result = Result(node)
        with slicer.util.RenderBlocker():
            shown = display.synchronise(result, fit=True)
            views.show_result(result, shown.measurements)
            overview().show(result, shown)

    def showAtlas(self, atlas: FilePath | None = None) -> dict[str, Node]:
        """Play an atlas's probability maps, with its likeliest surfaces. Give each map's volume sequence, by name."""
        from atlas_em.atlas.model import Atlas
        from atlas_em.atlas.viewing import atlas_cines
        from cardiac_cine.scene.exhibits import show_exhibit

        return show_exhibit(*atlas_cines(Atlas.load(Path(atlas) if atlas else None)), surfaces=True)

    def export(
        self,
        segmentation: Node,
        folder: FilePath,
        *,
        overwrite: bool = False,
        discard_edits: bool = False,
        **exports: bool,
    ) -> None:
        """Write the files that the command writes.

        `exports` are `report`, `movie`, `strain`, `meshes`, `dicom_seg` and `dicom_sr`.
        Edits in the folder's labels that `segmentation` does not hold are replaced only with `discard_edits`.
        """
        from cardiac_cine.scene import folders
        from cardiac_cine.scene.result import Result
        from cardiac_cine.writing.exports import Exports
        from cardiac_cine.writing.results import Permission

        permission = Permission(overwrite=overwrite or discard_edits, discard_edits=discard_edits)
        folders.export(Result(segmentation), Path(folder), Exports(**exports), permission)

    def propagateEdits(self, segmentation: Node, progress: Progress = silent) -> None:
        """Carry what was edited since the last automatic step to the neighbouring frames, in every view."""
        from atlas_em.scene.corrections import propagate

        propagate(segmentation, progress)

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
        from atlas_em.correction.end_slice import set_end_slice
        from atlas_em.scene.corrections import move_end

        return move_end(segmentation, lambda cine, labels: set_end_slice(cine, labels, frame, index, end, ventricle))

    def leaveSliceOut(self, segmentation: Node, frame: int, index: int) -> None:
        """Take a basal or an apical slice out of both ventricles on `frame`, and move that end for the cycle."""
        from atlas_em.correction.end_slice import leave_slice_out
        from atlas_em.scene.corrections import move_end

        move_end(segmentation, lambda cine, labels: leave_slice_out(cine, labels, frame, index))

    def canUndo(self, segmentation: Node) -> bool:
        """Tell whether a segmentation has a correction to take back."""
        from cardiac_cine.scene import correcting

        return correcting.can_undo(segmentation)

    def undo(self, segmentation: Node) -> None:
        """Take back the last `propagateEdits`, `setEndSlice` or `leaveSliceOut`. Your own edits are kept."""
        from cardiac_cine.scene import correcting

        correcting.undo(segmentation)

    def buildAtlas(
        self, dataset: FilePath, file: FilePath, labels: dict[str, int] | None = None, progress: Progress = silent
    ) -> None:
        """Build an atlas from a folder of labelled studies. `labels` declares their values."""
        from atlas_em.atlas.building import build_atlas
        from cardiac_cine.workflow.dataset import read_dataset

        subjects = read_dataset(Path(dataset), values=labels, progress=span(progress, 0, 0.05))
        build_atlas(subjects, progress=span(progress, 0.05, 1)).save(Path(file))

    def adapt(
        self,
        results: FilePath,
        file: FilePath,
        *,
        model: FilePath | None = None,
        long_axis_model: FilePath | None = None,
        studies: FilePath | None = None,
        progress: Progress = silent,
    ) -> "Outcome":
        """Learn from a cohort's corrected and accepted studies, and write the model to `file` if it helps."""
        from atlas_em.adaptation.cohort import adapt
        from cardiac_cine.scene.packages import installing_packages

        paths = _files(model=model, long_axis_model=long_axis_model, studies=studies)
        return installing_packages(adapt)(Path(results), Path(file), progress=progress, **paths)

    def redoUnreviewed(
        self, results: FilePath, model: FilePath, *, studies: FilePath | None = None, progress: Progress = silent
    ) -> dict[str, str]:
        """Segment again a cohort's studies without a verdict or an edit. Give each one's cause of failure, or ""."""
        from atlas_em.adaptation.cohort import redo_with
        from cardiac_cine.scene.packages import installing_packages

        return installing_packages(redo_with)(Path(results), Path(model), progress=progress, **_files(studies=studies))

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
        from atlas_em.ui.panel import AtlasPanel

        super().setup()
        self.logic = CardiacAtlasEMLogic()
        self.panel = AtlasPanel(self)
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

        from cardiac_cine.measuring import measure
        from cardiac_cine.result import Segmentation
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
        if find_spec("onnxruntime"):
            self.assertEqual(list(logic.views(segmentation)), ["short-axis", "4ch", "3ch", "2ch"])
            self.assertAlmostEqual(values["mapse_mm"], 8, delta=1.5)

    def test_panel(self) -> None:
        """Two clicks give a result."""
        ui = slicer.util.getModuleWidget("CardiacAtlasEM").ui
        self.assertFalse(ui.applyButton.enabled)
        ui.methodComboBox.currentIndex = 1
        ui.sampleButton.click()
        ui.applyButton.click()
        self.assertIn(
            "EF, %", [item.text() for row in range(ui.numbersTable.rowCount) if (item := ui.numbersTable.item(row, 0))]
        )
        self.delayDisplay("Panel: passed")
