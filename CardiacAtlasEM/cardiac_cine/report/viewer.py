"""Encode the views for the page: every image for `templates/viewer.js`, and the stills at ED and ES.

The images keep the scanner's pixels, and the browser enlarges them. The lines over them are SVG paths.
"""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from cardiac_cine.cine import Array
from cardiac_cine.errors import QualityWarning
from cardiac_cine.parallel import in_threads
from cardiac_cine.report.film import Film
from cardiac_cine.report.moments import matching_frames, phases_of
from cardiac_cine.report.overlays import Overlay

_UNITS = 1000
"""The longer side of a film's box, in the whole numbers of its SVG. One is about an eighth of a pixel."""
_MOST_PIXELS = 8_000_000
"""In all of a page's images, which then take about 2.5 MB. A usual examination has 3 to 6 million."""
_SMALLEST_SIDE = 96
"""However many images there are, none is reduced to fewer pixels than this."""
_JPEG_QUALITY = 88


@dataclass(frozen=True)
class Still:
    """One image of the view numbered `view`: a JPEG as a data URL, and the path of each of its overlays."""

    view: int
    frame: int
    index: int
    caption: str
    url: str
    paths: list[tuple[Overlay, str]]


def sheets(films: Sequence[Film]) -> list[list[str]]:
    """Give a JPEG for each slice of each view, as a data URL. Its frames lie in rows of `_columns`."""
    pixels = sum(film.view.labels.voxels[..., *film.box].size for film in films)
    scale = math.sqrt(_MOST_PIXELS / pixels)
    return [
        list(in_threads(partial(_sheet, film, scale=scale), range(_slice_count(film) if film.view.image else 0)))
        for film in films
    ]


def script_values(films: Sequence[Film]) -> list[dict[str, Any]]:
    """Give what the script needs of each view, as JSON values. `paths` is by overlay, frame and slice."""
    views = []
    for film in films:
        frames, slices = film.view.labels.voxels.shape[:2]
        labelled = film.labelled_slices
        views.append(
            {
                "frames": frames,
                "slices": slices,
                "columns": _columns(film),
                "frameMs": film.frame_ms,
                "phases": phases_of(film.view),
                "firstFrame": _first_frame(film),
                "slice": labelled[len(labelled) // 2],
                "matching": [matching_frames(film.view, other.view) for other in films],
                "paths": [
                    [[_path(film, overlay, frame, index) for index in range(slices)] for frame in range(frames)]
                    for overlay in film.overlays
                ],
            }
        )
    return views


def svg_size(film: Film) -> tuple[int, int]:
    """Give the width and the height of a film's box in its SVG."""
    size = film.size_mm * _units_per_mm(film)
    return round(size.real), round(size.imag)


def place_of(warning: QualityWarning, films: Sequence[Film]) -> dict[str, int]:
    """Give what a warning names of a `view`, a `frame` and a `slice`; or nothing, if it has no image."""
    if warning.view:
        view = next((number for number, film in enumerate(films) if film.view.view == warning.view), None)
        place = {} if view is None else {"view": view, "frame": warning.frame}
    else:
        names_image = (warning.frame, warning.slice) != (None, None)
        place = {"view": 0, "frame": warning.frame, "slice": warning.slice} if names_image else {}
    return {name: int(number) for name, number in place.items() if number is not None}


def stack_stills(film: Film) -> dict[str, list[Still]]:
    """Give the first view's slices at ED and at ES, by a heading; and at the RV's own, where those are other frames.

    Of the slices without contours, one at either end is shown.
    """
    phases, labelled = _shown_phases(film), film.labelled_slices
    own = zip(phases.items(), film.view.rv_phases, strict=False)
    phases |= {f"the RV's {name}": frame for (name, shared), frame in own if frame != shared}
    shown = range(max(labelled[0] - 1, 0), min(labelled[-1] + 2, _slice_count(film)))
    return {
        f"{name} (frame {frame})": [_still(film, 0, frame, index, f"Slice {index}") for index in shown]
        for name, frame in phases.items()
    }


def long_axis_stills(films: Sequence[Film]) -> list[Still]:
    """Give each long-axis view at its own ED and ES."""
    return [
        _still(film, number, frame, 0, f"{film.title}, {name} (frame {frame})")
        for number, film in enumerate(films)
        if film.view.view.is_long_axis and film.overlays
        for name, frame in _shown_phases(film).items()
    ]


def _slice_count(film: Film) -> int:
    return film.view.labels.voxels.shape[1]


def _columns(film: Film) -> int:
    return math.ceil(math.sqrt(len(film.view.labels.voxels)))


def _units_per_mm(film: Film) -> float:
    return _UNITS / max(film.size_mm.real, film.size_mm.imag)


def _first_frame(film: Film) -> int:
    return phases_of(film.view).get("ED", int(film.view.labelled.argmax()))


def _shown_phases(film: Film) -> dict[str, int]:
    return phases_of(film.view) or {"the labelled frame": _first_frame(film)}


def _still(film: Film, view: int, frame: int, index: int, caption: str) -> Still:
    url = _data_url(film.greys(frame, index)) if film.view.image else ""
    paths = [(overlay, _path(film, overlay, frame, index)) for overlay in film.overlays if overlay.in_stills]
    return Still(view, frame, index, caption, url, paths)


def _sheet(film: Film, index: int, scale: float) -> str:
    greys, columns = film.greys(slice(None), index), _columns(film)
    if (scale := max(scale, _SMALLEST_SIDE / max(greys.shape[1:]))) < 1:
        size = math.ceil(scale * greys.shape[2]), math.ceil(scale * greys.shape[1])
        greys = np.array([Image.fromarray(one).resize(size, Image.Resampling.BICUBIC) for one in greys])
    _, height, width = greys.shape
    whole_rows = np.pad(greys, ((0, -len(greys) % columns), (0, 0), (0, 0)))
    return _data_url(whole_rows.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width))


def _data_url(greys: Array) -> str:
    content = io.BytesIO()
    Image.fromarray(greys).save(content, "JPEG", quality=_JPEG_QUALITY)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()


def _path(film: Film, overlay: Overlay, frame: int, index: int) -> str:
    """Give an overlay on one image as an SVG path, in steps from point to point. A dot is a line of no length."""
    parts = []
    for line in overlay.lines.get((frame, index), ()):
        points = np.rint(((line - film.corner_mm) * _units_per_mm(film)).astype(complex).view(float)).astype(int)
        steps = points[2:] - points[:-2]
        form = "M%d %d" + ("h0m%d %d" if overlay.style == "dots" else "l%d %d") * (len(line) - 1) + "h0"
        parts.append(form % (*points[:2].tolist(), *steps.tolist()))
    return "".join(parts).replace(" -", "-")
