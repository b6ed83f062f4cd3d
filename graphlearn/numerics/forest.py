"""Deep regression trees for a random forest, grown from histograms of binned inputs.

A split takes the input and the cut that remove the most squared error. The trees come in sets of
`TREES`, in one list of nodes whose first are the roots:

    splits       (nodes, 2)   a node's input and its left child, which the right one follows;
                              a leaf is its own child
    thresholds   (nodes,)     a row goes right if its input is above this
"""

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

# The trees of a set, and the fewest rows of a leaf.
TREES, _LEAF = 12, 3
# The share of the inputs that a split tries.
_SHARE = 0.7
_BINS = 64
# A tree predicts this many mixtures of the targets, so that its cost does not grow with them.
_OUTPUTS = 4
_DEEPEST = 40
# Finds the place of a single set bit: the 64 powers of two leave different remainders by 67.
_PLACE_OF_BIT = np.zeros(67, np.uint8)
_PLACE_OF_BIT[[pow(2, place, 67) for place in range(_BINS)]] = range(_BINS)


def grow_trees(
    inputs: Array, targets: Array, seen: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One set's splits and thresholds. ``seen``, ``(TREES, n)``, marks each tree's rows."""
    (n, width), q = inputs.shape, targets.shape[1]
    edges = np.sort(inputs.T)[:, np.arange(1, _BINS) * n // _BINS].reshape(width, _BINS - 1)
    binned = _binned(inputs, np.ascontiguousarray(edges))
    mixtures = rng.standard_normal((TREES, q, _OUTPUTS), dtype=np.float32)
    if q <= _OUTPUTS:
        mixtures[:] = np.eye(q, _OUTPUTS)
    splits, cuts = _grow(binned, targets @ mixtures, seen, int(rng.integers(2**31)))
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
    """``(n, TREES)``. A row steps down all the trees at once, which overlaps their cache misses."""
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
