"""A bounded, uniform sample of a stream."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array
from graphlearn.records._column import Column
from graphlearn.records._table import Table, concat_tables


@dataclass
class Reservoir:
    """Each record draws a lot, and those with the lowest ``lots`` stay."""

    columns: list[Column]
    lots: Array

    @classmethod
    def of(cls, table: Table, lots: Array) -> "Reservoir":
        return cls([table[name].owned() for name in table.names], lots)

    @property
    def table(self) -> Table:
        rows = range(len(self.lots))
        columns = {column.name: replace(column, rows=rows) for column in self.columns}
        return Table(tuple(columns), rows, columns.__getitem__)

    def after(
        self, batch: Table, names: Sequence[Hashable], lots: Array, size: int, floor: int
    ) -> "Reservoir":
        """The sample once a batch has passed: ``size`` records, and ``floor`` for each column."""
        old, everyone = self.table, np.append(self.lots, lots)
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


def _lowest(lots: Array, count: int) -> Array:
    if len(lots) <= count:
        return np.full(len(lots), True)
    return np.asarray(lots < np.partition(lots, count)[count])
