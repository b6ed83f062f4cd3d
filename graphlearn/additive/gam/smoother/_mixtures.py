"""States that stand for a distribution over a column's points, under a log link.

A table holds E v at such a state, but the log of the mean has log E exp(v). The difference, which
is never negative, is the cell's *lift*. Between two states the distributions are interpolated.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.additive.gam.smoother._lookup import Lookup, interpolate
from graphlearn.core import Array

# A point this far below its column's highest adds nothing to a mean, and must not underflow.
_DEPTH = 80.0


@dataclass
class Mixtures:
    """The distributions of some columns' states.

    Attributes
    ----------
    chances : (states + 1, states + 1) sparse
        Each state's row holds the probabilities of its column's points.
    firsts : (columns,)
        The position of each column's first such state; infinite if it has none.
    """

    chances: Any
    firsts: Array

    @classmethod
    def of(cls, starts: Array, chances: Mapping[int, Array]) -> "Mixtures":
        """``chances`` is ``(states, points)`` for some columns, whose points come first."""
        blocks, firsts = [], np.full(len(starts) - 1, np.inf, np.float32)
        for q, size in enumerate(np.diff(starts).tolist()):
            block = scipy.sparse.coo_array(chances.get(q, (0, size)))
            firsts[q] = block.shape[1] if q in chances else np.inf
            places = (block.row + size - block.shape[0], block.col)
            blocks.append(scipy.sparse.coo_array((block.data, places), shape=(size, size)))
        return cls(scipy.sparse.block_diag([*blocks, np.zeros((1, 1))], format="csr"), firsts)

    def cells(self, lookup: Lookup, positions: Array) -> tuple[Array, Array, Array]:
        """The row and column of each mixed cell, and its position among all the states."""
        rows, columns = np.nonzero(positions >= self.firsts)
        return rows, columns, positions[rows, columns] + lookup.starts[columns].astype(float)

    def lifts(self, lookup: Lookup, at: Array, powers: Array | float = 1.0) -> Array:
        """``(cells, powers)``: log E exp(t v) / t − E v, for each power t."""
        below = depths(lookup)
        means = interpolate(self.chances @ np.exp(below * powers), at)
        return np.asarray(np.log(means) / powers - interpolate(self.chances @ below, at))

    def scores(self, lookup: Lookup, positions: Array) -> Array:
        """``(rows, 1)``: the sum of each row's lifts."""
        rows, _, at = self.cells(lookup, positions)
        return np.bincount(rows, self.lifts(lookup, at)[:, 0], len(positions))[:, None]

    def gradient(self, lookup: Lookup, positions: Array, residual: Array) -> Array:
        """The gradient of Σ residual · `scores` by the lookup's values."""
        rows, _, at = self.cells(lookup, positions)
        heights, state = np.exp(depths(lookup)), at.astype(np.intp)

        def at_points(amounts: Array) -> Array:
            parts = amounts[:, 0] * [state + 1 - at, at - state]
            totals = np.bincount(np.append(state, state + 1), parts.ravel(), len(heights))
            return np.asarray(self.chances.T @ totals[:, None])

        means = interpolate(self.chances @ heights, at)
        return heights * at_points(residual[rows] / means) - at_points(residual[rows])


def depths(lookup: Lookup) -> Array:
    """The values, less the highest of their columns."""
    starts = lookup.starts.astype(np.intp)
    highest = np.repeat(np.maximum.reduceat(lookup.values, starts), [*np.diff(starts), 1], axis=0)
    return np.maximum(lookup.values - highest, -_DEPTH)
