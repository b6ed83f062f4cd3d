"""Validation groups in a network's sample: copies of a record, and subjects such as patients.

A known subject's other records tell much, and a new subject has none. A model must predict for
both, so half the subjects are held out whole and the rest row by row, and a decoder weighs and
calibrates the two cases apart. Records that are near in time tell of each other too, so a long
series is held out in stretches.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding import FeatureBatch, Schema
from graphlearn.records import Column, Table
from graphlearn.relations import (
    find_subjects,
    find_traits,
    group_rows,
    half_held_whole,
    stretches_of,
    trait_key,
)

# A stretch of so many times outlasts most gaps. A shorter series is not cut.
_STRETCH = 40
# With fewer groups than this, half of them are too few to stand for new ones.
_FEWEST_GROUPS = 6


@dataclass
class Subjects:
    """The subjects of a sample.

    Attributes
    ----------
    index : int
        The class that marks them.
    values : (subjects,) or None
        Its values in the sample, if it is a number. A label knows its own.
    whole : (n,)
        A code for each record's subject.
    mixed : (n,)
        Each record's validation group: its subject if that is held out whole, else its copies.
    is_new : (n,) of bool
        Whether its subject is held out whole.
    traits : list
        If no one class marks them, those that do together. ``values`` are then their keys.
    """

    index: int
    values: Array | None
    whole: Array
    mixed: Array
    is_new: Array
    traits: list[Hashable] = field(default_factory=list)

    def is_known(self, sample: FeatureBatch) -> Array:
        """Which records of the sample are validated as those of a known subject."""
        return np.asarray(sample.observed[:, self.index] & ~self.is_new)

    def marked(self, batch: FeatureBatch) -> FeatureBatch:
        """The batch with ``is_known`` set for the records whose subject is in the sample."""
        is_known = batch.observed[:, self.index]
        if self.values is not None:
            table = Table(tuple(self.traits), range(len(batch)), batch.columns.__getitem__)
            marker = trait_key(table, self.traits) if self.traits else table.load(self.index)
            is_known = is_known & np.isin(marker.values, self.values)
        return replace(batch, is_known=is_known)


def find_groups(schema: Schema, sample: list[Column], seed: int) -> tuple[Array, Subjects | None]:
    """A code that the records of a sample share if they are held out together, and any subjects."""
    names: list[Hashable] = list(range(len(sample)))
    table = Table(tuple(names), range(len(sample[0])), sample.__getitem__)
    copies = group_rows(table, names, None)
    for time in (sample[index] for index in schema.of_kind("time")):
        if len(time.distinct()[0]) >= _STRETCH:
            copies = group_rows(table, names, stretches_of(time, _STRETCH))
    units = table.units if copies is None else copies
    traits: list[Hashable] = []
    if (index := _subjects(schema, table)) is None:
        firsts = table.take(np.unique(units, return_index=True)[1])
        if schema.relating or schema.hyperedges or not (traits := find_traits(firsts, names)):
            return units, None
        index = names.index(traits[0])
    column = trait_key(table, traits) if traits else sample[index]
    whole = group_rows(table, names, column)
    assert whole is not None
    is_number = traits or schema.encoders[index].source.kind == "number"
    values = column.distinct()[0] if is_number else None
    return units, Subjects(index, values, whole, *half_held_whole(column, copies, seed), traits)


def _subjects(schema: Schema, table: Table) -> int | None:
    """The finest group that repeats, or else the class that is found to mark subjects."""
    sizes = {index: len(table[index].distinct()[0]) for index in schema.of_kind("group")}
    for index in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if (
            schema.encoders[index].width
            and _FEWEST_GROUPS <= sizes[index] < table[index].observed.sum()
        ):
            return index
    classes = [
        replace(encoder.source, name=index, columns=(index,))
        for index, encoder in enumerate(schema.encoders)
        # In a series, a number that recurs is a slow measurement, and no one's id.
        if encoder.width and not (encoder.source.kind == "number" and schema.of_kind("time"))
    ]
    together = (
        [members for members in schema.relations if len(members) > 2] if schema.hyperedges else []
    )
    records = max(domain.held for domain in schema.domains)
    found = find_subjects(table, classes, together=together, records=records)
    return table.names.index(found.name) if found and found.kind in ("label", "number") else None
