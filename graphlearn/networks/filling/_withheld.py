"""Gaps that are left on purpose, and the notices that say why."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphlearn.core import Array, listing, warn
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders import DECODERS
from graphlearn.networks.filling._propensity import Propensity
from graphlearn.records import Fills, Table
from graphlearn.relations.screening.personal import (
    levels_name_people,
    names_people,
    nearly_names_rows,
)

# By default, a value that is copied from another record must be likelier right than wrong.
LEAST_CONFIDENCE = 0.5
# The most that a notice spells out.
_MOST_RULES = 10

Reason = Literal["exempt", "none", "unsure", "personal"]


@dataclass(frozen=True)
class Withheld:
    """Some ``rows`` of a ``column`` that get no fill. An exemption has the ``rule`` in words."""

    column: Hashable
    rows: Array
    reason: Reason
    rule: str = ""


def without(fills: Fills, withheld: Iterable[Withheld]) -> Fills:
    fills = dict(fills)
    for each in withheld:
        rows, values = fills[each.column]
        kept = ~np.isin(rows, each.rows)
        fills[each.column] = rows[kept], values[kept]
    return fills


def is_copied(target: Target) -> bool:
    """Whether a class's fills are values that few records share, and so are seldom right."""
    if target.source.kind == "label":
        return nearly_names_rows(target.schema.level_column(target.index), target.domain.counts)
    return DECODERS[target.source.kind].copies


def trust_in_copies(target: Target, table: Table) -> Array | float:
    """A factor on the confidence of copied values, for records unlike those that hold the class.

    Such a record's own value is likely to be one that no record shows.
    """
    propensity = Propensity.of(target) if is_copied(target) else None
    return 1.0 if propensity is None else propensity.overlap(target, table)


def is_personal(target: Target) -> bool:
    """Whether each of a class's values names one person or one row."""
    if target.source.kind == "label":
        return levels_name_people(target.schema.level_column(target.index), target.domain.counts)
    return is_copied(target) and names_people(target.sample)


def why_withheld(
    reason: Reason, gaps: Mapping[str, Collection[Hashable]], where: str, least: str
) -> str:
    """The columns, the cause and the way back, for a notice.

    ``gaps`` has the columns under each rule. ``where`` and ``least`` tell how to set those options.
    """
    if reason == "exempt":
        rules = [f"{listing(names)} {rule}" for rule, names in gaps.items()]
        more = f"; and {len(rules) - _MOST_RULES} more" if len(rules) > _MOST_RULES else ""
        return (
            f"that do not apply, as they are always blank: {'; '.join(rules[:_MOST_RULES])}{more}. "
            f"To fill a column all the same, {where}."
        )
    if reason == "none":
        return (
            f'in {listing(gaps[""])}: no level says "none", so a blank seems to. If it means '
            f"unknown, {where}."
        )
    if reason == "personal":
        return (
            f"in {listing(gaps[''])}: each value names one person or row. To copy other rows' "
            f"values all the same, {where}."
        )
    return (
        f"in {listing(gaps[''])}: no value is likelier right than wrong. To take the best match "
        f"among other rows' values, {least}."
    )


def warn_of_withheld(withheld: Iterable[Withheld]) -> None:
    """One notice for each reason."""
    counts: dict[Reason, dict[str, Counter[Hashable]]] = {}
    for each in withheld:
        if len(each.rows):
            gaps = counts.setdefault(each.reason, {}).setdefault(each.rule, Counter())
            gaps[each.column] += len(each.rows)
    for reason, by_rule in counts.items():
        gaps = sum(by_rule.values(), Counter[Hashable]())
        where = f"pass where={{{max(gaps, key=gaps.__getitem__)!r}: True}}"
        why = why_withheld(reason, by_rule, where, "pass min_confidence=0")
        warn(f"left {gaps.total():,} of the gaps {why}")
