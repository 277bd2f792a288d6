"""The long-axis views: their numbers on phantoms, finding them, segmenting them, and keeping their edits."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from atlas_em.command import main
from atlas_em.examination import segment_examination
from atlas_em.long_axis.hinges import placed_hinges
from atlas_em.long_axis.inference import Landmark
from atlas_em.network.landmarks import MITRAL_LANDMARKS, TRICUSPID_LANDMARKS, peaks_of
from cardiac_cine.cine import CHAMBERS, Cine, Examination, Geometry, View
from cardiac_cine.cycle import Cycle
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import dice
from cardiac_cine.imaging.plane import pixel_points
from cardiac_cine.labels.valves import AORTIC, MITRAL, TRICUSPID, closed_at_valves, hinges_of
from cardiac_cine.labels.ventricles import inside_epicardium
from cardiac_cine.measuring import measure
from cardiac_cine.measuring.chambers import Chambers
from cardiac_cine.measuring.diastole import pre_contraction_frame
from cardiac_cine.motion.alignment import aligned
from cardiac_cine.reading import read_cine, read_examination, read_labels
from cardiac_cine.result import Choices, ExaminationResult, Segmentation
from cardiac_cine.sample import synthetic_long_axis
from cardiac_cine.structures import FOUR_CHAMBER, LA, LV, MYOCARDIUM, RA, RV
from cardiac_cine.writing.nifti import write_nifti
from epicardial_levelset.command import main as level_set
from epicardial_levelset.examination import EpicardiumMethod
from epicardial_levelset.long_axis import find_epicardium
from epicardial_levelset.model import Model
from epicardial_levelset.settings import METHODS
from epicardial_levelset.solver.fit import Fit
from support import dicom, long_axis_phantom, long_axis_scores
from support.cohorts import edit_labels, table
from support.phantoms import refiled
from support.real_data import crossing_distances

FOUR, THREE, TWO = CHAMBERS


@pytest.fixture(scope="module")
def views():
    return {view: synthetic_long_axis(view) for view in CHAMBERS}


@pytest.fixture(scope="module")
def segmented(sample, views):
    return segment_examination(Examination.of(sample[0], [image for image, _ in views.values()]))


@pytest.fixture(scope="module")
def study(sample, views, tmp_path_factory):
    """The sample as DICOM. The views have each other's names, and there is a flow scan in the plane of one."""
    folder = tmp_path_factory.mktemp("examination")
    dicom.save([dicom.enhanced(dicom.images(sample[0], 1))], folder / "1")
    for number, view, name in ((2, FOUR, "cine 2CH"), (3, TWO, "cine 4CH"), (4, FOUR, "flow")):
        dicom.save(dicom.images(views[view][0], number, SeriesDescription=name), folder / str(number))
    return folder


@pytest.mark.parametrize("seed", range(8))
def test_known_volumes_and_excursions_at_any_angle_and_pixel_size(seed):
    random = np.random.default_rng(seed)
    four, two = (
        long_axis_phantom.labels(view, random.uniform(0, 6.3), random.uniform(0.9, 1.6, 2), frames)
        for view, frames in ((FOUR, 25), (TWO, (25, 50)[seed % 2]))
    )
    found = measure(
        ExaminationResult((Segmentation(four), Segmentation(two))), Choices(height_cm=180, weight_kg=80)
    ).to_json()
    truth = long_axis_phantom.TRUTH
    for key, value in truth.items():
        assert found[key] == pytest.approx(value, **({"abs": 1} if key.endswith("_mm") else {"rel": 0.03})), key
    assert found["la_ef_percent"] == pytest.approx(100 * (1 - truth["la_min_ml"] / truth["la_max_ml"]), abs=2)
    assert found["la_max_ml_per_m2"] == pytest.approx(found["la_max_ml"] / 2, abs=0.01)
    assert (found["la_method"], found["ra_method"]) == ("biplane", "single-plane")


def test_one_view_is_called_single_plane_and_gets_no_biplane_range():
    found = measure(Segmentation(long_axis_phantom.labels(FOUR)), Choices(sex="male"))
    assert any("single-plane, from the four-chamber" in note for note in found.notes)
    assert {"lv_single_plane_edv_ml", "la_max_ml"} <= set(found.values)
    assert set(found.ranges) == {"ra_max_ml", "ra_min_ml", "ra_ef_percent"}


def test_no_atrial_contraction_is_made_up():
    times, cycle = np.arange(30) / 30, Cycle(30, 30)
    kick = np.interp(times, [0, 0.4, 0.6, 0.8, 1], [20, 60, 38, 38, 20])
    assert pre_contraction_frame(kick, cycle) == 24
    for fibrillating in (np.interp(times, [0, 0.4, 0.6, 1], [40, 60, 40.5, 40]), 40 - 20 * np.cos(2 * np.pi * times)):
        assert pre_contraction_frame(fibrillating, cycle) is None


@pytest.mark.parametrize("seed", range(10))
def test_an_aligned_curve_keeps_its_extremes(seed):
    random = np.random.default_rng(seed)
    own, other = (Cycle(frames, frames) for frames in random.integers(12, 40, 2))
    curve = np.roll(np.cos(2 * np.pi * np.arange(own.frames) / own.frames), random.integers(40))
    moments = tuple(random.choice(other.frames, 2, replace=False))
    moved = aligned(curve, own, (curve.argmax(), curve.argmin()), other, moments)
    assert (moved[list(moments)] == [moved.max(), moved.min()]).all()
    assert (moved.max(), moved.min()) == (curve.max(), curve.min())


def test_a_chamber_ends_on_the_line_between_its_hinges():
    labels = long_axis_phantom.labels(FOUR)
    hinges = hinges_of(labels)
    width = abs(hinges[0, 0, 1] - hinges[0, 0, 0])
    towards_apex = 4 * np.exp(1j * long_axis_phantom.TURN)
    closed = closed_at_valves(labels.voxels, hinges + towards_apex, labels.geometry.pixel_mm, FOUR)
    gained = ((closed[0] == LA).sum() - (labels.voxels[0] == LA).sum()) * np.prod(labels.geometry.pixel_mm)
    assert gained == pytest.approx(4 * width, rel=0.15)


def test_the_wall_and_the_rv_end_at_their_valves_too(views):
    truth = views[FOUR][1]
    hinges = hinges_of(truth) - 6j  # the apex is at the top
    closed = closed_at_valves(truth.voxels, hinges, truth.geometry.pixel_mm, FOUR)[0, 0]
    rows_mm = pixel_points(closed.shape, truth.geometry.pixel_mm).imag
    for value, valve in ((MYOCARDIUM, MITRAL), (RV, TRICUSPID)):
        assert rows_mm[closed == value].max() == pytest.approx(hinges[0, valve].imag.mean(), abs=1.5)
    assert (closed == RA).sum() > (truth.voxels[0] == RA).sum() + 50


def test_each_valve_of_a_three_chamber_view_cuts_only_its_own_side(views):
    truth = views[THREE][1]
    hinges, points = hinges_of(truth), pixel_points(truth.voxels.shape, truth.geometry.pixel_mm)
    # From the septum on the left: the aortic valve's hinges, and then the mitral valve's.
    assert (np.diff(hinges[0, [AORTIC, MITRAL]].ravel().real) > [15, -3, 15]).all()
    for valve in (MITRAL, AORTIC):
        moved = hinges.copy()
        moved[:, valve] -= 6j
        closed = closed_at_valves(truth.voxels, moved, truth.geometry.pixel_mm, THREE)
        lost = points[(truth.voxels[0, 0] == LV) & (closed[0, 0] != LV)]
        assert len(lost) * 1.5**2 == pytest.approx(6 * abs(np.diff(hinges[0, valve])[0]), rel=0.35)
        assert lost.real.mean() == pytest.approx(hinges[0, valve].real.mean(), abs=3)


def test_the_sample_has_all_three_views(segmented, views):
    assert [view.view for view in segmented.views] == [View.SHORT_AXIS, FOUR, THREE, TWO]
    for found in segmented.views[1:]:
        truth = views[found.view][1]
        scores = {s.key: dice(found.labels.voxels == s.value, truth.voxels == s.value) for s in truth.label_set}
        assert scores.pop("myocardium") > 0.78
        assert min(scores.values()) > 0.88
    measured = measure(segmented)
    assert measured.values["mapse_mm"] == pytest.approx(8, abs=1.3)
    assert not measured.warnings


def test_a_small_heart_has_the_same_chambers():
    voxels = synthetic_long_axis(FOUR)[0].voxels
    adult, mouse = (
        segment_examination(
            Examination.of(Cine(voxels, Geometry.from_spacing(4 * mm, mm, mm), view=FOUR))
        ).labels.voxels
        for mm in (1.5, 0.15)
    )
    assert min(dice(adult == value, mouse == value) for value in (LV, RV, LA, RA)) > 0.98


def test_a_wrong_base_is_warned_of(segmented):
    def warnings(voxels):
        spoilt = replace(segmented.first, labels=replace(segmented.labels, voxels=voxels))
        return {
            warning.code: warning for warning in measure(ExaminationResult((spoilt, *segmented.views[1:]))).warnings
        }

    cut = segmented.labels.voxels.copy()
    cut[:, 8:] = 0
    assert "below the mitral valve" in warnings(cut)["valve_plane"].message


def test_a_view_that_fails_leaves_the_short_axis_standing(sample, views, segmented):
    image = views[FOUR][0]
    noise = replace(image, voxels=np.random.default_rng(0).integers(0, 300, image.voxels.shape))
    found = segment_examination(Examination.of(sample[0], [noise, views[TWO][0]]))
    assert [view.view for view in found.views[1:]] == [TWO]
    assert "recognised as a four-chamber view" in " ".join(measure(found).notes)
    # Only the RV differs, which the four-chamber view would have ended at its valve.
    np.testing.assert_array_equal(*(one.labels.voxels * (one.labels.voxels != RV) for one in (found, segmented)))
    assert dice(found.labels.voxels == RV, segmented.labels.voxels == RV) > 0.99
    with pytest.raises(CineError, match="No LV with its atrium"):
        segment_examination(Examination.of(replace(noise, view=FOUR)))


def test_an_examination_by_the_command_and_its_edits_are_kept(command, study, tmp_path):
    first = command(main, "segment", study, "-o", tmp_path)[3]
    assert ("series 2" in first["input_4ch"], "series 3" in first["input_2ch"]) == (True, True)
    assert read_labels(tmp_path / "labels-4ch.nii.gz").voxels.shape == (20, 1, 168, 168)
    again = command(main, "measure", tmp_path / "labels.nii.gz", "--image", study, "-o", tmp_path, "--overwrite")[3]
    assert again == first

    edit_labels(tmp_path / "labels-4ch.nii.gz", lambda voxels: np.place(voxels, voxels == RA, 0))
    edited = command(main, "segment", study, "-o", tmp_path, "--overwrite")[3]
    assert (edited["edited"], "ra_max_ml" in edited, edited["lv_edv_ml"]) == (True, False, first["lv_edv_ml"])
    assert command(main, "segment", study, "-o", tmp_path, "--discard-edits")[3] == first
    command(main, "segment", study, "--series", "1,2", "-o", tmp_path, "--discard-edits")
    assert [path.name for path in tmp_path.glob("labels-*")] == ["labels-4ch.nii.gz"]


def test_long_axis_cines_alone_are_an_examination(command, study, tmp_path):
    found = command(main, "segment", study, "--series", "2,3,4", "-o", tmp_path, "--report")[3]
    assert {"la_max_ml", "lv_biplane_ef_percent", "gls_percent"} <= set(found)
    assert not (tmp_path / "labels.nii.gz").exists()
    assert "already holds" in command(main, "segment", study, "--series", "2,3,4", "-o", tmp_path)[2]


def test_a_lone_cine_or_frame_takes_its_view(command, views, tmp_path):
    image, truth = views[FOUR]
    for name, cine in (("cine", image), ("frame", replace(image, voxels=image.voxels[:1], times_ms=None))):
        write_nifti(cine, source := tmp_path / f"{name}.nii.gz")
        assert "--view" in command(main, "segment", source, "-o", tmp_path / name)[2]
        found = command(main, "segment", source, "--view", "4ch", "-o", tmp_path / name)[3]
        assert ("la_max_ml" in found, "la_volume_ml" in found) == (name == "cine", name == "frame")
    write_nifti(replace(truth, voxels=truth.voxels * 2, label_set=None), theirs := tmp_path / "theirs.nii.gz")
    assert "Declare the values" in command(main, "measure", theirs, "--view", "4ch", "-o", tmp_path / "m")[2]
    declared = command(main, "measure", theirs, "--view", "4ch", "--labels", "lv=2,la=8,ra=10", "-o", tmp_path / "m")[3]
    assert declared["la_max_ml"] == pytest.approx(measure(Segmentation(truth)).values["la_max_ml"], abs=0.01)


def test_the_level_sets_command_writes_the_views(command, study, tmp_path):
    found = command(level_set, "segment", study, "-o", tmp_path)[3]
    assert found["four_chamber_epicardial_ed_area_mm2"] > found["four_chamber_epicardial_es_area_mm2"] > 3000
    assert set(np.unique(read_labels(tmp_path / "labels-2ch.nii.gz").voxels)) == {0, 1}


def test_real_views_are_told_by_geometry_and_content(real):
    siemens, mvnet = real.examinations().values()
    names = ["series 14001", "series 16001", "series 17001"]
    assert [view.labels.description[:12] for view in siemens.views[1:]] == names
    assert [(view.view, view.image.voxels.shape[2]) for view in mvnet.views] == [(FOUR, 168), (TWO, 208)]
    without_stack = Examination({}, read_examination(real.FOLDER / "siemens").candidates)
    assert [v.labels.description[:12] for v in segment_examination(without_stack).views] == names
    for series in ("19001", "22001", "19001,22001"):
        with pytest.raises(CineError, match="was recognised as"):
            segment_examination(read_examination(real.FOLDER / "siemens", series=series))


@pytest.mark.xfail(
    reason="2.7 mm: the long axis takes more trabeculae for cavity. See docs/evidence/accuracy.md.", strict=True
)
def test_real_cavities_agree_with_the_stack(real):
    assert np.mean([crossing_distances(real.examinations()["siemens"], view) for view in (0, 2)]) < 2.5


def test_real_epicardia_agree_with_the_stack(real):
    result = real.examinations()["siemens"]
    stack, *views = (inside_epicardium(view.labels.voxels) for view in result.views)
    assert np.mean([crossing_distances(result, view, (stack, views[view])) for view in (0, 2)]) < 2.5


def test_real_views_move_smoothly(real):
    assert 9 < measure(real.examinations()["mvnet"]).values["mapse_mm"] < 17
    for result in real.examinations().values():
        measured = measure(result)
        assert 17 < measured.values["tapse_mm"] < 32
        codes = {warning.code for warning in measured.warnings}
        assert not {"valve_plane", "jump", "tracking", "lost_hinge"} & codes
        assert measured.values["la_min_ml"] < measured.values["la_pre_contraction_ml"] < measured.values["la_max_ml"]


def test_no_sliver_of_a_vein_is_left_on_a_real_atrium(real):
    for labels in real.examinations()["mvnet"].labels.voxels[:, 0]:
        body = ndimage.binary_opening((labels == LA) | (labels == LV), np.ones((3, 3)))
        assert not (labels == LA)[~ndimage.binary_dilation(body, iterations=2)].any()


def test_the_level_set_brings_walls_of_the_wrong_thickness_together(real, monkeypatch):
    four = real.examinations()["mvnet"].first
    without_wall = replace(
        four, labels=replace(four.labels, voxels=four.labels.voxels * (four.labels.voxels != MYOCARDIUM))
    )

    def epicardium(thickness):
        monkeypatch.setattr(Chambers, "wall_mm", lambda *_: np.full(64, thickness))
        return find_epicardium(without_wall, METHODS["learned"], Model.load())

    assert dice(epicardium(4.0), epicardium(11.0)) > 0.94
    monkeypatch.setattr(Fit, "evolved", lambda fit: fit)
    assert dice(epicardium(4.0), epicardium(11.0)) < 0.9


def test_validation_frames_in_any_orientation(real):
    scores = []
    for number, subject in enumerate(real.four_chamber_validation()):
        image, truth = (
            refiled(cine, number % 4, number % 8 > 3, False)
            for cine in (subject.cine, replace(subject.cine, voxels=subject.labels))
        )
        found = long_axis_scores.segmented_frame(image).labels.voxels
        scores.append([dice(found == one.value, truth.voxels == one.value) for one in FOUR_CHAMBER])
    assert (np.mean(scores, 0) >= [0.96, 0.85, 0.9, 0.94, 0.92]).all()


@pytest.mark.xfail(reason="3.7 mm: two hinges lie elsewhere throughout. See docs/evidence/accuracy.md.", strict=True)
def test_siemens_hinges_agree_with_an_independent_program(real):
    found = real.examinations()["siemens"].views[1:]
    distances = [np.abs(view.hinges.points - long_axis_scores.biv_me_hinges(view)).ravel() for view in found]
    assert np.concatenate(distances).mean() < 3.5


def test_siemens_borders_and_mapse_agree_with_an_independent_program(real):
    result = real.examinations()["siemens"]
    mitral = long_axis_scores.biv_me_hinges(result.views[1:][0])[:, MITRAL]
    assert measure(result).values["mapse_mm"] == pytest.approx(np.abs(mitral - mitral[0]).max(0).mean(), abs=2)
    for view in result.views[1:]:
        borders = long_axis_scores.biv_me_border_distances(view)
        assert max(borders["endocardium"], borders["epicardium"]) < 2.5, view.view


def test_a_drawn_atrium_is_followed_and_named(real):
    four = real.examinations()["siemens"].views[1]
    atrium, image = four.labels.voxels == LA, read_cine(real.FOLDER / "siemens", series="14001")
    drawn = replace(image, voxels=atrium * (np.arange(25) == 0)[:, None, None, None])
    result = EpicardiumMethod(METHODS["learned"], Model.load(), drawn=drawn)(Examination.of(image))
    found = measure(result)
    assert (result.first.label_set.keys, 8 <= found.es_frame <= 12, found.ed_frame in (23, 24, 0)) == (
        ("la",),
        True,
        True,
    )
    assert found.values["la_es_area_mm2"] == pytest.approx(atrium.sum((1, 2, 3)).max() * 1.40625**2, rel=0.15)


@cache
def excursion_changes(real, name):
    """Give how far each copy of a real four-chamber cine moves each excursion, in mm."""
    image = next(view.image for view in real.examinations()[name].views if view.view is FOUR)
    found = long_axis_scores.excursions_of(image)
    return {
        (copy, key): abs(change)
        for copy, excursions in found.items()
        for key, change in zip(("mapse", "tapse"), excursions - found["As it is"], strict=True)
    }


@pytest.mark.parametrize("name", ["siemens", "mvnet"])
def test_tapse_and_mapse_do_not_depend_on_how_a_cine_is_stored(real, name):
    """The next test has the one case that is left out here."""
    too_large = {case for case, change in excursion_changes(real, name).items() if not change < 2}
    assert too_large <= ({("12 frames", "mapse")} if name == "siemens" else set())


@pytest.mark.xfail(
    reason="2.2 mm: ED and the peak both fall between frames. See docs/evidence/accuracy.md.", strict=True
)
def test_siemens_mapse_holds_with_twelve_frames(real):
    assert excursion_changes(real, "siemens")["12 frames", "mapse"] < 2


def test_two_beats_have_the_strain_of_one(real):
    image = real.examinations()["siemens"].views[1:][0].image
    geometry = Geometry.from_spacing(6, *image.geometry.pixel_mm)
    one, two = (
        measure(segment_examination(Examination.of(Cine(voxels, geometry, view=FOUR))), strain=True).values
        for voxels in (image.voxels, np.r_[image.voxels, image.voxels])
    )
    assert two["gls_percent"] == pytest.approx(one["gls_percent"], abs=1.5)
    assert two["tapse_mm"] == pytest.approx(one["tapse_mm"], abs=2)


def test_a_landmark_is_read_between_pixels_and_a_split_one_is_unsure():
    rows, columns = np.indices((40, 60))
    spot, rival = (-((rows - row) ** 2 + (columns - column) ** 2) / 4 for row, column in ((1.9, 20.3), (30, 45)))
    places, sureness = peaks_of(np.array([spot, np.maximum(rival + np.log(1.5), np.roll(rival, -25, 1)), 0 * spot]))
    assert places[:2] == pytest.approx(np.array([[1.9, 20.3], [30, 45]]), abs=0.15)
    assert sureness == pytest.approx([1, 0.6, 0], abs=0.05)


@pytest.mark.parametrize(("unsure", "is_placed"), [([10, 11], True), ([19, 0, 1], False), (range(0, 20, 2), False)])
def test_a_hinge_is_interpolated_over_a_short_gap_only(views, unsure, is_placed):
    truth = views[FOUR][1]
    true = hinges_of(truth)
    paths = true[:, MITRAL, 1], true[:, MITRAL, 0], *true[:, TRICUSPID].T
    names = MITRAL_LANDMARKS + TRICUSPID_LANDMARKS
    landmarks = {name: Landmark(path.copy(), np.ones(20)) for name, path in zip(names, paths, strict=True)}
    landmarks["tricuspid_lateral"].points[unsure], landmarks["tricuspid_lateral"].sureness[unsure] = 0, 0.3
    found = placed_hinges(landmarks, truth, np.zeros(20, bool), smooth=True)
    assert np.abs(found - true)[:, MITRAL].max() < 1.5
    assert np.abs(found - true)[:, TRICUSPID].max() < 2 if is_placed else np.isnan(found[:, TRICUSPID]).all()


@pytest.mark.parametrize("hidden_by", ["the edge of the image", "a void"])
def test_a_hidden_hinge_gives_no_tapse_and_no_right_atrium(real, hidden_by):
    whole = real.examinations()["mvnet"].first
    points = pixel_points(whole.image.voxels.shape, whole.image.geometry.pixel_mm)
    septal, lateral = whole.hinges.points[:, TRICUSPID].mean(0)
    is_in_view = ((points - septal) / (lateral - septal)).real < 0.5
    is_kept = np.abs(points - lateral) > 20 if hidden_by == "a void" else is_in_view
    found = segment_examination(Examination.of(replace(whole.image, voxels=whole.image.voxels * is_kept)))
    assert np.isnan(found.first.hinges.known[:, TRICUSPID]).all()
    measured = measure(found)
    assert {"mapse_mm", "tapse_mm", "ra_max_ml"} & set(measured.values) == {"mapse_mm"}
    assert "lost_hinge" in {warning.code for warning in measured.warnings}


def test_a_lost_hinge_gives_no_tapse_until_it_is_placed_at_ed_and_es(command, views, monkeypatch, tmp_path):
    def without_the_tricuspid(*arguments, **options):
        hinges = placed_hinges(*arguments, **options)
        hinges[:, TRICUSPID] = np.nan
        return hinges

    def run():
        return command(main, "segment", source, "--view", "4ch", "-o", out, "--overwrite")[3]

    monkeypatch.setattr("atlas_em.long_axis.chambers.placed_hinges", without_the_tricuspid)
    write_nifti(views[FOUR][0], source := tmp_path / "cine.nii.gz")
    out = tmp_path / "out"

    found = run()
    assert ("mapse_mm" in found, "tapse_mm" in found) == (True, False)
    assert "tricuspid valve was not found" in " ".join(found["warnings"])
    edit_labels(out / "labels-4ch.nii.gz", lambda voxels: np.put(voxels, np.flatnonzero(voxels == LV)[0], 0))
    assert (run()["edited"], "tapse_mm" in run()) == (True, False)

    hinges = json.loads((out / "hinges.json").read_text())["4ch"]
    septal, lateral = (np.array(hinges[f"tricuspid_{side}"]) for side in ("septal", "lateral"))
    step, (ed, es) = (
        (lateral[7] - lateral[0]) / np.linalg.norm(lateral[7] - lateral[0]),
        (found["ed_frame"], found["es_frame"]),
    )
    for path, frame, place in (
        (septal, es, septal[es] + step / 2),
        (lateral, es, lateral[ed] + 16 * step),
        (lateral, ed, lateral[ed] + step),
        (septal, ed, septal[ed] + step / 2),
    ):
        assert "tapse_mm" not in run()
        path[frame] = place
        moved = {"tricuspid_septal": septal.tolist(), "tricuspid_lateral": lateral.tolist()}
        (out / "hinges.json").write_text(json.dumps({"4ch": hinges | moved}))
    assert run()["tapse_mm"] == pytest.approx(15, abs=0.1)
    assert "tricuspid valve" not in " ".join(run()["warnings"])


def test_a_three_chamber_view_that_is_called_four_chamber_is_warned_of(real):
    for series, is_doubted in (("16001", True), ("14001", False)):
        found = segment_examination(read_examination(real.FOLDER / "siemens", series=series, view="4ch"))
        assert ("view" in {warning.code for warning in found.first.warnings}) == is_doubted


def test_a_view_that_does_not_beat_is_left_out(sample, views):
    image = views[FOUR][0]
    still = replace(image, voxels=image.voxels[0] + np.random.default_rng(0).normal(0, 8, image.voxels.shape))
    found = segment_examination(Examination.of(sample[0], [still, views[TWO][0]]))
    assert [view.view for view in found.views[1:]] == [TWO]
    assert "does not beat" in " ".join(found.notes)


def test_a_view_at_a_stress_rate_is_passed_over_and_a_lesser_difference_warned_of(sample, views, tmp_path):
    dicom.save(dicom.images(sample[0], 1, NominalInterval=900), tmp_path / "1")
    for number, view, pace in ((2, FOUR, 1), (3, TWO, 0.7), (4, FOUR, 0.5)):
        image = views[view][0]
        paced = replace(image, voxels=image.voxels + number, times_ms=tuple(np.multiply(image.times_ms, pace)))
        dicom.save(dicom.images(paced, number, NominalInterval=round(900 * pace)), tmp_path / str(number))
    found = measure(segment_examination(read_examination(tmp_path)))
    assert "series 2" in found.inputs["input_4ch"]
    assert "mixed_heart_rates" in {warning.code for warning in found.warnings}


def test_hinges_are_read_by_name_and_a_moved_one_closes_the_chambers(command, study, tmp_path):
    def rerun(hinges):
        (tmp_path / "hinges.json").write_text(json.dumps(hinges, sort_keys=True))
        return command(main, "segment", study, "-o", tmp_path, "--overwrite")[3]

    first = command(main, "segment", study, "-o", tmp_path)[3]
    hinges = json.loads((tmp_path / "hinges.json").read_text())
    assert rerun(hinges) == first
    for share in (0.5, 1.5):
        path = np.array(hinges["4ch"]["tricuspid_lateral"])
        moved = {"tricuspid_lateral": (path[0] + share * (path - path[0])).tolist()}
        found = rerun(hinges | {"4ch": hinges["4ch"] | moved})
        assert found["tapse_mm"] == pytest.approx(share * first["tapse_mm"], abs=0.5)


def test_an_edit_away_from_the_valves_moves_no_hinge(real):
    for result in real.examinations().values():
        for view in [view for view in result.views if view.has_chambers]:
            np.testing.assert_array_equal(view.hinges.following(view.labels).points, view.hinges.points)


def test_strain_holds_where_only_ed_and_es_are_labelled(segmented):
    four = segmented.views[1]
    kept = np.isin(np.arange(20), [0, 7])[:, None, None, None]
    pair = replace(four, labels=replace(four.labels, voxels=four.labels.voxels * kept), hinges=None)
    whole, found = (measure(one, strain=True).values for one in (four, pair))
    assert found["gls_percent"] == pytest.approx(whole["gls_percent"], abs=2)
    assert found["la_reservoir_strain_percent"] == pytest.approx(whole["la_reservoir_strain_percent"], abs=8)


def test_a_batch_of_lone_cines_takes_their_view(command, views, tmp_path, in_this_process):
    (tmp_path / "in").mkdir()
    write_nifti(views[FOUR][0], tmp_path / "in" / "a.nii.gz")
    assert command(main, "batch", tmp_path / "in", "--view", "4ch", "-o", tmp_path / "out")[0] == 0
    assert table(tmp_path / "out" / "cohort.csv")["a"]["la_method"] == "single-plane"


def test_the_users_ed_and_es_reach_the_long_axis():
    four, two = (long_axis_phantom.labels(view, frames=frames) for view, frames in ((FOUR, 25), (TWO, 50)))
    result = ExaminationResult((Segmentation(four), Segmentation(two)))
    usual, chosen = measure(result), measure(result, Choices(ed_frame=2, es_frame=6))
    assert [view.phases for view in chosen.result.views] == [(2, 6), (4, 12)]
    lengths = [view.lengths_mm["lv"] for view in usual.long_axis]
    assert chosen.values["lv_length_es_mm"] == max(lengths[0][6], lengths[1][12]) > usual.values["lv_length_es_mm"] + 1
    assert chosen.values["lv_biplane_ef_percent"] < usual.values["lv_biplane_ef_percent"] - 5


def test_a_view_that_the_level_set_cannot_outline_leaves_the_others(sample, views, monkeypatch):
    def failing(view, *arguments):
        if view.view is FOUR:
            raise CineError("No valve.")
        return find_epicardium(view, *arguments)

    monkeypatch.setattr("epicardial_levelset.examination.find_epicardium", failing)
    examination = Examination.of(sample[0], [image for image, _ in views.values()])
    found = EpicardiumMethod(METHODS["learned"], Model.load())(examination)
    assert [view.view for view in found.views] == [View.SHORT_AXIS, THREE, TWO]
    assert "The four-chamber view is left out. No valve." in found.notes


def test_a_plane_along_a_patient_axis_keeps_the_names_of_its_hinges(command, views, tmp_path):
    image = views[TWO][0]
    upright = np.array([[0, 0, 6, 0], [1.5, 0, 0, 0], [0, -1.5, 0, 0], [0, 0, 0, 1.0]])
    study = dicom.save(dicom.images(replace(image, geometry=Geometry(upright, oriented=True))), tmp_path / "in")
    first = command(main, "segment", study, "--view", "2ch", "-o", out := tmp_path / "out")[3]
    again = command(main, "measure", out / "labels-2ch.nii.gz", "-o", tmp_path / "again")[3]
    assert again["mapse_anterior_mm"] == first["mapse_anterior_mm"]
    assert command(main, "compare", out, out, "-o", tmp_path / "compared")[0] == 0
    assert any("mapse_anterior_mm" in path.read_text() for path in (tmp_path / "compared").glob("*.csv"))
