"""The columns that may relate records, where no graph declares any: a repeating id, and a date."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column, Table, is_date
from graphlearn.relations._classes import ObjectClass
from graphlearn.relations._ids import LOOK, are_codes, is_named_as_id, words_in
from graphlearn.relations._relating import Relating

_TIME_NAME = re.compile(
    "(year|quarter|month|week|day|date|time|timestamp|hour|minute|second|step|period|visit|wave|t)s?"
)
_GROUP_NAME = re.compile(
    "school|classroom|site|clinic|hospital|cent(re|er)|cluster|household|family|group|station"
    "|sensor|device|store|firm|village"
)
# A group has at least so many values, unless it is what tells series apart.
_FEWEST_GROUPS = 10
# Columns are a key if this share of their rows differ.
_KEY = 0.95


def find_relating(
    table: Table,
    classes: Sequence[ObjectClass],
    declared: Sequence[Relating] = (),
    subjects: Hashable = None,
) -> list[Relating]:
    """A group and a time, where none is ``declared``, for held-out cells to confirm.

    ``subjects`` names any class that `find_subjects` found. A number counts as a time only by its
    name, and if no two records of a group share one.
    """
    kinds = {node.name: node.kind for node in declared}
    plain = [each for each in classes if each.seen and each.kind in ("label", "number")]
    free = [each for each in plain if each.name not in kinds]
    times = [c for c in free if c.kind == "number" and (_is_dated(c) or _is_named(c, _TIME_NAME))]
    others = [each for each in free if all(each is not time for time in times)]
    named = {each.name for each in others if _is_named_as_group(each, table)}
    ids = [c for c in others if c.name in named | {subjects} and _is_id(c, c.read(table))]
    groups = [each for each in plain if kinds.get(each.name) == "group"] or ids
    times = [each for each in plain if kinds.get(each.name) == "time"] or times

    def count(each: ObjectClass) -> int:
        return int(_codes(each, table).max())

    group = max(groups, key=count, default=None)
    labels = [each for each in others if times and (each.kind == "label" or each.name in named)]
    series = [group] if group else [None, *sorted(labels, key=count)]
    keys = (
        (within, time)
        for time in sorted(times, key=_is_dated, reverse=True)
        for within in series
        if _is_key(_codes(time, table), None if within is None else _codes(within, table))
    )
    found = next(keys, None) or (group, max(filter(_is_dated, times), key=count, default=None))
    return [
        Relating(each.name, kind, each.columns[0], inferred=True)
        for kind, each in zip(("group", "time"), found, strict=True)
        if each and each.name not in kinds
    ]


def _is_dated(source: ObjectClass) -> bool:
    return is_date(source.dtypes[0])


def _is_named(source: ObjectClass, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_in(source.columns[0])))


def _is_named_as_group(source: ObjectClass, table: Table) -> bool:
    column = table[source.columns[0]]
    if is_named_as_id(column) or _GROUP_NAME.fullmatch("".join(words_in(column.name))):
        return True
    return column.dtype == "text" and source.kind == "label" and are_codes(column.distinct()[0])


def _is_id(source: ObjectClass, column: Column) -> bool:
    """Whether its values are many, repeat, and are codes or named as such."""
    values = column.distinct()[0]
    if not _FEWEST_GROUPS <= len(values) <= _KEY * np.count_nonzero(column.observed):
        return False
    if source.kind == "number":
        are_counted = not (values % 1).any() and np.ptp(values) < 2 * len(values)
    else:
        are_counted = all(any(map(str.isdigit, str(value))) for value in values[:LOOK])
    return bool(are_counted or is_named_as_id(column) or _is_named(source, _GROUP_NAME))


def _codes(source: ObjectClass, table: Table) -> Array:
    return source.read(table).distinct()[1]


def _is_key(times: Array, groups: Array | None) -> bool:
    """Whether times hardly repeat within groups, each of which has several."""
    groups = np.zeros_like(times) if groups is None else groups
    held = (times >= 0) & (groups >= 0)
    pairs = len(np.unique(groups[held] * (times.max() + 1) + times[held]))
    return bool(pairs >= _KEY * held.sum() and pairs >= 2 * (groups.max() + 1))
