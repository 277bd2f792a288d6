"""The directions along a surface of rings, and across it."""

import numpy as np

from cardiac_cine.cine import Array


def normalised(vectors: Array) -> Array:
    """Give (..., 3) vectors of the same directions and the length 1. A vector of no length stays 0."""
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None].clip(1e-9)


def ring_tangents(rings: Array) -> tuple[Array, Array]:
    """Give the steps from each of (..., ring, around, 3) vertices to the next: towards the apex, and along its ring."""
    return np.gradient(rings, axis=-3), (np.roll(rings, -1, -2) - np.roll(rings, 1, -2)) / 2


def ring_normals(rings: Array) -> Array:
    """Give the outward unit normals of one surface's (..., ring, around, 3) vertices."""
    normals = np.cross(*ring_tangents(rings))
    normals[..., -1, :, :] = normals[..., -2, :, :].mean(-2, keepdims=True)  # the pole has no tangents of its own
    return normalised(normals)
