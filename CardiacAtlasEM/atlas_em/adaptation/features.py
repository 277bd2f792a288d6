"""What a contour's offset may depend on. Adapted files hold a weight under each name, so none may change its meaning.

Each feature is about 0 in the usual case, and spans about 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from atlas_em.adaptation.draft import Draft
from atlas_em.adaptation.edges import Border, Edge, has_value
from cardiac_cine.cine import Array
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of, dot, pixel_points, to_patient, unit
from cardiac_cine.labels.valves import MITRAL
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.parallel import in_threads
from cardiac_cine.structures import BACKGROUND, LV, MYOCARDIUM, RV

Features = dict[str, Array]

TIMING = ("constant", "phase", "emptied")
"""The features that carry a bias of the volumes. The others only say where it lies, and in which hearts."""
REACH_MM = 8.0
"""A contour moves no further. A larger difference is a mistake of the network's, and no convention."""
_USUAL_EF, _FEEBLE_EF = 0.55, 0.2
"""Below the second, ES is drawn more and more like ED. Otherwise an offset at ES could outweigh the contraction."""
_USUAL_RADIUS_MM, _USUAL_WALL_MM = 22.0, 9.0
_PROFILE_MM = {"inside": -2.0, "on": 0.0, "outside": 2.0, "far outside": 4.0}
"""Where the image is read along the contour's normal."""
_GREY_RANGE, _USUAL_GREY, _GREY_SPAN = (-0.5, 1.5), 0.4, 1 / 3
"""On the scale from the wall, at 0, to blood, at 1."""
_LARGEST_FEATURE = 3.0


@dataclass(frozen=True, eq=False)
class Contour:
    """One border in one slice, on all of a draft's frames.

    Attributes
    ----------
    place
        The index into (frame, slice, row, column) arrays that gives the images of `edge`.
    features
        The (pixel,) values for that edge.
    """

    place: tuple[slice, int, slice, slice]
    edge: Edge
    features: Features


def timing(draft: Draft) -> Features:
    """Give the (frame,) features of the moment in the beat.

    Readers may draw ES differently because it is ES, or because the wall has thickened and the trabeculae have closed
    up. The phase stands for the one, and how far the LV has emptied for the other.
    """
    phase = np.minimum(draft.phase, draft.emptied / _FEEBLE_EF)
    return dict(zip(TIMING, (np.ones(len(phase)), phase - 0.5, draft.emptied / _USUAL_EF - 0.5), strict=True))


def contours(draft: Draft, border: Border) -> Iterator[Contour]:
    """Give a border's contours, slice by slice."""
    pixel_mm, reach_mm, moments = draft.geometry.pixel_mm, REACH_MM * draft.scale, timing(draft)
    inside = has_value(draft.labels, border.inside)
    present: Any = inside.any((2, 3))
    to_rv, greys = _towards_rv(draft), _wall_and_blood(draft)

    def in_slice(index: int) -> Contour | None:
        box = bounding_box(inside[:, index], round(reach_mm / min(pixel_mm)) + 1)
        place = (slice(None), index, *box)
        edge = Edge(draft.labels[place], border, pixel_mm, reach_mm)
        if not len(edge.image):
            return None
        if draft.hinges:
            features = _level_in_view(edge, draft.hinges.points[:, MITRAL].mean(1) - corner_of(box, pixel_mm))
        else:
            features = _level_in_stack(edge, present, index, draft.to_apex)
        features |= _sizes(edge, draft.scale) | _sides(edge, draft, to_rv)
        features |= _grey_levels(edge, draft.images[place], greys, draft.scale)
        features = {name: values.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE) for name, values in features.items()}
        when = {name: values[edge.image] for name, values in moments.items()}
        by_phase = {f"{name} by phase": values * when["phase"] for name, values in features.items()}
        return Contour(place, edge, when | features | by_phase)

    return filter(None, in_threads(in_slice, np.flatnonzero(present.any(0)).tolist()))


def _level_in_stack(edge: Edge, present: Array, index: int, to_apex: int) -> Features:
    """Place a slice between the base and the apex, from the (frame, slice) marks of its structure."""
    before, after = present[:, :index].sum(1), present[:, index + 1 :].sum(1)
    above, below = (count[edge.image] for count in (before, after)[::to_apex])
    return _level(above / (above + below).clip(1)) | {"basal": (above == 0) * 1.0, "apical": (below == 0) * 1.0}


def _level_in_view(edge: Edge, valve: Array) -> Features:
    """Place each pixel by its distance from the middle of the mitral valve, at the (frame,) points `valve`."""
    distances, furthest = np.abs(edge.points - valve[edge.image]), np.zeros(len(valve))
    np.maximum.at(furthest, edge.image, distances)
    return _level(distances / furthest[edge.image])


def _level(level: Array) -> Features:
    """Give two Legendre polynomials of a level that runs from 0 at the base to 1 at the apex."""
    return {"level": 2 * level - 1, "level squared": (2 * level - 1) ** 2 - 1 / 3}


def _sizes(edge: Edge, scale: float) -> Features:
    """Give the radius of a circle of the same area, and the LV's mean wall thickness in that image."""
    own, epicardium, cavity = (
        np.sqrt(mask.sum((1, 2)) * np.prod(edge.pixel_mm) / np.pi)[edge.image] / scale
        for mask in (edge.inside, inside_epicardium(edge.labels), edge.labels == LV)
    )
    sizes = {"radius": 2 * (own / _USUAL_RADIUS_MM - 1)}
    if LV in edge.border.inside:
        sizes["wall"] = 2 * ((epicardium - cavity) / _USUAL_WALL_MM - 1)
    return sizes


def _sides(edge: Edge, draft: Draft, to_rv: complex) -> Features:
    """Say what each pixel borders on, and which way it faces, both in the heart and in the patient."""
    in_patient = to_patient(edge.normals, 0, draft.geometry) - draft.geometry.ijk_to_lps[:3, 3]
    cosine = dot(to_rv, edge.normals)
    return {
        "against rv": (edge.beyond == RV) * 1.0,
        "without wall": (edge.beyond == BACKGROUND) * float(MYOCARDIUM in edge.border.beside),
        "facing rv": cosine,
        "facing rv squared": 2 * cosine**2 - abs(to_rv),
        **dict(zip(("facing left", "facing back", "facing head"), in_patient.T, strict=True)),
    }


def _grey_levels(edge: Edge, images: Array, greys: tuple[float, float], scale: float) -> Features:
    """Give the image's profile across the contour: its mean round each contour, and each pixel's difference."""
    wall, blood = greys
    profiles = edge.along_normals(images, scale * np.array(list(_PROFILE_MM.values())))
    profiles = ((profiles - wall) / (blood - wall or np.inf)).clip(*_GREY_RANGE)
    features: Features = {}
    for name, values in zip(_PROFILE_MM, profiles, strict=True):
        mean = (np.bincount(edge.image, values) / np.bincount(edge.image).clip(1))[edge.image]
        features |= {
            f"grey {name}": (values - mean) / _GREY_SPAN,
            f"mean grey {name}": (mean - _USUAL_GREY) / _GREY_SPAN,
        }
    return features


def _towards_rv(draft: Draft) -> complex:
    """Give the direction from the LV to the RV at ED, or 0 in a view without an RV."""
    labels = draft.labels[draft.ed]
    left, right = ((labels == value).sum(0) for value in (LV, RV))
    if not (left.any() and right.any()):
        return 0
    points = pixel_points(labels.shape, draft.geometry.pixel_mm)
    return complex(unit(np.average(points, weights=right) - np.average(points, weights=left)))


def _wall_and_blood(draft: Draft) -> tuple[float, float]:
    """Give the median grey levels of the LV's wall and cavity at ED. Black blood then reads as bright blood does."""
    images, labels = draft.images[draft.ed], draft.labels[draft.ed]
    wall, blood = (float(np.median(one)) if len(one := images[labels == value]) else 0.0 for value in (MYOCARDIUM, LV))
    return wall, blood
