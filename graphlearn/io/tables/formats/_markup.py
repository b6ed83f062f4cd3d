"""What a sheet's XML tells and calamine does not: its extent, its formulas and its percentages."""

import posixpath
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from string import digits
from xml.etree import ElementTree
from xml.parsers import expat

from graphlearn.core import pulse
from graphlearn.io.tables import _limits
from graphlearn.io.tables._source import Block

_PERCENT = re.compile(r'(?:"[^"]*"|[\\_*].|[^"\\_*])*?%')


@dataclass
class Markup:
    """Rows and columns count from 1."""

    formulas: set[tuple[int, int]] = field(default_factory=set)  # But those whose result is text.
    computed: list[Block] = field(default_factory=list)  # The cells that each formula fills.
    percents: Counter[int] = field(default_factory=Counter)  # Such cells, by column.
    merged: list[Block] = field(default_factory=list)
    durations: set[int] = field(default_factory=set)  # Such columns, in OpenDocument.
    has_formats: bool = True
    stale: bool = False  # Whether the workbook says that its formulas are yet to be calculated.


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def position(reference: str) -> tuple[int, int]:
    """The row and the column of a cell such as ``B7``."""
    letters = reference.rstrip(digits)
    return int(reference[len(letters) :]), _column(letters)


class Package:
    """The parts of an ``.xlsx`` file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.main = {kind: part for _, kind, part in self._links("")}["officeDocument"]
        links, self.book = self._links(self.main), self._tree(self.main)
        parts = {key: part for key, _, part in links}
        sheets = [sheet.attrib for sheet in self.book.iterfind("{*}sheets/*")]
        self.sheets = {s["name"]: parts.get(s[k], "") for s in sheets for k in s if "}id" in k}
        self.styles = next((part for _, kind, part in links if kind == "styles"), None)

    def _tree(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read(part))

    def _links(self, part: str) -> list[tuple[str, str, str]]:
        folder, name = posixpath.split(part)
        names = {f"/{own.lower()}": own for own in self.archive.namelist()}
        links = [link.attrib for link in self._tree(posixpath.join(folder, f"_rels/{name}.rels"))]
        paths = (posixpath.normpath(posixpath.join("/", folder, x["Target"])) for x in links)
        return [
            (link["Id"], posixpath.basename(link["Type"]), names[path.lower()])
            for link, path in zip(links, paths, strict=True)
            if path.lower() in names
        ]

    def says(self, element: str, setting: str) -> bool:
        return any(e.get(setting) in ("1", "true") for e in self.book.iterfind(f"{{*}}{element}"))

    def is_empty(self, sheet: str) -> bool:
        with self.archive.open(self.sheets[sheet]) as xml:
            return not any(e.tag.endswith(("}v", "}is")) for _, e in ElementTree.iterparse(xml))

    def _percent_styles(self) -> set[str]:
        styles = self._tree(self.styles) if self.styles else ElementTree.Element("")
        own = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
        codes = {"9": "0%", "10": "0.00%"} | own
        shown = (codes.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/*"))
        return {str(at) for at, code in enumerate(shown) if _PERCENT.match(code)}

    def markup(self, sheet: str) -> Markup:
        """Refuses a sheet past the limit, since calamine takes memory for its whole range."""
        found, percent = Markup(stale=self.says("calcPr", "fullCalcOnLoad")), self._percent_styles()
        row = column = rows = columns = filled = 0
        cell: dict[str, str] = {}

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal row, column, rows, columns, filled, cell
            tag = tag.rpartition(":")[2] if ":" in tag else tag
            if tag == "c":
                cell, letters = attributes, attributes.get("r", "").rstrip(digits)
                row = position(cell["r"])[0] if letters and not column else row
                column = _column(letters) if letters else column + 1
            elif tag == "v" or tag == "is":
                rows, columns = row if row > rows else rows, column if column > columns else columns
                filled += 1
                if percent and cell.get("s") in percent and cell.get("t", "n") == "n":
                    found.percents[column] += 1
            elif tag == "row":
                pulse()
                row, column, cell = int(attributes.get("r", row + 1)), 0, {}
            elif tag == "f" and column:
                spills = attributes.get("t") in ("array", "dataTable") and "ref" in attributes
                last = position(attributes["ref"].split(":")[-1]) if spills else (row, column)
                found.computed.append(Block(row, column, *last))
                if cell.get("t") != "str":
                    found.formulas.add((row, column))
            elif tag == "ext":  # Rules and sparklines have formulas too.
                column = 0

        parser = expat.ParserCreate()
        parser.StartElementHandler = start
        with self.archive.open(self.sheets[sheet]) as xml:
            parser.ParseFile(xml)
        _limits.check_sheet(sheet, rows, columns, filled)
        return found


def open_document_markup(archive: zipfile.ZipFile, sheet: str) -> Markup:
    """The merged cells, percentages and durations of a sheet of an ``.ods`` file."""
    found, inside, row, rows, column = Markup(), False, 0, 1, 1

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal inside, row, rows, column
        if tag == "table:table":
            inside = attributes.get("table:name") == sheet
        elif inside and tag == "table:table-row":
            row, rows, column = row + rows, int(attributes.get("table:number-rows-repeated", 1)), 1
        elif inside and tag.endswith("table-cell"):
            if (down := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                found.merged.append(Block(row, column, row + down - 1, column))
            width = min(int(attributes.get("table:number-columns-repeated", 1)), 2**14)
            if attributes.get("office:value-type") == "percentage":
                found.percents.update(dict.fromkeys(range(column, column + width), rows))
            if attributes.get("office:value-type") == "time":
                found.durations.update(range(column, column + width))
            column += width

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open("content.xml") as xml:
        parser.ParseFile(xml)
    return found
