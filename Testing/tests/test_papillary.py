"""The muscle within the LV's cavity, on a phantom whose true mass is known."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac_cine.errors import QualityWarning
from cardiac_cine.imaging.masks import grown
from cardiac_cine.labels.papillary import cavity_muscle
from support import alterations
from support.papillary_phantom import VOXEL_G, papillary_mass, papillary_phantom


@pytest.mark.parametrize(
    "options",
    [{}, {"radius_mm": 3.5}, {"trabeculae": 9}, {"noise": 0.15}, {"wall": 0.55}, {"blur_pixels": 1.1}],
    ids=str,
)
def test_the_mass_is_the_phantoms(options):
    cine, labels, truth = papillary_phantom(**options)
    assert papillary_mass(cine, labels) == pytest.approx(truth, rel=0.15)


def test_the_voxels_that_become_wall_weigh_as_much():
    cine, labels, truth = papillary_phantom()
    for voxels in (cine.voxels, 2 - cine.voxels):  # bright blood, and black
        assert cavity_muscle(voxels, labels).mask.sum() * VOXEL_G == pytest.approx(truth, rel=0.15)


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_the_coils_shading_does_not_move_it(axis):
    cine, labels, _ = papillary_phantom()
    shaded = alterations.shaded(cine, labels, axis)[0]
    assert papillary_mass(shaded, labels) == pytest.approx(papillary_mass(cine, labels), rel=0.05)
    masks = [cavity_muscle(one.voxels, labels).mask.sum() for one in (shaded, cine)]
    assert masks[0] == pytest.approx(masks[1], rel=0.05)


def test_a_real_heart_has_a_modest_mass_whatever_the_shading(real):
    for subject in real.validation()[::7]:
        cine, labels = subject.cine, subject.labels
        mass, wall = papillary_mass(cine, labels), 1.05 * (labels[0] == 2).sum() * cine.geometry.voxel_ml
        assert 0.04 < mass / wall < 0.25
        for axis in (1, 2, 3):
            assert papillary_mass(*alterations.shaded(cine, labels, axis)) == pytest.approx(mass, rel=0.1)


def test_a_smooth_wall_has_none_even_where_the_contour_lies_in_it():
    cine, labels, _ = papillary_phantom(radius_mm=0)
    assert papillary_mass(cine, np.where(grown(labels == 1), 1, labels)) < 0.1


def test_it_follows_an_edit():
    cine, labels, _ = papillary_phantom()
    muscles = grown(cine.voxels < 0.75) & (labels == 1)
    upper_muscle = muscles & (np.indices(labels.shape)[2] < 28) & (np.abs(np.indices(labels.shape)[3] - 34) < 7)
    assert papillary_mass(cine, np.where(upper_muscle, 2, labels)) == pytest.approx(
        papillary_mass(cine, labels) / 2, rel=0.15
    )


def test_a_blank_slice_or_a_speck_of_cavity_adds_nothing():
    cine, labels, _ = papillary_phantom()
    speck = labels.copy()
    speck[0, 9, 28, 28] = 1
    assert papillary_mass(alterations.blank_slice(cine, labels, 0)[0], speck) == pytest.approx(
        papillary_mass(cine, labels), rel=0.03
    )


def test_it_is_left_out_where_it_cannot_be_known():
    cine, labels, _ = papillary_phantom()
    assert papillary_mass(cine, labels, papillary="myocardium") is None
    assert papillary_mass(cine, labels, prior="registered") is None
    assert papillary_mass(cine, labels, warnings=(QualityWarning("artefact", "A void."),)) is None
    assert papillary_mass(cine, labels % 2) is None
    assert papillary_mass(replace(cine, voxels=2 - cine.voxels), labels) is None
    assert papillary_mass(*papillary_phantom(wall=0.95)[:2]) is None
