"""Point fills: their error, by itself and beside forests, and their cost."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import graphlearn as gl
from benchmarks._common import CLASSIFICATION, REGRESSION, cached, load, show
from benchmarks._views import hide_cells
from benchmarks.gaussian import fill_by, fill_error

SEEDS = range(3)
NONLINEAR = ["letter", "satimage", "magic", "casp", "diamonds"]


def _processor_time(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def _holed(data: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    truth = load(data, name).drop(
        columns=["PassengerId", "Name", "Ticket", "Cabin"], errors="ignore"
    )
    truth = truth.sample(min(len(truth), 1500 if name in NONLINEAR else 3000), random_state=seed)
    return truth, hide_cells(truth, 0.2, np.random.default_rng(seed))


def _all_filled(network: gl.GaussianNetwork, holed: pd.DataFrame) -> pd.DataFrame:
    """Every hidden cell is scored, so none may stay a gap."""
    everywhere = dict.fromkeys(network._fitted.schema.columns, True)
    return network.impute(holed, min_confidence=0, where=everywhere)


def tables(data: Path) -> None:
    def one(name: str, seed: int) -> list[float]:
        truth, holed = _holed(data, name, seed)
        with warnings.catch_warnings(action="ignore"):
            network, fitting = _processor_time(lambda: gl.GaussianNetwork().fit(holed))
            filled, filling = _processor_time(lambda: _all_filled(network, holed))
        return [fill_error(truth, holed, filled), fitting, filling]

    for title, names in [("everyday", [*CLASSIFICATION, *REGRESSION]), ("nonlinear", NONLINEAR)]:
        rows = np.array([np.mean([one(name, seed) for seed in SEEDS], axis=0) for name in names])
        show(
            f"Filling {title} tables",
            """20% of the cells are hidden, and the error is that of gaussian.filling. Means of
            three seeds, and seconds of processor time.""",
            ["table", "error", "fit, s", "first impute, s"],
            zip(names, *rows.T, strict=True),
        )


def forests(data: Path) -> None:
    def one(name: str) -> list[Any]:
        truth, holed = _holed(data, name, 0)
        forest = RandomForestRegressor(50, max_features=0.33, min_samples_leaf=2, random_state=0)
        peer = IterativeImputer(forest, max_iter=4, random_state=0)

        def measure(fill: Callable[[], pd.DataFrame]) -> list[float]:
            with warnings.catch_warnings(action="ignore"):
                filled, seconds = _processor_time(fill)
            return [fill_error(truth, holed, filled), seconds]

        ours = measure(lambda: gl.NetworkImputer().fit_transform(holed))
        theirs = cached(
            f"forests-{name}", lambda: measure(lambda: fill_by(peer, holed, one_hot=False))
        )
        return [name, ours[0], theirs[0], ours[1], theirs[1]]

    show(
        "Beside IterativeImputer with forests",
        "As above, with one seed. It has 50 trees and 4 rounds. Our seconds include the fit.",
        ["table", "ours", "forests", "ours, s", "forests, s"],
        map(one, ["letter", "magic", "casp", "diamonds"]),
    )


def cost(data: Path) -> None:
    def one(rows: int, columns: int) -> list[Any]:
        rng = np.random.default_rng(0)
        factors = rng.standard_normal((rows, 4))
        X = np.sin(factors @ rng.standard_normal((4, columns)) / 2)
        X += 0.1 * rng.standard_normal(X.shape)
        X[rng.random(X.shape) < 0.1] = np.nan
        with warnings.catch_warnings(action="ignore"):
            network, fitting = _processor_time(lambda: gl.GaussianNetwork().fit(X))
        first, later = (_processor_time(lambda: network.impute(X))[1] for _ in range(2))
        return [f"{rows:,} × {columns:,}", fitting, first, later]

    show(
        "The cost of filling",
        "Curved functions of four factors, a tenth missing. Seconds of processor time.",
        ["table", "fit", "first impute", "later ones"],
        (one(*shape) for shape in [(10_000, 20), (100_000, 20), (500, 1000)]),
    )


def run(data: Path) -> None:
    for part in (tables, forests, cost):
        part(data)
