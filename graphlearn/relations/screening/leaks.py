"""Target leakage: single columns that all but determine the target."""

from collections.abc import Hashable, Iterable

import numpy as np

from graphlearn.core import generator, warn
from graphlearn.records import Column, Table
from graphlearn.relations._unexplained import Outcome, keys_of

_MOST_ROWS, _FEWEST_ROWS = 4000, 100
# With fewer columns, one may well be meant to explain the target alone.
_FEWEST_COLUMNS = 3
# A column leaks if it leaves at most this share of the target unexplained.
_GIVEN_AWAY = 0.01

LEAK_NOTICE = "column .* all but gives the target away"


def find_leaks(
    table: Table, names: Iterable[Hashable], target: Column, *, labels: bool
) -> list[Hashable]:
    """Those of some columns that by themselves tell the ``labels`` or numbers of a target."""
    # Shuffled, or the rows of a sorted file would agree within any value.
    rows = generator(0, "leaks").permutation(np.flatnonzero(target.observed))[:_MOST_ROWS]
    names, outcome = list(names), Outcome.of(target.take(rows), labels)
    if len(rows) < max(_FEWEST_ROWS, 10 * outcome.levels) or len(names) < _FEWEST_COLUMNS:
        return []

    def gives_away(column: Column) -> bool:
        order = np.argsort(keys_of(column), kind="stable")
        held = column.observed[order][1:]
        # It may do so by its gaps, or in spite of some. Each boundary between levels is crossed
        # once, however well they are separated.
        return any(
            outcome.unexplained(order, steps, forgiven=outcome.levels - 1) <= _GIVEN_AWAY
            for steps in (np.ones_like(held), held)
            if 2 * steps.sum() > len(rows)
        )

    columns = (table[name].take(rows).quantified() for name in names)
    return [column.name for column in columns if not column.is_vectors and gives_away(column)]


def warn_of_leak(
    table: Table, names: Iterable[Hashable], target: Column, *, labels: bool
) -> str | None:
    """Give notice of the first such column, and return the notice."""
    for name in find_leaks(table, names, target, labels=labels):
        notice = (
            f"column {name!r} by itself all but gives the target away. Leave it out if it is "
            "derived from the target, or is not yet known when a prediction is needed."
        )
        warn(notice)
        return notice
    return None
