"""A copy of a delimited text file in which only the filled fields differ."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import IO

from graphlearn.io.tables._bytes import unpacked
from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._source import Dialect
from graphlearn.io.tables.cells._formulas import escape
from graphlearn.io.tables.writing._fills import FilledBatches, Fills, unnamed

Span = tuple[int, int]


class _Lines:
    """The text that holds a batch, and the place of each of its cells there."""

    def __init__(self, lines: list[str], first: int, batch: Batch, separator: str) -> None:
        self.text, self.batch, self.separator = "".join(lines), batch, separator
        self.starts = dict(enumerate(accumulate(map(len, lines), initial=0), first))
        plain = rf"[^{re.escape(separator)}\r\n]*"
        self.field = re.compile(rf' *"(?:[^"]|"")*+"{plain}|{plain}')

    def spans(self, row: int) -> list[Span]:
        text, at, spans = self.text, self.starts[self.batch.cells.lines[row]], []
        for cell in self.batch.cells.frame.row(row):
            while self.separator == " " and text.startswith(" ", at):
                at += 1
            end = at + len(cell or "")
            # A field that is its cell to the letter is not quoted, even if it starts with a quote.
            if text[at:end] != (cell or "") or text[end : end + 1] not in self.separator + "\r\n":
                end = self.field.match(text, at).end()  # type: ignore[union-attr]
            spans.append((at, end))
            at = end + text.startswith(self.separator, end)
        return spans

    def _field(self, fill: str, gap: str, example: str) -> str:
        """A fill with the quotes and spaces of another field of its column."""
        padded = gap if gap.strip() else example
        lead = padded[: len(padded) - len(padded.lstrip())]
        if example.lstrip().startswith('"') or set(fill) & {self.separator, '"', "\r", "\n"}:
            return lead + '"' + fill.replace('"', '""') + '"'
        return lead + fill + padded[len(padded.rstrip()) :]

    def edits(self, fills: Mapping[str, Fills]) -> Iterator[tuple[Span, str]]:
        known: dict[int, list[Span]] = {}
        for name, new in fills.items():
            column = self.batch.values.get_column_index(name)
            observed = unnamed(self.batch.values[name]).is_not_null().arg_true()
            example = self.text[slice(*self.spans(observed[0])[column])] if len(observed) else None
            for row, fill in zip(new.at, escape(new.text), strict=True):
                span = (known.get(row) or known.setdefault(row, self.spans(row)))[column]
                gap, cell = self.text[slice(*span)], self.batch.cells.frame[row, column] or ""
                if _bare(gap) != _bare(cell) or (
                    column and self.text[span[0] - 1] != self.separator
                ):
                    raise ValueError(
                        f"line {self.batch.cells.lines[row]} has no field of its own for column "
                        f"{name!r}, so it cannot be filled in place. Leave --same-format out."
                    )
                yield span, self._field(fill, gap, example or gap)

    def filled(self, fills: Mapping[str, Fills]) -> str:
        pieces, done = [], 0
        for (start, end), field in sorted(self.edits(fills)):
            pieces += [self.text[done:start], field]
            done = end
        return "".join([*pieces, self.text[done:]])


def _bare(field: str) -> str:
    return re.sub(r'["\s]', "", field)


def _last_line(batch: Batch) -> int:
    cells: Sequence[str | None] = batch.cells.frame.row(-1)
    return batch.cells.lines[-1] + sum(cell.count("\n") for cell in cells if cell)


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
            held = list(islice(lines, _last_line(batch) - done))
            text = _Lines(held, done + 1, batch, dialect.separator).filled(fills)
            done += len(held)
            try:
                file.write(encode(text))
            except UnicodeEncodeError as error:
                raise ValueError(
                    f"{path} is {dialect.encoding} text, which cannot hold the "
                    f"{error.object[error.start]!r} of a fill. Leave --same-format out."
                ) from None
        file.write(encode(lines.read(), final=True))
