"""The layout of a NIfTI-1 header, for the reader and the writer.

Slicer bundles no NIfTI library but ITK's, which fills a truncated file with zeros and rejects slightly skewed axes.
"""

import numpy as np

_FIELDS = {
    "sizeof_hdr": (0, "i4"),
    "dim": (40, "8i2"),
    "datatype": (70, "i2"),
    "bitpix": (72, "i2"),
    "pixdim": (76, "8f4"),
    "vox_offset": (108, "f4"),
    "scl_slope": (112, "f4"),
    "scl_inter": (116, "f4"),
    "xyzt_units": (123, "u1"),
    "toffset": (136, "f4"),
    "descrip": (148, "S80"),
    "qform_code": (252, "i2"),
    "sform_code": (254, "i2"),
    "quatern": (256, "3f4"),
    "qoffset": (268, "3f4"),
    "srow": (280, "(3,4)f4"),
    "intent_name": (328, "S16"),
    "magic": (344, "S4"),
}
HEADER = np.dtype(
    {
        "names": list(_FIELDS),
        "offsets": [offset for offset, _ in _FIELDS.values()],
        "formats": [kind for _, kind in _FIELDS.values()],
        "itemsize": 348,
    }
).newbyteorder("<")

VOXEL_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
COLOUR_TYPES = (128, 2304)
MILLIMETRES, MILLISECONDS = 2, 16
SPACE_UNITS_MM = {1: 1000.0, 3: 0.001}
TIME_UNITS = {8: "s", MILLISECONDS: "ms", 24: "us"}
