"""The LV's two contours in every slice and frame, as radii. Wall analysis and quality checks read these."""

from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.imaging.rays import along_rays, centroids, filled_length
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.parallel import in_threads
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV, RV

RAYS = 48
ANGLES = (np.arange(RAYS) + 0.5) * 2 * np.pi / RAYS
_HARMONICS = 5
_STEP_PIXELS = 0.7
_REACH = 0.8
"""Rays reach this share of the LV's width from the cavity's centre, which is past any wall."""
_THINNEST_WALL_PIXELS = 0.35
_RV_GAP = 0.15
"""The RV lies against the wall if it comes within this share of the epicardium's radius of it."""
_SEPTUM_RAYS = 180


@dataclass(frozen=True, eq=False)
class Contours:
    """Radii in mm, (frame, slice, ray), along `septum + ANGLES`.

    Attributes
    ----------
    septum
        Direction of the point midway between the RV's two insertions; None with no RV.
    to_apex
        1 where the slices run from base to apex, and -1 otherwise.
    """

    endocardium: Array
    epicardium: Array
    has_cavity: Array
    septum: float | None
    to_apex: int
    pixel_mm: float

    @property
    def thickness(self) -> Array:
        """Of the wall, within the slice and at right angles to its midline."""
        middle, slope = _smooth((self.endocardium + self.epicardium) / 2)
        return (self.epicardium - self.endocardium) * middle / np.hypot(middle, slope).clip(1e-9)

    @property
    def circumference(self) -> Array:
        """(frame, slice) length of the endocardium, without the steps of the pixels."""
        return 2 * np.pi * np.hypot(*_smooth(self.endocardium)).mean(-1)

    @property
    def walled(self) -> Array:
        """Where a ray from a cavity meets a wall."""
        return (self.epicardium - self.endocardium > _THINNEST_WALL_PIXELS * self.pixel_mm) & self.has_cavity[..., None]


def trace_contours(stack: Segmentation) -> Contours:
    """Cast rays from the centre of each slice's LV. Papillary muscles inside the cavity are not wall."""
    labels, pixel_mm, ed = stack.cropped, stack.labels.geometry.pixel_mm, stack.contraction.ed
    inside, cavity = inside_epicardium(labels), labels == LV
    centres = centroids(cavity, pixel_mm)
    step = _STEP_PIXELS * min(pixel_mm)
    extent = [np.count_nonzero(inside.any((0, 1, 3 - axis))) * pixel_mm[axis] for axis in range(2)]
    radii = np.arange(step / 2, _REACH * max(extent) + step, step)
    has_cavity = cavity.any((2, 3))
    septum = _septum(labels[ed][has_cavity[ed]], centres[ed][has_cavity[ed]], radii, pixel_mm)

    def trace(frame: int) -> Array:
        masks = np.array([cavity[frame], inside[frame]])
        samples = along_rays(masks, centres[frame], (septum or 0) + ANGLES, radii[::-1], pixel_mm)
        return filled_length(samples) * step * has_cavity[frame, :, None]

    inner, outer = np.stack(list(in_threads(trace, range(len(labels)))), 1)
    return Contours(inner, outer, has_cavity, septum, stack.to_apex, min(pixel_mm))


def _septum(labels: Array, centres: Array, radii: Array, pixel_mm: tuple[float, float]) -> float | None:
    """Give the mean direction of the arcs where the RV lies against the wall, whose ends are its insertions."""
    angles = np.arange(_SEPTUM_RAYS) * 2 * np.pi / _SEPTUM_RAYS
    wall, right = (
        along_rays(np.array([inside_epicardium(labels), labels == RV]), centres, angles, radii, pixel_mm) > 0.5
    )
    touching = (right & (radii < (1 + _RV_GAP) * (wall * radii).max(-1, keepdims=True))).any(-1)
    return float(np.angle((touching * np.exp(1j * angles)).sum())) if touching.any() else None


def _smooth(radii: Array) -> tuple[Array, Array]:
    """Give the first harmonics of radii, and their derivative by angle."""
    spectrum = np.fft.rfft(radii)[..., : _HARMONICS + 1]
    return np.fft.irfft(spectrum, RAYS), np.fft.irfft(spectrum * 1j * np.arange(_HARMONICS + 1), RAYS)
