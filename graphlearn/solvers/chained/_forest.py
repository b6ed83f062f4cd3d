"""A small forest whose leaves gather the donors that are like a row."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

_TREES, _LEAF = 12, 3
# The share of the rows that a tree sees, and of the inputs that a split tries.
_SHARE = 0.7
_BINS = 64
# A tree predicts this many mixtures of the features, so that its cost does not grow with them.
_OUTPUTS = 4
_DEEPEST = 40


@dataclass
class Forest:
    """Best-split regression trees, all in one list of nodes whose first are the roots.

    Attributes
    ----------
    splits : (nodes, 2) of int
        A node's input and left child, which the right one follows. A leaf's child is 0.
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
        (n, width), q = inputs.shape, features.shape[1]
        edges = np.sort(inputs.T)[:, np.arange(1, _BINS) * n // _BINS].reshape(width, _BINS - 1)
        binned, seen = (
            _binned(inputs, np.ascontiguousarray(edges)),
            rng.random((_TREES, n)) < _SHARE,
        )
        mixtures = rng.standard_normal((_TREES, q, _OUTPUTS), dtype=np.float32)
        if q <= _OUTPUTS:
            mixtures[:] = np.eye(q, _OUTPUTS)
        splits, cuts = _grow(binned, features @ mixtures, seen, rng.integers(2**31))
        thresholds = edges[splits[:, 0], cuts] if width else np.zeros(len(cuts), np.float32)
        leaves = _leaves(inputs, splits, thresholds)
        members, starts, counts = _members(leaves, len(splits), codes, count)
        leaves[seen.T] = -1
        held_out = _histograms(leaves, counts, starts, codes)
        return cls(splits, thresholds, members, starts, counts, held_out)

    def leaves(self, inputs: Array) -> Array:
        """Each row's leaf in each tree."""
        return _leaves(inputs, self.splits, self.thresholds)

    def histograms(self, leaves: Array) -> Array:
        """The mean share of each candidate in a row's leaves."""
        return _histograms(leaves, self.counts, self.starts, np.zeros(0, dtype=np.int64))


@compiled
def _binned(inputs: Array, edges: Array) -> Array:
    binned = np.empty(inputs.shape, np.uint8)
    for row in range(len(inputs)):
        for column in range(inputs.shape[1]):
            below, value = 0, inputs[row, column]
            for edge in range(_BINS - 1):
                below += edges[column, edge] < value
            binned[row, column] = below
    return binned


@compiled
def _best_cut(sums: Array, counts: Array, total: Array, n: int) -> tuple[float, int]:
    """The most that a cut of one input's histogram explains, and where. The histogram is wiped."""
    best, cut, left = 0.0, -1, 0
    a = b = c = d = np.float32(0)
    for place in range(_BINS):
        if counts[place]:
            left += counts[place]
            a, b = a + sums[place, 0], b + sums[place, 1]
            c, d = c + sums[place, 2], d + sums[place, 3]
            counts[place] = sums[place, 0] = sums[place, 1] = sums[place, 2] = sums[place, 3] = 0
            if left == n:
                break
            if _LEAF <= left <= n - _LEAF:
                gain = (a * n - total[0] * left) ** 2 + (b * n - total[1] * left) ** 2
                gain += (c * n - total[2] * left) ** 2 + (d * n - total[3] * left) ** 2
                if gain > best * left * (n - left):
                    best, cut = gain / (left * (n - left)), place
    return best / n, cut


@compiled
def _grow(binned: Array, outputs: Array, seen: Array, seed: int) -> tuple[Array, Array]:
    """Each node's input and left child, and the last bin that goes left."""
    np.random.seed(seed)
    n, width = binned.shape
    nodes = np.zeros((_TREES * (2 * n // _LEAF + 2), 6), np.int32)
    sums, counts = (
        np.zeros((width, _BINS, _OUTPUTS), np.float32),
        np.zeros((width, _BINS), np.int32),
    )
    tried, tries = np.arange(width), int(np.ceil(_SHARE * width))
    total, size = np.zeros(_OUTPUTS), _TREES
    for tree in range(_TREES):
        rows, pending = np.flatnonzero(seen[tree]), [tree]
        nodes[tree, 4] = len(rows)
        while pending:
            node = pending.pop()
            start, end, depth = nodes[node, 3], nodes[node, 4], nodes[node, 5]
            if end - start < 2 * _LEAF or depth == _DEEPEST:
                continue
            first, pure = rows[start], True
            total[:] = 0
            for row in rows[start:end]:
                pure &= outputs[tree, row, 0] == outputs[tree, first, 0]
                for output in range(_OUTPUTS):
                    total[output] += outputs[tree, row, output]
            if pure:
                continue
            for k in range(tries):
                other = k + int(np.random.random() * (width - k))
                tried[k], tried[other] = tried[other], tried[k]
            for row in rows[start:end]:
                a, b = outputs[tree, row, 0], outputs[tree, row, 1]
                c, d = outputs[tree, row, 2], outputs[tree, row, 3]
                for k in range(tries):
                    place = binned[row, np.uint64(tried[k])]
                    counts[k, place] += 1
                    sums[k, place, 0] += a
                    sums[k, place, 1] += b
                    sums[k, place, 2] += c
                    sums[k, place, 3] += d
            best, column, cut = 1e-6, -1, 0
            for k in range(tries):
                gain, place = _best_cut(sums[k], counts[k], total, end - start)
                if gain > best:
                    best, column, cut = gain, tried[k], place
            if column < 0:
                continue
            middle = start
            for place in range(start, end):
                row = rows[place]
                rows[place], rows[middle] = rows[middle], row
                middle += binned[row, column] <= cut
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, size, cut
            for low, high in ((start, np.int32(middle)), (np.int32(middle), end)):
                nodes[size, 3], nodes[size, 4], nodes[size, 5] = low, high, depth + 1
                pending.append(size)
                size += 1
    return nodes[:size, :2].copy(), nodes[:size, 2].copy()


@compiled
def _leaves(inputs: Array, splits: Array, thresholds: Array) -> Array:
    leaves = np.empty((len(inputs), _TREES), np.int32)
    for tree in range(_TREES):
        for row in range(len(inputs)):
            node = tree
            while splits[node, 1]:
                node = splits[node, 1] + (inputs[row, splits[node, 0]] > thresholds[node])
            leaves[row, tree] = node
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
        for tree in range(_TREES):
            trees += leaves[row, tree] >= 0
        for tree in range(_TREES):
            leaf = leaves[row, tree]
            if leaf >= 0:
                share = np.float32(1 / (trees * (starts[leaf + 1] - starts[leaf] - (len(own) > 0))))
                for code in range(counts.shape[1]):
                    histograms[row, code] += share * counts[leaf, code]
                if len(own):
                    histograms[row, own[row]] -= share
    return histograms
