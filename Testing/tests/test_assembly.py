"""A stack is assembled by place in the patient, however its slices were repeated, turned, timed or lost."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom.uid import generate_uid
from scipy.spatial.transform import Rotation

from cardiac_cine.cine import Geometry
from cardiac_cine.errors import CineError
from cardiac_cine.reading import read_cine
from support import dicom
from support.cines import codes
from support.dicom import mistriggered, slice_of, with_other_field

SLICES = 10


@pytest.fixture(scope="module")
def clean(sample):
    cine = sample[0]
    geometry = replace(cine.geometry, ijk_to_lps=cine.geometry.ijk_to_lps @ np.diag([3, 2, 1, 1]))
    return replace(cine, voxels=cine.voxels[::2, :SLICES, ::2, ::3], geometry=geometry, times_ms=cine.times_ms[::2])


def slices_of(cine):
    return [slice_of(cine, index) for index in range(cine.voxels.shape[1])]


def series(part, number, **tags):
    """Give the files of one series: one enhanced object, since that is quickest to write."""
    return [dicom.enhanced(dicom.images(part, number, **tags))]


def one_by_one(parts, **tags):
    return [image for number, part in enumerate(parts, 1) if part for image in series(part, number, **tags)]


def at_rate(part, factor):
    return replace(part, times_ms=tuple(round(time / factor, 2) for time in part.times_ms))


def with_frames(part, frames):
    return replace(part, voxels=part.voxels[frames], times_ms=tuple(np.take(part.times_ms, frames).tolist()))


def assert_same(cine, clean):
    np.testing.assert_array_equal(cine.voxels, clean.voxels)
    np.testing.assert_allclose(cine.geometry.ijk_to_lps, clean.geometry.ijk_to_lps, atol=0.02)
    assert cine.times_ms == pytest.approx(clean.times_ms, abs=1)


@pytest.mark.parametrize("seed", range(20))
def test_retakes_replace_their_slices_however_they_differ(clean, tmp_path, seed):
    random = np.random.default_rng(seed)
    again = random.choice(SLICES, random.integers(1, 4), replace=False)
    first = clean.voxels.copy()
    for index in again:  # ghosts move more than the heart does, so only the order tells which to use
        first[:, index] = [np.roll(image, random.integers(9), 0) for image in first[:, index]]
    first = replace(clean, voxels=first)
    files = one_by_one(slices_of(first)) if seed % 2 else series(first, 1)
    if seed % 3 == 0:
        files += series(first, 50, SeriesDescription="copy for analysis")
    for number, index in enumerate(again, 30):
        part = slice_of(clean, index, offset=random.choice([0, -0.2, 0.12]))
        part = with_other_field(part, turns=random.integers(4), margin=random.integers(6))
        study = {"StudyInstanceUID": generate_uid()} if random.integers(2) else {}
        files += series(at_rate(part, random.uniform(0.8, 1.25)), number, **study)
    cine = read_cine(dicom.save(files, tmp_path))
    assert_same(cine, clean)
    assert cine.warnings == ()
    for number, index in enumerate(again, 30):
        assert f"Slice {index} was acquired more than once: the later (series {number}) is used" in " ".join(cine.notes)


@pytest.mark.parametrize("seed", range(8))
def test_a_stack_acquired_in_parts_is_one_stack(clean, tmp_path, seed):
    random = np.random.default_rng(seed)
    split, overlap = random.integers(6, 9), random.integers(3)
    main = replace(clean, voxels=clean.voxels[:, :split])
    added = replace(slice_of(clean, split - overlap), voxels=clean.voxels[:, split - overlap :])
    added = with_other_field(added, turns=random.integers(4), margin=random.integers(2) * (overlap < 2))
    files = series(main, 3) + series(added, 2 + 2 * (seed % 2), StudyInstanceUID=generate_uid())
    assert_same(cine := read_cine(dicom.save(files, tmp_path)), clean)
    assert cine.warnings == ()


def test_an_anonymiser_gave_each_file_its_own_study_and_series(clean, tmp_path):
    datasets = dicom.images(clean, SeriesNumber=None, InstanceNumber=None, AcquisitionTime="")
    for image in datasets.ravel():
        image.StudyInstanceUID, image.SeriesInstanceUID, image.FrameOfReferenceUID = (generate_uid() for _ in range(3))
    assert_same(read_cine(dicom.save(datasets, tmp_path)), clean)


@pytest.mark.parametrize("tags", [{"StudyDate": "20240101"}, {"StudyInstanceUID": generate_uid()}])
def test_two_visits_are_not_joined(clean, tmp_path, tags):
    later = replace(slice_of(clean, 4, offset=0.3), voxels=clean.voxels // 2)
    with pytest.raises(CineError, match="More than one stack"):
        read_cine(dicom.save(series(clean, 1) + series(later, 2, **tags), tmp_path))


def test_a_rotated_and_finer_retake_is_interpolated(sample, tmp_path):
    whole = with_frames(sample[0], np.arange(0, 20, 3))
    retake = with_other_field(slice_of(whole, 5), degrees=25, zoom=1.3)
    cine = read_cine(dicom.save(series(replace(whole, voxels=whole.voxels // 2), 1) + series(retake, 2), tmp_path))
    heart = np.s_[:, 5, 40:115, 50:130]
    assert np.abs(cine.voxels[heart].astype(int) - whole.voxels[heart]).mean() < 2  # the noise is 5
    assert "Slice 5 was resampled" in cine.notes[1]


def flickering(part):
    return replace(part, voxels=part.voxels[[0, 4, 8, 3, 9, 5, 1, 6, 2, 7]])


def half_the_field(part):
    return replace(part, voxels=part.voxels[:, :, : part.voxels.shape[2] // 2])


@pytest.mark.parametrize(
    ("spoil", "tags", "reason"),
    [
        (mistriggered, {}, "is blank or does not beat"),
        (lambda part: replace(part, voxels=0 * part.voxels), {}, "is blank or does not beat"),
        (lambda part: with_frames(part, np.arange(4)), {}, "lacks frames"),
        (lambda part: with_frames(part, np.arange(8)), {"CardiacNumberOfImages": 10}, "was broken off"),
        (lambda part: replace(part, voxels=part.voxels // 2), {"SequenceName": "*fl2d1"}, "has another pulse sequence"),
        (lambda part: replace(part, voxels=part.voxels * (np.arange(part.voxels.shape[3]) % 4 > 0)), {}, "is tagged"),
        (flickering, {}, "changes erratically from frame to frame"),
        (half_the_field, {}, "leaves out part of the heart"),
    ],
)
def test_a_bad_retake_is_passed_over(clean, tmp_path, spoil, tags, reason):
    cine = read_cine(dicom.save(series(clean, 1) + series(spoil(slice_of(clean, 5)), 2, **tags), tmp_path))
    assert_same(cine, clean)
    assert f"the later {reason}, so the earlier (series 1) is used" in cine.notes[0]
    assert codes(cine) == ["unused_retake"] * ("SequenceName" in tags)


def test_still_retakes_of_most_slices_are_passed_over(clean, tmp_path):
    retakes = [image for part in slices_of(clean)[2:8] for image in series(mistriggered(part), 2)]
    assert_same(read_cine(dicom.save(series(clean, 1) + retakes, tmp_path)), clean)


def test_a_retake_that_names_no_pulse_sequence_is_used(clean, tmp_path):
    first = clean.voxels.copy()
    first[:, 5] //= 2
    files = series(replace(clean, voxels=first), 1, SequenceName="*tfi2d1")
    files += series(slice_of(clean, 5), 2, SequenceName="")
    assert_same(cine := read_cine(dicom.save(files, tmp_path)), clean)
    assert cine.warnings == ()


def test_a_field_of_view_that_cuts_the_heart_is_warned_of(clean, tmp_path):
    parts = [half_the_field(part) if index == 5 else part for index, part in enumerate(slices_of(clean))]
    assert codes(read_cine(dicom.save(one_by_one(parts), tmp_path))) == ["small_field"]


def test_two_halves_of_different_sequences_are_one_stack(clean, tmp_path):
    basal = replace(slice_of(clean, 5), voxels=clean.voxels[:, 5:])
    files = series(replace(clean, voxels=clean.voxels[:, :5]), 1) + series(basal, 2, SequenceName="*fl2d1")
    assert_same(cine := read_cine(dicom.save(files, tmp_path)), clean)
    assert codes(cine) == ["mixed_sequences"]


def test_another_days_slice_is_not_passed_over_in_silence(clean, tmp_path):
    later = slice_of(replace(clean, voxels=clean.voxels // 2), 5)
    cine = read_cine(dicom.save(series(clean, 1) + series(later, 2, StudyDate="20240101"), tmp_path))
    assert_same(cine, clean)
    assert cine.notes[0].startswith("Series 2: ")


def tilted(part, degrees):
    matrix, middle = part.geometry.ijk_to_lps.copy(), [*(np.array(part.voxels.shape[:1:-1]) - 1) / 2, 0, 1]
    centre, axis = matrix @ middle, matrix[:3, 0] / np.linalg.norm(matrix[:3, 0])
    matrix[:3, :3] = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix() @ matrix[:3, :3]
    matrix[:, 3] += centre - matrix @ middle
    return replace(part, geometry=Geometry(matrix))


@pytest.mark.parametrize(
    ("change", "tags", "warnings"),
    [
        (lambda clean: tilted(slice_of(clean, 9), 3), {}, []),
        (lambda clean: tilted(slice_of(clean, 9), 8), {}, ["uneven_slices"]),
        (lambda clean: slice_of(clean, 9, offset=0.35), {}, ["uneven_slices"]),
        (lambda clean: slice_of(clean, 9), {"SequenceName": "*fl2d1"}, ["mixed_sequences"]),
        (lambda clean: at_rate(slice_of(clean, 9), 1.45), {}, ["mixed_heart_rates"]),
    ],
)
def test_an_added_basal_slice_is_used_and_its_defects_are_named(clean, tmp_path, change, tags, warnings):
    files = series(replace(clean, voxels=clean.voxels[:, :9]), 1) + series(change(clean), 2, **tags)
    assert_same(cine := read_cine(dicom.save(files, tmp_path)), clean)
    assert codes(cine) == warnings
    if tags:  # a stack that the user names is taken alone, but not in silence
        assert codes(read_cine(tmp_path, series="1")) == ["incomplete"]


@pytest.mark.parametrize("seed", range(6))
def test_prospective_gating_keeps_each_frame_at_its_time(clean, tmp_path, seed):
    counts = np.random.default_rng(seed).permutation([10, 10, 10, 9, 9, 9, 9, 9, 8, 8])
    parts = [with_frames(part, np.arange(count)) for part, count in zip(slices_of(clean), counts, strict=True)]
    cine = read_cine(dicom.save(one_by_one(parts), tmp_path))
    assert (cine.times_ms, cine.warnings) == (clean.times_ms, ())
    for index, count in enumerate(counts):
        nearest = {10: [8, 9], 9: [8, 8], 8: [7, 0]}[count]
        np.testing.assert_array_equal(cine.voxels[:, index], clean.voxels[[*range(8), *nearest], index])


@pytest.mark.parametrize("rate", [1, 0.85, 1.2])
def test_retrospective_gating_keeps_each_frame_at_its_share_of_the_beat(sample, clean, tmp_path, rate):
    parts = slices_of(clean)
    parts[4] = at_rate(replace(parts[4], voxels=sample[0].voxels[:, 4:5, ::2, ::3], times_ms=sample[0].times_ms), rate)
    assert_same(cine := read_cine(dicom.save(one_by_one(parts), tmp_path)), clean)
    assert "Slice 4 was acquired with another number of frames" in cine.notes[0]


def test_several_beats_are_delivered_whole_unless_their_clock_breaks(clean, tmp_path):
    beats = replace(clean, voxels=np.tile(clean.voxels[:, 3:6], (11, 1, 1, 1)), times_ms=tuple(range(0, 9900, 90)))
    cine = read_cine(dicom.save(series(beats, 1), tmp_path / "running"))
    assert (cine.times_ms, cine.cycle_ms, len(cine.voxels)) == (beats.times_ms, None, 110)
    for name, start in (("reset", 0), ("paused", 1400)):
        times = clean.times_ms + tuple(start + time for time in clean.times_ms)
        two = replace(clean, voxels=np.concatenate([clean.voxels // 2, clean.voxels]), times_ms=times)
        assert_same(read_cine(dicom.save([dicom.enhanced(dicom.images(two).T)], tmp_path / name)), clean)


@pytest.mark.parametrize(
    ("index", "frames", "kept", "warning"),
    [
        (0, [0, 1, 2, 4, 5, 6, 7, 8, 9], np.s_[:], "missing_frames"),
        (8, [1, 2, 3, 4, 5, 6, 7, 8, 9], np.s_[:], "missing_frames"),
        (9, [0, 1, 2], np.s_[:9], "incomplete"),
        (8, [], np.s_[:8], "incomplete"),
        (1, [], np.s_[2:], "incomplete"),
    ],
)
def test_a_defect_near_an_end_does_not_refuse_the_study(clean, tmp_path, index, frames, kept, warning):
    parts = slices_of(clean)
    parts[index] = with_frames(parts[index], frames) if frames else None
    cine = read_cine(dicom.save(one_by_one(parts), tmp_path))
    assert codes(cine) == [warning]
    there = frames if warning == "missing_frames" else np.s_[:]
    np.testing.assert_array_equal(cine.voxels[there], clean.voxels[there, kept])
    origin = slice_of(clean, kept.start or 0).geometry.ijk_to_lps
    np.testing.assert_allclose(cine.geometry.ijk_to_lps, origin, atol=0.02)


def test_a_retake_stands_in_for_a_damaged_file(clean, tmp_path):
    datasets = dicom.images(clean)
    datasets[3, 5].PixelData = b"ab"
    cine = read_cine(dicom.save([*datasets.ravel(), *series(slice_of(clean, 5), 2)], tmp_path))
    assert_same(cine, clean)
    assert codes(cine) == ["damaged_files"]
