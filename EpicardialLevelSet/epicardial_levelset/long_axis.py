"""The LV's epicardium in a long-axis view.

The start is the labelled wall. Where only the cavity is labelled, it is a wall as thick as the dark band round that at
ED. The level set then fits it to the image, with the histograms that were learned on the short axis, and with a shape
prior that it takes from the start itself.
"""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import cross, pixel_points, unit
from cardiac_cine.labels.outlines import Outline
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.motion.lattice import ADULT_LV_MM
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV
from epicardial_levelset import histograms
from epicardial_levelset.alignment import aligned_distances
from epicardial_levelset.cues import measure_cues, window_round
from epicardial_levelset.initialisation.drawing import smooth_modes
from epicardial_levelset.model import Model
from epicardial_levelset.regions import MARGIN_MM
from epicardial_levelset.settings import METHODS, Settings
from epicardial_levelset.shape import ShapeModel
from epicardial_levelset.solver.evolution import EnergyTerms
from epicardial_levelset.solver.fit import Fit

_DARK_BAND_WEIGHT, _LABELLED_WALL_WEIGHT = 0.1, 1.5
"""The pull towards the start: of a wall from the dark band, and of one that is labelled."""
_VALVE_WEIGHT, _VALVE_REACH = 20.0, 0.08
"""No wall crosses the valve, so within this share of the LV's length from it, the start decides."""
_EVOLUTION = replace(METHODS["bands"], adaptation=0.2, shape_weight=0.5, rounds=5)
"""The start is only a guess. Histograms that were mostly measured round it would hold the contour there."""
_THINNEST = 0.02
"""The wall is at least this share of the LV's length thick."""


def long_axis_settings(settings: Settings) -> Settings:
    """Give the settings that a method has in a long-axis view."""
    return replace(_EVOLUTION, method=settings.method, dynamics=settings.dynamics) if settings.banded else settings


def find_epicardium(view: Segmentation, settings: Settings, model: Model) -> Array:
    """Give the (frame, 1, row, column) mask inside the epicardium, from a view's chambers."""
    assert view.image
    if view.is_blood_dark:
        view = replace(view, image=replace(view.image, voxels=view.image.voxels.max() - view.image.voxels))
    chambers = Chambers.of(view)
    if len(chambers.endocardium) < len(view.labels.voxels):
        raise CineError(
            "The LV's cavity and its valves are needed on every frame. Label the wall or the left atrium too."
        )
    fit = _first_fit(chambers, long_axis_settings(settings), model)
    assert view.image
    points, length = pixel_points(view.image.voxels.shape, view.image.geometry.pixel_mm), chambers.lengths_mm["lv"]
    mask = fit.evolved().mask(view.image) | (view.labels.voxels == LV)
    for frame, outline in chambers.endocardium.items():
        mask[frame] |= _inside(outline, np.full(len(outline.points), _THINNEST * length[frame]), points) > 0
        mask[frame] &= (_below_valve(outline, points) > 0) | (view.labels.voxels[frame] == LV)
    return mask


def _first_fit(chambers: Chambers, settings: Settings, model: Model) -> Fit:
    """Give the contours before they evolve, and their energy."""
    image, outlines = chambers.segmentation.image, list(chambers.endocardium.values())
    assert image
    pixel_mm, length = image.geometry.pixel_mm, float(chambers.lengths_mm["lv"][chambers.ed])
    is_labelled = bool(chambers.has_wall.all())
    thickness = (
        np.array(list(map(chambers.wall_mm, chambers.endocardium))) if is_labelled else _seen_thickness(chambers)
    )
    cavity = chambers.segmentation.labels.voxels == LV
    size = min(1, length / ADULT_LV_MM)
    window = window_round(cavity, pixel_mm, MARGIN_MM + thickness.max() / size, size=size)
    points = window.points
    below = np.array([_below_valve(outline, points) for outline in outlines])
    depths = np.minimum([_inside(*frame, points) for frame in zip(outlines, thickness, strict=True)], below)
    start = (0.5 + depths / window.pixel_mm).clip(0, 1).astype(np.float32)

    wall_weight = _LABELLED_WALL_WEIGHT if is_labelled else _DARK_BAND_WEIGHT
    weights = np.where(below < _VALVE_REACH * length, _VALVE_WEIGHT, wall_weight)
    shape = ShapeModel.of(aligned_distances([start])).truncated(settings.kappa)
    shape = replace(shape, modes=np.concatenate([shape.modes, smooth_modes()])) if settings.banded else shape
    terms = EnergyTerms(
        measure_cues(image, window, start[:, None] > 0.5),
        shape,
        histograms.densities(model.counts, banded=settings.banded),
        model.cue_weights(settings),
        settings,
        (weights * (2 * start - 1)).astype(np.float32)[:, None],
    )
    return Fit(terms, window, shape.matching(start)[:, None], np.ones((len(start), 1), bool))


def _seen_thickness(chambers: Chambers) -> Array:
    """Give the (frame, point) thickness in mm of the wall that shows at ED, if it keeps its volume in systole."""
    areas, lengths, ed = chambers.areas_mm2["lv"], chambers.lengths_mm["lv"], chambers.ed
    radii, at_ed = areas / lengths / 2, chambers.wall_mm(chambers.ed)
    ring = at_ed * (2 * radii[ed] + at_ed) * lengths[ed] / lengths[:, None]
    return np.sqrt(radii[:, None] ** 2 + ring) - radii[:, None]


def _inside(outline: Outline, thickness: Array, points: Array) -> Array:
    """Give about how far points lie within a wall of this (point,) thickness round an outline, in mm."""
    border, offsets = outline.points + outline.normals * thickness - outline.centre, points - outline.centre
    return np.interp(np.angle(offsets), np.angle(border), np.abs(border), period=2 * np.pi) - np.abs(offsets)


def _below_valve(outline: Outline, points: Array) -> Array:
    """Give how far points lie from the valve's line, towards the apex."""
    valve = unit(outline.points[-1] - outline.points[0])
    return cross(valve, points - outline.base) * np.sign(cross(valve, outline.centre - outline.base))
