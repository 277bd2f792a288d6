"""The synthetic chest and ventricles, drawn on any plane.

The numbers within each part of the drawing were chosen by eye. Positions are in mm from the centre of the LV's base:
z towards the apex, y inferior, and x away from the RV. Signals run from 0 for air to about 1 for fat.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array
from cardiac_cine.structures import LV, MYOCARDIUM, RV

FRAMES = 20
PIXEL_MM, CYCLE_MS = 1.5, 900.0
_X_LPS, _Y_LPS = np.array([0.68, 0.7332, 0]), np.array([-0.3446, 0.3196, -0.8827])
AXES_LPS, BASE_LPS = np.stack([_X_LPS, _Y_LPS, -np.cross(_X_LPS, _Y_LPS)], 1), np.array([20, -10, 20])
"""The directions of x, y and z in the patient, as columns; and the place of the middle of the basal slice."""
_CONTRACTION = {0: 0, 0.05: 0.07, 0.2: 0.7, 0.35: 1, 0.43: 0.92, 0.6: 0.3, 0.83: 0.2, 1: 0}
"""From 0 at ED to 1 at ES, by share of the cycle: ejection, early filling, diastasis and the atrial kick."""
_BLOOD, MUSCLE, FAT, _LUNG, _LIVER = 0.8, 0.17, 0.95, 0.04, 0.27
_TEXTURE_SIGMAS_PIXELS, _BLUR_SIGMAS_PIXELS = (0, 1.3, 1.3), (0, 0.65, 0.65)
_NOISE_SD = 5
"""In stored grey levels."""
_APEX_MM = 81.0
_PAPILLARY_ANGLES = (-0.75, 1.05)

_Pair = tuple[Array | float, Array | float]
Parts = dict[str, tuple[Array, Array | float]]
"""The mask and the signal of each organ."""


def contraction_at(share: float) -> float:
    """Give how far the ventricles have contracted at a share of the cycle."""
    return float(np.interp(share, list(_CONTRACTION), list(_CONTRACTION.values())))


def times_ms(frames: int) -> tuple[float, ...]:
    """Give the times of so many frames through one beat."""
    return tuple(frame * CYCLE_MS / frames for frame in range(frames))


def texture_of(shape: tuple[int, int, int], seed: int) -> Array:
    """Give smooth noise of unit variance."""
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    texture = ndimage.gaussian_filter(noise, _TEXTURE_SIGMAS_PIXELS)
    return texture / texture.std()


def scanned(signal: Array, y: Array, x: Array, seed: list[int]) -> Array:
    """Give (slice, row, column) signals as a scanner would store them: blurred, shaded by its coil, and noisy."""
    image = ndimage.gaussian_filter(signal, _BLUR_SIGMAS_PIXELS, truncate=2.5) * (400 * np.exp(-(x + 0.6 * y) / 420))
    noise = _NOISE_SD * np.random.default_rng(seed).standard_normal(signal.shape, np.float32)
    return np.abs(image + noise).astype(np.int16)


def _ellipse(y: Array, x: Array, centre: _Pair, radii: _Pair) -> Array:
    """Give the distance from the centre, in units of the radius."""
    return np.sqrt(((y - centre[0]) / radii[0]) ** 2 + ((x - centre[1]) / radii[1]) ** 2)


def chest_at(z: Array, y: Array, x: Array, texture: Array) -> Array:
    """Draw all that does not move in a short-axis stack."""
    body = _ellipse(y, x, (38, 10 - 0.05 * z), (135 - 0.45 * z, 122 - 0.55 * z))
    ribs = np.sin(13 * np.arctan2(y - 30, x - 5) + z / 12) > 0.45
    stomach = _ellipse(y, x, (70, 40), (26, 30))
    parts: Parts = {
        "air": (body > 1, 0.01),
        "subcutaneous fat": (body > 0.93, FAT),
        "ribs": ((body > 0.81) & (body < 0.87) & ribs, 0.5),
        "chest wall": (body > 0.79, MUSCLE + 0.03),
        "stomach contents": (stomach < 0.85, 0.62),
        "stomach wall": (stomach < 1.05, MUSCLE),
        "liver": (_ellipse(y, x, (84 - 0.003 * z**2, -30), (52, 80)) < 1, _LIVER + 0.3 * (texture > 2.4)),
        "abdominal fat": (y > 44, 0.55 + 0.12 * texture),
    }
    return chest_of(parts, texture)


def chest_of(parts: Parts, texture: Array) -> Array:
    """Draw the parts of a chest. Where they overlap, the first listed shows. What is left is lung."""
    lung = _LUNG + 0.3 * (texture - 1.9).clip(0)
    image = np.select([where for where, _ in parts.values()], [signal for _, signal in parts.values()], lung)
    return (image * (1 + 0.05 * texture)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Canvas:
    """A (slice, row, column) image to paint on, the position of its voxels, and smooth noise of unit variance."""

    image: Array
    z: Array
    y: Array
    x: Array
    texture: Array

    @property
    def blood(self) -> Array:
        """The signal of blood at each voxel."""
        return _BLOOD * (1 + 0.035 * self.texture)

    def ellipse(self, centre: _Pair, radii: _Pair) -> Array:
        """Give each voxel's distance from a (y, x) centre, in units of the radii."""
        return _ellipse(self.y, self.x, centre, radii)

    def paint(self, where: Array, signal: Array | float) -> None:
        """Set the signal within a mask."""
        np.copyto(self.image, signal, where=where)


@dataclass(frozen=True, eq=False)
class Ventricles:
    """The ventricles at one moment.

    Attributes
    ----------
    base_mm, below_base
        The z of the valve plane, and a mask of what lies on the ventricles' side of it.
    cavity, epicardium, rv
        Each is less than 1 inside its surface.
    outside_mm
        About how far a voxel lies outside both ventricles.
    cavity_radius_mm, cavity_taper
        The cavity's radius at the base, and the share of it that is left on each slice.
    """

    base_mm: float
    below_base: Array
    cavity: Array
    epicardium: Array
    rv: Array
    outside_mm: Array
    cavity_radius_mm: float
    cavity_taper: Array

    @classmethod
    def at(cls, canvas: Canvas, contraction: float) -> "Ventricles":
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
        return cls(base, canvas.z > base, cavity, epicardium, rv, outside, inner, taper(cavity_tip))


def paint_below_base(canvas: Canvas, ventricles: Ventricles, contraction: float) -> Array:
    """Paint the ventricles from the outside in, and give their labels."""
    _paint_pericardium(canvas, ventricles)
    _paint_ventricles(canvas, ventricles, contraction)
    _paint_papillary_muscles(canvas, ventricles)
    labels = np.zeros(canvas.image.shape, np.uint8)
    for value, surface in ((RV, ventricles.rv), (MYOCARDIUM, ventricles.epicardium), (LV, ventricles.cavity)):
        labels[(surface < 1) & ventricles.below_base] = value
    return labels


def _paint_pericardium(canvas: Canvas, ventricles: Ventricles) -> None:
    """Paint the pericardium, and the epicardial fat within it."""
    fat_mm = 2.2 + 0.25 * canvas.texture - 0.05 * canvas.x + 0.035 * canvas.z
    canvas.paint((ventricles.outside_mm < fat_mm + 1.5) & ventricles.below_base, MUSCLE + 0.06)
    fat = (ventricles.outside_mm < fat_mm) & ventricles.below_base & (canvas.z < _APEX_MM - 8)
    canvas.paint(fat, FAT * (0.6 + 0.05 * canvas.texture))


def _paint_ventricles(canvas: Canvas, ventricles: Ventricles, contraction: float) -> None:
    """Paint the RV's wall and blood, and then the LV's over them."""
    canvas.paint((ventricles.rv < 1.07 + 0.04 * contraction) & ventricles.below_base, MUSCLE + 0.04)
    canvas.paint((ventricles.rv < 1) & ventricles.below_base, 0.93 * canvas.blood)
    canvas.paint((ventricles.epicardium < 1) & ventricles.below_base, MUSCLE * (1 + 0.08 * canvas.texture))
    canvas.paint((ventricles.cavity < 1) & ventricles.below_base, canvas.blood)


def _paint_papillary_muscles(canvas: Canvas, ventricles: Ventricles) -> None:
    from_axis = 0.68 * ventricles.cavity_radius_mm * ventricles.cavity_taper
    for angle in _PAPILLARY_ANGLES:
        muscle = canvas.ellipse((from_axis * np.sin(angle), from_axis * np.cos(angle)), (4.2, 3.6))
        canvas.paint((muscle < 1) & (canvas.z > 20) & (canvas.z < 58), MUSCLE + 0.05)
