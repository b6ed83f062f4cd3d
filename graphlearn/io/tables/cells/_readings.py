"""How a column's cells become values, and how a new value is spelled among them."""

from dataclasses import dataclass, field

import polars as pl

from graphlearn.io.tables.cells._dates import LAST_YEAR, TIME, read_dates, read_durations
from graphlearn.io.tables.cells._numbers import read_numbers
from graphlearn.io.tables.cells._objects import DTYPES, read_objects
from graphlearn.io.tables.cells._text import hide, spell, tidy


@dataclass(frozen=True)
class Reading:
    """A column ``holds`` a number, date, duration, boolean, text or a sort of object. If it holds
    none of these, it is taken as it is stored."""

    holds: str = ""
    missing: frozenset[str] = frozenset()
    markers: tuple[str, ...] = ()  # Those of its own cells that mean missing.
    untidy: bool = False
    escaped: bool = False
    doubt: str = ""  # Why it could not be typed.
    unit: str = ""
    mark: str = "."
    whole: bool = False  # Whether numbers have no fractions, or dates no time of day.
    order: str = "dmy"
    last_year: int = LAST_YEAR
    # For text, the level that a cell stands for. For booleans, how "true" and "false" are spelled.
    respelled: dict[str, str] = field(default_factory=dict)

    def read(self, column: pl.Series, plain: pl.Series | None = None) -> pl.Series:
        """The values of some cells; ``plain`` is what the survey has already cast of them."""
        name, column = column.name, hide(column, self.missing)
        if column.dtype == pl.String and self.untidy:
            column = tidy(column, self.escaped)
        if column.dtype == pl.String and self.markers:
            column = column.set(column.is_in(self.markers).fill_null(False), None)
        return self._convert(column, plain).alias(name)

    def _convert(self, cells: pl.Series, plain: pl.Series | None) -> pl.Series:
        match self.holds:
            case "number":
                values = (
                    read_numbers(cells, plain, self.mark) if cells.dtype == pl.String else cells
                )
                return values.cast(pl.Int64 if self.whole else pl.Float64)
            case "date":
                values = read_dates(cells, plain, self.order, self.last_year)
                return values.cast(pl.Date if self.whole else TIME)
            case "duration":
                return read_durations(cells)
            case "boolean":
                return cells.str.len_bytes() == len("true")
            case "text":
                return spell(cells).replace(self.respelled) if self.respelled else spell(cells)
            case sort if sort in DTYPES:
                return read_objects(cells, sort)
        return cells.cast(pl.Float64) if cells.dtype.is_decimal() else cells

    def spell(self, values: pl.Series) -> pl.Series:
        """Values as text that this reading would read back."""
        if self.holds == "boolean":
            return spell(values).replace(self.respelled)
        return spell(values).str.replace(".", self.mark, literal=True)
