"""The partitions of Dask collections, with their rows kept together and their cells as given."""

import re
import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from graphlearn.core import listing

_ONE_FRAME = (
    "Keep them in one Dask frame, and select them from it last, after any merge, sort, filter "
    "or persist."
)
# What str() makes of a boolean, a date, a vector or set, a graph and any other object.
_PRINTED = re.compile(
    r"True|False|\d{4}-\d\d-\d\d|\[[^\]]*\]|\([^)]*\)|\{.*\}|(frozen)?set\(.*\)"
    r"|\w*Graph .*with \d+ nodes.*|<.* at 0x\w+>"
)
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

    def printed(self) -> list[Hashable]:
        """The columns whose objects Dask seems to have replaced by their text."""
        columns = [*self.X.items(), *([] if self.y is None else [("y", self.y)])]
        return [
            name
            for name, cells in columns
            if str(cells.dtype) == "string"
            and len(first := cells.dropna().head(_CELLS_JUDGED))
            and all(map(_PRINTED.fullmatch, first))
        ]


def printed_notice(names: Iterable[Hashable]) -> str:
    return (
        f"{listing(dict.fromkeys(names))}: read as text, but it looks like booleans, dates, "
        "vectors or other objects, which Dask turns into text. To keep them, call "
        "dask.config.set({'dataframe.convert-string': False}) before you make the frame."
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
