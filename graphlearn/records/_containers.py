"""The containers that records come in, each to a `Table`."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from graphlearn.core import Array, listing
from graphlearn.records._column import Column
from graphlearn.records._grid import Grid
from graphlearn.records._table import Table
from graphlearn.records._typing import typed_column
from graphlearn.records.cells._objects import object_array
from graphlearn.records.cells._units import UNITS, FileUnits

_CONTAINERS = "a data frame, an Arrow table, a dict of columns, a list of dicts or a 2-D array"
# With so few rows, making a series of each column costs pandas more than copying all their cells.
_FEW_ROWS = 64


def as_table(X: Any, y: Any = None, sample_weight: Any = None, *, first_row: int = 0) -> Table:
    """Records in any container, with their targets and weights if they have them."""
    table = X if isinstance(X, Table) else _open(X, first_row)
    if y is not None:
        if (count := _length("y", y)) != len(table):
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {len(table)} and {count}."
            )
        table = replace(table, y=as_column(y, "y", first_row=first_row))
    if sample_weight is not None:
        table = replace(table, weight=_weights(sample_weight, len(table)))
    return table


def check_width(found: int, expected: int, owner: str) -> None:
    """Refuse records that are read by position, unless they have as many columns as in training."""
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {owner} is expecting {expected} features as input. "
            + (
                "Put NaN in the columns that are missing."
                if found < expected
                else "Leave out the columns that fit did not have."
            )
        )


def as_column(data: Any, name: Hashable, *, first_row: int = 0) -> Column:
    """A sequence, array or series as a column."""
    return typed_column(name, data, range(first_row, first_row + _length(name, data)))


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """``X`` through narwhals if it is a frame in memory."""
    if callable(getattr(type(X), "collect", None)):
        raise TypeError("X is a lazy frame. Pass X.collect().")
    headers = getattr(X, "column_names", None) or getattr(X, "columns", None)
    if headers is None:
        return None
    if twice := [name for name, count in Counter(headers).items() if count > 1]:
        raise ValueError(f"X has duplicate headers: {listing(twice)}. Give each its own name.")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def is_list_of_dicts(X: Any) -> bool:
    flat = isinstance(X, Sequence) or (isinstance(X, np.ndarray) and X.ndim == 1)
    return flat and (len(X) == 0 or isinstance(X[0], Mapping))


def as_grid(X: Any) -> Array:
    """An array, or a list of rows, as a 2-D array that keeps each cell's type."""
    if scipy.sparse.issparse(X):
        raise TypeError(
            "X is a sparse matrix, in which a gap and a zero look alike. Pass X.toarray()."
        )
    if isinstance(X, list | tuple) and all(isinstance(r, list | tuple | np.ndarray) for r in X):
        for index, row in enumerate(X):
            if len(row) != len(X[0]):
                raise ValueError(f"row {index} of X has {len(row)} cells; row 0 has {len(X[0])}.")
        return object_array(cell for row in X for cell in row).reshape(len(X), len(X[0]))
    if not isinstance(X, list | tuple) and not hasattr(X, "__array__"):
        raise TypeError(f"X must be {_CONTAINERS}; got {type(X).__name__}.")
    grid = object_array(X) if isinstance(X, list | tuple) else X
    grid = grid if isinstance(grid, np.ma.MaskedArray) else np.asarray(grid)
    if grid.ndim != 2:
        raise ValueError(
            f"X must be {_CONTAINERS}; got {grid.ndim} dimension(s). Reshape your data, "
            "with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one record."
        )
    return grid


def _open(X: Any, first_row: int) -> Table:
    def table(names: Any, n: int, cells: Callable[[Any], Any], naming: Any = "header") -> Table:
        rows = range(first_row, first_row + n)
        return Table(tuple(names), rows, lambda name: typed_column(name, cells(name), rows), naming)

    if (frame := as_frame(X)) is not None:
        pandas = frame.implementation.is_pandas_like()
        plain = table(
            frame.columns, len(frame), _from_pandas(frame) if pandas else frame.get_column
        )
        units = getattr(X, "attrs", {}).get(UNITS)
        return _with_units(plain, units) if isinstance(units, FileUnits) else plain
    if isinstance(X, Mapping) and not scipy.sparse.issparse(X):
        lengths = {name: _length(name, cells) for name, cells in X.items()}
        n = next(iter(lengths.values()), 0)
        for name, length in lengths.items():
            if length != n:
                raise ValueError(
                    f"column {name!r} has {length} cells, but column {next(iter(X))!r} has {n}. "
                    "Give every column a cell for each record, None where it is missing."
                )
        return table(X, n, X.__getitem__)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return table(X.dtype.names, len(X), X.__getitem__)
    if is_list_of_dicts(X):
        for index, record in enumerate(X):
            if not isinstance(record, Mapping):
                raise TypeError(f"row {index} of X is a {type(record).__name__}, not a dict.")
        keys = dict.fromkeys(key for record in X for key in record)
        return table(keys, len(X), lambda name: [record.get(name) for record in X], "keys")
    grid = as_grid(X)
    if type(grid) is np.ndarray and grid.dtype.kind == "f" and grid.flags.c_contiguous:
        rows = range(first_row, first_row + len(grid))
        return Table(tuple(range(grid.shape[1])), rows, Grid(grid, rows), "position")
    return table(range(grid.shape[1]), len(grid), lambda index: grid[:, index], "position")


def _with_units(table: Table, units: FileUnits) -> Table:
    def load(name: Hashable) -> Column:
        column = table.load(name)
        is_measured = name in units and column.dtype in ("int", "float")
        return replace(column, unit=units.of(name, column.objects())) if is_measured else column

    return replace(table, load=load)


def _from_pandas(frame: nw.DataFrame[Any]) -> Callable[[Any], Any]:
    """From a header to its cells."""
    X, place = frame.to_native(), {name: index for index, name in enumerate(frame.columns)}
    if len(X) <= _FEW_ROWS:
        dtypes = X.dtypes.tolist()
        if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
            cells = X.to_numpy(dtype=object)
            return lambda name: cells[:, place[name]].astype(dtypes[place[name]])
    # Other headers than strings could be taken for a mask, or for a level of a MultiIndex.
    return lambda name: X[name] if isinstance(name, str) else X.iloc[:, place[name]]


def _length(name: Hashable, cells: Any) -> int:
    if isinstance(cells, Column):
        return len(cells)
    if getattr(cells, "shape", None):
        return int(cells.shape[0])
    if not isinstance(cells, str | bytes | Mapping | set | frozenset):
        if hasattr(cells, "__len__") and hasattr(cells, "__getitem__"):
            return len(cells)
        if hasattr(cells, "__array__") and np.asarray(cells).ndim:
            return len(np.asarray(cells))
    raise TypeError(
        f"{name!r} must be a list, array or series with a cell for each record; got "
        f"{type(cells).__name__}. Pass a single record as a list of one dict."
    )


def _weights(sample_weight: Any, n: int) -> Array:
    weight = np.asarray(sample_weight, dtype=float)
    if weight.ndim == 0:
        weight = np.full(n, weight)
    if weight.shape != (n,):
        raise ValueError(f"sample_weight must have shape ({n},); got {weight.shape}.")
    if (faulty := ~np.isfinite(weight) | (weight < 0)).any():
        row = int(np.argmax(faulty))
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row} has {weight[row]}."
        )
    return weight
