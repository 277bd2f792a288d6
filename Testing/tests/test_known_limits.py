"""The limits of the quality checks, each from both sides; and the other numbers that a cohort publishes."""

from dataclasses import replace

import numpy as np
import pytest

from cardiac_cine.cine import Geometry
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import CineError
from cardiac_cine.labels.hinges import Source
from cardiac_cine.measuring.agreement import intraclass_correlation, overlap
from cardiac_cine.measuring.diastole import pre_contraction_frame
from cardiac_cine.measuring.images import image_warnings
from support import known_values as known
from support.known_heart import BLOOD, FOUR_CHAMBER, MUSCLE, OUTSIDE, STACK, THREE_CHAMBER, TWO_CHAMBER
from support.measuring import Labelled, indicators_of, labelled, measured
from support.phantoms import APEX

TAPER = np.array([0, 0.9, 1, 0.9, 0.75, 0.55, 0.4, 0.2])
"""The area of each slice, as a share of the largest."""
ED_AND_ES = np.array([[1], [0.5]])
BEAT = 0.75 + 0.25 * np.cos(2 * np.pi * np.arange(20) / 20)[:, None]
PIXEL_MM = 2
_OFFSETS = np.arange(56) - 33.2 + 1j * (np.arange(48)[:, None] - 23.6)


def counted(lv, wall=None, rv=None, slice_mm=10):
    """A stack with exactly these (frame, slice) areas, in units of 500 pixels. By default the RV is as large as the LV.

    The LV is round, and the RV lies to its left.
    """
    areas = np.broadcast_arrays(lv, 0.6 * (lv > 0) if wall is None else wall, lv if rv is None else rv)
    cavity, muscle, right = (np.rint(500 * area)[..., None, None] for area in areas)
    rank = np.abs(_OFFSETS).argsort(None).argsort().reshape(_OFFSETS.shape)
    labels = np.select([rank < cavity, rank < cavity + muscle], [1, 2])
    free = (labels == 0) & (_OFFSETS.real < 0) & (np.abs(_OFFSETS.imag) < 20)
    order = np.where(free, rank, rank.size).reshape(*labels.shape[:2], -1).argsort().argsort().reshape(labels.shape)
    labels[order < right] = 3
    matrix = np.diag([PIXEL_MM, PIXEL_MM, slice_mm, 1.0])
    return Labelled("short-axis", labels.astype(np.uint8), matrix, oriented=False, beat_frames=len(labels))


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def epicardium(areas):
    return replace(counted(areas, wall=0, rv=0), is_epicardium=True)


def places(code, *views):
    return [(warning.frame, warning.slice) for warning in measured(*views).warnings if warning.code == code]


def with_open_wall(degrees):
    stack = counted(ED_AND_ES * TAPER)
    stack.labels[1, 3][(stack.labels[1, 3] == 2) & (np.abs(np.angle(_OFFSETS, deg=True)) < degrees / 2)] = 0
    return stack


def with_spike(share):
    """Frame 5 lies above both its neighbours by this share of the EDV."""
    areas = BEAT * TAPER
    areas[5] = areas[4]
    areas[5, 3] += 0.3 * share * TAPER.sum()
    areas[5] += 0.7 * share * TAPER
    return counted(areas, rv=BEAT * TAPER)


LIMITS = {
    "base": ("base", lambda x: counted(ED_AND_ES * changed(TAPER, 0, x)), 0.67, 0.73, (0, 0)),
    "base, by the RV": (
        "base",
        lambda x: counted(ED_AND_ES * changed(TAPER, 0, 1), rv=ED_AND_ES * changed(TAPER, 0, x)),
        0.27,
        0.33,
        (0, 0),
    ),
    "base, at ES": ("base", lambda x: counted(ED_AND_ES * np.c_[[1, x], [TAPER[1:]] * 2]), 0.67, 0.73, (0, 0)),
    "base, stored last": ("base", lambda x: counted(ED_AND_ES * changed(TAPER, 0, x)[::-1]), 0.67, 0.73, (0, 7)),
    "base of an epicardium": ("base", lambda x: epicardium(ED_AND_ES * changed(TAPER, 0, x)), 0.87, 0.93, (0, 0)),
    "apex": ("apex", lambda x: counted(ED_AND_ES * changed(TAPER, 7, x)), 0.27, 0.33, (0, 7)),
    "apex of an epicardium": ("apex", lambda x: epicardium(ED_AND_ES * changed(TAPER, 7, x)), 0.42, 0.48, (0, 7)),
    "slice distance": ("sparse", lambda x: counted(ED_AND_ES * TAPER, slice_mm=x), 12.4, 12.6, (0, None)),
    "slices": ("sparse", lambda x: counted(ED_AND_ES * TAPER * (np.arange(8) <= x)), 5, 4, (0, None)),
    "gap in the LV": ("gap", lambda x: counted(changed(ED_AND_ES * TAPER, (1, 4), x), rv=TAPER), 0.1, 0, (1, 4)),
    "gap in the RV": ("gap", lambda x: counted(ED_AND_ES * TAPER, rv=changed(TAPER, 3, x)), 0.1, 0, (0, 3)),
    "open wall": ("open_wall", with_open_wall, 14, 36, (1, 3)),
    # Of six frames, one with 1 + x times the wall lies 5x / (6 + x) above the mean: 13% at x = 0.16.
    "drift": (
        "drift",
        lambda x: counted(BEAT[::2][:6] * TAPER, changed(np.tile(0.6 * (TAPER > 0), (6, 1)), (4, 5), 0.6 + 4.2 * x)),
        0.145,
        0.175,
        (4, 5),
    ),
    # The stroke volume is half the EDV, so the limit is 13.5% of the EDV.
    "jump": ("jump", with_spike, 0.125, 0.145, (5, 3)),
    # The LV ejects 47 ml, so the limit is 16.5 + 8 ml, and the RV must eject 22.5 ml: 24% of its 94.
    "stroke volumes": (
        "stroke_volumes",
        lambda x: counted(ED_AND_ES * TAPER, rv=np.array([[1], [1 - x]]) * TAPER),
        0.26,
        0.22,
        (1, 2),
    ),
    "confidence": (
        "confidence",
        lambda x: replace(counted(ED_AND_ES * TAPER), confidence=changed(np.ones((2, 8)), ([1, 1], [3, 0]), [x, 0.2])),
        0.91,
        0.89,
        (1, 3),
    ),
    "a frame drawn in part": (
        "unlabelled",
        lambda x: counted(np.array([TAPER, 0.5 * TAPER, 0.8 * TAPER * (np.arange(8) <= x)])),
        3,
        2,
        (2, None),
    ),
}
"""For each check: its code, a stack with one parameter, a value within the limit, one beyond, and the place named."""


@pytest.mark.parametrize("name", LIMITS)
def test_a_check_warns_beyond_its_limit_and_names_the_place(name):
    code, stack, within, beyond, place = LIMITS[name]
    assert places(code, stack(within)) == []
    assert places(code, stack(beyond)) == [place]


@pytest.mark.parametrize("kept", [np.s_[12:, :], np.s_[:36, :], np.s_[:, 20:], np.s_[:, :45]])
def test_each_edge_of_the_image_is_checked(kept):
    stack = counted(ED_AND_ES * TAPER)
    assert places("edge", stack) == []
    assert len(places("edge", replace(stack, labels=stack.labels[..., *kept]))) == 1


@pytest.mark.parametrize(("slices", "is_left_out"), [(9, True), (8, False)])
def test_a_thin_wall_in_the_basal_eighth_is_outflow_tract(slices, is_left_out):
    """Two basal slices have a thin wall. Rounded up, 12% of nine slices is two, and of eight only one."""
    cavity = ED_AND_ES * np.r_[[1] * (slices - 3), 0.6, 0.4, 0.2]
    found = measured(counted(cavity, wall=np.r_[0.2, 0.2, [0.6] * (slices - 2)])).to_json()
    muscle_mm = PIXEL_MM * np.sqrt(500 / np.pi) * (np.sqrt(1.6) - 1)
    assert (found["basal_lateral_thickness_ed_mm"] == pytest.approx(muscle_mm, abs=0.3)) == is_left_out


def at_ed_and_es(view):
    return labelled(view).only([view.ed, view.es])


@pytest.mark.parametrize(("shift_mm", "words"), [(10, None), (15, "15 mm below"), (-15, "15 mm above")])
def test_the_base_may_lie_one_slice_from_the_mitral_valve(shift_mm, words):
    stack, *views = (labelled(view).only([view.ed]) for view in (STACK, FOUR_CHAMBER, TWO_CHAMBER))
    stack = replace(stack, ijk_to_lps=stack.ijk_to_lps + np.outer([*APEX, 0], [0, 0, 0, shift_mm]))
    messages = [warning.message for warning in measured(stack, *views).warnings if warning.code == "valve_plane"]
    assert [words in message for message in messages] == [True] * bool(words)


@pytest.mark.parametrize(("ratio", "count"), [(1.27, 0), (1.33, 1)])
def test_heart_rates_may_differ_by_three_tenths(ratio, count):
    times_ms = tuple(TWO_CHAMBER.times_ms * ratio * FOUR_CHAMBER.beat_ms / TWO_CHAMBER.beat_ms)
    slower = replace(labelled(TWO_CHAMBER), times_ms=times_ms, beat_ms=ratio * FOUR_CHAMBER.beat_ms)
    assert len(places("mixed_heart_rates", labelled(FOUR_CHAMBER), slower)) == count


def test_each_defect_of_the_images_has_its_own_message_and_place():
    images, labels = (array[STACK.ed :: 3] for array in STACK.drawn()[:2])
    images = images + np.random.default_rng(0).normal(0, 5, images.shape)
    one_side = np.indices(labels.shape[2:])[0] < 40

    def found(spoilt):
        return [(w.message.split(",")[0][:24], w.slice) for w in image_warnings(spoilt, labels, Cycle(10, 10))]

    assert found(images) == []
    assert found(changed(images, np.s_[:, 4, 25:45, 45:65], 0)) == [("A signal void lies acros", 4)]
    assert [words for words, _ in found(np.where((labels == 2) & one_side, BLOOD, images))] == [
        "Part of the wall is too "
    ]
    assert found(changed(images, np.s_[:, 3], images[:, 3].mean(0))) == [("The heart does not beat ", 3)]
    assert found(images.clip(0, 0.9 * BLOOD)) == [("The images are saturated", None)]


def test_the_ranges_are_those_of_the_patients_sex():
    """The LV holds 94 ml and then 19, with 88 g of wall; the RV 66 ml and then 33."""
    stack = counted(np.array([[1], [0.2]]) * TAPER, rv=0.7 * ED_AND_ES * TAPER)
    outside = {sex: set(measured(stack, sex=sex).to_json()["outside_range"]) for sex in ("male", "female")}
    assert outside == {"male": {"lv_ef_percent", "rv_edv_ml"}, "female": {"lv_ef_percent"}}
    assert "outside_range" not in measured(stack).to_json()


@pytest.mark.parametrize(
    ("name", "adult", "child"), [("age_years", 18, 17), ("height_cm", 140, 139), ("weight_kg", 35, 34)]
)
def test_a_child_has_no_ranges(name, adult, child):
    stack = counted(ED_AND_ES * TAPER)
    assert [bool(measured(stack, sex="male", **{name: one}).ranges) for one in (adult, child)] == [True, False]


def test_without_an_age_a_short_lv_is_a_childs():
    areas = np.array([TAPER, 0.5 * changed(TAPER, 1, 0)])
    assert [bool(measured(counted(areas, slice_mm=mm), sex="male").ranges) for mm in (8, 7.7)] == [True, False]
    assert measured(counted(areas, slice_mm=7.7), sex="male", age_years=40).ranges
    assert measured(counted(areas, slice_mm=7.7), at_ed_and_es(FOUR_CHAMBER), sex="male").ranges


@pytest.mark.parametrize(
    ("name", "low", "high"), [("height_cm", 30, 250), ("weight_kg", 1, 400), ("age_years", 0, 120)]
)
def test_only_a_body_that_nobody_has_is_refused(name, low, high):
    stack = counted(ED_AND_ES * TAPER)
    for value in (low, high):
        assert measured(stack, **{name: value}).values
    for value in (low - 0.5, high + 0.5):
        with pytest.raises(CineError, match=f"from {low} to {high}"):
            measured(stack, **{name: value})


def atrium(*emptying, frames=25):
    """Sizes that lose these amounts from frame to frame after frame 20, and then fill evenly."""
    falling = -np.cumsum([0, *emptying])
    return np.roll(np.r_[falling, np.linspace(falling[-1], 0, frames - len(emptying) + 1)[1:-1]], 20)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        (atrium(3, 8, 5, 2, 1, 0.5, 0.5, 0.5, 1, 3, 6, 2), 4),
        (atrium(3, 8, 5, 2, 1, 0.5, 0.5, 0.5, 2, 3, 6, 2), 3),
        (atrium(3, 8, 5, 2, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 6), 6),
        (atrium(3, 8, 5, 4, 4, 4, 3.4, 4, 4, 5, 6, 2), 2),
        (atrium(3, 8, 5, 4, 4, 4, 3.8, 4, 4, 5, 6, 2), None),
        (atrium(3, 8, 5, 2, 1, 0, 0, 0, 0, 0, 1, 0.4), 5),
        (atrium(3, 8, 5, 2, 1, 0, 0, 0, 0, 0, 0.8, 0.2), None),
        (atrium(1, 3, 2, 1, 0.5, 0.5, 0.5, 4, 9, 12, 8, 2), 2),
        (atrium(1, 3, 2, 1, 0.5, 0.5, 4, 7, 10, 12, 8, 2), 1),
        (atrium(1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 8, 2), None),
        (atrium(8, 5, 1, 0, 0, 3, 6, frames=16), 9),
        (atrium(8, 5, 1, 0, 0, 3, 6, frames=15), None),
    ],
)
def test_the_atriums_contraction_starts_after_a_pause(sizes, expected):
    assert pre_contraction_frame(sizes, Cycle(len(sizes), len(sizes))) == expected


def test_a_view_with_too_few_frames_takes_the_others_atrial_contraction():
    views = FOUR_CHAMBER, replace(TWO_CHAMBER, frames=15)
    true = known.long_axis(views).values["la_pre_contraction_ml"]
    assert measured(*map(labelled, views)).values["la_pre_contraction_ml"] == pytest.approx(true, rel=0.025)


def test_an_atrium_that_only_the_second_view_shows_is_put_on_the_first_views_frames():
    four = labelled(FOUR_CHAMBER)
    found = measured(replace(four, labels=four.labels * (four.labels != 4)), labelled(TWO_CHAMBER))
    true = [known.area_length_ml([TWO_CHAMBER], "la", phase) for phase in FOUR_CHAMBER.phases]
    assert found.curves["la_ml"] == pytest.approx(true, rel=0.025)


def with_second_valve(view, source, frames):
    """Give a view whose tricuspid or aortic hinges only stand in, except on these frames."""
    one = labelled(view)
    sources = changed(np.full(one.hinges.shape, Source.FOUND), np.s_[:, 1], Source.GUESSED)
    return replace(one, sources=changed(sources, (frames, 1), source))


def test_the_rvs_values_need_its_hinges_at_ed_and_at_es():
    ed, es, true = (
        FOUR_CHAMBER.ed,
        FOUR_CHAMBER.es,
        known.long_axis([FOUR_CHAMBER]) | known.long_axis_strain([FOUR_CHAMBER]),
    )
    keys = ["tapse_mm", "rv_fac_percent", "rv_free_wall_strain_percent"]
    for frames in ([], [ed], [es]):
        found = measured(with_second_valve(FOUR_CHAMBER, Source.PLACED, frames), strain=True)
        assert not set(keys) & set(found.values)
        assert [warning.code for warning in found.warnings] == ["lost_hinge"]
    found = measured(with_second_valve(FOUR_CHAMBER, Source.PLACED, [ed, es]), strain=True)
    assert [found.values[key] for key in keys] == pytest.approx([true.values[key] for key in keys], rel=0.05)
    assert found.warnings == []


def test_a_three_chamber_view_without_its_aortic_valve_gives_no_strain_of_the_lv():
    found = measured(with_second_valve(THREE_CHAMBER, Source.GUESSED, []), strain=True)
    assert [warning.code for warning in found.warnings] == ["lost_hinge"]
    assert "gls_percent" not in found.values


@pytest.mark.parametrize(("frames", "count"), [(16, 9), (15, 0)])
def test_the_annulus_has_velocities_from_16_frames_a_beat(frames, count):
    values = measured(labelled(replace(TWO_CHAMBER, frames=frames))).values
    assert sum("prime" in key for key in values) == count


def test_without_an_atrial_contraction_there_is_no_a_prime():
    view = replace(TWO_CHAMBER, kick=0)
    values, true = measured(labelled(view)).values, known.long_axis([view]).values
    assert "mitral_a_prime_cm_per_s" not in values
    assert values["mitral_e_prime_cm_per_s"] == pytest.approx(true["mitral_e_prime_cm_per_s"], rel=0.03)


def test_a_hinges_jitter_between_close_frames_does_not_pass_for_speed():
    """The frames are 15 ms apart, and the hinges swing by 0.4 mm to either side over four of them."""
    view = replace(TWO_CHAMBER, frames=60, beat_ms=900)
    one, jitter = labelled(view), 0.4 * np.sin(np.arange(60) * np.pi / 2) * np.exp(1j * view.turn)
    values = measured(replace(one, hinges=one.hinges + jitter[:, None, None])).values
    true = {key: value for key, value in known.long_axis([view]).values.items() if "prime" in key}
    assert {key: values[key] for key in true} == pytest.approx(true, rel=0.03)


def test_the_indicators_of_a_stack_with_known_flaws():
    """Slice 3 is shifted by 6 mm and has darker blood, and the wall gains a quarter by ES."""
    stack = counted(ED_AND_ES * TAPER, wall=np.array([[0.6], [0.75]]) * (TAPER > 0))
    stack.labels[:, 3] = np.roll(stack.labels[:, 3], 3, 1)
    speckle = 30 * (-1) ** np.indices(stack.labels.shape[2:]).sum(0)
    images = np.choose(stack.labels, [OUTSIDE, BLOOD, MUSCLE + speckle, BLOOD])
    dimmed = np.where((stack.labels == 1) & (np.arange(8) == 3)[:, None, None], BLOOD - 150, images)
    found = indicators_of(replace(stack, images=dimmed, confidence=np.full((2, 8), 0.93)))
    radii_mm = PIXEL_MM * np.sqrt(500 * (ED_AND_ES * TAPER + [[0.6], [0.75]])[:, 1:7] / np.pi)
    true = {
        "uncertainty": 0.07,
        "noise": np.log(60 / (BLOOD - MUSCLE)),
        "odd_slice": np.sqrt(150 / (BLOOD - MUSCLE)),
        "slice_shift": np.sqrt(6),
        "slice_size": np.sqrt(np.abs(np.diff(radii_mm, 2)).max() / 2 / radii_mm.max()),
        "wall_change": np.log(1.25),
        "long_heart": np.log(70 / (2 * radii_mm[0].max())),
        "short_heart": -np.log(70 / (2 * radii_mm[0].max())),
    }
    beating = found.pop("still_slice")
    assert found == pytest.approx(true, rel=0.05)
    assert indicators_of(replace(stack, images=changed(images, (1, 3), images[0, 3])))["still_slice"] > beating + 3


def test_the_largest_and_the_mean_distance_between_two_outlines():
    """Of the 8 + 9 voxels on the two outlines, one lies 6 mm from the other outline, and the rest on it."""
    one = changed(np.zeros((1, 9, 9), bool), np.s_[0, 1:4, 1:4], True)
    found = overlap(one, changed(one, (0, 2, 7), True), Geometry.from_spacing(10, 1, 1.5), whole=False)
    assert (found.dice, found.hausdorff_mm, found.mean_surface_distance_mm) == pytest.approx((18 / 19, 6, 6 / 17))


def test_equal_readers_have_an_icc_of_1_if_there_are_three_studies():
    ratings = np.array([[1.0, 1], [4, 4], [9, 9]])
    assert intraclass_correlation(ratings) == (1, 1, 1)
    assert np.isnan(intraclass_correlation(ratings[:2])).all()
