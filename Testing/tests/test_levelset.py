"""The level set: its equations, and its three ways of working."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring import measure
from cardiac_cine.workflow.dataset import Subject
from epicardial_levelset.alignment import aligned_distances, alignment_energy
from epicardial_levelset.dynamics import autoregression, sliding_window
from epicardial_levelset.energy import Evidence, likelihood_energy, prior_energy
from epicardial_levelset.histograms import BANDS_MM, REGIONS_MM
from epicardial_levelset.model import Model
from epicardial_levelset.pipeline import follow, segment
from epicardial_levelset.settings import METHODS
from epicardial_levelset.shape import GRID, ShapeModel, mode_count
from epicardial_levelset.training import train
from support import alterations
from support.real_data import contoured_dice


def inside(result):
    return result.labels.voxels > 0


def assert_gradient(function, point, step=1e-6):
    numeric = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        change = np.zeros_like(point)
        change[index] = step
        numeric[index] = np.sum(function(point + change)[0] - function(point - change)[0]) / (2 * step)
    np.testing.assert_allclose(function(point)[1], numeric, rtol=1e-3, atol=1e-4 * np.abs(numeric).max())


@pytest.mark.parametrize("true", [(1.2, -0.7), (0.5, 0.3, -0.4)])
def test_known_ar_coefficients_are_recovered(true):
    frames = list(np.random.default_rng(0).normal(size=(len(true), 20)))
    for _ in range(9):
        frames.append(sum(a * frames[-lag] for lag, a in enumerate(true, 1)))
    np.testing.assert_allclose(np.transpose(autoregression(frames, len(true), 1e-12)), [true] * 20, atol=1e-5)


def test_equation_7_as_printed_and_constant_pixels():
    values = np.random.default_rng(1).normal(size=5)
    phi, u = np.array([values[:3], values[1:4]]), values[2:]
    np.testing.assert_allclose(
        autoregression(list(values), 2, 0.3), (u @ phi.T @ np.linalg.inv(phi @ phi.T + 0.3 * np.eye(2)))[::-1]
    )
    np.testing.assert_array_equal(autoregression([np.zeros(3)] * 5), 0)
    assert np.array(sliding_window(np.arange(8), closed=True))[:, 0].tolist() == [6, 7, 0, 1, 2]
    assert np.array(sliding_window(np.arange(8), closed=False))[:, 0].tolist() == [2, 1, 0, 1, 2]


@pytest.mark.parametrize("bands", [REGIONS_MM, BANDS_MM])
def test_the_likelihood_gradient_matches_finite_differences(bands):
    random, shape = np.random.default_rng(0), Model.load(region="heart").shape.truncated(0.005)
    contours = np.c_[random.normal([20, 21, 0.1, 1], 0.2, (2, 4)), random.normal(size=(2, len(shape.modes)))]
    evidence = Evidence(
        np.array([500, 400]), *random.uniform(6, 34, (2, 900)), random.normal(size=(900, len(bands))), bands
    )
    assert_gradient(lambda contours: likelihood_energy(shape, contours, evidence), contours)


def test_the_prior_and_alignment_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    present, movement = random.random((6, 4)) < 0.9, random.random((6, 4, 6))
    assert_gradient(
        lambda c: prior_energy(c, present, movement, METHODS["bands"], Cycle(6, 6)), random.normal(size=(6, 4, 6))
    )
    masks, reference = ndimage.gaussian_filter(random.random((2, 90, 90)), (0, 3, 3)), random.random((GRID, GRID))
    assert_gradient(
        lambda poses: alignment_energy(masks, reference, poses), random.normal([45, 44, 0, 1], 0.05, (2, 4)), 1e-7
    )


def test_similar_masks_align_and_one_varying_feature_gives_one_mode():
    def egg(centre, size, angle, aspect=1.4):
        z = ((np.arange(90)[:, None] - centre) * 1j + np.arange(90) - 45) * np.exp(-1j * angle) / size
        return (np.hypot(z.real / aspect, z.imag * (1 + 0.2 * z.real.clip(-2, 2))) < 1)[None]

    distances = aligned_distances([egg(40, 14, 0), egg(50, 20, 1.1), egg(45, 17, 3.9)])
    assert min(dice(distances[0] < 0, other < 0) for other in distances) > 0.97
    model = ShapeModel.of(aligned_distances([egg(45, 18, 0, aspect) for aspect in np.linspace(1.1, 1.7, 9)]))
    assert len(model.truncated(0.05).modes) == 1
    assert mode_count(np.array([10, 9, 8, 0.1, 0.1]), 0.01) == 3


def test_regions_that_differ_only_in_dynamics_need_the_ar_terms():
    def phantom(centre, radius, seed):
        """Both regions have the same mean and amplitude in every window of five frames, at two frequencies."""
        disc = np.hypot(*(np.indices((70, 70)) - np.reshape(centre, (2, 1, 1)))) < radius
        phase = np.random.default_rng(seed).uniform(0, 7, disc.shape)
        waves = np.sin(np.arange(10)[:, None, None] * 2 * np.pi / 5 * np.where(disc, 1, 2) + phase)
        cine = Cine(100 + 30 * waves[:, None], Geometry.from_spacing(8, 2, 2))
        return cine, np.broadcast_to(disc, cine.voxels.shape).astype(np.uint8)

    model = train([Subject("", *phantom((35, 35), radius, radius)) for radius in (12, 15)], "lv")
    (cine, truth), start = phantom((37, 33), 14, 0), phantom((32, 37), 11, 0)[1]

    def score(**changes):
        settings = replace(METHODS["published"], **changes)
        return dice(inside(segment(cine, settings, model=model, start=replace(cine, voxels=start))), truth > 0)

    # With no evidence at all, the coarse descent would lose the contour altogether.
    assert score() > 0.95 > 0.8 > score(dynamics=False, coarse_descent=False)


def test_a_stack_that_misses_the_base_is_flagged(sample):
    for kept, codes in ((slice(None), []), (slice(7), ["base"])):
        cine = replace(sample[0], voxels=sample[0].voxels[::2, kept], times_ms=None)
        assert [warning.code for warning in measure(segment(cine)).warnings] == codes


def test_a_small_heart_is_followed_as_well_as_a_large_one(sample):
    cine, truth = alterations.scaled(replace(sample[0], voxels=sample[0].voxels[::2]), sample[1].voxels[::2], 0.3)
    assert dice(segment(cine).labels.voxels > 0, inside_epicardium(truth)) > 0.92


@pytest.mark.parametrize("method", ["learned", "bands"])
@pytest.mark.parametrize("region", ["lv", "heart"])
def test_automatic(sample, method, region):
    truth = inside_epicardium(sample[1].voxels) if region == "lv" else sample[1].voxels > 0
    found = inside(segment(sample[0], METHODS[method], model=Model.load(region=region)))
    assert dice(found, truth) > 0.92
    assert not found[:, -1].any()


def test_from_a_point_and_from_a_rough_segmentation(sample):
    cine, truth = (
        replace(sample[0], voxels=sample[0].voxels[::2], times_ms=None),
        inside_epicardium(sample[1].voxels[::2]),
    )
    for method in ("learned", "bands"):
        assert dice(inside(segment(cine, METHODS[method], start=(72, 104))), truth) > 0.92
    rough = np.roll(truth, (6, -5), (2, 3))
    assert dice(inside(segment(cine, start=replace(cine, voxels=rough))), truth) > 0.94 > 0.8 > dice(rough, truth)


@pytest.mark.parametrize("drawn", [[0], [3, 12]])
def test_draw_a_frame_of_a_single_slice_and_get_the_cycle(sample, drawn):
    cine, truth = replace(sample[0], voxels=sample[0].voxels[:, 6:7]), inside_epicardium(sample[1].voxels[:, 6:7])
    drawing = truth * np.isin(range(20), drawn)[:, None, None, None]
    drawing[drawn[0], 0, 76, 100] = False
    found = inside(follow(cine, replace(cine, voxels=drawing)))
    np.testing.assert_array_equal(found[drawn], drawing[drawn])
    assert min(map(dice, found, truth)) > 0.96 > dice(truth[0], truth[7])


def test_refusals(sample, tmp_path):
    from atlas_em.atlas.model import SHIPPED_ATLAS

    cine = sample[0]
    short = replace(cine, voxels=cine.voxels[:4], times_ms=None)
    with pytest.raises(CineError, match="at least 5 frames"):
        segment(short)
    assert inside(segment(short, replace(METHODS["bands"], dynamics=False))).any()
    with pytest.raises(CineError, match="empty"):
        follow(cine, replace(cine, voxels=cine.voxels * 0))
    with pytest.raises(CineError, match="wrong kind: atlas"):
        Model.load(SHIPPED_ATLAS)
    Model.load(region="heart").save(tmp_path / "heart.npz")
    with pytest.raises(CineError, match="for the region heart"):
        Model.load(tmp_path / "heart.npz", "lv")
    with pytest.raises(CineError, match="outside"):
        segment(cine, start=(500, 20))
    heartless = alterations.heartless(replace(cine, voxels=cine.voxels[:5], times_ms=None), sample[1].voxels)
    with pytest.raises(CineError, match="No heart was found near the start"):
        segment(heartless["noise"], start=replace(heartless["noise"], voxels=sample[1].voxels[:5]))
    for settings in METHODS.values():
        for name in ("blank", "noise", "beside 1"):
            with pytest.raises(CineError, match="No heart"):
                segment(heartless[name], settings)


@pytest.mark.parametrize(("method", "floor"), [("learned", 0.955), ("bands", 0.947)])
def test_sunnybrook(real, method, floor):
    """The floor of `bands` lies above the score of its start. `learned` does not improve on its own."""
    assert (
        np.mean([contoured_dice(inside(segment(s.cine, METHODS[method])), s.epi) for s in real.sunnybrook()]) >= floor
    )


@pytest.mark.parametrize("method", ["learned", "bands"])
def test_the_basal_slice_leaves_once_in_systole_if_at_all(real, method):
    cine, ventricles = real.siemens(), real.results()["siemens"].labels.voxels
    found = inside(segment(cine, METHODS[method]))
    present = found.any((2, 3))
    assert (present != np.roll(present, 1, 0)).sum(0).max() <= 2
    assert not (~present & np.roll(present, 1, 0) & np.roll(present, -1, 0)).any()
    assert abs(found.sum((1, 2, 3)).argmin() - (ventricles == 1).sum((1, 2, 3)).argmin()) <= 1
    if method == "learned":
        np.testing.assert_array_equal(present, inside_epicardium(ventricles).any((2, 3)))


def test_redrawing_one_slice_on_a_further_frame_leaves_the_others_followed(sample):
    cine, truth = (replace(part, voxels=part.voxels[:, 4:7]) for part in sample)
    drawing = np.zeros(truth.voxels.shape, np.uint8)
    drawing[0], drawing[7, 1] = inside_epicardium(truth.voxels[0]), inside_epicardium(truth.voxels[7, 1])
    found = inside(follow(cine, replace(truth, voxels=drawing)))
    assert dice(found[7], inside_epicardium(truth.voxels[7])) > 0.95
    with pytest.raises(CineError, match="RV alone"):
        follow(cine, truth, structure="rv")


def test_a_black_blood_scan_is_fitted_from_the_ventricles_labels(sample):
    cine, truth = (replace(part, voxels=part.voxels[:, 4:7]) for part in sample)
    found = segment(replace(cine, voxels=cine.voxels.max() - cine.voxels), METHODS["bands"], start=truth)
    assert dice(inside(found), inside_epicardium(truth.voxels)) > 0.95
