"""Whether a hyperedge's members are objects that repeat, and which classes describe them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.learners.pairs._identity import examples, identify
from graphlearn.records import Chunks, Column, Table
from graphlearn.relations import ObjectClass

# The most records that a pair model is fitted on. They take about 300 bytes each.
_MOST_PAIRS = 10_000_000
# And the most cells that are brought from a stream or a cluster: two gigabytes of numbers.
_GATHERED_CELLS = 2**28
# Fewer records than these leave too few to hold out.
_FEWEST_PAIRS = 200
# Objects repeat if they have this many records on average.
_REPEATS = 2
# Two labels with no more levels than these make a small table, which needs no pair model.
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


def may_pair(sources: Sequence[ObjectClass], sample: Table, records: int) -> bool:
    """Whether a hyperedge's other members could be a pair, by a sample of the records."""
    if len(sources) != 2 or any(not s.seen or s.kind == "number" for s in sources):
        return False
    columns = [source.read(sample) for source in sources]
    held = np.array([np.count_nonzero(column.observed) for column in columns])
    counts = np.array([len(identify(*each)[0]) for each in zip(columns, sources, strict=True)])
    if counts.max() <= _FEW_LEVELS and all(source.kind == "label" for source in sources):
        return False
    # Objects of two records each would show four times this many repeats in the sample.
    return bool(np.all(held - counts >= held * len(sample) // (8 * records)))


def most_pairs(chunks: Chunks, sources: Sequence[ObjectClass]) -> int:
    """How many records to fit a pair model on."""
    if chunks.whole() is not None:
        return _MOST_PAIRS
    return min(_MOST_PAIRS, _GATHERED_CELLS // sum(max(source.width, 1) for source in sources))


def find_members(
    sources: Sequence[ObjectClass],
    table: Table,
    members: Sequence[int],
    others: Iterable[int],
) -> list[Member] | None:
    """The two ``members`` with their companions among the ``others``, if their objects repeat."""
    columns = [source.read(table) for source in sources]
    found = [Member(index, *identify(columns[index], sources[index]), []) for index in members]
    both = np.count_nonzero((found[0].codes >= 0) & (found[1].codes >= 0))
    counts = [len(member.keys) for member in found]
    if min(counts) < 2 or both < max(_FEWEST_PAIRS, _REPEATS * max(counts)):
        return None
    # What both members determine, such as one member's family, goes to the one with fewer objects.
    ordered = sorted(found, key=lambda member: len(member.keys))
    for index in others:
        owner = next((m for m in ordered if _is_constant(columns[index], sources[index], m)), None)
        if owner is not None:
            owner.companions.append(index)
    return found


def _is_constant(column: Column, source: ObjectClass, member: Member) -> bool:
    """Whether all the records of each object agree on a column, and enough of them say so."""
    held = np.flatnonzero(column.observed & (member.codes >= 0))
    held = held[np.argsort(member.codes[held], kind="stable")]
    if len(held) < _REPEATS * len(np.unique(member.codes[held])) or not len(held):
        return False
    for rows in (held[:_FIRST_LOOK], held):
        values, codes = identify(column.take(rows), source)[1], member.codes[rows]
        if (values != values[examples(codes, values >= 0, len(member.keys))][codes]).any():
            return False
    return True
