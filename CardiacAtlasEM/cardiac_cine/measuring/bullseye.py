"""The bullseye of the AHA segments, as SVG. It needs no plotting library, so that the panels can always draw it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cardiac_cine.measuring.measurements import Measurements
from cardiac_cine.measuring.wall import Sector

Segments = list[tuple[tuple[Sector, ...], float]]
"""The sectors of each region, and its value."""


@dataclass(frozen=True)
class Quantity:
    """What a bullseye shows. `full_scale` is the value that gets the darkest colour."""

    title: str
    segments_of: Callable[[Measurements], Segments]
    full_scale: float
    digits: int


def _of_wall(name: str) -> Callable[[Measurements], Segments]:
    return lambda measurements: [(region.sectors, getattr(region, name)) for region in measurements.regions]


def _of_strain(direction: str) -> Callable[[Measurements], Segments]:
    return lambda measurements: [
        (curve.sectors, curve.peak)
        for curve in (measurements.strain.segments(direction) if measurements.strain else ())
    ]


WALL_BULLSEYES = {
    "ed": Quantity("Thickness at ED, mm", _of_wall("ed_mm"), 20, 1),
    "es": Quantity("Thickness at ES, mm", _of_wall("es_mm"), 20, 1),
    "thickening": Quantity("Thickening, %", _of_wall("thickening_percent"), 120, 0),
}
STRAIN_BULLSEYES = {
    "circumferential": Quantity("Peak circumferential strain, %", _of_strain("circumferential"), -35, 0),
    "radial": Quantity("Peak radial strain, %", _of_strain("radial"), 120, 0),
    "longitudinal": Quantity("Peak longitudinal strain, %", _of_strain("longitudinal"), -35, 0),
}
_RAMP = np.array([(255, 247, 214), (199, 233, 180), (127, 205, 187), (65, 182, 196), (29, 130, 185), (37, 72, 154)])
_DARK_SHARE = 0.7
"""Above this share of the full scale, the colour is dark enough for white digits."""
# In pixels. A point is a complex number, with y downwards.
_WIDTH, _HEIGHT, _CENTRE = 290, 296, complex(150, 160)
_RADIUS, _RING, _LINE = 114, 32, 12


def bullseye(measurements: Measurements, quantity: Quantity) -> str:
    """Draw the segments as seen from the apex: the base outside, the septum to the left. With none, give ""."""
    if not (segments := quantity.segments_of(measurements)):
        return ""
    beside = _RADIUS + _LINE
    parts = [_text(complex(_CENTRE.real, _LINE), quantity.title), _text(_CENTRE - beside, "RV", "#777")]
    if all(len(sectors) == 1 for sectors, _ in segments):
        parts += [_text(_CENTRE + side * beside, name, "#777") for side, name in ((-1j, "anterior"), (1j, "inferior"))]
    parts += [_segment(sector, value, quantity) for sectors, value in segments for sector in sectors]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" height="{_HEIGHT}" '
        f'font-family="sans-serif" font-size="{_LINE}"><rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>'
        f"{''.join(parts)}</svg>"
    )


def _segment(sector: Sector, value: float, quantity: Quantity) -> str:
    share = value / quantity.full_scale
    fill = tuple(int(np.interp(share, np.linspace(0, 1, len(_RAMP)), channel)) for channel in _RAMP.T)
    outer = _RADIUS - _RING * sector.level
    inner = outer - _RING
    start, middle, end = -np.exp(1j * np.radians(sector.middle + np.array([-0.5, 0, 0.5]) * sector.width))
    corners = _CENTRE + np.array([outer * start, outer * end, inner * end, inner * start])
    a, b, c, d = (f"{point.real:.1f} {point.imag:.1f}" for point in corners)
    arcs = f"M{a}A{outer} {outer} 0 0 1 {b}L{c}A{inner} {inner} 0 0 0 {d}Z"
    ink = "white" if share > _DARK_SHARE else "#111"
    label = _text(_CENTRE + (outer + inner) / 2 * middle, f"{value:.{quantity.digits}f}", ink)
    return f'<path d="{arcs}" fill="rgb{fill}" stroke="white" stroke-width="2"/>{label}'


def _text(middle: complex, text: str, colour: str = "#222") -> str:
    x, baseline = middle.real, middle.imag + _LINE / 3
    return f'<text x="{x:.1f}" y="{baseline:.1f}" text-anchor="middle" fill="{colour}">{text}</text>'
