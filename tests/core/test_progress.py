import sys
import threading
import warnings

import numpy as np
import pytest

import graphlearn as gl
from graphlearn.core import (
    blocks,
    imported,
    parallel_map,
    pulse,
    task,
    threads,
    track,
    waited,
    warn,
)
from graphlearn.core.compiling import compiled


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """Every pulse reports."""
    monkeypatch.setattr("graphlearn.core._progress.QUIET", -1)
    monkeypatch.setattr("graphlearn.core._threads.QUIET", 0.001)


def test_a_loop_over_blocks_repeats_the_innermost_task():
    calls = []
    with gl.progress(lambda *call: calls.append(call)), task("outer"):
        for _ in track("a", "inner"):
            list(blocks(2, 1))
        pulse()
    outer, inner = ("outer", 0, None), ("inner", 0, 1)
    assert calls == [outer, inner, inner, inner, ("inner", 1, 1), outer, ("outer", 1, 1)]


def test_the_tasks_of_a_pool_are_reported_and_ended_on_the_callers_thread():
    calls, heard = [], threading.Event()

    def hook(*call):
        calls.append((threading.get_ident(), *call))
        if call[0] == "inside":
            heard.set()

    def work(_):
        return [heard.wait(60) for _ in track("a", "inside")]

    with gl.progress(hook), threads(2), task("outside"):
        assert list(parallel_map(work, "ab")) == [[True], [True]]
    assert {call[0] for call in calls} == {threading.get_ident()}
    assert [call[2:] for call in calls if call[1] == "inside"][-1] == (1, 1)


def test_an_exception_from_the_hook_stops_a_pool_inside_its_items():
    started, stopped = threading.Event(), []

    def hook(*_):
        if started.is_set():
            raise Stop

    def work(item):
        started.set()
        with pytest.raises(Exception, match=r"^$"):
            any(pulse() for _ in range(10**9))
        stopped.append(item)

    with pytest.raises(Stop), gl.progress(hook), threads(2), task("outside"):
        list(parallel_map(work, "ab"))
    assert stopped


def test_a_step_that_cannot_pulse_is_waited_for():
    calls, heard = [], threading.Event()

    def hook(*call):
        calls.append(call)
        if len(calls) == 4:
            heard.set()

    with gl.progress(hook), task("waiting"):
        assert waited(heard.wait, timeout=60)
        with pytest.raises(ZeroDivisionError):
            waited(divmod, 1, 0)


def test_only_the_first_import_is_a_task(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    calls = []
    with gl.progress(lambda *call: calls.append(call)):
        assert imported("colorsys") is imported("colorsys")
    assert calls.count(("Loading libraries", 1, 1)) == 1


def test_compiling_reports_as_it_goes_and_an_exception_comes_through_it_whole():
    calls, error = [], Stop("enough")

    def hook(*call):
        calls.append(call)
        if len(calls) == 5:
            raise error

    loop = compiled(eval("lambda x: x[0]"))  # With no file, it has no cache.
    with pytest.raises(Stop) as raised, gl.progress(hook):
        assert loop(np.ones(1)) == 1
    assert raised.value is error
    assert error.args == ("enough",)
    assert {name.split(",")[0] for name, _, _ in calls} == {"Compiling"}
    assert calls[-1][1:] == (1, 1)


def test_a_notice_from_a_task_points_at_the_callers_line():
    with warnings.catch_warnings(record=True, action="always") as caught:
        task("noting")(warn)("note")
    assert caught[0].filename == __file__
