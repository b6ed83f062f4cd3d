"""Held-out strengths, finding a graph, and when a declared graph predicts better."""

import time
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from sklearn.metrics import r2_score

import graphlearn as gl
from benchmarks._common import load, show
from benchmarks._planted import CURVES, INTERACTIONS, SHAPES, planted, relations_of


def _suggested(X: Any, graph: nx.Graph | None = None) -> tuple[nx.Graph, float]:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=gl.DataWarning):
        return gl.suggest_graph(X, graph=graph), time.process_time() - start


def noise(data: Path) -> None:
    words = [f"w{number}x" for number in range(300)]
    kinds = {
        "200-column vectors": lambda rng, n: rng.standard_normal((n, 200)),
        "labels of n / 5 levels": lambda rng, n: rng.integers(n // 5, size=n).astype(str),
        "texts": lambda rng, n: [" ".join(rng.choice(words, 8)) for _ in range(n)],
        "numbers": lambda rng, n: rng.standard_normal(n),
    }

    def rows() -> Iterator[list[Any]]:
        for (kind, draw), n in product(kinds.items(), (100, 400)):
            found = []
            for rng in map(np.random.default_rng, range(100, 105)):
                a, e = rng.standard_normal((2, n))
                records = {"a": a, "b": a + e, "u": draw(rng, n), "v": draw(rng, n)}
                graph = gl.GaussianNetwork().fit(records).graph_
                true, *idle = (strength for *_, strength in graph.edges(data="strength"))
                found.append((true, max(idle) / true))
            yield [kind, n, np.mean(found, axis=0)[0], f"{np.max(found, axis=0)[1]:.1%}"]

    method = """Two numbers with a correlation of 0.7, beside two classes of independent noise.
    The last column is the strongest relation of noise in five draws, as a share of the true one."""
    show("Strength of noise", method, ["noise", "records", "true strength", "noise"], rows())


def recovery(data: Path) -> None:
    def rows() -> Iterator[list[Any]]:
        total: Counter[str] = Counter()
        seeds = iter(range(1000, 2000))
        for shape, curves in product(SHAPES, CURVES):
            tally: Counter[str] = Counter()
            for interaction in [*INTERACTIONS] * 3:
                records, truth = planted(next(seeds), 1000, shape, curves, interaction)
                graph, seconds = _suggested(records)
                found, wide = relations_of(graph), max(truth, key=len)
                # A distance also has an effect of each member alone, of no set size.
                free = {r for r in found - truth if r < wide and interaction == "distance"}
                tally.update(true=len(truth), found=len(found - free), right=len(found & truth))
                tally.update(graphs=1, wide=int(wide in found), ms=round(1000 * seconds))
            total += tally
            yield [f"{shape}, {curves}", *_rates(tally)]
        yield ["all", *_rates(total)]

    method = """Ten mixed classes with one hyperedge (a product, an XOR or a distance), 1,000
    records, and a fifth of the objects missing. Nine graphs a row."""
    header = ["graphs", "relations found", "true among found", "hyperedges found", "CPU seconds"]
    show("Planted graphs", method, header, rows())


def _rates(tally: Counter[str]) -> list[Any]:
    shares = [tally["right"] / tally["true"], tally["right"] / tally["found"]]
    return [*shares, f"{tally['wide']} of {tally['graphs']}", tally["ms"] / tally["graphs"] / 1000]


def declared(data: Path) -> None:
    def scores(seed: int, n: int) -> list[float]:
        """Twenty numbers on a random tree, of which three are predicted."""
        rng = np.random.default_rng(seed)
        tree, values = nx.empty_graph(20), rng.standard_normal((n + 500, 20))
        for child in range(1, 20):
            tree.add_edge(child, parent := int(rng.integers(child)))
            values[:, child] = 0.7 * values[:, parent] + 0.7 * values[:, child]
        train, test = np.split(np.where(rng.random(values.shape) < 0.2, np.nan, values), [n])
        found = _suggested(train)[0]
        # A class that was left out is joined to all, as a user who needs it would do.
        found.add_edges_from([p for p in combinations(tree, 2) if not set(p) <= set(found)])
        wrong = nx.relabel_nodes(tree, dict(enumerate(rng.permutation(20).tolist())))
        networks = [gl.GaussianNetwork(g).fit(train) for g in (None, tree, found, wrong)]
        return [
            float(np.mean([r2_score(values[n:, t], each.predict(test, t)) for t in (1, 7, 15)]))
            for each in networks
        ]

    rows = ([n, *np.mean([scores(s, n) for s in range(3)], axis=0)] for n in (30, 100, 300, 1000))
    method = """R² of GaussianNetwork on 500 new records. Twenty numbers lie on a random tree, with
    a fifth missing. The mean of three targets in each of three trees."""
    show("When a graph helps", method, ["records", "complete", "true", "suggested", "wrong"], rows)


def tables(data: Path) -> None:
    tcga, views = load(data, "breast_tcga"), nx.empty_graph(["subtype"])
    for view in ("mrna", "mirna", "protein"):
        views.add_node(view, columns=[name for name in tcga if name.startswith(f"{view}_")])
    davis = load(data, "davis_affinity").merge(load(data, "davis_drugs"))
    davis = davis.merge(load(data, "davis_proteins"))[["pKd", "smiles", "sequence"]]
    cases = {name: (load(data, name), None) for name in ("pima_diabetes", "titanic", "adult")}
    cases |= {"breast_tcga": (tcga, views), "davis": (davis, None)}

    def rows() -> Iterator[list[Any]]:
        for name, (X, classes) in cases.items():
            graph, seconds = _suggested(X, classes)
            sizes = Counter(map(len, relations_of(graph)))
            yield [name, len(X), len(classes or X.columns), sizes[2], sizes[3], seconds]

    header = ["table", "records", "classes", "edges", "hyperedges", "CPU seconds"]
    show("Graphs of real tables", "suggest_graph with its defaults.", header, rows())


def run(data: Path) -> None:
    for part in (noise, recovery, declared, tables):
        part(data)
