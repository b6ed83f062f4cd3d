"""Writing a table, a batch at a time, in the format of its extension.

Cells from the input keep their values. In a workbook, text is never a formula, times with a zone
are in UTC, and dates before 1900 and whole numbers of over 15 digits are text.
"""

import datetime
import errno
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from graphlearn.io._atomic import PathLike, check_output
from graphlearn.io.tables._bytes import extension
from graphlearn.io.tables.cells._formulas import escape
from graphlearn.io.tables.cells._text import spell
from graphlearn.io.tables.writing._fills import unnamed
from graphlearn.io.tables.writing._output import output_file

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_SHEET_DIGITS = 15
_SHEET_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_SHEET_SCALARS = (str, int, float, *_SHEET_FORMATS)

Frames = Iterable[pl.DataFrame]


def _spelled(frame: pl.DataFrame, chosen: Callable[[pl.DataType], bool]) -> pl.DataFrame:
    """The frame with its objects, and the columns of the ``chosen`` types, as text."""
    return pl.DataFrame(
        [
            spell(unnamed(c)).alias(c.name) if c.dtype == pl.Object or chosen(c.dtype) else c
            for c in frame
        ]
    )


def _write_delimited(frames: Frames, file: IO[bytes], separator: str) -> None:
    for index, frame in enumerate(frames):
        frame = _spelled(frame, lambda dtype: not dtype.is_numeric())
        columns = (escape(unnamed(c)) if c.dtype == pl.String else c for c in frame)
        frame = pl.DataFrame(dict(zip(escape(pl.Series(frame.columns)), columns, strict=True)))
        # A lone empty cell would be a blank line, which readers skip.
        empty = '""' if frame.width == 1 else ""
        text = frame.write_csv(separator=separator, include_header=index == 0, null_value=empty)
        file.write(text.encode())


def _json_lines(frame: pl.DataFrame) -> bytes:
    return _spelled(frame, lambda _: False).write_ndjson().encode()


def _write_json_lines(frames: Frames, file: IO[bytes]) -> None:
    for frame in frames:
        file.write(_json_lines(frame))


def _write_json_array(frames: Frames, file: IO[bytes]) -> None:
    lead = b"[\n"
    for frame in frames:
        for line in _json_lines(frame).splitlines():
            file.write(lead + line)
            lead = b",\n"
    file.write(b"\n]\n" if lead == b",\n" else b"[]\n")


def write_parquet(frames: Frames, file: IO[bytes], metadata: dict[str, str] | None = None) -> None:
    # Polars cannot append to Parquet, so the batches wait on disk and are streamed into one.
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for frame in frames:
            _spelled(frame, lambda _: False).write_parquet(part := io.BytesIO(), compression="lz4")
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            parts[-1].write_bytes(part.getbuffer())
        try:
            pl.scan_parquet(parts, glob=False).sink_parquet(Path(folder, "all"), metadata=metadata)
        except (pl.exceptions.PolarsError, OSError) as error:
            # Polars gives the system's error only in words.
            number = re.search(r"os error (\d+)", str(error))
            reason = os.strerror(int(number[1])) if number else str(error).partition("\n")[0]
            raise OSError(errno.EIO, reason) from error
        with Path(folder, "all").open("rb") as whole:
            shutil.copyfileobj(whole, file)


class _Exact(float):
    """A number that xlsxwriter writes in full. It would write 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).removesuffix(".0").upper()


def in_utc(value: Any) -> Any:
    """A workbook has no time zones, so a time that has one is given in UTC."""
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value


def _serial(value: datetime.date) -> float:
    """A date as a sheet counts it, with 1900 as a leap year. xlsxwriter takes day 1 for a time."""
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    days = (value - datetime.datetime(1899, 12, 31)) / datetime.timedelta(days=1)
    return days + (days >= 60)


def _is_sheet_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= _SHEET_DIGITS
    return isinstance(value, float) and abs(value) < 1e308


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> None:
    value = in_utc(value)
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif _is_sheet_number(value):
        sheet.write_number(row, column, _Exact(value))
    elif isinstance(value, datetime.date) and value.year >= 1900:
        sheet.write_number(row, column, _serial(value), formats[type(value)])
    elif isinstance(value, datetime.time | datetime.timedelta):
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


def _sheet_cells(column: pl.Series) -> list[Any]:
    """A column's values. One of objects may mix the types that a sheet has."""
    cells = unnamed(column).to_list()
    if column.dtype == pl.Object and all(c is None or isinstance(c, _SHEET_SCALARS) for c in cells):
        return cells
    structured = column.dtype == pl.Object or column.dtype.is_nested()
    return spell(unnamed(column)).to_list() if structured else cells


def _write_workbook(frames: Frames, file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(file, settings)
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _SHEET_FORMATS.items()}
        row = 0
        try:
            for frame in frames:
                if max(row, 1) + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
                    raise ValueError(
                        f"a workbook holds {_SHEET_ROWS:,} rows by {_SHEET_COLUMNS:,} columns, "
                        "and this table is larger. Write a .csv or .parquet file."
                    )
                columns = list(map(_sheet_cells, frame))
                rows = list(zip(*columns, strict=True))
                if row == 0:
                    rows.insert(0, tuple(frame.columns))
                    for at, (name, cells) in enumerate(zip(frame.columns, columns, strict=True)):
                        timed = any(isinstance(cell, datetime.datetime) for cell in cells)
                        sheet.set_column(at, at, min(40, max(19 if timed else 11, len(name) + 2)))
                for values in rows:
                    for at, value in enumerate(values):
                        _write_cell(sheet, row, at, value, formats)
                    row += 1
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None


_TYPED: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    ".xlsx": _write_workbook,
    ".parquet": write_parquet,
    ".pq": write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json_array,
}
_READ_ONLY = {
    *(".xls", ".xlsm", ".xlsb", ".ods", ".sav", ".dta", ".sas7bdat", ".xpt"),
    *(".fasta", ".fa", ".smi", ".sdf", ".html", ".zip", ".bz2", ".xz"),
}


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


def write_table(
    frames: Frames,
    path: PathLike | None,
    inputs: Iterable[PathLike] = (),
    *,
    semicolons: bool = False,
) -> None:
    """Write frames of one schema as one table; without a path, as CSV to standard output.

    The file is no more open than any of ``inputs``. With ``semicolons``, CSV has those between
    its cells.
    """
    check_table_output(path, inputs := list(inputs))
    suffix = extension(Path(path or ""))
    separator = "\t" if suffix in (".tsv", ".tab") else ";" if semicolons else ","
    delimited = partial(_write_delimited, separator=separator)
    with output_file(path, inputs) as file:
        _TYPED.get(suffix, delimited)(frames, file)
