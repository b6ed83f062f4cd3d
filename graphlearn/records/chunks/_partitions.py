"""The partitions of Dask collections, with their rows kept together and their cells as given."""

import re
import sys
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from graphlearn.records._column import Column
from graphlearn.records._containers import as_table
from graphlearn.records._table import Table

_ONE_FRAME = (
    "Keep them in one Dask frame, and select them from it last, after any merge, sort, filter "
    "or persist."
)
# What str() makes of a vector or set, a graph and any other object.
_PRINTED = re.compile(
    r"(?s)(\[.*\]|\(.*\)|\{.*\})|(frozen)?set\(.*\)|\w*Graph .*with \d+ nodes.*|<.* at 0x\w+>"
)
# Text such as "(none)" or "[18-25]" has brackets too, but neither quotes nor a row of numbers.
_MEMBERS = re.compile(r"""^[^\[({]|[\[({ ]['"]|[\d.],?\s+-?\d""")
# Dask's classes for the steps that reorder rows are private, so they are known by name.
_REORDERING = re.compile("Shuffle|Join|GroupBy")
# Dask converts whole columns, so a few cells show it.
_CELLS_JUDGED = 50


def is_dask(data: Any) -> bool:
    """Whether ``data`` is a Dask frame or series, without importing Dask to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame | module.Series)


def shuffles(frame: Any) -> frozenset[str]:
    """The steps of a frame's plan that may give its rows in another order each time they run."""
    return frozenset(
        step._name
        for step in (*frame.expr.walk(), *frame.expr.lower_completely().walk())
        if _reorders(step)
    )


def _reorders(step: Any) -> bool:
    kinds = [kind.__name__ for kind in type(step).__mro__]
    # A merge follows the left rows within each right partition, and Dask may fuse partitions.
    return any(map(_REORDERING.search, kinds)) or ("Merge" in kinds and step.right.npartitions > 1)


def partitions(frame: Any) -> list[Any]:
    """A frame's own partitions, with only the columns that it needs read.

    Dask's full optimisation would merge Parquet files, the more the fewer columns are read.
    """
    return list(frame.simplify().to_delayed(optimize_graph=False))


@dataclass
class Partition:
    """Rows as they were read; unlike a `Table`, Dask can weigh them and spill them to disk."""

    index: int
    X: Any
    y: Any = None
    sample_weight: Any = None

    def __sizeof__(self) -> int:
        return int(self.X.memory_usage().sum())

    def table(self) -> Table:
        """The records. A column of objects that Dask made text is refused, if it is used."""
        if self.y is not None:
            check_objects_kept("y", self.y)
        table = as_table(self.X, self.y, self.sample_weight)
        if not (printed := {name: c for name, c in self.X.items() if _are_printed(c)}):
            return table

        def load(name: Hashable) -> Column:
            if name in printed:
                check_objects_kept(name, printed[name])
            return table[name]

        return replace(table, load=load)


def _are_printed(cells: Any) -> bool:
    if str(cells.dtype) != "string":
        return False
    first = cells.dropna().head(_CELLS_JUDGED)
    return all(map(_PRINTED.fullmatch, first)) and any(map(_MEMBERS.search, first))


def check_objects_kept(name: Hashable, cells: Any) -> None:
    if _are_printed(cells):
        raise ValueError(
            f"column {name!r} is text, but looks like vectors, sets or other objects, which Dask "
            "turns into text. To keep them, call dask.config.set({'dataframe.convert-string': "
            "False}) before you make the frame. If it is text, convert it with astype(object)."
        )


def paired(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """A delayed `Partition` for each of ``X``'s, with the targets and weights of its rows."""
    import dask

    given = {"y": y, "sample_weight": sample_weight}
    beside = {name: _series(name, data, X) for name, data in given.items() if data is not None}
    frames = [X, *beside.values()]
    plans = set(map(shuffles, frames))
    if beside and any(plans):
        # Optimised apart, each would run a shuffle of its own. As declared, they share one.
        columns = [frame.to_delayed(optimize_graph=False) for frame in frames]
    else:
        columns = list(map(partitions, frames))
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"X and {' and '.join(beside)} differ in their partitions. {_ONE_FRAME}")
    return [
        dask.delayed(_pair)(index, rows, dict(zip(beside, rest, strict=True)), len(plans) > 1)
        for index, (rows, *rest) in enumerate(zip(*columns, strict=True))
    ]


def _series(name: str, data: Any, X: Any) -> Any:
    if is_dask(data) and data.ndim == 2 and len(data.columns) == 1:
        data = data[data.columns[0]]
    if not (is_dask(data) and data.ndim == 1 and data.npartitions == X.npartitions):
        raise TypeError(
            f"X is a Dask frame, so {name} must be a Dask series with the same partitions. "
            + _ONE_FRAME
        )
    return data


def _pair(index: int, X: Any, beside: dict[str, Any], shuffled_apart: bool) -> Partition:
    for name, series in beside.items():
        if not _same_rows(X.index, series.index, shuffled_apart):
            raise ValueError(
                f"In partition {index}: the {len(X):,} rows of X cannot be paired with the "
                f"{len(series):,} of {name}, as the two were selected or ordered apart. "
                + _ONE_FRAME
            )
    return Partition(index, X, **beside)


def _same_rows(left: Any, right: Any, shuffled_apart: bool) -> bool:
    """Rows pair by position, as in memory, unless the indexes or the plans speak against it."""
    if len(left) != len(right):
        return False
    if not left.equals(right):
        return not shuffled_apart and not (left.isin(right).all() and right.isin(left).all())
    if not shuffled_apart or left.empty:
        return True
    # A merge numbers its rows afresh, so equal row numbers prove nothing.
    counted = left.names == [None] and left.is_monotonic_increasing
    return left.is_unique and not counted
