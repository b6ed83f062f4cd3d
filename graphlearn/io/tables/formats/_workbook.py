"""Excel and OpenDocument workbooks, through fastexcel."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from graphlearn.core import listing, nearest, warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import BLOCK_BYTES, whole
from graphlearn.io.tables._options import Options, match_names, way
from graphlearn.io.tables._source import (
    Cells,
    Sheet,
    Source,
    in_memory,
    line_numbers,
    spell_stored,
)
from graphlearn.io.tables.cells._durations import read_durations, spell_durations
from graphlearn.io.tables.formats._layout import (
    HEAD_ROWS,
    blank_rows,
    column_names,
    find_header,
    without_footer,
)

_UNREADABLE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    KeyError,
    RuntimeError,
)
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_ZERO_RESULT = re.compile(rb"(?:</f>|<f [^>]*/>)<v>0</v>")
_ERROR_VALUE = re.compile(rb'( t="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>)[^<]*')
# A duration loads as a time so long after 1899, and none is taken to pass 30 years.
_EARLY_TIME = r"^(1899|190|191|192)[0-9]*-[0-9]{2}-[0-9]{2} "
_ISO_DURATION = r"^-?PT[0-9]+H[0-9]+M[0-9.]+S$"
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


@dataclass
class _SheetExtent:
    """What a sheet's XML shows before it is loaded; loading takes memory for the whole range."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    errors: int = 0
    formulas: int = 0
    unsaved: int = 0  # Formulas without a result.
    zeros: int = 0  # Formulas whose result is 0, which some programs save in place of one.
    visible: bool = True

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
            self.formulas += xml.count(b"<f>") + xml.count(b"<f ")
            self.unsaved += len(_UNCOMPUTED.findall(xml)) - xml.count(b' t="str"')
            self.zeros += len(_ZERO_RESULT.findall(xml))

    def check(self, sheet: str) -> None:
        most = _limits.MAX_SHEET_CELLS
        if self.rows * self.columns > min(most, max(most // 10, 100 * self.filled)):
            raise ValueError(
                f"sheet {sheet!r} spans {self.rows:,} rows by {self.columns:,} columns, which is "
                f"past the limit of {most:,} cells ({most // 10:,} if nearly all are empty). "
                "Delete any stray cells far from the table, or save it as CSV."
            )


def _sheet_parts(archive: zipfile.ZipFile) -> Iterator[tuple[ElementTree.Element, str]]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        yield sheet, posixpath.join("/xl", targets[link]).lstrip("/")


def _extents(data: bytes) -> dict[str, _SheetExtent]:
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
        stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        for sheet, part in _sheet_parts(archive):
            extent = _SheetExtent(visible=sheet.get("state", "visible") == "visible")
            extents[sheet.get("name", "")], rest = extent, b""
            with archive.open(part) as xml:
                while block := xml.read(BLOCK_BYTES):
                    done, _, rest = (rest[-BLOCK_BYTES:] + block).rpartition(b"row>")
                    extent.add(done)
            if not stale and extent.zeros < max(extent.formulas, 3):
                extent.zeros = 0
        return extents


def _loadable(data: bytes) -> bytes:
    """The workbook with each error as #N/A, since fastexcel fails on newer ones such as #SPILL!,
    and with OpenDocument's durations as text, since it drops them."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b" office:time-value=", b" office:string-value=")
            new.writestr(name, _ERROR_VALUE.sub(rb"\1#N/A", part))
    return copy.getvalue()


def _measured(book: fastexcel.ExcelReader, name: str) -> _SheetExtent:
    try:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
    except fastexcel.CalamineError:  # A chart, which has no cells.
        return _SheetExtent()
    filled = sheet.total_height * sheet.width
    return _SheetExtent(columns=sheet.width, filled=filled, visible=sheet.visible == "visible")


def _choose_sheet(
    path: Path,
    book: fastexcel.ExcelReader,
    extents: dict[str, _SheetExtent],
    given: str | int | None,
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
    sheets = {name: extents.get(name) or _measured(book, name) for name in names}
    used = [name for name in names if sheets[name].filled] or names[:1]
    shown = [name for name in used if sheets[name].visible] or used
    tables = [name for name in shown if sheets[name].columns > 1] or shown
    # Notes and legends are much smaller than the data that they describe.
    largest = max(sheets[name].filled for name in tables)
    chosen = next(name for name in tables if sheets[name].filled >= largest / 4)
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
    at = ((numbers != numbers.floor()) | (numbers.abs() >= 2**53)).arg_true()
    if at.is_empty():
        return text
    if numbers.count() == text.count():
        return numbers
    return text.scatter(at, [spell_stored(number) for number in numbers.gather(at)])


def _durations(load: Callable[..., Any], text: pl.Series, rows: pl.Series) -> pl.Series | None:
    """As clock text, a column that the sheet formats as ``[h]:mm``; None for any other."""
    early = rows.filter(text.str.contains(_EARLY_TIME))
    if text.str.contains(_ISO_DURATION).any():
        spans = read_durations(text)
    elif (
        len(early)
        and load(skip_rows=early[0] - 1, n_rows=1).selected_columns[0].dtype == "duration"
    ):
        spans = load(skip_rows=0, dtypes="duration").to_polars().to_series()[rows - 1]
    else:
        return None
    return spell_durations(spans).fill_null(text)


def _known_as_dates(names: list[str], options: Options) -> set[str]:
    """The columns that a model knows as dates. It may have learned 36:00 as a time in 1900."""
    dated = [
        name
        for name, known in (options.known or {}).items()
        if known.holds == "date" or any(level.startswith("1900-") for level in known.levels)
    ]
    return set(match_names(dated, names).values())


def _open(path: Path, options: Options) -> Source:
    data = whole(path)
    extents = _extents(data)
    errors = any(extent.errors for extent in extents.values())
    open_document = data.startswith(b"PK") and b"xl/workbook." not in data
    book = fastexcel.read_excel(_loadable(data) if errors or open_document else data)
    sheet = _choose_sheet(path, book, extents, options.sheet)
    extent = extents.get(sheet, _SheetExtent())
    extent.check(sheet)
    if extent.errors:
        warn(f"{path}: {extent.errors} error cell(s), such as #DIV/0!, were read as missing.")
    for count, value in ((extent.unsaved, "missing"), (extent.zeros, "0")):
        if count > 0:
            warn(
                f"{path}: {count} formula(s) seem to have no saved result, and were read as "
                f"{value}. Open the workbook, recalculate it and save it again."
            )
    load = partial(book.load_sheet, sheet, header_row=None)
    # Text that spells a number loads as a float too, but only a stored number loads as a boolean.
    loaded = load(skip_rows=0, dtypes="string")
    text = loaded.to_polars()
    floats, stored = (load(skip_rows=0, dtypes=kind).to_polars() for kind in ("float", "boolean"))
    cells = Cells(text, line_numbers(1, text.height), "row {}").without(options.skip_rows)
    top = cells.frame.head(HEAD_ROWS + (options.header_row or 0))
    rows = [[cell or "" for cell in row] for row in top.iter_rows()]
    lines = cells.lines.head(len(rows)).to_list()
    header = find_header(str(path), rows, lines, options)
    below = line_numbers(0, cells.frame.height) >= header.start
    body = without_footer(str(path), cells.filter(below & ~blank_rows(cells.frame)), notify=True)
    titles = header.cells if header.line else column_names(str(path), header.cells)
    used = [at for at, title in enumerate(titles) if title or body.frame[:, at].count()]
    names = column_names(str(path), [titles[at].removesuffix(" 00:00:00") for at in used])
    places = [column.absolute_index for column in loaded.selected_columns]
    columns, typed, durations, dated = {}, [], [], _known_as_dates(names, options)
    for at, name in zip(used, names, strict=True):
        numbers = floats[:, at].set(stored[:, at].is_null(), None)[body.lines - 1]
        spans = _durations(partial(load, use_columns=[places[at]]), body.frame[:, at], body.lines)
        if spans is None or name in dated:
            columns[name] = _restore(body.frame[:, at], numbers)
        else:
            columns[name] = spans
            durations.append(name)
        if not numbers.count() and floats[:, at][body.lines - 1].count():
            typed.append(name)
    source = in_memory(str(path), replace(body, frame=pl.DataFrame(columns)))
    positions = tuple(places[at] + 1 for at in used)
    place = Sheet(sheet, header.line, positions, tuple(typed))
    units = {n: header.units[at] for at, n in zip(used, names, strict=True) if header.units}
    return replace(
        source, durations=durations, sheet=place, units={n: u for n, u in units.items() if u}
    )


def open_workbook(path: Path, options: Options) -> Source:
    try:
        return _open(path, options)
    except _UNREADABLE as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"it is not a readable workbook ({reason}). If it has a password, save it without."
        ) from error
