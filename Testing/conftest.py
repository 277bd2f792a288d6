import gc
import json
import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest

from cardiac_cine.sample import synthetic_sample
from support import cohorts, memory, real_data
from support.browser import PROGRAMS, Browser

memory.install()


def pytest_collection_modifyitems(items):
    """Put the tests of pages together, so that only one worker starts the browsers."""
    items.sort(key=lambda item: "browser" not in item.fixturenames)


def pytest_collection_finish():
    """Spare each search for garbage the libraries' objects, which all stay."""
    gc.freeze()


@pytest.fixture(autouse=True)
def afresh_where_needed(request):
    """Remember no result in a test that may patch the product, or that is marked `afresh`."""
    is_needed = "monkeypatch" in request.fixturenames or request.node.get_closest_marker("afresh")
    with memory.afresh() if is_needed else nullcontext():
        yield


@pytest.fixture(scope="session")
def sample():
    """The synthetic cine and its true labels."""
    return synthetic_sample()


@pytest.fixture(scope="session")
def real():
    if real_data.FOLDER is None:
        pytest.skip("needs real studies: set CARDIAC_DATA")
    return real_data


@pytest.fixture(scope="session")
def running_browsers():
    running = {}
    yield running
    for one in running.values():
        one.driver.quit()


@pytest.fixture(params=PROGRAMS)
def browser(request, running_browsers):
    """Chromium, and then Firefox. Each starts once in a run, so a test begins with `browser.open(page)`."""
    if not all(PROGRAMS[name := request.param]):
        pytest.skip(f"needs {name} and its driver")
    if name not in running_browsers:
        running_browsers[name] = Browser(name)
    return running_browsers[name]


@pytest.fixture(scope="session")
def finished_once(sample, tmp_path_factory):
    with cohorts.without_workers():
        return cohorts.finished(sample[0], tmp_path_factory.mktemp("finished"))


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy of a small cohort on which `batch` has run: the folder of studies, and that of the results."""
    return [shutil.copytree(folder, tmp_path / folder.name) for folder in finished_once]


@pytest.fixture(scope="session")
def uncorrected_once(sample, tmp_path_factory):
    with cohorts.without_workers():
        small = replace(sample[0], voxels=sample[0].voxels[..., 20:130, 30:150])
        return cohorts.to_correct(small, tmp_path_factory.mktemp("uncorrected"))


@pytest.fixture
def uncorrected(uncorrected_once, tmp_path):
    """A copy of a cohort that is large enough to adapt to: its two folders, and its studies' names."""
    *folders, names = uncorrected_once
    return *(shutil.copytree(folder, tmp_path / folder.name) for folder in folders), names


@pytest.fixture
def in_this_process():
    with cohorts.without_workers():
        yield


@pytest.fixture
def command(capsys):
    """Run a command. Give its exit status, what it printed to each stream, and its measurements."""

    def run(main, *arguments):
        arguments = list(map(str, arguments))
        status = main(arguments)
        out, error = capsys.readouterr()
        found = {}
        if not status and arguments[0] in ("segment", "measure") and "-o" in arguments:
            with open(f"{arguments[arguments.index('-o') + 1]}/measurements.json") as file:  # noqa: PTH123
                found = json.load(file)
        return status, out, error, found

    return run
