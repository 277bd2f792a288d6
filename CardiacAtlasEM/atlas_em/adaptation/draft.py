"""A view as the network leaves it, with all that is needed to redraw it in a centre's way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atlas_em.prior import Prior
from cardiac_cine.cine import Array, Cine, Geometry, View
from cardiac_cine.imaging.masks import Box, bounding_box, largest_class
from cardiac_cine.imaging.reorientation import Reorientation
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV

_MID_PHASE, _MARGIN_MM = 0.5, 12.0
_SMALL_ADULT_RADIUS_MM = 25.0
"""Of the epicardium, in its widest image."""


@dataclass(frozen=True, eq=False)
class Outlines:
    """The network's answer for each image of a stack, before it was decided which slices hold a ventricle.

    Attributes
    ----------
    labels
        (frame, slice, row, column). Each ventricle is outlined as if it were in the slice.
    presence
        (frame, slice, chamber) log-odds that it is.
    """

    labels: Array
    presence: Array

    @classmethod
    def of(cls, prior: Prior, cine: Cine, order: Reorientation) -> "Outlines":
        """Take them from the prior of a reoriented `cine`, and give them in the stored order."""
        assert prior.presence is not None
        labels = prior.uncrop(largest_class(prior.maps), cine.voxels.shape)
        return cls(order.undo(labels), order.undo_slices(prior.presence).copy())


@dataclass(frozen=True, eq=False)
class Draft:
    """Some or all frames of one view, in which the papillary muscles count as cavity.

    Attributes
    ----------
    images, labels
        (frame, slice, row, column).
    phase, emptied
        (frame,) 0 at ED and 1 at ES; and the share of the LV's cavity at ED that has gone by then.
    ed, es, to_apex
        As in `Segmentation`.
    scale
        1 for an adult. For a smaller heart, the share of a millimetre that counts as one.
    outlines, hinges
        Those of a stack, and those of a long-axis view.
    """

    view: View
    geometry: Geometry
    images: Array
    labels: Array
    phase: Array
    emptied: Array
    ed: int
    es: int
    to_apex: int
    scale: float
    outlines: Outlines | None = None
    hinges: Hinges | None = None

    @classmethod
    def of(cls, found: Segmentation, outlines: Outlines | None = None) -> "Draft":
        """Take all frames of a view's result."""
        assert found.image
        geometry, (ed, es), phase = found.labels.geometry, found.phases, found.contraction.steady_phase
        cavity = np.count_nonzero(found.cropped == LV, (1, 2, 3))
        widest_mm2 = inside_epicardium(found.cropped[ed]).sum((1, 2)).max() * np.prod(geometry.pixel_mm)
        return cls(
            found.view,
            geometry,
            found.image.voxels,
            found.labels.voxels,
            phase,
            phase * (1 - cavity[es] / cavity[ed]),
            ed,
            es,
            found.to_apex,
            min(1.0, float(np.sqrt(widest_mm2 / np.pi)) / _SMALL_ADULT_RADIUS_MM),
            outlines,
            found.hinges,
        )

    @property
    def is_systole(self) -> Array:
        """(frame,) True where a frame is nearer to ES than to ED."""
        return self.phase > _MID_PHASE

    def within(self, box: Box) -> "Draft":
        """Give a copy of the part in a box. Its geometry and hinges keep the whole image's origin."""
        outlines = self.outlines and replace(self.outlines, labels=self.outlines.labels[..., *box].copy())
        images, labels = self.images[..., *box].copy(), self.labels[..., *box].copy()
        return replace(self, images=images, labels=labels, outlines=outlines)

    def box_round(self, labels: Array) -> Box:
        """Give the box round labels on this grid that leaves their contours room to move."""
        return bounding_box(labels, round(_MARGIN_MM * self.scale / min(self.geometry.pixel_mm)))

    def at(self, frames: Sequence[int]) -> "Draft":
        """Give a copy of a frame near ED and one near ES, in that order; or of one frame."""
        at = list(frames)
        return replace(
            self,
            images=self.images[at],
            labels=self.labels[at],
            phase=self.phase[at],
            emptied=self.emptied[at],
            ed=0,
            es=len(at) - 1,
            outlines=self.outlines and Outlines(self.outlines.labels[at], self.outlines.presence[at]),
            hinges=self.hinges and Hinges(self.hinges.points[at], self.hinges.sources[at]),
        )
