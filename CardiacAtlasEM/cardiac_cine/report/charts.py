"""Curves and bullseyes as SVG. The report and the panels show the same bullseye."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring.names import name_and_unit
from cardiac_cine.measuring.wall import Region
from cardiac_cine.structures import EPICARDIA, VENTRICLES

_RAMP = np.array([(255, 247, 214), (199, 233, 180), (127, 205, 187), (65, 182, 196), (29, 130, 185), (37, 72, 154)])
BULLSEYES: dict[str, tuple[Callable[[Region], float], float, int]] = {
    "Thickness at ED, mm": (lambda region: region.ed_mm, 20, 1),
    "Thickness at ES, mm": (lambda region: region.es_mm, 20, 1),
    "Thickening, %": (lambda region: region.thickening_percent, 120, 0),
}


def curve_colour(key: str) -> tuple[int, int, int]:
    """Give a curve its structure's colour. Circumferential strain is the cavity's, and radial the wall's."""
    key = key.replace("contour_circumferential", "lv").replace("contour_radial", "myocardium")
    return next((s.colour for s in VENTRICLES if key.startswith(s.key)), EPICARDIA["lv"].colour)


def _svg(width: int, height: int, parts: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12"><rect width="{width}" height="{height}" fill="white"/>'
        f"{''.join(parts)}</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _ticks(low: float, high: float) -> Array:
    rough = max(high - low, 1) / 6
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return np.arange(math.floor(low / step), math.floor(high / step) + 2) * step


def curves_chart(curves: Mapping[str, Array], times_ms: Array | None, marks: Mapping[str, int]) -> str:
    """Draw curves of one unit against time, or against the frame where time is unknown."""
    every = np.array(list(curves.values()))
    along: Array = np.arange(every.shape[1]) if times_ms is None else times_ms
    y_ticks = _ticks(min(np.nanmin(every), 0), np.nanmax(every))

    def x_of(value: float) -> float:
        return float(np.interp(value, [along[0], along[-1]], [52, 425]))

    def y_of(value: float) -> float:
        return float(np.interp(value, y_ticks[[0, -1]], [235, 50]))

    parts = [
        _text(44, 32, name_and_unit(next(iter(curves)))[1], "end"),
        _text(240, 268, "Frame" if times_ms is None else "Time, ms"),
    ]
    for tick in y_ticks:
        parts += [f'<path d="M52 {y_of(tick):.1f}H425" stroke="#ddd"/>', _text(44, y_of(tick), f"{tick:g}", "end")]
    shown = [t for t in _ticks(along[0], along[-1]) if along[0] <= t <= along[-1] and t == round(t)]
    parts += [_text(x_of(tick), 249, f"{tick:g}") for tick in shown]
    for name, frame in marks.items():
        x = x_of(along[frame])
        parts += [f'<path d="M{x:.1f} 50V235" stroke="#888" stroke-dasharray="3 3"/>', _text(x + 3, 41, name)]
    for number, (key, curve) in enumerate(curves.items()):
        colour = f"rgb{curve_colour(key)}"
        points = [(x_of(at), y_of(value)) for at, value in zip(along, curve, strict=True) if np.isfinite(value)]
        if len(points) == len(curve) > 2:
            line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="{colour}"/>' for x, y in points]
        name = name_and_unit(key)[0].replace("Contour-based c", "C").replace("Contour-based r", "R")
        parts.append(_text(60 + 370 * (number + 0.5) / len(curves), 14, name, colour=colour))
    return _svg(440, 280, parts)


def bullseye(regions: Sequence[Region], title: str) -> str:
    """Draw one of `BULLSEYES` as seen from the apex: the base outside, the septum to the left."""
    value_of, full, digits = BULLSEYES[title]
    centre = complex(150, 160)
    parts = [_text(centre.real, 14, title), _text(centre.real - 128, centre.imag, "RV", colour="#777")]
    if all(len(region.sectors) == 1 for region in regions):
        parts += [_text(centre.real, y, name, colour="#777") for y, name in ((36, "anterior"), (284, "inferior"))]
    for region in regions:
        value = value_of(region)
        fill = tuple(int(np.interp(value / full, np.linspace(0, 1, len(_RAMP)), channel)) for channel in _RAMP.T)
        for sector in region.sectors:
            outer, inner = 114 - 32 * sector.level, 82 - 32 * sector.level
            start, middle, end = -np.exp(1j * np.radians(sector.middle + np.array([-0.5, 0, 0.5]) * sector.width))
            corners = centre + np.array([outer * start, outer * end, inner * end, inner * start])
            a, b, c, d = (f"{point.real:.1f} {point.imag:.1f}" for point in corners)
            arcs = f"M{a}A{outer} {outer} 0 0 1 {b}L{c}A{inner} {inner} 0 0 0 {d}Z"
            parts.append(f'<path d="{arcs}" fill="rgb{fill}" stroke="white" stroke-width="2"/>')
            label, ink = centre + (outer - 16) * middle, "white" if value > 0.7 * full else "#111"
            parts.append(_text(label.real, label.imag, f"{value:.{digits}f}", colour=ink))
    return _svg(290, 296, parts)
