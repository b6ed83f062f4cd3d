"""Duplicated rows, as a join or a bootstrap leaves them.

A copy teaches nothing new, and leaks from training rows into validation rows. But in a table of few
levels, equal rows are real frequencies. So equal rows are copies only if they pass two tests:

First, if the columns were independent, the expected number of rows equal to this one would be tiny.
Second, there are few *near twins*: rows that differ in just one column. Dependent columns, such as
a town and its postcode, make both equal rows and near twins, whereas copying makes no twins. Nor
may every column be a function of one number on a grid.

If the multiplicities look random, as in a bootstrap sample, the first test is stricter, and assumes
that each column but the rarest may follow from the others. The table must then also not be a finite
list of cases, such as towns with their countries, from which new rows will come too.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.core import Array, Remedy, generator, subsample
from graphlearn.records._column import Column
from graphlearn.records._keys import cell_keys, count_distinct, mixed, row_keys, turns
from graphlearn.records._table import Table
from graphlearn.records.chunks._chunks import Chunks, LocalChunks

# The most equal rows that chance may predict for a copy; the second is for the stricter test.
_RARE, _VERY_RARE = 0.01, 0.001
# Since a label may follow from another column, each but the rarest lowers the chance of an equal
# row by at most this factor.
_LABEL_CHOICES = 10
# The floor of the chance that a measured value recurs, for a column in which none does.
_LEAST_RECURRENCE = 1e-4
# Strings longer than this on average are treated as measurements, and not as labels.
_LABEL_LENGTH = 12
# Equal rows are put down to chance if the near twins predict this share of them.
_PREDICTED = 0.1
# A table is a list of cases if it has fewer distinct rows than the first, or than the second times
# their mean multiplicity.
_FEWEST_DISTINCT, _DISTINCT_A_REPEAT = 16, 3
# So is one whose random multiplicities have this mean or more.
_MANY_DRAWS = 4
# A peak in the histogram of multiplicities, as a join leaves, needs this many distinct rows, and
# this share of them: the long tail of a large table has small peaks by chance.
_FEWEST_ALIKE, _LEAST_ALIKE = 12, 0.01
# A key is a column with this share of distinct values. Only so few columns may hang on a short one.
_KEY, _FEW_COLUMNS = 0.9, 3
# A key column of numbers fills its grid if this share of neighbours are one step apart. Another
# column is a smooth function of it if its ranks change by less than this share of their range.
_ON_A_GRID, _SMOOTH = 0.2, 0.07
# A long table is first tested on this many times √n rows, which would hold about 200 equal pairs if
# every row had one copy.
_PROBE, _FEWEST_PROBED = 20, 8192
# Fewer copies than this share of the rows do no harm, as long as they stay in one fold.
_FEW_COPIES = 0.03
# The most rows of a stream or a Dask frame whose keys are sorted here, in about 2 GB.
_MOST_KEYS = 40_000_000


@dataclass(frozen=True)
class Copies:
    """The copies in a table.

    Attributes
    ----------
    groups : (n,)
        A code that a row shares with its copies.
    kept : (n,) of bool
        The table as it was before the copying: one of each row's copies, and of the rows that
        chance could repeat too, the same share.
    common : (n,) of bool
        The rows that chance could repeat.
    """

    groups: Array
    kept: Array
    common: Array


def find_copies(table: Table, names: Sequence[Hashable]) -> Copies | None:
    """The copies by these columns and any target, weight and group; None if there are none."""
    size = max(_FEWEST_PROBED, _PROBE * math.isqrt(len(table)))
    if len(table) > 2 * size:
        probe = table.take(subsample(len(table), size, generator(0, "copies")))
        if _copies(probe, names) is None:
            return None
    return _copies(table, names)


def without_copies(
    chunks: Chunks, names: Sequence[Hashable], head: Table, size: int | None
) -> tuple[Chunks, int, int]:
    """The records without their copies unless those are few, how many are left out, and of what.

    The ``head`` holds all the records, or else they are judged on a sample of this ``size``.
    """
    if size is not None:
        return _without_scattered(chunks, names, size)
    copies = find_copies(head, names)
    if copies is None or 1 - copies.kept.mean() < _FEW_COPIES:
        return chunks, 0, len(head)
    thinned = LocalChunks.of(head.take(np.flatnonzero(copies.kept)))
    thinned.names, thinned.kept = chunks.names, copies.kept
    return thinned, int(np.sum(~copies.kept)), len(head)


def _without_scattered(
    chunks: Chunks, names: Sequence[Hashable], size: int
) -> tuple[Chunks, int, int]:
    """A sample shows whether equal rows are copies, and each row's key says which they are."""
    census = chunks.census(names)
    unchanged = chunks, 0, census.n
    if census.repeated < _FEW_COPIES:
        return unchanged
    sample, _ = chunks.sample(names, size, 0)
    if (copies := _copies(sample, names)) is None:
        return unchanged
    if census.n > _MOST_KEYS:
        raise ValueError(
            f"about {census.repeated:.0%} of the {census.n:,} rows repeat another, as after a "
            f"join, and copies are left out only up to {_MOST_KEYS:,} rows. Drop them first"
            + Remedy(", as with drop_duplicates().", ".")
        )
    settled = chunks.settled(names)
    parts, keys = zip(*settled.total(partial(_keyed, names), "Finding copies"), strict=True)
    distinct, row_set, sizes = np.unique(
        np.concatenate(keys), return_inverse=True, return_counts=True
    )
    kept = _kept(row_set, sizes, ~np.isin(distinct, row_keys(sample, names)[copies.common]))
    if 1 - kept.mean() < _FEW_COPIES:
        return unchanged
    masks = map(np.packbits, np.split(kept, np.cumsum(list(map(len, keys)))[:-1]))
    thinned = settled.map(partial(_thinned, dict(zip(parts, masks, strict=True))))
    return thinned, int(np.sum(~kept)), census.n


def _keyed(names: Sequence[Hashable], table: Table) -> list[tuple[tuple[int, ...], Array]]:
    return [(table.part, row_keys(table, names))]


def _thinned(masks: dict[tuple[int, ...], Array], table: Table) -> Table:
    return table.take(np.flatnonzero(np.unpackbits(masks[table.part], count=len(table))))


def _copies(table: Table, names: Sequence[Hashable]) -> Copies | None:
    columns = [*map(table.__getitem__, names), *([] if table.y is None else [table.y])]
    if len(columns) < 2 or len(table) <= _FEWEST_DISTINCT:
        return None
    given = [array.astype(float) for array in (table.weight, table.groups) if array is not None]
    keys = np.zeros(len(table), np.uint64)
    for place, values in enumerate([*map(cell_keys, columns), *given]):
        keys += mixed(values, place)
    if count_distinct(keys) == len(keys):
        return None
    _, firsts, row_set, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    distinct = [cell_keys(column)[firsts] for column in columns]
    is_uneven = _are_uneven(sizes)
    if _follow_a_grid(columns, distinct) or (is_uneven and _are_cases(columns, distinct, sizes)):
        return None
    twins = _expected_twins(columns, distinct, sizes, dependent=is_uneven)
    rare = twins < (_VERY_RARE if is_uneven else _RARE)
    repeated = np.count_nonzero(sizes[rare] > 1)
    if not repeated or len(sizes) < max(_FEWEST_DISTINCT, _DISTINCT_A_REPEAT * sizes[rare].mean()):
        return None
    for place, values in enumerate(distinct):
        near = rare.sum() - count_distinct((keys[firsts] - mixed(values, place))[rare])
        agree = np.sum(np.square(np.unique(values, return_counts=True)[1] / len(values)))
        if near * agree / max(1 - agree, 1 / _LABEL_CHOICES) >= _PREDICTED * repeated:
            return None
    groups = np.where(rare[row_set], firsts[row_set], np.arange(len(table)))
    return Copies(groups, _kept(row_set, sizes, rare), ~rare[row_set])


def _kept(row_set: Array, sizes: Array, rare: Array) -> Array:
    """One row of each ``rare`` set of equal rows, and of the other sets the same share."""
    quota = np.where(rare, 1, np.round(sizes / sizes[rare].mean()).clip(1))
    return np.asarray(turns(row_set) < quota[row_set])


def _are_uneven(sizes: Array) -> bool:
    """Whether the multiplicities look random: their histogram has no sharp peak."""
    rows = np.append(np.bincount(sizes), 0)[1:]
    before, own, after = rows[:-2] + 1, rows[1:-1], rows[2:] + 1
    fewest = max(_FEWEST_ALIKE, _LEAST_ALIKE * len(sizes))
    return not np.any((own >= fewest) & (own**2 > 6 * before * after))


def _follow_a_grid(columns: list[Column], distinct: list[Array]) -> bool:
    """Whether every column follows from one number, which takes most of the values that it can."""
    ranks = None
    for place, (column, values) in enumerate(zip(columns, distinct, strict=True)):
        steps = np.diff(np.unique(values[~np.isnan(values)])) if column.is_numbers else np.zeros(0)
        if len(steps) < _KEY * len(values) or np.mean(steps < 1.5 * steps.min()) < _ON_A_GRID:
            continue
        if ranks is None:
            ranks = np.column_stack([np.unique(each, return_inverse=True)[1] for each in distinct])
        changes, top = np.abs(np.diff(ranks[np.argsort(values)], axis=0)), ranks.max(axis=0)
        in_runs = (np.count_nonzero(changes, axis=0) == top) & (top < top[place])
        if np.all(in_runs | (changes.mean(axis=0) <= _SMOOTH * top)):
            return True
    return False


def _are_cases(columns: list[Column], distinct: list[Array], sizes: Array) -> bool:
    """Whether rows recur very often, or are told apart by strings of which few can be made."""
    if sizes.mean() >= _MANY_DRAWS and all(c.dtype not in ("vector", "object") for c in columns):
        return True
    return len(columns) <= _FEW_COLUMNS and any(
        _has_few_choices(column, sizes.sum()) and len(np.unique(values)) >= _KEY * len(sizes)
        for column, values in zip(columns, distinct, strict=True)
    )


def _has_few_choices(column: Column, n: int) -> bool:
    """Whether so few strings or lists like a column's exist that ``n`` rows may repeat one."""
    cells = list(column.values[:100]) if column.codes is not None else []
    if not cells or not all(isinstance(c, str | list | tuple | set | frozenset) for c in cells):
        return False
    cells = [cell.split() if isinstance(cell, str) and " " in cell else cell for cell in cells]
    parts = {repr(part) for cell in cells for part in cell}
    return bool(np.mean(list(map(len, cells))) * np.log(len(parts) or 1) < np.log(n / _VERY_RARE))


def _expected_twins(
    columns: list[Column], distinct: list[Array], sizes: Array, *, dependent: bool
) -> Array:
    """For each distinct row, how many others would equal it if the columns were independent.

    Any label may follow from another column, and if they are ``dependent``, so may the rest.
    """
    n = sizes.sum()
    logs, rarest = np.full(len(sizes), np.log(n)), np.zeros(len(sizes))
    for column, values in zip(columns, distinct, strict=True):
        _, value, holders = np.unique(values, return_inverse=True, return_counts=True)
        is_measured = _is_measured(column) and not _has_few_choices(column, n)
        recurrence = max(float(np.mean(holders > 1)), _LEAST_RECURRENCE) if is_measured else 1
        share = (np.bincount(value, sizes)[value] - sizes + recurrence) / n
        share = np.where(np.isnan(values), np.isnan(values) @ sizes / n, share)
        if dependent or not is_measured:
            rarest = np.minimum(rarest, np.log(share * _LABEL_CHOICES))
            share = share.clip(1 / _LABEL_CHOICES)
        logs += np.log(share)
    return np.asarray(np.exp(logs + rarest + 1e-9))


def _is_measured(column: Column) -> bool:
    if column.dtype == "text":
        return sum(map(len, some := column.values[:100])) > _LABEL_LENGTH * len(some)
    return column.codes is None or column.dtype == "object"
