"""Plots for pages, drawn by matplotlib as SVG."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.measuring.names import curve_colour, name_and_unit
from cardiac_cine.packages import require

_SIZE_INCHES = (4.6, 2.9)
_MARGINS = {"left": 0.14, "right": 0.97, "bottom": 0.16, "top": 0.84}
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "cardiac-cine"}
"""Text stays text, and the same plot gives the same bytes."""


def curves_plot(curves: Mapping[str, Array], times_ms: Array | None, marks: Mapping[str, int]) -> str:
    """Draw (frame,) curves of one unit against time, or against the frame where time is unknown.

    `marks` names the frames that get a vertical line.
    """
    figure = require("matplotlib.figure", "The report").Figure(_SIZE_INCHES)
    axes = figure.subplots(gridspec_kw=_MARGINS)
    along = np.arange(len(next(iter(curves.values())))) if times_ms is None else times_ms
    for key, curve in curves.items():
        name = name_and_unit(key)[0].removeprefix("Contour-based ")
        line = "-" if len(curve) > 2 and np.isfinite(curve).all() else ""
        colour = np.divide(curve_colour(key), 255)
        axes.plot(along, curve, f"o{line}", color=colour, markersize=3, label=name[0].upper() + name[1:])
    for name, frame in marks.items():
        axes.axvline(along[frame], color="grey", linestyle="--", linewidth=0.8)
        axes.text(along[frame], 1.01, name, horizontalalignment="center", transform=axes.get_xaxis_transform())
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xlabel="Frame" if times_ms is None else "Time, ms", ylabel=name_and_unit(next(iter(curves)))[1])
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="gainsboro")
    figure.legend(loc="upper center", ncols=len(curves), frameon=False)
    return inline_svg(figure)


def inline_svg(figure: Any) -> str:
    """Give a matplotlib figure as an `svg` element to put in a page."""
    content = io.StringIO()
    with require("matplotlib", "The report").rc_context(_SVG_STYLE):
        figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + content.getvalue().partition("<svg")[2]
