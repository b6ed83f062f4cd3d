"""``fill --where`` and ``--limits``: which gaps are filled, and between which bounds."""

import operator
import re
import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import FileRows, head, open_files
from graphlearn.core import Array, listing, nearest, warn
from graphlearn.io.tables import (
    LIMIT,
    Batch,
    Options,
    Reading,
    TableFile,
    find_column,
    match_names,
    spell,
    tidy,
    unnamed,
)
from graphlearn.relations.gaps.rules import GapRule, find_gap_rule, spelled

_RELATIONS = {
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_RELATION = re.compile("|".join(_RELATIONS))
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_OPPOSITE = {"=": "!=", "<=": ">", ">=": "<"}
# Rules are looked for in this many rows, and in tables of up to so many columns.
_RULE_ROWS, _RULE_COLUMNS = 5000, 200
_SPELLED_RULES = 3
# The share that counts as most. A column that is mostly blank may list only what is there.
_MOSTLY = 2 / 3


def named_column(text: str, table: TableFile) -> str | None:
    """The column that some text names as a whole."""
    return match_names([text.strip()], table.columns).get(text.strip())


@dataclass(frozen=True)
class Condition:
    """A ``column`` is filled only where ``other`` stands in a ``relation`` to a ``value``."""

    column: str
    other: str
    relation: str
    value: Any

    @staticmethod
    def parts(text: str, table: TableFile, flag: str = "--where") -> tuple[str, str, str, str]:
        """The two columns, the relation, and the value as it was typed."""
        # A header may hold a colon or a sign itself, so each way to cut the text is tried.
        cuts = [
            (text[: colon.start()], text[colon.end() : sign.start()], sign[0], text[sign.end() :])
            for colon in re.finditer(":", text)
            for sign in _RELATION.finditer(text, colon.end())
        ]
        if not cuts:
            raise ValueError(
                "--where takes a column, alone or with a condition on another, as in "
                f"'cigarettes:smoker=yes' or 'pension:age>=60'; got {text!r}. "
                + nearest(text, table.columns)
            )
        *names, relation, value = max(
            cuts, key=lambda cut: sum(bool(named_column(name, table)) for name in cut[:2])
        )
        column, other = (find_column(name.strip(), table.columns, flag) for name in names)
        return column, other, relation, value.strip()

    @classmethod
    def read(cls, text: str, table: TableFile, flag: str = "--where") -> "Condition":
        column, other, relation, typed = cls.parts(text, table, flag)
        values = unnamed(head(table).values[other])
        if values.dtype.is_numeric():
            return cls(
                column, other, relation, read_number(typed, other, _mark(table, other), flag)
            )
        if values.dtype.is_temporal():
            return cls(column, other, relation, _time(typed, other, values.dtype, flag))
        if relation not in ("=", "!="):
            raise ValueError(f"{flag} can only use = or != on {other!r}, which holds labels.")
        levels = spell(values.drop_nulls()).unique(maintain_order=True).to_list()
        if not (level := match_names([typed], levels)) and table.in_memory:
            raise ValueError(f"{flag}: {other!r} is never {typed!r}. {nearest(typed, levels)}")
        return cls(column, other, relation, level.get(typed, typed))

    def holds(self, other: pl.Series) -> pl.Series:
        """Null where the other column is."""
        values = spell(other) if isinstance(self.value, str) else unnamed(other)
        if isinstance(self.value, datetime):
            if values.dtype == pl.Datetime:
                values = values.dt.replace_time_zone(None)
            values = values.cast(pl.Datetime("us"))
        return _RELATIONS[self.relation](values, self.value)


def _mark(table: TableFile, column: str) -> str:
    return table.readings[column].mark


def read_number(typed: str, column: str, mark: str, flag: str) -> float:
    """Either decimal mark will do, unless it is not the column's and could part thousands."""
    value = pl.Series([typed.replace(",", ".")]).cast(pl.Float64, strict=False)[0]
    if value is None or (mark not in typed and _THOUSANDS.fullmatch(typed)):
        raise ValueError(
            f"{flag} needs a number such as 60000 or 1{mark}5 for {column!r}; got {typed!r}."
        )
    return float(value)


def _time(typed: str, column: str, dtype: pl.DataType, flag: str) -> datetime | time:
    """A time by the column's own clock."""
    if dtype == pl.Duration:
        raise ValueError(f"{flag} cannot compare durations. Save {column!r} as a number.")
    kind, example = (time, "06:30") if dtype == pl.Time else (datetime, "2024-01-31 06:30")
    try:
        return kind.fromisoformat(typed).replace(tzinfo=None)
    except ValueError:
        raise ValueError(
            f"{flag} needs a time such as {example} for {column!r}; got {typed!r}."
        ) from None


def with_limits_missing(files: Sequence[str], options: Options) -> Options:
    """Options under which such cells as ``<0.7`` are gaps, in the columns that hold numbers."""

    def hiding(cells: dict[str, set[str]]) -> Options:
        entries = (f"{name}={cell}" for name in cells for cell in cells[name])
        return replace(options, missing=[*options.missing, *entries])

    # The notices come again when the file is read in earnest.
    with warnings.catch_warnings(action="ignore"):
        table = open_files(files, replace(options, lenient=True))
        found: dict[str, set[str]] = {}
        for cells in (c for b in table.batches() for c in b.cells.frame if c.dtype == pl.String):
            text = tidy(unnamed(cells))
            if limits := set(text.filter(text.str.contains(LIMIT)).unique()):
                found.setdefault(cells.name, set()).update(limits)
        table = open_files(files, replace(hiding(found), lenient=True))
        numbers = {
            name: cells
            for name, cells in found.items()
            if table.readings[name].holds == "number" and table.gaps[name] < table.n_rows
        }
    if not numbers:
        warn("--limits found no cell such as <0.7 or >100 in a column of numbers.")
    # With two measured values, a column would otherwise be a label, which takes no bounds.
    return replace(hiding(numbers), numbers=(*options.numbers, *numbers))


@dataclass(frozen=True)
class FillRules:
    """The ``columns`` to fill, those that ``--where`` has ``named``, and its ``conditions``."""

    table: TableFile
    columns: list[str]
    named: list[str]
    conditions: list[Condition]
    limits: bool
    readings: dict[str, Reading]  # Of the other columns that the conditions name.

    def values(self, batch: Batch) -> dict[str, pl.Series]:
        """A batch's columns, as the conditions are to see them."""
        own = {name: r.read(batch.cells.frame[name]) for name, r in self.readings.items()}
        return batch.values.to_dict() | own

    def arguments(self, batch: Batch) -> dict[str, dict[str, Array]]:
        """``where``, ``lower`` and ``upper`` for a batch, by the file's names."""
        # A condition on a gap waits until that gap is filled.
        where = {
            name: self.allowed(name, self.values(batch), unknown=True).to_numpy()
            for name in self.named
        }
        lower, upper = {}, {}
        for name in self.columns if self.limits else ():
            if (bounds := self.bounds(batch, name)) is not None:
                lower[name], upper[name] = bounds
        return {"where": where, "lower": lower, "upper": upper}

    def allowed(self, name: str, values: dict[str, pl.Series], *, unknown: bool) -> pl.Series:
        """Where all of a column's conditions hold. One on a gap counts as ``unknown``."""
        mask = pl.repeat(True, len(values[name]), eager=True)
        for condition in (c for c in self.conditions if c.column == name):
            mask &= condition.holds(values[condition.other]).fill_null(unknown)
        return mask

    def withdraw_barred(self, batch: Batch, filled: dict[str, pl.Series]) -> None:
        """A fill that is not written must not meet a condition. Each pass follows a chain on."""
        links = {c.column for c in self.conditions} & {c.other for c in self.conditions}
        for name in sorted(links) * len(links):
            kept = batch.values[name].is_not_null() | self.allowed(name, filled, unknown=False)
            filled[name] = pl.select(pl.when(kept).then(filled[name])).to_series()

    def bounds(self, batch: Batch, name: str) -> tuple[Array, Array] | None:
        """Each row's inclusive bounds, NaN for none; None if no row has any."""
        cells, reading = unnamed(batch.cells.frame[name]), self.table.readings[name]
        if not self.limits or cells.dtype != pl.String or reading.holds != "number":
            return None
        sign, equal, number = tidy(cells).str.extract_groups(LIMIT).struct.unnest()
        if sign.null_count() == len(sign):
            return None
        value = Reading("number", mark=reading.mark).read(number.alias("")).to_numpy()
        below, above = (
            sign.is_in(signs).fill_null(False).to_numpy() for signs in (["<", "≤"], [">", "≥"])
        )
        strict = (sign.is_in(["<", ">"]) & (equal == "")).fill_null(False).to_numpy()
        # Small enough to change nothing else, and large enough to show in four digits.
        margin = strict * np.minimum(np.abs(value) * 1e-3, 1e-3).clip(1e-300)
        return np.where(above, value + margin, np.nan), np.where(below, value - margin, np.nan)

    def notice_of_doubts(self, filled: Mapping[str, int]) -> None:
        """Name the filled columns whose blanks may be meant, which only the user can know."""
        first = next(self.table.batches())
        table = FileRows.of(first.values, first.cells.lines).table()
        table = table.take(np.arange(0, len(table), len(table) // _RULE_ROWS + 1))
        names = [name for name in table.names if str(name) in self.columns][:_RULE_COLUMNS]
        found, sparse = {}, []
        for name in (name for name in names if str(name) in filled):
            if str(name) not in self.named and self.bounds(first, str(name)) is None:
                others, gaps = [other for other in names if other != name], ~table[name].observed
                rule = find_gap_rule(table, gaps, others, by_gaps=False)
                # A rule under which the cells were left blank needs no more words.
                left = 1 - filled[str(name)] / max(self.table.gaps[str(name)], 1)
                if rule and left < _MOSTLY * rule.rows.sum() / gaps.sum():
                    found[str(name)] = rule
                elif filled[str(name)] > _MOSTLY * self.table.n_rows:
                    sparse.append(str(name))
        for name, rule in list(found.items())[:_SPELLED_RULES]:
            warn(
                f"{name!r} is blank {rule}, and was filled there. If it does not apply to such "
                f"rows, add {_flags(name, rule, _mark(self.table, str(rule.other)))}."
            )
        if rest := list(found)[_SPELLED_RULES:]:
            warn(f"the gaps of {listing(rest)} follow such rules too; inspect --gaps lists them.")
        if sparse:
            flags = " ".join(f"--ignore {shlex.quote(name)}" for name in sparse[:_SPELLED_RULES])
            warn(
                f"most cells of {listing(sparse)} were blank, and are now fills. If a blank means "
                f"that there is none, add {flags}."
            )


def _flags(name: str, rule: GapRule, mark: str) -> str:
    values = (
        spelled(value).replace(".", mark if isinstance(value, float) else ".")
        for value in rule.values
    )
    conditions = (f"{name}:{rule.other}{_OPPOSITE[rule.relation]}{value}" for value in values)
    return " ".join(f"--where {shlex.quote(condition)}" for condition in conditions)
