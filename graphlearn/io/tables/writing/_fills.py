"""New values for some of a column's cells, and how they go among the others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from graphlearn.core import Array
from graphlearn.io.tables._open import Batch


@dataclass(frozen=True)
class Fills:
    """The positions of some gaps in a batch, and what goes there, as values and as text."""

    at: pl.Series
    values: pl.Series
    text: pl.Series


FilledBatches: TypeAlias = Iterable[tuple[Batch, Mapping[str, Fills]]]


def unnamed(column: pl.Series) -> pl.Series:
    """A column that is safe to compute with: polars takes a name such as ``^a$`` for a pattern."""
    return column.alias("")


def patched(column: pl.Series, at: pl.Series, new: pl.Series) -> pl.Series:
    """A copy of a column with some cells replaced. Unlike ``scatter``, it takes any type."""
    order = np.arange(len(column))
    order[at.to_numpy()] = len(column) + np.arange(len(at))
    if pl.Object in (column.dtype, new.dtype):
        cells = [*column.to_list(), *new.to_list()]
        return pl.Series([cells[k] for k in order], dtype=pl.Object)
    return pl.concat([unnamed(column), unnamed(new)]).gather(order)


def as_series(name: str, values: Array | Sequence[Any]) -> pl.Series:
    """An estimator's answers as a column."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        column = pl.Series(name, values)
        return column.fill_nan(None) if column.dtype.is_float() else column
    cells = list(values)
    if len({type(cell) for cell in cells} - {type(None)}) > 1 or any(
        hasattr(cell, "__len__") and not isinstance(cell, str) for cell in cells
    ):
        return pl.Series(name, cells, pl.Object)
    return pl.Series(name, cells)
