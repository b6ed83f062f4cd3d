"""How much of an outcome a column leaves unexplained, without fitting anything.

Rows are sorted by the column, and each outcome is compared with the next. The measure is how much
they differ, as a share of how much two random rows do.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column

# Chance must predict this many unlike labels, or their lack proves nothing.
_LEAST_EXPECTED = 20


@dataclass(frozen=True)
class Outcome:
    """Labels or numbers as ``ranks``, so that a few large ones do not decide; NaN for a gap.

    ``chance`` is how much two random rows differ, and ``levels`` counts a label's, or is 0.
    """

    ranks: Array
    chance: float
    levels: int

    @classmethod
    def of(cls, column: Column, labels: bool) -> "Outcome":
        codes = column.distinct()[1]
        shares = np.bincount(codes[codes >= 0]) / (int(np.sum(codes >= 0)) or 1)
        ranks = np.cumsum(shares) - shares / 2
        chance = 1 - shares @ shares if labels else 2 * shares @ np.square(ranks - 0.5)
        return cls(np.append(ranks, np.nan)[codes], float(chance), labels * len(shares))

    def left(self, order: Array, steps: Array, forgiven: int = 0) -> float:
        """What is left at a mask of the ``steps`` between rows in that order; NaN on few steps.

        So many changes of a label may be ``forgiven``.
        """
        changes = np.diff(self.ranks[order])[steps]
        changes = changes[changes == changes]
        if self.chance * len(changes) < (_LEAST_EXPECTED if self.levels else 1):
            return np.nan
        total = np.count_nonzero(changes) - forgiven if self.levels else changes @ changes
        return float(total / (self.chance * len(changes)))


def keys_of(column: Column) -> Array:
    """Numbers to sort a column of single objects by, with the gaps last."""
    return np.where(
        column.observed, column.values if column.codes is None else column.codes, np.inf
    )
