"""Training data from memory, a stream or Dask, as `Chunks`."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from graphlearn.core import Array, warn
from graphlearn.records._column import Column
from graphlearn.records._containers import as_column, as_table
from graphlearn.records._table import Table, with_named
from graphlearn.records.cells._objects import sorted_levels
from graphlearn.records.chunks._chunks import Chunks, LocalChunks
from graphlearn.records.chunks._dask import DaskChunks
from graphlearn.records.chunks._partitions import is_dask


def as_chunks(X: Any, y: Any = None, sample_weight: Any = None) -> Chunks:
    """Records in memory, in a Dask frame or already in chunks."""
    if isinstance(X, Chunks):
        return X
    if is_dask(X):
        return DaskChunks.of(X, y, sample_weight)
    if is_dask(y) or is_dask(sample_weight):
        raise TypeError(
            "X is in memory, so y and sample_weight must be too. Compute the Dask frame once, "
            "and select them all from the result."
        )
    return LocalChunks.of(as_table(X, y, sample_weight))


def with_groups(chunks: Chunks, groups: Any) -> Chunks:
    """The chunks with a group for each row, if there are two or more."""
    if groups is None:
        return chunks
    if (table := chunks.whole()) is None or is_dask(groups):
        raise TypeError(
            "groups needs the records in memory. Pass X.compute(), and y and groups likewise."
        )
    if isinstance(groups, str) or not hasattr(groups, "__len__") or len(groups) != len(table):
        raise ValueError(
            f"groups must hold one value for each of the {len(table):,} records, such as "
            "X['patient']; and X should not hold that column."
        )
    codes = group_codes(as_column(groups, "groups"))
    return (
        LocalChunks.of(replace(table, groups=codes))
        if codes.size and codes.min() < codes.max()
        else chunks
    )


def group_codes(column: Column) -> Array:
    """A code for each row's group."""
    if column.is_vectors:
        raise ValueError("groups must hold one value for each record, not a vector.")
    if gaps := int((~column.observed).sum()):
        warn(f"{gaps:,} row(s) have no group. They are kept together, as one more group.")
    return column.index_in(sorted_levels(column.distinct()[0].tolist()))


def with_column(chunks: Chunks, name: Hashable, *, fractional: bool) -> Chunks:
    """The chunks with their ``y`` as the column ``name``, as floats if it is ``fractional``."""
    if (table := chunks.whole()) is not None:
        return LocalChunks.of(_adopt(name, fractional, table))
    joined = chunks.map(partial(_adopt, name, fractional))
    joined.names = tuple(dict.fromkeys((*chunks.names, name)))
    return joined


def _adopt(name: Hashable, fractional: bool, table: Table) -> Table:
    assert table.y is not None
    y = table.y.quantified() if fractional and table.y.dtype == "text" else table.y
    column = replace(y, name=name, dtype="float" if fractional and y.dtype == "int" else y.dtype)
    return replace(with_named(table, column), y=None)
