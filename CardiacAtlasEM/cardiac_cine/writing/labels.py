"""The label files of a result: one for each view, and one for the hinge points of the long-axis views."""

import json
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import from_patient, to_patient
from cardiac_cine.labels.valves import hinge_keys, snapped
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import HINGES, labels_name, read_json

_DECIMALS = 4


def write_labels(segmentation: Segmentation, folder: Path) -> None:
    """Write every view's labels. Hinges are LPS positions in mm, by view, hinge and frame; null where there is none."""
    hinges = {}
    for view in segmentation.views:
        write_nifti(view.labels, folder / labels_name(view.view))
        if view.hinges is not None:
            positions = to_patient(view.hinges.reshape(len(view.hinges), -1).T, 0, view.labels.geometry)
            hinges[view.view] = {
                key: [point.tolist() if np.isfinite(point).all() else None for point in path.round(_DECIMALS)]
                for key, path in zip(hinge_keys(view.labels), positions, strict=True)
            }
    if hinges:
        (folder / HINGES).write_text(json.dumps({"space": "LPS", "unit": "mm", **hinges}) + "\n")


def read_hinges(folder: Path, labels: Cine) -> Array | None:
    """Give the (frame, valve, 2) hinges of one view, or None if the folder has none for it."""
    content = read_json(folder / HINGES)
    if (folder / HINGES).exists() and not content:
        raise CineError(f"{HINGES} is damaged. Mend it, or delete it to have the hinges read off the labels.")
    if labels.view not in content:
        return None
    try:
        paths = [[point or [np.nan] * 3 for point in content[labels.view][key]] for key in hinge_keys(labels)]
        positions = np.array(paths, float).reshape(len(hinge_keys(labels)), len(labels.voxels), 3)
    except (KeyError, TypeError, ValueError) as error:
        raise CineError(
            f"{HINGES} does not give each hinge a position on every frame. Mend it, or delete it."
        ) from error
    return snapped(from_patient(positions, labels.geometry)[0].T.reshape(len(labels.voxels), -1, 2))
