"""What every format gives: batches of cells as they were typed, and where each row stood."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

# A cell is compared in lower case with these.
BLANKS = frozenset({"", "?", "n/a", "null", "nan", "<na>"})
_ERRORS = "div/0 value ref num null spill calc field blocked connect busy unknown python"
SHEET_ERRORS = frozenset({"#n/a", "#name?", "#getting_data", *map("#{}!".format, _ERRORS.split())})
# These mean missing among numbers and dates, but can be levels in text.
PLACEHOLDERS = frozenset({"na", "n.a.", "none", "nat", "-", "--", "–", "—", "."})
MARKERS = BLANKS | SHEET_ERRORS | PLACEHOLDERS

ONE_COLUMN = "\x1f"
SPACES = " \t\r\n\x00\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
# "1.234" is a thousand and more where the decimal mark is a comma.
POINT_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"

# What is true of each of some cells, by name. Null counts as false.
Traits = dict[str, pl.Series]


@dataclass(frozen=True)
class Cells:
    """Some rows. A column is text, unless its format stores it with a type."""

    frame: pl.DataFrame
    lines: pl.Series
    where: str = "line {}"

    def place(self, line: int) -> str:
        """A row's line as a message gives it."""
        return self.where.replace("{}", str(line), 1)

    def last_line(self, row: int) -> int:
        """Where a row ends. In a text file, a quoted cell may span several lines."""
        texts = [cell for cell in self.frame.row(row) if isinstance(cell, str)]
        return int(self.lines[row]) + self.where.startswith("line") * "".join(texts).count("\n")

    @staticmethod
    def concat(parts: Sequence["Cells"]) -> "Cells":
        frames, lines = zip(*((part.frame, part.lines) for part in parts), strict=True)
        return Cells(pl.concat(frames), pl.concat(lines), parts[0].where)

    def __getitem__(self, rows: slice) -> "Cells":
        return Cells(self.frame[rows], self.lines[rows], self.where)

    def filter(self, kept: pl.Series) -> "Cells":
        return Cells(self.frame.filter(kept), self.lines.filter(kept), self.where)

    def without(self, lines: Sequence[int]) -> "Cells":
        return self.filter(~self.lines.is_in(lines)) if lines else self


@dataclass(frozen=True)
class Dialect:
    """How a delimited text file is written.

    The table's columns are the first fields of each row, in order, and `Cells.lines` gives the
    line on which each row starts. Lines count from 1, and end in LF, CRLF or CR.
    """

    encoding: str  # Of the bytes after the mark, such as "utf-16-le".
    byte_order_mark: bytes
    separator: str  # " " stands for any run of spaces, and ONE_COLUMN for no separator at all.


class Block(NamedTuple):
    """Some cells of a sheet, from the first row and column to the last."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Sheet:
    """Where a table lies in a workbook, counted from 1. `Cells.lines` gives its rows."""

    name: str
    columns: tuple[int, ...]
    others: tuple[str, ...]  # The other sheets that hold anything.
    # The stored values from A1 on, and the cells that formulas fill or that are merged.
    rows: Sequence[Sequence[Any]] = field(repr=False)
    computed: Sequence[Block]
    merged: Sequence[Block]


class Codebook(NamedTuple):
    """A file of SPSS, Stata or SAS, as pyreadstat gives it: stored values, and what they mean."""

    kind: str
    columns: dict[str, list[Any]]
    about: Any


@dataclass(frozen=True)
class Declared:
    """What a file's format says about a column."""

    text: bool = False  # Its cells are stored as text, so digits alone are codes.
    typed: bool = False  # So are its numbers, but in a workbook, where amounts often are.
    durations: bool = False
    unit: str = ""
    labels: Mapping[Any, str] | None = None  # By code, if a codebook gives the column's type.


@dataclass(frozen=True)
class Source:
    """A table that can be read again and again, in at least one batch."""

    name: str
    columns: dict[str, Declared]
    batches: Callable[[], Iterator[Cells]]
    layout: Dialect | Sheet | Codebook | None = None  # For a copy, if it is one such file.
    separators: frozenset[str] = frozenset({""})  # Of each of its files; "" if that is no text.
    # The survey lists here the columns of plain fractions, which later batches may give as floats.
    floats: set[str] = field(default_factory=set)


def in_memory(
    name: object, cells: Cells, columns: Mapping[str, Declared], layout: Any = None
) -> Source:
    declared = {name: columns.get(name, Declared()) for name in cells.frame.columns}
    return Source(str(name), declared, lambda: iter([cells]), layout)


def from_text(columns: Mapping[str, Sequence[str]], lines: Sequence[int]) -> Cells:
    """Cells from Python's strings, of which the empty ones are gaps."""
    text = {
        key: pl.Series([c or None for c in cells], dtype=pl.String)
        for key, cells in columns.items()
    }
    return Cells(pl.DataFrame(text), pl.Series(lines, dtype=pl.Int64))


def numbered(frame: pl.DataFrame, first: int = 1) -> Cells:
    """Rows that have no lines of their own."""
    return Cells(frame, pl.int_range(first, first + frame.height, eager=True), "row {}")
