"""Hold each contour against the heart that all of them make together.

The limits are shares of the epicardium's largest radius, which is about 35 mm in an adult. They were set on
acdc/training, and the benchmark `heart_checks` measures them on other subjects.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from cardiac_cine.cine import Array, View
from cardiac_cine.errors import QualityWarning, listed
from cardiac_cine.heart.contours import contour_points
from cardiac_cine.heart.fitted import FittedHeart, fitted_as
from cardiac_cine.heart.topology import SURFACES
from cardiac_cine.result import ExaminationResult, Segmentation

_MOST_USUAL_DISTANCE = 0.045
"""The median contour of a real heart lies under half as far from its surface."""
_MOST_DISTANCE, _MOST_TIMES_USUAL = 0.075, 4.5
"""A stray contour exceeds this distance, and this multiple of the median one's at that moment: at ES, all are rougher.
Its distance is a root mean square, which shows a fault in one part of a contour better than the mean does."""
_LONG_AXIS_ALLOWANCE = 2.0
"""A long-axis contour may lie this many times as far off: it counts for less in the fit, and its cavity takes in more
of the trabeculae. Only one real examination could be tried."""
_SUSPECT = 0.4
"""A contour whose mean distance is under this share of that limit is not looked at again."""
_MOST_SHIFT = 0.17
_STEP, _FEWEST_POINTS = 0.085, 8
"""Contours are sampled this far apart, and shorter ones are not judged."""
_NARROWEST = 0.5
"""Towards the apex, slices are judged down to this share of the LV's largest area. Beyond, contours are erratic."""
_CONTOUR_NAMES = dict(zip(SURFACES, ("LV's endocardium", "LV's epicardium", "RV's contour"), strict=True))


def follows_contours(heart: FittedHeart, stack: Segmentation) -> bool:
    """Tell whether the fit has found the contours at all."""
    usual_mm = np.nanmedian(np.concatenate([one.mm for one in heart.distances]))
    return bool(usual_mm <= _MOST_USUAL_DISTANCE * _radius_mm(stack))


def stray_contours(heart: FittedHeart, result: ExaminationResult) -> Iterator[QualityWarning]:
    """Warn of the contour of each view that lies furthest from the heart, if that is too far."""
    radius_mm = _radius_mm(result.first)
    for view in result.views:
        if not (found := list(_strays(heart, view, radius_mm))):
            continue
        mm, surface, frame, index = max(found)
        message = f"The {_CONTOUR_NAMES[surface]} lies {mm:.0f} mm from the heart that the other contours describe."
        if others := sorted({one[3] for one in found} - {index}):
            message += f" There is a stray contour in {listed('slice', others)} too."
        place = (index, None) if view.is_stack else (None, view.view)
        yield QualityWarning("stray_contour", message, frame, *place)


def shifted_slices(heart: FittedHeart, stack: Segmentation) -> Iterator[QualityWarning]:
    """Warn of slices that the fit had to move far."""
    sizes, is_judged = np.zeros(stack.labels.voxels.shape[1]), _is_judged(stack)[heart.ed]
    for one in [one for one in heart.shifts if one.view is View.SHORT_AXIS]:
        sizes[one.slice] = np.linalg.norm(one.mm) * is_judged[one.slice]
    if len(shifted := np.flatnonzero(sizes > _MOST_SHIFT * _radius_mm(stack))):
        message = (
            f"The heart in {listed('slice', shifted)} lies up to {sizes.max():.0f} mm out of line with the other "
            "images: the breath-holds differed. If it moved across the slices too, volumes are off."
        )
        yield QualityWarning("breath_hold", message, heart.ed, int(sizes.argmax()))


def _whole_lv(stack: Segmentation) -> Array:
    return stack.sizes["lv"] + stack.sizes["myocardium"]


def _radius_mm(stack: Segmentation) -> float:
    return stack.radius_mm(_whole_lv(stack))


def _is_judged(view: Segmentation) -> Array:
    """Give (frame, slice) marks, from the base down to the last wide slice."""
    if not view.is_stack:
        return np.ones(view.labels.voxels.shape[:2], bool)
    from_apex = _whole_lv(view)[:, :: -view.to_apex]
    is_wide = from_apex >= _NARROWEST * from_apex.max(1, keepdims=True)
    return np.logical_or.accumulate(is_wide, 1)[:, :: -view.to_apex]


def _limits_mm(heart: FittedHeart, key: View, radius_mm: float) -> Array:
    """Give the furthest that a contour may lie from the heart, on each frame of a view."""
    in_stack = np.transpose([one.mm for one in heart.distances if one.view is View.SHORT_AXIS])
    usual_mm = np.array([np.nanmedian(own) if np.isfinite(own).any() else 0 for own in in_stack])
    frames = np.nan_to_num(heart.moments[key]).round().astype(int) % len(heart.vertices)
    least_mm = _MOST_DISTANCE * radius_mm * (_LONG_AXIS_ALLOWANCE if key.is_long_axis else 1)
    return np.maximum(least_mm, _MOST_TIMES_USUAL * usual_mm[frames])


def _strays(heart: FittedHeart, view: Segmentation, radius_mm: float) -> Iterator[tuple[float, str, int, int]]:
    """Give the RMS distance in mm, the surface, the frame and the slice of each contour that is too far off."""
    key, is_judged = fitted_as(view.view), _is_judged(view)
    if key not in heart.moments:
        return
    limits = _limits_mm(heart, key, radius_mm)
    suspects = [
        (one.surface, frame, one.slice)
        for one in heart.distances
        if one.view is key
        for frame in np.flatnonzero(is_judged[:, one.slice] & (one.mm > _SUSPECT * limits)).tolist()
    ]
    if not suspects:
        return
    points = contour_points(view, np.arange(is_judged.shape[1]), heart.moments[key], _STEP * radius_mm)
    for surface, frame, index in suspects:
        own = points.positions[
            (points.frames == frame) & (points.holds == index) & (points.parts == SURFACES.index(surface))
        ]
        if len(own) >= _FEWEST_POINTS:
            corners = heart.seen_in(key, index, frame)[heart.topology.surfaces[surface].triangles]
            if (mm := _rms_distance_mm(own, corners)) > limits[frame]:
                yield mm, surface, frame, index


def _rms_distance_mm(points: Array, corners: Array) -> float:
    """Give that of (point, 3) points from the planes of the nearest of (triangle, 3, 3) triangles."""
    nearest = corners[KDTree(corners.mean(1), balanced_tree=False).query(points)[1]]
    normals = np.cross(nearest[:, 1] - nearest[:, 0], nearest[:, 2] - nearest[:, 0])
    heights = ((points - nearest[:, 0]) * normals).sum(1) / np.linalg.norm(normals, axis=1)
    return float(np.sqrt(np.mean(heights**2)))
