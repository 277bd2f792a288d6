"""The real studies in the folder that CARDIAC_DATA names."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.imaging.masks import bounding_box, dice
from cardiac_cine.imaging.plane import from_patient, sampler, to_patient
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.crossings import slice_lines
from cardiac_cine.motion.warping import warp
from cardiac_cine.reading import read_cine, read_examination, read_labels
from cardiac_cine.structures import LA, LV, MYOCARDIUM, RV
from cardiac_cine.workflow.dataset import read_dataset
from four_chamber_labels import labelled_frames

FOLDER = Path(os.environ["CARDIAC_DATA"]).resolve() if os.environ.get("CARDIAC_DATA") else None


@dataclass(frozen=True)
class Sunnybrook:
    name: str
    cine: Cine
    endo: np.ndarray
    epi: np.ndarray

    @property
    def ed(self):
        return int(self.epi.any((1, 2, 3)).argmax())

    @property
    def es(self):
        return next(int(frame) for frame in np.flatnonzero(self.endo.any((1, 2, 3))) if frame != self.ed)


@cache
def training():
    return read_dataset(FOLDER / "acdc" / "training")


def diagnosis(subject):
    """Give an ACDC subject's group: NOR is healthy."""
    return re.search(r"Group: (\w+)", next(FOLDER.glob(f"acdc/*/{subject.name}/Info.cfg")).read_text())[1]


@cache
def validation():
    return read_dataset(FOLDER / "acdc" / "validation")


@cache
def sunnybrook():
    studies = []
    for folder in sorted((FOLDER / "sunnybrook").iterdir()):
        cine = read_cine(folder / "dicom.zip")
        masks = [read_labels(folder / f"{name}.nii.gz") for name in ("endo", "epi")]
        endo, epi = (onto_grid(mask, cine).voxels > 0 for mask in masks)
        studies.append(Sunnybrook(folder.name, cine, endo, epi))
    return studies


@cache
def siemens(series=None):
    return read_cine(FOLDER / "siemens", series=series)


@cache
def oblique():
    """A study whose slices cut the tricuspid valve at an angle."""
    return read_cine(FOLDER / "oblique" / "SCD0002001.zip")


def cycles():
    return {study.name: study.cine for study in sunnybrook()} | {"siemens": siemens()}


@cache
def results():
    """The five whole studies, segmented by the default method."""
    from atlas_em.pipeline import segment

    return {name: segment(cine) for name, cine in cycles().items()}


@cache
def atrial_donors():
    """Studies whose last slices show atria on every frame, with model-made labels, and those slices."""
    atrial = {"SCD0000101": [10, 11], "SCD0000201": [12], "siemens": [5]}
    return [(cycles()[name], results()[name].labels.voxels, slices) for name, slices in atrial.items()]


@cache
def examinations():
    """The two real examinations with long-axis views, segmented by the default method."""
    from atlas_em.examination import segment_examination

    paths = {"siemens": FOLDER / "siemens", "mvnet": FOLDER / "long-axis"}
    return {name: segment_examination(read_examination(path)) for name, path in paths.items()}


@cache
def four_chamber_validation():
    return labelled_frames(FOLDER / "four-chamber" / "validation")


def _chords(masks, lines, cine):
    """Where each of the (line, sample) lines enters and leaves its mask, in mm along it; NaN where it misses."""
    inside = sampler(masks.shape, np.arange(len(masks))[:, None], lines, cine.geometry.pixel_mm)
    inside = inside.read(masks.astype(np.float32))
    deepest = inside.max(1, keepdims=True)
    entered, not_left = (np.maximum.accumulate(inside[:, ::way] / deepest.clip(0.5), 1).sum(1) for way in (1, -1))
    return np.where(deepest > 0.5, abs(lines[0, 1] - lines[0, 0]) * np.c_[lines.shape[1] - entered, not_left], np.nan)


def crossing_distances(result, number, masks=None):
    """The mean distance in mm between the stack's contours and a long-axis view's, at ED and ES, where they cross.

    Each slice's own shift along its line is taken out. A line that leaves the view's LV through the mitral valve meets
    no contour there, and is left out. `masks` are the two masks to compare, by default the cavities.
    """
    measured, view = measure(result), result.views[1 + number]
    stack, own = masks or (result.labels.voxels == LV, view.labels.voxels == LV)
    (first, last), traced = slice_lines(result.labels, view.labels).T, measured.long_axis[number]
    in_view = np.linspace(first, last, 241, axis=1)
    in_stack = from_patient(to_patient(in_view, 0, view.labels.geometry), result.labels.geometry)[0]
    offsets = np.array(
        [
            _chords(stack[frame], in_stack, result.labels) - _chords(own[at], in_view, view.labels)
            for frame, at in ((measured.ed_frame, traced.ed), (measured.es_frame, traced.es))
        ]
    )
    for offset, at in zip(offsets, (traced.ed, traced.es), strict=True):
        offset[np.isfinite(_chords(view.labels.voxels[at] == LA, in_view, view.labels)[:, 0])] = np.nan
    offsets = offsets[:, np.isfinite(offsets[0, :, 0])]
    return float(np.nanmean(np.abs(offsets - np.nanmean(offsets, (0, 2), keepdims=True))))


def carried_endocardium(study):
    """The Dice at ES of the experts' ED endocardium, once the tracker has carried it there by the images alone."""
    frames = (study.ed + np.arange((study.es - study.ed) % len(study.endo) + 1)) % len(study.endo)
    box, found = bounding_box(study.endo, 20), np.zeros_like(study.endo[study.es])
    for index in np.flatnonzero(study.endo[study.ed].any((1, 2))):
        drawn, images = study.endo[study.ed, index][box], study.cine.voxels[frames, index][..., *box]
        found[index][box] = warp(drawn[None], drawn, images, study.cine.geometry.pixel_mm)[-1, 0] > 0.5
    return contoured_dice(found[None], study.endo[study.es, None])


def class_dice(labels, truth):
    """(frame, 3) Dice of the LV, myocardium and RV."""
    return np.array([[dice(a == k, b == k) for k in (LV, MYOCARDIUM, RV)] for a, b in zip(labels, truth, strict=True)])


def contoured_dice(mask, truth):
    """Mean Dice over the contoured frames, on their contoured slices: an empty slice is unlabelled."""
    held = truth.any((2, 3))
    return float(np.mean([dice(mask[f, held[f]], truth[f, held[f]]) for f in np.flatnonzero(held.any(1))]))


def largest_step(measurements, side):
    """The largest change of a volume curve from one frame to the next, in stroke volumes a cycle."""
    curve = measurements.curves[f"{side}_ml"]
    return np.abs(np.diff(curve, append=curve[0])).max() * len(curve) / measurements.values[f"{side}_sv_ml"]


def flicker(labels):
    """Share of the labelled voxels that differ from both the frame before and the frame after."""
    return ((labels != np.roll(labels, 1, 0)) & (labels != np.roll(labels, -1, 0))).sum() / np.count_nonzero(labels)


def roughness(labels):
    """For each structure, the RMS distance of a frame's volume from the mean of its neighbours', over the largest."""
    volumes = np.array([(labels == k).sum((1, 2, 3)) for k in (LV, MYOCARDIUM, RV)])
    kinks = volumes - (np.roll(volumes, 1, 1) + np.roll(volumes, -1, 1)) / 2
    return np.sqrt((kinks**2).mean(1)) / volumes.max(1)
