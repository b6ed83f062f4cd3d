"""Where some records stand among each other: their groups, their times and their links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, cached_property, stored
from graphlearn.networks.encoding import Schema
from graphlearn.networks.related._links import read_links
from graphlearn.records import Table, sorted_levels


@stored("layout")
@dataclass
class Layout:
    """The values of a schema's relating nodes, each kind in the order of the nodes.

    Attributes
    ----------
    groups : list of (n,) of int
        A code for each record, or -1.
    time : (n,)
        NaN for a record that has none; a date counts in days.
    links : list of sparse (n, n)
    """

    groups: list[Array]
    time: Array
    links: list[Any]

    @classmethod
    def read(
        cls, schema: Schema, table: Table, *, inferred: bool = True, fitting: bool = False
    ) -> "Layout":
        """Without ``inferred``, the records are taken to lack whatever was not declared."""
        layout = cls([], np.full(len(table), np.nan), [])
        for node in schema.relating:
            if node.kind == "links":
                layout.links.append(read_links(node, table, must_match=fitting))
                continue
            source = schema.encoders[schema.names.index(node.name)].source
            column = source.read(table)
            column = column.without(np.full(len(table), node.inferred and not inferred))
            if node.kind == "group":
                # Codes by value, so that the order of the rows changes nothing.
                layout.groups.append(column.index_in(sorted_levels(column.distinct()[0])))
            elif column.observed.any():
                layout.time = column.quantified().values
        return layout

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Array) -> "Layout":
        """Some records, with the links among them."""
        links = [each[rows][:, rows] for each in self.links]
        return Layout([codes[rows] for codes in self.groups], self.time[rows], links)

    def series(self, groups: Sequence[int]) -> Array:
        """A code for each combination of some groups, or -1. With none, all records share one."""
        codes = np.zeros(len(self), dtype=np.int64)
        for own in (self.groups[index] for index in groups):
            joined = np.where((codes < 0) | (own < 0), -1, codes * (own.max(initial=0) + 1) + own)
            codes = np.unique(np.append(joined, -1), return_inverse=True)[1][:-1] - 1
        return codes

    @cached_property
    def finest(self) -> Array:
        """The codes of the finest grouping that still holds several records each."""
        each = [self.series([index]) for index in range(len(self.groups))]
        together = self.series(range(len(self.groups)))
        if 2 * together.max(initial=0) < len(self) or not each:
            return together
        return max(each, key=lambda codes: int(codes.max(initial=0)))

    def order(self, ties: Array | None = None) -> Array:
        """The records by group, then by time, and then by any values for ``ties``."""
        return np.lexsort((*([] if ties is None else [ties]), self.time, self.finest))
