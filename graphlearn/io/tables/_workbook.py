"""Excel and OpenDocument workbooks, through fastexcel."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import polars as pl

from graphlearn.core import listing, nearest, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import BLOCK_BYTES, whole
from graphlearn.io.tables._layout import (
    HEAD_ROWS,
    blank_rows,
    column_names,
    find_layout,
    without_footer,
)
from graphlearn.io.tables._options import Options, way
from graphlearn.io.tables._source import Cells, Sheet, Source, in_memory, line_numbers, spell_stored

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


@dataclass
class _Extent:
    """What a sheet's XML shows before it is loaded; loading takes memory for the whole range."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    errors: int = 0
    formulas: int = 0

    def add(self, xml: bytes) -> None:
        if cells := _FILLED_CELL.findall(xml):
            letters, rows = zip(*cells, strict=True)
            last = max(set(letters), key=lambda name: (len(name), name))
            column = sum((code - 64) * 26**at for at, code in enumerate(reversed(last)))
            self.columns = max(self.columns, column)
            self.rows = max(self.rows, *map(int, set(rows)))
            self.filled += len(cells)
        self.errors += xml.count(b' t="e"')
        if b"</f>" in xml:
            self.formulas += len(_UNCOMPUTED.findall(xml)) - xml.count(b' t="str"')

    def check(self, sheet: str) -> None:
        most = _limits.MAX_SHEET_CELLS
        if self.rows * self.columns > min(most, max(most // 10, 100 * self.filled)):
            raise ValueError(
                f"sheet {sheet!r} spans {self.rows:,} rows by {self.columns:,} columns, which is "
                f"past the limit of {most:,} cells ({most // 10:,} if nearly all are empty). "
                "Delete any stray cells far from the table, or save it as CSV."
            )


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        yield sheet.get("name", ""), posixpath.join("/xl", targets[link]).lstrip("/")


def _extents(data: bytes) -> dict[str, _Extent]:
    """Check a zipped workbook against the limits, and measure each sheet of an xlsx."""
    if not data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        _limits.check_unpacked(size, len(data))
        _limits.check_whole(size)
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        extents = {}
        for name, part in _sheet_parts(archive):
            extents[name], rest = _Extent(), b""
            with archive.open(part) as xml:
                while block := xml.read(BLOCK_BYTES):
                    done, _, rest = (rest[-BLOCK_BYTES:] + block).rpartition(b"row>")
                    extents[name].add(done)
        return extents


def _choose_sheet(
    path: Path, book: fastexcel.ExcelReader, extents: dict[str, _Extent], given: str | int | None
) -> str:
    names = book.sheet_names
    if given is not None:
        if str(given) in names:
            return str(given)
        if str(given).isdecimal() and 1 <= int(given) <= len(names):
            return names[int(given) - 1]
        raise ValueError(f"there is no sheet {given!r}. {nearest(given, names)}")
    if len(names) == 1:
        return names[0]
    sizes = {}
    for name in names:
        if extent := extents.get(name):
            sizes[name] = extent.filled, extent.columns
        else:
            sheet = book.load_sheet(name, header_row=None, dtypes="string")
            sizes[name] = sheet.total_height * sheet.width, sheet.width
    used = [name for name in names if sizes[name][0]] or names[:1]
    tables = [name for name in used if sizes[name][1] > 1] or used
    # Notes and legends are much smaller than the data that they describe.
    largest = max(sizes[name][0] for name in tables)
    chosen = next(name for name in tables if sizes[name][0] >= largest / 4)
    if others := [name for name in used if name != chosen]:
        warn(
            f"{path}: sheet {chosen!r} was read, and not {listing(others)}. "
            f"To read another, use {way('sheet', others[0])}."
        )
    return chosen


def _restore(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column with its numbers in full: as text, fastexcel rounds them to nine decimals."""
    text = text.str.replace(r"^1899-12-3[01] ([0-9:.]+)$", "$1")
    text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    at = (numbers != numbers.floor()).arg_true()
    if at.is_empty():
        return text
    if numbers.count() == text.count():
        return numbers.alias(text.name)
    return text.scatter(at, [spell_stored(number) for number in numbers.gather(at)])


def _load(path: Path, options: Options) -> tuple[str, int, pl.DataFrame, pl.DataFrame]:
    """The sheet as text, and its stored numbers alone, from its first row on."""
    data = whole(path)
    extents = _extents(data)
    book = fastexcel.read_excel(data)
    sheet = _choose_sheet(path, book, extents, options.sheet)
    extent = extents.get(sheet, _Extent())
    extent.check(sheet)
    if extent.errors:
        warn(f"{path}: {extent.errors} error cell(s), such as #DIV/0!, were read as missing.")
    if extent.formulas > 0:
        warn(
            f"{path}: {extent.formulas} formula(s) have no saved result, and were read as "
            "missing. Open the workbook and save it again to compute them."
        )
    # Text that spells a number loads as a float too, but only a stored number loads as a boolean.
    text, floats, stored = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float", "boolean")
    )
    numbers = floats.select(pl.when(c.is_not_null()).then(pl.col(c.name)) for c in stored)
    return sheet, max(extent.columns - text.width, 0), text, numbers


def open_workbook(path: Path, options: Options) -> Source:
    try:
        sheet, margin, text, numbers = _load(path, options)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        ElementTree.ParseError,
        KeyError,
        RuntimeError,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"it is not a readable workbook ({reason}). If it has a password, save it without."
        ) from error
    top = text.head(HEAD_ROWS + (options.header_row or 0))
    rows = [[cell or "" for cell in row] for row in top.iter_rows()]
    layout = find_layout(str(path), rows, range(1, len(rows) + 1), options.header_row)
    body = Cells(text, line_numbers(1, text.height), "row {}")
    body = body.filter((body.lines > layout.start) & ~blank_rows(text))
    body = without_footer(str(path), body, notify=True)
    numbers = numbers[body.lines - 1]
    used = [at for at, name in enumerate(layout.header) if name or body.frame[:, at].count()]
    names = column_names([layout.header[at].removesuffix(" 00:00:00") for at in used])
    columns = [
        _restore(body.frame[:, at], numbers[:, at]).alias(name)
        for at, name in zip(used, names, strict=True)
    ]
    source = in_memory(str(path), Cells(pl.DataFrame(columns), body.lines, body.where))
    positions = tuple(margin + at + 1 for at in used)
    return replace(source, sheet=Sheet(sheet, layout.header_line, positions))
