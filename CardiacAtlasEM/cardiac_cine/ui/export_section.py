"""The buttons of both panels that write the chosen result to files."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cardiac_cine.progress import Progress
from cardiac_cine.scene import folders
from cardiac_cine.ui import opening
from cardiac_cine.ui.results_section import ResultsSection
from cardiac_cine.ui.runner import Runner
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.file_names import LABEL_FILES, MOVIE
from cardiac_cine.writing.results import Permission

SETTINGS = ("meshesCheckBox", "dicomSegCheckBox", "dicomSrCheckBox")


class ExportSection:
    """Export, Save, Report and Movie."""

    def __init__(self, ui: Any, runner: Runner, results: ResultsSection) -> None:
        self._ui, self._results = ui, results
        runner.on_click(ui.exportButton, self._export)
        runner.on_click(ui.saveButton, self._save)
        runner.on_click(ui.reportButton, self._report)
        runner.on_click(ui.movieButton, self._movie)

    def _export(self, progress: Progress) -> None:
        if not (folder := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), _("Export to"))):
            return
        ui = self._ui
        exports = Exports(
            meshes=ui.meshesCheckBox.checked,
            dicom_seg=ui.dicomSegCheckBox.checked,
            dicom_sr=ui.dicomSrCheckBox.checked,
            strain=self._results.has_strain,
        )
        if any(Path(folder, name).exists() for name in (*LABEL_FILES, *exports.names)) and not (
            slicer.util.confirmOkCancelDisplay(_("The folder holds earlier results. Replace them?"))
        ):
            return

        def write(discard_edits: bool) -> None:
            permission = Permission(overwrite=True, discard_edits=discard_edits)
            folders.export(self._results.result(), Path(folder), exports, permission, progress=progress)

        opening.confirming_lost_edits(write)

    def _save(self, progress: Progress) -> None:
        opening.save_result(self._results.result(), "", progress)

    def _report(self, progress: Progress) -> None:
        path = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Save report"), "report.html", "*.html")
        if path:
            folders.save_report(self._results.result(), Path(path))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path))

    def _movie(self, progress: Progress) -> None:
        if path := qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Save movie"), MOVIE, "*.gif"):
            progress(0, _("Writing the movie"))
            folders.save_movie(self._results.result(), Path(path))
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path))
