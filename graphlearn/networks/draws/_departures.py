"""Departures from "missing at random": shifted draws, and rows that teach nothing."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.filling import Rules, check_index, read_by_row, read_mask, rule_entries
from graphlearn.records import Column, Fills, Table, as_column, is_time, to_cells, with_named
from graphlearn.relations import ObjectClass


@dataclass(frozen=True)
class Departures:
    """``shift`` and ``ignore``, checked against a network and ``n`` records.

    Attributes
    ----------
    shift : dict
        From a column of numbers or times to ``(n,)``. Times count in days.
    ignored : (n,) of bool
    """

    shift: dict[Hashable, Array]
    ignored: Array

    @classmethod
    def read(cls, rules: Rules, X: Any, shift: Any, ignore: Any) -> "Departures":
        shifts = {
            name: _amounts(name, given, rules)
            for name, given in rule_entries("shift", shift, rules.schema, X)
        }
        if ignore is None:
            return cls(shifts, np.zeros(rules.n, dtype=bool))
        check_index("ignore", getattr(X, "index", None), getattr(ignore, "index", None))
        return cls(shifts, read_mask("ignore", ignore, rules.n))

    def shifted(self, fills: Fills, rules: Rules, rng: np.random.Generator) -> Fills:
        """The draws of the shifted columns alone. Only the user's own bounds stop them.

        A type that holds only whole numbers is rounded at random, which keeps the mean shift.
        """
        moved = {}
        for name in (name for name in self.shift if name in fills and len(fills[name][0])):
            (rows, cells), dtype = fills[name], rules.dtype(name)
            values = as_column(cells, "fills").quantified().values + self.shift[name][rows]
            low, high = np.array(rules.bounds.get(name, ([-np.inf], [np.inf]))) + np.zeros(rules.n)
            if dtype in ("int", "date"):
                values = np.floor(values + rng.random(len(rows)))
                low, high = np.ceil(low), np.floor(high)
            moved[name] = rows, to_cells(values.clip(low[rows], high[rows]), dtype)
        return moved


def with_cells(table: Table, rules: Rules, fills: Fills) -> Table:
    """The records as if they had held some drawn numbers."""
    for name, (rows, cells) in fills.items():
        source = _source(rules, name)
        values = source.given(table)[source.columns.index(name)].quantified().values.astype(float)
        values[rows] = as_column(cells, "fills").quantified().values
        table = with_named(table, Column(name, rules.dtype(name), values, None, table.rows))
    return table


def _source(rules: Rules, name: Hashable) -> ObjectClass:
    return next(each.source for each in rules.schema.encoders if name in each.source.columns)


def _amounts(name: Hashable, given: Any, rules: Rules) -> Array:
    """Each row's shift. One that is missing is 0."""
    label, dtype, source = f"shift[{name!r}]", rules.dtype(name), _source(rules, name)
    if source.kind not in ("number", "vector") or not (dtype in ("int", "float") or is_time(dtype)):
        held = "cells are vectors" if source.kind == "vector" else f"kind is {source.kind!r}"
        advice = " Declare it with kind='number', if it is one." if source.kind == "label" else ""
        raise ValueError(f"{label} needs a column of numbers or times, but its {held}.{advice}")
    column = read_by_row(label, given, rules.n)
    if not column.observed.any():
        return np.zeros(rules.n)
    if column.dtype not in ("int", "float", *["duration"] * is_time(dtype)):
        raise ValueError(
            f"{label} must hold {'durations or days' if is_time(dtype) else 'numbers'}, one for "
            f"all rows or one for each, but it has {column.cells()[column.observed][0]!r}."
        )
    return np.broadcast_to(np.nan_to_num(column.values), rules.n)
