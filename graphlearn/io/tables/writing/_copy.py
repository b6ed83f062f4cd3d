"""A table's own file again, with nothing changed but the cells that were filled."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from graphlearn.io._atomic import PathLike, check_output
from graphlearn.io.tables._bytes import extension
from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables._options import Options, match_names
from graphlearn.io.tables._source import Codebook, Dialect
from graphlearn.io.tables.formats._parquet import parquet_file, period_of, series_of, stored_batches
from graphlearn.io.tables.writing._copy_statistics import copy_statistics
from graphlearn.io.tables.writing._copy_text import copy_text
from graphlearn.io.tables.writing._copy_workbook import copy_workbook
from graphlearn.io.tables.writing._fills import FilledBatches, Fills, in_stored_type
from graphlearn.io.tables.writing._write import (
    PARQUET,
    check_table_output,
    output_file,
    stores_types,
)

_CODEBOOKS = (".sav", ".zsav", ".dta")
_TYPED = (".xlsx", ".xlsm", *_CODEBOOKS, *PARQUET)  # The formats that are copied, beside text.


def is_always_copied(output: PathLike | None) -> bool:
    """Whether an output is of SPSS or Stata, and so needs its input's codebook."""
    return extension(Path(output or "")) in _CODEBOOKS


def check_copy_output(
    files: Sequence[PathLike], options: Options, output: PathLike | None, inputs: Sequence[PathLike]
) -> None:
    """Refuse what can be refused before the file is read."""
    suffix, wanted = extension(Path(files[0])), extension(Path(output or ""))
    if flags := " and ".join(f"--{name}" for name in ("nest", "on") if getattr(options, name)):
        what, way = "--same-format writes", "leave --same-format out"
        if wanted in _CODEBOOKS:
            what, way = f"{output} can only be", "use -o NAME.csv"
        raise ValueError(
            f"{what} a copy of one file, and does not go with {flags}. Fill one file by itself, "
            f"without {flags}, or {way} to get a new table."
        )
    if wanted in _CODEBOOKS and (len(files) > 1 or wanted != suffix):
        raise ValueError(f"{output} can only be written from one {wanted} file. Use -o NAME.csv.")
    if len(files) > 1:
        raise ValueError("--same-format copies one file. Fill each alone, or leave the flag out.")
    if suffix in _TYPED and wanted != suffix:
        raise ValueError(f"--same-format writes a copy of {files[0]}. Use -o NAME{suffix}.")
    # Of the packed formats, only gzip is written.
    if output is not None and wanted == suffix not in (".zip", ".bz2", ".xz"):
        check_output(output, inputs)
    else:
        check_table_output(output, inputs)


def _filled_array(field: Any, old: Any, name: str, rows: pl.Series, fills: Fills) -> Any:
    import pyarrow as pa

    stored = getattr(old, "storage", old)
    values = in_stored_type(name, series_of(field, old[:0]).dtype, fills)
    if clock := period_of(field):
        values = clock.numbers(values).cast(pl.Int64)
    new = values.to_arrow()
    if pa.types.is_dictionary(stored.type):
        new = values.cast(pl.String).to_arrow().dictionary_encode()
    order = np.arange(len(old))
    order[rows.gather(fills.at)] = len(old) + np.arange(len(new))
    filled = pa.concat_arrays([stored, new.cast(stored.type)]).take(order)
    return filled if stored is old else old.type.wrap_array(filled)


def _copy_parquet(table: TableFile, batches: FilledBatches, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    with (
        parquet_file(Path(table.name)) as source,
        pq.ParquetWriter(file, schema := source.schema_arrow, compression="zstd") as writer,
    ):
        done, names = 0, match_names(table.columns, schema.names)
        for (batch, fills), stored in zip(batches, stored_batches(source), strict=True):
            for name in (name for name in fills if len(fills[name].at)):
                at, rows = schema.get_field_index(names[name]), batch.cells.lines - 1 - done
                new = _filled_array(schema[at], stored[at], name, rows, fills[name])
                stored = stored.set_column(at, schema[at], new)
            writer.write_batch(stored)
            done += len(stored)


class Copy:
    """Writes the file of ``table`` to ``output`` in its own format, or refuses at once."""

    def __init__(self, table: TableFile, output: PathLike | None) -> None:
        self.table, self.output, path = table, output, Path(table.name)
        text = isinstance(table.layout, Dialect)
        if text and stores_types(output):
            raise ValueError(
                f"--same-format writes text, as {table.name} is, and {output} is not. "
                "Use -o NAME.csv, or leave the flag out."
            )
        if not text and not (path.is_file() and extension(path) in _TYPED):
            way = "Save it as .xlsx first, or leave" if table.sheet else "Leave"
            raise ValueError(
                f"--same-format cannot write a file such as {table.name}: it copies one file of "
                f"delimited text, .xlsx, .xlsm, .sav, .dta or Parquet. {way} the flag out."
            )

    def locked(self, name: str, lines: pl.Series) -> pl.Series:
        """Which gaps of a column a formula fills, or lie under the first of some merged cells."""
        taken: list[int] = []
        if (sheet := self.table.sheet) is not None and len(lines):
            at = sheet.columns[self.table.columns.index(name)]
            for blocks, first_is_free in ((sheet.computed, False), (sheet.merged, True)):
                for top, left, bottom, _ in (b for b in blocks if b.left <= at <= b.right):
                    taken += range(top + (first_is_free and at == left), bottom + 1)
        return lines.is_in(taken)

    def write(
        self,
        batches: FilledBatches,
        inputs: Sequence[PathLike] = (),
        *,
        first_draw: int | None = None,
    ) -> None:
        """The copy is no more open than its original, or than any of ``inputs``. A file with a
        codebook also takes draws of the whole table, numbered from ``first_draw``."""
        table = self.table
        with output_file(self.output, [table.name, *inputs]) as file:
            if isinstance(table.layout, Dialect):
                copy_text(table, table.layout, batches, file)
            elif table.sheet is not None:
                copy_workbook(table, table.sheet, batches, file)
            elif isinstance(table.layout, Codebook):
                copy_statistics(table, table.layout, batches, file, first_draw)
            else:
                _copy_parquet(table, batches, file)
