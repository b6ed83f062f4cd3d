"""Cells that do not apply, such as the cigarettes of a non-smoker or the quality of no pool.

A column is exempt under a level of a label, or where a number is 0, if it is blank there on more
rows than chance allows. The rule that explains most is taken first, and the next must explain what
that one left. A value is merely unknown, and so not exempt, if the rule only tells how the data
were gathered: by group, by time, until a drop-out, or in views.
"""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from graphlearn.core import Array
from graphlearn.records import Column, is_date
from graphlearn.relations._ids import is_named_as_id, words_in
from graphlearn.relations.gap_rules import spelled

# The chance that gaps at random would show any rule in a table.
_LEVEL = 1e-3
# A label with more levels is no condition, and a number with more values is a measurement.
_FEW_LEVELS = 12
# A slip of the pen must not hide a rule, so a column may be held this share as often as elsewhere.
_SLIPS = 0.01
# So many measurements that are blank together are a view, or so many that are numbered.
_VIEW, _NUMBERED_VIEW = 8, 3
# Nothing in the cells tells a site that skipped a test from a kind of person that it does not suit,
# so the words of the header and the level must.
_GROUP_OR_TIME = re.compile(
    "site|cent(er|re)|hospital|clinic|ward|lab|laboratory|school|country|city|region|study|cohort"
    "|group|cluster|batch|plate|source|dataset|part|split|fold|station|sensor|device|machine|rater"
    "|interviewer|form|version|wave|round|phase|visit|session|period|time|timepoint|date|year|yr"
    "|quarter|month|week|day|hour"
)
_DROP_OUT = re.compile(
    "drop(ped|out)?|withdr(ew|awn|awal)|discontinued|lost|follow(ed|up)?|ltfu|attrition|censored"
    "|complete[dr]?|respond(ed|er)|nonresponse|attended|returned|stayed|retained|missing|observed"
    "|measured|train|test"
)
_FILLER = re.compile(r"\d+|is|was|has|did|in|to|up|out|of|id|no|nr|num|number|code|name|status")
_DENIAL = re.compile("no|n|none|never|false|control|placebo")
_YEARS = (1900, 2100)


@dataclass(frozen=True)
class Exemption:
    """Some ``columns`` do not apply whenever ``other`` has one of some ``values``.

    ``wording`` says so, as in "whenever smoker = no".
    """

    columns: tuple[Hashable, ...]
    other: Hashable
    values: tuple[Any, ...]
    wording: str

    def holds(self, other: Column) -> Array:
        """A mask of the rows where it does."""
        if other.is_numbers:
            return np.isin(other.values, self.values)
        return other.index_in(self.values) >= 0


@dataclass(frozen=True)
class _Condition:
    column: Column
    value: Any
    rows: Array
    is_label: bool

    @property
    def cell(self) -> Any:
        return self.column.take(np.flatnonzero(self.rows)[:1]).cells()[0]


def find_exemptions(
    columns: Mapping[Hashable, Column], labels: Sequence[Hashable], numbers: Sequence[Hashable]
) -> list[Exemption]:
    """The exemptions of some columns, under those of them that are ``labels`` or ``numbers``."""
    conditions = [each for name in labels for each in _levels(columns[name])]
    for column in map(columns.__getitem__, numbers):
        if (zero := column.values == 0).any() and not is_date(column.dtype):
            conditions.append(_Condition(column, 0.0, zero, False))
    gappy = [name for name, c in columns.items() if c.observed.any() and not c.observed.all()]
    if not conditions or not gappy:
        return []
    rows = np.array([each.rows for each in conditions], dtype=np.float32)
    known = np.array([each.column.observed for each in conditions], dtype=np.float32)
    level = np.log(_LEVEL / len(conditions) / len(gappy))
    found: dict[tuple[int, ...], list[Hashable]] = {}
    for name in gappy:
        held, by_other = columns[name].observed, dict[Hashable, list[int]]()
        for at in sorted(_explaining(rows, known, held, level)):
            if not _tells_of_gathering(conditions[at]) and not _is_threshold(conditions[at], held):
                by_other.setdefault(conditions[at].column.name, []).append(at)
        for chosen in by_other.values():
            found.setdefault(tuple(chosen), []).append(name)
    exemptions = []
    for places, names in found.items():
        if not _are_a_view([columns[name] for name in names if name in numbers]):
            own = [conditions[at] for at in places]
            other, cells = own[0].column.name, " or ".join(spelled(each.cell) for each in own)
            values = tuple(each.value for each in own)
            exemptions.append(Exemption(tuple(names), other, values, f"whenever {other} = {cells}"))
    return exemptions


def _levels(column: Column) -> list[_Condition]:
    values, codes = column.distinct()
    few = values.tolist() if 1 < len(values) <= _FEW_LEVELS else []
    return [_Condition(column, value, codes == code, True) for code, value in enumerate(few)]


def _explaining(rows: Array, known: Array, held: Array, level: float) -> list[int]:
    """The conditions under which a column is blank. They hold in ``rows`` of the ``known`` ones."""
    chosen, left = list[int](), np.ones(len(held), dtype=np.float32)
    while True:
        both = np.column_stack([left, left * held])
        (size, slips), (total, holders) = (rows @ both).T, (known @ both).T
        blank = (slips * (total - size) <= _SLIPS * (holders - slips) * size) & (holders > slips)
        places = np.flatnonzero(blank & (size > 0))
        counts = (count[places].astype(int) for count in (slips, total, holders, size))
        # With so few slips, the last term is nearly all of the tail.
        chances = hypergeom.logpmf(*counts)
        if not len(places) or chances.min() > level:
            return chosen
        chosen.append(int(places[chances.argmin()]))
        left *= 1 - rows[chosen[-1]]


def _tells_of_gathering(condition: _Condition) -> bool:
    column, cell = condition.column, condition.cell
    words = [word for word in words_in(column.name) if not _FILLER.fullmatch(word)]
    level = words_in(cell) if isinstance(cell, str | bool) else []
    if any(map(_DROP_OUT.fullmatch, level)) or is_named_as_id(column) or is_date(column.dtype):
        return True
    if column.is_numbers and _YEARS[0] <= condition.value <= _YEARS[1]:
        return True
    places = [bool(_GROUP_OR_TIME.fullmatch(word)) for word in words]
    leaving = [bool(_DROP_OUT.fullmatch(word)) for word in words]
    if any(leaving):
        return all(map(max, places, leaving))
    if not words or (level and _DENIAL.fullmatch(level[0])):
        return False
    # A number such as cigarettes_per_day is an amount, though its last word is a time.
    return places[-1] if column.codes is not None else all(places)


def _is_threshold(condition: _Condition, held: Array) -> bool:
    """Whether a number's 0 is a small part of a range of values in which the column is blank."""
    if condition.is_label:
        return False
    values = condition.column.values
    holders = values[held & ~condition.rows]
    low, high = holders[holders < 0].max(initial=-np.inf), holders[holders > 0].min(initial=np.inf)
    beside = values[(low < values) & (values < high) & ~condition.rows]
    return len(np.unique(beside)) > 1 and len(beside) > condition.rows.sum()


def _are_a_view(numbers: list[Column]) -> bool:
    measured = [column for column in numbers if len(column.distinct()[0]) > _FEW_LEVELS]
    numbered = Counter((re.sub(r"\d+", "", str(c.name)), c.observed.tobytes()) for c in measured)
    return len(measured) >= _VIEW or max(numbered.values(), default=0) >= _NUMBERED_VIEW
