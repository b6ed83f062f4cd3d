"""The outcome of a follow-up: a time, and whether it ended in the event or was censored."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from graphlearn.core import Array, Remedy, as_flag, listing
from graphlearn.records._column import Column, is_time
from graphlearn.records._containers import as_column, as_table
from graphlearn.records._table import Table
from graphlearn.records.chunks._partitions import is_dask

_FORMS = (
    "y must be a table with the columns 'time' and 'event', such as "
    "{'time': frame['days'], 'event': frame['died']}, or scikit-survival's structured array"
)
# The most codes of a status, such as alive, dead and transplanted.
_MOST_CODES = 10


class Outcome(NamedTuple):
    """Each subject's ``time``, whether it ended in the ``event``, and the subject's ``weight``."""

    time: Array
    event: Array
    weight: Array

    def take(self, rows: Array | slice) -> "Outcome":
        return Outcome(self.time[rows], self.event[rows], self.weight[rows])


def outcome_columns(y: Any) -> tuple[Column, Column]:
    """The times and the events of ``y``, as they came."""
    if y is None:
        raise ValueError(f"This estimator requires y to be passed, but it is None: {_FORMS}.")
    if is_dask(y):
        raise TypeError("y must be in memory. Pass y.compute().")
    try:
        table = as_table(y)
    except (TypeError, ValueError) as error:
        detail = f" {error}" if isinstance(y, dict) else ""
        raise ValueError(f"{_FORMS}; got {type(y).__name__}.{detail}") from None
    if {"time", "event"} <= set(table.names):
        return table["time"], table["event"]
    if isinstance(y, np.ndarray) and len(y.dtype.names or ()) == 2 and y.dtype[0].kind == "b":
        return table[table.names[1]], table[table.names[0]]
    raise ValueError(f"{_FORMS}; got the columns {listing(table.names)}.")


def is_in(table: Table, column: Column) -> bool:
    """Whether the table has this column under its name, or the codes that an event came from."""
    if column.name not in table.names or len(table) != len(column):
        return False
    own, given = table[column.name].distinct()[1], column.distinct()[1]
    if given.max(initial=0) > 1 or own.max(initial=0) >= _MOST_CODES:
        return bool(np.array_equal(own, given))
    return len(np.unique([own, given], axis=1).T) == len(np.unique(own))


def read_outcome(time: Column, event: Column, weight: Array | None = None) -> Outcome:
    """Check the two columns, neither of which may have a gap."""
    for column, what in ((time, "follow-up times"), (event, "events")):
        if not column.observed.all():
            remedy = "Leave those rows out: a subject who was lost needs the time last seen."
            raise column.complaint(~column.observed, f"must hold {what}", remedy)
    return Outcome(
        as_times(time), _as_events(event), np.ones(len(time)) if weight is None else weight
    )


def check_events(outcome: Outcome, name: Hashable) -> None:
    """Refuse to learn from subjects none of whom had the event, which the column ``name`` marks."""
    if not outcome.weight[outcome.event].any():
        raise ValueError(
            f"column {name!r} shows no event among the {np.count_nonzero(outcome.weight):,} "
            "subjects, so no hazard can be learned. Check that 1 or True marks the event."
        )


def as_times(column: Column) -> Array:
    """Times since the start of the follow-up, with durations as days."""
    column = column.quantified()
    if is_time(column.dtype) and column.dtype != "duration":
        remedy = "Subtract the date on which each follow-up began."
        raise column.complaint(column.observed, "must hold lengths of time", remedy)
    if not column.is_numbers:
        rows = column.observed
        if column.codes is not None:
            kinds = [as_column([cell], "").quantified().is_numbers for cell in column.values]
            rows = rows & ~np.array(kinds)[column.codes]
        raise column.complaint(rows, "must hold times, as numbers", "Correct these cells.")
    if (faulty := ~(column.values >= 0)).any():
        remedy = "Times count from the start of the follow-up. Correct or leave out those cells."
        raise column.complaint(faulty, "must hold times of 0 or more", remedy)
    return column.values.astype(float)


def _as_events(column: Column) -> Array:
    codes = (column := column.quantified()).index_in([0, 1])
    if (codes < 0).any():
        # Where 1 and 2 are the codes, 1 usually stands for a censored time.
        cell = max(column.take(codes < 0).cells()[:1000], key=str)
        cell = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        raise column.complaint(
            codes < 0,
            "must hold 1 or True for an event, and 0 or False for a censored time",
            "Say which code is the event, as in "
            + Remedy(
                f"frame[{column.name!r}] == {cell!r}", as_flag("event", f"{column.name}={cell}")
            )
            + ".",
        )
    return np.asarray(codes == 1)
