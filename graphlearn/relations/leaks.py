"""Columns that would make a model look better than it is on new subjects.

Rows are sorted by a column, and each target is compared with the next. How much they differ, as a
share of how much two random rows do, is what that column leaves unexplained.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, generator, warn
from graphlearn.records import Column, Table
from graphlearn.relations._classes import ObjectClass

_MOST_ROWS, _FEWEST_ROWS = 4000, 100
# With fewer columns, one may well be meant to explain the target alone.
_FEWEST_COLUMNS = 3
# What a column leaves if it gives the target away.
_GIVEN_AWAY = 0.01
# The most that equal values leave if they mark subjects, and the fewest values that repeat. Less
# evidence will do if the column's name says that they do.
_SUBJECTS, _NAMED_SUBJECTS = (0.2, 30), (0.6, 10)
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|subject|patient|participant)($|[\W_])|[a-z](Id|ID)$")
# At least this share of the rows repeat an id.
_LEAST_REPEATS = 0.3
# Chance must predict this many unlike targets among equal values, or their lack proves nothing.
_LEAST_EXPECTED = 20
# Close numbers say this little of the target if equal ones only identify a subject.
_UNRELATED = 0.5

LEAK_NOTICES = "rows with the same .* will then flatter|column .* all but gives the target away"


@dataclass(frozen=True)
class Leaks:
    """The columns whose equal values mark one subject, and those that give the target away."""

    ids: list[Hashable]
    giveaways: list[Hashable]
    taken_as_groups: bool = False

    def notices(self, *, grouped: bool) -> list[str]:
        """Ids do no harm if the rows are ``grouped``."""
        effect = "Scores on randomly held-out rows will then flatter the model."
        if self.taken_as_groups:
            effect = (
                "They were taken as one subject. To learn the column's values by heart instead, "
                "declare them as labels (kind='label' in Python)."
            )
        repeats = [
            f"rows with the same {name!r} nearly always have a like target, as the visits of one "
            f"patient do. {effect} If the model is meant for new subjects, pass their ids as "
            "groups, and leave any column of ids out."
            for name in (() if grouped else self.ids[:1])
        ]
        return repeats + [
            f"column {name!r} by itself all but gives the target away. Leave it out if it is "
            "derived from the target, or is not yet known when a prediction is needed."
            for name in self.giveaways[:1]
        ]


def is_named_as_id(name: Hashable) -> bool:
    return bool(_ID_NAME.search(str(name)))


def find_leaks(
    table: Table, names: Iterable[Hashable], target: Array, *, labels: bool, records: int
) -> Leaks:
    """Judge columns by a sample of so many ``records``. ``target`` holds codes or numbers."""
    names, leaks = list(names), Leaks([], [])
    if len(table) < _FEWEST_ROWS:
        return leaks
    # Shuffled, or the rows of a sorted file would agree within any value.
    rows = generator(0, "leaks").permutation(len(table))[:_MOST_ROWS]
    codes = np.unique(target[rows], return_inverse=True)[1]
    # Numbers count by their ranks, so that a few large ones do not decide.
    ranks = (np.cumsum(counts := np.bincount(codes)) - counts / 2)[codes] / len(rows)
    chance = 1 - np.sum(np.square(counts / len(rows))) if labels else 2 * ranks.var()
    if chance * len(rows) < (_LEAST_EXPECTED if labels else 1):
        return leaks
    for name in names:
        if (keys := _keys(column := table[name].take(rows))) is None:
            continue
        order = np.argsort(keys, kind="stable")
        keys, steps = keys[order], np.diff(ranks[order])
        unlike = (steps != 0 if labels else np.square(steps)) / chance
        equal = (keys[1:] == keys[:-1]) & np.isfinite(keys[1:])
        most, fewest = _NAMED_SUBJECTS if is_named_as_id(name) else _SUBJECTS
        # A column may give the target away by its gaps, or in spite of some.
        held = unlike[np.isfinite(keys[1:])]
        # Each boundary between levels is crossed once, however well they are separated.
        crossings = labels * (len(counts) - 1) / chance
        left = min((u.sum() - crossings) / len(u) for u in (unlike, held) if 2 * len(u) > len(rows))
        if (
            equal.mean() >= _LEAST_REPEATS * len(rows) / records
            and len(np.unique(keys[1:][equal])) >= fewest
            and not (labels and chance * equal.sum() < _LEAST_EXPECTED)
            and unlike[equal].mean() < most
            and (
                not column.is_numbers
                or unlike[~equal & np.isfinite(keys[1:])].mean() > max(_UNRELATED, most)
            )
        ):
            leaks.ids.append(name)
        elif len(names) >= _FEWEST_COLUMNS and (
            left <= _GIVEN_AWAY and not (labels and 10 * len(counts) > len(rows))
        ):
            leaks.giveaways.append(name)
    return leaks


def warn_of_leaks(
    table: Table, names: Iterable[Hashable], target: ObjectClass, *, grouped: bool
) -> list[str]:
    """Give notice of those among some columns, for a label or a number, and return the notices."""
    if target.kind not in ("label", "number"):
        return []
    rows = np.flatnonzero((truth := target.read(table)).observed)
    codes, labels = truth.distinct()[1][rows], target.kind == "label"
    leaks = find_leaks(table.take(rows), names, codes, labels=labels, records=len(rows))
    for notice in (notices := leaks.notices(grouped=grouped)):
        warn(notice)
    return notices


def _keys(column: Column) -> Array | None:
    """Numbers to sort by, with the gaps last; None for vectors."""
    if column.is_vectors:
        return None
    return np.where(
        column.observed, column.values if column.codes is None else column.codes, np.inf
    )
