"""Dask: partitions as chunks, and lazy answers. Nothing else in the package imports it."""

import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from graphlearn.core import threads, track
from graphlearn.records._chunks import Chunks, add, split
from graphlearn.records._containers import as_table

Method = TypeVar("Method", bound=Callable[..., Any])
Steps = tuple[Callable[[Any], Any], ...]

_FAN_IN = 8


def is_dask(data: Any) -> bool:
    """Whether ``data`` is a Dask frame or series, without importing Dask to find out."""
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame | module.Series)


@contextmanager
def scheduler(address: str) -> Iterator[None]:
    """Send Dask's work inside the block to the cluster at ``address``."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError(
            'A scheduler needs the dask extra: run pip install ".[dask]" in the clone.'
        ) from error
    try:
        client = Client(address, timeout=10)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address!r}. Check the address.") from error
    with client:
        yield


def _once(value: Any) -> Any:
    """A node of the task graph, so that a model travels to each worker once, not with each task."""
    import dask

    return dask.delayed([value], traverse=False)


class DaskChunks(Chunks):
    """Partitions that stay on the workers. A lost one is made again from its source."""

    def __init__(self, parts: list[Any], names: tuple[Hashable, ...], steps: Steps = ()) -> None:
        self._parts, self.names, self._steps = parts, names, steps

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "DaskChunks":
        import dask

        columns = [X.to_delayed()]
        for name, series in (("y", y), ("sample_weight", sample_weight)):
            if series is not None and not (is_dask(series) and series.npartitions == X.npartitions):
                raise TypeError(
                    f"X is a Dask frame, so {name} must be a Dask series with the same "
                    "partitions. Take both from one frame."
                )
            columns.append([None] * X.npartitions if series is None else series.to_delayed())
        parts = [
            dask.delayed(_partition)(i, *row) for i, row in enumerate(zip(*columns, strict=True))
        ]
        return cls(parts, as_table(X._meta).names)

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
        return DaskChunks(self._parts, self.names, (*self._steps, function))

    def total(self, function: Callable[[Any], Any], task: str | None = None) -> Any:
        import dask

        sums = self._tasks(_summed, function)
        while len(sums) > 1:
            groups = [sums[start : start + _FAN_IN] for start in range(0, len(sums), _FAN_IN)]
            sums = [dask.delayed(functools.reduce)(add, group) for group in groups]
        return [root.compute() for root in (sums if task is None else track(sums, task))].pop()


def _partition(index: int, X: Any, y: Any, sample_weight: Any) -> "_Partition":
    return _Partition(index, X, y, sample_weight)


@dataclasses.dataclass
class _Partition:
    """A partition as it was read; unlike a `Table`, Dask can weigh it and spill it to disk."""

    index: int
    X: Any
    y: Any
    sample_weight: Any

    def __iter__(self) -> Iterator[Any]:
        return iter(split(as_table(self.X, self.y, self.sample_weight), self.index))

    def __sizeof__(self) -> int:
        return int(self.X.memory_usage().sum())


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
            for chunk in part:
                yield functools.reduce(lambda value, step: step(value), steps[0], chunk)
    except ValueError as error:
        raise ValueError(f"In partition {index}: {error}") from error


def _mapped(steps: list[Steps], index: int, part: Any) -> list[Any]:
    return _Stored(_results(steps, index, part))


def _summed(steps: list[Steps], index: int, part: Any) -> Any:
    return functools.reduce(add, _results(steps, index, part))


def rowwise(method: Method) -> Method:
    """Let a method that answers for each row of ``X`` take a Dask frame, and answer lazily."""

    @functools.wraps(method)
    def answer(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_dask(X):
            return method(self, X, *args, **kwargs)
        import dask

        # The empty frame gives the answer's shape, and makes a bad question fail now.
        example = method(self, X._meta, *args, **kwargs)
        call = _once((self, method.__name__, args, kwargs))
        return _lazy(example, [dask.delayed(_answer)(call, part) for part in X.to_delayed()])

    return cast(Method, answer)


def _answer(call: list[Any], part: Any) -> Any:
    model, name, args, kwargs = call[0]
    return getattr(model, name)(part, *args, **kwargs)


def _lazy(example: Any, parts: list[Any]) -> Any:
    import dask
    import dask.array
    import dask.dataframe

    def inner(key: Any) -> Any:
        return _lazy(example[key], [dask.delayed(operator.itemgetter(key))(p) for p in parts])

    if isinstance(example, dict):
        return {key: inner(key) for key in example}
    if isinstance(example, tuple):
        return type(example)(*map(inner, range(len(example))))
    if not isinstance(example, np.ndarray):
        return dask.dataframe.from_delayed(parts, meta=example, verify_meta=False)
    shape = (np.nan, *example.shape[1:])
    arrays = [dask.array.from_delayed(part, shape, dtype=example.dtype) for part in parts]
    return dask.array.concatenate(arrays, allow_unknown_chunksizes=True)
