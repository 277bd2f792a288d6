"""Labelled studies to learn from: ACDC's layout, or image and label files with any frames labelled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array, Cine, View
from cardiac_cine.errors import CineError
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.values import renumbered, standard_labels, whole_numbers
from cardiac_cine.labels.ventricles import polarity_of
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_cine, read_labels
from cardiac_cine.reading.volumes import frame_number, image_name, stem, volumes_in
from cardiac_cine.structures import FOUR_CHAMBER, LV, MYOCARDIUM, RV
from cardiac_cine.workflow.label_files import are_frames, on_numbered_frames
from cardiac_cine.writing.file_names import LABEL_FILES, LABELS
from cardiac_cine.writing.hinges import read_hinges


@dataclass(frozen=True, eq=False)
class Subject:
    """An image and its labels.

    On the short axis they are 1 LV, 2 myocardium, 3 RV, and from 4 any background organs. In a four-chamber view 4
    is the left atrium and 5 the right. A frame with no label at all is unlabelled, not empty.

    A four-chamber view may have (frame, valve, 2) `hinges`: see `labels.valves`.
    """

    name: str
    cine: Cine
    labels: Array
    hinges: Array | None = None

    @property
    def labelled_frames(self) -> list[int]:
        """The frames that hold any label."""
        return [frame for frame, labels in enumerate(self.labels) if labels.any()]

    @property
    def polarity(self) -> int:
        """1 where blood is brighter than the wall, and -1 in black-blood images."""
        return polarity_of(self.cine.voxels, self.labels)


def read_dataset(
    folder: Path, *, values: Mapping[str, int] | None = None, progress: Progress = silent
) -> list[Subject]:
    """Read subjects whose labelled frames each hold the LV, the myocardium and the RV."""

    def ventricles(voxels: Array) -> Array:
        labels = standard_labels(voxels, values, keep_others=True)
        if not all((frame == value).any() for frame in labels if frame.any() for value in (LV, MYOCARDIUM, RV)):
            raise CineError("A labelled frame lacks the LV, the myocardium or the RV. Label all three, or none.")
        return labels

    return read_labelled_studies(folder, ventricles, progress)


def read_four_chamber_dataset(
    folder: Path, *, values: Mapping[str, int] | None = None, progress: Progress = silent
) -> list[Subject]:
    """Read single-slice subjects whose labelled frames each hold the LV's cavity, and any of the other structures.

    Stacks that lie among them are passed over. `values` are the files' label values by key, if they are not ours.
    """
    meaning = values or FOUR_CHAMBER.value_by_key
    if not set(meaning) <= set(FOUR_CHAMBER.keys):
        raise CineError(f"A four-chamber view has only the labels {', '.join(FOUR_CHAMBER.keys)}. Check --labels.")

    def chambers(voxels: Array) -> Array:
        labels = renumbered(whole_numbers(voxels), meaning, FOUR_CHAMBER)
        if labels.shape[1] == 1 and not all((frame == LV).any() for frame in labels if frame.any()):
            raise CineError("A labelled frame lacks the LV's cavity. Label it, or declare its value with --labels.")
        return labels

    subjects = [one for one in read_labelled_studies(folder, chambers, progress) if one.labels.shape[1] == 1]
    if not subjects:
        raise CineError("The images are stacks. Give one four-chamber slice for each study, or leave out --view.")
    return subjects


def read_labelled_studies(folder: Path, interpret: Callable[[Array], Array], progress: Progress) -> list[Subject]:
    """Read every labelled study in or under a folder, with its label values passed through `interpret`."""
    if not folder.is_dir():
        raise CineError("The dataset is not a folder. Check its path.")
    studies = [study for inner in [folder, *sorted(folder.rglob("*"))] if inner.is_dir() for study in _studies(inner)]
    if not studies:
        raise CineError(
            "The dataset holds no labelled study. Use ACDC's layout, or put NAME_gt.nii.gz beside each NAME.nii.gz."
        )
    subjects = []
    for number, (name, image, label_files) in enumerate(studies):
        progress(number / len(studies), "Reading subjects")
        try:
            cine = read_cine(image)
            may_have_hinges = image.is_dir() and cine.voxels.shape[1] == 1
            hinges = read_hinges(image, replace(cine, view=View.FOUR_CHAMBER)) if may_have_hinges else None
            subjects.append(Subject(name, cine, interpret(_labels(cine, label_files)), hinges))
        except CineError as error:
            raise CineError(f"Subject {number + 1} of {len(studies)}, in alphabetical order: {error}") from error
    return subjects


def _studies(folder: Path) -> list[tuple[str, Path, list[Path]]]:
    """Give the name, image and label files of each study that lies directly in a folder."""
    label_files = volumes_in(folder, labels=True)
    if folder / LABELS in label_files:  # a result of ours, whose long-axis labels are not the stack's
        label_files = [path for path in label_files if path.name == LABELS or path.name not in LABEL_FILES]
    images = {stem(path): path for path in volumes_in(folder, labels=False)}
    if (len(label_files) == 1 and len(images) <= 1) or are_frames(label_files):
        return [(folder.name, folder, label_files)]
    studies = []
    for path in label_files:
        name = image_name(path)
        if name not in images:
            raise CineError("A label file has no image of the same name. Put NAME_gt.nii.gz beside NAME.nii.gz.")
        studies.append((name, images[name], [path]))
    return studies


def _labels(cine: Cine, paths: list[Path]) -> Array:
    """Join label files: one for all frames, one for each frame, or ACDC's few, numbered from 1, of a 4D image."""
    paths = sorted(paths, key=frame_number)
    given, count = np.concatenate([onto_grid(read_labels(path), cine).voxels for path in paths]), len(cine.voxels)
    if (labels := given if len(given) == count else on_numbered_frames(given, paths, count)) is None:
        raise CineError(f"The labels have {len(given)} frames and the image {count}. Leave unlabelled frames empty.")
    return labels
