"""One test for each stage of the two papers. Each sets a floor that the result misses with that stage switched off."""

from dataclasses import replace

import numpy as np
import pytest

from atlas_em.atlas.model import Atlas
from atlas_em.contour_regression.search import find_heart
from atlas_em.em.classify import classify
from atlas_em.pipeline import make_prior
from atlas_em.prior import Prior, registered_prior, warped_prior
from atlas_em.settings import METHODS
from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.imaging.masks import dice, largest_class, whole_image
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.structures import MYOCARDIUM, RV, VENTRICLES
from cardiac_cine.workflow.dataset import Subject
from epicardial_levelset import pipeline as levelset
from epicardial_levelset.initialisation.first_fit import starting_fit
from epicardial_levelset.initialisation.starts import given_start
from epicardial_levelset.model import Model
from epicardial_levelset.settings import METHODS as LEVEL_SETS
from epicardial_levelset.training import train
from support.real_data import class_dice, flicker


@pytest.fixture(scope="module")
def film(sample):
    """Every other frame of the sample, and its true labels."""
    return replace(sample[0], voxels=sample[0].voxels[::2], times_ms=None), sample[1].voxels[::2]


@pytest.fixture(scope="module")
def published(film):
    """A function that runs the EM of `published` with noise and with changed settings. It gives labels and truth."""
    cine, truth = film
    prior = make_prior(cine, METHODS["published"]).prior
    voxels = prior.crop(cine.voxels)

    def run(noise=0.0, **changes):
        noisy = voxels + noise * voxels.std() * np.random.default_rng(0).standard_normal(voxels.shape)
        settings = replace(METHODS["published"].em, **changes)
        found = classify(noisy, prior.maps, settings, cycle=cine.cycle, background=prior.background)
        return found.labels, prior.crop(truth)

    return run


def above(floor, on, off):
    assert on > floor > off


def test_the_em_finds_the_wall_that_the_blurred_atlas_loses(published):
    on, off = (published(spatial_weight=0, temporal_weight=0, **change) for change in ({}, {"iterations": 0}))
    above(0.8, *(dice(found == MYOCARDIUM, truth == MYOCARDIUM) for found, truth in (on, off)))


def test_the_spatial_mrf_removes_speckle(published):
    on, off = (published(0.7, temporal_weight=0, **change)[0] for change in ({}, {"spatial_weight": 0}))
    above(0.95, *(1 - flicker(np.moveaxis(labels, -1, 0)) for labels in (on, off)))


def test_the_temporal_mrf_removes_flicker(published):
    on, off = (published(0.7, **change)[0] for change in ({}, {"temporal_weight": 0}))
    above(0.975, 1 - flicker(on), 1 - flicker(off))


def test_the_registration_mends_a_start_that_is_off(film):
    cine, truth = replace(film[0], voxels=film[0].voxels[:1]), film[1][:1]
    shifted = np.roll(truth, (5, -4), (2, 3))
    maps = (shifted == np.arange(4).reshape(4, 1, 1, 1, 1)).astype(np.float32)
    prior = registered_prior(cine, Prior(maps, whole_image(truth.shape), VENTRICLES), Atlas.load(), blur_mm=0)
    above(0.8, class_dice(largest_class(prior.maps), truth).mean(), class_dice(shifted, truth).mean())


def test_the_prior_of_atlas_is_made_of_the_atlas_s_maps(film):
    cine, atlas = replace(film[0], voxels=film[0].voxels[:1]), Atlas.load()
    fit = find_heart(cine, atlas.regressor)
    faint_rv = replace(atlas, maps=atlas.maps // np.array([1, 1, 32], np.uint8).reshape(3, 1, 1, 1))
    above(0.5, *(warped_prior(cine, fit, one, 8).probability(RV).max() for one in (atlas, faint_rv)))


def test_the_evolution_moves_contours_onto_the_epicardium(film):
    cine, truth = film[0], inside_epicardium(film[1])
    start = given_start(cine, np.roll(truth, (2, -2), (2, 3)))
    fit = starting_fit(cine, start, LEVEL_SETS["bands"].unanchored(3), Model.load())
    above(0.94, dice(fit.evolved().mask(cine), truth), dice(fit.mask(cine), truth))


def test_the_coarse_descent_undoes_one_of_the_paper_s_poor_starts():
    rows, columns = np.indices((90, 90)) - 44.5
    egg = np.hypot(columns / 22, rows / (13 - 0.25 * columns.clip(-22, 22))) < 1
    truth = np.tile(egg, (6, 1, 1, 1))
    blood = truth & (np.abs(columns - 3) > 3)  # a septum as dark as the background
    cine = Cine(np.random.default_rng(0).normal(40 + 160 * blood, 15), Geometry.from_spacing(8, 2, 2))
    model = train([Subject("", cine, truth.astype(np.uint8))], "heart")
    start = np.roll(np.rot90(truth, axes=(2, 3)), (10, 10), (2, 3)).astype(np.uint8)
    on, off = (
        levelset.segment(cine, settings, model=model, start=replace(cine, voxels=start)).labels.voxels > 0
        for settings in (LEVEL_SETS["published"], replace(LEVEL_SETS["published"], coarse_descent=False))
    )
    above(0.9, dice(on, truth), dice(off, truth))
