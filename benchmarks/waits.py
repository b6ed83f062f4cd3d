"""The longest that a call goes without reporting progress, and what compiling adds to a command."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import graphlearn as gl
from benchmarks._common import load, show

# Each call is made, in order, before the next is asked for.
Calls = Iterator[tuple[str, Callable[[], Any]]]


def _table(n: int, width: int) -> pd.DataFrame:
    """Numbers and a label, with 15% of the cells missing, and a target that lacks none."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(n, width))
    table = pd.DataFrame(values.round(2)).add_prefix("c")
    table["kind"] = np.array(list("abc"))[np.digitize(values[:, 0] + rng.normal(size=n), [-1, 1])]
    score = values[:, 1] * values[:, 2] + np.sin(values[:, 3]) + rng.normal(size=n)
    return table.mask(rng.random(table.shape) < 0.15).assign(y=score)


def _network(name: str, X: Any, target: str, graph: Any = None, *more: str) -> Calls:
    network = getattr(gl, name)(graph)
    yield f"{name}.fit", lambda: network.fit(X)
    yield "predict", lambda: network.predict(X[:5000], target)
    for question in more:
        options = {"sample": {"n_draws": 2}, "contributions": {"target": target}}.get(question, {})
        yield question, lambda: getattr(network, question)(X, **options)  # noqa: B023


def _additive(name: str, X: Any, y: Any, graph: Any = None) -> Calls:
    model = getattr(gl, name)(graph)
    yield f"{name}.fit", lambda: model.fit(X, y)
    yield "predict", lambda: model.predict(X)
    yield "contributions", lambda: model.contributions(X)


def _gaussian(data: Path) -> Calls:
    questions = "impute", "sample", "audit", "embed", "contributions"
    yield from _network("GaussianNetwork", _table(5000, 8), "y", None, *questions)


def _wide(data: Path) -> Calls:
    yield from _network("GaussianNetwork", _table(2000, 60), "y", None, "impute")


def _long(data: Path) -> Calls:
    table = _table(1_000_000, 10)
    yield from _additive("AdditiveRegressor", table.drop(columns="y"), table.y)
    yield from _network("GaussianNetwork", table, "y")
    yield from _network("PerceptronNetwork", table[:200_000], "kind")


def _margins(data: Path) -> Calls:
    table = _table(5000, 8)
    yield from _network("MarginNetwork", table, "kind")
    for name in ("AdditiveSVC", "AdditiveLSSVC"):
        yield from _additive(name, table.drop(columns="y"), table.y > 0)


def _tables(data: Path) -> Calls:
    table = load(data, "letter")
    yield from _additive("AdditiveClassifier", table.iloc[:8000, :-1], table.iloc[:8000, -1])
    table = load(data, "casp")
    yield from _additive("AdditiveRegressor", table.drop(columns="RMSD"), table.RMSD)
    table = load(data, "survival_rotterdam")
    outcome = ["time", "event"]
    yield from _additive("AdditiveSurvival", table.drop(columns=outcome), table[outcome])


def _studies(data: Path) -> Calls:
    table = _table(3000, 12)
    yield "evaluate", lambda: gl.evaluate(gl.AdditiveRegressor(), table, "y", folds=3)
    yield "explain_gaps", lambda: gl.explain_gaps(table)
    yield "suggest_graph", lambda: gl.suggest_graph(table)


def _related(data: Path) -> Calls:
    table = load(data, "nyc_weather")[:6000].astype({"time_hour": "datetime64[ns, UTC]"})
    yield from _network("GaussianNetwork", table, "temp", None, "impute")
    table = load(data, "exam_schools")[["school", "standLRT", "normexam"]]
    table.loc[::4, "normexam"] = np.nan
    graph = nx.Graph([("standLRT", "normexam")])
    graph.add_node("school", kind="group")
    yield from _network("GaussianNetwork", table, "normexam", graph, "sample")


def _objects(data: Path) -> Calls:
    graph = nx.Graph([("word", "phones")])
    graph.add_node("word", kind="sequence")
    graph.add_node("phones", kind="sequence", separator=" ")
    yield from _network("GaussianNetwork", load(data, "cmudict_5_letters")[:3000], "phones", graph)
    graph = nx.star_graph(["genres", "title", "year"])
    graph.add_node("genres", kind="set", separator="|")
    yield from _network("GaussianNetwork", load(data, "movielens_movies")[:4000], "genres", graph)
    yield from _network("GaussianNetwork", load(data, "ag_news")[:3000], "topic")


def _pairs_and_bags(data: Path) -> Calls:
    ratings, graph = load(data, "movielens_ratings"), nx.star_graph(["rating", "user", "movie"])
    graph.add_node("rating", target=True)
    gl.add_hyperedge(graph, ["rating", "user", "movie"])
    yield from _additive("AdditiveRegressor", ratings[["user", "movie"]], ratings.rating, graph)
    files = [data / "nyc_planes.csv.gz", data / "nyc_flights.csv.gz"]
    planes = gl.read_table(files, on="tailnum", nest={"flights": files[1]})
    yield from _network("GaussianNetwork", planes.select("flights", "seats"), "seats")


def _files(data: Path) -> Calls:
    from graphlearn.io.tables import write_table

    with tempfile.TemporaryDirectory() as folder:
        csv, workbook, model = (Path(folder, name) for name in ("a.csv", "a.xlsx", "a.model"))
        frame = gl.read_table(data / "adult.csv.gz")
        for path, long in (
            (csv, frame.sample(2_000_000, with_replacement=True)),
            (workbook, frame),
        ):
            yield f"writing {path.suffix}", lambda: write_table(long.iter_slices(100_000), path)  # noqa: B023
            yield f"reading {path.suffix}", lambda: gl.read_table(path)  # noqa: B023
        network = gl.GaussianNetwork().fit(load(data, "ag_news")[:2000])
        yield "save", lambda: gl.save(network, model)
        yield "load", lambda: gl.load(model)


SCENES = {
    "5,000 × 10": _gaussian,
    "2,000 × 62": _wide,
    "1,000,000 × 12": _long,
    "5,000 × 10, margins": _margins,
    "real tables": _tables,
    "3,000 × 14": _studies,
    "related records": _related,
    "sequences, sets, texts": _objects,
    "pairs, bags": _pairs_and_bags,
    "files": _files,
}


def _silence(call: Callable[[], Any]) -> tuple[float, float, str]:
    """The seconds of a call, its longest silence, and the task that was reported before that."""
    reports = [(time.process_time(), "")]
    with gl.progress(lambda task, *_: reports.append((time.process_time(), task))):
        call()
    times = np.array([*(at for at, _ in reports), time.process_time()])
    return times[-1] - times[0], np.diff(times).max(), reports[np.diff(times).argmax()][1]


def _rows(data: Path) -> list[list[Any]]:
    with warnings.catch_warnings(action="ignore"):
        return [
            [scene, name, *_silence(call)]
            for scene, calls in SCENES.items()
            for name, call in calls(data)
        ]


@contextmanager
def _fresh_install() -> Iterator[Path]:
    """A folder that new processes take as numba's cache. They also keep to one thread."""
    before = os.environ.copy()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(NUMBA_CACHE_DIR=folder, OMP_NUM_THREADS="1", POLARS_MAX_THREADS="1")
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


def silences(data: Path) -> None:
    spawn = multiprocessing.get_context("spawn")
    with _fresh_install(), ProcessPoolExecutor(1, spawn) as process:
        rows = process.submit(_rows, data).result()
    show(
        "The longest silence",
        """CPU seconds between two reports to the hook, on one thread. One process makes all the
        calls from an empty cache, so each loop is compiled by the first that needs it.""",
        ["data", "call", "whole call", "longest silence", "after"],
        rows,
    )


def first_use(data: Path) -> None:
    def seconds(*command: Any) -> float:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-m", "graphlearn", *command], check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start

    def row(command: str, n: int, width: int) -> list[Any]:
        with _fresh_install() as folder:
            _table(n, width - 2).to_csv(folder / "in.csv", index=False)
            words = [*command.split(), folder / "in.csv", "-o", folder / "out.csv"]
            first, later = seconds(*words), seconds(*words)
        return [f"`{command}`", f"{n:,} × {width}", first, later, first / later]

    plan = [("fill --draws 5", 200, 6), ("fill --draws 5", 2000, 12), ("fit --target y", 2000, 12)]
    show(
        "The first command after installing",
        "CPU seconds of the whole command, with numba's cache empty and then full.",
        ["command", "table", "first", "later", "ratio"],
        (row(*each) for each in plan),
    )


def run(data: Path) -> None:
    silences(data)
    first_use(data)
