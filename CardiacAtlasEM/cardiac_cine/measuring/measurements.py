"""What a user may set of the measurements, and what comes of them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cardiac_cine import __version__
from cardiac_cine.cine import Array
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.contours import Contours
from cardiac_cine.measuring.names import DECIMALS
from cardiac_cine.measuring.reference_ranges import Range
from cardiac_cine.measuring.wall import Region

if TYPE_CHECKING:
    from cardiac_cine.strain.result import Strain

HEIGHT_CM, WEIGHT_KG, _AGE_YEARS = (30, 250), (1, 400), (0, 120)
SEXES = ("male", "female")


@dataclass(frozen=True)
class Choices:
    """What the user may set. None leaves it to the labels and to the file."""

    ed_frame: int | None = None
    es_frame: int | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    sex: str | None = None
    age_years: float | None = None

    def check(self, frames: int) -> None:
        """Refuse a frame that the cine lacks, and a body that nobody has."""
        if any(frame is not None and not 0 <= frame < frames for frame in (self.ed_frame, self.es_frame)):
            raise CineError(f"ED and ES must be frames from 0 to {frames - 1}.")
        for value, (low, high), what in (
            (self.height_cm, HEIGHT_CM, "height in cm"),
            (self.weight_kg, WEIGHT_KG, "weight in kg"),
            (self.age_years, _AGE_YEARS, "age in years"),
        ):
            if value is not None and not low <= value <= high:
                raise CineError(f"Give the {what}, from {low} to {high}.")
        if self.sex not in (None, *SEXES):
            raise CineError(f"Give the sex as {' or '.join(SEXES)}.")


@dataclass(eq=False)
class Measurements:
    """Numbers by name and unit. What cannot be known is absent.

    Attributes
    ----------
    curves
        A value for each frame of the first view, NaN where the frame is unlabelled. Between ED and ES, the ventricles'
        volumes follow the moving base.
    ed_frame, es_frame
        None where only one frame is labelled.
    ranges
        The normal range of each value that has one, for this patient.
    contours, long_axis
        The traced short axis, and each traced long-axis view.
    strain
        The curves and the tracked points, where strain was asked for.
    """

    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Array] = field(default_factory=dict)
    ed_frame: int | None = None
    es_frame: int | None = None
    regions: list[Region] = field(default_factory=list)
    warnings: list[QualityWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    contours: Contours | None = field(default=None, repr=False)
    long_axis: list[Chambers] = field(default_factory=list, repr=False)
    strain: "Strain | None" = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        """Give the content of `measurements.json`."""
        numbers = self.values | {key: value for region in self.regions for key, value in region.values().items()}
        frames = {} if self.ed_frame is None else {"ed_frame": self.ed_frame, "es_frame": self.es_frame}
        outside = [key for key, normal in self.ranges.items() if normal.side_of(self.values[key])]
        return {
            **{key: round(float(value), DECIMALS) for key, value in numbers.items()},
            **frames,
            **({"outside_range": outside} if self.ranges else {}),
            "warnings": list(map(str, self.warnings)),
            "warning_details": [
                {"code": w.code, "frame": w.frame, "slice": w.slice, **({"view": w.view} if w.view else {})}
                for w in self.warnings
            ],
            "notes": self.notes,
            "version": __version__,
            **self.provenance,
        }
