import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import graphlearn as gl
from graphlearn.core import parallel_map, threads, track


def test_a_parallel_map_keeps_order_and_uses_the_pool():
    with threads(2):
        results = list(parallel_map(lambda i: (i, threading.current_thread()), range(50)))
    assert [i for i, _ in results] == list(range(50))
    assert threading.current_thread() not in {thread for _, thread in results}


def test_blas_gets_its_threads_back():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threads(1):
        pass
    before = counts()
    with threads(2), threads(2):
        assert set(counts()) == {1}
    assert counts() == before


def test_a_task_that_ends_early_reports_its_end():
    calls = []
    with gl.progress(lambda *call: calls.append(call)):
        for step in track(range(10), "task"):
            if step == 1:
                break
    assert calls == [("task", 0, 10), ("task", 1, 10), ("task", 2, 2)]


@pytest.mark.parametrize("make", [gl.MarginNetwork, gl.PerceptronNetwork, gl.GaussianNetwork])
def test_an_interrupted_fit_leaves_the_model_as_it_was(make):
    first, second = np.random.default_rng(0).random((2, 60, 3))
    network = make().fit(first)
    before, calls = network.predict(first, 0), []

    def interrupt(*call):
        calls.append(call)
        if len(calls) >= 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), gl.progress(interrupt):
        network.fit(second)
    np.testing.assert_array_equal(network.predict(first, 0), before)


def test_every_public_name_loads():
    assert all(getattr(gl, name) is not None for name in gl.__all__)
    assert not hasattr(gl, "Nothing")
