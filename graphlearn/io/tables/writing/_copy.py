"""A table's own file again, with nothing changed but the cells that were filled."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from graphlearn.core import warn
from graphlearn.io._atomic import PathLike, check_output
from graphlearn.io.tables._bytes import extension, is_packed, unpacked, whole
from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables._options import match_names
from graphlearn.io.tables.writing._copy_text import copy_text
from graphlearn.io.tables.writing._fills import FilledBatches, unnamed
from graphlearn.io.tables.writing._output import output_file
from graphlearn.io.tables.writing._stored import (
    EDITABLE_WORKBOOKS,
    PARQUET,
    in_stored_type,
    is_file_of,
)
from graphlearn.io.tables.writing._write import check_table_output, stores_types, write_parquet

_STORED_ALIKE = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)


def check_copy_output(
    files: Sequence[PathLike], output: PathLike | None, inputs: Sequence[PathLike]
) -> None:
    """Refuse what can be refused before the file is read."""
    if len(files) > 1:
        raise ValueError("--same-format copies one file. Fill each alone, or leave the flag out.")
    suffix = extension(Path(files[0]))
    if output is not None:
        check_output(output, inputs)
    # Of the packed formats, only gzip is written.
    if output is not None and extension(Path(output)) == suffix not in (".zip", ".bz2", ".xz"):
        return
    if suffix in (*EDITABLE_WORKBOOKS, *PARQUET):
        raise ValueError(
            f"--same-format writes a copy of {files[0]}. Name it with -o NAME{suffix}."
        )
    check_table_output(output)


def _copy_parquet(table: TableFile, batches: FilledBatches, file: IO[bytes]) -> None:
    """The table's columns with their fills, and the rows and index columns that it left out."""
    path = Path(table.name)
    scan = pl.scan_parquet(whole(path) if is_packed(path) else path.resolve(), glob=False)
    schema = scan.collect_schema()
    names = {there: name for name, there in match_names(table.columns, schema.names()).items()}

    def frames() -> Iterator[pl.DataFrame]:
        done = 0
        for batch, fills in batches:
            rows = batch.cells.lines - 1 - done
            frame = scan.slice(done, rows[-1] + 1 if len(rows) else 0).collect()
            columns = frame.to_dict()
            for there, name in names.items():
                if new := fills.get(name):
                    moved = replace(new, at=rows.gather(new.at))
                    columns[there] = in_stored_type(name, unnamed(frame[there]), moved)
            done += frame.height
            yield pl.DataFrame(columns)
        if (rest := scan.slice(done).collect()).height:
            yield rest

    with unpacked(path) as source:
        metadata = pl.read_parquet_metadata(source)
    # Polars may store other types in other units than the old description would claim.
    if not all(dtype.is_numeric() or dtype in _STORED_ALIKE for dtype in schema.values()):
        metadata.pop("ARROW:schema", None)
        if metadata.pop("pandas", None):
            warn(f"the copy of {path} does not keep: which columns pandas takes for its index.")
    write_parquet(frames(), file, metadata)


class Copy:
    """Writes the file of ``table`` to ``output`` in its own format, or refuses at once."""

    def __init__(self, table: TableFile, output: PathLike | None) -> None:
        self.table, self.output, self.workbook = table, output, None
        if table.dialect is not None:
            if stores_types(output):
                raise ValueError(
                    f"--same-format writes text, as {table.name} is, and {output} is not. "
                    "Use -o NAME.csv, or leave the flag out."
                )
        elif table.sheet is not None and is_file_of(table, EDITABLE_WORKBOOKS):
            from graphlearn.io.tables.writing._copy_workbook import WorkbookCopy

            self.workbook = WorkbookCopy(table, table.sheet)
        elif not is_file_of(table, PARQUET) or extension(Path(output or "")) not in PARQUET:
            way = "Save it as .xlsx first, or leave" if table.sheet else "Leave"
            raise ValueError(
                f"--same-format cannot write a file such as {table.name}: it copies one file of "
                f"delimited text, .xlsx, .xlsm or Parquet, without --on. {way} the flag out."
            )

    def locked(self, name: str, lines: pl.Series) -> pl.Series:
        """Which gaps of a column cannot take a fill."""
        return lines.is_null() if self.workbook is None else self.workbook.locked(name, lines)

    def write(self, batches: FilledBatches, inputs: Sequence[PathLike] = ()) -> None:
        """The copy is no more open than its original, or than any of ``inputs``."""
        with output_file(self.output, [self.table.name, *inputs]) as file:
            if self.workbook is not None:
                self.workbook.write(batches, file)
            elif self.table.dialect is not None:
                copy_text(self.table, self.table.dialect, batches, file)
            else:
                _copy_parquet(self.table, batches, file)
