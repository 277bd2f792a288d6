"""The mesh that all hearts share.

Each surface is a cup of rings, from the rim of its valves to a pole at the apex, and is closed by a cap. In the
template's own space, x points from the LV's axis to the septum, y to the anterior wall, and z to the base. A ring
starts on x and turns towards y. So it starts in the middle of the LV's septum, or of the RV's free wall.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cardiac_cine.cine import Array

LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM = SURFACES = ("lv_endocardium", "lv_epicardium", "rv_endocardium")
AROUND, _LV_RINGS, _RV_RINGS, CAP_RINGS = 48, 20, 18, 3
"""Vertices lie about 4 mm apart in an adult."""
TURNS = (np.arange(AROUND) + 0.5) / AROUND
"""Each vertex's place on its ring. None lies on the border of two AHA segments."""
APEX_SEGMENT = 17
_LEVEL_STARTS = (6, 12, 18)
"""The first rings of the LV's middle and apical third, and of the apex beyond its cavity."""


@dataclass(frozen=True, eq=False)
class Surface:
    """One closed surface.

    Attributes
    ----------
    triangles
        (triangle, 3) indices into the heart's vertices, anticlockwise as seen from outside.
    is_cap
        (triangle,) True for those that close the valves' opening, and are no tissue. The LV's opening holds the mitral
        and the aortic valve, and both of its surfaces have the same cap. The RV's holds the tricuspid and pulmonary.
    rings
        (ring + 1, `AROUND`) its vertices from the rim to the apex. The last ring is the pole, repeated.
    cap_rings
        (ring + 1, `AROUND`) those of its cap, from the rim of the cavity inwards. The last ring has no area.
    quads, is_cap_quad
        (quad, 4) the triangles in pairs, and which are of the cap. At a pole, two corners are the same vertex.
    """

    triangles: Array
    is_cap: Array
    rings: Array
    cap_rings: Array
    quads: Array
    is_cap_quad: Array

    def volume_ml(self, vertices: Array) -> Array:
        """Give the (...) volumes that it encloses, from the heart's (..., vertex, 3) vertices in mm."""
        first, second, third = (vertices.take(corner, -2) for corner in self.triangles.T)
        return np.einsum("...ti,...ti->...", first, np.cross(second - first, third - first)) / 6000


@dataclass(frozen=True, eq=False)
class Topology:
    """The three surfaces, over one list of vertices.

    The septum is the part of the LV's wall against which the RV lies. The RV has its own vertices there, as its
    cavity slides over the septum when the trabeculae pack together.

    Attributes
    ----------
    surfaces
        By the names in `SURFACES`. The LV's epicardium holds both wall and cavity, so the wall's volume is the
        difference between the two.
    wall_cells
        (cell, 6) wedges that fill the LV's wall: a triangle of the endocardium, anticlockwise as seen from the
        epicardium, and then the partners of its corners.
    segments
        (vertex,) the AHA segment, 1 to 17, of each vertex of the LV's wall; 0 for the RV and the caps.
    partners
        (vertex,) the vertex across the LV's wall, from either side; -1 for the RV and the caps.
    reflection
        (vertex,) the vertex that takes each one's place when anterior and inferior are exchanged.
    """

    surfaces: Mapping[str, Surface]
    wall_cells: Array
    segments: Array
    partners: Array
    reflection: Array

    @property
    def vertex_count(self) -> int:
        """The number of vertices of the whole heart."""
        return len(self.segments)

    def mirrored(self) -> "Topology":
        """Give the topology of a heart that lies as the mirror image. Only its segments differ."""
        return replace(self, segments=self.segments[self.reflection])


@cache
def topology() -> Topology:
    """Build the mesh."""
    endocardium = cup(0, _LV_RINGS)
    epicardium = cup(endocardium.max() + 1, _LV_RINGS)
    left_cap = _cap(endocardium[0], epicardium.max() + 1, np.zeros(AROUND, int))
    right = cup(left_cap.max() + 1, _RV_RINGS)
    right_cap = _cap(right[0], right.max() + 1, _midline_places())
    surfaces = {
        LV_ENDOCARDIUM: _surface(endocardium, left_cap),
        LV_EPICARDIUM: _surface(epicardium, left_cap),
        RV_ENDOCARDIUM: _surface(right, right_cap),
    }
    count = right_cap.max() + 1
    segments, partners, reflection = np.zeros(count, int), np.full(count, -1), np.zeros(count, int)
    segments[endocardium] = segments[epicardium] = _aha_segments()
    partners[endocardium], partners[epicardium] = epicardium, endocardium
    for rings in (endocardium, epicardium, left_cap, right, right_cap):
        reflection[rings] = rings[:, ::-1]
    inner = surfaces[LV_ENDOCARDIUM].triangles[~surfaces[LV_ENDOCARDIUM].is_cap]
    return Topology(surfaces, np.c_[inner, partners[inner]], segments, partners, reflection)


def _midline_places() -> Array:
    """Give, for each place on the RV's rim, the (`AROUND`,) point of its cap's midline that it leads to.

    The points are counted from the inferior end. Facing places share one, and so do the four round each end.
    """
    from_inferior = (np.arange(AROUND) + AROUND // 4) % AROUND
    return np.minimum(from_inferior, AROUND - 1 - from_inferior).clip(1, AROUND // 2 - 2) - 1


def cup(first: int, rings: int, around: int = AROUND) -> Array:
    """Give the (ring + 1, around) indices of a cup's points, from `first` on. The last ring is the pole, repeated."""
    return first + np.arange((rings + 1) * around).clip(max=rings * around).reshape(-1, around)


def _cap(rim: Array, first: int, innermost: Array) -> Array:
    between = first + np.arange((CAP_RINGS - 1) * AROUND).reshape(-1, AROUND)
    return np.vstack([rim, between, between.max() + 1 + innermost])


def _surface(rings: Array, cap_rings: Array) -> Surface:
    """Join the rings from the middle of the cap to the apex. The epicardium's rim is joined to the cavity's."""
    shares_rim = rings[0, 0] == cap_rings[0, 0]
    rows = np.vstack([cap_rings[::-1], rings[int(shares_rim) :]])
    ahead = np.roll(rows, -1, 1)
    quads = np.stack([rows[:-1], rows[1:], ahead[1:], ahead[:-1]], -1)
    # The two halves are cut along opposite diagonals, so that the mesh is all but its own mirror image.
    quads[:, AROUND // 2 :] = np.roll(quads[:, AROUND // 2 :], 1, -1)
    quads = quads.reshape(-1, 4)
    is_cap = np.arange(len(quads)) < CAP_RINGS * AROUND
    triangles = quads[:, [[0, 1, 2], [0, 2, 3]]]
    has_area = (triangles != np.roll(triangles, 1, -1)).all(-1)
    return Surface(triangles[has_area], np.c_[is_cap, is_cap][has_area], rings, cap_rings, quads, is_cap)


def _aha_segments() -> Array:
    """Give the (ring + 1, `AROUND`) segments. Their numbers rise from the anterior wall, by way of the septum."""
    level = np.searchsorted(_LEVEL_STARTS, np.arange(_LV_RINGS + 1), "right")[:, None]
    degrees = 360 * TURNS
    sixths, quarters = ((120 - degrees) % 360 // 60).astype(int), ((135 - degrees) % 360 // 90).astype(int)
    return np.select([level < 2, level == 2], [6 * level + sixths + 1, 13 + quarters], APEX_SEGMENT)
