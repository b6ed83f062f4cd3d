"""Parquet, a batch of rows at a time. Columns keep the types that they were stored with."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import is_packed, whole
from graphlearn.io.tables._options import Options
from graphlearn.io.tables._source import Cells, Declared, Source, numbered
from graphlearn.io.tables.cells._dates import TIME
from graphlearn.io.tables.formats._clocks import DAY, Clock

_BATCH_CELLS = 4_000_000
_EPOCH = datetime(1970, 1, 1)
# A period of pandas is stored as a count, and read as its start.
_PERIODS = {
    **{freq: Clock(pl.Date, start=_EPOCH, per_year=1) for freq in ("Y-DEC", "A-DEC")},
    "Q-DEC": Clock(pl.Date, start=_EPOCH, per_year=4),
    "M": Clock(pl.Date, start=_EPOCH, per_year=12),
    "W-SUN": Clock(pl.Date, 7 * DAY, datetime(1969, 12, 22)),
    "D": Clock(pl.Date, DAY, _EPOCH),
    **{freq: Clock(TIME, DAY // n, _EPOCH) for freq, n in (("h", 24), ("min", 1440), ("s", 86400))},
}


@contextmanager
def parquet_file(path: Path) -> Iterator[Any]:
    """The file, open in pyarrow, which unlike polars keeps the order of a category."""
    import pyarrow.parquet as pq
    from pyarrow import ArrowException

    try:
        with io.BytesIO(whole(path)) if is_packed(path) else path.open("rb") as file:
            try:
                opened = pq.ParquetFile(file)
            except NotImplementedError:  # Arrow has no integers of 128 bits, but such decimals.
                file.seek(0)
                wide = pl.col(pl.Int128, pl.UInt128).cast(pl.Decimal(38, 0))
                pl.scan_parquet(file).with_columns(wide).sink_parquet(copy := io.BytesIO())
                opened = pq.ParquetFile(copy)
            yield opened
    except (ArrowException, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"it is not a readable Parquet file ({reason}).") from error


def _depth(dtype: Any) -> int:
    return max((1 + _depth(dtype.field(at).type) for at in range(dtype.num_fields)), default=0)


def stored_batches(file: Any) -> Iterator[Any]:
    """At least one batch, and the same ones each time."""
    import pyarrow as pa

    if not file.metadata.num_rows:
        yield pa.RecordBatch.from_pylist([], file.schema_arrow)
    yield from file.iter_batches(max(1000, _BATCH_CELLS // max(len(file.schema_arrow), 16)))


def period_of(field: Any) -> Clock | None:
    # The type is an extension only once pandas has been used.
    about = (field.metadata or {}).get(b"ARROW:extension:metadata", b"")
    stored = json.loads(about)["freq"] if about.startswith(b'{"freq"') else ""
    return _PERIODS.get(getattr(field.type, "freq", stored))


def series_of(field: Any, column: Any) -> pl.Series:
    import pyarrow as pa

    column = getattr(column, "storage", column)
    if ":" in (getattr(column.type, "tz", None) or ""):  # Polars knows no zone such as +05:30.
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    return clock.times(pl.Series(column)) if (clock := period_of(field)) else pl.Series(column)


def open_parquet(path: Path, options: Options) -> Source:
    with parquet_file(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        _limits.check_columns(len(schema))
        # Parquet stores a constant column in next to nothing, so a cell counts as one byte.
        _limits.check_unpacked(n_rows * len(schema), path.stat().st_size)
        if deep := [field.name for field in schema if _depth(field.type) > _limits.MAX_NESTING]:
            raise ValueError(f"column {deep[0]!r} nests past the limit of {_limits.MAX_NESTING}.")
        ordered = [field.name for field in schema if getattr(field.type, "ordered", False)]
        stored = file.read(ordered).combine_chunks() if n_rows else schema.empty_table()
        enums = {n: pl.Enum(stored[n].chunk(0).dictionary.to_pylist()) for n in ordered}
    # pandas and Dask store an unnamed index as a column, and a named range as a start and a step.
    fields = [f for f in schema if not f.name.startswith(("__index_level_", "__null_dask_"))]
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    named = [i for i in indexes if isinstance(i, dict) and i["name"] not in (None, *schema.names)]
    ranges = {str(i["name"]): range(i["start"], i["stop"], i["step"]) for i in named}
    ranges = {name: values for name, values in ranges.items() if len(values) == n_rows}

    def batches() -> Iterator[Cells]:
        with parquet_file(path) as file:
            done = 0
            for batch in stored_batches(file):
                columns = {field.name: series_of(field, batch[field.name]) for field in fields}
                columns |= {
                    n: columns[n].cast(pl.String).cast(enums[n]) for n in enums if n in columns
                }
                for name, values in ranges.items():
                    columns[name] = pl.Series(values[done : done + len(batch)], dtype=pl.Int64)
                yield numbered(pl.DataFrame(columns), done + 1).without(options.skip_rows)
                done += len(batch)

    names = [*(field.name for field in fields), *ranges]
    return Source(str(path), dict.fromkeys(names, Declared(text=True)), batches)
