"""One reader for a study as it comes: DICOM in a folder or a zip, NIfTI, NRRD, or a folder of frames."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cardiac_cine.cine import CHAMBERS, Cine, Examination, SeriesStatus, View
from cardiac_cine.errors import CineError
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading.checks import checked, slices_first
from cardiac_cine.reading.selection import Selection, stack_choice
from cardiac_cine.reading.view_files import read_lone_file, read_view_files, with_time_first
from cardiac_cine.reading.volumes import header_of, images_in, is_volume, read_frames, read_volume, volumes_in

if TYPE_CHECKING:
    from cardiac_cine.reading.dicom.survey import Survey


def read_cine(path: str | os.PathLike[str], *, series: str | None = None, progress: Progress = silent) -> Cine:
    """Return a study's short-axis stack, or its only cine. See `read_examination`."""
    with _opening(path := header_of(Path(path))):
        found = _files_or_survey(path, series, None, progress)
        if isinstance(found, Examination):
            return found.main
        from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

        return dicom.load(found.choose(series), progress=progress)


def read_examination(
    path: str | os.PathLike[str],
    *,
    series: str | None = None,
    view: str | None = None,
    progress: Progress = silent,
) -> Examination:
    """Return a study's stack, the cines that may be its long-axis views, and what became of each of its series.

    Parameters
    ----------
    series
        A name from `list_series`; or series numbers joined by commas, to read those alone; or a series for each of
        some views, as in "sa=5 4ch=12 2ch=15", with or in place of either.
    view
        "4ch", "3ch" or "2ch": what a lone slice shows. An examination's views are found without it.

    Raises
    ------
    CineError
        Where the study is damaged, incomplete or ambiguous.
    """
    with _opening(path := header_of(Path(path))):
        found = _files_or_survey(path, series, view, progress)
        if isinstance(found, Examination):
            examination = found
        else:
            from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

            examination = dicom.load_examination(found, series, progress)
    return with_view(examination, view)


def with_view(examination: Examination, view: str | None) -> Examination:
    """Return an examination whose lone slice has the view that the user named. Any other is returned as it is."""
    if view is not None and view not in CHAMBERS:
        raise CineError(f"There is no view {view}. Choose {' or '.join(CHAMBERS)}.")
    if view is None or len(examination.all) > 1:
        return examination
    if (slices := examination.main.voxels.shape[1]) > 1:
        raise CineError(f"A long-axis view is one slice, and this image has {slices}. Give one, or name no view.")
    series = tuple(
        replace(one, status=SeriesStatus.USED) if one.status is SeriesStatus.CANDIDATE else one
        for one in examination.series
    )
    return Examination({View(view): replace(examination.main, view=View(view))}, series=series)


def _files_or_survey(path: Path, series: str | None, view: str | None, progress: Progress) -> "Examination | Survey":
    progress(0, "Reading")
    if path.is_file() and is_volume(path):
        return read_lone_file(path, Selection.of(series), view)
    from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

    survey = dicom.scan([path], for_loading=True, progress=progress)
    if not survey.planes and path.is_dir() and (volumes := images_in(path)):
        selection = Selection.of(series)
        return read_view_files(volumes, selection) if volumes[1:] else read_lone_file(volumes[0], selection, view)
    return survey


def read_labels(path: str | os.PathLike[str], *, view: str | None = None) -> Cine:
    """Return a label file, or a folder of labelled frames, with its values as they are stored.

    Where the user has named a long-axis `view`, a third axis is time.
    """
    path = header_of(Path(path))
    with _opening(path):
        if path.is_file() and is_volume(path):
            labels = read_volume(path)
            frames, slices = slices_first(labels).voxels.shape[:2]
            return checked(with_time_first(labels) if view in CHAMBERS and frames == 1 < slices else labels)
        if path.is_dir() and (volumes := volumes_in(path, labels=True) or volumes_in(path, labels=False)):
            return checked(read_frames(volumes))
    raise CineError("The labels are not NIfTI or NRRD. Export them in one of these formats.")


def list_series(path: str | os.PathLike[str]) -> dict[str, str]:
    """Return a description of each stack in a DICOM examination, by the name that `series` takes."""
    from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

    with _opening(Path(path)):
        return {name: str(stack) for name, stack in dicom.scan([Path(path)]).stacks.items()}


def list_short_axes(path: str | os.PathLike[str]) -> dict[str, str]:
    """Return a description of each of one patient's several short-axis stacks, such as those of rest and of stress.

    Each key, as `series`, reads that stack with its own retakes and long-axis cines. The earliest series comes first.
    The result is empty where there is nothing to choose: one stack, several patients, or no DICOM.
    """
    from cardiac_cine.reading import dicom  # noqa: PLC0415 - pydicom is slow to import

    with _opening(Path(path)):
        survey = dicom.scan([Path(path)])
        if not survey.planes or survey.has_several_patients or survey.has_only_views():
            return {}
        stacks = {name: stack for name, stack in survey.short_axes.items() if not survey.why_no_cine(stack)}
    return {stack_choice(name): str(stack) for name, stack in stacks.items()} if len(stacks) > 1 else {}


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    """Turn the system's errors into refusals. Paths often hold a patient's name, so none is repeated."""
    try:
        path.stat()
        yield
    except OSError as error:
        raise CineError(f"The input cannot be opened ({error.strerror or 'damaged'}). Check its path.") from error
