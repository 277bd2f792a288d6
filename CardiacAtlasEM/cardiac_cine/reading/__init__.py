"""One reader for a study as it comes: DICOM in a folder or a zip, NIfTI, NRRD, or a folder of frames."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac_cine.cine import CHAMBERS, Cine, Examination, View
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import checked
from cardiac_cine.reading.volumes import header_of, images_in, is_volume, read_frames, read_volume, volumes_in

if TYPE_CHECKING:
    from cardiac_cine.reading.dicom.survey import Survey


def read_cine(path: str | os.PathLike[str], *, series: str | None = None, progress: Progress = silent) -> Cine:
    """Read a study's short-axis stack, or its only cine. See `read_examination`."""
    with _opening(path := header_of(Path(path))):
        found = _volume_or_survey(path, progress)
        if isinstance(found, Cine):
            return found
        from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

        return dicom.load(found.choose(series), progress=progress)


def read_examination(
    path: str | os.PathLike[str], *, series: str | None = None, view: str | None = None, progress: Progress = silent
) -> Examination:
    """Read a study, with any cines that may be its long-axis views.

    Parameters
    ----------
    series
        A name from `list_series`, or DICOM series numbers joined by commas.
    view
        "4ch" or "2ch": what the study shows, if it is a lone slice. An examination's views are found without it.

    Raises
    ------
    CineError
        Where the study is damaged, incomplete or ambiguous.
    """
    with _opening(path := header_of(Path(path))):
        found = _volume_or_survey(path, progress)
        if isinstance(found, Cine):
            examination = Examination.of(found)
        else:
            from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

            examination = dicom.load_examination(found, series, progress)
    return with_view(examination, view)


def with_view(examination: Examination, view: str | None) -> Examination:
    """Take the user's word for what a lone slice shows."""
    if view is not None and view not in CHAMBERS:
        raise CineError(f"There is no view {view}. Choose {' or '.join(CHAMBERS)}.")
    if view is None or len(examination.all) > 1:
        return examination
    if (slices := examination.main.voxels.shape[1]) > 1:
        raise CineError(f"A long-axis view is one slice, and this image has {slices}. Give one, or name no view.")
    return Examination.of(replace(examination.main, view=View(view)))


def _volume_or_survey(path: Path, progress: Progress) -> "Cine | Survey":
    progress(0, "Reading")
    if path.is_file() and is_volume(path):
        return checked(read_volume(path))
    from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

    survey = dicom.scan([path], progress=progress)
    if not survey.planes and path.is_dir() and (volumes := images_in(path)):
        return checked(read_frames(volumes))
    return survey


def read_labels(path: str | os.PathLike[str]) -> Cine:
    """Read a label file, or a folder of labelled frames, with its values as they are stored."""
    path = header_of(Path(path))
    with _opening(path):
        if path.is_file() and is_volume(path):
            return checked(read_volume(path))
        if path.is_dir() and (volumes := volumes_in(path, labels=True) or volumes_in(path, labels=False)):
            return checked(read_frames(volumes))
    raise CineError("The labels are not NIfTI or NRRD. Export them in one of these formats.")


def list_series(path: str | os.PathLike[str]) -> dict[str, str]:
    """Describe each stack in a DICOM examination, by the name that `read_cine` takes as `series`."""
    from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

    with _opening(Path(path)):
        return {name: str(stack) for name, stack in dicom.scan([Path(path)]).stacks.items()}


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    """Turn the system's errors into refusals. Paths often hold a patient's name, so none is repeated."""
    try:
        path.stat()
        yield
    except OSError as error:
        raise CineError(f"The input cannot be opened ({error.strerror or 'damaged'}). Check its path.") from error
