"""Write the contours as DICOM Segmentation objects (PS3.3 A.51): one for each labelled frame of each view.

Each is a series of its own, because OHIF shows only the last object of a series, and Slicer names each object after
its series. The frames are not joined into one object, because Slicer's importer places masks by position alone.

highdicom wants its source images to be one series on one grid, or one whole multi-frame file. A frame of a cine is
often neither. So it is given a stand-in for each slice, and the references to the real images are put in afterwards.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from cardiac_cine.cine import View
from cardiac_cine.reading.dicom.acquisitions import grouped
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.result import ExaminationResult, Segmentation
from cardiac_cine.structures import CATEGORY, Structure
from cardiac_cine.writing.dicom.authorship import Authorship, authorship
from cardiac_cine.writing.dicom.header import RESEARCH_ONLY, common_header, dataset_of, read_header, tolerating_sources
from cardiac_cine.writing.dicom.sources import SourcedView, instances, sourced_views

_FIRST_SERIES_NUMBERS = {
    View.SHORT_AXIS: 90000,
    View.UNKNOWN: 90000,
    View.FOUR_CHAMBER: 91000,
    View.TWO_CHAMBER: 92000,
    View.THREE_CHAMBER: 93000,
}
"""The series number of each view's frame 0: high enough to follow the scanner's series in a viewer's list."""


def write_dicom_seg(examination: ExaminationResult, folder: Path) -> None:
    """Write `frame_000.dcm` and so on. A long-axis view's files start with its name, as in `4ch_frame_000.dcm`."""
    views = sourced_views(examination)
    # Where an anonymiser removed it, a new one claims no more than is true: all these files share their coordinates.
    spare_frame_of_reference = generate_uid(None)
    folder.mkdir()
    with tolerating_sources():
        for view in views:
            writer = _ViewWriter(view, view.leading_plane.frame_of_reference_uid or spare_frame_of_reference)
            for frame in range(len(view.result.labels.voxels)):
                writer.write(frame, authorship(view.result.provenance, edited=view.result.edited, frame=frame), folder)


class _ViewWriter:
    """Writes the frames of one view, and keeps what they share."""

    def __init__(self, view: SourcedView, frame_of_reference_uid: str) -> None:
        image = read_header(view.leading_plane)
        self._view, self._header = view, common_header(image)
        self._header.FrameOfReferenceUID = frame_of_reference_uid
        self._header.LossyImageCompression = "01" if image.get("LossyImageCompression") == "01" else "00"
        self._tracking_uids = {structure: generate_uid(None) for structure in view.result.label_set}

    def write(self, frame: int, author: Authorship, folder: Path) -> None:
        """Write a frame's file, with only the structures and the slices that hold a contour; or none, if none does."""
        result, header = self._view.result, self._header
        labels = result.labels.voxels[frame]
        shown = [structure for structure in result.label_set if (labels == structure.value).any()]
        if not shown:
            return
        segment_numbers = np.zeros(labels.shape, np.uint8)
        for number, structure in enumerate(shown, 1):
            segment_numbers[labels == structure.value] = number
        stand_ins = [self._stand_in(frame, index) for index in range(len(labels))]
        description = _description(result, frame)
        seg = highdicom.seg.Segmentation(
            stand_ins,
            segment_numbers,
            "BINARY",
            [self._segment(number, structure, author) for number, structure in enumerate(shown, 1)],
            series_instance_uid=generate_uid(None),
            series_number=_FIRST_SERIES_NUMBERS[result.view] + frame,
            sop_instance_uid=generate_uid(None),
            instance_number=frame + 1,
            manufacturer=header.Manufacturer,
            manufacturer_model_name=header.ManufacturerModelName,
            software_versions=header.SoftwareVersions,
            device_serial_number=header.DeviceSerialNumber,
            content_label=f"FRAME_{frame:03d}",
            content_description=description,
            series_description=f"{description} {RESEARCH_ONLY}",
        )
        seg.update(header)
        del seg.ContributingEquipmentSequence  # it would name this program, the stand-ins' maker, as the scanner
        seg.SeriesDate, seg.SeriesTime = seg.ContentDate, seg.ContentTime
        if times := result.labels.times_ms:
            seg.TriggerTime = _decimals([times[frame]])
        _refer_to_images(seg, self._view.planes_of(frame))
        slice_of = {stand_in.SOPInstanceUID: index for index, stand_in in enumerate(stand_ins)}
        for mask in seg.PerFrameFunctionalGroupsSequence:
            [source] = mask.DerivationImageSequence[0].SourceImageSequence
            self._refer_to_slice(mask, frame, slice_of[source.ReferencedSOPInstanceUID])
        prefix = f"{result.view}_" if result.view.is_long_axis else ""
        seg.save_as(folder / f"{prefix}frame_{frame:03d}.dcm", enforce_file_format=True)

    def _stand_in(self, frame: int, index: int) -> Dataset:
        """Give the header of an image on one slice of the labels. As in the volumes, it fills the slice distance."""
        source = self._view.source
        plane, distance = source.grid.plane, _decimals([source.geometry.slice_mm])
        image = dataset_of(
            SOPClassUID=MRImageStorage,
            SOPInstanceUID=generate_uid(None),
            SeriesInstanceUID=self._view.leading_plane.series_uid,
            Rows=plane.shape[0],
            Columns=plane.shape[1],
            PixelSpacing=_decimals(plane.pixel_mm),
            SliceThickness=distance,
            SpacingBetweenSlices=distance,
            ImageOrientationPatient=_decimals(plane.orientation),
            ImagePositionPatient=_decimals(source.position_of(frame, index)),
        )
        image.update(self._header)
        return image

    def _segment(self, number: int, structure: Structure, author: Authorship) -> highdicom.seg.SegmentDescription:
        """Describe a structure. Its tracking UID is the same on every frame, though its number may not be."""
        used = author.algorithm
        description = highdicom.seg.SegmentDescription(
            number,
            structure.name,
            Code(CATEGORY[0], "SCT", CATEGORY[1]),
            Code(structure.code, "SCT", structure.meaning),
            author.kind,
            highdicom.AlgorithmIdentificationSequence(used.name, used.family, used.version) if used else None,
            tracking_uid=self._tracking_uids[structure],
            tracking_id=structure.name,
            display_color=highdicom.color.CIELabColor.from_rgb(*structure.colour),
        )
        description.SegmentDescription = f"{structure.name}. {author.words}"
        return description

    def _refer_to_slice(self, mask: Dataset, frame: int, index: int) -> None:
        """Give a mask's functional groups its image, whether it agrees with that pixel for pixel, and its time."""
        source, derivation = self._view.source, mask.DerivationImageSequence[0]
        plane = source.planes[frame][index]
        image = _reference(*instances([plane])[0])
        image.SpatialLocationsPreserved = "YES" if source.is_unmoved(frame, index) else "NO"
        image.PurposeOfReferenceCodeSequence = derivation.SourceImageSequence[0].PurposeOfReferenceCodeSequence
        derivation.SourceImageSequence = [image]
        mask.FrameContentSequence[0].TemporalPositionIndex = frame + 1
        if all(other.trigger_ms is not None for other in source.planes[frame]):  # a group is on all masks or on none
            mask.CardiacSynchronizationSequence = [dataset_of(NominalCardiacTriggerDelayTime=plane.trigger_ms)]


def _description(result: Segmentation, frame: int) -> str:
    """Give a frame's name, such as "Frame 07, 280 ms, four-chamber". The frame comes first: viewers cut names short."""
    times, shown = result.labels.times_ms, result.label_set.tag
    if not result.has_chambers and result.view is not View.UNKNOWN:
        shown = f"{result.view} {shown}"
    return f"Frame {frame:02d}, {times[frame]:.0f} ms, {shown}" if times else f"Frame {frame:02d}, {shown}"


def _refer_to_images(seg: Dataset, planes: Sequence[Plane]) -> None:
    """List a frame's images; and again by series, with those of other studies than the first apart (PS3.3 C.12.2)."""
    own, *others = grouped(planes, lambda plane: plane.study_uid)
    seg.SourceImageSequence = [_reference(*instance) for instance in instances(planes)]
    seg.ReferencedSeriesSequence = _by_series(own)
    if others:
        seg.StudiesContainingOtherReferencedInstancesSequence = [
            dataset_of(StudyInstanceUID=study[0].study_uid, ReferencedSeriesSequence=_by_series(study))
            for study in others
        ]


def _by_series(planes: Sequence[Plane]) -> list[Dataset]:
    return [
        dataset_of(
            SeriesInstanceUID=series[0].series_uid,
            ReferencedInstanceSequence=[_reference(plane) for plane, _ in instances(series)],
        )
        for series in grouped(planes, lambda plane: plane.series_uid)
    ]


def _reference(plane: Plane, frame_numbers: tuple[int, ...] = ()) -> Dataset:
    reference = dataset_of(ReferencedSOPClassUID=plane.sop_class_uid, ReferencedSOPInstanceUID=plane.uid)
    if frame_numbers:
        reference.ReferencedFrameNumber = list(frame_numbers)
    return reference


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]
