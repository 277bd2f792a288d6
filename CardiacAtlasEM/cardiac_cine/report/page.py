"""Lay the report out. It has no script, and fetches nothing."""

import json
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.cine import Cine, Segmentation
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.names import rows
from cardiac_cine.report.charts import BULLSEYES, bullseye, curves_chart
from cardiac_cine.report.pictures import Painter, data_url

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #222; background: white }
body { max-width: 900px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; margin-bottom: 0 } h2 { font-size: 1.15em; border-bottom: 1px solid #ccc; break-after: avoid }
.notice { color: #a22; font-weight: 600 } .warnings { background: #fff6df; padding: .6em 2em }
.columns { columns: 2; column-gap: 3em } table { border-collapse: collapse; width: 100% }
td, th { padding: 1px 6px; border-bottom: 1px solid #eee; text-align: left } tr, svg, figure { break-inside: avoid }
td:nth-child(2), th:nth-child(2), .wall td + td, .wall th + th { text-align: right; font-variant-numeric: tabular-nums }
svg, img { max-width: 100%; height: auto } .charts svg { width: 49% } .eyes svg { width: 33% }
.slices { display: grid; grid-template-columns: repeat(6, 1fr); gap: 4px } figure { margin: 0 }
figcaption { font-size: .8em; color: #555 } code { overflow-wrap: anywhere; font-size: .85em }
@media print { body { margin: 0; font-size: 11px; print-color-adjust: exact } .cine { display: none } }
"""


def report_page(segmentation: Segmentation, measurements: Measurements, image: Cine | None) -> bytes:
    """Give the page, in UTF-8."""
    marks = {n: f for n, f in (("ED", measurements.ed_frame), ("ES", measurements.es_frame)) if f is not None}
    parts = [
        "<h1>Cardiac cine MR</h1>",
        f"<p>{escape(segmentation.labels.description)}</p>",
        '<p class="notice">Research use only. Not for diagnosis.</p>',
    ]
    if measurements.findings:
        items = "".join(f"<li>{escape(str(finding))}</li>" for finding in measurements.findings)
        parts.append(f'<h2>Warnings</h2><ul class="warnings">{items}</ul>')
    parts.append(f'<h2>Measurements</h2><div class="columns">{_table([], rows(measurements.values))}</div>')
    parts += _curves(measurements, marks) if marks else []
    if regions := measurements.regions:
        table = [(r.name, f"{r.ed_mm:.1f}", f"{r.es_mm:.1f}", f"{r.thickening_percent:.0f}") for r in regions]
        parts += ["<h2>Wall</h2>", f'<div class="eyes">{"".join(bullseye(regions, t) for t in BULLSEYES)}</div>']
        parts.append(f'<div class="wall">{_table(["Segment", "ED, mm", "ES, mm", "Thickening, %"], table)}</div>')
    parts += _pictures(segmentation, image, marks)
    about = {"version": __version__, **measurements.provenance}
    parts += [
        "<h2>Method</h2><p>Volume is area times slice distance; mass is 1.05 g/ml at ED. Strain is the change in "
        "endocardial length and in wall thickness between contours, not tissue tracking. Frames and slices count "
        "from 0.</p>",
        *(
            f"<p>{escape(key)}: <code>{escape(json.dumps(value, ensure_ascii=False))}</code></p>"
            for key, value in about.items()
        ),
    ]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>Cardiac cine MR</title><style>{_STYLE}</style>"
    )
    return f'<!doctype html><html lang="en"><head>{head}</head><body>{"".join(parts)}</body></html>'.encode(
        errors="replace"
    )


def _table(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [("th", header)] * bool(header) + [("td", row) for row in body]
    cells = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in lines)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def _curves(measurements: Measurements, marks: dict[str, int]) -> list[str]:
    curves = measurements.curves
    sizes = {key: curve for key, curve in curves.items() if key.endswith(("_ml", "_mm2"))}
    strains = {key: curve for key, curve in curves.items() if "strain" in key}
    charts = "".join(curves_chart(chosen, curves.get("time_ms"), marks) for chosen in (sizes, strains) if chosen)
    return [f"<h2>Curves{', with contour-based strain' * bool(strains)}</h2>", f'<div class="charts">{charts}</div>']


def _pictures(segmentation: Segmentation, image: Cine | None, marks: dict[str, int]) -> list[str]:
    labels, painter = segmentation.labels, Painter(segmentation, image)
    parts = []
    if len(labels.voxels) > 1:
        held = np.flatnonzero(labels.voxels.any((0, 2, 3)))
        shown = np.unique(np.quantile(held, [0.15, 0.38, 0.62, 0.85], method="nearest")).tolist()
        strips = [np.concatenate(painter.frame(frame, shown), 1) for frame in range(len(labels.voxels))]
        url = data_url(strips, max(1000 / len(strips), 20))
        parts.append(f'<div class="cine"><h2>Cine</h2><img alt="Slices {shown} through the cycle" src="{url}"></div>')
    for name, frame in (marks or {"the labelled frame": int(labels.voxels.any((1, 2, 3)).argmax())}).items():
        figures = "".join(
            f'<figure><img alt="" src="{data_url([picture])}"><figcaption>Slice {number}</figcaption></figure>'
            for number, picture in enumerate(painter.frame(frame))
        )
        parts.append(f'<h2>Contours at {name} (frame {frame})</h2><div class="slices">{figures}</div>')
    return parts
