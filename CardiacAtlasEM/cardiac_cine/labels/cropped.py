"""Labels without their empty surroundings, to keep or to correct. The heart fills about a tenth of an image."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import Box, bounding_box, whole_image


@dataclass(frozen=True, eq=False)
class Cropped:
    """The `part` of (..., row, column) labels that starts at the (row, column) `corner` of their whole `shape`."""

    part: Array
    corner: tuple[int, int]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, labels: Array) -> "Cropped":
        """Copy the part that holds any label."""
        return cls.in_box(labels, whole_image(labels.shape), labels.shape)

    @classmethod
    def in_box(cls, labels: Array, box: Box, shape: tuple[int, ...]) -> "Cropped":
        """Do the same for the labels in one box of a `shape`, which is empty elsewhere."""
        rows, columns = bounding_box(labels)
        return cls(labels[..., rows, columns].copy(), (box[0].start + rows.start, box[1].start + columns.start), shape)

    def within(self, box: Box) -> Array:
        """Give the labels in a box that holds all of the part."""
        labels = np.zeros((*self.shape[:-2], *(side.stop - side.start for side in box)), self.part.dtype)
        row, column = (start - side.start for start, side in zip(self.corner, box, strict=True))
        labels[..., row : row + self.part.shape[-2], column : column + self.part.shape[-1]] = self.part
        return labels

    def whole(self) -> Array:
        """Give the labels as they were."""
        return self.within(whole_image(self.shape))


def shared_box(one: Cropped, other: Cropped, margin: int) -> Box:
    """Give the box round both parts, with a margin in pixels."""
    covered = np.zeros(one.shape[-2:], bool)
    for labels in (one, other):
        (row, column), (*_, rows, columns) = labels.corner, labels.part.shape
        covered[row : row + rows, column : column + columns] = True
    return bounding_box(covered, margin)
