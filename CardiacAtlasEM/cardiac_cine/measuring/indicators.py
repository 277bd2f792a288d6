"""Signs of a wrong result that a quality check cannot judge in one study alone, but a cohort can.

A check needs a limit that holds for every scanner. An indicator needs none: `workflow.ranking` compares it with the
rest of its cohort. Each rises with the suspicion, and none rises with disease alone, as a low EF would.
"""

import numpy as np

from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.rays import centroids
from cardiac_cine.labels.structures import EPICARDIUM, LV, MYOCARDIUM
from cardiac_cine.labels.ventricles import apex_direction, inside_epicardium
from cardiac_cine.measuring.summary import Measurements

INDICATORS = {
    "uncertainty": "The method was less sure than in other studies",
    "noise": "Blood and muscle are harder to tell apart than in other studies",
    "odd_slice": "One slice is much darker or brighter than its neighbours",
    "slice_shift": "One slice lies out of line with its neighbours",
    "slice_size": "One slice's contour is out of proportion to its neighbours'",
    "slice_motion": "One slice contracts unlike its neighbours",
    "wall_change": "The myocardial volume differs more between ED and ES than in other studies",
    "short_heart": "The LV is short for its width, as when slices are missing",
    "long_heart": "The LV is long for its width, as when the slice distance is wrong",
}
"""What an unusually high value of each indicator means."""
_LARGE_SHARE = 0.25
"""A slice whose cavity has this share of the largest one's area is large enough to judge."""
_FEWEST_SLICES = 3
_TINY = 1e-6
_DECIMALS = 4


def indicators(segmentation: Segmentation, measurements: Measurements, image: Cine | None) -> dict[str, float]:
    """Give those of `INDICATORS` that a result allows, from its ED and ES frames."""
    voxels, geometry = segmentation.labels.voxels, segmentation.labels.geometry
    phases = [frame for frame in (measurements.ed_frame, measurements.es_frame) if frame is not None]
    phases = phases or [int(voxels.any((1, 2, 3)).argmax())]
    box = bounding_box(voxels)
    labels = voxels[phases][..., *box]
    areas = np.count_nonzero(labels == LV, (2, 3))
    large = np.flatnonzero((areas > _LARGE_SHARE * areas.max(1, keepdims=True)).all(0))
    found = {}
    if segmentation.confidence is not None:
        found["uncertainty"] = 1 - np.average(segmentation.confidence[phases], weights=np.count_nonzero(labels, (2, 3)))
    if len(large) >= _FEWEST_SLICES:
        found |= _shape(labels, large, segmentation.labels)
        has_wall = segmentation.label_set.name != EPICARDIUM and (labels == MYOCARDIUM).any((1, 2, 3)).all()
        if has_wall and len(phases) > 1:
            at_ed, at_es = np.count_nonzero(labels == MYOCARDIUM, (1, 2, 3))
            found["wall_change"] = abs(np.log(at_es / at_ed))
        if has_wall and image:
            large = large[:: apex_direction(areas, geometry)]
            found |= _intensities(image.voxels[phases][:, large][..., *box].astype(float), labels[:, large])
    return {key: round(float(value), _DECIMALS) for key, value in found.items() if np.isfinite(value)}


def _shape(labels: Array, large: Array, grid: Cine) -> dict[str, float]:
    """Judge (phase, slice, row, column) labels by how smoothly the LV runs through its `large` slices."""
    pixel_mm = grid.geometry.pixel_mm
    inside = inside_epicardium(labels)
    areas_mm2 = np.count_nonzero(inside, (2, 3)) * np.prod(pixel_mm)
    radii_mm = np.sqrt(areas_mm2 / np.pi)
    centres_mm = centroids(inside[0, large], pixel_mm)
    elongation = np.log(np.count_nonzero(areas_mm2[0]) * grid.geometry.slice_mm / (2 * radii_mm[0].max()))
    found = {
        "slice_shift": np.linalg.norm(_off_line(centres_mm), axis=1).max(),
        "slice_size": np.abs(_off_line(radii_mm[:, large].T)).max() / radii_mm.max(),
        "short_heart": -elongation,
        "long_heart": elongation,
    }
    if len(labels) > 1:
        cavity_radii = np.sqrt(np.count_nonzero(labels[:, large] == LV, (2, 3)))
        found["slice_motion"] = np.abs(_off_line(1 - cavity_radii[1] / cavity_radii[0])).max()
    return found


def _intensities(images: Array, labels: Array) -> dict[str, float]:
    """Judge (phase, slice, row, column) images under their labels. Every slice holds some of the cavity."""
    blood = np.array(
        [[np.median(i[m == LV]) for i, m in zip(*phase, strict=True)] for phase in zip(images, labels, strict=True)]
    )
    wall = images[labels == MYOCARDIUM]
    if not wall.size:
        return {}
    contrast = abs(np.median(blood) - np.median(wall)) + _TINY
    return {
        "noise": np.log(np.subtract(*np.quantile(wall, (0.75, 0.25))) / contrast + _TINY),
        "odd_slice": np.abs(_off_line(blood.T)).max() / contrast,
    }


def _off_line(values: Array) -> Array:
    """Give how far each inner entry of (slice, ...) values lies from the mean of its two neighbours."""
    return values[1:-1] - (values[:-2] + values[2:]) / 2
