import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import ThreadpoolController, threadpool_limits

from lineal._support import parallel

KIND = np.empty(0)


def counts():
    return {library["num_threads"] for library in parallel._blas().info()}


def test_an_extraction_that_outlasts_a_fit_keeps_the_limit_and_then_lifts_it():
    with ThreadPoolExecutor(1) as other:
        before, extraction = counts(), parallel.all_cores(2)
        with parallel.blas_threads():
            threads = other.submit(extraction.__enter__).result()
        assert list(threads.map(lambda _: counts() <= {1}, range(2))) == [True, True]
        other.submit(extraction.__exit__, None, None, None).result()
        assert counts() == other.submit(counts).result() == before


def test_a_blas_that_threadpoolctl_cannot_see_leaves_every_core_in_use(monkeypatch):
    monkeypatch.setattr(parallel, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(parallel, "_core_count", lambda: 3)
    meeting = threading.Barrier(3, timeout=30)
    with parallel.blas_threads():
        assert sorted(parallel.map_blocks(lambda _: meeting.wait(), range(3), KIND)) == [0, 1, 2]


def test_work_on_a_worker_may_map_too():
    def inner(count):
        return sum(parallel.map_blocks(abs, range(count), KIND))

    with threadpool_limits(2), parallel.blas_threads():
        assert list(parallel.map_blocks(inner, range(9), KIND)) == [sum(range(n)) for n in range(9)]


@given(st.integers(1, 500), st.integers(1, 100), st.sampled_from([1, 64]))
def test_slices_cover_each_item_once(length, most, unit):
    parts = parallel.slices(length, most, unit)
    assert [item for part in parts for item in range(length)[part]] == list(range(length))
    assert all(part.start % unit == 0 for part in parts)


def test_the_first_items_error_is_raised_though_a_later_one_fails_sooner():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            later_failed.wait(1)
        later_failed.set()
        raise ValueError(f"item {item}")

    with threadpool_limits(2), parallel.blas_threads(), pytest.raises(ValueError, match="item 0"):
        list(parallel.map_blocks(fail, range(4), KIND))
