"""One reader for a study as it comes: DICOM in a folder or a zip, NIfTI, NRRD, or a folder of frames."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cardiac_cine.cine import Cine, Examination
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import checked
from cardiac_cine.reading.volumes import header_of, images_in, is_volume, read_frames, read_volume, volumes_in


def read_cine(path: str | os.PathLike[str], *, series: str | None = None, progress: Progress = silent) -> Cine:
    """Read a study's main cine, which is the short-axis stack if there is one. See `read_examination`."""
    return read_examination(path, series=series, progress=progress).main


def read_examination(
    path: str | os.PathLike[str], *, series: str | None = None, progress: Progress = silent
) -> Examination:
    """Read a study. Of a DICOM examination's views, only the short axis is looked for so far.

    Parameters
    ----------
    series
        A name from `list_series`, or DICOM series numbers joined by commas.

    Raises
    ------
    CineError
        Where the study is damaged, incomplete or ambiguous.
    """
    path = header_of(Path(path))
    progress(0, "Reading")
    with _opening(path):
        if path.is_file() and is_volume(path):
            return Examination.of(checked(read_volume(path)))
        from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

        survey = dicom.scan([path], progress=progress)
        if not survey.planes and path.is_dir() and (volumes := images_in(path)):
            return Examination.of(checked(read_frames(volumes)))
        return Examination.of(dicom.load(survey.choose(series), progress=progress))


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
