"""The lines and points that are drawn over a view, in the report's viewer, its stills and the movie alike.

To draw something more, write a function that gives its `Overlay`s, and add it to `_SOURCES`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.ventricles import enclosed
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.crossings import slice_lines
from cardiac_cine.measuring.model.surfaces import OUTLINE_COLOUR, outlines
from cardiac_cine.report.borders import borders
from cardiac_cine.report.moments import matching_frames
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, MARK_COLOUR

CONTOURS = "Contours"
_WHITE, _GREY = (255, 255, 255), (170, 170, 170)
_POINTS_APART = 2
"""Every second tracked point along the wall is shown."""
_OUTLINE_STEP = 2
"""An outline crosses two triangles for each step along a ring of the mesh."""
_MANY_POINTS = 48
"""A border with more points than this looks the same with every second one."""


@dataclass(frozen=True, eq=False)
class Overlay:
    """One entry of the key to the colours, and all that is drawn for it.

    Attributes
    ----------
    switch
        The name of the viewer's box that shows it. Only `CONTOURS` is on at first, and is in the movie.
    in_stills
        Whether the pictures at ED and ES show it too.
    lines
        By (frame, slice), arrays of complex points in mm, as in `imaging.plane`. A closed line repeats its first point.
    """

    name: str
    colour: tuple[int, int, int]
    style: Literal["line", "dashed", "dots"] = "line"
    switch: str = CONTOURS
    in_stills: bool = True
    lines: dict[tuple[int, int], list[Array]] = field(default_factory=dict)

    def add(self, frame: int, index: int, points: Array) -> None:
        """Add a line to one slice on one frame, unless none of its points is known."""
        if len(known := points[np.isfinite(points)]):
            self.lines.setdefault((frame, index), []).append(known)


def overlays_of(view: Segmentation, measurements: Measurements) -> list[Overlay]:
    """Give all that there is to draw on a view. Where two overlap, the earlier lies on top."""
    return [overlay for source in _SOURCES for overlay in source(view, measurements) if overlay.lines]


def _contours(view: Segmentation, _: Measurements) -> Iterator[Overlay]:
    rows, columns = bounding_box(view.labels.voxels)
    labels, (row_mm, column_mm) = view.labels.voxels[..., rows, columns], view.labels.geometry.pixel_mm
    for structure in [one for one in view.label_set if (labels == one.value).any()]:
        overlay = Overlay(structure.name, structure.colour)
        for image, border in borders(enclosed(labels, structure).reshape(-1, *labels.shape[2:])):
            points = border[::2] if len(border) > _MANY_POINTS else border  # its sides are even, so it stays closed
            in_mm = (points.real + columns.start) * column_mm + 1j * (points.imag + rows.start) * row_mm
            frame, index = divmod(image, labels.shape[1])
            overlay.add(frame, index, in_mm)
        yield overlay


def _hinges(view: Segmentation, measurements: Measurements) -> Iterator[Overlay]:
    overlay = Overlay("Valve's hinge", _WHITE, "dots")
    for chambers in [one for one in measurements.long_axis if one.view is view.view]:
        for frame, valves in enumerate(chambers.hinges):
            overlay.add(frame, 0, valves.ravel())
    yield overlay


def _slice_lines(view: Segmentation, measurements: Measurements) -> Iterator[Overlay]:
    """Show where the stack's slices cut a long-axis view, and which of them hold the LV at that moment of the beat."""
    stack = measurements.result.first
    is_placed = stack.labels.geometry.oriented and view.labels.geometry.oriented
    if not (is_placed and stack.is_stack and view.view.is_long_axis and view in measurements.measured_views):
        return
    ends = slice_lines(stack.labels, view.labels)
    holds_lv = (stack.cropped == LV).any((2, 3))
    overlays = {
        True: Overlay("Slice with LV", MARK_COLOUR, "dashed", "Short-axis slices"),
        False: Overlay("Slice without LV", _GREY, "dashed", "Short-axis slices"),
    }
    for frame, in_stack in enumerate(matching_frames(view, stack)):
        for line, holds in zip(ends, holds_lv[in_stack].tolist(), strict=True):
            overlays[holds].add(frame, 0, line)
    yield from overlays.values()


def _tracked_points(view: Segmentation, measurements: Measurements) -> Iterator[Overlay]:
    overlay = Overlay("Tracked point", MARK_COLOUR, "dots", "Tracked points", in_stills=False)
    for wall in measurements.strain.walls if measurements.strain else ():
        for frame, item in np.ndindex(wall.points.shape[:2]) if wall.cine.view is view.view else ():
            overlay.add(frame, int(wall.slices[item]), wall.points[frame, item, ::_POINTS_APART].ravel())
    yield overlay


def _fitted_heart(view: Segmentation, measurements: Measurements) -> Iterator[Overlay]:
    overlay = Overlay("Fitted heart", OUTLINE_COLOUR, switch="Fitted heart", in_stills=False)
    for frame, index, loop in outlines(measurements.heart, view) if measurements.heart else ():
        overlay.add(frame, index, np.r_[loop[:-1:_OUTLINE_STEP], loop[-1]])
    yield overlay


_SOURCES = (_contours, _hinges, _fitted_heart, _tracked_points, _slice_lines)
