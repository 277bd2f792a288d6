"""How far from the network's hinges a centre puts its own: along each valve, and across it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.features import timing
from atlas_em.adaptation.regression import Moments, Weights, predicted
from cardiac_cine.cine import Array
from cardiac_cine.imaging.plane import cross, dot, pixel_points, unit
from cardiac_cine.labels.valves import MITRAL, closed_at_valves, snapped
from cardiac_cine.structures import LV


def hinge_moments(draft: Draft, checked: Array) -> dict[str, Moments]:
    """Compare a view's hinges with the (frame, valve, 2) checked ones, wherever both are known."""
    assert draft.hinges
    moments = {}
    for key, (valve, side, direction) in _directions(draft).items():
        offsets = dot(direction, (checked - draft.hinges.known)[:, valve, side]) / draft.scale
        if (is_known := np.isfinite(offsets)).any():
            moments[key] = Moments.of(timing(draft), np.nan_to_num(offsets), is_known / len(offsets))
    return moments


def offset_hinges(draft: Draft, weights: Mapping[str, Weights]) -> Array:
    """Give a view's (frame, valve, 2) hinges, moved by the weights of `hinge_moments`' keys. NaN is an unknown one."""
    assert draft.hinges
    points = draft.hinges.known
    for key, (valve, side, direction) in _directions(draft).items():
        points[:, valve, side] += direction * draft.scale * predicted(weights.get(key, {}), timing(draft))
    return points


def with_hinges(draft: Draft, points: Array) -> Draft:
    """Give a view whose chambers end at other (frame, valve, 2) hinges. Where either is unknown, the old one stays."""
    assert draft.hinges
    is_moved = np.isfinite(points - draft.hinges.known)
    hinges = replace(draft.hinges, points=np.where(is_moved, snapped(points), draft.hinges.points))
    labels = closed_at_valves(draft.labels, hinges.known, draft.geometry.pixel_mm, draft.view)
    return replace(draft, labels=labels, hinges=hinges)


def _directions(draft: Draft) -> dict[str, tuple[int, int, Array]]:
    """Give each hinge's valve, its side, and a (frame,) direction: to the valve's second hinge, or to the ventricle."""
    assert draft.hinges
    hinges, cavity = draft.hinges.points, draft.labels[draft.ed, 0] == LV
    to_ventricle = pixel_points(cavity.shape, draft.geometry.pixel_mm)[cavity].mean() - hinges[draft.ed, MITRAL].mean()
    directions = {}
    for valve, along in enumerate(unit(np.diff(hinges)[..., 0]).T):
        across = 1j * along * np.sign(cross(along[draft.ed], to_ventricle))
        for side in range(2):
            directions[f"valve {valve} hinge {side} along"] = valve, side, along
            directions[f"valve {valve} hinge {side} across"] = valve, side, across
    return directions
