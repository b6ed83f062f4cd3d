"""Delimited text. Polars parses regular blocks; the csv module takes the rest, line by line."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import polars as pl

from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import find_encoding, line_blocks, lines_of, raw_blocks
from graphlearn.io.tables._layout import (
    HEAD_ROWS,
    column_names,
    find_layout,
    is_number,
    records_of,
)
from graphlearn.io.tables._options import Options, way
from graphlearn.io.tables._source import ONE_COLUMN, SPACES, Cells, Dialect, Source, line_numbers

# In order of trust: commas also turn up inside cells that nobody quoted.
_SEPARATORS = "\t;|,"
_BATCH_CELLS = 500_000
_HEAD_BYTES = 2_000_000
_QUOTE, _LINE_FEED = ord('"'), ord("\n")


def _rows(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), _limits.MAX_CELL_BYTES))
    ended: list[bool] = []

    def feed() -> Iterator[str]:
        yield from (line.strip() + "\n" for line in lines) if separator == " " else lines
        ended.append(True)

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for row in reader:
            if ended:
                raise ValueError(f"line {line} opens a quote that is never closed.")
            yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{_limits.long_cell(f'line {line}')} Is a quote left open?") from error


def _head(lines: list[str], separator: str) -> list[list[str]]:
    """The rows of a file's first lines, of which the last may be cut short."""
    csv.field_size_limit(max(csv.field_size_limit(), _limits.MAX_CELL_BYTES))
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _find_separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip(SPACES)]
    best, most = ONE_COLUMN, 0
    for separator in _SEPARATORS:
        widths = [len(row) for row in _head(lines, separator)]
        split = Counter(width for width in widths if width > 1)
        if not split or (widths[0] == 1 and split.total() <= len(widths) / 2):
            continue
        if (agreeing := max(split.values())) > most:
            best, most = separator, agreeing
    body = [line.strip() for line in lines[1:]]
    if best == "," and "," not in lines[0]:
        if all(is_number(line) for line in body):
            return ONE_COLUMN
    elif best == ONE_COLUMN and body:
        rows = [line.split() for line in lines]
        numbers = any(all(map(is_number, column[1:])) for column in zip(*rows, strict=False))
        if numbers and len(rows[0]) > 2 and len({len(row) for row in rows}) == 1:
            return " "
    return best


@dataclass(frozen=True)
class _Body:
    """The rows below the header, cut into ``names``."""

    names: list[str]
    separator: str
    spare: int  # How many of the last names belong to separators that trail the header.

    def batches(self, blocks: Iterator[bytes], line: int) -> Iterator[Cells]:
        rest = b""
        for block in blocks:
            block = rest + block
            end = self._regular_end(block)
            if end is None or len(block) - end > _limits.MAX_CELL_BYTES:
                # Without regular quotes, only a parser can tell where a row ends.
                yield from self._by_line(chain([block], blocks), line)
                return
            block, rest = block[:end], block[end:]
            if cells := self._at_once(block, line):
                yield cells
                line = cells.lines[-1] + 1 + int(_occurrences(cells.frame.tail(1), "\n").sum())
            else:
                yield from self._by_line(iter([block]), line)
                line += block.count(b"\n")
        yield from self._by_line(iter([rest]), line)

    def _regular_end(self, block: bytes) -> int | None:
        """Where the last whole row ends, if every quote opens or closes a whole cell."""
        if self.separator == " ":
            return None
        if b'"' not in block:
            return len(block)
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        # Position -1 wraps to the block's final line feed, which suits a quote at the start.
        outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        if not np.isin(outside, [ord(self.separator), _LINE_FEED, _QUOTE], kind="table").all():
            return None
        end = len(block)
        while (before := int(np.searchsorted(quotes, end))) % 2:
            end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
        return end

    def _at_once(self, block: bytes, line: int) -> Cells | None:
        """The block's rows, unless some are blank or ragged."""
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                schema=dict.fromkeys(self.names, pl.String),
            )
        except pl.exceptions.PolarsError:
            return None
        quoted, last = b'"' in block, frame.to_series(-1)
        if last.has_nulls():
            # Polars pads a short row in silence, so the separators are counted.
            found = _count(block, self.separator)
            inside = _count_quoted(block, self.separator) if quoted else 0
            if frame.width == 1 or found - inside != frame.height * (frame.width - 1):
                return None
        if frame.is_empty() or any(
            frame[name].count() for name in self.names[len(self.names) - self.spare :]
        ):
            return None
        lines = line_numbers(line, frame.height)
        if quoted and _count(block, "\n") != frame.height:
            lines += _occurrences(frame, "\n").cum_sum().shift(fill_value=0)
        return Cells(frame[:, : frame.width - self.spare], lines)

    def _by_line(self, blocks: Iterator[bytes], first: int) -> Iterator[Cells]:
        width = len(self.names) - self.spare
        rows: list[list[str]] = []
        lines: list[int] = []
        for line, row in _rows(lines_of(blocks), self.separator, first):
            if len(row) != width or width == 1:
                if not "".join(row).strip(SPACES + "\x1a") and row != [""] * width:
                    continue
                if len(row) < width or "".join(row[width:]).strip(SPACES):
                    raise self._ragged(line, len(row), width)
            rows.append(row[:width])
            lines.append(line)
            if len(rows) * width >= _BATCH_CELLS:
                yield self._cells(rows, lines, width)
                rows, lines = [], []
        yield self._cells(rows, lines, width)

    def _cells(self, rows: list[list[str]], lines: list[int], width: int) -> Cells:
        columns = zip(*rows, strict=True) if rows else [()] * width
        frame = pl.DataFrame(
            [
                pl.Series(name, [cell or None for cell in column], pl.String)
                for name, column in zip(self.names, columns, strict=False)
            ]
        )
        return Cells(frame, pl.Series(lines, dtype=pl.Int64))

    def _ragged(self, line: int, found: int, width: int) -> ValueError:
        advice = "Put quotes around a cell that holds" if found > width else "An empty cell needs"
        return ValueError(
            f"line {line} has {found} cell{'s' * (found != 1)}, but the header has {width}. "
            f"{advice} its {self.separator!r}. If the separator or the header was misjudged, "
            f"use {way('separator', ';')} or --header-row."
        )


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _count_quoted(block: bytes, character: str) -> int:
    data = np.frombuffer(block, np.uint8)
    before = np.searchsorted(np.flatnonzero(data == ord(character)), np.flatnonzero(data == _QUOTE))
    return int((before[1::2] - before[::2]).sum())


def _occurrences(frame: pl.DataFrame, text: str) -> pl.Series:
    counts = pl.all().str.count_matches(text, literal=True).fill_null(0)
    return frame.select(pl.sum_horizontal(counts)).to_series().cast(pl.Int64)


def _after(blocks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    for block in blocks:
        start = 0
        while lines and start < len(block):
            start, lines = block.index(b"\n", start) + 1, lines - 1
        if start < len(block):
            yield block[start:]


def _first_lines(blocks: Iterator[bytes], least: int) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice(lines_of(blocks), least + HEAD_ROWS):
        _limits.check_columns(max(map(line.count, _SEPARATORS)) * ('"' not in line))
        if len(line) > _limits.MAX_CELL_BYTES:
            longest = max(map(len, re.split(f"[{_SEPARATORS}]", line, maxsplit=10**6)))
            if longest > _limits.MAX_CELL_BYTES:
                raise _limits.long_cell(f"line {len(lines) + 1}")
        lines.append(line)
        size += len(line)
        if size > _HEAD_BYTES and len(lines) > least + 5:
            break
    return lines


def open_delimited(path: Path, options: Options) -> Source:
    encoding = find_encoding(path, options.encoding)
    given = options.header_row or 0
    head = _first_lines(line_blocks(path, encoding), given)
    separator = options.separator
    if head and (hint := re.fullmatch(r'"?sep=([ -~\t])"?\1*\n', head[0], re.IGNORECASE)):
        separator, head[0] = separator or hint[1], "\n"
    try:
        separator = separator or _find_separator(head[max(given - 1, 0) :])
    except csv.Error as error:
        raise _limits.long_cell("one of the first lines") from error

    text = chain(head, islice(lines_of(line_blocks(path, encoding)), len(head), None))
    first = list(islice(_rows(text, separator, 1), len(head)))
    starts = [line for line, _ in first]
    layout = find_layout(str(path), [row for _, row in first], starts, options.header_row)
    if layout.start < len(first):
        start = starts[layout.start]
    else:
        start = starts[-1] + 1 + "".join(first[-1][1]).count("\n")
    width = len(layout.header)
    used = [layout.header, *(row for _, row in first[layout.start :])]
    while not any("".join(row[width - 1 : width]).strip(SPACES) for row in used):
        width -= 1
    body = _Body(column_names(layout.header), separator, len(layout.header) - width)
    passes = count()

    def batches() -> Iterator[Cells]:
        cells = body.batches(_after(line_blocks(path, encoding), start - 1), start)
        return records_of(str(path), cells, options.empty_rows, notify=next(passes) == 0)

    opening = next(raw_blocks(path))
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if opening.startswith(codecs.BOM_UTF16_LE) else "-be"
    mark = "\ufeff".encode(encoding.removesuffix("-sig"), "ignore")
    mark = mark if opening.startswith(mark) else b""
    dialect = Dialect(encoding.removesuffix("-sig"), mark, separator, layout.header_line)
    return Source(str(path), body.names[:width], batches, separator, dialect=dialect)
