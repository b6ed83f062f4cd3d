"""The Gaussian network's costly paths: a declared graph, an audit, and a wide table."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import graphlearn as gl
from benchmarks._common import load, show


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
    for columns in (50, 100, 200):
        records = numbers(500, columns)
        network, fitting = cpu_time(fit, records)
        _, auditing = cpu_time(network.audit, records)
        rows.append([columns, fitting, auditing, auditing / fitting])
    show(
        "The first audit",
        "500 generated records of numbers, 10% missing. CPU seconds on one thread.",
        ["columns", "fit", "audit", "ratio"],
        rows,
    )


def wide(data: Path) -> None:
    warm_up()
    show(
        "Fitting a wide table",
        "500 generated records of 1,000 numbers. CPU seconds on one thread.",
        ["missing", "fit"],
        [[f"{share:.0%}", cpu_time(fit, numbers(500, 1000, share))[1]] for share in (0, 0.1)],
    )


def run(data: Path) -> None:
    for part in (graph, audit, wide):
        part(data)
