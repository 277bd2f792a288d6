"""Write DICOM Segmentation objects that refer to the source images: one for each frame, in one series."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path

import highdicom
import pydicom
from pydicom.sr.coding import Code

from cardiac_cine import __version__
from cardiac_cine.cine import Segmentation
from cardiac_cine.labels.structures import CATEGORY
from cardiac_cine.progress import Progress
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.reading.dicom.source import DicomSource
from cardiac_cine.reading.dicom.stacks import grouped

_REQUIRED = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
    "StudyTime",
)


def write_dicom_seg(segmentation: Segmentation, folder: Path, progress: Progress) -> None:
    """Write a file for each labelled frame. These alone carry the patient's identity."""
    labels = segmentation.labels
    assert isinstance(labels.source, DicomSource)
    sources = labels.source.planes
    algorithm = highdicom.AlgorithmIdentificationSequence(
        f"Cardiac Cine {segmentation.provenance.get('method', '')}".strip(),
        Code("123110", "DCM", "Artificial Intelligence"),
        __version__,
    )
    automatic = "method" in segmentation.provenance and not segmentation.provenance.get("edited")
    descriptions = [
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
    folder.mkdir()
    series = highdicom.UID()
    # Sources often break the standard, and pydicom's remarks on that would quote identifiers.
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        with sources[0][0].file.open() as file:
            study = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        for frame, planes in enumerate(sources):
            progress(frame / len(sources), "Writing DICOM SEG")
            if not labels.voxels[frame].any():
                continue
            stand_ins = [_stand_in(study, planes[0], plane, labels.geometry.slice_mm) for plane in planes]
            dataset = highdicom.seg.Segmentation(
                stand_ins,
                labels.voxels[frame],
                "BINARY",
                descriptions,
                series_instance_uid=series,
                series_number=900,
                sop_instance_uid=highdicom.UID(),
                instance_number=frame + 1,
                manufacturer="Cardiac Cine",
                manufacturer_model_name="Cardiac Cine",
                software_versions=__version__,
                device_serial_number="0",
                series_description="Cardiac Cine segmentation (research use only)",
                content_description=f"Frame {frame}",
            )
            _refer(dataset, {s.SOPInstanceUID: p for s, p in zip(stand_ins, planes, strict=True)}, study.SOPClassUID)
            dataset.save_as(folder / f"frame_{frame:03d}.dcm")


def _stand_in(study: pydicom.Dataset, first: Plane, plane: Plane, slice_mm: float) -> pydicom.Dataset:
    """Describe a plane as a single-frame image of the first one's series and axes: highdicom accepts no jitter."""
    image = pydicom.Dataset()
    image.file_meta = study.file_meta
    image.update(
        {element.tag: copy.copy(element) for element in study if element.tag.group in (8, 0x10, 0x12, 0x20, 0x28)}
    )
    for keyword in _REQUIRED:
        image.setdefault(keyword, "")
    for keyword in ("PatientBirthDate", "StudyDate"):  # anonymisers write such dates as 00000000
        try:
            pydicom.valuerep.DA(image[keyword].value)
        except ValueError:
            image[keyword].value = ""
    image.pop("NumberOfFrames", None)
    image.SOPClassUID, image.SOPInstanceUID = pydicom.uid.MRImageStorage, highdicom.UID()
    numbers = {
        "ImagePositionPatient": plane.position,
        "ImageOrientationPatient": first.orientation,
        "PixelSpacing": first.pixel_mm,
    }
    for keyword, values in numbers.items():
        setattr(image, keyword, [pydicom.valuerep.DSfloat(value, auto_format=True) for value in values])
    image.SliceThickness = image.SpacingBetweenSlices = f"{slice_mm:.6g}"
    return image


def _refer(dataset: pydicom.Dataset, planes: dict[str, Plane], sop_class: str) -> None:
    """Point every reference to a stand-in at the real image, frame and series."""

    def references(chosen: Sequence[Plane]) -> list[pydicom.Dataset]:
        items = []
        for uid in dict.fromkeys(plane.uid for plane in chosen):
            items.append(pydicom.Dataset())
            items[-1].ReferencedSOPClassUID, items[-1].ReferencedSOPInstanceUID = sop_class, uid
        return items

    for groups in dataset.PerFrameFunctionalGroupsSequence:
        for source in groups.DerivationImageSequence[0].SourceImageSequence:
            if (plane := planes.get(source.ReferencedSOPInstanceUID)) is None:
                continue  # the segments of a slice share one item
            source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = sop_class, plane.uid
            if plane.encoding.frames > 1:
                source.ReferencedFrameNumber = plane.index + 1
    dataset.SourceImageSequence = references(list(planes.values()))
    dataset.ReferencedSeriesSequence = []
    for members in grouped(planes.values(), lambda plane: plane.series_uid):
        series = pydicom.Dataset()
        series.SeriesInstanceUID, series.ReferencedInstanceSequence = members[0].series_uid, references(members)
        dataset.ReferencedSeriesSequence.append(series)
