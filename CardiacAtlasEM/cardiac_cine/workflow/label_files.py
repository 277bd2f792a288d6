"""Read a label file of any program, tell what its values mean, and put it on its image."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array, Cine, Examination, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import chamber_labels, meaning_of, standard_labels, whole_numbers
from cardiac_cine.reading import read_labels
from cardiac_cine.reading.volumes import frame_number, stem
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.structures import EPICARDIA, EPICARDIUM

LONE_LABEL = QualityWarning(
    "lone_label",
    "The labels hold only the value 1, which is taken as the LV's cavity. For an epicardium, declare epicardium=1.",
)


def read_segmentation(
    path: Path, *, values: Mapping[str, int] | None = None, view: View = View.UNKNOWN, images: Examination | None = None
) -> Segmentation:
    """Read any tool's labels. Given their images, they take their cine's grid, its times and its patient's size."""
    labels, image = read_with_view(path, view), None
    if images:
        image = cine_under(labels, images.all) if labels.view.is_long_axis else images.main
    if images and not image:
        raise CineError("The labels do not lie on the grid of any of the study's slices. Resample them to theirs.")
    return replace(interpreted(on_image(labels, image), values), image=image)


def read_with_view(path: Path, view: View) -> Cine:
    """Read labels with their values as stored. Their view is the one that their header tells, or else `view`."""
    labels = read_labels(path, view=view)
    return replace(labels, view=next((one for one in CHAMBERS if CHAMBERS[one] == labels.label_set), view))


def are_frames(files: Sequence[Path]) -> bool:
    """Tell whether label files are numbered frames of one study, as in `NAME_frame01_gt.nii.gz`."""
    beginnings = {stem(file).casefold().rpartition("frame")[:2] for file in files}
    return len(beginnings) == 1 and all(word for _, word in beginnings)


def on_numbered_frames(voxels: Array, files: Sequence[Path], count: int) -> Array | None:
    """Put a few frames among a cine's `count`, by their files' numbers; or give None if those do not fit.

    `voxels` has a frame for each file, in the order of the numbers. As in ACDC, those count from 1.
    """
    numbers = sorted(set(map(frame_number, files)))
    if not (are_frames(files) and len(numbers) == len(voxels) and 1 <= numbers[0] <= numbers[-1] <= count):
        return None
    placed = np.zeros((count, *voxels.shape[1:]), voxels.dtype)
    placed[np.subtract(numbers, 1)] = voxels
    return placed


def interpreted(labels: Cine, values: Mapping[str, int] | None = None) -> Segmentation:
    """Give labels with our own values. Theirs are declared in `values`, or else read off the anatomy."""
    voxels = whole_numbers(labels.voxels)
    if values and set(values) == {EPICARDIUM}:
        inside = (voxels == values[EPICARDIUM]).view(np.uint8)
        return Segmentation(replace(labels, voxels=inside, label_set=EPICARDIA["lv"]))
    if labels.view.is_long_axis and (values or labels.label_set in (None, *CHAMBERS.values())):
        if voxels.shape[1] > 1:
            raise CineError("A long-axis view is one slice, and these labels have several. Name no view.")
        label_set = CHAMBERS[labels.view]
        return Segmentation(replace(labels, voxels=chamber_labels(voxels, label_set, values), label_set=label_set))
    if labels.label_set and not values:
        return Segmentation(replace(labels, voxels=voxels))
    meaning = meaning_of(voxels, values)
    return Segmentation(
        replace(labels, voxels=standard_labels(voxels, meaning), label_set=None),
        warnings=(LONE_LABEL,) if values is None and len(meaning) == 1 else (),
        provenance=Provenance(labels=meaning),
    )


def cine_under(labels: Cine, cines: Sequence[Cine]) -> Cine | None:
    """Give the first cine that has the grid and the frames of some labels, or None."""
    for cine in cines:
        with suppress(CineError):  # they lie elsewhere
            if onto_grid(labels, cine).voxels.shape == cine.voxels.shape:
                return replace(cine, view=labels.view) if labels.view.is_long_axis else cine
    return None


def on_image(labels: Cine, image: Cine | None) -> Cine:
    """Give labels on their image's grid, with its times. Without an image they stay as they are."""
    if image is None:
        return labels
    if len(labels.voxels) != len(image.voxels):
        raise CineError(f"The labels have {len(labels.voxels)} frames and the image {len(image.voxels)}. Check both.")
    return image.labelled(onto_grid(labels, image).voxels, labels.label_set)
