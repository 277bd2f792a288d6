"""Write VTK's XML files without VTK, and join them into time series for ParaView and for Slicer. Space is LPS."""

import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array

_TYPES = {"f": ("Float32", "<f4"), "i": ("Int32", "<i4"), "u": ("UInt8", "u1"), "b": ("UInt8", "u1")}
"""VTK's name and NumPy's for each kind of value."""
_TETRAHEDRON = 10
_QUICK_COMPRESSION = 1
_SPACE = '<FieldData><Array type="String" Name="SPACE" NumberOfTuples="1" format="ascii">76 80 83 0</Array></FieldData>'
"""The letters LPS, which Slicer looks for."""


def mesh_file(
    points: Array, cells: Array, point_data: Mapping[str, Array], cell_data: Mapping[str, Array] | None = None
) -> bytes:
    """Give a `.vtp` file of (cell, 3) triangles, or a `.vtu` file of (cell, 4) tetrahedra, on (point, 3) points."""
    count, corners = cells.shape
    joins = {"connectivity": cells.ravel(), "offsets": corners * np.arange(1, count + 1)}
    if corners == 3:
        kind, section, counted = "PolyData", "Polys", "NumberOfPolys"
    else:
        kind, section, counted = "UnstructuredGrid", "Cells", "NumberOfCells"
        joins["types"] = np.full(count, _TETRAHEDRON, np.uint8)
    sections = {"PointData": point_data, "CellData": cell_data or {}, "Points": {"Points": points}, section: joins}
    lines, blocks = [], list[bytes]()
    for tag, arrays in sections.items():
        lines.append(f"<{tag}>")
        for name, values in arrays.items():
            title, dtype = _TYPES[values.dtype.kind]
            lines.append(
                f'<DataArray type="{title}" Name="{name}" NumberOfComponents="{values[0].size}" format="appended" '
                f'offset="{sum(map(len, blocks))}"/>'
            )
            blocks.append(_compressed(values.astype(dtype).tobytes()))
        lines.append(f"</{tag}>")
    head = [
        f'<VTKFile type="{kind}" version="1.0" byte_order="LittleEndian" compressor="vtkZLibDataCompressor">',
        f'<{kind}>{_SPACE}\n<Piece NumberOfPoints="{len(points)}" {counted}="{count}">',
        *lines,
        f'</Piece></{kind}>\n<AppendedData encoding="raw">_',
    ]
    return b"".join(["\n".join(head).encode(), *blocks, b"\n</AppendedData></VTKFile>\n"])


@lru_cache(maxsize=32)
def _compressed(content: bytes) -> bytes:
    """Give an array as one block, after its sizes. Those that all frames share are compressed once."""
    block = zlib.compress(content, _QUICK_COMPRESSION)
    return np.array([1, len(content), 0, len(block)], "<u4").tobytes() + block


def write_collection(path: Path, times: Mapping[str, float]) -> None:
    """Write ParaView's `.pvd` list of the files beside it, from the time of each by its name."""
    rows = "".join(f'<DataSet timestep="{time}" file="{name}"/>\n' for name, time in times.items())
    path.write_text(f'<VTKFile type="Collection" version="0.1"><Collection>\n{rows}</Collection></VTKFile>\n')


def write_sequence(path: Path, times: Mapping[str, float], *, in_ms: bool) -> None:
    """Write Slicer's `.seq.mrb` bundle, with a copy of each of those files. It is a zip of them and of a scene."""
    nodes = [
        f'<ModelStorage id="vtkMRMLModelStorageNode{number}" fileName="{name}" coordinateSystem="LPS"/>\n'
        f'<Model id="vtkMRMLModelNode{number}" name="{Path(name).stem}" '
        f'references="storage:vtkMRMLModelStorageNode{number};"/>\n'
        for number, name in enumerate(times, 1)
    ]
    index = 'indexName="time" indexUnit="ms"' if in_ms else 'indexName="frame" indexUnit=""'
    values = ";".join(f"vtkMRMLModelNode{number}:{time}" for number, time in enumerate(times.values(), 1))
    scene = (
        f'<MRML version="Slicer4.4.0">\n{"".join(nodes)}<Sequence id="vtkMRMLSequenceNodeSequenceIndex" '
        f'singletonTag="SequenceIndex" {index} indexType="numeric" indexValues="{values}"/>\n</MRML>\n'
    )
    with zipfile.ZipFile(path, "w") as bundle:  # a plain ZipInfo has no date, so the same heart gives the same bytes
        bundle.writestr(zipfile.ZipInfo("sequence/sequence.mrml"), scene)
        for name in times:
            bundle.writestr(zipfile.ZipInfo(f"sequence/{name}"), path.with_name(name).read_bytes())
