"""Find the place on the heart that each point speaks of.

The places are *sites*: the middle of each quad of the mesh, and the vertices of its rims and poles. Each is a fixed,
weighted mean of control points, so a point's distance from its site along a direction is linear in those.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from cardiac_cine.cine import Array
from cardiac_cine.heart.evidence import Part, Points
from cardiac_cine.heart.spline import spline, weighted
from cardiac_cine.heart.topology import topology

_FACING_MM = 4.0
"""A site whose normal differs from a contour's by a unit vector counts as this much further away. So the two sides of
a thin cavity are told apart."""
_OUTLIER_MM = 2.5
"""A contour's point that lies this far from its surface has half its weight."""
_OUTLIER_DEVIATIONS = 4.0
"""And so has a level that misses by this many of its own deviations."""


@dataclass(frozen=True, eq=False)
class Sites:
    """All the sites.

    Attributes
    ----------
    by_vertex, weights
        Sparse (site, vertex) and (site, control point).
    of_part
        Each part's sites.
    quads
        (quad, 4) the vertices of the first sites.
    inner, outer
        (pair,) sites that face each other across the LV's wall.
    """

    by_vertex: sparse.csr_array
    weights: sparse.csr_array
    of_part: dict[Part, Array]
    quads: Array
    inner: Array
    outer: Array


@dataclass(frozen=True, eq=False)
class Placed:
    """The sites of a heart: their (frame, site, 3) positions, and the quads' (frame, quad) areas and unit normals."""

    positions: Array
    normals: Array
    areas: Array

    @classmethod
    def of(cls, controls: Array) -> "Placed":
        """Place the sites of (frame, control point, 3) control points."""
        return cls.on(spline().vertices(controls))

    @classmethod
    def on(cls, vertices: Array) -> "Placed":
        """Place the sites of (frame, vertex, 3) vertices."""
        vertices = np.ascontiguousarray(vertices, np.float32)
        first, second, third, fourth = (vertices.take(corner, 1) for corner in sites().quads.T)
        normals = np.cross(third - first, fourth - second) / 2
        areas = np.sqrt(np.einsum("fqi,fqi->fq", normals, normals)).clip(1e-9)
        return cls(weighted(sites().by_vertex, vertices), normals / areas[..., None], areas)

    def nearest(self, points: Points, frames: Array) -> Array:
        """Give the (point,) site of each point, on its (point,) frame."""
        found, groups = np.zeros(len(points), int), points.parts * len(self.positions) + frames
        order = np.argsort(groups, kind="stable")
        known = np.concatenate([self.positions[:, : self.normals.shape[1]], _FACING_MM * self.normals], -1)
        wanted = np.c_[points.positions, _FACING_MM * points.directions]
        for chosen in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
            part, frame = Part(points.parts[chosen[0]]), frames[chosen[0]]
            own = sites().of_part[part]
            if part <= Part.RV:
                found[chosen] = own[closest(known[frame].take(own, 0), wanted[chosen])]
            else:  # a level speaks of what lies above or below it
                found[chosen] = own[closest(self.positions[frame, own, :2], wanted[chosen, :2])]
        return found

    def frames_of(self, points: Points) -> Array:
        """Give the (point,) frame that is nearest in time."""
        return np.rint(points.moments).astype(int) % len(self.positions)

    def at(self, moments: Array, found: Array) -> Array:
        """Give the (point, 3) positions of (point,) sites at (point,) moments."""
        before = moments.astype(int)
        first, second = self.positions[before, found], self.positions[(before + 1) % len(self.positions), found]
        return first + (moments % 1)[:, None] * (second - first)

    def distances(self, points: Points) -> Array:
        """Give the (point,) distances of contours' points from their surfaces. A quad counts as a disc."""
        frames = self.frames_of(points)
        found = self.nearest(points, frames)
        offsets = points.positions - self.at(points.moments, found)
        across = np.einsum("pi,pi->p", offsets, self.normals[frames, found])
        along = np.sqrt((np.einsum("pi,pi->p", offsets, offsets) - across**2).clip(0))
        return np.hypot(across, (along - np.sqrt(self.areas[frames, found])).clip(0))

    def directions(self, points: Points, frames: Array, found: Array) -> Array:
        """Give the (point, 3) directions along which points are compared with their sites."""
        is_contour = points.parts <= Part.RV
        return np.where(is_contour[:, None], self.normals[frames, found * is_contour], points.directions)


def closest(known: Array, wanted: Array) -> Array:
    """Give the index of the known point nearest each wanted one. For a thousand, a product is faster than a tree."""
    halves = np.einsum("pi,pi->p", known, known)[:, None] / 2
    wanted = np.concatenate([wanted, -np.ones((len(wanted), 1))], 1, dtype=np.float32)
    return (wanted @ np.concatenate([known, halves], 1, dtype=np.float32).T).argmax(1)


def robust_weights(points: Points, misses: Array, slack: float) -> Array:
    """Give Cauchy's weights for points that miss by (point,) mm. `slack` times the usual miss is still tolerated."""
    usual = np.where(points.parts <= Part.RV, _OUTLIER_MM, _OUTLIER_DEVIATIONS / np.sqrt(points.weights))
    return points.weights * ~(points.is_bound & (misses < 0)) / (1 + (misses / (slack * usual)) ** 2)


@cache
def sites() -> Sites:
    """List the sites."""
    endocardium, epicardium, right = surfaces = topology().surfaces.values()
    quads = np.vstack([surface.quads for surface in surfaces])
    corners = {
        Part.LV_RIM: endocardium.rings[0],
        Part.RV_RIM: right.rings[0],
        Part.LV_BASE: endocardium.cap_rings[-1, :1],
        Part.ENDOCARDIAL_APEX: endocardium.rings[-1, :1],
        Part.EPICARDIAL_APEX: epicardium.rings[-1, :1],
        Part.RV_APEX: right.rings[-1, :1],
    }
    each = sparse.eye_array(topology().vertex_count, format="csr")
    by_vertex = sparse.vstack([sum(each[one] for one in quads.T) / 4, *(each[one] for one in corners.values())], "csr")
    counts = [*(len(surface.quads) for surface in surfaces), *map(len, corners.values())]
    parts = (Part.ENDOCARDIUM, Part.EPICARDIUM, Part.RV, *corners)
    of_part = dict(zip(parts, np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1]), strict=True))
    of_part[Part.RV_CAP] = of_part[Part.RV][right.is_cap_quad]
    of_part[Part.LV_CAP] = of_part[Part.ENDOCARDIUM][endocardium.is_cap_quad]
    inner = of_part[Part.ENDOCARDIUM][~endocardium.is_cap_quad]
    of_part[Part.EPICARDIUM] = of_part[Part.EPICARDIUM][~epicardium.is_cap_quad]
    outer = of_part[Part.EPICARDIUM][-len(inner) :]
    return Sites(by_vertex.astype(np.float32), by_vertex @ spline().weights, of_part, quads, inner, outer)
