"""The beating views with their contours, as one GIF for a slide. It holds no name, of the study or of the patient."""

import io
import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cardiac_cine.cine import Array
from cardiac_cine.measuring import Measurements
from cardiac_cine.report.film import Film
from cardiac_cine.report.moments import matching_frames, phases_of
from cardiac_cine.report.overlays import CONTOURS, Overlay

_DEPTHS = {"Basal": 0.2, "Mid": 0.5, "Apical": 0.75}
"""How far from the base each slice lies, as a share of those that hold the ventricle at both ED and ES."""
_MOST_COLUMNS = 3
# In pixels.
_SIDE, _LINE, _DOT, _LETTERS, _PADDING = 320, 2, 3, 14, 6
_GREYS = 64
"""The palette starts with so many greys, and the contours' colours follow. More greys make a larger file."""
_WHITE = _GREYS - 1
_TICK_MS, _SHORTEST_FRAME_MS = 10, 20
"""A GIF counts time in ticks. Programs slow down a frame that is shorter than this."""
_NOTICE = "Research use only"

Colours = dict[tuple[int, int, int], int]
"""Each colour's place in the palette."""


def movie(measurements: Measurements) -> bytes:
    """Give a GIF of three short-axis slices and each long-axis view, which beat in step at the first view's rate."""
    films = [Film.of(view, measurements) for view in measurements.measured_views]
    first, shown = films[0], [overlay for film in films for overlay in _contours(film)]
    colours = {colour: n for n, colour in enumerate(dict.fromkeys(one.colour for one in shown), _GREYS)}
    tiles = [
        (film, index, caption, matching_frames(first.view, film.view))
        for film in films
        for index, caption in _slices(film).items()
    ]
    rows = math.ceil(len(tiles) / _MOST_COLUMNS)
    columns = math.ceil(len(tiles) / rows)
    empty = _with_key(columns, rows, shown, colours)
    step = math.ceil(_SHORTEST_FRAME_MS / first.frame_ms)
    pictures = []
    for frame in range(0, len(first.view.labels.voxels), step):
        pictures.append(picture := empty.copy())
        for number, (film, index, caption, matching) in enumerate(tiles):
            row, column = divmod(number, columns)
            picture.paste(_tile(film, matching[frame], index, caption, colours), (column * _SIDE, row * _SIDE))
        picture.putpalette([*np.linspace(0, 255, _GREYS).astype(int).repeat(3).tolist(), *sum(colours, ())])
    ticks = np.diff(np.rint(np.arange(len(pictures) + 1) * step * first.frame_ms / _TICK_MS))
    durations = (ticks * _TICK_MS).astype(int).tolist()
    content = io.BytesIO()
    pictures[0].save(
        content,
        "GIF",
        save_all=True,
        append_images=pictures[1:],
        duration=durations if len(pictures) > 1 else durations[0],
        loop=0,
        optimize=False,
    )
    return content.getvalue()


def _contours(film: Film) -> list[Overlay]:
    return [overlay for overlay in film.overlays if overlay.switch == CONTOURS]


def _slices(film: Film) -> dict[int, str]:
    """Choose a view's slices, and give each its caption."""
    view = film.view
    if not view.is_stack:
        return {0: film.title}
    present = np.flatnonzero(view.leading_sizes[list(view.phases)].all(0))[:: view.to_apex].tolist()
    if len(present) < len(_DEPTHS):
        return {index: f"Slice {index}" for index in present}
    return {present[int(depth * len(present))]: name for name, depth in _DEPTHS.items()}


def _tile(film: Film, frame: int, index: int, caption: str, colours: Colours) -> Image.Image:
    """Draw one image. Its values are places in the palette."""
    per_mm = _SIDE / max(film.size_mm.real, film.size_mm.imag)
    size = film.size_mm * per_mm
    width, height = round(size.real), round(size.imag)
    left, top = (_SIDE - width) // 2, (_SIDE - height) // 2
    greys = Image.fromarray(film.greys(frame, index)).resize((width, height), Image.Resampling.BICUBIC)
    tile = Image.new("L", (_SIDE, _SIDE))
    tile.paste(greys.point([level * _GREYS // 256 for level in range(256)]), (left, top))
    draw = ImageDraw.Draw(tile)
    phase = next((f", {name}" for name, at in phases_of(film.view).items() if at == frame), "")
    caption += "" if film.view.labels.cycle.is_film else phase
    _write(draw, _PADDING, _PADDING, caption)  # before the colours, since its soft edges mix the values
    for overlay in reversed(_contours(film)):
        for line in overlay.lines.get((frame, index), ()):
            _draw(draw, (line - film.corner_mm) * per_mm + complex(left, top), overlay, colours)
    return tile


def _with_key(columns: int, rows: int, overlays: Sequence[Overlay], colours: Colours) -> Image.Image:
    """Give a black picture with room for the tiles. Under them stand the key to the colours, and the notice."""
    width, line = columns * _SIDE, _LETTERS + _PADDING
    entries: dict[str, Overlay | None] = {one.name: one for one in overlays}
    places, x, y = [], _PADDING, rows * _SIDE + _PADDING
    for name, overlay in (entries | {_NOTICE: None}).items():
        length = round(_font().getlength(name)) + 2 * line
        x, y = (_PADDING, y + line) if x + length > width else (x, y)
        places.append((x, y, name, overlay))
        x += length
    picture = Image.new("L", (width, y + line))
    draw = ImageDraw.Draw(picture)
    for x, y, name, overlay in places:
        _write(draw, x + line if overlay else x, y, name)
        if overlay:
            sample = np.array([_LETTERS / 2] if overlay.style == "dots" else [0, _LETTERS])
            _draw(draw, sample + complex(x, y + line // 2), overlay, colours)
    return picture


def _draw(draw: ImageDraw.ImageDraw, points: Array, overlay: Overlay, colours: Colours) -> None:
    """Draw one of an overlay's lines through complex points, in pixels whose first has its corner at 0."""
    places = list(zip(points.real.astype(int).tolist(), points.imag.astype(int).tolist(), strict=True))
    if overlay.style != "dots":
        draw.line(places, colours[overlay.colour], _LINE)
        return
    for x, y in places:
        draw.ellipse((x - _DOT, y - _DOT, x + _DOT, y + _DOT), colours[overlay.colour])


def _write(draw: ImageDraw.ImageDraw, x: int, y: int, text: str) -> None:
    draw.text((x, y), text, _WHITE, _font(), stroke_width=1, stroke_fill=0)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(_LETTERS)
