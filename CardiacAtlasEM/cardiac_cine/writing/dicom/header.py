"""What SEG and SR say alike: whose study this is, and which program wrote them.

Scanners and anonymisers write values that the standard forbids. Each is mended where its meaning is plain, and is
otherwise left empty. The patient's name and ID and the UIDs are not checked, since they tie an export to its images.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import pydicom
from pydicom.datadict import dictionary_VM, dictionary_VR
from pydicom.multival import MultiValue
from pydicom.valuerep import validate_value

from cardiac_cine import __version__
from cardiac_cine.reading.dicom.header import without_remarks
from cardiac_cine.reading.dicom.planes import Plane

PRODUCT = "Cardiac Cine"
RESEARCH_ONLY = "(research only)"
"""The end of every series description."""
_UTF_8 = "ISO_IR 192"

_EQUIPMENT = {
    "Manufacturer": PRODUCT,
    "ManufacturerModelName": PRODUCT,
    "SoftwareVersions": __version__,
    "DeviceSerialNumber": "0",
}
_IDENTITY = ("PatientName", "PatientID")
_REQUIRED = (
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
"""These must be present, and may be empty."""
_OPTIONAL: dict[tuple[str, ...], tuple[str, ...]] = {
    ("IssuerOfPatientID",): (),
    ("StudyDescription",): (),
    ("PatientAge",): (),
    ("PatientSize",): (),
    ("PatientWeight",): (),
    ("PatientIdentityRemoved", "DeidentificationMethod"): (),
    ("ClinicalTrialSponsorName", "ClinicalTrialProtocolID", "ClinicalTrialSubjectID"): (
        "ClinicalTrialProtocolName",
        "ClinicalTrialSiteID",
        "ClinicalTrialSiteName",
    ),
    ("ClinicalTrialTimePointID",): (),
}
"""Attributes that are copied only if all of them have a value, and those that must then come along."""
_CHOICES = {
    "PatientSex": {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O"},
    "PatientIdentityRemoved": {"YES": "YES", "NO": "NO"},
}
_SEPARATORS = {"DA": "[-./]", "TM": ":"}
"""What older scanners put between the parts of a date and of a time."""


@contextmanager
def tolerating_sources() -> Iterator[None]:
    """Let pydicom pass on, in silence, the invalid UIDs and names that an export must repeat."""
    with without_remarks(), pydicom.config.disable_value_validation():
        yield


def read_header(plane: Plane) -> pydicom.Dataset:
    """Read an image's attributes as they are."""
    with plane.file.open() as file:
        return pydicom.dcmread(file, stop_before_pixels=True, force=True)


def common_header(image: pydicom.Dataset) -> pydicom.Dataset:
    """Give an image's patient and study, in UTF-8 whatever its own character set, with this program as equipment."""
    values = {"SpecificCharacterSet": _UTF_8, "StudyInstanceUID": image.StudyInstanceUID}
    values |= {keyword: "/".join(_texts(image, keyword)) for keyword in _IDENTITY}
    values |= {keyword: _valid(image, keyword) for keyword in _REQUIRED}
    for needed, companions in _OPTIONAL.items():
        if all(_valid(image, keyword) for keyword in needed):
            values |= {keyword: _valid(image, keyword) for keyword in (*needed, *companions)}
    return dataset_of(**values | _EQUIPMENT)


def dataset_of(**values: object) -> pydicom.Dataset:
    """Give a dataset with these attributes, by their keywords."""
    dataset = pydicom.Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def _texts(image: pydicom.Dataset, keyword: str) -> list[str]:
    """Give each of an attribute's values as text on one line."""
    try:
        value = image.get(keyword)
    except ValueError:  # words in a number
        return []
    values = value if isinstance(value, MultiValue) else [] if value is None else [value]
    return [re.sub(r"[\x00-\x1f]", " ", str(one)).strip() for one in values]


def _valid(image: pydicom.Dataset, keyword: str) -> str:
    """Give an attribute's value in the standard's form, or "" if it has none."""
    kind = dictionary_VR(keyword)
    text = ("/" if dictionary_VM(keyword) == "1" else "\\").join(_texts(image, keyword))
    if keyword in _CHOICES:
        return _CHOICES[keyword].get(text.upper(), "")
    if kind in _SEPARATORS:
        text = re.sub(_SEPARATORS[kind], "", text)
    try:
        for part in text.split("\\"):
            validate_value(kind, part, pydicom.config.RAISE)
        if kind == "DA":
            date.fromisoformat(text)
        return "" if kind == "DS" and float(text) <= 0 else text
    except ValueError:
        return ""
