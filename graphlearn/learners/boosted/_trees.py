"""A sum of decision trees as flat arrays, and the loop that walks them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.core.compiling import compiled
from graphlearn.learners._protocol import Inputs, Predictor

# Each tree is walked by this many rows at a time, whose cells then stay in the cache.
_BLOCK_ROWS = 256


@stored("trees")
@dataclass
class Trees(Predictor[Inputs]):
    """``base`` plus one leaf of each tree.

    A *link* is the index of a split, or ``~index`` of a leaf. Splits come after their parents.

    Attributes
    ----------
    inputs : int
        The number of columns that the trees read.
    base : (outputs,)
    roots : (trees,)
        Each tree's first link.
    outputs : (trees,)
        The output that each tree adds to.
    columns : (splits,)
    thresholds : (splits,)
        A cell goes left if it is at most this.
    links : (splits, 3)
        Where a row goes: left, right, and at a gap (NaN).
    values : (leaves,)
    """

    inputs: int
    base: Array
    roots: Array
    outputs: Array
    columns: Array
    thresholds: Array
    links: Array
    values: Array

    @classmethod
    def one(cls, inputs: int, outputs: int, output: int, *arrays: Array) -> "Trees":
        """One tree for an ``output``, from its columns, thresholds, links and values."""
        root = np.array([0 if len(arrays[0]) else ~0], np.int32)
        return cls(inputs, np.zeros(outputs), root, np.array([output], np.int32), *arrays)

    @classmethod
    def joined(cls, inputs: int, base: Array, parts: Sequence["Trees"]) -> "Trees":
        """``base`` plus some trees that have none of their own."""
        none = np.zeros(0, np.int32)
        arrays = [(none, none, none, np.zeros(0), none.reshape(0, 3), np.zeros(0))]
        splits = leaves = 0
        for part in parts:
            roots, links = (
                np.where(a < 0, a - leaves, a + splits) for a in (part.roots, part.links)
            )
            arrays.append((roots, part.outputs, part.columns, part.thresholds, links, part.values))
            splits, leaves = splits + len(links), leaves + len(part.values)
        return cls(inputs, base, *map(np.concatenate, zip(*arrays, strict=True)))

    def __call__(self, inputs: Inputs) -> Array:
        return self.sums(inputs.features)

    def sums(self, X: Array) -> Array:
        """The ``(rows, outputs)`` sums for ``(rows, inputs)`` cells."""
        if X.ndim != 2 or X.shape[1] != self.inputs:
            raise ValueError(f"These trees read {self.inputs} columns; got the shape {X.shape}.")
        sums = np.tile(self.base.astype(float), (len(X), 1))
        self.add_to(sums, np.ascontiguousarray(X, float))
        return sums

    def add_to(self, sums: Array, cells: Array) -> None:
        """Add the leaves, without ``base``. The shapes are those of `sums`, and are not checked."""
        splits = self.columns, self.thresholds, self.links
        _add_leaves(cells, self.roots, self.outputs, *splits, self.values, sums)

    def in_range(self) -> bool:
        """Whether every walk stays inside the arrays and ends, which the loop does not check."""
        count, leaves = self.thresholds.size, self.values
        if not (
            self.base.ndim == self.roots.ndim == leaves.ndim == 1
            and self.outputs.shape == self.roots.shape
            and self.columns.shape == self.thresholds.shape == (count,)
            and self.links.shape == (count, 3)
            and self.thresholds.dtype == leaves.dtype == float
        ):
            return False
        return (
            _between(self.roots, -len(leaves), count)
            and _between(self.links, -len(leaves), count)
            and bool(np.all((self.links < 0) | (self.links > np.arange(count)[:, None])))
            and _between(self.outputs, 0, len(self.base))
            and _between(self.columns, 0, self.inputs)
        )


def _between(indices: Array, low: int, high: int) -> bool:
    return indices.dtype.kind == "i" and bool(np.all((indices >= low) & (indices < high)))


@compiled
def _add_leaves(
    cells: Array,
    roots: Array,
    outputs: Array,
    columns: Array,
    thresholds: Array,
    links: Array,
    values: Array,
    sums: Array,
) -> None:
    """All of a block's rows step down together, so that no step waits for the one before it."""
    at, walking = np.empty(_BLOCK_ROWS, np.int32), np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, len(cells), _BLOCK_ROWS):
        block, totals = cells[start : start + _BLOCK_ROWS], sums[start : start + _BLOCK_ROWS]
        for tree in range(len(roots)):
            for i in range(len(block)):
                at[i], walking[i] = roots[tree], i
            left = len(block) if roots[tree] >= 0 else 0
            while left:
                count, left = left, 0
                for k in range(count):
                    row = walking[k]
                    split = np.uint32(at[row])
                    cell = block[row, np.uint32(columns[split])]
                    way = np.uint32(cell > thresholds[split]) + 2 * np.uint32(cell != cell)
                    link = links[split, np.uint32(way)]
                    at[row], walking[np.uint32(left)] = link, row
                    left += link >= 0
            output = np.uint32(outputs[tree])
            for i in range(len(block)):
                totals[i, output] += values[np.uint32(~at[i])]
