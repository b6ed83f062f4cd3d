"""A network's fills for a batch of a file: asking for them, spelling them, and their log."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from graphlearn.cli._data import FileRows, carried
from graphlearn.cli._images import ImagePaths
from graphlearn.cli._model import FittedModel, Questions
from graphlearn.cli.commands._fill_rules import FillRules
from graphlearn.core import Array
from graphlearn.io.tables import Batch, Copy, Fills, as_series, spell, spell_like, unnamed
from graphlearn.networks import Reason, Withheld, drawn_copies, filled_copy

_LOG = {
    "row": pl.Int64,
    "column": pl.String,
    "was": pl.String,
    "value": pl.String,
    "confidence": pl.Float64,
    "low_90": pl.String,
    "high_90": pl.String,
}
_MOST_DECIMALS = 8

# Some rows, with such arguments as ``where``, ``lower`` and ``upper`` for them.
Ruled = tuple[FileRows, dict[str, dict[Hashable, Array]]]


@dataclass(frozen=True)
class Filled:
    """The filled columns, the gaps left on purpose, and the fills' confidences or intervals."""

    columns: dict[str, Any]
    withheld: list[Withheld]
    confidence: dict[str, Array] = field(default_factory=dict)
    intervals: dict[str, Array] = field(default_factory=dict)


def impute(model: FittedModel, least: float | None, logged: bool, ruled: Ruled) -> Filled:
    rows, rules = ruled
    _check(model, rows)
    level = 0.9 if logged else None
    filled, found = filled_copy(model.estimator, rows.columns, least, level, **rules)
    certainties = (found.confidence, found.intervals) if logged else ()
    return Filled(_by_name(filled), found.withheld, *map(_by_name, certainties))


def sample(model: FittedModel, draws: int, seed: int | None, ruled: Ruled) -> list[Filled]:
    rows, rules = ruled
    _check(model, rows)
    copies = drawn_copies(model.estimator, rows.columns, draws, seed, **rules)
    return [Filled(_by_name(columns), withheld) for columns, withheld in copies]


def _check(model: FittedModel, rows: FileRows) -> None:
    """Read the rows now, so that a refusal counts rows as the file does."""
    X = rows.table()
    for source in model.classes.values():
        source.read(X)


def _by_name(columns: dict[Hashable, Any]) -> dict[str, Any]:
    return {str(name): cells for name, cells in columns.items()}


def _decimals(observed: pl.Series) -> int | None:
    """How many decimals a column of numbers shows."""
    shown = observed.drop_nulls().cast(pl.Float64).to_numpy()
    # A converted number may be off in its last bit, as 10.357019999999999 is.
    exact = (np.allclose(shown.round(d), shown, 1e-14, 0) for d in range(_MOST_DECIMALS + 1))
    return next((d for d, holds in enumerate(exact) if holds), None)


def _rounded(fills: pl.Series, observed: pl.Series, alike: bool) -> pl.Series:
    """Numbers to the decimals that their column shows; unless ``alike``, to four digits or more."""
    if not fills.dtype.is_float() or (decimals := _decimals(observed)) is None:
        return fills
    if alike and decimals:
        return fills.round(decimals)
    large = (fills.abs() >= 10.0 ** (3 - decimals)).fill_null(False)
    return fills.round(decimals).zip_with(large, fills.round_sig_figs(4))


def _inside(fills: pl.Series, rounded: pl.Series, lower: Array, upper: Array) -> pl.Series:
    """Rounded numbers, with as many more digits as keep each within its bounds, and off zero."""

    def fits(numbers: pl.Series) -> pl.Series:
        values, bounded = numbers.to_numpy(), ~(np.isnan(lower) & np.isnan(upper))
        return pl.Series(~((values < lower) | (values > upper) | (bounded & (values == 0))))

    for digits in (2, 4, 8):
        rounded = rounded.zip_with(fits(rounded), fills.round_sig_figs(digits))
    return rounded.zip_with(fits(rounded), fills)


class Filler:
    """Picks the fills out of each batch's answer, and keeps count."""

    def __init__(self, asked: Questions, copy: Copy | None, rules: FillRules) -> None:
        self.asked, self.copy, self.rules = asked, copy, rules
        self.filled: Counter[str] = Counter()
        self.left: Counter[str] = Counter()
        self.locked: Counter[str] = Counter()
        self.barred: Counter[str] = Counter()
        # By a reason and its rule, as in `Withheld`.
        self.withheld: dict[Reason, dict[str, Counter[str]]] = {}

    def ruled(self, batch: Batch, **more: dict[str, Array]) -> Ruled:
        rows = self.asked.rows(batch)
        own = {str(name): name for name in rows.columns}
        rules = (self.rules.arguments(batch) | more).items()
        return rows, {key: {own[name]: rule[name] for name in rule} for key, rule in rules if rule}

    def __call__(self, batch: Batch, answer: Filled) -> dict[str, Fills]:
        self.left.update({n: batch.values[n].null_count() for n in carried(self.asked.table)})
        values = self.rules.values(batch)
        for name in self.rules.columns:
            new = answer.columns[name]
            values[name] = unnamed(new) if isinstance(new, pl.Series) else as_series("", new)
            if isinstance(paths := self.asked.recoded.get(name), ImagePaths):
                values[name] = paths.as_typed(values[name])
        self.rules.withdraw_barred(batch, values)
        for each in answer.withheld:
            if (name := str(each.column)) in self.rules.columns:
                allowed = self.rules.allowed(name, values, unknown=False).to_numpy()
                if gaps := int(allowed[each.rows].sum()):
                    by_rule = self.withheld.setdefault(each.reason, {})
                    by_rule.setdefault(each.rule, Counter())[name] += gaps
                    self.left[name] -= gaps
        return {name: self._fills(batch, name, values) for name in self.rules.columns}

    def _fills(self, batch: Batch, name: str, filled: dict[str, pl.Series]) -> Fills:
        values, reading = unnamed(batch.values[name]), self.asked.table.readings[name]
        new, allowed = filled[name], self.rules.allowed(name, filled, unknown=False)
        at, barred = values.is_null() & new.is_not_null(), int((values.is_null() & ~allowed).sum())
        if self.asked.known[name].holds == "tokens":
            # A sequence is there, and has had its own gaps filled.
            finished = (spell(new) != spell(values)).fill_null(False) & allowed
            at, self.left[name] = at | finished, self.left[name] + int(finished.sum())
        at = (at & allowed).arg_true()
        self.barred[name] += barred
        self.left[name] -= len(at) + barred
        if self.copy is not None:
            locked = self.copy.locked(name, batch.cells.lines.gather(at))
            self.locked[name] += int(locked.sum())
            at = at.filter(~locked)
        self.filled[name] += len(at)
        fills = _rounded(new.gather(at), values, alike=self.copy is not None)
        if fills.dtype.is_float() and (bounds := self.rules.bounds(batch, name)) is not None:
            fills = _inside(new.gather(at), fills, bounds[0][at], bounds[1][at])
        if self.copy is None:
            return Fills(at, fills, reading.spell(fills))
        return Fills(
            at, fills, spell_like(fills, unnamed(batch.cells.frame[name]), values, reading)
        )

    def changes(self, batch: Batch, fills: dict[str, Fills], answer: Filled) -> pl.DataFrame:
        """A batch's part of the log."""
        log = [pl.DataFrame(schema=_LOG)]
        for name, new in fills.items():
            at, cells = new.at, unnamed(batch.cells.frame[name])
            if not len(at):
                continue
            shares = answer.confidence.get(name, np.full(len(cells), np.nan))[at].round(4)
            ends: list[Any] = [[None] * len(at)] * 2
            if name in answer.intervals:
                values = unnamed(batch.values[name])
                ends = [as_series("", end) for end in answer.intervals[name][at].T]
                reading = self.asked.table.readings[name]
                ends = [reading.spell(_rounded(end, values, alike=False)) for end in ends]
            entries = [batch.cells.lines[at], [name] * len(at), spell(cells[at]), new.text, shares]
            columns = dict(zip(_LOG, [*entries, *ends], strict=True))
            log.append(pl.DataFrame(columns, _LOG).fill_nan(None))
        return pl.concat(log).sort("row", maintain_order=True)
