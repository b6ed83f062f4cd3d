"""The paths through tables that have been slow, each timed as a whole call beside its peer."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from threadpoolctl import threadpool_limits

import graphlearn as gl
from benchmarks._common import load, show, timed
from benchmarks._table_peers import additive, generated, lightgbm, with_categories
from benchmarks._views import hide_views, views_of


def cpu_time(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A call's result, and its CPU seconds on one thread."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.process_time()
        return call(*arguments), time.process_time() - start


def numbers(rows: int, columns: int, missing: float = 0.1) -> pd.DataFrame:
    """Noisy mixtures of ten factors, with cells hidden at random."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((rows, 10)) @ rng.standard_normal((10, columns))
    values += 1.5 * rng.standard_normal(values.shape)
    return pd.DataFrame(values).add_prefix("x").mask(rng.random(values.shape) < missing)


def fit(records: pd.DataFrame, graph: Any = None) -> gl.GaussianNetwork:
    return gl.GaussianNetwork(graph, n_jobs=1).fit(records)


def warm_up() -> None:
    records = numbers(100, 20)
    fit(records).audit(records)


def graph(data: Path) -> None:
    warm_up()
    records = load(data, "titanic")
    suggested, _ = cpu_time(gl.suggest_graph, records)
    complete, sparse = (cpu_time(fit, records, declared)[1] for declared in (None, suggested))
    show(
        "Fitting a suggested graph",
        "All of titanic, with its three columns of text. CPU seconds on one thread.",
        ["complete graph", "suggested graph", "ratio"],
        [[complete, sparse, sparse / complete]],
    )


def audit(data: Path) -> None:
    warm_up()
    rows = []
    for shape in ((500, 50), (600, 70), (500, 100), (500, 200)):
        records = numbers(*shape)
        network, fitting = cpu_time(fit, records)
        _, auditing = cpu_time(network.audit, records)
        rows.append([*shape, fitting, auditing, auditing / fitting])
    show(
        "The first audit",
        "Generated records of numbers, 10% missing. CPU seconds on one thread.",
        ["records", "columns", "fit", "audit", "ratio"],
        rows,
    )


def gaps(data: Path) -> None:
    warm_up()
    tables = {"500 × 60": numbers(500, 60), "5,000 × 30": numbers(5000, 30)}
    rows = []
    for name, records in (tables | {"horse_colic": load(data, "horse_colic")}).items():
        fitting, explaining = (cpu_time(call, records)[1] for call in (fit, gl.explain_gaps))
        rows.append([name, fitting, explaining, explaining / fitting])
    show(
        "Explaining gaps",
        "The generated tables hold numbers, 10% missing. CPU seconds on one thread.",
        ["table", "GaussianNetwork.fit", "explain_gaps", "ratio"],
        rows,
    )


def wide(data: Path) -> None:
    warm_up()
    records = numbers(500, 1000)
    ours, theirs = cpu_time(fit, records)[1], cpu_time(KNNImputer().fit_transform, records)[1]
    show(
        "Fitting a wide table",
        "500 generated records of 1,000 numbers, 10% missing. CPU seconds on one thread.",
        ["GaussianNetwork.fit", "KNNImputer.fit_transform"],
        [[ours, theirs]],
    )


def threads(data: Path) -> None:
    X, y = generated(1_000_000)
    views, digit = views_of(data, "mfeat")
    records = hide_views(views, 0.3, np.random.default_rng(0)) | {"digit": digit}
    fits = {
        "AdditiveClassifier, a million rows": lambda n_jobs: additive(X, y, True, n_jobs),
        "GaussianNetwork, mfeat": lambda n_jobs: gl.GaussianNetwork(n_jobs=n_jobs).fit(records),
    }
    rows = []
    for name, call in fits.items():
        one, two = (timed(partial(call, n_jobs), 2)[1] for n_jobs in (1, 2))
        rows.append([name, one, two, one / two])
    show(
        "A second thread",
        """The shorter of two fits, in seconds on the clock, so the machine must be idle. The
        million rows have 24 generated numbers; mfeat has six views, 30% of them hidden.""",
        ["fit", "one thread", "two threads", "times faster"],
        rows,
    )


def one_row(data: Path) -> None:
    def milliseconds(call: Callable[[pd.DataFrame], Any], X: pd.DataFrame) -> float:
        call(X[:1])
        records = [X[row : row + 1] for row in range(40)]
        return 1000 * cpu_time(list, map(call, records))[1] / len(records)

    credit = with_categories(load(data, "credit_approval"))
    tables = {
        "20 numbers": generated(500, 20),
        "credit_approval": (credit.drop(columns="class"), credit["class"].to_numpy()),
    }
    models = [gl.AdditiveClassifier, gl.AdditiveSVC, gl.AdditiveLSSVC]
    networks = [gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork]
    rows = []
    for name, (X, y) in tables.items():
        calls = {model: model().fit(X, y).predict for model in models}
        for network in networks:
            calls[network] = partial(network().fit(X.assign(label=y)).predict, target="label")
        peer = lightgbm(X, y, True).predict
        for model, call in calls.items():
            ours, theirs = milliseconds(call, X), milliseconds(peer, X)
            rows.append([name, model.__name__, ours, theirs, ours / theirs])
    show(
        "One row",
        "predict on a pandas frame of one row, after a first call; mean CPU time over 40 rows.",
        ["table", "estimator", "milliseconds", "LightGBM's", "ratio"],
        rows,
    )


def fill(data: Path) -> None:
    def seconds(table: pd.DataFrame) -> float:
        with tempfile.TemporaryDirectory() as folder:
            source, filled = Path(folder) / "titanic.csv", Path(folder) / "filled.csv"
            table.to_csv(source, index=False)
            command = [sys.executable, "-m", "graphlearn", "fill", source, "-o", filled]
            return timed(lambda: subprocess.run(command, check=True, capture_output=True))[1]

    whole = pd.read_csv(data / "titanic.csv", dtype=str, keep_default_na=False)
    plain = whole.drop(columns=["Name", "Ticket", "Cabin"])
    seconds(whole[:100])  # Compiles the loops.
    with_text, without = seconds(whole), seconds(plain)
    show(
        "Filling a file with text",
        "graphlearn fill titanic.csv, in a process of its own, on the clock.",
        ["seconds", "without Name, Ticket and Cabin", "ratio"],
        [[with_text, without, with_text / without]],
    )


_FIRST_FIT = """
import sys, time
start = time.process_time()
import graphlearn as gl
from benchmarks._table_peers import generated
X, y = generated(500, 20)
model = getattr(gl, sys.argv[1])(n_jobs=1)
model.fit(X.assign(label=y)) if sys.argv[1].endswith("Network") else model.fit(X, y)
print(time.process_time() - start)
"""


def first_fit(data: Path) -> None:
    rows = []
    for name in ("AdditiveClassifier", "GaussianNetwork"):
        with tempfile.TemporaryDirectory() as cache:
            command, variables = [sys.executable, "-c", _FIRST_FIT, name], dict(os.environ)
            variables["NUMBA_CACHE_DIR"] = cache
            first, later = (float(subprocess.check_output(command, env=variables)) for _ in "12")
        rows.append([name, first, later, first / later])
    show(
        "The first fit after installing",
        """A new process imports the library and fits 500 rows of 20 numbers, first with an empty
        cache of compiled loops and then with the cache that this left. CPU seconds.""",
        ["estimator", "first", "later", "ratio"],
        rows,
    )


def run(data: Path) -> None:
    for part in (threads, one_row, audit, gaps, wide, graph, fill, first_fit):
        part(data)
