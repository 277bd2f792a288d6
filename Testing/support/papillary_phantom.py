"""An LV whose papillary muscles and trabeculae have a known volume, scanned with partial volume, blur and noise."""

from functools import cache

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.measuring import measure
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.structures import VENTRICLES

PIXEL_MM, SLICE_MM = 1.5, 9.0
VOXEL_G = 1.05 * PIXEL_MM**2 * SLICE_MM / 1000
_SHAPE, _FINE = (10, 56, 56), 3
"""Each voxel is the mean of this many finer ones along each axis."""


def _coarse(fine):
    return fine.reshape(_SHAPE[0], _FINE, _SHAPE[1], _FINE, _SHAPE[2], _FINE).mean((1, 3, 5))


@cache
def _tissues(radius_mm, trabeculae, on_wall):
    """Give each voxel's share of the cavity, of all within the epicardium, and of the muscle within the cavity."""
    z, y, x = ((index + 0.5) / _FINE for index in np.indices(np.multiply(_SHAPE, _FINE), sparse=True))
    z, point = z * SLICE_MM, (x - 28.2 + 1j * (y - 27.7)) * PIXEL_MM
    inner, outer = (r * np.sqrt((1 - (z / length) ** 2).clip(0)) for r, length in ((27, 78), (36, 86)))
    muscle = np.zeros(np.multiply(_SHAPE, _FINE), bool)
    for angle in (-0.9, 1.0):
        muscle |= (np.abs(point - (inner if on_wall else 16) * np.exp(1j * angle)) < radius_mm) & (z > 18) & (z < 58)
    for angle in np.linspace(-2, 2, trabeculae):
        muscle |= (np.abs(point - (inner - 3) * np.exp(1j * angle)) < 1.6) & (z > 25) & (z < 62)
    cavity = np.abs(point) < inner
    return _coarse(cavity), _coarse(np.abs(point) < outer), _coarse(muscle & cavity)


def papillary_phantom(radius_mm=5.0, trabeculae=0, on_wall=False, wall=0.25, noise=0.03, blur_pixels=0.6):
    """Give a cine of one frame, its labels, and the grams of muscle in the cavity. Blood's signal is 1."""
    cavity, heart, muscle = _tissues(radius_mm, trabeculae, on_wall)
    signal = 0.5 * (1 - heart) + wall * heart + (1 - wall) * (cavity - muscle)
    real, imaginary = np.random.default_rng(0).normal(0, noise, (2, *_SHAPE))
    images = np.hypot(ndimage.gaussian_filter(signal, blur_pixels, axes=(1, 2)) + real, imaginary)
    labels = np.select([cavity > 0.5, heart > 0.5], [1, 2]).astype(np.uint8)
    cine = Cine(images[None].astype(np.float32), Geometry.from_spacing(SLICE_MM, PIXEL_MM, PIXEL_MM))
    return cine, labels[None], muscle.sum() * VOXEL_G


def papillary_mass(cine, labels, prior="network", papillary="cavity", warnings=()):
    """Give what `measure` reports for labels that a method made, or None."""
    made = Provenance("a method", {"prior": prior, "papillary": papillary})
    return measure(Segmentation(cine.labelled(labels, VENTRICLES), None, warnings, made, cine)).values.get(
        "lv_papillary_mass_g"
    )
