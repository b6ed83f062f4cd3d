"""Kernels for networkx graphs with labelled nodes."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import networkx as nx
import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import dijkstra

from graphlearn.core import Array, Remedy, blocks, check_number, listing
from graphlearn.kernels._counting import CountingKernel, require, warn_blind
from graphlearn.kernels._keys import Counts, chain, keys_of, mix, owners_of

# Small graphs are searched together, about this many nodes at a time.
_GROUP_NODES = 256
_DISTANCES = 2**21


@dataclass(frozen=True)
class _Union:
    """Graphs side by side: each node's graph and label, and the arcs between the nodes."""

    owners: Array
    labels: Array
    tails: Array
    heads: Array
    directed: Array

    @classmethod
    def of(cls, graphs: list[nx.Graph], node_label: Hashable) -> "_Union":
        labels: list[Any] = []
        degrees: list[int] = []
        heads: list[int] = []
        for graph in graphs:
            place = {node: index for index, node in enumerate(graph, len(labels))}
            labels.extend(data.get(node_label) for _, data in graph.nodes(data=True))
            neighbours, parallel = dict(graph.adjacency()), graph.is_multigraph()
            for node in place:
                around = neighbours[node]
                if parallel:
                    around = [other for other, edges in around.items() for _ in edges]
                degrees.append(len(around))
                heads.extend(map(place.__getitem__, around))
        owners, tails = owners_of(list(map(len, graphs))), owners_of(degrees)
        directed = np.array([graph.is_directed() for graph in graphs], dtype=bool)[owners[tails]]
        return cls(owners, keys_of(labels), tails, np.array(heads, dtype=np.int64), directed)


class _GraphKernel(CountingKernel):
    _if_blind = "no graph has a node."
    node_label: Hashable

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Learn the parts that `transform` has columns for."""
        super().fit(graphs := self._screened(objects))
        nodes = [data for graph in dict.fromkeys(graphs) for data in graph.nodes.values()]
        held = dict.fromkeys(name for data in nodes for name in data)
        # Bare graphs under the default are meant to be compared by their shape.
        meant = self.node_label is None or (self.node_label == "label" and not held)
        if nodes and self.node_label not in held and not meant:
            choices = f"one of {listing(held)}, or to " if held else ""
            warn_blind(
                self,
                f"no node has the attribute {self.node_label!r}, so only shapes are compared. "
                f"Set node_label to {choices}" + Remedy("None", "null") + " if that is meant.",
            )
        return self

    def _screen(self, objects: Any) -> None:
        convert = Remedy("Convert such objects with networkx", "Write each as node-link JSON")
        remedy = convert + ", or declare the kernel Molecule for SMILES."
        require(objects, nx.Graph, "a networkx graph", remedy)


class WeisfeilerLehman(_GraphKernel):
    """The dot product of the counts of subtree patterns.

    In each round, a node's new label is its old one together with those of its neighbours. The
    labels of all rounds are counted. A parallel edge repeats its neighbour, and in a directed
    graph successors and predecessors are told apart.

    Parameters
    ----------
    iterations : int
        The last round; round 0 counts the labels as they are.
    node_label : hashable
        The node attribute that holds the label. Nodes without it share one label.
    normalize : bool
        Divide by both graphs' lengths in feature space.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> kernel = kernels.WeisfeilerLehman(iterations=1, normalize=False)
    >>> kernel([nx.path_graph(3), nx.cycle_graph(3)])
    array([[14., 12.],
           [12., 18.]])
    """

    def __init__(
        self, iterations: int = 3, node_label: Hashable = "label", normalize: bool = True
    ) -> None:
        self.iterations = iterations
        self.node_label = node_label
        self.normalize = normalize

    def _count(self, objects: list[nx.Graph]) -> Counts:
        check_number("iterations", self.iterations, least=0, whole=True)
        union = _Union.of(objects, self.node_label)
        tails, heads = union.tails[union.directed], union.heads[union.directed]
        rounds = [union.labels]
        for _ in range(self.iterations):
            labels = rounds[-1]
            # A sum of scrambled keys identifies their multiset, in whatever order they come.
            around = np.zeros_like(labels)
            np.add.at(around, union.tails, chain(labels, 1)[union.heads])
            np.add.at(around, heads, chain(labels[tails], 2))
            rounds.append(chain(labels, mix(around)))
        return Counts.of(len(objects), np.tile(union.owners, len(rounds)), np.concatenate(rounds))


class ShortestPath(_GraphKernel):
    """The dot product of the counts of (first label, last label, distance).

    Every ordered pair of different nodes with a path between them counts once. Distance is the
    number of edges, followed in their direction. A graph with no such pair counts its nodes, at
    distance 0.

    Parameters
    ----------
    node_label : hashable
        The node attribute that holds the label. Nodes without it share one label.
    normalize : bool
        Divide by both graphs' lengths in feature space.

    Examples
    --------
    >>> import networkx as nx
    >>> from graphlearn import kernels
    >>> kernels.ShortestPath(normalize=False)([nx.path_graph(3)], [nx.cycle_graph(3)])
    array([[24.]])
    """

    def __init__(self, node_label: Hashable = "label", normalize: bool = True) -> None:
        self.node_label = node_label
        self.normalize = normalize

    def _count(self, objects: list[nx.Graph]) -> Counts:
        union, n = _Union.of(objects, self.node_label), len(objects)

        def counted(first: Array, last: Array, distance: Array | int) -> tuple[Array, ...]:
            keys = chain(chain(union.labels[first], union.labels[last]), distance)
            counts = Counts.of(n, union.owners[first], keys)
            return counts.owners, counts.keys, counts.values

        linked = union.owners[union.tails[union.tails != union.heads]]
        lone = np.flatnonzero(~np.isin(union.owners, linked))
        parts = [counted(lone, lone, 0), *(counted(*paths) for paths in _paths(union))]
        return Counts.of(n, *map(np.concatenate, zip(*parts, strict=True)))


def _paths(union: _Union) -> Iterator[tuple[Array, Array, Array]]:
    """The connected pairs of nodes and their distances, a bounded number at a time."""
    size = len(union.owners)
    arcs = (union.tails.astype(np.int32), union.heads.astype(np.int32))
    adjacency = scipy.sparse.csr_array((np.ones(len(union.tails)), arcs), shape=(size, size))
    cuts = np.unique(np.searchsorted(union.owners, union.owners[::_GROUP_NODES]))
    for start, stop in zip(cuts, [*cuts[1:], size], strict=False):
        group = adjacency[start:stop, start:stop]
        for rows in blocks(stop - start, _DISTANCES // (stop - start)):
            distances = dijkstra(group, indices=np.arange(rows.start, rows.stop), unweighted=True)
            first, last = np.nonzero((distances > 0) & (distances < np.inf))
            yield first + start + rows.start, last + start, distances[first, last]
