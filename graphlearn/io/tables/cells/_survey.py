"""One pass over a column, batch by batch, that tallies the traits that its typing depends on.

Each observed cell of text is a "number", a "date", an "object" or a "word". Cells as a program
writes them are cast in bulk; the others are parsed once for each distinct spelling.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Any

import polars as pl

from graphlearn.io._documents import shown
from graphlearn.io.tables import _limits
from graphlearn.io.tables._options import Known, way
from graphlearn.io.tables._source import MARKERS, Cells, Declared, Traits
from graphlearn.io.tables.cells import _dates, _numbers, _objects
from graphlearn.io.tables.cells._text import hide, tidy

_KINDS = {
    "number": (_numbers.MAY_BE_NUMBER, _numbers.number_traits),
    "date": (_dates.MAY_BE_DATE, _dates.date_traits),
    "object": (_objects.MAY_BE_OBJECT, _objects.object_traits),
}
_PLAIN_NUMBER = re.compile(r"[+-]?\.?[0-9][0-9.]*([eE][+-]?[0-9]+)?")
MOST_DISTINCT = 2000
_MOST_LINES = 20  # More rows than this are not headings or notes, and too many for a message.
_FIRST_ROWS = 2500  # These often settle a column, so that the rest need only be counted.
_COMPARED_ROWS = 10_000  # For twins, since telling cells apart costs more than casting them.
_COMPARED_LEVELS = 8  # So many comparisons cost as much as one look-up.


@dataclass
class Tally:
    """How many cells had a trait, the first of them, and the first few lines."""

    count: int = 0
    cell: str = ""
    place: str = ""
    lines: list[int] = field(default_factory=list)

    def add(self, such: pl.Series, found: Cells) -> None:
        if not such.any():
            return
        if len(self.lines) < _MOST_LINES:
            at = such.arg_true()[:_MOST_LINES].to_list()
            self.lines += [found.lines[k] for k in at[: _MOST_LINES - len(self.lines)]]
            if not self.count:
                self.cell, self.place = found.frame["text"][at[0]], found.place(self.lines[0])
        counts = found.frame["count"].filter(such) if "count" in found.frame else such
        self.count += int(counts.sum())

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = f" (and {self.count - 1:,} more like it)" if self.count > 1 else ""
        return f"{self.place} has {shown(self.cell)}{more}"


def _count(counter: Counter[str], found: Cells) -> None:
    """Count distinct cells, until there are too many to be levels."""
    if len(counter) <= MOST_DISTINCT:
        for text, count in found.frame.head(MOST_DISTINCT + 1).iter_rows():
            counter[text] += count


@dataclass
class Survey:
    """What a column's cells have shown so far. ``survey[trait]`` is the `Tally` of a trait."""

    name: str
    known: Known
    declared: Declared
    escaped: bool  # Whether an apostrophe stands before text that would be a formula.
    durations: bool  # They are expected, and no cell so far spells anything else.
    untidy: bool = False
    stored: pl.DataType | None = None
    stored_ids: bool = False  # UUIDs, or whole decimals that a float would merge.
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    # The first distinct "values" and "units" of its numbers.
    samples: dict[str, dict[Any, None]] = field(default_factory=lambda: defaultdict(dict))
    markers: Counter[str] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    spellings: Counter[str] = field(default_factory=Counter)  # All that was not cast in bulk.
    twins: tuple[str, ...] = ()  # Cells that may be different codes, yet are one number.
    twins_are_common: bool = False

    def __getitem__(self, trait: str) -> Tally:
        return self.tallies[trait]

    @property
    def observed(self) -> int:
        return sum(self[kind].count for kind in (*_KINDS, "word"))

    @property
    def is_plain_fractions(self) -> bool:
        """Whether so many cells, and no others, have a decimal point that their text can go."""
        odd = self.markers or self.spellings or self.known.missing or self.twins
        many = self["number"].count > _COMPARED_ROWS
        return many and self._shows_fractions and not odd and self.known.holds == "any"

    @property
    def _shows_fractions(self) -> bool:
        return bool(self["only ."] and self["fraction by ,"])

    @property
    def _is_free_text(self) -> bool:
        """Thousands of distinct words that outnumber all else: nothing later can change that."""
        many = len(self.words) > MOST_DISTINCT and self["word"].count > 0.9 * self.observed
        return many and self.known.holds in ("any", "text") and not self.durations

    def add(self, cells: Cells) -> pl.Series | None:
        """Survey a batch. Returns its plain numbers or dates, if it was cast on the way."""
        column = hide(cells.frame[self.name], self.known.missing)
        if column.dtype != pl.String:
            self._add_stored(column, cells)
            return None
        found = replace(cells, frame=column.to_frame("text"))
        plain = None if self._is_free_text else self._add_plain(column, found)
        if plain is None and not self.words and len(column) > 8 * _FIRST_ROWS:
            self._add_text(found[:_FIRST_ROWS])
            self._add_text(found[_FIRST_ROWS:])
        elif plain is None:
            self._add_text(found)
        elif plain.null_count() > column.null_count():
            self._add_text(found.filter(plain.is_null() & column.is_not_null()))
        return plain

    def _note(self, traits: Traits, found: Cells) -> None:
        for name, column in traits.items():
            if column.dtype == pl.Boolean:
                self[name].add(column, found)
            elif len(sample := self.samples[name]) < 200:
                sample.update(dict.fromkeys(column.drop_nulls().head(1000).to_list()))

    def _add_stored(self, column: pl.Series, cells: Cells) -> None:
        if self["number"]:  # Its first batches came as text.
            self["number"].count += column.count()
        else:
            self.stored = column.dtype
            self["stored"].count += column.count()
        if column.dtype == pl.Binary:
            self.stored_ids |= set(column.bin.size().drop_nulls().unique()) == {_objects.UUID_BYTES}
        elif isinstance(column.dtype, pl.Decimal) and not column.dtype.scale:
            self.stored_ids |= (column.cast(pl.Float64).abs() >= 2**53).any()
        unbounded = column.dtype.is_float() and not math.isfinite(column.sum())
        if unbounded and (at := column.is_infinite().index_of(True)) is not None:
            raise ValueError(
                f"column {self.name!r} holds numbers, but {cells.place(cells.lines[at])} has "
                f"{column[at]}. Correct it, or use " + way("missing", column[at], self.name) + "."
            )

    def _add_plain(self, text: pl.Series, found: Cells) -> pl.Series | None:
        """Cast the cells, if one of the first is a plain number or date."""
        head = [cell for cell in text[:20].to_list() if cell is not None]
        for first in head or text.drop_nulls().head(20):
            if _PLAIN_NUMBER.fullmatch(first):
                wanted = not (self.known.levels or self["date"])
                return self._add_plain_numbers(text, found) if wanted else None
            wanted = not self["number"] and self.known.holds != "number"
            if wanted and (dates := _dates.cast_iso(text, first)) is not None:
                self._note(_dates.plain_date_traits(dates), found)
                return dates
        return None

    def _add_plain_numbers(self, text: pl.Series, found: Cells) -> pl.Series:
        values, early = _numbers.cast_plain(text), self["number"].count < _COMPARED_ROWS
        self._note({"number": values.is_not_null(), "values": values}, found)
        for part in (slice(_FIRST_ROWS), slice(_FIRST_ROWS, None)) if early else [slice(None)]:
            if not self._shows_fractions and len(some := text[part]):
                traits = _numbers.plain_number_traits(some, values[part], bool(self["only ."]))
                self._note(traits, found[part])
        if values.dtype.is_float() and not self.twins_are_common:
            # Among whole numbers, a rare 1E2 may be a code, so there all the cells are compared.
            coded = not (self["fraction by ."] or self.twins) and text.str.contains("[eE]").any()
            if early or coded:
                step = 1 if coded else len(text) // _COMPARED_ROWS + 1
                self.twins, self.twins_are_common = _numbers.twins_of(text[::step], values[::step])
        return values

    def _tidy(self, text: pl.Series) -> pl.Series:
        neat = tidy(text, self.escaped)
        self.untidy |= neat is not text
        return neat

    def _news(self, text: pl.Series) -> pl.Series:
        """Which cells may be something other than one more word."""
        if self._is_free_text:  # A marker is short, or else a spreadsheet's error.
            text = self._tidy(text)
            return (text.str.len_bytes() <= len("null")) | text.str.starts_with("#")
        if not 0 < len(self.words) < MOST_DISTINCT / 2 or self["word"].count < self.observed:
            return text.is_not_null()
        if len(self.words) < _COMPARED_LEVELS:
            return reduce(and_, (text != level for level in self.words))
        return ~text.is_in(list(self.words))

    def _add_text(self, found: Cells) -> None:
        if not (text := found.frame["text"]).count():
            return
        if (long := text.str.len_bytes() > _limits.MAX_CELL_BYTES).any():
            raise _limits.long_cell(found.place(found.lines.filter(long)[0]))
        news = self._news(text)
        self["word"].count += text.count() - int(news.sum())
        if news.any():
            groups = found.frame.with_columns(line=found.lines).filter(news).group_by("text")
            text, counts, lines = groups.agg(count=pl.len(), line=pl.min("line")).sort("line")
            self._add_distinct(Cells(pl.DataFrame([self._tidy(text), counts]), lines, found.where))

    def _add_distinct(self, found: Cells) -> None:
        """Survey tidy cells of ``text``, each with its ``count`` and its first line."""
        marked = found.frame["text"].str.to_lowercase().is_in(MARKERS)
        _count(self.markers, found.filter(marked))
        _count(self.spellings, found := found.filter(~marked))
        if self.durations:
            self.durations = not _dates.read_durations(found.frame["text"]).has_nulls()
        for kind, (pattern, traits_of) in _KINDS.items():
            if (possible := found.frame["text"].str.contains(pattern)).any():
                self._note(traits := traits_of(some := found.filter(possible)), some)
                found = found.without(some.lines.filter(traits[kind]).to_list())
            if kind == "number":
                self["no number"].add(found.lines.is_not_null(), found)
        self["word"].add(found.lines.is_not_null(), found)
        _count(self.words, found)
