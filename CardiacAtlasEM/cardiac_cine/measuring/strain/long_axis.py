"""Longitudinal strain of the LV, the RV's free wall and the left atrium, from the long-axis views."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array
from cardiac_cine.errors import QualityWarning
from cardiac_cine.labels.outlines import Outline
from cardiac_cine.labels.valves import MITRAL, hinge_names
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.diastole import pre_contraction_frame
from cardiac_cine.measuring.long_axis import views_for_volumes
from cardiac_cine.measuring.strain.result import Curve, Strain, TrackedWall
from cardiac_cine.measuring.strain.walls import LAYERS, Wall, tracked_wall
from cardiac_cine.measuring.wall import LEVELS, SECTORS
from cardiac_cine.motion.alignment import Moments, aligned
from cardiac_cine.motion.lattice import ADULT_LV_MM
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import LA, LV

_THIN_WALL = 0.025
"""The thickness of the atrium's wall, as a share of the LV's length."""
_STEEPEST_FREE_WALL = np.radians(45)
"""The RV's outline counts in full while it leads away from the insertion within this angle, and not at all from 90°."""
_LABELS = {"lv": LV, "la": LA}
_SEGMENTS = {
    "anterior": (1, 7, 13),
    "anteroseptal": (2, 8, 14),
    "septal": (3, 9, 14),
    "inferior": (4, 10, 15),
    "inferolateral": (5, 11, 16),
    "lateral": (6, 12, 16),
}
"""The basal, middle and apical AHA segment of each wall. The four- and three-chamber views share two at the apex."""

Curves = list[tuple[Chambers, Array]]
"""Each view's (frame, layer) strain in percent."""


def add_long_axis(strain: Strain, views: Sequence[Chambers]) -> None:
    """Track each view's LV and left atrium. The global curves are the views' means, on the first one's frames."""
    jobs = [(view, key) for key in _LABELS for view in views if _is_tracked_in(view, key, views)]
    curves: dict[str, Curves] = {"lv": [], "la": []}
    segments: dict[int, Curves] = {}
    for (view, key), wall in zip(jobs, in_threads(lambda job: _track(*job), jobs), strict=True):
        labels, everywhere = view.segmentation.labels, np.ones(wall.lost.shape)
        if key == "lv" and not wall.is_tracked(everywhere):
            message = f"{wall.lost.mean():.0%} of the wall could not be tracked, so this view gives no strain."
            strain.warnings.append(QualityWarning("tracking", message, view.es, view=labels.view))
            continue
        # The atrium's wall is too thin to see, and crosses the veins. Its contours have the last word.
        points = wall.points[..., : len(LAYERS) if key == "lv" else 1]
        curves[key].append((view, wall.lengthwise(everywhere)))
        strain.walls.append(TrackedWall(labels, np.zeros(1, int), points, view.ed))
        if key == "lv":
            _add_walls(strain, view, wall, segments)
            if view.ed != view.es and {view.ed, view.es} <= set(_outlines(view, "rv")):
                free_wall = _curve("rv_free_wall", "wall", _free_wall_strain(view, wall), view)
                strain.add(free_wall, "rv_free_wall_strain")
    if curves["lv"]:
        strain.gls_views = [view for view in CHAMBERS if view in {one.view for one, _ in curves["lv"]}]
        for layer, values in zip(LAYERS, _mean(curves["lv"]).T, strict=True):
            name = "gls" if layer == "mid-wall" else f"gls_{layer}"
            strain.add(_curve("global", layer, values, curves["lv"][0][0]), name, whole=True)
    for number, own in sorted(segments.items()):
        sector = SECTORS[number - 1]
        curve = _curve(sector.key, "mid-wall", _mean(own)[:, 1], own[0][0])
        strain.add(replace(curve, sectors=(sector,)), f"{sector.key}_longitudinal_strain")
    if curves["la"]:
        _add_atrium(strain, _curve("left_atrium", "wall", _mean(curves["la"])[:, 0], curves["la"][0][0]))


def _outlines(view: Chambers, key: str) -> dict[int, Outline]:
    return view.endocardium if key == "lv" else view.outlines.get(key, {})


def _is_tracked_in(view: Chambers, key: str, views: Sequence[Chambers]) -> bool:
    """Tell whether a chamber is outlined at ED and ES. The atrium comes from the views that give its volumes."""
    return {view.ed, view.es} <= set(_outlines(view, key)) and (key != "la" or view in views_for_volumes(views))


def _track(view: Chambers, key: str) -> Wall:
    """Track a chamber's wall from hinge to hinge, held to its contours. The LV's lies where it is labelled."""
    labels, image, length_mm = view.segmentation.labels.voxels, view.segmentation.image, view.lengths_mm["lv"][view.ed]
    assert image
    masks, outlines = [labels == _LABELS[key]], _outlines(view, key)
    if key == "lv" and view.has_wall[view.ed]:
        masks.append(inside_epicardium(labels) & view.has_wall[:, None, None, None])
    inner = outlines[view.ed].points
    outer = inner + outlines[view.ed].normals * (view.wall_mm(view.ed) if key == "lv" else _THIN_WALL * length_mm)
    borders = np.full((len(labels), inner.size), np.nan, complex)
    for frame, outline in outlines.items():
        borders[frame] = outline.points
    scale, slices = min(1, float(length_mm) / ADULT_LV_MM), np.zeros(1, int)
    return tracked_wall(image, slices, inner[None], outer[None], tuple(masks), view.ed, scale=scale, outlines=borders)


def _free_wall_strain(view: Chambers, lv: Wall) -> Array:
    """Give the (frame,) strain in percent of the RV's outline, from its insertion on the LV to the lateral hinge.

    The wall is too thin to track. Nor is the tip of the RV's cavity any tissue: it retreats in systole, as the
    trabeculae pack together. So the insertion is that tip at ED, and from then on moves with the nearest point of the
    LV's tracked epicardium. Frames without an outline have NaN.

    In diastole the outline may turn back to the hinge, round a recess under the atrioventricular groove that systole
    closes. That part runs across the RV, not along it, and is not counted.
    """
    outlines, epicardium = view.outlines["rv"], lv.points[:, 0, :, -1]
    tips = {frame: int(np.abs(one.points - one.apex).argmin()) for frame, one in outlines.items()}
    tip_at_ed = outlines[view.ed].points[tips[view.ed]]
    beside = epicardium[:, np.abs(epicardium[view.ed] - tip_at_ed).argmin()]
    insertions, lengths = tip_at_ed + beside - beside[view.ed], np.full(len(epicardium), np.nan)
    for frame, outline in outlines.items():
        free, hinge = outline.points[tips[frame] + 1 :], outline.points[-1]
        short_of_insertion = free[np.abs(free - hinge) < abs(insertions[frame] - hinge)]
        wall = np.r_[insertions[frame], short_of_insertion]
        steps, progress = np.abs(np.diff(wall)), np.diff(np.abs(wall - wall[0]))
        lengths[frame] = (progress / np.cos(_STEEPEST_FREE_WALL)).clip(0, steps).sum()
    return 100 * (lengths / lengths[view.ed] - 1)


def _moments(view: Chambers, values: Array) -> Moments:
    """Give a view's ED and ES. Where only one frame is labelled, ES is where a (frame,) strain peaks."""
    return view.ed, view.es if view.es != view.ed else int(np.nanargmax(np.abs(values)))


def _curve(region: str, layer: str, values: Array, view: Chambers) -> Curve:
    return Curve(region, "longitudinal", layer, values, view.segmentation.labels, *_moments(view, values))


def _mean(curves: Curves) -> Array:
    """Average the views' (frame, layer) curves, with their ED and their ES together."""
    first, *others = ((view.segmentation.labels.cycle, _moments(view, values[:, 1])) for view, values in curves)
    moved = [
        np.stack([aligned(column, *own, *first) for column in values.T], 1)
        for own, (_, values) in zip(others, curves[1:], strict=True)
    ]
    return np.nanmean([curves[0][1], *moved], 0)


def _sides(wall: Wall, apex: complex) -> tuple[Array, Array]:
    """Give (1, along) weights of the wall from the first hinge to the apex, and from there to the second."""
    tip = np.abs(wall.points[wall.ed, 0, :, 0] - apex).argmin()
    first = (np.sign(tip - np.arange(wall.lost.size))[None] + 1) / 2
    return first, 1 - first


def _thirds(side: Array, from_base: int) -> Array:
    """Split the (1, along) weights of a wall into (level, 1, along): its basal, middle and apical third."""
    ends = np.cumsum(side[:, ::from_base], 1)[:, ::from_base]
    cuts = side.sum() * np.linspace(0, 1, len(LEVELS) + 1)[:, None, None]
    return (np.minimum(ends, cuts[1:]) - np.maximum(ends - side, cuts[:-1])).clip(0)


def _add_walls(strain: Strain, view: Chambers, wall: Wall, segments: dict[int, Curves]) -> None:
    """Add the strain of the view's two walls, each from its hinge to the apex, and put their thirds into `segments`."""
    names, sides = hinge_names(view.segmentation.labels)[MITRAL], _sides(wall, view.endocardium[view.ed].apex)
    for name, side, from_base in zip(names, sides, (1, -1), strict=True):
        for number, weights in zip(_SEGMENTS.get(name, ()), _thirds(side, from_base), strict=False):
            if wall.is_tracked(weights):
                segments.setdefault(number, []).append((view, wall.lengthwise(weights)))
        if not wall.is_tracked(side):
            strain.notes.append(f"The {name} wall was not tracked well, and has no strain of its own.")
            continue
        for layer, values in zip(LAYERS, wall.lengthwise(side).T, strict=True):
            strain.add(_curve(name, layer, values, view), f"{name}_longitudinal_strain" if layer == "mid-wall" else "")


def _add_atrium(strain: Strain, curve: Curve) -> None:
    """All three are positive: the lengthening as the atrium fills, and the two parts of its shortening."""
    strain.add(curve)
    reservoir = float(np.nanmax(curve.values))
    strain.values["la_reservoir_strain_percent"] = reservoir
    strain.values |= {f"la_strain_{key}": value for key, value in curve.summary().items() if key not in ("peak", "es")}
    onset = pre_contraction_frame(curve.values, curve.cine.cycle)
    if onset is not None and (booster := float(curve.values[onset])) > 0:
        strain.values |= {"la_conduit_strain_percent": reservoir - booster, "la_booster_strain_percent": booster}
