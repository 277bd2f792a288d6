"""Learn a centre's way of contouring, and draw other studies in it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from atlas_em.adaptation.checked import CohortReader, checked_frames
from atlas_em.adaptation.cohort import redo_with
from atlas_em.adaptation.convention import Convention
from atlas_em.adaptation.draft import Draft, Outlines
from atlas_em.adaptation.edges import ENDOCARDIUM, EPICARDIUM, Edge
from atlas_em.adaptation.end_slices import Choice, fitted_shifts, with_shifted_ends
from atlas_em.adaptation.features import contours
from atlas_em.adaptation.learning import Example, learned
from atlas_em.adaptation.model import save_adapted
from atlas_em.adaptation.self_check import SelfCheck, differences, scored
from atlas_em.command import main
from atlas_em.examination import segment_examination
from atlas_em.network import model as networks
from atlas_em.pipeline import segment
from atlas_em.training.cohort import cohort_subjects
from atlas_em.training.forecast import forecasting
from cardiac_cine.cine import Geometry, View
from cardiac_cine.errors import CineError
from cardiac_cine.imaging.masks import grown
from cardiac_cine.progress import silent
from cardiac_cine.reading import read_labels
from cardiac_cine.result import Provenance, Segmentation
from cardiac_cine.sample import synthetic_examination
from cardiac_cine.structures import BACKGROUND, LA, LV, MYOCARDIUM, RV, VENTRICLES
from cardiac_cine.unedited import Unedited
from cardiac_cine.writing.archive import write_archive
from support import conventions
from support.cohorts import contents, edit_labels, give_verdict, table, to_correct, widen_cavity_at_es
from support.real_data import roughness

ED, ES = 0, 7
"""The sample's frames."""


@pytest.fixture(scope="module")
def draft(sample):
    """The sample's true labels, as if the network had drawn them and were sure of its slices."""
    cine, truth = sample
    present = np.stack([(truth.voxels == value).any((2, 3)) for value in (LV, RV)], 2)
    whole = Draft.of(Segmentation(truth, image=cine), Outlines(truth.voxels, np.where(present, 4.0, -4.0)))
    return whole.within(whole.box_round(whole.labels))


def count(labels, value):
    return (labels == value).sum((1, 2, 3))


def slices(labels, value):
    return (labels == value).any((2, 3)).sum(1)


@pytest.mark.parametrize("pixel_mm", [(1.5, 1.5), (1.0, 1.9)])
@pytest.mark.parametrize("mm", [-0.6, 0.1, 0.25])
def test_an_offset_far_under_a_pixel_changes_the_area_in_proportion(pixel_mm, mm):
    rows, columns = np.indices((80, 80))
    radius = np.hypot((rows - 40.3) * pixel_mm[0], (columns - 39.6) * pixel_mm[1])[None]
    labels = np.select([radius < 25, radius < 33], [LV, MYOCARDIUM]).astype(np.uint8)
    edge, moved = Edge(labels, ENDOCARDIUM, pixel_mm, 8), labels.copy()
    edge.move(np.full(len(edge.image), mm), moved)
    gained_mm2 = ((moved == LV).sum() - (labels == LV).sum()) * np.prod(pixel_mm)
    assert gained_mm2 == pytest.approx(2 * np.pi * 25 * mm, rel=0.08)
    assert np.abs(radius[moved != labels] - 25).max() < max(pixel_mm)
    offsets = edge.offsets_to(moved, np.zeros(labels.shape, bool))
    assert np.average(offsets, weights=edge.lengths_mm) == pytest.approx(mm, abs=0.01)


def test_what_is_learned_at_ed_and_es_goes_smoothly_through_the_cycle(draft):
    pair = draft.at([ED, ES])
    theirs = conventions.combined(conventions.cavities(1, 1.1), conventions.cavities(0, 0.96, [LV]))(pair.labels, None)
    labels = learned([Example(pair, theirs)] * 5).redrawn(draft).labels
    shares = count(labels, LV) / count(draft.labels, LV)
    assert shares[[ED, ES]] == pytest.approx([0.96, 1.1], abs=0.006)
    assert (np.diff(shares[ED : ES + 1]) > -0.003).all()
    assert count(labels, RV)[ES] / count(draft.labels, RV)[ES] == pytest.approx(1.1, abs=0.01)
    assert (roughness(labels) < roughness(draft.labels) + 0.002).all()


def test_a_thinner_wall_leaves_no_gap_at_the_septum(draft):
    pair = draft.at([ED, ES])
    labels = Convention(borders={"epicardium": {"constant": -1.5}}).redrawn(pair).labels
    septum = (pair.labels == MYOCARDIUM) & grown(pair.labels == RV)
    assert (labels[septum] == RV).mean() > 0.8
    assert count(labels, LV).tolist() == count(pair.labels, LV).tolist()


def test_a_contour_that_differs_only_by_chance_is_left_alone(draft):
    pair = draft.at([ED, ES])
    thinner = conventions.epicardium(-1)(pair.labels, pair)
    examples = [Example(pair, conventions.cavities(1, share)(thinner, None)) for share in (0.9, 0.95, 1.02, 1.05, 1.12)]
    assert learned(examples).borders.keys() & {"endocardium", "epicardium"} == {"epicardium"}


def test_studies_that_were_accepted_as_they_stood_do_not_outvote_more_that_were_corrected(draft):
    pair = draft.at([ED, ES])
    corrected, accepted = (
        Example(pair, conventions.cavities(1, 1.1, [LV])(pair.labels, None)),
        Example(pair, pair.labels),
    )
    assert SelfCheck.of([corrected] * 4 + [accepted] * 2).helps


def test_a_heart_that_hardly_contracts_keeps_its_ed_and_es(draft):
    pair = draft.at([ED, ES])
    wider = Convention(borders={"endocardium": {"constant": 0.75, "phase": 1.5}})
    feeble = replace(pair, emptied=np.array([0, 0.04]))
    assert count(wider.redrawn(pair).labels, LV)[1] > 1.15 * count(pair.labels, LV)[1]
    assert count(wider.redrawn(feeble).labels, LV)[1] < 1.04 * count(pair.labels, LV)[1]


def test_the_features_that_stored_files_name_keep_their_meaning():
    """If this fails, files that users keep would draw other contours. Give a changed feature a new name."""
    frame, index, row, column = np.indices((2, 4, 60, 60))
    radius = np.hypot(row - 30, column - 35) + 3 * index + 2 * frame
    labels = np.select([radius < 15, radius < 19 + frame, np.hypot(row - 24, column - 18) < 11], [LV, MYOCARDIUM, RV])
    images = np.take([40, 200, 60, 180], labels) + row
    phase, geometry = np.array([0.0, 1]), Geometry.from_spacing(8, 1.5, 1.5)
    stack = Draft(View.SHORT_AXIS, geometry, images, labels.astype(np.uint8), phase, 0.4 * phase, 0, 1, 1, 1)
    found = {}
    for contour in contours(stack, EPICARDIUM):
        lopsided = 1 + contour.edge.normals.real + 2 * contour.edge.normals.imag + contour.edge.image
        for name, values in contour.features.items():
            found[name] = found.get(name, 0) + (values * lopsided).mean()
    stored = {
        "constant": 5.91, "phase": 0.87, "emptied": -0.18, "level": -0.03, "level squared": 1.31, "basal": 1.49,
        "apical": 1.46, "radius": -0.74, "wall": -2.6, "against rv": 0.0, "without wall": 0.0, "facing rv": -3.21,
        "facing rv squared": 0.0, "facing left": 2.0, "facing back": 4.0, "facing head": 0.0, "grey inside": 1.05,
        "mean grey inside": -7.09, "grey on": 1.15, "mean grey on": -7.09, "grey outside": -2.27,
        "mean grey outside": -6.11, "grey far outside": -2.19, "mean grey far outside": -6.09,
    }  # fmt: skip
    assert {name: found[name] for name in stored} == pytest.approx(stored, abs=0.011)


def test_a_whole_shift_moves_every_end_and_a_fraction_only_the_doubtful_ones():
    leans = [0, 0.01, -0.02, 0.03, 0.2, 0.25, 0.3]
    assert fitted_shifts([Choice(False, lean, -1, 2) for lean in leans]) == [-1, 0]
    at_ed, at_es = fitted_shifts([Choice(True, lean, int(lean > 0.1), 2) for lean in leans])
    assert (at_ed, np.rint(np.add(leans, at_es)).tolist()) == (0, [0, 0, 0, 0, 1, 1, 1])
    assert fitted_shifts([Choice(True, lean, int(lean == 0.3), 2) for lean in leans]) == [0, 0]


def test_a_shifted_base_leaves_once_a_beat_and_never_enters_in_systole(draft):
    before = slices(draft.labels, LV)
    assert (slices(with_shifted_ends(draft, {"lv base": [-1, -1]}), LV) == before - 1).all()
    fewer = slices(with_shifted_ends(draft, {"lv base": [0, -1]}), LV)
    assert (fewer[ED], fewer[ES]) == (before[ED], before[ES] - 1)
    assert (np.diff(fewer[ED : ES + 1]) <= 0).all()
    assert np.abs(np.diff(fewer)).max() == 1
    assert before[ES] < before[ED]
    assert (slices(with_shifted_ends(draft, {"lv base": [0, 3]}), LV) == before[ED]).all()


def test_the_corrected_frames_are_found_among_untouched_ones(sample, draft):
    def frames(change):
        voxels = draft.labels.copy()
        change(voxels)
        view = Segmentation(replace(sample[1], voxels=voxels), provenance=Provenance("learned"), edited=True)
        return checked_frames(view, draft)

    def only(kept):
        return lambda voxels: voxels.__setitem__(np.setdiff1d(range(len(voxels)), kept), 0)

    assert frames(lambda voxels: widen_cavity_at_es(voxels[ES - 1 :])) == [ED, ES]
    assert frames(lambda voxels: widen_cavity_at_es(voxels[ES:])) == [ED, ES + 1]
    assert frames(lambda voxels: [widen_cavity_at_es(voxels[at:]) for at in range(ES - 3, ES + 2)]) == [ED, ES]
    assert frames(only([1, ES - 1])) == [1, ES - 1]
    assert frames(only([ES])) == [ES]
    shown = Unedited([ED + 1, ES - 1], {})  # by a method whose ED and ES were not the network's
    assert checked_frames(Segmentation(replace(sample[1], voxels=draft.labels), unedited=shown), draft) == shown.phases


def test_too_few_studies_and_no_gain_write_no_model(uncorrected, command, tmp_path):
    studies, results, names = uncorrected
    file = tmp_path / "centre.npz"
    assert "holds no results" in command(main, "adapt", studies, "-o", file)[2]
    for name in names[:4]:
        give_verdict(results / name, "accepted")
    give_verdict(results / names[4], "rejected")
    status, _, error, _ = command(main, "adapt", results, "-o", file)
    assert (status, "4, and at least 5" in error) == (1, True)

    give_verdict(results / names[5], "accepted")
    moved = studies.rename(tmp_path / "moved")
    (tmp_path / "deeper").mkdir()
    results = results.rename(tmp_path / "deeper" / "results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cardiac_cine.writing.origin.Origin.places", lambda *_: ())
        assert "--studies" in command(main, "adapt", results, "-o", file)[2]
        status, out, error, _ = command(main, "adapt", results, "-o", file, "--studies", moved)
    assert (status, "does not help" in error, "LV EF" in out, file.exists()) == (1, True, True, False)


def test_a_corrected_cohort_teaches_the_other_studies(uncorrected, command, tmp_path, in_this_process):
    studies, results, names = uncorrected
    file, before = tmp_path / "centre.npz", table(results / "cohort.csv")
    for name in names[:5]:
        edit_labels(results / name / "labels.nii.gz", widen_cavity_at_es)
    wanted = read_labels(results / names[5] / "labels.nii.gz").voxels.copy()
    widen_cavity_at_es(wanted)
    status, out, _, _ = command(main, "adapt", results, "-o", file)
    old, new = map(float, next(line for line in out.splitlines() if line.startswith("LV EF")).split()[-4:-2])
    assert (status, old > 5, abs(new) < 0.5) == (0, True, True)
    assert "exists" in command(main, "adapt", results, "-o", file)[2]
    assert [len(one.labels) for one in cohort_subjects(CohortReader(results), View.SHORT_AXIS, silent)] == [2] * 5

    give_verdict(results / names[6], "accepted")
    reviewed = {name: (results / name / "labels.nii.gz").read_bytes() for name in (*names[:5], names[6])}
    assert "reviewed studies" in command(main, "batch", studies, "-o", results, "--model", file)[2]
    assert command(main, "batch", studies, "-o", results, "--model", file, "--overwrite")[0] == 0
    assert {name: (results / name / "labels.nii.gz").read_bytes() for name in reviewed} == reviewed
    rows, redone = table(results / "cohort.csv"), read_labels(results / names[5] / "labels.nii.gz").voxels
    assert count(redone, LV) == pytest.approx(count(wanted, LV), rel=0.015)
    assert [name for name in names if rows[name]["model"].startswith("centre.npz")] == [names[5]]
    assert (rows[names[6]]["verdict"], rows[names[6]]["model"]) == ("accepted", before[names[6]]["model"])
    done = contents(results / names[5])
    assert command(main, "batch", studies, "-o", results, "--model", file)[0] == 0
    assert (redo_with(results, file), contents(results / names[5])) == ({names[5]: ""}, done)


def test_labels_with_other_values_or_reversed_slices_are_left_out(uncorrected):
    _, results, names = uncorrected
    edit_labels(results / names[0] / "labels.nii.gz", lambda v: np.copyto(v, np.array([0, 3, 2, 1], v.dtype)[v]))
    edit_labels(results / names[1] / "labels.nii.gz", lambda v: np.copyto(v, v[:, ::-1]))
    stray = shutil.copy(results / names[1] / "labels.nii.gz", results / names[2] / "labels.nii")
    reader = CohortReader(results)
    assert list(reader.views(silent)) == []
    assert [("use 1" in cause, "reverse" in cause, own) for cause, own in reader.left_out.items()] == [
        (True, False, [names[0]]),
        (False, True, [names[1]]),
        (False, False, [names[2]]),
    ]
    assert f"{stray.name}, which differs" in reader.notes[-1]


def test_a_file_keeps_its_network_when_the_shipped_one_changes(sample, tmp_path, monkeypatch):
    pair = replace(sample[0], voxels=sample[0].voxels[[ED, ES]], times_ms=None)
    file, convention = tmp_path / "centre.npz", Convention(9, {"rv base": [-1, -1]}, papillary=True)
    save_adapted(file, {View.SHORT_AXIS: convention}, None, None)
    plain, identity = segment(pair), networks.PriorModel.load().identity
    monkeypatch.setitem(networks.SHIPPED_PRIORS, VENTRICLES, tmp_path / "gone.npz")
    monkeypatch.setattr(networks, "_shipped", None)
    adapted = segment(pair, model=file)
    assert (slices(adapted.labels.voxels, RV) == slices(plain.labels.voxels, RV) - 1).all()
    assert count(adapted.labels.voxels, MYOCARDIUM)[0] > count(plain.labels.voxels, MYOCARDIUM)[0]
    made = adapted.provenance.settings
    assert (made["papillary"], made["adapted"]) == ("myocardium", {"studies": 9, "network": identity})

    write_archive(file, "adapted model", 2, {VENTRICLES.name: np.zeros(1)}, {})
    with pytest.raises(CineError, match="Upgrade"):
        segment(pair, model=file)


def test_corrected_long_axis_views_teach_contours_and_hinges(tmp_path, command, in_this_process):
    cine = next(one for one in synthetic_examination().all[1:] if "4" in one.description or "four" in one.description)
    studies, results, names = to_correct(cine, tmp_path, 6, ["--view", "4ch"])

    def shrink_atrium(voxels):
        voxels[(voxels == LA) & grown(voxels == BACKGROUND)] = BACKGROUND

    def hinge(folder):
        return np.array(json.loads((folder / "hinges.json").read_text())["4ch"]["tricuspid_lateral"])

    def correct(folder):
        """Move the lateral tricuspid hinge 3 mm further at ES, the way that it was going."""
        content, (at_ed, at_es) = json.loads((folder / "hinges.json").read_text()), hinge(folder)
        content["4ch"]["tricuspid_lateral"][1] = list(at_es + 3 * (at_es - at_ed) / np.linalg.norm(at_es - at_ed))
        (folder / "hinges.json").write_text(json.dumps(content))
        return edit_labels(folder / "labels-4ch.nii.gz", shrink_atrium)

    for name in names[:5]:
        correct(results / name)
    status, out, _, _ = command(main, "adapt", results, "-o", tmp_path / "centre.npz")
    assert (status, "LA ED area" in out, "Hinges" in out) == (0, True, True)
    study, out = studies / f"{names[5]}.nii.gz", tmp_path / "out"
    found = command(main, "segment", study, "--view", "4ch", "--model", tmp_path / "centre.npz", "-o", out, "--report")
    wanted = correct(results / names[5])
    assert count(read_labels(out / "labels-4ch.nii.gz").voxels, LA) == pytest.approx(count(wanted, LA), rel=0.02)
    assert np.abs(hinge(out) - hinge(results / names[5])).max() < 0.5
    assert found[3]["model"].startswith("centre.npz")
    assert "adapted to the contours of 5 studies" in " ".join((out / "report.html").read_text().split())


def test_one_file_serves_a_whole_examination(tmp_path):
    examination, file = synthetic_examination(), tmp_path / "centre.npz"
    smaller = {"la": {"constant": -1.0}}
    save_adapted(file, {View.TWO_CHAMBER: Convention(5, borders=smaller)}, None, None)
    views = segment_examination(examination, model=file).views
    assert {str(view.view): "adapted" in view.provenance.settings for view in views} == {
        "short-axis": False, "4ch": False, "3ch": False, "2ch": True,
    }  # fmt: skip
    assert views[0].provenance.model == networks.PriorModel.load().identity


def test_a_training_says_once_how_long_it_will_take(monkeypatch):
    clock, said = iter([100, *range(110, 200, 2)]), []
    monkeypatch.setattr("time.monotonic", lambda: next(clock))
    report = forecasting(silent, said.append)
    for step in range(1, 21):
        report(step / 600, "")
    assert said == ["Training should take about 20 minutes."]


def test_papillary_muscles_that_were_drawn_as_wall_are_told_from_a_thicker_wall(real):
    subject = real.training()[2]
    truth = Segmentation(subject.cine.labelled(subject.labels, VENTRICLES), image=subject.cine)
    draft = Draft.of(truth, Outlines(subject.labels, np.zeros((*subject.labels.shape[:2], 2))))
    for way, is_papillary in ((conventions.papillary_as_wall, True), (conventions.cavities(0, 0.85, [LV]), False)):
        example = Example(draft, way(subject.labels, subject.cine)).cropped()
        convention = learned([example] * 5)
        before, after = (differences([scored(one, example)], "lv_mass_g")[0] for one in (Convention(), convention))
        assert (convention.papillary, abs(after) < abs(before) / 10) == (is_papillary, True)
