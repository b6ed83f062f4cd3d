"""JSON Lines, or one JSON array of records."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.io._documents import Fault, parse
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import whole_lines
from graphlearn.io.tables._options import Options
from graphlearn.io.tables._source import Cells, Source, in_memory
from graphlearn.io.tables.cells._text import spell_cell


def _parsed(text: str, line: int) -> Any:
    _limits.check_nesting(text, f"line {line}")
    try:
        return parse(text.rstrip(), finite=False, first_line=line)
    except Fault as fault:
        raise ValueError(f"in the JSON that starts on line {line}, {fault}") from None


def _records(lines: Iterator[str]) -> tuple[str, Iterator[tuple[int, Any]]]:
    numbered = ((at, line) for at, line in enumerate(lines, 1) if line.strip())
    at, first = next(numbered, (1, "[]"))
    if first.lstrip().startswith("["):
        return "record {}", enumerate(_parsed(first + "".join(lines), at), 1)
    return "line {}", ((at, _parsed(line, at)) for at, line in chain([(at, first)], numbered))


def _column(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    try:
        if types <= {int, float} and any(type(x) is float and x % 1 for x in values):
            return pl.Series(name, values, pl.Float64, strict=False)
        return pl.Series(name, [x if x is None else spell_cell(x) for x in values], pl.String)
    except UnicodeError:
        raise ValueError(f"column {name!r} has an escape that is no Unicode letter.") from None


def open_json(path: Path, options: Options) -> Source:
    where, numbered = _records(whole_lines(path, options.encoding))
    names: dict[str, Any] = {}
    records, lines = [], []
    for line, record in numbered:
        if line in options.skip_rows:
            continue
        if not isinstance(record, dict):
            raise ValueError(f'{where.format(line)} is not a record such as {{"name": "value"}}.')
        names.update(record)
        _limits.check_columns(len(names))
        records.append(record)
        lines.append(line)
        _limits.check_whole(8 * len(names) * len(records))
    if not names:
        raise ValueError("it is empty.")
    frame = pl.DataFrame([_column(name, [row.get(name) for row in records]) for name in names])
    return in_memory(path, Cells(frame, pl.Series(lines), where), {})
