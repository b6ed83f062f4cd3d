"""Records as named, typed columns."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from graphlearn.core import Array
from graphlearn.records._column import Column, take_rows
from graphlearn.records._grid import Grid
from graphlearn.records._typing import concat_columns


@dataclass(frozen=True, eq=False)
class Table:
    """Records whose columns are typed on first use, so an unused one costs and breaks nothing.

    ``naming`` says where the names come from: a header, the positions in an array, or the keys
    that a list of dicts happens to use. ``y``, ``weight`` and the codes of ``groups`` travel with
    their rows. ``part`` identifies a chunk among its siblings, to seed what is random in it.
    """

    names: tuple[Hashable, ...]
    rows: range | Array
    load: Callable[[Any], Column]
    naming: Literal["header", "position", "keys"] = "header"
    y: Column | None = None
    weight: Array | None = None
    part: tuple[int, ...] = ()
    groups: Array | None = None
    _loaded: dict[Hashable, Column] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: Hashable) -> Column:
        """The column of that name; one that the table lacks is wholly missing."""
        if name not in self._loaded:
            known = name in self.names
            self._loaded[name] = self.load(name) if known else Column.empty(name, self.rows)
        return self._loaded[name]

    @property
    def units(self) -> Array:
        """A code that the rows of one group share, for `deal`; without groups, each has its own."""
        return np.arange(len(self)) if self.groups is None else self.groups

    def take(self, rows: slice | Array) -> "Table":
        """The rows at a slice, positions or mask."""
        grid = self.load if isinstance(self.load, Grid) else None
        return replace(
            self,
            rows=take_rows(self.rows, rows),
            load=grid.take(rows) if grid else lambda name: self[name].take(rows),
            y=None if self.y is None else self.y.take(rows),
            weight=None if self.weight is None else self.weight[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def select(self, names: Iterable[Hashable]) -> "Table":
        """Those of the named columns that are there, typed now and cut loose from the source."""
        columns = {name: self[name].compact() for name in names if name in self.names}
        return replace(self, names=tuple(columns), load=columns.__getitem__)

    def prepare(self, names: Iterable[Hashable]) -> "Table":
        """Type the named columns now, so that threads working on slices do not each do it."""
        for name in () if isinstance(self.load, Grid) else names:
            self[name]
        return self


def with_named(table: Table, column: Column) -> Table:
    """The table with one more column, or with it in place of its namesake."""
    return replace(
        table,
        names=tuple(dict.fromkeys((*table.names, column.name))),
        load=lambda name: column if name == column.name else table[name],
    )


def concat_tables(parts: Sequence[Table]) -> Table:
    """Stack tables; a column that one of them lacks is missing in its rows."""
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.names)
    columns = {name: concat_columns([part[name] for part in parts]) for name in names}
    targets = [part.y for part in parts if part.y is not None]
    weights = [part.weight for part in parts if part.weight is not None]
    groups = [part.groups for part in parts if part.groups is not None]
    return Table(
        tuple(columns),
        np.concatenate([np.asarray(part.rows, dtype=np.int64) for part in parts]),
        columns.__getitem__,
        parts[0].naming,
        concat_columns(targets) if targets else None,
        np.concatenate(weights) if weights else None,
        groups=np.concatenate(groups) if groups else None,
    )
