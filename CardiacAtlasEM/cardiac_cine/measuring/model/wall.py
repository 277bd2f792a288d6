"""The LV's wall, vertex by vertex: its segments, its true thickness, and its strain in three dimensions."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array, Geometry
from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.heart.normals import normalised, ring_normals, ring_tangents
from cardiac_cine.heart.topology import LV_ENDOCARDIUM, LV_EPICARDIUM
from cardiac_cine.imaging.plane import from_patient
from cardiac_cine.result import Segmentation

SEGMENT, THICKNESS = "aha_segment", "thickness_mm"
CIRCUMFERENTIAL, LONGITUDINAL, RADIAL = (
    f"{direction}_strain_percent" for direction in ("circumferential", "longitudinal", "radial")
)


@dataclass(frozen=True, eq=False)
class Wall:
    """What the views tell of the wall.

    Attributes
    ----------
    fields
        (frame, vertex) values by name. The two ends of a line through the wall have the same. Off the wall, and where
        it is only the template's guess, a segment is 0 and any other value is NaN.
    areas_mm2
        (vertex,) the area of mid-wall that each vertex of the endocardium stands for at ED; 0 for all others.
    """

    fields: dict[str, Array]
    areas_mm2: Array


def wall_of(heart: FittedHeart, stack: Segmentation) -> Wall:
    """Measure the wall of a heart that was fitted to this stack. What the views do not support is left out."""
    support, topology = heart.support, heart.topology
    inner, outer = (topology.surfaces[name].rings for name in (LV_ENDOCARDIUM, LV_EPICARDIUM))
    middle = (heart.vertices[:, inner] + heart.vertices[:, outer]) / 2
    tangents, normals = np.stack(ring_tangents(middle), -2), ring_normals(middle)
    areas = np.zeros(topology.vertex_count)
    areas[inner[:-1]] = np.linalg.norm(np.cross(*ring_tangents(middle[heart.ed]))[:-1], axis=-1)

    on_rings = {}
    if support.wall_at_ed:
        on_rings[THICKNESS] = ((heart.vertices[:, outer] - heart.vertices[:, inner]) * normals).sum(-1)
    if support.wall and support.motion:
        around = normalised(np.cross(middle[heart.ed, 0].mean(0) - middle[heart.ed, -1], normals[heart.ed]))
        on_rings[CIRCUMFERENTIAL] = _strain_percent(tangents, heart.ed, around)
        if support.descent:
            on_rings[LONGITUDINAL] = _strain_percent(tangents, heart.ed, np.cross(normals[heart.ed], around))
        on_rings[RADIAL] = 100 * (on_rings[THICKNESS] / on_rings[THICKNESS][heart.ed] - 1)

    is_whole = support.base and support.apex
    is_seen = is_whole or _is_within(middle[heart.ed], stack.labels.geometry, stack.labels.voxels.shape[1])
    fields = {}
    if is_whole and support.rv_at_ed:
        fields[SEGMENT] = np.broadcast_to(topology.segments, heart.vertices.shape[:2])
    for name, values in on_rings.items():
        fields[name] = np.full(heart.vertices.shape[:2], np.nan)
        fields[name][:, inner] = fields[name][:, outer] = np.where(is_seen, values, np.nan)
        if not support.wall:
            fields[name][np.arange(len(values)) != heart.ed] = np.nan
    return Wall(fields, areas)


def _strain_percent(tangents: Array, ed: int, directions: Array) -> Array:
    """Give the (frame, ring, around) strain |F d| - 1 of the tissue that lies along unit directions d at ED.

    F is the mid-wall's deformation, which takes the tangents at ED to those of each frame.
    """
    steps = directions[..., None, :] @ np.linalg.pinv(tangents[ed])
    strains = 100 * (np.linalg.norm(steps @ tangents, axis=(-2, -1)) - 1)
    strains[:, -1] = strains[:, -2].mean(1, keepdims=True)
    return strains


def _is_within(points: Array, geometry: Geometry, slices: int) -> Array:
    """Mark the (..., 3) points that lie within a stack."""
    return np.abs(from_patient(points, geometry)[1] - (slices - 1) / 2) <= slices / 2
