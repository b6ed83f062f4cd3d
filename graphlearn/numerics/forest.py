"""Deep regression trees for a random forest, grown from histograms of binned inputs.

A split takes the input and the cut that remove the most squared error. The trees come in sets of
`TREES`, in one list of nodes whose first are the roots:

    splits       (nodes, 2)   a node's input and its left child, which the right one follows;
                              a leaf is its own child
    thresholds   (nodes,)     a row goes right if its input is above this
"""

import numpy as np

from graphlearn.core import Array, pulse
from graphlearn.core.compiling import in_place

# The trees of a set, and the fewest rows of a leaf.
TREES, _LEAF = 12, 3
# The share of the inputs that a split tries.
_SHARE = 0.7
_BINS = 64
# A tree predicts this many mixtures of the targets, so that its cost does not grow with them.
_OUTPUTS = 4
_DEEPEST = 40
# Park and Miller's generator, which picks the inputs that a split tries.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1
# Finds the place of a single set bit: the 64 powers of two leave different remainders by 67.
_PLACE_OF_BIT = np.zeros(67, np.uint8)
_PLACE_OF_BIT[[pow(2, place, 67) for place in range(_BINS)]] = range(_BINS)


def grow_trees(
    inputs: Array, targets: Array, seen: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One set's splits and thresholds. ``seen``, ``(TREES, n)``, marks each tree's rows."""
    (n, width), q = inputs.shape, targets.shape[1]
    ordered = np.sort(inputs.T)
    # The greatest value of each bin but the last, and the least of each but the first.
    edges = ordered[:, np.arange(1, _BINS) * n // _BINS].reshape(width, _BINS - 1)
    binned, starts = np.empty((width, n), np.uint8), np.empty_like(edges)
    for column, (values, edge) in enumerate(zip(ordered, edges, strict=True)):
        binned[column] = edge.searchsorted(inputs[:, column])
        starts[column] = values.take(values.searchsorted(edge, "right"), mode="clip")
    mixtures = rng.standard_normal((TREES, q, _OUTPUTS), dtype=np.float32)
    if q <= _OUTPUTS:
        mixtures[:] = np.eye(q, _OUTPUTS)
    nodes, size = np.zeros((TREES * (2 * n // _LEAF + 2), 4), np.uint32), TREES
    # Room for a node's centred outputs, their sums and counts by bin, and the nodes that wait.
    centred, sums = np.empty((n, _OUTPUTS), np.float32), np.zeros((_BINS, _OUTPUTS + 1), np.float32)
    pending, order = np.empty((_DEEPEST + 2, 4), np.int64), np.arange(width)
    for tree, seed in enumerate(rng.integers(1, _MODULUS, TREES)):
        pulse()
        rows, outputs = np.flatnonzero(seen[tree]), targets @ mixtures[tree]
        pending[0] = tree, 0, len(rows), 0
        size = _grow(binned, outputs, rows, order, centred, sums, pending, nodes, size, seed)
    splits, thresholds = nodes[:size, :2].copy(), np.full(size, np.inf, np.float32)
    inner = splits[:, 1] != np.arange(size)
    columns, _, last, first = nodes[:size][inner].T
    # Halfway across the node's gap, so that a new value goes with the nearer side.
    low, high = edges[columns, last], starts[columns, first - 1]
    thresholds[inner] = np.minimum(low + (high - low) / 2, np.nextafter(high, low))
    return splits, thresholds


@in_place
def _best_split(
    binned: Array, outputs: Array, rows: Array, tried: Array, centred: Array, sums: Array
) -> tuple[int, int]:
    """The tried input and the last bin to go left that explain most; -1 if none explains any.

    ``sums`` is left empty. Most nodes fill few bins, so the bits of one word mark those.
    """
    n, best, split = len(rows), np.float32(1e-6), (-1, 0)
    varies = False
    for output in range(_OUTPUTS):
        total = np.float32(0)
        for place in range(n):
            centred[place, output] = outputs[np.uint64(rows[place]), output]
            total += centred[place, output]
        for place in range(n):
            centred[place, output] -= total / np.float32(n)
            varies |= abs(centred[place, output]) >= 1e-4
    if not varies:
        return split
    for column in tried:
        used = np.uint64(0)
        for place in range(n):
            at = binned[column, np.uint64(rows[place])]
            used |= np.uint64(1) << np.uint64(at)
            sums[at, _OUTPUTS] += np.float32(1)
            for output in range(_OUTPUTS):
                sums[at, output] += centred[place, output]
        left = a = b = c = d = np.float32(0)
        while used:
            rest = used & (used - np.uint64(1))
            at, used = _PLACE_OF_BIT[(used ^ rest) % np.uint64(67)], rest
            left += sums[at, _OUTPUTS]
            a, b, c, d = a + sums[at, 0], b + sums[at, 1], c + sums[at, 2], d + sums[at, 3]
            for output in range(_OUTPUTS + 1):
                sums[at, output] = 0
            right = np.float32(n) - left
            gain = (a * a + b * b + c * c + d * d) * np.float32((left >= _LEAF) & (right >= _LEAF))
            if gain > best * left * right:
                best, split = gain / (left * right), (column, np.int64(at))  # type: ignore[assignment]
    return split


@in_place
def _grow(
    binned: Array,
    outputs: Array,
    rows: Array,
    order: Array,
    centred: Array,
    sums: Array,
    pending: Array,
    nodes: Array,
    size: int,
    random: int,
) -> int:
    """Grow the tree whose root is ``pending[0]``: a node, its span of ``rows`` and its depth.

    ``nodes`` gets each one's input, left child, last bin that goes left and first that goes right.
    The first ``size`` of them are taken, and the result is how many are then.
    """
    width, top = len(order), 0
    tries = width - int((1 - _SHARE) * width)
    while top >= 0:
        node, start, end, depth = pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3]
        nodes[node, 1] = node
        column = cut = -1
        if end - start >= 2 * _LEAF and depth < _DEEPEST:
            for k in range(tries):
                random = random * _MULTIPLIER % _MODULUS
                other = k + random * (width - k) // _MODULUS
                order[k], order[other] = order[other], order[k]
            column, cut = _best_split(
                binned, outputs, rows[start:end], order[:tries], centred, sums
            )
        if column < 0:
            top -= 1
            continue
        middle, first = start, _BINS
        for place in range(start, end):
            row = rows[place]
            rows[place], rows[middle] = rows[middle], row
            at = binned[column, row]
            middle += at <= cut
            first = at if (at > cut) & (at < first) else first
        nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3] = column, size, cut, first
        pending[top, 0], pending[top, 2], pending[top, 3] = size, middle, depth + 1
        top += 1
        pending[top, 0], pending[top, 1] = size + 1, middle
        pending[top, 2], pending[top, 3] = end, depth + 1
        size += 2
    return size


def leaves_of(inputs: Array, splits: Array, thresholds: Array) -> Array:
    """Each row's leaf in each tree, ``(n, TREES)``."""
    leaves = np.empty((len(inputs), TREES), np.int32)
    _descend(inputs, splits, thresholds, leaves)
    return leaves


@in_place
def _descend(inputs: Array, splits: Array, thresholds: Array, leaves: Array) -> None:
    """A row steps down all the trees at once, which overlaps their cache misses."""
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
