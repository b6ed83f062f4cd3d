"""Point fills: their error, by itself and beside forests, and their cost."""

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
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import graphlearn as gl
from benchmarks._common import CLASSIFICATION, REGRESSION, cached, load, show, timed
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


def _curved(rows: int, columns: int, missing: float, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    X = np.sin(rng.standard_normal((rows, 4)) @ rng.standard_normal((4, columns)) / 2)
    X += 0.1 * rng.standard_normal(X.shape)
    return pd.DataFrame(X).add_prefix("x").mask(rng.random(X.shape) < missing)


def _fit_and_fills(table: pd.DataFrame) -> list[float]:
    """The seconds of a fit, of its first ``impute``, and of a later one."""
    with warnings.catch_warnings(action="ignore"):
        network, fitting = _processor_time(lambda: gl.GaussianNetwork(n_jobs=1).fit(table))
        return [fitting, *(_processor_time(lambda: network.impute(table))[1] for _ in range(2))]


def cost(data: Path) -> None:
    _fit_and_fills(_curved(200, 25, 0.1))
    shapes = [(100_000, 20, 0.1), (5000, 100, 0.1), (5000, 100, 0.3), (500, 1000, 0.1)]
    show(
        "The cost of filling",
        "Curved functions of four factors. Processor seconds on one thread.",
        ["rows", "columns", "missing", "fit", "first impute", "later ones"],
        ([*shape, *_fit_and_fills(_curved(*shape))] for shape in shapes),
    )


def levels(data: Path) -> None:
    def one(rows: int, effect: float) -> list[Any]:
        rng = np.random.default_rng(rows)
        town = rng.integers(500, size=rows)
        plain = _curved(rows, 9, 0.1) + effect * rng.standard_normal((500, 9))[town]
        label = pd.Series(town).map("t{}".format).mask(rng.random(rows) < 0.1)
        without, whole = (sum(_fit_and_fills(t)[:2]) for t in (plain, plain.assign(town=label)))
        return [rows, effect, without, whole, whole / without]

    _fit_and_fills(_curved(200, 5, 0.1).assign(town=np.arange(200) // 5))
    show(
        "A label of 500 levels",
        """Nine curved numbers, a tenth missing, to which each level adds an effect of its own. The
        fit and the first impute, in processor seconds on one thread.""",
        ["rows", "effect", "without the label", "with it", "ratio"],
        (one(rows, effect) for rows in (2000, 5000) for effect in (0.0, 0.5)),
    )


def logged(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _curved(5000, 10, 0.1).round(3).to_csv(Path(folder, "a.csv"), index=False)
        command = [sys.executable, "-m", "graphlearn", "fill", "a.csv", "-o", "b.csv"]
        call = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        plain, with_log = (
            timed(partial(call, command + more), 2)[1] for more in ([], ["--log", "log.csv"])
        )
    show(
        "A log of the fills",
        "graphlearn fill on 5,000 × 10 numbers; the shorter of two runs, on the clock.",
        ["seconds", "with --log", "ratio"],
        [[plain, with_log, with_log / plain]],
    )


def run(data: Path) -> None:
    for part in (tables, forests, cost, levels, logged):
        part(data)
