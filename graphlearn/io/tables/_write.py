"""Writing a table, a batch at a time, in the format of its extension."""

import datetime
import gzip
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from graphlearn.io._atomic import PathLike, atomic_write, check_output
from graphlearn.io.tables._bytes import extension
from graphlearn.io.tables._readings import spell

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767

Frames = Iterable[pl.DataFrame]


def _spelled(frame: pl.DataFrame, nested: bool) -> pl.DataFrame:
    """The frame with objects, and lists too if ``nested``, as JSON text."""
    return pl.DataFrame(
        [spell(c) if c.dtype == pl.Object or (nested and c.dtype.is_nested()) else c for c in frame]
    )


def _write_delimited(frames: Frames, file: IO[bytes], separator: str = ",") -> None:
    for index, frame in enumerate(frames):
        columns = [spell(c) if c.dtype.is_temporal() else c for c in _spelled(frame, nested=True)]
        # A lone empty cell would be a blank line, which readers skip.
        empty = '""' if len(columns) == 1 else ""
        text = pl.DataFrame(columns).write_csv(
            separator=separator, include_header=index == 0, null_value=empty
        )
        file.write(text.encode())


def _write_json_lines(frames: Frames, file: IO[bytes]) -> None:
    for frame in frames:
        file.write(_spelled(frame, nested=False).write_ndjson().encode())


def _write_json_array(frames: Frames, file: IO[bytes]) -> None:
    lead = b"[\n"
    for frame in frames:
        for line in _spelled(frame, nested=False).write_ndjson().encode().splitlines():
            file.write(lead + line)
            lead = b",\n"
    file.write(b"\n]\n" if lead == b",\n" else b"[]\n")


def _write_parquet(frames: Frames, file: IO[bytes]) -> None:
    # Polars cannot append to Parquet, so the batches wait on disk and are streamed into one.
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for frame in frames:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            _spelled(frame, nested=False).write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(Path(folder, "all"))
        with Path(folder, "all").open("rb") as whole:
            while block := whole.read(1 << 22):
                file.write(block)


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float) and abs(value) < (1e15 if type(value) is int else 1e308):
        sheet.write_number(row, column, value)
    elif isinstance(value, datetime.date) and value.year >= 1900:
        sheet.write_datetime(row, column, value, formats[type(value)])
    elif value is not None and value == value:
        text = str(value)
        if len(text) > _SHEET_CELL:
            raise ValueError(
                f"row {row + 1} has a cell of {len(text):,} characters, and a workbook holds "
                f"{_SHEET_CELL:,}. Write a .csv or .parquet file."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would pass this on as its own markup for rich text.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)


def _write_workbook(frames: Frames, file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        with xlsxwriter.Workbook(file, settings | {"use_zip64": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            formats: dict[type, Any] = {
                datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
                datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            }
            row = 0
            for frame in frames:
                if max(row, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
                    raise ValueError(
                        f"a workbook holds {_SHEET_ROWS:,} rows by {_SHEET_COLUMNS:,} columns, "
                        "and this table is larger. Write a .csv or .parquet file."
                    )
                rows = _spelled(frame, nested=True).rows()
                if row == 0:
                    rows.insert(0, tuple(frame.columns))
                    for at, column in enumerate(frame):
                        least = 19 if column.dtype == pl.Datetime else 11
                        sheet.set_column(at, at, min(40, max(least, len(column.name) + 2)))
                for values in rows:
                    for at, value in enumerate(values):
                        _write_cell(sheet, row, at, value, formats)
                    row += 1


_TYPED: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json_array,
}
_READ_ONLY = {".xls", ".xlsm", ".xlsb", ".ods", ".fasta", ".fa", ".smi", ".html", ".zip"}


def stores_types(path: PathLike | None) -> bool:
    """Whether the output's format has cells of several types, and not just text."""
    return path is not None and extension(Path(path)) in _TYPED


def check_table_output(path: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output before the work that would fill it."""
    if path is None:
        return
    check_output(path, inputs)
    if extension(Path(path)) in _READ_ONLY:
        raise ValueError(f"{path}: tables are written as .csv, .tsv, .xlsx, .parquet or .jsonl.")


def write_table(frames: Frames, path: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Write frames of one schema as one table; without a path, as CSV to standard output."""
    if path is None:
        _write_delimited(frames, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    check_table_output(path, inputs)
    suffix = extension(Path(path))
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    write = _TYPED.get(suffix, partial(_write_delimited, separator=separator))
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                write(frames, cast(IO[bytes], packed))
        else:
            write(frames, file)
