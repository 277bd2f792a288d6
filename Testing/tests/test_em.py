"""The EM against known parameters, and against the paper's equations written out slowly."""

import math
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage

from atlas_em.em import mrf
from atlas_em.em.classify import EMSettings, classify
from atlas_em.em.intensity import grey_levels
from cardiac_cine.cycle import Cycle


def field(shape, seed=0):
    """A smooth prior, labels drawn from it, and intensities drawn from their Gaussians."""
    random = np.random.default_rng(seed)
    prior = np.exp(9 * ndimage.gaussian_filter(random.standard_normal((4, *shape)), (0, 1, 0, 1.5, 1.5)))
    prior = (prior / prior.sum(0)).astype(np.float32)
    labels = (prior.cumsum(0) < random.random(shape)).sum(0).clip(0, 3)
    return prior, labels, random.normal(np.take([30, 200, 90, 150], labels), np.take([12, 18, 9, 14], labels))


def test_known_gaussians_are_recovered():
    prior, labels, voxels = field((6, 3, 60, 60))
    settings = EMSettings((1, 1, 1, 1), spatial_weight=0, temporal_weight=0, tolerance=1e-5, certainty=2)
    result = classify(voxels, prior, settings, cycle=Cycle(6, 6))
    scale, offset = np.polyfit(result.levels.ravel(), voxels.ravel(), 1)
    assert [scale * m.means[0] + offset for m in result.mixtures] == pytest.approx([30, 200, 90, 150], abs=1)
    assert [scale * m.variances[0] ** 0.5 for m in result.mixtures] == pytest.approx([12, 18, 9, 14], abs=0.7)
    assert (result.labels == labels).mean() > 0.95


@pytest.mark.parametrize(("classes", "tolerance"), [(4, 0.04), (6, 0.08)])
def test_known_interactions_are_recovered_from_a_gibbs_sample(classes, tolerance):
    random = np.random.default_rng(0)
    true = np.hstack(
        [
            (m + m.T) / 2 - strength * np.eye(classes)
            for m, strength in zip(random.normal(0, 0.15, (2, classes, classes)), (0.45, 0.25), strict=True)
        ]
    )
    labels = random.integers(classes, size=(8, 1, 128, 128))
    parity = np.indices(labels.shape).sum(0) % 2

    def around():
        return np.array([np.roll(labels, step, axis).ravel() for axis in (2, 3, 0) for step in (1, -1)])

    for sweep in range(40):
        one_hot = around() == np.arange(classes)[:, None, None]
        energy = true @ np.concatenate([one_hot[:, :4].sum(1), one_hot[:, 4:].sum(1)])
        drawn = (random.gumbel(size=energy.shape) - energy).argmax(0).reshape(labels.shape)
        labels = np.where(parity == sweep % 2, drawn, labels)
    found = mrf.estimate_interactions(labels.ravel(), around()[:4], around()[4:], classes)

    def gauge(matrix):
        """Remove what no probability depends on: a constant in a column, and a bias moved between G and H."""
        matrix = matrix - matrix.mean(0)
        g, h = matrix[:, :classes], matrix[:, classes:]
        return np.hstack([g + h.mean(1, keepdims=True) / 2, h - h.mean(1, keepdims=True)])

    np.testing.assert_allclose(gauge(found), gauge(true), atol=tolerance)


def literal_em(y, atlas, organs, iterations):
    frames, _, rows, columns = y.shape
    voxels, classes = list(np.ndindex(y.shape)), range(4)

    def spatial(t, s, r, c):
        return [
            (t, s, r, max(c - 1, 0)),
            (t, s, r, min(c + 1, columns - 1)),
            (t, s, max(r - 1, 0), c),
            (t, s, min(r + 1, rows - 1), c),
        ]

    def temporal(t, s, r, c):
        return [((t - 1) % frames, s, r, c), ((t + 1) % frames, s, r, c)]

    def equations_2_and_3(weight):
        total = sum(weight(i) for i in voxels)
        mean = sum(y[i] * weight(i) for i in voxels) / total
        return mean, sum(weight(i) * (y[i] - mean) ** 2 for i in voxels) / total

    def parameters(p):
        background = [equations_2_and_3(lambda i, o=o: p[i][0] * (organs[i[1:]] == o)) for o in range(4)]
        return [background] + [[equations_2_and_3(lambda i, k=k: p[i][k])] for k in (1, 2, 3)]

    def highest(level, gaussians):
        return max(math.exp(-((level - m) ** 2) / (2 * v)) / math.sqrt(2 * math.pi * v) for m, v in gaussians)

    def counts(p, i):
        return np.concatenate([sum(p[j] for j in spatial(*i)), sum(p[j] for j in temporal(*i))])

    def equation_7(p):
        hard = {i: np.eye(4)[p[i].argmax()] for i in voxels}
        histogram = Counter((p[i].argmax(), tuple(counts(hard, i))) for i in voxels)
        design, target = [], []
        for gh in {gh for _, gh in histogram}:
            for k, other in combinations(classes, 2):
                if histogram[k, gh] or histogram[other, gh]:
                    f, f_other = histogram[k, gh] + 0.5, histogram[other, gh] + 0.5
                    weight = (1 / f + 1 / f_other) ** -0.5
                    design.append(weight * (np.outer(np.eye(4)[k], gh) - np.outer(np.eye(4)[other], gh)).ravel())
                    target.append(weight * math.log(f_other / f))
        return np.linalg.lstsq(design, target, rcond=1e-8)[0].reshape(4, 8)

    p = {i: atlas[:, *i].astype(float) for i in voxels}
    phi, interactions = parameters({i: p[i] >= 0.5 for i in voxels}), np.zeros((4, 8))
    for _ in range(iterations):
        new, totals = {}, [sum(highest(level, phi[k]) for level in range(256)) for k in classes]
        for i in voxels:
            f = [highest(y[i], phi[k]) / totals[k] for k in classes]
            equation_6 = np.exp(-interactions @ counts(p, i))
            equation_5 = f * atlas[:, *i] * equation_6 / equation_6.sum()
            new[i] = equation_5 / equation_5.sum()
        p = new
        phi, interactions = parameters(p), equation_7(p)
    return np.array([p[i] for i in voxels]).T


def test_the_fast_em_equals_the_literal_equations():
    prior, _, voxels = field((6, 2, 14, 15), seed=3)
    organs = np.indices(voxels.shape[1:]).sum(0) % 4
    settings = EMSettings(iterations=4, tolerance=0, certainty=2)
    fast = classify(voxels, prior, settings, cycle=Cycle(6, 6), background=organs)
    slow = literal_em(grey_levels(voxels).astype(float), prior, organs, 4)
    np.testing.assert_allclose(fast.posterior, slow, atol=2e-3)
    assert np.abs(fast.interactions[:, 4:]).max() > 0.01


def test_leaving_certain_voxels_out_changes_next_to_nothing(sample):
    cine, truth = (part.voxels[:, 3:7, 45:110, 55:135] for part in sample)
    prior = ndimage.gaussian_filter((truth == np.arange(4).reshape(4, 1, 1, 1, 1)).astype(np.float32), 1.2, axes=(3, 4))
    settings = EMSettings(
        (4, 3, 2, 2), best_subclass=False, likelihood_power=0.3, spatial_weight=0.2, temporal_weight=0.2, iterations=4
    )
    shell, everything = (classify(cine, prior, replace(settings, certainty=c), cycle=Cycle(20, 20)) for c in (0.995, 2))
    assert len(shell.free) < 0.5 * len(everything.free)
    assert (shell.labels == everything.labels).mean() > 0.998


def test_a_pair_has_no_temporal_term():
    prior, _, voxels = field((2, 2, 30, 30))
    interactions = classify(voxels, prior, EMSettings(iterations=3), cycle=Cycle(2, 2)).interactions
    assert np.abs(interactions[:, 4:]).max() < 1e-9 < np.abs(interactions[:, :4]).max()
