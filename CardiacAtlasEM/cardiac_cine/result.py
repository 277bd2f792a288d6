"""What comes out: the result of one view, and that of a whole examination.

ED and ES, the way to the apex and the blood's brightness are decided here, once, and every later step reads them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from cardiac_cine import __version__
from cardiac_cine.cine import Array, Cine, Examination, Series, SeriesStatus, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.imaging.masks import bounding_box
from cardiac_cine.labels.hinges import Hinges
from cardiac_cine.labels.ventricles import apex_direction, polarity_of, skipped_slices
from cardiac_cine.motion.alignment import same_moment
from cardiac_cine.motion.phases import Contraction, wholly_labelled
from cardiac_cine.patient import Patient
from cardiac_cine.reading.heart_rate import timed_by
from cardiac_cine.structures import ATRIA, VENTRICLES, LabelSet, Structure
from cardiac_cine.unedited import Unedited

_CROP_MARGIN_PIXELS = 2
SAME_VOLUME_SHARE = 0.01
"""Counting pixels finds a volume to about this share."""
_MID_PHASE = 0.5
"""The LV's phase halfway from ED to ES. An RV that is fullest after it, or emptiest before it, is badly contoured."""


@dataclass(frozen=True)
class Provenance:
    """How a view's labels were made. Labels of another program have no `method`.

    Attributes
    ----------
    method, settings, model
        The method's name, its settings as JSON values, and the name and digest of its model file.
    region, start, drawn_frames
        Of the level set: "lv" or "heart"; what it started from; and the frames of a drawing that it followed.
    labels
        Each structure's value in the label file, where that is another program's.
    segmented_by
        The release that ran the method.
    """

    method: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    model: str = ""
    region: str = ""
    start: str = ""
    drawn_frames: Sequence[int] = ()
    labels: Mapping[str, int] = field(default_factory=dict)
    segmented_by: str = __version__

    @property
    def papillary(self) -> str:
        """What the papillary muscles count as: "cavity" or "myocardium"; or "" where no method has decided that."""
        return self.settings.get("papillary", "")

    def to_json(self) -> dict[str, Any]:
        """Give the fields that are set. `Provenance(**fields)` undoes this."""
        return {key: value for key, value in asdict(self).items() if value}


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of one view.

    Attributes
    ----------
    labels
        (frame, slice, row, column) uint8 voxels, with the view, geometry, times and notes of the image.
    image
        The cine that was segmented, where it is at hand.
    hinges
        The valves' hinge points, in a long-axis view whose method found them.
    confidence
        (frame, slice) mean posterior of the chosen class over the labelled voxels; 1 where there are none.
    edited
        Whether the labels or the hinges were changed after the method made them: see `writing.view_record.reconciled`.
    chosen_frames
        The user's ED and ES. None leaves one to the labels.
    unedited
        Of edited labels, where it is known.
    """

    labels: Cine
    confidence: Array | None = None
    warnings: tuple[QualityWarning, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    image: Cine | None = field(default=None, repr=False)
    hinges: Hinges | None = field(default=None, repr=False)
    edited: bool = False
    chosen_frames: tuple[int | None, int | None] = (None, None)
    unedited: Unedited | None = field(default=None, repr=False)

    @property
    def label_set(self) -> LabelSet:
        """What the labels stand for: the ventricles, unless they say otherwise."""
        return self.labels.label_set or VENTRICLES

    @property
    def view(self) -> View:
        """The plane of the labels."""
        return self.labels.view

    @property
    def is_stack(self) -> bool:
        """Whether there are several slices, and so volumes."""
        return self.labels.voxels.shape[1] > 1

    @property
    def has_chambers(self) -> bool:
        """Whether these are the ventricles and atria of a long-axis view, and not one outline."""
        return {"lv", "la"} <= set(self.label_set.keys)

    @property
    def is_users_work(self) -> bool:
        """Whether no rerun could make these labels again, because they were edited or come from elsewhere."""
        return self.edited or not self.provenance.method

    @cached_property
    def cropped(self) -> Array:
        """(frame, slice, row, column) labels, cut down to a box round all that is labelled."""
        voxels = self.labels.voxels
        return np.ascontiguousarray(voxels[..., *bounding_box(voxels, _CROP_MARGIN_PIXELS)])

    @cached_property
    def sizes(self) -> dict[str, Array]:
        """Each structure's (frame, slice) volumes in ml; or in a single slice, its areas in mm².

        They are named as the measurements are.
        """
        geometry = self.labels.geometry
        size = geometry.voxel_ml if self.is_stack else float(np.prod(geometry.pixel_mm))
        return {s.measured_as: np.count_nonzero(self.cropped == s.value, (2, 3)) * size for s in self.label_set}

    @property
    def leading(self) -> Structure:
        """The structure whose size tells ED and ES: the LV's cavity, the one thing outlined, or a lone atrium."""
        first, *others = self.label_set
        atria = [one for one in others if one.key in ATRIA and self.sizes[one.key].any()]
        return atria[0] if atria and not self.sizes[first.measured_as].any() else first

    @property
    def leading_sizes(self) -> Array:
        """The (frame, slice) `sizes` of that structure."""
        return self.sizes[self.leading.measured_as]

    @cached_property
    def labelled(self) -> Array:
        """(frame,) True where a frame is labelled as a whole, and not just on a slice or two."""
        return wholly_labelled(self.leading_sizes)

    @cached_property
    def to_apex(self) -> int:
        """1 where the apex lies towards the last slice, and -1 where it lies towards the first."""
        areas = self.leading_sizes + self.sizes.get("myocardium", 0) + self.sizes.get("rv", 0)
        return apex_direction(areas, self.labels.geometry)

    @property
    def to_base(self) -> Array:
        """(3,) the unit normal of the slices that points to the base, in LPS."""
        return -self.to_apex * self.labels.geometry.normal

    def radius_mm(self, volumes_ml: Array) -> float:
        """Give the radius of a disc that holds the largest of some volumes, each of which lies in one slice."""
        return float(np.sqrt(1000 * volumes_ml.max() / self.labels.geometry.slice_mm / np.pi))

    @cached_property
    def contraction(self) -> Contraction:
        """ED, ES and each frame's phase. Raises `CineError` for empty labels, or if the user's frames cannot be."""
        if not self.labelled.any():
            raise CineError(f"No frame holds the {self.leading.meaning.lower()}. Segment at least one.")
        fullness = self._fullness
        frames = (
            kept if chosen is None else chosen
            for chosen, kept in zip(self.chosen_frames, self.kept_frames, strict=True)
        )
        found = Contraction.of_slices(fullness, self.labels.cycle, *frames)
        ed, es = found.ed, found.es
        empties = fullness[ed].sum() > fullness[es].sum() or self.labelled.sum() == 1
        if self.chosen_frames != (None, None) and not (empties and self.labelled[[ed, es]].all()):
            raise CineError(
                f"Frame {ed} (ED) must be labelled, with a fuller ventricle than frame {es} (ES). Frames count from 0."
            )
        return found

    @property
    def _fullness(self) -> Array:
        """(frame, slice) amounts, from the base on, that are greatest at ED."""
        if self.leading.key not in ATRIA:
            return self.leading_sizes[:, :: self.to_apex]
        totals = self.leading_sizes.sum(1, keepdims=True)  # an atrium fills while the ventricle empties
        return np.divide(1, totals, out=np.zeros_like(totals), where=self.labelled[:, None])

    @cached_property
    def kept_frames(self) -> tuple[int | None, ...]:
        """ED and ES where the user corrected that frame, and an untouched one would now take over; else None."""
        if not (self.unedited and self.labelled.all()):
            return None, None
        key, sizes, cycle = self.leading.measured_as, self.leading_sizes.sum(1), self.labels.cycle
        phase = Contraction.of_slices(self._fullness, cycle).phase
        return tuple(
            self.unedited.kept_frame(key, sizes, shortfall, [frame], cycle)
            for frame, shortfall in zip(self.unedited.phases, (phase, 1 - phase), strict=True)
        )

    def before_edits(self) -> Unedited | None:
        """Give what must be remembered, for `kept_frames` to hold after later edits."""
        if self.edited or not self.labelled.any():
            return self.unedited
        extremes = Contraction.of_slices(self._fullness, self.labels.cycle)
        return Unedited([extremes.ed, extremes.es], {key: one.sum(1).tolist() for key, one in self.sizes.items()})

    @property
    def phases(self) -> tuple[int, int]:
        """The frames of ED and ES. Where only one frame is labelled, both are that one."""
        return self.contraction.ed, self.contraction.es

    @property
    def ends_in_systole(self) -> bool:
        """Whether the frames stop while the ventricle is still emptying, so that the last one only passes for ES."""
        cycle = self.labels.cycle
        return cycle.is_film and cycle.is_partial and self.phases[1] == cycle.frames - 1

    @cached_property
    def rv_phases(self) -> tuple[int, int]:
        """The frames on which the RV is largest and smallest, which may lie a little before or after the LV's.

        They are `phases` unless the RV is whole all through a film. A frame that the user chose holds for both. So do
        those of edited labels: the user corrects the frames on show, and no other frame may take over from them.
        """
        if self.edited or not (self.is_stack and self.leading.key == "lv" and "rv" in self.sizes):
            return self.phases
        amounts, cycle = self.sizes["rv"], self.labels.cycle
        if skipped_slices(amounts).any() or not (cycle.is_film and (self.labelled & wholly_labelled(amounts)).all()):
            return self.phases
        volumes, phase = amounts.sum(1), self.contraction.phase
        own = Contraction.of(volumes, cycle, *self.chosen_frames)
        ed, es = (
            _nearest_alike(volumes, phase, frame, shared)
            for frame, shared in zip((own.ed, own.es), self.phases, strict=True)
        )
        return (ed, es) if phase[ed] < _MID_PHASE < phase[es] else self.phases

    @cached_property
    def is_blood_dark(self) -> bool:
        """Whether the image shows the LV's blood darker than its wall at ED. Without an image, it is False."""
        ed = self.contraction.ed
        return self.image is not None and polarity_of(self.image.voxels[ed], self.labels.voxels[ed]) < 0


@dataclass(frozen=True)
class Choices:
    """What the user may set. None leaves it to the labels and to the file.

    The frames are those of the first view. The heart rate gives times to the cines that have none.
    """

    ed_frame: int | None = None
    es_frame: int | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    sex: str | None = None
    age_years: float | None = None
    heart_rate_bpm: float | None = None

    def check(self, frames: int) -> None:
        """Refuse a frame that the cine lacks, and a body that nobody has."""
        if any(frame is not None and not 0 <= frame < frames for frame in (self.ed_frame, self.es_frame)):
            raise CineError(f"ED and ES must be frames from 0 to {frames - 1}.")
        Patient(self.height_cm, self.weight_kg, self.sex, self.age_years).check()

    def without_frames(self) -> "Choices":
        """Give those that still hold for other labels, which is all but ED and ES."""
        return replace(self, ed_frame=None, es_frame=None)

    def to_json(self) -> dict[str, Any]:
        """Give the choices that are set, by name."""
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, eq=False)
class ExaminationResult:
    """The result of a whole examination.

    Attributes
    ----------
    views
        At least one. The short axis comes first, if there is one.
    notes
        What the method has to say of the views, such as that one was not found.
    series
        What became of each series of the examination, where it had several.
    choices
        Set these with `choosing`, which passes the frames on to the views.
    """

    views: tuple[Segmentation, ...]
    notes: tuple[str, ...] = ()
    series: tuple[Series, ...] = ()
    choices: Choices = field(default_factory=Choices)

    @property
    def first(self) -> Segmentation:
        """The view whose frames the curves follow."""
        return self.views[0]

    @property
    def labels(self) -> Cine:
        """The labels of the first view."""
        return self.first.labels

    @property
    def edited(self) -> bool:
        """Whether any view was edited."""
        return any(view.edited for view in self.views)

    @property
    def patient(self) -> Patient:
        """The patient's height, weight, sex and age: as the user gave them, or else as the files do, if believable."""
        return self._given_patient.believed()[0]

    @property
    def patient_notes(self) -> list[str]:
        """A sentence on each value that is left out of `patient`, such as a weight that does not fit the height."""
        return self._given_patient.believed()[1]

    @property
    def _given_patient(self) -> Patient:
        in_files = {one.name: getattr(self.labels, one.name) for one in fields(Patient)}
        return Patient(**in_files | {key: value for key, value in self.choices.to_json().items() if key in in_files})

    def choosing(self, choices: Choices) -> "ExaminationResult":
        """Give this result with the user's choices. Their ED and ES hold in every view, at that moment of the beat."""
        choices.check(len(self.labels.voxels))
        return replace(self, views=tuple(_chosen(view, self.labels, choices) for view in self.views), choices=choices)

    def accounting_for(self, examination: Examination, reasons: Mapping[str, str]) -> "ExaminationResult":
        """Give this result with the examination's series, each of them now either used or passed over.

        `reasons` says, by a series' name, why the method did not use a cine.
        """
        used = {view.labels.series: view.view for view in self.views if not view.is_stack}
        slices = {cine.series for cine in examination.all if cine.voxels.shape[1] == 1}

        def settled(one: Series) -> Series:
            if one.name in used:
                return replace(one, status=SeriesStatus.USED, reason=f"It is the {used[one.name].words} view.")
            if one.name in slices:
                return replace(
                    one, status=SeriesStatus.PASSED_OVER, reason=reasons.get(one.name) or "It was not needed."
                )
            return one

        return replace(self, series=tuple(map(settled, examination.series)))


def _nearest_alike(volumes: Array, phase: Array, frame: int, shared: int) -> int:
    """Give, of the frames whose volume cannot be told from that on `frame`, the nearest in phase to frame `shared`."""
    alike = np.isclose(volumes, volumes[frame], rtol=SAME_VOLUME_SHARE)
    return shared if alike[shared] else int(np.where(alike, np.abs(phase - phase[shared]), np.inf).argmin())


def _chosen(view: Segmentation, first: Cine, choices: Choices) -> Segmentation:
    """Give a view with the user's heart rate, and with the moments that they chose in the `first` view."""
    if choices.heart_rate_bpm is not None:
        view = replace(view, labels=timed_by(view.labels, choices.heart_rate_bpm))
    ed, es = (
        None if frame is None else same_moment(frame, first.cycle, view.labels.cycle)
        for frame in (choices.ed_frame, choices.es_frame)
    )
    return view if view.chosen_frames == (ed, es) else replace(view, chosen_frames=(ed, es))
