"""Fit a result's heart in the background. It takes longer than a user should wait after a stroke of the brush."""

import hashlib
from concurrent.futures import Future
from dataclasses import dataclass

from cardiac_cine import __version__
from cardiac_cine.cine import Array
from cardiac_cine.labels.surfaces import Mesh
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.model.adding import Fitting
from cardiac_cine.measuring.model.surfaces import closed_surfaces, meshes_of
from cardiac_cine.measuring.model.wall import wall_of
from cardiac_cine.result import ExaminationResult
from cardiac_cine.scene import background, memory
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.result import Result
from cardiac_cine.writing.view_record import result_digest


@dataclass(frozen=True, eq=False)
class Fitted:
    """What the thread gives: the fit, each frame's surfaces, and each surface's (frame, point) fields."""

    fitting: Fitting
    meshes: list[dict[str, Mesh]]
    fields: dict[str, dict[str, Array]]


def key_of(result: ExaminationResult) -> str:
    """Give a digest of all that the fit depends on."""
    places = [(view.labels.geometry.ijk_to_lps.tolist(), view.chosen_frames) for view in result.views]
    return hashlib.sha256(repr((__version__, result_digest(result), places)).encode()).hexdigest()


def job_for(sequence: Node, key: str) -> "Future[Fitted] | None":
    """Give the fit that was started for a result as it is now. One for an earlier state is dropped."""
    earlier, job = memory.recall(sequence, "fit") or ("", None)
    if job and earlier != key:
        job.cancel()
        memory.remember(sequence, "fit", None)
    return job if earlier == key else None


def with_fitted(result: Result, measurements: Measurements) -> Measurements:
    """Give a result's measurements with their heart, if that has been fitted already."""
    job = job_for(result.views[0].sequence, key_of(measurements.result))
    return job.result().fitting.added_to(measurements) if job and job.done() else measurements


def started(sequence: Node, key: str, measurements: Measurements) -> "Future[Fitted]":
    """Give the fit of a result as it is now, and start it if need be."""
    job = job_for(sequence, key) or background.start(lambda: _fit(measurements))
    memory.remember(sequence, "fit", (key, job))
    return job


def _fit(measurements: Measurements) -> Fitted:
    """Do all that needs no node."""
    fitting, stack, fields = Fitting.of(measurements), measurements.result.first, {}
    if heart := fitting.heart:
        wall = wall_of(heart, stack).fields
        for key, surface in closed_surfaces(heart).items():
            fields[key] = {name: values[:, surface.vertices] for name, values in wall.items() if key != "rv"}
    return Fitted(fitting, meshes_of(stack, heart), fields)
