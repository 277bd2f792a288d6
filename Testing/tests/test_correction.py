import numpy as np
import pytest

from atlas_em.correction.end_slice import set_end_slice
from atlas_em.correction.propagation import propagate_edits
from atlas_em.pipeline import segment
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.ventricles import inside_epicardium
from support.planting import KINDS, corrected


@pytest.mark.parametrize("kind", KINDS)
def test_mending_one_frame_mends_its_neighbours(sample, kind):
    left, harm = corrected(sample[0], sample[1].voxels, kind, 2)
    assert left < 0.35
    assert harm < 0.1


def test_on_real_cycles(real):
    cines = [real.sunnybrook()[0].cine, real.siemens()]
    left, harm = np.mean([corrected(c, segment(c).labels.voxels, kind, 4) for c in cines for kind in KINDS], 0)
    assert left < 0.4
    assert harm < 0.1


def test_nothing_to_carry(sample):
    with pytest.raises(CineError, match="Nothing has been edited"):
        propagate_edits(sample[0], sample[1].voxels, sample[1].voxels)


def test_setting_the_base_clears_and_fills_the_frames_like_this_one(sample):
    cine, truth = sample[0], sample[1].voxels
    lowered = set_end_slice(cine, truth, 7, 7, "base")
    assert not inside_epicardium(lowered[6:9, 8:]).any()
    np.testing.assert_array_equal(lowered[0], truth[0])
    np.testing.assert_array_equal(lowered == 3, truth == 3)
    restored = set_end_slice(cine, lowered, 7, 8, "base")
    assert min(dice(restored[6:9, 8] == value, truth[6:9, 8] == value) for value in (1, 2)) > 0.93
    assert not (set_end_slice(cine, truth, 0, 5, "apex", "rv")[:, :5] == 3).any()
    with pytest.raises(CineError, match="other end"):
        set_end_slice(cine, truth, 7, 0, "base")
