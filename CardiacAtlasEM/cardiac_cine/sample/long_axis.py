"""The synthetic heart's three long-axis views, with atria that are parts of ellipses."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import CHAMBERS, Array, Cine, Geometry, View
from cardiac_cine.sample import drawing
from cardiac_cine.sample.drawing import FRAMES, MUSCLE, PIXEL_MM, Canvas, Ventricles
from cardiac_cine.sample.short_axis import BASAL_SLICE_MM
from cardiac_cine.structures import LA, LV, MYOCARDIUM, RA, RV

_SHAPE, _BASE_ROW, _AXIS_COLUMN = (1, 168, 168), 92, 88.5
_TURNS_DEGREES = {View.FOUR_CHAMBER: -15, View.THREE_CHAMBER: 40, View.TWO_CHAMBER: 90}
"""From the septum towards the anterior wall."""
_THICKNESS_MM = 6.0
_ATRIA = {RA: (RV, (1.3, 1.9), (36, 52)), LA: (LV, (1.02, 1.5), (34, 54))}
"""Each atrium's ventricle; and at ED and at ES, its width over its valve's, and its depth in mm."""
_ANNULUS_MM = 5.0
"""A ring of this radius narrows each valve."""
_AORTIC_SHARE = 0.45
"""Of the width of the LV's base, in the three-chamber view."""


def synthetic_long_axis(view: View) -> tuple[Cine, Cine]:
    """Give one view's image, with the apex at the top, and its true labels. The mitral valve descends by 8 mm."""
    turn = np.radians(_TURNS_DEGREES[view])
    _, rows, columns = np.indices(_SHAPE, np.float32)
    z, across = (_BASE_ROW - rows) * PIXEL_MM, (columns - _AXIS_COLUMN) * PIXEL_MM
    y, x = across * np.float32(np.sin(turn)), across * np.float32(np.cos(turn))
    texture = drawing.texture_of(_SHAPE, 1)
    chest = _chest(z, across, texture, view)
    voxels, truth = [], []
    for frame in range(FRAMES):
        contraction, canvas = drawing.contraction_at(frame / FRAMES), Canvas(chest.copy(), z, y, x, texture)
        ventricles = Ventricles.at(canvas, contraction)
        below = drawing.paint_below_base(canvas, ventricles, contraction)
        labels = _paint_above_base(canvas, across, ventricles, below, view, contraction)
        voxels.append(drawing.scanned(canvas.image, y, x, [0, frame, _TURNS_DEGREES[view] % 360]))
        truth.append(labels)
    sideways, to_apex = drawing.AXES_LPS @ [np.cos(turn), np.sin(turn), 0], drawing.AXES_LPS[:, 2]
    matrix = np.eye(4)
    matrix[:3, :3] = np.c_[sideways * PIXEL_MM, -to_apex * PIXEL_MM, np.cross(to_apex, sideways) * _THICKNESS_MM]
    matrix[:3, 3] = drawing.BASE_LPS - BASAL_SLICE_MM * to_apex - matrix[:3, :3] @ [_AXIS_COLUMN, _BASE_ROW, 0]
    times = drawing.times_ms(FRAMES)
    cine = Cine(np.array(voxels), Geometry(matrix, oriented=True), times, description=f"Synthetic {view.words} view")
    return cine, replace(cine, voxels=np.array(truth), view=view, label_set=CHAMBERS[view])


def _paint_above_base(
    canvas: Canvas, across: Array, ventricles: Ventricles, below: Array, view: View, contraction: float
) -> Array:
    """Paint a view's atria, valve rings and aorta on the ventricles' labels `below`, and give all its labels."""
    labels = below * np.isin(below, CHAMBERS[view].values)
    at_valve = np.flatnonzero(ventricles.below_base[0, :, 0])[-1]
    for value, (ventricle, *sizes) in _ATRIA.items():
        if len(hinges := across[0, at_valve, below[0, at_valve] == ventricle]) and value in CHAMBERS[view].values:
            inset = _ANNULUS_MM * (1 - contraction / 2) - PIXEL_MM / 2
            ends = hinges[0] + inset, hinges[-1] - inset
            rings = [ends[0] - _ANNULUS_MM, ends[1] + _ANNULUS_MM]
            if view is View.FOUR_CHAMBER:  # the septum takes the place of one ring
                ends, rings = ((hinges[0], ends[1]), rings[1:]) if value == LA else ((ends[0], hinges[-1]), rings[:1])
            if view is View.THREE_CHAMBER:  # the aortic valve takes the septal part of the base
                aortic = hinges[0], hinges[0] + _AORTIC_SHARE * (ends[1] - hinges[0])
                ends, rings = (aortic[1] + PIXEL_MM, ends[1]), rings[1:]
            width, depth = (np.interp(contraction, [0, 1], size) for size in sizes)
            labels[_paint_atrium(canvas, across, ventricles.base_mm, ends, (width, depth), contraction)] = value
            if view is View.THREE_CHAMBER:
                labels[_paint_aorta(canvas, across, ventricles.base_mm, aortic)] = 0
            for centre in rings:
                ring = (np.hypot(across - centre, (canvas.z - ventricles.base_mm) / 1.6) < _ANNULUS_MM) & (
                    labels != value
                )
                canvas.paint(ring, MUSCLE)
                labels[ring] = MYOCARDIUM * ventricles.below_base[ring] * (value == LA)
    return labels


def _chest(z: Array, across: Array, texture: Array, view: View) -> Array:
    """Draw all that does not move in a long-axis view."""
    body = np.hypot((z + 12) / 122, (across + 4) / 124)
    parts: drawing.Parts = {
        "air": (body > 1, 0.01),
        "subcutaneous fat": (body > 0.93, drawing.FAT),
        "chest wall": (body > 0.82, MUSCLE + 0.03),
        "descending aorta": (np.hypot(z + 62, across - 26) < 11, 0.75),
        "spine": (np.hypot(z + 78, across + 4) < 17, 0.3),
        "liver": ((across > 36 - 0.004 * z.clip(0) ** 2) & (z > -25) & (view is View.TWO_CHAMBER), 0.27),
    }
    return drawing.chest_of(parts, texture)


def _paint_atrium(
    canvas: Canvas,
    across: Array,
    base: float,
    hinges: tuple[float, float],
    size: tuple[float, float],
    contraction: float,
) -> Array:
    """Paint an atrium on its valve, and give its mask. `size` is its width over the valve's, and its depth in mm."""
    middle, half_valve = np.mean(hinges), (hinges[1] - hinges[0]) / 2
    below_centre = np.sqrt(1 - 1 / size[0] ** 2)
    half_length = size[1] / (1 + below_centre)
    radius = np.hypot((across - middle) / (size[0] * half_valve), (canvas.z - base) / half_length + below_centre)
    above = canvas.z <= base
    canvas.paint((radius < 1.09) & above, MUSCLE + 0.1)
    canvas.paint((radius < 1) & above, 0.97 * canvas.blood)
    inward = 1 - np.abs(across - middle) / half_valve
    leaflets = (np.abs(canvas.z - base - 3 * inward) < PIXEL_MM / 2) & (inward > 0) & (inward < 0.8)
    canvas.paint(leaflets, (0.75 - 0.15 * contraction) * canvas.blood)
    return (radius < 1) & above


def _paint_aorta(canvas: Canvas, across: Array, base: float, hinges: tuple[float, float]) -> Array:
    """Paint the aortic root on its valve, leaning away from the atrium, and give its mask with its wall."""
    height, half_valve = base - canvas.z, (hinges[1] - hinges[0]) / 2
    off_axis = np.hypot(across - np.mean(hinges) + 0.45 * height, (height - 50).clip(0))
    depth = (
        half_valve * (1 + 0.3 * np.sin(np.pi * (height / 20).clip(0, 1)) + 0.2 * (height / 20).clip(0, 1)) - off_axis
    )
    root = (depth > -2) & (height >= 0)
    canvas.paint(root, MUSCLE + 0.1)
    canvas.paint(root & (depth > 0), 0.95 * canvas.blood)
    canvas.paint((np.abs(height - 0.3 * depth) < PIXEL_MM / 2) & (depth > 0), 0.6 * canvas.blood)
    return root
