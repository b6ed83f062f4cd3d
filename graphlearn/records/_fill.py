"""Writing filled cells into a copy of the user's container."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from graphlearn.core import Array, listing
from graphlearn.records._containers import as_column, as_frame, as_grid, as_table, is_list_of_dicts
from graphlearn.records._table import Table
from graphlearn.records.cells._objects import object_array
from graphlearn.records.cells._written import quantities_of, written_like

# For each column, the rows to fill and their values in the training type.
Fills = Mapping[Hashable, tuple[Array, Array]]


def with_fills(X: Any, fills: Fills) -> Any:
    """A copy of ``X`` of the same kind with the cells set. Absent columns are added at the end.

    A column keeps its type unless that is too narrow for a fill.
    """
    table = as_table(X)
    fills = {name: (rows, _like(table, name, values)) for name, (rows, values) in fills.items()}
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
        return _fill_structured(X, X.dtype.names, fills)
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
        if pandas:
            return X[list(names)]
        # By position, since polars takes a name such as ^y$ for a pattern.
        return frame.select(nw.nth(*(frame.columns.index(str(name)) for name in names))).to_native()
    if is_list_of_dicts(X):
        return [{name: record.get(name) for name in names} for record in X]
    return {name: X[name] for name in names} if isinstance(X, Mapping) else X[list(names)]


def _like(table: Table, name: Hashable, values: Array) -> Array:
    """Fills as text in a column of text, and as numbers in one of numbers."""
    if not len(values) or values.ndim > 1:
        return values
    if values.dtype.kind in "fiubM" and table[name].dtype == "text":
        return written_like(values, table[name].values)
    if isinstance(values[0], str) and table[name].is_numbers and table[name].observed.any():
        return values if (read := quantities_of(values)) is None else read[1]
    return values


def _cells(values: Array) -> list[Any]:
    return list(values) if values.ndim > 1 else values.tolist()


def _overflows(values: Array, dtype: Any) -> bool:
    """Whether any fill lies beyond the range of a type, as 150 does for int8."""
    kind = getattr(dtype, "kind", "")
    if kind not in ("i", "u", "f") or values.dtype.kind not in "iuf" or not values.size:
        return False
    ends = np.finfo(dtype) if kind == "f" else np.iinfo(dtype)
    numbers = values.astype(float) if kind == "f" else np.round(values)
    return bool(((numbers < float(ends.min)) | (numbers > float(ends.max))).any())


def _wider(dtype: Any, values: Array) -> Any:
    """A NumPy type itself, or if some fills overflow it, the widest of its kind."""
    if not _overflows(values, dtype):
        return dtype
    whole = np.can_cast(dtype, np.int64) and not _overflows(values, np.dtype(np.int64))
    return np.dtype(np.int64 if whole else np.float64)


def _fill_structured(X: Array, names: Sequence[str], fills: Fills) -> Array:
    filled = {name: _fill_array(X[name], *fills[name]) for name in names if name in fills}
    types = {name: X.dtype[name].base for name in names}
    for name in filled:
        values = fills[name][1]
        if types[name].kind == "U" and len(values):
            types[name] = np.promote_types(types[name], values.astype(str).dtype)
        types[name] = _wider(types[name], values)
    structured = X.astype([(name, types[name], X.dtype[name].shape) for name in names])
    for name, cells in filled.items():
        structured[name] = cells
    return structured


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
    if frame.implementation.is_polars():
        import polars as pl

        # Not through expressions, in which a name such as ^y$ is a pattern.
        columns = frame.to_native().to_dict()
        for name, fill in fills.items():
            columns[str(name)] = _fill_polars(columns.get(name), len(frame), *fill)
        return pl.DataFrame(columns)
    for name, fill in fills.items():
        old = frame.get_column(str(name)).to_native() if name in frame.columns else None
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
        cells = values if same or not len(rows) else np.stack(list(values))
        filled = array.astype(_wider(array.dtype, cells))
        if len(rows):
            filled[rows] = np.round(cells) if filled.dtype.kind in "iu" else cells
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
    stored = getattr(series.dtype, "numpy_dtype", None)
    if _overflows(values, stored):
        wide, arrow = _wider(stored, values).name, isinstance(series.dtype, pd.ArrowDtype)
        series = series.astype(f"{wide}[pyarrow]" if arrow else wide.title())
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
    if old is not None and old.name:
        # Some of a series' methods take a name such as ^y$ for a pattern.
        return _fill_polars(old.alias(""), n, rows, values).alias(old.name)
    cells = _cells(values)
    plain = all(isinstance(cell, str | int | float | list | datetime.time) for cell in cells)
    if (old is not None and old.dtype == pl.Object) or (values.dtype == object and not plain):
        kept = object_array([None] * n if old is None else old.to_list())
        return pl.Series(_fill_array(kept, rows, values).tolist(), dtype=pl.Object)
    new = pl.Series(cells, strict=False) if values.dtype == object else pl.Series(values)
    unlike = old is not None and old.dtype.is_numeric() != new.dtype.is_numeric()
    if old is None or old.dtype == pl.Null or (unlike and _is_blank(old)):
        old = new.clear(n)
    elif isinstance(old.dtype, pl.Enum):
        old = old.cast(pl.Enum(list(dict.fromkeys([*old.dtype.categories, *cells]))))
    elif old.dtype.is_decimal() and new.cast(old.dtype, strict=False).has_nulls():
        old = old.cast(pl.Decimal(None, old.dtype.scale))
    elif old.dtype.is_numeric():
        if _overflows(values, stored := old.clear().to_numpy().dtype):
            old = old.cast(pl.Int64 if _wider(stored, values).kind == "i" else pl.Float64)
        new = new.round() if old.dtype.is_integer() and new.dtype.is_float() else new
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
    elif pa.types.is_integer(old.type) or pa.types.is_floating(old.type):
        old = old.cast(pa.from_numpy_dtype(_wider(np.dtype(old.type.to_pandas_dtype()), values)))
        if pa.types.is_integer(old.type) and values.dtype.kind == "f":
            new = pa.array(np.round(values))
    elif pa.types.is_decimal128(old.type) and np.abs(values).max() >= 10.0 ** (
        old.type.precision - old.type.scale
    ):
        old = old.cast(pa.decimal128(38, old.type.scale))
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
