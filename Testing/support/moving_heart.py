"""Two ventricles whose motion in three dimensions is known, cut into a stack and three long-axis views.

The shapes are ellipsoids, and owe nothing to the template. The heart's own space has x towards the septum, y towards
the anterior wall and z from the base, where it is 0, away from the apex. A point within a level is complex.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from cardiac_cine.cine import CHAMBERS, Cine, Geometry, View
from cardiac_cine.imaging.plane import from_patient
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import LA, LV, MYOCARDIUM, RA, RV, VENTRICLES
from support.known_heart import eased
from support.phantoms import ANTERIOR, APEX, SEPTAL

TO_PATIENT, ORIGIN = np.array([SEPTAL, ANTERIOR, -APEX]), np.array([30.0, -20, 10])
EQUATOR, RV_LENGTH, RV_HALF_TURN = -22.0, 72.0, np.radians(65)
TURNS = {View.FOUR_CHAMBER: -20, View.THREE_CHAMBER: 40, View.TWO_CHAMBER: 95}
ES_PHASE, BEAT_MS = 0.4, 900


@dataclass(frozen=True)
class MovingHeart:
    """Lengths are in mm before `size` scales them. Motions are those at ES.

    The wall keeps its volume at every point. The base descends further than in proportion, the heart twists, and it
    rocks and drifts as a whole.
    """

    radius: float = 26.0
    wall: float = 8.5
    size: float = 1.0
    descent: float = 13.0
    area_lost: float = 0.6
    twist_degrees: tuple[float, float] = (4.0, -8.0)
    """At the base and at the apex."""
    rv_depth: float = 32.0
    cavity_length, length = 82.0, 88.0

    def squeeze(self, phase):
        return eased(phase, [0, ES_PHASE, 0.75, 0.85, 1], [0, 1, 0.2, 0.18, 0])

    def _radius(self, widest, length, z):
        return widest * np.sqrt((1 - ((z - EQUATOR) / (length + EQUATOR)) ** 2).clip(0))

    def _level(self, z, squeeze):
        """For the tissue at a level at ED: its level now, its stretch, its loss of squared radius, and its turn."""
        height = (z + self.length) / self.length
        level = z - squeeze * self.descent * (0.85 * height + 0.15 * height**2)
        stretch = 1 - squeeze * self.descent * (0.85 + 0.3 * height) / self.length
        lost = squeeze * self.area_lost * self._radius(self.radius, self.cavity_length, z) ** 2
        base, apex = np.radians(self.twist_degrees)
        return level, stretch, lost, np.exp(1j * squeeze * (apex + (base - apex) * height))

    def _rigid(self, squeeze):
        """The matrix and the offset that take the heart's own space to the patient's. It rocks about the apex."""
        matrix, apex = Rotation.from_rotvec(squeeze * np.array([0.02, -0.03, 0])).as_matrix(), [0, 0, -self.length]
        offset = apex - apex @ matrix + squeeze * np.array([1.5, 1, 0])
        return self.size * matrix @ TO_PATIENT, ORIGIN + self.size * offset @ TO_PATIENT

    def moved(self, material, phase):
        """Where (..., 3) points of the heart's own space at ED lie in the patient."""
        squeeze, within = self.squeeze(phase), material[..., 0] + 1j * material[..., 1]
        level, stretch, lost, turn = self._level(material[..., 2], squeeze)
        within = np.sqrt((abs(within) ** 2 - lost).clip(0) / stretch) * np.exp(1j * np.angle(within)) * turn
        matrix, offset = self._rigid(squeeze)
        return np.stack([within.real, within.imag, level], -1) @ matrix + offset

    def material(self, positions, phase):
        """Undo `moved`."""
        squeeze = self.squeeze(phase)
        matrix, offset = self._rigid(squeeze)
        x, y, now = np.moveaxis((positions - offset) @ np.linalg.inv(matrix), -1, 0)
        levels = np.linspace(-250, 150, 401)
        z = np.interp(now, self._level(levels, squeeze)[0], levels)
        _, stretch, lost, turn = self._level(z, squeeze)
        within = np.sqrt((x**2 + y**2) * stretch + lost) * np.exp(1j * np.arctan2(y, x)) / turn
        return np.stack([within.real, within.imag, z], -1)

    def borders(self, angle, z, phase):
        """The radii at ED of the tissue that bounds the cavity, the wall and the RV."""
        oval = 1 + 0.05 * np.cos(2 * angle - 2.5)
        inner = oval * self._radius(self.radius, self.cavity_length, z)
        outer = oval * self._radius(self.radius + self.wall * (1 + 0.15 * np.cos(angle)), self.length, z)
        size = np.sqrt((1 - (z / RV_LENGTH) ** 2).clip(1e-9))
        across = (angle - 0.15 * (1 + 2 * z / RV_LENGTH)) / (RV_HALF_TURN * np.sqrt(size))
        depth = self.rv_depth * size * (1 - across**2).clip(0) ** 0.8 * (1 - 0.15 * across.clip(-1, 1))
        return inner, outer, outer + depth * (1 - 0.3 * self.squeeze(phase))

    def labels(self, material, phase, *, atria=False):
        x, y, z = np.moveaxis(material, -1, 0)
        inner, outer, right = (np.hypot(x, y) < one for one in self.borders(np.arctan2(y, x), z.clip(max=0), phase))
        above = np.select([inner, right & ~outer], [LA, RA]) * (z < 25) * atria
        return np.where(z > 0, above, np.select([inner, outer, right], [LV, MYOCARDIUM, RV])).astype(np.uint8)

    def volumes_ml(self, phase):
        """Of the LV's cavity, its wall and the RV."""
        angle, z = np.linspace(-np.pi, np.pi, 360, endpoint=False), -(np.arange(440)[:, None] + 0.5) * self.length / 440
        lost = self._level(z, self.squeeze(phase))[2]
        inside = [np.pi * (one**2 - lost).mean() * self.length for one in self.borders(angle, z, phase)]
        return np.diff([0, *inside]) * self.size**3 / 1000

    def examination(self, *, frames=20, shift_mm=2.0, slice_mm=8.0, views=tuple(TURNS), images=True, seed=0):
        """Give a result with true labels and hinges, and each view's (slice, 3) shifts, which undo its breath-holds'.

        A long-axis view has a fifth more frames than the stack, and shifts across its plane too.
        """
        chance, side = np.random.default_rng(seed), self.radius + self.wall + 14
        count, pixel = int(120 / slice_mm), 1.5
        shape = count, int((2 * side + 20) / pixel), int((2 * side + self.rv_depth) / pixel)
        shifts = {View.SHORT_AXIS: shift_mm * chance.normal(size=(count, 2)) @ TO_PATIENT[:2]}
        axes = [[-pixel, 0, 0], [0, pixel, 0], [0, 0, -slice_mm], [side + self.rv_depth, -side - 10, 13]]
        found = [self._view(View.SHORT_AXIS, shape, axes, frames, shifts[View.SHORT_AXIS], images)]
        for view in views:
            shifts[view] = shift_mm * chance.normal(size=(1, 3))
            along = np.array([np.cos(np.radians(TURNS[view])), np.sin(np.radians(TURNS[view])), 0])
            axes = [pixel * along, [0, 0, -pixel], 6 * np.cross(along, [0, 0, 1]), [0, 0, 35] - side * along]
            shape = 1, int(140 / pixel), int((2 * side + self.rv_depth) / pixel)
            found.append(self._view(view, shape, axes, frames + frames // 5, shifts[view], images))
        return ExaminationResult(tuple(found)), shifts

    def phases(self, frames):
        return np.array([0, ES_PHASE]) if frames == 2 else np.arange(frames) / frames

    def _view(self, view, shape, axes, frames, shifts, images):
        matrix = np.eye(4)
        matrix[:3] = (self.size * np.array(axes) @ TO_PATIENT).T
        matrix[:3, 3] += ORIGIN
        positions = np.moveaxis(np.indices(shape)[::-1], 0, -1) @ matrix[:3, :3].T + matrix[:3, 3]
        labels, pixels = [], []
        for phase in self.phases(frames):
            material = self.material(positions + shifts[:, None, None], phase)
            labels.append(self.labels(material, phase, atria=view.is_long_axis))
            pixels.append(self._brightness(material, labels[-1]) if images else labels[-1])
        times = tuple(np.arange(frames) * BEAT_MS / frames)
        geometry = Geometry(matrix, oriented=True)
        cine = Cine(np.array(pixels), geometry, times, BEAT_MS, view=view)
        label_set = CHAMBERS.get(view, VENTRICLES)
        voxels = np.where(np.isin(labels, label_set.values), labels, 0).astype(np.uint8)
        result = Segmentation(cine.labelled(voxels, label_set), image=cine if images else None)
        return replace(result, hinges=self._hinges(view, geometry, frames, shifts[0])) if view.is_long_axis else result

    def _brightness(self, material, labels):
        """Bright blood and a dark wall. The tissue has spots some 12 mm apart, drawn out along the heart's axis."""
        waves = np.linspace(0.35, 0.7, 5) * np.exp(2.4j * np.arange(5))
        spots = np.cos(material @ np.array([waves.real, waves.imag, np.linspace(-0.05, 0.05, 5)]) + np.arange(5))
        tissue = np.where(labels == MYOCARDIUM, 250, 600) + 40 * spots.sum(-1)
        return np.where(np.isin(labels, (0, MYOCARDIUM)), tissue, 1000).astype(np.float32)

    def _hinges(self, view, geometry, frames, shift):
        angle, points = np.linspace(-np.pi, np.pi, 2000), []
        is_septal = np.cos(angle - np.radians(TURNS[view])) > 0
        for phase in self.phases(frames):
            ends = []
            for radius in self.borders(angle, np.zeros(1), phase):
                rim = np.c_[radius * np.cos(angle), radius * np.sin(angle), 0 * angle]
                within, off = from_patient(self.moved(rim, phase) - shift, geometry)
                ends.append([within[side][np.abs(off[side]).argmin()] for side in (is_septal, ~is_septal)])
            (septal, lateral), (inner, _), (outer, _) = ends
            curtain = (2 * septal + lateral) / 3
            points.append(
                {
                    View.FOUR_CHAMBER: [[septal, lateral], [inner, outer]],
                    View.THREE_CHAMBER: [[curtain, lateral], [septal, curtain]],
                    View.TWO_CHAMBER: [[septal, lateral]],
                }[view]
            )
        return Hinges.found(np.array(points))


def errors_of(heart, truth, result, shifts):
    """Score a fit to a `MovingHeart`.

    No view can tell where the heart lay between the breath-holds, so the one translation that best explains the
    shifts' errors is taken out.

    Returns
    -------
    The (frame, 3) relative errors of the volumes of cavity, wall and RV; the (hold,) errors in mm of the shifts, within
    their planes; and the (frame, vertex) errors in mm of the wall's vertices, against the tissue that they were at ED.
    """
    phases = truth.phases(len(heart.vertices))
    cavity, whole, right = map(heart.volumes_ml, heart.topology.surfaces)
    volumes = np.c_[cavity, whole - cavity, right] / [truth.volumes_ml(phase) for phase in phases] - 1
    normals = {view.view: view.labels.geometry.normal for view in result.views}
    planes = np.array([np.eye(3) - np.outer(normals[one.view], normals[one.view]) for one in heart.shifts])
    misses = planes @ np.array([one.mm - shifts[one.view][one.slice] for one in heart.shifts])[..., None]
    common = np.linalg.lstsq(planes.reshape(-1, 3), misses.ravel(), rcond=1e-6)[0]
    wall = heart.vertices[:, heart.topology.segments > 0] - common
    material = truth.material(wall[heart.ed], phases[heart.ed])
    points = np.linalg.norm(wall - [truth.moved(material, phase) for phase in phases], axis=-1)
    return volumes, np.linalg.norm(misses[..., 0] - planes @ common, axis=1), points
