"""Read the images of a cohort's next study while the reviewer looks at this one."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from cardiac_cine.cine import Examination
from cardiac_cine.scene import background
from cardiac_cine.ui.timers import single_shot
from cardiac_cine.workflow.stored import read_study_of
from cardiac_cine.writing.record import Record

_Study = tuple[Examination, Path]


class ReadingAhead:
    """Holds the images of at most one result. Its labels are left until it is opened, since they may still change."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._look_in: Sequence[Path] = ()
        self._job: Future[tuple[Record, _Study]] | None = None
        self._timer = single_shot(0, self._read_a_moment)

    def start(self, folder: Path, look_in: Sequence[Path]) -> None:
        """Read a result's study once the views have been drawn: where it was, or in one of the folders `look_in`."""
        self.forget()
        self._folder, self._look_in = folder, look_in
        self._timer.start()

    def take(self, folder: Path) -> _Study | None:
        """Give a result's study and its path. Give None if it must be read in the usual way, which shows any error."""
        job, is_wanted = self._job, folder == self._folder
        self.forget()
        if job is None or job.cancelled() or job.exception() or not is_wanted:  # this waits for a reading under way
            return None
        (earlier, study), now = job.result(), Record.of(folder)
        return study if (earlier.origin, earlier.lone_view) == (now.origin, now.lone_view) else None

    def forget(self) -> None:
        """Let go of the images, or do not begin to read them."""
        if self._job:
            self._job.cancel()
        self._folder = self._job = None

    def _read_a_moment(self) -> None:
        if self._folder:
            self._job = self._job or background.start(partial(_read, self._folder, self._look_in))
            if not background.is_done_after_a_moment(self._job):
                self._timer.start()


def _read(folder: Path, look_in: Sequence[Path]) -> tuple[Record, _Study]:
    return (record := Record.of(folder)), read_study_of(folder, record, look_in=look_in)
