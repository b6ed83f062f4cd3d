"""Sample weights: relative weights by default, and frequency weights in a contingency table.

A contingency table has one row for each combination of values (a *cell*), and its weight is the
number of cases in it. Such a table is expanded to one row a case before the fit.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphlearn.additive._targets import Targets
from graphlearn.core import Array, Remedy
from graphlearn.records import Chunks, Table, as_chunks

# The floor of a positive weight, as a share of the mean weight. Without it, one huge weight would
# make every column's weighted variance nearly zero.
_LEAST_WEIGHT = 1e-4
# The largest contingency table that is recognised, and the most rows that it is expanded to.
_MOST_CELLS, _MOST_ROWS = 50_000, 100_000
# Distinct rows are evidence of a contingency table only if individual cases would be expected to
# show this many equal pairs or, in a small table, this many for each row.
_EQUAL_PAIRS, _EQUAL_SHARE = 5, 1 / 8


def reweighted(chunks: Chunks, targets: Targets, names: Sequence[Hashable]) -> Chunks:
    """The records with a contingency table expanded, or else with a floor under their weights."""
    if targets.effective >= targets.rows:
        return chunks
    whole = chunks.whole()
    if targets.rows <= _MOST_CELLS and (whole is None or whole.groups is None):
        table, count = chunks.sample(names, _MOST_CELLS, 0) if whole is None else (whole, 0)
        assert table.weight is not None
        if len(table) >= count and _are_cells(cells := table.take(table.weight > 0), names):
            return as_chunks(_expanded(cells))
    raised = partial(_with_floor, _LEAST_WEIGHT * targets.weight / targets.rows)
    return chunks.map(raised) if whole is None else as_chunks(raised(whole))


def is_table_of_counts(table: Table, names: Sequence[Hashable]) -> bool:
    """Whether the rows are the cells of a contingency table, and the weights their counts."""
    assert table.weight is not None
    is_small = len(table) <= _MOST_CELLS and np.ptp(table.weight)
    return bool(is_small and _are_cells(table.take(table.weight > 0), names))


def _with_floor(least: float, table: Table) -> Table:
    assert table.weight is not None
    return replace(table, weight=np.where(table.weight > 0, np.maximum(table.weight, least), 0.0))


def _are_cells(table: Table, names: Sequence[Hashable]) -> bool:
    """Whether the rows look like the cells of a contingency table.

    They do if some rows share all their inputs, no two share the target too, and independent cases
    with these marginal frequencies would have shown equal rows.
    """
    assert table.y is not None
    rows = len(table)
    pairs, keys = rows * (rows - 1) / 2, np.zeros(rows, dtype=np.int64)
    inputs = keys
    for column in (*map(table.__getitem__, names), table.y):
        codes = column.distinct()[1] + 1
        counts = np.bincount(codes)
        pairs *= float(counts @ (counts - 1)) / (rows * (rows - 1))
        if pairs < min(_EQUAL_PAIRS, _EQUAL_SHARE * rows):
            return False
        inputs, keys = keys, np.unique(keys * len(counts) + codes, return_inverse=True)[1]
    return bool(inputs.max() < keys.max() == rows - 1)


def _expanded(cells: Table) -> Table:
    """Repeat each cell by its count. Above ``_MOST_ROWS`` cases, weights make up the rest."""
    counts: Array = np.asarray(cells.weight)
    if (counts % 1).any():
        raise ValueError(
            "the rows are the cells of a table, but "
            + Remedy("sample_weight", "the column of --weights")
            + " holds fractions, which do not say how many cases it rests on. Give each cell's "
            "count, or one row for each case."
        )
    repeats = np.ceil(counts * min(1, _MOST_ROWS / counts.sum())).astype(int)
    rows = cells.take(np.repeat(np.arange(len(cells)), repeats))
    return replace(rows, weight=np.repeat(counts / repeats, repeats))
