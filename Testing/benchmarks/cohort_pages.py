"""How quick the review and the comparison are with 2,000 studies, in each browser.

Every study is a copy of the Siemens examination with its strain and its three long-axis views, with numbers of its own.
A time runs until the browser has drawn the next frame, and is the least of three.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from atlas_em.command import main as command
from benchmarks import table
from cardiac_cine.measuring.names import numbers_in
from cardiac_cine.report.comparison import comparison_page
from cardiac_cine.report.review import review_page
from cardiac_cine.workflow.cohort_tables import ranked, read_row
from cardiac_cine.workflow.comparison import agreements, compare_folders
from support.browser import PROGRAMS, Browser
from support.real_data import FOLDER

STUDIES, TRIES = 2000, 3
DRAWN = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)));"
SEARCH = 'search.value = {}; search.dispatchEvent(new Event("input"));'
CHOOSE = (
    'const list = document.querySelector("select"); list.value = "tapse_mm"; list.dispatchEvent(new Event("change"));'
)
ACTIONS = {
    "Sort": 'document.querySelector("th[data-key^=lv_ef] button").click();',
    "Choose a measurement": CHOOSE,
    "Search": SEARCH.format('"case19"'),
    "Clear the search": SEARCH.format('""'),
    "Open a study": 'document.querySelector(".opener")?.click();',
}


def written(folder):
    """Write both pages. Give each one's path and the seconds of CPU that it took."""
    results, random = folder / "results", np.random.default_rng(0)
    assert command(["batch", str(FOLDER / "siemens"), "-o", str(results), "--strain"]) == 0
    row = read_row(results / "patient1", "patient1", "")
    compared = compare_folders(results, results, folder / "comparison")[0][0]

    def varied(numbers, share):
        return {key: round(value * random.normal(1, share), 3) for key, value in numbers.items()}

    rows, comparisons = [], []
    for name in [f"case{number:04d}" for number in range(STUDIES)]:
        (results / name).mkdir()
        shutil.copy(results / "patient1" / "preview.webp", results / name)
        own = varied(numbers_in(row.measurements), 0.15)
        rows.append(replace(row, name=name, measurements=row.measurements | own))
        values = {key: (own[key], other) for key, other in varied(own, 0.05).items()}
        comparisons.append(replace(compared, name=name, values=values))
    rows = ranked(rows)
    for name, page in {
        "review.html": lambda: review_page(rows),
        "comparison.html": lambda: comparison_page(comparisons, agreements(comparisons), []),
    }.items():
        start = time.process_time()
        (results / name).write_bytes(page())
        yield results / name, time.process_time() - start


def seconds(browser, page):
    """Give the time to open a page, and that of each of `ACTIONS`."""
    browser.open("about:blank")
    browser.open(page)
    times = [browser.ask(f"{DRAWN} return performance.now();")]
    for action in ACTIONS.values():
        times.append(
            browser.ask(f"const start = performance.now(); {action} {DRAWN} return performance.now() - start;")
        )
    browser.ask('addEventListener("pagehide", () => sessionStorage.clear());')
    return np.divide(times, 1000)


def main():
    with tempfile.TemporaryDirectory() as folder:
        pages, rows = dict(written(Path(folder))), []
        sizes = [(page.name, f"{page.stat().st_size / 1e6:.1f}", f"{cpu:.1f}") for page, cpu in pages.items()]
        table(f"Pages of {STUDIES} studies", ["Page", "MB", "CPU to write, s"], sizes)
        for name in [name for name, programs in PROGRAMS.items() if all(programs)]:
            browser = Browser(name)
            try:
                for page in pages:
                    least = np.min([seconds(browser, page) for _ in range(TRIES)], 0)
                    rows.append((page.name, name, *(f"{one:.2f}" for one in least)))
            finally:
                browser.driver.quit()
        table("Seconds in the browser", ["Page", "Browser", "Open", *ACTIONS], rows)
