"""Writing filled cells into a copy of the user's container."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from graphlearn.core import Array, listing
from graphlearn.records._cells import object_array
from graphlearn.records._containers import as_column, as_frame, as_grid, as_table, is_list_of_dicts

# For each column, the rows to fill and their values in the training type.
Fills = Mapping[Hashable, tuple[Array, Array]]


def with_fills(X: Any, fills: Fills) -> Any:
    """A copy of ``X`` of the same kind with the cells set. Absent columns are added at the end."""
    if (frame := as_frame(X)) is not None:
        return _fill_frame(X, frame, fills)
    if is_list_of_dicts(X):
        records = [dict(record) for record in X]
        for name, (rows, values) in fills.items():
            for row, cell in zip(rows, _cells(values), strict=True):
                records[row][name] = cell
        return records
    if isinstance(X, Mapping):
        n = len(as_table(X))
        filled = {name: _fill_column(X.get(name, [None] * n), *fills[name]) for name in fills}
        return {**X, **filled}
    if isinstance(X, np.ndarray) and X.dtype.names:
        structured = X.copy()
        for field in X.dtype.names:
            if field in fills:
                structured[field] = _fill_array(X[field], *fills[field])
        return structured
    grid = as_grid(X)
    columns = [
        _fill_array(grid[:, j], *fills[j]) if j in fills else grid[:, j]
        for j in range(grid.shape[1])
    ]
    masked = any(isinstance(column, np.ma.MaskedArray) for column in columns)
    grid = np.ma.column_stack(columns) if masked else np.column_stack(columns)
    return grid.tolist() if isinstance(X, list | tuple) else grid


def with_only(X: Any, names: Sequence[Hashable]) -> Any:
    """Records that have headers or keys, with just these columns in this order."""
    table = as_table(X)
    if len(table) and (absent := [name for name in names if name not in table.names]):
        raise ValueError(f"X lacks the column {listing(absent)}, which fit had. Add it.")
    if (frame := as_frame(X)) is not None:
        pandas = frame.implementation.is_pandas_like()
        return X[list(names)] if pandas else frame.select(*map(str, names)).to_native()
    if is_list_of_dicts(X):
        return [{name: record.get(name) for name in names} for record in X]
    return {name: X[name] for name in names} if isinstance(X, Mapping) else X[list(names)]


def _cells(values: Array) -> list[Any]:
    return list(values) if values.ndim > 1 else values.tolist()


def _fill_frame(X: Any, frame: nw.DataFrame[Any], fills: Fills) -> Any:
    if frame.implementation.is_pandas_like():
        copy = X.copy()
        for name, fill in fills.items():
            if name not in copy.columns:
                copy[name] = None
                copy[name] = _fill_pandas(copy[name], *fill).infer_objects().array
            else:
                copy[name] = _fill_pandas(copy[name], *fill).array
        return copy
    for name, fill in fills.items():
        known = name in frame.columns
        old = frame.get_column(str(name)).to_native() if known else None
        if frame.implementation.is_polars():
            new = _fill_polars(old, len(frame), *fill)
        else:
            new = _fill_arrow(old, len(frame), *fill)
        frame = frame.with_columns(nw.from_native(new, series_only=True).alias(str(name)))
    return frame.to_native()


def _fill_column(cells: Any, rows: Array, values: Array) -> Any:
    if isinstance(cells, np.ndarray):
        return _fill_array(cells, rows, values)
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return _fill_array(object_array(cells), rows, values).tolist() if len(rows) else cells
    if series.implementation.is_pandas_like():
        return _fill_pandas(cells, rows, values)
    fill = _fill_polars if series.implementation.is_polars() else _fill_arrow
    return fill(cells, len(cells), rows, values)


def _fill_array(array: Array, rows: Array, values: Array) -> Array:
    numeric = array.dtype.kind in "fiub" and values.dtype.kind in "fiub"
    same = values.ndim == array.ndim and (numeric or array.dtype.kind == values.dtype.kind != "O")
    if same or (array.ndim > 1 and array.dtype != object):
        filled = array.copy()
        cells = values if same or not len(rows) else np.stack(list(values))
        if len(rows):
            filled[rows] = np.round(cells) if array.dtype.kind in "iu" else cells
        return filled
    filled = array.astype(object)
    filled[rows] = values if array.ndim > 1 else object_array(_cells(values))
    return filled


def _fill_pandas(series: Any, rows: Array, values: Array) -> Any:
    import pandas as pd

    if not len(rows):
        return series
    if series.dtype.kind == "f" and values.dtype.kind in "bMm" and _is_blank(series):
        return _fill_pandas(series.astype(object), rows, values).infer_objects()
    if isinstance(series.dtype, np.dtype):
        filled = _fill_array(series.to_numpy(), rows, values)
        return pd.Series(filled, index=series.index, name=series.name, dtype=filled.dtype)
    cells: Any = object_array(_cells(values))
    series = series.copy()
    if isinstance(series.dtype, pd.CategoricalDtype):
        new = [cell for cell in dict.fromkeys(cells) if cell not in series.cat.categories]
        series = series.cat.add_categories(new) if new else series
    elif isinstance(series.dtype, pd.DatetimeTZDtype):
        cells = pd.DatetimeIndex(values, tz="UTC").tz_convert(series.dtype.tz)
        cells = cells.floor(series.dtype.unit).as_unit(series.dtype.unit)
    elif pd.api.types.is_integer_dtype(series.dtype) and values.dtype.kind == "f":
        cells = np.round(values)
    try:
        series.iloc[rows] = pd.array(cells, dtype=series.dtype)
    except (TypeError, ValueError):  # An empty column may have any dtype.
        return _fill_pandas(series.astype(object), rows, values)
    return series


def _is_blank(series: Any) -> bool:
    """Whether a column holds nothing, so that its dtype need not be that of its class."""
    return not as_column(series, "").observed.any()


def _order(n: int, rows: Array) -> Array:
    """Where each row is, once the new cells are appended to the old."""
    order = np.arange(n)
    order[rows] = n + np.arange(len(rows))
    return order


def _fill_polars(old: Any, n: int, rows: Array, values: Array) -> Any:
    import polars as pl

    if old is not None and not len(rows):
        return old
    cells = _cells(values)
    plain = all(isinstance(cell, str | int | float | list | datetime.time) for cell in cells)
    if (old is not None and old.dtype == pl.Object) or (values.dtype == object and not plain):
        kept = object_array([None] * n if old is None else old.to_list())
        return pl.Series(_fill_array(kept, rows, values).tolist(), dtype=pl.Object)
    new = pl.Series(cells, strict=False) if values.dtype == object else pl.Series(values)
    if old is None or old.dtype == pl.Null:
        old = new.clear(n)
    elif _is_blank(old) and old.dtype.is_numeric() != new.dtype.is_numeric():
        old = new.clear(n).alias(old.name)
    elif isinstance(old.dtype, pl.Enum):
        old = old.cast(pl.Enum(list(dict.fromkeys([*old.dtype.categories, *cells]))))
    elif old.dtype.is_integer() and new.dtype.is_float():
        new = new.round()
    return pl.concat([old, new.cast(old.dtype)]).gather(_order(n, rows))


def _fill_arrow(old: Any, n: int, rows: Array, values: Array) -> Any:
    import pyarrow as pa

    if old is not None and not len(rows):
        return old
    new = (
        pa.array(_cells(values)) if values.dtype == object or values.ndim > 1 else pa.array(values)
    )
    if old is not None and pa.types.is_dictionary(old.type):
        return _recoded(_fill_arrow(old.cast(old.type.value_type), n, rows, values), old)
    blank = old is not None and pa.types.is_floating(old.type) and _is_blank(old)
    if old is None or pa.types.is_null(old.type) or (blank and values.dtype.kind not in "fi"):
        old = pa.chunked_array([pa.nulls(n, new.type)])
    elif pa.types.is_integer(old.type) and values.dtype.kind == "f":
        new = pa.array(np.round(values))
    both = pa.chunked_array([*old.chunks, new.cast(old.type, safe=False)])
    return both.take(_order(n, rows))


def _recoded(filled: Any, old: Any) -> Any:
    """Arrow cells as a dictionary that keeps the levels of ``old``, and their order."""
    import pyarrow as pa
    import pyarrow.compute as pc

    known = old.combine_chunks().dictionary
    levels = pa.chunked_array([known, *filled.chunks]).drop_null().unique()
    codes = pc.index_in(filled, levels).combine_chunks()
    codes = codes.cast(old.type.index_type) if len(levels) <= len(known) else codes
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(codes, levels, ordered=old.type.ordered)]
    )
