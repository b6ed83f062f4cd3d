"""Records in chunks: the passes that an estimator makes, wherever the records are."""

import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import methodcaller
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, generator, parallel_map, track
from graphlearn.records._column import Column
from graphlearn.records._containers import as_table
from graphlearn.records._keys import count_distinct, row_keys
from graphlearn.records._table import Table, concat_tables

CHUNK_ROWS = 32_768
# So many keys tell the share of repeated rows to within a percentage point.
_CENSUS_KEYS = 4096


def add(left: Any, right: Any) -> Any:
    """Add statistics: numbers, arrays, counters, lists (joined), and tuples of those."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return left + right


def split(table: Table, *part: int) -> list[Table]:
    """Cut a table into chunks whose bounds depend on its length alone."""
    pieces = blocks(len(table), CHUNK_ROWS)
    return [replace(table.take(rows), part=(*part, i)) for i, rows in enumerate(pieces)]


@dataclass(frozen=True)
class Census:
    """The number of rows, how many hold each column, and the lowest of their keys. These add up."""

    n: int
    held: Counter[Hashable]
    keys: Array

    @classmethod
    def of(cls, names: Sequence[Hashable], table: Table) -> "Census":
        return cls(*_counts(names, table), np.sort(row_keys(table, names))[:_CENSUS_KEYS].copy())

    def __add__(self, other: "Census") -> "Census":
        keys = np.sort(np.append(self.keys, other.keys))[:_CENSUS_KEYS]
        return Census(self.n + other.n, self.held + other.held, keys)

    @property
    def repeated(self) -> float:
        """About the share of the rows that equal an earlier one, in whichever chunk."""
        return 1 - count_distinct(self.keys) / len(self.keys)


class Chunks(ABC):
    """A sequence of chunks, which start as `Table`s with the columns ``names``.

    The functions passed in may run on threads or on other machines, so they keep to their
    arguments and return new objects.
    """

    names: tuple[Hashable, ...]
    naming: str = "header"
    # A mask of the user's rows, if these are only some of them.
    kept: Array | None = None
    # The columns of the last census, and its result.
    _counted: tuple[set[Hashable], Census] | None = None

    @abstractmethod
    def __iter__(self) -> Iterator[Any]:
        """Bring the chunks here, one at a time."""

    @abstractmethod
    def map(self, function: Callable[[Any], Any], *, keep: bool = False) -> "Chunks":
        """Chunks of ``function(chunk)``: stored if ``keep``, else made anew in each pass."""

    def total(self, function: Callable[[Any], Any], task: str | None = None) -> Any:
        """One pass: the sum, by `add` and in a fixed order, of ``function(chunk)``."""
        results = iter(self.map(function))
        return reduce(add, results if task is None else track(results, task))

    def whole(self) -> Table | None:
        """All the records as one table, if they are in memory."""
        return None

    def settled(self, names: Sequence[Hashable]) -> "Chunks":
        """The chunks, with at least these columns, and their rows in one order in every pass."""
        return self

    def census(self, names: Sequence[Hashable]) -> Census:
        """One pass, which a later `sample` of these columns need not repeat."""
        self._counted = set(names), self.total(partial(Census.of, names), "Counting records")
        return self._counted[1]

    def head(self, names: Sequence[Hashable], size: int) -> tuple[Table, bool]:
        """The first chunks, until they pass ``size`` rows, and whether they are all the records."""
        if (table := self.whole()) is not None:
            return table, True
        parts: list[Table] = []
        for part in self.map(methodcaller("select", names)):
            if sum(map(len, parts)) > size:
                return concat_tables(parts), False
            parts.append(part)
        return concat_tables(parts), True

    def sample(
        self, names: Sequence[Hashable], size: int, seed: int, *, floor: int = 0
    ) -> tuple[Table, int]:
        """About ``size`` rows drawn from all chunks, in their order, and the number of rows.

        A column that the draw would show fewer than ``floor`` times gets more of its rows.
        """
        if (table := self.whole()) is not None:
            if len(table.prepare(names)) <= size:
                return table.select(names), len(table)
            (drawn,) = _draw(names, size / len(table), {}, seed, table)
            if all(np.count_nonzero(drawn[name].observed) >= floor for name in names):
                return drawn, len(table)
        if self._counted is not None and self._counted[0].issuperset(names):
            n, held = self._counted[1].n, self._counted[1].held
        else:
            n, held = self.total(partial(_counts, names if floor else ()), "Counting records")
        share = size / max(n, 1)
        rare = {name: floor / held[name] for name in names if 0 < held[name] * share < floor}
        parts = self.total(partial(_draw, names, share, rare, seed), "Sampling records")
        return concat_tables(parts), n


def _counts(names: Sequence[Hashable], table: Table) -> tuple[int, Counter[Hashable]]:
    return len(table), Counter({name: np.count_nonzero(table[name].observed) for name in names})


def _draw(
    names: Sequence[Hashable], share: float, rare: dict[Hashable, float], seed: int, table: Table
) -> list[Table]:
    lot = generator(seed, "sample", *table.part).random(len(table))
    chosen = lot < share
    for name, wider in rare.items():
        chosen |= table[name].observed & (lot < wider)
    return [table.take(np.flatnonzero(chosen)).select(names)]


def level_counts(column: Column, weight: Array | None = None) -> Counter[Any]:
    """How often each level occurs; counters of chunks add up."""
    values, codes = column.distinct()
    counts = np.bincount(codes + 1, weight, minlength=len(values) + 1)[1:]
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


class LocalChunks(Chunks):
    """Chunks that this process produces, from memory or by reading a stream again."""

    def __init__(
        self,
        source: Callable[[], Iterable[Any]],
        names: tuple[Hashable, ...],
        naming: str,
        *,
        in_memory: bool,
        steps: tuple[Callable[[Any], Any], ...] = (),
        table: Table | None = None,
    ) -> None:
        self.names, self.naming = names, naming
        self._source, self._in_memory, self._steps, self._table = source, in_memory, steps, table

    @classmethod
    def of(cls, table: Table) -> "LocalChunks":
        return cls(partial(split, table), table.names, table.naming, in_memory=True, table=table)

    def __iter__(self) -> Iterator[Any]:
        if not self._steps:
            return iter(self._source())
        return parallel_map(self._apply, self._source())

    def _apply(self, chunk: Any) -> Any:
        for step in self._steps:
            chunk = step(chunk)
        return chunk

    def map(self, function: Callable[[Any], Any], *, keep: bool = False) -> Chunks:
        like = partial(LocalChunks, names=self.names, naming=self.naming, in_memory=self._in_memory)
        mapped = like(self._source, steps=(*self._steps, function))
        if not keep:
            return mapped
        made = track(mapped, "Preparing records")
        return like(list(made).copy if self._in_memory else _Spill(made).read)

    def whole(self) -> Table | None:
        return self._table


class _Spill:
    """Chunks kept in an anonymous temporary file, for a stream that is larger than memory."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with this object)
        weakref.finalize(self, self._file.close)
        self._starts = []
        for chunk in chunks:
            self._starts.append(self._file.tell())
            pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)

    def read(self) -> Iterator[Any]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)


def stream_chunks(open_batches: Callable[[], Iterable[Any]]) -> Chunks:
    """Chunks from a stream that can be read again. A batch is ``X`` or a pair ``(X, y)``."""

    def tables() -> Iterator[Table]:
        start = 0
        for index, batch in enumerate(open_batches()):
            X, y = batch if isinstance(batch, tuple) else (batch, None)
            table = as_table(X, y, first_row=start)
            start += len(table)
            yield from split(table, index)

    first = next(tables(), None)
    if first is None:
        raise ValueError("X has no records.")
    return LocalChunks(tables, first.names, first.naming, in_memory=False)
