"""Read DICOM: files, to planes by their headers, to stacks, to the voxels of the chosen one."""

from cardiac_cine.reading.dicom.assemble import check, load
from cardiac_cine.reading.dicom.survey import scan

__all__ = ["check", "load", "scan"]
