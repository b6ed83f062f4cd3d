"""Validation groups in a network's sample: copies of a record, and subjects such as patients.

A known subject's other records tell much, and a new subject has none. A model must predict for
both, so half the subjects are held out whole and the rest row by row, and a decoder weighs and
calibrates the two cases apart. Records that are near in time tell of each other too, so a long
series is held out in stretches.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array
from graphlearn.networks.encoding import FeatureBatch, Schema
from graphlearn.records import Column, Table
from graphlearn.relations import find_subjects, group_rows, half_held_whole

# A series of at least so many times is cut into so many stretches.
_LONG_SERIES, _STRETCHES = 200, 50
# With fewer groups than this, half of them are too few to stand for new ones.
_FEWEST_GROUPS = 10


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
    """

    index: int
    values: Array | None
    whole: Array
    mixed: Array
    is_new: Array

    def is_known(self, sample: FeatureBatch) -> Array:
        """Which records of the sample are validated as those of a known subject."""
        return np.asarray(sample.observed[:, self.index] & ~self.is_new)

    def marked(self, batch: FeatureBatch) -> FeatureBatch:
        """The batch with ``is_known`` set for the records whose subject is in the sample."""
        is_known = batch.observed[:, self.index]
        if self.values is not None:
            is_known = is_known & np.isin(batch.columns[self.index].values, self.values)
        return replace(batch, is_known=is_known)


def find_groups(schema: Schema, sample: list[Column], seed: int) -> tuple[Array, Subjects | None]:
    """A code that the records of a sample share if they are held out together, and any subjects."""
    names: list[Hashable] = list(range(len(sample)))
    table = Table(tuple(names), range(len(sample[0])), sample.__getitem__)
    copies = group_rows(table, names, None)
    classes = [
        replace(encoder.source, name=index, columns=(index,))
        for index, encoder in enumerate(schema.encoders)
        if encoder.width
    ]
    together = (
        [members for members in schema.relations if len(members) > 2] if schema.hyperedges else []
    )
    records = max(domain.held for domain in schema.domains)
    relating = [
        (node.kind, schema.names.index(node.name))
        for node in schema.relating
        if node.kind != "links"
    ]
    sizes = {q: len(sample[q].distinct()[0]) for _, q in relating}
    groups = [
        c for c in classes if ("group", c.name) in relating and sizes[c.name] >= _FEWEST_GROUPS
    ]
    found = max(groups, key=lambda each: sizes[each.name], default=None) or find_subjects(
        # Among related records, a number that recurs is a slow measurement, and no one's id.
        table,
        [c for c in classes if not relating or c.kind != "number"],
        together=together,
        records=records,
    )
    for index in (q for kind, q in relating if kind == "time" and sizes[q] >= _LONG_SERIES):
        times = sample[index].distinct()[1]
        copies = np.where(times < 0, _STRETCHES + table.units, times * _STRETCHES // sizes[index])
    units = table.units if copies is None else copies
    if found is None or found.kind not in ("label", "number"):
        return units, None
    column = sample[index := names.index(found.name)]
    whole = group_rows(table, names, column)
    assert whole is not None
    values = column.distinct()[0] if found.kind == "number" else None
    return units, Subjects(index, values, whole, *half_held_whole(column, copies, seed))
