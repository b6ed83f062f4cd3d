"""A copy of a delimited text file in which only the filled fields differ."""

import codecs
import io
import re
from collections.abc import Mapping
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from typing import IO

from graphlearn.io.tables._bytes import unpacked
from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._source import Dialect
from graphlearn.io.tables.cells._text import escape
from graphlearn.io.tables.writing._fills import FilledBatches, Fills, spliced, unnamed


def _field(fill: str, gap: str, example: str, separator: str) -> str:
    """A fill with the quotes and spaces of another field of its column."""
    padded = gap if gap.strip() else example
    lead = padded[: len(padded) - len(padded.lstrip())]
    if example.lstrip().startswith('"') or set(fill) & {separator, '"', "\r", "\n"}:
        return lead + '"' + fill.replace('"', '""') + '"'
    return lead + fill + padded[len(padded.rstrip()) :]


def _filled(
    lines: list[str], first: int, batch: Batch, fills: Mapping[str, Fills], mark: str
) -> str:
    """The lines that hold a batch, from number ``first`` on, with its fills."""
    text, starts = "".join(lines), list(accumulate(map(len, lines), initial=0))
    own, spaces = re.escape(mark), " *" * (mark == " ")
    field = re.compile(
        rf'{spaces}( *"(?:[^"]|"")*+"(?:(?!{own})[ \t])*+(?![^{own}\r\n])|[^{own}\r\n]*){own}?'
    )

    @cache
    def spans(row: int) -> list[tuple[int, int]]:
        found = field.finditer(text, starts[batch.cells.lines[row] - first])
        return [cell.span(1) for cell in islice(found, batch.values.width)]

    edits = []
    for name, new in fills.items():
        column = batch.values.get_column_index(name)
        observed = unnamed(batch.values[name]).is_not_null().index_of(True)
        example = "" if observed is None else text[slice(*spans(observed)[column])]
        for row, fill in zip(new.at, escape(new.text), strict=True):
            gap = text[slice(*spans(row)[column])]
            edits.append((*spans(row)[column], _field(fill, gap, example or gap, mark)))
    return spliced(text, edits)


def copy_text(table: TableFile, dialect: Dialect, batches: FilledBatches, file: IO[bytes]) -> None:
    path, done = Path(table.name), 0
    encode = codecs.getincrementalencoder("utf-8" if file.isatty() else dialect.encoding)().encode
    with unpacked(path) as source:
        mark = source.read(len(dialect.byte_order_mark))
        file.write(b"" if file.isatty() else mark)
        lines = io.TextIOWrapper(source, dialect.encoding, newline="")
        for batch, fills in batches:
            if batch.values.is_empty():
                continue
            held = list(islice(lines, batch.cells.last_line(-1) - done))
            text = _filled(held, done + 1, batch, fills, dialect.separator)
            done += len(held)
            try:
                file.write(encode(text))
            except UnicodeEncodeError as error:
                raise ValueError(
                    f"{path} is {dialect.encoding} text, which cannot hold the "
                    f"{error.object[error.start]!r} of a fill. Leave --same-format out."
                ) from None
        file.write(encode(lines.read(), final=True))
