"""A difference-based estimate of 1 − R² of an outcome on one column, without fitting a model.

Rows are sorted by the column, and each outcome is compared with the next. The mean squared
difference (for labels, the share that differ) is divided by that of two random rows. The ratio is
near 0 if the column determines the outcome, and near 1 if they are independent.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column

# The fewest changes of label that independence must predict, for their absence to be evidence.
_LEAST_EXPECTED = 20


@dataclass(frozen=True)
class Outcome:
    """Labels or numbers as mid-``ranks`` in (0, 1), which resist outliers; NaN for a gap.

    ``chance`` is the expected difference of two random rows, and ``levels`` the number of a label's
    levels, or 0 for a number.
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

    def unexplained(self, order: Array, steps: Array, forgiven: int = 0) -> float:
        """The ratio over the consecutive rows of ``order`` that the mask ``steps`` selects.

        It is NaN if they are too few. The first ``forgiven`` changes of a label are not counted.
        """
        changes = np.diff(self.ranks[order])[steps]
        changes = changes[changes == changes]
        if self.chance * len(changes) < (_LEAST_EXPECTED if self.levels else 1):
            return np.nan
        total = np.count_nonzero(changes) - forgiven if self.levels else changes @ changes
        return float(total / (self.chance * len(changes)))


def keys_of(column: Column) -> Array:
    """Numbers to sort a column of single objects by, with the gaps last.

    Levels go in the order of their first rows here. Their codes count up through the whole file,
    so in a sorted one they would give its order away even after a shuffle.
    """
    if column.codes is None:
        return np.where(column.observed, column.values, np.inf)
    _, firsts, level = np.unique(column.codes, return_index=True, return_inverse=True)
    return np.where(column.observed, firsts[level], np.inf)
