"""A random forest as a measure of likeness: the donors that share a row's leaves are like it."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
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
        leaf × rows + row for each training row's leaves, whether or not the tree saw it; sorted.
    sizes : (nodes,) of int
    counts : (nodes, candidates) of int
        How many members each candidate has.
    held_out : (rows, candidates)
        The training rows' histograms, without themselves, in the trees that did not see them.
    """

    splits: Array
    thresholds: Array
    members: Array
    sizes: Array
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
        members = np.sort(leaves * np.int64(len(leaves)) + np.arange(len(leaves))[:, None], None)
        sizes = np.bincount(leaves.ravel(), minlength=len(splits)).astype(np.int32)
        counts = np.zeros((len(splits), count), np.uint16)
        np.add.at(counts.ravel(), leaves * count + codes[:, None], np.uint16(1))
        shares = ~seen.T / ((sizes[leaves] - 1) * (~seen).sum(axis=0)[:, None]).clip(1)
        held_out = _mixed(counts, leaves, shares)
        held_out[np.arange(len(codes)), codes] -= shares.sum(axis=1)
        return cls(splits, thresholds, members, sizes, counts, held_out)

    def leaves(self, inputs: Array) -> Array:
        """Each row's leaf in each tree."""
        return leaves_of(inputs, self.splits, self.thresholds)

    def histograms(self, leaves: Array) -> Array:
        """The mean share of each candidate in a row's leaves."""
        return _mixed(self.counts, leaves, 1 / (TREES * self.sizes[leaves].clip(1)))

    def places(self, leaves: Array, rows: Array) -> Array:
        """Where the members of each of the leaves reach a training row."""
        return np.searchsorted(
            self.members, leaves * np.int64(len(self.held_out)) + rows[..., None]
        )

    def rows(self, places: Array) -> Array:
        return np.asarray(self.members[places] % len(self.held_out))


def _mixed(counts: Array, leaves: Array, shares: Array) -> Array:
    """For each row, the counts in its leaves, each times its share."""
    total = np.zeros((len(leaves), counts.shape[1]), np.float32)
    for own, share in zip(leaves.T, shares.T.astype(np.float32), strict=True):
        total += share[:, None] * counts[own]
    return total
