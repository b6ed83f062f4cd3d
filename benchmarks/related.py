"""Related records: series, visits and links, beside the specialist for each."""

import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression

import graphlearn as gl
from benchmarks._common import cached, load, peak_memory, show, timed
from graphlearn.networks import filled_copy

_MEASUREMENTS = ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"]


def hide_runs(table, columns, share, seed, run=1):
    """The table with a share of some columns' cells hidden in runs, and the mask of those."""
    lots = np.random.default_rng(seed).random((len(table) // run + 1, len(columns)))
    mask = np.repeat(lots < share, run, axis=0)[: len(table)] & table[columns].notna().to_numpy()
    return table.assign(**table[columns].mask(mask)), mask


def _errors(filled, table, columns, mask):
    """Those of the hidden cells, in standard deviations, and NaN elsewhere."""
    return np.where(mask, (filled[columns] - table[columns]) / table[columns].std(), np.nan)


def hidden_rmse(*arguments):
    return float(np.sqrt(np.nanmean(_errors(*arguments) ** 2, axis=0)).mean())


def interpolated(table, columns, groups):
    lines = table.groupby(groups)[columns].transform(pd.Series.interpolate, limit_direction="both")
    return lines.fillna(table[columns].mean())


def _ett(data):
    table = load(data, "ett_h1").astype({"date": "datetime64[us]"})
    return table, list(table.columns[1:])


def electricity(data: Path) -> None:
    table, columns = _ett(data)
    train, test = table["date"] < "2017-09-01", (table["date"] >= "2018-02-01").to_numpy()
    table[columns] = (table[columns] - table.loc[train, columns].mean()) / table[train][
        columns
    ].std()

    def errors(network, share, seed):
        asked, mask = hide_runs(table[test], columns, share, seed)
        # Windows that lie years apart tell nothing of each other, and so take one call.
        apart = np.arange(len(asked)) // 48 * np.timedelta64(3640, "D")
        fills = [
            network.impute(asked),
            network.impute(asked.assign(date=asked["date"] + apart)),
            interpolated(asked, columns, np.zeros(len(asked))),
        ]
        return [
            (f[columns] - table.loc[test, columns]).abs().to_numpy()[mask].mean() for f in fills
        ]

    def rows():
        for share, published in ((0.1, 0.144), (0.5, 0.223), (0.9, 0.507)):
            network = gl.GaussianNetwork().fit(hide_runs(table[train], columns, share, 0)[0])
            means = np.mean([errors(network, share, seed) for seed in (1, 2, 3)], axis=0)
            yield [f"{share:.0%}", *means, published]

    show(
        "ett_h1",
        """Mean absolute error over three masks of single cells. Scaled by and fitted on the first
        14 months, and tested after the 19th. SAITS's figures are TSI-Bench's, on windows of 48
        hours.""",
        ["Hidden", "Ours", "Ours, on windows", "Interpolation", "SAITS"],
        rows(),
    )


def weather(data: Path) -> None:
    table = load(data, "nyc_weather")
    table["time_hour"] = pd.to_datetime(table["time_hour"])
    table = table[table["time_hour"].rank(method="dense") <= 2000].reset_index(drop=True)
    table["wind_speed"] = table["wind_speed"].where(table["wind_speed"] < 1000)
    columns = list(table.columns[2:])

    def rows():
        masks = {run: hide_runs(table, columns, 0.2, run + 100, run)[1] for run in (1, 3, 12, 24)}
        hours = table["time_hour"].rank(method="dense").to_numpy(int)
        down = (np.random.default_rng(0).random(2000) < 0.2)[hours // 12, None]
        masks["12, at all stations and in all columns"] = down & table[columns].notna().to_numpy()
        for run, mask in masks.items():
            X = table.assign(**table[columns].mask(mask))
            filled, found = filled_copy(gl.GaussianNetwork().fit(X), X, None, 0.9)
            low, high = np.stack([found.intervals[name] for name in columns]).T
            covered = ((low <= table[columns]) & (table[columns] <= high)).to_numpy()[mask].mean()
            lines = interpolated(X, columns, "origin")
            yield [run, *(hidden_rmse(f, table, columns, mask) for f in (filled, lines)), covered]

    show(
        "nyc_weather",
        """A fifth of the cells of the first 2,000 hours hidden in runs. RMSE in standard
        deviations, averaged over the seven columns.""",
        ["Hours", "Ours", "Interpolation", "Cover of 90% intervals"],
        rows(),
    )


def visits(data: Path) -> None:
    table = load(data, "pbc_visits")
    table[_MEASUREMENTS] = np.log(table[_MEASUREMENTS])

    def errors(seed):
        X, mask = hide_runs(table, _MEASUREMENTS, 0.2, seed)
        last = X.groupby("id")[_MEASUREMENTS].ffill().fillna(X[_MEASUREMENTS].mean())
        ours, alone = gl.GaussianNetwork().fit(X).impute(X), gl.NetworkImputer().fit_transform(X)
        fills = ours, alone, interpolated(X, _MEASUREMENTS, "id"), last
        return [seed, *(hidden_rmse(each, table, _MEASUREMENTS, mask) for each in fills)]

    show(
        "pbc_visits",
        "A fifth of seven measurements hidden. RMSE of their logs, in standard deviations.",
        ["Seed", "Ours", "Ours, with unrelated rows", "Interpolation", "Last value"],
        map(errors, (1, 2, 3)),
    )


def citations(data: Path) -> None:
    table = load(data, "cora")
    train, test = table["part"] == "train", table["part"] == "test"
    graph = nx.Graph([("words", "topic")])
    graph.add_node("cites", kind="links", key="paper", separator="|")
    cites = nx.Graph(dict(zip(table["paper"], table["cites"].str.split("|"), strict=True)))
    walk = nx.to_scipy_sparse_array(cites, table["paper"]) + scipy.sparse.eye_array(len(table))
    root = scipy.sparse.diags_array(walk.sum(axis=1) ** -0.5)
    walk = root @ walk @ root

    def accuracies(share, seed):
        X, _ = hide_runs(table.assign(topic=table["topic"].where(train)), ["words"], share, seed)
        ours = gl.GaussianNetwork(graph, random_state=seed).fit(X).predict(X, "topic")
        spread = TfidfVectorizer().fit_transform(X["words"].fillna("")).toarray()
        for _ in range(8):
            spread = walk @ spread
        peer = LogisticRegression(C=100, max_iter=1000).fit(spread[train], table["topic"][train])
        return [(each == table["topic"])[test].mean() for each in (ours, peer.predict(spread))]

    show(
        "cora",
        """Accuracy on the published split, over three seeds. The peer spreads the words over eight
        hops, and fits a logistic regression.""",
        ["Papers without words", "Ours", "Propagation"],
        (
            [f"{share:.0%}", *np.mean([accuracies(share, seed) for seed in range(3)], axis=0)]
            for share in (0, 0.6)
        ),
    )


def useless(data: Path) -> None:
    table = load(data, "casp").head(4000)
    columns, rng = list(table.columns), np.random.default_rng(0)
    X, mask = hide_runs(table, columns, 0.2, seed=0)
    days = np.datetime64("2020-01-01") + rng.permutation(len(X))
    wider = X.assign(patient=[f"p{k}" for k in rng.integers(100, size=len(X))], date=days)
    graph = nx.Graph()
    graph.add_nodes_from([("patient", {"kind": "group"}), ("date", {"kind": "time"})])
    fillers = {
        "Without the two columns": lambda: gl.GaussianNetwork().fit(X).impute(X),
        "As plain columns": lambda: gl.NetworkImputer().fit_transform(wider),
        "Inferred": lambda: gl.GaussianNetwork().fit(wider).impute(wider),
        "Declared": lambda: gl.GaussianNetwork(graph).fit(wider).impute(wider),
    }
    results = ((name, *timed(fill, repeats=2)) for name, fill in fillers.items())
    show(
        "A useless group and time",
        "4,000 rows of casp with a fifth hidden, a random id of 100 values, and a random date.",
        ["", "RMSE", "Seconds"],
        ([name, f"{hidden_rmse(f, table, columns, mask):.4f}", time] for name, f, time in results),
    )


def speed(data: Path) -> None:
    table, columns = _ett(data)
    X, _ = hide_runs(table, columns, 0.1, seed=0)
    trees = IterativeImputer(ExtraTreesRegressor(30, n_jobs=-1, random_state=0), random_state=0)
    ours = timed(lambda: gl.GaussianNetwork().fit(X).impute(X))[1]
    peer = cached("related-trees", lambda: timed(lambda: trees.fit_transform(X[columns]))[1])
    show(
        "Fitting and filling all of ett_h1",
        "Seconds, with a tenth hidden.",
        ["Ours", "IterativeImputer with 30 extra trees"],
        [[ours, peer]],
    )


def _simulated(kind, n):
    """Three numbers with a shared part. One group, or one record's links, hold a tenth of all."""
    rng, graph = np.random.default_rng(0), nx.Graph()
    if kind == "group":
        relating = np.where(rng.random(n) < 0.1, 0, np.arange(n) // 10)
        shared = rng.normal(size=n // 10)[relating]
    else:
        shared = np.convolve(rng.normal(size=n), np.ones(40) / 40**0.5, "same")
        relating = np.arange(n) * 1.0
    if kind == "links":
        near = np.clip(np.arange(n)[:, None] + rng.integers(-10, 10, (n, 2)), 0, n - 1)
        near[rng.random(n) < 0.1, 0] = 0
        relating = [f"{first}|{second}" for first, second in near.tolist()]
    graph.add_node("by", kind=kind, **{"key": "key", "separator": "|"} if kind == "links" else {})
    values = shared[:, None] + rng.normal(size=(n, 3))
    table = pd.DataFrame(np.where(rng.random((n, 3)) < 0.1, np.nan, values), columns=[*"abc"])
    return graph, table.assign(by=relating, **{"key": np.arange(n)} if kind == "links" else {})


def scale(data: Path) -> None:
    def cost(kind, n):
        graph, X = _simulated(kind, n)
        megabytes, seconds = timed(
            lambda: peak_memory(lambda: gl.GaussianNetwork(graph).fit(X).impute(X))
        )
        return [kind, f"{n:,}", seconds, megabytes]

    cost("time", 2000)  # Compiles the loops.
    show(
        "From 100,000 records to a million",
        "Fitting and filling three numbers. " + (_simulated.__doc__ or "").partition(". ")[2],
        ["Kind", "Records", "Seconds", "Peak MB"],
        (cost(kind, n) for kind in ("group", "time", "links") for n in (10**5, 10**6)),
    )


def run(data: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        for part in (electricity, weather, visits, citations, useless, speed, scale):
            part(data)
