"""A synthetic short-axis cine with known truth, drawn by code. It is no person's heart."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine, Geometry
from cardiac_cine.labels.structures import LV, MYOCARDIUM, RV
from cardiac_cine.parallel import in_threads

_PIXEL_MM, _SLICE_MM, _SHAPE = 1.5, 9.0, (11, 160, 176)
_CYCLE_MS = 900.0
_Pair = tuple[Array | float, Array | float]
_BLOOD, _MUSCLE, _FAT, _LUNG, _LIVER = 0.8, 0.17, 0.95, 0.04, 0.27


def synthetic_sample(*, frames: int = 20, seed: int = 0) -> tuple[Cine, Cine]:
    """Give an image like balanced SSFP, and its true labels. ED is frame 0."""
    random = np.random.default_rng(seed)
    index = np.indices(_SHAPE, np.float32, sparse=True)
    # mm from the centre of the LV's base: z towards the apex, y inferior, x away from the RV
    z, y, x = (index[0] - 0.9) * _SLICE_MM, (index[1] - 76) * _PIXEL_MM, (index[2] - 100) * _PIXEL_MM
    texture = ndimage.gaussian_filter(random.standard_normal(_SHAPE, np.float32), (0, 1.3, 1.3))
    texture /= texture.std()
    chest = _chest(z, y, x, texture)
    coil = 400 * np.exp(-(x + 0.6 * y) / 420)
    near = np.s_[:, 30:122, 42:138]

    def draw(frame: int) -> tuple[Array, Array]:
        squeeze = np.interp(
            frame / frames, [0, 0.05, 0.2, 0.35, 0.43, 0.6, 0.83, 1], [0, 0.07, 0.7, 1, 0.92, 0.3, 0.2, 0]
        )
        image, labels = chest.copy(), np.zeros(_SHAPE, np.uint8)
        _heart(image[near], labels[near], z, y[:, near[1]], x[..., near[2]], float(squeeze), texture[near])
        image = ndimage.gaussian_filter(image, (0, 0.65, 0.65), truncate=2.5) * coil
        noise = 5 * np.random.default_rng([seed, frame]).standard_normal(_SHAPE, np.float32)
        return np.abs(image + noise).astype(np.int16), labels

    voxels, truth = map(np.array, zip(*in_threads(draw, range(frames)), strict=True))
    columns, rows = np.array([0.68, 0.7332, 0]), np.array([-0.3446, 0.3196, -0.8827])
    matrix = np.eye(4)
    matrix[:3, :3] = np.stack([columns * _PIXEL_MM, rows * _PIXEL_MM, -np.cross(columns, rows) * _SLICE_MM], 1)
    matrix[:3, 3] = np.array([20, -10, 20]) - matrix[:3, :3] @ [100, 76, 1]
    # Slices are stored from apex to base, which makes the axes right-handed, as DICOM's are.
    matrix = matrix @ np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, _SHAPE[0] - 1], [0, 0, 0, 1]])
    cine = Cine(
        voxels[:, ::-1].copy(),
        Geometry(matrix, oriented=True),
        times_ms=tuple(frame * _CYCLE_MS / frames for frame in range(frames)),
        description="Synthetic sample",
    )
    return cine, replace(cine, voxels=truth[:, ::-1].copy())


def _ellipse(y: Array, x: Array, centre: _Pair, radii: _Pair) -> Array:
    """Give the distance from the centre, in units of the radius."""
    return np.sqrt(((y - centre[0]) / radii[0]) ** 2 + ((x - centre[1]) / radii[1]) ** 2)


def _chest(z: Array, y: Array, x: Array, texture: Array) -> Array:
    body = _ellipse(y, x, (38, 10 - 0.05 * z), (135 - 0.45 * z, 122 - 0.55 * z))
    ribs = np.sin(13 * np.arctan2(y - 30, x - 5) + z / 12) > 0.45
    layers: list[tuple[Array, Array | float]] = [
        (body > 1, 0.01),
        (body > 0.93, _FAT),
        ((body > 0.81) & (body < 0.87) & ribs, 0.5),
        (body > 0.79, _MUSCLE + 0.03),
        (_ellipse(y, x, (70, 40), (26, 30)) < 0.85, 0.62),  # the stomach
        (_ellipse(y, x, (70, 40), (26, 30)) < 1.05, _MUSCLE),
        (_ellipse(y, x, (84 - 0.003 * z**2, -30), (52, 80)) < 1, _LIVER + 0.3 * (texture > 2.4)),
        (y > 44, 0.55 + 0.12 * texture),
    ]
    lung = _LUNG + 0.3 * (texture - 1.9).clip(0)
    image: Array = np.select([where for where, _ in layers], [value for _, value in layers], lung) * (
        1 + 0.05 * texture
    )
    return image.astype(np.float32)


def _heart(image: Array, labels: Array, z: Array, y: Array, x: Array, squeeze: float, texture: Array) -> None:
    """Paint the heart, `squeeze` of the way from ED to ES. The wall keeps its volume, and the base descends."""
    base, tip, apex = 8 * squeeze - 3, 75 - 2.5 * squeeze, 81.0

    def girth(end: float, power: float = 3) -> Array:
        return np.sqrt((1 - ((z - base).clip(0) / (end - base)) ** power).clip(1e-6))

    radius = 26.5 - 8.6 * squeeze
    outer = np.sqrt((34.2**2 * 84 - 26.5**2 * 78 + radius**2 * (tip - base)) / (apex - base))
    cavity = _ellipse(y, x, (0, 0), (1.03 * radius * girth(tip), 0.97 * radius * girth(tip)))
    wall = _ellipse(y, x, (0, 0), (1.03 * outer * girth(apex), 0.97 * outer * girth(apex)))
    size = girth(74 - 9 * squeeze, 2.4)
    right = _ellipse(
        y, x + 0.2 * y, (0, (-24 + 3.5 * squeeze) * size - 2), ((39 - 8 * squeeze) * size, (38 - 9.5 * squeeze) * size)
    )
    ventricles = z > base
    blood = _BLOOD * (1 + 0.035 * texture)

    rim = np.minimum((wall - 1) * outer * girth(apex), (right - 1) * 34 * size + 99 * (size < 0.1))
    fat = 2.2 + 0.25 * texture - 0.05 * x + 0.035 * z
    image[(rim < fat + 1.5) & ventricles] = _MUSCLE + 0.06  # the pericardium, and fat within it
    np.copyto(image, _FAT * (0.6 + 0.05 * texture), where=(rim < fat) & ventricles & (z < apex - 8))
    np.copyto(
        image, 0.36 + 0.1 * texture, where=(_ellipse(y, x, (-2, -14), (46, 50)) < 1 + 0.03 * texture) & ~ventricles
    )
    image[(right < 1.07 + 0.04 * squeeze) & ventricles] = _MUSCLE + 0.04
    np.copyto(image, 0.93 * blood, where=(right < 1) & ventricles)
    np.copyto(image, _MUSCLE * (1 + 0.08 * texture), where=(wall < 1) & ventricles)
    np.copyto(image, blood, where=(cavity < 1) & ventricles)
    for angle in (-0.75, 1.05):
        centre = (0.68 * radius * girth(tip) * np.sin(angle), 0.68 * radius * girth(tip) * np.cos(angle))
        image[(_ellipse(y, x, centre, (4.2, 3.6)) < 1) & (z > 20) & (z < 58)] = _MUSCLE + 0.05
    for centre, radii in (((14, 10), (17, 29)), ((14, -42), (25, 19)), ((-14, -14), (13, 14)), ((-34, 2), (10, 17))):
        chamber = _ellipse(y, x, centre, radii)  # the atria, the aorta and the pulmonary trunk
        image[(chamber < 1.08) & ~ventricles] = _MUSCLE + 0.15
        np.copyto(image, 0.9 * blood, where=(chamber < 1) & ~ventricles)
    for value, region in ((RV, right), (MYOCARDIUM, wall), (LV, cavity)):
        labels[(region < 1) & ventricles] = value
