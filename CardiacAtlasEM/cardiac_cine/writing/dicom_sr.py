"""Write the measurements as a DICOM Structured Report."""

from pathlib import Path

from cardiac_cine.cine import Segmentation
from cardiac_cine.measuring import Measurements


def write_dicom_sr(segmentation: Segmentation, measurements: Measurements, path: Path) -> None:
    """Write a TID 1500 report."""
    raise NotImplementedError
