"""Encode the views for the page: every image for `templates/viewer.js`, and the stills at ED and ES.

The images keep the scanner's pixels where those fit, and the browser enlarges them.
The lines over them are SVG paths.
"""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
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
_MOST_IMAGE_BYTES = 2_000_000
"""Of all images in the viewer. The lines, the stills and the text then leave a usual page under 4 MB."""


@dataclass(frozen=True)
class Encoding:
    """A JPEG's quality, and the size of its pictures as a share of the scanner's."""

    quality: int
    scale: float = 1


_ENCODINGS = (Encoding(88), Encoding(75), Encoding(60), Encoding(60, 0.8), Encoding(60, 0.64), Encoding(60, 0.5))


@dataclass(frozen=True)
class Still:
    """One image of the view numbered `view`: a JPEG as a data URL, and the path of each of its overlays."""

    view: int
    frame: int
    index: int
    caption: str
    url: str
    paths: list[tuple[Overlay, str]]


def encoding_for(films: Sequence[Film]) -> Encoding:
    """Give the best encoding in which all images fit the page, as judged from each view's middle slice."""
    samples = [(film.greys(slice(None), _middle_slice(film)), _slice_count(film)) for film in films if film.view.image]
    for encoding in _ENCODINGS:
        if sum(count * len(_data_url(greys, encoding)) for greys, count in samples) <= _MOST_IMAGE_BYTES:
            break
    return encoding


def sheets(film: Film, encoding: Encoding) -> list[str]:
    """Give all frames of each slice as one JPEG, as a data URL. A view without an image has none."""
    slices = range(_slice_count(film) if film.view.image else 0)
    return list(in_threads(lambda index: _data_url(film.greys(slice(None), index), encoding), slices))


def script_values(films: Sequence[Film]) -> list[dict[str, Any]]:
    """Give what the script needs of each view, as JSON values. `paths` is by overlay, frame and slice."""
    views = []
    for film in films:
        frames, slices = film.view.labels.voxels.shape[:2]
        views.append(
            {
                "frames": frames,
                "slices": slices,
                "columns": _columns(frames),
                "frameMs": film.frame_ms,
                "phases": phases_of(film.view),
                "firstFrame": _first_frame(film),
                "slice": _middle_slice(film),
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


def stack_stills(film: Film, encoding: Encoding) -> dict[str, list[Still]]:
    """Give the first view's slices at ED and at ES, by a heading; and at the RV's own, where those are other frames.

    Of the slices without contours, one at either end is shown.
    """
    phases, labelled = _shown_phases(film), film.labelled_slices
    own = zip(phases.items(), film.view.rv_phases, strict=False)
    phases |= {f"the RV's {name}": frame for (name, shared), frame in own if frame != shared}
    shown = range(max(labelled[0] - 1, 0), min(labelled[-1] + 2, _slice_count(film)))
    return {
        f"{name} (frame {frame})": [_still(film, 0, frame, index, f"Slice {index}", encoding) for index in shown]
        for name, frame in phases.items()
    }


def long_axis_stills(films: Sequence[Film], encoding: Encoding) -> list[Still]:
    """Give each long-axis view at its own ED and ES."""
    return [
        _still(film, number, frame, 0, f"{film.title}, {name} (frame {frame})", encoding)
        for number, film in enumerate(films)
        if film.view.view.is_long_axis and film.overlays
        for name, frame in _shown_phases(film).items()
    ]


def _slice_count(film: Film) -> int:
    return film.view.labels.voxels.shape[1]


def _middle_slice(film: Film) -> int:
    labelled = film.labelled_slices
    return labelled[len(labelled) // 2]


def _columns(frames: int) -> int:
    return math.ceil(math.sqrt(frames))


def _units_per_mm(film: Film) -> float:
    return _UNITS / max(film.size_mm.real, film.size_mm.imag)


def _first_frame(film: Film) -> int:
    return phases_of(film.view).get("ED", int(film.view.labelled.argmax()))


def _shown_phases(film: Film) -> dict[str, int]:
    return phases_of(film.view) or {"the labelled frame": _first_frame(film)}


def _still(film: Film, view: int, frame: int, index: int, caption: str, encoding: Encoding) -> Still:
    url = _data_url(film.greys(frame, index)[None], encoding) if film.view.image else ""
    paths = [(overlay, _path(film, overlay, frame, index)) for overlay in film.overlays if overlay.in_stills]
    return Still(view, frame, index, caption, url, paths)


def _data_url(greys: Array, encoding: Encoding) -> str:
    """Lay (frame, row, column) grey levels out in rows of `_columns`, and encode them."""
    if encoding.scale < 1:
        size = math.ceil(encoding.scale * greys.shape[2]), math.ceil(encoding.scale * greys.shape[1])
        greys = np.array([Image.fromarray(one).resize(size, Image.Resampling.BICUBIC) for one in greys])
    frames, height, width = greys.shape
    columns, content = _columns(frames), io.BytesIO()
    whole_rows = np.pad(greys, ((0, -frames % columns), (0, 0), (0, 0)))
    sheet = whole_rows.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
    Image.fromarray(sheet).save(content, "JPEG", quality=encoding.quality)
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
