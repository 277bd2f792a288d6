"""One study, from files to files."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Cine, Examination, Segmentation
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.structures import EPICARDIA, EPICARDIUM
from cardiac_cine.labels.values import meaning_of, standard_labels, whole_numbers
from cardiac_cine.measuring import Choices, Measurements, measure
from cardiac_cine.progress import Progress, silent, span
from cardiac_cine.reading import read_labels
from cardiac_cine.writing.results import Exports, check_destination, write_results


def process(
    read: Callable[[], Examination],
    segment: Callable[[Cine, Progress], Segmentation],
    folder: Path,
    *,
    choices: Choices = Choices(),
    exports: Exports = Exports(),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Measurements:
    """Read, segment, measure and write. Whatever would be refused at the end is refused before the work."""
    check_destination(folder, exports, overwrite=overwrite)
    cine = read().main
    choices.check(len(cine.voxels))
    exports.check(cine)
    segmentation = segment(cine, span(progress, 0.15, 0.85))
    progress(0.85, "Measuring")
    measurements = measure(segmentation, choices)
    write_results(
        folder,
        segmentation,
        measurements,
        image=cine,
        exports=exports,
        overwrite=overwrite,
        progress=span(progress, 0.9, 1),
    )
    return measurements


def read_segmentation(
    path: Path, *, values: Mapping[str, int] | None = None, image: Cine | None = None
) -> Segmentation:
    """Read any tool's labels. Given their image, they take its grid, its times and its patient's size."""
    labels = read_labels(path)
    if image is not None:
        if len(labels.voxels) != len(image.voxels):
            raise CineError(
                f"The labels have {len(labels.voxels)} frames and the image {len(image.voxels)}. Check both."
            )
        labels = replace(image, voxels=onto_grid(labels, image).voxels, label_set=labels.label_set)
    voxels = whole_numbers(labels.voxels)
    if values and set(values) == {EPICARDIUM}:
        inside = (voxels == values[EPICARDIUM]).view(np.uint8)
        return Segmentation(replace(labels, voxels=inside, label_set=EPICARDIA["lv"]))
    if labels.label_set and not values:
        return Segmentation(replace(labels, voxels=voxels))
    meaning = meaning_of(voxels, values)
    lone = (
        "The labels hold only the value 1, which is taken as the LV's cavity. For an epicardium, declare epicardium=1."
    )
    warnings = (QualityWarning("lone_label", lone),) if values is None and len(meaning) == 1 else ()
    return Segmentation(
        replace(labels, voxels=standard_labels(voxels, meaning), label_set=None), None, warnings, {"labels": meaning}
    )
