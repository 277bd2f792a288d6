"""DICOM examinations with long-axis views, the faults that their series can have, and ways to label them quickly."""

import io
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from atlas_em import examination as method
from atlas_em.long_axis import choosing, views
from cardiac_cine.cine import View
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.labels.valves import closed_at_valves, hinges_of
from cardiac_cine.result import ExaminationResult, Provenance, Segmentation
from cardiac_cine.sample import synthetic_long_axis, synthetic_sample
from cardiac_cine.sample.drawing import CYCLE_MS, FRAMES
from cardiac_cine.structures import VENTRICLES
from cardiac_cine.writing.origin import array_digest
from support import dicom

STACK, FOUR, THREE, TWO = View.SHORT_AXIS, View.FOUR_CHAMBER, View.THREE_CHAMBER, View.TWO_CHAMBER
SSFP = {"SequenceName": "*tfi2d1_12", "ImageType": ["ORIGINAL", "PRIMARY", "M", "DIS2D"]}
_SHIFTS, _MARGIN_PIXELS = 3, 14
_KNOWN = {}


def coarse(cine):
    geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ np.diag([2, 2, 1, 1]))
    return replace(cine, voxels=cine.voxels[..., ::2, ::2].astype(np.uint16), geometry=geometry)


def series(cine, number, **tags):
    return dicom.enhanced(dicom.images(cine, number, **SSFP | tags).T)


def showing(cine, voxels):
    """Another scan of the same plane: other images, with noise of their own."""
    noise = np.random.default_rng(1).normal(0, 3, voxels.shape)
    return replace(cine, voxels=(voxels + noise).clip(0, 4095).round().astype(np.uint16))


def again(cine):
    return showing(cine, cine.voxels)


def faster(cine, factor):
    return replace(again(cine), times_ms=tuple(round(time / factor, 2) for time in cine.times_ms))


def with_motion(cine, share):
    return showing(cine, share * cine.voxels + (1 - share) * cine.voxels.mean(0))


def recovering(cine):
    inversion_ms = np.reshape(cine.times_ms, (-1, 1, 1, 1)) + 90
    return showing(cine, cine.voxels * np.abs(1 - 2 * np.exp(-inversion_ms / 380)))


def tagged(cine):
    return showing(cine, cine.voxels * (np.arange(cine.voxels.shape[3]) % 3 > 0))


def spoiled(cine):
    return showing(cine, 14 * np.sqrt(cine.voxels))


def black_blood(cine):
    return showing(cine, cine.voxels.max() - cine.voxels)


@cache
def small(view, frames=10):
    """The sample's image and true labels of one view, cut to the heart, with 3 mm pixels and fewer frames."""
    image, truth = synthetic_sample() if view is STACK else synthetic_long_axis(view)
    rows, columns = (slice(axis.start // 2 * 2, axis.stop, 2) for axis in bounding_box(truth.voxels, _MARGIN_PIXELS))
    to_whole = [[2, 0, 0, columns.start], [0, 2, 0, rows.start], [0, 0, 1, 0], [0, 0, 0, 1]]

    def cut(cine):
        geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ to_whole)
        phases = np.arange(frames) / frames
        voxels = cine.voxels[np.rint(phases * FRAMES).astype(int), :, rows, columns]
        times = tuple((phases * CYCLE_MS).round(2).tolist())
        return replace(cine, voxels=voxels, times_ms=times, geometry=geometry, beat_frames=None)

    return cut(image), cut(truth)


@cache
def _file_of(view, frames):
    dataset = dicom.enhanced(dicom.images(small(view, frames)[0], 1 + list(View).index(view)))
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def acquire(study, view, number, frames=10):
    """Put a view into a study's folder, in place of any before it. Each `number` gives other pixels."""
    dataset, voxels = pydicom.dcmread(io.BytesIO(_file_of(view, frames))), small(view, frames)[0].voxels.astype("<u2")
    voxels[..., 0, 0] = number
    dataset.update(
        {"PixelData": voxels.tobytes(), "SOPInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    )
    for old in (study / view).glob("*"):
        old.unlink()
    dicom.save([dataset], study / view)


def true_labels(view, number, frames):
    """What `Truth` finds in the image of that number. Each lies a little differently from the one before."""
    return np.roll(small(view, frames)[1].voxels, number % _SHIFTS, -1)


@dataclass(frozen=True)
class Truth:
    """A method that gives the true labels."""

    def __call__(self, examination, progress):
        found = []
        for view in (STACK, FOUR, THREE, TWO):
            truth = small(view)[1]
            for cine in examination.all:
                if np.allclose(cine.geometry.ijk_to_lps[:, :2], truth.geometry.ijk_to_lps[:, :2], atol=1e-3):
                    found.append(_labelled(replace(cine, view=view), truth.label_set or VENTRICLES))
        return ExaminationResult(tuple(found))


def _labelled(image, label_set):
    truth = true_labels(image.view, int(image.voxels.flat[0]), len(image.voxels))
    labels, hinges = image.labelled(truth, label_set), None
    if image.view.is_long_axis:
        hinges = Hinges.found(hinges_of(labels))
        closed = closed_at_valves(labels.voxels, hinges.points, labels.geometry.pixel_mm, image.view)
        labels = replace(labels, voxels=closed)
    return Segmentation(labels, provenance=Provenance("truth"), image=image, hinges=hinges)


def run_networks_once(monkeypatch):
    """Let the default method work on each image once. The same pixels in another examination get the same labels."""

    def on(cine, found):
        if not isinstance(found, Segmentation):
            return found
        return replace(found, labels=cine.labelled(found.labels.voxels, found.labels.label_set), image=cine)

    def once(step):
        def remembered(cine, *arguments, **options):
            key = (
                step.__name__,
                array_digest(cine.voxels.astype(np.float32)),
                np.round(cine.geometry.pixel_mm, 3).tobytes(),
            )
            key += (cine.view,) if step.__name__ == "segment_view" else ()
            if key not in _KNOWN:
                _KNOWN[key] = step(cine, *arguments, **options)
            found = _KNOWN[key]
            return tuple(on(cine, one) for one in found) if step.__name__ == "drafted" else on(cine, found)

        return remembered

    for module, name in (
        (method, "drafted"),
        (choosing, "segment_view"),
        (choosing, "find_chambers"),
        (views, "find_chambers"),
    ):
        monkeypatch.setattr(module, name, once(getattr(module, name)))
