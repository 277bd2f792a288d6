"""A study's report and its movie: what they say, and how the page works in Chromium and Firefox."""

import html
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scipy import ndimage

from atlas_em.atlas.model import Atlas
from atlas_em.command import main
from atlas_em.network.model import PriorModel
from cardiac_cine.cine import CHAMBERS, View
from cardiac_cine.errors import QualityWarning
from cardiac_cine.measuring import tables
from cardiac_cine.report import overlays
from cardiac_cine.report.borders import borders
from cardiac_cine.report.methods import methods_of
from cardiac_cine.report.moments import matching_frames
from cardiac_cine.report.movie import movie
from cardiac_cine.report.page import report_page
from cardiac_cine.structures import LV, VENTRICLES
from support.known_heart import FOUR_CHAMBER, STACK, TWO_CHAMBER
from support.measuring import Labelled, labelled, measured

NAME = "</script><b>007 & co"
RED = VENTRICLES.structures[0].colour
WARNINGS = [
    QualityWarning("gap", "At the end of the stack.", 7, 0),
    QualityWarning("tracking", "In another view.", 21, view="2ch"),
    QualityWarning("mixed_heart_rates", "Nowhere <i>special</i>."),
]


@pytest.fixture(scope="module")
def stack():
    return labelled(STACK)


@pytest.fixture(scope="module")
def pair(stack):
    """ED and ES alone, with an EF of about 16%."""
    labels = stack.labels[[STACK.ed, STACK.ed]]
    held = np.flatnonzero(labels[1] == LV)
    depths = ndimage.distance_transform_edt(labels[1] == LV, (1000, 1, 1)).ravel()[held]
    labels[1].flat[held[np.argsort(depths, kind="stable")[: round(0.16 * len(held))]]] = 2
    return replace(stack.only([0, 1]), labels=labels, images=None)


@pytest.fixture(scope="module")
def examination(stack):
    """Each view has its own frames, ED and heart rate."""
    views = stack, labelled(FOUR_CHAMBER), labelled(TWO_CHAMBER)
    return replace(measured(*views, strain=True, height_cm=150, weight_kg=45), warnings=WARNINGS)


@pytest.fixture(scope="module")
def page(examination, tmp_path_factory):
    (path := tmp_path_factory.mktemp("report") / "report.html").write_bytes(report_page(examination, NAME))
    return path


def sections(measurements):
    """Give the words under each of the report's headings."""
    parts = re.split(r"<h[23]>(.*?)</h[23]>", report_page(measurements, "").decode())
    words = (" ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split()) for part in parts[2::2])
    return dict(zip(parts[1::2], words, strict=True))


def is_red(picture):
    return np.abs(np.asarray(picture, int) - RED).max(-1) < 50


def test_borders_run_round_every_part_and_hole():
    masks = np.zeros((3, 40, 50), bool)
    radii = np.abs(np.arange(50) - 30 + 1j * (np.arange(40)[:, None] - 18))
    masks[0], masks[2, 0, 0], masks[2, 1, 1] = (radii > 6.5) & (radii < 15.5), True, True
    (first, outer), (second, inner), *specks = borders(masks)
    assert [first, second, *(image for image, _ in specks)] == [0, 0, 2, 2]
    assert np.abs(outer - (30 + 18j)) == pytest.approx(15.5, abs=0.4)
    assert np.abs(inner - (30 + 18j)) == pytest.approx(6.5, abs=0.4)
    assert [points[:-1].mean() for _, points in specks] == pytest.approx([0, 1 + 1j])
    assert outer[0] == outer[-1]


def test_views_are_matched_at_ed_and_es_and_run_forwards(examination):
    stack, _, other = examination.result.views
    frames = matching_frames(stack, other)
    assert [frames[STACK.ed], frames[STACK.es]] == [TWO_CHAMBER.ed, TWO_CHAMBER.es]
    assert set(np.diff(frames, append=frames[0]) % 25) <= {0, 1, 2}


def test_without_the_sex_what_is_outside_both_ranges_is_marked(pair):
    unknown, female = (sections(measured(pair, **sex))["Ventricles"] for sex in ({}, {"sex": "female"}))
    assert "EF % ▼ 16 51–79" in unknown  # noqa: RUF001
    assert "sex is not known" in unknown
    assert "EF % ▼ 16 54–79" in female  # noqa: RUF001
    assert ("adult women" in female, "sex is not known" in female) == (True, False)


@pytest.mark.parametrize(
    ("papillary", "choices", "reason"),
    [
        ("myocardium", {"sex": "male"}, "papillary muscles"),
        ("myocardium", {}, "papillary muscles"),
        ("cavity", {"age_years": 9}, "for adults"),
    ],
)
def test_a_table_that_was_not_judged_says_why_and_has_no_marks(pair, papillary, choices, reason):
    found = sections(measured(replace(pair, papillary=papillary), **choices))
    assert re.search(f"not judged: .*{reason}", found["Ventricles"])
    assert "▼" not in found["Ventricles"]
    assert "Reference ranges" not in found["Methods"]


def test_the_methods_are_those_of_the_study(pair, examination):
    whole = methods_of([examination.to_json()])
    for phrase in ("16 segments", "biplane area-length", "MAPSE", "TAPSE", "four-chamber and two-chamber views"):
        assert phrase in whole.text
    assert {int(number) for number in re.findall(r"\[(\d)\]", whole.text)} == set(range(1, len(whole.references) + 1))
    plain = sections(measured(replace(pair, oriented=False), ed_frame=0))["Methods"]
    assert ("nine regions" in plain, "chosen by the user" in plain) == (True, True)
    assert not re.search("16 segments|area-length|MAPSE|strain|U-Net", plain)


def test_only_a_shipped_model_is_credited_to_its_data():
    for model, shipped in (
        (PriorModel.load().identity, True),
        (Atlas.load().identity, True),
        ("prior.npz sha256:0", False),
    ):
        study = {"method": "learned", "lv_edv_ml": 150, "model": model}
        adapted = study | {"model": "ours.npz sha256:1", "adapted": {"short-axis": {"studies": 7, "network": model}}}
        assert ["ACDC" in methods_of([one]).text for one in (study, adapted)] == [shipped, shipped]
        assert "adapted to the contours of 7 studies" in methods_of([adapted]).text
    long_axis = {
        "method": "learned",
        "la_method": "biplane",
        "model": PriorModel.load(None, CHAMBERS[View.FOUR_CHAMBER]).identity,
    }
    assert "public four-chamber images" in methods_of([long_axis]).text


def test_the_methods_do_not_say_how_a_users_drawing_counts_the_papillary_muscles():
    drawn = {"method": "learned", "start": "drawing", "lv_edv_ml": 150}
    assert "papillary" not in methods_of([drawn]).text
    assert "counted as cavity" in methods_of([drawn | {"settings": {"papillary": "cavity"}}]).text


def test_a_cohorts_methods_count_the_studies_that_differ(pair, examination):
    text = methods_of([examination.to_json(), *[measured(replace(pair, oriented=False)).to_json()] * 2]).text
    assert "distance between slices. " in text
    assert re.search(r"16 segments \[1\] \(1 of 3 studies\)\. [^.]*nine regions[^.]*\(2 of 3 studies\)", text)
    assert not methods_of([]).text


def test_related_rows_stand_together(examination):
    names = [row.name for row in tables.tables_of(examination)["Long axis"].rows]
    assert names[:2] == ["LV biplane EDV", "LV biplane EDV index"]
    mapse = [number for number, name in enumerate(names) if name.startswith("MAPSE")]
    assert mapse == list(range(mapse[0], mapse[0] + 5))


def test_a_further_table_and_a_further_overlay_need_no_change_to_the_page(pair, monkeypatch):
    def outline(*_):
        yield overlays.Overlay("Fitted wall", (1, 2, 3), switch="Model", lines={(0, 3): [np.array([50, 60j])]})

    monkeypatch.setattr(overlays, "_SOURCES", (*overlays._SOURCES, outline))
    monkeypatch.setitem(tables._SINGLE, "Further", ("further_.*",))
    found = measured(pair)
    found.values["further_length_mm"] = 12.3
    shown = sections(found)
    assert "Further length mm 12.3" in shown["Further"]
    assert re.search("Model .*Fitted wall", shown["Every image"])


def test_a_view_that_could_not_be_measured_can_still_be_looked_at(pair):
    view = labelled(TWO_CHAMBER).only([0, 1])
    found = measured(pair, replace(view, labels=view.labels * 0, hinges=None))
    assert "Two-chamber" in sections(found)["Every image"]
    assert Image.open(io.BytesIO(movie(found))).height < 2 * 320


def test_a_large_and_noisy_study_stays_under_4_mb():
    labels = np.zeros((30, 14, 160, 160), np.uint8)
    labels[..., 20:140, 20:140] = LV
    noise = np.random.default_rng(0).integers(0, 255, labels.shape, np.uint8)
    view = Labelled("short-axis", labels, np.diag([1.0, 1, 8, 1]), noise, beat_frames=30)
    assert 1.5e6 < len(report_page(measured(view), "")) < 4e6


def test_the_movie_beats_at_the_true_rate_with_every_view_in_step(examination):
    gif = Image.open(io.BytesIO(movie(examination)))
    frames = [(one.copy(), one.info["duration"]) for one in ImageSequence.Iterator(gif)]
    assert (sum(duration for _, duration in frames), gif.info["loop"]) == (STACK.beat_ms, 0)
    starts = np.cumsum([0, *(duration for _, duration in frames)])
    at_ed, at_es = (
        is_red(frames[np.searchsorted(starts, 28 * at + 14) - 1][0].convert("RGB")) for at in (STACK.ed, STACK.es)
    )
    for row, column in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]:
        tile = np.s_[320 * row : 320 * (row + 1), 320 * column : 320 * (column + 1)]
        assert 0 < at_es[tile].sum() < 0.9 * at_ed[tile].sum()


@pytest.mark.usefixtures("in_this_process")
def test_a_cohort_gets_movies_methods_and_reports_that_link_back(finished, command):
    studies, results = finished
    assert command(main, "batch", studies, "-o", results, "--report", "--movie")[0] == 0
    assert Image.open(results / "b" / "movie.gif").n_frames == 2
    assert "segmented on each frame" in (results / "review.html").read_text(encoding="utf-8")
    page = (results / "b" / "report.html").read_text(encoding="utf-8")
    assert (results / "b" / re.search('<nav><a href="(.*?)"', page)[1]).samefile(results / "review.html")
    settings = html.unescape(page[page.index('id="settings"') : page.rindex("</table>")])
    assert "Papillary muscles count as</th><td>cavity" in settings
    assert not re.search(r"[{}_]|true|True", settings)


def place(browser):
    return browser.find("#place").text


def marked(browser):
    """Give, for each plot, how far its mark of the frame on show lies from its line at ED, and from that at ES."""
    return np.array(
        browser.ask("""return [...document.querySelectorAll("[data-frames]")].map(plot =>
        [...plot.querySelectorAll(".phase")].map(one => one.getBBox().x - plot.querySelector(".now").getBBox().x))""")
    )


def test_the_viewer_by_keyboard_alone(browser, page):
    browser.open(page)
    assert browser.texts("h1") == [NAME]
    assert browser.texts(".warnings li")[2] == "Nowhere <i>special</i>."
    assert (len(browser.texts(".warnings a")), browser.texts("nav")) == (2, [])
    browser.press("TAB", "ENTER")
    assert place(browser) == "Short-axis, slice 0, frame 7"
    assert browser.ask("return Math.abs(document.querySelector('#viewer').getBoundingClientRect().top) < 20")
    browser.press("ARROW_DOWN", "ARROW_UP", "ARROW_UP", *["ARROW_LEFT"] * (7 - STACK.ed))
    assert place(browser) == f"Short-axis, slice 2, frame {STACK.ed} (ED)"
    assert marked(browser)[:, 0] == pytest.approx(0, abs=0.2)
    browser.press("v", "v", *["ARROW_LEFT"] * (TWO_CHAMBER.ed + 1))
    assert place(browser) == "Two-chamber, frame 24"
    assert "Left atrium" in browser.texts("#viewer .on-black li")
    browser.press("SPACE")
    browser.wait("document.querySelector('#frame').value < 24")
    browser.press("SPACE")
    stopped = place(browser)
    browser.ask("await new Promise(done => setTimeout(done, 150))")
    assert (place(browser), browser.texts("#play")) == (stopped, ["Play"])
    browser.press(*["TAB"] * 5, "SPACE")
    assert place(browser) == f"Two-chamber, frame {TWO_CHAMBER.es} (ES)"
    assert marked(browser)[:4, 1] == pytest.approx(0, abs=0.2)

    browser.find(".warnings li + li a").click()
    assert place(browser) == "Two-chamber, frame 21"
    browser.find("#on").click()
    assert place(browser) == "Two-chamber, frame 22"
    browser.find(".stills figure + figure a").click()
    assert place(browser).endswith(f"frame {STACK.ed} (ED)")
    browser.find("#viewer [data-frames]").click()
    assert int(re.search(r"frame (\d+)", place(browser))[1]) == STACK.ed + 13  # the middle of the plot


def test_each_image_is_shown_with_its_own_contour(browser, tmp_path):
    """A bright box has another place in each image. The pixels are not square."""
    labels = np.zeros((7, 3, 40, 90), np.uint8)
    for frame, index in np.ndindex(7, 3):
        labels[frame, index, 8 + 4 * index : 24 + 4 * index, 25 + 2 * frame : 60] = LV
    view = Labelled("short-axis", labels, np.diag([1.0, 2, 8, 1]), 200 * labels + 20)
    (path := tmp_path / "report.html").write_bytes(report_page(measured(view), ""))
    browser.open(path).find("#stage").click()

    def shown():
        box = browser.ask("scrollTo(0, 0); return document.querySelector('#stage').getBoundingClientRect().toJSON()")
        return np.asarray(browser.screenshot().crop((box["left"], box["top"] + 30, box["right"], box["bottom"])))

    def edges(mask):
        rows, columns = ndimage.find_objects(mask.astype(int))[0]
        return np.array([rows.start, rows.stop, columns.start, columns.stop])

    browser.resize(1000, 1200)
    for keys, width_mm in ((["ARROW_DOWN"], 35), (["ARROW_LEFT", "ARROW_UP", "ARROW_UP"], 23)):
        browser.press(*keys)
        contour = edges(is_red(shown()))
        browser.press("c")
        plain = shown()
        browser.press("c")
        assert not is_red(plain).any()
        assert edges(plain[..., 1] > 127) == pytest.approx(contour, abs=2.5)
        assert (contour[3] - contour[2]) / (contour[1] - contour[0]) == pytest.approx(width_mm / 32, abs=0.02)


def test_the_page_fits_a_phone_and_each_printed_page_is_named(browser, page):
    browser.open(page, 360)
    assert browser.overflow() == 0
    browser.resize(390)
    heights = browser.ask("""return [...document.querySelectorAll(".bullseyes text, .plot text")].map(
        one => parseFloat(getComputedStyle(one).fontSize) * one.getScreenCTM().a)""")
    assert min(heights) > 10.5
    assert len(browser.texts(".bullseyes svg")) == 6
    assert sum(name.endswith("anterior") for name in browser.texts(".segments li")) == 9
    assert any("strain differs" in note for note in browser.texts(".judgement"))

    pages = browser.printed()
    texts = [" ".join(one.extract_text().split()) for one in pages]
    assert len(pages) > 2
    assert all(NAME in text and "Research use only" in text for text in texts)
    assert "Every image" not in " ".join(texts)
    assert sum(len(one.images) for one in pages) > 10
