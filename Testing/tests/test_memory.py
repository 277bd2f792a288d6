"""What the tests remember cannot be told from what they would have worked out."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.errors import CineError, no_heart
from cardiac_cine.progress import silent
from cardiac_cine.structures import VENTRICLES
from support.memory import remembering

CINE = Cine(np.arange(24).reshape(2, 3, 2, 2), Geometry.from_spacing(8, 1, 1))


@pytest.fixture
def step():
    """A remembered step, and the list of its runs."""
    runs = []

    def label(cine, model=None, progress=silent):
        runs.append(cine)
        progress(1, "Labelled")
        if not cine.voxels.any():
            raise no_heart()
        return replace(cine, voxels=cine.voxels % 4, label_set=VENTRICLES), cine

    return remembering(label), runs


def test_equal_arguments_share_a_run_and_each_caller_owns_its_answer(step):
    (label, runs), seen = step, []
    for _ in range(3):
        cine = replace(CINE, voxels=CINE.voxels.copy(), source=object())
        labels, image = label(cine, progress=lambda *report: seen.append(report))
        np.testing.assert_array_equal(labels.voxels, CINE.voxels % 4)
        assert (image is cine, labels.source is cine.source, labels.label_set is VENTRICLES) == (True, True, True)
        labels.voxels[:] = 0
    assert (len(runs), seen) == (1, [(1, "Labelled")] * 3)


def test_any_difference_in_the_arguments_gives_a_new_run(step, tmp_path):
    label, runs = step
    others = (CINE.voxels + 1, CINE.voxels[..., ::-1], CINE.voxels.swapaxes(2, 3), CINE.voxels.reshape(3, 2, 2, 2))
    cines = [CINE, *(replace(CINE, voxels=voxels) for voxels in others)]
    cines += [replace(CINE, geometry=Geometry.from_spacing(8, 1, 2)), replace(CINE, cycle_ms=900)]
    for content in ("one model", "another"):
        (tmp_path / "model").write_text(content)
        for cine in cines:
            label(cine, tmp_path / "model")
    assert len(runs) == 2 * len(cines)


def test_a_refusal_is_remembered_and_a_callers_own_error_is_not(step):
    def cancel(fraction, name):
        raise CineError("Cancelled.")

    (label, runs), blank = step, replace(CINE, voxels=0 * CINE.voxels)
    for progress, cause in ((cancel, "Cancelled"), (silent, "No heart")) * 2:
        with pytest.raises(CineError, match=cause):
            label(blank, progress=progress)
    assert len(runs) == 2


def test_a_test_that_may_patch_the_product_remembers_nothing(step, monkeypatch):
    label, runs = step
    label(CINE), label(CINE)
    assert len(runs) == 2
