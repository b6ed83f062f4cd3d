"""Labels that settle other columns, as a species settles its genus."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, cached

# A rule is believed if unrelated columns would have broken it in so many rows. Among a million
# pairs of columns, chance then leaves none unbroken.
EVIDENCE = 20
# The most rows times levels that are weighed at once.
_BLOCK_CELLS = 2**22


@cached
@dataclass
class Hierarchy:
    """A label, and the columns that had one value for each of its levels.

    Attributes
    ----------
    label : int
        Its place among the cells, which hold its levels as codes.
    settled : (k,) of int
        The places of those columns.
    values : (levels, k)
        NaN where no record showed the value that goes with a level.
    """

    label: int
    settled: Array
    values: Array

    @classmethod
    def find(cls, cells: Array, label: int, levels: int) -> "Hierarchy":
        """From training ``cells`` ``(n, columns)``, NaN where missing. It may settle nothing."""
        rows = np.argsort(cells[:, label], kind="stable")[: np.sum(cells[:, label] >= 0)]
        codes, starts = np.unique(cells[rows, label].astype(int), return_index=True)
        if not len(rows):
            return cls(label, np.zeros(0, dtype=int), np.zeros((levels, 0)))
        grouped = cells[rows]
        low, high = np.fmin.reduceat(grouped, starts), np.fmax.reduceat(grouped, starts)

        def evidence(column: int) -> float:
            held = ~np.isnan(grouped[:, column])
            shares = np.unique(grouped[held, column], return_counts=True)[1] / max(held.sum(), 1)
            repeats = held.sum() - np.sum(~np.isnan(low[:, column]))
            return float(repeats * (1 - shares @ shares))

        unbroken = np.flatnonzero(~(low < high).any(axis=0)).tolist()
        settled = [c for c in unbroken if c != label and evidence(c) >= EVIDENCE]
        values = np.full((levels, len(settled)), np.nan)
        values[codes] = low[:, settled]
        return cls(label, np.array(settled, dtype=int), values)

    def apply(
        self, cells: Array, free: Array, firm: Array, scores: Callable[[Array], Array]
    ) -> None:
        """Make the ``free`` cells agree with the others, and then mark them as no longer free.

        The label's fill gives way if it contradicts a cell that is not free or, where another
        level would do, the fill of a ``firm`` column: a genus is surer than a species. ``scores``
        chooses among the levels that are left; it takes some rows, and gives ``(rows, levels)``.
        """
        known = np.where(free[:, self.settled], np.nan, cells[:, self.settled])
        wanted = np.where(firm[self.settled], cells[:, self.settled], known)

        def implied() -> Array:
            codes = np.nan_to_num(cells[:, self.label], nan=-1).astype(int)
            return np.vstack([self.values, np.full(len(self.settled), np.nan)])[codes]

        wrong = np.flatnonzero(free[:, self.label] & _differ(implied(), wanted))
        for part in blocks(len(wrong), _BLOCK_CELLS // self.values.size) if len(wrong) else ():
            rows = wrong[part]
            allowed, best = (~_differ(self.values, some[rows, None]) for some in (known, wanted))
            allowed = np.where(best.any(axis=1, keepdims=True), best, allowed)
            codes = np.where(allowed, scores(rows), -np.inf).argmax(axis=1)
            cells[rows, self.label] = np.where(allowed.any(axis=1), codes, cells[rows, self.label])
        values = implied()
        # A record of a new kind, which no level suits, learns nothing from the level it was given.
        values[free[:, self.label] & _differ(values, known)] = np.nan
        taken = free[:, self.settled] & ~np.isnan(values)
        cells[:, self.settled] = np.where(taken, values, cells[:, self.settled])
        free[:, self.settled] &= ~taken
        free[:, self.label] &= np.isnan(values).all(axis=1)


def _differ(first: Array, second: Array) -> Array:
    """Whether any value along the last axis does. A missing one differs from none."""
    return np.asarray(((first < second) | (first > second)).any(axis=-1))
