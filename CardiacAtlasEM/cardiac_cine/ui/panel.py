"""What the two panels share: loading a study, Apply, and the results."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cardiac_cine.errors import AmbiguousStudyError
from cardiac_cine.labels.values import parse_values
from cardiac_cine.progress import Progress
from cardiac_cine.scene import images, nodes, views
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui import results_section
from cardiac_cine.ui.parameters import Parameters
from cardiac_cine.ui.runner import Runner


class Panel:
    """Fills a module's `.ui` file, which has a `studyArea` and a `runArea`, and drives what it put there.

    Parameters
    ----------
    widget
        The module's Widget. Its `apply(progress)` gives a segmentation sequence; its `updateState()` enables its
        own buttons, and gives the reason why Apply cannot be pressed, or "".
    settings
        The names of the module's own widgets that belong in the parameter node.
    """

    def __init__(self, widget: Any, settings: Sequence[str]) -> None:
        self._widget = widget
        self._result: Node = None
        top = slicer.util.loadUI(widget.resourcePath(f"UI/{widget.moduleName}.ui"))
        areas = slicer.util.childWidgetVariables(top)
        for area, name in ((areas.studyArea, "study.ui"), (areas.runArea, "run.ui")):
            area.layout().addWidget(slicer.util.loadUI(str(Path(__file__).with_name(name))))
        widget.layout.addWidget(top)
        self.ui = ui = slicer.util.childWidgetVariables(top)
        for selector in slicer.util.findChildren(top, className="qMRMLNodeComboBox"):
            selector.setMRMLScene(slicer.mrmlScene)
        self._runner = Runner(ui, self.update)
        self.results = results_section.ResultsSection(ui, self._runner)
        names = ["inputSelector", *results_section.SETTINGS, *settings]
        self._parameters = Parameters(ui, names, widget.logic.getParameterNode, self.update)
        self.on_click(ui.folderButton, lambda progress: self._open(qt.QFileDialog.getExistingDirectory, progress))
        self.on_click(ui.fileButton, lambda progress: self._open(qt.QFileDialog.getOpenFileName, progress))
        self.on_click(ui.sampleButton, lambda progress: self._select(images.load_sample()))
        self.on_click(ui.applyButton, self._apply)

    def enter(self) -> None:
        """Show the scene's settings, and choose the cine that is on screen: it may have been loaded elsewhere."""
        self._parameters.attach()
        if shown := views.shown_cine():
            self.ui.inputSelector.setCurrentNode(shown)
        self.results.watch(afresh=True)

    def cleanup(self) -> None:
        """Let go of the scene."""
        self._runner.cancel()
        self.results.cleanup()
        self._runner.removeObservers()
        self._parameters.removeObservers()

    def on_click(self, button: Any, work: Callable[[Progress], object]) -> None:
        """Have a button run some work, with progress and Cancel."""
        button.connect("clicked()", lambda: self._runner.run(work))

    def update(self) -> None:
        """Enable what can be used now."""
        ui, busy = self.ui, self._runner.busy
        self._keep_to_one_patient()
        self.results.watch()
        reason = self._widget.updateState()
        if ui.inputSelector.currentNode() is None:
            reason = _("Load a study or the sample, or choose a cine.")
        ui.applyButton.enabled = not reason and not busy
        ui.applyButton.toolTip = reason or _("Segment every frame. Earlier results and their edits are kept.")
        ui.reasonLabel.text, ui.reasonLabel.visible = reason, bool(reason)
        for area in (ui.studyArea, ui.settingsArea, ui.resultsSection, ui.toolsArea):
            area.enabled = not busy

    def open_editor(self, result: Result) -> None:
        """Go to Segment Editor with a segmentation sequence, set to keep what is edited there."""
        result.browser.SetPlaybackActive(False)
        result.browser.SetSaveChanges(result.sequence, True)
        views.switch_to(result)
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

    def label_values(self) -> dict[str, int] | None:
        """Give the label values that are declared for a dataset, if any."""
        return parse_values(self.ui.labelsLineEdit.text) if self.ui.labelsLineEdit.text.strip() else None

    def _keep_to_one_patient(self) -> None:
        """Let a newly chosen result bring its cine along, and a newly chosen cine drop another's result."""
        cine, result = self.ui.inputSelector.currentNode(), self.ui.resultSelector.currentNode()
        result_is_new, self._result = result is not self._result, result
        sequence = result and nodes.sequence_behind(result)
        browser = sequence and nodes.browser_of(sequence)
        own = browser and nodes.proxy_of(nodes.linked(sequence, "Image") or browser.GetMasterSequenceNode())
        if own and own is not cine and own is not result:
            selector, node = (self.ui.inputSelector, own) if result_is_new else (self.ui.resultSelector, None)
            selector.setCurrentNode(node)

    def _open(self, dialog: Callable[..., str], progress: Progress) -> None:
        if not (path := dialog(slicer.util.mainWindow(), _("Open a study"))):
            return
        try:
            self._select(images.load_study(path, None, progress))
        except AmbiguousStudyError as error:
            picker = qt.QInputDialog(slicer.util.mainWindow())
            picker.setLabelText(_("{cause} Choose one:").format(cause=error.cause))
            picker.setComboBoxItems([f"{name}: {text}" for name, text in error.choices.items()])
            if picker.exec_():
                self._select(images.load_study(path, picker.textValue().partition(":")[0], progress))

    def _select(self, sequence: Node) -> None:
        self.ui.inputSelector.setCurrentNode(nodes.proxy_of(sequence))
        views.show_cine(sequence, images.cine_of(sequence))

    def _apply(self, progress: Progress) -> None:
        self.ui.resultSelector.setCurrentNode(nodes.proxy_of(self._widget.apply(progress)))
        self.results.show(progress)
