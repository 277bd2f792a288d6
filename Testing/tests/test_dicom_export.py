"""DICOM SEG and SR say what is true, and programs that share no code with ours accept them and read them back."""

import json
import os
import shutil
import subprocess
import sysconfig
from dataclasses import replace

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import generate_uid

from atlas_em.command import main
from cardiac_cine.cine import CHAMBERS, View
from cardiac_cine.errors import CineError, QualityWarning
from cardiac_cine.measuring import measure
from cardiac_cine.reading import read_cine
from cardiac_cine.result import Choices, ExaminationResult, Provenance, Segmentation
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import DRAWINGS, EPICARDIA, LV, MYOCARDIUM, RV, VENTRICLES
from cardiac_cine.writing.dicom.seg import write_dicom_seg
from cardiac_cine.writing.dicom.sr import write_dicom_sr
from cardiac_cine.writing.exports import Exports
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.record import Record
from cardiac_cine.writing.results import write_results
from support import dicom
from support.dicom import slice_of, with_other_field

BOTH = Exports(dicom_seg=True, dicom_sr=True)
LEARNED = Provenance("learned", {"papillary": "cavity"})
LEVEL_SET = Provenance("learned", region="lv", start="automatic")
PACKAGES = {"dciodvfy": "dicom3tools", "dsrdump": "dcmtk", "dcmdump": "dcmtk"}
LEFT_VENTRICLE, RIGHT_VENTRICLE, LEFT_ATRIUM, RIGHT_ATRIUM = "87878005", "53085002", "82471001", "73829009"
HEART, WALL, LV_WALL = "80891009", "74281007", "49848007"
END_DIASTOLE, END_SYSTOLE = "416190007", "416430001"


def run(program, *arguments):
    """Give the lines that a checker prints. dcmqi's programs lie beside Python, which may not be on the PATH."""
    found = shutil.which(program, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    if not found:
        pytest.skip(f"needs {program}: install {PACKAGES.get(program, 'dcmqi')}")
    done = subprocess.run([found, *map(str, arguments)], capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0 or (program, done.returncode) == ("dciodvfy", 1), done.stderr
    return (done.stdout + done.stderr).splitlines()


def faults(path):
    """Give the errors that dciodvfy and dcmtk find in a file."""
    is_report = path.name == "measurements.dcm"
    lines = run("dciodvfy", path)
    assert ("ComprehensiveSR" if is_report else "Segmentation") in lines
    lines += run("dsrdump" if is_report else "dcmdump", path)
    return [line for line in lines if line.startswith(("Error", "E:", "F:", "W:")) and "VR checker" not in line]


def assert_valid(folder):
    assert faults(min((folder / "dicom-seg").iterdir())) + faults(folder / "measurements.dcm") == []


def read_by_dcmqi(path, grid, folder):
    """Give a SEG's segment numbers on a cine's (slice, row, column) grid, as Slicer's importer gets them."""
    folder.mkdir()
    run("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", folder, "--mergeSegments")
    [volume] = map(sitk.ReadImage, folder.glob("*.nrrd"))
    numbers = sitk.GetArrayFromImage(volume)
    to_lps = np.c_[np.reshape(volume.GetDirection(), (3, 3)) * volume.GetSpacing(), volume.GetOrigin()]
    indices = np.nonzero(numbers)
    positions = to_lps @ [*indices[::-1], np.ones(len(indices[0]))]
    places = (np.linalg.inv(grid.geometry.ijk_to_lps) @ [*positions, np.ones(len(indices[0]))])[2::-1]
    np.testing.assert_allclose(places, places.round(), atol=0.02)
    found = np.zeros(grid.voxels.shape[1:], np.uint8)
    found[*places.round().astype(int)] = numbers[indices]
    return found


def groups_by_dcmqi(folder):
    """Give the SR's measurement groups, by their names."""
    run("tid1500reader", "--inputDICOM", folder / "measurements.dcm", "--outputMetadata", folder / "read.json")
    report = json.loads((folder / "read.json").read_text(encoding="utf-8"))
    assert report["observerContext"]["ObserverType"] == "DEVICE"
    return {group["TrackingIdentifier"]: group for group in report["Measurements"]}


def sr_items(folder, value_type):
    report = highdicom.sr.srread(folder / "measurements.dcm")
    return highdicom.sr.utils.find_content_items(report, value_type=value_type, recursive=True)


def seg_in(folder, frame=0):
    return pydicom.dcmread(folder / "dicom-seg" / f"frame_{frame:03d}.dcm")


def types_of(seg):
    return [segment.SegmentedPropertyTypeCodeSequence[0].CodeValue for segment in seg.SegmentSequence]


def export(segmentation, folder, measurements=None):
    found = write_results(folder, measurements or measure(segmentation), exports=BOTH)
    assert [warning for warning in found.warnings if warning.code == "export"] == []
    return folder


def result_on(datasets, labels, folder, provenance=LEARNED, label_set=VENTRICLES):
    """Save images, read them, and give them these labels."""
    cine = read_cine(dicom.save(datasets, folder))
    return Segmentation(cine.labelled(labels, label_set), provenance=provenance, image=cine)


@pytest.fixture(scope="module")
def pair(sample):
    """ED and ES of the image and of its labels. The pixels are not square, and a slice is no whole number of bytes."""
    geometry = replace(sample[0].geometry, ijk_to_lps=sample[0].geometry.ijk_to_lps @ np.diag([3, 2, 1, 1]))
    parts = [
        replace(part, voxels=part.voxels[[0, 7], :, :122:2, :123:3], geometry=geometry, times_ms=(0, 315))
        for part in sample
    ]
    assert np.prod(parts[0].voxels.shape[2:]) % 8
    return parts


@pytest.fixture(scope="module")
def stack(pair, tmp_path_factory):
    """A result on classic images, and their folder."""
    folder = tmp_path_factory.mktemp("stack")
    return result_on(dicom.images(pair[0]), pair[1].voxels, folder), folder


@pytest.fixture(scope="module")
def examination(sample, tmp_path_factory):
    """The four views of a beat, each a multi-frame file, and the folder of their exports."""
    folder, views = tmp_path_factory.mktemp("examination"), []
    truths = {View.SHORT_AXIS: sample} | {view: synthetic_long_axis(view) for view in CHAMBERS}
    for number, (view, (cine, truth)) in enumerate(truths.items(), 1):
        files = [dicom.enhanced(dicom.images(cine, number))]
        one = result_on(files, truth.voxels, folder / view, label_set=CHAMBERS.get(view, VENTRICLES))
        views.append(replace(one, labels=replace(one.labels, view=view)))
    result = ExaminationResult(
        (replace(views[0], warnings=(QualityWarning("poor_fit", "The fit is poor."),)), *views[1:])
    )
    measurements = measure(result, Choices(height_cm=180, weight_kg=75))
    measurements.values |= {"gcs_percent": -21.5, "grs_percent": 44.25, "gls_percent": -18.75}
    return result, export(result, folder / "out", measurements)


@pytest.mark.parametrize("packaging", ["one series", "series per slice", "enhanced"])
def test_seg_holds_the_labels_and_names_their_sources(pair, command, tmp_path, packaging):
    cine, truth = pair
    datasets, out = dicom.images(cine, PatientBirthDate=""), tmp_path / "out"
    if packaging == "series per slice":
        dicom.series_per_slice(datasets, range(11, 0, -1))
        datasets[0, 4].ImageOrientationPatient = dicom.numbers(np.add(datasets[0, 4].ImageOrientationPatient, 1e-5))
    dicom.save([dicom.enhanced(datasets)] if packaging == "enhanced" else datasets, tmp_path / "in")
    write_nifti(replace(truth, times_ms=None), labels_file := tmp_path / "truth.nii.gz")
    assert (
        command(main, "measure", labels_file, "--image", tmp_path / "in", "-o", out, "--dicom-seg", "--dicom-sr")[0]
        == 0
    )
    for frame in range(2):
        seg = highdicom.seg.segread(out / "dicom-seg" / f"frame_{frame:03d}.dcm")
        assert (seg.PatientName, seg.StudyInstanceUID) == (dicom.PATIENT, dicom.STUDY)
        assert types_of(seg) == [LEFT_VENTRICLE, WALL, RIGHT_VENTRICLE]
        series = [one.SeriesInstanceUID for one in seg.ReferencedSeriesSequence]
        assert set(series) == {image.SeriesInstanceUID for image in datasets[frame]}
        assert series[0] == datasets[frame, np.count_nonzero(truth.voxels, (0, 2, 3)).argmax()].SeriesInstanceUID
        labels = np.zeros_like(truth.voxels[frame])
        for groups, mask in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
            position = [*groups.PlanePositionSequence[0].ImagePositionPatient, 1]
            index = round(np.linalg.solve(cine.geometry.ijk_to_lps, position)[2])
            labels[index] += mask * groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            [source] = groups.DerivationImageSequence[0].SourceImageSequence
            assert (source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")) == (
                (datasets[0, 0].SOPInstanceUID, 11 * frame + index + 1)
                if packaging == "enhanced"
                else (datasets[frame, index].SOPInstanceUID, None)
            )
            assert groups.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime == cine.times_ms[frame]
        np.testing.assert_array_equal(labels, truth.voxels[frame])
        if packaging == "enhanced":
            assert seg.SourceImageSequence[0].ReferencedFrameNumber == list(range(11 * frame + 1, 11 * frame + 12))
    assert read_cine(tmp_path).voxels.shape == cine.voxels.shape  # the exports beside it do not confuse the reader
    assert_valid(out)
    np.testing.assert_array_equal(read_by_dcmqi(seg.filename, cine, tmp_path / "read"), truth.voxels[1])


def test_each_frame_of_each_view_is_a_series_with_its_own_name_and_time(examination):
    result, folder = examination
    files = {path.name: pydicom.dcmread(path) for path in (folder / "dicom-seg").iterdir()}
    assert set(files) == {
        f"{view}frame_{frame:03d}.dcm" for view in ("", "4ch_", "3ch_", "2ch_") for frame in range(20)
    }
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "SeriesDescription"):
        assert len({seg[keyword].value for seg in files.values()}) == len(files)
    seg, time = files["4ch_frame_007.dcm"], result.labels.times_ms[7]
    assert (seg.TriggerTime, seg.SeriesDescription) == (time, f"Frame 07, {time:.0f} ms, four-chamber (research only)")
    assert len({seg.SegmentSequence[0].TrackingUID for seg in files.values()}) == len(result.views)


@pytest.mark.parametrize(
    ("place", "types", "number"),
    [
        (1, [LEFT_VENTRICLE, WALL, RIGHT_VENTRICLE, LEFT_ATRIUM, RIGHT_ATRIUM], 91007),
        (2, [LEFT_VENTRICLE, WALL, LEFT_ATRIUM], 93007),
        (3, [LEFT_VENTRICLE, WALL, LEFT_ATRIUM], 92007),
    ],
)
def test_a_long_axis_seg_lies_on_its_own_cine(examination, tmp_path, place, types, number):
    view = examination[0].views[place]
    seg = pydicom.dcmread(path := examination[1] / "dicom-seg" / f"{view.view}_frame_007.dcm")
    assert (types_of(seg), seg.SeriesNumber) == (types, number)
    assert seg.SourceImageSequence[0].ReferencedSOPInstanceUID == view.labels.source.planes[7][0].uid
    assert faults(path) == []
    numbers = read_by_dcmqi(path, view.labels, tmp_path / "read")
    np.testing.assert_array_equal(view.label_set.values[numbers], view.labels.voxels[7])


def test_exports_are_recognised_as_ours_in_a_folder_that_lost_its_record(examination, tmp_path):
    folder = shutil.copytree(examination[1], tmp_path / "out")
    (folder / "cardiac-cine.json").unlink()
    exports = {path.relative_to(folder).as_posix() for path in folder.rglob("*.dcm")}
    assert (
        {"measurements.dcm", "dicom-seg/2ch_frame_000.dcm", "dicom-seg/3ch_frame_000.dcm"}
        <= exports
        <= set(Record.of(folder).files)
    )


def test_only_the_dicom_files_name_the_patient(examination):
    for path in examination[1].rglob("*.*"):
        assert (b"ID-4711" in path.read_bytes()) == (path.suffix == ".dcm"), path.name


def test_no_segment_and_no_file_is_empty(stack, tmp_path):
    voxels = stack[0].labels.voxels.copy()
    voxels[0][voxels[0] == MYOCARDIUM] = 0
    voxels[0, 5] = voxels[1] = 0
    export(result := replace(stack[0], labels=replace(stack[0].labels, voxels=voxels)), tmp_path / "out")
    [path] = (tmp_path / "out" / "dicom-seg").iterdir()
    seg = pydicom.dcmread(path)
    assert (types_of(seg), [one.SegmentNumber for one in seg.SegmentSequence]) == (
        [LEFT_VENTRICLE, RIGHT_VENTRICLE],
        [1, 2],
    )
    assert seg.pixel_array.any((1, 2)).all()
    assert_valid(tmp_path / "out")
    np.testing.assert_array_equal(
        np.array([0, LV, RV])[read_by_dcmqi(path, result.labels, tmp_path / "read")], voxels[0]
    )


@pytest.mark.parametrize(
    ("provenance", "edited", "kinds", "family"),
    [
        (LEARNED, False, ["AUTOMATIC"] * 2, "Artificial Intelligence"),
        (Provenance("published"), False, ["AUTOMATIC"] * 2, "Cluster Analysis"),
        (LEARNED, True, ["SEMIAUTOMATIC"] * 2, "Artificial Intelligence"),
        (LEVEL_SET, False, ["AUTOMATIC"] * 2, "Deformable Models"),
        (replace(LEVEL_SET, start="point"), False, ["SEMIAUTOMATIC"] * 2, "Deformable Models"),
        (
            replace(LEVEL_SET, start="drawing", drawn_frames=[0]),
            False,
            ["MANUAL", "SEMIAUTOMATIC"],
            "Deformable Models",
        ),
        (Provenance(labels={"lv": 3}), False, ["MANUAL"] * 2, None),
        (Provenance(), True, ["MANUAL"] * 2, None),
    ],
)
def test_segments_say_who_made_them(stack, tmp_path, provenance, edited, kinds, family):
    result = ExaminationResult((replace(stack[0], provenance=provenance, edited=edited),))
    write_dicom_seg(result, tmp_path / "dicom-seg")
    for frame, kind in enumerate(kinds):
        for segment in seg_in(tmp_path, frame).SegmentSequence:
            assert segment.SegmentAlgorithmType == kind
            algorithms = segment.get("SegmentationAlgorithmIdentificationSequence", [])
            families = [algorithm.AlgorithmFamilyCodeSequence[0].CodeMeaning for algorithm in algorithms]
            assert (families, "SegmentAlgorithmName" in segment) == (
                ([], False) if kind == "MANUAL" else ([family], True)
            )
    assert faults(tmp_path / "dicom-seg" / "frame_000.dcm") == []


@pytest.mark.parametrize("written_by", ["this release", "this release, labels alone", "0.1.0"])
def test_a_whole_heart_epicardium_is_still_the_heart_after_measure(stack, command, tmp_path, written_by):
    result, images = stack
    labels = replace(result.labels, voxels=result.labels.voxels.clip(0, 1), label_set=EPICARDIA["heart"])
    result = replace(result, labels=labels, provenance=replace(LEVEL_SET, region="heart"))
    write_results(first := tmp_path / "first", measure(result))
    path, out = first / "labels.nii.gz", tmp_path / "out"
    if written_by == "this release, labels alone":
        path = shutil.copy(path, tmp_path / "outline.nii.gz")
    elif written_by == "0.1.0":  # it kept no record, and gave both regions one name
        (first / "cardiac-cine.json").unlink()
        image = nibabel.Nifti1Image.from_bytes(nibabel.load(path).to_bytes())
        image.header["intent_name"] = b"epicardium"
        nibabel.save(image, path)
    assert command(main, "measure", path, "--image", images, "-o", out, "--dicom-seg", "--dicom-sr")[0] == 0
    assert types_of(seg_in(out)) == [HEART]
    sites = [one.value.value for one in sr_items(out, "CODE") if one.name.meaning == "Finding Site"]
    assert sites == [HEART] * 2


def test_seg_says_which_slices_were_resampled(pair, tmp_path):
    cine = pair[0]
    again = with_other_field(slice_of(cine, 0, offset=0.2), turns=1)
    retake = dicom.enhanced(dicom.images(again, 2, StudyInstanceUID=generate_uid()))
    labels = pair[1].voxels.copy()
    labels[:, :, 30:34, 20:24] = LV
    export(result_on([dicom.enhanced(dicom.images(cine, 1)), retake], labels, tmp_path / "in"), out := tmp_path / "out")
    seg, indices = seg_in(out), set()
    assert (seg.Rows, seg.Columns, seg.StudyInstanceUID) == (*cine.voxels.shape[2:], dicom.STUDY)
    for groups in seg.PerFrameFunctionalGroupsSequence:
        place = np.linalg.solve(cine.geometry.ijk_to_lps, [*groups.PlanePositionSequence[0].ImagePositionPatient, 1])
        indices.add(index := round(place[2]))
        np.testing.assert_allclose(place, [0, 0, index, 1], atol=0.01)
        [source] = groups.DerivationImageSequence[0].SourceImageSequence
        assert source.SpatialLocationsPreserved == ("YES" if index else "NO")
        assert (source.ReferencedSOPInstanceUID == retake.SOPInstanceUID) == (index == 0)
    assert indices == set(range(11))
    [in_seg] = seg.StudiesContainingOtherReferencedInstancesSequence
    [in_sr] = pydicom.dcmread(out / "measurements.dcm").PertinentOtherEvidenceSequence
    for other in (in_seg, in_sr):
        assert other.StudyInstanceUID == retake.StudyInstanceUID
        assert [one.SeriesInstanceUID for one in other.ReferencedSeriesSequence] == [retake.SeriesInstanceUID]
    assert_valid(out)


def names(characters, name):
    both = {"PatientName": name, "StudyDescription": name[-2:]}
    return {"SpecificCharacterSet": characters, **both}, both


ODD_VALUES = {
    "Japanese": names(["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    "Latin": names("ISO_IR 100", "Müller^Zoë"),
    "Chinese": names("GB18030", "王^小东"),
    "placeholders": (
        {"PatientSex": "ANON", "StudyTime": "999999", "StudyDate": "00000000", "PatientBirthDate": "19000231"},
        {"PatientSex": "", "StudyTime": "", "StudyDate": "", "PatientBirthDate": ""},
    ),
    "old forms": (
        {"PatientSex": "female", "StudyTime": "08:32:37", "StudyDate": "2004.01.31"},
        {"PatientSex": "F", "StudyTime": "083237", "StudyDate": "20040131"},
    ),
    "too long": (
        {"AccessionNumber": "a" * 32, "StudyID": "1" * 17, "StudyDescription": "cine " * 20},
        {"AccessionNumber": "", "StudyID": "", "StudyDescription": None},
    ),
    "body": (
        {"PatientAge": "45", "PatientWeight": "0", "PatientSize": "1.8", "StudyDescription": "Heart\\Cine\tfunction"},
        {"PatientAge": None, "PatientWeight": None, "PatientSize": 1.8, "StudyDescription": "Heart/Cine function"},
    ),
    "half a module": (
        {"PatientIdentityRemoved": "YES", "ClinicalTrialSubjectID": "7"},
        {"PatientIdentityRemoved": None, "ClinicalTrialSubjectID": None},
    ),
    "a trial": (
        trial := {"ClinicalTrialSponsorName": "S", "ClinicalTrialProtocolID": "P", "ClinicalTrialSubjectID": "7"}
        | {"PatientIdentityRemoved": "YES", "DeidentificationMethod": ["Basic", "Dates kept"]},
        trial,
    ),
    "no patient": ({"PatientName": None, "PatientID": None}, {"PatientName": "", "PatientID": ""}),
}
"""What a source holds, and what both exports must hold. None is an attribute that is absent."""


@pytest.mark.parametrize("case", ODD_VALUES)
@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_odd_source_values_give_valid_exports(pair, tmp_path, case):
    given, expected = ODD_VALUES[case]
    file = dicom.enhanced(dicom.images(pair[0]))
    file.update(given)
    for keyword in [keyword for keyword, value in given.items() if value is None]:
        del file[keyword]
    export(result_on([file], pair[1].voxels, tmp_path / "in"), out := tmp_path / "out")
    for written in (seg_in(out), pydicom.dcmread(out / "measurements.dcm")):
        assert {keyword: written.get(keyword) for keyword in expected} == expected
    assert_valid(out)


@pytest.mark.parametrize("weight", [b"70,5", b"ANON"])
def test_a_private_class_and_a_weight_that_is_no_number_give_valid_exports(pair, tmp_path, weight):
    folder = dicom.save(dicom.images(pair[0], SOPClassUID="2.25.4711", PatientWeight="70.5"), tmp_path / "in")
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes().replace(b"DS\x04\x0070.5", b"DS\x04\x00" + weight))
    export(Segmentation(read_cine(folder).labelled(pair[1].voxels, VENTRICLES)), out := tmp_path / "out")
    assert "PatientWeight" not in seg_in(out)
    assert_valid(out)


@pytest.mark.parametrize("absent", [False, True])
def test_a_lost_frame_of_reference_is_replaced_by_one_for_all_frames(pair, tmp_path, absent):
    file = dicom.enhanced(dicom.images(pair[0], FrameOfReferenceUID="", LossyImageCompression="01"))
    if absent:
        del file.FrameOfReferenceUID
    export(result_on([file], pair[1].voxels, tmp_path / "in"), out := tmp_path / "out")
    [uid] = {seg_in(out, frame).FrameOfReferenceUID for frame in range(2)}
    assert uid.is_valid
    assert seg_in(out).LossyImageCompression == "01"
    assert_valid(out)


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_dcmqi_reads_both_exports_of_images_with_invalid_uids(pair, tmp_path):
    file = dicom.enhanced(dicom.images(pair[0], SOPInstanceUID="1.2.03", StudyInstanceUID="1.2.04"))
    export(result_on([file], pair[1].voxels, tmp_path / "in"), out := tmp_path / "out")
    seg, report = seg_in(out), pydicom.dcmread(out / "measurements.dcm")
    assert seg.SourceImageSequence[0].ReferencedSOPInstanceUID == "1.2.03"
    assert seg.StudyInstanceUID == report.StudyInstanceUID == "1.2.04"
    np.testing.assert_array_equal(read_by_dcmqi(seg.filename, pair[0], tmp_path / "read"), pair[1].voxels[0])
    assert "LV EF (%)" in groups_by_dcmqi(out)


def test_without_uids_to_refer_to_the_other_results_are_written(pair, tmp_path):
    result = result_on(dicom.images(pair[0], StudyInstanceUID=""), pair[1].voxels, tmp_path / "in")
    with pytest.raises(CineError, match="UIDs"):
        write_dicom_seg(ExaminationResult((result,)), tmp_path / "seg")
    found = write_results(out := tmp_path / "out", measure(result), exports=BOTH)
    assert ["UIDs" in warning.message for warning in found.warnings if warning.code == "export"] == [True, True]
    assert (out / "measurements.json").exists()
    assert not list(out.rglob("*.dcm"))


SR_ROWS = {
    "LV EDV (ml)": ("lv_edv_ml", "8821-1", "ml", LEFT_VENTRICLE, "126030"),
    "LV ESV (ml)": ("lv_esv_ml", "8823-7", "ml", LEFT_VENTRICLE, "126030"),
    "LV stroke volume (ml)": ("lv_sv_ml", "90096001", "ml", LEFT_VENTRICLE, "126030"),
    "LV EF (%)": ("lv_ef_percent", "8811-2", "%", LEFT_VENTRICLE, "126030"),
    "LV mass (g)": ("lv_mass_g", "18087-7", "g", LEFT_VENTRICLE, "126030"),
    "LV cardiac output (l/min)": ("lv_cardiac_output_l_per_min", "82799009", "l/min", LEFT_VENTRICLE, "126030"),
    "RV EDV (ml)": ("rv_edv_ml", "8822-9", "ml", RIGHT_VENTRICLE, "126030"),
    "RV ESV (ml)": ("rv_esv_ml", "8824-5", "ml", RIGHT_VENTRICLE, "126030"),
    "RV EF (%)": ("rv_ef_percent", "8818-7", "%", RIGHT_VENTRICLE, "126030"),
    "LA max (ml)": ("la_max_ml", "122408", "ml", LEFT_ATRIUM, "125204"),
    "LA min (ml)": ("la_min_ml", "122407", "ml", LEFT_ATRIUM, "125204"),
    "RA max (ml)": ("ra_max_ml", "118565006", "ml", RIGHT_ATRIUM, "125205"),
    "RA EF (%)": ("ra_ef_percent", "70822001", "%", RIGHT_ATRIUM, "125205"),
    "LV biplane EDV (ml)": ("lv_biplane_edv_ml", "8821-1", "ml", LEFT_VENTRICLE, "125204"),
    "MAPSE (mm)": ("mapse_mm", "125327", "mm", "65197004", None),
    "TAPSE (mm)": ("tapse_mm", "77903-3", "mm", "113259005", None),
    "RV FAC (%)": ("rv_fac_percent", "79936-1", "%", RIGHT_VENTRICLE, None),
    "GCS (%)": ("gcs_percent", "130677", "%", LV_WALL, "130685"),
    "GRS (%)": ("grs_percent", "130675", "%", LV_WALL, None),
    "GLS (%)": ("gls_percent", "130671", "%", LV_WALL, "130685"),
    "Heart rate (/min)": ("heart_rate_bpm", "8867-4", "{H.B.}/min", None, None),
}
"""Each group's key in `measurements.json`, and the codes of its concept, unit, site and method."""


def modifiers_of(measurement):
    entries = measurement.get("measurementModifiers", [])
    return {entry["modifier"]["CodeMeaning"]: entry["modifierValue"]["CodeValue"] for entry in entries}


def test_dcmqi_reads_the_sr_with_the_numbers_and_their_codes(examination, tmp_path):
    assert faults(shutil.copy(examination[1] / "measurements.dcm", tmp_path / "measurements.dcm")) == []
    groups, numbers = groups_by_dcmqi(tmp_path), json.loads((examination[1] / "measurements.json").read_text())
    for name, (key, *codes) in SR_ROWS.items():
        first = groups[name]["measurementItems"][0]
        coded = [first["quantity"], first["units"], *map(groups[name].get, ("FindingSite", "measurementMethod"))]
        assert [float(first["value"]), *(one and one["CodeValue"] for one in coded)] == [numbers[key], *codes], name
    plain, indexed = groups["LV ESV (ml)"]["measurementItems"]
    assert modifiers_of(plain) == {"Cardiac Cycle Point": END_SYSTOLE, "Image View": "103340004"}
    assert modifiers_of(indexed) == modifiers_of(plain) | {"Index": "8277-6"}
    assert (float(indexed["value"]), indexed["units"]["CodeValue"]) == (numbers["lv_esv_ml_per_m2"], "ml/m2")
    assert modifiers_of(groups["LV mass (g)"]["measurementItems"][0])["Cardiac Cycle Point"] == END_DIASTOLE
    assert groups["LV cardiac output (l/min)"]["measurementItems"][1]["quantity"]["CodeMeaning"] == "Cardiac Index"
    extremes = [groups[f"LA {end} (ml)"]["measurementItems"][0]["derivationModifier"] for end in ("max", "min")]
    assert [code["CodeMeaning"] for code in extremes] == ["Maximum", "Minimum"]
    strains = [groups[f"{name} (%)"]["measurementItems"][0]["derivationModifier"] for name in ("GCS", "GRS", "GLS")]
    assert {code["CodeValue"] for code in strains} == {"PEAK"}
    phases = {
        "LA pre-contraction (ml)": "109045",
        "LV early peak filling rate (ml/s)": "444392003",
        "LV atrial peak filling rate (ml/s)": "59972007",
    }
    assert {name: modifiers_of(groups[name]["measurementItems"][0])["Cardiac Cycle Point"] for name in phases} == phases


@pytest.mark.parametrize(("papillary", "codes"), [("cavity", ["122620"]), ("myocardium", ["122621"]), (None, [])])
def test_the_mass_says_whether_it_holds_the_papillary_muscles(stack, tmp_path, papillary, codes):
    provenance = Provenance("learned", {"papillary": papillary}) if papillary else Provenance()
    write_dicom_sr(measure(replace(stack[0], provenance=provenance)), tmp_path / "measurements.dcm")
    assert [one.value.value for one in sr_items(tmp_path, "CODE") if one.name.value == "122670"] == codes
    mass = groups_by_dcmqi(tmp_path)["LV mass (g)"]["measurementItems"][0]
    assert [modifiers_of(mass).get("Papillary Muscle Included/Excluded")] == (codes or [None])


def test_the_sr_names_its_images_and_carries_the_warnings(examination):
    result, folder = examination
    report = highdicom.sr.srread(folder / "measurements.dcm")
    assert (report.ContentTemplateSequence[0].TemplateIdentifier, report.VerificationFlag) == ("1500", "UNVERIFIED")
    [study] = report.CurrentRequestedProcedureEvidenceSequence
    uids = [view.labels.source.planes[0][0].uid for view in result.views]
    assert [one.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for one in study.ReferencedSeriesSequence] == uids
    groups = {group.tracking_identifier: group for group in report.content.get_image_measurement_groups()}
    es = json.loads((folder / "measurements.json").read_text())["es_frame"]
    [image] = groups["LV ESV (ml)"].source_images
    assert image.referenced_sop_instance_uid == uids[0]
    assert image.referenced_frame_numbers == list(range(11 * es + 1, 11 * es + 12))
    assert [image.referenced_sop_instance_uid for image in groups["LV biplane ESV (ml)"].source_images] == uids[1::2]
    texts = {one.value for one in sr_items(folder, "TEXT")}
    assert {"Warning: The fit is poor.", "Papillary muscles count as cavity."} <= texts
    methods = [one for one in sr_items(folder, "CODE") if one.name.meaning == "Measurement Method"]
    assert {one.RelationshipType for one in methods} == {"HAS CONCEPT MOD"}


@pytest.mark.parametrize(
    "kind", ["epicardia", "a drawn atrium", "a lone two-chamber view", "a lone three-chamber view", "a lone frame"]
)
def test_other_kinds_of_result_have_their_sizes_in_the_sr(examination, tmp_path, kind):
    def only(view, chosen, label_set):
        labels = replace(view.labels, voxels=chosen(view.labels.voxels).astype(np.uint8), label_set=label_set)
        return Segmentation(labels, provenance=LEVEL_SET)

    short, four, three, two = examination[0].views
    outlines = [only(view, lambda voxels: np.isin(voxels, (LV, MYOCARDIUM)), EPICARDIA["lv"]) for view in (short, four)]
    result, keys = {
        "epicardia": (ExaminationResult(tuple(outlines)), ("epicardial", "four_chamber_epicardial")),
        "a drawn atrium": (only(four, lambda voxels: voxels == 4, DRAWINGS["la"]), ("la_",)),
        "a lone two-chamber view": (two, ("la_max", "lv_single_plane", "lv_length", "mapse_mm")),
        "a lone three-chamber view": (three, ("lv_single_plane", "lv_length", "mapse_mm")),
        "a lone frame": (
            only(short, lambda voxels: voxels * (np.arange(20) == 3)[:, None, None, None], VENTRICLES),
            ("lv_", "rv_"),
        ),
    }[kind]
    numbers = json.loads((export(result, tmp_path / "out") / "measurements.json").read_text())
    held = {one.value for one in sr_items(tmp_path / "out", "NUM")}
    for start in keys:
        wanted = {value for key, value in numbers.items() if key.startswith(start) and isinstance(value, float)}
        assert wanted
        assert wanted <= held
    assert_valid(tmp_path / "out")


def test_a_real_study_gives_valid_exports_but_for_its_own_uids(real, command, tmp_path):
    study, out = real.FOLDER / "sunnybrook/SCD0000101/dicom.zip", tmp_path / "out"
    status, _, error, found = command(main, "segment", study, "-o", out, "--dicom-seg", "--dicom-sr")
    assert (status, error) == (0, "")
    path, labels = out / "dicom-seg" / "frame_007.dcm", read_cine(out / "labels.nii.gz")
    for file in (path, out / "measurements.dcm"):
        errors = [line for line in run("dciodvfy", file) if line.startswith("Error") and "Leading zeroes" not in line]
        assert errors == ["Error - Dicom dataset contains invalid data values for Value Representations"]
    assert "Left Ventricular ED Volume" in "".join(run("dsrdump", out / "measurements.dcm"))
    np.testing.assert_array_equal(read_by_dcmqi(path, labels, tmp_path / "read"), labels.voxels[7])
    assert float(groups_by_dcmqi(out)["LV EDV (ml)"]["measurementItems"][0]["value"]) == found["lv_edv_ml"]
