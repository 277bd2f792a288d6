"""What the fitted heart gives: its values against a known heart, and its files as VTK's own readers find them."""

import csv
import zipfile
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFeatureEdges
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkFiltersVerdict import vtkMeshQuality
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLUnstructuredGridReader

from cardiac_cine.cine import Cine, Geometry
from cardiac_cine.heart.topology import SURFACES, TURNS
from cardiac_cine.imaging.plane import cross, to_patient
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.model.surfaces import cut, outlines
from cardiac_cine.measuring.model.values import model_values
from cardiac_cine.measuring.tables import MODEL_TABLES, tables_of
from cardiac_cine.result import Choices, ExaminationResult, Segmentation
from cardiac_cine.structures import EPICARDIA
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.results import write_results
from support import known_model as known
from support.stray_contours import middle_slice, with_fault, with_shift

TIMES_MS = (0.0, 350.0)


def result_of(voxels=None, **details):
    labels, matrix = known.drawn()
    cine = Cine(labels if voxels is None else voxels, Geometry(matrix, details.pop("oriented", True)), **details)
    return ExaminationResult((Segmentation(cine),))


@cache
def fitted():
    return measure(result_of(times_ms=TIMES_MS), Choices(height_cm=180, weight_kg=80), heart=True)


def of_the_model(found):
    return {key: value for key, value in found.values.items() if key.startswith("model_")}


def read(path):
    reader = {".ply": vtkPLYReader, ".vtp": vtkXMLPolyDataReader, ".vtu": vtkXMLUnstructuredGridReader}[path.suffix]()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def points_and_triangles(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData()), vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)


def enclosed_ml(mesh):
    """Negative if the surface faces inwards. It must be watertight."""
    edges = vtkFeatureEdges()
    edges.SetInputData(mesh)
    edges.FeatureEdgesOff()
    edges.Update()
    assert edges.GetOutput().GetNumberOfCells() == 0
    points, triangles = points_and_triangles(mesh)
    return np.linalg.det(points[triangles].astype(float)).sum() / 6000


def fields_of(mesh):
    data = mesh.GetPointData()
    return {
        data.GetArrayName(number): vtk_to_numpy(data.GetArray(number)) for number in range(data.GetNumberOfArrays())
    }


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    write_results(folder := tmp_path_factory.mktemp("out"), fitted(), exports=Exports(meshes=True))
    return folder / "meshes"


def test_the_values_of_an_exact_mesh_however_it_turns():
    """The vertices are put on the known tissue, so all that is left is arithmetic. At ES the whole heart has turned."""
    heart, vertices = fitted().heart, fitted().heart.vertices.copy()
    middle = (known.LENGTH[0] + known.TIP[0] / 2) / known.LENGTH[0]
    down = np.r_[np.arcsin((np.arange(18) + 0.5) / 18 / middle), 1.36, 1.47, np.pi / 2][:, None]
    down[0] = 0
    way = 1 if heart.topology.segments[2] == 2 else -1  # a ring starts towards the anteroseptal segment, or away
    for phase in (0, 1):
        for layer, name in enumerate(SURFACES[:2]):
            surface = heart.topology.surfaces[name]
            vertices[phase, surface.cap_rings[1:]] = known.BASE[phase] * known.AXES[2]
            vertices[phase, surface.rings] = known.tissue(layer, phase, down, way * 2 * np.pi * TURNS) @ known.AXES
    vertices[1] = Rotation.from_rotvec([0.3, -0.2, 0.4]).apply(vertices[1])
    exact = replace(heart, vertices=vertices, support=replace(heart.support, descent=True))
    found = model_values(exact, fitted().result.first)
    assert set(found) == {*known.model_values(), *(f"model_shape_mode_{number:02d}" for number in range(1, 11))}
    for key, true in known.model_values().items():
        limit = {"abs": 0.2} if key.endswith("_mm") else {"rel": 0.015}
        limit = {"abs": 1} if "radial" in key else limit  # under 0.1 mm of thickening
        assert "_rv_" in key or found[key] == pytest.approx(true, **limit), key


def test_the_values_from_a_stack():
    found, true = of_the_model(fitted()), known.model_values()
    assert set(true) - set(found) == {"model_longitudinal_strain_percent"}  # no long-axis view shows the descent
    for key in set(true) & set(found) - {"model_rv_sv_ml", "model_rv_ef_percent"}:  # these add two errors
        # The slices are 8 mm apart, so either end is placed to about 2 mm: 4% of the LV, and more of the RV.
        limit = {"mm": {"abs": 1}, "percent": {"abs": 3, "rel": 0.15}}.get(key.rpartition("_")[2], {"rel": 0.1})
        assert found[key] == pytest.approx(true[key], **limit), key
    assert found["model_lv_mass_g_per_m2"] == pytest.approx(found["model_lv_mass_g"] / 2)
    assert found["model_shape_mode_02"] == fitted().heart.scores[1]
    assert not {"stray_contour", "breath_hold"} & {warning.code for warning in fitted().warnings}
    shown = sum(bool(cell.digits) for t in MODEL_TABLES for row in tables_of(fitted())[t].rows for cell in row.cells)
    assert shown == sum("aha" not in key for key in found)
    assert not of_the_model(measure(result_of()))


def test_the_surfaces_are_watertight_with_the_same_triangles(meshes):
    values = fitted().values
    for frame, phase in enumerate(("edv", "esv")):
        cavity, whole, right = (enclosed_ml(read(meshes / f"{name}_{frame:03d}.ply")) for name in SURFACES)
        assert (cavity, right) == pytest.approx([values[f"model_{one}_{phase}_ml"] for one in ("lv", "rv")], 1e-4)
        assert 1.05 * (whole - cavity) == pytest.approx(values["model_lv_mass_g"], 0.03)
    for name in SURFACES:
        first, second = (points_and_triangles(read(meshes / f"{name}_{frame:03d}.ply")) for frame in (0, 1))
        np.testing.assert_array_equal(first[1], second[1])
    points = points_and_triangles(read(meshes / "lv_endocardium_000.ply"))[0] @ known.AXES.T
    assert [points.min(0), points.max(0)] == pytest.approx(np.array([[-26, -26, 0], [26, 26, 80]]), abs=4)


def test_the_series_holds_those_surfaces_with_their_fields(meshes):
    listed = {
        one.get("file"): float(one.get("timestep")) for one in ElementTree.parse(meshes / "heart.pvd").iter("DataSet")
    }
    assert listed == {"heart_000.vtp": 0, "heart_001.vtp": 350}
    assert (
        zipfile.ZipFile(meshes / "heart.seq.mrb").read("sequence/heart_001.vtp")
        == (meshes / "heart_001.vtp").read_bytes()
    )
    at_ed, at_es = (read(meshes / name) for name in listed)
    assert at_es.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    parts = [points_and_triangles(read(meshes / f"{name}_001.ply")) for name in SURFACES]
    points, triangles = points_and_triangles(at_es)
    for value, (own, faces) in enumerate(parts, 1):
        np.testing.assert_array_equal(
            points[triangles[vtk_to_numpy(at_es.GetCellData().GetArray("surface")) == value]], own[faces]
        )
    before, after = fields_of(at_ed), fields_of(at_es)
    assert set(after) == {"aha_segment", "thickness_mm", "circumferential_strain_percent", "radial_strain_percent"}
    assert np.nanmax(np.abs(before["circumferential_strain_percent"])) < 1e-3
    for number, way in {7: [0, 1], 10: [0, -1], 14: [1, 0], 16: [-1, 0]}.items():
        place = (points[after["aha_segment"] == number].mean(0) @ known.AXES.T)[:2]
        assert place @ way > 0.95 * np.linalg.norm(place)
        true = known.model_values()[f"model_aha_{number:02d}_thickness_es_mm"]
        assert after["thickness_mm"][after["aha_segment"] == number].mean() == pytest.approx(true, abs=1)
    assert np.isnan(after["thickness_mm"][-len(parts[2][0]) :]).all()


@pytest.mark.parametrize("frame", [0, 1])
def test_the_wall_is_one_solid_of_sound_tetrahedra(meshes, frame):
    wall, quality, skin = read(meshes / f"wall_{frame:03d}.vtu"), vtkMeshQuality(), vtkGeometryFilter()
    quality.SetTetQualityMeasureToVolume()
    for step in (quality, skin):
        step.SetInputData(wall)
        step.Update()
    volumes = vtk_to_numpy(quality.GetOutput().GetCellData().GetArray("Quality"))
    cavity, whole = (enclosed_ml(read(meshes / f"{name}_{frame:03d}.ply")) for name in SURFACES[:2])
    assert volumes.min() > 0
    assert [volumes.sum() / 1000, enclosed_ml(skin.GetOutput())] == pytest.approx([whole - cavity] * 2, 0.005)
    inner = vtk_to_numpy(wall.GetPoints().GetData())[fields_of(wall)["depth"] == 0]
    np.testing.assert_array_equal(
        inner, points_and_triangles(read(meshes / f"{SURFACES[0]}_{frame:03d}.ply"))[0][: len(inner)]
    )


def test_a_cut_gives_each_loop_in_order():
    corners = np.array([1, 1j, -1, -1j, 0, 0])
    faces = np.array([face for side in range(4) for face in ([side, (side + 1) % 4, 4], [(side + 1) % 4, side, 5])])
    heights = np.array([0, 0, 0, 0, 1, -1]) - 0.25
    loops = list(cut(np.r_[corners, 5 + 2 * corners], np.r_[heights, heights], np.r_[faces, faces + 6]))
    assert [abs(cross(loop[:-1], loop[1:]).sum()) / 2 for loop in loops] == pytest.approx([1.125, 4.5])
    assert not list(cut(corners, heights + 2, faces))


def test_a_shifted_slice_is_reported_and_outlined_where_its_image_is():
    index = middle_slice(result_of().first)
    found = measure(with_shift(result_of(), index, 10, 0), heart=True)
    assert [(w.slice, w.code) for w in found.warnings if w.code in ("breath_hold", "stray_contour")] == [
        (index, "breath_hold")
    ]
    shifts = {one["slice"]: one["shift_mm"] for one in found.to_json()["breath_holds"]}
    assert np.subtract(shifts[index], shifts[index + 1]) == pytest.approx(-10 * known.AXES[1], abs=1.5)
    stack = found.result.first
    loops = [loop for frame, own, loop in outlines(found.heart, stack) if (frame, own) == (1, index)]
    assert len(loops) == 3
    places = to_patient(loops[0], index, stack.labels.geometry) @ known.AXES.T - [0, 10, 0]
    radius = known.CAVITY[1] * np.sqrt(1 - ((places[0, 2] - known.BASE[1]) / known.LENGTH[1]) ** 2)
    assert np.hypot(*places.T[:2]) == pytest.approx(radius, abs=1)


def test_a_stray_contour_is_named_and_its_distance_is_written(tmp_path):
    index = middle_slice(result_of().first)
    found = write_results(tmp_path, measure(with_fault(result_of(), "small cavity", [0])), exports=Exports(meshes=True))
    [warning] = [one for one in found.warnings if one.code == "stray_contour"]
    assert (warning.frame, warning.slice, "LV's endocardium" in warning.message) == (0, index, True)
    rows = csv.DictReader((tmp_path / "meshes" / "distances.csv").read_text().splitlines())
    worst = max((row for row in rows if int(row["slice"]) < 8), key=lambda row: float(row["distance_mm"]))
    assert list(worst.values())[:4] == ["short-axis", str(index), "lv_endocardium", "0"]


def test_a_real_long_axis_contour_is_stray_only_where_it_was_spoiled(real):
    def strays(result):
        return [(w.view, w.frame) for w in measure(result, heart=True).warnings if w.code == "stray_contour"]

    result = real.examinations()["siemens"]
    assert strays(result) == []
    *others, view = result.views
    voxels = view.labels.voxels.copy()
    image = voxels[18, 0]
    image[(image == 1) & (ndimage.distance_transform_edt(image == 1, view.labels.geometry.pixel_mm) <= 8)] = 2
    spoiled = replace(view, labels=replace(view.labels, voxels=voxels))
    assert strays(replace(result, views=(*others, spoiled))) == [(view.view, 18)]


def written(folder, result):
    found = write_results(folder, measure(result), exports=Exports(meshes=True))
    return of_the_model(found), {path.name for path in (folder / "meshes").glob("*_0*")}


def test_the_cavity_alone_gives_its_own_surface_and_values(tmp_path):
    values, files = written(tmp_path, result_of(np.uint8(known.drawn()[0] == 1)))
    assert files == {"lv_endocardium_000.ply", "lv_endocardium_001.ply", "heart_000.vtp", "heart_001.vtp"}
    assert set(values) == {key for key in known.model_values() if key.startswith("model_lv") and "mass" not in key}
    assert not fields_of(read(tmp_path / "meshes" / "heart_000.vtp"))


def test_one_frame_with_no_orientation_gives_no_motion_and_no_anterior(tmp_path):
    values, files = written(tmp_path, result_of(known.drawn()[0][:1], oriented=False))
    assert files == {*(f"{name}_000.ply" for name in SURFACES), "heart_000.vtp", "wall_000.vtu"}
    assert values["model_lv_volume_ml"] == pytest.approx(known.model_values()["model_lv_edv_ml"], 0.1)
    assert "model_mid_anterior_and_inferior_thickness_mm" in values
    assert not [key for key in values if any(word in key for word in ("aha", "strain", "_es", "_ef"))]


def test_a_stack_that_misses_the_apex_gives_surfaces_and_no_values(tmp_path):
    values, files = written(tmp_path, result_of(known.drawn()[0][:, :7]))
    mesh = read(tmp_path / "meshes" / "heart_000.vtp")
    levels, fields = points_and_triangles(mesh)[0] @ known.AXES[2], fields_of(mesh)
    assert (values, len(files), "aha_segment" in fields) == ({}, 10, False)
    # The stack ends at 48 mm, and the mid-wall decides for both borders.
    assert levels[np.isfinite(fields["thickness_mm"])].max() == pytest.approx(48, abs=known.WALL[0] / 2)
    assert levels.max() > 60


def test_an_outline_that_is_no_ventricle_keeps_a_surface_of_its_own(tmp_path):
    inside = np.uint8(known.drawn()[0] > 0)
    values, files = written(tmp_path, result_of(inside, label_set=EPICARDIA["heart"]))
    assert (values, files) == ({}, {"epicardium_000.ply", "epicardium_001.ply"})
    true = inside[1].sum() * known.PIXEL_MM**2 * known.SLICE_MM / 1000
    assert enclosed_ml(read(tmp_path / "meshes" / "epicardium_001.ply")) == pytest.approx(true, 0.03)
