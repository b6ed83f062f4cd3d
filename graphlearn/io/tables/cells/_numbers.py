"""Numbers as people type them: either decimal mark, grouped digits, signs and units."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from graphlearn.io.tables._source import POINT_OR_THOUSANDS, Cells
from graphlearn.io.tables.cells._tally import Tally

_LOOKALIKES = dict(zip("０１２３４５６７８９．，－−–’", "0123456789.,---'", strict=True))
# A bound in place of a number: its sign, any equals sign, and the number with any unit.
LIMIT = r"^([<>≤≥])(=?) ?([-+−$€£]?[.,]?[0-9][0-9.,' ]*(?:[eE][-+]?[0-9]+)? ?[^0-9<>]{0,12})$"
_PARTS = (
    r"^(?<open>\()?(?<sign>[+-])? ?(?<currency>[$€£¥₹])? ?(?<inner>-)?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.])?(?:[eE][+-]?[0-9]+)?)(?<minus>-)?(?<close>\))?"
    r"(?<unit> ?(?:[%$€£¥₹]|°[CF]?|[kmµ]g|[cmk]m|m[lL])| \p{L}[\p{L}/%²³]{0,11})?$"
)
_PLAIN_WITH_COMMA = r"^-?[0-9]+(,[0-9]+)?$"
_FRACTION = r"(?:{mark}[0-9]*)?(?:[eE][+-]?[0-9]+)?$"
_WHOLE = (
    r"^(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
)
_REMARK = re.compile(
    r"(?i)[<>≤≥~≈]=? ?(-?[.,]?\d|lo[dq])|([+-]?(inf|infinity|∞)|n\.?d\.?|bdl|not \w+)$"
)
_SAMPLE = 200
# Telling cells apart costs more than casting them, so fractions are compared in so many rows only.
COMPARED_ROWS = 10_000


def _value(digits: pl.Expr, mark: str) -> pl.Expr:
    group = "[,' ]" if mark == "." else "[.' ]"
    valid = digits.str.contains(_WHOLE.format(group=group) + _FRACTION.format(mark=f"[{mark}]"))
    plain = digits.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return pl.when(valid).then(plain.cast(pl.Float64, strict=False))


def parse_numbers(text: pl.Series) -> pl.DataFrame:
    """Each cell's ``unit`` and its value by either decimal mark, ``.`` and ``,`` (or null)."""
    frame = text.alias("digits").to_frame()
    digits, sign, unit = pl.col("digits"), pl.lit(1.0), pl.lit("")
    if text.str.contains(_PLAIN_WITH_COMMA).all():
        sign = pl.when(digits.str.starts_with("-")).then(-1.0).otherwise(1.0)
        digits = digits.str.strip_prefix("-")
    else:
        parts = digits.str.replace_many(_LOOKALIKES).str.extract_groups(_PARTS)
        frame = frame.select(parts).unnest("digits")
        bracketed = pl.col("open").is_not_null()
        minuses = pl.sum_horizontal(bracketed, pl.col("sign", "inner", "minus").eq_missing("-"))
        balanced = bracketed == pl.col("close").is_not_null()
        sign = pl.when(balanced & (minuses < 2)).then(1.0 - 2.0 * minuses)
        unit = pl.concat_str("currency", "unit", ignore_nulls=True).str.strip_chars()
    values = {mark: sign * _value(digits, mark) for mark in ".,"}
    return frame.select(unit=unit, **values)


def cast_plain(text: pl.Series) -> pl.Series:
    """The cells that are finite numbers as a program writes them; null for the others."""
    if text.head(_SAMPLE).cast(pl.Int64, strict=False).count() == text.head(_SAMPLE).count():
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
    values = text.cast(pl.Float64, strict=False)
    if math.isfinite(values.sum()):
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def _twins(text: pl.Series, values: pl.Series) -> tuple[tuple[str, ...], bool]:
    """Two spellings of one number, such as ``1E2`` and ``10E1``, or ``250.1`` and ``250.10``, and
    whether both are common."""
    if text.set(values.is_null(), None).n_unique() == values.n_unique():
        return (), False
    cells = pl.DataFrame({"text": text, "value": values}).drop_nulls()
    suspect = pl.col("text").str.contains("^[0-9]+[eE][0-9]+$")
    decimals = cells["text"].str.extract(r"\.([0-9]*)").str.len_bytes()
    # Where nearly all cells show the same decimals, a few that lack a last zero are no codes.
    if decimals.unique_counts().to_numpy().max() < 0.9 * cells.height:
        suspect |= pl.col("value") % 1 != 0
    spellings = cells.group_by("text", "value", maintain_order=True).agg(n=pl.len())
    pairs = spellings.group_by("value", maintain_order=True).agg("text", "n", odd=suspect.any())
    n = pl.col("n").list
    pairs = pairs.filter("odd", n.len() > 1).select("text", common=n.min() > 1 + n.max() / 10)
    text, common = next(pairs.sort(~pl.col("common"), maintain_order=True).iter_rows(), ((), False))
    return tuple(text[:2]), common


@dataclass
class NumberSurvey:
    """What the cells that can be numbers say about their column."""

    count: int = 0
    first: Tally = field(default_factory=Tally)
    fractions: bool = False
    huge: bool = False  # Past the whole numbers that a float holds exactly.
    long_codes: bool = False  # Digits alone, but too many for an integer.
    distinct: set[float] = field(default_factory=set)
    padded: int = 0
    marks: dict[str, Tally] = field(default_factory=lambda: {".": Tally(), ",": Tally()})
    either: Tally = field(default_factory=Tally)
    either_fractions: set[str] = field(default_factory=set)
    units: Counter[str] = field(default_factory=Counter)
    with_unit: Tally = field(default_factory=Tally)
    twins: tuple[str, ...] = ()  # Cells that may be different codes, yet are one number.
    twins_are_common: bool = False

    def add_plain(self, text: pl.Series, values: pl.Series, cells: Cells) -> None:
        """Take note of the cells that `cast_plain` could read."""
        if not self.first:
            self.first.add_first(text, values.is_not_null(), cells)
        if values.dtype.is_float() and self.count < COMPARED_ROWS and not self.twins_are_common:
            step = len(text) // COMPARED_ROWS + 1
            self.twins, self.twins_are_common = _twins(text[::step], values[::step])
        self.count += values.count()
        self._sample(values)
        if values.dtype.is_float():
            # One cell that can only have a decimal point settles it, and is seldom far down.
            for size in (_SAMPLE, len(text)):
                if not self.marks["."]:
                    pointed = values[:size].is_not_null() & text[:size].str.contains(
                        ".", literal=True
                    )
                    either = text[:size].str.contains(POINT_OR_THOUSANDS)
                    self.marks["."].add_first(text, pointed & ~either, cells)
            if not self.marks["."] and either.any():
                self.either.add_first(text, either, cells, int(either.sum()))
                if not text.filter(either).str.ends_with(".000").all():
                    self.either_fractions.add(".")
            if not self.fractions:
                if self.either and not self.marks["."]:
                    values = values.filter(~text.str.contains(".", literal=True))
                self._note_values(values, text)
        elif max(cast(int, values.max() or 0), -cast(int, values.min() or 0)) >= 2**53:
            self._note_values(values.cast(pl.Float64), text)
        if not self.fractions:
            zeros = text.filter(text < "1")
            self.padded += int(zeros.str.contains(r"^0[0-9]+$").sum())
            if values.dtype.is_float() and not self.twins and text.str.contains("[eE]").any():
                self.twins, self.twins_are_common = _twins(text, values)

    def add(self, found: pl.DataFrame, cells: Cells) -> pl.DataFrame:
        """Take note of the distinct cells that are numbers, and return the rest."""
        possible = found["text"].str.contains(r"^[(+−–－$€£¥₹ .,-]*\d")
        if not possible.any():
            return found
        parsed = found.filter(possible)
        parsed = parsed.hstack(parse_numbers(parsed["text"]))
        point, comma = parsed["."], parsed[","]
        valid = point.fill_null(comma).is_finite().fill_null(False)
        numbers = parsed.filter(valid)
        self.count += int(numbers["count"].sum())
        self.first.add(numbers.head(0 if self.first else 1), cells)
        self._sample(point.fill_null(comma).filter(valid))
        self.marks["."].add(parsed.filter(valid & comma.is_null()), cells)
        self.marks[","].add(parsed.filter(valid & point.is_null()), cells)
        either = (point != comma).fill_null(False)
        self.either.add(parsed.filter(either), cells)
        for mark in ".,":
            if (parsed[mark].filter(either) % 1 != 0).any():
                self.either_fractions.add(mark)
        self._note_values(point.fill_null(comma).filter(valid & ~either), numbers["text"])
        self.padded += int(numbers.filter(pl.col("text").str.contains(r"^0[0-9]+$"))["count"].sum())
        with_unit = numbers.filter(pl.col("unit") != "")
        self.with_unit.add(with_unit, cells)
        if len(self.units) < 10:
            self.units.update(with_unit["unit"].unique(maintain_order=True).head(10))
        return found.filter(~found["line"].is_in(numbers["line"].implode()))

    def _sample(self, values: pl.Series) -> None:
        if len(self.distinct) < _SAMPLE:
            dense = values if values.count() > len(values) / 2 else values.drop_nulls()
            self.distinct.update(dense.head(5 * _SAMPLE).drop_nulls().unique().to_list())

    def _note_values(self, values: pl.Series, text: pl.Series) -> None:
        for some in (values.head(_SAMPLE), values):
            self.fractions = self.fractions or bool((some != some.floor()).any())
        if not self.fractions and (values.abs() >= 2**53).any():
            self.huge = True
            self.long_codes |= bool(text.str.contains(r"^[0-9]{16,}$").any())

    @property
    def looks_grouped(self) -> bool:
        """Whether the marks in doubt stand among many bare integers, as those of thousands do."""
        return 3 <= self.either.count <= 0.9 * self.count

    def whole(self, mark: str) -> bool:
        return not (self.fractions or self.huge or mark in self.either_fractions)


def read_numbers(text: pl.Series, plain: pl.Series | None, mark: str) -> pl.Series:
    """The numbers in tidy cells. ``mark`` decides only those that both marks could explain."""
    values = cast_plain(text) if plain is None else plain
    if values.dtype.is_float() and (mark == "," or values.count() < text.count()):
        todo = text.is_not_null() & values.is_null()
        if mark == ",":
            todo |= text.str.contains(POINT_OR_THOUSANDS).fill_null(False)
        if todo.any():
            parsed = parse_numbers(text.filter(todo))
            other = parsed["." if mark == "," else ","]
            values = values.clone().scatter(todo.arg_true(), parsed[mark].fill_null(other))
    return values


def is_remark(cell: str) -> bool:
    """Whether a cell stands in for a measurement, as ``<0.3`` and ``not done`` do."""
    return _REMARK.match(cell) is not None
