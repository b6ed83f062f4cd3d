"""A file, opened: surveyed once, then read in batches that all have the same types."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.core import listing, message_of, task, track, warn
from graphlearn.io.tables._options import (
    Known,
    Options,
    as_list,
    by_column,
    find_column,
    match_names,
    option_name,
    with_settings,
)
from graphlearn.io.tables._source import Cells, Codebook, Dialect, Sheet, Source
from graphlearn.io.tables.cells._readings import Reading
from graphlearn.io.tables.cells._survey import Survey
from graphlearn.io.tables.cells._typing import decide
from graphlearn.io.tables.formats._choose import reader_for

_THREADED_ROWS = 10_000


@dataclass(frozen=True)
class Batch:
    """Some rows: their ``values``, and the ``cells`` that they were read from."""

    values: pl.DataFrame
    cells: Cells

    @classmethod
    def concat(cls, batches: Sequence["Batch"]) -> "Batch":
        cells = Cells.concat([batch.cells for batch in batches])
        return cls(pl.concat([batch.values for batch in batches]), cells)

    def filter(self, kept: pl.Series) -> "Batch":
        return Batch(self.values.filter(kept), self.cells.filter(kept))


@dataclass(frozen=True)
class TableFile:
    """A typed table. Unless it is ``in_memory``, each call of ``batches`` reads the file again."""

    name: str
    n_rows: int
    gaps: dict[str, int]  # For each column that was typed.
    readings: dict[str, Reading]
    batches: Callable[[], Iterator[Batch]]
    n_batches: int
    in_memory: bool
    separators: frozenset[str]  # These two as `Source` has them.
    layout: Dialect | Sheet | Codebook | None = None
    bags: tuple[str, ...] = ()  # The columns that hold the rows of nested files.

    @property
    def sheet(self) -> Sheet | None:
        return self.layout if isinstance(self.layout, Sheet) else None

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that shows one, in its cells (``70 kg``, ``20%``) or in a row of
        units, or ``"fraction"`` where a workbook shows 20% for 0.2."""
        return {name: reading.unit for name, reading in self.readings.items() if reading.unit}

    @property
    def columns(self) -> list[str]:
        return list(self.readings)

    @property
    def doubts(self) -> dict[str, str]:
        """Why each column that was read leniently would have been refused."""
        return {name: reading.doubt for name, reading in self.readings.items() if reading.doubt}

    def read(self) -> pl.DataFrame:
        """All the values."""
        return pl.concat([batch.values for batch in self.batches()], rechunk=False)


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the file's name before any refusal."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{name}: it cannot be read ({error.strerror or error}).") from error
    except ValueError as error:
        if str(error).startswith(f"{name}: "):
            raise
        raise ValueError(f"{name}: " + message_of(error)) from error.__cause__


def open_source(path: Path, options: Options) -> Source:
    """The cells of a file, in the format of its extension, under the names that a model knows."""
    with naming(path), task(f"Opening {path.name}"):
        source = reader_for(path, options)(path, options)
    wanted = [*(options.known or ()), *options.on]
    names = {old: new for new, old in match_names(wanted, source.columns).items() if old != new}
    if not names:
        return source
    warn(f"{path}: the column(s) {listing(names, 3)} were taken for {listing(names.values(), 3)}.")
    return renamed(source, names)


def renamed(source: Source, names: dict[str, str]) -> Source:
    """A source with new names for some of its columns."""
    columns = {names.get(name, name): declared for name, declared in source.columns.items()}

    def batches() -> Iterator[Cells]:
        for cells in source.batches():
            yield replace(cells, frame=pl.DataFrame(dict(zip(columns, cells.frame, strict=True))))

    return replace(source, columns=columns, batches=batches)


def known_columns(columns: Sequence[str], options: Options) -> dict[str, Known]:
    """What the options settle about each column that is to be typed."""

    def named(option: str) -> list[str]:
        given = as_list(getattr(options, option))
        return [find_column(name, columns, option_name(option)) for name in given]

    missing = by_column(options.missing, columns, option_name("missing"))
    keep = by_column(options.keep, columns, option_name("keep"))
    labels, numbers, ignored = named("labels"), named("numbers"), named("ignore")
    if both := [name for name in labels if name in numbers]:
        raise ValueError(f"{listing(both)} cannot be both labels and numbers.")
    known = dict.fromkeys(columns, Known()) if options.known is None else dict(options.known)
    for name in numbers:
        known[name] = Known("number", unit=known.get(name, Known()).unit or None)
    for name in (*labels, *options.on):
        known[name] = Known("text", known.get(name, Known()).levels)
    for option, entries in (("--sets", options.sets), ("--sequences", options.sequences)):
        for name, separator in with_settings(entries, columns, option).items():
            known[name] = Known("text" if separator else "tokens")
    return {
        name: replace(known[name], missing=frozenset(missing[name]), keep=frozenset(keep[name]))
        for name in columns
        if name in known and (name not in ignored or name in options.on)
    }


def _survey(source: Source, name: str, known: Known) -> Survey:
    declared = source.columns[name]
    labels = (declared.labels or {}).items()
    coded = {text for code, text in labels if str(code).removesuffix(".0") in known.missing}
    known, durations = (
        replace(known, missing=known.missing | coded),
        known.durations or declared.durations,
    )
    return Survey(name, known, declared, source.separators != {""}, durations)


def type_source(
    source: Source, known: dict[str, Known], options: Options, memory: float = math.inf
) -> TableFile:
    """Survey a source, and hold it in memory if its cells take no more than ``memory`` bytes."""
    surveys = {name: _survey(source, name, known[name]) for name in source.columns if name in known}
    held = []  # Each batch, with the numbers and dates that its survey has cast.
    n_rows = n_batches = size = 0
    with naming(source.name), ThreadPoolExecutor(threads := pl.thread_pool_size()) as pool:
        for cells in track(source.batches(), f"Reading {Path(source.name).name}"):
            # Polars gives each column only one thread, so they are surveyed side by side.
            each: Any = pool.map if threads > 1 and cells.frame.height > _THREADED_ROWS else map
            plain = each(Survey.add, surveys.values(), repeat(cells))
            held.append((cells, dict(zip(surveys, plain, strict=True))))
            if options.values_only and options.decimal != ",":
                source.floats.update(name for name in surveys if surveys[name].is_plain_fractions)
            n_rows, n_batches = n_rows + cells.frame.height, n_batches + 1
            # Polars leaves the 16 bytes that point at each text out of its estimate.
            size += int(cells.frame.estimated_size()) + 16 * cells.frame.height * cells.frame.width
            if size > memory:
                held.clear()
        readings = dict.fromkeys(source.columns, Reading())
        readings |= decide(source, list(surveys.values()), options)
    if any(readings[name].holds != "number" for name in source.floats):
        source.floats.clear()
        held.clear()
    gaps = {}
    for name, survey in surveys.items():
        levels = (n for marker, n in survey.markers.items() if marker not in readings[name].markers)
        gaps[name] = n_rows - survey.observed - survey["stored"].count - sum(levels)

    def typed(cells: Cells, plain: dict[str, pl.Series | None]) -> Batch:
        columns = [readings[c.name].read(c, plain.get(c.name)) for c in cells.frame]
        return Batch(pl.DataFrame(columns), cells)

    def stream() -> Iterator[Batch]:
        with naming(source.name):
            yield from (typed(cells, {}) for cells in source.batches())

    batches = [typed(*batch) for batch in held]
    rows = (lambda: iter(batches)) if batches else stream
    form = source.separators, source.layout
    return TableFile(source.name, n_rows, gaps, readings, rows, n_batches, bool(held), *form)
