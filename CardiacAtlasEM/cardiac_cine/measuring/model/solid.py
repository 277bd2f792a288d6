"""Fill the LV's wall with tetrahedra."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.topology import Topology

LAYERS = 3
"""With three, an adult's cells are about as thick as they are wide."""
_OF_A_WEDGE = np.array([[0, 1, 2, 5], [0, 1, 5, 4], [0, 4, 5, 3]])
"""A wedge's corners are three below and three above. Its sides are cut from the lower-numbered corner upwards."""


@dataclass(frozen=True, eq=False)
class Solid:
    """The same cells for every frame of every heart.

    Attributes
    ----------
    inner, outer, depths
        (point,) each point lies `depths` of the way from a vertex of the endocardium to one of the epicardium.
    tetrahedra
        (cell, 4) points. The first three turn anticlockwise as seen from the fourth.
    """

    inner: Array
    outer: Array
    depths: Array
    tetrahedra: Array

    @classmethod
    def of(cls, topology: Topology) -> "Solid":
        """Cut the wall's wedges into layers, and each into three. Neighbours then share whole faces."""
        inner, corners = np.unique(topology.wall_cells[:, :3], return_inverse=True)
        corners = corners.reshape(-1, 3)
        is_reversed = (corners > np.roll(corners, -1, 1)).sum(1) == 2  # sorting these turns them over
        below = np.sort(corners) * (LAYERS + 1) + np.arange(LAYERS)[:, None, None]
        cells = np.concatenate([below, below + 1], -1)[..., _OF_A_WEDGE]
        cells[:, is_reversed] = cells[:, is_reversed][..., [1, 0, 2, 3]]
        inner, depths = inner.repeat(LAYERS + 1), np.tile(np.linspace(0, 1, LAYERS + 1), len(inner))
        return cls(inner, topology.partners[inner], depths, cells.reshape(-1, 4))

    def points(self, vertices: Array) -> Array:
        """Give the (point, 3) points of a heart's (vertex, 3) vertices."""
        return vertices[self.inner] + self.depths[:, None] * (vertices[self.outer] - vertices[self.inner])
