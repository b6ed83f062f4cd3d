"""A graph that the user wrote, with the flags applied to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx

from graphlearn import kernels
from graphlearn.cli._data import open_files
from graphlearn.cli._model import known_links
from graphlearn.cli._terminal import count
from graphlearn.cli.planning._columns import declared_nodes
from graphlearn.cli.planning._study import Study
from graphlearn.core import warn
from graphlearn.io.tables import Known, Options, TableFile, find_column, match_names
from graphlearn.networks import is_built
from graphlearn.relations import parse_graph, with_target

_OF_TEXT = (
    kernels.Molecule,
    kernels.Positional,
    kernels.Pretrained,
    kernels.Spectrum,
    kernels.Subsequence,
    kernels.Text,
)


def open_for_graph(
    files: Sequence[str], options: Options, graph: nx.Graph, also: Sequence[str]
) -> TableFile:
    """Only the graph's columns are typed, so that one it leaves out cannot stop the work."""
    known = {name: Known() for name in also if name not in graph}
    declaration = parse_graph(graph)
    known |= known_links(declaration.relating)
    for node in declaration.nodes:
        text = isinstance(node.kernel, _OF_TEXT) or getattr(node.kernel, "separator", None)
        holds = Known("tokens" if is_built(node.kind) else "text" if text else "any")
        known |= dict.fromkeys(map(str, node.columns), holds)
    return open_files(files, replace(options, known=known))


def apply_flags(
    graph: nx.Graph, table: TableFile, options: Options, target: str | None, study: Study
) -> Any:
    """Apply the flags to the user's graph; the target's node is returned."""
    nodes = parse_graph(graph).nodes
    single = {str(node.columns[0]): node.name for node in nodes if not node.stacked}
    flagged = declared_nodes(table.columns, options)
    for column, encoder in study.encoders(table.columns).items():
        flagged[column] = flagged.get(column, {}) | {"kernel": encoder}
    for name, column in match_names(single, flagged).items():
        graph.nodes[single[name]].pop("kernel", None)
        graph.nodes[single[name]].update(flagged[column])
    for column in match_names(options.ignore, [str(c) for n in nodes for c in n.columns]):
        raise ValueError(f"--ignore names {column!r}, which the graph uses. Remove it from there.")
    if (weights := study.weights) in graph:
        warn(f"{weights!r} weighs the rows, and is learned from too unless the graph omits it.")
    marked = [node.name for node in nodes if node.target]
    if target is None or target in graph:
        return target or next(iter(marked), None)
    column = find_column(target, table.columns, "--target")
    if column not in single:
        graph.update(with_target(graph, column))
        graph.nodes[column].update(flagged.get(column, {}))
    return single.get(column, column)


def keep_star(graph: nx.Graph, target: str) -> None:
    classes = [name for name, wide in graph.nodes(data="hyperedge") if not wide and name != target]
    if edges := list(graph.subgraph(classes).edges):
        graph.remove_edges_from(edges)
        warn(f"left out {count(len(edges), 'edge')} between other classes: this model is a star.")
