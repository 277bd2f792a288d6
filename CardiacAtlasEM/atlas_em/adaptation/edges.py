"""The pixels along a contour: how far another contour lies from each, and the contour moved by a fraction of a pixel.

Both are done by area. The offset of an edge pixel is the area gained beside it, over the length that it stands for. So
offsets that are right on average give volumes that are right on average, however far under a pixel they are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import grown
from cardiac_cine.imaging.plane import PixelSize, pixel_points, unit
from cardiac_cine.structures import BACKGROUND, LA, LV, MYOCARDIUM, RA, RV

_NORMAL_PIXELS = 1.2
"""The deviation of the blur from whose gradient the normals are taken."""
_SMOOTHING_PIXELS = 0.8
"""The deviation of the blur that takes the staircase out of a distance map, and the noise out of the offsets."""


@dataclass(frozen=True)
class Border:
    """A contour that a centre may draw elsewhere.

    Attributes
    ----------
    inside
        The label values within it. The first is the one that it bounds.
    beside
        The values into which it may move. Against any other it stays, as at a valve.
    """

    key: str
    inside: tuple[int, ...]
    beside: tuple[int, ...]


ENDOCARDIUM = Border("endocardium", (LV,), (MYOCARDIUM, BACKGROUND))
EPICARDIUM = Border("epicardium", (MYOCARDIUM, LV), (BACKGROUND, RV))
BORDERS = (
    Border("ra", (RA,), (BACKGROUND,)),
    Border("la", (LA,), (BACKGROUND,)),
    Border("rv", (RV,), (BACKGROUND,)),
    EPICARDIUM,
    ENDOCARDIUM,
)
"""In the order of drawing, in which a later one wins. The septum's side of the RV belongs to the epicardium."""


class Edge:
    """The pixels just inside a border, in (image, row, column) labels that leave a margin round it.

    Attributes
    ----------
    image, points, normals, lengths_mm
        For each pixel that may move: its image, its complex point, its outward normal and its share of the contour.
    beyond
        The label just outside each.
    """

    def __init__(self, labels: Array, border: Border, pixel_mm: PixelSize, reach_mm: float) -> None:
        self.labels, self.border, self.pixel_mm = labels, border, pixel_mm
        self.inside = inside = has_value(labels, border.inside)
        is_edge = inside & grown(~inside)
        pixels = image, row, column = np.nonzero(is_edge)
        points = pixel_points(labels.shape, pixel_mm)
        blurred = ndimage.gaussian_filter(inside, _NORMAL_PIXELS, output=np.float32, truncate=2.5, axes=(1, 2))
        down, along = (
            self._read(blurred, image, points[row, column] - step)
            - self._read(blurred, image, points[row, column] + step)
            for step in (1j * pixel_mm[0], pixel_mm[1])
        )
        normals = unit(along / pixel_mm[1] + 1j * down / pixel_mm[0])
        # Along the normal's larger part, the next pixel is one step away.
        steps = np.maximum(np.abs(normals.imag) / pixel_mm[0], np.abs(normals.real) / pixel_mm[1]).clip(1e-9)
        beyond = self._read(labels, image, points[row, column] + normals / steps)
        is_free = (labels[pixels] == border.inside[0]) & has_value(beyond, border.beside)
        self.image, self.points, self.normals = image[is_free], points[row, column][is_free], normals[is_free]
        self.beyond = beyond[is_free]
        depths = np.maximum(np.abs(self.normals.imag) * pixel_mm[0], np.abs(self.normals.real) * pixel_mm[1])
        self.lengths_mm = np.prod(pixel_mm) / depths

        numbers = np.full(labels.shape, -1, np.int32)
        numbers[self.image, row[is_free], column[is_free]] = np.arange(len(self.image))
        self._nearest, distance = np.full_like(numbers, -1), np.zeros(labels.shape, np.float32)
        for one in np.unique(self.image):
            rows, columns = ndimage.distance_transform_edt(~is_edge[one], pixel_mm, False, return_indices=True)
            at = rows * labels.shape[2] + columns
            self._nearest[one], distance[one] = numbers[one].take(at), np.abs(points - points.take(at))
        self._depth_mm = np.where(inside, distance, -distance)
        self._may_change = (self._nearest >= 0) & (distance <= reach_mm)
        self._may_change &= has_value(labels, (border.inside[0], *border.beside))

    def along_normals(self, images: Array, distances_mm: Array) -> Array:
        """Give the (distance, pixel) values of (image, row, column) arrays, so far outward from each edge pixel."""
        return self._read(images, self.image, self.points + self.normals * distances_mm[:, None].astype(np.float32))

    def offsets_to(self, other: Array, also_inside: Array) -> Array:
        """Give the (pixel,) mm by which the border lies further out in `other` labels.

        The pixels marked `also_inside` count as further area within the other border.
        """
        gained = ~self.inside & has_value(other, self.border.inside)
        change = gained.astype(int) - (self.inside & has_value(other, self.border.beside)) + also_inside
        pixels = np.bincount(self._nearest[self._may_change], change[self._may_change], len(self.image))
        return pixels * np.prod(self.pixel_mm) / self.lengths_mm

    def move(self, offsets_mm: Array, onto: Array) -> None:
        """Move the border outward by (pixel,) offsets, and paint what changes `onto` (image, row, column) labels.

        The distance map, with the offsets added, is cut at the level that gives each image the area that they ask for.
        """
        count, free = len(self.labels), self._may_change
        depth = self._depth_mm + np.r_[offsets_mm, 0].astype(np.float32)[self._nearest]
        depth = ndimage.gaussian_filter(depth, _SMOOTHING_PIXELS, truncate=2.5, axes=(1, 2))
        gained = np.bincount(self.image, offsets_mm * self.lengths_mm, count) / np.prod(self.pixel_mm)
        wanted = np.rint((self.inside & free).sum((1, 2)) + gained).clip(0).astype(int)
        for image in np.unique(self.image):
            at = np.flatnonzero(free[image])
            at = at[np.argsort(-depth[image].take(at))]
            within, without = at[: wanted[image]], at[wanted[image] :]
            painted, was_inside = onto[image].flat, self.inside[image].ravel()
            lost = without[was_inside[without]]
            painted[within[~was_inside[within]]] = self.border.inside[0]
            painted[lost] = self.beyond[self._nearest[image].take(lost)]

    def _read(self, images: Array, image: Array, points: Array) -> Array:
        rows, columns = (
            np.rint(part / mm).astype(np.intp).clip(0, side - 1)
            for part, mm, side in zip((points.imag, points.real), self.pixel_mm, images.shape[1:], strict=True)
        )
        return images[image, rows, columns]


def has_value(labels: Array, values: tuple[int, ...]) -> Array:
    """Mark the labels, of any shape, that have one of a few values. It is several times faster than `np.isin`."""
    return np.logical_or.reduce([labels == value for value in values])
