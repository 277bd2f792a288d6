"""What the two panels share: loading a study or a result, Apply, the results, and a cohort's review."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cardiac_cine.cine import CHAMBERS
from cardiac_cine.labels.values import parse_values
from cardiac_cine.progress import Progress
from cardiac_cine.scene import examinations, exhibits, nodes, records, views
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui import export_section, opening, results_section
from cardiac_cine.ui.cohort_section import CohortSection
from cardiac_cine.ui.parameters import Parameters
from cardiac_cine.ui.room import Room, scroll_to
from cardiac_cine.ui.runner import Runner
from cardiac_cine.ui.series_section import SeriesSection
from cardiac_cine.workflow.cohort import COHORT_RECORD
from cardiac_cine.workflow.stored import is_result
from cardiac_cine.writing.file_names import LABEL_FILES

_VIEWS = ("automatic", *CHAMBERS)


class Panel(ABC):
    """Fills a module's `.ui` file, which has a `studyArea` and a `runArea`, and drives what it put there.

    Parameters
    ----------
    widget
        The module's Widget, which has its `logic`.
    settings, choices
        The names of the module's own widgets that belong in the parameter node; and its combo boxes, each with the
        names of its items.
    corrections
        A `.ui` file with the controls that go under a result's warnings.
    """

    def __init__(
        self,
        widget: Any,
        settings: Sequence[str],
        choices: Mapping[str, Sequence[str]],
        corrections: Path | None = None,
    ) -> None:
        self.logic = widget.logic
        self._last_result: Node = None
        self.opener = opening.ResultOpener()
        top = slicer.util.loadUI(widget.resourcePath(f"UI/{widget.moduleName}.ui"))
        areas = slicer.util.childWidgetVariables(top)
        for area, name in (
            (areas.studyArea, "study.ui"),
            (areas.studyArea, "series.ui"),
            (areas.studyArea, "cohort.ui"),
            (areas.runArea, "run.ui"),
        ):
            area.layout().addWidget(slicer.util.loadUI(str(Path(__file__).with_name(name))))
        if corrections:
            slicer.util.findChild(top, "correctionArea").layout().addWidget(slicer.util.loadUI(str(corrections)))
        widget.layout.addWidget(top)
        self.ui = ui = slicer.util.childWidgetVariables(top)
        for selector in slicer.util.findChildren(top, className="qMRMLNodeComboBox"):
            selector.setMRMLScene(slicer.mrmlScene)
        self._room = Room(top)
        self.runner = Runner(ui, self.update)
        self.results = results_section.ResultsSection(ui, self.runner)
        self._exports = export_section.ExportSection(ui, self.runner, self.results)
        self.cohort = CohortSection(ui, self.runner, self._open_result, self.opener.expect)
        self._series = SeriesSection(ui, self._select)
        names = ["inputSelector", *results_section.SETTINGS, *export_section.SETTINGS, *settings]
        choices = {"viewComboBox": _VIEWS, **results_section.CHOICES, **choices}
        self.parameters = Parameters(ui, names, choices, widget.logic.getParameterNode, self.update)
        self.runner.on_click(
            ui.folderButton, lambda progress: self._open(qt.QFileDialog.getExistingDirectory, progress)
        )
        self.runner.on_click(ui.fileButton, lambda progress: self._open(qt.QFileDialog.getOpenFileName, progress))
        self.runner.on_click(ui.sampleButton, lambda progress: self._select(examinations.load_sample()))
        self.runner.on_click(ui.openResultButton, self._ask_result)
        self.runner.on_click(ui.useSeriesButton, lambda progress: self._series.use_chosen())
        self.runner.on_click(ui.applyButton, self._apply)

    @abstractmethod
    def segment(self, progress: Progress) -> Node:
        """Segment the chosen cine, and return the new segmentation sequence."""

    @abstractmethod
    def update_own_controls(self) -> str:
        """Enable the module's own controls. Return the reason why Apply cannot be pressed, or ""."""

    def enter(self) -> None:
        """Come on show."""
        self._room.make()
        self.attach()

    def exit(self) -> None:
        """Give way to another module."""
        self._room.restore()

    def attach(self) -> None:
        """Show the scene's settings, and choose the cine that is on screen: it may have been loaded elsewhere."""
        self.parameters.attach()
        chosen = nodes.sequence_behind(self.ui.inputSelector.currentNode())
        shown = nodes.sequence_behind(volume := views.shown_cine())
        if shown and not exhibits.is_exhibit(shown) and not (chosen and shown in examinations.cines_with(chosen)):
            self.ui.inputSelector.setCurrentNode(volume)
        self.results.watch(afresh=True)

    def cleanup(self) -> None:
        """Let go of the scene."""
        self.runner.cancel()
        self.results.cleanup()
        self.cohort.cleanup()
        self._room.restore()
        self.runner.removeObservers()
        self.parameters.removeObservers()

    def update(self) -> None:
        """Enable what can be used now."""
        ui, busy = self.ui, self.runner.busy
        self._keep_to_one_patient()
        self.results.watch()
        self.cohort.update()
        self._series.update()
        reason = self.update_own_controls()
        if ui.inputSelector.currentNode() is None:
            reason = _("Load a study or the sample, or choose a cine.")
        ui.viewArea.visible = _is_one_slice(ui.inputSelector.currentNode())
        ui.applyButton.enabled = not reason and not busy
        ui.applyButton.toolTip = reason or _("Segment every frame. Earlier results and their edits are kept.")
        ui.reasonLabel.text, ui.reasonLabel.visible = reason, bool(reason)
        for area in (ui.studyArea, ui.settingsArea, ui.resultsArea, ui.toolsArea):
            area.enabled = not busy

    def open_editor(self, result: Result) -> None:
        """Go to Segment Editor with a segmentation sequence, set to keep what is edited there."""
        views.jump_to(result, result.browser.GetSelectedItemNumber(), None)
        result.browser.SetSaveChanges(result.sequence, True)
        views.switch_to(result)
        slicer.modules.sequences.showSequenceBrowser(result.browser)
        editor = slicer.util.getModuleWidget("SegmentEditor")
        editor.selectParameterNode()
        editor.editor.setSegmentationNode(nodes.proxy_of(result.sequence))
        editor.editor.setSourceVolumeNode(nodes.proxy_of(result.image))
        slicer.util.selectModule("SegmentEditor")

    def ask_dataset(self, kind: str) -> tuple[Path, Path] | None:
        """Ask for a folder of labelled studies, and for the file to make of them."""
        folder = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Folder of labelled studies"))
        file = folder and qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Save as"), f"{kind}.npz", "*.npz")
        return (Path(folder), Path(file)) if file else None

    def view(self) -> str | None:
        """Give what the user says that the chosen cine shows, if it is a single slice."""
        view = self.parameters.choice("viewComboBox")
        return view if view != _VIEWS[0] and _is_one_slice(self.ui.inputSelector.currentNode()) else None

    def label_values(self) -> dict[str, int] | None:
        """Give the label values that are declared for a dataset, if any."""
        return parse_values(self.ui.labelsLineEdit.text) if self.ui.labelsLineEdit.text.strip() else None

    def _keep_to_one_patient(self) -> None:
        """Let a newly chosen result bring its cine along, and a newly chosen cine drop another's result."""
        cine, result = self.ui.inputSelector.currentNode(), self.ui.resultSelector.currentNode()
        result_is_new, self._last_result = result is not self._last_result, result
        image = (sequence := nodes.sequence_behind(result)) and records.image_of(sequence)
        own = image and nodes.proxy_of(image)
        if own and own is not result and cine not in map(nodes.proxy_of, examinations.cines_with(image)):
            selector, node = (self.ui.inputSelector, own) if result_is_new else (self.ui.resultSelector, None)
            selector.setCurrentNode(node)

    def _open(self, dialog: Callable[..., str], progress: Progress) -> None:
        """Open what the user picks: a study, but also a result, its label file, or a cohort."""
        if not (picked := dialog(slicer.util.mainWindow(), _("Open a study"))):
            return
        path = Path(picked)
        folder = path.parent if path.name in LABEL_FILES else path
        if is_result(folder) or (folder / COHORT_RECORD).is_file():
            self._open_folder(folder, progress)
            return
        listed = path if self.ui.seriesCheckBox.checked else None
        if sequence := opening.choosing_series(lambda series: examinations.load_study(path, series, progress), listed):
            self._select(sequence)

    def _ask_result(self, progress: Progress) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Open a result folder")):
            self._open_folder(Path(folder), progress)

    def _open_folder(self, folder: Path, progress: Progress) -> None:
        (self.cohort.open if (folder / COHORT_RECORD).is_file() else self._open_result)(folder, progress)

    def _open_result(self, folder: Path, progress: Progress) -> Node:
        if sequence := self.opener.open(folder, progress):
            self.ui.resultSelector.setCurrentNode(nodes.proxy_of(sequence))
            self.results.show()
        return sequence

    def _select(self, sequence: Node) -> None:
        self.ui.inputSelector.setCurrentNode(nodes.proxy_of(sequence))
        self.parameters.choose("viewComboBox", _VIEWS[0])  # what the last study showed says nothing of this one
        views.show_study(sequence)

    def _apply(self, progress: Progress) -> None:
        self.ui.resultSelector.setCurrentNode(nodes.proxy_of(self.segment(progress)))
        self.results.show()
        scroll_to(self.ui.correctionArea)


def _is_one_slice(volume: Node) -> bool:
    return bool(volume and volume.GetImageData() and 1 in volume.GetImageData().GetDimensions())
