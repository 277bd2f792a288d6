"""Write DICOM Segmentation objects that refer to the source images: one for each frame, in one series."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path

import highdicom
import pydicom
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM, DSfloat

from cardiac_cine import __version__
from cardiac_cine.cine import Segmentation
from cardiac_cine.errors import CineError
from cardiac_cine.labels.structures import CATEGORY
from cardiac_cine.reading.dicom.acquisitions import grouped
from cardiac_cine.reading.dicom.planes import Plane, without_remarks
from cardiac_cine.reading.dicom.source import DicomSource

_SERIES_NUMBER = 900
"""High enough to follow the scanner's series in a viewer's list."""
_UTF_8 = "ISO_IR 192"
_COPIED_GROUPS = (0x08, 0x10, 0x12, 0x20, 0x28, 0x32, 0x38)
"""The groups of the patient, the study, a clinical trial and the image's description."""
_REQUIRED = ("PatientID", "PatientName", "AccessionNumber", "StudyID")
_PARSERS = {"PatientBirthDate": DA, "StudyDate": DA, "StudyTime": TM, "PatientSex": highdicom.PatientSexValues}
"""Required values that highdicom parses. Anonymisers write such things as 00000000 there, which are left empty."""


def write_dicom_seg(segmentation: Segmentation, folder: Path) -> None:
    """Write a file for each labelled frame. These alone carry the patient's identity."""
    labels, source = segmentation.labels, segmentation.labels.source
    assert isinstance(source, DicomSource)
    if not all(p.uid and p.sop_class_uid and p.series_uid and p.study_uid for planes in source.planes for p in planes):
        raise CineError(
            "DICOM SEG refers to its source images by their UIDs, and an anonymiser removed these. Leave that export "
            "out, or use the original study."
        )
    descriptions = _segment_descriptions(segmentation)
    folder.mkdir()
    series = highdicom.UID()
    with without_remarks(), pydicom.config.disable_value_validation():  # sources often break the standard
        template = _template(source)
        for frame, planes in enumerate(source.planes):
            if not labels.voxels[frame].any():
                continue
            stand_ins = [_stand_in(template, source.position_of(frame, index)) for index in range(len(planes))]
            dataset = highdicom.seg.Segmentation(
                stand_ins,
                labels.voxels[frame],
                "BINARY",
                descriptions,
                series_instance_uid=series,
                series_number=_SERIES_NUMBER,
                sop_instance_uid=highdicom.UID(),
                instance_number=frame + 1,
                manufacturer="Cardiac Cine",
                manufacturer_model_name="Cardiac Cine",
                software_versions=__version__,
                device_serial_number="0",
                series_description="Cardiac Cine segmentation (research use only)",
                content_description=f"Frame {frame}",
            )
            dataset.SpecificCharacterSet = _UTF_8
            _refer_frames(dataset, [image.SOPInstanceUID for image in stand_ins], source, frame)
            _refer_series(dataset, planes)
            dataset.save_as(folder / f"frame_{frame:03d}.dcm")


def _segment_descriptions(segmentation: Segmentation) -> list[highdicom.seg.SegmentDescription]:
    algorithm = highdicom.AlgorithmIdentificationSequence(
        f"Cardiac Cine {segmentation.provenance.get('method', '')}".strip(),
        Code("123110", "DCM", "Artificial Intelligence"),
        __version__,
    )
    automatic = "method" in segmentation.provenance and not segmentation.provenance.get("edited")
    return [
        highdicom.seg.SegmentDescription(
            structure.value,
            structure.name,
            Code(CATEGORY[0], "SCT", CATEGORY[1]),
            Code(structure.code, "SCT", structure.meaning),
            "AUTOMATIC" if automatic else "SEMIAUTOMATIC",
            algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*structure.colour),
        )
        for structure in segmentation.label_set
    ]


def _template(source: DicomSource) -> pydicom.Dataset:
    """Describe the cine's grid as a classic image of the patient and study: highdicom needs uniform sources."""
    plane = source.grid.plane
    with plane.file.open() as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    image = pydicom.Dataset()
    image.file_meta = header.file_meta
    image.update({tag: header[tag] for tag in header.keys() if tag.group in _COPIED_GROUPS})  # noqa: SIM118
    image.decode()  # so that text in any character set can be written as UTF-8
    image.SpecificCharacterSet = _UTF_8
    for keyword in (*_REQUIRED, *_PARSERS):
        image.setdefault(keyword, "")
    for keyword, parse in _PARSERS.items():
        try:
            parse(image[keyword].value)
        except ValueError:
            image[keyword].value = ""
    image.pop("NumberOfFrames", None)
    image.SOPClassUID, image.Modality = pydicom.uid.MRImageStorage, "MR"
    # Where an anonymiser removed it, a new one claims no more than is true: the positions are still the images'.
    image.FrameOfReferenceUID = plane.frame_of_reference_uid or highdicom.UID()
    image.ImageOrientationPatient, image.PixelSpacing = _decimals(plane.orientation), _decimals(plane.pixel_mm)
    image.SliceThickness = image.SpacingBetweenSlices = f"{source.geometry.slice_mm:.6g}"
    return image


def _stand_in(template: pydicom.Dataset, position: Iterable[float]) -> pydicom.Dataset:
    image = pydicom.Dataset({element.tag: copy.copy(element) for element in template})
    image.file_meta = template.file_meta
    image.SOPInstanceUID, image.ImagePositionPatient = highdicom.UID(), _decimals(position)
    return image


def _decimals(values: Iterable[float]) -> list[DSfloat]:
    return [DSfloat(float(value), auto_format=True) for value in values]


def _refer_frames(dataset: pydicom.Dataset, stand_in_uids: list[str], source: DicomSource, frame: int) -> None:
    """Point each slice at its real image, and say whether the two agree pixel for pixel."""
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        for item in groups.DerivationImageSequence[0].SourceImageSequence:
            if item.ReferencedSOPInstanceUID not in stand_in_uids:
                continue  # the segments of a slice share one item
            index = stand_in_uids.index(item.ReferencedSOPInstanceUID)
            plane = source.planes[frame][index]
            item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = plane.sop_class_uid, plane.uid
            item.SpatialLocationsPreserved = "YES" if source.is_unmoved(frame, index) else "NO"
            if plane.encoding.frames > 1:
                item.ReferencedFrameNumber = plane.index + 1


def _refer_series(dataset: pydicom.Dataset, planes: Sequence[Plane]) -> None:
    """List the real images by series, and those of other studies apart (PS3.3 C.12.2)."""
    dataset.SourceImageSequence = _instances(planes)
    del dataset.ReferencedSeriesSequence
    other_studies = []
    for of_study in grouped(planes, lambda plane: plane.study_uid):
        holder = dataset
        if of_study[0].study_uid != dataset.StudyInstanceUID:
            other_studies.append(holder := pydicom.Dataset())
            holder.StudyInstanceUID = of_study[0].study_uid
        holder.ReferencedSeriesSequence = []
        for members in grouped(of_study, lambda plane: plane.series_uid):
            series = pydicom.Dataset()
            series.SeriesInstanceUID, series.ReferencedInstanceSequence = members[0].series_uid, _instances(members)
            holder.ReferencedSeriesSequence.append(series)
    if other_studies:
        dataset.StudiesContainingOtherReferencedInstancesSequence = other_studies


def _instances(planes: Sequence[Plane]) -> list[pydicom.Dataset]:
    items = []
    for uid, sop_class_uid in {plane.uid: plane.sop_class_uid for plane in planes}.items():
        items.append(pydicom.Dataset())
        items[-1].ReferencedSOPClassUID, items[-1].ReferencedSOPInstanceUID = sop_class_uid, uid
    return items
