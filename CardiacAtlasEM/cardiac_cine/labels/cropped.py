"""Labels without their empty surroundings, for keeping. The heart fills about a tenth of an image."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import bounding_box


@dataclass(frozen=True, eq=False)
class Cropped:
    """The `part` of (..., row, column) labels that starts at the (row, column) `corner` of their whole `shape`."""

    part: Array
    corner: tuple[int, int]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, labels: Array) -> "Cropped":
        """Copy the part that holds any label."""
        rows, columns = bounding_box(labels)
        return cls(labels[..., rows, columns].copy(), (rows.start, columns.start), labels.shape)

    def whole(self) -> Array:
        """Give the labels as they were."""
        labels = np.zeros(self.shape, self.part.dtype)
        (row, column), (*_, rows, columns) = self.corner, self.part.shape
        labels[..., row : row + rows, column : column + columns] = self.part
        return labels
