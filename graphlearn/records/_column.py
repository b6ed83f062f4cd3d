"""A typed column with its mask."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlearn.core import Array, Remedy, as_flag, cached_property, stored
from graphlearn.records.cells._objects import object_array
from graphlearn.records.cells._times import days_of, to_periods, to_times_of_day
from graphlearn.records.cells._written import quantities_of

TIMES = ("date", "datetime", "duration")
_CONTAINERS = (set, list, np.ndarray)
_MILLISECONDS_A_DAY = 86_400_000
_SHOWN_LETTERS = 60


@stored("column", holds="dtype")
@dataclass(frozen=True, eq=False)
class Column:
    """One column of records, in one of three forms.

    - Numbers and times (as days): ``values`` is ``(n,)`` float, NaN where missing.
    - Vectors: ``values`` is ``(n, d)`` float, NaN where a coordinate is missing.
    - Anything else is coded: row ``i`` holds ``values[codes[i]]``, or nothing if its code is -1.
      Equal strings and levels share a code, so work on them is done once.

    Attributes
    ----------
    name : hashable
    dtype : str
        The type that the cells came in: float, int, date, datetime, duration, vector, bool, text,
        category, long (whole numbers too long for a float), object, or empty if nothing tells.
        `quantified` adds time and period[frequency].
    values : (n,), (n, d) or (distinct objects,)
        It may be the user's own array, and is never written to.
    codes : (n,) or None
    rows : (n,)
        The positions in the user's table, for messages.
    order : (levels,) or None
        An ordered category's levels, whether they occur or not.
    unit : str
        That of its numbers, if their text or their file showed one.
    """

    name: Hashable
    dtype: str
    values: Array
    codes: Array | None
    rows: range | Array
    order: Array | None = None
    unit: str = ""

    @classmethod
    def empty(cls, name: Hashable, rows: range | Array) -> "Column":
        """A column with nothing in it."""
        return cls(name, "empty", np.full(len(rows), np.nan), None, rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_numbers(self) -> bool:
        return self.codes is None and self.values.ndim == 1

    @property
    def is_vectors(self) -> bool:
        return self.codes is None and self.values.ndim == 2

    @cached_property
    def observed(self) -> Array:
        """Which rows hold an object. A vector needs one coordinate."""
        if self.codes is not None:
            return self.codes >= 0
        present = self.values == self.values
        return np.asarray(present if self.is_numbers else np.asfortranarray(present).any(axis=1))

    def objects(self) -> Array:
        """The objects of the observed rows."""
        if self.codes is None:
            return _rows_at(self.values, self.observed)
        return self.values[self.codes[self.observed]]

    def distinct(self) -> tuple[Array, Array]:
        """The objects that occur, and each row's index among them (-1 if missing).

        Vectors, graphs and other objects that cannot be hashed are not merged.
        """
        if self.is_vectors:
            return self.objects(), np.cumsum(self.observed) * self.observed - 1
        if self.codes is None:
            ordered = np.sort(self.values)[: np.count_nonzero(self.observed)]
            values = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
            # Comparing is quicker than searching among a few values.
            few = len(values) <= 8
            codes = (
                sum(self.values >= v for v in values)
                if few
                else np.searchsorted(values, self.values) + 1
            )
            return values, codes * self.observed - 1
        used = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:] > 0
        return self.values[used], np.append(np.cumsum(used) - 1, -1)[self.codes]

    def index_in(self, levels: Sequence[Any] | Array) -> Array:
        """Each row's position in ``levels``; -1 if it is missing or not among them."""
        position = {level: index for index, level in enumerate(levels)}
        values, codes = self.distinct()
        return np.array([*(position.get(value, -1) for value in values.tolist()), -1])[codes]

    def quantified(self) -> "Column":
        """Periods, times of day, long integers and text that spells quantities, as numbers.

        Any other column stays as it is.
        """
        if self.codes is None or self.dtype == "bool" or not self.observed.any():
            return self
        (objects, codes), unit = self.distinct(), ""
        if self.dtype == "long":
            floats = objects.astype(float)
            dtype = "int" if np.abs(floats).max() < 2.0**63 else "float"
        elif (days := days_of(objects)) is not None:
            dtype, floats = days
        elif any(isinstance(cell, str) for cell in objects) and (read := quantities_of(objects)):
            dtype, floats, unit = read
        else:
            return self
        return Column(
            self.name, dtype, np.append(floats, np.nan)[codes], None, self.rows, None, unit
        )

    def take(self, rows: slice | Array) -> "Column":
        """The rows at a slice, positions or mask."""
        kept = take_rows(self.rows, rows)
        if self.codes is None:
            values = _rows_at(self.values, rows)
            return Column(self.name, self.dtype, values, None, kept, self.order, self.unit)
        return Column(self.name, self.dtype, self.values, self.codes[rows], kept, self.order)

    def without(self, hidden: Array) -> "Column":
        """The column with the rows of a mask made missing."""
        if self.codes is not None:
            return replace(self, codes=np.where(hidden, -1, self.codes))
        mask = hidden if self.is_numbers else hidden[:, None]
        return replace(self, values=np.where(mask, np.nan, self.values))

    def compact(self) -> "Column":
        """The column without the objects that none of its rows holds."""
        if self.codes is None:
            return self
        values, codes = self.distinct()
        return replace(self, values=values, codes=codes)

    def owned(self) -> "Column":
        """The column with arrays of its own, to keep after the user's records have changed."""
        column = self.compact()
        values = column.values.copy()
        if self.dtype == "object":
            # A graph is equal only to itself, so a copy would not be known as the user's own.
            values = object_array(v.copy() if isinstance(v, _CONTAINERS) else v for v in values)
        return replace(column, values=values, rows=np.asarray(column.rows))

    def cells(self) -> Array:
        """An object for each row in the type that it came in, ``None`` where missing."""
        cells = np.full(len(self), None, dtype=object)
        typed = to_cells(self.objects(), self.dtype)
        cells[self.observed] = object_array(typed if typed.ndim > 1 else typed.tolist())
        return cells

    def complaint(self, faulty: Array, expected: str, remedy: str) -> ValueError:
        """The error for the rows of a mask, which names the column and the first of them."""
        first, count = int(np.argmax(faulty)), int(faulty.sum())
        cell = repr(self.take(slice(first, first + 1)).cells()[0])
        cell = cell if len(cell) <= _SHOWN_LETTERS else cell[: _SHOWN_LETTERS - 3] + "..."
        more = f" (and {count - 1} more like it)" if count > 1 else ""
        return ValueError(
            f"column {self.name!r} {expected}, but row {self.rows[first]} has {cell}{more}. "
            + remedy
        )

    def way_to_hide(self, faulty: Array) -> Remedy:
        """How to have the cells of a mask taken as missing. The flag shown is for the first."""
        cell, *others = self.take(faulty).cells()
        is_short = isinstance(cell, str | float) and len(str(cell)) <= _SHOWN_LETTERS
        flag = as_flag("missing", f"{self.name}={cell if is_short else 'CELL'}")
        rest = " and so on" * any(str(other) != str(cell) for other in others)
        return Remedy("make them missing", f"treat them as missing with {flag}{rest}")


def _rows_at(values: Array, rows: slice | Array) -> Array:
    """``values[rows]``, which NumPy's indexing is slow to gather if they are short vectors."""
    if isinstance(rows, slice) or values.ndim == 1 or not values.flags.c_contiguous:
        return values[rows]
    return values.take(np.flatnonzero(rows) if rows.dtype == bool else rows, axis=0)


def take_rows(rows: range | Array, chosen: slice | Array) -> range | Array:
    """Index row numbers, without writing out a range."""
    if isinstance(chosen, slice):
        return rows[chosen]
    if isinstance(rows, range):
        return rows.start + rows.step * (np.flatnonzero(chosen) if chosen.dtype == bool else chosen)
    return rows[chosen]


def positions(rows: range | Array, some: range | Array) -> Array:
    """Where some row numbers stand among the row numbers that they were taken from."""
    order = np.argsort(rows, kind="stable")
    return order[np.searchsorted(rows, some, sorter=order)]


def is_time(dtype: str) -> bool:
    """Whether a column of this type holds its cells as days."""
    return is_date(dtype) or dtype in ("duration", "time")


def is_date(dtype: str) -> bool:
    """Whether a column of this type holds its cells as days since 1970."""
    return dtype in ("date", "datetime") or dtype.startswith("period")


def to_cells(values: Array, dtype: str) -> Array:
    """Observed values as a column holds them, back in the type ``dtype`` that they came in."""
    if dtype == "date":
        return np.round(values.astype(float)).astype(np.int64).astype("datetime64[D]")
    if dtype in TIMES:
        ticks = np.round(values.astype(float) * _MILLISECONDS_A_DAY).astype(np.int64)
        return ticks.astype("datetime64[ms]" if dtype == "datetime" else "timedelta64[ms]")
    if dtype == "time":
        return to_times_of_day(values.astype(float))
    if dtype.startswith("period"):
        return to_periods(to_cells(values, "datetime"), dtype)
    if dtype == "int":
        return np.round(values.astype(float)).astype(np.int64)
    if dtype in ("float", "bool"):
        return values.astype(dtype)
    if dtype in ("category", "long") and values.dtype == object:
        types = set(map(type, values))
        if len(types) == 1 and types <= {int, float, bool}:
            return np.array(values.tolist())
    return values
