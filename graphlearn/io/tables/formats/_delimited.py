"""Delimited text. Polars parses regular blocks; the csv module takes the rest, line by line."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import polars as pl

from graphlearn.core import warn
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import find_encoding, line_blocks, lines_of, raw_blocks
from graphlearn.io.tables._options import Options, way, way_to_skip
from graphlearn.io.tables._source import SPACES, Cells, Dialect, Source, from_text, line_numbers
from graphlearn.io.tables.cells._formulas import unescape
from graphlearn.io.tables.formats._layout import HEAD_ROWS, column_names, find_header, records_of
from graphlearn.io.tables.formats._separators import (
    SEPARATORS,
    find_separator,
    has_row_names,
    notice_fields,
)

_BATCH_CELLS = 500_000
_HEAD_BYTES = 2_000_000
_QUOTE, _LINE_FEED = ord('"'), ord("\n")
_QUOTED = r'"((?:[^"]++|"")*+)"'


def _rows(lines: Iterable[str], separator: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), _limits.MAX_CELL_BYTES))
    mark = re.escape(separator)
    quoted = rf"{_QUOTED}(?:(?!{mark})[ \t])*+"
    regular = re.compile(rf'(?: *+(?:{quoted}|(?!")[^{mark}\n]*+)(?:{mark}|\n\Z))*+')
    fields = re.compile(rf" *+(?:{quoted}|([^{mark}\n]*+))[{mark}\n]")
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for text in lines:
            taken.append(text.strip() + "\n" if separator == " " else text)
            yield taken[-1]
        if taken:
            raise ValueError(f"line {line} opens a quote that is never closed.")

    try:
        for row in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
            stray = '"' in taken[0] and not regular.fullmatch("".join(taken))
            if len(taken) > 1 and (stray or _are_rows(taken, separator, len(row))):
                raise ValueError(
                    f"line {line} opens a quote that takes in all up to line "
                    f"{line + len(taken) - 1}. If it is part of the text, double it and put the "
                    "cell in quotes."
                )
            if stray:
                # The csv module would drop the quotes of a cell such as: "Big" Joe
                row = [inner.replace('""', '"') or bare for inner, bare in fields.findall(taken[0])]
            yield line, row
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise ValueError(f"{_limits.long_cell(f'line {line}')} Is a quote left open?") from error


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether each line is a whole row of tab-separated text, in which quotes are often literal."""
    return separator == "\t" and width > 1 and all(line.count("\t") == width - 1 for line in lines)


@dataclass(frozen=True)
class _RowParser:
    """Cuts the rows below the header into ``names``."""

    names: list[str]
    separator: str
    options: Options
    spare: int  # How many separators trail the header.

    def batches(self, blocks: Iterator[bytes], line: int) -> Iterator[Cells]:
        rest = b""
        for block in blocks:
            block = rest + block
            end = self._regular_end(block)
            if end is None or len(block) - end > _limits.MAX_CELL_BYTES:
                # Only a parser can tell where such rows end.
                yield from self._by_line(chain([block], blocks), line)
                return
            block, rest = block[:end], block[end:]
            if cells := self._at_once(block, line):
                yield cells.without(self.options.skip_rows)
            else:
                yield from self._by_line(iter([block]), line)
            line += _count(block, "\n")
        yield from self._by_line(iter([rest]), line)

    def _regular_end(self, block: bytes) -> int | None:
        """Where the last whole row ends, if every quote opens or closes a whole cell."""
        if self.separator == " ":
            return None
        if b'"' not in block:
            return len(block)
        data, quotes = np.frombuffer(block, np.uint8), _positions(block, '"')
        # Position -1 wraps to the block's final line feed, which suits a quote at the start.
        outside = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
        if not np.isin(outside, [ord(self.separator), _LINE_FEED, _QUOTE], kind="table").all():
            return None
        end = len(block)
        while (before := int(np.searchsorted(quotes, end))) % 2:
            end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
        return end

    def _at_once(self, block: bytes, line: int) -> Cells | None:
        """The block's rows, unless some are blank or ragged, or a quote may have taken some in."""
        width = len(self.names)
        schema = dict.fromkeys(map(str, range(width + self.spare)), pl.String)
        try:
            frame = pl.read_csv(block, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        quoted, lines = b'"' in block, line_numbers(line, frame.height)
        if quoted and _count(block, "\n") != frame.height:
            ends = np.flatnonzero(~_in_quotes(block, "\n"))
            if len(ends) != frame.height or (
                self.separator == "\t" and _in_quotes(block, "\t").any()
            ):
                return None
            lines = pl.Series(line + np.append(0, ends[:-1] + 1), dtype=pl.Int64)
        if frame.to_series(-1).has_nulls():
            # Polars pads a short row in silence, so the separators are counted.
            found = _count(block, self.separator)
            if quoted:
                before = np.searchsorted(_positions(block, self.separator), _positions(block, '"'))
                found -= int((before[1::2] - before[::2]).sum())
            if frame.width == 1 or found != frame.height * (frame.width - 1):
                return None
        columns = frame.get_columns()
        if frame.is_empty() or any(column.count() for column in columns[width:]):
            return None
        frame = pl.DataFrame(dict(zip(self.names, columns, strict=False)))
        return Cells(frame, lines)

    def _by_line(self, blocks: Iterator[bytes], first: int) -> Iterator[Cells]:
        width, skipped = len(self.names), set(self.options.skip_rows)
        rows: dict[int, list[str]] = {}
        for line, row in _rows(lines_of(blocks), self.separator, first):
            if line in skipped:
                continue
            if len(row) != width or width == 1:
                if not "".join(row).strip(SPACES + "\x1a") and row != [""] * width:
                    continue
                if len(row) < width or "".join(row[width:]).strip(SPACES):
                    raise self._ragged(line, len(row), width)
            rows[line] = row
            if len(rows) * width >= _BATCH_CELLS:
                yield self._cells(rows)
                rows = {}
        yield self._cells(rows)

    def _cells(self, rows: dict[int, list[str]]) -> Cells:
        columns = zip(*rows.values(), strict=False) if rows else [()] * len(self.names)
        return from_text(dict(zip(self.names, columns, strict=False)), list(rows))

    def _ragged(self, line: int, found: int, width: int) -> ValueError:
        advice = "Put quotes around a cell that holds" if found > width else "An empty cell needs"
        if found == width + 1:
            advice = "Add any name that the header lacks, or put quotes around a cell that holds"
        return ValueError(
            f"line {line} has {found} cell{'s' * (found != 1)}, but the header has {width}. "
            f"{advice} its {self.separator!r}. If the line is no record, use "
            f"{way_to_skip([line], self.options)}. If the separator or the header was misjudged, "
            f"use {way('separator', ';')} or --header-row."
        )


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _positions(block: bytes, character: str) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord(character))


def _in_quotes(block: bytes, character: str) -> np.ndarray:
    return np.asarray(np.searchsorted(_positions(block, '"'), _positions(block, character)) % 2 > 0)


def _after(blocks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    for block in blocks:
        if lines:
            *passed, block = block.split(b"\n", lines)
            lines -= len(passed)
        if block:
            yield block


def _first_lines(lines: Iterator[str], least: int) -> list[str]:
    head: list[str] = []
    size = 0
    for line in islice(lines, least + HEAD_ROWS):
        _limits.check_columns(max(map(line.count, SEPARATORS)) * ('"' not in line))
        if len(line) > _limits.MAX_CELL_BYTES:
            longest = max(map(len, re.split(f"[{SEPARATORS}]", line, maxsplit=10**6)))
            if longest > _limits.MAX_CELL_BYTES:
                raise _limits.long_cell(f"line {len(head) + 1}")
        head.append(line)
        size += len(line)
        if size > _HEAD_BYTES and len(head) > least + 5:
            break
    return head


def open_delimited(path: Path, options: Options) -> Source:
    name, skipped, given = str(path), set(options.skip_rows), options.header_row or 0
    encoding = find_encoding(path, options.encoding)
    lines = lines_of(line_blocks(path, encoding))
    head = _first_lines(lines, given + len(skipped))
    separator = options.separator
    if head and (hint := re.fullmatch(r'"?sep=([ -~\t])"?\1*\n', head[0], re.IGNORECASE)):
        separator, head[0] = separator or hint[1], "\n"
    sample = [text for at, text in enumerate(head, 1) if at >= given and at not in skipped]
    separator = separator or find_separator(sample)

    first = dict(islice(_rows(chain(head, lines), separator, 1), len(head)))
    starts = [line for line in first if line not in skipped]
    header = find_header(name, [first[line] for line in starts], starts, options)
    if header.start < len(starts):
        start = starts[header.start]
    else:
        start = starts[-1] + 1 + "".join(first[starts[-1]]).count("\n")
    rows = [first[line] for line in starts[header.start :] if "".join(first[line]).strip(SPACES)]
    cells = header.cells
    quoted = all(
        text.startswith('"') for at, text in enumerate(head, 1) if at in (header.line, start)
    )
    if has_row_names(cells, rows, quoted):
        cells = ["", *cells]
        warn(f"{name}: the header is one name short, so the first column was read as row names.")
    width = len(cells)
    while header.line and not any(
        "".join(row[width - 1 : width]).strip(SPACES) for row in (cells, *rows)
    ):
        width -= 1
    if width == 1 and not options.separator:
        notice_fields(name, head[(header.line or start) - 1 :])
    parser = _RowParser(
        column_names(name, unescape(pl.Series(cells[:width])).to_list()),
        separator,
        options,
        len(cells) - width,
    )
    passes = count()

    def batches() -> Iterator[Cells]:
        parsed = parser.batches(_after(line_blocks(path, encoding), start - 1), start)
        return records_of(name, parsed, options.empty_rows, notify=next(passes) == 0)

    mark = "\ufeff".encode(encoding, "ignore")
    mark = mark if next(raw_blocks(path)).startswith(mark) else b""
    dialect = Dialect(encoding, mark, separator)
    return Source(
        name,
        parser.names,
        batches,
        separator,
        dialect=dialect,
        semicolons=separator == ";",
        escaped=True,
        units={name: unit for name, unit in zip(parser.names, header.units, strict=False) if unit},
    )
