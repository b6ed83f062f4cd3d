"""Excel and OpenDocument workbooks, through calamine."""

import datetime
import io
import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import polars as pl
import python_calamine as calamine

from graphlearn.core import listing, nearest, pulse, waited, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import whole
from graphlearn.io.tables._options import Options, advice, match_names
from graphlearn.io.tables._source import Block, Cells, Declared, Sheet, Source, from_text, in_memory
from graphlearn.io.tables.cells._dates import read_durations
from graphlearn.io.tables.cells._text import spell_cell
from graphlearn.io.tables.formats._layout import HEAD_ROWS, Header, column_names, find_header
from graphlearn.io.tables.formats._markup import Markup, Package, open_document_markup
from graphlearn.io.tables.formats._records import records_of
from graphlearn.records import FRACTION

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, ExpatError, KeyError, RuntimeError)
Rows = list[list[Any]]


class _Book:
    def __init__(self, data: bytes) -> None:
        self.archive, self.package = None, None
        if data.startswith(b"PK"):
            self.archive = zipfile.ZipFile(io.BytesIO(data))
            size = sum(part.file_size for part in self.archive.filelist)
            _limits.check_unpacked(size, len(data))
            _limits.check_whole(size)
            if not {"content.xml", "xl/workbook.bin"} & set(self.archive.namelist()):
                self.package = Package(self.archive)
        self.reader = calamine.load_workbook(io.BytesIO(data))

    def load(self, name: str) -> tuple[Rows, Markup]:
        """A sheet's cells from A1 on, in their stored types."""
        markup = self.package.markup(name) if self.package else Markup(has_formats=False)
        if ods := self.archive is not None and "content.xml" in self.archive.namelist():
            markup = open_document_markup(self.archive, name)
        sheet = waited(self.reader.get_sheet_by_name, name, load_merged_cells=not ods)
        for first, last in () if ods else sheet.merged_cell_ranges:
            markup.merged.append(Block(*(at + 1 for at in (*first, *last))))
        rows = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
        for at in markup.durations:  # They come as times of day, or past 24 hours as ISO text.
            spans = read_durations(pl.Series([spell_cell(row[at - 1]) for row in rows]))
            for row, span in zip(rows, spans, strict=True):
                row[at - 1] = row[at - 1] if span is None else span
        return rows, markup

    def is_empty(self, name: str) -> bool:
        if self.package:
            return self.package.is_empty(name)
        return not self.reader.get_sheet_by_name(name, load_merged_cells=False).height

    def choose(self, given: str | int | None) -> tuple[str, Rows, Markup]:
        """The sheet that is ``given``, or else the first visible one with a table."""
        names, about = self.reader.sheet_names, self.reader.sheets_metadata
        if given is not None:
            numbered = {str(at): name for at, name in enumerate(names, 1)}
            if not (name := str(given) if str(given) in names else numbered.get(str(given))):
                raise ValueError(f"there is no sheet {given!r}. {nearest(given, names)}")
            return name, *self.load(name)
        loaded: list[tuple[str, Rows, Markup]] = []
        for sheet in sorted(about, key=lambda s: s.visible != calamine.SheetVisibleEnum.Visible):
            if sheet.visible != calamine.SheetVisibleEnum.Visible and any(x[1] for x in loaded):
                break
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet:
                loaded.append((sheet.name, *self.load(sheet.name)))
                if _holds_table(loaded[-1][1]):
                    return loaded[-1]
        return max(loaded, key=lambda sheet: len(sheet[1]), default=("", [], Markup()))


def _holds_table(rows: Rows) -> bool:
    """Whether there are rows of several cells or a column of numbers, and not just notes."""
    filled = [[cell for cell in row if cell is not None] for row in rows[:HEAD_ROWS]]
    filled = [row for row in filled if row]
    numbers = sum(type(row[0]) in (int, float) for row in filled)
    return sum(len(row) > 1 for row in filled) > 1 or 0 < numbers >= len(filled) / 2


def _blank_the_unknown(path: Path, rows: Rows, markup: Markup) -> None:
    """Errors, and formulas without a result. Some programs save 0 for each of those."""
    errors = [(r, at) for r in rows for at, c in enumerate(r) if type(c) is calamine.CellError]
    inside = {(r, c) for r, c in markup.formulas if r <= len(rows) and c <= len(rows[0])}
    real = {c for r, c in inside if rows[r - 1][c - 1] not in (None, 0)}
    zeros = [(rows[r - 1], c - 1) for r, c in inside if markup.stale and c not in real]
    for row, at in zeros:
        row[at] = None
    if unsaved := len(markup.formulas) - sum(rows[r - 1][c - 1] is not None for r, c in inside):
        warn(
            f"{path}: {unsaved} formula(s) have no saved result, and were read as missing. "
            "Open the workbook, recalculate it and save it again."
        )
    for row, at in errors:
        row[at] = None
    if errors:
        warn(f"{path}: {len(errors)} error cell(s), such as #DIV/0!, were read as missing.")


def _records(path: Path, rows: Rows, markup: Markup, options: Options) -> tuple[Header, Cells]:
    """The header, and below it the text of every column, named by its position."""
    lines = sorted(set(range(1, len(rows) + 1)) - set(options.skip_rows))
    top = lines[: HEAD_ROWS + (options.header_row or 0)]
    head = [[spell_cell(cell, exact=False) for cell in rows[line - 1]] for line in top]
    header, width = find_header(str(path), head, top, options), len(rows[0])
    lines = [line for line in lines[header.start :] if rows[line - 1].count(None) < width]
    for block in (b for b in markup.merged if lines and b.top >= lines[0] and b.left <= width):
        for row in rows[block.top : block.bottom]:
            row[block.left - 1] = rows[block.top - 1][block.left - 1]
    text = {str(at): [spell_cell(rows[line - 1][at]) for line in lines] for at in range(width)}
    held = {at: cells for at, cells in text.items() if header.cells[int(at)] or any(cells)}
    cells = replace(from_text(held, lines), where="row {}")
    records = records_of(str(path), lambda: iter([cells]), replace(options, empty_rows=False))
    return header, next(records())


def _column(
    text: pl.Series, stored: list[Any], unit: str, percents: int
) -> tuple[pl.Series, Declared]:
    """Floats if the sheet stores only numbers and some are fractions, and otherwise the text."""
    types, numbers = Counter(map(type, stored)), text.cast(pl.Float64, strict=False)
    if datetime.datetime in types:
        # calamine gives a midnight as a date. Beside that in a CSV, R would drop every hour.
        text = text.str.replace(r"^\d{4}-\d\d-\d\d$", "$0 00:00:00")
    count = types[float] + types[int]
    fractions = ((numbers != numbers.floor()) | (numbers.abs() >= 2**53)).any()
    unit = FRACTION if 0 < count < 2 * percents else unit
    declared = Declared(typed=not count, durations=datetime.timedelta in types, unit=unit)
    return numbers if fractions and count == text.count() else text, declared


def _table(path: Path, sheet: Sheet, rows: Rows, markup: Markup, options: Options) -> Source:
    header, body = _records(path, rows, markup, options)
    used = [int(c.name) for c in body.frame if header.cells[int(c.name)] or c.count()]
    titles = header.cells if header.line else column_names(str(path), header.cells)
    names, columns, declared = column_names(str(path), [titles[at] for at in used]), {}, {}
    percent = [name for name, known in (options.known or {}).items() if known.unit == "%"]
    for at, name in zip(used, names, strict=True):
        pulse()
        stored, percents = [rows[line - 1][at] for line in body.lines], markup.percents[at + 1]
        # calamine tells no formats of .xls and .xlsb, so what may be a fraction is taken for one.
        if not markup.has_formats and match_names(percent, [name]):
            percents = sum(type(cell) is float and abs(cell) <= 1 for cell in stored)
        unit = "".join(header.units[at : at + 1])
        columns[name], declared[name] = _column(body.frame[str(at)], stored, unit, percents)
    sheet = replace(sheet, columns=tuple(at + 1 for at in used))
    return in_memory(path, replace(body, frame=pl.DataFrame(columns)), declared, sheet)


def open_workbook(path: Path, options: Options) -> Source:
    try:
        book = _Book(whole(path))
        name, rows, markup = book.choose(options.sheet)
        about = (s for s in book.reader.sheets_metadata if s.name != name)
        sheets = (s.name for s in about if s.typ == calamine.SheetTypeEnum.WorkSheet)
        others = tuple(other for other in sheets if not book.is_empty(other))
    except (calamine.CalamineError, *_DAMAGE) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"it is not a readable workbook ({reason}). If it has a password, save it without."
        ) from error
    if others and options.sheet is None:
        another = advice("To read another", "sheet", others[0])
        warn(f"{path}: sheet {name!r} was read, and not {listing(others)}." + another)
    _blank_the_unknown(path, rows, markup)
    sheet = Sheet(name, (), others, rows, markup.computed, markup.merged)
    return _table(path, sheet, rows, markup, options)
