"""The rows that a fit holds in memory."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from graphlearn.additive._base import TrainingData
from graphlearn.core import Remedy, generator
from graphlearn.learners.objects import MOST_ENTRIES
from graphlearn.records import Table

# The sample has at most this many rows and cells, but never fewer than the least rows.
SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 8_000_000
_LEAST_SAMPLE_ROWS = 8192
# The most rows that are brought from a stream or a cluster to fit whole kernels.
GATHERED_ROWS = 200_000
# The sample shows every column at least this often, if the table does.
_SAMPLE_FLOOR = 32


def draw_sample(training: TrainingData, seed: int, size: int | None = None) -> tuple[Table, bool]:
    """The rows of positive weight in a sample, and whether it leaves any rows out."""
    columns = training.star.columns
    size = size or int(np.clip(_SAMPLE_CELLS // len(columns), _LEAST_SAMPLE_ROWS, SAMPLE_ROWS))
    table, count = training.chunks.sample(columns, size, seed)
    # Finding the rare columns costs a pass over every cell, so it waits for a sign of one.
    if len(table) < count and any(table[c].observed.sum() < _SAMPLE_FLOOR for c in columns):
        table, _ = training.chunks.sample(columns, size, seed, floor=_SAMPLE_FLOOR)
    if table.weight is None or table.weight.all():
        return table, len(table) < count
    if not table.weight.any():
        raise ValueError(
            Remedy("sample_weight", "the column of --weights")
            + " is zero in nearly every row. Leave those rows out."
        )
    return table.take(np.flatnonzero(table.weight)), len(table) < count


def ample_sample(training: TrainingData, table: Table, entries: float, seed: int) -> Table:
    """The sample for regressions on full kernels: as many rows as fit, at ``entries`` a row."""
    size = math.ceil(MOST_ENTRIES / (entries + len(training.star.columns)))
    if training.chunks.whole() is None:
        size = min(size, GATHERED_ROWS)
    if len(table) == training.targets.rows <= size:
        return table
    return draw_sample(training, seed, size)[0]


def numbered(training: TrainingData) -> TrainingData:
    """The records with a random key as each row's number, since Dask may reorder its rows."""
    kept = training.chunks.map(partial(_numbered, training.star.columns), keep=True)
    return replace(training, chunks=kept)


def _numbered(columns: list[Hashable], table: Table) -> Table:
    numbers = generator(0, "numbers", *table.part).integers(2**63, size=len(table))
    return replace(table.select(columns), rows=numbers)
