"""Work out a record for a folder that has none: one from release 0.1.0, one that lost it, or one that a user filled.

Wherever the files leave a doubt, the labels count as edited and other files as the user's, so that they are kept.
"""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.labels.structures import EPICARDIUM, VENTRICLES
from cardiac_cine.labels.values import whole_numbers
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.reading import read_labels
from cardiac_cine.writing.folder import checksum
from cardiac_cine.writing.record import (
    DICOM_SEG,
    DICOM_SR,
    LABELS,
    MEASUREMENTS,
    MESHES,
    PREVIEW,
    REPORT,
    STRAIN,
    VOLUMES,
    Record,
    label_files_in,
    labels_digest,
    read_json,
)

_SIGNATURES = {
    MEASUREMENTS: b'"version"',
    VOLUMES: b"frame,",
    REPORT: b"<title>Cardiac cine MR",
    PREVIEW: b"WEBP",
    DICOM_SR: b"Cardiac Cine",
    f"{STRAIN}/*.csv": b"view,region,direction,layer",
    f"{STRAIN}/displacements*.nii.gz": b"",
    f"{MESHES}/*cardium_[0-9][0-9][0-9].ply": b"1.0\ncomment SPACE=LPS\nelement vertex",
    f"{DICOM_SEG}/frame_[0-9][0-9][0-9].dcm": b"Cardiac Cine",
    f"{DICOM_SEG}/[24]ch_frame_[0-9][0-9][0-9].dcm": b"Cardiac Cine",
}
"""The names of the files that this program writes, and something that each of them holds."""
_PROVENANCE = (
    "method",
    "settings",
    "model",
    "papillary_intensities",
    "long_axis_model",
    "region",
    "start",
    "drawn_frames",
)
_METHODS_WARNINGS = {
    "is unlike the frames on both sides": "corrupt_frame",
    "The shape found is unlike": "unusual_shape",
    "The atlas fits this image poorly": "poor_fit",
    "The method's confidence": "confidence",
}
"""A phrase from each of release 0.1.0's warnings that the labels alone cannot give again."""
_SIZE_COLUMNS = ("lv_ml", "lv_area_mm2", "epicardial_ml", "epicardial_area_mm2")
"""The column by which ED and ES were chosen. A table has one of these."""
_SAME_COPY_S = 0.1
"""The labels are written before the numbers. A copy may take them in the other order, but within about this time."""
_SAME_RUN_S = 600
"""The exports were written after the numbers, but never this long after."""
_ROUNDING_VOXELS = 0.45
"""How far a volume in `volumes.csv` may lie from a count of voxels. An edit moves it by at least one."""


def record_of(folder: Path) -> Record:
    """Give a folder's record. That of an empty or missing folder is empty."""
    if record := Record.load(folder):
        return record
    written = read_json(folder / MEASUREMENTS)
    if not {"version", "warnings"} <= set(written):
        return Record(edited=bool(label_files_in(folder)))
    provenance = {key: written[key] for key in _PROVENANCE if key in written}
    rows, alone = _volumes(folder), label_files_in(folder) == [LABELS]
    digest = _digest_if_untouched(folder, rows) if "method" in written and not written.get("edited") and alone else ""
    return Record(
        files={
            path.relative_to(folder).as_posix(): checksum(path)
            for pattern, signature in _SIGNATURES.items()
            for path in sorted(folder.glob(pattern))
            if path.is_file() and _seconds_after_numbers(path, folder) <= _SAME_RUN_S and signature in path.read_bytes()
        },
        labels_file=checksum(folder / LABELS) if digest else "",
        labels_digest=digest,
        edited=not digest,
        choices=_chosen_frames(written, rows),
        label_set=(EPICARDIUM if "region" in provenance else VENTRICLES.name) if provenance else "",
        provenance=provenance and provenance | {"segmented_by": written["version"]},
        warnings=[
            _warning(code, text)
            for text in written["warnings"]
            for phrase, code in _METHODS_WARNINGS.items()
            if phrase in text
        ],
    )


def _seconds_after_numbers(path: Path, folder: Path) -> float:
    return path.stat().st_mtime - (folder / MEASUREMENTS).stat().st_mtime


def _volumes(folder: Path) -> list[dict[str, float]]:
    """Give the known values on each row of `volumes.csv`; or no rows, if it can no longer be read."""
    try:
        with (folder / VOLUMES).open(newline="", encoding="utf-8") as file:
            return [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]
    except (OSError, ValueError, TypeError, csv.Error):
        return []


def _chosen_frames(written: dict[str, Any], rows: list[dict[str, float]]) -> dict[str, int]:
    """Give ED and ES where the user must have set them, because they are not the largest and the smallest frame."""
    sizes = {frame: row[key] for frame, row in enumerate(rows) for key in _SIZE_COLUMNS if key in row}
    return {
        key: written[key]
        for key, extreme in (("ed_frame", max), ("es_frame", min))
        if written.get(key) in sizes and sizes[written[key]] != extreme(sizes.values())
    }


def _digest_if_untouched(folder: Path, rows: list[dict[str, float]]) -> str:
    """Digest the labels if they are no newer than their measurements and still have the measured volumes."""
    try:
        labels = read_labels(folder / LABELS)
        untouched = _seconds_after_numbers(folder / LABELS, folder) <= _SAME_COPY_S and _has_volumes(labels, rows)
        return labels_digest(whole_numbers(labels.voxels)) if untouched else ""
    except MissingPackageError:
        raise
    except CineError:
        return ""


def _has_volumes(labels: Cine, rows: list[dict[str, float]]) -> bool:
    """Tell whether every frame has the volumes, or for one slice the areas, of its row in `volumes.csv`."""
    is_stack = labels.voxels.shape[1] > 1
    unit, size = ("ml", labels.geometry.voxel_ml) if is_stack else ("area_mm2", np.prod(labels.geometry.pixel_mm))
    values = {"epicardial": 1} if labels.label_set else VENTRICLES.value_by_key
    counts = np.array([np.count_nonzero(labels.voxels == value, (1, 2, 3)) for value in values.values()])
    listed = np.array([[row.get(f"{key}_{unit}", 0) for row in rows] for key in values]) / size
    no_other_value = counts.sum() == np.count_nonzero(labels.voxels)
    return bool(no_other_value and listed.shape == counts.shape and np.abs(listed - counts).max() < _ROUNDING_VOXELS)


def _warning(code: str, text: str) -> dict[str, Any]:
    """Split a warning's text into its message and its place."""
    message, _, place = text.partition(" Look at ")
    return {"code": code, "message": message} | {
        name: int(at) for name, at in re.findall(r"(frame|slice) (\d+)", place)
    }
