"""The synthetic short-axis stack."""

from dataclasses import replace

import numpy as np

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.parallel import in_threads
from cardiac_cine.sample import drawing
from cardiac_cine.sample.drawing import FRAMES, MUSCLE, PIXEL_MM, Canvas, Ventricles

_SLICE_MM, _SHAPE = 9.0, (11, 160, 176)
_LV_ROW, _LV_COLUMN = 76, 100
_BASE_SLICE = 0.9
BASAL_SLICE_MM = (1 - _BASE_SLICE) * _SLICE_MM
"""The z of the basal slice."""
_HEART_BOX = np.s_[:, 30:122, 42:138]
"""The voxels that change from frame to frame."""
_ABOVE_THE_BASE = {
    "left atrium": ((14, 10), (17, 29)),
    "right atrium": ((14, -42), (25, 19)),
    "aorta": ((-14, -14), (13, 14)),
    "pulmonary trunk": ((-34, 2), (10, 17)),
}
"""The (y, x) centre and radii of each."""


def synthetic_sample(*, frames: int = FRAMES) -> tuple[Cine, Cine]:
    """Give an image like balanced SSFP, and its true labels. ED is frame 0."""
    slices, rows, columns = np.indices(_SHAPE, np.float32, sparse=True)
    z, y, x = (slices - _BASE_SLICE) * _SLICE_MM, (rows - _LV_ROW) * PIXEL_MM, (columns - _LV_COLUMN) * PIXEL_MM
    texture = drawing.texture_of(_SHAPE, 0)
    chest = drawing.chest_at(z, y, x, texture)
    round_heart = Canvas(chest[_HEART_BOX], z, y[:, _HEART_BOX[1]], x[..., _HEART_BOX[2]], texture[_HEART_BOX])

    def draw(frame: int) -> tuple[Array, Array]:
        contraction, image, labels = drawing.contraction_at(frame / frames), chest.copy(), np.zeros(_SHAPE, np.uint8)
        canvas = replace(round_heart, image=image[_HEART_BOX])
        ventricles = Ventricles.at(canvas, contraction)
        labels[_HEART_BOX] = drawing.paint_below_base(canvas, ventricles, contraction)
        _paint_atria_and_vessels(canvas, ~ventricles.below_base)
        return drawing.scanned(image, y, x, [0, frame]), labels

    voxels, truth = map(np.array, zip(*in_threads(draw, range(frames)), strict=True))
    cine = Cine(
        voxels[:, ::-1].copy(),
        _geometry(),
        times_ms=drawing.times_ms(frames),
        description="Synthetic sample",
    )
    return cine, replace(cine, voxels=truth[:, ::-1].copy())


def _geometry() -> Geometry:
    """Place the stack in a patient. It is stored from apex to base, which makes its axes right-handed, as in DICOM."""
    matrix = np.eye(4)
    matrix[:3, :3] = drawing.AXES_LPS * [PIXEL_MM, PIXEL_MM, _SLICE_MM]
    matrix[:3, 3] = drawing.BASE_LPS - matrix[:3, :3] @ [_LV_COLUMN, _LV_ROW, 1]
    reverse_slices = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, _SHAPE[0] - 1], [0, 0, 0, 1]])
    return Geometry(matrix @ reverse_slices, oriented=True)


def _paint_atria_and_vessels(canvas: Canvas, above_base: Array) -> None:
    mediastinum = canvas.ellipse((-2, -14), (46, 50)) < 1 + 0.03 * canvas.texture
    canvas.paint(mediastinum & above_base, 0.36 + 0.1 * canvas.texture)
    for centre, radii in _ABOVE_THE_BASE.values():
        chamber = canvas.ellipse(centre, radii)
        canvas.paint((chamber < 1.08) & above_base, MUSCLE + 0.15)
        canvas.paint((chamber < 1) & above_base, 0.9 * canvas.blood)
