"""Learn the template from labelled stacks.

    python -m cardiac_cine.heart.learning acdc/training template.npz

A heart of ellipsoids is fitted to every subject at ED. The mean and the principal components of the fits then take its
place, and all are fitted again.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import Evidence
from cardiac_cine.heart.fit import fit_at_ed
from cardiac_cine.heart.gathering import gather
from cardiac_cine.heart.priors import shape_basis
from cardiac_cine.heart.spline import spline
from cardiac_cine.heart.template import Template
from cardiac_cine.heart.topology import TURNS, topology
from cardiac_cine.imaging.plane import evenly_spaced
from cardiac_cine.measuring.strain.result import Strain
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import VENTRICLES
from cardiac_cine.workflow.dataset import Subject, read_dataset

_ROUNDS, _MODES = 3, 40
_ABOUT = {
    "source": "ACDC: O. Bernard et al., IEEE TMI 37(11):2514-2525, 2018, doi:10.1109/TMI.2018.2837502",
    "licence": "CC BY-NC-SA 4.0, for non-commercial research only",
}
_CAVITY_MM, _EPICARDIUM_MM, _EQUATOR_MM = (27, 60), (35, 66), 22
"""The first heart's LV: the radius and half length of two ellipsoids, and how far their equator is below the base."""
_RV_LENGTH_MM, _RV_DEPTH_MM, _RV_HALF_TURN = 72, 32, np.radians(65)


def learn_template(subjects: Sequence[Subject], rounds: int = _ROUNDS) -> Template:
    """Learn from the subjects whose stacks reach both ends of the LV."""
    gathered = [gather(as_result(subject), Strain()) for subject in subjects]
    whole = [_handed(evidence) for evidence, support, _ in gathered if support.base and support.apex]
    template = _first_template()
    for _ in range(rounds):
        basis = shape_basis(template)
        shapes = np.array([template.aligned(fit_at_ed(one, template, basis)[1].controls) for one in whole])
        mean = shapes.mean(0)
        _, sizes, modes = np.linalg.svd((shapes - mean).reshape(len(shapes), -1), full_matrices=False)
        modes *= np.sign((modes**3).sum(1, keepdims=True))  # the sign that the SVD gives depends on the library
        template = Template(mean, (modes * sizes[:, None] / np.sqrt(len(shapes) - 1))[:_MODES].reshape(-1, *mean.shape))
    return template


def as_result(subject: Subject) -> ExaminationResult:
    """Give a subject's labels as a result."""
    return ExaminationResult((Segmentation(subject.cine.labelled(subject.labels, VENTRICLES)),))


def _first_template() -> Template:
    """Give a heart of two ellipsoids and a crescent, with no modes."""
    vertices, angles = np.zeros((topology().vertex_count, 3)), 2 * np.pi * TURNS
    endocardium, epicardium, right = (surface.rings for surface in topology().surfaces.values())
    for rings, (radius, length) in ((endocardium, _CAVITY_MM), (epicardium, _EPICARDIUM_MM)):
        latitudes = np.linspace(np.arcsin(_EQUATOR_MM / length), -np.pi / 2, 200)
        meridian = radius * np.cos(latitudes) + 1j * (length * np.sin(latitudes) - _EQUATOR_MM)
        meridian = evenly_spaced(meridian, len(rings))[:, None]
        vertices[rings] = _cylindrical(meridian.real, angles, meridian.imag)
    down = np.linspace(0, 1, len(right))[:, None]
    levels, size = -_RV_LENGTH_MM * np.sin(down * 1.2) / np.sin(1.2), np.sqrt(1 - down**2) * (1 - down**4) ** 0.5
    septum = _EPICARDIUM_MM[0] * np.sqrt(1 - ((levels + _EQUATOR_MM) / _EPICARDIUM_MM[1]) ** 2)
    depths = _RV_DEPTH_MM * size * ((1 + np.cos(angles)) / 2) ** 2
    vertices[right] = _cylindrical(septum + depths, _RV_HALF_TURN * size * np.sin(angles), levels)
    known = np.unique(np.r_[endocardium, epicardium, right])
    controls = np.linalg.lstsq(spline().weights[known].toarray(), vertices[known])[0]
    return Template(controls, np.zeros((0, *controls.shape)))


def _cylindrical(radii: Array, angles: Array, levels: Array) -> Array:
    return np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), levels), -1)


def _handed(evidence: Evidence) -> Evidence:
    """Take a stack without the patient's axes to be stored as it is shown: as seen from the apex, like ACDC's."""
    return evidence if evidence.handedness else replace(evidence, handedness=-1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    learn_template(read_dataset(options.dataset)).save(options.output, _ABOUT)
