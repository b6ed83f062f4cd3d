"""Cells, arrays and series to a typed `Column`."""

import datetime
import decimal
import numbers
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from graphlearn.core import Array, Remedy
from graphlearn.records._column import Column
from graphlearn.records.cells._objects import is_missing, object_array
from graphlearn.records.cells._times import to_days

# Past this, two whole numbers can share a float; such a column keeps them as they are.
_EXACT_INTEGERS = 2**53
# A polars Enum of more levels is a list of codes, declared for speed and not for its order.
_ORDERED_ENUM = 12
# pandas' types of labels. narwhals takes longer to tell them than a few rows take to read.
_PANDAS_LABELS = {"category": "category", "str": "text", "string": "text"}


def typed_column(name: Hashable, data: Any, rows: range) -> Column:
    """Type a sequence of cells, an array or a series, and refuse infinities."""
    if isinstance(data, Column):
        return replace(data, name=name, rows=rows)
    series, data = data, data.to_native() if isinstance(data, nw.Series) else data
    dtype = getattr(data, "dtype", None)
    if isinstance(dtype, np.dtype) and hasattr(data, "to_numpy"):
        data = data.to_numpy()
    if isinstance(data, np.ndarray):
        return checked_finite(_from_array(name, data, rows))
    if isinstance(data, list | tuple | range):
        return checked_finite(_from_cells(name, data, rows))
    order = _declared_order(data)
    label = hasattr(data, "iloc") and _PANDAS_LABELS.get(getattr(dtype, "name", ""))
    series = None if label else nw.from_native(series, series_only=True, pass_through=True)
    if label:
        column = _from_levels(name, label, *_factorize_pandas(data), rows)
    elif isinstance(series, nw.Series):
        column = _from_series(name, series, rows)
    elif order is not None:
        values, codes = _coded(data.tolist())
        column = Column(name, "category", object_array(values), codes, rows)
    elif scipy.sparse.issparse(data):
        column = _from_array(name, data.toarray(), rows)
    else:
        column = _from_array(name, np.asanyarray(data), rows)
    return replace(column, order=order) if column.dtype == "category" else checked_finite(column)


def _declared_order(data: Any) -> Array | None:
    """The levels of an ordered pandas categorical, a polars Enum or an ordered Arrow dictionary."""
    dtype = data.dtype if hasattr(data, "dtype") else getattr(data, "type", None)
    if type(dtype).__name__ == "Enum":
        levels = data.dtype.categories
        return object_array(levels) if len(levels) <= _ORDERED_ENUM else None
    if not getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False):
        return None
    if hasattr(dtype, "categories"):
        return object_array(data.dtype.categories.tolist())
    import pyarrow as pa

    whole = data if isinstance(data, pa.Array | pa.ChunkedArray) else pa.array(data)
    whole = whole.combine_chunks() if isinstance(whole, pa.ChunkedArray) else whole
    return object_array(whole.dictionary.drop_null().to_pylist())


def checked_finite(column: Column) -> Column:
    """The column itself, unless it holds an infinity."""
    if column.codes is None and (infinite := np.isinf(column.values)).any():
        faulty = infinite.reshape(len(column), -1).sum(axis=1) > 0
        hide = Remedy("make them missing with NaN", column.way_to_hide(faulty).command)
        remedy = "Correct such cells, or " + hide + "."
        raise column.complaint(faulty, "must be finite (no inf)", remedy)
    return column


def _from_array(name: Hashable, array: Array, rows: range) -> Column:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: split column {name!r} into real columns.")
    if isinstance(array, np.ma.MaskedArray):
        if array.ndim == 1:
            shown = array.filled(0) if kind in "fiu" else array.data
            return _from_array(name, shown, rows).without(np.ma.getmaskarray(array))
        array = np.ma.filled(array.astype(float), np.nan)
    if array.ndim == 2 and kind in "fiub":
        return Column(name, "vector", np.asarray(array, dtype=float), None, rows)
    if array.ndim > 1:
        return _from_cells(name, array.tolist() if kind in "OU" else list(array), rows)
    if kind == "f":
        return Column(name, "float", np.asarray(array, dtype=float), None, rows)
    if kind in "iu" and np.abs(floats := array.astype(float)).max(initial=0) < _EXACT_INTEGERS:
        return Column(name, "int", floats, None, rows)
    if kind == "b":
        return Column(name, "bool", object_array([False, True]), array.astype(np.int64), rows)
    if kind in "mM":
        whole_days = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
        dtype = "duration" if kind == "m" else "date" if whole_days else "datetime"
        return Column(name, dtype, to_days(array), None, rows)
    return _from_cells(name, array.tolist(), rows)


def _from_series(name: Hashable, series: nw.Series[Any], rows: range) -> Column:
    dtype, native = series.dtype, series.to_native()
    if dtype.is_numeric():
        # Arrow refuses to make a float of an integer that it would round.
        ends = (series.min(), series.max()) if dtype.is_integer() else ()
        if all(is_missing(end) or abs(int(end)) < _EXACT_INTEGERS for end in ends):
            floats = np.asarray(series.cast(nw.Float64).to_numpy(), dtype=float)
            return Column(name, "int" if dtype.is_integer() else "float", floats, None, rows)
    elif dtype in (nw.String, nw.Categorical, nw.Enum):
        label = "text" if dtype == nw.String else "category"
        return _from_levels(name, label, *_factorize(series), rows)
    elif isinstance(dtype, nw.Datetime):
        if dtype.time_zone is not None:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _from_array(name, series.to_numpy(), rows)
    elif isinstance(dtype, nw.Array) and series.implementation.is_polars():
        return _from_array(name, native.to_numpy(), rows)
    return _from_cells(name, series.to_list(), rows)


def _from_levels(
    name: Hashable, label: str, values: list[Any], codes: Array, rows: range
) -> Column:
    """A coded column of text or categories, unless its levels are of a type such as dates."""
    if label == "category" and set(map(type, values)) != {str}:
        distinct = _from_cells(name, values, range(len(values)))
        if distinct.codes is None and distinct.dtype not in ("int", "float"):
            return _from_cells(name, object_array([*values, None])[codes].tolist(), rows)
    return Column(name, label, object_array(values), codes, rows)


def _factorize_pandas(series: Any) -> tuple[list[Any], Array]:
    codes, values = series.array.factorize()
    return values.tolist(), codes.astype(np.int64)


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], Array]:
    """Distinct values and codes from the frame's own library; narwhals has no such call."""
    if series.implementation.is_pandas_like():
        return _factorize_pandas(series.to_native())
    import polars as pl

    native = series.to_polars()
    if native.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return _coded(native.to_list())
    text = native.cast(pl.String)
    values = text.drop_nulls().unique(maintain_order=True)
    codes = text.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(-1)
    return values.to_list(), codes.to_numpy()


def _coded(cells: Sequence[Any]) -> tuple[list[Any], Array]:
    """Distinct values and codes. Cells that cannot be hashed merge only with themselves."""
    try:
        keys, values = cells, list(dict.fromkeys(cells))
        found = values
    except TypeError:
        keys = [cell if isinstance(cell, str) else id(cell) for cell in cells]
        by_key = dict(zip(keys, cells, strict=True))
        found, values = list(by_key), list(by_key.values())
    if set(map(type, values)) == {str}:
        # No string is a gap, and a stream codes its whole reservoir for each batch.
        place = dict(zip(values, range(len(values)), strict=True))
        return values, np.fromiter(map(place.__getitem__, keys), dtype=np.int64, count=len(cells))
    present = np.array([not is_missing(value) for value in values], dtype=bool)
    position = dict(zip(found, np.where(present, np.cumsum(present) - 1, -1).tolist(), strict=True))
    codes = np.fromiter(map(position.__getitem__, keys), dtype=np.int64, count=len(cells))
    kept = [value for value, keep in zip(values, present, strict=True) if keep]
    return [v.item() if isinstance(v, np.number | np.bool_ | np.str_) else v for v in kept], codes


def _from_cells(name: Hashable, cells: Sequence[Any], rows: range) -> Column:
    if len(cells) and set(map(type, cells)) <= {float, np.float64, type(None)}:
        return Column(name, "float", np.array(cells, dtype=float), None, rows)
    values, codes = _coded(cells)
    types = set(map(type, values))
    if not types:
        return Column.empty(name, rows)

    def all_are(*accepted: type) -> bool:
        return all(issubclass(found, accepted) for found in types)

    def spread(dtype: str, numeric: Array) -> Column:
        return Column(name, dtype, np.append(numeric, np.nan)[codes], None, rows)

    coded = Column(name, "object", object_array(values), codes, rows)
    if all_are(str):
        return replace(coded, dtype="text")
    if all_are(bool):
        return replace(coded, dtype="bool")
    if all_are(datetime.timedelta, np.timedelta64):
        return spread("duration", to_days(np.array(values, dtype="timedelta64[us]")))
    if all_are(datetime.date, np.datetime64):
        times = np.array([_naive(value) for value in values], dtype="datetime64[us]")
        return spread("date" if types == {datetime.date} else "datetime", to_days(times))
    if all_are(numbers.Integral):
        if max(map(abs, values)) >= _EXACT_INTEGERS:
            return replace(coded, dtype="long")
        return spread("int", np.array(values, dtype=float))
    if all_are(numbers.Real, decimal.Decimal):
        return spread("float", np.array(values, dtype=float))
    return coded


def _naive(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def _shared_order(parts: Sequence[Column]) -> Array | None:
    """The longest of some columns' orders, if it agrees with all the others."""
    orders = [part.order for part in parts if part.order is not None]
    longest = max(orders, key=len, default=None)
    for order in orders:
        rest = iter(() if longest is None else longest)
        if not all(level in rest for level in order):
            return None
    return longest


def concat_columns(parts: Sequence[Column]) -> Column:
    """Stack pieces of a column, which may have been typed apart."""
    name = parts[0].name
    rows = np.concatenate([np.asarray(part.rows, dtype=np.int64) for part in parts])
    held = [part for part in parts if part.observed.any()] or list(parts[:1])
    dtypes = {part.dtype for part in held}
    dtype = "float" if dtypes == {"int", "float"} else held[0].dtype
    shapes = {part.values.shape[1:] for part in held}
    alike = len(dtypes) == 1 or dtypes == {"int", "float"}
    if alike and len(shapes) == 1 and all(part.codes is None for part in held):
        (tail,) = shapes
        values = [p.values if p in held else np.full((len(p), *tail), np.nan) for p in parts]
        return Column(name, dtype, np.concatenate(values), None, rows, unit=held[0].unit)
    cells = np.concatenate([part.cells() for part in parts]).tolist()
    if "category" in dtypes:
        levels, codes = _coded(cells)
        return Column(name, "category", object_array(levels), codes, rows, _shared_order(parts))
    return replace(_from_cells(name, cells, range(len(cells))), rows=rows)
