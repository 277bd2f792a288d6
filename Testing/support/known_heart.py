"""A beating heart of known shape, drawn as a short-axis stack and three long-axis views.

Nothing in it is symmetric: no two walls, segments, hinges or views share a size or a motion, and ED is never frame 0.
So a value under the wrong key, or with the wrong sign, cannot pass for the right one. This file holds the shapes and
draws them; `known_values` works out what should be measured. Neither calls the product.

Points within a plane are complex, in mm. A *phase* is the time since ED, as a share of the beat.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from matplotlib.path import Path
from scipy.spatial import KDTree

from support.phantoms import ANTERIOR, APEX, SEPTAL

BLOOD, MUSCLE, OUTSIDE = 1000.0, 250.0, 620.0
PIXEL_MM = (1.0, 0.9)
"""Between rows, and between columns."""
TISSUE = np.linspace(0, np.pi, 401)
"""Names the tissue along a long-axis outline: 0 at the first hinge, pi / 2 at the tip, and pi at the second hinge."""
LABELS = {"lv": 1, "myocardium": 2, "rv": 3, "la": 4, "ra": 5}


def eased(phase, phases, levels):
    """Pass through these levels at these phases, coming to rest at each."""
    step = np.interp(phase % 1, phases, range(len(phases)))
    return np.interp(np.floor(step) + (1 - np.cos(np.pi * (step % 1))) / 2, range(len(levels)), levels)


def _texture(points):
    """A fixed pattern of spots, some 10 mm apart, which gives the tracker something to follow."""
    waves = np.linspace(0.45, 0.8, 5) * np.exp(2.4j * np.arange(5))
    return sum(40 * np.cos((points * wave).real + number) for number, wave in enumerate(waves))


def _brightness(depth, thickness, material):
    """The image at a depth outside the endocardium, in a wall of this thickness. Both are in mm at ED."""
    in_blood, outside = ((1 + np.tanh(distance / 0.5)) / 2 for distance in (-depth, depth - thickness))
    return BLOOD * in_blood + (1 - in_blood) * (MUSCLE + (OUTSIDE - MUSCLE) * outside + _texture(material))


@dataclass(frozen=True)
class Acquisition:
    frames: int
    ed: int
    beat_ms: float

    @property
    def phases(self):
        return (np.arange(self.frames) - self.ed) % self.frames / self.frames

    @property
    def times_ms(self):
        return np.arange(self.frames) * self.beat_ms / self.frames

    @property
    def es(self):
        return (self.ed + round(self.es_phase * self.frames)) % self.frames


def _grid(shape, origin, turn):
    """The points of an image's pixels, in a plane whose real axis lies at `turn` radians from the columns."""
    rows, columns = np.indices(shape)
    return (columns * PIXEL_MM[1] + 1j * rows * PIXEL_MM[0] - origin) * np.exp(-1j * turn)


def _pairs(points):
    return np.c_[points.real.ravel(), points.imag.ravel()]


def _matrix(real, imaginary, origin, turn, step):
    """The matrix to LPS of such an image, from the directions of the plane's axes and the step between slices."""
    along, down, corner = np.array([PIXEL_MM[1], 1j * PIXEL_MM[0], -origin]) * np.exp(-1j * turn)
    matrix = np.eye(4)
    matrix[:3, [0, 1, 3]] = np.transpose([one.real * real + one.imag * imaginary for one in (along, down, corner)])
    matrix[:3, 2] = step
    return matrix


@dataclass(frozen=True)
class Stack(Acquisition):
    """Six slices of LV from base to apex, two to a level, with an empty one at either end.

    Angles run from the middle of the septum towards the anterior wall, which is clockwise as seen from the apex. The
    wall keeps its area on every ray, and each slice turns as a whole.
    """

    es_phase = 1 / 3
    slice_mm = 12.0
    radii = (28, 27, 25, 23, 21, 19)
    rotations_deg = (-5, -4, 1.5, 3, 8, 10)
    """Anticlockwise as seen from the apex."""
    rv_half_angle = np.radians(55)
    papillary_radius = 6.0
    shape, origin, turn = (112, 124), 56.3 + 55.6j, 2.1

    def squeeze(self, phase):
        return eased(phase, [0, self.es_phase, 0.72, 0.78, 1], [0, 1, 0.2, 0.19, 0])

    def turned(self, index, phase):
        """The angle by which a slice has turned. It is greatest two frames before ES."""
        return -np.radians(self.rotations_deg[index]) * eased(phase, [0, self.es_phase - 2 / 30, 0.7, 1], [0, 1, 0, 0])

    def thickness(self, index, angle):
        """Of the wall at ED."""
        return (13, 11.5, 10)[index // 2] + 2 * np.cos(angle - 0.5 - 1.1 * (index // 2)) + 0.5 * np.sin(2 * angle)

    def _lost(self, index, angle, phase):
        """How much the square of the radius has fallen, for the tissue that lay at `angle` at ED."""
        share = (0.38, 0.5, 0.6)[index // 2] + 0.12 * np.cos(angle - 2.4 + 0.9 * (index // 2))
        return self.radii[index] ** 2 * share * self.squeeze(phase)

    def wall(self, index, angle, depth, phase):
        """Where the tissue is that lay at this angle at ED, and this share of the way through the wall."""
        radius = self.radii[index] + depth * self.thickness(index, angle)
        return np.sqrt(radius**2 - self._lost(index, angle, phase)) * np.exp(1j * (angle + self.turned(index, phase)))

    def rv_width(self, index, phase):
        """From the epicardium to the RV's free wall. The RV does not reach the last slice."""
        squeeze = eased(phase, [0, self.es_phase, 0.85, 1], [0, 1, 0.1, 0])
        return (index < 5) * (13 - index) * (1 - 0.22 * squeeze)

    @cache  # noqa: B019 - there is one stack
    def drawn(self):
        """Give the (frame, slice, row, column) images and labels, and their matrix to LPS."""
        points = _grid(self.shape, self.origin, self.turn)
        distance, direction = np.abs(points), np.angle(points)
        images = np.full((self.frames, len(self.radii) + 2, *self.shape), OUTSIDE, np.float32)
        labels = np.zeros(images.shape, np.uint8)
        for frame, phase in enumerate(self.phases):
            for index, radius in enumerate(self.radii):
                angle = (direction - self.turned(index, phase)).astype(np.float32)
                lost, thickness = self._lost(index, angle, phase), self.thickness(index, angle)
                at_ed = np.sqrt(distance**2 + lost).astype(np.float32)
                image = _brightness(at_ed - radius, thickness, at_ed * np.exp(1j * angle))
                images[frame, index + 1] = np.where(distance < self.papillary_radius * (index in (2, 3)), MUSCLE, image)
                free_wall = np.sqrt((radius + thickness) ** 2 - lost) + self.rv_width(index, phase)
                in_rv = (distance < free_wall) & (np.abs(direction) < self.rv_half_angle)
                labels[frame, index + 1] = np.select([at_ed < radius, at_ed < radius + thickness, in_rv], [1, 2, 3])
        matrix = _matrix(SEPTAL, ANTERIOR, self.origin, self.turn, self.slice_mm * APEX)
        matrix[:3, 3] -= self.slice_mm / 2 * APEX
        return images, labels, matrix


@dataclass(frozen=True)
class Dome:
    """A chamber that stands on the line between two hinges: half an ellipse, widened at mid-height by `bulge`.

    The tissue midway up each of its two sides has slid along the outline by `slides`, in radians towards the tip.
    """

    first: complex
    second: complex
    tip: complex
    bulge: float
    slides: tuple[float, float] = (0, 0)

    @property
    def base(self):
        return (self.first + self.second) / 2

    def outline(self):
        """From the first hinge to the second. The same index is the same tissue on every frame."""
        angle = TISSUE + np.where(np.pi / 2 > TISSUE, self.slides[0], -self.slides[1]) * np.sin(2 * TISSUE) ** 2
        across = np.cos(angle) * (1 + self.bulge * np.sin(angle))
        return self.base + (self.first - self.base) * across + (self.tip - self.base) * np.sin(angle)

    def normals(self):
        steps = np.gradient(self.outline())
        return 1j * steps / np.abs(steps) * np.sign(((self.tip - self.base) / (self.second - self.first)).imag)

    def coordinates(self, points):
        """Give how far points lie towards the first hinge, and towards the tip, as shares."""
        half, up, offsets = self.first - self.base, self.tip - self.base, points - self.base
        return (offsets / up).imag / (half / up).imag, (offsets / half).imag / (up / half).imag

    def holds(self, points):
        across, up = self.coordinates(points)
        return (up > 0) & (np.abs(across) < np.sqrt((1 - up**2).clip(0)) * (1 + self.bulge * up))


@dataclass(frozen=True)
class LongAxis(Acquisition):
    """A long-axis view. The real axis runs from the mitral valve at ED to the apex, which stays where it is.

    The first hinge, which is the septal or the anterior one, lies on the positive imaginary side. In the three-chamber
    view the LV's base is the aortic valve and then the mitral, so `descents` starts with an aortic hinge.
    """

    name: str
    walls: tuple[str, str]
    lv_length: float
    la_length: float
    half_valve: float
    descents: tuple[float, float]
    turn: float
    slides: tuple[float, float]
    """At ES, as in `Dome`. They make a wall's three segments shorten by different amounts."""
    kick: float = 0.42
    """The share of the filling that the atrium's contraction brings."""
    has_wall: bool = True
    """Whether the LV's wall and the RV are labelled. In the results of release 0.2.0 they are not."""

    es_phase, kick_phase = 0.4, 0.8
    aortic_share = 0.5
    insertion = 150
    """The index in `TISSUE` at which the RV's free wall meets the LV's epicardium."""
    shape, origin = (190, 210), 95.2 + 94.7j

    def squeeze(self, phase):
        """The atrium's contraction fills the LV faster than early diastole does."""
        return eased(phase, [0, self.es_phase, 0.72, self.kick_phase, 1], [0, 1, self.kick, self.kick, 0])

    def wall_mm(self, phase):
        """Give the LV's thickness at each `TISSUE`. At ED it is 9.5 and 6.5 mm at the hinges, and 5 at the tip."""
        return (5 + 3 * np.cos(TISSUE) ** 2 + 1.5 * np.cos(TISSUE)) * (1 + 0.5 * self.squeeze(phase))

    def lv_layer(self, depth, phase):
        """Give the points that lie this share of the way through the LV's wall."""
        dome = self.chambers(phase)["lv"]
        return dome.outline() + dome.normals() * depth * self.wall_mm(phase)

    def chambers(self, phase):
        squeeze = float(self.squeeze(phase))
        half = 1j * (self.half_valve - 2 * squeeze)
        first, second = self.descents[0] * squeeze + half, self.descents[1] * squeeze - half
        mitral = first + (self.aortic_share if self.name == "3ch" else 0) * (second - first), second
        domes = {
            "lv": Dome(first, second, self.lv_length, 0.3 - 0.35 * squeeze, tuple(np.multiply(self.slides, squeeze))),
            "la": Dome(*mitral, -self.la_length, 0.05 + 0.3 * squeeze),
        }
        if self.name == "4ch":
            tricuspid = 32j + (9 - 1j) * squeeze, 70j + (20 - 9j) * squeeze
            domes["ra"] = Dome(*tricuspid, -33 + 53j, 0.1 + 0.7 * squeeze)
        return domes

    def rv_free_wall(self, phase):
        """From its insertion on the LV to the lateral tricuspid hinge. It bows outwards, and less so in systole."""
        start, end = self.lv_layer(1, phase)[self.insertion], self.chambers(phase)["ra"].second
        along = TISSUE / np.pi
        return start + (end - start) * (along - 1j * (0.24 - 0.08 * self.squeeze(phase)) * np.sin(TISSUE))

    def rv_outline(self, phase):
        """From the septal tricuspid hinge, along the septum and back along the free wall."""
        septum = self.lv_layer(1, phase)[20 : self.insertion]
        return np.r_[self.chambers(phase)["ra"].first, septum, self.rv_free_wall(phase)]

    def valves(self, phase):
        """Give the (valve, 2) hinges: the mitral, and then the tricuspid or the aortic."""
        domes = self.chambers(phase)
        valves = [(dome.first, dome.second) for key, dome in domes.items() if key != "lv"]
        return np.array([*valves, (domes["lv"].first, domes["la"].first)] if self.name == "3ch" else valves)

    def points(self):
        """Give the (row, column) places of the pixels."""
        return _grid(self.shape, self.origin, self.turn)

    def hinges(self):
        """Give the (frame, valve, 2) hinges, in mm along the columns plus i times mm down the rows."""
        return np.array([self.valves(phase) for phase in self.phases]) * np.exp(1j * self.turn) + self.origin

    def _paint_rv(self, image, points, phase):
        """Draw the RV's blood and its thin free wall, and give the mask of its cavity."""
        wall, at_ed = self.rv_free_wall(phase)[::4], self.rv_free_wall(0)[::4]
        normals, normals_at_ed = (-1j * np.gradient(one) / np.abs(np.gradient(one)) for one in (wall, at_ed))
        outline, places = _pairs(self.rv_outline(phase)[::2]), _pairs(points)
        cavity = ((places >= outline.min(0)) & (places <= outline.max(0))).all(1).reshape(points.shape)
        cavity[cavity] = Path(outline).contains_points(_pairs(points[cavity]))
        image[cavity] = BLOOD
        distances, nearest = KDTree(_pairs(wall)).query(places, distance_upper_bound=9)
        near = np.isfinite(distances).reshape(points.shape)
        nearest = nearest[near.ravel()]
        offset = (points[near] - wall[nearest]) / normals[nearest]
        brightness = _brightness(offset.real, 3, at_ed[nearest] + normals_at_ed[nearest] * offset)
        image[near] = np.where(cavity[near] | (offset.real > 0), brightness, image[near])
        return cavity

    def _paint(self, image, points, key, phase):
        """Draw a chamber's wall, whose texture moves with it, and its blood. Give the mask of the wall."""
        dome, at_ed = self.chambers(phase)[key], self.chambers(0)[key]
        across, up = dome.coordinates(points)
        near = (up > -0.2) & (up < 1.5) & (np.abs(across) < 2.2)
        outline = dome.outline()[::4]
        nearest = KDTree(_pairs(outline)).query(_pairs(points[near]))[1]
        offset = (points[near] - outline[nearest]) / dome.normals()[::4][nearest]
        thickness, now = (self.wall_mm(at)[::4][nearest] if key == "lv" else 2.5 for at in (0, phase))
        depth = offset.real * thickness / now
        material = at_ed.outline()[::4][nearest] + at_ed.normals()[::4][nearest] * (depth + 1j * offset.imag)
        # Blood ends on the valve's line, and a wall at right angles to itself.
        shown = np.where(depth < 0, up[near] >= 0, (key == "la") | (material.real >= 0))
        wall = np.zeros(image.shape, bool)
        wall[near] = shown & (depth < thickness) & (up[near] >= 0)
        if key == "lv":  # beyond the septum lies the RV's blood
            shown &= (depth < thickness) | (image[near] < BLOOD - 1)
        image[near] = np.where(shown, _brightness(depth, thickness, material), image[near])
        return wall & ~dome.holds(points)

    @cache  # noqa: B019 - there are few views
    def drawn(self):
        """Give the (frame, 1, row, column) images and labels, and their matrix to LPS."""
        if not self.has_wall:
            images, labels, matrix = replace(self, has_wall=True).drawn()
            return images, labels * ~np.isin(labels, (LABELS["myocardium"], LABELS["rv"])), matrix
        points = self.points()
        images = np.full((self.frames, 1, *self.shape), OUTSIDE, np.float32)
        labels = np.zeros(images.shape, np.uint8)
        for [image], [label], phase in zip(images, labels, self.phases, strict=True):
            self._paint(image, points, "la", phase)
            if self.name == "4ch":
                label[self._paint_rv(image, points, phase)] = LABELS["rv"]
            label[self._paint(image, points, "lv", phase)] = LABELS["myocardium"]
            for key, dome in self.chambers(phase).items():
                label[dome.holds(points)] = LABELS[key]
        side = {"4ch": SEPTAL, "3ch": (SEPTAL + ANTERIOR) / np.sqrt(2), "2ch": ANTERIOR}[self.name]
        return images, labels, _matrix(APEX, side, self.origin, self.turn, 6 * np.cross(APEX, side))


STACK = Stack(30, 2, 840.0)
FOUR_CHAMBER = LongAxis(30, 27, 900.0, "4ch", ("septal", "lateral"), 80, 48, 21, (6, 12.5), 0.7, (-0.03, -0.055))
TWO_CHAMBER = LongAxis(25, 1, 950.0, "2ch", ("anterior", "inferior"), 88, 38, 23, (21, 15), -2.3, (-0.04, 0.05))
THREE_CHAMBER = LongAxis(
    20, 5, 880.0, "3ch", ("anteroseptal", "inferolateral"), 84, 42, 25, (11.5, 25), 2.6, (-0.05, -0.04)
)
