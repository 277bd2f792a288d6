"""Find the rough path of the right atrioventricular groove, in which the lateral tricuspid hinge lies.

The groove moves up to 30 mm, and looks quite different at ED and ES, so a search from frame to frame loses it. Here all
the frames are searched at once, among straight paths that keep pace with the mitral valve.

The best path is that along which fine detail, such as the groove's fat and artery, looks most alike on frames that
are close in time. With coarse features in, the path would slide along the border of the brightest blood instead.
"""

import numpy as np
from scipy import ndimage

from cardiac_cine.cine import Array, Cine
from cardiac_cine.imaging.plane import box_round, corner_of, dot, sampler, unit

_EXCURSIONS_MM = (np.arange(0, 42, 2)[:, None] + 1j * np.arange(-18, 19, 2)).ravel()
"""The straight paths that are tried: along the mitral valve's motion, and across it."""
_SURROUNDINGS_MM = 5.0
"""The standard deviation of the Gaussian window in which frames are compared."""
_DETAIL_MM = (1.6, 2.6)
"""Fine detail is the difference between the image's blurs by these."""
_APART_SHARE = 0.08
"""Frames are compared that lie this share of a beat apart. Between neighbours, too little moves to tell paths apart."""
_AS_ALIKE = 0.02
"""Paths whose correlation is within about this of the best one's are averaged."""
_LEAST_LIKENESS = 0.22
"""With less, no path was seen. Copies of the two real cines reach 0.3 to 0.8, and noise over the groove up to 0.18."""
_LEAST_TRAVEL = 0.25
"""What moves less than this share of the mitral valve's way is a still artefact, such as the void round a wire."""


def groove_shifts(cine: Cine, hinge: complex, mitral_shifts: Array, scale: float) -> tuple[Array, bool]:
    """Give the (frame,) rough shifts of the lateral hinge from its place at ES, and tell whether they are a guess."""
    furthest = mitral_shifts[np.abs(mitral_shifts).argmax()]
    if not furthest:
        return mitral_shifts, True
    shares, way = dot(furthest, mitral_shifts) / abs(furthest) ** 2, scale * unit(furthest)
    line = np.linspace(-2, 2, 7)
    around = (line[:, None] + 1j * line).ravel()
    window = np.exp(-(np.abs(around) ** 2) / 2).astype(np.float32)
    window /= window.sum()
    paths = (hinge + way * shares[:, None] * _EXCURSIONS_MM).astype(np.complex64)
    seen = _detail(cine, paths[..., None] + (way * _SURROUNDINGS_MM * around).astype(np.complex64), scale)
    seen -= (seen @ window)[..., None]
    seen /= np.sqrt(seen**2 @ window)[..., None].clip(1e-20)

    count = len(shares)
    apart = max(1, round(_APART_SHARE * cine.cycle.seen_beat_frames))
    earlier = np.arange(count if cine.cycle.is_closed else count - apart)
    later = (earlier + apart) % count
    travel = np.abs(shares[later] - shares[earlier])  # while the valve rests, every path looks alike
    likeness = np.average((seen[earlier] * seen[later]) @ window, 0, travel)
    excursion = np.average(_EXCURSIONS_MM, weights=np.exp((likeness - likeness.max()) / _AS_ALIKE))
    is_guess = likeness.max() < _LEAST_LIKENESS or abs(way * excursion) < _LEAST_TRAVEL * abs(furthest)
    return shares * way * excursion, bool(is_guess)


def _detail(cine: Cine, points: Array, scale: float) -> Array:
    """Give each frame's fine detail at its own (frame, path, point) points."""
    pixel_mm = cine.geometry.pixel_mm
    box = box_round(points, _SURROUNDINGS_MM * scale, cine.voxels.shape, pixel_mm)
    images = cine.voxels[:, 0][..., *box].astype(np.float32)
    fine, coarse = (
        ndimage.gaussian_filter(images, np.divide(blur * scale, pixel_mm), truncate=3, axes=(1, 2))
        for blur in _DETAIL_MM
    )
    in_box = points - np.complex64(corner_of(box, pixel_mm))
    return sampler(images.shape, np.arange(len(images))[:, None, None], in_box, pixel_mm).read(fine - coarse)
