"""Records of mixed classes whose graph is known.

Each class is drawn from a signal, which its parents' *observed* objects give. So the true graph
joins each class to its parents, and the parents of one class to each other.
"""

from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

KINDS = ["number"] * 4 + ["label", "label", "flag", "vector", "string", "set"]
SHAPES = ("tree", "chain", "loops")
CURVES = {
    "linear": [lambda x: x],
    "curved": [np.abs, np.square, lambda x: np.sin(2 * x), lambda x: np.tanh(2 * x), np.negative],
}
INTERACTIONS = {
    "product": lambda a, b: a * b,
    "xor": lambda a, b: np.sign(a) * np.sign(b),
    "distance": lambda a, b: np.abs(a - b),
}


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _objects(kind: str, signal: np.ndarray, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """A class's objects, and the figure of each that its children depend on."""
    n = len(signal)
    if kind == "number":
        return (np.exp(signal / 2) if rng.random() < 0.3 else signal), signal
    if kind in ("label", "flag"):
        count = 2 if kind == "flag" else rng.integers(3, 7)
        codes = np.searchsorted(np.quantile(signal, np.arange(1, count) / count), signal)
        return np.array(list("abcdef"))[codes], rng.permutation(count)[codes]
    if kind == "vector":
        loadings = rng.standard_normal(rng.integers(4, 30))
        vectors = np.outer(signal, loadings) + rng.standard_normal((n, len(loadings)))
        return vectors, vectors @ loadings
    slopes = np.linspace(-2, 2, 12)
    flags = rng.random((n, 12)) < 1 / (1 + np.exp(-np.outer(signal, slopes)))
    if kind == "set":
        return [{f"tag{k}" for k in np.flatnonzero(row)} for row in flags], flags @ slopes
    words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 4)) for _ in slopes])
    return ["".join(rng.permutation(words[row])) + "z" for row in flags], flags @ slopes


def planted(
    seed: int,
    n: int = 1000,
    shape: str = "tree",
    curves: str = "linear",
    interaction: str | None = "product",
    gaps: float = 0.2,
    noise: float = 0.7,
) -> tuple[dict[str, Any], set[frozenset[str]]]:
    """Records of ten classes, and their true relations."""
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(KINDS)
    names = [f"{kind}{index}" for index, kind in enumerate(kinds)]
    head = rng.integers(4, 10) if interaction else None
    records, figures, truth = {}, [], set()
    for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        count = 2 if index == head or (shape == "loops" and index % 3 == 2) else 1
        parents = rng.choice(index, count, replace=False) if index else []
        parents = [index - 1] if shape == "chain" and index and index != head else parents
        family = [name, *(names[parent] for parent in parents)]
        if index == head:
            signal = INTERACTIONS[interaction](*(figures[parent] for parent in parents))
            truth.add(frozenset(family))
        else:
            # An even curve of a flag would be constant.
            options = [CURVES["linear" if kinds[p] == "flag" else curves] for p in parents]
            parts = [rng.choice(f)(figures[p]) for f, p in zip(options, parents, strict=True)]
            signal = sum(map(_standard, parts)) if parts else rng.standard_normal(n)
            truth.update(map(frozenset, combinations(family, 2)))
        signal = _standard(_standard(signal) + noise * rng.standard_normal(n))
        objects, figure = _objects(kind, signal, rng)
        figures.append(_standard(figure + 1e-6 * rng.standard_normal(n)))
        hidden = rng.random(n) < gaps
        records[name] = [None if gap else cell for cell, gap in zip(objects, hidden, strict=True)]
    return records, truth


def relations_of(graph: nx.Graph) -> set[frozenset[str]]:
    wide = {name for name, is_wide in graph.nodes(data="hyperedge") if is_wide}
    edges = {frozenset(edge) for edge in graph.edges if wide.isdisjoint(edge)}
    return edges | {frozenset(graph[name]) for name in wide}
