"""Write the `meshes` folder: closed surfaces as PLY, and the fitted heart and its wall as time series."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from cardiac_cine.cine import Array, Cine
from cardiac_cine.errors import CineError
from cardiac_cine.heart.fitted import FittedHeart
from cardiac_cine.labels.surfaces import Mesh
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.model.solid import Solid
from cardiac_cine.measuring.model.surfaces import closed_surfaces, meshes_of, surface_name
from cardiac_cine.measuring.model.wall import wall_of
from cardiac_cine.structures import VENTRICLES
from cardiac_cine.writing.tables import write_table
from cardiac_cine.writing.vtk_files import mesh_file, write_collection, write_sequence

_HEADER = """ply
format binary_little_endian 1.0
comment SPACE=LPS
element vertex {}
property float x
property float y
property float z
element face {}
property list uchar int vertex_indices
end_header
"""


def write_meshes(measurements: Measurements, folder: Path) -> None:
    """Write a file for each surface and frame; and all else that there is of the measurements' heart."""
    stack, heart = measurements.result.first, measurements.heart
    if not stack.is_stack and stack.view.is_long_axis:
        raise CineError("Surfaces need a short-axis stack.")
    folder.mkdir()
    for frame, meshes in enumerate(meshes_of(stack, heart)):
        for key, mesh in meshes.items():
            (folder / f"{surface_name(key)}_{frame:03d}.ply").write_bytes(_ply(mesh))
    if heart is None:
        return
    fields, in_ms = wall_of(heart, stack).fields, bool(stack.labels.times_ms)
    times = _write_series(folder, "heart", "vtp", _surface_files(heart, fields), stack.labels)
    write_sequence(folder / "heart.seq.mrb", times, in_ms=in_ms)
    if heart.support.wall_at_ed:
        _write_series(folder, "wall", "vtu", _wall_files(heart, fields), stack.labels)
    rows = [
        (str(one.view), one.slice, one.surface, frame, mm)
        for one in heart.distances
        for frame, mm in enumerate(one.mm.tolist())
        if not np.isnan(mm)
    ]
    write_table(folder / "distances.csv", ["view", "slice", "surface", "frame", "distance_mm"], rows)


def _ply(mesh: Mesh) -> bytes:
    faces = np.empty(len(mesh.triangles), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, mesh.triangles
    return _HEADER.format(len(mesh.points), len(faces)).encode() + mesh.points.astype("<f4").tobytes() + faces.tobytes()


def _write_series(
    folder: Path, stem: str, suffix: str, files: Iterator[tuple[int, bytes]], cine: Cine
) -> dict[str, float]:
    """Write each frame's file, and ParaView's list of them. Give each one's time in ms, or else its frame, by name."""
    times = {}
    for frame, content in files:
        (path := folder / f"{stem}_{frame:03d}.{suffix}").write_bytes(content)
        times[path.name] = cine.times_ms[frame] if cine.times_ms else frame
    write_collection(folder / f"{stem}.pvd", times)
    return times


def _surface_files(heart: FittedHeart, fields: Mapping[str, Array]) -> Iterator[tuple[int, bytes]]:
    """Give a file for each frame. Every surface has points of its own, in the order of its PLY file."""
    surfaces, values = closed_surfaces(heart), VENTRICLES.value_by_key
    for frame in np.flatnonzero(heart.support.frames).tolist():
        shown = {key: one for key, one in surfaces.items() if one.frames[frame]}
        vertices = np.concatenate([one.vertices for one in shown.values()])
        firsts = np.cumsum([0, *(len(one.vertices) for one in shown.values())])
        triangles = np.vstack([first + one.triangles for first, one in zip(firsts, shown.values(), strict=False)])
        cell_data = {
            "surface": np.concatenate([np.full(len(one.triangles), values[key]) for key, one in shown.items()]),
            "valve": np.concatenate([heart.topology.surfaces[surface_name(key)].is_cap for key in shown]),
        }
        point_data = {name: field[frame, vertices] for name, field in fields.items()}
        yield frame, mesh_file(heart.vertices[frame, vertices], triangles, point_data, cell_data)


def _wall_files(heart: FittedHeart, fields: Mapping[str, Array]) -> Iterator[tuple[int, bytes]]:
    solid = Solid.of(heart.topology)
    for frame in np.flatnonzero(closed_surfaces(heart)["myocardium"].frames).tolist():
        point_data = {name: field[frame, solid.inner] for name, field in fields.items()} | {"depth": solid.depths}
        yield frame, mesh_file(solid.points(heart.vertices[frame]), solid.tetrahedra, point_data)
