"""Structural missingness: cells that do not apply, such as the cigarettes of a non-smoker.

A *condition* is a level of a label, or a number being 0. A column is exempt under a condition if it
is nearly always blank there, by a hypergeometric test. Conditions are chosen greedily, each on the
rows that the earlier ones left. One that only reflects how the data were gathered (by site, by
time, until a drop-out, or in views) is no exemption: those values exist, and are unknown.

Some tables write 0 for such a cell, so a number that is always 0 under a level is found likewise.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from graphlearn.core import Array
from graphlearn.records import Column, is_date
from graphlearn.relations._ids import is_named_as_id, words_in
from graphlearn.relations.gaps.rules import spelled

# The family-wise error rate: the chance that random gaps would show any rule in a table.
_LEVEL = 1e-3
# A label with more levels is no condition, and a number with more values is a measurement.
_FEW_LEVELS = 12
# To allow for typing errors, a column may be filled under its condition at this share of its rate
# elsewhere.
_SLIPS = 0.01
# Where the condition is nearly always true, that could be many cells, so at most this share of the
# filled ones may be slips.
_MOST_SLIPS = 0.05
# Measurements that are blank together are a view, such as one assay, if there are this many, or
# this many whose names differ only in a number.
_VIEW, _NUMBERED_VIEW = 8, 3
# The cells cannot tell a site that skipped a test from patients for whom it does not apply, so the
# words of the header and the level decide.
_GROUP_OR_TIME = re.compile(
    "site|cent(er|re)|hospital|clinic|ward|lab|laboratory|school|country|city|region|study|cohort"
    "|cluster|batch|plate|dataset|split|fold|station|sensor|machine|rater|interviewer|version|wave"
    "|round|phase|visit|session|period|time|timepoint|date|year|yr|quarter|month|week|day|hour"
)
# These count only alone or with one another, and not as in age_group, body_part or income_source.
_VAGUE = re.compile("group|source|part|form|device|data|sample|survey|trial|treatment")
_DROP_OUT = re.compile(
    "drop(ped|out)?|withdr(ew|awn|awal)|discontinued|lost|follow(ed|up)?|ltfu|attrition|censored"
    "|complete[dr]?|respond(ed|er)|nonresponse|attended|returned|stayed|retained|missing|observed"
    "|measured|train|test"
)
_FILLER = re.compile(r"\d+|is|was|has|did|in|to|up|out|of|id|no|nr|num|number|code|name|status")
_DENIAL = re.compile("no|n|none|never|false|control|placebo")
# A drop-out hides measurements, but the reason for it, or its date, does not exist without it.
_CAUSE = re.compile("reason|cause|why")
_YEARS = (1900, 2100)
# A level that says that there is none, after which a blank must mean something else.
_NONE = re.compile("no|n|non|none|not|never|false|without|absent|nil|zero|0|neg(ative)?|normal")
_TICK = re.compile("(?i)x|y|yes|true|checked|[✓✔☑]")
# A label may list only what is there if it is blank in this share of the rows, and in so many.
_MOSTLY_BLANK, _FEWEST_BLANKS = 0.7, 10


@dataclass(frozen=True)
class Exemption:
    """Some ``columns`` do not apply whenever ``other`` has one of some ``values``.

    ``wording`` says so, as in "whenever smoker = no". The table shows it by blanks or ``by_zeros``.
    """

    columns: tuple[Hashable, ...]
    other: Hashable
    values: tuple[Any, ...]
    wording: str
    by_zeros: bool

    def holds(self, other: Column) -> Array:
        """A mask of the rows where it does."""
        if other.is_numbers:
            return np.isin(other.values, self.values)
        return other.index_in(self.values) >= 0


@dataclass(frozen=True, eq=False)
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
    levels = [each for name in labels for each in _levels(columns[name])]
    zeros = [
        _Condition(column, 0.0, column.values == 0, False)
        for column in map(columns.__getitem__, numbers)
        if (column.values == 0).any() and not is_date(column.dtype)
    ]
    gappy = [c for c in columns.values() if c.observed.any() and not c.observed.all()]
    blank = [
        (column.name, [c for c in own if not (_hides(c, column) or _is_run(c, column))])
        for column, own in _explained(gappy, levels + zeros, by_zeros=False)
    ]
    zero = [
        (c.name, own) for c, own in _explained([z.column for z in zeros], levels, by_zeros=True)
    ]
    return _gathered(zero, by_zeros=True) + [
        exemption
        for exemption in _gathered(blank, by_zeros=False)
        if not _are_a_view([columns[name] for name in exemption.columns if name in numbers])
    ]


def holders(column: Column, *, by_zeros: bool) -> Array:
    """A mask of the rows to which a column shows that it applies."""
    return column.observed & (column.values != 0) if by_zeros else column.observed


def is_ticked(column: Column) -> bool:
    """Whether a label is a tick box: it has one level, such as "x", and is blank for no."""
    levels, blanks = column.distinct()[0], np.count_nonzero(~column.observed)
    if len(levels) != 1 or blanks < _FEWEST_BLANKS:
        return False
    return bool(_TICK.fullmatch(str(levels[0]).strip())) or lists_what_is_there(column)


def lists_what_is_there(column: Column) -> bool:
    """Whether a label of words is mostly blank, and has no level that says that there is none."""
    levels, blanks = column.distinct()[0], np.count_nonzero(~column.observed)
    return bool(
        blanks >= max(_MOSTLY_BLANK * len(column), _FEWEST_BLANKS)
        and all(isinstance(level, str) for level in levels)
        and not any(_NONE.fullmatch(word) for level in levels for word in words_in(level)[:1])
    )


def _levels(column: Column) -> list[_Condition]:
    values, codes = column.distinct()
    few = values.tolist() if 1 < len(values) <= _FEW_LEVELS else []
    return [_Condition(column, value, codes == code, True) for code, value in enumerate(few)]


def _explained(
    columns: list[Column], conditions: list[_Condition], *, by_zeros: bool
) -> Iterator[tuple[Column, list[_Condition]]]:
    """Each column that is blank (or 0, ``by_zeros``) under some conditions, with those."""
    if not columns or not conditions:
        return
    level = np.log(_LEVEL / len(conditions) / len(columns))
    rows = np.array([each.rows for each in conditions], np.float32)
    known = np.array([each.column.observed for each in conditions], np.float32)
    held = np.array([holders(column, by_zeros=by_zeros) for column in columns], np.float32)
    left = np.array([column.observed | (not by_zeros) for column in columns], np.float32)
    chosen, open_ = [list[int]() for _ in columns], np.arange(len(columns))
    while len(open_):
        chances = _log_chances(rows, known, left[open_], left[open_] * held[open_])
        found = chances.min(axis=0) <= level
        open_, best = open_[found], chances.argmin(axis=0)[found]
        left[open_] *= 1 - rows[best]
        for at, condition in zip(open_, best, strict=True):
            chosen[at].append(condition)
    for column, own in zip(columns, chosen, strict=True):
        if own:
            yield column, [conditions[at] for at in sorted(own)]


def _log_chances(rows: Array, known: Array, left: Array, held: Array) -> Array:
    """``(conditions, columns)``: log p-values that a column is filled so rarely under a condition.

    Each argument is a 0/1 matrix over the rows: where each condition is true (``rows``) and is
    ``known``, and where each column is still unexplained (``left``) and filled (``held``).
    """
    size, slips, total, count = (a @ b.T for a in (rows, known) for b in (left, held))
    blank = (slips * (total - size) <= _SLIPS * (count - slips) * size) & (count > slips)
    blank &= slips <= np.maximum(_MOST_SLIPS * count, 1)
    chances = np.zeros(blank.shape)
    # With so few slips, the last term is nearly all of the tail.
    chances[blank] = hypergeom.logpmf(*(n[blank].astype(int) for n in (slips, total, count, size)))
    return chances


def _gathered(found: list[tuple[Hashable, list[_Condition]]], *, by_zeros: bool) -> list[Exemption]:
    """One exemption for all the columns that have the same conditions on one other."""
    shared: dict[tuple[_Condition, ...], list[Hashable]] = {}
    for name, conditions in found:
        for _, own in groupby(conditions, lambda condition: condition.column.name):
            shared.setdefault(tuple(own), []).append(name)
    return [
        Exemption(
            tuple(names),
            own[0].column.name,
            tuple(each.value for each in own),
            f"whenever {own[0].column.name} = {' or '.join(spelled(each.cell) for each in own)}",
            by_zeros,
        )
        for own, names in shared.items()
    ]


def _hides(condition: _Condition, hidden: Column) -> bool:
    """Whether a condition only tells how the data were gathered, so that the values exist."""
    is_measured = not is_date(hidden.dtype) and not any(
        map(_CAUSE.fullmatch, words_in(hidden.name))
    )
    column, cell = condition.column, condition.cell
    words = [word for word in words_in(column.name) if not _FILLER.fullmatch(word)]
    level = words_in(cell) if isinstance(cell, str | bool) else []
    if any(map(_DROP_OUT.fullmatch, level)):
        return is_measured
    if is_named_as_id(column) or is_date(column.dtype):
        return True
    if column.is_numbers and _YEARS[0] <= condition.value <= _YEARS[1]:
        return True
    places = [bool(_GROUP_OR_TIME.fullmatch(word)) for word in words]
    if all(place or _VAGUE.fullmatch(word) for place, word in zip(places, words, strict=True)):
        places = [True] * len(words)
    leaving = [bool(_DROP_OUT.fullmatch(word)) for word in words]
    if any(leaving):
        return is_measured and all(map(max, places, leaving))
    if not words or (level and _DENIAL.fullmatch(level[0])):
        return False
    # A number such as cigarettes_per_day is an amount, though its last word is a time.
    return places[-1] if column.codes is not None else all(places)


def _is_run(condition: _Condition, column: Column) -> bool:
    """Whether the gaps follow a threshold on the condition's number, and not its being 0."""
    if condition.is_label:
        return False
    values = condition.column.values
    held = values[column.observed]
    low, high = held[held < 0].max(initial=-np.inf), held[held > 0].min(initial=np.inf)
    beside = values[(low < values) & (values < high) & ~condition.rows]
    return len(np.unique(beside)) > 1 and len(beside) > condition.rows.sum()


def _are_a_view(numbers: list[Column]) -> bool:
    measured = [column for column in numbers if len(column.distinct()[0]) > _FEW_LEVELS]
    numbered = Counter((re.sub(r"\d+", "", str(c.name)), c.observed.tobytes()) for c in measured)
    return len(measured) >= _VIEW or max(numbered.values(), default=0) >= _NUMBERED_VIEW
