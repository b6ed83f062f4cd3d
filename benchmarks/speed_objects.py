"""The paths through texts, sequences and vectors that have been slow, each as a whole call."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import SGDClassifier

import graphlearn as gl
from benchmarks._common import load, show
from benchmarks._views import hide_views
from benchmarks.speed import cpu_time
from benchmarks.texts import generated

_TEXTS = 3000


def _answers(model: type, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> np.ndarray:
    if model is gl.AdditiveClassifier:
        return model(n_jobs=1).fit(X, y).predict(new)
    return model(n_jobs=1).fit(X.assign(label=y)).predict(new, "label")


def texts(data: Path) -> None:
    news, tate = (
        load(data, name).sample(4000, random_state=7) for name in ("ag_news", "tate_artworks")
    )
    common = tate["medium"].isin(tate["medium"].value_counts().index[:8])
    tasks = {
        "ag_news": (news[["title", "description"]], news["topic"]),
        "Tate titles": (tate[["title"]], tate["medium"].where(common, "other")),
        "generated": generated(4000, 7),
    }
    models = (gl.AdditiveClassifier, gl.GaussianNetwork, gl.MarginNetwork, gl.PerceptronNetwork)

    def rows() -> Iterator[list[Any]]:
        for model in models:
            X, y = tasks["ag_news"]
            cpu_time(_answers, model, X[:200], y[:200], X[:10])
        for name, (X, y) in tasks.items():
            found = [cpu_time(_answers, m, X[:_TEXTS], y[:_TEXTS], X[_TEXTS:]) for m in models]
            for model, (answers, seconds) in zip(models, found, strict=True):
                right = np.mean(answers == y[_TEXTS:])
                yield [name, model.__name__, seconds, seconds / found[0][1], right]

    show(
        "A first answer from texts",
        f"""A fit to {_TEXTS:,} records, and the labels of 1,000 more. A Tate title's label is its
        medium: one of the commonest eight, or another. CPU seconds on one thread.""",
        ["data", "estimator", "seconds", "times the additive model's", "accuracy"],
        rows(),
    )


def long_sequence(data: Path) -> None:
    graph = nx.Graph([("word", "phones")])
    graph.add_node("word", kind="sequence")
    graph.add_node("phones", kind="sequence", separator=" ")
    table = load(data, "cmudict_5_letters").dropna().sample(1500, random_state=7, ignore_index=True)
    plain, test, odd = table[:1000], table[1000:], table[:1000].copy()
    odd.loc[0, "word"] = "".join(plain["word"])

    def score(train: pd.DataFrame, target: str) -> float:
        return gl.GaussianNetwork(graph, n_jobs=1).fit(train).score(test, target)

    cpu_time(score, plain[:100], "word")
    rows = []
    for role, target in (("target", "word"), ("input", "phones")):
        (before, short), (after, long) = (cpu_time(score, train, target) for train in (plain, odd))
        rows.append([role, short, long, long / short, before, after])
    show(
        "One long sequence among short ones",
        """A GaussianNetwork is fitted to 1,000 five-letter words and their sounds, and answers for
        500 more. One training word is then given 5,000 letters. CPU seconds on one thread.""",
        ["the words are the", "seconds", "with the long one", "ratio", "exactly right", "with it"],
        rows,
    )


def short_vectors(
    n: int, seed: int, count: int, width: int, missing: float, levels: int
) -> dict[str, Any]:
    """A label, and ``count`` noisy vectors about a centre for each of its levels."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(count, levels, width))
    label = rng.integers(levels, size=n)
    views = {f"v{j}": rng.normal(c[label] / 2) for j, c in enumerate(centres)}
    return {"label": pd.Series(label, dtype="category")} | hide_views(views, missing, rng)


def perceptron(data: Path) -> None:
    def zeroed(records: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        label, *views = records.values()
        return np.nan_to_num(np.hstack(views), copy=False), label.cat.codes

    def row(*shape: Any) -> list[Any]:
        train, test = short_vectors(10**6, 1, *shape), short_vectors(20_000, 2, *shape)
        peer = SGDClassifier(max_iter=1, tol=None, random_state=0)
        theirs = cpu_time(lambda: peer.fit(*zeroed(train)))[1]
        network = gl.PerceptronNetwork(nx.star_graph(list(train)), n_jobs=1)
        ours = min(cpu_time(network.fit, train)[1] for _ in range(2))
        scores = network.score(test, "label"), peer.score(*zeroed(test))
        return [*shape, ours, theirs / ours, *scores]

    shapes = [(5, 4, 0.3, 5), (8, 3, 0.5, 5), (3, 8, 0.1, 5), (2, 16, 0.0, 5), (5, 4, 0.3, 2)]
    show(
        "The perceptron on short vectors",
        """A million generated records of a label and some vectors, with the default kernel. The
        peer is one epoch of SGDClassifier with zeros in the gaps. CPU seconds on one thread.""",
        [
            *("vectors", "width", "missing", "levels"),
            *("seconds", "times the peer's speed", "accuracy", "the peer's"),
        ],
        (row(*shape) for shape in shapes),
    )


def run(data: Path) -> None:
    for part in (texts, long_sequence, perceptron):
        part(data)
