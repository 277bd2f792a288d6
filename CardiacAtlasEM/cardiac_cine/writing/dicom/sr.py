"""Write the measurements as a DICOM Structured Report, by template TID 1500 of PS3.16.

Each quantity has a measurement group of its own, with its indexed twin. dcmqi reads a site and a method only from the
group, and Slicer's table gives each group a row under the first group's headings. So each row must name its own value.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pydicom
from highdicom import UID, sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from cardiac_cine import __version__
from cardiac_cine.errors import CineError
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.names import DECIMALS, name_and_unit
from cardiac_cine.reading.dicom.planes import Plane
from cardiac_cine.result import ExaminationResult
from cardiac_cine.writing.dicom.authorship import authorship
from cardiac_cine.writing.dicom.header import (
    PRODUCT,
    RESEARCH_ONLY,
    common_header,
    dataset_of,
    read_header,
    tolerating_sources,
)
from cardiac_cine.writing.dicom.quantities import (
    DCM,
    INDICES,
    LN,
    PRIVATE_SCHEME,
    SCT,
    UNITS,
    VIEWS,
    Quantity,
    quantities,
)
from cardiac_cine.writing.dicom.sources import SourcedView, instances, sourced_views

_SERIES_NUMBER = 99000
"""After those of the SEG files."""
_DEVICE_UID = "2.25.8848115789877834317687568475224343712"
"""Stands for this program as the observer, wherever it runs."""
_INDEXED = "_per_m2"
_CYCLE_POINT = Code(SCT.CardiovascularCyclePoint.value, "SCT", "Cardiac Cycle Point")
_QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_CONTAINS, _MODIFIES = sr.RelationshipTypeValues.CONTAINS, sr.RelationshipTypeValues.HAS_CONCEPT_MOD


class _Document(sr.ComprehensiveSR):
    """highdicom's own way of copying the patient and the study fails on an image of a vendor's private class."""

    def copy_patient_and_study_information(self, dataset: pydicom.Dataset) -> None:
        self.update(common_header(dataset))


def write_dicom_sr(measurements: Measurements, path: Path) -> None:
    """Write one Comprehensive SR, in the study of the first view, with every view's images as its evidence."""
    views = sourced_views(measurements.result)
    with tolerating_sources():
        document = _Document(
            _evidence(views),
            _report(measurements, views)[0],
            series_instance_uid=UID(),
            series_number=_SERIES_NUMBER,
            sop_instance_uid=UID(),
            instance_number=1,
            is_complete=True,
            series_description=f"{PRODUCT} measurements {RESEARCH_ONLY}",
            coding_schemes=[CodingSchemeIdentificationItem(PRIVATE_SCHEME, name=f"{PRODUCT} terms")],
        )
        document.save_as(path, enforce_file_format=True)


def _evidence(views: Sequence[SourcedView]) -> list[pydicom.Dataset]:
    """Identify each source file. highdicom takes the patient and the study from the first."""
    planes = [views[0].leading_plane, *(plane for view in views for row in view.source.planes for plane in row)]
    evidence = [
        dataset_of(
            SOPClassUID=plane.sop_class_uid,
            SOPInstanceUID=plane.uid,
            StudyInstanceUID=plane.study_uid,
            SeriesInstanceUID=plane.series_uid,
        )
        for plane, _ in instances(planes)
    ]
    evidence[0].update(common_header(read_header(planes[0])))
    return evidence


def _report(measurements: Measurements, views: Sequence[SourcedView]) -> sr.MeasurementReport:
    sources, groups = {view.result.view: view.source for view in views}, []
    for key, quantity in quantities(measurements).items():
        planes = [plane for view, frame in quantity.frames if view in sources for plane in sources[view].planes[frame]]
        groups.append(_group(key, quantity, measurements.values, planes if all(map(_can_cite, planes)) else []))
    if not groups:
        raise CineError("The labels give no value that it could hold.")
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, PRODUCT, PRODUCT, PRODUCT)
    context = sr.ObservationContext(observer_device_context=sr.ObserverContext(DCM.Device, device))
    report = sr.MeasurementReport(context, SCT.CardiacMRI, groups)
    content = report[0].ContentSequence
    for place, entry in enumerate(sr.AlgorithmIdentification(PRODUCT, __version__, _parameters(measurements.result))):
        content[-1].ContentSequence.insert(place, entry)
    content.append(_comments(measurements))
    return report


def _can_cite(plane: Plane) -> bool:
    """Tell whether a group may name an image. DCMTK refuses a whole report in which one names an irregular image."""
    return pydicom.uid.UID(plane.uid).is_valid and not pydicom.uid.UID(plane.sop_class_uid).is_private


def _parameters(result: ExaminationResult) -> list[str]:
    """Say what a reader must know to compare these numbers with others."""
    provenance = result.first.provenance
    return [
        authorship(provenance, edited=result.edited).words,
        *([f"Papillary muscles count as {provenance.papillary}."] if provenance.papillary else []),
    ]


def _comments(measurements: Measurements) -> sr.ContainerContentItem:
    """Give the result's warnings, which must travel with its numbers."""
    texts = ["For research only, and not for diagnosis.", *(f"Warning: {one}" for one in measurements.warnings)]
    comments = sr.ContainerContentItem(_QUALITATIVE_EVALUATIONS, relationship_type=_CONTAINS)
    comments.ContentSequence = sr.ContentSequence([sr.TextContentItem(DCM.Comment, text, _CONTAINS) for text in texts])
    return comments


def _group(
    key: str, quantity: Quantity, values: Mapping[str, float], planes: Sequence[Plane]
) -> sr.MeasurementsAndQualitativeEvaluations:
    name, unit = name_and_unit(key)
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(UID(), f"{name} ({unit})"),
        method=quantity.method,
        finding_sites=[sr.FindingSite(quantity.site)] if quantity.site else None,
        measurements=[_measurement(one, quantity, values[one]) for one in (key, key + _INDEXED) if one in values],
        source_images=[
            sr.SourceImageForMeasurementGroup(plane.sop_class_uid, plane.uid, list(numbers) or None)
            for plane, numbers in instances(planes)
        ],
    )
    for entry in group[0].ContentSequence:
        if entry.name == SCT.MeasurementMethod:  # highdicom 0.27 writes CONTAINS, against TID 1501
            entry.RelationshipType = _MODIFIES.value
    return group


def _measurement(key: str, quantity: Quantity, value: float) -> sr.Measurement:
    is_indexed = key.endswith(_INDEXED)
    concept = INDICES.get(quantity.concept, quantity.concept) if is_indexed else quantity.concept
    measurement = sr.Measurement(concept, round(float(value), DECIMALS), UNITS[name_and_unit(key)[1]])
    modifiers = {
        _CYCLE_POINT: quantity.phase,
        DCM.ImageView: VIEWS.get(quantity.view),
        DCM.Index: LN.BSA if is_indexed else None,
        DCM.Derivation: quantity.derivation,
        DCM.PapillaryMuscleIncludedExcluded: quantity.papillary_muscle,
    }
    if entries := [sr.CodeContentItem(name, code, _MODIFIES) for name, code in modifiers.items() if code is not None]:
        measurement[0].ContentSequence = sr.ContentSequence(entries)
    return measurement
