"""Whether a declared graph predicts much worse than the complete one, and what it lacks."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from sklearn.base import clone

from graphlearn.core import DataWarning, listing, track
from graphlearn.evaluation._entrant import fit
from graphlearn.evaluation._findings import Findings, spelled
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._task import Task
from graphlearn.networks import GaussianNetwork, Network, suggest_graph
from graphlearn.relations import RELATING, parse_graph, with_target

# The share of its own score by which the complete graph must be better.
_MUCH = 0.05
# A network that fits each relation by itself is too slow on the pairs of more classes than this.
_MOST_CLASSES = 50


def check_graph(findings: Findings, folds: list[Fold], seed: int) -> str | None:
    """A sentence for the verdict, if the complete graph is much better.

    The complete graph plays the folds in turn, and stops as soon as it is not far ahead on them.
    """
    model, contest, place = findings.model, findings.contest, findings.deciding
    network = model if isinstance(model, Network) else getattr(model, "network", None)
    if not isinstance(network, Network) or network.graph is None:
        return None
    # An adapter may have its own name for the target.
    target = contest.task.target.name
    centre = getattr(model, "target", None)
    centre = centre if centre in network.graph else target
    declared = network.graph if network is model else with_target(network.graph, centre)
    complete = _completed(declared, centre, isinstance(network, GaussianNetwork))
    if complete is None:
        return None
    rival = clone(model).set_params(**{"graph" if network is model else "network__graph": complete})
    metric, own = contest.metrics[place], findings.by_fold[findings.name]
    scores = []
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # Not the user's graph.
        for fold in track(folds, "Trying the complete graph"):
            played = contest.play(fit(rival, contest.task, fold.train), fold, seed)
            scores.append(played[findings.name].scores)
            ours, theirs = own[: len(scores), place].mean(), np.mean(scores, axis=0)[place]
            if not (ours - theirs if metric.is_loss else theirs - ours) > _MUCH * abs(ours):
                return None
        both = {findings.name: own, "complete": np.array(scores)}
        _, is_clear = replace(findings, by_fold=both).leads()["complete"]
        if not is_clear:
            return None
        lacking = _lacking(declared, centre, contest.task, network.kernels, seed)
    advice = "Relate the target to more classes."
    if lacking:
        advice = f"Add the {'edge' if len(lacking) == 2 else 'hyperedge'} of {listing(lacking)}."
    figure = spelled(findings.summary(both["complete"][:, place])[0])
    return f"The declared graph holds it back: the complete one gets {figure}. {advice}"


def _completed(graph: nx.Graph, centre: Hashable, jointly: bool) -> nx.Graph | None:
    """The graph with every edge, or None if that could not help.

    Unless relations are fitted ``jointly``, only the target's own bear on it much.
    """
    classes = [
        name
        for name, data in graph.nodes(data=True)
        if not data.get("hyperedge") and data.get("kind") not in RELATING
    ]
    # A node that relates records bears on every class. Beside it, no edges means all of them.
    if len(classes) < 2 or not len(links := _links(graph)):
        return None
    lacking = [pair for pair in combinations(classes, 2) if not links.has_edge(*pair)]
    if not jointly and (len(classes) > _MOST_CLASSES or all(centre not in p for p in lacking)):
        return None
    complete = graph.copy()
    complete.add_edges_from(lacking)
    return complete if lacking else None


def _links(graph: nx.Graph) -> nx.Graph:
    """The pairs of classes that share a relation."""
    return nx.Graph(pair for r in parse_graph(graph).relations for pair in combinations(r, 2))


def _lacking(
    graph: nx.Graph, centre: Hashable, task: Task, kernels: Any, seed: int
) -> tuple[Hashable, ...] | None:
    """The strongest supported relation that a graph lacks; one of the target's, if there is any."""
    target = task.target
    classes = nx.relabel_nodes(graph, {centre: target.name})
    nx.set_node_attributes(classes, dict(kernels or {}), "kernel")
    columns = list(target.columns) if target.stacked else target.columns[0]
    classes.add_node(target.name, columns=columns, kind=target.kind, kernel=target.kernel)
    try:
        found = suggest_graph(task.table, graph=classes, random_state=seed)
    except ValueError:  # Too few records, or too many classes.
        return None
    if not len(found):
        return None
    links, supported = _links(classes), parse_graph(found)

    def merit(relation: tuple[Hashable, ...]) -> tuple[bool, float]:
        wide = supported.hyperedges.get(relation)
        owner = found.edges[relation] if wide is None else found.nodes[wide]
        return target.name in relation, owner["strength"]

    def is_lacking(relation: tuple[Hashable, ...]) -> bool:
        return not all(links.has_edge(*pair) for pair in combinations(relation, 2))

    return max(filter(is_lacking, supported.relations), key=merit, default=None)
