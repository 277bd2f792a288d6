import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from atlas_em.network.session import Session
from cardiac_cine.sample import synthetic_sample
from support import cohorts, real_data
from support.browser import PROGRAMS, Browser

REMEMBERED_ANSWERS = 500
"""Each takes up to about 2 MB."""


@pytest.fixture(scope="session", autouse=True)
def networks_remember():
    """Let a network give its last answer to an input that it has just seen. Many tests segment the same sample."""
    run, answers = Session._run, {}

    def remembered(session, inputs):
        key = session.network.graph, *((one.shape, hashlib.sha1(one.tobytes()).digest()) for one in inputs.values())
        answers[key] = found = answers.pop(key, None) or run(session, inputs)
        for oldest in list(answers)[:-REMEMBERED_ANSWERS]:
            answers.pop(oldest, None)
        return [one.copy() for one in found]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "_run", remembered)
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
    return cohorts.finished(sample[0], tmp_path_factory.mktemp("finished"))


@pytest.fixture
def finished(finished_once, tmp_path):
    """A copy of a small cohort on which `batch` has run: the folder of studies, and that of the results."""
    return [shutil.copytree(folder, tmp_path / folder.name) for folder in finished_once]


@pytest.fixture
def in_this_process(monkeypatch):
    """Run a batch without workers, which take longer to start than a small study does. test_batch.py has real ones."""
    monkeypatch.setattr("cardiac_cine.workflow.batch._executor", lambda *_: ThreadPoolExecutor(1))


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
