"""Read another reader's labels, and bring them onto a result's grid and frames, by place in the patient."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import CHAMBERS, Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import values_in, whole_numbers
from cardiac_cine.reading import read_labels
from cardiac_cine.reading.volumes import frame_number, stem, volumes_in
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import EPICARDIUM, LV, MYOCARDIUM, VENTRICLES
from cardiac_cine.workflow.label_files import are_frames, interpreted, on_numbered_frames, read_with_view
from cardiac_cine.workflow.readers import Reader
from cardiac_cine.workflow.stored import is_result
from cardiac_cine.writing.file_names import VIEW_FILES, label_files_in, labels_name

_ENDOCARDIUM_NAME, _EPICARDIUM_NAME = "endo", "epi"
_CLEARLY_BETTER_DICE = 0.1
"""How much better the slices must fit in reverse order before the header is disbelieved."""
_LARGEST_BYTE = 255
_MOST_STRUCTURES = 16
"""More than any labelling of the heart has, and fewer than the grey values of any image."""


@dataclass(frozen=True, eq=False)
class Reference:
    """A reader's labels, with our label values and a frame for each of the result's. Unlabelled frames are empty.

    Attributes
    ----------
    labels
        On the result's grid.
    as_drawn
        On the grid that they were drawn on. Volumes come from these, since resampling changes them.
    """

    labels: Cine
    as_drawn: Cine
    notes: list[str]


def is_labelled_study(folder: Path) -> bool:
    """Tell whether a folder holds one study's labels, and not those of a cohort."""
    files = volumes_in(folder, labels=True)
    return _holds_views(folder) or bool(_outline_files(folder)) or len(files) == 1 or are_frames(files)


def read_own(path: Path) -> Reader:
    """Read the labels that are to be scored: a result folder, or any label file."""
    return Reader.of_folder(path) if _holds_views(path) else _reader_of(interpreted(_read_file(path)))


def read_reference(path: Path, result: Segmentation, values: Mapping[str, int] | None = None) -> Reader:
    """Read a label file, a result folder, a folder of labelled frames, or a folder with `endo` and `epi` masks.

    `result` is the first view of what they are compared with. `values` are those of one label file.
    """
    if _holds_views(path) and not values:
        return Reader.of_folder(path)
    if path.is_dir() and (outlines := _outline_files(path)):
        cavity, outer = (read_labels(file) for file in outlines)
        outer = onto_grid(outer, cavity)
        if len(outer.voxels) != len(cavity.voxels):
            raise CineError("The masks endo and epi have different frames. Leave unlabelled frames empty.")
        voxels = np.select([cavity.voxels > 0, outer.voxels > 0], [LV, MYOCARDIUM]).astype(np.uint8)
        return _reader_of(Segmentation(replace(cavity, voxels=voxels, label_set=VENTRICLES, view=result.view)))
    files = sorted(volumes_in(path, labels=True), key=frame_number) if path.is_dir() else []
    if are_frames(files):  # they may be any few, which the reader of a cine would refuse
        frames = [read_labels(file) for file in files]
        voxels = np.concatenate([onto_grid(frame, frames[0]).voxels for frame in frames])
        labels = replace(frames[0], voxels=voxels, view=result.view)
    else:
        labels = _read_file(path / label_files_in(path)[0] if _holds_views(path) else path, result.view)
    voxels, values = _as_bytes(labels.voxels, values)
    present = values_in(voxels)
    if not values and result.label_set.name == EPICARDIUM and len(present) == 1:
        values = {EPICARDIUM: present[0]}
    return _reader_of(interpreted(replace(labels, voxels=voxels), values))


def placed_on(grid: Cine, drawn: Cine, path: Path) -> Reference:
    """Bring the labels that were read from `path` onto a result's grid and frames."""
    if len(drawn.voxels) != len(grid.voxels):
        drawn = _on_frames(drawn, path, len(grid.voxels))
    notes = []
    try:
        drawn = labels = onto_grid(drawn, grid)
    except CineError:
        labels = replace(drawn, voxels=_resampled(drawn, grid), geometry=grid.geometry)
        notes.append("The reference lies on another grid. It was resampled for the overlap and the distances.")
    in_order, reversed_ = (_fit(voxels, grid.voxels) for voxels in (labels.voxels, labels.voxels[:, ::-1]))
    if labels is drawn and reversed_ > in_order + _CLEARLY_BETTER_DICE:
        drawn = labels = replace(labels, voxels=labels.voxels[:, ::-1])
        notes.append("The reference's slices fit only in reverse order, against its header. They were reversed.")
    elif not in_order:
        raise CineError(
            "The reference lies elsewhere in the patient, and may be of another heart. Check its name and its header."
        )
    return Reference(labels, drawn, notes)


def _reader_of(view: Segmentation) -> Reader:
    return Reader(ExaminationResult((view,)))


def _holds_views(folder: Path) -> bool:
    """Tell whether a folder is a result, or has long-axis labels that are named as a result's."""
    return is_result(folder) or any((folder / labels_name(view)).is_file() for view in CHAMBERS)


def _read_file(path: Path, expected: View = View.UNKNOWN) -> Cine:
    """Read labels with their view. That is the `expected` one, unless their name or their header tells a long axis."""
    named = VIEW_FILES.get(path.name, View.UNKNOWN)
    return read_with_view(path, named if named.is_long_axis else expected)


def _as_bytes(voxels: Array, values: Mapping[str, int] | None) -> tuple[Array, Mapping[str, int] | None]:
    """Give labels as uint8, with their declared values. A few values above 255, such as 500 and 600, are renumbered."""
    if voxels.max() > _LARGEST_BYTE and len(present := np.unique(voxels[voxels != 0])) <= _MOST_STRUCTURES:
        numbers = {value: number for number, value in enumerate(present.tolist(), 1)}
        voxels = np.select([voxels == value for value in numbers], np.array([*numbers.values()], np.uint8))
        values = values and {key: numbers.get(value, _LARGEST_BYTE) for key, value in values.items()}
    return whole_numbers(voxels), values


def _outline_files(folder: Path) -> list[Path]:
    """Give a folder's masks of what lies inside the endocardium and the epicardium, if it has both."""
    files = {stem(path).casefold(): path for path in volumes_in(folder, labels=False)}
    names = (_ENDOCARDIUM_NAME, _EPICARDIUM_NAME)
    return [files[name] for name in names] if set(names) <= set(files) else []


def _on_frames(labels: Cine, path: Path, count: int) -> Cine:
    """Put a few labelled frames among a cine's `count`, by the numbers of the files at `path`."""
    files = volumes_in(path, labels=True) if path.is_dir() else [path]
    if (voxels := on_numbered_frames(labels.voxels, files, count)) is None:
        raise CineError(
            f"The reference has {len(labels.voxels)} frames and the result {count}. Leave unlabelled frames empty, or "
            "give a file for each labelled frame, named as in NAME_frame01_gt.nii.gz and counted from 1."
        )
    return replace(labels, voxels=voxels, times_ms=None)


def _resampled(labels: Cine, grid: Cine) -> Array:
    """Give each voxel of a grid the label that lies at its centre."""
    to_array_order = np.eye(4)[[2, 1, 0, 3]]
    matrix = to_array_order @ np.linalg.inv(labels.geometry.ijk_to_lps) @ grid.geometry.ijk_to_lps @ to_array_order
    voxels = np.zeros(grid.voxels.shape, np.uint8)
    for frame in np.flatnonzero(labels.voxels.any((1, 2, 3))):
        ndimage.affine_transform(labels.voxels[frame], matrix, output=voxels[frame], order=0, mode="grid-constant")
    return voxels


def _fit(reference: Array, result: Array) -> float:
    """Give the Dice of all that is labelled in two (frame, slice, row, column) images, on the reference's slices."""
    drawn = reference.any((2, 3))
    return dice(reference[drawn] > 0, result[drawn] > 0) if drawn.any() else 0.0
