"""The `model_` values. docs/measurements.md defines them."""

from collections.abc import Iterator, Sequence

import numpy as np

from cardiac_cine.cine import Array
from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.heart.topology import APEX_SEGMENT, LV_ENDOCARDIUM, LV_EPICARDIUM, RV_ENDOCARDIUM
from cardiac_cine.measuring import function
from cardiac_cine.measuring.model.wall import CIRCUMFERENTIAL, LONGITUDINAL, RADIAL, SEGMENT, THICKNESS, wall_of
from cardiac_cine.measuring.names import MODEL_PREFIX
from cardiac_cine.measuring.wall import named_regions
from cardiac_cine.result import Segmentation

_SEGMENTS = range(1, APEX_SEGMENT)
"""Those of the wall's sides, as in the other measurements."""

type Values = Iterator[tuple[str, float]]


def model_values(heart: FittedHeart, stack: Segmentation) -> dict[str, float]:
    """Give what the views support of a heart that was fitted to this stack. Without both its ends, that is nothing."""
    if not (heart.support.base and heart.support.apex):
        return {}
    scores = [(f"shape_mode_{number:02d}", score) for number, score in enumerate(heart.scores, 1)]
    values = [*_volumes(heart, stack), *_sphericity(heart), *_wall(heart, stack), *scores]
    return {MODEL_PREFIX + key: float(value) for key, value in values}


def _volumes(heart: FittedHeart, stack: Segmentation) -> Values:
    support, left, right = heart.support, heart.volumes_ml(LV_ENDOCARDIUM), heart.volumes_ml(RV_ENDOCARDIUM)
    if support.motion:
        yield from function.ventricle("lv", left, heart.ed, heart.es).items()
        yield from function.ventricle("rv", right, *stack.rv_phases).items() if support.rv else ()
    else:
        yield "lv_volume_ml", left[heart.ed]
        yield from [("rv_volume_ml", right[heart.ed])] if support.rv_at_ed else ()
    if support.wall_at_ed:
        yield "lv_mass_g", (heart.volumes_ml(LV_EPICARDIUM) - left)[heart.ed] * function.MYOCARDIUM_G_PER_ML


def _sphericity(heart: FittedHeart) -> Values:
    """Give the cavity's volume over that of a sphere as wide as it is long, from the middle of its base."""
    surface = heart.topology.surfaces[LV_ENDOCARDIUM]
    for phase, frame in function.phase_frames(heart.ed, heart.es).items():
        rings = heart.vertices[frame, surface.rings]
        length_mm = np.linalg.norm(rings - rings[0].mean(0), axis=-1).max()
        yield f"lv_sphericity{phase}", 1000 * surface.volume_ml(heart.vertices[frame]) / (np.pi / 6 * length_mm**3)


def _wall(heart: FittedHeart, stack: Segmentation) -> Values:
    wall = wall_of(heart, stack)
    if (thickness := wall.fields.get(THICKNESS)) is None:
        return

    def within(segments: Sequence[int]) -> Array:
        return np.isin(heart.topology.segments, segments) & (wall.areas_mm2 > 0)

    def mean(values: Array, segments: Sequence[int] = _SEGMENTS) -> float:
        return np.average(values[within(segments)], weights=wall.areas_mm2[within(segments)])

    phases = {
        phase: frame
        for phase, frame in function.phase_frames(heart.ed, heart.es).items()
        if frame == heart.ed or heart.support.wall
    }
    yield "max_wall_thickness_mm", thickness[heart.ed, within(_SEGMENTS)].max()
    for phase, frame in phases.items():
        yield f"wall_thickness{phase}_mm", mean(thickness[frame])
    for name in (CIRCUMFERENTIAL, LONGITUDINAL):
        if name in wall.fields:
            yield name, mean(wall.fields[name][heart.es])
    if RADIAL in wall.fields:  # a mean of ratios would be ruled by the thinnest places
        yield RADIAL, 100 * (mean(thickness[heart.es]) / mean(thickness[heart.ed]) - 1)
    for key, _, sectors in named_regions(oriented=heart.support.anterior) if SEGMENT in wall.fields else ():
        for phase, frame in phases.items():
            yield f"{key}_thickness{phase}_mm", mean(thickness[frame], [sector.number for sector in sectors])
