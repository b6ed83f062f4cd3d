"""A new workbook. Text is never a formula, times with a zone are in UTC, and what a sheet cannot
count, such as a date before 1900 or a number of over 15 digits, is text."""

import datetime
import tempfile
from collections.abc import Iterable
from decimal import Decimal
from typing import IO, Any

import polars as pl

from graphlearn.core import pulse
from graphlearn.io.tables.cells._text import spell
from graphlearn.io.tables.writing._fills import unnamed

_ROWS, _COLUMNS, _LETTERS, _DIGITS = 1_048_576, 16_384, 32_767, 15
_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_SCALARS = (type(None), str, int, float, *_FORMATS)
_DAY = datetime.timedelta(days=1)


class _Exact(float):
    """A number that xlsxwriter writes in full. It would write 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).removesuffix(".0").upper()


def serial(value: Any, from_1904: bool = False) -> float | None:
    """A value as a sheet counts it, with 1900 as a leap year; None if it cannot."""
    first = datetime.datetime(1904, 1, 1) if from_1904 else datetime.datetime(1899, 12, 31)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(first, value) - first
    if isinstance(value, datetime.timedelta):
        return _Exact(value / _DAY)
    if isinstance(value, datetime.date):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        days = (value.replace(tzinfo=None) - first - (value.utcoffset() or 0 * _DAY)) / _DAY
        return _Exact(days + (days >= 60 and not from_1904)) if days >= 1 else None
    if isinstance(value, int | Decimal):
        return _Exact(value) if len(Decimal(value).as_tuple().digits) <= _DIGITS else None
    return _Exact(value) if isinstance(value, float) and abs(value) < 1e308 else None


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif (number := serial(value)) is not None:
        sheet.write_number(row, column, number, formats.get(type(value)))
    elif value is not None and value == value:
        text = str(value)
        if len(text) > _LETTERS:
            raise ValueError(
                f"row {row + 1} has a cell of {len(text):,} characters, and a workbook holds "
                f"{_LETTERS:,}. Write a .csv or .parquet file."
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would pass this on as its own markup for rich text.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)


def _sheet_cells(column: pl.Series) -> list[Any]:
    """A column's values. One of objects may mix the types that a sheet has."""
    cells = unnamed(column).to_list()
    if column.dtype == pl.Object and all(isinstance(c, _SCALARS) for c in cells):
        return cells
    structured = column.dtype == pl.Object or column.dtype.is_nested()
    return spell(unnamed(column)).to_list() if structured else cells


def write_workbook(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(file, settings)
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {kind: book.add_format({"num_format": f}) for kind, f in _FORMATS.items()}
        row = 0
        try:
            for frame in frames:
                if max(row, 1) + frame.height > _ROWS or frame.width > _COLUMNS:
                    raise ValueError(
                        f"a workbook holds {_ROWS:,} rows by {_COLUMNS:,} columns, "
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
                    pulse()
                    for at, value in enumerate(values):
                        _write_cell(sheet, row, at, value, formats)
                    row += 1
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
