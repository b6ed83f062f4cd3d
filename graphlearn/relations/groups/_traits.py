"""Subjects without an id, whom several traits mark together, such as age, height and sex.

Rows that agree in one trait agree in another more often than chance allows, since some are one
subject's. So a key is grown from a column, by the column that agrees most among the rows that share
the key so far. It marks subjects once such rows share their target and those of the nearest other
key do not, for then the key can only be recognised, and teaches nothing.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from graphlearn.core import Array, generator
from graphlearn.records import Column, Table, row_keys
from graphlearn.relations._unexplained import Outcome, keys_of
from graphlearn.relations.groups._subjects import (
    FEW_ROWS_EACH,
    FEWEST_ROWS,
    LEAST_REPEATS,
    MOST_COLUMNS,
    MOST_ROWS,
    SUBJECTS,
    UNRELATED,
)

# Keys are grown from this many of the finest columns, to at most so many columns.
_STARTS, _LONGEST_KEY = 6, 5
# A column joins a key if it agrees more often than chance by this many standard errors.
_LEAST_Z = 5.0
# Two columns may well settle a third, as two towns do their distance. Subjects have more traits.
_FEWEST_TRAITS = 3
# The share of a column that a key may leave unexplained, if any of them could be the target.
_SLIPS = 0.05
# A trait in which strangers agree less often than this helps to tell new subjects from known ones.
_FINE = 0.1
# A column with more gaps would split too many subjects.
_MOST_GAPS = 0.1


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A column's codes, and the chance that two random rows agree in it."""

    column: Column
    codes: Array
    chance: float

    @classmethod
    def of(cls, column: Column) -> "_Candidate":
        codes = column.distinct()[1] + 1
        counts, n = np.bincount(codes), len(codes)
        return cls(column, codes, float(counts @ (counts - 1)) / (n * (n - 1)))

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(self.column, not self.column.is_numbers)

    def agreement(self, pairs: Array) -> float:
        return float(np.mean(self.codes[pairs[0]] == self.codes[pairs[1]]))

    def is_constant(self, pairs: Array) -> bool:
        return 1 - self.agreement(pairs) < SUBJECTS[0] * (1 - self.chance)


def find_traits(
    table: Table, names: Sequence[Hashable], target: Column | None = None, *, labels: bool = False
) -> list[Hashable]:
    """Those of some columns that together mark subjects, whose rows share the target; or none.

    Without a target, any column outside the key may be one, if it hardly ever differs within a key.
    """
    # Shuffled, or the rows of a sorted file would agree within any key.
    rows = generator(0, "traits").permutation(len(table))[:MOST_ROWS]
    if len(rows) < FEWEST_ROWS or len(names) < _FEWEST_TRAITS:
        return []
    least = max(LEAST_REPEATS * len(rows) ** 2 / len(table), SUBJECTS[1])
    columns = (replace(table[name].take(rows), name=name) for name in names[:MOST_COLUMNS])
    held = (c for c in columns if not c.is_vectors and c.observed.mean() >= 1 - _MOST_GAPS)
    found = [c for c in map(_Candidate.of, held) if len(rows) - c.codes.max() >= least]
    found = sorted((c for c in found if c.chance < 1), key=lambda candidate: candidate.chance)
    given = [] if target is None else [Outcome.of(target.take(rows), labels)]
    most, fewest = (SUBJECTS[0], _FEWEST_TRAITS) if given else (_SLIPS, _FEWEST_TRAITS + 1)
    for start in [candidate for candidate in found if candidate.column.is_numbers][:_STARTS]:
        for key, order, equal, pairs in _keys(start, found, least):
            firsts = np.flatnonzero(np.append(True, ~equal))
            sizes = np.diff(firsts, append=len(rows))
            if len(key) < 2 or sizes @ sizes > FEW_ROWS_EACH * len(rows):
                continue
            if len(traits := [c for c in found if c.is_constant(pairs)]) >= fewest and any(
                outcome.unexplained(order, equal) < most
                and _among_neighbours(outcome, key, order[firsts]) > UNRELATED
                for outcome in given or [c.outcome for c in traits if c not in key]
            ):
                finer = [c for c in traits if c not in key and c.chance < _FINE]
                return [candidate.column.name for candidate in key + finer]
    return []


def _among_neighbours(outcome: Outcome, key: list[_Candidate], rows: Array) -> float:
    """What is left unexplained of some rows' outcomes by that of the nearest other of them."""
    points = rankdata([keys_of(candidate.column)[rows] for candidate in key], axis=1).T
    nearest = KDTree(points).query(points, k=[2])[1][:, 0]
    order = np.column_stack([rows, rows[nearest]]).ravel()
    return outcome.unexplained(order, np.arange(len(order) - 1) % 2 == 0)


def _keys(
    start: _Candidate, candidates: list[_Candidate], least: float
) -> Iterator[tuple[list[_Candidate], Array, Array, Array]]:
    """Ever longer keys, while at ``least`` so many rows repeat one.

    With each come the rows in its order, a mask of the steps within one key, and those steps' rows.
    """
    key = [start]
    while len(key) <= _LONGEST_KEY:
        order = np.lexsort([candidate.codes for candidate in key])
        equal = np.all([np.diff(candidate.codes[order]) == 0 for candidate in key], axis=0)
        if equal.sum() < least:
            return
        yield key, order, equal, (pairs := np.array([order[:-1][equal], order[1:][equal]]))
        others = [c for c in candidates if c not in key]
        found, chances = np.array([[c.agreement(pairs), c.chance] for c in others]).reshape(-1, 2).T
        errors = np.sqrt(chances * (1 - chances) / equal.sum())
        ratios = found / chances * (found - chances > _LEAST_Z * errors)
        if not ratios.any():
            return
        key = [*key, others[int(np.argmax(ratios))]]


def trait_key(table: Table, traits: Sequence[Hashable]) -> Column:
    """A column with a value for each combination of the traits, the same in any table."""
    keys = row_keys(Table(tuple(traits), table.rows, table.__getitem__), traits)
    return Column(tuple(traits), "int", (keys % 2**53).astype(float), None, table.rows)
