"""Read what earlier releases stored. Each function gives the JSON values of today's `Record` or `ViewRecord`.

Release 0.1.0 kept no record in a folder, and format 1 in a scene. Release 0.2.0 kept format 1 in a folder, and format 2
in a scene. Wherever they leave a doubt, labels count as edited and other files as the user's, so that they are kept.
"""

import csv
import re
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.labels.hinges import Source
from cardiac_cine.labels.values import whole_numbers
from cardiac_cine.labels.valves import MITRAL, TRICUSPID
from cardiac_cine.packages import MissingPackageError
from cardiac_cine.reading import read_labels
from cardiac_cine.structures import EPICARDIA, EPICARDIUM, VENTRICLES
from cardiac_cine.writing.file_names import (
    DICOM_SEG,
    DICOM_SR,
    HINGES,
    LABELS,
    MEASUREMENTS,
    MESHES,
    PREVIEW,
    REPORT,
    STRAIN,
    VIEW_FILES,
    VOLUMES,
    label_files_in,
    labels_name,
)
from cardiac_cine.writing.folder import checksum, read_json
from cardiac_cine.writing.hinges import position_array, positions_of
from cardiac_cine.writing.origin import array_digest

Json = dict[str, Any]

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
    f"{DICOM_SEG}/[234]ch_frame_[0-9][0-9][0-9].dcm": b"Cardiac Cine",
}
"""The names of the files that this program writes, and something that each of them holds."""
_PROVENANCE = ("method", "settings", "model", "region", "start", "drawn_frames", "labels")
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
_DIGEST_DIGITS = 16
_LONG_AXIS_SETS = {View.FOUR_CHAMBER: "four-chamber", View.TWO_CHAMBER: "two-chamber"}
"""The long-axis views of release 0.2.0 in their order, and the tags of the label sets that they had."""
_RIGID_MM = 0.125
"""The stand-in for a lost tricuspid valve kept its width and direction to within this."""


def from_format_1(content: Json, folder: Path) -> Json:
    """Migrate a folder's record from release 0.2.0, which described all views together."""
    hinges, images, digests = content["written_hinges"], content["view_images"], content["labels_digest"]
    digests = [digests[at : at + _DIGEST_DIGITS] for at in range(0, len(digests), _DIGEST_DIGITS)]
    digests = digests[: len(digests) - len(hinges)]  # those of the hinges come last
    views = [view for view in _LONG_AXIS_SETS if view in hinges or (view in images and _has_labels(folder, view))]
    views = views if len(views) >= len(digests) else [View.UNKNOWN, *views]
    about, label_set = content["provenance"], content["label_set"]
    named = read_json(folder / HINGES).get(View.TWO_CHAMBER, {})
    records = {}
    for view, digest in zip(views, chain(digests, repeat("")), strict=False) if label_set else ():
        has_chambers = view in _LONG_AXIS_SETS and label_set in (VENTRICLES.name, *_LONG_AXIS_SETS.values())
        further = [one for one in views[1:] if one != view]
        record = {
            "view": view,
            "label_set": _LONG_AXIS_SETS[view] if has_chambers else _tag(label_set, about),
            "provenance": _provenance(about, content["version"] or "0.2.0", is_long_axis=view != views[0]),
            "warnings": [
                warning
                for warning in content["warnings"]
                if warning.get("view") not in further and (view == views[0] or warning.get("view") == view)
            ],
            "confidence": content["confidence"] if view == views[0] else None,
            "edited": content["edited"],
            "labels_digest": "" if content["edited"] else digest,
            "image_digest": images.get(view, ""),
            "is_oriented": view is View.TWO_CHAMBER and "mitral_anterior" in named,
        }
        if view in hinges:  # one that was missing was put at the origin
            positions = [[[p if any(p) else None for p in valve] for valve in frame] for frame in hinges[view]]
            record = _with_hinges(record, positions)
        records[labels_name(view)] = record
    kept = ("name", "origin", "files", "notes", "labels_file", "labels_digest", "edited", "choices", "subject")
    return {key: content[key] for key in (*kept, "verdict", "indicators")} | {"views": records}


def from_scene(content: Json, settled: list[list[float]] | None, grid: Cine | None) -> Json:
    """Migrate the record of a segmentation sequence from format 1 or 2.

    Parameters
    ----------
    settled, grid
        The hinges at which the labels were last closed, as a row of (x, y) pairs for each frame; and their cine.
    """
    about, is_first = content["provenance"], content["format"] == 1
    record = {
        "view": content.get("view", View.UNKNOWN),
        "label_set": _tag(content["content"] or VENTRICLES.name, about),
        "provenance": _provenance(about, "0.1.0" if is_first else "0.2.0"),
        "warnings": [{"code": "method", "message": w} if is_first else w for w in content["warnings"]],
        "confidence": content["confidence"],
        "edited": bool(about.get("edited")),
        "labels_digest": content["digest"][:_DIGEST_DIGITS],
    }
    if settled is None or grid is None:
        return record
    points = np.array(settled).view(complex).reshape(len(settled), -1, 2)
    record["edited"] |= array_digest(points) != content["digest"][_DIGEST_DIGITS:]
    return _with_hinges(record, positions_of(np.where(points == 0, np.nan, points), grid))


def study_from_scene(content: Json) -> Json:
    """Migrate the record of a volume sequence. Format 1 showed every note as a warning."""
    if "warnings" in content:
        return content
    return content | {"notes": [], "warnings": [{"code": "input", "message": note} for note in content["notes"]]}


def from_files(folder: Path) -> Json:
    """Work out a record for a folder that has none: one from release 0.1.0, one that lost it, or a user's own."""
    written = read_json(folder / MEASUREMENTS)
    if not {"version", "warnings"} <= set(written):
        return {"origin": None, "views": {}, "edited": bool(label_files_in(folder))}
    rows, alone = _volumes(folder), label_files_in(folder) == [LABELS]
    digest = _digest_if_untouched(folder, rows) if "method" in written and not written.get("edited") and alone else ""
    views: dict[str, Json] = {}
    for name in [name for name in label_files_in(folder) if name in VIEW_FILES and "method" in written]:
        view = VIEW_FILES[name]
        views[name] = {
            "view": view,
            "label_set": _tag(EPICARDIUM, written) if "region" in written else CHAMBERS.get(view, VENTRICLES).tag,
            "provenance": _provenance(written, written["version"], is_long_axis=bool(views)),
            "warnings": [
                _warning(code, text)
                for text in (() if views else written["warnings"])
                for phrase, code in _METHODS_WARNINGS.items()
                if phrase in text
            ],
            "edited": not digest,
            "labels_digest": digest,
        }
    return {
        "origin": None,
        "views": views,
        "files": {
            path.relative_to(folder).as_posix(): checksum(path)
            for pattern, signature in _SIGNATURES.items()
            for path in sorted(folder.glob(pattern))
            if path.is_file() and _seconds_after_numbers(path, folder) <= _SAME_RUN_S and signature in path.read_bytes()
        },
        "labels_file": checksum(folder / LABELS) if digest else "",
        "labels_digest": digest,
        "edited": not digest,
        "choices": _chosen_frames(written, rows),
    }


def _has_labels(folder: Path, view: View) -> bool:
    return (folder / labels_name(view)).exists()


def _tag(name: str, about: Json) -> str:
    """Give the tag of a label set that was stored by its name, which the level set's two regions share."""
    return EPICARDIA[about.get("region") or "lv"].tag if name == EPICARDIUM else name


def _provenance(about: Json, version: str, *, is_long_axis: bool = False) -> Json:
    """Give a view's provenance from that of a whole result. `is_long_axis` marks a view that came with a stack."""
    own = {key: about[key] for key in _PROVENANCE if key in about}
    if is_long_axis:
        own = {key: value for key, value in own.items() if key != "labels"}
        own |= {"model": about["long_axis_model"]} if "long_axis_model" in about else {}
    return own | {"segmented_by": about.get("segmented_by", version)}


def _with_hinges(record: Json, positions: list[Any]) -> Json:
    """Add (frame, valve, 2) LPS positions to a view's record. A lost hinge was marked only by a warning."""
    sources = np.full((len(positions), len(positions[0]), 2), Source.FOUND)
    others = [warning for warning in record["warnings"] if warning["code"] != "lost_hinge"]
    if others != record["warnings"]:
        is_moved = _is_lateral_moved(position_array(positions))
        sources[:, TRICUSPID, 1] = np.where(is_moved, Source.PLACED, Source.GUESSED)
    return record | {"warnings": others, "hinges": positions, "hinge_sources": sources.tolist()}


def _is_lateral_moved(positions: Array) -> Array:
    """Mark the frames of (frame, valve, 2, 3) positions on which the user moved a lost lateral tricuspid hinge.

    Its stand-in moved rigidly with the septal hinge, and both with the mitral valve.
    """

    def unusual(paths: Array) -> Array:
        return np.linalg.norm(paths - np.median(paths, 0), axis=-1)

    tricuspid = positions[:, TRICUSPID]
    septal, lateral = unusual(tricuspid - positions[:, MITRAL].mean(1, keepdims=True)).T
    return (unusual(tricuspid[:, 1] - tricuspid[:, 0]) > _RIGID_MM) & (lateral > septal + _RIGID_MM)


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
        return array_digest(whole_numbers(labels.voxels)) if untouched else ""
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
