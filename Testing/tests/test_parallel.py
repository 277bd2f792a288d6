"""Work that is shared among threads gives what a plain loop gives."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cardiac_cine import parallel
from cardiac_cine.parallel import in_threads


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 2)


def test_nested_calls_do_each_item_once_and_keep_the_order():
    done = []

    def inner(number):
        time.sleep(number % 3 / 1000)
        done.append(number)
        return number

    rows = in_threads(lambda row: list(in_threads(inner, range(10 * row, 10 * row + 10))), range(12))
    assert [number for row in rows for number in row] == sorted(done) == list(range(120))


def test_two_items_run_at_once():
    both = threading.Barrier(2, timeout=20)
    threads = in_threads(lambda _: (both.wait(), threading.current_thread())[1], range(2))
    assert len(set(threads)) == 2


def test_an_error_stops_the_work_that_has_not_begun():
    begun = []

    def fail(number):
        begun.append(number)
        time.sleep(0.01)
        raise KeyError(number)

    with pytest.raises(KeyError):
        list(in_threads(fail, range(1000)))
    time.sleep(0.05)
    count = len(begun)
    time.sleep(0.05)
    assert len(begun) == count < 1000


def test_finished_work_is_not_kept_by_a_busy_pool(monkeypatch):
    released = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(parallel, "_pool", lambda: pool)
        pool.submit(released.wait)
        images = [np.zeros(3), np.ones(3)]
        kept = weakref.ref(images[0])
        sums = list(in_threads(np.sum, images))
        del images
        is_freed = kept() is None
        released.set()
    assert sums == [0, 3]
    assert is_freed
