"""The Logics on the real MRML scene."""

import json
import re
from contextlib import chdir
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

import host
from cardiac_cine.cine import LPS_TO_RAS
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.reading import read_cine, read_labels
from support import dicom
from support.cines import assert_same
from support.processes import ROOT

host.start()

from cardiac_cine.scene import images, nodes, segments  # noqa: E402
from cardiac_cine.scene.result import Result  # noqa: E402
from cardiac_cine.structures import VENTRICLES  # noqa: E402
from CardiacAtlasEM import CardiacAtlasEMLogic  # noqa: E402
from EpicardialLevelSet import EpicardialLevelSetLogic  # noqa: E402
from support.scene import node_ids, save_and_reopen  # noqa: E402

pytestmark = pytest.mark.usefixtures("desk")


def bare_sequence(volumes, values, name="", unit=""):
    sequence = nodes.add_node("vtkMRMLSequenceNode", "Imported")
    sequence.SetIndexName(name)
    sequence.SetIndexUnit(unit)
    for volume, value in zip(volumes, values, strict=True):
        sequence.SetDataNodeAtValue(volume, str(value))
    return sequence


def single_slices(cine):
    shift = np.outer(cine.geometry.ijk_to_lps[:, 2], [0, 0, 0, 1])
    for index in range(cine.voxels.shape[1]):
        geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps + index * shift)
        yield images.volume_nodes(replace(cine, voxels=cine.voxels[:, index, None], geometry=geometry))


def test_a_result_plays_with_its_cine_under_its_transform_and_is_coded(sample):
    from atlas_em.pipeline import segment

    logic = CardiacAtlasEMLogic()
    cine, transform = logic.loadSample(), nodes.add_node("vtkMRMLLinearTransformNode", "Moved")
    transform.SetMatrixTransformToParent(
        nodes.vtk_matrix(np.array([[0, -1, 0, 5], [1, 0, 0, 9], [0, 0, 1, 0], [0, 0, 0, 1.0]]))
    )
    nodes.proxy_of(cine).SetAndObserveTransformNodeID(transform.GetID())
    sequence = logic.segment(cine)
    assert nodes.browser_of(sequence) is nodes.browser_of(cine)
    assert [sequence.GetNthIndexValue(n) for n in range(20)] == [cine.GetNthIndexValue(n) for n in range(20)]
    proxy = nodes.proxy_of(sequence)
    assert proxy.GetParentTransformNode() is transform
    nodes.browser_of(cine).SetSelectedItemNumber(7)
    expected = segment(sample[0]).labels.voxels[7]
    terms = slicer.modules.terminologies.logic()
    for structure in VENTRICLES:
        mask = slicer.util.arrayFromSegmentBinaryLabelmap(proxy, structure.key, nodes.proxy_of(cine))
        assert dice(mask > 0, expected == structure.value) > 0.999
        found, entry = proxy.GetSegmentation().GetSegment(structure.key), slicer.vtkSlicerTerminologyEntry()
        assert terms.DeserializeTerminologyEntry(found.GetTerminology(), entry)
        assert (found.GetName(), entry.GetTypeObject().GetCodeValue()) == (structure.name, structure.code)
    volume = logic.measure(sequence).values["lv_edv_ml"]
    transform.SetMatrixTransformToParent(nodes.vtk_matrix(np.diag([1.1, 1.1, 1.1, 1])))
    assert logic.measure(sequence).values["lv_edv_ml"] == pytest.approx(volume * 1.1**3)


def test_multivolume_importer_times_count_only_if_measured(sample):
    clean = dicom.small(sample[0])
    sequence = bare_sequence(images.volume_nodes(clean), range(10))
    sequence.SetAttribute("MultiVolume.FrameLabels", ",".join(map(str, clean.times_ms)))
    sequence.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagUnits", "ms")
    for tag, times in (("TriggerTime", clean.times_ms), ("Time", None)):
        sequence.SetAttribute("MultiVolume.FrameIdentifyingDICOMTagName", tag)
        assert_same(cine := images.cine_of(sequence), clean)
        assert cine.times_ms == times
    assert images.cine_of(bare_sequence(images.volume_nodes(clean), range(10), "time", "s")).times_ms is None


def test_image_sequence_importer_slices_are_regrouped(sample):
    volumes = [volume for run in list(single_slices(sample[0]))[::-1] for volume in run]
    for volume, time in zip(volumes, sample[0].times_ms * 11, strict=True):
        volume.SetAttribute("DICOM.triggerTime", str(time))
    sequence = bare_sequence(volumes, range(220), "instance number")
    assert_same(cine := images.cine_of(sequence), sample[0])
    assert cine.times_ms == sample[0].times_ms
    assert CardiacAtlasEMLogic().segment(sequence).GetNumberOfDataNodes() == 20


def test_a_multi_volume_and_a_plain_volume_with_its_slices_along_another_axis(sample):
    class MultiVolume(slicer.vtkMRMLScalarVolumeNode):
        """The wheel lacks the class: a scalar volume with a component for each frame."""

        def IsA(self, name):
            return name == "vtkMRMLMultiVolumeNode" or super().IsA(name)

    clean, multi = dicom.small(sample[0]), slicer.mrmlScene.AddNode(MultiVolume())
    multi.SetIJKToRASMatrix(nodes.vtk_matrix(LPS_TO_RAS @ clean.geometry.ijk_to_lps))
    image = vtk.vtkImageData()
    image.SetDimensions(clean.voxels.shape[:0:-1])
    image.AllocateScalars(vtk.VTK_FLOAT, 10)
    images.voxels_of(image)[:] = np.moveaxis(clean.voxels, 0, -1)
    multi.SetAndObserveImageData(image)
    assert_same(images.cine_of(multi), clean)

    plain = nodes.add_node("vtkMRMLScalarVolumeNode", "Plain")
    plain.SetIJKToRASMatrix(nodes.vtk_matrix(LPS_TO_RAS @ sample[0].geometry.ijk_to_lps[:, [2, 0, 1, 3]]))
    slicer.util.updateVolumeFromArray(plain, np.moveaxis(sample[0].voxels[0], 0, -1).astype(float))
    proxy = nodes.proxy_of(CardiacAtlasEMLogic().segment(plain))
    assert (
        dice(
            slicer.util.arrayFromSegmentBinaryLabelmap(proxy, "lv", plain) > 0,
            np.moveaxis(sample[1].voxels[0] == 1, 0, -1),
        )
        > 0.9
    )
    plain.SetAndObserveImageData(image)
    with pytest.raises(CineError, match="colour"):
        images.cine_of(plain)


def test_refusals_leave_the_scene_as_it_was(sample):
    clean = dicom.small(sample[0])
    through_slices = bare_sequence([run[0] for run in single_slices(clean)], range(5))
    mixed = bare_sequence([images.volume_nodes(c)[0] for c in (clean, sample[0])], range(2))
    blank = bare_sequence(images.volume_nodes(replace(clean, voxels=clean.voxels * 0)), range(10))
    before = node_ids()
    for logic in (CardiacAtlasEMLogic(), EpicardialLevelSetLogic()):
        for node, cause in (
            (through_slices, "through slices"),
            (mixed, "Frame 1 differs"),
            (blank, "No heart"),
            (None, "No cine"),
        ):
            with pytest.raises(CineError, match=cause):
                logic.segment(node)
    assert node_ids() == before


def test_a_sequence_that_slicer_saved_reads_back(sample, tmp_path):
    clean = dicom.small(sample[0])
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "cine.seq.nrrd"))
    assert storage.WriteData(images.add_cine(clean, "Cine"))
    assert_same(cine := read_cine(tmp_path / "cine.seq.nrrd"), clean)
    assert cine.times_ms == clean.times_ms


def test_another_tools_segmentation_sequence_is_measured_and_exported(sample, tmp_path):
    cine, truth = sample
    foreign = [
        replace(structure, key=f"Segment_{number}") for number, structure in enumerate(VENTRICLES.structures[::-1])
    ]
    frames = [segments.new_frame(frame, cine.geometry, foreign) for frame in truth.voxels]
    sequence = nodes.add_alongside(images.add_cine(cine, "Cine"), "Theirs", frames)
    CardiacAtlasEMLogic().export(sequence, tmp_path)
    assert_same(read_labels(tmp_path / "labels.nii.gz"), truth)
    assert json.loads((tmp_path / "measurements.json").read_text())["es_frame"] == 7


@pytest.mark.parametrize("is_reopened", [False, True])
def test_exported_labels_overlay_an_input_with_acdcs_header(sample, tmp_path, is_reopened):
    cine, truth = sample
    source, written = tmp_path / "in.nii.gz", tmp_path / "out" / "labels.nii.gz"
    image = nibabel.Nifti1Image(cine.voxels[[0, 7]].T, LPS_TO_RAS)
    image.header["pixdim"][1:4] = [*cine.geometry.pixel_mm[::-1], cine.geometry.slice_mm]
    image.to_filename(source)
    study = CardiacAtlasEMLogic().loadStudy(source)
    geometry = images.cine_of(study).geometry
    frames = [segments.new_frame(frame, geometry, VENTRICLES.structures) for frame in truth.voxels[[0, 7]]]
    name = nodes.add_alongside(study, "Labels", frames).GetName()
    if is_reopened:
        save_and_reopen(tmp_path / "scene.mrb")
    (labels,) = (node for node in nodes.nodes_of("vtkMRMLSequenceNode") if node.GetName() == name)
    CardiacAtlasEMLogic().export(labels, written.parent)
    np.testing.assert_array_equal(nibabel.load(written).dataobj, truth.voxels[[0, 7]].T)
    np.testing.assert_allclose(nibabel.load(written).affine, LPS_TO_RAS)
    points = [sitk.ReadImage(path).TransformIndexToPhysicalPoint((58, 79, 4, 0))[:3] for path in (source, written)]
    np.testing.assert_allclose(*points, atol=1e-3)


def test_the_dicom_plugin_offers_a_stack_in_two_parts_once(sample, tmp_path):
    cine = replace(sample[0], voxels=sample[0].voxels[::3, :6, 40:120, 50:130], times_ms=sample[0].times_ms[::3])
    parts = [replace(dicom.slice_of(cine, start), voxels=cine.voxels[:, start : start + 3]) for start in (0, 3)]
    series = [dicom.images(parts[0], 1), dicom.images(parts[1], 2, SequenceName="*fl2d1")]
    lists = [list(map(str, dicom.save(run, tmp_path / str(n)).iterdir())) for n, run in enumerate(series)]
    plugin = slicer.modules.dicomPlugins["CardiacCineDICOMPlugin"]()
    [sequence] = set(map(plugin.load, plugin.examineForImport(lists)))
    assert_same(images.cine_of(sequence), cine)


def test_the_dicom_plugin_offers_one_sequence_for_a_series_per_slice(sample, tmp_path):
    clean = dicom.small(sample[0])
    datasets = dicom.series_per_slice(dicom.images(clean), [3, 1, 5, 2, 4])
    lists = [list(map(str, dicom.save(run, tmp_path / str(n)).iterdir())) for n, run in enumerate(datasets.T)]
    plugin = slicer.modules.dicomPlugins["CardiacCineDICOMPlugin"]()
    loadables = plugin.examineForImport(lists)
    assert all(loadable.files[0] in files for loadable, files in zip(loadables, lists, strict=True))
    assert {(len(one.files), one.selected, one.confidence > 1.05) for one in loadables} == {(50, True, True)}
    [sequence] = set(map(plugin.load, loadables))
    assert_same(images.cine_of(sequence), clean)
    assert sequence.GetName() in {f"{one.SeriesNumber}: {one.SeriesDescription}" for one in datasets.flat}
    broken = plugin.examineForImport(lists[:1] + lists[2:])[0]
    assert "slice is missing" in broken.warning
    assert not broken.selected


def test_level_set_maps_and_a_drawing_on_the_frame_on_show(sample):
    logic, truth = EpicardialLevelSetLogic(), inside_epicardium(sample[1].voxels)
    cine = images.add_cine(sample[0], "Cine")
    maps = logic.maps(cine, "bands")
    assert list(maps) == ["AR coefficient a1", "AR coefficient a2", "Log-likelihood ratio"]
    ratio = images.cine_of(maps["Log-likelihood ratio"]).voxels
    assert ratio[sample[1].voxels == 2].mean() > 0 > ratio[sample[1].voxels == 3].mean()
    nodes.browser_of(cine).SetSelectedItemNumber(4)
    one = truth[4] * (np.arange(11) == 5)[:, None, None]
    drawing = slicer.mrmlScene.AddNode(segments.new_frame(one, sample[0].geometry, VENTRICLES.structures[:1]))
    labels = Result(logic.follow(cine, drawing)).labels()
    np.testing.assert_array_equal(labels[4], one)
    assert dice(labels[:, 5] > 0, truth[:, 5]) > 0.96


def test_the_samples_button_in_sample_data(desk):
    [source] = desk.samples
    source.load(source)
    assert (ROOT / source.thumbnail).is_file()
    assert slicer.util.getNode("Synthetic cine*")


@pytest.mark.parametrize("page", ["console.md"])
def test_the_console_examples_run(page, tmp_path):
    names = {"slicer": slicer}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL):
        with chdir(tmp_path):
            exec(example, names)
    assert 40 < names["measurements"].values["lv_ef_percent"] < 70
    assert (tmp_path / "results" / "report.html").is_file()
