"""What the header of a DICOM file says about each image in it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, BinaryIO

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag, Tag

from cardiac_cine.reading.dicom.files import StoredFile

_NOT_CINE = re.compile(
    r"flow|venc|(?<![a-z])(pc|tag\w*|grid)(?![a-z])"
    r"|^(?!.*cine).*(perf|molli|sasha|t[12]\W?(map|star)|(?<![a-z])(lge|psir)(?![a-z])|scout|locali[sz]|survey)",
    re.IGNORECASE,
)
_NOT_MAGNITUDE = frozenset({"P", "PHASE", "PHASE MAP", "VELOCITY", "VELOCITY MAP", "R", "REAL", "I", "IMAGINARY"})
_FLOW = frozenset({"PCA", "M_PCA", "MAG", "FLOW_ENCODED"})
_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "FrameContentSequence",
    "CardiacSynchronizationSequence",
    "PixelValueTransformationSequence",
    "MRImageFrameTypeSequence",
)


@dataclass(frozen=True)
class Encoding:
    """How a file stores its pixels."""

    syntax: str
    frames: int
    bits_allocated: int
    bits_stored: int
    signed: int
    photometric: str


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2D image: a file, or a frame of a multi-frame file.

    Attributes
    ----------
    index
        The frame's place in its file.
    study
        The patient and the study. Only ever compared, never shown.
    kind
        Equal for images of one pulse sequence and component.
    could_be_cine
        False where the header says flow, phase, mapping or the like.
    acquired
        Date and time, as text that sorts.
    pixels_at
        Where the pixel data element starts in the file.
    """

    file: StoredFile
    index: int
    uid: str
    study: tuple[str, str, str]
    series_uid: str
    series_number: int
    description: str
    kind: tuple[object, ...]
    could_be_cine: bool
    derived: bool
    shape: tuple[int, int]
    pixel_mm: tuple[float, ...]
    orientation: tuple[float, ...]
    position: tuple[float, ...]
    thickness_mm: float | None
    trigger_ms: float | None
    cycle_ms: float | None
    phases: float | None
    temporal_position: float | None
    instance: float | None
    acquired: str
    rescale: tuple[float, float]
    height_m: float | None
    weight_kg: float | None
    pixels_at: int
    encoding: Encoding


class ColourImageError(Exception):
    """The file is a colour image."""


class _Header:
    """Values by keyword from nested datasets, the innermost first.

    Numbers and codes are ASCII, and are split here. With pydicom's checked conversion in its place, the 240 headers of
    a Sunnybrook study take 0.18 s of CPU time instead of 0.12 s.
    """

    def __init__(self, *datasets: pydicom.Dataset) -> None:
        self._datasets = datasets

    def _element(self, keyword: str) -> Any:
        tag = _tag(keyword)
        return next((dataset.get_item(tag) for dataset in self._datasets if tag in dataset), None)

    def value(self, keyword: str) -> Any:
        """Give a value as pydicom converts it: for free text and binary numbers."""
        tag = _tag(keyword)
        return next((dataset[tag].value for dataset in self._datasets if tag in dataset), None)

    def code(self, keyword: str) -> str:
        """Give an ASCII value, with its parts still joined by backslashes."""
        element = self._element(keyword)
        if element is None or element.value is None:
            return ""
        if isinstance(element, RawDataElement):
            return bytes(element.value).decode("latin-1").strip(" \0")
        return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return tuple(float(part) for part in self.code(keyword).split("\\") if part.strip())

    def number(self, keyword: str) -> float | None:
        try:
            return next(iter(self.numbers(keyword)), None)
        except ValueError:  # anonymisers write words into optional numbers
            return None


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def looks_like_dicom(file: BinaryIO) -> bool:
    """Tell by the preamble, or by a first element of group 2 or 8 where an old writer left it out."""
    file.seek(0)
    start = file.read(132)
    file.seek(0)
    return start[128:] == b"DICM" or (start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0")


def read_planes(stored: StoredFile) -> list[Plane]:
    """Read a header only. Files that are not placed grey-scale images give no planes; damaged ones raise."""
    with stored.open() as file:
        if stored.member is None and file.read(4) == b"PK\3\4" and stored.path.suffix.lower() == ".zip":
            raise EOFError
        if not looks_like_dicom(file):
            return []
        dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        pixels_at = file.tell()
    top = _Header(dataset)
    if not top.value("Rows"):
        if _Header(dataset.file_meta).code("MediaStorageSOPClassUID").startswith(pydicom.uid.MRImageStorage) and (
            "SpectroscopyData" not in dataset and top.code("SOPClassUID") != pydicom.uid.MRSpectroscopyStorage
        ):
            raise EOFError
        return []
    if not top.code("PhotometricInterpretation").startswith("MONOCHROME"):
        raise ColourImageError
    if top.code("Modality") in ("SEG", "RTDOSE"):
        return []
    shared = _groups(top.value("SharedFunctionalGroupsSequence") or [])
    frames = top.value("PerFrameFunctionalGroupsSequence") or []
    headers = [_Header(*_groups([frame]), *shared, dataset) for frame in frames] or [top]
    encoding = Encoding(
        _Header(dataset.file_meta).code("TransferSyntaxUID"),
        int(top.number("NumberOfFrames") or 1),
        top.value("BitsAllocated"),
        top.value("BitsStored"),
        top.value("PixelRepresentation"),
        top.code("PhotometricInterpretation"),
    )
    if pixels_at >= stored.size and encoding.syntax != pydicom.uid.DeflatedExplicitVRLittleEndian:
        raise EOFError
    if len(headers) != encoding.frames:
        return []
    planes = [_plane(stored, index, header, pixels_at, encoding) for index, header in enumerate(headers)]
    placed = [p for p in planes if (len(p.position), len(p.orientation), len(p.pixel_mm)) == (3, 6, 2)]
    if not placed and top.code("SOPClassUID") == pydicom.uid.MRImageStorage and not planes[0].derived:
        raise EOFError  # the standard requires all three of an MR image
    return placed


def _groups(items: list[pydicom.Dataset]) -> list[pydicom.Dataset]:
    return [group for item in items for keyword in _GROUPS for group in item.get(keyword) or []]


def _plane(stored: StoredFile, index: int, header: _Header, pixels_at: int, encoding: Encoding) -> Plane:
    description = str(header.value("SeriesDescription") or "")
    image_type = {*(header.code("FrameType") or header.code("ImageType")).split("\\")[2:]}
    image_type.add(header.code("ComplexImageComponent"))
    sequence = re.sub(r"[^a-z].*", "", header.code("SequenceName").lstrip("*").lower())
    derived = header.code("ImageType").startswith("DERIVED")
    flow = header.code("PhaseContrast") == "YES" or bool(image_type & _FLOW)
    could_be_cine = not (flow or image_type & _NOT_MAGNITUDE or _NOT_CINE.search(description))
    delay = header.value("NominalCardiacTriggerDelayTime") if header.number("TriggerTime") is None else None
    return Plane(
        file=stored,
        index=index,
        uid=header.code("SOPInstanceUID"),
        study=(header.code("PatientID"), header.code("PatientName").rstrip("^"), header.code("StudyInstanceUID")),
        series_uid=header.code("SeriesInstanceUID"),
        series_number=int(header.number("SeriesNumber") or 0),
        description=description,
        kind=(
            could_be_cine or re.sub(r"\d", "", description),
            derived,
            sequence,
            header.code("ScanningSequence"),
            *sorted(image_type & _NOT_MAGNITUDE),
        ),
        could_be_cine=could_be_cine,
        derived=derived,
        shape=(header.value("Rows"), header.value("Columns")),
        pixel_mm=header.numbers("PixelSpacing"),
        orientation=header.numbers("ImageOrientationPatient"),
        position=header.numbers("ImagePositionPatient"),
        thickness_mm=header.number("SliceThickness"),
        trigger_ms=header.number("TriggerTime") if delay is None else delay,
        cycle_ms=header.number("NominalInterval") or header.value("RRIntervalTimeNominal"),
        phases=header.number("CardiacNumberOfImages"),
        temporal_position=header.number("TemporalPositionIdentifier") or header.value("TemporalPositionIndex"),
        instance=header.number("InstanceNumber"),
        acquired=header.code("FrameAcquisitionDateTime")
        or header.code("AcquisitionDateTime")
        or header.code("AcquisitionDate") + header.code("AcquisitionTime"),
        rescale=(header.number("RescaleSlope") or 1.0, header.number("RescaleIntercept") or 0.0),
        height_m=header.number("PatientSize"),
        weight_kg=header.number("PatientWeight"),
        pixels_at=pixels_at,
        encoding=encoding,
    )
