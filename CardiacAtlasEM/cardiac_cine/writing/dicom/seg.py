"""Write the contours as DICOM Segmentation objects (PS3.3 A.51): one for each labelled frame of each view.

Each is a series of its own, because OHIF shows only the last object of a series, and Slicer names each object after
its series. The frames are not joined into one object, because Slicer's importer places masks by position alone.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import highdicom
import numpy as np
import pydicom
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from cardiac_cine.cine import Array, Segmentation, View
from cardiac_cine.labels.structures import CATEGORY, Structure
from cardiac_cine.reading.dicom.acquisitions import grouped
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.writing.dicom.authorship import Authorship, authorship
from cardiac_cine.writing.dicom.encoding import Item, item, item_of, write_file
from cardiac_cine.writing.dicom.header import (
    RESEARCH_ONLY,
    common_header,
    read_header,
    tolerating_sources,
)
from cardiac_cine.writing.dicom.sources import SourcedView, instances, sourced_views

_FIRST_SERIES_NUMBERS = {View.SHORT_AXIS: 90000, View.UNKNOWN: 90000, View.FOUR_CHAMBER: 91000, View.TWO_CHAMBER: 92000}
"""The series number of each view's frame 0: high enough to follow the scanner's series in a viewer's list."""
_DIMENSIONS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
}
"""What the masks of a file are ordered by, and the functional group that holds it."""
_BINARY_IMAGE = {
    "Modality": "SEG",
    "ImageType": ("DERIVED", "PRIMARY"),
    "SegmentationType": "BINARY",
    "SegmentsOverlap": "NO",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 1,
    "BitsStored": 1,
    "HighBit": 0,
    "PixelRepresentation": 0,
}


def write_dicom_seg(segmentation: Segmentation, folder: Path) -> None:
    """Write `frame_000.dcm` and so on. A long-axis view's files start with its name, as in `4ch_frame_000.dcm`."""
    views = sourced_views(segmentation)
    # Where an anonymiser removed it, a new one claims no more than is true: all these files share their coordinates.
    spare_frame_of_reference = generate_uid(None)
    folder.mkdir()
    with tolerating_sources():
        for view in views:
            writer = _ViewWriter(view, view.leading_plane.frame_of_reference_uid or spare_frame_of_reference)
            provenance = segmentation.provenance | view.result.provenance
            for frame in range(len(view.result.labels.voxels)):
                writer.write(frame, authorship(provenance, frame), folder)


class _ViewWriter:
    """Writes the frames of one view, and keeps what they share."""

    def __init__(self, view: SourcedView, frame_of_reference_uid: str) -> None:
        self._view = view
        self._shared = _header(view, frame_of_reference_uid) + _grid(view) + _dimensions()
        self._tracking_uids = {structure: generate_uid(None) for structure in view.result.label_set}
        self._segments: dict[tuple[int, Structure, Authorship], Item] = {}
        self._purpose = [_code(codes.DCM.SourceImageForImageProcessingOperation)]
        self._derivation = [_code(codes.DCM.SegmentationImageDerivation)]

    def write(self, frame: int, author: Authorship, folder: Path) -> None:
        """Write a frame's file, with only the structures and the slices that hold a contour; or none, if none does."""
        result = self._view.result
        masks = {structure: result.labels.voxels[frame] == structure.value for structure in result.label_set}
        slices = {s: found for s, mask in masks.items() if (found := np.flatnonzero(mask.any((1, 2))).tolist())}
        if not slices:
            return
        used = sorted(set().union(*slices.values()))
        of_slice = {index: self._slice_groups(frame, index) for index in used}
        groups = [
            of_slice[index] + _mask_groups(number, used.index(index) + 1, frame)
            for number, indices in enumerate(slices.values(), 1)
            for index in indices
        ]
        content = item(
            SegmentSequence=[self._segment(number, structure, author) for number, structure in enumerate(slices, 1)],
            NumberOfFrames=len(groups),
            PerFrameFunctionalGroupsSequence=groups,
        )
        content += _pixels(np.concatenate([masks[structure][indices] for structure, indices in slices.items()]))
        content += self._shared + _series(result, frame) + _references(self._view.planes_of(frame))
        prefix = f"{result.view}_" if result.view.is_long_axis else ""
        write_file(folder / f"{prefix}frame_{frame:03d}.dcm", SegmentationStorage, generate_uid(None), content)

    def _segment(self, number: int, structure: Structure, author: Authorship) -> Item:
        """Describe a structure. Its tracking UID is the same on every frame, though its number may not be."""
        if (key := (number, structure, author)) not in self._segments:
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
            self._segments[key] = item_of(description)
        return self._segments[key]

    def _slice_groups(self, frame: int, index: int) -> Item:
        """Give a slice's place, its time, its image, and whether it agrees with that pixel for pixel."""
        source = self._view.source
        plane = source.planes[frame][index]
        image = _image(*instances([plane])[0]) + item(
            SpatialLocationsPreserved="YES" if source.is_unmoved(frame, index) else "NO",
            PurposeOfReferenceCodeSequence=self._purpose,
        )
        groups = item(
            DerivationImageSequence=[item(SourceImageSequence=[image], DerivationCodeSequence=self._derivation)],
            PlanePositionSequence=[item(ImagePositionPatient=_decimals(source.position_of(frame, index)))],
        )
        if all(other.trigger_ms is not None for other in source.planes[frame]):  # a group is on all masks or on none
            groups += item(CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=plane.trigger_ms)])
        return groups


def _header(view: SourcedView, frame_of_reference_uid: str) -> Item:
    image, now = read_header(view.leading_plane), datetime.now()
    day, time = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    return item_of(common_header(image)) + item(
        **_BINARY_IMAGE,
        LossyImageCompression="01" if image.get("LossyImageCompression") == "01" else "00",
        FrameOfReferenceUID=frame_of_reference_uid,
        PositionReferenceIndicator="",
        SeriesDate=day,
        SeriesTime=time,
        ContentDate=day,
        ContentTime=time,
        ContentCreatorName="",
    )


def _grid(view: SourcedView) -> Item:
    """Give the grid of the labels. A mask stands for the whole distance between slices, as it does in the volumes."""
    plane, distance = view.source.grid.plane, _decimals([view.source.geometry.slice_mm])
    measures = item(PixelSpacing=_decimals(plane.pixel_mm), SliceThickness=distance, SpacingBetweenSlices=distance)
    orientation = item(ImageOrientationPatient=_decimals(plane.orientation))
    shared = item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
    return item(Rows=plane.shape[0], Columns=plane.shape[1], SharedFunctionalGroupsSequence=[shared])


def _dimensions() -> Item:
    organisation = item(DimensionOrganizationUID=generate_uid(None))
    indices = [
        organisation + item(DimensionIndexPointer=int(Tag(attribute)), FunctionalGroupPointer=int(Tag(group)))
        for attribute, group in _DIMENSIONS.items()
    ]
    return item(DimensionOrganizationSequence=[organisation], DimensionIndexSequence=indices)


def _series(result: Segmentation, frame: int) -> Item:
    """Name and number a frame's series. The frame comes first in the name, since viewers cut names short."""
    times, shown = result.labels.times_ms, result.label_set.tag
    if not result.has_chambers and result.view is not View.UNKNOWN:
        shown = f"{result.view} {shown}"
    moment = f"Frame {frame:02d}, {times[frame]:.0f} ms" if times else f"Frame {frame:02d}"
    return item(
        SeriesInstanceUID=generate_uid(None),
        SeriesNumber=_FIRST_SERIES_NUMBERS[result.view] + frame,
        SeriesDescription=f"{moment}, {shown} {RESEARCH_ONLY}",
        InstanceNumber=frame + 1,
        ContentLabel=f"FRAME_{frame:03d}",
        ContentDescription=f"{moment}, {shown}",
    ) + (item(TriggerTime=_decimals([times[frame]])) if times else [])


def _mask_groups(segment_number: int, slice_number: int, frame: int) -> Item:
    return item(
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment_number)],
        FrameContentSequence=[
            item(DimensionIndexValues=(segment_number, slice_number), TemporalPositionIndex=frame + 1)
        ],
    )


def _pixels(masks: Array) -> Item:
    """Pack (mask, row, column) booleans. One mask follows another with no padding, even within a byte."""
    dataset = pydicom.Dataset()
    dataset.add_new("PixelData", "OB", np.packbits(masks, bitorder="little").tobytes())
    return item_of(dataset)


def _references(planes: Sequence[Plane]) -> Item:
    """List a frame's images; and again by series, with those of other studies than the first apart (PS3.3 C.12.2)."""
    own, *others = grouped(planes, lambda plane: plane.study_uid)
    references = item(SourceImageSequence=[_image(*instance) for instance in instances(planes)]) + _by_series(own)
    studies = [item(StudyInstanceUID=study[0].study_uid) + _by_series(study) for study in others]
    return references + (item(StudiesContainingOtherReferencedInstancesSequence=studies) if studies else [])


def _by_series(planes: Sequence[Plane]) -> Item:
    return item(
        ReferencedSeriesSequence=[
            item(
                SeriesInstanceUID=series[0].series_uid,
                ReferencedInstanceSequence=[_image(plane) for plane, _ in instances(series)],
            )
            for series in grouped(planes, lambda plane: plane.series_uid)
        ]
    )


def _image(plane: Plane, frame_numbers: tuple[int, ...] = ()) -> Item:
    reference = item(ReferencedSOPClassUID=plane.sop_class_uid, ReferencedSOPInstanceUID=plane.uid)
    return reference + (item(ReferencedFrameNumber=frame_numbers) if frame_numbers else [])


def _code(code: Code) -> Item:
    return item(CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning)


def _decimals(values: Iterable[float]) -> tuple[str, ...]:
    return tuple(format_number_as_ds(float(value)) for value in values)
