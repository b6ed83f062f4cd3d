"""A command's files as records for an estimator, here or on a cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import polars as pl

from graphlearn import records
from graphlearn.core import Array, track
from graphlearn.io.tables import Batch, Known, Options, TableFile, find_column, open_table, unnamed

T = TypeVar("T")
Asked = TypeVar("Asked")
# The columns that a model is not shown as they are read, each with what it is shown instead.
Recoded = Mapping[str, Callable[[Batch], pl.Series]]

# A table whose cells take more than this is read again for each pass, a batch at a time.
MEMORY_BYTES = 300_000_000
_HEAD_ROWS = 100_000


def open_files(files: Sequence[str], options: Options) -> TableFile:
    return open_table(files, options, MEMORY_BYTES)


def with_unreadable_missing(
    files: Sequence[str], options: Options, columns: Sequence[str]
) -> Options:
    """Add to ``--missing`` each cell of the ``columns`` that is no valid SMILES."""
    if not columns:
        return options
    from graphlearn.kernels import Molecule
    from graphlearn.kernels.protocol import screen

    with warnings.catch_warnings(action="ignore"):  # The command reads the files again.
        table = open_files(files, replace(options, known=dict.fromkeys(columns, Known("text"))))
    names = [find_column(name, table.columns, "--unreadable") for name in columns]
    missing = dict.fromkeys(options.missing)
    for batch, name in ((batch, name) for batch in table.batches() for name in names):
        cells = unnamed(batch.values[name]).drop_nulls().unique(maintain_order=True)
        if (invalid := screen(Molecule(unreadable="missing"), cells.to_list())) is not None:
            missing |= dict.fromkeys(f"{name}={cell}" for cell in cells.filter(invalid))
    return replace(options, missing=list(missing))


def require_rows(table: TableFile) -> TableFile:
    if not table.n_rows:
        raise ValueError(f"{table.name}: it has a header, but no rows.")
    return table


@dataclass(frozen=True)
class FileRows:
    """Columns that can be sent to a worker, and the rows of the file that they came from."""

    columns: dict[Any, Any]
    lines: Array
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        values: pl.DataFrame | dict[Any, pl.Series],
        lines: pl.Series,
        units: Mapping[str, str] | None = None,
    ) -> "FileRows":
        named = values.to_dict() if isinstance(values, pl.DataFrame) else values
        columns = {
            name: c.to_list() if c.dtype == pl.Object else unnamed(c) for name, c in named.items()
        }
        return cls(columns, lines.to_numpy(), units or {})

    def table(self, target: str | None = None) -> records.Table:
        """Records whose messages count rows as the file does; ``target`` becomes their ``y``."""

        def load(name: str) -> records.Column:
            column = records.as_column(self.columns[name], name)
            return replace(column, rows=self.lines, unit=self.units.get(name, ""))

        names = tuple(name for name in self.columns if name != target)
        return records.Table(names, self.lines, load, y=None if target is None else load(target))


def carried(table: TableFile) -> list[str]:
    """The columns that an output may repeat. Child rows stay in their own file."""
    return [name for name in table.columns if name not in table.bags]


def column_of(batch: Batch, name: str) -> records.Column:
    return FileRows.of(batch.values[[name]], batch.cells.lines).table()[name]


def whole(table: TableFile) -> Batch:
    return Batch.concat(list(table.batches()))


def in_one_batch(table: TableFile) -> TableFile:
    """The table in memory, for questions in which one row informs another."""
    batches = [whole(table)]
    return replace(table, batches=lambda: iter(batches), n_batches=1, in_memory=True)


def head(table: TableFile) -> Batch:
    """A table that is in memory, or else its first rows, to judge its columns by."""
    batches: list[Batch] = []
    for batch in table.batches():
        batches.append(batch)
        if not table.in_memory and sum(part.values.height for part in batches) >= _HEAD_ROWS:
            break
    return Batch.concat(batches)


def cluster(address: str | None) -> AbstractContextManager[None]:
    return nullcontext() if address is None else records.scheduler(address)


def answers(
    table: TableFile,
    rows_of: Callable[[Batch], Asked],
    question: Callable[[Asked], T],
    task: str,
    remote: bool = False,
) -> Iterator[tuple[Batch, T]]:
    """Each batch with its answer, in order."""
    waiting: deque[Batch] = deque()

    def asked() -> Iterator[Asked]:
        for batch in table.batches():
            waiting.append(batch)
            yield rows_of(batch)

    given = records.cluster_map(question, asked()) if remote else map(question, asked())
    # One batch needs no bar of its own, which would be drawn among the printed results.
    if table.n_batches > 1:
        given = track(given, f"{task} {table.name}", table.n_batches)
    for answer in given:
        yield waiting.popleft(), answer


def beside(given: Sequence[pl.Series], results: Sequence[pl.Series]) -> pl.DataFrame:
    """The user's columns and then ours, which keep their names if there is a clash."""
    taken = {column.name for column in results}
    columns = []
    for column in given:
        name = column.name
        while name in taken:
            name += "_input"
        taken.add(name)
        columns.append(column.alias(name))
    return pl.DataFrame([*columns, *results])
