import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import scipy.linalg  # noqa: F401  (loads the second BLAS before any limit is set)
from threadpoolctl import threadpool_info, threadpool_limits

import graphlearn as gl
from graphlearn.core import _threads, parallel_map, threads


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def three_threads():
    """BLAS at three threads whatever OMP_NUM_THREADS says, set by a thread that has ended."""
    before = counts()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, 3, "blas").result()
    if counts() != {3}:
        pytest.skip("this BLAS has no process-wide limit")
    yield
    # More threads than cores would make later tests a hundred times slower.
    _threads._set_limits(dict.fromkeys(_threads._blas().lib_controllers, min(before)))
    assert counts() == {min(before)}


@contextmanager
def another_caller():
    """A second thread that is inside a call until the function given is called."""
    with ThreadPoolExecutor(1) as pool:
        call = threads(1)
        pool.submit(call.__enter__).result()
        yield lambda: pool.submit(call.__exit__, None, None, None).result()


def test_a_parallel_map_keeps_order_and_uses_the_pool():
    with threads(2):
        results = list(parallel_map(lambda i: (i, threading.current_thread()), range(50)))
    assert [i for i, _ in results] == list(range(50))
    assert threading.current_thread() not in {thread for _, thread in results}


def test_blas_gets_its_threads_back(three_threads):
    with threads(2):
        with threads(2):
            assert counts() == {1}
        assert counts() == {1}
    assert counts() == {3}


def test_strengths_are_measured_under_the_limit(three_threads, monkeypatch):
    network, seen = gl.GaussianNetwork().fit({"a": [1.0, 2, 4], "b": [2.0, 3, 7]}), []
    monkeypatch.setattr(
        type(network._fitted.model), "strengths", lambda *_: seen.append(counts()) or [0.5]
    )
    assert network.graph_.edges["a", "b"]["strength"] == 0.5
    assert seen == [{1}]


def test_the_last_of_overlapping_calls_restores_blas(three_threads):
    with another_caller() as leave:
        with threads(1):
            leave()
            assert counts() == {1}
        assert counts() == {3}


def test_other_threads_can_set_limits_after_a_call(three_threads):
    with another_caller() as leave:
        leave()
        with threadpool_limits(2, "blas"):
            assert counts() == {2}


def test_a_limit_that_is_per_thread_is_set_in_every_thread(monkeypatch):
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 4

        def set_num_threads(self, count):
            self.num_threads = count

    mkl = Mkl()
    blas = SimpleNamespace(lib_controllers=[mkl], limit=nullcontext)
    monkeypatch.setattr(_threads, "_blas", lambda: blas)
    with another_caller() as leave:
        with threads(2):
            assert mkl.num_threads == 1
            assert set(parallel_map(lambda _: mkl.num_threads, range(8))) == {1}
        assert mkl.num_threads == 4
        leave()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_inherit_the_calls_of_other_threads(three_threads):
    with another_caller() as leave:
        if (child := os.fork()) == 0:
            try:
                with threads(1):
                    inside = counts()
                os._exit(0 if (inside, counts()) == ({1}, {3}) else 1)
            finally:
                os._exit(2)
        leave()
    assert os.waitpid(child, 0)[1] == 0
