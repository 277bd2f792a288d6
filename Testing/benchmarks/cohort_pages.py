"""How quick the review and the comparison are with 2,000 studies, in each browser.

Every study is a copy of the Siemens examination with its strain and its three long-axis views, with numbers of its own.
A time is the CPU of all the browser's processes, until it has drawn the next frame.
"""

import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from atlas_em.command import main as command
from benchmarks import table
from cardiac_cine.measuring.names import numbers_in
from cardiac_cine.report.comparison import comparison_page
from cardiac_cine.report.review import review_page
from cardiac_cine.workflow.cohort_tables import ranked, read_row
from cardiac_cine.workflow.comparison import agreements, compare_folders
from support.browser import PROGRAMS, Browser
from support.real_data import FOLDER

STUDIES = 2000
IDLE_SHARE = 0.03
"""Of one core."""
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


def cpu_s(browser):
    """Give the CPU time so far of all a browser's processes."""
    total = 0
    for process in psutil.Process(browser.driver.service.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def until_idle(browser):
    """Wait until a browser has nothing left to do, and give its CPU time."""
    before, now = -np.inf, cpu_s(browser)
    while now - before > IDLE_SHARE:
        time.sleep(1)
        before, now = now, cpu_s(browser)
    return now


def seconds(browser, page):
    """Give the CPU time until a page shows, that of its work in the background, and that of each of `ACTIONS`."""
    browser.open("about:blank")
    start = until_idle(browser)
    browser.open(page).ask(DRAWN)
    times = [start, cpu_s(browser), until_idle(browser)]
    for action in ACTIONS.values():
        browser.ask(action + DRAWN)
        times.append(cpu_s(browser))
    return np.diff(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        pages, rows = dict(written(Path(folder))), []
        sizes = [(page.name, f"{page.stat().st_size / 1e6:.1f}", f"{cpu:.1f}") for page, cpu in pages.items()]
        table(f"Pages of {STUDIES} studies", ["Page", "MB", "CPU to write, s"], sizes)
        for name in [name for name, programs in PROGRAMS.items() if all(programs)]:
            browser = Browser(name)
            try:
                rows += [(page.name, name, *(f"{one:.2f}" for one in seconds(browser, page))) for page in pages]
            finally:
                browser.driver.quit()
        table("Seconds of CPU in the browser", ["Page", "Browser", "Open", "In the background", *ACTIONS], rows)
