"""Writing a table, a batch at a time, to standard output or in the format of a file's extension."""

import errno
import gzip
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, cast

import polars as pl

from graphlearn.core import pulse, task
from graphlearn.io._atomic import PathLike, atomic_write, check_output
from graphlearn.io.tables._bytes import extension
from graphlearn.io.tables.cells._text import escape, spell
from graphlearn.io.tables.writing._fills import unnamed
from graphlearn.io.tables.writing._sheet import write_workbook

PARQUET = (".parquet", ".pq")

Frames = Iterable[pl.DataFrame]

_ACTS_ON_TERMINAL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


class _Stream:
    """Writes every byte or raises, and shows a terminal the codes that it would obey."""

    def __init__(self, file: IO[bytes], terminal: bool) -> None:
        self._file, self._terminal = file, terminal

    def isatty(self) -> bool:
        return self._terminal

    def write(self, data: bytes) -> None:
        if self._terminal:
            text = data.decode(errors="backslashreplace")
            data = _ACTS_ON_TERMINAL.sub(lambda found: repr(found[0])[1:-1], text).encode()
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) or 0 :]


@contextmanager
def output_file(path: PathLike | None, inputs: Iterable[PathLike]) -> Iterator[IO[bytes]]:
    """A binary file for ``path``, or for standard output. A failed write says which it was."""
    try:
        if path is None:
            sys.stdout.flush()
            # What a failed write left in the buffer would fail again as Python exits.
            raw = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
            yield cast(IO[bytes], _Stream(raw, sys.stdout.isatty()))
            return
        with atomic_write(path, inputs) as file:
            if Path(path).suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield cast(IO[bytes], _Stream(file, True)) if file.isatty() else file
    except OSError as error:
        # An error without a number, such as a lost cluster, is not the file system's.
        if error.errno in (None, errno.EPIPE):
            raise
        name = "standard output" if path is None else path
        raise OSError(f"{name} could not be written in full: {error.strerror}.") from error


def _spelled(frame: pl.DataFrame, chosen: Callable[[pl.DataType], bool]) -> pl.DataFrame:
    """The frame with its objects, and the columns of the ``chosen`` types, as text."""
    return pl.DataFrame([spell(c) if c.dtype == pl.Object or chosen(c.dtype) else c for c in frame])


def _write_delimited(frames: Frames, file: IO[bytes], separator: str, comma: bool) -> None:
    for index, frame in enumerate(frames):
        pulse()
        frame = _spelled(frame, lambda dtype: not dtype.is_numeric())
        columns = (escape(unnamed(c)) if c.dtype == pl.String else c for c in frame)
        frame = pl.DataFrame(dict(zip(escape(pl.Series(frame.columns)), columns, strict=True)))
        # A lone empty cell would be a blank line, which readers skip.
        empty = '""' if frame.width == 1 else ""
        text = frame.write_csv(
            separator=separator, include_header=index == 0, null_value=empty, decimal_comma=comma
        )
        file.write(text.encode())


def _write_json(frames: Frames, file: IO[bytes], array: bool = False) -> None:
    """A record a line. In an ``array``, commas and brackets stand between and around them."""
    file.write(b"[" * array)
    for at, frame in enumerate(frame for frame in frames if frame.height):
        lines = _spelled(frame, lambda dtype: dtype == pl.Duration).write_ndjson().encode()
        lead = b",\n" if at else b"\n"
        file.write(lead + lines[:-1].replace(b"\n", b",\n") if array else lines)
    file.write(b"\n]\n" * array)


def _write_parquet(frames: Frames, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    tables = (_spelled(frame, lambda _: False).to_arrow() for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


_TYPED: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    ".xlsx": write_workbook,
    **dict.fromkeys(PARQUET, _write_parquet),
    **dict.fromkeys([".jsonl", ".ndjson"], _write_json),
    ".json": partial(_write_json, array=True),
}
_READ_ONLY = {
    *(".xls", ".xlsm", ".xlsb", ".ods", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"),
    *(".fasta", ".fa", ".faa", ".fna", ".fas", ".smi", ".smiles", ".sdf", ".sd"),
    *(".html", ".zip", ".bz2", ".xz"),
}


def stores_types(path: PathLike | None) -> bool:
    """Whether the output's format has cells of several types, and not just text."""
    return path is not None and extension(Path(path)) in _TYPED


def check_table_output(path: PathLike | None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output before the work that would fill it."""
    if path is None:
        return
    check_output(path, inputs)
    if extension(Path(path)) in _READ_ONLY:
        raise ValueError(
            f"{path}: tables are written as .csv, .tsv, .xlsx, .parquet or .jsonl. Only fill "
            "writes .sav and .dta, from a file of the same kind."
        )


def write_table(
    frames: Frames, path: PathLike | None, inputs: Iterable[PathLike] = (), *, marks: str = ""
) -> None:
    """Write frames of one schema as one table; without a path, as CSV to standard output.

    The file is no more open than any of ``inputs``. ``marks`` are the separator and the decimal
    mark of CSV, if they are not a comma and a point.
    """
    check_table_output(path, inputs := list(inputs))
    suffix = extension(Path(path or ""))
    separator = "\t" if suffix in (".tsv", ".tab") else marks[:1] or ","
    delimited = partial(_write_delimited, separator=separator, comma=marks[1:] == ",")
    writing = nullcontext() if path is None else task(f"Writing {Path(path).name}")
    with writing, output_file(path, inputs) as file:
        _TYPED.get(suffix, delimited)(frames, file)
