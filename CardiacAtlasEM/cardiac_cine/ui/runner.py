"""Run long work on the main thread, with progress, Cancel and errors in a dialog."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress

_BAR_INTERVAL_S = 0.4
"""Between two steps of the progress bar. Without a graphics card, each has the whole window composed again."""


class _CancelledError(Exception):
    """Raised out of the progress callback."""


@contextmanager
def errors_in_dialogs() -> Iterator[None]:
    """Show what goes wrong in the block in a dialog."""
    with slicer.util.tryWithErrorDisplay(_("An unexpected error occurred. Please report it.")):
        try:
            yield
        except CineError as error:
            slicer.util.errorDisplay(str(error), textFormat=qt.Qt.PlainText)


class Runner(VTKObservationMixin):
    """Python's threads starve while Qt's event loop idles, so the work runs here and lets events through."""

    def __init__(self, ui: Any, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._ui, self._on_change = ui, on_change
        self.busy = self._cancelled = False
        self._next_step = 0.0
        ui.progressArea.visible = False
        ui.cancelButton.connect("clicked()", self.cancel)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self.cancel)

    def cancel(self, *_: object) -> None:
        """Stop the work at its next report of progress."""
        self._cancelled = True

    def on_click(self, button: Any, work: Callable[[Progress], object]) -> None:
        """Have a button run some work."""
        button.connect("clicked()", lambda: self.run(work))

    def run(self, work: Callable[[Progress], object]) -> None:
        """Do `work`, unless other work is under way. The views are drawn when it reports progress, and at its end."""
        if self.busy:
            return
        self._cancelled = False
        self._set_busy(True)
        try:
            with errors_in_dialogs(), suppress(_CancelledError), slicer.util.RenderBlocker():
                work(self._progress)
        finally:
            self._set_busy(False)

    def _set_busy(self, busy: bool) -> None:
        self.busy = self._ui.progressArea.visible = busy
        self._ui.progressBar.value, self._next_step = 0, 0.0
        self._on_change()

    def _progress(self, fraction: float, step: str) -> None:
        if time.monotonic() >= self._next_step:
            self._next_step = time.monotonic() + _BAR_INTERVAL_S
            self._ui.progressBar.value = round(100 * fraction)
            self._ui.progressBar.format = f"{step}: %p%"
        slicer.app.resumeRender()
        try:
            slicer.app.processEvents()
        finally:
            slicer.app.pauseRender()
        if self._cancelled:
            raise _CancelledError
