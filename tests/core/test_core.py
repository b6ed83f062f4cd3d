import numpy as np
import pytest

import graphlearn as gl
from graphlearn.core import track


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
