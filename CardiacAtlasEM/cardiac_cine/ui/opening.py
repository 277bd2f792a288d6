"""Open studies and result folders, and save results, asking the user where there is a doubt."""

import html
from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from cardiac_cine.errors import AmbiguousStudyError, CineError
from cardiac_cine.progress import Progress
from cardiac_cine.reading import list_series
from cardiac_cine.scene import folders
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.ui.reading_ahead import ReadingAhead
from cardiac_cine.workflow.stored import StudyNotFoundError
from cardiac_cine.writing.record import Verdict
from cardiac_cine.writing.results import EditedLabelsError


def choosing_series(load: Callable[[str | None], Node], listed: Path | None = None) -> Node:
    """Load a study. Ask which series, if that is in doubt or if the study is to be `listed`. Cancel gives None."""
    choices, question = _series_in(listed) if listed else {}, _("Choose a series:")
    if len(choices) < 2:
        try:
            return load(None)
        except AmbiguousStudyError as error:
            choices, question = error.choices, _("{cause} Choose one:").format(cause=error.cause)
    chosen = _choose(question, [f"{name}: {text}" for name, text in choices.items()])
    return None if chosen is None else load(list(choices)[chosen])


class ResultOpener:
    """Opens result folders, and asks for a study that is not found.

    Attributes
    ----------
    studies
        The folder that holds the study which the user last had to point out. A cohort's others will be there too.
    """

    def __init__(self) -> None:
        self.studies: Path | None = None
        self._ahead = ReadingAhead()

    def open(self, folder: Path, progress: Progress) -> Node:
        """Give a result folder's segmentation sequence, or None if the user cancels."""
        try:
            study = self._ahead.take(folder)
            return folders.open_result(folder, look_in=self._look_in, read_ahead=study, progress=progress)
        except StudyNotFoundError:
            question = _('The images of "{name}" were not found. Where is that study?').format(name=folder.name)
            chosen = _choose(question, [_("In a folder..."), _("In a file...")])
        if chosen is None:
            return None
        dialog = (qt.QFileDialog.getExistingDirectory, qt.QFileDialog.getOpenFileName)[chosen]
        if not (path := dialog(slicer.util.mainWindow(), _("Open the study"))):
            return None
        sequence = choosing_series(lambda series: folders.open_result(folder, Path(path), series, progress=progress))
        self.studies = Path(path).parent
        return sequence

    def expect(self, folder: Path | None) -> None:
        """Say which result is likely to be opened next, if any, so that its images are read in advance."""
        if folder:
            self._ahead.start(folder, self._look_in)
        else:
            self._ahead.forget()

    @property
    def _look_in(self) -> list[Path]:
        return [self.studies] if self.studies else []


def confirming_lost_edits(write: Callable[[bool], None]) -> bool:
    """Write a result. If that would replace edits which it does not hold, ask first. Tell whether it was written."""
    try:
        write(False)
    except EditedLabelsError:
        question = _("The labels in the folder hold edits that this result lacks. Replace them, and lose those edits?")
        if not slicer.util.confirmOkCancelDisplay(question):
            return False
        write(True)
    return True


def save_result(result: Result, verdict: Verdict, progress: Progress) -> bool:
    """Save a result to its folder. Tell whether it was saved."""
    return confirming_lost_edits(
        lambda discard: folders.save(result, verdict, discard_edits=discard, progress=progress)
    )


def _series_in(path: Path) -> dict[str, str]:
    """List a study's series. One that is no DICOM has none, and any fault shows when it is loaded."""
    try:
        return list_series(path)
    except CineError:
        return {}


def _choose(question: str, answers: list[str]) -> int | None:
    """Ask the user to pick one of some answers. Give its index, or None if they cancel."""
    picker = qt.QInputDialog(slicer.util.mainWindow())
    picker.setLabelText(f"<qt>{html.escape(question)}</qt>")  # Qt would take a name with tags for markup
    picker.setComboBoxItems(answers)
    return answers.index(picker.textValue()) if picker.exec_() else None
