"""The basis functions of one column, in blocks, each tabulated over the column's states.

A label's one-hot code is split into a dense *head*, its commonest levels, and a sparse *tail*.
"""

import numpy as np
import scipy.sparse

from graphlearn.additive.gam.columns._states import ColumnGrid, curve_kernel
from graphlearn.additive.gam.smoother import Tabulated
from graphlearn.core import Array
from graphlearn.kernels import Numeric
from graphlearn.kernels.protocol import rank_of
from graphlearn.relations import ObjectClass

# A missingness indicator needs this many missing cells, and this share of the rows. A noisy one
# would shift every prediction once the column is absent.
_INDICATOR_GAPS = 20
_INDICATOR_SHARE = 0.05
# A label with more levels has a prior precision of its own, apart from the linear terms'.
_MANY_LEVELS = 32
# The most entries in the dense table of a label's head.
_HEAD_CELLS = 2**18
# The commonest levels that are coordinates of the joint term.
_JOINT_LEVELS = 6
# The knots in the head of `ColumnBasis.fine`.
_FINE_HEAD = 32
# The cosines of higher frequency in `ColumnBasis.detail`.
_DETAIL_TERMS = 32


class ColumnBasis:
    """The features of the grid at ``column``; a missing cell has their expectations.

    A number whose kernel declares its terms is not ``free``: it has that kernel's features alone.
    Only a column that ``interacts`` may be in a term with others.
    """

    def __init__(
        self,
        column: int,
        grid: ColumnGrid,
        source: ObjectClass,
        max_rank: int | None,
        interacts: bool = True,
    ) -> None:
        self.interacts = interacts
        self.column, self.grid, self.gaps = column, grid, grid.gaps()
        self.size, self._max_rank = len(grid.points), max_rank
        self.free = not isinstance(source.kernel, Numeric) or source.kernel.terms == "auto"
        if (kernel := curve_kernel(source, grid)) is not None:
            self._smooth = self._centred(kernel.transform(grid.points)[:, :max_rank])
            self._ranks = rank_of(kernel, grid.points)

    def extended(self, table: Array) -> Array:
        """A table over the points, with the rows of the gap states added."""
        return np.vstack([table, self.gaps @ table])

    def _centred(self, table: Array) -> Array:
        return self.extended(table - self.grid.share @ table)

    def main(self, head: int) -> list[Tabulated]:
        """The linear term of a number, or a label's one-hot code with ``head`` dense levels."""
        if self.size < 2:
            return []
        if not self.grid.is_label:
            return [Tabulated("line", self.column, self._smooth[:, :1])]
        if self.size == 2:
            return [Tabulated("line", self.column, 2 * self.leading(1))]
        head = min(head, max(_HEAD_CELLS // self.size, 2))
        kind = "levels" if self.size > _MANY_LEVELS else "line"
        return [self._one_hot(kind, np.arange(self.size)[: self._max_rank], head, np.sqrt(2))]

    def curve(self) -> list[Tabulated]:
        if self.grid.is_label or self.size < 3 or self._smooth.shape[1] < 2:
            return []
        return [Tabulated("curve", self.column, self._smooth[:, 1:])]

    def indicator(self, gaps: int, rows: int, size: float) -> list[Tabulated]:
        """The centred missingness indicator, if enough of the rows have a gap."""
        if gaps < max(_INDICATOR_GAPS, _INDICATOR_SHARE * rows):
            return []
        missing = np.arange(self.grid.states) >= self.size
        return [Tabulated("indicator", self.column, 2 * size * (missing[:, None] - gaps / rows))]

    def detail(self) -> list[Tabulated]:
        """The cosines that follow those of the curve, for steps and sharp bends."""
        if self.grid.is_label:
            return []
        table = self._further(_DETAIL_TERMS)
        if table.shape[1] < _DETAIL_TERMS // 4:
            return []
        return [Tabulated("detail", self.column, table * (self._smooth.shape[1] / 2))]

    def _further(self, count: int) -> Array:
        """At most ``count`` more of the curve's cosines, cos(πku)/k."""
        first = self._smooth.shape[1]
        orders = np.arange(first, min(first + count, self.size // 2, self._max_rank or self.size))
        return self._centred(
            np.cos(np.pi * np.outer(self._ranks, orders), dtype=np.float32) / orders
        )

    def fine(self) -> Tabulated:
        """A one-hot code of a number's knots, which can fit any function of them."""
        return self._one_hot("fine", np.argsort(-self.grid.share, kind="stable"), _FINE_HEAD, 1.0)

    def _one_hot(self, kind: str, points: Array, head: int, height: float) -> Tabulated:
        table = self._centred(height * (np.arange(self.size)[:, None] == points[:head]))
        if not len(rest := points[head:]):
            return Tabulated(kind, self.column, table)
        # Each of the tail's features has an entry at its own point, and one at each gap state.
        entries = height * np.vstack([np.ones(len(rest)), self.gaps[:, rest]])
        states = np.repeat(np.arange(self.size - 1, self.grid.states)[:, None], len(rest), axis=1)
        states[0] = rest
        pointers = np.arange(len(rest) + 1) * len(entries)
        tail = scipy.sparse.csc_array((entries.T.ravel(), states.T.ravel(), pointers))
        tail.eliminate_zeros()
        return Tabulated(kind, self.column, table, tail)

    def leading(self, count: int) -> Array:
        """At most ``count`` leading basis functions, for the tensor product of an interaction."""
        if not self.grid.is_label:
            table = self._smooth[:, : min(count, self.size - 1)]
            lacking = count - self._smooth.shape[1]
            return (
                np.hstack([table, self._further(lacking)]) if lacking > 0 and self.free else table
            )
        return self._centred(
            np.eye(self.size, min(count, self.size if self.size > 2 else self.size - 1))
        )

    def factor(self, count: int) -> Array:
        """`leading`, with variances that sum to 1."""
        table = self.leading(count)
        return table / np.sqrt(np.sum(self.grid.share @ np.square(table[: self.size])) or 1.0)

    def probes(self, count: int) -> Array:
        """Bounded features for score tests: the first cosines, or the commonest levels."""
        if self.grid.is_label or self._smooth.shape[1] < 2:
            return self.leading(min(count, self.size - 1))
        return self._smooth[:, 1 : 1 + count]

    def coordinates(self, levels: int = _JOINT_LEVELS) -> tuple[Array, Array]:
        """Each state's mean and variance as inputs of a Gaussian kernel, at total variance 1."""
        if self.grid.is_label:
            points = self.factor(levels)[: self.size]
        else:
            points = (self._smooth[: self.size, :1] + self.grid.normal_scores()) / 2
        means = self.extended(points)
        return means, np.maximum(self.extended(np.square(points)) - np.square(means), 0)
