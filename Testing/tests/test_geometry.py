"""Properties of windows, interpolation, motion, outlines and registration."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from atlas_em.atlas.model import Atlas
from atlas_em.atlas.placing import fit_by_moments
from atlas_em.atlas.registration import register
from atlas_em.contour_regression.outline import polar_distances, rv_angle, trace
from atlas_em.postprocess.topology import one_solid_part
from cardiac_cine.imaging.interpolation import Bilinear
from cardiac_cine.imaging.masks import bounding_box, dice, grown, largest_class
from cardiac_cine.imaging.window import Window
from cardiac_cine.labels.cropped import Cropped, shared_box
from cardiac_cine.measuring.images import is_blank

SEEDS = pytest.mark.parametrize("seed", range(15))


@SEEDS
def test_a_window_reads_a_ramp_where_its_matrix_says_and_restores_it(seed):
    random = np.random.default_rng(seed)
    pixel_mm, slope = tuple(random.uniform(0.7, 2.5, 2)), random.normal(size=2)
    image = np.tensordot(slope * pixel_mm, np.indices((260, 280)), 1)
    window = Window(tuple(np.multiply(pixel_mm, 130)), random.uniform(1, 4), (20, 24), random.uniform(0, 7))
    points = np.tensordot(window.to_mm[:2, :2], np.indices(window.shape), 1) + window.to_mm[:2, 2, None, None]
    sampled = window.sample(image, pixel_mm)
    np.testing.assert_allclose(sampled, np.tensordot(slope, points, 1), atol=0.05)
    box = np.s_[129:132, 129:132]
    np.testing.assert_allclose(window.restorer(box, pixel_mm)(sampled), image[box], atol=0.05)


@SEEDS
def test_bilinear_agrees_with_scipy_and_spread_is_its_adjoint(seed):
    random = np.random.default_rng(seed)
    images, index, values = random.random((3, 9, 7)), random.integers(3, size=50), random.random(50)
    rows, columns = random.uniform(-2, 10, (2, 50))
    points = Bilinear(images.shape, index, rows, columns)
    expected = ndimage.map_coordinates(images, [index, rows, columns], order=1, mode="nearest")
    np.testing.assert_allclose(points.read(images), expected, atol=0.003)
    assert (points.spread(values) * images).sum() == pytest.approx(points.read(images) @ values)


@SEEDS
def test_largest_class_agrees_with_brute_force(seed):
    scores = np.random.default_rng(seed).normal(size=(4, 9))
    np.testing.assert_array_equal(largest_class(scores), scores.argmax(0))


@SEEDS
def test_a_stack_of_masks_is_treated_slice_by_slice(seed):
    random = np.random.default_rng(seed)
    fields = np.array([ndimage.gaussian_filter(random.normal(size=(23, 31)), sigma) for sigma in (1, 2, 4, 9, 15)])
    masks = fields > np.quantile(fields, random.uniform(0.3, 0.9), (1, 2), keepdims=True)
    for mask, larger, solid in zip(masks, grown(masks, 2), one_solid_part(masks), strict=True):
        assert np.array_equal(larger, ndimage.binary_dilation(mask, iterations=2))
        parts = ndimage.label(mask)[0]
        areas = np.bincount(parts[mask])
        assert np.array_equal(solid, ndimage.binary_fill_holes((areas == areas.max())[parts]))
    assert np.array_equal(Cropped.of(masks[3:]).whole(), masks[3:])
    one, other = Cropped.of(masks[3]), Cropped.of(masks[4])
    box = shared_box(one, other, 2)
    assert box == bounding_box(masks[3:], 2)
    again = Cropped.in_box(one.within(box), box, one.shape)
    assert np.array_equal(again.whole(), masks[3])
    assert again.part.shape == one.part.shape


@SEEDS
def test_one_odd_pixel_anywhere_makes_an_image_not_blank(seed):
    random, images = np.random.default_rng(seed), np.full((2, 9, 7), 5)
    images[1, random.integers(9), random.integers(7)] = 6
    assert is_blank(images).tolist() == [True, False]


def test_an_outline_draws_the_labels_that_it_was_traced_from(sample):
    labels, pixel_mm = sample[1].voxels[0, 2:-1], sample[1].geometry.pixel_mm
    outlines = trace(labels, pixel_mm, rv_angle(labels, pixel_mm))
    cavity, wall, heart = polar_distances(outlines, *(np.arange(n) * 1.5 for n in labels.shape[1:]))[1] < 0
    assert min(dice(cavity, labels == 1), dice(wall & ~cavity, labels == 2), dice(heart & ~wall, labels == 3)) > 0.95


def test_registration_gives_the_same_bits_on_any_number_of_threads(sample, request):
    usual = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    request.addfinalizer(lambda: sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(usual))
    image, labels = (cine.voxels[0, :, 30:122:2, 42:138:2] for cine in sample)
    atlas, spacing = Atlas.load(), sample[0].geometry.spacing_mm * [1, 2, 2]
    start = fit_by_moments(atlas.maps[0], labels, spacing)[0]
    matrices = []
    for threads in (1, 4):
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
        matrices.append(register(atlas.template, image, spacing, start, np.ones_like(labels)))
    assert not np.allclose(matrices[0], start)
    np.testing.assert_array_equal(*matrices)
