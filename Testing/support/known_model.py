"""A heart that is known in three dimensions, and its true `model_` values. None of it calls the product.

The LV's borders are half ellipsoids under a flat base. The epicardium lies off centre, so no two segments of a level
are alike. Places are in mm towards the septum, the anterior wall and the apex.
"""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from support.known_values import SEGMENTS
from support.phantoms import ANTERIOR, APEX, SEPTAL

AXES = np.array([SEPTAL, ANTERIOR, APEX])
BASE, CAVITY, LENGTH, WALL, TIP = (0, 11), (26, 18.5), (80, 69), (9, 12.7), (7, 7)
"""At ED and at ES: the base's level, the cavity's radius and length, and the wall at its side and at its tip."""
OFF_CENTRE = np.array([[2.2, 1.0, 0], [3.0, 1.4, 0]])
RV = np.array([[44, 40, 66], [36, 34, 55]])
"""The half axes of an ellipsoid `RV_CENTRE` towards the septum. The RV is its septal part outside the LV."""
RV_CENTRE = 22
SLICE_MM, PIXEL_MM = 8.0, 1.25


def _border(layer, phase):
    """The centre and the half axes of the endocardium (0) or the epicardium (1), at ED (0) or at ES (1)."""
    radius = CAVITY[phase] + layer * WALL[phase]
    return layer * OFF_CENTRE[phase] + [0, 0, BASE[phase]], [radius, radius, LENGTH[phase] + layer * TIP[phase]]


def tissue(layer, phase, down, around):
    """The (..., 3) places of the tissue `down` radians from the base, and `around` from the septum to anterior."""
    down, around = np.broadcast_arrays(down, around)
    centre, axes = _border(layer, phase)
    return centre + axes * np.stack([np.cos(down) * np.cos(around), np.cos(down) * np.sin(around), np.sin(down)], -1)


def labels_at(points, phase):
    def holds(centre, axes):
        return (((points - centre) / axes) ** 2).sum(-1) < 1

    right = holds(np.array([RV_CENTRE, 0, BASE[phase]]), RV[phase]) & (points[..., 0] > 0)
    labels = np.select([holds(*_border(0, phase)), holds(*_border(1, phase)), right], [1, 2, 3])
    return np.uint8(labels * (points[..., 2] > BASE[phase]))


@cache
def drawn():
    """Give the (phase, slice, row, column) labels of a stack, and their matrix to LPS."""
    steps, first = np.array([PIXEL_MM, PIXEL_MM, SLICE_MM]), np.array([-45, -50, -SLICE_MM / 2])
    points = first + steps * np.moveaxis(np.indices((13, 80, 96))[::-1], 0, -1)
    matrix = np.eye(4)
    matrix[:3] = np.c_[AXES.T * steps, first @ AXES]
    return np.array([labels_at(points, phase) for phase in (0, 1)]), matrix


def _volume_ml(layer, phase):
    return 2 / 3 * np.pi * np.prod(_border(layer, phase)[1]) / 1000


@cache
def model_values():
    """All but the scores on the modes of shape, which only the template defines."""
    values, grid = {}, np.moveaxis(np.mgrid[0.5:70, -44.5:45, 0.5:80], 0, -1)
    right = [np.count_nonzero(labels_at(grid, phase) == 3) / 1000 for phase in (0, 1)]
    for side, (edv, esv) in {"lv": (_volume_ml(0, 0), _volume_ml(0, 1)), "rv": right}.items():
        values |= {f"{side}_edv_ml": edv, f"{side}_esv_ml": esv, f"{side}_sv_ml": edv - esv}
        values[f"{side}_ef_percent"] = 100 * (1 - esv / edv)
    values["lv_mass_g"] = 1.05 * (_volume_ml(1, 0) - _volume_ml(0, 0))

    down, around = np.linspace(0, np.pi / 2, 121)[:, None], np.radians(np.arange(-179, 180, 2))
    middles = [(tissue(0, phase, down, around) + tissue(1, phase, down, around)) / 2 for phase in (0, 1)]
    along, across = ([np.linalg.norm(np.gradient(one, axis=axis), axis=-1) for one in middles] for axis in (0, 1))
    level = 3 * middles[0][..., 2] // LENGTH[0]  # the fourth level lies beyond the cavity
    areas, thickness = along[0] * across[0] * (level < 3), []
    for phase, name in enumerate(("ed", "es")):
        borders = (KDTree(tissue(layer, phase, down, around).reshape(-1, 3)) for layer in (0, 1))
        thickness.append(sum(border.query(middles[phase])[0] for border in borders))
        values[f"wall_thickness_{name}_mm"] = np.average(thickness[phase], weights=areas)
        values[f"lv_sphericity_{name}"] = 4 * (CAVITY[phase] / LENGTH[phase]) ** 2
        for key, (third, [middle], width) in SEGMENTS.items():
            is_near = np.cos(around - np.radians(middle)) > np.cos(np.radians(width / 2))
            weights = areas * is_near * (level == third)
            values[f"{key}_thickness_{name}_mm"] = np.average(thickness[phase], weights=weights)
    values["max_wall_thickness_mm"] = thickness[0][level < 3].max()
    values["radial_strain_percent"] = 100 * (values["wall_thickness_es_mm"] / values["wall_thickness_ed_mm"] - 1)
    for name, (before, after) in {"longitudinal": along, "circumferential": across}.items():
        values[f"{name}_strain_percent"] = 100 * np.average(after / before.clip(1e-9) - 1, weights=areas)
    return {f"model_{key}": value for key, value in values.items()}
