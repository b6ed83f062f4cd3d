"""The columns that may relate records, where no graph declares any: a repeating id, and a date."""

import functools
import re
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column, Table, is_date
from graphlearn.relations._ids import LOOK, are_codes, is_named_as_id, words_in
from graphlearn.relations._relating import Relating
from graphlearn.relations.classes._class import ObjectClass

_TIME_NAME = re.compile(
    "(year|quarter|month|week|day|date|time|timestamp|hour|minute|second|step|period|visit|wave|t)"
    "(s|no|num|number)?"
)
# A rate is no time, and nor is a date of birth.
_NO_TIME = re.compile("per|dob|born|birth(day|date)?")
_GROUP_NAME = re.compile(
    "(school|classroom|site|clinic|hospital|cent(re|er)|cluster|household|family|group|station"
    "|sensor|device|store|firm|village)(name|code|no|number)?"
)
# A group has at least so many values, unless it is what tells series apart.
_FEWEST_GROUPS = 10
# Columns are a key if this share of their rows differ.
_KEY = 0.95
# A column with no telling name marks series only if chance would have tied so many of their times,
# and ten times more than are tied.
_CHANCE_TIES = 5
# Pairs of columns are sought among so many.
_MOST_PAIRED = 6


def find_relating(
    table: Table,
    classes: Sequence[ObjectClass],
    declared: Sequence[Relating] = (),
    subjects: Hashable = None,
) -> list[Relating]:
    """Groups and a time, where none is ``declared``, for held-out cells to confirm.

    ``subjects`` names any class that `find_subjects` found. A number counts as a time only by its
    name, if it comes in steps, and if no two records of a series share one.
    """
    kinds = {node.name: node.kind for node in declared}
    plain = {c.name: c for c in classes if c.seen and c.kind in ("label", "number")}
    free = {name: each for name, each in plain.items() if name not in kinds}
    times = [name for name, each in free.items() if _may_be_time(each, table)]
    others = [name for name in free if name not in times]
    named = [name for name in others if _is_named_as_group(free[name], table)]
    ids = [n for n in others if n in (*named, subjects) and _is_id(free[n], free[n].read(table))]

    @functools.cache
    def codes(name: Hashable) -> Array:
        return plain[name].read(table).distinct()[1]

    def count(name: Hashable) -> int:
        return int(codes(name).max())

    given = [name for name in plain if kinds.get(name) == "group"]
    groups = tuple(given or sorted(ids, key=count)[-1:])
    times = [name for name in plain if kinds.get(name) == "time"] or times
    markers = [n for n in others if times and not given and _may_mark_series(free[n], table)]
    markers.sort(key=lambda name: (name not in named, count(name)))
    choices = [groups, *((*groups, name) for name in markers if name not in groups)]
    choices += [] if groups else combinations(markers[:_MOST_PAIRED], 2)

    def rank(name: Hashable) -> tuple[bool, int, int]:
        """Dates come first, and then the fewest gaps. Series share times, so few values do too."""
        return not _is_dated(plain[name]), int(np.sum(codes(name) < 0)), count(name)

    keys = (
        (series, [time])
        for time in sorted(times, key=rank)
        for series in choices
        if _is_key(codes(time), list(map(codes, series)), {*series} <= {*named, *groups})
    )
    dates = sorted((name for name in times if _is_dated(plain[name])), key=count)
    found = next(keys, (groups, dates[-1:]))
    return [
        Relating(name, kind, plain[name].columns[0], inferred=True)
        for kind, names in zip(("group", "time"), found, strict=True)
        for name in names
        if name not in kinds
    ]


def _may_be_time(source: ObjectClass, table: Table) -> bool:
    if source.kind != "number" or _is_named(source, _NO_TIME):
        return False
    if _is_dated(source) or not _is_named(source, _TIME_NAME):
        return _is_dated(source)
    values = (column := source.read(table)).distinct()[0]
    steps = np.diff(values)
    is_even = len(steps) > 0 and np.mean(np.isclose(steps, steps.min())) > 0.5
    # Visits fall on whole days that recur; a measured duration does neither.
    return bool(is_even or (not (values % 1).any() and len(values) < _KEY * column.observed.sum()))


def _may_mark_series(source: ObjectClass, table: Table) -> bool:
    return source.kind == "label" or not (source.read(table).objects() % 1).any()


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


def _is_key(times: Array, groups: list[Array], are_named: bool) -> bool:
    """Whether times hardly repeat within the series that some groups make, each of several."""
    held = np.all([times >= 0, *(codes >= 0 for codes in groups)], axis=0)
    series, times = np.zeros(np.count_nonzero(held), dtype=np.int64), times[held]
    for codes in groups:
        series = series * (codes.max() + 1) + codes[held]
    # The records of the commonest time are a quick test, which most columns fail.
    first = series[times == np.bincount(times, minlength=1).argmax()]
    if not len(times) or _ties(first) > max(len(first) / 2, 3):
        return False
    _, series, sizes = np.unique(series, return_inverse=True, return_counts=True)
    ties, shares = _ties(series * (times.max() + 1) + times), np.bincount(times) / len(times)
    by_chance = np.minimum(sizes * (sizes - 1) / 2 * (shares @ shares), sizes / 3).sum()
    is_telling = are_named or by_chance >= max(_CHANCE_TIES, 10 * ties)
    return bool(is_telling and ties <= (1 - _KEY) * len(times) and len(times) >= 2 * len(sizes))


def _ties(keys: Array) -> int:
    return len(keys) - len(np.unique(keys))
