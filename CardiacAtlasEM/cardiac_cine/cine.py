"""What comes in: a cine, and an examination. Arrays are (frame, slice, row, column); space is LPS, in mm."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cardiac_cine.cycle import Cycle, beat_frames_of
from cardiac_cine.errors import VIEW_NAMES, QualityWarning
from cardiac_cine.structures import FOUR_CHAMBER, THREE_CHAMBER, TWO_CHAMBER, LabelSet

Array = NDArray[Any]

RAS_SIGNS = np.array([-1, -1, 1], np.float32)
"""Multiply by these to turn LPS points into RAS, or back."""
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From the axes of DICOM and of this code to those of NIfTI and Slicer. The same matrix goes back."""
FEWEST_STACK_SLICES = 3
SUPERIOR = np.array([0.0, 0, 1])
"""Towards the head, in LPS."""
TOWARDS_APEX = np.array([0.65, -0.6, -0.47])
"""The usual direction of the LV's long axis: to the patient's left, front and feet."""
_SHORT_AXIS_COSINE = 0.64
"""The cosine of 50 degrees."""


def is_short_axis(normal: Array) -> bool:
    """Tell whether a unit normal is within 50 degrees of the heart's usual long axis."""
    return bool(abs(normal @ TOWARDS_APEX) > _SHORT_AXIS_COSINE)


@dataclass(frozen=True, eq=False)
class Geometry:
    """Where a stack's voxels lie.

    Attributes
    ----------
    ijk_to_lps
        (4, 4) matrix from (column, row, slice, 1) to LPS in mm.
    oriented
        Whether the axes really are the patient's. Many research files carry a placeholder.
    stored_axes
        The axes of the file or node that column, row and slice came from, so that results go back on its grid.
    stored_header
        The fields that placed a NIfTI input, as JSON values. Programs read a contradictory header in different ways,
        so results repeat it.
    """

    ijk_to_lps: Array
    oriented: bool = False
    stored_axes: tuple[int, ...] = (0, 1, 2)
    stored_header: Mapping[str, Any] | None = field(default=None, repr=False)

    @property
    def pixel_mm(self) -> tuple[float, float]:
        """Distance between rows, and between columns."""
        column, row = np.linalg.norm(self.ijk_to_lps[:3, :2], axis=0)
        return float(row), float(column)

    @property
    def voxel_ml(self) -> float:
        """Pixel area times slice distance."""
        return abs(float(np.linalg.det(self.ijk_to_lps[:3, :3]))) / 1000

    @property
    def slice_mm(self) -> float:
        """Distance between slices, along their normal."""
        return float(self.normal @ self.ijk_to_lps[:3, 2])

    @property
    def spacing_mm(self) -> Array:
        """The distances between slices, rows and columns."""
        return np.array([self.slice_mm, *self.pixel_mm])

    @property
    def normal(self) -> Array:
        """Unit normal of the slices, towards the next slice."""
        normal = np.cross(self.ijk_to_lps[:3, 0], self.ijk_to_lps[:3, 1])
        return normal / np.copysign(np.linalg.norm(normal), normal @ self.ijk_to_lps[:3, 2])

    @property
    def is_off_axis(self) -> bool:
        """Whether the patient's axes are known, and the slices lie far from the usual short axis."""
        return self.oriented and not is_short_axis(self.normal)

    def as_stored(self, voxels: Array) -> tuple[Array, Array]:
        """Give (..., slice, row, column) voxels in the input's own axis order, and their matrix to LPS."""
        back = np.argsort(self.stored_axes)
        return np.moveaxis(voxels, (-1 - back).tolist(), (-1, -2, -3)), self.ijk_to_lps[:, [*back, 3]]

    @classmethod
    def from_spacing(cls, slice_mm: float, row_mm: float, column_mm: float) -> "Geometry":
        """Make a geometry with no patient orientation."""
        return cls(np.diag([column_mm, row_mm, slice_mm, 1.0]))


class View(StrEnum):
    """The plane in which a cine cuts the heart."""

    SHORT_AXIS = "short-axis"
    FOUR_CHAMBER = "4ch"
    THREE_CHAMBER = "3ch"
    TWO_CHAMBER = "2ch"
    UNKNOWN = "unknown"

    @property
    def words(self) -> str:
        """Its name in a sentence, such as "four-chamber"."""
        return VIEW_NAMES[self]

    @property
    def key_prefix(self) -> str:
        """What the measurements of a further view start with, where they are areas."""
        return f"{self.name.lower()}_"

    @property
    def is_long_axis(self) -> bool:
        """Whether it is one of the three long-axis views that are measured."""
        return self in CHAMBERS


CHAMBERS = {View.FOUR_CHAMBER: FOUR_CHAMBER, View.THREE_CHAMBER: THREE_CHAMBER, View.TWO_CHAMBER: TWO_CHAMBER}
"""What is labelled in each long-axis view."""


class Source(Protocol):
    """A reader's record of the files behind a cine, for an export that must refer to them."""

    def matches(self, cine: "Cine") -> bool:
        """Tell whether a cine still has the frames and the grid of these files."""


@dataclass(frozen=True, eq=False)
class Cine:
    """A stack of slices through the cardiac cycle: an image, or labels on an image's grid.

    Attributes
    ----------
    voxels
        (frame, slice, row, column), frames in time order.
    times_ms
        Time of each frame, or None where it is unknown.
    cycle_ms
        The R-R interval, where the scanner recorded it.
    beat_frames
        `cycle.beat_frames`, where it was decided on more than these voxels show: for labels, on their image.
    description
        The series' name, as free text of the user's.
    label_set
        What the values stand for, where they are labels and that is known.
    sex, age_years
        "male" or "female", and the age, where the files tell. They choose the reference ranges.
    notes
        Harmless facts about the input, such as which of two acquisitions of a slice was used.
    warnings
        Defects of the input that may make a result wrong.
    source
        The DICOM images, where the cine was read from DICOM.
    view
        The plane, where the user or a method has told it.
    series
        The name of its series, as in `Examination.series`. A stack of several series has that of the first.
    """

    voxels: Array
    geometry: Geometry
    times_ms: tuple[float, ...] | None = None
    cycle_ms: float | None = None
    beat_frames: float | None = None
    description: str = ""
    label_set: LabelSet | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    sex: str | None = None
    age_years: float | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[QualityWarning, ...] = ()
    source: Source | None = field(default=None, repr=False)
    view: View = View.UNKNOWN
    series: str = ""

    @property
    def frame_ms(self) -> float | None:
        """The mean time from one frame to the next, or None where it is unknown."""
        return (self.times_ms[-1] - self.times_ms[0]) / (len(self.times_ms) - 1) if self.times_ms else None

    @cached_property
    def cycle(self) -> Cycle:
        """How the frames cover the heartbeat, as decided from their times and their images."""
        recorded = self.cycle_ms / self.frame_ms if self.cycle_ms and self.frame_ms else None
        return Cycle(len(self.voxels), self.beat_frames or beat_frames_of(self.voxels, recorded))

    def labelled(self, labels: Array, label_set: LabelSet | None) -> "Cine":
        """Give (frame, slice, row, column) labels of this image, with its geometry, its times and its cycle."""
        return replace(self, voxels=labels, label_set=label_set, beat_frames=self.cycle.beat_frames)


class SeriesStatus(StrEnum):
    """What the reader did with a series. A method decides whether a candidate is used."""

    USED = "used"
    CANDIDATE = "candidate"
    PASSED_OVER = "passed over"


@dataclass(frozen=True)
class Series:
    """One series of an examination, or one of its slices. `dataclasses.asdict` makes it JSON.

    Attributes
    ----------
    name
        As `--series` takes it.
    description
        Its number, its description and its size, with no patient identifier.
    reason
        A sentence on why it was passed over or what it was used as, or "".
    """

    name: str
    description: str
    status: SeriesStatus
    reason: str = ""

    @classmethod
    def all_in(cls, entries: Iterable[Mapping[str, str]]) -> tuple["Series", ...]:
        """Undo `asdict` for each of some entries."""
        return tuple(
            cls(one["name"], one["description"], SeriesStatus(one["status"]), one["reason"]) for one in entries
        )


@dataclass(frozen=True, eq=False)
class Examination:
    """One patient's cines. There is at least one.

    Attributes
    ----------
    cines
        Those whose view is known: the stack, or a slice that the user has named.
    candidates
        Single slices that may be long-axis views, the best first. Only their content can tell, so a method decides.
    series
        What became of every series or file, where the input held several.
    """

    cines: Mapping[View, Cine]
    candidates: tuple[Cine, ...] = ()
    series: tuple[Series, ...] = ()

    @classmethod
    def of(cls, cine: Cine, candidates: Sequence[Cine] = ()) -> "Examination":
        """Hold a cine, and any further slices. A stack is taken as the short axis."""
        if cine.view is View.UNKNOWN and cine.voxels.shape[1] >= FEWEST_STACK_SLICES:
            cine = replace(cine, view=View.SHORT_AXIS)
        return cls({cine.view: cine}, tuple(candidates))

    @property
    def all(self) -> list[Cine]:
        """Every cine, the short axis first."""
        return [*(self.cines[view] for view in View if view in self.cines), *self.candidates]

    @property
    def main(self) -> Cine:
        """The cine that stands for the examination: the short-axis stack, if there is one."""
        return self.all[0]
