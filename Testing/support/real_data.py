"""The real studies in the folder that CARDIAC_DATA names."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Cine
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.grid import onto_grid
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.reading import read_cine, read_labels
from cardiac_cine.workflow.dataset import read_dataset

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


def roughness(labels):
    """For each structure, the RMS distance of a frame's volume from the mean of its neighbours', over the largest."""
    volumes = np.array([(labels == k).sum((1, 2, 3)) for k in (LV, MYOCARDIUM, RV)])
    kinks = volumes - (np.roll(volumes, 1, 1) + np.roll(volumes, -1, 1)) / 2
    return np.sqrt((kinks**2).mean(1)) / volumes.max(1)
