"""The contours and the surfaces that biv-me gives for the Siemens study. They are a second opinion, and no truth."""

import csv
import gzip
from functools import cache

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cardiac_cine.cine import View
from cardiac_cine.cycle import Cycle
from cardiac_cine.heart.contours import CONTOUR_WEIGHT_PER_MM
from cardiac_cine.heart.evidence import NO_HOLD, BreathHold, Evidence, Part, Points, Tracks
from cardiac_cine.heart.topology import SURFACES, topology
from support.heart_scores import distances_to
from support.real_data import FOLDER

SPACING_MM = 2.6
LONG_AXIS = {14001: View.FOUR_CHAMBER, 16001: View.THREE_CHAMBER, 17001: View.TWO_CHAMBER, 22001: View.TWO_CHAMBER}
"""The last shows the RV's outflow tract."""
CONTOURS = (
    ("lv_endocardial", Part.ENDOCARDIUM, 1),
    ("lv_epicardial", Part.EPICARDIUM, 1),
    ("rv_septum", Part.EPICARDIUM, 1),
    ("rv_septum", Part.RV, -1),
    ("rv_freewall", Part.RV, 1),
)
"""Each structure's part, and whether that faces away from the LV's axis. The template has no epicardium of the RV."""


@cache
def _table():
    with gzip.open(FOLDER / "biv-me" / "points.csv.gz", "rt") as file:
        series, frames, names, *position = np.array(list(csv.reader(file))[1:]).T
    return series.astype(int), frames.astype(int), names, np.array(position, float).T


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def evidence():
    """Its points, as the fit takes them. They have no normals, so each faces straight to or from the LV's axis."""
    series, frames, names, positions = _table()
    numbers, hold = np.unique(series, return_inverse=True)
    normals = np.array([np.linalg.eigh(np.cov(positions[series == one].T))[1][:, 0] for one in numbers])
    holds = tuple(
        BreathHold(LONG_AXIS.get(one, View.SHORT_AXIS), 0, n) for one, n in zip(numbers, normals, strict=True)
    )
    count = frames.max() + 1
    bases = np.array([positions[(names == "mitral_valve") & (frames == one)].mean(0) for one in range(count)])
    apex = positions[(names == "apex_point") & (frames == 0)][0]
    to_base, axis = normals[0] * np.sign(normals[0] @ (bases[0] - apex)), bases[0] - apex
    away = positions - apex - ((positions - apex) @ axis / (axis @ axis)).clip(0.25)[:, None] * axis
    away = _unit(away - (away * normals[hold]).sum(1, keepdims=True) * normals[hold])

    def points(chosen, directions, weight, part):
        return Points.of(
            positions[chosen], directions, weight, part, hold[chosen], 1.0 * frames[chosen], frames[chosen]
        )

    found = []
    for name, part, side in CONTOURS:
        chosen = np.char.endswith(names, name)
        found.append(points(chosen, side * away[chosen], CONTOUR_WEIGHT_PER_MM * SPACING_MM, part))
    on_rim = np.isin(names, ("mitral_valve", "aorta_valve"))
    for frame in range(count):  # of the three-chamber view's four hinges, the two outer ones lie on the rim
        own = np.flatnonzero(on_rim & (series == 16001) & (frames == frame))
        apart = np.linalg.norm(positions[own, None] - positions[own], axis=-1).max(1, initial=0)
        on_rim[own] = apart == apart.max(initial=0)
    found.append(points(on_rim, to_base, 1.0, Part.LV_RIM))
    caps = points(np.isin(names, ("mitral_valve", "aorta_valve")) & ~on_rim, to_base, 1.0, Part.LV_CAP)
    found.append(points(np.isin(names, ("tricuspid_valve", "pulmonary_valve")), to_base, 1.0, Part.RV_RIM))
    found.append(Points.of(apex, to_base, 0.01, Part.ENDOCARDIAL_APEX, NO_HOLD, 0.0))
    descent = (bases[0] - bases) @ to_base
    tracks = Tracks(Points.joined([]), np.zeros((0, 3)))
    cycle, phase = Cycle(count, count), descent / descent.max()
    return Evidence(Points.joined(found), caps, tracks, holds, to_base, 1, cycle, 0, phase, descent.max())


def residuals(vertices, points):
    """For each surface, the distances in mm of all frames' shifted points from (frame, vertex, 3) vertices."""
    return [
        np.concatenate(
            [
                distances_to(points.positions[(points.parts == part) & (points.frames == frame)], heart, own.triangles)
                for frame, heart in enumerate(vertices)
            ]
        )
        for part, own in enumerate(topology().surfaces.values())
    ]


def volumes_ml(name):
    """The (frame,) volumes of one of biv-me's cavities, with a fan of triangles over each valve.

    Its RV's septum is a piece of its own that faces the other way. Closed as it comes, the RV gains twice the septum's
    bulge.
    """
    with np.load(FOLDER / "biv-me" / "surfaces.npz") as file:
        vertices, triangles = file[f"{name}_vertices"].astype(float), file[f"{name}_triangles"].astype(int)

    def edges_of(faces):
        return np.c_[faces.ravel(), np.roll(faces, -1, 1).ravel()]

    def pieces_of(edges):
        return connected_components(coo_array((np.ones(len(edges)), edges.T), 2 * vertices.shape[1:2]), False)[1]

    pieces = pieces_of(edges_of(triangles))[triangles[:, 0]]
    triangles = np.where((pieces == pieces[0])[:, None], triangles, triangles[:, ::-1])
    _, first, same = np.unique(vertices[0], axis=0, return_index=True, return_inverse=True)
    edges = edges_of(first[same][triangles])
    rims = edges[~np.isin(edges @ [1, len(same)], edges @ [len(same), 1])]
    valves, sixfold = pieces_of(rims)[rims[:, 0]], np.linalg.det(vertices[:, triangles]).sum(1)
    for valve in np.unique(valves):
        starts, ends = vertices[:, rims[valves == valve].T].swapaxes(0, 1)
        sixfold += (np.cross(ends, starts) * starts.mean(1, keepdims=True)).sum((1, 2))
    return np.abs(sixfold) / 6000


def surface_distances(vertices):
    """The (surface,) mean distance in mm between a heart's surfaces and biv-me's, over all frames and both ways.

    Its epicardium goes round both ventricles. So ours is compared one way, with that and with its RV's septum.
    """
    with np.load(FOLDER / "biv-me" / "surfaces.npz") as file:
        left, outer, right = (
            (file[f"{name}_vertices"].astype(float), file[f"{name}_triangles"].astype(int))
            for name in ("lv_endocardial", "epicardial", "rv_endocardial")
        )
    found = []
    for frame, heart in enumerate(vertices):
        row = []
        for name, theirs in zip(SURFACES, ([left], [outer, right], [right]), strict=True):
            ours = topology().surfaces[name]
            own = heart[np.unique(ours.rings)]
            ways = [np.min([distances_to(own, points[frame], mesh) for points, mesh in theirs], 0).mean()]
            if len(theirs) == 1:
                ways.append(distances_to(theirs[0][0][frame], heart, ours.triangles).mean())
            row.append(np.mean(ways))
        found.append(row)
    return np.mean(found, 0)
