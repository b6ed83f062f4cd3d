"""One pass over a column, batch by batch, that gathers what its typing depends on."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

import polars as pl

from graphlearn.io.tables import _limits
from graphlearn.io.tables._options import Known, way
from graphlearn.io.tables._source import MARKERS, Cells, Declared
from graphlearn.io.tables.cells._dates import DateSurvey, cast_iso, read_durations
from graphlearn.io.tables.cells._numbers import COMPARED_ROWS, NumberSurvey, cast_plain
from graphlearn.io.tables.cells._objects import UUID_BYTES, ObjectSurvey
from graphlearn.io.tables.cells._tally import Tally, distinct_cells
from graphlearn.io.tables.cells._text import spell, tidy

_MARKERS = sorted(MARKERS)
_LONGEST_MARKER = max(len(marker.encode()) for marker in MARKERS)
_PLAIN_NUMBER = re.compile(r"[+-]?\.?[0-9][0-9.]*([eE][+-]?[0-9]+)?")
_FIRST_ROWS = 5000
_FEW_LEVELS = 1000
_COMPARED_LEVELS = 10  # So many comparisons cost as much as one look-up.


@dataclass(frozen=True)
class ColumnSettings:
    """What the user or a model has settled about a column."""

    known: Known = field(default_factory=Known)
    missing: frozenset[str] = frozenset()
    keep: frozenset[str] = frozenset()
    verbatim: bool = False  # An id: no cell is a marker or another's spelling.
    escaped: bool = False  # Whether an apostrophe stands before text that would be a formula.


def hide(column: pl.Series, missing: frozenset[str]) -> pl.Series:
    """Blank the cells that the user calls missing; -999 also stands for -999.0."""
    # Polars would take a name such as "*" for a pattern.
    column = column.alias("cells")
    if isinstance(column.dtype, pl.Struct):
        column = spell(column)
    if column.dtype.is_float() and math.isnan(column.sum()):
        column = column.fill_nan(None)
    if not missing or column.dtype.is_nested() or column.dtype == pl.Object:
        return column
    listed = pl.Series(sorted(missing))
    text = tidy(spell(column), escaped=True)
    hidden = text.is_in(listed.implode())
    if (numbers := listed.cast(pl.Float64, strict=False).drop_nulls()).len():
        values = text.str.replace(r",0+$", "").cast(pl.Float64, strict=False)
        hidden |= values.is_in(numbers.implode()) & ~text.str.contains("^0[0-9]")
    return pl.select(pl.when(~hidden.fill_null(False)).then(column).alias(column.name)).to_series()


@dataclass
class Survey:
    """A column's cells by sort. Each observed cell of text counts under exactly one."""

    name: str
    settings: ColumnSettings
    declared: Declared
    stored: pl.DataType | None = None
    stored_count: int = 0
    stored_ids: bool = False  # UUIDs, or whole decimals that a float would merge.
    markers: Counter[str] = field(default_factory=Counter)
    numbers: NumberSurvey = field(default_factory=NumberSurvey)
    dates: DateSurvey = field(default_factory=DateSurvey)
    objects: ObjectSurvey = field(default_factory=ObjectSurvey)
    words: Tally = field(default_factory=Tally)
    # Every cell that a program would not have written as a number or a date.
    spellings: Tally = field(default_factory=Tally)
    not_numbers: Tally = field(default_factory=Tally)
    untidy: bool = False
    durations: bool = False  # They are expected, and no cell so far spells anything else.

    @property
    def observed(self) -> int:
        objects = sum(tally.count for tally in self.objects.sorts.values())
        return self.numbers.count + self.dates.count + objects + self.words.count

    def present(self, blanked: Collection[str]) -> int:
        """How many cells hold a value, if these markers mean missing."""
        levels = sum(count for marker, count in self.markers.items() if marker not in blanked)
        return self.stored_count + self.observed + levels

    def add(self, cells: Cells) -> pl.Series | None:
        """Survey a batch. Returns its plain numbers or dates, if it was cast on the way."""
        column = hide(cells.frame[self.name], self.settings.missing)
        if column.dtype != pl.String:
            self._add_stored(column, cells)
            return None
        if column.null_count() == len(column):
            return None
        plain = None if self._is_free_text else self._add_plain(column, cells)
        if plain is None:
            self._add_text(column, cells.lines, cells)
        elif plain.null_count() > column.null_count():
            rest = plain.is_null() & column.is_not_null()
            self._add_text(column.filter(rest), cells.lines.filter(rest), cells)
        return plain

    @property
    def is_plain_fractions(self) -> bool:
        """Whether so many cells, and no others, have a decimal point that their text can go."""
        numbers, odd = self.numbers, self.markers or self.spellings or self.settings.missing
        shown = numbers.count > COMPARED_ROWS and numbers.fractions and bool(numbers.marks["."])
        return shown and not (odd or numbers.twins) and self.settings.known.holds == "any"

    @property
    def _is_free_text(self) -> bool:
        """Thousands of distinct words that outnumber all else: nothing later can change that."""
        many = self.words.overflowed and self.words.count > 0.9 * self.observed
        return many and self.settings.known.holds in ("any", "text") and not self.durations

    def _add_stored(self, column: pl.Series, cells: Cells) -> None:
        if self.numbers.count:  # Its first batches came as text.
            self.numbers.count += column.count()
        else:
            self.stored, self.stored_count = column.dtype, self.stored_count + column.count()
        if column.dtype == pl.Binary:
            self.stored_ids |= set(column.bin.size().drop_nulls().unique()) == {UUID_BYTES}
        elif isinstance(column.dtype, pl.Decimal):
            values = column.cast(pl.Float64)
            self.stored_ids |= bool((values.abs() >= 2**53).any()) and not column.dtype.scale
        unbounded = column.dtype.is_float() and not math.isfinite(column.sum())
        if unbounded and (at := column.is_infinite().index_of(True)) is not None:
            raise ValueError(
                f"column {self.name!r} holds numbers, but {cells.place(cells.lines[at])} has "
                f"{column[at]}. Correct it, or use " + way("missing", column[at], self.name) + "."
            )

    def _add_plain(self, text: pl.Series, cells: Cells) -> pl.Series | None:
        head = text.head(20).drop_nulls()
        for first in head if len(head) else text.drop_nulls().head(20):
            if _PLAIN_NUMBER.fullmatch(first):
                if self.settings.known.levels or self.dates.count:
                    return None
                values = cast_plain(text)
                self.numbers.add_plain(text, values, cells)
                return values
            if self.numbers.count or self.settings.known.holds == "number":
                continue
            if (dates := cast_iso(text, first)) is not None:
                self.dates.add_plain(dates)
                return dates
        return None

    def _add_text(self, text: pl.Series, lines: pl.Series, cells: Cells) -> None:
        sizes = text.str.len_bytes()
        if (long := sizes > _limits.MAX_CELL_BYTES).any():
            raise _limits.long_cell(cells.place(lines.filter(long)[0]))
        if not self.words and len(text) > 4 * _FIRST_ROWS:
            # The first rows may show that this is free text, which needs little more.
            self._add_text(text.head(_FIRST_ROWS), lines.head(_FIRST_ROWS), cells)
            text, lines, sizes = text[_FIRST_ROWS:], lines[_FIRST_ROWS:], sizes[_FIRST_ROWS:]
        if self._is_free_text:
            if (neat := tidy(text, self.settings.escaped)) is not text:
                self.untidy, sizes = True, neat.str.len_bytes()
            short = neat.filter(sizes <= _LONGEST_MARKER)
            markers = short.filter(short.str.to_lowercase().is_in(_MARKERS))
            self.markers.update(dict(markers.alias("").value_counts().iter_rows()))
            self.words.count += neat.count() - len(markers)
            return
        if 0 < len(self.words.distinct) < _FEW_LEVELS and self.words.count == self.observed:
            # Levels that are already known need only be counted.
            levels = list(self.words.distinct)
            quick = len(levels) < _COMPARED_LEVELS
            new = reduce(and_, (text != x for x in levels)) if quick else ~text.is_in(levels)
            self.words.count += text.count() - int(new.sum())
            if not new.any():
                return
            text, lines = text.filter(new), lines.filter(new)
        found = distinct_cells(text, lines)
        if (neat := tidy(raw := found["text"], self.settings.escaped)) is not raw:
            self.untidy, found = True, found.with_columns(neat)
        marked = neat.str.to_lowercase().is_in(_MARKERS)
        for marker, count in found.filter(marked).select("text", "count").iter_rows():
            self.markers[marker] += count
        if marked.all():
            return
        found = found.filter(~marked)
        self.spellings.add(found, cells)
        self.durations = self.durations and not read_durations(found["text"]).has_nulls()
        if found["text"].str.contains(r"\d|^[\[{]").any():
            found = self.numbers.add(found, cells)
            self.not_numbers.add(found, cells)
            found = self.objects.add(self.dates.add(found, cells), cells)
        else:
            self.not_numbers.add(found, cells)
        self.words.add(found, cells)
