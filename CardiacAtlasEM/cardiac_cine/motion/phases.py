"""What the images alone say of each frame's place in the heartbeat."""

import numpy as np

from cardiac_cine.cine import FEWEST_CYCLE_FRAMES, Array

_STRIDE = 4
"""Frames are compared on every fourth row and column."""
_ISOLATION_COST = 3
"""How many times its distance from its nearer neighbour in time counts against a frame."""


def distant_frames(voxels: Array) -> list[int]:
    """Give the two frames of a cine's voxels that differ most, which lie near ED and ES; or the only frame."""
    coarse = voxels[:, :, ::_STRIDE, ::_STRIDE].reshape(len(voxels), -1).astype(np.float32)
    coarse -= np.median(coarse, axis=0)
    products = coarse @ coarse.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    if len(voxels) >= FEWEST_CYCLE_FRAMES:  # a frame unlike both its neighbours is corrupt, not extreme
        to_next = np.roll(distances, -1, 1).diagonal()
        isolation = np.minimum(to_next, np.roll(to_next, 1))
        distances = distances - _ISOLATION_COST * np.add.outer(isolation, isolation)
        np.fill_diagonal(distances, -np.inf)
    return sorted({int(frame) for frame in np.unravel_index(distances.argmax(), distances.shape)})
