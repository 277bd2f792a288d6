"""Numbers agree with their curves, and the plots count time as the numbers do."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from atlas_em.command import main
from cardiac_cine.cine import Cine, Geometry, View
from cardiac_cine.cycle import Cycle
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.diastole import filling_rates
from cardiac_cine.measuring.summary import with_heart
from cardiac_cine.measuring.tables import tables_of
from cardiac_cine.measuring.timeline import Timeline
from cardiac_cine.motion.alignment import aligned
from cardiac_cine.report.page import report_page
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import RV
from cardiac_cine.writing.nifti import write_nifti
from cardiac_cine.writing.strain import write_strain
from support.known_heart import FOUR_CHAMBER, STACK, TWO_CHAMBER, eased
from support.measuring import labelled, measured
from support.phantoms import APEX

LEAD_FRAMES = 3


def timed(frames, beat_frames=None):
    """A cine of nothing, whose beat lasts a second."""
    beat_frames = beat_frames or frames
    times = tuple(np.arange(frames) * 1000 / beat_frames)
    return Cine(np.zeros((frames, 1, 2, 2)), Geometry.from_spacing(1, 1, 1), times, 1000, beat_frames)


@pytest.fixture(scope="module")
def early_rv():
    """A stack whose RV beats before its LV, and the sums of that RV's contours."""
    stack = labelled(STACK)
    labels = np.where(stack.labels == RV, 0, stack.labels)
    labels[np.roll(stack.labels == RV, -LEAD_FRAMES, 0) & (labels == 0)] = RV
    sums = np.count_nonzero(labels == RV, (1, 2, 3)) * abs(np.linalg.det(stack.ijk_to_lps)) / 1000
    return replace(stack, labels=labels, images=None), sums


@pytest.fixture(scope="module")
def examination():
    """Its four-chamber view has other frames, and another heart rate, than its stack."""
    return measured(labelled(STACK), labelled(FOUR_CHAMBER), strain=True)


def test_the_rv_is_measured_where_it_is_largest_and_smallest(early_rv):
    stack, sums = early_rv
    found = measured(stack)
    numbers, curve = found.to_json(), found.curves["rv_ml"]
    frames = [numbers["rv_ed_frame"], numbers["rv_es_frame"]]
    volumes = [found.values["rv_edv_ml"], found.values["rv_esv_ml"]]
    assert (found.ed_frame, found.es_frame) == (STACK.ed, STACK.es)
    assert volumes == pytest.approx([sums.max(), sums.min()], rel=0.01)
    assert volumes == pytest.approx(sums[frames])
    assert volumes == [curve.max(), curve.min()]
    assert f"the RV&#39;s ES (frame {frames[1]})" in report_page(found, "").decode()


def test_chosen_frames_and_a_pair_of_frames_hold_for_the_rv(early_rv):
    stack, sums = early_rv
    chosen, pair = measured(stack, ed_frame=STACK.ed, es_frame=STACK.es), measured(stack.only([STACK.ed, STACK.es]))
    for found in (chosen, pair):
        assert [found.values["rv_edv_ml"], found.values["rv_esv_ml"]] == pytest.approx(sums[[STACK.ed, STACK.es]])
    assert chosen.curves["rv_ml"].min() == pytest.approx(sums.min(), rel=0.01)


def test_an_edit_of_the_rv_on_the_frames_on_show_reaches_its_volumes(early_rv):
    stack, sums = early_rv
    view = measured(stack).result.first
    labels = view.labels.voxels.copy()
    labels[STACK.ed, 1][labels[STACK.ed, 1] == RV] = 0
    edited = replace(view, labels=replace(view.labels, voxels=labels), edited=True)
    drawn_ml = edited.sizes["rv"][STACK.ed].sum()
    assert drawn_ml < 0.9 * sums[STACK.ed]
    assert measure(edited).values["rv_edv_ml"] == pytest.approx(drawn_ml)


def test_a_view_that_stops_before_es_is_not_mixed_with_a_whole_one():
    four, two = labelled(FOUR_CHAMBER), labelled(TWO_CHAMBER)
    frames = np.arange(FOUR_CHAMBER.ed, FOUR_CHAMBER.ed + 7) % FOUR_CHAMBER.frames
    short = replace(
        four.only(frames), times_ms=four.times_ms[:7], beat_ms=four.beat_ms, beat_frames=FOUR_CHAMBER.frames
    )
    found, alone = measured(short, two), measured(two)
    assert "Its frames stop before end-systole." in " ".join(found.notes)
    assert "tapse_mm" not in found.values
    assert [found.values[key] for key in ("mapse_mm", "la_max_ml")] == [
        alone.values[key] for key in ("mapse_mm", "la_max_ml")
    ]
    heart = with_heart(measured(labelled(STACK).only([STACK.ed, STACK.es]), short)).heart
    assert list(heart.moments) == [View.SHORT_AXIS]


def test_a_view_that_cannot_be_measured_does_not_stop_the_fit():
    stack = labelled(STACK).only([STACK.ed, STACK.es])
    backwards = labelled(FOUR_CHAMBER).only([FOUR_CHAMBER.es, FOUR_CHAMBER.ed])
    found = with_heart(measured(stack, backwards, ed_frame=0, es_frame=1))
    assert "The four-chamber view is not measured." in " ".join(found.notes)
    assert list(found.heart.moments) == [View.SHORT_AXIS]


def test_a_lone_frame_does_not_stand_for_es_too():
    stack, four = (labelled(view).only([view.ed, view.es]) for view in (STACK, FOUR_CHAMBER))
    assert np.isfinite(measured(stack, four.only([0])).curves["la_ml"]).tolist() == [True, False]
    found = with_heart(measured(stack.only([0]), four))
    assert np.isfinite(found.heart.moments[View.FOUR_CHAMBER]).tolist() == [True, False]
    for shift_mm, frames, own_frames in ((-8, [0], [0, 1]), (8, [0, 1], [0])):  # under a slice, which is allowed
        shifted = replace(stack, ijk_to_lps=stack.ijk_to_lps + np.outer([*APEX, 0], [0, 0, 0, shift_mm]))
        warnings = measured(shifted.only(frames), four.only(own_frames)).warnings
        assert "valve_plane" not in [warning.code for warning in warnings]


def test_an_atrium_that_was_copied_from_ed_to_es_is_not_mixed_with_one_that_moves():
    four, two = (labelled(view).only([view.ed, view.es]) for view in (FOUR_CHAMBER, TWO_CHAMBER))
    assert measured(four, two.only([0, 0])).values["la_max_ml"] == measured(four).values["la_max_ml"]


def test_a_skipped_slice_does_not_pass_for_the_rvs_es(early_rv):
    stack, sums = early_rv
    labels = stack.labels.copy()
    labels[STACK.es + 1, 3][labels[STACK.es + 1, 3] == RV] = 0
    found = measured(replace(stack, labels=labels))
    assert found.values["rv_esv_ml"] == pytest.approx(sums[STACK.es])
    assert found.curves["rv_ml"].min() < sums.min()


def test_the_long_axis_values_are_the_peaks_of_their_curves():
    """The stack has a third of its frames, and the hinges and the atria peak after the LV's ES."""
    stack, view = labelled(STACK), labelled(FOUR_CHAMBER)
    found = measured(stack.only(np.arange(1, STACK.frames, 3)), view, es_frame=(STACK.es - 3) // 3)
    values, curves = found.values, found.curves
    for atrium in ("la", "ra"):
        curve = curves[f"{atrium}_ml"]
        assert [curve.max(), curve.min()] == pytest.approx([values[f"{atrium}_max_ml"], values[f"{atrium}_min_ml"]])
    peaks = [curves[f"{valve}_descent_mm"].max() for valve in ("mitral", "tricuspid")]
    assert peaks == pytest.approx([values["mapse_mm"], values["tapse_mm"]])


@pytest.mark.parametrize("frames", [12, 25, 41])
def test_another_views_frames_keep_both_peaks_and_both_moments(frames):
    curve = np.sin(2 * np.pi * np.arange(30) / 30 + 0.1)
    moved = aligned(curve, Cycle(30, 30), (23, 6), Cycle(frames, frames), (1, frames // 2), keep_peaks=True)
    assert [moved.max(), moved.min(), moved[1], moved[frames // 2]] == [curve.max(), curve.min(), curve[23], curve[6]]


def test_each_plotted_strain_peaks_at_its_time_to_peak(examination, tmp_path):
    timeline, curves = examination.strain.plotted(examination.result.first)
    for name in ("GCS", "GRS", "GLS"):
        peak, key = np.nanargmax(np.abs(curves[name])), name.lower()
        assert timeline.from_ed[peak] == pytest.approx(examination.values[f"{key}_time_to_peak_ms"])
        assert curves[name][peak] == pytest.approx(examination.values[f"{key}_percent"])
    write_strain(examination.strain, tmp_path / "strain")
    rows = csv.DictReader((tmp_path / "strain" / "curves.csv").read_text().splitlines())
    gls = [row for row in rows if list(row.values())[1:4] == ["global", "longitudinal", "mid-wall"]]
    time_ms = float(min(gls, key=lambda row: float(row["value"]))["time_from_ed_ms"])
    assert time_ms == pytest.approx(examination.values["gls_time_to_peak_ms"], abs=0.001)


def test_only_a_closed_cycle_comes_round_to_ed():
    assert Timeline.of(timed(10), 8).order.tolist() == [8, 9, *range(8)]
    assert Timeline.of(timed(7, 10), 1).from_ed.tolist() == pytest.approx(range(-100, 600, 100))


def test_the_table_of_strain_starts_with_the_global_values(examination):
    assert [row.name for row in tables_of(examination)["Strain"].rows[:3]] == ["GCS", "GRS", "GLS"]


@pytest.mark.parametrize("early_ml", [30, 50, 65])
@pytest.mark.parametrize("ed", [0, 7, 29])
def test_each_wave_has_its_own_filling_rate_whichever_is_faster(early_ml, ed):
    volumes = eased((np.arange(30) - ed) / 30, [0, 0.37, 0.67, 0.77, 1], [140, 60, 60 + early_ml, 60 + early_ml, 140])
    true = np.pi / 2 * np.array([early_ml / 0.3, (80 - early_ml) / 0.23])
    found = filling_rates("lv", volumes, volumes, timed(30))
    assert list(found.values()) == pytest.approx([true.max(), *true], rel=0.05)


@pytest.mark.parametrize(
    ("frames", "beat_frames", "phases", "volumes_ml"),
    [
        pytest.param(30, 30, [0, 0.5, 0.6, 1], [140, 60, 60, 140], id="fused"),
        pytest.param(30, 30, [0, 0.4, 0.55, 0.7, 1], [140, 60, 66, 66, 140], id="fused after a ripple"),
        pytest.param(30, 30, [0, 0.37, 0.67, 1], [140, 60, 138, 140], id="no atrial wave"),
        pytest.param(12, 12, [0, 0.37, 0.67, 0.77, 1], [140, 60, 115, 115, 140], id="few frames"),
        pytest.param(26, 30, [0, 0.37, 0.67, 0.77, 1], [140, 60, 115, 115, 140], id="part of a beat"),
    ],
)
def test_waves_that_cannot_be_told_apart_have_no_rates(frames, beat_frames, phases, volumes_ml):
    volumes = eased(np.arange(frames) / beat_frames, phases, volumes_ml)
    assert filling_rates("lv", volumes, volumes, timed(frames, beat_frames)) == {}


def test_an_export_that_fails_does_not_hide_the_numbers(command, tmp_path):
    write_nifti(synthetic_long_axis(View.FOUR_CHAMBER)[1], path := tmp_path / "labels-4ch.nii.gz")
    status, printed, error, _ = command(main, "measure", path, "--view", "4ch", "-o", tmp_path / "out", "--meshes")
    assert (status, "LA max" in printed, "meshes was not written" in error) == (1, True, True)
