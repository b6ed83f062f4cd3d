"""The target of a survival model, as two columns of the table."""

from functools import reduce
from typing import Any

import numpy as np

from graphlearn.additive import unused_name
from graphlearn.core import nearest
from graphlearn.records import Column, Table, with_named
from graphlearn.records.outcomes import check_events, is_in, outcome_columns, read_outcome
from graphlearn.relations import Node


def with_follow_up(table: Table, target: Any, declared: list[Node]) -> tuple[Table, Node]:
    """The table with the time and the event as numbers, and the class that they make up.

    A row that lacks either has neither. ``target`` may name a class of the ``declared`` ones.
    """
    columns = _columns(table, target, declared)
    if len(columns[0]) != len(table):
        raise ValueError(f"target has {len(columns[0])} values, but X has {len(table)} records.")
    held = columns[0].observed & columns[1].observed
    outcome = read_outcome(columns[0].take(held), columns[1].take(held))
    check_events(outcome, columns[1].name)
    added = {}
    for column, known, dtype in zip(columns, outcome, ("float", "int"), strict=False):
        name = column.name if is_in(table, column) else unused_name(str(column.name), table.names)
        values = np.full(len(table), np.nan)
        values[held] = known
        added[name] = Column(name, dtype, values, None, table.rows)
    joined = reduce(with_named, added.values(), table)
    return joined, Node(unused_name("survival", joined.names), tuple(added), True, kind="survival")


def _columns(table: Table, target: Any, declared: list[Node]) -> tuple[Column, Column]:
    if isinstance(target, str | int):
        named = [node.columns for node in declared if node.name == target and node.stacked]
        if not named:
            raise ValueError(
                "the target of a survival model is a time and an event. Name both columns, as in "
                f"({target!r}, 'event')."
            )
        target = named[0]
    if not isinstance(target, list | tuple) or not all(isinstance(c, str | int) for c in target):
        return outcome_columns(target)
    if len(set(target)) != 2 or len(target) != 2:
        raise ValueError("target must name two columns: the time, and then the event.")
    for name in (name for name in target if name not in table.names):
        raise ValueError(f"target {name!r} is not a column. {nearest(name, table.names)}")
    return table[target[0]], table[target[1]]
