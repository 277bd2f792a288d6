"""A synthetic short-axis cine with known truth, drawn by code. It is no person's heart.

The numbers within each part of the drawing were chosen by eye. Positions are in mm from the centre of the LV's base:
z towards the apex, y inferior, and x away from the RV. Signals run from 0 for air to about 1 for fat.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.parallel import in_threads

_PIXEL_MM, _SLICE_MM, _SHAPE = 1.5, 9.0, (11, 160, 176)
_CYCLE_MS = 900.0
_LV_ROW, _LV_COLUMN = 76, 100
_BASE_SLICE = 0.9
_HEART_BOX = np.s_[:, 30:122, 42:138]
"""The voxels that change from frame to frame."""
_CONTRACTION = {0: 0, 0.05: 0.07, 0.2: 0.7, 0.35: 1, 0.43: 0.92, 0.6: 0.3, 0.83: 0.2, 1: 0}
"""From 0 at ED to 1 at ES, by share of the cycle: ejection, early filling, diastasis and the atrial kick."""
_BLOOD, _MUSCLE, _FAT, _LUNG, _LIVER = 0.8, 0.17, 0.95, 0.04, 0.27
_TEXTURE_SIGMAS_PIXELS, _BLUR_SIGMAS_PIXELS = (0, 1.3, 1.3), (0, 0.65, 0.65)
_NOISE_SD = 5
"""In stored grey levels."""
_APEX_MM = 81.0
_PAPILLARY_ANGLES = (-0.75, 1.05)
_ABOVE_THE_BASE = {
    "left atrium": ((14, 10), (17, 29)),
    "right atrium": ((14, -42), (25, 19)),
    "aorta": ((-14, -14), (13, 14)),
    "pulmonary trunk": ((-34, 2), (10, 17)),
}
"""The (y, x) centre and radii of each."""

_Pair = tuple[Array | float, Array | float]


def synthetic_sample(*, frames: int = 20, seed: int = 0) -> tuple[Cine, Cine]:
    """Give an image like balanced SSFP, and its true labels. ED is frame 0."""
    random = np.random.default_rng(seed)
    slices, rows, columns = np.indices(_SHAPE, np.float32, sparse=True)
    z, y, x = (slices - _BASE_SLICE) * _SLICE_MM, (rows - _LV_ROW) * _PIXEL_MM, (columns - _LV_COLUMN) * _PIXEL_MM
    texture = ndimage.gaussian_filter(random.standard_normal(_SHAPE, np.float32), _TEXTURE_SIGMAS_PIXELS)
    texture /= texture.std()
    chest = _chest(z, y, x, texture)
    coil_gain = 400 * np.exp(-(x + 0.6 * y) / 420)
    round_heart = _Canvas(chest[_HEART_BOX], z, y[:, _HEART_BOX[1]], x[..., _HEART_BOX[2]], texture[_HEART_BOX])

    def draw(frame: int) -> tuple[Array, Array]:
        contraction = float(np.interp(frame / frames, list(_CONTRACTION), list(_CONTRACTION.values())))
        image, labels = chest.copy(), np.zeros(_SHAPE, np.uint8)
        labels[_HEART_BOX] = _paint_heart(replace(round_heart, image=image[_HEART_BOX]), contraction)
        image = ndimage.gaussian_filter(image, _BLUR_SIGMAS_PIXELS, truncate=2.5) * coil_gain
        noise = _NOISE_SD * np.random.default_rng([seed, frame]).standard_normal(_SHAPE, np.float32)
        return np.abs(image + noise).astype(np.int16), labels

    voxels, truth = map(np.array, zip(*in_threads(draw, range(frames)), strict=True))
    cine = Cine(
        voxels[:, ::-1].copy(),
        _short_axis_geometry(),
        times_ms=tuple(frame * _CYCLE_MS / frames for frame in range(frames)),
        description="Synthetic sample",
    )
    return cine, replace(cine, voxels=truth[:, ::-1].copy())


def _short_axis_geometry() -> Geometry:
    """Place the stack in a patient. It is stored from apex to base, which makes its axes right-handed, as in DICOM."""
    columns_lps, rows_lps = np.array([0.68, 0.7332, 0]), np.array([-0.3446, 0.3196, -0.8827])
    base_lps_mm = np.array([20, -10, 20])
    matrix = np.eye(4)
    steps = [columns_lps * _PIXEL_MM, rows_lps * _PIXEL_MM, -np.cross(columns_lps, rows_lps) * _SLICE_MM]
    matrix[:3, :3] = np.stack(steps, 1)
    matrix[:3, 3] = base_lps_mm - matrix[:3, :3] @ [_LV_COLUMN, _LV_ROW, 1]
    reverse_slices = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, _SHAPE[0] - 1], [0, 0, 0, 1]])
    return Geometry(matrix @ reverse_slices, oriented=True)


def _ellipse(y: Array, x: Array, centre: _Pair, radii: _Pair) -> Array:
    """Give the distance from the centre, in units of the radius."""
    return np.sqrt(((y - centre[0]) / radii[0]) ** 2 + ((x - centre[1]) / radii[1]) ** 2)


def _chest(z: Array, y: Array, x: Array, texture: Array) -> Array:
    """Draw all that does not move. Where parts overlap, the first listed shows. What is left is lung."""
    body = _ellipse(y, x, (38, 10 - 0.05 * z), (135 - 0.45 * z, 122 - 0.55 * z))
    ribs = np.sin(13 * np.arctan2(y - 30, x - 5) + z / 12) > 0.45
    stomach = _ellipse(y, x, (70, 40), (26, 30))
    parts: dict[str, tuple[Array, Array | float]] = {
        "air": (body > 1, 0.01),
        "subcutaneous fat": (body > 0.93, _FAT),
        "ribs": ((body > 0.81) & (body < 0.87) & ribs, 0.5),
        "chest wall": (body > 0.79, _MUSCLE + 0.03),
        "stomach contents": (stomach < 0.85, 0.62),
        "stomach wall": (stomach < 1.05, _MUSCLE),
        "liver": (_ellipse(y, x, (84 - 0.003 * z**2, -30), (52, 80)) < 1, _LIVER + 0.3 * (texture > 2.4)),
        "abdominal fat": (y > 44, 0.55 + 0.12 * texture),
    }
    lung = _LUNG + 0.3 * (texture - 1.9).clip(0)
    image = np.select([where for where, _ in parts.values()], [signal for _, signal in parts.values()], lung)
    return (image * (1 + 0.05 * texture)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Canvas:
    """A (slice, row, column) image to paint on, the position of its voxels, and smooth noise of unit variance."""

    image: Array
    z: Array
    y: Array
    x: Array
    texture: Array

    @property
    def blood(self) -> Array:
        return _BLOOD * (1 + 0.035 * self.texture)

    def ellipse(self, centre: _Pair, radii: _Pair) -> Array:
        return _ellipse(self.y, self.x, centre, radii)

    def paint(self, where: Array, signal: Array | float) -> None:
        np.copyto(self.image, signal, where=where)


@dataclass(frozen=True, eq=False)
class _Ventricles:
    """The ventricles at one moment.

    Attributes
    ----------
    below_base
        Marks the slices that hold them.
    cavity, epicardium, rv
        Each is less than 1 inside its surface.
    outside_mm
        About how far a voxel lies outside both ventricles.
    cavity_radius_mm, cavity_taper
        The cavity's radius at the base, and the share of it that is left on each slice.
    """

    below_base: Array
    cavity: Array
    epicardium: Array
    rv: Array
    outside_mm: Array
    cavity_radius_mm: float
    cavity_taper: Array

    @classmethod
    def at(cls, canvas: _Canvas, contraction: float) -> "_Ventricles":
        """Shape the ventricles, `contraction` of the way from ED to ES. The base descends towards a fixed apex."""
        base, cavity_tip, rv_tip = 8 * contraction - 3, 75 - 2.5 * contraction, 74 - 9 * contraction

        def taper(tip: float, power: float = 3) -> Array:
            return np.sqrt((1 - ((canvas.z - base).clip(0) / (tip - base)) ** power).clip(1e-6))

        def lv_surface(radius: float, tip: float) -> Array:
            return canvas.ellipse((0, 0), (1.03 * radius * taper(tip), 0.97 * radius * taper(tip)))

        inner = 26.5 - 8.6 * contraction
        wall_at_ed = 34.2**2 * 84 - 26.5**2 * 78  # squared radius times length, which the wall keeps as it thickens
        outer = np.sqrt((wall_at_ed + inner**2 * (cavity_tip - base)) / (_APEX_MM - base))
        cavity, epicardium = lv_surface(inner, cavity_tip), lv_surface(outer, _APEX_MM)

        rv_taper = taper(rv_tip, 2.4)
        rv_centre = (0, (-24 + 3.5 * contraction) * rv_taper - 2)
        rv_radii = ((39 - 8 * contraction) * rv_taper, (38 - 9.5 * contraction) * rv_taper)
        rv = _ellipse(canvas.y, canvas.x + 0.2 * canvas.y, rv_centre, rv_radii)

        outside_lv = (epicardium - 1) * outer * taper(_APEX_MM)
        outside_rv = (rv - 1) * 34 * rv_taper + 99 * (rv_taper < 0.1)
        outside = np.minimum(outside_lv, outside_rv)
        return cls(canvas.z > base, cavity, epicardium, rv, outside, inner, taper(cavity_tip))


def _paint_heart(canvas: _Canvas, contraction: float) -> Array:
    """Paint the heart from the outside in, and give its labels."""
    ventricles = _Ventricles.at(canvas, contraction)
    _paint_pericardium(canvas, ventricles)
    _paint_ventricles(canvas, ventricles, contraction)
    _paint_papillary_muscles(canvas, ventricles)
    _paint_atria_and_vessels(canvas, ~ventricles.below_base)
    labels = np.zeros(canvas.image.shape, np.uint8)
    for value, surface in ((RV, ventricles.rv), (MYOCARDIUM, ventricles.epicardium), (LV, ventricles.cavity)):
        labels[(surface < 1) & ventricles.below_base] = value
    return labels


def _paint_pericardium(canvas: _Canvas, ventricles: _Ventricles) -> None:
    """Paint the pericardium, and the epicardial fat within it."""
    fat_mm = 2.2 + 0.25 * canvas.texture - 0.05 * canvas.x + 0.035 * canvas.z
    canvas.paint((ventricles.outside_mm < fat_mm + 1.5) & ventricles.below_base, _MUSCLE + 0.06)
    fat = (ventricles.outside_mm < fat_mm) & ventricles.below_base & (canvas.z < _APEX_MM - 8)
    canvas.paint(fat, _FAT * (0.6 + 0.05 * canvas.texture))


def _paint_ventricles(canvas: _Canvas, ventricles: _Ventricles, contraction: float) -> None:
    """Paint the RV's wall and blood, and then the LV's over them."""
    canvas.paint((ventricles.rv < 1.07 + 0.04 * contraction) & ventricles.below_base, _MUSCLE + 0.04)
    canvas.paint((ventricles.rv < 1) & ventricles.below_base, 0.93 * canvas.blood)
    canvas.paint((ventricles.epicardium < 1) & ventricles.below_base, _MUSCLE * (1 + 0.08 * canvas.texture))
    canvas.paint((ventricles.cavity < 1) & ventricles.below_base, canvas.blood)


def _paint_papillary_muscles(canvas: _Canvas, ventricles: _Ventricles) -> None:
    from_axis = 0.68 * ventricles.cavity_radius_mm * ventricles.cavity_taper
    for angle in _PAPILLARY_ANGLES:
        muscle = canvas.ellipse((from_axis * np.sin(angle), from_axis * np.cos(angle)), (4.2, 3.6))
        canvas.paint((muscle < 1) & (canvas.z > 20) & (canvas.z < 58), _MUSCLE + 0.05)


def _paint_atria_and_vessels(canvas: _Canvas, above_base: Array) -> None:
    mediastinum = canvas.ellipse((-2, -14), (46, 50)) < 1 + 0.03 * canvas.texture
    canvas.paint(mediastinum & above_base, 0.36 + 0.1 * canvas.texture)
    for centre, radii in _ABOVE_THE_BASE.values():
        chamber = canvas.ellipse(centre, radii)
        canvas.paint((chamber < 1.08) & above_base, _MUSCLE + 0.15)
        canvas.paint((chamber < 1) & above_base, 0.9 * canvas.blood)
