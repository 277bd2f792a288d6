"""What comes out of the fit."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array, View
from cardiac_cine.heart.topology import Topology


def fitted_as(view: View) -> View:
    """Give the view under which a heart lists a cine. A stack is the short axis, even if nothing has named it so."""
    return view if view.is_long_axis else View.SHORT_AXIS


@dataclass(frozen=True, eq=False)
class Support:
    """What the views show. The rest of the mesh is only the template's guess, and no value may be read off it.

    Attributes
    ----------
    frames
        (frame,) True where the stack is labelled. The other frames' vertices are NaN.
    wall, rv
        Whether the LV's epicardium, and the RV, are contoured at ED and at ES.
    wall_at_ed, rv_at_ed
        Whether they are at ED, which is enough for the mass or the RV's EDV.
    base, apex
        Whether the views reach that end of the LV. A volume, a mass, a length or a segment needs both.
    motion
        Whether there are both an ED and an ES.
    between_phases
        Whether every frame of a film is labelled, so that there is motion between ED and ES.
    descent
        Whether a long-axis view shows the base's descent. Otherwise that comes from the stack's valve plane and a
        prior, which place the points but do not measure longitudinal strain.
    twist
        Whether the short axis was tracked. Otherwise the wall does not turn.
    anterior
        Whether the patient's axes tell the anterior wall from the inferior. Otherwise the RV's shape has decided it.
        Without an RV, nothing places the segments.
    """

    frames: Array
    wall: bool
    wall_at_ed: bool
    rv: bool
    rv_at_ed: bool
    base: bool
    apex: bool
    motion: bool
    between_phases: bool
    descent: bool
    twist: bool
    anterior: bool


@dataclass(frozen=True, eq=False)
class Shift:
    """One breath-hold's shift: add the (3,) LPS vector `mm` to its contours to bring them onto the heart.

    It lies within the image's plane: across that, contours cannot tell a shift from shape. A long-axis view's
    `slice` is 0.
    """

    view: View
    slice: int
    mm: Array


@dataclass(frozen=True, eq=False)
class ContourDistance:
    """How far one slice's shifted contour lies from its surface, which is one of `topology.SURFACES`.

    `mm` is the (frame,) mean distance on each of the view's own frames, and NaN where there is no such contour.
    """

    view: View
    slice: int
    surface: str
    mm: Array


@dataclass(frozen=True, eq=False)
class FittedHeart:
    """Both ventricles through the cycle.

    Attributes
    ----------
    vertices
        (frame, vertex, 3) material points in LPS mm, on the frames of the stack.
    topology
        The same for every heart, but that a mirror image has its segments mirrored.
    ed, es
        The stack's frames.
    shifts
        One for each slice and view that was fitted.
    scores
        (mode,) the shape at ED on the template's modes, in standard deviations, whatever the heart's size. It is empty
        unless the wall, the RV, the base and the apex are all supported.
    moments
        For each view that was fitted, the (view's frame,) places of its frames among the heart's. They may be
        fractional, and are NaN for a frame that has no place. A view that lies far from the stack is not fitted.
    template
        The name and digest of the template's file.
    """

    vertices: Array
    topology: Topology
    ed: int
    es: int
    shifts: tuple[Shift, ...]
    scores: Array
    distances: tuple[ContourDistance, ...]
    support: Support
    moments: Mapping[View, Array]
    template: str

    def volumes_ml(self, surface: str) -> Array:
        """Give the (frame,) volumes inside one of `topology.SURFACES`."""
        return self.topology.surfaces[surface].volume_ml(self.vertices)

    def seen_in(self, view: View, index: int, frame: int) -> Array:
        """Give the (vertex, 3) heart where one image shows it: at that moment, less the shift of slice `index`.

        It is NaN for a frame that has no place.
        """
        moment = self.moments[view][frame]
        if np.isnan(moment):
            return np.full(self.vertices.shape[1:], np.nan)
        before, after = self.vertices[[int(moment), int(np.ceil(moment)) % len(self.vertices)]]
        shift = next((one.mm for one in self.shifts if (one.view, one.slice) == (view, index)), 0)
        return before + moment % 1 * (after - before) - shift
