"""The DICOM exports: `seg` writes the contours, and `sr` the measurements. Only these name the patient."""
