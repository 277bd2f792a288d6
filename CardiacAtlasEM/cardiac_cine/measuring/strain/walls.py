"""Track walls, tell where that went well, and read strains off the points."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of, cross, sampler, tangents, unit
from cardiac_cine.motion.constraints import held_to_contours
from cardiac_cine.motion.lattice import INNER, OUTER, strip
from cardiac_cine.motion.tracker import track

LAYERS = ("endocardial", "mid-wall", "epicardial")
KNOTS = 16
_MOST_DRIFT_MM, _MOST_MISS_MM = 3.0, 8.0
"""A point is lost if it comes back this far from its start, or if the images put it this far from the contour."""
_MOST_MISMATCH, _LEAST_CONTRAST = 0.2, 0.15
"""And if its image differs from its template by this much on average, or shows less than this across the wall. Both
are shares of the contrast between blood and wall."""
_GOOD_CONTRAST_QUANTILE = 0.75
_MOST_LOST = 0.35
"""A region with more than this share of lost points has no strain."""
_MARGIN_PIXELS = 16


@dataclass(frozen=True, eq=False)
class Wall:
    """A tracked wall.

    Attributes
    ----------
    points
        (frame, item, along, layer) complex points on the three `LAYERS`.
    lengths, thickness
        (frame, item, along, layer) the length along the wall that each point stands for, and (frame, item, along) the
        distance between the borders, at right angles to the wall. Both are in mm.
    lost
        (item, along) the points that were not tracked well.
    """

    points: Array
    lengths: Array
    thickness: Array
    lost: Array
    ed: int

    @classmethod
    def between(cls, inner: Array, outer: Array, ed: int, *, is_ring: bool, lost: Array) -> "Wall":
        """Make a wall of its two (frame, item, along) borders.

        The images show nothing within a wall. Muscle keeps its volume, so the mid-wall is taken to part the wall's area
        in the same proportion on every frame. It starts halfway, and lies further out as the wall thickens.
        """
        near, far = (np.abs(tangents(border, is_ring=is_ring)) for border in (inner, outer))
        share = (3 * near[ed] + far[ed]) / (4 * (near[ed] + far[ed]))
        depth = share * (near + far) / (near + np.sqrt(near**2 + share * (far**2 - near**2)))
        middle = inner + depth * (outer - inner)
        return cls.through(np.stack([inner, middle, outer], -1), ed, is_ring=is_ring, lost=lost)

    @classmethod
    def through(cls, points: Array, ed: int, *, is_ring: bool, lost: Array) -> "Wall":
        """Make a wall of its (frame, item, along, layer) points."""
        steps = tangents(points.swapaxes(-1, -2), is_ring=is_ring).swapaxes(-1, -2)
        thickness = np.abs(cross(unit(steps[..., 1]), points[..., 2] - points[..., 0]))
        return cls(points, np.abs(steps), thickness, lost, ed)

    def is_tracked(self, weights: Array) -> bool:
        """Tell whether a region, given by (item, along) weights, exists and was tracked well."""
        return bool(weights.any() and np.average(self.lost, weights=weights) <= _MOST_LOST)

    def lengthwise(self, weights: Array) -> Array:
        """Give a region's (frame, layer) strain along the wall, in percent."""
        lengths = np.tensordot(self.lengths, weights, ((1, 2), (0, 1)))
        return 100 * (lengths / lengths[self.ed] - 1)

    def crosswise(self, weights: Array) -> Array:
        """Give a region's (frame,) strain across the wall's whole thickness, in percent."""
        thickness = np.tensordot(self.thickness, weights * self.lengths[self.ed, ..., 1], 2)
        return 100 * (thickness / thickness[self.ed] - 1)


def tracked_wall(
    image: Cine,
    slices: Array,
    inner: Array,
    outer: Array,
    masks: tuple[Array, ...],
    ed: int,
    *,
    scale: float,
    outlines: Array | None = None,
) -> Wall:
    """Track the walls with these (item, along) borders at ED.

    Parameters
    ----------
    masks
        (frame, item, row, column) what lies inside the inner border and, where it is labelled, the outer.
    outlines
        (frame, along) the inner border from hinge to hinge, NaN where unknown. Without them the wall is a ring.
    """
    pixel_mm, is_ring = image.geometry.pixel_mm, outlines is None
    lattice = strip(inner, outer, knots=KNOTS, is_ring=is_ring, scale=scale)
    images = image.voxels[:, slices]
    guide, hinges = None, None if outlines is None else outlines[:, [0, -1]]
    if outlines is not None and len(known := np.flatnonzero(np.isfinite(outlines).all(1))) > 1:
        # A wall may move further along itself than it is thick. Between outlined frames, it is guessed to move evenly.
        frames, period = np.arange(len(outlines)), len(outlines) if image.cycle.is_closed else None
        moves = [np.interp(frames, known, path[known] - path[ed], period=period) for path in outlines.T]
        guide = (np.linalg.pinv(lattice.along) @ moves).T[:, None, :, None]
    free = track(images, pixel_mm, lattice, ed, image.cycle, guide).unfolded()
    box = bounding_box(masks[-1], _MARGIN_PIXELS)
    borders = {row: mask[..., *box] for row, mask in zip((INNER, OUTER), masks, strict=False)}
    on_contours, misses = held_to_contours(free, borders, corner_of(box, pixel_mm), pixel_mm, ed, hinges)

    index = np.arange(len(slices))[:, None, None]
    profiles = sampler(images.shape[1:], index, lattice.points, pixel_mm).read(images[ed].astype(np.float32))
    contrast = np.ptp(profiles, axis=-1)
    signs = [
        free.drift_mm[..., INNER : OUTER + 1].mean(-1) / (_MOST_DRIFT_MM * scale),
        misses.max(0) / (_MOST_MISS_MM * scale),
        free.mismatch.mean(0) / _MOST_MISMATCH,
        _LEAST_CONTRAST * np.quantile(contrast, _GOOD_CONTRAST_QUANTILE) / contrast.clip(1e-20),
    ]
    lost = ndimage.median_filter(np.max(signs, 0), (1, 3), mode="wrap" if is_ring else "nearest") >= 1
    lost |= contrast == 0
    return Wall.between(on_contours.points[..., INNER], on_contours.points[..., OUTER], ed, is_ring=is_ring, lost=lost)
