"""Take the fitted heart apart into its surfaces, and cut them with the images."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.fitted import FittedHeart, fitted_as
from cardiac_cine.heart.topology import LV_EPICARDIUM
from cardiac_cine.imaging.loops import loops
from cardiac_cine.imaging.plane import from_patient
from cardiac_cine.labels.surfaces import Mesh, frame_surfaces
from cardiac_cine.parallel import in_threads
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import EPICARDIUM

OUTLINE_COLOUR = (255, 120, 255)
"""No structure has a colour near this."""
_NAMES = {"myocardium": LV_EPICARDIUM, EPICARDIUM: EPICARDIUM}


@dataclass(frozen=True, eq=False)
class ClosedSurface:
    """One surface by itself.

    Attributes
    ----------
    vertices
        (point,) its points among the heart's vertices.
    triangles
        (triangle, 3) indices of its own points, anticlockwise as seen from outside.
    frames
        (frame,) True where the views support it.
    """

    vertices: Array
    triangles: Array
    frames: Array


def surface_name(key: str) -> str:
    """Name the surface of a structure. The myocardium's is the epicardium."""
    return _NAMES.get(key, f"{key}_endocardium")


def closed_surfaces(heart: FittedHeart) -> dict[str, ClosedSurface]:
    """Give the surfaces that the views support on any frame, by the key of their structure."""
    support, is_ed = heart.support, np.arange(len(heart.vertices)) == heart.ed
    supported = {
        "lv": support.frames,
        "myocardium": support.frames & (support.wall | is_ed & support.wall_at_ed),
        "rv": support.frames & (support.rv | is_ed & support.rv_at_ed),
    }
    found = {}
    for key, frames in supported.items():
        if frames.any():
            vertices, triangles = np.unique(heart.topology.surfaces[surface_name(key)].triangles, return_inverse=True)
            found[key] = ClosedSurface(vertices, triangles.reshape(-1, 3), frames)
    return found


def meshes_of(stack: Segmentation, heart: FittedHeart | None) -> list[dict[str, Mesh]]:
    """Give each frame's surfaces by the key of their structure: the fitted heart's, or without one the labels' own."""
    frames = range(len(stack.labels.voxels))
    if heart is None:
        return list(in_threads(lambda frame: frame_surfaces(stack.labels, frame), frames))
    surfaces = closed_surfaces(heart).items()
    return [
        {key: Mesh(heart.vertices[frame, one.vertices], one.triangles) for key, one in surfaces if one.frames[frame]}
        for frame in frames
    ]


def outlines(heart: FittedHeart, view: Segmentation) -> Iterator[tuple[int, int, Array]]:
    """Give the frame, the slice and the points of each loop in which an image of a view cuts a surface.

    The heart is where that breath-hold saw it. Points are complex, as in `imaging.plane`, and the first is repeated.
    """
    key = fitted_as(view.view)
    if key not in heart.moments:
        return
    surfaces = closed_surfaces(heart).values()
    for frame in np.flatnonzero(np.isfinite(heart.moments[key])).tolist():
        moment = round(heart.moments[key][frame]) % len(heart.vertices)
        for index in range(view.labels.voxels.shape[1]):
            points, depths = from_patient(heart.seen_in(key, index, frame), view.labels.geometry)
            for one in [surface for surface in surfaces if surface.frames[moment]]:
                for loop in cut(points[one.vertices], depths[one.vertices] - index, one.triangles):
                    yield frame, index, loop


def cut(points: Array, heights: Array, triangles: Array) -> Iterator[Array]:
    """Give the loops in which a plane cuts a closed surface, from its (point,) places in the plane and heights above.

    A triangle that is cut has one edge that rises through the plane, and one that falls. That one rises in the next.
    """
    is_above = (heights > 0)[triangles]
    is_cut = (is_above[:, 0] != is_above[:, 1]) | (is_above[:, 0] != is_above[:, 2])
    starts, is_above = triangles[is_cut], is_above[is_cut]
    ends, ends_above = starts[:, [1, 2, 0]], is_above[:, [1, 2, 0]]
    rises, falls = ends_above & ~is_above, is_above & ~ends_above
    low, high = starts[rises], ends[rises]
    crossings = points[low] + (points[high] - points[low]) * heights[low] / (heights[low] - heights[high])
    following = np.empty(len(low), int)
    following[np.lexsort((starts[falls], ends[falls]))] = np.lexsort((high, low))
    return (crossings[loop] for loop in loops(following))
