"""The review and the comparison, as a reader uses them in Chromium and in Firefox."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from cardiac_cine.cine import CHAMBERS
from cardiac_cine.measuring.agreement import Overlap
from cardiac_cine.report.comparison import Comparison, comparison_page
from cardiac_cine.report.preview import captions_in, preview
from cardiac_cine.report.review import CohortRow, review_page
from cardiac_cine.result import Segmentation
from cardiac_cine.workflow.cohort_tables import ranked, read_row, refresh_cohort_of
from cardiac_cine.workflow.comparison import agreements
from support.examinations import FOUR, STACK, small

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.2.0" / "cohort"
ODD = "</script><b>50% #é? 'a&b'"
STUDIES = 104
"""A few more than the page lays out at first."""
NAMES = ".opener"
LOADED = "[...document.querySelectorAll('.open img')].every(one => one.naturalWidth)"


def labelled(view):
    image, labels = small(view)
    return Segmentation(replace(labels, view=view, label_set=CHAMBERS.get(view)), image=image)


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    """Studies whose EF falls as their number rises. One failed, one has an odd name, and one has no short axis."""
    folder, row = tmp_path_factory.mktemp("review"), read_row(RELEASED / "untouched", "", "")
    strips = {view: preview([labelled(view)]) for view in (STACK, FOUR)}
    numbers = {
        f"case{n}": row.measurements | {"lv_ef_percent": 70 - n / 2, "tapse_mm": n, "warnings": []}
        for n in range(STUDIES - 3)
    }
    numbers[ODD] = numbers["case0"] | {"warnings": ["It misses the <i>apex."], "tapse_mm": None}
    numbers["long"] = {"lv_biplane_ef_percent": 20.2, "la_max_ml": 80.0}
    rows = [CohortRow("broken", "The zip file is damaged.")]
    for name, measurements in numbers.items():
        own = folder / name.replace("/", "")
        own.mkdir()
        (own / "preview.webp").write_bytes(strips[FOUR if name == "long" else STACK])
        (own / "report.html").write_text("<title>Its report</title>")
        more = {"captions": captions_in(own / "preview.webp", is_stack=True), "report": "report.html"}
        more["carried"] = {"Arm": "Placébo" if name == "case7" else "<script>alert(1)</script>"}
        rows.append(replace(row, name=own.name, measurements=measurements, **more))
    return folder / "review.html", review_page(ranked(rows))


@pytest.fixture
def reviewing(review, browser, request):
    """The review, under a name of its own, since a browser finds a page again as it was left."""
    page = review[0].with_stem(request.node.originalname)
    page.write_bytes(review[1])
    return browser.open(page)


def test_a_preview_says_what_it_shows(tmp_path):
    path = tmp_path / "preview.webp"
    path.write_bytes(preview([labelled(STACK), labelled(FOUR)]))
    stack = ["Base, ED", "Middle, ED", "Base, ES", "Middle, ES"]
    assert captions_in(path, is_stack=True) == [*stack, "Four-chamber, ED", "Four-chamber, ES"]
    with Image.open(path) as strip:
        assert strip.width == 6 * strip.height
    released = RELEASED / "untouched" / "preview.webp"
    assert captions_in(released, is_stack=True) == stack
    assert captions_in(released, is_stack=False) == ["Slice, ED", "", "Slice, ES", ""]
    assert captions_in(tmp_path / "gone.webp", is_stack=True) == []


def test_a_cohort_of_0_2_0_gets_the_table_with_its_pictures_and_verdicts(browser, tmp_path):
    results = shutil.copytree(RELEASED, tmp_path / "cohort")
    refresh_cohort_of(results / "hinge")
    browser.open(results / "review.html").find("#open-all").click()
    assert sorted(browser.texts(NAMES)) == ["edited", "hinge", "lost", "untouched"]
    assert browser.texts("[data-name=hinge] mark") == ["Accepted", "Edited"]
    ef = json.loads((results / "edited" / "measurements.json").read_text())["lv_ef_percent"]
    assert browser.texts("[data-name=edited] td.number")[3] == f"{ef:.0f}"
    browser.wait(LOADED)
    assert len(browser.texts("[data-name=untouched] img")) == 4


def test_the_lowest_efs_are_found_with_the_keys_alone(reviewing):
    page = reviewing
    assert page.texts(NAMES)[:2] == ["broken", "case0"]
    assert page.ask("return document.querySelectorAll('tbody')[20].getBoundingClientRect().top") < 900
    for _ in range(20):
        page.press("TAB")
        if page.driver.switch_to.active_element.text.startswith("LV EF"):
            break
    page.press("ENTER")
    assert page.texts(NAMES)[:3] == ["case100", "long", "case99"]
    assert "20†" in page.texts("[data-name=long] td")
    page.press("SPACE")
    assert page.texts(NAMES)[0] == "case0"
    assert page.find("[aria-sort=descending]").text.startswith("LV EF")

    page.press("ENTER", *["TAB"] * 7, "ARROW_DOWN", "ENTER")
    assert page.texts(".open th") == ["long"]
    assert page.texts("figcaption")[:-1] == ["Four-chamber, ED", "Four-chamber, ES"]
    page.wait(LOADED)
    assert page.ask("return document.querySelector('.legend span:nth-child(4) i').style.color") == "rgb(242, 190, 60)"
    assert page.texts(".legend span")[3] == "Left atrium"


def test_any_study_is_found_and_the_page_is_as_it_was_left(reviewing):
    page, odd = reviewing, ODD.replace("/", "")
    page.ask("document.getElementById('sort-by').focus()")
    page.press("T")
    assert page.texts("th.chosen")[0].startswith("TAPSE")
    assert page.texts(NAMES)[:2] == ["case0", "case1"]
    page.find("th.chosen button").click()
    assert (page.texts(NAMES)[0], page.texts("[data-name=case100] td.number")[-1]) == ("case100", "100.0")
    assert len(page.texts(NAMES)) < STUDIES
    page.ask("scrollTo(0, 1e6)")
    page.wait(f"document.querySelectorAll('tbody').length === {STUDIES}")
    assert set(page.texts(NAMES)[-3:]) == {"broken", "long", odd}  # they have no TAPSE

    page.find("#failed").click()
    assert page.texts(NAMES) == ["broken"]
    page.find("#all").click()
    for words, name in (("placebo", "case7"), ("APEX <i>", odd)):
        page.find("#search").clear()
        page.find("#search").send_keys(words)
        assert (page.texts(NAMES), page.texts("#count")) == ([name], [f"1 of {STUDIES} studies"])
    page.find(".opener").click()
    assert page.texts("li") == ["It misses the <i>apex.", "Arm: <script>alert(1)</script>"]
    page.wait(LOADED)
    address = page.driver.current_url
    page.find(".report a").click()
    page.wait("document.title === 'Its report'")
    assert page.open(address).texts(".open th") == page.texts(NAMES) == [odd]


def test_the_review_fits_a_phone(reviewing):
    page = reviewing
    page.resize(390, 844)
    page.find("option[value=rv_edv_ml]").click()
    page.find("[data-name=case0] .opener").click()
    assert page.texts("[aria-sort]")[0].split()[:2] == ["RV", "EDV"]
    assert "LV\N{NO-BREAK SPACE}mass" in page.texts(".open .numbers")[0]
    assert page.overflow() == 0
    assert page.find(".open img").rect["width"] > 150
    assert page.find(".open th").rect["width"] > 90


def test_print_has_the_pictures_of_studies_that_were_never_on_screen(reviewing):
    page = reviewing
    page.find("#search").send_keys("case1")
    sheets = page.printed()
    assert len(sheets) > 1
    for sheet in sheets:
        text = sheet.extract_text()
        assert "Rank" in text
        assert "Research use only" in text
        assert len(sheet.images) > 0
        assert text.count("Middle, ES") == text.count("case1") > 0
    page.press("BACKSPACE")
    page.find("#print-pictures").click()
    sheets = page.printed()
    assert sum(sheet.extract_text().count("case") for sheet in sheets) == STUDIES - 3 > len(page.texts(NAMES))
    assert not any(sheet.images for sheet in sheets)


@pytest.fixture
def comparing(browser, tmp_path):
    """Twelve studies, of which one with an odd name differs most in EF and in TAPSE."""

    def study(name, n, error):
        values = {"lv_ef_percent": (50 + n + error, 50 + n), "tapse_mm": (20 - error, 20), "twist_deg": (n - 5, n - 4)}
        return Comparison(name, overlaps={(0, "lv"): Overlap(0.9 + n / 200, 5, 1)}, values=values)

    studies = [*(study(f"case{n}", n, n % 2) for n in range(11)), replace(study(ODD, 11, 12), is_other_heart=True)]
    page = tmp_path / "comparison.html"
    page.write_bytes(comparison_page(studies, agreements(studies), [("<i>ours", "result"), ("theirs", "reference")]))
    return browser.open(page)


def test_each_dot_and_each_row_of_a_comparison_names_its_study(comparing):
    page, plot = comparing, "[data-key=lv_ef_percent]"
    assert page.texts(".warnings b") == [ODD]
    assert page.texts(".names") == ["Only among the results: <i>ours", "Only among the references: theirs"]
    page.wait(f"document.querySelectorAll('{plot} circle > title').length === 12")
    page.find(f"{plot} circle:nth-of-type(2)").click()
    assert page.texts(f"{plot} figcaption") == ["case0: result 50.0, reference 50.0 %"]
    page.press("END")
    assert page.texts(f"{plot} figcaption") == [f"{ODD}: result 73.0, reference 61.0 %"]
    page.press("TAB", "ARROW_RIGHT")
    assert page.texts("[data-key=tapse_mm] figcaption b") == [ODD]

    page.ask("document.querySelector('button[value=tapse_mm]').focus()")
    page.press("ENTER")
    page.find("[data-key=tapse_mm_difference] button").click()
    assert page.texts(".studies tbody:first-of-type :is(th, td)") == [ODD, "8.0", "20.0", "-12.0", "0.955"]
    page.find("#search").send_keys("case10")
    assert page.texts(".studies tbody th") == ["case10"]


def test_a_comparison_fits_a_phone_and_prints_whole(comparing):
    page = comparing
    page.resize(390, 844)
    assert page.overflow() == 0
    assert page.find("#chosen-plot svg").rect["width"] > 300
    text = " ".join(" ".join(sheet.extract_text() for sheet in page.printed()).split())
    assert text.count("Mean of both") == 3
    assert text.count("Short axis") == 4  # a row, and three plots that were never on screen
    assert "Twist" in text  # it is folded away on screen
