"""Every published number, against a heart whose true values are known.

A new key fails `test_every_published_key_has_a_truth` until `support/known_values.py` says what it should be.
"""

import csv
import re
from dataclasses import replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from cardiac_cine.writing.strain import write_strain
from support import known_model
from support import known_values as known
from support.known_heart import FOUR_CHAMBER, LABELS, STACK, THREE_CHAMBER, TWO_CHAMBER
from support.known_values import Truth
from support.measuring import labelled, measured

BOTH = (FOUR_CHAMBER, TWO_CHAMBER)
ALL_THREE = (*BOTH, THREE_CHAMBER)
BODY = {"height_cm": 181, "weight_kg": 64}
NOT_MEASURED = {"warnings", "warning_details", "notes", "series", "version", "settings"}
"""The entries of `measurements.json` that say how it was made."""

TOLERANCES = {
    # Times are exact, and a peak must be on its own frame. That of a third of a wall may be on the next.
    r"aha_\d\d_longitudinal.*time_to_peak_ms": {"abs": 45},
    r"time_ms|.*time_to_peak_ms|heart_rate_bpm|bsa_m2": {"abs": 1e-3},
    # A slope is a difference between frames, and shows their errors several times over.
    r".*(radial|grs).*rate_per_s": {"rel": 0.15},
    r"aha_\d\d_longitudinal.*_rate_per_s": {"abs": 0.33},  # a point of strain within one frame
    r".*rate_(ml_)?per_s": {"rel": 0.1, "abs": 0.05},
    # The hinges are exact, so all that is lost is the sharpness of a peak between frames.
    r".*_prime_cm_per_s": {"rel": 0.03},
    # Counting pixels of 1 mm finds an area to about 1%, and a border to a fraction of a pixel.
    r".*_(ml|g|l_per_min|mm2)(_per_m2)?": {"rel": 0.025},
    r".*(ef|fac)_percent": {"abs": 1.5},
    r".*thickness.*_mm": {"abs": 0.25},
    r".*_mm": {"abs": 0.7},
    r".*_deg": {"abs": 0.5},
    r"torsion_deg_per_cm": {"abs": 0.1},
    # 0.25 mm is 4 points of the thinnest wall's thickening, and 1% of the cavity's radius.
    r".*(thickening|radial|grs).*_percent": {"abs": 4, "rel": 0.05},
    # A third of a wall is some 30 mm long, and the tracker places each of its ends to about 0.45 mm along the wall.
    r"aha_\d\d_longitudinal.*_percent": {"abs": 3},
    r"gls_endocardial.*_percent": {"abs": 0.6},
    r".*_percent": {"abs": 1, "rel": 0.05},
}


def with_body(truth):
    return truth | Truth(known.indexed(truth.values, **BODY))


def phases(view, es=None):
    return Truth({"ed_frame": view.ed, "es_frame": es or view.es})


def methods(**by_chamber):
    return Truth({f"{chamber}_method": method for chamber, method in by_chamber.items()})


BIPLANE = methods(la="biplane", ra="single-plane", lv_long_axis="biplane")
SINGLE_PLANE = methods(la="single-plane", lv_long_axis="single-plane")


def whole_examination():
    truth = with_body(known.stack() | known.long_axis(ALL_THREE, STACK)) | known.stack_strain()
    truth |= known.long_axis_strain(ALL_THREE) | phases(STACK) | BIPLANE
    return measured(*map(labelled, (STACK, THREE_CHAMBER, TWO_CHAMBER, FOUR_CHAMBER)), strain=True, **BODY), truth


def unoriented_stack_with_a_chosen_es():
    """The chosen frame comes before the smallest LV, so a value at ES is not the peak."""
    given = STACK.es - 3, known.UNORIENTED_SEGMENTS
    truth = known.stack(*given) | known.stack_strain(*given) | phases(STACK, given[0])
    return measured(replace(labelled(STACK), oriented=False), strain=True, es_frame=given[0]), truth


def four_chamber_with_a_chosen_es():
    es, views = FOUR_CHAMBER.es - 4, [FOUR_CHAMBER]
    truth = with_body(known.long_axis(views, es=es)) | known.long_axis_strain(views, es) | phases(FOUR_CHAMBER, es)
    truth |= SINGLE_PLANE | methods(ra="single-plane")
    return measured(labelled(FOUR_CHAMBER), strain=True, es_frame=es, **BODY), truth


def unoriented_two_chamber():
    views = [replace(TWO_CHAMBER, walls=("first", "second"))]
    truth = known.long_axis(views) | known.long_axis_strain(views) | phases(TWO_CHAMBER) | SINGLE_PLANE
    return measured(replace(labelled(TWO_CHAMBER), oriented=False), strain=True), truth


def three_chamber():
    views = [THREE_CHAMBER]
    truth = known.long_axis(views) | known.long_axis_strain(views) | phases(THREE_CHAMBER)
    truth |= methods(lv_long_axis="single-plane")
    # This view gives the atrium's strain, but not its volumes.
    truth.values = {key: value for key, value in truth.values.items() if "strain" in key or not key.startswith("la_")}
    del truth.curves["la_ml"]
    return measured(labelled(THREE_CHAMBER), strain=True), truth


def no_wall_and_no_rv():
    """As in the results of release 0.2.0. The wall is then the dark band in the image."""
    views = [replace(view, has_wall=False) for view in BOTH]
    truth = known.long_axis(views) | known.long_axis_strain(views) | phases(FOUR_CHAMBER) | BIPLANE
    return measured(*map(labelled, views), strain=True), truth


def only(view, *structures):
    """Give a view as another program might label it: with some of the structures, and no hinges."""
    one = labelled(view)
    return replace(one, labels=one.labels * np.isin(one.labels, [LABELS[key] for key in structures]), hinges=None)


def atria_alone():
    values, courses = known.atria(BOTH, known.long_diameter_mm)
    curves = {key: [course(phase) for phase in FOUR_CHAMBER.phases] for key, course in courses.items()}
    truth = Truth(
        values | {"heart_rate_bpm": 60_000 / FOUR_CHAMBER.beat_ms}, curves | {"time_ms": FOUR_CHAMBER.times_ms}
    )
    truth |= phases(FOUR_CHAMBER) | methods(la="biplane", ra="single-plane")
    return measured(*(only(view, "la", "ra") for view in BOTH)), truth


def ventricles_alone_at_ed_and_es():
    """As in M&Ms-2. The mitral valve is where the cavity has no wall, and nothing shows the tricuspid's hinges."""
    whole = known.long_axis([FOUR_CHAMBER])
    values = {key: value for key, value in whole.values.items() if key.startswith(("lv_", "mapse", "rv_fac"))}
    truth = Truth(values | {"ed_frame": 0, "es_frame": 1}, {"mitral_descent_mm": [0, values["mapse_mm"]]})
    view = only(FOUR_CHAMBER, "lv", "myocardium", "rv").only([FOUR_CHAMBER.ed, FOUR_CHAMBER.es])
    return measured(view), truth | methods(lv_long_axis="single-plane")


def one_frame_of_each_view():
    values = known.stack_at_ed() | {f"{side}_volume_ml": known.volume_ml(side, 0) for side in ("lv", "rv")}
    values |= {f"{atrium}_volume_ml": known.area_length_ml([FOUR_CHAMBER], atrium, 0) for atrium in ("la", "ra")}
    values["lv_single_plane_volume_ml"] = known.area_length_ml([FOUR_CHAMBER], "lv", 0)
    values["lv_length_mm"] = FOUR_CHAMBER.lv_length
    values["rv_basal_diameter_mm"] = known.long_axis([FOUR_CHAMBER]).values["rv_basal_diameter_mm"]
    curves = {f"{name}_ml": [known.volume_ml(name, 0)] for name in ("lv", "myocardium", "rv")}
    curves |= {f"{atrium}_ml": [values[f"{atrium}_volume_ml"]] for atrium in ("la", "ra")}
    truth = with_body(Truth(values, curves)) | SINGLE_PLANE | methods(ra="single-plane")
    return measured(*(labelled(view).only([view.ed]) for view in (STACK, FOUR_CHAMBER)), **BODY), truth


def one_slice_at_es_and_ed():
    stack, moments = labelled(STACK).only([STACK.es, STACK.ed]), {"es": STACK.es_phase, "ed": 0}
    truth = Truth({"ed_frame": 1, "es_frame": 0})
    for name in ("lv", "myocardium", "rv"):
        areas = {moment: known.slice_areas_mm2(name, phase)[1] for moment, phase in moments.items()}
        truth.values |= {f"{name}_{moment}_area_mm2": area for moment, area in areas.items()}
        truth.curves[f"{name}_area_mm2"] = list(areas.values())
    return measured(replace(stack, view="unknown", labels=stack.labels[:, 2:3], images=None)), truth


def level_set():
    """In the long-axis views, the cavity stands in for all that lies inside the epicardium."""
    views = [labelled(view).only([view.ed, view.es]) for view in (STACK, *BOTH)]
    views = [
        replace(v, labels=np.uint8(np.isin(v.labels, (1, 2) if v is views[0] else 1)), hinges=None, is_epicardium=True)
        for v in views
    ]
    volumes = [known.volume_ml("epicardial", phase) for phase in (0, STACK.es_phase)]
    values = {"ed_frame": 0, "es_frame": 1, "epicardial_ed_ml": volumes[0], "epicardial_es_ml": volumes[1]}
    for name, view in zip(("four_chamber", "two_chamber"), BOTH, strict=True):
        for moment, phase in (("ed", 0), ("es", view.es_phase)):
            values[f"{name}_epicardial_{moment}_area_mm2"] = known.chamber_area_mm2(view, "lv", phase)
    return measured(*views), Truth(values, {"epicardial_ml": volumes})


CASES = [
    cache(case)
    for case in (
        whole_examination,
        unoriented_stack_with_a_chosen_es,
        four_chamber_with_a_chosen_es,
        unoriented_two_chamber,
        three_chamber,
        no_wall_and_no_rv,
        atria_alone,
        ventricles_alone_at_ed_and_es,
        one_frame_of_each_view,
        one_slice_at_es_and_ed,
        level_set,
    )
]


def is_close(key, found, true, slack=1):
    if isinstance(true, str) or key.endswith("_frame"):
        return found == true
    tolerance = next(tolerance for pattern, tolerance in TOLERANCES.items() if re.fullmatch(pattern, key))
    return found == pytest.approx(true, **{kind: slack * limit for kind, limit in tolerance.items()})


def misses(found, true, slack=1):
    """Give what was found and what is true, for each key on which they disagree."""
    return {key: (found[key], value) for key, value in true.items() if not is_close(key, found[key], value, slack)}


@pytest.mark.parametrize("case", CASES)
def test_every_published_key_has_a_truth(case):
    found, truth = case()
    assert set(found.to_json()) - NOT_MEASURED == set(truth.values)
    assert set(found.curves) == set(truth.curves)


def test_every_key_in_the_manual_has_a_truth():
    text = " ".join(
        (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text() for page in ("measurements", "strain")
    )
    named = set(re.findall(r"`(?:\.\.\.)?(\w+_(?:ml|g|mm|mm2|m2|ms|s|min|cm|deg|bpm|percent))`", text))
    keys = {key for case in CASES for key in (*case()[1].values, *case()[1].curves)}
    keys |= {*known_model.model_values(), "model_lv_volume_ml", "shift_mm", "distance_mm"}  # test_heart_outputs.py
    keys.add("time_from_ed_ms")  # a column of the strain's curves, which test_curves.py checks
    assert len(named) > 50
    # The manual gives some keys by their endings alone.
    assert not {name for name in named if not any(key.endswith(name) for key in keys)}


@pytest.mark.parametrize("case", CASES)
def test_the_values(case):
    found, truth = case()
    assert not misses(found.to_json(), truth.values)


@pytest.mark.parametrize("case", CASES)
def test_the_curves(case):
    found, truth = case()
    assert not misses(found.curves, truth.curves)


@pytest.mark.parametrize("case", CASES[:6])
def test_the_files_of_strain(case, tmp_path):
    found, truth = case()
    write_strain(found.strain, tmp_path / "strain")
    rows, frames = (
        list(csv.DictReader((tmp_path / "strain" / f"{name}.csv").read_text().splitlines()))
        for name in ("values", "curves")
    )
    curves = {}
    for row in frames:
        curves.setdefault((row["region"], row["direction"], row["layer"]), []).append(float(row["value"]))
    assert set(curves) == set(truth.strain_curves)
    assert len(rows) == len(curves)
    wrong = {}
    for row in rows:
        names = row["region"], row["direction"], row["layer"]
        numbers = {key: float(value) for key, value in list(row.items())[5:] if value} | {"curve": curves[names]}
        true = truth.strain_rows[names] | {"curve": truth.strain_curves[names]}
        assert set(numbers) == set(true)
        units = dict.fromkeys(("peak", "es", "curve"), f"_{row['unit']}")
        keys = {key: "_".join([*names, key]) + units.get(key, "") for key in true}
        # A region averages fewer points than the whole wall, and these files give it at each border too.
        slack = (
            1 if row["region"] == "global" or (row["region"][:3], row["direction"]) == ("aha", "longitudinal") else 2
        )
        wrong |= misses(*({keys[key]: side[key] for key in true} for side in (numbers, true)), slack)
    assert not wrong


def test_hinges_that_are_read_off_the_labels_get_their_own_names():
    values = measured(*(replace(labelled(view), hinges=None) for view in ALL_THREE)).values
    true = {key: value for key, value in known.long_axis(ALL_THREE).values.items() if key.startswith("mapse")}
    # A corner of the labels is known to about a pixel, at ED and again at ES.
    assert {key: values[key] for key in true} == pytest.approx(true, abs=1.5)
    # TAPSE is a distance in the plane, so that pixel counts along both of its axes.
    assert values["tapse_mm"] == pytest.approx(known.long_axis(BOTH).values["tapse_mm"], abs=1.5 * np.sqrt(2))


def test_an_atrial_contraction_far_faster_than_early_emptying_is_found():
    views = [replace(FOUR_CHAMBER, kick=0.62)]
    true = known.long_axis(views).values["la_pre_contraction_ml"]
    assert is_close("la_pre_contraction_ml", measured(*map(labelled, views)).values.get("la_pre_contraction_ml"), true)


def test_no_two_walls_segments_could_be_exchanged_or_counted_from_the_apex():
    values = known.long_axis_strain(ALL_THREE).values
    walls = [[f"aha_{n:02d}_longitudinal_strain_percent" for n in one] for one in known.LONG_AXIS_SEGMENTS.values()]
    for one, other in [*combinations(walls, 2), *((wall, wall[::-1]) for wall in walls)]:
        assert not all(is_close(key, values[wrong], values[key]) for key, wrong in zip(one, other, strict=True)), one


@pytest.mark.parametrize(
    "family",
    [
        r"(aha_\d\d)_(.*)",
        r"(basal|mid|apical)_(.*)",
        r"mapse_([a-z]+)_(mm)",
        r"mitral_([sea])_prime_(cm_per_s)",
        r"mitral_(\w+_[sea])_prime_(cm_per_s)",
        r"([a-z]+)_(longitudinal.*)",
        r"la_(reservoir|conduit|booster)_(strain_percent)",
        r"(la|ra|lv|rv)_(ef_percent)",
    ],
)
def test_no_two_parts_of_the_known_heart_could_be_taken_for_each_other(family):
    parts = {}
    for key, value in CASES[0]()[1].values.items():
        if match := re.fullmatch(family, key):
            parts.setdefault(match[1], {})[match[2]] = key, value
    assert len(parts) > 2
    for name, one in parts.items():
        for other in (other for other_name, other in parts.items() if other_name != name):
            assert not all(is_close(key, other[ending][1], value) for ending, (key, value) in one.items()), name
