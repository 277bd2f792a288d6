"""The results section of both panels: numbers that follow edits, warnings, bullseyes and strain."""

import tempfile
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.bullseye import STRAIN_BULLSEYES, WALL_BULLSEYES, bullseye
from cardiac_cine.measuring.names import main_values
from cardiac_cine.measuring.tables import tables_of
from cardiac_cine.progress import Progress
from cardiac_cine.scene import display, examinations, folders, memory, nodes, records, views
from cardiac_cine.scene.result import Result
from cardiac_cine.scene.strain import add_transforms
from cardiac_cine.ui.choice_boxes import ChoiceBoxes
from cardiac_cine.ui.heart_section import COLOURS, HeartSection
from cardiac_cine.ui.numbers import fill_table
from cardiac_cine.ui.overview import overview
from cardiac_cine.ui.runner import Runner
from cardiac_cine.ui.timers import single_shot

SETTINGS = ("resultSelector", "outlineCheckBox")
_BULLSEYES = {"bullseyeComboBox": tuple(WALL_BULLSEYES), "strainComboBox": tuple(STRAIN_BULLSEYES)}
CHOICES = _BULLSEYES | {"colourComboBox": COLOURS}
_SETTLE_MS = 15
"""The events of one stroke of the brush come within this time, and are measured once."""
_FIT_DELAY_MS = 300
"""The heart is fitted once the user has paused this long, so that a run of strokes does not wait for it."""
_SEGMENTATION_EVENTS = ("SourceRepresentationModified", "SegmentAdded", "SegmentRemoved", "SegmentModified")
"""Segment Editor's Undo and Redo send only the last."""
_MOST_WARNING_LINES = 4


class ResultsSection(VTKObservationMixin):
    """Shows the segmentation that `resultSelector` holds."""

    def __init__(self, ui: Any, runner: Runner) -> None:
        super().__init__()
        self._ui, self._runner = ui, runner
        self._node: Any = None
        self._browser: Any = None
        self._stale: set[Any] = set()
        self._newly_chosen = False
        self._measured: list[object] = []
        """The `stamp` of the chosen result when it was last measured."""
        self._fitting: dict[Any, display.Shown] = {}
        """What is waiting for its heart, by the sequence of the result's first view."""
        self._heart, self._choices = HeartSection(ui), ChoiceBoxes(ui, self.refresh)
        self.measurements: Measurements | None = None
        self._edit_timer = single_shot(_SETTLE_MS, self._follow_edits)
        self._fit_timer = single_shot(0, self._fit_if_idle)
        for name in _BULLSEYES:
            getattr(ui, name).connect("currentIndexChanged(int)", self._draw_bullseyes)
        ui.warningList.connect("itemClicked(QListWidgetItem*)", lambda: runner.run(self._jump))
        ui.playButton.connect("clicked(bool)", self._play)
        for button, work in (
            (ui.showButton, lambda progress: self.show()),
            (ui.edButton, lambda progress: self._go_to(systole=False)),
            (ui.esButton, lambda progress: self._go_to(systole=True)),
            (ui.strainButton, self._track),
            (ui.transformsButton, self._add_transforms),
        ):
            runner.on_click(button, work)

    def cleanup(self) -> None:
        """Stop watching."""
        self._edit_timer.stop()
        self._fit_timer.stop()
        self._fitting.clear()
        self.removeObservers()

    def result(self) -> Result:
        """Give the chosen result."""
        return Result(self._ui.resultSelector.currentNode())

    def watch(self, *, afresh: bool = False) -> None:
        """Follow the selector's choice. Numbers of the result before it never stay on show."""
        node = self._ui.resultSelector.currentNode()
        if node is self._node and not afresh:
            return
        if node is not self._node:
            self._node, self._newly_chosen, self._measured = node, True, []
        if not self._measured:
            self._present(None, "")
        sequence, main = nodes.sequence_behind(node), self._main_sequence()
        self._choices.show(main)
        self._browser = nodes.browser_of(sequence) if sequence else None
        self._ui.seekWidget.setMRMLSequenceBrowserNode(self._browser)

        # The tables of a result that is not chosen are saved with the scene too, so all that have some are watched.
        self.removeObservers()
        if self._browser:
            self.addObserver(self._browser, vtk.vtkCommand.ModifiedEvent, self._show_playing)
        self._show_playing()
        measured = [one for one in nodes.nodes_of("vtkMRMLSequenceNode") if one is main or nodes.linked(one, "Table")]
        measured += [view for one in measured for view in nodes.all_linked(one, "View")]
        for proxy in {node, *map(nodes.proxy_of, measured)} - {None}:
            for event in _SEGMENTATION_EVENTS:
                self.addObserver(proxy, getattr(slicer.vtkSegmentation, event), self._edited)
        for one in measured:
            if (points := nodes.linked(one, "Hinges")) and (proxy := nodes.proxy_of(points)):
                self.addObserver(proxy, proxy.PointStartInteractionEvent, self._hinge_grabbed)
                self.addObserver(proxy, proxy.PointModifiedEvent, self._hinge_moved)
                self.addObserver(proxy, proxy.PointEndInteractionEvent, self._hinge_let_go)
        if image := sequence and nodes.linked(sequence, "Image"):
            self.addObserver(nodes.proxy_of(image), node.TransformModifiedEvent, self._edited)
        self._edited(node)

    def show(self) -> None:
        """Turn the views to the chosen result at ED, and show its numbers. The fitted heart follows."""
        result, self._newly_chosen = self.result(), False
        shown = self._measure(strain=None)
        self._go_to(systole=False)
        views.show_result(result, self.measurements)
        if shown:
            overview().show(result, shown)

    def refresh(self, *, strain: bool | None = None) -> None:
        """Measure the chosen result again. By default its strain stays, unless the contours have changed."""
        if not (shown := self._measure(strain=strain)):
            return
        if self._newly_chosen:
            self._newly_chosen = False
            views.switch_to(self.result())
        if self._node.GetDisplayVisibility():  # or else the other panel's result is on show
            overview().show(self.result(), shown)

    def _measure(self, *, strain: bool | None) -> display.Shown | None:
        """Show the chosen result's numbers, or why it has none."""
        self._stale.discard(self._node)
        try:
            shown = display.synchronise(result := self.result(), strain=strain)
        except CineError as error:
            self._present_problem(error)
            return None
        self._measured = result.stamp()
        self._present_all(result, shown)
        self._fit_later(result, shown)
        return shown

    def _present_problem(self, error: CineError) -> None:
        self._measured = []
        self._present(None, str(error))
        overview().clear()

    def _present_all(self, result: Result, shown: display.Shown) -> None:
        self._present(shown.measurements, "")
        self._heart.present(result, shown.measurements, is_fitting=shown.is_fitting)
        self._ui.saveButton.visible = folders.folder_of(result) is not None
        views.keep_to_own_views(result)

    def _main_sequence(self) -> Any:
        sequence = nodes.sequence_behind(self._node)
        return sequence and records.main_result(sequence)

    def _fit_later(self, result: Result, shown: display.Shown) -> None:
        self._fitting[result.views[0].sequence] = shown
        self._fit_timer.start(_FIT_DELAY_MS)

    def _fit_if_idle(self) -> None:
        """Take one step of a fit. It waits for any work under way, which may change the contours."""
        if self._runner.busy or self._stale:
            self._fit_timer.start(_FIT_DELAY_MS)
            return
        if not self._fitting:
            return
        self._fit_timer.start(0)
        sequence, shown = self._fitting.popitem()
        is_on_show = shown.is_fitting and shown.measurements is self.measurements
        if not shown.take_step():
            self._fitting[sequence] = shown
        elif is_on_show and not shown.is_fitting:
            self._present_all(self.result(), shown)

    def _play(self, is_playing: bool) -> None:
        """Start the chosen view's cine, or stop whichever of its examination's is playing."""
        if self._browser:
            for browser in examinations.browsers_with(self._browser.GetMasterSequenceNode()):
                browser.SetPlaybackActive(is_playing and browser is self._browser)

    def _show_playing(self, *_: object) -> None:
        self._ui.playButton.checked = bool(self._browser and self._browser.GetPlaybackActive())

    def _hinge_grabbed(self, points: Any, *_: object) -> None:
        """Stop the cine. While it plays, Slicer keeps no change."""
        if sequence := nodes.sequence_behind(points):
            examinations.stop_playing(nodes.browser_of(sequence).GetMasterSequenceNode())

    def _hinge_moved(self, points: Any, *_: object) -> None:
        """Wait while the mouse holds a hinge. Closing the labels at every place on its way would wear them away."""
        if not points.GetAttribute("Markups.MovingInSliceView"):
            self._hinge_let_go(points)

    def _hinge_let_go(self, points: Any, *_: object) -> None:
        sequence = nodes.sequence_behind(points)
        for owner in nodes.nodes_of("vtkMRMLSequenceNode"):
            if sequence and nodes.linked(owner, "Hinges") is sequence:
                self._edited(nodes.proxy_of(owner))

    def _edited(self, node: Any, *_: object) -> None:
        if node:
            self._stale.add(node if node.IsA("vtkMRMLSegmentationNode") else self._node)
            self._edit_timer.start()

    def _follow_edits(self) -> None:
        """Measure what has changed. A change of frame sends the same events as an edit, and changes nothing."""
        if self._runner.busy:
            self._edit_timer.start()
            return
        stale, self._stale = self._stale, set()
        for node in filter(nodes.in_scene, stale):
            try:
                result = Result(node).views[0]
                if result.sequence is self._main_sequence():
                    if result.stamp() != self._measured:
                        with slicer.util.RenderBlocker():
                            self.refresh()
                elif (stamp := result.stamp()) != memory.recall(result.sequence, "measured"):
                    memory.remember(result.sequence, "measured", stamp)
                    self._fit_later(result, display.synchronise(result))
            except CineError as error:  # its tables are then empty
                if node is self._node:
                    self._present_problem(error)

    @property
    def has_strain(self) -> bool:
        """Whether the numbers on show include the strain."""
        return bool(self.measurements and self.measurements.strain)

    def _present(self, measurements: Measurements | None, problem: str) -> None:
        ui, self.measurements = self._ui, measurements
        main = tables_of(measurements, main_values(measurements.values)) if measurements else {}
        whole = tables_of(measurements) if measurements else {}
        fill_table(ui.numbersTable, {title: table for title, table in main.items() if title != "Strain"})
        fill_table(ui.strainTable, {title: table for title, table in whole.items() if title == "Strain"})
        ui.problemLabel.text, ui.problemLabel.visible = problem, bool(problem)
        ui.warningList.clear()
        ui.warningList.addItems([*map(str, measurements.warnings), *measurements.notes] if measurements else [])
        ui.warningList.visible = ui.warningList.count > 0
        ui.warningList.setFixedHeight(_MOST_WARNING_LINES * ui.warningList.fontMetrics().lineSpacing() + 4)
        ed, es = (measurements.ed_frame, measurements.es_frame) if measurements else (None, None)
        for button, name, frame in ((ui.edButton, _("ED"), ed), (ui.esButton, _("ES"), es)):
            shortcut = button.shortcut  # a new text clears it
            button.text = name if frame is None else f"{name}: {frame}"
            button.shortcut, button.enabled = shortcut, frame is not None
        ui.resultArea.visible = self._node is not None
        for button in (ui.exportButton, ui.reportButton, ui.movieButton, ui.showButton):
            button.enabled = measurements is not None
        ui.strainSection.visible = bool(measurements and (measurements.contours or measurements.long_axis))
        ui.transformsButton.enabled = bool(measurements and measurements.strain and measurements.strain.walls)
        ui.saveButton.visible = False
        if measurements is None:
            self._heart.clear()
        self._draw_bullseyes()

    def _draw_bullseyes(self) -> None:
        ui, found = self._ui, self.measurements
        for area, box, label, quantities in (
            (ui.wallSection, ui.bullseyeComboBox, ui.bullseyeLabel, WALL_BULLSEYES),
            (ui.strainArea, ui.strainComboBox, ui.strainLabel, STRAIN_BULLSEYES),
        ):
            drawing = bullseye(found, list(quantities.values())[box.currentIndex]) if found else ""
            area.visible = any(one.segments_of(found) for one in quantities.values() if found)
            label.visible = bool(drawing)
            if drawing:
                with tempfile.TemporaryDirectory() as folder:
                    (path := Path(folder, "bullseye.svg")).write_text(drawing)
                    label.setPixmap(qt.QPixmap(str(path)))

    def _go_to(self, *, systole: bool) -> None:
        if self.measurements:
            views.jump_to_phase(self.result(), self.measurements, systole=systole)

    def _jump(self, progress: Progress) -> None:
        row = self._ui.warningList.currentRow
        if self.measurements and row < len(self.measurements.warnings):  # notes follow the warnings
            warning, results = self.measurements.warnings[row], self.result().views
            result = next((one for one in results if one.cine.view == warning.view), results[0])
            views.jump_to(result, warning.frame, None if warning.view else warning.slice)

    def _track(self, progress: Progress) -> None:
        progress(0, _("Tracking"))
        self.refresh(strain=True)
        if chart := self.has_strain and nodes.linked(self._main_sequence(), "StrainCurvesChart"):
            views.show_chart(chart)

    def _add_transforms(self, progress: Progress) -> None:
        if self.measurements and self.measurements.strain:
            add_transforms(self.result(), self.measurements.strain)
