"""Gaps that follow a rule, such as no cigarettes for a non-smoker: the cell may not apply."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.records import Column, Table

# A rule accounts for at least this share of a column's gaps. Gaps that merely grow likelier along
# a number end in a shorter run.
_LEAST_COVERED = 1 / 3
# The chance that gaps at random would show some rule.
_LEVEL = 1e-3
# A number with no more values than this may be a code, and a label with more is no condition.
_FEW_VALUES, _MOST_LEVELS = 5, 50


@dataclass(frozen=True)
class GapRule:
    """A column is blank whenever ``other`` stands in a ``relation`` to one of some ``values``.

    The relation is "=", "<=" or ">=", or "is missing", which has no values. ``rows`` is the mask
    of the rows where it holds.
    """

    other: Hashable
    relation: str
    values: list[Any]
    rows: Array

    def __str__(self) -> str:
        values = " or ".join(map(spelled, self.values))
        return f"whenever {self.other} {self.relation} {values}".rstrip()


def spelled(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def find_gap_rule(
    table: Table, gaps: Array, others: Iterable[Hashable], *, by_gaps: bool
) -> GapRule | None:
    """The rule that accounts for most of some gaps. It may rest on other gaps only ``by_gaps``."""
    others, share = list(others), float(gaps.mean())
    if share in (0, 1):
        return None
    fewest = np.log(_LEVEL / max(len(others), 1)) / np.log(share)
    least = max(fewest, _LEAST_COVERED * gaps.sum())
    rules = [rule for name in others for rule in _by_values(table[name], gaps, fewest)]
    if by_gaps and not any(rule.rows.sum() >= least for rule in rules):
        rules = [GapRule(name, "is missing", [], ~table[name].observed) for name in others]
    rules = [rule for rule in rules if rule.rows.sum() >= least and gaps[rule.rows].all()]
    return max(rules, key=lambda rule: rule.rows.sum(), default=None)


def _by_values(column: Column, gaps: Array, fewest: float) -> Iterator[GapRule]:
    if column.is_vectors or column.dtype == "object":
        return
    values, codes = column.distinct()
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    blank = np.bincount(codes + 1, gaps, len(values) + 1)[1:] == counts

    def rule(relation: str, named: Iterable[int], chosen: Array) -> GapRule:
        cells = [column.take(np.flatnonzero(codes == code)[:1]).cells()[0] for code in named]
        return GapRule(column.name, relation, cells, np.isin(codes, chosen))

    if len(values) <= (_FEW_VALUES if column.is_numbers else _MOST_LEVELS):
        # Levels are picked for being blank, so each must pass the test by itself.
        chosen = np.flatnonzero(blank & (counts >= fewest))
        yield rule("=", chosen, chosen)
    elif column.is_numbers and not blank.all():
        first, last = np.flatnonzero(~blank)[[0, -1]]
        if first:
            yield rule("<=", [first - 1], np.arange(first))
        if last + 1 < len(values):
            yield rule(">=", [last + 1], np.arange(last + 1, len(values)))
