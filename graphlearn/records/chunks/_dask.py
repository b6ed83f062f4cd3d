"""Dask: partitions as chunks, and lazy answers."""

import copy
import dataclasses
import functools
import logging
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from graphlearn.core import Array, message_of, threads, track
from graphlearn.records._containers import as_column, as_table
from graphlearn.records._table import Table
from graphlearn.records.chunks._chunks import Chunks, add, split
from graphlearn.records.chunks._partitions import (
    Partition,
    check_objects_kept,
    is_dask,
    paired,
    partitions,
    shuffles,
)

Method = TypeVar("Method", bound=Callable[..., Any])
Steps = tuple[Callable[[Any], Any], ...]

_FAN_IN = 8


@contextmanager
def scheduler(address: str) -> Iterator[None]:
    """Send Dask's work inside the block to the cluster at ``address``."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        raise ValueError(
            'A scheduler needs the dask extra: run pip install ".[dask]" in the clone.'
        ) from error
    try:
        client = Client(address, timeout=10)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address!r}. Check the address.") from error
    try:
        with silence_logging_cmgr(logging.CRITICAL), client:
            yield
    except (CancelledError, CommClosedError, KilledWorker, TimeoutError) as error:
        raise ValueError(
            f"the cluster at {address} lost a worker or its scheduler, or has no worker. "
            "Check that they run and have enough memory, and run the command again."
        ) from error


def _once(value: Any) -> Any:
    """A node of the task graph, so that a model travels to each worker once, not with each task."""
    import dask

    return dask.delayed([value], traverse=False)


class DaskChunks(Chunks):
    """Partitions that stay on the workers. A lost one is made again from its source."""

    def __init__(self, parts: list[Any], names: tuple[Hashable, ...], frame: Any = None) -> None:
        self._parts, self.names, self._frame = parts, names, frame
        self._steps: Steps = ()

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "DaskChunks":
        return cls(paired(X, y, sample_weight), as_table(X._meta).names, X)

    def settled(self, names: Sequence[Hashable]) -> Chunks:
        if self._frame is None or not shuffles(self._frame):
            return self
        return self.map(operator.methodcaller("select", names), keep=True)

    def _tasks(self, run: Callable[..., Any], *more: Callable[[Any], Any]) -> list[Any]:
        import dask

        steps = _once((*self._steps, *more))
        return [dask.delayed(run)(steps, i, part) for i, part in enumerate(self._parts)]

    def __iter__(self) -> Iterator[Any]:
        for task in self._tasks(_mapped):
            yield from task.compute()

    def map(self, function: Callable[[Any], Any], *, keep: bool = False) -> Chunks:
        import dask

        if keep:
            return DaskChunks(list(dask.persist(*self._tasks(_mapped, function))), self.names)
        mapped = copy.copy(self)
        mapped._steps, mapped._counted = (*self._steps, function), None
        return mapped

    def total(self, function: Callable[[Any], Any], task: str | None = None) -> Any:
        import dask

        sums = self._tasks(_summed, function)
        while len(sums) > 1:
            groups = [sums[start : start + _FAN_IN] for start in range(0, len(sums), _FAN_IN)]
            sums = [dask.delayed(functools.reduce)(add, group) for group in groups]
        return [root.compute() for root in (sums if task is None else track(sums, task))].pop()


class _Stored(list[Any]):
    """Results of any type, with a size that Dask's memory limit can count."""

    def __sizeof__(self) -> int:
        return sum(map(_bytes, self))


def _bytes(value: Any) -> int:
    if dataclasses.is_dataclass(value):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        return sum(map(_bytes, value))
    return int(getattr(value, "nbytes", 64))


def _results(steps: list[Steps], index: int, part: Any) -> Iterator[Any]:
    try:
        with threads(1):
            if isinstance(part, Partition):
                part = split(part.table(), part.index)
            for chunk in part:
                yield functools.reduce(lambda value, step: step(value), steps[0], chunk)
    except ValueError as error:
        raise ValueError(f"In partition {index}: " + message_of(error)) from error


def _mapped(steps: list[Steps], index: int, part: Any) -> list[Any]:
    return _Stored(_results(steps, index, part))


def _summed(steps: list[Steps], index: int, part: Any) -> Any:
    return functools.reduce(add, _results(steps, index, part))


def rowwise(method: Method) -> Method:
    """Let a method that answers for each row of ``X`` take a Dask frame, and answer lazily.

    An array lines up with the rows only by position, so it needs a frame whose order is settled.
    An index would not do instead, as a merge numbers its rows afresh.
    """

    @functools.wraps(method)
    def answer(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *args, **kwargs)
        import dask

        # The empty frame gives the answer's shape, and makes a bad question fail now.
        example = method(self, X._meta, *args, **kwargs)
        call = _once((self, method.__name__, args, kwargs))
        if hasattr(example, "columns"):
            # It stays a step of X's plan, so that later calls still see a shuffle in it.
            with dask.config.set({"dataframe.convert-string": False}):
                return X.map_partitions(_answer, call, meta=example, enforce_metadata=False)
        if shuffles(X):
            raise ValueError(
                "X comes from a merge, sort, shuffle or groupby, whose rows Dask orders "
                "differently each time, so the answers would land on other rows. Call "
                "frame = frame.persist() first and select X from that, or ask inside "
                "frame.map_partitions."
            )
        return _lazy(example, [dask.delayed(_answer)(part, call) for part in partitions(X)])

    return cast(Method, answer)


def _answer(part: Any, call: list[Any]) -> Any:
    model, name, args, kwargs = call[0]
    try:
        return getattr(model, name)(part, *args, **kwargs)
    except ValueError as error:
        # A model that learned objects refuses their text, but cannot know that Dask made it.
        for column, cells in part.items():
            if repr(column) in str(error):
                check_objects_kept(column, cells)
        raise


def dask_score(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """A classifier's accuracy or a regressor's R², on the rows of a Dask frame that have a ``y``.

    scikit-learn's ``score`` would compute ``y`` and the predictions apart, each in its own order.
    """
    from sklearn.base import is_classifier
    from sklearn.metrics import r2_score

    outcomes = functools.partial(_outcomes, estimator, is_classifier(estimator))
    parts = DaskChunks.of(X, y, sample_weight).total(outcomes)
    if not parts:
        raise ValueError("y is missing in every row, so there is nothing to score.")
    truth, predicted, weight = map(np.concatenate, zip(*parts, strict=True))
    if is_classifier(estimator):
        return float(np.average(predicted == truth, weights=weight))
    return float(r2_score(truth, predicted, sample_weight=weight))


def _outcomes(estimator: Any, labels: bool, table: Table) -> list[tuple[Array, ...]]:
    """The targets, predictions and weights of the rows that have a target, with times as days."""
    assert table.y is not None
    if not len(held := table.take(table.y.observed)):
        return []
    pair = table.y, as_column(estimator.predict(held), "prediction")
    values = [(column if labels else column.quantified()).objects() for column in pair]
    return [(*values, np.ones(len(held)) if held.weight is None else held.weight)]


def _lazy(example: Any, parts: list[Any]) -> Any:
    import dask
    import dask.array

    def inner(key: Any) -> Any:
        return _lazy(example[key], [dask.delayed(operator.itemgetter(key))(p) for p in parts])

    if isinstance(example, dict):
        return {key: inner(key) for key in example}
    if isinstance(example, tuple):
        return type(example)(*map(inner, range(len(example))))
    shape = (np.nan, *example.shape[1:])
    arrays = [dask.array.from_delayed(part, shape, dtype=example.dtype) for part in parts]
    return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)
