"""Columns of which one never comes before the other, as an end follows its start."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.networks.filling._hierarchies import EVIDENCE

# Nearly every pair of columns is seen to cross within so many rows, and more often than this.
_FIRST_ROWS, _FIRST_SLIPS = 64, 3
# This share of the rows may break an order, if this many times more keep it by a smaller distance.
_SLIPS, _NEARER = 0.01, 10
# Columns whose ranges hardly overlap are in order by their units alone.
_CROSSING = 3


@cached
@dataclass
class Orders:
    """Rules of the form earlier + gap ≤ later.

    Attributes
    ----------
    earlier, later : (rules,) of int
        Places among the cells.
    gaps : (rules,)
        The least that training showed.
    """

    earlier: Array
    later: Array
    gaps: Array

    @classmethod
    def find(cls, cells: Array, columns: Array) -> "Orders":
        """Among some ``columns`` of the training ``cells``, which are NaN where missing."""
        found, first = [], cells[:_FIRST_ROWS, columns]
        for earlier, own in zip(columns, first.T, strict=True):
            crossed = np.sum(own[:, None] > first, axis=0)
            for later in columns[(crossed <= _FIRST_SLIPS) & (columns != earlier)]:
                gaps = cells[:, later] - cells[:, earlier]
                held = gaps >= 0
                if not (gaps > 0).any() or not _are_slips(-gaps[gaps < 0], gaps[held]):
                    continue
                starts, ends = cells[held, earlier], np.sort(cells[held, later])
                # Were the columns unrelated, so many rows would cross, and so many come too close.
                gap = gaps[held].min()
                crossing, close = (np.searchsorted(ends, starts + g).mean() for g in (0, gap))
                if crossing >= _CROSSING and close >= EVIDENCE:
                    found.append((earlier, later, gap))
        earliers, laters, least = np.reshape(found, (-1, 3)).T
        return cls(earliers.astype(int), laters.astype(int), least)

    @property
    def columns(self) -> Array:
        return np.union1d(self.earlier, self.later)

    def limits(self, least: Array, most: Array, column: int) -> tuple[Array, Array]:
        """The range left for a column, when each cell lies from ``least`` to ``most``.

        Between neighbours that are too close to keep the gaps, it is the point halfway.
        """
        after, before = self.later == column, self.earlier == column
        starts, ends = least[:, self.earlier[after]], most[:, self.later[before]]
        low = np.fmax.reduce(starts + self.gaps[after], 1, initial=-np.inf)
        high = np.fmin.reduce(ends - self.gaps[before], 1, initial=np.inf)
        if (tight := low > high).any():
            middle = (np.fmax.reduce(starts[tight], 1) + np.fmin.reduce(ends[tight], 1)) / 2
            low[tight] = high[tight] = middle
        return low, high


def _are_slips(broken: Array, kept: Array) -> bool:
    """Whether the distances that break an order are typing errors, and not the tail of the rest."""
    if not 0 < len(broken) <= _SLIPS * len(kept):
        return not len(broken)
    return bool(np.sum(kept <= np.median(broken)) >= _NEARER * len(broken))
