"""Bring all that shows a result up to date with its labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cardiac_cine.errors import CineError
from cardiac_cine.imaging.plane import to_patient
from cardiac_cine.measuring import Measurements, measure
from cardiac_cine.measuring.crossings import slice_lines
from cardiac_cine.result import Choices, Segmentation
from cardiac_cine.scene import background, fitting, heart, memory, models, nodes, tables
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.records import label_set_in
from cardiac_cine.scene.result import Result
from cardiac_cine.scene.strain import show_strain
from cardiac_cine.structures import LV, MARK_COLOUR
from cardiac_cine.writing.view_record import result_digest

_LINE_OPACITY, _LINE_DEPTH_MM = 0.5, 2


@dataclass(eq=False)
class Shown:
    """A result's measurements, and the steps that are left to fit its heart and bring its surfaces up to date.

    After those, the measurements have what the heart tells. A single slice needs none.
    """

    measurements: Measurements
    is_fitting: bool = False
    steps: Iterator[None] = field(default_factory=lambda: iter(()))

    def take_step(self) -> bool:
        """Take the next step, which is short. Tell whether it was the last."""
        try:
            next(self.steps)
        except StopIteration:
            return True
        return False


def synchronise(
    result: Result, choices: Choices | None = None, *, strain: bool | None = None, fit: bool | None = None
) -> Shown:
    """Measure an examination's result as it is now, and fill its tables and plots.

    What cannot be filled is emptied. By default there is strain if these same contours have been tracked before.
    With `fit`, this waits for the heart. By default it takes one that is at hand, or leaves it to the steps.
    """
    views = result.views
    memory.remember(views[0].sequence, "latest", None)
    try:
        found = views[0].examination()
        if strain is None:
            tracked = nodes.stored(views[0].sequence, "Tracked")
            strain = tracked is not None and tracked == result_digest(found)
        measurements = measure(found, choices or result.choices, strain=strain)
    except CineError:
        tables.empty_tables(views[0])
        raise
    first = measurements.result.first
    with nodes.updating_once():
        tables.update_tables(views[0], measurements)
        nodes.store(views[0].sequence, "Tracked", result_digest(found) if strain else None)
        show_strain(views[0], measurements)
        for view, own in zip(views, measurements.result.views, strict=True):
            if own is not first and first.is_stack:
                _update_slice_lines(view, own, first)
            for node in _local_nodes(view.sequence) if view.record else ():
                node.SetAndObserveTransformNodeID(nodes.proxy_of(view.image).GetTransformNodeID())
    shown = Shown(measurements, is_fitting=first.is_stack)
    if first.is_stack:
        key = fitting.key_of(measurements.result)
        memory.remember(views[0].sequence, "latest", (key, measurements))
        shown.steps = _surface_steps(views[0], shown, key)
        job = fitting.job_for(views[0].sequence, key)
        if fit or (fit is None and job and job.done()):
            list(shown.steps)
    return shown


def _surface_steps(result: Result, shown: Shown, key: str) -> Iterator[None]:
    """Wait for the fit a little at each step, and then show it; unless the result has changed or gone meanwhile."""
    sequence = result.sequence

    def latest() -> Measurements | None:
        own_key, measurements = (nodes.in_scene(sequence) and memory.recall(sequence, "latest")) or ("", None)
        return measurements if own_key == key and nodes.proxy_of(sequence) and nodes.in_scene(result.image) else None

    while measurements := latest():
        if not background.is_done_after_a_moment(job := fitting.started(sequence, key, measurements)):
            yield
            continue
        fitted = job.result()
        has_surfaces = len(nodes.all_linked(sequence, "Surface")) == len(result.label_set.keys)
        if not (has_surfaces and nodes.stored(sequence, "Meshed") == key):
            heart.show_surfaces(result, fitted, measurements.result.labels.geometry.ijk_to_lps)
            nodes.store(sequence, "Meshed", key)
        tables.update_values(result, fitted.fitting.added_to(measurements))
        shown.measurements, shown.is_fitting = fitted.fitting.added_to(shown.measurements), False
        return


def shown_nodes(sequence: Node) -> list[Node]:
    """List the nodes that show one view's result: its contours, surfaces, hinges, points, outline and slice lines."""
    marks = [nodes.proxy_of(one) for role in ("Points", "Outline") if (one := nodes.linked(sequence, role))]
    return list(filter(None, [*_local_nodes(sequence), *marks, nodes.linked(sequence, "Lines")]))


def _local_nodes(sequence: Node) -> list[Node]:
    """List those that are in the cine's own coordinates, and so must share its transform."""
    roles = ["Hinges", *map(models.surface_role, label_set_in(sequence))]
    sequences = [sequence, *(nodes.linked(sequence, role) for role in roles)]
    return [proxy for one in sequences if one and (proxy := nodes.proxy_of(one))]


def _update_slice_lines(view: Result, own: Segmentation, stack: Segmentation) -> None:
    """Draw where each short-axis slice crosses a long-axis view."""
    if (own.labels.voxels == LV).any():
        geometry = own.labels.geometry
        ends = to_patient(slice_lines(stack.labels, own.labels), 0, geometry)
        is_new = nodes.linked(view.sequence, "Lines") is None
        model = nodes.companion(view.sequence, "Lines", "vtkMRMLModelNode", f"Slice lines {own.view}")
        model.SetAndObservePolyData(models.ribbons(ends[:, 0], ends[:, 1], _LINE_DEPTH_MM * geometry.normal))
        if is_new:
            models.style(model, MARK_COLOUR, in_slices=True)
            model.GetDisplayNode().SetSliceIntersectionOpacity(_LINE_OPACITY)
