"""Column access to a row-major array of floats, which takes the wanted rows first."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, cached_property
from graphlearn.records._column import Column, take_rows
from graphlearn.records._typing import checked_finite

_TRANSPOSED_CELLS = 2**23
_CACHED_CELLS = 2**13


@dataclass(frozen=True, eq=False)
class Grid:
    """Loads a table's columns. Reading one from the whole array would pass over all its memory."""

    array: Array
    rows: range | Array

    def take(self, rows: slice | Array) -> "Grid":
        return Grid(self.array[rows], take_rows(self.rows, rows))

    @cached_property
    def _columns(self) -> Array:
        if self.array.size > _TRANSPOSED_CELLS:
            return self.array.T
        columns = np.empty(self.array.shape[::-1])
        for rows in blocks(len(self.array), max(64, _CACHED_CELLS // len(columns))):
            columns[:, rows] = self.array[rows].T
        return columns

    def __call__(self, index: int) -> Column:
        values = np.asarray(self._columns[index], dtype=float)
        return checked_finite(Column(index, "float", values, None, self.rows))
