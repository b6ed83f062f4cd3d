"""The headline figures, from tasks on which no setting was chosen. None may be."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

import graphlearn as gl
from benchmarks._common import cached, load, show
from benchmarks._table_peers import additive
from benchmarks._views import hide_cells
from benchmarks.deep import PEERS, measured, peers, split_frame
from benchmarks.gaussian import fill_error, peer_fills
from benchmarks.related import hidden_rmse, hide_runs, interpolated
from graphlearn.networks import filled_copy

SEED = 27
# Each has its table, its target, whether that is a label, and the columns that are left out since
# the peers cannot read them, or they are ids.
TARGETS = [
    ("nyc_weather", "pressure", False, ["time_hour"]),
    ("ett_h1", "OT", False, ["date"]),
    ("nyc_flights", "arr_delay", False, ["tailnum"]),
    ("exam_schools", "normexam", False, ["school"]),
    ("adult", "hours_per_week", False, []),
    ("diabetes", "target", False, []),
    ("nyc_flights", "origin", True, ["tailnum"]),
    ("diamonds", "cut", True, []),
    ("hotel", "is_repeated_guest", True, []),
    ("digits", "target", True, []),
    ("breast_cancer", "target", True, []),
]
FILLED = ["breast_cancer", "churn", "diabetes", "medical_costs", "nyc_flights", "survival_gbsg"]
BUNDLED = {"diabetes": load_diabetes, "digits": load_digits, "breast_cancer": load_breast_cancer}


def _table(data: Path, name: str) -> pd.DataFrame:
    return BUNDLED[name](as_frame=True).frame if name in BUNDLED else load(data, name)


def _sample(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    return frame.sample(min(len(frame), most), random_state=SEED)


def _compare(title: str, method: str, rivals: list[str], losses: dict[str, list[float]]) -> None:
    """Each task's losses are ours, and then the rivals'."""
    ratios = np.array([ours / min(theirs) for ours, *theirs in losses.values()])
    show(
        title,
        f"""{method} graphlearn is ahead of every peer in {np.sum(ratios < 1)} of {len(ratios)},
        and its median lead over the best is {1 - np.median(ratios):.1%}.""",
        ["task", "graphlearn", *rivals, "ratio"],
        ([task, *losses[task], f"{ratio:.3f}"] for task, ratio in zip(losses, ratios, strict=True)),
    )


def tables(data: Path) -> None:
    losses = {}
    for name, target, labels, left_out in TARGETS:
        frame = _sample(_table(data, name).drop(columns=left_out).dropna(subset=target), 6000)
        for hidden in (0.0, 0.2):
            parts = split_frame(frame, target, labels, hidden, SEED)
            found = measured(additive, *parts, labels), *peers(name, parts, labels).values()
            losses[f"{name}: {target}" + ", 20% hidden" * (hidden > 0)] = [f[0] for f in found]
    _compare(
        "Predicting a column",
        """Log loss or RMSE on a held-out quarter of at most 6,000 rows. Both peers stop early on a
        fifth of the training rows.""",
        list(PEERS),
        losses,
    )


def fills(data: Path) -> None:
    def errors(name: str) -> list[float]:
        truth = _sample(_table(data, name).drop(columns="tailnum", errors="ignore"), 2000)
        holed = hide_cells(truth, 0.2, np.random.default_rng(SEED))
        with warnings.catch_warnings(action="ignore"):
            ours = fill_error(truth, holed, gl.NetworkImputer().fit_transform(holed))
            theirs = cached(f"fresh-{name}-{SEED}", lambda: peer_fills(truth, holed))
        return [ours, *(error for error, _ in theirs)]

    _compare(
        "Filling a table",
        "A fifth of the cells of at most 2,000 rows are hidden, as in gaussian.filling.",
        ["KNNImputer", "IterativeImputer", "with forests"],
        {name: errors(name) for name in FILLED},
    )


def series(data: Path) -> None:
    table = load(data, "nyc_weather")
    table["time_hour"] = pd.to_datetime(table["time_hour"])
    table = table[table["time_hour"].rank(method="dense") > 6500].reset_index(drop=True)
    columns = list(table.columns[2:])
    X, mask = hide_runs(table, columns, 0.2, SEED, run=12)
    filled, found = filled_copy(gl.GaussianNetwork().fit(X), X, None, 0.9)
    low, high = np.stack([found.intervals[name] for name in columns]).T
    covered = ((low <= table[columns]) & (table[columns] <= high)).to_numpy()[mask].mean()
    both = filled, interpolated(X, columns, "origin")
    show(
        "Filling a series",
        """The last quarter of nyc_weather, with a fifth of the cells hidden in runs of 12 hours.
        RMSE in standard deviations, averaged over the seven columns.""",
        ["graphlearn", "interpolation", "cover of 90% intervals"],
        [[*(hidden_rmse(each, table, columns, mask) for each in both), covered]],
    )


def run(data: Path) -> None:
    for part in (tables, fills, series):
        part(data)
