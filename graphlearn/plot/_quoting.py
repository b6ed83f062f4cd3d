"""Which values of the data a page that is passed on may quote."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.plot._style import short
from graphlearn.records import Column, Table, as_column, is_date, to_cells
from graphlearn.relations import ObjectClass

# A value that fewer rows share may point to one person.
LEAST_ROWS = 5


def vague(value: float, dtype: str, spread: float, rounding: np.ufunc = np.rint) -> str:
    """A number or a time, rounded by ``rounding`` to a step that suits ``spread``."""
    if is_date(dtype):
        return str(np.datetime64(int(value), "D").astype("datetime64[M]"))
    if dtype == "time":
        return f"{rounding(24 * value):02.0f}:00"
    spread = spread or abs(value) or 1
    # A finer step serves a wide spread, unless it would leave whole numbers as they are.
    step = 10.0 ** np.floor(np.log10(spread / 3 if spread >= 30 else spread))
    return exact(rounding(value / step) * step + 0.0, dtype)


def exact(value: float, dtype: str) -> str:
    return short(to_cells(np.array([value]), dtype).tolist()[0])


@dataclass(frozen=True)
class Quoting:
    """Allows the values that rows of ``table``, or of the target's ``truth``, share.

    The rows of one of the ``subjects`` do not do. Without a table, every value is allowed.
    """

    table: Table | None = None
    truth: Column | None = None
    subjects: Array | None = None

    def shared(self, column: Column, values: Array) -> Array:
        """Which of these distinct values enough of the column's rows hold."""
        places = column.index_in(values.tolist()) + 1
        enough = np.bincount(places, minlength=len(values) + 1) >= LEAST_ROWS
        if self.subjects is not None:
            holders = np.unique([places, self.subjects], axis=1)[0]
            enough &= np.bincount(holders, minlength=len(enough)) > 1
        return enough[1:]

    def allows(self, source: ObjectClass, values: Array) -> Array:
        if self.table is None:
            return np.ones(len(values), dtype=bool)
        column = source.read(self.table)
        return self.shared(column if source.kind == "label" else column.quantified(), values)

    def allows_levels(self, levels: Array) -> Array:
        """Which levels of the target may be named."""
        if self.truth is None:
            return np.ones(len(levels), dtype=bool)
        return self.shared(self.truth, as_column(levels, "levels").objects())

    def level(self, levels: Array, index: int, most: int = 28) -> str:
        """A level of the target, as a sentence names it."""
        allowed = self.allows_levels(levels)[index]
        return f"“{short(levels[index], most)}”" if allowed else "a rare level"
