"""What every format gives: batches of cells as they were typed, and where each row stood."""

import re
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


@dataclass(frozen=True)
class Cells:
    """Some rows. A column is text, unless its format stores it with a type."""

    frame: pl.DataFrame
    lines: pl.Series
    where: str = "line {}"

    def place(self, line: int) -> str:
        """A row's line as a message gives it."""
        return self.where.replace("{}", str(line), 1)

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
    header_row: int | None = None
    columns: tuple[int, ...] = ()
    text: tuple[str, ...] = ()  # The names of the columns in which every number is stored as text.
    others: tuple[str, ...] = ()  # The other sheets that hold anything.
    # The stored values from A1 on, and the cells that formulas fill or that are merged.
    rows: Sequence[Sequence[Any]] = field(default=(), compare=False, repr=False)
    computed: Sequence[Block] = field(default=(), compare=False, repr=False)
    merged: Sequence[Block] = field(default=(), compare=False, repr=False)


class Codebook(NamedTuple):
    """A file of SPSS, Stata or SAS, as pyreadstat gives it: stored values, and what they mean."""

    kind: str
    columns: dict[str, list[Any]]
    about: Any


@dataclass(frozen=True)
class Source:
    """A table that can be read again and again, in at least one batch.

    ``text`` and ``durations`` name the columns that the format itself declares to be such, and
    ``separator`` is a hint about the decimal mark.
    """

    name: str
    columns: list[str]
    batches: Callable[[], Iterator[Cells]]
    separator: str | None = None
    text: Sequence[str] = ()
    dialect: Dialect | None = None
    sheet: Sheet | None = None
    durations: Sequence[str] = ()
    semicolons: bool = False  # Whether they set the cells apart, in each of its files.
    escaped: bool = False  # Whether an apostrophe stands before text that would be a formula.
    units: Mapping[str, str] = field(default_factory=dict)
    # The survey lists here the columns of plain fractions, which later batches may give as floats.
    floats: set[str] = field(default_factory=set)
    codebook: Codebook | None = None
    # The columns whose type a codebook gives, with the label of each code.
    declared: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)


def in_memory(name: str, cells: Cells, text: Sequence[str] = ()) -> Source:
    return Source(name, cells.frame.columns, lambda: iter([cells]), text=text)


def from_text(columns: Mapping[str, Sequence[str]], lines: Sequence[int]) -> Cells:
    """Cells from Python's strings, of which the empty ones are gaps."""
    text = {
        key: pl.Series([c or None for c in cells], dtype=pl.String)
        for key, cells in columns.items()
    }
    return Cells(pl.DataFrame(text), pl.Series(lines, dtype=pl.Int64))


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, eager=True)


def spell_stored(number: float) -> str:
    """A stored number among cells of text, spelled so that no decimal mark can misread it."""
    if isinstance(number, int) or (number.is_integer() and abs(number) < 2**53):
        return str(int(number))
    text = repr(number)
    return text + "0" if re.match(POINT_OR_THOUSANDS, text) else text
