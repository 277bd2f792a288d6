"""`hinges.json`, which holds the hinge points of all of a result's long-axis views."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import from_patient, to_patient
from cardiac_cine.labels.valves import hinge_keys, snapped
from cardiac_cine.result import Segmentation
from cardiac_cine.writing.file_names import HINGES
from cardiac_cine.writing.folder import read_json

_DECIMALS = 4
_HEADING = {"space": "LPS", "unit": "mm"}


def positions_of(points: Array, grid: Cine) -> list[Any]:
    """Give (frame, valve, 2) points on a cine's grid as nested lists of LPS positions in mm, with None for NaN."""
    positions = to_patient(points, 0, grid.geometry).round(_DECIMALS)
    return [[[p.tolist() if np.isfinite(p).all() else None for p in valve] for valve in frame] for frame in positions]


def points_at(positions: list[Any], grid: Cine) -> Array:
    """Undo `positions_of`."""
    return snapped(from_patient(position_array(positions), grid.geometry)[0])


def position_array(positions: list[Any]) -> Array:
    """Give nested lists of positions as (frame, valve, 2, 3), with NaN for None."""
    return np.array([[[p or [np.nan] * 3 for p in valve] for valve in frame] for frame in positions], float)


def write_hinges(views: Collection[Segmentation], kept: Collection[View], folder: Path, staged: Path) -> None:
    """Write the views' hinges into `staged`, by view, hinge and frame; unless `folder` already has just these.

    A view that is `kept` keeps what the file in `folder` says of it, which the user may have written.
    """
    earlier = {view: entry for view, entry in read_json(folder / HINGES).items() if view not in _HEADING}
    entries = {view: entry for view, entry in earlier.items() if view in kept}
    for view in views:
        if view.hinges and view.view not in entries:
            frames = [[p for valve in frame for p in valve] for frame in positions_of(view.hinges.points, view.labels)]
            entries[view.view] = dict(zip(hinge_keys(view.labels), map(list, zip(*frames, strict=True)), strict=True))
    if entries != earlier:
        (staged / HINGES).write_text(
            json.dumps(_HEADING | {view: entries[view] for view in CHAMBERS if view in entries}) + "\n"
        )


def read_hinges(folder: Path, labels: Cine) -> Array | None:
    """Give the (frame, valve, 2) complex hinge points of one view, or None if the folder has none for it."""
    content, remedy = read_json(folder / HINGES), "Mend it, or delete it to put the hinges back where they were."
    if (folder / HINGES).exists() and not content:
        raise CineError(f"{HINGES} is damaged. {remedy}")
    if labels.view not in content:
        return None
    try:
        paths = [content[labels.view][key] for key in hinge_keys(labels)]
        points = points_at([[frame] for frame in zip(*paths, strict=True)], labels)
        return points.reshape(len(labels.voxels), len(paths) // 2, 2)
    except (KeyError, TypeError, ValueError) as error:
        raise CineError(f"{HINGES} does not give each hinge a position on every frame. {remedy}") from error
