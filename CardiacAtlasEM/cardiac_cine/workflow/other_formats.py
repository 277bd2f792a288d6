"""Notice labels that were saved into a result's folder in a format that is not read there, such as `labels.nrrd`."""

from pathlib import Path

import numpy as np

from cardiac_cine.errors import CineError
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.reading import read_labels
from cardiac_cine.reading.volumes import is_volume, stem
from cardiac_cine.writing.file_names import VIEW_FILES, label_files_in
from cardiac_cine.writing.record import Record

_SAME_COPY_S = 10
"""A copy of a folder may give its files new times in any order, but within about this time."""


def in_other_formats(folder: Path, record: Record) -> dict[Path, Path]:
    """Give the files that may be a correction of a view, each with that view's own label file.

    They are named as that is, but for their suffixes, and are no older. Slicer suggests `labels.nii.seg.nrrd`.
    """
    own = {stem(Path(name)): folder / name for name in (*record.views, *label_files_in(folder)) if name in VIEW_FILES}
    return {
        path: labels
        for path in sorted(folder.glob("*"))
        if is_volume(path) and path.is_file() and (labels := own.get(stem(Path(stem(path))).casefold()))
        if not labels.exists() or not (path.samefile(labels) or _is_older(path, labels))
    }


def check_other_formats(folder: Path, record: Record) -> None:
    """Refuse a result that would be measured without a correction, because that was saved in another format."""
    for path, labels in in_other_formats(folder, record).items():
        if not _is_copy(path, labels):
            raise CineError(
                f"The result's folder holds {path.name}, which differs from {labels.name} and would not be measured. "
                f"If it is your correction, save it as {labels.name}. Otherwise, move or rename it."
            )


def _is_older(path: Path, other: Path) -> bool:
    return path.stat().st_mtime < other.stat().st_mtime - _SAME_COPY_S


def _is_copy(path: Path, original: Path) -> bool:
    try:
        labels = read_labels(original)
        return np.array_equal(onto_grid(read_labels(path), labels).voxels, labels.voxels)
    except MissingPackageError:
        raise
    except CineError:
        return False
