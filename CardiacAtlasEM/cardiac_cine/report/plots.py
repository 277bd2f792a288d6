"""Plots for pages, drawn by matplotlib as SVG."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.packages import require

_SIZE_INCHES = (4.6, 2.9)
_MARGINS = {"left": 0.14, "right": 0.97, "bottom": 0.16, "top": 0.84}
_DOT_POINTS, _GUIDE_POINTS = 3, 0.8
"""The size of a dot, and the width of a guide line."""
_JUST_ABOVE = 1.01
"""In heights of the plot."""
_PHASES = 2
"""So few frames are ED and ES alone, with no curve between them."""
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "cardiac-cine"}
"""Text stays text, and the same plot gives the same bytes."""


@dataclass(frozen=True, eq=False)
class Line:
    """A (frame,) curve, with its name and its colour."""

    name: str
    values: Array
    colour: tuple[int, ...]


def curves_plot(
    lines: Sequence[Line], unit: str, timeline: Timeline, marks: Mapping[str, float], *, dots: bool = True
) -> str:
    """Draw curves from ED on. `marks` names the places on the timeline that get a line."""
    figure, axes = _new_plot()
    order = timeline.order
    for line in lines:
        style = "o" if np.isfinite(line.values).sum() <= _PHASES else "o-" if dots else "-"
        points = timeline.from_ed[order], line.values[order]
        axes.plot(*points, style, color=_rgb(line.colour), markersize=_DOT_POINTS, label=line.name)
    for name, place in marks.items():
        axes.axvline(place, color="grey", linestyle="--", linewidth=_GUIDE_POINTS)
        axes.text(place, _JUST_ABOVE, name, horizontalalignment="center", transform=axes.get_xaxis_transform())
    axes.axhline(0, color="grey", linewidth=_GUIDE_POINTS)
    axes.set(xlabel=timeline.title, ylabel=unit)
    axes.xaxis.get_major_locator().set_params(integer=True)
    figure.legend(loc="upper center", ncols=len(lines), frameon=False, columnspacing=1, handlelength=1.5)
    return inline_svg(figure)


def inline_svg(figure: Any) -> str:
    """Give a matplotlib figure as an `svg` element to put in a page."""
    content = io.StringIO()
    with require("matplotlib", "Plotting").rc_context(_SVG_STYLE):
        figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + content.getvalue().partition("<svg")[2]


def _new_plot() -> tuple[Any, Any]:
    figure = require("matplotlib.figure", "Plotting").Figure(_SIZE_INCHES)
    axes = figure.subplots(gridspec_kw=_MARGINS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="gainsboro")
    return figure, axes


def _rgb(colour: tuple[int, ...]) -> Array:
    return np.divide(colour, 255)
