"""Offer a whole short-axis stack as one sequence in Slicer's DICOM browser."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from cardiac_cine.errors import CineError


class CardiacCineDICOMPlugin(DICOMPlugin):
    """Joins the chosen series, be they one for the stack or one for each slice."""

    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("Cardiac cine")

    def examineForImport(self, fileLists: Sequence[Sequence[str]]) -> list[Any]:
        """Offer each cine stack among the files of MR series."""
        value = slicer.dicomDatabase.fileValue
        paths = [
            Path(file)
            for files in fileLists
            if files and value(files[0], self.tags["modality"]) == "MR"
            for file in files
        ]
        if not paths:
            return []
        from cardiac_cine.cine import FEWEST_CYCLE_FRAMES
        from cardiac_cine.reading import dicom

        examination, loadables = dicom.scan(paths), []
        for name, stack in (examination.stacks if examination.planes else {}).items():
            if len(stack.runs) > 2 and stack.frames >= FEWEST_CYCLE_FRAMES and stack.first.could_be_cine:
                loadable = DICOMLoadable()
                loadable.files = list(dict.fromkeys(str(plane.file.path) for run in stack.runs for plane in run))
                loadable.name, loadable.tooltip = _("Cine, {stack}").format(stack=stack), _("The stack as one sequence")
                # Slicer's image-sequence plugin claims a cine with 1.05. Other dynamic scans are left to others.
                loadable.confidence = 1.1 if stack.is_short_axis else 0.3
                loadable.selected = stack.is_short_axis
                try:
                    loadable.stack = examination.whole(name)
                    dicom.check(loadable.stack)
                except CineError as error:
                    loadable.warning, loadable.confidence, loadable.selected = str(error), 0.1, False
                loadables.append(loadable)
        return loadables

    def load(self, loadable: Any) -> Any:
        """Load a stack, and show it in its own plane."""
        from cardiac_cine.reading import dicom
        from cardiac_cine.scene import images, nodes, views

        if loadable.warning:
            raise CineError(loadable.warning)
        cine = dicom.load(loadable.stack)
        sequence = images.add_cine(cine, "Cine")
        self.addSeriesInSubjectHierarchy(loadable, nodes.proxy_of(sequence))
        views.show_cine(sequence, cine)
        return sequence
