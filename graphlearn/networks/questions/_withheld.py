"""Gaps that are left on purpose, and the notices that say why."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphlearn.core import Array, listing, warn
from graphlearn.networks.beliefs._target import Target
from graphlearn.records import Fills
from graphlearn.relations.personal import levels_name_people, names_people, nearly_names_rows

# By default, a value that is copied from another record must be likelier right than wrong.
LEAST_CONFIDENCE = 0.5

Reason = Literal["exempt", "unsure", "personal"]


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
    return target.source.kind == "object"


def is_personal(target: Target) -> bool:
    """Whether each of a class's values names one person or one row."""
    if target.source.kind == "label":
        return levels_name_people(target.schema.level_column(target.index), target.domain.counts)
    return target.source.kind == "object" and names_people(target.sample)


def warn_of_withheld(withheld: Iterable[Withheld]) -> None:
    """One notice for each rule or other reason, with the way back."""
    counts: dict[tuple[Reason, str], Counter[Hashable]] = {}
    for each in withheld:
        if len(each.rows):
            counts.setdefault((each.reason, each.rule), Counter())[each.column] += len(each.rows)
    for (reason, rule), gaps in counts.items():
        where = f"where={{{next(iter(gaps))!r}: True}}"
        why = {
            "exempt": f"blank {rule} in training, so it does not apply there. To fill it all the "
            f"same, pass {where}",
            "unsure": f"no value is likely to be right (a confidence of {LEAST_CONFIDENCE}). To "
            "take the best match among other records' values, pass min_confidence=0",
            "personal": "each value names one person or row, and is not copied to another. To "
            f"draw them all the same, pass {where}",
        }
        warn(f"left {gaps.total():,} of the gaps in {listing(gaps)}: {why[reason]}.")
