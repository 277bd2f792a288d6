"""Volumes whose axes are not what they claim are refused, and sound ones never."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac_cine.errors import CineError
from cardiac_cine.reading.checks import checked


def with_sizes_exchanged(voxels):
    """The images in their stored order, under a header that has the numbers of slices and frames the wrong way."""
    return voxels.swapaxes(0, 1).reshape(voxels.shape).swapaxes(0, 1)


MIX_UPS = {
    "time as slices": (lambda v: v[None, :, v.shape[1] // 2], "time is stored where depth belongs"),
    "slices as time": (lambda v: v[0, :, None], "step through the slices"),
    "swapped": (lambda v: v.swapaxes(0, 1), "swapped"),
    "read by frame": (lambda v: v.swapaxes(0, 1).reshape(v.shape), "swapped|scrambled"),
    "read by slice": (lambda v: v.reshape(v.swapaxes(0, 1).shape).swapaxes(0, 1), "swapped|scrambled"),
    "stack after stack": (lambda v: v.reshape(1, -1, *v.shape[2:]), "one after another"),
    "film after film": (lambda v: v.swapaxes(0, 1).reshape(1, -1, *v.shape[2:]), "one after another"),
    "all as frames": (lambda v: v.swapaxes(0, 1).reshape(-1, 1, *v.shape[2:]), "one after another"),
    "frames shuffled": (lambda v: v[np.random.default_rng(0).permutation(len(v))], "not in the order of time"),
    "systole as slices": (lambda v: v[None, :9, v.shape[1] // 2], "time is stored where depth belongs"),
    "sizes exchanged": (lambda v: with_sizes_exchanged(v[:, :: v.shape[1] // 5]), "scrambled|swapped"),
    "two frames by slice": (lambda v: v[[0, 7]].reshape(-1, 2, *v.shape[2:]).swapaxes(0, 1), "scrambled"),
    "axes reversed": (lambda v: v.T, "axes are in the wrong order"),
    "time first": (lambda v: v.transpose(1, 2, 3, 0), "axes are in the wrong order"),
}


def sound_forms(voxels):
    middle = voxels.shape[1] // 2
    yield from (voxels, voxels[:1], voxels[-1:], voxels[[0, len(voxels) // 3]], voxels[:, middle - 1 : middle + 2])
    yield from (voxels[:, middle : middle + 1], np.concatenate([voxels, voxels]), voxels.max() - voxels)
    rows, columns = np.unravel_index(voxels.std(axis=0).mean(axis=0).argmax(), voxels.shape[2:])
    cropped = voxels[:, middle : middle + 1, max(rows - 32, 0) : rows + 32, max(columns - 32, 0) : columns + 32]
    yield from (cropped[:8], np.concatenate([cropped] * 3), np.concatenate([cropped[::3]] * 3))


def assert_refused(cine, name):
    mix_up, cause = MIX_UPS[name]
    with pytest.raises(CineError, match=cause):
        checked(replace(cine, voxels=mix_up(cine.voxels), times_ms=None, source=None))


def assert_accepted(cine):
    for voxels in sound_forms(cine.voxels):
        assert checked(replace(cine, voxels=voxels, times_ms=None, source=None)).warnings == ()


@pytest.mark.parametrize("name", MIX_UPS)
@pytest.mark.parametrize("seed", range(3))
def test_mix_ups_are_refused_at_any_turn_gain_and_start(sample, name, seed):
    random = np.random.default_rng(seed)
    voxels = np.rot90(np.roll(sample[0].voxels, random.integers(20), 0), seed, (2, 3))
    voxels = voxels[:, :: random.choice([-1, 1])] * np.float32(random.uniform(0.01, 9)) - random.integers(100)
    assert_refused(replace(sample[0], voxels=voxels), name)


def test_the_sample_and_any_labels_are_accepted(sample):
    assert_accepted(sample[0])
    assert checked(replace(sample[1], voxels=sample[1].voxels[None, :, 5], times_ms=None)).warnings == ()


def as_text(count):
    return sorted(range(count), key=lambda index: str(index + 1))


@pytest.mark.parametrize(
    ("order", "code"),
    [
        (np.s_[:, np.arange(11) * 4 % 11], "slice_order"),
        (np.s_[:, np.r_[0:11:2, 1:11:2]], "slice_order"),
        (np.s_[:, as_text(11)], "slice_order"),
        (as_text(20), "frame_order"),
    ],
)
def test_images_out_of_order_are_warned_of_once(sample, order, code):
    disordered = replace(sample[0], voxels=sample[0].voxels[order])
    assert [warning.code for warning in checked(checked(disordered)).warnings] == [code]


def test_real_studies(real):
    for cine in real.cycles().values():
        assert_accepted(cine)
        for name in MIX_UPS:
            assert_refused(cine, name)
        with pytest.raises(CineError, match="one after another"):  # ED and ES in one volume
            checked(replace(cine, voxels=np.concatenate(cine.voxels[[0, 7]])[None], times_ms=None))
    for subject in real.validation():
        assert_accepted(subject.cine)
    for series in ("14001", "17001"):
        assert checked(replace(real.siemens(series), source=None)).warnings == ()
