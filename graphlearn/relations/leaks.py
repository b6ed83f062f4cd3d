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
# What equal values leave if they mark one subject; more will do if the name says that they do.
_SUBJECT, _NAMED_SUBJECT = 0.2, 0.6
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|subject|patient|participant)($|[\W_])|[a-z](Id|ID)$")
# An id has at least this many values that repeat, and this share of the rows repeat one.
_FEWEST_SUBJECTS, _LEAST_REPEATS = 30, 0.3
# Chance must predict this many unlike targets among equal values, or their lack proves nothing.
_LEAST_EXPECTED = 20
# Close numbers say this little of the target if equal ones only identify a subject.
_UNRELATED = 0.5

LEAK_NOTICES = "rows with the same .* nearly always|column .* all but gives the target away"


@dataclass(frozen=True)
class Leaks:
    """The columns whose equal values mark one subject, and those that give the target away."""

    ids: list[Hashable]
    giveaways: list[Hashable]

    def warn(self, *, grouped: bool) -> None:
        """Give notice. Ids do no harm if the rows are ``grouped``."""
        for name in () if grouped else self.ids[:1]:
            warn(
                f"rows with the same {name!r} nearly always have a like target, as the visits of "
                "one patient do. Scores on randomly held-out rows will then flatter the model. If "
                "it is meant for new subjects, pass their ids as groups, and leave any column of "
                "ids out."
            )
        for name in self.giveaways[:1]:
            warn(
                f"column {name!r} by itself all but gives the target away. Leave it out if it is "
                "derived from the target, or is not yet known when a prediction is needed."
            )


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
        most = _NAMED_SUBJECT if _ID_NAME.search(str(name)) else _SUBJECT
        if (
            equal.mean() >= _LEAST_REPEATS * len(rows) / records
            and len(np.unique(keys[1:][equal])) >= _FEWEST_SUBJECTS
            and not (labels and chance * equal.sum() < _LEAST_EXPECTED)
            and unlike[equal].mean() < most
            and (not column.is_numbers or unlike[~equal].mean() > max(_UNRELATED, most))
        ):
            leaks.ids.append(name)
        # Each boundary between levels is crossed once, however well they are separated.
        elif len(names) >= _FEWEST_COLUMNS and (
            unlike.sum() - labels * (len(counts) - 1) / chance <= _GIVEN_AWAY * len(rows)
            and not (labels and 10 * len(counts) > len(rows))
        ):
            leaks.giveaways.append(name)
    return leaks


def warn_of_leaks(
    table: Table, names: Iterable[Hashable], target: ObjectClass, *, grouped: bool
) -> None:
    """Give notice of those among some columns, if the target is a label or a number."""
    if target.kind in ("label", "number"):
        rows = np.flatnonzero((truth := target.read(table)).observed)
        codes, labels = truth.distinct()[1][rows], target.kind == "label"
        leaks = find_leaks(table.take(rows), names, codes, labels=labels, records=len(rows))
        leaks.warn(grouped=grouped)


def _keys(column: Column) -> Array | None:
    """Numbers to sort by, with the gaps last; None for vectors."""
    if column.is_vectors:
        return None
    return np.where(
        column.observed, column.values if column.codes is None else column.codes, np.inf
    )
