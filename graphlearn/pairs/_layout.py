"""Whether a hyperedge's members are objects that repeat, and which classes describe them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.pairs._identity import examples, identify
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

# The most records that a pair model is fitted on. They take about 300 bytes each.
MAX_PAIRS = 10_000_000
# Fewer records than these leave too few to hold out.
_FEWEST_PAIRS = 200
# Objects repeat if they have this many records on average.
_REPEATS = 2
# Two labels with no more levels than these make a small table, which needs no such model.
_FEW_LEVELS = 16
# A class is first compared with the objects on this many records, where most fail.
_FIRST_LOOK = 2000


@dataclass(frozen=True)
class Member:
    """One of the two classes.

    Attributes
    ----------
    index : int
        Its position among the classes.
    keys : (objects,)
        Sorted.
    codes : (n,)
        Each record's object, or -1.
    companions : list of int
        The classes that are constant given the object, such as a film's year.
    """

    index: int
    keys: Array
    codes: Array
    companions: list[int]

    @property
    def classes(self) -> list[int]:
        return [self.index, *self.companions]


def may_pair(sources: Sequence[ObjectClass]) -> bool:
    """Whether a hyperedge's other members could be a pair, before any record is read."""
    return len(sources) == 2 and all(s.seen and s.kind != "number" for s in sources)


def find_members(
    sources: Sequence[ObjectClass],
    columns: Sequence[Column],
    members: Sequence[int],
    others: Iterable[int],
) -> list[Member] | None:
    """The two ``members`` with their companions among the ``others``, if they are a pair."""
    if not may_pair([sources[index] for index in members]):
        return None
    found = [Member(index, *identify(columns[index]), []) for index in members]
    both = np.count_nonzero((found[0].codes >= 0) & (found[1].codes >= 0))
    counts = [len(member.keys) for member in found]
    if min(counts) < 2 or both < max(_FEWEST_PAIRS, _REPEATS * max(counts)):
        return None
    if max(counts) <= _FEW_LEVELS and all(sources[index].kind == "label" for index in members):
        return None
    # What both members determine, such as one member's family, goes to the one with fewer objects.
    ordered = sorted(found, key=lambda member: len(member.keys))
    for index in others:
        owner = next((m for m in ordered if _is_constant(columns[index], m)), None)
        if owner is not None:
            owner.companions.append(index)
    return found


def _is_constant(column: Column, member: Member) -> bool:
    """Whether all the records of each object agree on a column, and enough of them say so."""
    held = np.flatnonzero(column.observed & (member.codes >= 0))
    held = held[np.argsort(member.codes[held], kind="stable")]
    if len(held) < _REPEATS * len(np.unique(member.codes[held])) or not len(held):
        return False
    for rows in (held[:_FIRST_LOOK], held):
        values, codes = identify(column.take(rows))[1], member.codes[rows]
        if (values != values[examples(codes, values >= 0, len(member.keys))][codes]).any():
            return False
    return True
