"""The right series are taken from a whole examination, every series is accounted for, and the slices are in step."""

import json
from dataclasses import asdict, replace

import nibabel
import numpy as np
import pytest

from cardiac_cine.cine import CHAMBERS, LPS_TO_RAS, Geometry, View
from cardiac_cine.errors import AmbiguousStudyError, CineError
from cardiac_cine.reading import list_short_axes, read_cine, read_examination, read_labels
from cardiac_cine.reading.heart_rate import timed_by
from cardiac_cine.reading.synchrony import frames_in_step
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.workflow.naming import studies_in
from cardiac_cine.writing.nifti import write_nifti
from support import dicom
from support.cines import codes
from support.dicom import slice_of
from support.examinations import (
    again,
    black_blood,
    coarse,
    faster,
    recovering,
    series,
    showing,
    spoiled,
    tagged,
    with_motion,
)

FOUR, THREE, TWO = CHAMBERS
FRAMES, SLICES, BEAT_MS = 20, 6, 900


@pytest.fixture(scope="module")
def stack(sample):
    return coarse(replace(slice_of(sample[0], 3), voxels=sample[0].voxels[:, 3 : 3 + SLICES]))


@pytest.fixture(scope="module")
def four():
    return coarse(synthetic_long_axis(FOUR)[0])


@pytest.fixture(scope="module")
def two():
    return coarse(synthetic_long_axis(TWO)[0])


@pytest.fixture
def saved(stack, four, two, tmp_path):
    """Save the stack as series 1 and its views as 2 and 3, with further series. None leaves one out."""

    def save(further=(), **tags):
        files = {number: series(cine, number, **tags) for number, cine in enumerate((stack, four, two), 1)}
        return dicom.save([file for file in (files | dict(further)).values() if file], tmp_path / "study")

    return save


def marked(cine):
    voxels = cine.voxels.copy()
    voxels[..., 30:37, 44] = voxels[..., 33, 41:48] = 2000
    return replace(cine, voxels=voxels)


def order(examination):
    return [cine.series for cine in examination.candidates]


def reasons(examination):
    return {one.name: one.reason for one in examination.series if one.status == "passed over"}


def frames_shown(cine, clean):
    """The (frame, slice) frame of `clean` that each image is."""
    return np.abs(cine.voxels[:, None].astype(int) - clean.voxels).sum((3, 4)).argmin(1)


def test_every_series_is_listed_without_the_patients_name(saved, stack, four):
    screenshot = series(four, 9, PhotometricInterpretation="RGB")
    still = series(replace(four, voxels=four.voxels[:1]), 4, SeriesDescription="scout of Mr Sample")
    found = read_examination(saved({4: still, 5: series(again(slice_of(stack, 2)), 5), 9: screenshot}))
    assert [tuple(one.values()) for one in json.loads(json.dumps(list(map(asdict, found.series))))] == [
        ("1.0,1.1,1.3,1.4,1.5", 'series 1 "cine sa", 5 slices x 20 frames', "used", ""),
        (
            "1.2",
            'series 1 "cine sa", 1 slice x 20 frames',
            "passed over",
            "It was acquired again, and series 5 is used instead.",
        ),
        ("2", 'series 2 "cine sa", 1 slice x 20 frames', "candidate", ""),
        ("3", 'series 3 "cine sa", 1 slice x 20 frames', "candidate", ""),
        ("4", "series 4, 1 slice x 1 frame", "passed over", "It is no cine: it has 1 frame."),
        ("5", 'series 5 "cine sa", 1 slice x 20 frames', "used", ""),
        ("9", 'series 9 "cine sa"', "passed over", "It is in colour."),
    ]
    assert [cine.series for cine in found.all] == ["1", "3", "2"]


@pytest.mark.parametrize("has_stack", [True, False])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (recovering, "changes its contrast"),
        (tagged, "is tagged"),
        (marked, "copy of series 2, with marks"),
        (lambda cine: with_motion(cine, 0.15), "does not beat"),
    ],
)
def test_a_later_series_that_is_unfit_is_passed_over(saved, four, spoil, reason, has_stack):
    found = read_examination(saved({7: series(spoil(four), 7)} | ({} if has_stack else {1: None})))
    assert order(found) == ["3", "2"]
    assert reason in reasons(found)["7"]


@pytest.mark.parametrize(
    ("change", "tags"),
    [
        (lambda cine: with_motion(cine, 0.45), {}),
        (black_blood, {}),
        (again, {"SequenceName": "*fl2d1"}),
        (again, {"ImageType": ["DERIVED", "PRIMARY", "M"]}),
        (again, {"SeriesDescription": "4ch stress"}),
        (lambda cine: faster(cine, 1.45), {}),
        (lambda cine: replace(again(cine), voxels=again(cine).voxels[:11], times_ms=cine.times_ms[:11]), {}),
    ],
)
def test_a_later_series_that_is_poorer_comes_last(saved, four, change, tags):
    assert order(read_examination(saved({7: series(change(four), 7, **tags)}))) == ["3", "2", "7"]


def test_the_latest_of_equals_comes_first_and_a_marked_copy_never(saved, four):
    found = read_examination(saved({2: series(marked(four), 2), 6: series(four, 6), 7: series(again(four), 7)}))
    assert order(found) == ["7", "6", "3"]


def test_no_series_of_a_flow_scan_is_a_view(saved, four):
    flow = {
        number: series(spoiled(four), number, SequenceName="*fl2d1", ImageType=["ORIGINAL", "PRIMARY", kind])
        for number, kind in ((7, "M"), (8, "MAG"), (9, "P"))
    }
    found = read_examination(saved(flow | {2: None}))
    assert (order(found), list(reasons(found))) == (["3"], ["7", "8", "9"])
    assert "flow scan" in reasons(found)["7"]


def test_twins_without_distortion_correction_give_way(saved, stack, four, two):
    twins = {
        number: series(showing(cine, np.roll(cine.voxels, 1, 3)), number, ImageType=["ORIGINAL", "PRIMARY", "M", "ND"])
        for number, cine in enumerate((stack, four, two), 11)
    }
    found = read_examination(folder := saved(twins))
    np.testing.assert_array_equal(found.main.voxels, stack.voxels)
    assert (order(found), list(reasons(found)), list_short_axes(folder)) == (["3", "2"], ["11", "12", "13"], {})
    assert "series 11" in read_cine(folder, series="11").description


def test_each_slice_of_a_long_axis_stack_is_a_candidate(saved, four):
    voxels = np.concatenate([np.roll(four.voxels, index, 2) for index in range(7)], axis=1)
    found = read_examination(folder := saved({2: series(replace(four, voxels=voxels), 2)}))
    assert sorted(order(found)) == [*(f"2.{index}" for index in range(7)), "3"]
    with pytest.raises(AmbiguousStudyError, match="has 7 slices"):
        read_examination(folder, series="4ch=2")
    chosen = read_examination(folder, series="4ch=2.1").cines[FOUR]
    assert any(np.array_equal(chosen.voxels[:, 0], voxels[:, index]) for index in (1, 5))  # counted from either end


def test_the_short_axis_of_a_mirror_image_heart_is_no_long_axis_stack(saved, stack, four, two):
    def mirrored(cine):
        return replace(
            cine, geometry=replace(cine.geometry, ijk_to_lps=np.diag([-1, 1, 1, 1]) @ cine.geometry.ijk_to_lps)
        )

    found = read_examination(saved({n: series(mirrored(cine), n) for n, cine in enumerate((stack, four, two), 1)}))
    assert (found.main.geometry.is_off_axis, found.main.voxels.shape[1], order(found)) == (True, SLICES, ["3", "2"])


def test_a_derived_stack_keeps_its_original_views(saved, stack):
    assert order(read_examination(saved({1: series(stack, 1, ImageType=["DERIVED", "PRIMARY", "M"])}))) == ["3", "2"]


@pytest.mark.parametrize("name", ["cine flowcomp", "pre-stress rest", "sa grid 2"])
@pytest.mark.parametrize("named", [1, 2])
def test_no_series_is_dropped_by_its_name(saved, stack, four, name, named):
    found = read_examination(saved({named: series((stack, four)[named - 1], named, SeriesDescription=name)}))
    np.testing.assert_array_equal(found.main.voxels, stack.voxels)
    assert sorted(order(found)) == ["2", "3"]


def test_a_slice_with_another_name_completes_the_stack_unless_it_is_another_scan(saved, stack):
    others, last = series(replace(stack, voxels=stack.voxels[:, :-1]), 1), slice_of(stack, SLICES - 1)
    for tags, slices in (({}, SLICES), ({"SequenceName": "*fl2d1"}, SLICES - 1)):
        cine = read_cine(saved({1: others, 4: series(last, 4, SeriesDescription="base flowcomp", **tags)}))
        np.testing.assert_array_equal(cine.voxels, stack.voxels[:, :slices])


def test_a_view_with_twice_the_frames_is_as_good(saved, four):
    voxels = np.stack([four.voxels, (four.voxels + np.roll(four.voxels, -1, 0)) // 2], 1).reshape(-1, 1, 84, 84)
    found = read_examination(saved({7: series(replace(four, voxels=voxels, times_ms=np.arange(40) * 22.5), 7)}))
    assert order(found) == ["7", "3", "2"]
    assert (found.candidates[0].cycle.is_closed, found.candidates[0].frame_ms) == (True, 22.5)


def test_the_user_chooses_a_series_for_each_view(saved, four):
    folder = saved({7: series(still := with_motion(four, 0.1), 7)})
    found = read_examination(folder, series="4ch=7")
    np.testing.assert_array_equal(found.cines[FOUR].voxels, still.voxels)
    assert (found.cines[FOUR].view, found.main.view, order(found)) == (FOUR, View.SHORT_AXIS, ["3", "2"])
    found = read_examination(folder, series="1, 2CH = 3")
    assert ({view: cine.series for view, cine in found.cines.items()}, order(found)) == (
        {View.SHORT_AXIS: "1", TWO: "3"},
        ["2"],
    )
    found = read_examination(folder, series="2,3 4ch=2")
    assert (list(found.cines), order(found), list(reasons(found))) == ([FOUR], ["3"], ["1", "7"])
    for text, cause in (("4ch=8", "no series 8"), ("5ch=2", "each view once"), ("4ch=2 2ch=2", "each view once")):
        with pytest.raises(CineError, match=cause):
            read_examination(folder, series=text)


@pytest.mark.parametrize(("pace", "views"), [(1.4, (["3", "2"], ["12"])), (1.05, (["12", "3", "2"],) * 2)])
def test_rest_and_stress_each_have_their_own_retakes_and_views(saved, stack, four, pace, views):
    stress, retake = faster(stack, pace), with_motion(slice_of(stack, 2), 0.95)
    folder = saved({4: series(retake, 4), 11: series(stress, 11), 12: series(faster(four, pace), 12)})
    with pytest.raises(AmbiguousStudyError):
        read_examination(folder)
    assert list(list_short_axes(folder)) == ["sa=1", "sa=11"]
    at_rest, stressed = (read_examination(folder, series=choice) for choice in list_short_axes(folder))
    assert (order(at_rest), order(stressed)) == views
    np.testing.assert_array_equal(at_rest.main.voxels[:, 2], retake.voxels[:, 0])
    np.testing.assert_array_equal(stressed.main.voxels, stress.voxels)


@pytest.mark.parametrize("leads", [(0, 0, 4, 0, 0, 0), (0, 3, -3, 0, -4, 0), (5, 12, 1, 17, 8, 14)])
def test_slices_out_of_step_are_brought_into_step(saved, stack, leads):
    shifted = replace(stack, voxels=stack.voxels[(np.arange(FRAMES)[:, None] + leads) % FRAMES, np.arange(SLICES)])
    cine = read_cine(saved({1: series(shifted, 1)}))
    shown = frames_shown(cine, stack)
    first = 0 if 0 in leads else shown[0, 0]
    assert (shown == (np.arange(FRAMES)[:, None] + first) % FRAMES).all()
    assert codes(cine) == ["out_of_step"]
    assert [plane.index % FRAMES for plane in cine.source.planes[0]] == [(first - lead) % FRAMES for lead in leads]


def test_a_file_out_of_step_stays_as_it_is_since_its_labels_must_overlay_it(stack, tmp_path):
    voxels = stack.voxels.copy()
    voxels[:, 2] = np.roll(voxels[:, 2], 4, 0)
    write_nifti(replace(stack, voxels=voxels), tmp_path / "sa.nii")
    np.testing.assert_array_equal((cine := read_cine(tmp_path / "sa.nii")).voxels, voxels)
    assert codes(cine) == ["out_of_step"]


def real_time(stack, index, r_waves_ms, start_ms, frames, *, has_trigger=True):
    """A slice that runs freely at 45 ms a frame. Systole lasts 360 ms, however long the beat."""
    clock = start_ms + 45 * np.arange(frames)
    beat = np.searchsorted(r_waves_ms, clock, "right") - 1
    since, lengths = clock - np.take(r_waves_ms, beat), np.diff(r_waves_ms)[beat]
    phases = [np.interp(time, [0, 360, length], [0, 8, FRAMES]) for time, length in zip(since, lengths, strict=True)]
    voxels = stack.voxels[np.round(phases).astype(int) % FRAMES, index : index + 1]
    times = since if has_trigger else clock - start_ms
    return series(replace(slice_of(stack, index), voxels=voxels, times_ms=times.tolist()), 10 + index)


@pytest.mark.parametrize(
    ("beats_ms", "frames", "has_trigger"),
    [
        ((900, 910, 890, 900), 50, True),
        ((700, 900, 500, 1300), 60, True),
        ((900,) * 4, 21, True),
        ((900,) * 4, 45, False),
    ],
)
def test_a_real_time_stack_is_cut_to_one_beat_in_step(stack, tmp_path, beats_ms, frames, has_trigger):
    r_waves = np.cumsum([0, *beats_ms])
    starts = (100, 260, 530, 410, 640, 330)
    files = [real_time(stack, z, r_waves, ms, frames, has_trigger=has_trigger) for z, ms in enumerate(starts)]
    cine = read_cine(dicom.save(files, tmp_path))
    assert (len(cine.voxels), cine.frame_ms, cine.cycle.is_closed) == (FRAMES, 45, True)
    shown = frames_shown(cine, stack)
    errors = (shown - np.arange(FRAMES)[:, None] - (0 if has_trigger else shown[0, 0]) + 1) % FRAMES - 1
    assert errors.max() <= 1
    assert codes(cine) == ([] if has_trigger else ["out_of_step"])
    assert cine.cycle_ms == (pytest.approx(BEAT_MS, abs=10) if has_trigger else None)


def test_real_slices_are_left_in_step_and_found_out_of_it(real):
    for cine in real.cycles().values():
        voxels = cine.voxels[..., ::2, ::2]
        frames, slices = voxels.shape[:2]
        for kept in (np.s_[:], np.s_[:-3], np.s_[2:]):
            assert frames_in_step(voxels[:, kept]) is None
        shown = (np.arange(frames)[:, None] + np.resize([0, 4, -4, 7, -2, 9], slices)) % frames
        first = shown[frames_in_step(voxels[shown, np.arange(slices)])[0], np.arange(slices)][slices // 3 : -1]
        assert np.ptp((first - first[0] + frames // 2) % frames) <= 2


def test_a_real_apical_slice_is_shifted_with_the_rest(real):
    shown = (np.arange(25)[:, None] + [2, -2, 4, -3, 3, 0]) % 25
    first = shown[frames_in_step(real.siemens().voxels[shown, np.arange(6)])[0], np.arange(6)]
    assert np.ptp((first[:5] - first[0] + 12) % 25) <= 2  # the last slice shows the atria


@pytest.mark.parametrize(
    ("factor", "tags", "frame_ms"),
    [
        (6.25, {}, None),
        (1000, {}, None),
        (0.1, {}, None),
        (6.25, {"NominalInterval": BEAT_MS}, 45),
        (2.5, {"NominalInterval": BEAT_MS}, None),
    ],
)
def test_trigger_times_in_the_wrong_unit_give_no_heart_rate(saved, stack, factor, tags, frame_ms):
    wrong = replace(stack, times_ms=tuple(round(time / factor, 4) for time in stack.times_ms))
    cine = read_cine(saved({1: series(wrong, 1, **tags)}))
    assert (cine.frame_ms, codes(cine)) == (frame_ms, [] if frame_ms else ["frame_times"])
    timed = timed_by(cine, 75)
    assert (timed.frame_ms, codes(timed)) == (frame_ms or 40, [])


def test_a_mouse_may_have_a_fast_heart_and_a_person_not(saved, stack):
    geometry = replace(stack.geometry, ijk_to_lps=stack.geometry.ijk_to_lps @ np.diag([0.08, 0.08, 0.1, 1]))
    mouse = replace(stack, geometry=geometry, times_ms=tuple(np.arange(FRAMES) * 6.0))
    assert read_cine(saved({1: series(mouse, 1)})).frame_ms == 6
    with pytest.raises(CineError, match="from 30 to 250"):
        timed_by(stack, 500)


def test_a_folder_with_a_file_for_each_view_is_one_study(stack, four, two, tmp_path):
    (folder := tmp_path / "Doe").mkdir()
    files = {
        "la_2ch": two,
        "la_4ch": four,
        "sa": stack,
        "sa_ED": replace(stack, voxels=stack.voxels[:1], times_ms=None),
    }
    for name, cine in files.items():
        write_nifti(cine, folder / f"Doe_{name}.nii.gz")
    found = read_examination(folder)
    for cine, clean in zip(found.all, (stack, four, two), strict=True):
        np.testing.assert_array_equal(cine.voxels, clean.voxels)
    assert [one.status for one in found.series] == ["candidate", "candidate", "used", "passed over"]
    assert "Doe" not in repr(found.series)
    assert read_examination(folder, series="2ch=1").cines[TWO].series == "1"
    assert studies_in(tmp_path, tmp_path / "out") == studies_in(folder, tmp_path / "out") == {"Doe": folder}
    write_nifti(stack, folder / "Roe_sa.nii.gz")
    assert len(studies_in(folder, tmp_path / "out")) == 5
    with pytest.raises(CineError, match="holds 5 volumes"):
        read_examination(folder)


def test_files_with_no_place_in_the_patient_take_their_view_from_their_names(stack, four, two, tmp_path):
    for name, cine in {"sax": stack, "lax_4ch": four, "lax_oblique": two}.items():
        write_nifti(replace(cine, geometry=Geometry.from_spacing(10, 3, 3)), tmp_path / f"cine_{name}.nii")
    found = read_examination(tmp_path)
    assert (list(found.cines), found.candidates) == ([View.SHORT_AXIS, FOUR], ())
    np.testing.assert_array_equal(found.cines[FOUR].voxels, four.voxels)
    assert "no place in the patient" in reasons(found)["2"]


def test_views_that_are_the_slices_of_one_file_are_no_stack(real, tmp_path):
    views = [real.siemens(name).voxels[::2, :, :208, :208] for name in ("16001", "17001", "14001")]
    cine = replace(real.siemens(), voxels=np.concatenate(views, 1), geometry=Geometry.from_spacing(6, 1.4, 1.4))
    write_nifti(replace(cine, times_ms=None, cycle_ms=None), path := tmp_path / "lax.nii")
    with pytest.raises(CineError, match="different views"):
        read_examination(path)
    np.testing.assert_array_equal(read_examination(path, series="4ch=1.2 2ch=1.1").cines[FOUR].voxels, views[2])


def test_a_lone_cine_may_have_time_as_its_third_axis(four, tmp_path):
    truth = coarse(synthetic_long_axis(FOUR)[1])
    atria = np.where(truth.voxels > 3, truth.voxels - 3, 0)  # another program's labels, with no LV
    for name, voxels in (("lax", four.voxels), ("seg", atria)):
        nibabel.save(
            nibabel.Nifti1Image(voxels[:, 0].T, LPS_TO_RAS @ four.geometry.ijk_to_lps), tmp_path / f"{name}.nii"
        )
    cine = read_examination(tmp_path / "lax.nii", view="4ch").cines[FOUR]
    np.testing.assert_array_equal(cine.voxels, four.voxels)
    assert timed_by(cine, 60).frame_ms == 50
    np.testing.assert_array_equal(read_labels(tmp_path / "seg.nii", view="4ch").voxels, atria)
    with pytest.raises(CineError, match=r"time is stored where depth belongs.*--view"):
        read_examination(tmp_path / "lax.nii")
