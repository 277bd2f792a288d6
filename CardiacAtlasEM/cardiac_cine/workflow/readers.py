"""One side of a comparison: a reader's labels of one study, and the numbers that they give."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cardiac_cine import __version__
from cardiac_cine.cine import Cine
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.names import MODEL_PREFIX, numbers_in
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.workflow.stored import StudyNotFoundError, read_result, read_study_of
from cardiac_cine.writing.file_names import MEASUREMENTS, labels_checksum, labels_name
from cardiac_cine.writing.folder import checksum, read_json
from cardiac_cine.writing.record import Record

TRACKED = {"gcs_percent", "gls_percent", "la_reservoir_strain_percent"}
"""Measurements with strain have at least one of these."""


@dataclass(frozen=True, eq=False)
class Reader:
    """A person's or a method's labels of one study.

    Attributes
    ----------
    folder, record, published
        Where the labels are a result folder's: that, its record, and the content of its `measurements.json`.
    """

    result: ExaminationResult
    folder: Path | None = None
    record: Record = field(default_factory=Record)
    published: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_folder(cls, folder: Path) -> "Reader":
        """Read a result folder as the user has left it, with their choices."""
        record = Record.of(folder)
        try:
            result = read_result(folder, record, None)[0]
        except CineError as error:  # labels that another program saved may need their image's spacing
            try:
                images = read_study_of(folder, record)[0]
            except StudyNotFoundError:
                raise error from None
            result = read_result(folder, record, images)[0]
        with suppress(CineError):  # the chosen frames are gone, as from labels that replaced the method's
            result = result.choosing(record.all_choices)
        return cls(result, folder, record, read_json(folder / MEASUREMENTS))

    @property
    def views(self) -> dict[str, Segmentation]:
        """Each view, by the name of its label file in a result folder."""
        return {labels_name(view.view): view for view in self.result.views}

    @property
    def has_strain(self) -> bool:
        """Whether strain was asked for."""
        return not TRACKED.isdisjoint(self.published)

    @property
    def has_heart(self) -> bool:
        """Whether the fitted heart gave values."""
        return any(key.startswith(MODEL_PREFIX) for key in self.published)

    @property
    def is_up_to_date(self) -> bool:
        """Whether `published` is what this release measured of these very labels."""
        return (
            self.folder is not None
            and self.record.version == __version__
            and self.record.labels_file == labels_checksum(self.folder)
            and self.record.files.get(MEASUREMENTS) == checksum(self.folder / MEASUREMENTS)
        )

    def has_other_scan_than(self, other: "Reader") -> bool:
        """Tell whether the two are known to have labelled different images."""
        own, others = (
            {one.origin.images, *(view.image_digest for view in one.views.values())} - {""} if one.origin else set()
            for one in (self.record, other.record)
        )
        return bool(own and others) and own.isdisjoint(others)

    def images(self) -> dict[str, Cine]:
        """Give the cine under each of `views`, where the study can still be found."""
        if self.folder:
            with suppress(CineError):
                result = read_result(self.folder, self.record, read_study_of(self.folder, self.record)[0])[0]
                return {labels_name(view.view): view.image for view in result.views if view.image}
        return {}

    def numbers(self, names: Sequence[str], *, strain: bool, heart: bool) -> dict[str, float]:
        """Give the measurements of these `views`: the published ones if they hold, and else those measured now."""
        holds = self.is_up_to_date and len(names) == len(self.views)
        published = numbers_in(self.published) if holds else {}
        if holds and (self.has_strain or not strain) and (self.has_heart or not heart):
            return published
        views = {name: self.views[name] for name in names}
        return self.measured(views, self.images(), strain=strain, heart=heart) | published

    def measured(
        self, views: Mapping[str, Segmentation], images: Mapping[str, Cine], *, strain: bool, heart: bool
    ) -> dict[str, float]:
        """Measure views as this reader's patient's, each on its image if that is among `images` and has its shape."""
        placed = [_on_image(view, images.get(name)) for name, view in views.items()]
        try:
            measurements = measure(
                ExaminationResult(tuple(placed), choices=self.result.choices), strain=strain, heart=heart
            )
        except CineError:  # such as a reference of the RV alone, whose overlap still counts
            return {}
        return numbers_in(measurements.to_json())


def _on_image(view: Segmentation, image: Cine | None) -> Segmentation:
    """Give a view with its image, and with all that this tells of the patient and, if need be, of the times."""
    if image is None or image.voxels.shape != view.labels.voxels.shape:
        return view
    labels = replace(image.labelled(view.labels.voxels, view.labels.label_set), view=view.view)
    if not image.times_ms:  # any times came from the user's heart rate
        labels = replace(labels, times_ms=view.labels.times_ms, cycle_ms=view.labels.cycle_ms)
    return replace(view, labels=labels, image=image)
