"""Codes for the rows that are held out together, since one would give another away."""

from collections.abc import Hashable, Sequence

import numpy as np

from graphlearn.core import Array, generator
from graphlearn.records import Chunks, Column, Table, find_copies, with_groups

# A series is cut into at least and at most so many stretches, for the folds to share.
_STRETCHES = (8, 50)


def group_rows(table: Table, names: Sequence[Hashable], subjects: Column | None) -> Array | None:
    """A code that a row shares with its subject's and its copies; None if no two rows share one."""
    copies = find_copies(table, names)
    groups = np.arange(len(table)) if copies is None else copies.groups
    if subjects is not None:
        groups = np.where(subjects.observed, -1 - subjects.distinct()[1], groups)
    distinct, codes = np.unique(groups, return_inverse=True)
    return codes if len(distinct) < len(codes) else None


def chief_group(columns: Sequence[Column]) -> Column | None:
    """Of nested groups the outer one, and of crossed groups the one with the most values."""
    codes = {column: column.distinct()[1] for column in columns}
    varied = sorted((c for c in columns if codes[c].max() > 0), key=lambda c: -codes[c].max())
    for place, column in enumerate(varied):
        if not any(_is_nested(codes[column], codes[other]) for other in varied[place + 1 :]):
            return column
    return None


def _is_nested(inner: Array, outer: Array) -> bool:
    held = (inner >= 0) & (outer >= 0)
    return len(np.unique([inner[held], outer[held]], axis=1).T) == len(np.unique(inner[held]))


def with_group_columns(chunks: Chunks, names: Sequence[Hashable]) -> Chunks:
    """The chunks grouped by the `chief_group` of some columns."""
    if (table := chunks.whole()) is None:
        raise TypeError(f"the group {names[0]!r} needs the records in memory. Pass X.compute().")
    return with_groups(chunks, chief_group([table[name] for name in names]))


def half_held_whole(subjects: Column, copies: Array | None, seed: int) -> tuple[Array, Array]:
    """Validation groups for a model that will be asked about both new and known subjects.

    A random half of the subjects are each one group. Each row of the others is a group of its own,
    or shares one with its ``copies``. Returns the group codes, and a mask of the first half's rows.
    """
    values, codes = subjects.distinct()
    lots = generator(seed, "new subjects").permutation(len(values))
    is_new = np.append(lots % 2 == 0, False)[codes]
    rows = np.arange(len(codes)) if copies is None else copies
    return np.unique(np.where(is_new, -1 - codes, rows), return_inverse=True)[1], is_new


def stretches_of(time: Column, shortest: int = 1) -> Column:
    """Which stretch of consecutive times each row lies in; missing where its time is.

    A stretch has at least ``shortest`` times, unless that would leave too few stretches.
    """
    values, codes = time.distinct()
    count = np.clip(len(values) // shortest, *_STRETCHES)
    stretch = np.where(codes < 0, np.nan, codes * count // max(len(values), 1))
    return Column(time.name, "int", stretch, None, time.rows)
