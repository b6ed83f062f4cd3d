"""A networkx graph as a declaration of classes and relations."""

import difflib
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Remedy, as_flag, check_choice, listing, nearest
from graphlearn.kernels import Kernel
from graphlearn.relations._relating import RELATING, Relating, check_one_time

KINDS = ("label", "number", "vector", "object", "set", "sequence", "survival")
_ATTRIBUTES = ("columns", "kernel", "kind", "hyperedge", "target")
# On a node of any other kind, these names are the user's own.
_NOTATION = {"set": ("separator",), "sequence": ("separator", "gap")}
_RELATING = {"group": ("inferred",), "time": ("inferred",), "links": ("key", "separator")}

Relation = tuple[Hashable, ...]


@dataclass(frozen=True)
class Node:
    """What the user said of a class. ``stacked`` columns are the coordinates of a vector.

    Only a set or a sequence has a ``separator``, and only a sequence a ``gap``.
    """

    name: Hashable
    columns: tuple[Hashable, ...]
    stacked: bool = False
    kernel: Kernel | None = None
    kind: str | None = None
    target: bool = False
    separator: str | None = None
    gap: Hashable = None


@dataclass(frozen=True)
class Declaration:
    """Classes and relations in the graph's node order; ``hyperedges`` names the wider relations.

    A group or a time is among the ``relating`` nodes, and among the classes too. More of them
    may be inferred if the declaration ``is_open``.
    """

    nodes: tuple[Node, ...]
    relations: tuple[Relation, ...]
    hyperedges: dict[Relation, Hashable]
    relating: tuple[Relating, ...] = ()
    is_open: bool = False

    @property
    def columns(self) -> list[Hashable]:
        nodes: list[Node | Relating] = [*self.nodes, *self.relating]
        return list(dict.fromkeys(column for node in nodes for column in node.columns))


def way_to_declare(column: Hashable, kind: str) -> Remedy:
    """How a column is declared to be of the kind "label" or "number"."""
    return Remedy(f"declare kind={kind!r} in the graph", "add " + as_flag(f"{kind}s", column))


def add_hyperedge(graph: nx.Graph, classes: Iterable[Hashable], name: Hashable = None) -> Hashable:
    """Relate three or more classes at once.

    Parameters
    ----------
    graph : networkx.Graph
        Gets a node marked ``hyperedge=True``, joined to each member.
    classes : list
        The members. One that the graph lacks is added.
    name : hashable, optional
        The new node's name; by default the members' names joined with ``*``.

    Returns
    -------
    hashable
        The new node's name.

    Examples
    --------
    >>> import networkx as nx
    >>> import graphlearn as gl
    >>> gl.add_hyperedge(nx.Graph(), ["a", "b", "c"])
    'a*b*c'
    """
    members = [classes] if isinstance(classes, str) else list(classes)
    if len(set(members)) != len(members) or len(members) < 3:
        raise ValueError(
            f"classes must be three or more different classes; got {listing(members)}. "
            "Relate two with graph.add_edge."
        )
    for member in members:
        if member in graph and graph.nodes[member].get("hyperedge"):
            raise ValueError(f"{member!r} is a hyperedge. List the classes themselves.")
    name = "*".join(map(str, members)) if name is None else name
    repeated = (
        name in graph and graph.nodes[name].get("hyperedge") and set(graph[name]) == set(members)
    )
    if name in members or (name in graph and not repeated):
        raise ValueError(f"the graph already has a node {name!r}. Pass another name.")
    graph.add_nodes_from(members)
    graph.add_node(name, hyperedge=True)
    graph.add_edges_from((name, member) for member in members)
    return name


def parse_graph(graph: Any, kernels: Mapping[Any, Kernel] | None = None) -> Declaration:
    """Check a graph by itself; ``kernels`` overrides those of its nodes."""
    if not isinstance(graph, nx.Graph):
        raise TypeError(
            f"graph must be a networkx.Graph; got {type(graph).__name__}. "
            "Build one from pairs with nx.Graph([('a', 'b'), ...])."
        )
    if graph.is_directed():
        raise ValueError("graph is directed, but relations hold both ways. Pass nx.Graph(graph).")
    if graph.is_multigraph():
        raise ValueError("graph is a multigraph, but a relation counts once. Pass nx.Graph(graph).")
    for name in nx.nodes_with_selfloops(graph):
        raise ValueError(
            f"class {name!r} has a self-loop. Remove it: graph.remove_edge({name!r}, {name!r})."
        )
    nodes = {n: _node(n, data) for n, data in graph.nodes(data=True) if not data.get("hyperedge")}
    relating = tuple(
        Relating.of(name, node.columns, graph.nodes[name])
        for name, node in nodes.items()
        if graph.nodes[name].get("kind") in RELATING
    )
    check_one_time(relating)
    for name in (each.name for each in relating if each.kind == "links"):
        del nodes[name]
    if not nodes:
        default = Remedy("pass graph=None", "leave --graph out")
        raise ValueError("graph has no classes. Add some, or " + default + " for every column.")
    if not isinstance(kernels, Mapping | None):
        raise TypeError(f"kernels must be a dict of class to kernel; got {kernels!r}.")
    for name, kernel in (kernels or {}).items():
        if name not in nodes:
            raise ValueError(f"kernels names {name!r}, which is no class. {nearest(name, nodes)}")
        nodes[name] = replace(nodes[name], kernel=_checked_kernel(name, kernel))

    place = {name: index for index, name in enumerate(nodes)}

    def ordered(members: Iterable[Hashable]) -> Relation:
        return tuple(sorted(members, key=place.__getitem__))

    hyperedges: dict[Relation, Hashable] = {}
    for name in (name for name, is_wide in graph.nodes(data="hyperedge") if is_wide):
        if len(graph[name]) < 3 or any(member not in nodes for member in graph[name]):
            raise ValueError(
                f"hyperedge {name!r} must join three or more classes, and no other hyperedge. "
                + Remedy("Make it with graphlearn.add_hyperedge.", "Correct its edges.")
            )
        if (twin := hyperedges.setdefault(ordered(graph[name]), name)) != name:
            raise ValueError(f"hyperedges {twin!r} and {name!r} join the same classes. Remove one.")
    # A node that relates records bears on every class, so then no class is idle.
    for name, node in () if relating else nodes.items():
        # The parts of a set or a sequence tell of each other, so one may be the whole graph.
        if not graph.degree(name) and not (len(nodes) == 1 and node.kind in _NOTATION):
            raise ValueError(
                f"class {name!r} has no relation. Join it to another with "
                + Remedy("graph.add_edge", "an edge in the graph file")
                + ", or remove it."
            )
    edges = [ordered(edge) for edge in graph.edges if edge[0] in nodes and edge[1] in nodes]
    edges.sort(key=lambda edge: (place[edge[0]], place[edge[1]]))
    return Declaration(tuple(nodes.values()), (*edges, *hyperedges), hyperedges, relating)


def _node(name: Hashable, data: Mapping[str, Any]) -> Node:
    if (kind := data.get("kind")) is not None:
        check_choice(f"the kind of class {name!r}", kind, (*KINDS, *RELATING))
    notation = {key: data.get(key) for key in _NOTATION.get(kind or "", ())}
    known = (*_ATTRIBUTES, *notation, *_RELATING.get(kind or "", ()))
    for key in set(data) - set(known):
        for meant in difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=0.8):
            raise ValueError(f"class {name!r} has the attribute {key!r}. Did you mean {meant!r}?")
    _check_notation(name, **({"separator": data.get("separator")} if kind == "links" else notation))
    declared: Any = data.get("columns")
    if isinstance(declared, set | frozenset | slice):
        raise TypeError(f"the columns of class {name!r} must be a list; got {declared!r}.")
    stacked = declared is not None and np.iterable(declared) and not isinstance(declared, str)
    columns = tuple(declared) if stacked else (name if declared is None else declared,)
    columns = tuple(c.item() if isinstance(c, np.generic) else c for c in columns)
    if not columns or len(set(columns)) != len(columns):
        raise ValueError(f"the columns of class {name!r} must be one or more, each listed once.")
    if kind == "survival" and len(columns) != 2:
        raise ValueError(
            f"class {name!r} is of kind 'survival', so it needs a time and an event, in that "
            f"order: columns=['time', 'event']. It has {listing(columns)}."
        )
    kernel = _checked_kernel(name, data.get("kernel"))
    if kind in RELATING:
        # An inferred one is the class that it would be had it not been found.
        kind, stacked = None if data.get("inferred") else RELATING[kind], False
    return Node(name, columns, stacked, kernel, kind, bool(data.get("target")), **notation)


def _check_notation(name: Hashable, separator: Any = None, gap: Any = None) -> None:
    if separator is not None and not (isinstance(separator, str) and separator):
        raise ValueError(f"the separator of class {name!r} must be some text; got {separator!r}.")
    splits = separator and isinstance(gap, str) and (separator in gap or gap != gap.strip())
    if splits or not isinstance(gap, str | numbers.Real | None):
        raise ValueError(f"the gap of class {name!r} must be one letter or token; got {gap!r}.")


def _checked_kernel(name: Hashable, kernel: Any) -> Kernel | None:
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        remedy = f"Call it: kernels.{kernel.__name__}()."
    elif callable(kernel):
        remedy = "Wrap a function in kernels.Custom or kernels.Embedding."
    else:
        remedy = "Use one from graphlearn.kernels, such as kernels.RBF()."
    raise TypeError(f"the kernel of class {name!r} is {kernel!r}, not a Kernel object. {remedy}")


def check_columns(
    nodes: Sequence[Node | Relating], names: Sequence[Hashable], *, lenient: bool
) -> None:
    """Refuse a class whose column the records lack.

    A list of dicts or a stream may simply not show a column yet. For those, ``lenient`` refuses
    only a name that looks like a slip for an unused one.
    """
    known = set(names)
    used = {column for node in nodes for column in node.columns}
    unused = [name for name in names if name not in used]
    for node in nodes:
        for column in (column for column in node.columns if column not in known):
            close = difflib.get_close_matches(str(column), map(str, unused), cutoff=0.75)
            if close or not lenient:
                raise ValueError(
                    f"class {node.name!r} needs the column {column!r}, which X does not have. "
                    + nearest(column, unused if close else names)
                )
