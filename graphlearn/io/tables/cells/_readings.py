"""How a column's cells become values, and how a new value is spelled among them."""

from dataclasses import dataclass, field

import polars as pl

from graphlearn.io.tables.cells._dates import LAST_YEAR, read_dates, read_durations
from graphlearn.io.tables.cells._numbers import read_numbers
from graphlearn.io.tables.cells._objects import read_objects
from graphlearn.io.tables.cells._survey import hide
from graphlearn.io.tables.cells._text import spell, tidy


@dataclass(frozen=True)
class Reading:
    """A column that is taken as it is stored, and the base of those read from text."""

    missing: frozenset[str] = frozenset()
    markers: tuple[str, ...] = ()
    untidy: bool = False
    escaped: bool = False
    unit: str = ""

    def read(self, column: pl.Series, plain: pl.Series | None = None) -> pl.Series:
        """The values of some cells; ``plain`` is what the survey has already cast of them."""
        name, column = column.name, hide(column, self.missing)
        if column.dtype == pl.String:
            if self.untidy:
                column = tidy(column, self.escaped)
            if self.markers:
                column = column.set(column.is_in(self.markers).fill_null(False), None)
        return self._convert(column, plain).alias(name)

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        return column.cast(pl.Float64) if column.dtype.is_decimal() else column

    def spell(self, values: pl.Series) -> pl.Series:
        """Values as text that this reading would read back."""
        return spell(values)


@dataclass(frozen=True)
class NumberReading(Reading):
    mark: str = "."
    whole: bool = False

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        if column.dtype == pl.String:
            column = read_numbers(column, plain, self.mark)
        return column.cast(pl.Int64 if self.whole else pl.Float64)

    def spell(self, values: pl.Series) -> pl.Series:
        return spell(values).str.replace(".", self.mark, literal=True)


@dataclass(frozen=True)
class DateReading(Reading):
    order: str = "dmy"
    timed: bool = False
    last_year: int = LAST_YEAR

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        values = read_dates(column, plain, self.order, self.last_year)
        return values.cast(pl.Datetime("us") if self.timed else pl.Date)


@dataclass(frozen=True)
class DurationReading(Reading):
    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        return read_durations(column)


@dataclass(frozen=True)
class BooleanReading(Reading):
    true: str = "true"
    false: str = "false"

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        return column.str.len_bytes() == len("true")

    def spell(self, values: pl.Series) -> pl.Series:
        return spell(values).replace({"true": self.true, "false": self.false})


@dataclass(frozen=True)
class ObjectReading(Reading):
    sort: str = "graphs"

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        return read_objects(column, self.sort)


@dataclass(frozen=True)
class TextReading(Reading):
    respelled: dict[str, str] = field(default_factory=dict)

    def _convert(self, column: pl.Series, plain: pl.Series | None) -> pl.Series:
        text = spell(column)
        return text.replace(self.respelled) if self.respelled else text


@dataclass(frozen=True)
class RefusedReading(Reading):
    """A column that could not be typed, with the reason."""

    reason: str = ""
