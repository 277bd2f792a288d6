"""The Cohort section's button that learns from the corrections, and then offers to redo the other studies."""

import html
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress
from cardiac_cine.ui.cohort_section import CohortSection
from cardiac_cine.workflow.redoing import unreviewed


def learn_from_cohort(logic: Any, ui: Any, cohort: CohortSection, studies: Path | None, progress: Progress) -> None:
    """Adapt the networks that are chosen under Advanced, and choose the new model there.

    `studies` is where the user last found a result's images.
    """
    if not (folder := cohort.saved_folder(progress)):
        return
    proposed = str(folder.with_name(f"{folder.name}-adapted.npz"))
    if not (file := qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), _("Save as"), proposed, "*.npz")):
        return
    networks = {"model": ui.modelPath.currentPath, "long_axis_model": ui.longAxisModelPath.currentPath}
    outcome = logic.adapt(folder, file, studies=studies, progress=progress, **networks)
    first_table = outcome.report.partition("\n\n")[0]
    text = f"<pre>{html.escape(first_table)}</pre><p>{html.escape(outcome.conclusion)}</p>"
    if outcome.is_written:
        ui.modelPath.currentPath, ui.longAxisModelPath.currentPath = file, ""
    if not (outcome.is_written and (count := len(unreviewed(folder)))):
        slicer.util.infoDisplay(text, detailedText=outcome.report)
        return
    question = _(
        "Segment the studies that have not been reviewed ({count}) again with it? The others stay as they are."
    )
    if not slicer.util.confirmYesNoDisplay(f"{text}<p>{question.format(count=count)}</p>", detailedText=outcome.report):
        return
    if not cohort.saved_folder(progress):  # the user may have gone on correcting meanwhile
        return
    with cohort.closed():
        outcomes = logic.redoUnreviewed(folder, file, studies=studies, progress=progress)
    if failed := [name for name, cause in outcomes.items() if cause]:
        message = _('{count} studies keep their earlier contours, such as "{name}". {cause}')
        raise CineError(message.format(count=len(failed), name=failed[0], cause=outcomes[failed[0]]))
