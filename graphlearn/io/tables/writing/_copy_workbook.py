"""A workbook with new XML spliced in for the filled cells and their tint. The rest is copied."""

import datetime
import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from xlsxwriter.utility import xl_rowcol_to_cell

from graphlearn.io.tables._bytes import whole
from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables._source import Sheet
from graphlearn.io.tables.formats._markup import Package, position
from graphlearn.io.tables.writing._fills import FilledBatches, cell_values, spliced, unnamed
from graphlearn.io.tables.writing._sheet import serial

_TINT = '<{0}patternFill patternType="solid"><{0}fgColor rgb="FFFFF2CC"/></{0}patternFill>'
_GENERAL, _TEXT = "0", "49"
_TIME_FORMATS = {
    datetime.date: 14,
    datetime.time: 21,
    datetime.datetime: 22,
    datetime.timedelta: 46,
}
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

# The bytes from a start to an end, and what takes their place.
Edit = tuple[int, int, str]


@dataclass(slots=True)
class _Element:
    """An element, and where it lies in its part. Its end tag starts at ``closing``."""

    tag: str
    attributes: dict[str, str]
    start: int
    closing: int = 0
    end: int = 0
    children: list["_Element"] = field(default_factory=list)

    @property
    def prefix(self) -> str:
        return self.tag[: self.tag.find(":") + 1]

    def all(self, name: str) -> list["_Element"]:
        return [child for child in self.children if child.tag.rpartition(":")[2] == name]

    def content(self, xml: bytes) -> str:
        return xml[self.children[0].start : self.closing].decode() if self.children else ""

    def anew(self, content: str, **changes: Any) -> Edit:
        return self.start, self.end, _element(self.tag, content, **self.attributes | changes)


def _element(tag: str, content: str, /, **attributes: Any) -> str:
    listed = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items())
    return f"<{tag}{listed}>{content}</{tag}>"


def _outline(xml: bytes) -> _Element:
    """The root of a part, and the elements down to the cells of a sheet."""
    parser, path = expat.ParserCreate(), [_Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        path.append(_Element(tag, attributes, parser.CurrentByteIndex))
        if len(path) <= 5:
            path[-2].children.append(path[-1])

    def end(tag: str) -> None:
        element, at = path.pop(), parser.CurrentByteIndex
        # The parser stands at the end tag, or past an element that has none.
        past = at + len(opening := f"</{tag}".encode())
        closed = xml.startswith(opening, at) and not xml[past : past + 1].isalpha()
        element.closing, element.end = at, xml.index(b">", at) + 1 if closed else at

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(xml, True)
    return path[0].children[0]


def _edited(xml: bytes, edits: list[Edit]) -> bytes:
    return spliced(xml, ((start, end, new.encode()) for start, end, new in edits))


class _Styles:
    """Adds a tinted twin for each style that a fill takes."""

    def __init__(self, xml: bytes) -> None:
        self.xml, self.root = xml, _outline(xml)
        self.old = [xf for listed in self.root.all("cellXfs") for xf in listed.children]
        self.new: dict[tuple[int, str], int] = {}

    def tinted(self, own: int, beside: int, value: Any) -> int:
        """A gap's ``own`` style, with the number format of a cell ``beside`` it if it has none."""
        if max(own, beside) >= len(self.old):
            return own
        shown = [self.old[style].attributes.get("numFmtId", _GENERAL) for style in (own, beside)]
        usual = str(_TIME_FORMATS.get(type(value), shown[1]))
        # Only its format makes a number a date, so the column's own comes first for those.
        order = shown[1:] if type(value) in _TIME_FORMATS else shown
        number_format = next((code for code in order if code not in (_GENERAL, _TEXT)), usual)
        return self.new.setdefault((own or beside, number_format), len(self.old) + len(self.new))

    def edited(self) -> bytes:
        fills, formats = self.root.all("fills")[0], self.root.all("cellXfs")[0]
        tint = _element(f"{fills.prefix}fill", _TINT.format(fills.prefix))
        changes = {"fillId": len(fills.children), "applyFill": 1, "applyNumberFormat": 1}
        twins = "".join(
            self.old[style].anew(self.old[style].content(self.xml), numFmtId=code, **changes)[2]
            for style, code in self.new
        )
        edits = [
            fills.anew(fills.content(self.xml) + tint, count=len(fills.children) + 1),
            formats.anew(formats.content(self.xml) + twins, count=len(self.old) + len(self.new)),
        ]
        return _edited(self.xml, edits)


def _cell(prefix: str, value: Any, from_1904: bool, **attributes: Any) -> str:
    if isinstance(value, bool):
        return _element(f"{prefix}c", _element(f"{prefix}v", str(int(value))), **attributes, t="b")
    if (number := serial(value, from_1904)) is not None:
        return _element(f"{prefix}c", _element(f"{prefix}v", format(number)), **attributes)
    text = escape(_UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)))
    inline = _element(f"{prefix}is", _element(f"{prefix}t", text, **{"xml:space": "preserve"}))
    return _element(f"{prefix}c", inline, **attributes, t="inlineStr")


def _by_place(sheet: _Element) -> dict[int, tuple[_Element, dict[int, _Element]]]:
    """Each row with its cells. One without a number follows the one before."""
    rows: dict[int, tuple[_Element, dict[int, _Element]]] = {}
    line = 0
    for row in sheet.all("sheetData")[0].all("row"):
        line, column = int(row.attributes.get("r", line + 1)), 0
        for cell in row.all("c"):
            column = position(cell.attributes["r"])[1] if "r" in cell.attributes else column + 1
            rows.setdefault(line, (row, {}))[1][column] = cell
    return rows


def copy_workbook(table: TableFile, sheet: Sheet, batches: FilledBatches, file: IO[bytes]) -> None:
    ((batch, fills),) = batches
    data = whole(Path(table.name))
    if not any(len(new.at) for new in fills.values()):
        file.write(data)
        return
    package = Package(old := zipfile.ZipFile(io.BytesIO(data)))
    xml = old.read(package.sheets[sheet.name])
    styles = _Styles(old.read(package.styles) if package.styles else b"<styleSheet/>")
    rows, edits, from_1904 = _by_place(_outline(xml)), [], package.says("workbookPr", "date1904")

    def style(line: int, column: int) -> int:
        return int(rows[line][1][column].attributes.get("s", 0)) if column in rows[line][1] else 0

    for name, column in zip(table.columns, sheet.columns, strict=True):
        if (new := fills.get(name)) is None:
            continue
        held = batch.cells.lines.filter(unnamed(batch.values[name]).is_not_null())
        values = cell_values(new, [sheet.rows[line - 1][column - 1] for line in held])
        # The style of the first observed cell of each type.
        beside = {type(sheet.rows[n - 1][column - 1]): style(n, column) for n in held.reverse()}
        for line, value in zip(batch.cells.lines.gather(new.at), values, strict=True):
            row, cells = rows[line]
            like = beside.get(type(value), beside.get(float, 0) * isinstance(value, int))
            tinted = styles.tinted(style(line, column), like, value)
            place = xl_rowcol_to_cell(line - 1, column - 1)
            start = next((c.start for at, c in cells.items() if at >= column), row.closing)
            end = cells[column].end if column in cells else start
            edits.append((start, end, _cell(row.prefix, value, from_1904, r=place, s=tinted)))
    parts = {package.sheets[sheet.name]: _edited(xml, edits)}
    if package.styles and styles.new and styles.root.all("fills"):
        parts[package.styles] = styles.edited()
    if "xl/calcChain.xml" in old.namelist():
        # Formulas may depend on the fills. Excel calculates anew what an older version calculated.
        main = old.read(package.main)
        stamps = _outline(main).all("calcPr")
        parts[package.main] = _edited(main, [stamp.anew("", calcId=0) for stamp in stamps])
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for entry in old.infolist():
            archive.writestr(entry, parts.get(entry.filename) or old.read(entry))
    file.write(packed.getvalue())
