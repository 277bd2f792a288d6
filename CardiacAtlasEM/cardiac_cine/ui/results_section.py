"""The results section of both panels: numbers that follow edits, warnings, the bullseye, and exports."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.bullseye import BULLSEYES, bullseye
from cardiac_cine.measuring.names import main_values, rows
from cardiac_cine.progress import Progress
from cardiac_cine.scene import display, folders, nodes, views
from cardiac_cine.scene.result import Result
from cardiac_cine.ui import opening
from cardiac_cine.ui.runner import Runner
from cardiac_cine.writing.record import LABELS
from cardiac_cine.writing.results import Exports, Permission

SETTINGS = ("resultSelector", "bullseyeComboBox", "meshesCheckBox", "dicomSegCheckBox")
_CHOICES = {
    "ed_frame": "edSpinBox",
    "es_frame": "esSpinBox",
    "height_cm": "heightSpinBox",
    "weight_kg": "weightSpinBox",
}
_SETTLE_MS = 400
"""How long the brush must rest before the numbers follow."""


class ResultsSection(VTKObservationMixin):
    """Shows the segmentation that `resultSelector` holds."""

    def __init__(self, ui: Any, runner: Runner) -> None:
        super().__init__()
        self._ui, self._runner = ui, runner
        self._node: Any = None
        self._stale: set[Any] = set()
        self._newly_chosen = False
        self.measurements: Measurements | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)  # PythonQt hides this property
        self._timer.interval = _SETTLE_MS
        self._timer.connect("timeout()", self._follow_edits)
        for name in _CHOICES.values():
            getattr(ui, name).connect("editingFinished()", self._choose)
        ui.bullseyeComboBox.connect("currentIndexChanged(int)", self._draw_bullseye)
        ui.warningList.connect("itemClicked(QListWidgetItem*)", lambda: runner.run(self._jump))
        for button, work in (
            (ui.showButton, self.show),
            (ui.saveButton, self._save),
            (ui.exportButton, self._export),
            (ui.reportButton, self._report),
        ):
            button.connect("clicked()", lambda work=work: runner.run(work))

    def cleanup(self) -> None:
        """Stop watching."""
        self._timer.stop()
        self.removeObservers()

    def result(self) -> Result:
        """Give the chosen result."""
        return Result(self._ui.resultSelector.currentNode())

    def watch(self, *, afresh: bool = False) -> None:
        """Follow the selector's choice. Numbers of the result before it never stay on show."""
        node = self._ui.resultSelector.currentNode()
        if node is self._node and not afresh:
            return
        self._node, self._newly_chosen = node, node is not self._node
        self._present(None, "")
        sequence = node and nodes.sequence_behind(node)
        chosen = (sequence and nodes.stored(sequence, "Choices")) or {}
        for key, name in _CHOICES.items():
            box = getattr(self._ui, name)
            box.value = box.minimum if chosen.get(key) is None else chosen[key]
        for widget in (self._ui.playWidget, self._ui.seekWidget):
            widget.setMRMLSequenceBrowserNode(nodes.browser_of(sequence) if sequence else None)

        # The tables of a result that is not chosen are saved with the scene too, so all that have some are watched.
        self.removeObservers()
        measured = [nodes.proxy_of(one) for one in nodes.nodes_of("vtkMRMLSequenceNode") if nodes.linked(one, "Table")]
        for proxy in {node, *measured} - {None}:
            for event in ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved"):
                self.addObserver(proxy, getattr(slicer.vtkSegmentation, event), self._edited)
        if image := sequence and nodes.linked(sequence, "Image"):
            self.addObserver(nodes.proxy_of(image), node.TransformModifiedEvent, self._edited)
        self._edited(node)

    def show(self, progress: Progress) -> None:
        """Put the contours on screen first, and then the numbers and surfaces."""
        result = self.result()
        views.show_result(result, result.labels())
        progress(1, _("Measuring"))
        self._newly_chosen = True
        self.refresh()
        if self.measurements:
            views.jump_to(result, self.measurements.ed_frame, None)

    def refresh(self) -> None:
        """Measure the chosen result again."""
        self._stale.discard(self._node)
        try:
            result = self.result()
            self._present(display.synchronise(result), "")
            self._ui.saveButton.visible = folders.folder_of(result) is not None
        except CineError as error:
            self._present(None, str(error))
            return
        if self._newly_chosen:
            self._newly_chosen = False
            views.switch_to(result)

    def _edited(self, node: Any, *_: object) -> None:
        if node:
            self._stale.add(node if node.IsA("vtkMRMLSegmentationNode") else self._node)
            self._timer.start()

    def _follow_edits(self) -> None:
        if self._runner.busy:
            self._timer.start()
            return
        stale, self._stale = self._stale, set()
        for node in filter(nodes.in_scene, stale):
            if node is self._node:
                self.refresh()
            else:
                with suppress(CineError):  # its tables are then empty
                    display.synchronise(Result(node))

    def _choose(self) -> None:
        """Keep the choices with their result: one patient's weight must not pass to the next."""
        if sequence := self._node and nodes.sequence_behind(self._node):
            boxes = {key: getattr(self._ui, name) for key, name in _CHOICES.items()}
            nodes.store(sequence, "Choices", {key: box.value for key, box in boxes.items() if box.value != box.minimum})
            self.refresh()

    def _present(self, measurements: Measurements | None, problem: str) -> None:
        ui, self.measurements = self._ui, measurements
        lines = (
            [f"{name}: {value} {unit}" for name, value, unit in rows(main_values(measurements.values))]
            if measurements
            else []
        )
        half = (len(lines) + 1) // 2
        ui.summaryLabel.text, ui.secondSummaryLabel.text = problem or "\n".join(lines[:half]), "\n".join(lines[half:])
        ui.warningList.clear()
        ui.warningList.addItems([*map(str, measurements.warnings), *measurements.notes] if measurements else [])
        ui.warningList.visible = ui.warningList.count > 0
        ui.exportButton.enabled = ui.reportButton.enabled = ui.showButton.enabled = measurements is not None
        ui.saveButton.visible = False
        self._draw_bullseye()

    def _draw_bullseye(self) -> None:
        regions = self.measurements.regions if self.measurements else []
        self._ui.wallSection.visible = bool(regions)
        if regions:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "bullseye.svg")
                path.write_text(bullseye(regions, list(BULLSEYES)[self._ui.bullseyeComboBox.currentIndex]))
                self._ui.bullseyeLabel.setPixmap(qt.QPixmap(str(path)))

    def _jump(self, progress: Progress) -> None:
        row = self._ui.warningList.currentRow
        if self.measurements and row < len(self.measurements.warnings):  # notes follow the warnings
            warning = self.measurements.warnings[row]
            views.jump_to(self.result(), warning.frame, warning.slice)

    def _export(self, progress: Progress) -> None:
        if not (folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Export to"))):
            return
        exports = Exports(meshes=self._ui.meshesCheckBox.checked, dicom_seg=self._ui.dicomSegCheckBox.checked)
        if any(Path(folder, name).exists() for name in (LABELS, *exports.names)) and not (
            slicer.util.confirmOkCancelDisplay(_("The folder holds earlier results. Replace them?"))
        ):
            return

        def write(discard_edits: bool) -> None:
            permission = Permission(overwrite=True, discard_edits=discard_edits)
            folders.export(self.result(), Path(folder), exports, permission, progress=progress)

        opening.confirming_lost_edits(write)

    def _save(self, progress: Progress) -> None:
        opening.save_result(self.result(), "", progress)

    def _report(self, progress: Progress) -> None:
        path = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Save report"), "report.html", "*.html")
        if path:
            folders.save_report(self.result(), Path(path))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path))
