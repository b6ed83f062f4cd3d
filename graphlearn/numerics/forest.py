"""A small forest whose leaves gather the donors that are like a row."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

TREES, _LEAF = 12, 3
# The share of the rows that a tree sees, and of the inputs that a split tries.
_SHARE = 0.7
_BINS = 64
# A tree predicts this many mixtures of the features, so that its cost does not grow with them.
_OUTPUTS = 4
_DEEPEST = 40
# The 64 powers of two leave different remainders by 67.
_PLACE_OF_BIT = np.zeros(67, np.uint8)
_PLACE_OF_BIT[[pow(2, place, 67) for place in range(_BINS)]] = range(_BINS)


@dataclass
class Forest:
    """Best-split regression trees, all in one list of nodes whose first are the roots.

    Attributes
    ----------
    splits : (nodes, 2) of int
        A node's input and left child, which the right one follows. A leaf is its own child.
    thresholds : (nodes,)
        A row goes right if its input is above this.
    members : (rows × trees,) of int
        The training rows in order, leaf by leaf, whether or not the tree saw them.
    starts : (nodes + 1,) of int
        Where each node's members start.
    counts : (nodes, candidates) of int
        How many members each candidate has.
    held_out : (rows, candidates)
        The training rows' histograms, without themselves, in the trees that did not see them.
    """

    splits: Array
    thresholds: Array
    members: Array
    starts: Array
    counts: Array
    held_out: Array

    @classmethod
    def grow(
        cls, inputs: Array, features: Array, codes: Array, count: int, rng: np.random.Generator
    ) -> "Forest":
        """Trees that predict ``features``, for rows that have ``codes`` of ``count`` candidates."""
        seen = rng.random((TREES, len(inputs))) < _SHARE
        splits, thresholds = grow_trees(inputs, features, seen, rng)
        leaves = leaves_of(inputs, splits, thresholds)
        members, starts, counts = _members(leaves, len(splits), codes, count)
        leaves[seen.T] = -1
        held_out = _histograms(leaves, counts, starts, codes)
        return cls(splits, thresholds, members, starts, counts, held_out)

    def leaves(self, inputs: Array) -> Array:
        """Each row's leaf in each tree."""
        return leaves_of(inputs, self.splits, self.thresholds)

    def histograms(self, leaves: Array) -> Array:
        """The mean share of each candidate in a row's leaves."""
        return _histograms(leaves, self.counts, self.starts, np.zeros(0, dtype=np.int64))


def grow_trees(
    inputs: Array, features: Array, seen: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A `Forest`'s splits and thresholds, from the rows that each tree has ``seen``."""
    (n, width), q = inputs.shape, features.shape[1]
    edges = np.sort(inputs.T)[:, np.arange(1, _BINS) * n // _BINS].reshape(width, _BINS - 1)
    binned = _binned(inputs, np.ascontiguousarray(edges))
    mixtures = rng.standard_normal((TREES, q, _OUTPUTS), dtype=np.float32)
    if q <= _OUTPUTS:
        mixtures[:] = np.eye(q, _OUTPUTS)
    splits, cuts = _grow(binned, features @ mixtures, seen, int(rng.integers(2**31)))
    thresholds = edges[splits[:, 0], cuts] if width else np.zeros(len(cuts), np.float32)
    thresholds[splits[:, 1] == np.arange(len(splits))] = np.inf
    return splits, thresholds


@compiled
def _binned(inputs: Array, edges: Array) -> Array:
    binned = np.empty(inputs.shape[::-1], np.uint8)
    for row in range(len(inputs)):
        for column in range(inputs.shape[1]):
            below, value = 0, inputs[row, column]
            for edge in range(_BINS - 1):
                below += edges[column, edge] < value
            binned[column, row] = below
    return binned


@compiled
def _best_split(
    binned: Array, outputs: Array, rows: Array, tried: Array, sums: Array, counts: Array
) -> tuple[int, int]:
    """The tried input and the last bin to go left that explain most; -1 if none explains any.

    ``sums`` and ``counts`` are room for a histogram, and are left empty. Most nodes fill few bins,
    so the bits of one word mark those.
    """
    n, best, split = len(rows), np.float32(1e-6), (-1, 0)
    centred = outputs[rows]
    for output in range(_OUTPUTS):
        mean = centred[:, output].mean()
        for place in range(n):
            centred[place, output] -= mean
    if np.abs(centred).max() < 1e-4:
        return split
    for column in tried:
        used = np.uint64(0)
        for place in range(n):
            at = binned[column, np.uint64(rows[place])]
            used |= np.uint64(1) << np.uint64(at)
            counts[at] += 1
            for output in range(_OUTPUTS):
                sums[at, output] += centred[place, output]
        left = a = b = c = d = np.float32(0)
        while used:
            rest = used & (used - np.uint64(1))
            at, used = _PLACE_OF_BIT[(used ^ rest) % np.uint64(67)], rest
            left += counts[at]
            a, b, c, d = a + sums[at, 0], b + sums[at, 1], c + sums[at, 2], d + sums[at, 3]
            counts[at] = sums[at, 0] = sums[at, 1] = sums[at, 2] = sums[at, 3] = 0
            right = np.float32(n) - left
            gain = (a * a + b * b + c * c + d * d) * np.float32(min(left, right) >= _LEAF)
            if gain > best * left * right:
                best, split = gain / (left * right), (column, int(at))
    return split


@compiled
def _grow(binned: Array, outputs: Array, seen: Array, seed: int) -> tuple[Array, Array]:
    """Each node's input and left child, and the last bin that goes left."""
    np.random.seed(seed)
    width, n = binned.shape
    nodes = np.zeros((TREES * (2 * n // _LEAF + 2), 3), np.uint32)
    sums, counts = np.zeros((_BINS, _OUTPUTS), np.float32), np.zeros(_BINS, np.float32)
    inputs, tries, size = np.arange(width), int(np.ceil(_SHARE * width)), TREES
    for tree in range(TREES):
        rows = np.flatnonzero(seen[tree])
        pending = [(tree, 0, len(rows), 0)]
        while pending:
            node, start, end, depth = pending.pop()
            nodes[node, 1] = node
            if end - start < 2 * _LEAF or depth == _DEEPEST:
                continue
            for k in range(tries):
                other = k + int(np.random.random() * (width - k))
                inputs[k], inputs[other] = inputs[other], inputs[k]
            own, tried = rows[start:end], inputs[:tries]
            column, cut = _best_split(binned, outputs[tree], own, tried, sums, counts)
            if column < 0:
                continue
            middle = start
            for place in range(start, end):
                row = rows[place]
                rows[place], rows[middle] = rows[middle], row
                middle += binned[column, row] <= cut
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, size, cut
            pending.append((size, start, middle, depth + 1))
            pending.append((size + 1, middle, end, depth + 1))
            size += 2
    return nodes[:size, :2].copy(), nodes[:size, 2].copy()


@compiled
def leaves_of(inputs: Array, splits: Array, thresholds: Array) -> Array:
    """A row steps down all the trees at once, so that they wait for memory together."""
    leaves = np.empty((len(inputs), TREES), np.int32)
    for row in range(len(inputs)):
        for tree in range(TREES):
            leaves[row, tree] = tree
        moved = inputs.shape[1] > 0
        while moved:
            moved = False
            for tree in range(TREES):
                node = np.uint32(leaves[row, tree])
                leaves[row, tree] = splits[node, 1] + (
                    inputs[row, splits[node, 0]] > thresholds[node]
                )
                moved |= splits[node, 1] != node
    return leaves


@compiled
def _members(leaves: Array, nodes: int, codes: Array, count: int) -> tuple[Array, Array, Array]:
    starts, counts = np.zeros(nodes + 1, np.int32), np.zeros((nodes, count), np.uint16)
    for leaf in leaves.flat:
        starts[leaf] += 1
    for node in range(nodes):
        starts[node + 1] += starts[node]
    members = np.empty(leaves.size, np.int32)
    for row in range(len(leaves) - 1, -1, -1):
        for leaf in leaves[row]:
            starts[leaf] -= 1
            members[starts[leaf]] = row
            counts[leaf, codes[row]] += 1
    return members, starts, counts


@compiled
def _histograms(leaves: Array, counts: Array, starts: Array, own: Array) -> Array:
    histograms = np.zeros((len(leaves), counts.shape[1]), np.float32)
    for row in range(len(leaves)):
        trees = 0
        for tree in range(TREES):
            trees += leaves[row, tree] >= 0
        for tree in range(TREES):
            leaf = leaves[row, tree]
            if leaf >= 0:
                share = np.float32(1 / (trees * (starts[leaf + 1] - starts[leaf] - (len(own) > 0))))
                for code in range(counts.shape[1]):
                    histograms[row, code] += share * counts[leaf, code]
                if len(own):
                    histograms[row, own[row]] -= share
    return histograms
