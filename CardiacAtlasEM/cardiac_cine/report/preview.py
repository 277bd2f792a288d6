"""A study's pictures for the review: one strip of squares, which holds its own captions.

The review page is written again long after the pictures were, so it reads from each strip what that shows.
"""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
from PIL import ExifTags, Image

from cardiac_cine.cine import Array
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.report.pictures import Painter
from cardiac_cine.result import Segmentation

_SIDE_PIXELS = 150
_WEBP_QUALITY = 88
"""A high quality keeps thin lines sharp. A cohort keeps thousands of previews, and WebP is small."""
_CAPTIONS, _SEPARATOR = ExifTags.Base.ImageDescription, "; "


def preview(views: Sequence[Segmentation]) -> bytes:
    """Give the strip as WebP: a stack's basal and middle slice, and then each further view, at ED and at ES."""
    captions, squares = zip(*(one for view in views for one in _pictures(view)), strict=True)
    exif, content = Image.Exif(), io.BytesIO()
    exif[_CAPTIONS] = _SEPARATOR.join(captions)
    Image.fromarray(np.concatenate(squares, 1)).save(content, "WEBP", quality=_WEBP_QUALITY, method=0, exif=exif)
    return content.getvalue()


def captions_in(path: Path, *, is_stack: bool) -> list[str]:
    """Give the caption of each square of a strip, "" for one that is not to be shown; or none if it cannot be read."""
    try:
        with Image.open(path, formats=["WEBP"]) as strip:
            text, squares = strip.getexif().get(_CAPTIONS), strip.width // strip.height
    except OSError:
        return []
    if text:
        return str(text).split(_SEPARATOR)
    # Release 0.2.0 wrote no captions. It drew two slices of each phase, which in a single slice were the same.
    phases = ("ED", "ES") if squares > 2 else ("",)
    if is_stack:
        return [_caption(place, phase) for phase in phases for place in ("base", "middle")]
    return [caption for phase in phases for caption in (_caption("slice", phase), "")]


def _pictures(view: Segmentation) -> Iterator[tuple[str, Array]]:
    """Give each caption and its (row, column, 3) picture. The base is the last slice with the LV on that frame."""
    painter, (ed, es) = Painter(view, _SIDE_PIXELS), view.phases
    areas = np.count_nonzero(inside_epicardium(view.cropped), (2, 3))
    for phase, frame in ({"ED": ed, "ES": es} if ed != es else {"": ed}).items():
        places = {view.view.words if view.view.is_long_axis else "slice": 0}
        if view.is_stack:
            base = np.flatnonzero(areas[frame])[:: view.to_apex][0]
            places = {"base": int(base), "middle": int(median(np.flatnonzero(areas[ed]).tolist()))}
        for place, picture in zip(places, painter.frame(frame, list(places.values())), strict=True):
            yield _caption(place, phase), picture


def _caption(place: str, phase: str) -> str:
    return place.capitalize() + (f", {phase}" if phase else "")
