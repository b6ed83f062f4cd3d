"""`suggest_graph`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
from sklearn.base import clone

from graphlearn.core import as_seed, generator, listing, parallel_map, task, threads, track, warn
from graphlearn.features import fit_encoder
from graphlearn.networks.structure._evidence import EncodedClass, RelationTests
from graphlearn.networks.structure._search import Search
from graphlearn.networks.structure._units import found_relating, units_of
from graphlearn.records import as_chunks
from graphlearn.relations import (
    RELATING,
    Declaration,
    ObjectClass,
    Relating,
    check_columns,
    fitted_graph,
    group_rows,
    parse_graph,
    resolve_class,
    screen,
)

# The search tests every pair of classes, and screens every triple.
MAX_CLASSES = 100
MIN_RECORDS = 20
# The sample has about this many objects, within a range of rows; and rows for a sparse column.
_OBJECTS, _ROWS, _FLOOR = 40_000, (2000, 8000), 500
# The features of a number, and of any other class.
_NUMBER_RANK, _RANK = 8, 48


def suggest_graph(X: Any, *, graph: nx.Graph | None = None, random_state: Any = 0) -> nx.Graph:
    """Find the edges and hyperedges that held-out records support.

    Two classes get an edge if they depend on each other given the classes between them, and three
    get a hyperedge if two of them act on the third only together. A hyperedge's members get edges
    only on their own merit.

    Parameters
    ----------
    X : records
        At least 20, with any gaps. Of many records, a sample of 2,000 to 8,000 is used.
    graph : networkx.Graph, optional
        Supplies the classes, of which there may be 100; its relations are ignored, and it needs
        none. Its groups, time and links are kept as they are. By default every column is a class.
    random_state : int
        Fixes the sample and its folds.

    Returns
    -------
    networkx.Graph
        Ready for ``fit``, with each relation's ``strength`` in nats. A class that is related to
        nothing is left out, with a warning.

    Notes
    -----
    The records of a group, or those near in time, are held out together and count as fewer. Without
    declared ones, a repeating id is taken as a group, and stays in the graph as an inferred one.

    A curved dependence counts. A sum ``c = a + b`` gives all three edges, and of two columns that
    say the same, only one is joined to the others. A relation must stand three to five standard
    errors above chance. Each test uses the records that hold its classes, so random gaps mainly
    cost power, but an indirect relation can show as an edge if the class between is mostly missing.

    A class is seen by its 48 leading features. At most 150 triples are tested, and one hyperedge is
    kept for every three classes, or two in a small graph. Sparse pair data, such as ratings, may
    show no hyperedge in the sample, so declare that one yourself.

    Examples
    --------
    >>> import numpy as np
    >>> import graphlearn as gl
    >>> steps = np.random.default_rng(0).standard_normal((3, 500))
    >>> walk = dict(zip(["monday", "tuesday", "wednesday"], steps.cumsum(axis=0)))
    >>> list(gl.suggest_graph(walk).edges)
    [('monday', 'tuesday'), ('tuesday', 'wednesday')]
    """
    seed, chunks = as_seed(random_state), as_chunks(X)
    declaration = _declare(graph, chunks.names)
    relating = _declared_relating(graph)
    check_columns([*declaration.nodes, *relating], chunks.names, lenient=chunks.naming == "keys")
    chunks, used = screen(chunks, declaration.columns, () if graph is None else declaration.columns)
    declaration = _declare(graph, used)
    size = int(np.clip(_OBJECTS // len(declaration.nodes), *_ROWS))
    with threads(None), task("Suggesting a graph"):
        names = [*declaration.columns, *(node.column for node in relating)]
        table, n = chunks.sample(names, size, seed, floor=_FLOOR)
        if n < MIN_RECORDS:
            raise ValueError(
                f"X has {n} record(s), and finding a graph takes at least {MIN_RECORDS}. "
                "Declare the graph, or fit with graph=None."
            )
        sources = [resolve_class(node, table) for node in declaration.nodes]
        targets = [node.name for node in declaration.nodes if node.target]
        relating = relating or found_relating(table, sources, targets)
        groups = group_rows(table, declaration.columns, units_of(table, relating))
        # A group bears on every class, so it has no edges to find.
        hubs = [node for node in relating if node.inferred and node.kind == "group"]
        spared = {node.name for node in hubs}
        tested = [source for source in sources if source.name not in spared]
        # The tests take runs of rows as their folds.
        lots = generator(seed, "structure").permutation(len(table))
        order = lots if groups is None else np.argsort(lots[groups], kind="stable")

        def encoded(source: ObjectClass) -> EncodedClass:
            source = replace(source, kernel=clone(source.kernel))
            column = source.read(table).take(order)
            rank = _NUMBER_RANK if source.kind == "number" else _RANK
            return EncodedClass.of(fit_encoder(source, column, max_rank=rank, seed=seed), column)

        classes = list(track(parallel_map(encoded, tested), "Fitting kernels", len(tested)))
        found = Search(RelationTests(classes, None if groups is None else groups[order])).run()

    named = {tuple(tested[m].name for m in members): nats for members, nats in found.items()}
    related = {name for relation in named for name in relation}
    related |= spared if related else set()
    if alone := [source.name for source in sources if source.name not in related]:
        warn(f"left out {listing(alone, 50)}: related to no other class on held-out records.")
    kept = (source for source in sources if source.name in related)
    result = fitted_graph(kept, named, {}, hubs if related else ())
    result.add_nodes_from(related.intersection(targets), target=True)
    if graph is not None:
        result.add_nodes_from(
            (name, data) for name, data in graph.nodes(data=True) if _relates(data)
        )
    return result


def _declared_relating(graph: nx.Graph | None) -> list[Relating]:
    """The declared groups and time."""
    nodes = [] if graph is None else [node for node in graph.nodes(data=True) if _relates(node[1])]
    own = nx.Graph()
    own.add_nodes_from((name, data) for name, data in nodes if data["kind"] != "links")
    return list(parse_graph(own).relating) if len(own) else []


def _relates(attributes: dict[str, Any]) -> bool:
    """Whether a node relates the records. It bears on every class, so it has no edges to find."""
    return attributes.get("kind") in RELATING and not attributes.get("inferred")


def _declare(graph: Any, names: Sequence[Hashable]) -> Declaration:
    """The classes of a graph, or the columns, joined anyhow so as to pass its checks."""
    if not isinstance(graph, nx.Graph | None):
        raise TypeError(
            f"graph must be a networkx.Graph; got {type(graph).__name__}. "
            "To choose columns, pass nx.empty_graph(['a', 'b', ...])."
        )
    nodes = (nx.empty_graph(names) if graph is None else graph).nodes(data=True)
    classes = {n: data for n, data in nodes if not data.get("hyperedge") and not _relates(data)}
    if len(classes) < 2:
        raise ValueError(f"a graph relates two or more classes, and there are {len(classes)}.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"there are {len(classes):,} classes, and a graph can be found among {MAX_CLASSES}. "
            "Leave some columns out, or gather them into vector classes in a graph."
        )
    joined = nx.path_graph(classes)
    joined.add_nodes_from(classes.items())
    return parse_graph(joined)
