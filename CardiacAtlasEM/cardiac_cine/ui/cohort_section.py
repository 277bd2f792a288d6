"""The Cohort section of both panels: step through a batch's results, in the order of review, and judge each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.scene import examinations, folders, nodes
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui import opening
from cardiac_cine.ui.runner import Runner, errors_in_dialogs
from cardiac_cine.workflow.cohort import REVIEW, Cohort
from cardiac_cine.writing.record import Verdict, verdict_in


class CohortSection(VTKObservationMixin):
    """Keeps one study of a cohort in the scene at a time. Leaving a study saves it, so no edit is lost.

    The order is fixed when the cohort is opened, so that a corrected study does not move under the reviewer's hands.

    Parameters
    ----------
    open_result
        Opens a result folder and shows it. It gives the segmentation sequence, or None if the user cancels.
    expect
        Is told which result folder comes next, or None.
    """

    def __init__(
        self,
        ui: Any,
        runner: Runner,
        open_result: Callable[[Path, Progress], Node],
        expect: Callable[[Path | None], None],
    ) -> None:
        super().__init__()
        self._ui, self._open_result, self._expect = ui, open_result, expect
        self._cohort: Cohort | None = None
        self._verdicts: list[Verdict] = []
        self._index = 0
        self._sequence: Node = None
        for button, work in (
            (ui.cohortButton, self._ask_folder),
            (ui.reviewPageButton, self._show_page),
            (ui.acceptButton, lambda progress: self._judge("accepted", progress)),
            (ui.rejectButton, lambda progress: self._judge("rejected", progress)),
            (ui.nextButton, lambda progress: self._judge("", progress)),
        ):
            runner.on_click(button, work)
        ui.studyComboBox.connect("activated(int)", lambda index: runner.run(lambda p: self._pick(index, p)))
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._end_review)
        # Quitting does not close the scene. This comes before any module that the scene needs is unloaded.
        slicer.app.moduleManager().factoryManager().connect("modulesAboutToBeUnloaded(QStringList)", self._end_review)

    def cleanup(self) -> None:
        """Stop watching."""
        self.removeObservers()
        self._cohort = None

    def open(self, folder: Path, progress: Progress) -> None:
        """Take up a cohort, at its first study that has no verdict."""
        cohort = Cohort.load(folder)
        if not cohort.order:
            raise CineError("Every study of this cohort failed. Its cohort.csv gives each one's cause.")
        if not self._save("", progress):
            return
        self._close_study()
        self._cohort, self._index = cohort, 0
        self._verdicts = [verdict_in(folder / name) for name in cohort.order]
        self._ui.studyComboBox.clear()
        self._ui.studyComboBox.addItems([self._title(index) for index in range(len(cohort.order))])
        self._ui.studySection.collapsed = True
        self._go_to(self._verdicts.index("") if "" in self._verdicts else 0, progress)

    def update(self) -> None:
        """Enable what can be used now, and say how far the review has come."""
        ui, cohort = self._ui, self._cohort
        ui.reviewArea.visible = cohort is not None
        ui.acceptButton.enabled = ui.rejectButton.enabled = self._is_on_show()
        if cohort is not None:
            self._read_verdict()
            ui.studyComboBox.currentIndex = self._index
            ui.cohortLabel.text = _(
                "{accepted} accepted, {rejected} rejected, {left} to review, {failed} failed"
            ).format(
                accepted=self._verdicts.count("accepted"),
                rejected=self._verdicts.count("rejected"),
                left=self._verdicts.count(""),
                failed=len(cohort.failures) - len(cohort.order),
            )

    def saved_folder(self, progress: Progress) -> Path | None:
        """Save the study on show, and give the cohort's folder; or None if the user would rather not save."""
        return self._cohort.folder if self._cohort and self._save("", progress) else None

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Keep the saved study out of the scene while results are rewritten, and then take the cohort up again."""
        self._close_study()
        try:
            yield
        finally:
            if self._cohort:  # unless the scene was closed meanwhile
                self.open(self._cohort.folder, silent)

    def _ask_folder(self, progress: Progress) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("The output folder of a batch")):
            self.open(Path(folder), progress)

    def _show_page(self, progress: Progress) -> None:
        if self._cohort:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._cohort.folder / REVIEW)))

    def _judge(self, verdict: Verdict, progress: Progress) -> None:
        """Save the study on show with a verdict, or with none, and go on to the next."""
        if self._save(verdict, progress) and self._index + 1 < len(self._verdicts):
            self._go_to(self._index + 1, progress)

    def _pick(self, index: int, progress: Progress) -> None:
        if self._save("", progress):
            self._go_to(index, progress)

    def _save(self, verdict: Verdict, progress: Progress) -> bool:
        """Save the open study, if there is anything to save. Tell whether it may now be left."""
        if self._cohort is None or not nodes.in_scene(self._sequence):
            return True
        result = self._result()
        if not verdict and not folders.has_unsaved_changes(result):
            return True
        if not opening.save_result(result, verdict, progress):
            return False
        self._read_verdict()
        return True

    def _read_verdict(self) -> None:
        """Take the open study's verdict from its folder. It lapses whenever other labels are saved there."""
        assert self._cohort
        self._verdicts[self._index] = verdict_in(self._cohort.folder / self._cohort.order[self._index])
        self._ui.studyComboBox.setItemText(self._index, self._title(self._index))

    def _result(self) -> Result:
        """Give the open study's result: the chosen one if it is that study's, and else the one that was opened."""
        return Result(self._ui.resultSelector.currentNode() if self._is_on_show() else self._sequence)

    def _go_to(self, index: int, progress: Progress) -> None:
        assert self._cohort
        self._close_study()
        self._index, name = index, self._cohort.order[index]
        try:
            self._sequence = self._open_result(self._cohort.folder / name, progress)
        except CineError as error:
            raise CineError(f'Study "{name}": {error}') from error
        if self._cohort and index + 1 < len(self._cohort.order):  # unless the scene was closed meanwhile
            self._expect(self._cohort.folder / self._cohort.order[index + 1])

    def _close_study(self) -> None:
        sequence, self._sequence = self._sequence, None
        if nodes.in_scene(sequence):
            folders.close(Result(sequence))

    def _is_on_show(self) -> bool:
        """Tell whether the chosen result belongs to the open study. A verdict on another patient's must not count."""
        sequence = nodes.sequence_behind(self._ui.resultSelector.currentNode())
        return bool(
            sequence
            and nodes.in_scene(self._sequence)
            and nodes.browser_of(sequence) in examinations.browsers_with(nodes.linked(self._sequence, "Image"))
        )

    def _title(self, index: int) -> str:
        assert self._cohort
        verdict = {"": "", "accepted": _(" (accepted)"), "rejected": _(" (rejected)")}[self._verdicts[index]]
        rank = len(self._cohort.failures) - len(self._cohort.order) + index + 1  # failed studies come first
        return f"{rank}. {self._cohort.order[index]}{verdict}"

    def _end_review(self, *_signalled: object) -> None:
        """Offer to save the study under review, even if other work is under way: the scene is about to go."""
        if self._cohort is None:
            return
        with errors_in_dialogs():
            is_unsaved = nodes.in_scene(self._sequence) and folders.has_unsaved_changes(self._result())
            if is_unsaved and _wants_to_save():
                self._save("", silent)
        self._ui.studySection.collapsed = False
        self._cohort, self._sequence, self._verdicts = None, None, []
        self._expect(None)
        self._ui.studyComboBox.clear()
        self.update()


def _wants_to_save() -> bool:
    """Ask in a box that only its two buttons can close. As Slicer quits, those of `slicer.util` vanish unanswered."""
    box = qt.QMessageBox()
    box.windowTitle, box.icon = _("Cohort"), qt.QMessageBox.Question
    box.text = _("The study under review has changes that are not saved. Save them to its result folder?")
    box.setStandardButtons(qt.QMessageBox.Save | qt.QMessageBox.Discard)
    return box.exec_() != qt.QMessageBox.Discard
