"""Circumferential and radial strain, rotation and torsion, from the slices of a stack."""

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import QualityWarning
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.imaging.plane import corner_of, cross, dot
from cardiac_cine.imaging.rays import centroids
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring.contours import ANGLES, Contours
from cardiac_cine.measuring.strain.compact_wall import compact_wall, without_contradictions
from cardiac_cine.measuring.strain.result import Curve, Strain, TrackedWall
from cardiac_cine.measuring.strain.walls import LAYERS, Wall, tracked_wall
from cardiac_cine.measuring.wall import CLOSED_RING, LEVELS, Sector, segment_rays, thirds
from cardiac_cine.motion.lattice import ADULT_LV_MM
from cardiac_cine.parallel import in_threads
from cardiac_cine.result import Segmentation
from cardiac_cine.structures import LV

_NARROWEST_CAVITY = 0.45
"""A slice whose cavity has under this share of the widest one's radius at ED cuts the apex too obliquely. Other tissue
passes through it: in ACDC's contours, its wall often loses a quarter of its area in systole."""
_MOST_OUTFLOW = 0.06
"""The share of a slice's rays that may meet the outflow tract."""
_LENGTH_TO_RADIUS = 3.0
"""An LV's usual length, in radii of its epicardium."""


def add_short_axis(strain: Strain, segmentation: Segmentation, contours: Contours, gls: Curve | None) -> None:
    """Track a stack's wall, and add its curves. Where one frame alone is labelled, ES is where the wall is shortest.

    `gls` limits how far the wall can thicken. Without it, the curve of GCS stands in for it.
    """
    labels, (ed, es) = segmentation.labels, segmentation.phases
    slices, levels = tracked_slices(contours, ed, es)
    if not len(slices):
        strain.notes.append("No slice holds a closed wall throughout the cycle, so there is no short-axis strain.")
        return
    wall = without_contradictions(_track(segmentation, contours, slices, ed))
    everywhere = np.ones(wall.lost.shape)
    if not wall.is_tracked(everywhere):
        message = f"{wall.lost.mean():.0%} of the wall could not be tracked, so there is no short-axis strain."
        strain.warnings.append(QualityWarning("tracking", message, es, int(slices[wall.lost.mean(1).argmax()])))
        return
    gcs = wall.lengthwise(everywhere * ~wall.lost)[:, 1]
    es = int(gcs.argmin()) if es == ed else es
    longitudinal = gls.on_frames(labels.cycle, (ed, es)) if gls else gcs
    wall = compact_wall(wall, np.where(np.isnan(longitudinal), gcs, longitudinal))
    strain.walls.append(TrackedWall(labels, slices, wall.points, ed))

    regions: list[tuple[str, tuple[Sector, ...], Array]]
    regions = [("global", (), everywhere), *((name, (), level) for name, level in zip(LEVELS, levels, strict=True))]
    for key, _, sectors, rays in segment_rays(contours, labels.geometry):
        regions.append((key, sectors, levels[sectors[0].level] * rays))
    untracked = []
    for region, sectors, weights in regions:
        if not wall.is_tracked(weights):
            if weights.any():
                untracked.append(region)
            continue
        kept = weights * ~wall.lost
        curves = [("circumferential", *layer) for layer in zip(LAYERS, wall.lengthwise(kept).T, strict=True)]
        for direction, layer, values in [*curves, ("radial", "wall", wall.crosswise(kept))]:
            curve = Curve(region, direction, layer, values, labels, ed, es, sectors)
            if region == "global":
                strain.add(curve, f"g{direction[0]}s" + ("" if curve.is_main else f"_{layer}"), whole=True)
            else:
                strain.add(curve, f"{region}_{direction}_strain" if curve.is_main else "")
    if untracked:
        twist = " There is no twist." if {"basal", "apical"} & set(untracked) else ""
        names = ", ".join(untracked)
        strain.notes.append(
            f"These were not tracked well, so have no strain and no part in GCS and GRS: {names}.{twist}"
        )
    _add_rotation(strain, wall, levels, slices, contours.to_apex, labels, es)


def tracked_slices(contours: Contours, ed: int, es: int) -> tuple[Array, Array]:
    """Give the slices that stay within the ventricle, below the outflow tract; and their (level, slice, ray) shares."""
    ringed = contours.walled.mean(-1) > CLOSED_RING
    labelled = ringed.sum(1) > ringed[ed].sum() / 2  # the wall is often drawn at ED alone
    phases = (ed, es if labelled[es] else ed)
    radii = contours.endocardium[ed].mean(-1)
    chosen = ringed[labelled].all(0) & (radii > _NARROWEST_CAVITY * radii.max())
    if not chosen.any():
        return np.flatnonzero(chosen), np.zeros(0)
    shares = thirds(contours, phases)
    chosen &= (shares.sum(1).mean(-1) > 1 - _MOST_OUTFLOW).all(0) & contours.has_cavity[es]
    return np.flatnonzero(chosen), shares.mean(0)[:, chosen]


def _wall_borders(labels: Cine, contours: Contours, slices: Array, ed: int) -> tuple[Array, Array]:
    """Give the (slice, ray) complex points of the endocardium and the epicardium at ED."""
    box, pixel_mm = bounding_box(labels.voxels[ed]), labels.geometry.pixel_mm
    centres = centroids(labels.voxels[ed, slices][..., *box] == LV, pixel_mm) @ [[1j], [1]] + corner_of(box, pixel_mm)
    rays = np.exp(1j * ((contours.septum or 0) + ANGLES))
    return centres + rays * contours.endocardium[ed, slices], centres + rays * contours.epicardium[ed, slices]


def _track(segmentation: Segmentation, contours: Contours, slices: Array, ed: int) -> Wall:
    """Track the slices in two halves, side by side."""
    image = segmentation.image
    assert image
    inner, outer = _wall_borders(segmentation.labels, contours, slices, ed)
    scale = min(1, _LENGTH_TO_RADIUS * contours.epicardium[ed].mean(-1).max() / ADULT_LV_MM)

    def track(part: Array) -> Wall:
        labels = segmentation.labels.voxels[:, slices[part]]
        cavity, inside = labels == LV, inside_epicardium(labels)
        inside &= (inside & ~cavity).any((2, 3), keepdims=True)  # a cavity alone is no epicardium
        return tracked_wall(image, slices[part], inner[part], outer[part], (cavity, inside), ed, scale=float(scale))

    parts = list(in_threads(track, np.array_split(np.arange(len(slices)), min(2, len(slices)))))
    points, lost = np.concatenate([p.points for p in parts], 1), np.concatenate([p.lost for p in parts])
    return Wall.through(points, ed, is_ring=True, lost=lost)


def _add_rotation(
    strain: Strain, wall: Wall, levels: Array, slices: Array, to_apex: int, labels: Cine, es: int
) -> None:
    """Rotation is anticlockwise as seen from the apex. Twist is the apex's less the base's."""
    geometry, ed = labels.geometry, wall.ed
    arms = wall.points[..., 1] - wall.points[..., 1].mean(-1, keepdims=True)
    turns = np.degrees(np.arctan2(cross(arms[ed], arms), dot(arms[ed], arms)))
    turns *= to_apex * np.sign(np.linalg.det(geometry.ijk_to_lps))
    curves, depths = {}, {}
    for name, weights in zip(LEVELS, levels, strict=True):
        if wall.is_tracked(weights):
            kept = weights * ~wall.lost
            curves[name], depths[name] = np.tensordot(turns, kept, 2) / kept.sum(), slices @ kept.sum(1) / kept.sum()
            if geometry.oriented:
                strain.add(Curve(name, "rotation", "mid-wall", curves[name], labels, ed, es), f"{name}_rotation")
    if {"basal", "apical"} <= set(curves) and (slices_apart := abs(depths["apical"] - depths["basal"])) >= 1:
        twist = Curve("global", "twist", "mid-wall", curves["apical"] - curves["basal"], labels, ed, es)
        if not geometry.oriented:
            twist.values[:] *= np.sign(twist.peak)
            strain.notes.append("The file has no patient orientation, so the twist's direction is unknown.")
        strain.add(twist, "twist", whole=True)
        strain.values["torsion_deg_per_cm"] = twist.peak / (slices_apart * geometry.slice_mm / 10)
