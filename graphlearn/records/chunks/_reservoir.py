"""A bounded, uniform sample of a stream."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.records._column import Column
from graphlearn.records._table import Table, concat_tables


@stored("reservoir", lots="priorities")
@dataclass
class Reservoir:
    """Each record draws a random priority, and those with the lowest stay.

    Attributes
    ----------
    columns : list of Column
    priorities : (n,)
    """

    columns: list[Column]
    priorities: Array

    @classmethod
    def of(cls, table: Table, priorities: Array) -> "Reservoir":
        return cls([table[name].owned() for name in table.names], priorities)

    @property
    def table(self) -> Table:
        rows = range(len(self.priorities))
        columns = {column.name: replace(column, rows=rows) for column in self.columns}
        return Table(tuple(columns), rows, columns.__getitem__)

    def after(
        self, batch: Table, names: Sequence[Hashable], priorities: Array, size: int, floor: int
    ) -> "Reservoir":
        """The sample once a batch has passed: ``size`` records, and ``floor`` for each column."""
        old, everyone = self.table, np.append(self.priorities, priorities)
        kept = _lowest(everyone, size)
        for name in names:
            held = np.append(old[name].observed, batch[name].observed)
            if np.count_nonzero(held & kept) < floor:
                kept[held] |= _lowest(everyone[held], floor)
        stay, enter = np.split(kept, [len(old)])
        if not enter.any():
            return self
        parts = [old.take(stay), replace(batch, y=None).take(enter).select(names)]
        return Reservoir.of(concat_tables(parts), everyone[kept])


def _lowest(priorities: Array, count: int) -> Array:
    if len(priorities) <= count:
        return np.full(len(priorities), True)
    return np.asarray(priorities < np.partition(priorities, count)[count])
