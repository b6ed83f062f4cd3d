"""Parquet, a batch of rows at a time. Columns keep the types that they were stored with."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import is_packed, whole
from graphlearn.io.tables._options import Options
from graphlearn.io.tables._source import Cells, Source, line_numbers

_BATCH_CELLS = 4_000_000


def _depth(dtype: object) -> int:
    if isinstance(dtype, pl.Struct):
        return 1 + max((_depth(field.dtype) for field in dtype.fields), default=0)
    return 1 + _depth(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else 0


def _plain(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Struct):
        text = column.struct.json_encode()
        return text.set(column.is_null(), None)
    return column.cast(pl.Float64) if column.dtype.is_decimal() else column


def _unreadable(error: BaseException) -> ValueError:
    reason = str(error).partition("\n")[0]
    return ValueError(f"it is not a readable Parquet file ({reason}).")


def open_parquet(path: Path, options: Options) -> Source:
    try:
        scan = pl.scan_parquet(whole(path) if is_packed(path) else path.resolve(), glob=False)
        schema = scan.collect_schema()
        n_rows = scan.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _unreadable(error) from error
    _limits.check_columns(len(schema))
    # Parquet stores a constant column in next to nothing, so a cell counts as one byte.
    _limits.check_unpacked(n_rows * len(schema), path.stat().st_size)
    for name, dtype in schema.items():
        if _depth(dtype) > _limits.MAX_NESTING:
            raise ValueError(f"column {name!r} nests deeper than the limit, {_limits.MAX_NESTING}.")
    # pandas stores an unnamed index as a column.
    names = [name for name in schema if not name.startswith("__index_level_")]
    size = max(1000, _BATCH_CELLS // max(len(names), 16))

    def batches() -> Iterator[Cells]:
        for start in range(0, max(n_rows, 1), size):
            try:
                frame = scan.slice(start, size).collect()
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise _unreadable(error) from error
            frame = pl.DataFrame([_plain(frame[name]) for name in names])
            yield Cells(frame, line_numbers(start + 1, frame.height), "row {}")

    text = [name for name in names if schema[name] == pl.String]
    return Source(str(path), names, batches, text=text)
