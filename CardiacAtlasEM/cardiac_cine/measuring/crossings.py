"""Where a stack meets a long-axis view: the lines of its slices, and its base against the mitral valve."""

from collections.abc import Iterator, Sequence

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import QualityWarning
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import from_patient, pixel_points, to_patient, unit
from cardiac_cine.labels.valves import MITRAL
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV

_LINE_TO_LV_DIAGONAL = 1.5


def slice_lines(stack: Cine, labels: Cine) -> Array:
    """Give the (slice, 2) ends of the line in which each slice cuts a long-axis view, as points of that view.

    They lie across its LV, and are long enough to hold the wall.
    """
    points = pixel_points(labels.voxels.shape, labels.geometry.pixel_mm)[bounding_box(labels.voxels == LV)]
    centre, length_mm = complex(points.mean()), _LINE_TO_LV_DIAGONAL * abs(points[-1, -1] - points[0, 0])
    depths = from_patient(to_patient(centre + np.array([0, 1, 1j]), 0, labels.geometry), stack.geometry)[1]
    slope = complex(*(depths[1:] - depths[0]))
    middles = centre + (np.arange(stack.voxels.shape[1]) - depths[0]) / np.conj(slope)
    return middles[:, None] + 1j * unit(np.array(slope)) * np.array([-0.5, 0.5]) * length_mm


def base_warnings(short_axis: Segmentation, views: Sequence[Chambers]) -> Iterator[QualityWarning]:
    """Check the short axis's base against the mitral valve. A slice too many or too few changes the volumes.

    A view with only one labelled frame is checked at ED alone.
    """
    stack, areas, to_apex, (ed, es) = short_axis.labels, short_axis.sizes["lv"], short_axis.to_apex, short_axis.phases
    at_ed = [(view, view.ed) for view in views]
    at_es = [(view, view.es) for view in views if view.es != view.ed and es != ed]
    for phase, frame, seen in (("ED", ed, at_ed), ("ES", es, at_es)):
        if not seen:
            continue
        valves = [to_patient(view.hinges[at, MITRAL].mean(), 0, view.segmentation.labels.geometry) for view, at in seen]
        basal = int(np.flatnonzero(areas[frame])[::to_apex][0])
        # The basal slice reaches half a slice distance towards the atrium. Both views must agree that it is off.
        below = (basal - from_patient(np.array(valves), stack.geometry)[1]) * to_apex - 0.5
        if (below > 1).all() or (below < -1).all():
            where, effect = ("below", "low") if below[0] > 0 else ("above", "high")
            message = (
                f"At {phase}, the short axis's base lies {np.abs(below).mean() * stack.geometry.slice_mm:.0f} mm "
                f"{where} the mitral valve of the long axis, so its volume may be too {effect}."
            )
            yield QualityWarning("valve_plane", message, frame, basal)
            break
