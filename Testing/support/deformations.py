"""Real ED frames under known deformations, with noise and a changing blood signal.

Points are complex, in mm, as in `cardiac_cine.imaging.plane`.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import pixel_points
from cardiac_cine.structures import LA, LV, MYOCARDIUM, RV

FRAMES, BEAT_MS = 20, 900.0
ES, _NOISE = 7, 0.04
_LAST_STEP_MM = 0.01
_TIMES = np.arange(FRAMES) / FRAMES
_EASED = np.interp(_TIMES, [0, ES / FRAMES, 0.65, 0.8, 1], range(5))
SQUEEZE = np.interp(np.floor(_EASED) + (1 - np.cos(np.pi * (_EASED % 1))) / 2, range(5), [0, 1, 0.25, 0.2, 0])


def _window(distance, half_width, edge):
    """1 within `half_width`, and 0 from `edge` further on."""
    return 0.5 + 0.5 * np.cos(np.pi * ((np.abs(distance) - half_width) / edge).clip(0, 1))


@dataclass(frozen=True)
class Rigid:
    centre: complex

    def __call__(self, points, squeeze):
        return self.centre + (points - self.centre) * np.exp(0.2j * squeeze) + (4 - 3j) * squeeze


@dataclass(frozen=True)
class Contracting:
    """A short-axis slice whose wall thickens about a shrinking cavity, and twists. One sector keeps its radius.

    `bunching` slides tissue along the wall, so that the strain cannot be read off the contours. `descent` is the wall's
    shortening from base to apex, as a share: it keeps its volume, so its area in the slice grows. `widening` is the
    share by which the ring that descends into the slice was wider at ED than the one that left it. That is no strain.
    `trabeculae_mm` is the depth of a layer on the free wall, in which systole leaves no blood.
    """

    centre: complex
    radius: float
    shortening: float
    twist: float
    still: float
    bunching: float
    reach: float
    descent: float = 0
    widening: float = 0
    trabeculae_mm: float = 0
    septum: float = 0

    def __call__(self, points, squeeze):
        r, angle = np.abs(points - self.centre), np.angle(points - self.centre)
        from_still = np.angle(np.exp(1j * (angle - self.still)))
        active = squeeze * (1 - _window(from_still, np.radians(30), np.radians(50)))
        core = 0.85 * self.radius
        lost = core**2 * (1 - (1 - self.shortening * active) ** 2)
        lost -= (r**2 - core**2) * (1 / (1 - self.descent * active) - 1)
        near = _window((r - self.radius - 12).clip(0), 0, self.reach)
        moved = np.where(r < core, r * (1 - self.shortening * active), np.sqrt((r**2 - lost * near).clip(0)))
        moved = moved * (1 + self.widening * squeeze * near)
        turn = squeeze * self.twist * (1 + 0.2 * np.tanh((self.radius - r) / 10))
        turn = turn + self.bunching * active * np.sin(2 * from_still)
        return self.centre + moved * np.exp(1j * (angle + turn * near)) + (1.5 + 1j) * squeeze

    def trabeculae(self, cavity, pixel_mm, squeeze):
        """Give the share of each pixel of the ED image that is muscle, where the blood between the strands has gone."""
        points = pixel_points(cavity.shape, pixel_mm)
        from_free_wall = np.angle((self.centre - points) * np.exp(-1j * self.septum))
        depth = self.trabeculae_mm * _window(from_free_wall, np.radians(90), np.radians(60))
        layer = cavity * (depth + 0.5 - ndimage.distance_transform_edt(cavity, pixel_mm)).clip(0, 1)
        strands = 0.3 * (1 + np.cos(points.real * 1.1) * np.cos(points.imag * 1.3))
        return layer * (strands + (1 - strands) * squeeze)


@dataclass(frozen=True)
class Shortening:
    """A long-axis view whose base descends to a fixed apex, while the cavity narrows and the atria stretch.

    The share `akinetic` of the LV's length, at its apex, does not shorten.
    """

    apex: complex
    base: complex
    shortening: float
    narrowing: float
    akinetic: float = 0

    def __call__(self, points, squeeze):
        axis = self.base - self.apex
        local = (points - self.apex) / axis
        along, across = local.real, local.imag
        descent = np.interp(along, [-0.3, self.akinetic, 1, 1.6], [0, 0, 1, 0]) * _window(across, 0.9, 0.7)
        descent = descent * (1 + 0.15 * np.tanh(3 * across))
        inward = 0.22 * np.tanh(across / 0.22) * _window(across, 0.25, 0.5) * _window(along - 0.4, 0.4, 0.5)
        return self.apex + axis * (local - squeeze * (self.shortening * descent + 1j * self.narrowing * inward))


def contractions(labels, pixel_mm, random):
    """A `Contracting` for each slice of one frame's labels. The still sector is centred on an AHA segment."""
    grid = pixel_points(labels.shape[1:], pixel_mm)
    middle = np.nonzero(labels == LV)[0].mean()
    still = _septum(labels, pixel_mm) + np.radians(30 + 60 * random.integers(6))
    shortening, twist, bunching, reach = random.uniform([0.38, 0.015, -0.04, 15], [0.6, 0.035, 0.04, 35])
    found = []
    for index, image in enumerate(labels):
        cavity = image == LV if (image == LV).sum() > 20 else (labels == LV).any(0)
        radius = np.sqrt(cavity.sum() * np.prod(pixel_mm) / np.pi)
        turn = twist * (index - middle) * 10 / len(labels)
        found.append(Contracting(grid[cavity].mean(), radius, shortening, turn, still, bunching, reach))
    return found


def packing_contractions(labels, pixel_mm, random):
    """As `contractions`, in a wall that has trabeculae and descends through the slices towards a fixed apex."""
    found = contractions(labels, pixel_mm, random)
    descent, depth = random.uniform([0.15, 2.5], [0.25, 4])
    rings = np.flatnonzero((labels == MYOCARDIUM).any((1, 2)))
    radii = np.sqrt(np.isin(labels[rings], (LV, MYOCARDIUM)).sum((1, 2)))
    if radii[:2].sum() > radii[-2:].sum():
        rings, radii = rings[::-1], radii[::-1]
    radii, heights = np.maximum.accumulate(radii), np.arange(len(rings)) + 0.5
    widenings = np.zeros(len(labels))
    widenings[rings] = np.interp(heights / (1 - descent), heights, radii) / radii - 1
    septum = _septum(labels, pixel_mm)
    return [
        replace(one, descent=descent, widening=widening, trabeculae_mm=depth, septum=septum)
        for one, widening in zip(found, widenings, strict=True)
    ]


def _septum(labels, pixel_mm):
    grid = pixel_points(labels.shape[1:], pixel_mm)
    return np.angle(np.broadcast_to(grid, labels.shape)[labels == RV].mean() - grid[(labels == LV).any(0)].mean())


def shortenings(labels, pixel_mm, random, akinetic=0):
    grid, image = pixel_points(labels.shape[1:], pixel_mm), labels[0]
    base = grid[ndimage.binary_dilation(image == LA) & (image == LV)].mean()
    apex = grid[image == LV][np.abs(grid[image == LV] - base).argmax()]
    return [Shortening(apex, base, *random.uniform([0.1, 0.2], [0.18, 0.35]), akinetic)]


def rigid_motions(labels, pixel_mm, random):
    return [Rigid(pixel_points(labels.shape[1:], pixel_mm)[(labels == LV).any(0)].mean())] * len(labels)


def _inverse(motion, points, squeeze, start):
    """Newton's method, from the answer for the frame before. A point that has arrived takes no further step."""
    found, is_open = start.copy(), np.ones(start.shape, bool)
    for _ in range(5):
        guess = found[is_open]
        here = motion(guess, squeeze)
        x, y = ((motion(guess + step, squeeze) - here) / abs(step) for step in (0.3, 0.3j))
        error, area = points[is_open] - here, (x.conj() * y).imag.clip(0.05)
        step = ((error.conj() * y).imag + 1j * (x.conj() * error).imag) / area
        found[is_open] += step / np.maximum(np.abs(step) / 4, 1)
        is_open[is_open] = np.abs(step) > _LAST_STEP_MM
    return found


def _slid_back(source, outside, epicardium, moved):
    """Shift the points `outside` the heart along its border, by as far as that has `moved` along itself.

    The valves' rings, and what lies beyond them, descend with the wall's ends.
    """
    nearest = KDTree(np.c_[epicardium.real, epicardium.imag]).query(np.c_[source[outside].real, source[outside].imag])[
        1
    ]
    slides = epicardium[np.abs(moved[:, None] - epicardium).argmin(1)] - epicardium
    slides *= _window(np.linspace(-1, 1, len(slides)), 0.75, 0.2)
    source = source.copy()
    source[outside] += ndimage.gaussian_filter1d(slides, len(slides) / 50)[nearest]
    return source


def deformed(cine, labels, frame, make_motions, seed, flow=1, epicardium=None):
    """Give a cine of one frame in motion, its true labels, and each slice's motion.

    The blood's brightness swings by 20%, with eddies of 10% that are new on every frame, times `flow`. The noise is new
    too, and is a share of the blood's signal. Given the closely spaced points of a long-axis `epicardium`, the heart
    slides past its surroundings; otherwise they move with it.
    """
    random, pixel_mm = np.random.default_rng(seed), cine.geometry.pixel_mm
    images, labels = cine.voxels[frame].astype(np.float32), labels[frame]
    motions = make_motions(labels, pixel_mm, random)
    blood = np.median(images[labels == LV])
    pools = ndimage.gaussian_filter(((labels > 0) & (labels != 2)).astype(np.float32), 0.7, axes=(1, 2))
    pools *= (2.5 * images / blood - 1).clip(0, 1)
    box = bounding_box(labels > 0, round(35 / pixel_mm[0]))
    grid = pixel_points(labels.shape[1:], pixel_mm)[box].astype(np.complex64)
    voxels, truth = np.repeat(images[None], FRAMES, 0), np.repeat(labels[None], FRAMES, 0)
    sources = [grid] * len(motions)
    for number, squeeze in enumerate(SQUEEZE):
        for index, motion in enumerate(motions):
            eddies = ndimage.gaussian_filter(random.standard_normal(images.shape[1:], np.float32), 2.5)
            gain = 0.2 * np.sin(2 * np.pi * number / FRAMES) + 0.1 * eddies / eddies.std()
            source = sources[index] = _inverse(motion, grid, squeeze, sources[index])
            at = [source.imag / pixel_mm[0], source.real / pixel_mm[1]]
            truth[number, index][box] = ndimage.map_coordinates(labels[index], at, order=0)
            if epicardium is not None:
                source = _slid_back(source, truth[number, index][box] == 0, epicardium, motion(epicardium, squeeze))
                at = [source.imag / pixel_mm[0], source.real / pixel_mm[1]]
            image = images[index] * (1 + flow * gain * pools[index])
            if getattr(motion, "trabeculae_mm", 0):
                muscle = np.median(images[labels == MYOCARDIUM])
                image += (muscle - image) * motion.trabeculae(labels[index] == LV, pixel_mm, squeeze)
            voxels[number, index][box] = ndimage.map_coordinates(image, at)
    voxels = np.abs(voxels + _NOISE * blood * random.standard_normal(voxels.shape, np.float32))
    times = tuple(_TIMES * BEAT_MS)
    film = replace(cine, voxels=voxels, times_ms=times, cycle_ms=BEAT_MS, beat_frames=None, source=None)
    return film, truth, motions
