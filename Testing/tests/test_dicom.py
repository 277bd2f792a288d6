"""DICOM as it comes gives the clean study, or a refusal that names the cause."""

import copy
import os
import shutil
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid

from cardiac_cine.cine import Geometry
from cardiac_cine.errors import CineError
from cardiac_cine.reading import list_series, read_cine
from cardiac_cine.reading.dicom import files
from cardiac_cine.reading.dicom.header import without_remarks
from support import dicom


@pytest.fixture(scope="module")
def clean(sample):
    return dicom.small(sample[0])


def assert_same(cine, clean, times=True):
    np.testing.assert_array_equal(cine.voxels, clean.voxels)
    np.testing.assert_allclose(cine.geometry.ijk_to_lps, clean.geometry.ijk_to_lps, atol=0.02)
    assert cine.times_ms == (pytest.approx(clean.times_ms, abs=3) if times else None)


def long_axis(cine):
    return replace(
        cine,
        geometry=Geometry(cine.geometry.ijk_to_lps @ [[1, 0, 0, 0], [0, 0, 2.5, 0], [0, 1 / 3, 0, 0], [0, 0, 0, 1]]),
    )


def test_nested_folders_strays_and_a_zip(clean, tmp_path):
    folder = dicom.save(dicom.images(clean), tmp_path / "Étude 心", "a/b{0}/IM{0}")
    shutil.copytree(folder / "a" / "b3", folder / "copies")
    (folder / "notes.txt").write_text("notes")
    (folder / "empty").touch()
    (folder / "._IM1").write_bytes(bytes(range(256)))
    screenshot, report, structures, directory = dicom.images(clean, 90)[:4, 0]
    screenshot.PhotometricInterpretation = "RGB"
    for other, kind in (
        (report, uid.BasicTextSRStorage),
        (structures, uid.RTStructureSetStorage),
        (directory, uid.MediaStorageDirectoryStorage),
    ):
        other.SOPClassUID = kind
        del other.Rows, other.PixelData
    dicom.save([screenshot, report, structures], folder, "other{}")
    dicom.save([directory], folder, "DICOMDIR")
    for path in (folder, dicom.zipped(folder, tmp_path / "study.ZIP")):
        assert_same(cine := read_cine(path), clean)
        assert (cine.notes, cine.warnings) == (("Passed over: 1 empty file, not named like the images.",), ())
        assert cine.description == 'series 5 "cine sa", 5 slices x 10 frames'


@pytest.mark.parametrize("seed", range(12))
def test_any_numbering_with_jitter(clean, tmp_path, seed):
    random = np.random.default_rng(seed)
    datasets = dicom.images(clean, TemporalPositionIdentifier=1)
    if seed % 2:
        dicom.series_per_slice(datasets, random.permutation(5) + 1)
    for (frame, index), image in np.ndenumerate(datasets):
        image.InstanceNumber = [frame + 1, frame * 5 + index + 1, int(random.integers(1000))][seed % 3]
        image.TriggerTime = round(image.TriggerTime * (0.998 + index / 1000) + index / 10, 2)
        image.StudyTime = f"10000{random.integers(2)}"
        image.ImagePositionPatient = dicom.numbers(image.ImagePositionPatient + random.uniform(-0.005, 0.005, 3))
        image.ImageOrientationPatient = dicom.numbers(image.ImageOrientationPatient + random.uniform(-2e-5, 2e-5, 6))
    assert_same(read_cine(dicom.save(datasets, tmp_path)), clean)


@pytest.mark.parametrize("trigger", [None, 0])
def test_without_trigger_times_the_times_are_unknown(clean, tmp_path, trigger):
    assert_same(read_cine(dicom.save(dicom.images(clean, TriggerTime=trigger), tmp_path)), clean, times=False)


def test_one_series_for_each_frame(clean, tmp_path):
    assert_same(read_cine(dicom.save(dicom.series_per_slice(dicom.images(clean).T, range(10, 0, -1)), tmp_path)), clean)


def test_rescaling_by_image(clean, tmp_path):
    datasets = dicom.images(clean)
    for image in datasets[:, 1]:
        image.PixelData = (np.frombuffer(image.PixelData, "<u2") * 2 + 20).tobytes()
        image.RescaleSlope, image.RescaleIntercept = 0.5, -10
    assert_same(read_cine(dicom.save(datasets, tmp_path)), clean)


@pytest.mark.parametrize("per_slice", [False, True])
def test_enhanced(clean, tmp_path, per_slice):
    datasets = dicom.images(clean)[::-1]
    objects = [dicom.enhanced(run) for run in datasets.T] if per_slice else [dicom.enhanced(datasets)]
    assert_same(read_cine(dicom.save(objects, tmp_path)), clean)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_transfer_syntaxes(clean, tmp_path, syntax):
    datasets = dicom.images(clean)
    for image in datasets.ravel():
        if syntax.is_compressed:
            image.compress(syntax)
        else:
            image.file_meta.TransferSyntaxUID = syntax
            image.PixelData = (
                np.frombuffer(image.PixelData, "<u2").astype("<u2" if syntax.is_little_endian else ">u2").tobytes()
            )
    assert_same(read_cine(dicom.save(datasets, tmp_path)), clean)


@pytest.mark.parametrize("is_implicit", [False, True])
def test_files_that_state_the_wrong_transfer_syntax(clean, tmp_path, is_implicit):
    for number, image in enumerate(dicom.images(clean).ravel()):
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if is_implicit else uid.ImplicitVRLittleEndian
        image.preamble = bytes(128)
        pydicom.dcmwrite(
            tmp_path / str(number), image, implicit_vr=is_implicit, little_endian=True, force_encoding=True
        )
    assert_same(read_cine(tmp_path), clean)


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_lossless_jpeg(clean, tmp_path, compressor, monkeypatch):
    import SimpleITK as sitk

    def read_image(path, *, read=sitk.ReadImage, **options):
        assert not any(element.keyword.startswith("Patient") for element in pydicom.dcmread(path))
        return read(path, **options)

    monkeypatch.setattr(sitk, "ReadImage", read_image)

    datasets = dicom.images(clean, RescaleSlope=2, RescaleIntercept=0, BitsStored=16, HighBit=15)
    for place, image in np.ndenumerate(datasets):
        sitk.WriteImage(
            sitk.GetImageFromArray(clean.voxels[place].astype(np.uint16)),
            tmp_path / "x.dcm",
            useCompression=True,
            compressor=compressor,
        )
        written = pydicom.dcmread(tmp_path / "x.dcm")
        assert written.file_meta.TransferSyntaxUID.is_compressed
        image["PixelData"], image.file_meta.TransferSyntaxUID = (
            written["PixelData"],
            written.file_meta.TransferSyntaxUID,
        )
    assert_same(read_cine(dicom.save(datasets, tmp_path / "study")), replace(clean, voxels=2 * clean.voxels))


def test_pydicom_stays_silent_until_the_last_of_two_overlapping_readers_ends():
    first, second = without_remarks(), without_remarks()
    with warnings.catch_warnings(record=True, action="always") as caught:
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            warnings.warn("a name", stacklevel=1)
        warnings.warn("later", stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["later"]


def test_the_short_axis_is_chosen_from_an_examination(clean, tmp_path):
    other = replace(clean, voxels=clean.voxels // 2)
    dicom.save(dicom.images(clean), tmp_path / "sa")
    dicom.save(dicom.images(long_axis(other), 2, SeriesDescription="4ch stack"), tmp_path / "la")
    dicom.save(dicom.images(other, 1, SeriesDescription="")[:1], tmp_path / "still")
    dicom.save(dicom.images(other, 8, ImageType=["ORIGINAL", "PRIMARY", "P"])[:, 2:3], tmp_path / "phase")
    dicom.save(dicom.images(other, 9, SeriesDescription="qflow_mitral")[:, 2:3], tmp_path / "flow")
    dicom.save(dicom.images(other, 10, SeriesDescription="perfusion"), tmp_path / "perfusion")
    assert_same(cine := read_cine(tmp_path), clean)
    assert cine.warnings == ()
    assert [note.partition(":")[0] for note in cine.notes] == ["Series 8 to 10"]
    assert {"2", "5", "8", "9", "10"} <= set(list_series(tmp_path))
    assert "4ch" in read_cine(tmp_path, series="2").description
    assert read_cine(tmp_path, series="1").voxels.shape[:2] == (1, 5)
    with pytest.raises(CineError, match="no series 77"):
        read_cine(tmp_path, series="77")


@pytest.mark.parametrize(
    ("tags", "per_slice", "cause"),
    [
        ({}, False, "More than one stack"),
        ({}, True, "More than one stack"),
        ({"StudyInstanceUID": uid.generate_uid()}, False, "More than one stack"),
        ({"PatientID": "ID-0815"}, False, "more than one patient"),
    ],
)
def test_two_stacks_are_a_question(clean, tmp_path, tags, per_slice, cause):
    for first, cine, own in ((10, replace(clean, voxels=clean.voxels // 2), tags), (20, clean, {})):
        datasets = dicom.images(cine, first, **own)
        dicom.save(
            dicom.series_per_slice(datasets, range(first, first + 5)) if per_slice else datasets, tmp_path / str(first)
        )
    with pytest.raises(CineError, match=cause) as refusal:
        read_cine(tmp_path)
    assert "ID-" not in str(refusal.value)
    assert "Synthetic" not in str(refusal.value)
    assert_same(read_cine(tmp_path, series="20"), clean)


@pytest.mark.parametrize("same_series", [False, True])
def test_a_repeated_slice_takes_the_later(clean, tmp_path, same_series):
    first, again = dicom.images(clean), dicom.images(clean, 3, AcquisitionTime="1130")[:, 2]
    for early, late in zip(first[:, 2], again, strict=True):
        early.PixelData = bytes(len(early.PixelData))
        if same_series:
            late.update(
                {
                    "SeriesInstanceUID": early.SeriesInstanceUID,
                    "SeriesNumber": 5,
                    "InstanceNumber": late.InstanceNumber + 100,
                }
            )
    cine = read_cine(dicom.save([*first.ravel(), *again], tmp_path))
    assert_same(cine, clean)
    assert "Slice 2 was acquired more than once: the later" in cine.notes[0]


def test_a_stress_series_a_derived_copy_and_recoded_duplicates_stay_out(clean, tmp_path):
    other = replace(clean, voxels=clean.voxels // 2)
    for copy_number in range(2):
        dicom.save(
            dicom.images(clean, SeriesInstanceUID="1.2.3", SeriesDescription="cine post perfusion"),
            tmp_path / str(copy_number),
        )
    dicom.save(
        dicom.images(replace(other, times_ms=tuple(t / 2 for t in clean.times_ms)), 8)[:, 1:3], tmp_path / "stress"
    )
    dicom.save(dicom.images(other, 9, ImageType=["DERIVED", "SECONDARY", "M"]), tmp_path / "derived")
    (tmp_path / "viewer.zip").write_bytes(b"PK\3\4")
    assert_same(cine := read_cine(tmp_path), clean)
    assert [warning.code for warning in cine.warnings] == ["damaged_files", "unused_retake"]
    assert "the later has a very different heart rate" in cine.notes[-1]


def test_an_end_slice_cut_to_one_frame_is_noted(clean, tmp_path):
    datasets = dicom.series_per_slice(dicom.images(clean), range(5))
    cine = read_cine(dicom.save([*datasets[:, :4].ravel(), datasets[0, 4]], tmp_path))
    assert [warning.code for warning in cine.warnings] == ["incomplete"]


def changed(datasets, chosen, **tags):
    for image in np.ravel(datasets[chosen]):
        image.update(copy.deepcopy(tags))
    return datasets


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda d, c: np.delete(d, 2, 1), "slice is missing after slice 1"),
        (lambda d, c: np.delete(d.ravel(), 17), "In slice 2, a frame is missing after frame 2"),
        (lambda d, c: np.delete(d, 4, 0), "frame is missing after frame 3"),
        (lambda d, c: np.delete(d, 1, 1), "slice is missing after slice 0"),
        (lambda d, c: np.delete(d.ravel(), 2), "In slice 2, the first frame is missing"),
        (lambda d, c: np.delete(d.ravel(), np.arange(27, 50, 5)), "it has 5 where most have 10"),
        (lambda d, c: changed(d, np.s_[:], ImageOrientationPatient=[0] * 6), "without a position"),
        (lambda d, c: changed(d, np.s_[3:4], PixelSpacing=[2, 2]), "In slice 1, .* missing"),
        (lambda d, c: changed(np.delete(d, 4, 0), np.s_[:], TriggerTime=None), "frame is missing"),
        (lambda d, c: changed(d, np.s_[:], PhotometricInterpretation="RGB"), "colour"),
        (lambda d, c: changed(d, np.s_[:], PixelSpacing=[30, 30]), "implausible"),
        (lambda d, c: changed(d, np.s_[:], Rows=60000), "too large"),
        (lambda d, c: changed(d, np.s_[:], TriggerTime=None, InstanceNumber=1), "no trigger time"),
        (
            lambda d, c: changed(d, np.s_[2:3, 1], PixelData=b"ab"),
            "In slice 1, a frame is missing .* 1 empty or damaged",
        ),
        (lambda d, c: changed(d, np.s_[:], PixelData=b"ab"), "damaged or cut short"),
    ],
)
def test_refusals(clean, tmp_path, spoil, cause):
    with pytest.raises(CineError, match=cause):
        read_cine(dicom.save(spoil(dicom.images(clean), clean), tmp_path))


def test_a_question_is_short_however_many_stacks_there_are(clean, tmp_path):
    for number in range(30):
        still = replace(clean, voxels=clean.voxels[:1, :1])
        dicom.save(dicom.images(still, number, PatientID=str(number)), tmp_path / str(number))
    with pytest.raises(CineError, match="26 more") as refusal:
        read_cine(tmp_path)
    assert (len(str(refusal.value).splitlines()), len(refusal.value.choices)) == (6, 30)


def test_empty_files_and_unreadable_folders_are_warned_of(clean, tmp_path, monkeypatch):
    datasets = dicom.images(clean)
    dicom.save(datasets[:, :4], tmp_path / "first", "IM{}")
    for path in dicom.save(datasets[:, 4], tmp_path / "last", "IM{}").iterdir():
        path.write_bytes(b"")
    [warning] = read_cine(tmp_path).warnings
    assert (warning.code, warning.message[:8]) == ("damaged_files", "10 empty")

    def scandir(path, scandir=os.scandir):  # a test may run as root, whom no permission stops
        if Path(path).name == "last":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    assert [warning.code for warning in read_cine(tmp_path).warnings] == ["unreadable_folder"]


@pytest.mark.parametrize(
    "groups",
    [
        {"MRImagingModifierSequence": {"Tagging": "LINE"}},
        {"MRImageFrameTypeSequence": {"FrameType": ["ORIGINAL", "PRIMARY", "TAGGING", "NONE"]}},
        {"MRImageFrameTypeSequence": {"AcquisitionContrast": "PERFUSION"}},
        {"MRImageFrameTypeSequence": {"ComplexImageComponent": "PHASE"}},
    ],
)
def test_enhanced_frames_of_another_type_are_no_retake(clean, tmp_path, groups):
    other = dicom.images(replace(clean, voxels=clean.voxels // 2), 20)[:, 1:3]
    cine = read_cine(dicom.save([dicom.enhanced(dicom.images(clean)), dicom.enhanced(other, **groups)], tmp_path))
    assert_same(cine, clean)
    assert "Series 20" in cine.notes[0]


def test_legacy_converted_frames_in_any_order(clean, tmp_path):
    shuffled = np.random.default_rng(0).permutation(dicom.images(clean).ravel())
    whole = dicom.enhanced(shuffled, UnassignedSharedConvertedAttributesSequence={"NominalInterval": 900})
    whole.SOPClassUID, whole.NominalCardiacTriggerDelayTime = uid.LegacyConvertedEnhancedMRImageStorage, 20.0
    for groups, image in zip(whole.PerFrameFunctionalGroupsSequence, shuffled, strict=True):
        del groups.CardiacSynchronizationSequence
        groups.update(dicom.group(UnassignedPerFrameConvertedAttributesSequence={"TriggerTime": image.TriggerTime}))
    assert_same(cine := read_cine(dicom.save([whole], tmp_path)), clean)
    assert cine.cycle_ms == 900


def test_a_file_cut_anywhere_is_never_read_as_whole(clean, tmp_path):
    datasets = dicom.images(clean)
    dicom.save(np.delete(datasets.ravel(), 22), tmp_path)
    path = dicom.save([datasets[4, 2]], tmp_path, "9{}.dcm") / "90.dcm"
    content = path.read_bytes()
    for length in [0, 100, *np.random.default_rng(0).integers(132, 1100, 12), len(content) - 2]:
        path.write_bytes(content[:length])
        with pytest.raises(CineError, match="frame is missing"):
            read_cine(tmp_path)


def test_damaged_and_oversized_zips(clean, tmp_path, monkeypatch):
    path = dicom.zipped(dicom.save(dicom.images(clean), tmp_path / "study"), tmp_path / "study.zip")
    with monkeypatch.context() as patch:
        patch.setattr(files, "MOST_UNPACKED_BYTES", 100_000)
        patch.setattr(zipfile.ZipFile, "open", None)
        with pytest.raises(CineError, match="zip is too large"):
            read_cine(path)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(CineError, match="zip file is damaged"):
        read_cine(path)


def test_real_studies(real):
    assert real.siemens().voxels.shape == (25, 6, 208, 256)
    assert real.siemens().geometry.slice_mm == pytest.approx(17.7, abs=0.01)
    assert read_cine(real.FOLDER / "long-axis", series="0a").voxels.shape[:2] == (30, 1)  # each file is its own study
    assert real.siemens("14001").voxels.shape[:2] == (25, 1)
    assert [study.cine.voxels.shape[:2] for study in real.sunnybrook()] == [(20, 12), (20, 13), (20, 10), (20, 11)]
