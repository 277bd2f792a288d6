"""The three methods, on the sample and on real studies."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from atlas_em.pipeline import segment
from atlas_em.postprocess.topology import valid_anatomy
from atlas_em.settings import METHODS
from cardiac_cine.errors import CineError
from cardiac_cine.labels.ventricles import inside_epicardium
from support import alterations
from support.cines import ed_and_es
from support.real_data import class_dice, contoured_dice

EVERY_METHOD = pytest.mark.parametrize("method", METHODS)


@cache
def unaltered(subject, method):
    return run(subject.cine, method)


def run(cine, method="learned", **changes):
    return segment(cine, replace(METHODS[method], **changes)).labels.voxels


@pytest.mark.parametrize(("method", "least"), [("learned", 0.86), ("atlas", 0.82), ("published", 0.4)])
def test_the_sample_from_any_first_frame_and_as_a_single_frame(sample, method, least):
    cine, truth = sample[0], sample[1].voxels
    for frames in (np.roll(np.arange(0, 20, 2), 4), [0]):
        found = run(replace(cine, voxels=cine.voxels[frames], times_ms=None), method)
        assert class_dice(found, truth[frames]).mean(0).min() > least


@EVERY_METHOD
def test_no_heart_no_labels(sample, method):
    for cine in alterations.heartless(*ed_and_es(sample)).values():
        with pytest.raises(CineError, match="No heart"):
            run(cine, method)
    with pytest.raises(CineError, match="long-axis"):
        run(replace(sample[0], voxels=sample[0].voxels[:, 4:5]), method)


def test_without_onnxruntime_the_refusal_names_atlas(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr("atlas_em.network.session._kept", {})
    with pytest.raises(CineError, match=r"onnxruntime.*`atlas`"):
        run(ed_and_es(sample)[0])
    assert run(ed_and_es(sample)[0], "atlas").any()


@pytest.mark.parametrize("method", ["learned", "atlas"])
def test_papillary_muscles_go_where_the_setting_says(sample, method):
    cine, truth = ed_and_es(sample)
    muscles = ndimage.binary_erosion(truth == 1, axes=(2, 3), iterations=2) & (cine.voxels < 130)
    usual, apart = run(cine, method), run(cine, method, papillary="myocardium")
    assert (usual[muscles] == 1).mean() > 0.9
    assert (apart[muscles] == 2).mean() > 0.9
    assert (apart == 1).sum() > 0.85 * (usual == 1).sum()


@pytest.mark.parametrize("kind", ["noise", "blank"])
def test_a_corrupt_frame_follows_its_neighbours(sample, kind):
    result = segment(alterations.corrupted(sample[0], 13, kind))
    assert class_dice(result.labels.voxels, sample[1].voxels)[13].min() > 0.85
    assert [(warning.code, warning.frame) for warning in result.warnings] == [("corrupt_frame", 13)]


def test_anatomy_is_made_valid(sample):
    truth = sample[1].voxels[:1]
    spoiled = truth.copy()
    spoiled[0, 5, 74:78, 98:102] = 0  # a hole in the cavity
    spoiled[0, 5, 5:9, 5:9], spoiled[0, 6, 140:150, 5:20] = 1, 3  # strays
    spoiled[0, 6, 74:78, 100:][truth[0, 6, 74:78, 100:] == 2] = 0  # a cut through the wall
    cleaned = valid_anatomy(spoiled)
    np.testing.assert_array_equal(cleaned[0, 5], truth[0, 5])
    assert not cleaned[0, 6, 140:].any()
    assert inside_epicardium(cleaned[0, 6])[ndimage.binary_dilation(cleaned[0, 6] == 1)].all()
    spoiled[0, 4] = 0  # a lost slice must not take the apex with it
    assert valid_anatomy(spoiled)[0, 3].any()


@pytest.mark.afresh
def test_progress_rises_and_can_cancel(sample):
    seen = []
    segment(ed_and_es(sample)[0], progress=lambda fraction, step: seen.append(fraction))
    assert seen == sorted(seen)
    assert seen[-1] == 1
    with pytest.raises(ZeroDivisionError):
        segment(sample[0], progress=lambda fraction, step: 1 / (fraction < 0.3))


@pytest.mark.parametrize(
    ("method", "floors", "worst"),
    [
        ("learned", (0.953, 0.907, 0.915), 0.85),
        ("atlas", (0.935, 0.868, 0.84), 0.8),
    ],
)
def test_acdc_validation(real, method, floors, worst):
    """`published` is slow, so the benchmark `accuracy` scores it here, and the next test on Sunnybrook."""
    scores = np.array([class_dice(unaltered(s, method), s.labels).mean(0) for s in real.validation()])
    assert (scores.mean(0) >= floors).all()
    assert scores.mean(1).min() >= worst


@pytest.mark.parametrize(("method", "floor"), [("learned", 0.92), ("atlas", 0.9), ("published", 0.78)])
def test_sunnybrook(real, method, floor):
    studies = real.sunnybrook()[:: 2 if method == "published" else 1]
    assert np.mean([contoured_dice(run(s.cine, method) == 1, s.endo) for s in studies]) >= floor


@pytest.mark.parametrize(
    ("method", "alter"),
    [
        ("learned", alterations.inverted),
        ("learned", alterations.saturated),
        ("learned", alterations.enhanced_wall),
        ("learned", lambda *s: alterations.small_heart(*s, 0.5)),
        ("atlas", alterations.inverted),
        ("published", alterations.inverted),
        *((method, lambda *s: alterations.reoriented(*s, 1, True, True)) for method in METHODS),
        *(
            ("learned", alter)
            for alter in (alterations.tight, alterations.near_edge, alterations.large_field, alterations.bright_fat)
        ),
        *(("learned", lambda *s, mm=mm: alterations.resampled(*s, mm)) for mm in (0.7, 2.5)),
        *(("learned", lambda *s, mm=mm: alterations.respaced(*s, mm)) for mm in (5, 18)),
    ],
)
def test_altered_real_studies_score_as_the_originals(real, method, alter):
    changes = []
    for subject in real.validation()[::5]:
        cine, labels = alter(subject.cine, subject.labels)
        changes.append(
            class_dice(run(cine, method), labels).mean() - class_dice(unaltered(subject, method), subject.labels).mean()
        )
    assert np.mean(changes) > -0.03


def test_neither_the_hearts_size_nor_atrial_slices_matter(real):
    changes = []
    for number, subject in enumerate(real.validation()[::3]):
        usual = unaltered(subject, "learned")
        for factor in (0.3, 1.4):
            assert class_dice(run(alterations.scaled(subject.cine, subject.labels, factor)[0]), usual).min() > 0.995
        longer = run(
            alterations.with_atria(subject.cine, subject.labels, real.atrial_donors()[number % 3], 1 + number % 4)[0]
        )
        changes.append(
            max(np.abs((longer == k).sum((1, 2, 3)) / (usual == k).sum((1, 2, 3)) - 1).max() for k in (1, 2, 3))
        )
    assert np.median(changes) < 0.02


@EVERY_METHOD
def test_real_anatomy_without_a_heart_and_long_axis_stacks_are_refused(real, method):
    subjects = real.validation()[:: 9 if method == "learned" else 20]  # the benchmark `robustness` takes more
    cines = [c for s in subjects for c in alterations.heartless(s.cine, s.labels).values()]
    for series in ("14001", "16001", "17001", "19001"):
        view = real.siemens(series)
        cines.append(replace(view, voxels=view.voxels[::12].repeat(6, 1), times_ms=None))
    for cine in cines:
        with pytest.raises(CineError, match="No heart"):
            run(cine, method)


def test_the_rv_of_atlas_keeps_out_of_the_chest_wall(real):
    model_labelled = real.results()["siemens"].labels.voxels
    assert class_dice(run(real.siemens(), "atlas"), model_labelled)[:, 2].mean() > 0.85
