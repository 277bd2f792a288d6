"""Gather what one study's report shows. `templates/report.html` lays it out, with no script and no outside resource."""

import json

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.cine import Array, Cine, Segmentation
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.bullseye import BULLSEYES, bullseye
from cardiac_cine.measuring.names import rows
from cardiac_cine.report.pictures import Painter, data_url
from cardiac_cine.report.plots import curves_plot
from cardiac_cine.report.templating import render

_FILM_DEPTHS = (0.15, 0.38, 0.62, 0.85)
"""How far through the labelled slices each one of the playing cine lies."""
_FILM_MS, _SHORTEST_FRAME_MS = 1000, 20
"""How long one beat plays; and the shortest frame that browsers show at its true length."""


def report_page(segmentation: Segmentation, measurements: Measurements, image: Cine | None, name: str) -> bytes:
    """Give the page, in UTF-8. `name` is the study's, and may be empty."""
    labels, painter = segmentation.labels.voxels, Painter(segmentation, image)
    marks = {n: f for n, f in (("ED", measurements.ed_frame), ("ES", measurements.es_frame)) if f is not None}
    stills = marks or {"the labelled frame": int(labels.any((1, 2, 3)).argmax())}
    about = {"version": __version__, **measurements.provenance}
    return render(
        "report.html",
        study=name,
        description=segmentation.labels.description,
        measurements=measurements,
        rows=rows(measurements.values),
        plots=_plots(measurements.curves, marks) if marks else [],
        bullseyes=[bullseye(measurements.regions, title) for title in BULLSEYES],
        film=_film(labels, painter) if len(labels) > 1 else "",
        stills=[(phase, frame, [data_url([p]) for p in painter.frame(frame)]) for phase, frame in stills.items()],
        about={key: json.dumps(value, ensure_ascii=False) for key, value in about.items()},
    )


def _plots(curves: dict[str, Array], marks: dict[str, int]) -> list[str]:
    sizes = {key: curve for key, curve in curves.items() if key.endswith(("_ml", "_mm2"))}
    strains = {key: curve for key, curve in curves.items() if "strain" in key}
    return [curves_plot(chosen, curves.get("time_ms"), marks) for chosen in (sizes, strains) if chosen]


def _film(labels: Array, painter: Painter) -> str:
    labelled = np.flatnonzero(labels.any((0, 2, 3)))
    shown = np.unique(np.quantile(labelled, _FILM_DEPTHS, method="nearest")).tolist()
    strips = [np.concatenate(painter.frame(frame, shown), 1) for frame in range(len(labels))]
    return data_url(strips, max(_FILM_MS / len(strips), _SHORTEST_FRAME_MS))
