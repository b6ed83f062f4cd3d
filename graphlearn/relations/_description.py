"""What any fitted estimator says of itself."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx

from graphlearn.relations._graph import Relation, add_hyperedge
from graphlearn.relations._relating import Relating
from graphlearn.relations.classes._class import ObjectClass


@dataclass(frozen=True)
class Description:
    """The commands, the plots and the evaluation read this, and never an estimator's state.

    Attributes
    ----------
    classes : dict of name to ObjectClass
        Those that the estimator reads from records.
    target : hashable or None
        The class that it was fitted to predict, if there is one.
    questions : dict of name to tuple of str
        For each class that it can predict, which of ``predict_proba``, ``predict_interval`` and
        ``confidence`` it answers too.
    orders : dict of name to list or None
        For each of those, the order of its levels if they have one.
    compared : set
        The classes whose new objects tell something to a pair model, even if they are labels.
    unused : tuple
        The columns that training had, and that no class reads.
    relating : tuple of Relating
        The groups, the time and the links, declared or inferred.
    """

    classes: dict[Hashable, ObjectClass]
    target: Hashable | None
    questions: dict[Hashable, tuple[str, ...]]
    orders: dict[Hashable, Any]
    compared: set[Hashable]
    unused: tuple[Hashable, ...] = ()
    relating: tuple[Relating, ...] = ()


def fitted_graph(
    classes: Iterable[ObjectClass],
    strengths: Mapping[Relation, float],
    hyperedges: Mapping[Relation, Hashable],
    relating: Iterable[Relating] = (),
) -> nx.Graph:
    """The fitted graph: every choice on its nodes, and a strength on each relation."""
    graph = nx.Graph()
    for member in classes:
        columns = list(member.columns) if member.stacked else member.columns[0]
        kind = "survival" if member.survival else member.kind
        graph.add_node(member.name, columns=columns, kernel=member.kernel, kind=kind)
        notation = {"separator": member.separator, "gap": member.gap}
        graph.add_node(member.name, **{k: v for k, v in notation.items() if v is not None})
    graph.add_nodes_from((node.name, node.attributes) for node in relating)
    for relation, strength in strengths.items():
        if len(relation) == 2:
            graph.add_edge(*relation, strength=float(strength))
        else:
            name = add_hyperedge(graph, relation, hyperedges.get(relation))
            graph.nodes[name]["strength"] = float(strength)
            for edge in graph.edges(name):
                graph.edges[edge]["strength"] = float(strength)
    return graph
