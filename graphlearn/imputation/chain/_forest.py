"""A random forest as a measure of likeness: the donors that share a row's leaves are like it."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled
from graphlearn.numerics.forest import TREES, grow_trees, leaves_of

# The share of the rows that a tree is grown on.
_SHARE = 0.7


@dataclass
class Forest:
    """Regression trees, and the training rows in each of their leaves.

    Attributes
    ----------
    splits, thresholds
        As from `grow_trees`.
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


@compiled
def _members(leaves: Array, nodes: int, codes: Array, count: int) -> tuple[Array, Array, Array]:
    """A `Forest`'s members, starts and counts, by a counting sort."""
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
    """Trees whose leaf is -1 are skipped. Unless ``own`` is empty, each row leaves itself out."""
    histograms = np.zeros((len(leaves), counts.shape[1]), np.float32)
    for row in range(len(leaves)):
        trees = 0
        for tree in range(leaves.shape[1]):
            trees += leaves[row, tree] >= 0
        for tree in range(leaves.shape[1]):
            leaf = leaves[row, tree]
            if leaf >= 0:
                share = np.float32(1 / (trees * (starts[leaf + 1] - starts[leaf] - (len(own) > 0))))
                for code in range(counts.shape[1]):
                    histograms[row, code] += share * counts[leaf, code]
                if len(own):
                    histograms[row, own[row]] -= share
    return histograms
