"""The rows that stay in one fold by default: a group, a subject or a stretch of time."""

from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from graphlearn.core import Remedy, warn
from graphlearn.evaluation._task import Task, graph_of
from graphlearn.records import Column
from graphlearn.relations import (
    Relating,
    chief_group,
    find_relating,
    find_subjects,
    find_traits,
    group_rows,
    is_named_as_id,
    stretches_of,
    trait_key,
)

# A series needs this many times to be cut if its time was declared, and this many if it was found.
_FEWEST_TIMES, _LONG_SERIES = 10, 200
# In a series, this share of the rows have a time of their own.
_KEY = 0.95
# A panel of so many series is dealt by series.
_FEWEST_SERIES = 10


def with_units(model: Any, task: Task) -> Task:
    """The task with its groups. The copies of a row always share one."""
    names = [column for source in [task.target, *task.inputs] for column in source.columns]
    relating = find_relating(task.table, task.inputs)
    marker, time, subjects = chief_group(_declared(task, "group")), _time(task, relating), None
    if marker is None:
        subjects = _subjects(model, task, in_series=time is not None)
        subjects = subjects or _panel(model, task, relating)
    if (marker := marker or subjects) is not None:
        found = f"the rows of each {marker.name!r}"
    elif time is not None:
        marker, found = stretches_of(time), f"stretches of {time.name!r}"
    else:
        found = "the copies of a row"
    groups = group_rows(task.table, names, marker)
    if groups is None or len(np.unique(groups[task.scored])) < 2:
        return task
    if subjects is not None:
        warn(
            f"rows with the same {subjects.name!r} are taken as one subject, and stay in one fold, "
            "so the scores are for new subjects. For new rows of known ones, "
            + Remedy("pass groups=False.", "add --no-groups.")
        )
    return replace(task, groups=groups, found=found)


def _declared(task: Task, kind: str) -> list[Column]:
    """The columns that relate records in one way. The target itself deals no folds."""
    names = (node.column for node in task.relating if node.kind == kind)
    return [task.table[name] for name in names if name not in task.target.columns]


def _time(task: Task, found: list[Relating]) -> Column | None:
    """The declared time, or that of a long series, whose near rows would give each other away."""
    for time in map(Column.quantified, _declared(task, "time")):
        return time if len(time.distinct()[0]) >= _FEWEST_TIMES else None
    if not found or found[-1].kind != "time":
        return None
    *groups, time = (task.table[node.column] for node in found)
    if len((time := time.quantified()).distinct()[0]) < _LONG_SERIES:
        return None
    keys = np.array([column.distinct()[1] for column in (*groups, time)])[:, time.observed]
    return time if np.unique(keys, axis=1).shape[1] >= _KEY * keys.shape[1] else None


def _panel(model: Any, task: Task, found: list[Relating]) -> Column | None:
    """What tells many series apart, such as the country of yearly figures."""
    if [node.kind for node in found] != ["group", "time"]:
        return None
    group, time = (task.table[node.column] for node in found)
    keys = np.array([group.distinct()[1], time.distinct()[1]])
    is_key = np.unique(keys, axis=1).shape[1] >= _KEY * len(group)
    is_pair = any(wide for _, wide in graph_of(model).nodes(data="hyperedge"))
    return group if is_key and not is_pair and keys[0].max() + 1 >= _FEWEST_SERIES else None


def _subjects(model: Any, task: Task, *, in_series: bool) -> Column | None:
    graph: nx.Graph = graph_of(model)
    together = [tuple(graph[name]) for name, wide in graph.nodes(data="hyperedge") if wide]
    if isinstance(pairs := getattr(model, "interactions", None), list | tuple):
        together += [tuple(pair) for pair in pairs if np.iterable(pair)]
    outcome, labels = next(iter(task.outcomes), (None, False))
    found = find_subjects(task.table, task.inputs, outcome, labels=labels, together=together)
    if found is None:
        if outcome is None or together or in_series:
            return None
        inputs = [column for source in task.inputs for column in source.columns]
        traits = find_traits(task.table, inputs, outcome, labels=labels)
        if not traits:
            return None
        # Rows that agree in everything are copies, which share a fold without a notice.
        key, copies = trait_key(task.table, traits), group_rows(task.table, inputs, None)
        return key if copies is None or len(key.distinct()[0]) <= copies.max() else None
    column = task.table[found.columns[0]]
    # In a series, a number that recurs is a slow measurement, and no one's id.
    return None if in_series and found.kind == "number" and not is_named_as_id(column) else column
