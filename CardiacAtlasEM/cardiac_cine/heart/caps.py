"""Curve the cap over the LV's valves. It is no tissue, so it need not lie flat or descend with the rim."""

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.crossings import cap_crosses_wall
from cardiac_cine.heart.evidence import Points
from cardiac_cine.heart.matching import Placed, sites
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, topology

_DIPS = (1, 0.8, 0.6, 0.4, 0.2, 0)
"""Where the cavity narrows below its rim, the cap dips by the first of these shares that clears the wall."""


def domed(vertices: Array, points: Points, phase: Array) -> Array:
    """Give (frame, vertex, 3) vertices whose cap rises or dips so that on average it passes through some points.

    Its height changes in proportion to the (frame,) phase, and it never dips below a point that is a bound. Space is
    the template's.
    """
    points, lowest = points[~points.is_bound], points.positions[points.is_bound, 2].max(initial=-np.inf)
    if not len(points):
        return vertices
    raised = np.unique(topology().surfaces[LV_ENDOCARDIUM].cap_rings[1:])
    placed = Placed.on(vertices)
    frames = placed.frames_of(points)
    found = placed.nearest(points, frames)
    misses = (points.positions - placed.at(points.moments, found))[:, 2]
    shares = sites().by_vertex[:, raised].sum(1)[found]
    curves = np.c_[np.ones(len(phase)), np.nan_to_num(phase)]
    heights = curves @ np.linalg.lstsq(curves[frames].T * shares @ curves[frames], curves[frames].T @ misses)[0]
    curved = vertices.copy()
    for share in _DIPS:
        curved[:, raised, 2] = (vertices[:, raised, 2] + np.maximum(heights, share * heights)[:, None]).clip(lowest)
        if not any(map(cap_crosses_wall, curved[heights < 0])):
            break
    return curved
