"""Records that are not independent. Counted one by one, they would show edges that are chance."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from graphlearn.networks.structure._evidence import are_recurring
from graphlearn.numerics.dependence import design_effect
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass, Relating, chief_group, find_relating, stretches_of

# With fewer groups than this, too few would stand in each fold.
_FEWEST_GROUPS = 10
# In standard errors of a design effect, when groups tell nothing.
_SIGNIFICANT = 5


def found_relating(
    table: Table, sources: Sequence[ObjectClass], targets: Collection[Hashable]
) -> list[Relating]:
    """Any time, and any id of many subjects. The two ids of a pair mark no subjects."""
    recurring = {source.name for source in sources if are_recurring(source.read(table))}

    def marks_subjects(node: Relating) -> bool:
        others = [source for source in sources if source.name != node.name]
        if len(others) < 2 or node.name in targets or recurring - {node.name}:
            return False
        group = table[node.column]
        return _is_many(group) and any(_differs(source.read(table), group) for source in others)

    found = find_relating(table, sources)
    groups = [node for node in found if node.kind == "group" and marks_subjects(node)]
    return groups[:1] + [node for node in found if node.kind == "time"]


def units_of(table: Table, relating: Sequence[Relating]) -> Column | None:
    """What dependent records share: one of many groups, or else a stretch of time."""
    group = chief_group([table[node.column] for node in relating if node.kind == "group"])
    if group is not None and _is_many(group):
        return group
    times = (table[node.column].quantified() for node in relating if node.kind == "time")
    return next((stretches_of(time) for time in times if _is_many(time)), None)


def _differs(column: Column, group: Column) -> bool:
    """Whether a column's ranks differ between groups by more than chance."""
    if column.is_vectors or not (held := column.observed & group.observed).any():
        return False
    groups = group.distinct()[1][held]
    excess = design_effect(column.distinct()[1][held], groups) - 1
    sizes = np.bincount(groups)
    return bool(excess > _SIGNIFICANT * np.sqrt(2 * sizes @ sizes) / len(groups))


def _is_many(column: Column) -> bool:
    return len(column.distinct()[0]) >= _FEWEST_GROUPS
