"""Sample weights as the fits take them: relative, unless the rows are a table of counts."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphlearn.additive._targets import Targets
from graphlearn.core import Array, Remedy
from graphlearn.records import Chunks, Table, as_chunks

# Weights are raised to this share of their mean, which adds at most that share to their total.
# Otherwise one huge weight would leave the columns without a spread to be scaled by.
_LEAST_WEIGHT = 1e-4
# A table of counts has at most this many cells, and is laid out as about this many rows at most.
_MOST_CELLS, _MOST_ROWS = 50_000, 100_000
# If its rows were individuals, chance would have made this many pairs of them equal; in a small
# table, this share of its rows.
_EQUAL_PAIRS, _EQUAL_SHARE = 5, 1 / 8


def reweighted(chunks: Chunks, targets: Targets, names: Sequence[Hashable]) -> Chunks:
    """The records with a table of counts laid out as rows, and without negligible weights."""
    if targets.effective >= targets.rows:
        return chunks
    whole = chunks.whole()
    if targets.rows <= _MOST_CELLS and (whole is None or whole.groups is None):
        table, count = chunks.sample(names, _MOST_CELLS, 0) if whole is None else (whole, 0)
        assert table.weight is not None
        if len(table) >= count and _are_cells(cells := table.take(table.weight > 0), names):
            return as_chunks(_laid_out(cells))
    raised = partial(_raised, _LEAST_WEIGHT * targets.weight / targets.rows)
    return chunks.map(raised) if whole is None else as_chunks(raised(whole))


def is_table_of_counts(table: Table, names: Sequence[Hashable]) -> bool:
    """Whether a table's weights count the cases in each of its cells."""
    assert table.weight is not None
    is_small = len(table) <= _MOST_CELLS and np.ptp(table.weight)
    return bool(is_small and _are_cells(table.take(table.weight > 0), names))


def _raised(least: float, table: Table) -> Table:
    assert table.weight is not None
    return replace(table, weight=np.where(table.weight > 0, np.maximum(table.weight, least), 0.0))


def _are_cells(table: Table, names: Sequence[Hashable]) -> bool:
    """Whether rows differ in the target alone, yet none repeats, as some individuals would."""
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


def _laid_out(cells: Table) -> Table:
    """Each cell as often as its count. Past the most rows, a row stands for several."""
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
