"""What several files of tests ask of a cine."""

from dataclasses import replace

import numpy as np


def ed_and_es(sample):
    """Give those two frames of the sample: the cine, and the voxels of its true labels."""
    return replace(sample[0], voxels=sample[0].voxels[[0, 7]], times_ms=None), sample[1].voxels[[0, 7]]


def assert_same(cine, clean):
    np.testing.assert_array_equal(cine.voxels, clean.voxels)
    np.testing.assert_allclose(cine.geometry.ijk_to_lps, clean.geometry.ijk_to_lps, atol=1e-3)


def codes(cine):
    return [warning.code for warning in cine.warnings]
