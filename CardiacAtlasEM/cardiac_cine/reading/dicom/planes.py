"""What the header of a DICOM file says about each image in it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np
import pydicom

from cardiac_cine.cine import Array
from cardiac_cine.identifiers import Identifiers
from cardiac_cine.patient import Patient
from cardiac_cine.reading.dicom.files import StoredFile
from cardiac_cine.reading.dicom.header import Header, identifiers_in, patient_in
from cardiac_cine.reading.dicom.kinds import Kind, is_uncorrected, pulse_sequence

_MR_IMAGE_CLASSES = (
    pydicom.uid.MRImageStorage,
    pydicom.uid.EnhancedMRImageStorage,
    pydicom.uid.LegacyConvertedEnhancedMRImageStorage,
)
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
    "MRImagingModifierSequence",
    # A Legacy Converted object keeps here whatever of the classic images has no group, such as the trigger time.
    "UnassignedPerFrameConvertedAttributesSequence",
    "UnassignedSharedConvertedAttributesSequence",
)
_PREAMBLE_BYTES = 128
_ZIP_SIGNATURE = b"PK\3\4"
_DIRECTION_ROUNDING = 0.01
"""How far the two directions of an orientation may be from unit length and from a right angle."""


class PatientDay(NamedTuple):
    """Whose images these are, and of which day. No study UID: anonymisers may give each file its own."""

    patient: tuple[str, str] = ("", "")
    date: str = ""


@dataclass(frozen=True)
class Encoding:
    """How a file stores its pixels.

    Attributes
    ----------
    offset
        The byte at which their element starts.
    is_implicit_vr
        As the header's elements were found to be, which `syntax` does not always say truly.
    """

    syntax: str = ""
    frames: int = 1
    bits_allocated: int = 16
    signed: int = 0
    photometric: str = "MONOCHROME2"
    bits_stored: int = 16
    samples: int = 1
    offset: int = 0
    is_implicit_vr: bool = False


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2D image: a file, or a frame of a multi-frame file.

    Attributes
    ----------
    index
        The frame's place in its file.
    patient_day
        Only ever compared, never shown.
    description
        The series' description, unless that identifies the patient.
    sequence
        Equal for images of one family of pulse sequences.
    uncorrected
        Whether the header says that the image has no distortion correction.
    pixel_mm, orientation, position
        Pixel Spacing, Image Orientation (Patient) and Image Position (Patient), as DICOM orders them.
    phases
        The number of frames in a beat that the scanner recorded.
    acquired
        Date and time, as text that sorts.
    image
        The (row, column) pixels, where they are in memory already and not in a DICOM file.
    """

    file: StoredFile
    index: int
    shape: tuple[int, int]
    pixel_mm: tuple[float, ...]
    orientation: tuple[float, ...]
    position: tuple[float, ...]
    thickness_mm: float | None
    series_uid: str
    series_number: int
    trigger_ms: float | None
    phases: float | None
    uid: str = ""
    sop_class_uid: str = ""
    patient_day: PatientDay = PatientDay()  # noqa: RUF009 - a tuple
    study_uid: str = ""
    frame_of_reference_uid: str = ""
    description: str = ""
    kind: Kind = Kind()  # noqa: RUF009 - a tuple
    sequence: tuple[str, ...] = ()
    uncorrected: bool = False
    cycle_ms: float | None = None
    temporal_position: float | None = None
    instance: float | None = None
    acquired: str = ""
    rescale: tuple[float, float] = (1, 0)
    patient: Patient = Patient()  # noqa: RUF009 - frozen
    identifiers: Identifiers = Identifiers()  # noqa: RUF009 - frozen
    encoding: Encoding = Encoding()
    image: Array | None = None

    @property
    def could_be_cine(self) -> bool:
        """Whether the header's codes allow a cine. They may say flow, phase, mapping or the like."""
        return not self.kind.other_types

    @property
    def key(self) -> tuple[StoredFile, int]:
        """What is equal for one image, also after it was given other times."""
        return self.file, self.index

    @cached_property
    def normal(self) -> Array:
        """The (3,) unit normal that makes (column, row, slice) right-handed."""
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return normal / np.linalg.norm(normal)

    @property
    def pixel_steps(self) -> Array:
        """The (2, 3) steps in LPS mm to the next row, and to the next column."""
        return np.reshape(self.orientation, (2, 3))[::-1] * np.reshape(self.pixel_mm, (2, 1))


class NotDicomError(Exception):
    """The file is of another format, or empty."""


class NoPlanesError(Exception):
    """The file is DICOM, but no grey-scale image with a place in the patient."""

    def __init__(self, header: Header, *, is_colour: bool = False) -> None:
        self.series_number, self.description = header.number("SeriesNumber"), _description(header)
        self.is_colour = is_colour


def looks_like_dicom(file: BinaryIO) -> bool:
    """Tell by the preamble, or by a first element of group 2 or 8 where an old writer left it out."""
    file.seek(0)
    start = file.read(_PREAMBLE_BYTES + len(b"DICM"))
    file.seek(0)
    return start[_PREAMBLE_BYTES:] == b"DICM" or (start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0")


def read_planes(stored: StoredFile) -> list[Plane]:
    """Return a plane for each frame of a file, from its header alone. A damaged file raises nearly anything."""
    with stored.open() as file:
        if stored.member is None and stored.path.suffix.lower() == ".zip" and file.read(4) == _ZIP_SIGNATURE:
            raise EOFError
        if not looks_like_dicom(file):
            raise NotDicomError
        dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        header_bytes = file.tell()
    top = Header(dataset)
    if not top.value("Rows"):
        sop_class = top.text("SOPClassUID") or Header(dataset.file_meta).text("MediaStorageSOPClassUID")
        if sop_class in _MR_IMAGE_CLASSES or not dataset:
            raise EOFError
        raise NoPlanesError(top)
    if not top.text("PhotometricInterpretation").startswith("MONOCHROME"):
        raise NoPlanesError(top, is_colour=True)
    if top.text("Modality") in ("SEG", "RTDOSE"):
        raise NoPlanesError(top)
    shared = top.within(_groups(top.value("SharedFunctionalGroupsSequence") or []))
    frames = top.value("PerFrameFunctionalGroupsSequence") or []
    headers = [shared.within(_groups([frame])) for frame in frames] or [top]
    encoding = Encoding(
        Header(dataset.file_meta).text("TransferSyntaxUID"),
        int(top.number("NumberOfFrames") or 1),
        top.value("BitsAllocated"),
        top.value("PixelRepresentation"),
        top.text("PhotometricInterpretation"),
        top.value("BitsStored"),
        top.value("SamplesPerPixel"),
        header_bytes,
        dataset.get_item("Rows").is_implicit_VR,  # type: ignore[attr-defined]
    )
    if header_bytes >= stored.size and encoding.syntax != pydicom.uid.DeflatedExplicitVRLittleEndian:
        raise EOFError
    if len(headers) != encoding.frames:
        raise NoPlanesError(top)
    planes = [_plane(stored, index, top, header, encoding) for index, header in enumerate(headers)]
    placed = list(filter(_is_placed, planes))
    if not placed and top.text("SOPClassUID") in _MR_IMAGE_CLASSES and not planes[0].kind.derived:
        raise EOFError  # the standard requires a place of an MR image
    if not placed:
        raise NoPlanesError(top)
    return placed


def _is_placed(plane: Plane) -> bool:
    """Tell whether a plane has a position, a pixel size, and two unit directions at right angles."""
    if (len(plane.position), len(plane.orientation), len(plane.pixel_mm)) != (3, 6, 2):
        return False
    along, down = plane.orientation[:3], plane.orientation[3:]
    errors = (math.hypot(*along) - 1, math.hypot(*down) - 1, sum(a * b for a, b in zip(along, down, strict=True)))
    is_finite = math.isfinite(sum(plane.position + plane.pixel_mm))
    return is_finite and min(plane.pixel_mm) > 0 and all(abs(error) < _DIRECTION_ROUNDING for error in errors)


def _description(header: Header, identifiers: Identifiers | None = None) -> str:
    description = header.text("SeriesDescription")
    return "" if (identifiers or identifiers_in(header)).occur_in(description) else description


def _groups(items: list[pydicom.Dataset]) -> list[pydicom.Dataset]:
    return [
        group for item in map(Header, items) for keyword in _FUNCTIONAL_GROUPS for group in item.value(keyword) or []
    ]


def _plane(stored: StoredFile, index: int, top: Header, header: Header, encoding: Encoding) -> Plane:
    """Describe one frame. `top` is the file's own header, and `header` the frame's, which falls back on it."""
    identifiers = identifiers_in(top)
    return Plane(
        file=stored,
        index=index,
        uid=top.text("SOPInstanceUID"),
        sop_class_uid=top.text("SOPClassUID"),
        patient_day=PatientDay((top.text("PatientID"), top.text("PatientName").rstrip("^")), top.text("StudyDate")),
        study_uid=top.text("StudyInstanceUID"),
        frame_of_reference_uid=top.text("FrameOfReferenceUID"),
        series_uid=top.text("SeriesInstanceUID"),
        series_number=int(top.number("SeriesNumber") or 0),
        description=_description(header, identifiers),
        kind=Kind.of(header),
        sequence=pulse_sequence(header),
        uncorrected=is_uncorrected(header),
        shape=(header.value("Rows"), header.value("Columns")),
        pixel_mm=header.numbers("PixelSpacing"),
        orientation=header.numbers("ImageOrientationPatient"),
        position=header.numbers("ImagePositionPatient"),
        thickness_mm=header.number("SliceThickness"),
        trigger_ms=header.trigger_ms(),
        cycle_ms=header.number("NominalInterval") or header.value("RRIntervalTimeNominal"),
        phases=header.number("CardiacNumberOfImages"),
        temporal_position=header.number("TemporalPositionIdentifier") or header.value("TemporalPositionIndex"),
        instance=header.number("InstanceNumber"),
        acquired=header.text("FrameAcquisitionDateTime")
        or header.text("AcquisitionDateTime")
        or header.text("AcquisitionDate") + header.text("AcquisitionTime"),
        rescale=(header.number("RescaleSlope") or 1.0, header.number("RescaleIntercept") or 0.0),
        patient=patient_in(top),
        identifiers=identifiers,
        encoding=encoding,
    )
