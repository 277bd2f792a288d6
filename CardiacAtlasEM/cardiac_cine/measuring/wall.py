"""Wall thickness and thickening in the 16 AHA segments, and strain from the contours."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cardiac_cine.cine import TOWARDS_APEX, Array, Geometry
from cardiac_cine.measuring.contours import ANGLES, Contours

LEVELS = ("basal", "mid", "apical")
_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
_FOUR = ("anterior", "septal", "inferior", "lateral")
_LEAST_RING, CLOSED_RING = 0.5, 0.95
"""The share of a slice's rays that must meet a wall for it to count for thickness, and for strain."""
_OUTFLOW_LENGTH, _LEAST_MUSCLE = 0.12, 0.6
"""In this basal share of the LV's length, a wall is the outflow tract's or the valve ring's if it is thinner than this
share of the muscle below it. The membranous septum is 1 to 3 mm thick."""
_MIRRORED_APEX, _MIRRORED_SEPTUM = 0.85, 0.4
"""A heart lies as the mirror image if its apex points to the right, and its septum to the left, by these cosines."""


@dataclass(frozen=True)
class Sector:
    """An AHA segment's place: its third of the LV, and its middle in degrees from the septum towards anterior."""

    number: int
    level: int
    wall: str
    middle: float
    width: float

    @property
    def key(self) -> str:
        """What the keys of its measurements start with."""
        return f"aha_{self.number:02d}"


SECTORS = (
    *(Sector(6 * level + i + 1, level, wall, 90 - 60 * i, 60) for level in (0, 1) for i, wall in enumerate(_SIX)),
    *(Sector(13 + i, 2, wall, 90 - 90 * i, 90) for i, wall in enumerate(_FOUR)),
)


@dataclass(frozen=True)
class Region:
    """One segment; or, where anterior cannot be told from inferior, a segment and its mirror image."""

    key: str
    name: str
    sectors: tuple[Sector, ...]
    ed_mm: float
    es_mm: float

    @property
    def thickening_percent(self) -> float:
        """Gain in thickness from ED to ES."""
        return 100 * (self.es_mm / self.ed_mm - 1)

    def values(self) -> dict[str, float]:
        """Give the region's entries in `measurements.json`."""
        return {
            f"{self.key}_thickness_ed_mm": self.ed_mm,
            f"{self.key}_thickness_es_mm": self.es_mm,
            f"{self.key}_thickening_percent": self.thickening_percent,
        }


def wall_regions(contours: Contours, geometry: Geometry, ed: int, es: int) -> list[Region]:
    """Average the thickness over each region that has a wall at both ED and ES."""
    if not (contours.walled[[ed, es]].mean(-1) > _LEAST_RING).any(1).all():
        return []
    thickness, levels = contours.thickness[[ed, es]], thirds(contours, (ed, es))
    regions = []
    for key, name, sectors, rays in segment_rays(contours, geometry):
        weights = levels[:, sectors[0].level] * rays * contours.walled[[ed, es]]
        if weights.any((1, 2)).all():
            regions.append(Region(key, name, sectors, *np.average(thickness, (1, 2), weights).tolist()))
    return regions


def segment_rays(contours: Contours, geometry: Geometry) -> Iterator[tuple[str, str, tuple[Sector, ...], Array]]:
    """Give each region's key, its name, its sectors, and a mask of its rays. With no RV there are no regions."""
    if contours.septum is None:
        return
    degrees = np.degrees(ANGLES) * (
        to_anterior(geometry, contours.to_apex, contours.septum) if geometry.oriented else 1
    )
    for key, name, sectors in named_regions(oriented=geometry.oriented):
        rays = [np.abs((degrees - sector.middle + 180) % 360 - 180) < sector.width / 2 for sector in sectors]
        yield key, name, sectors, np.any(rays, axis=0)


def largest_thickness_mm(contours: Contours, ed: int) -> float | None:
    """Give the thickest part of the wall at ED, averaged over about 20 degrees.

    The apical third is left out, since the slices cut its wall obliquely.
    """
    if not (contours.walled[ed].mean(-1) > _LEAST_RING).any():
        return None
    thickness = contours.thickness[ed] * contours.walled[ed]
    smooth = (np.roll(thickness, 1, -1) + thickness + np.roll(thickness, -1, -1)) / 3
    return float(smooth[thirds(contours, (ed, ed))[0, :2].sum(0) >= 0.5].max(initial=0)) or None


def strain_curves(contours: Contours, ed: int) -> dict[str, Array]:
    """Give the change from ED in endocardial length and in wall thickness, over slices walled on every frame."""
    closed = (contours.walled.mean(-1) > CLOSED_RING).all(0)
    if not closed.any():
        return {}
    length, thickness = contours.circumference[:, closed].sum(1), contours.thickness[:, closed].mean((1, 2))
    return {
        "contour_circumferential_strain_percent": 100 * (length / length[ed] - 1),
        "contour_radial_strain_percent": 100 * (thickness / thickness[ed] - 1),
    }


def named_regions(*, oriented: bool) -> list[tuple[str, str, tuple[Sector, ...]]]:
    """Give each region's key, name and sectors. Without orientation, a segment is joined to its mirror image."""
    if oriented:
        return [(s.key, f"{s.number} {LEVELS[s.level]} {s.wall}", (s,)) for s in SECTORS]
    pairs: dict[str, tuple[Sector, ...]] = {}
    for sector in SECTORS:
        wall = next((wall for wall in ("septal", "lateral") if wall in sector.wall), "anterior and inferior")
        name = f"{LEVELS[sector.level]} {wall}"
        pairs[name] = (*pairs.get(name, ()), sector)
    return [(name.replace(" ", "_"), name, sectors) for name, sectors in pairs.items()]


def to_anterior(geometry: Geometry, to_apex: int, septum_angle: float) -> int:
    """Give 1 where angles in the image grow from the septum towards the anterior wall, and -1 otherwise.

    Seen from the apex, that turn is clockwise; but not in a heart that lies as the mirror image of the usual.
    """
    columns, rows = (geometry.ijk_to_lps[:3, :2] / geometry.pixel_mm[::-1]).T
    apex = geometry.normal * to_apex
    septum = np.cos(septum_angle) * columns + np.sin(septum_angle) * rows
    mirrored = apex @ (TOWARDS_APEX * [-1, 1, 1]) > _MIRRORED_APEX and septum[0] > _MIRRORED_SEPTUM
    return 1 if (np.cross(columns, rows) @ apex < 0) != mirrored else -1


def thirds(contours: Contours, frames: tuple[int, int]) -> Array:
    """Give (frame, level, slice, ray): the share of each piece of wall in each third of the LV's length.

    The base descends and the apex stays, so the same tissue lies at the same share of the way between them. Each ray
    has its own base: a tilted valve plane, or the outflow tract, can cut one side of a slice alone.
    """
    order = slice(None, None, contours.to_apex)
    thickness = (contours.thickness * contours.walled)[frames, order]
    ringed = (contours.walled.mean(-1) > _LEAST_RING)[frames, order]
    index = np.arange(ringed.shape[1])
    first, apex = ringed.argmax(1)[:, None], index[ringed.any(0)].max()
    near_base = index - first < _OUTFLOW_LENGTH * (apex + 1 - first)
    # On each ray, the wall begins at the first slice that is ringed by it and is not outflow tract.
    deeper = np.take_along_axis(thickness, np.minimum(near_base.sum(1), apex)[:, None, None], 1)
    outflow = near_base[..., None] & (thickness < _LEAST_MUSCLE * deeper)
    wall = np.logical_or.accumulate(ringed[..., None] & ~outflow, 1) & (index <= apex)[:, None]
    # Its length, counted in slices, is then cut into thirds, so that a slice may be shared between two.
    ends = np.pad(wall.cumsum(1), ((0, 0), (1, 0), (0, 0)))[:, None]
    edges = np.linspace(0, 1, len(LEVELS) + 1)[:, None, None] * ends[:, :, -1:]
    return np.diff(ends.clip(edges[:, :-1], edges[:, 1:]), axis=2)[:, :, order]
