"""Parquet, a batch of rows at a time. Columns keep the types that they were stored with."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"it is not a readable Parquet file ({reason}).") from error


def _has_offset(dtype: object) -> bool:
    return isinstance(dtype, pl.Datetime) and ":" in (dtype.time_zone or "")


def _in_known_zone(column: pl.Series) -> pl.Series:
    if not _has_offset(column.dtype):
        return column
    return column.alias("").dt.convert_time_zone("UTC").alias(column.name)


def _schema(scan: pl.LazyFrame) -> pl.Schema:
    """The stored types. Polars panics at a zone such as +05:30 unless a switch is set, which
    stays set for a file that needs it, since the file is read again for each pass."""
    switch = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
    needed = switch in os.environ
    os.environ.setdefault(switch, "1")
    try:
        schema = scan.collect_schema()
        needed |= any(map(_has_offset, schema.values()))
    finally:
        if not needed:
            os.environ.pop(switch, None)
    return schema


def _range_indexes(data: Path | bytes, n_rows: int) -> dict[str, range]:
    """Named indexes that pandas stored as a start and a step, and not as a column."""
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        about = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}"))
    named = [i for i in about.get("index_columns", []) if isinstance(i, dict) and i.get("name")]
    ranges = {str(i["name"]): range(i["start"], i["stop"], i["step"]) for i in named}
    return {name: values for name, values in ranges.items() if len(values) == n_rows}


def open_parquet(path: Path, options: Options) -> Source:
    data = whole(path) if is_packed(path) else path.resolve()
    with _refusing():
        scan = pl.scan_parquet(data, glob=False)
        schema = _schema(scan)
        n_rows = scan.select(pl.len()).collect().item()
        indexes = {k: v for k, v in _range_indexes(data, n_rows).items() if k not in schema}
    _limits.check_columns(len(schema))
    # Parquet stores a constant column in next to nothing, so a cell counts as one byte.
    _limits.check_unpacked(n_rows * len(schema), path.stat().st_size)
    for name, dtype in schema.items():
        if _depth(dtype) > _limits.MAX_NESTING:
            raise ValueError(f"column {name!r} nests deeper than the limit, {_limits.MAX_NESTING}.")
    # pandas and Dask store an unnamed index as a column.
    names = [name for name in schema if not name.startswith(("__index_level_", "__null_dask_"))]
    size = max(1000, _BATCH_CELLS // max(len(names), 16))

    def batches() -> Iterator[Cells]:
        for start in range(0, max(n_rows, 1), size):
            with _refusing():
                frame = scan.slice(start, size).collect()
            columns = [_in_known_zone(frame[name]) for name in names]
            columns += [pl.Series(k, v[start : start + size], pl.Int64) for k, v in indexes.items()]
            cells = Cells(pl.DataFrame(columns), line_numbers(start + 1, frame.height), "row {}")
            yield cells.without(options.skip_rows)

    text = [name for name in names if schema[name] == pl.String]
    return Source(str(path), [*names, *indexes], batches, text=text)
