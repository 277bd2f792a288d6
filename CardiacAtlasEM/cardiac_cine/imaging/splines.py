"""Uniform cubic B-splines, of which the tracker's lattices and the fitted heart's surfaces are made."""

import numpy as np

from cardiac_cine.cine import Array


def cubic_weights(places: Array, knots: Array, *, is_ring: bool) -> Array:
    """Give the (point, knot) weights of the splines at (point,) places. The (knot,) knots lie 1 apart."""
    offsets, count = places[:, None] - knots, len(knots)
    distances = np.abs((offsets + count / 2) % count - count / 2 if is_ring else offsets)
    return ((2 - distances).clip(0) ** 3 - 4 * (1 - distances).clip(0) ** 3) / 6
