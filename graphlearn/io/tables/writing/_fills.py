"""New values for some of a column's cells, and how they go among the others."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, AnyStr, TypeAlias

import numpy as np
import polars as pl

from graphlearn.core import Array
from graphlearn.io.tables._open import Batch
from graphlearn.io.tables.cells._text import spell_cell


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
    old = unnamed(column).cast(new.dtype if column.dtype == pl.Null else column.dtype)
    return pl.concat([old, unnamed(new)]).gather(order)


def spliced(text: AnyStr, edits: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    """The text, with something new in place of each stretch from a start to an end."""
    pieces: list[AnyStr] = []
    done = 0
    for start, end, new in sorted(edits, key=itemgetter(0, 1)):
        pieces.extend((text[done:start], new))
        done = end
    pieces.append(text[done:])
    return text[:0].join(pieces)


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


def cell_values(fills: Fills, observed: Sequence[Any]) -> list[Any]:
    """Fills for a sheet: text among text, and else of the type of the ``observed`` cells."""
    texts = sum(isinstance(cell, str) for cell in observed)
    if texts > len(observed) / 2 or fills.values.dtype.is_nested():
        return fills.text.to_list()
    if fills.values.dtype not in (pl.String, pl.Object):
        return fills.values.to_list()
    # A label that the sheet stores as a number was read as that number's text.
    spelled = {spell_cell(cell): cell for cell in observed}
    return [spelled.get(text, text) for text in fills.text]


def in_stored_type(name: str, dtype: pl.DataType, fills: Fills) -> pl.Series:
    """Fills in the type of their column."""
    new = fills.values
    if dtype == pl.String:
        new = fills.text
    elif isinstance(dtype, pl.Struct):
        new = fills.text.str.json_decode(dtype)
    elif new.dtype.is_float() and (dtype.is_integer() or dtype.is_decimal()):
        new = new.round(getattr(dtype, "scale", 0))
    elif new.dtype == pl.String and dtype == pl.Boolean:
        new = new == "true"
    if dtype != pl.Null and (new := new.cast(dtype, strict=False)).has_nulls():
        raise cannot_hold(name, dtype, fills.text.filter(new.is_null())[0])
    return new


def cannot_hold(name: str, stored: object, fill: str) -> ValueError:
    return ValueError(
        f"column {name!r} is stored as {stored}, which cannot hold the fill {fill!r}. Leave it "
        f"alone with --ignore {shlex.quote(name)}, or write a .csv file."
    )
