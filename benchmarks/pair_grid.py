"""The pair model beside Kronecker ridge at its best penalty, on a grid of generated pairs."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import graphlearn as gl
from benchmarks._common import show
from graphlearn import kernels

SHAPE, MEASURED = (80, 70), 0.3
FEATURES, NOISES = (5, 30, 100), (0.05, 0.3, 1.0)
PENALTIES = np.logspace(-5, 2, 29)


def _side(kind: str, count: int, width: int, rng: np.random.Generator) -> tuple[Any, ...]:
    """Objects, their coordinates, and their Gram matrix under the kernel that is inferred."""
    if kind == "vectors":
        points = rng.normal(size=(count, width))
        return list(points), points, kernels.RBF().fit(points)(points)
    points = rng.random((count, width)) < max(0.15, 2 / width)
    sets = [frozenset(f"m{member}" for member in np.flatnonzero(row)) for row in points]
    return sets, points * 1.0, kernels.Jaccard()(sets)


def _generate(kind: str, width: int, noise: float, bilinear: bool, seed: int) -> tuple[Any, ...]:
    """Every pair in a random order, and the product kernel between them and the measured ones."""
    rng = np.random.default_rng(seed)
    objects, points, grams = zip(*(_side(kind, count, width, rng) for count in SHAPE), strict=True)
    if not bilinear:
        points = [np.linalg.cholesky(gram + 1e-9 * np.eye(len(gram))) for gram in grams]
    scores = points[0] @ rng.normal(size=[each.shape[1] for each in points]) @ points[1].T
    a, b = np.divmod(rng.permutation(scores.size), SHAPE[1])
    y = (scores[a, b] - scores.mean()) / scores.std() + rng.normal(0, noise, scores.size)
    table = pd.DataFrame({"a": [objects[0][i] for i in a], "b": [objects[1][j] for j in b], "y": y})
    n = int(MEASURED * len(y))
    return table, grams[0][np.ix_(a, a[:n])] * grams[1][np.ix_(b, b[:n])]


def _ridge(gram: np.ndarray, targets: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each target, ``(penalties, unmeasured pairs)`` predictions."""
    n = gram.shape[1]
    values, vectors = np.linalg.eigh(gram[:n])
    across = gram[n:] @ vectors
    for y in targets:
        duals = (y[:n] - y[:n].mean()) @ vectors / (values + PENALTIES[:, None])
        yield duals @ across.T + y[:n].mean()


def _ours(table: pd.DataFrame, n: int) -> list[np.ndarray]:
    """Both estimators' numbers, or their chances of a label."""
    graph = nx.star_graph(["y", "a", "b"])
    graph.add_node("y", target=True)
    gl.add_hyperedge(graph, ["y", "a", "b"])
    X, network = table[["a", "b"]], gl.GaussianNetwork(graph).fit(table[:n])
    if table.y.dtype == bool:
        additive = gl.AdditiveClassifier(graph).fit(X[:n], table.y[:n])
        return [additive.predict_proba(X[n:])[:, 1], network.predict_proba(X[n:], "y")[:, 1]]
    additive = gl.AdditiveRegressor(graph).fit(X[:n], table.y[:n])
    return [additive.predict(X[n:]), network.predict(X[n:], "y")]


def _errors(table: pd.DataFrame, gram: np.ndarray) -> Iterator[float]:
    n, labelled = gram.shape[1], table.assign(y=table.y > 0)
    numbers, chances = _ridge(gram, [table.y.to_numpy(), labelled.y.to_numpy(float)])
    for records, ridge in [(table, numbers), (labelled, chances.clip(0, 1))]:
        truth = records.y.to_numpy(float)[n:]
        best = np.sqrt(np.mean((ridge - truth) ** 2, axis=1)).min()
        yield best
        yield from (np.sqrt(np.mean((found - truth) ** 2)) / best for found in _ours(records, n))


def _show(title: str, target: str, bilinear: bool, features: tuple[int, ...]) -> None:
    cases = itertools.product(["sets", "vectors"], features, NOISES)
    show(
        title,
        f"""{SHAPE[0]} × {SHAPE[1]} objects, {MEASURED:.0%} of whose pairs are measured. The target
        {target}, and has variance 1 before the noise; the label is its sign. The ridge has the
        same kernels, and the penalty that is best on the other pairs. Its RMSE there, of the number
        and of the label's chance, is followed by ours as a multiple of it.""",
        ["objects", "features", "noise"]
        + [name for of in ("number", "label") for name in (f"ridge, {of}", "additive", "network")],
        ([*case, *_errors(*_generate(*case, bilinear, seed))] for seed, case in enumerate(cases)),
    )


def bilinear(data: Path) -> None:
    _show("Bilinear pairs", "is bilinear in the coordinates or members", True, FEATURES)


def matched(data: Path) -> None:
    target = "is drawn from the ridge's own prior, under which no method can expect to beat it"
    _show("Pairs made for the ridge", target, False, FEATURES[:2])


def run(data: Path) -> None:
    bilinear(data)
    matched(data)
