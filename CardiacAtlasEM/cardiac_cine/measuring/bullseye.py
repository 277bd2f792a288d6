"""The bullseye of the AHA segments, as SVG. It needs no plotting library, so that the panels can always draw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cardiac_cine.measuring.wall import Region, Sector


@dataclass(frozen=True)
class Quantity:
    """What a bullseye shows. `full_scale` is the value that gets the darkest colour."""

    value_of: Callable[[Region], float]
    full_scale: float
    digits: int


BULLSEYES = {
    "Thickness at ED, mm": Quantity(lambda region: region.ed_mm, 20, 1),
    "Thickness at ES, mm": Quantity(lambda region: region.es_mm, 20, 1),
    "Thickening, %": Quantity(lambda region: region.thickening_percent, 120, 0),
}
_RAMP = np.array([(255, 247, 214), (199, 233, 180), (127, 205, 187), (65, 182, 196), (29, 130, 185), (37, 72, 154)])
_DARK_SHARE = 0.7
"""Above this share of the full scale, the colour is dark enough for white digits."""
# In pixels. A point is a complex number, with y downwards.
_WIDTH, _HEIGHT, _CENTRE = 290, 296, complex(150, 160)
_RADIUS, _RING, _LINE = 114, 32, 12


def bullseye(regions: Sequence[Region], title: str) -> str:
    """Draw one of `BULLSEYES` as seen from the apex: the base outside, the septum to the left."""
    quantity, beside = BULLSEYES[title], _RADIUS + _LINE
    parts = [_text(complex(_CENTRE.real, _LINE), title), _text(_CENTRE - beside, "RV", "#777")]
    if all(len(region.sectors) == 1 for region in regions):
        parts += [_text(_CENTRE + side * beside, name, "#777") for side, name in ((-1j, "anterior"), (1j, "inferior"))]
    for region in regions:
        parts += [_segment(sector, quantity.value_of(region), quantity) for sector in region.sectors]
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
