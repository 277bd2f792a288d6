"""The names of a result folder's files."""

import os
from pathlib import Path

from cardiac_cine.cine import CHAMBERS, View
from cardiac_cine.writing.folder import checksum

RECORD = "cardiac-cine.json"
LABELS, MEASUREMENTS, VOLUMES = "labels.nii.gz", "measurements.json", "volumes.csv"
REPORT, MESHES, DICOM_SEG, PREVIEW = "report.html", "meshes", "dicom-seg", "preview.webp"
DICOM_SR, STRAIN, HINGES = "measurements.dcm", "strain", "hinges.json"
MOVIE = "movie.gif"
VIEW_FILES = {LABELS: View.UNKNOWN, **{f"labels-{view}.nii.gz": view for view in CHAMBERS}}
"""Each view's label file, in the order of the views. The first holds the stack, or a slice of no known view."""
LABEL_FILES = (*VIEW_FILES, HINGES)
"""The files that a user may edit."""


def labels_name(view: View) -> str:
    """Give the name of a view's label file."""
    return f"labels-{view}.nii.gz" if view.is_long_axis else LABELS


def label_files_in(folder: Path) -> list[str]:
    """Name those of `LABEL_FILES` that a folder holds."""
    return [name for name in LABEL_FILES if os.path.lexists(folder / name)]


def labels_checksum(folder: Path) -> str:
    """Give the checksums of a folder's label files, joined; or "" if it has none."""
    return " ".join(checksum(folder / name) for name in label_files_in(folder))
