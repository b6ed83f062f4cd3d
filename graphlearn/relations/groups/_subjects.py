"""Subjects: the patients, users or sites that several rows are about.

A model that is validated on a subject it has seen may only have recognised it. A column identifies
subjects if its values repeat and it is named as an id, or if rows with equal values nearly always
have equal targets. For a number, rows with merely close values must not, or it is just a good
predictor.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from graphlearn.core import generator, subsample
from graphlearn.records import Column, Table, find_copies
from graphlearn.relations._ids import is_named_as_id, is_named_as_subject
from graphlearn.relations._unexplained import Outcome, keys_of
from graphlearn.relations.classes._class import ObjectClass

MOST_ROWS, FEWEST_ROWS = 20_000, 100
# The largest share of the target that equal values may leave unexplained, and the fewest values
# that must repeat. A column that is named as an id needs less evidence.
SUBJECTS, _NAMED_SUBJECTS = (0.2, 30), (0.6, 10)
# At least this share of the rows repeat a value.
LEAST_REPEATS = 0.3
# A column named as an id, with at most this many rows a value, identifies subjects whatever the
# target. With more, it may be a shop or a product type.
FEW_ROWS_EACH = 30
# Close but unequal numbers must leave more than this share of the target unexplained.
UNRELATED = 0.5
# The most columns that are tried as the subjects' id and, if there is no target, as the target.
MOST_COLUMNS = 32


def find_subjects(
    table: Table,
    classes: Sequence[ObjectClass],
    target: Column | None = None,
    *,
    labels: bool = False,
    together: Collection[Collection[Hashable]] = (),
    records: int = 0,
) -> ObjectClass | None:
    """The class that identifies subjects in ``table``, a sample of so many ``records``; or None.

    ``labels`` says whether the ``target`` holds labels. Without a target, each other class is tried
    as one. ``together`` lists the members of each hyperedge, since the objects of a pair model are
    no subjects.
    """
    rows = subsample(len(table), MOST_ROWS, generator(0, "subjects"))
    thinned = len(rows) / max(records, len(table), 1)
    names = [column for each in classes for column in each.columns]
    if copies := find_copies(replace(table, y=target).take(rows), names):
        rows = rows[copies.kept]
    # Shuffled, or the rows of a sorted file would agree within any value.
    table = table.take(rows := generator(0, "order").permutation(rows))
    single = [each for each in classes if each.seen and not each.stacked and not each.width]
    columns = {each.name: each.given(table)[0] for each in single}
    repeating = {name: _repeated_values(column) for name, column in columns.items()}
    objects = {e.name for e in single if e.kind != "number" and repeating[e.name] > 2}
    if any(len(objects.intersection(members)) > 1 for members in together):
        return None

    def rank(each: ObjectClass) -> tuple[bool, bool, bool, int]:
        named = is_named_as_id(columns[each.name])
        personal = named and is_named_as_subject(columns[each.name].name)
        return personal, named, each.kind != "number", repeating[each.name]

    suspects = [each for each in single if repeating[each.name] >= _NAMED_SUBJECTS[1]]
    outcomes: dict[Hashable, Outcome]
    if target is not None:
        outcomes = {None: Outcome.of(target.take(rows), labels)}
    else:
        plain = [each for each in single if each.kind in ("label", "number")] if suspects else []
        outcomes = {
            each.name: Outcome.of(columns[each.name], each.kind == "label")
            for each in plain[:MOST_COLUMNS]
        }
    for each in sorted(suspects, key=rank, reverse=True)[:MOST_COLUMNS]:
        personal, named, _, values = rank(each)
        column = columns[each.name]
        distinct = len(column.distinct()[0])
        if personal or (named and np.sum(column.observed) <= FEW_ROWS_EACH * distinct):
            return each
        most, fewest = _NAMED_SUBJECTS if named else SUBJECTS
        others = [outcome for name, outcome in outcomes.items() if name != each.name]
        is_ample = len(rows) >= FEWEST_ROWS and values >= fewest
        if is_ample and _identifies_subjects(column, each.kind == "number", others, most, thinned):
            return each
    return None


def _repeated_values(column: Column) -> int:
    keys = np.sort(keys_of(column)[column.observed])
    return len(np.unique(keys[1:][keys[1:] == keys[:-1]]))


def _identifies_subjects(
    column: Column, is_number: bool, outcomes: Sequence[Outcome], most: float, thinned: float
) -> bool:
    keys = keys_of(column)
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(column.observed)]
    equal = np.diff(keys[order]) == 0
    return equal.mean() >= LEAST_REPEATS * thinned and any(
        outcome.unexplained(order, equal) < most
        and (not is_number or outcome.unexplained(order, ~equal) > max(UNRELATED, most))
        for outcome in outcomes
    )
