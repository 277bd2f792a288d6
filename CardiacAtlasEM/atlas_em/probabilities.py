"""Probabilities in one byte each. In floating point, a stack's maps would take more memory than all else in a study."""

import numpy as np

from cardiac_cine.cine import Array

CERTAIN = np.float32(255)
"""The byte that stands for a probability of 1."""


def as_bytes(probabilities: Array) -> Array:
    """Give probabilities from 0 to 1 in 255ths."""
    return rounded(probabilities * CERTAIN)


def rounded(levels: Array) -> Array:
    """Give 255ths as bytes. `levels` is used up."""
    levels += 0.5
    return levels.clip(0, CERTAIN, out=levels).astype(np.uint8)


def certain_in(maps: Array) -> np.float32:
    """Give the value that stands for a probability of 1 in these maps, which are bytes or floats."""
    return CERTAIN if maps.dtype == np.uint8 else np.float32(1)
