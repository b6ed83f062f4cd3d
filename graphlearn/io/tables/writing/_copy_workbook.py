"""A copy of a workbook with its gaps filled and tinted, edited with openpyxl."""

import datetime
import io
import re
import warnings
import zipfile
from copy import copy
from pathlib import Path
from typing import IO, Any
from xml.sax.saxutils import escape

import openpyxl
import polars as pl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell
from openpyxl.styles import PatternFill
from openpyxl.utils.datetime import to_excel

from graphlearn.core import warn
from graphlearn.io.tables._bytes import extension, whole
from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables._source import Sheet
from graphlearn.io.tables.writing._fills import FilledBatches, unnamed
from graphlearn.io.tables.writing._stored import cell_values
from graphlearn.io.tables.writing._write import in_utc

_TINT = PatternFill("solid", fgColor="FFFFF2CC")
# What openpyxl drops without a word, by the start of its part's name.
_PARTS = {
    "xl/activeX/": "controls",
    "xl/ctrlProps/": "controls",
    "xl/connections": "data connections",
    "xl/diagrams/": "SmartArt",
    "xl/embeddings/": "embedded files",
    "xl/media/": "some pictures",
    "xl/metadata": "the spilling of array formulas",
    "xl/model/": "the data model",
    "xl/richData/": "pictures and linked data in cells",
    "xl/slicers/": "slicers",
    "xl/threadedComments/": "threaded comments",
    "xl/timelines/": "timelines",
    "xl/vbaProject": "macros",
    "customXml/": "custom XML, such as queries",
    "_xmlsignatures/": "signatures",
}
_FORMULA_CELL = re.compile(r'<c r="(\w+)"([^>]*)>(<f[^>]*/>|<f[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)')


def _losses(before: zipfile.ZipFile, after: zipfile.ZipFile) -> list[str]:
    def count(archive: zipfile.ZipFile, start: str) -> int:
        return sum(name.startswith(start) and name[-1] != "/" for name in archive.namelist())

    lost = [what for start, what in _PARTS.items() if count(after, start) < count(before, start)]
    drawings = [name for name in before.namelist() if re.fullmatch(r"xl/drawings/\w+\.xml", name)]
    if any(re.search(rb"<(\w+:)?(sp|cxnSp)[ >]", before.read(name)) for name in drawings):
        lost.append("shapes and text boxes")
    # These are kept, but drawn anew.
    redrawn = {"xl/charts/": "the exact look of charts", "xl/comments": "the look of notes"}
    return lost + [what for start, what in redrawn.items() if count(before, start)]


def _with_results(xml: str, results: Any, epoch: datetime.datetime) -> str:
    """A sheet with its formulas' saved results, which openpyxl leaves out and readers need."""

    def restored(found: re.Match[str]) -> str:
        cell = results[found[1]]
        kind, value = {"s": "str", "d": "n"}.get(cell.data_type, cell.data_type), cell.value
        if value is None and kind != "str":
            return found[0]
        if cell.data_type == "d":
            value = to_excel(value, epoch)
        text = escape(str(int(value) if kind == "b" else "" if value is None else value))
        style = re.sub(r' t="\w+"', "", found[2])
        return f'<c r="{found[1]}"{style} t="{kind}">{found[3]}<v>{text}</v>'

    return _FORMULA_CELL.sub(restored, xml)


class WorkbookCopy:
    """A workbook that is open for filling."""

    def __init__(self, table: TableFile, place: Sheet) -> None:
        self.path, self.data = Path(table.name), whole(Path(table.name))
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always", UserWarning)
            macros = extension(self.path) == ".xlsm"
            try:
                self.book = openpyxl.load_workbook(
                    io.BytesIO(self.data), keep_vba=macros, rich_text=True
                )
            except (ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
                raise ValueError(
                    f"{self.path} holds something that cannot be copied "
                    f"({str(error).splitlines()[0]}). Leave --same-format out."
                ) from error
        said = (str(complaint.message) for complaint in complaints)
        self.lost = [
            re.sub(r"(.*) extension is not supported.*", r"its \1 extension", text)
            for text in said
            if "no default style" not in text
        ]
        self.sheet = self.book[place.name]
        self.columns = dict(zip(table.columns, place.columns, strict=True))

    def locked(self, name: str, rows: pl.Series) -> pl.Series:
        """Which of some gaps hold a formula, or lie under a merged cell."""
        cells = (self.sheet.cell(row, self.columns[name]) for row in rows)
        return pl.Series(
            [isinstance(c, MergedCell) or c.data_type == "f" for c in cells], dtype=pl.Boolean
        )

    def _fill(self, batches: FilledBatches) -> int:
        filled = 0
        for batch, fills in batches:
            for name, new in fills.items():
                rows, column = batch.cells.lines, self.columns[name]
                held = rows.filter(unnamed(batch.values[name]).is_not_null())
                others = [self.sheet.cell(row, column) for row in held]
                values = cell_values(new, [c.value for c in others if c.data_type != "f"])
                for row, value in zip(rows.gather(new.at), values, strict=True):
                    cell = self.sheet.cell(row, column)
                    if others and not cell.has_style:
                        cell._style = copy(others[0]._style)
                    elif others and cell.number_format in ("General", "@"):
                        cell.number_format = others[0].number_format
                    if isinstance(value, str):
                        cell.value = ILLEGAL_CHARACTERS_RE.sub(
                            lambda c: f"_x{ord(c[0]):04X}_", value
                        )
                        cell.data_type = "s"  # Never a formula.
                    else:
                        cell.value = in_utc(value)
                    cell.fill = _TINT
                filled += len(values)
        return filled

    def _saved(self) -> zipfile.ZipFile:
        for sheet in self.book.worksheets:
            # Going by rows would create every cell of a sparse sheet.
            for cell in sheet._cells.values():
                if cell.data_type == "n" and cell.value is not None:
                    # openpyxl writes 16 digits of a number, and some need 17.
                    cell._value = repr(cell.value)
        self.book.calculation = (
            self.book.calculation or openpyxl.workbook.properties.CalcProperties()
        )
        self.book.calculation.fullCalcOnLoad = True  # Formulas may depend on the fills.
        self.book.save(saved := io.BytesIO())
        return zipfile.ZipFile(saved)

    def write(self, batches: FilledBatches, file: IO[bytes]) -> None:
        if not self._fill(batches):
            file.write(self.data)
            return
        saved, results = self._saved(), None
        titles = {sheet.path.lstrip("/"): sheet.title for sheet in self.book.worksheets}
        with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in saved.namelist():
                part = saved.read(name)
                if name in titles and _FORMULA_CELL.search(xml := part.decode()):
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore", UserWarning)  # Those of the first load.
                        results = results or openpyxl.load_workbook(
                            io.BytesIO(self.data), data_only=True
                        )
                    part = _with_results(xml, results[titles[name]], self.book.epoch).encode()
                archive.writestr(name, part)
        file.write(packed.getvalue())
        if lost := [*_losses(zipfile.ZipFile(io.BytesIO(self.data)), saved), *self.lost]:
            warn(f"the copy of {self.path} does not keep: {'; '.join(dict.fromkeys(lost))}.")
