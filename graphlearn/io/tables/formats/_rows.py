"""Delimited text cut into rows. Polars parses the cells; it is given only regular quotes, and
tells neither a row's line nor its length, so those are counted here."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from graphlearn.core import Array
from graphlearn.io.tables import _limits

_QUOTE, _LINE_FEED = b'"\n'
_OPENED = rb'"(?:[^"]++|"")*+'


@dataclass(frozen=True)
class Rows:
    """Whole rows. After a header for polars, row ``k`` ends at ``ends[k + 1]``."""

    text: bytes
    separator: str
    ends: Array
    lines: Array  # On which each row starts, and then the next one.
    widths: Array

    def row(self, at: int) -> str:
        return self.text[self.ends[at] + 1 : self.ends[at + 1]].decode()

    def cells(self, width: int, floats: Iterable[int] = ()) -> pl.DataFrame:
        """Each row, cut or padded to ``width`` cells of text, or in some places of ``floats``."""
        text, header = self.text[: self.ends[-1] + 1], _header(width, self.separator)
        return pl.read_csv(
            text if text[: self.ends[0]] == header else header + text[self.ends[0] :],
            separator=self.separator,
            infer_schema=False,
            schema_overrides={_name(at): pl.Float64 for at in floats},
            truncate_ragged_lines=True,
        )


def _name(at: int) -> str:
    return chr(0x10000 + at)  # No separator is such a letter.


def _header(width: int, separator: str) -> bytes:
    return separator.join(_name(at) for at in range(width)).encode()


def _runaway(first: int, last: int) -> ValueError:
    return ValueError(
        f"line {first} opens a quote that takes in all up to line {last}. If it is part of the "
        "text, double it and put the cell in quotes."
    )


def _with_regular_quotes(text: bytes, separator: bytes, line: int) -> bytes:
    """No spaces around a quoted cell, and quotes around one such as: 5" nail"""
    if separator == b" ":
        text = re.sub(rb'((?<![^ \n])%s")|(?<=\n) +| +(?=\n)|( ) +' % _OPENED, rb"\1\2", text)
    parts = {b"mark": re.escape(separator), b"opened": _OPENED}
    parts[b"padding"] = b"[%s]*+" % b" \t".replace(separator, b"")
    cell = (
        rb'(?<=[%(mark)s\n])(?: *+(?P<quoted>%(opened)s(?:"|\Z))%(padding)s(?![^%(mark)s\n])'
        rb'| *+(?="(?:[^"\n]++|"")*+\n)(?P<open>%(opened)s)|[^%(mark)s\n"]*+"[^%(mark)s\n]*+)'
    )

    def regular(found: re.Match[bytes]) -> bytes:
        if found["open"]:
            raise _runaway(*(line - 1 + text.count(b"\n", 0, at) for at in found.span()))
        return found["quoted"] or b'"%s"' % found[0].replace(b'"', b'""')

    return re.sub(cell % parts, regular, text)


def _count_before(found: Array, positions: Array) -> Array:
    """How many of ``found`` are true before each position, counted 64 at a time."""
    bits = np.packbits(found, bitorder="little")
    words, at = np.pad(bits, (0, -len(bits) % 8)).view("<u8"), positions >> 6
    later = np.bitwise_count(words[at] >> (positions & 63).view(np.uint64))
    return np.cumsum(np.bitwise_count(words), dtype=np.int64)[at] - later


def _cut(text: bytes, separator: str, line: int) -> Rows:
    data, mark = np.frombuffer(text, np.uint8), ord(separator)
    quotes = np.flatnonzero(data == _QUOTE) if b'"' in text else np.zeros(0, int)
    around = np.concatenate([data[quotes[::2] - 1], data[quotes[1::2] + 1]])
    if mark == ord(" ") or not np.isin(around, [mark, _LINE_FEED, _QUOTE], kind="table").all():
        text = _with_regular_quotes(text, separator.encode(), line)
        data = np.frombuffer(text, np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
    feeds = np.flatnonzero(data == _LINE_FEED)
    opened = np.searchsorted(quotes, feeds)
    breaks = np.flatnonzero(opened & 1 == 0)
    marks, at_quotes = np.split(_count_before(data == mark, np.r_[feeds, quotes]), [len(feeds)])
    quoted = np.r_[0, np.diff(at_quotes)[::2].cumsum()]
    widths = np.diff(marks[breaks] - quoted[opened[breaks] >> 1]) + 1
    # Among tabs, quotes are often literal, so lines that each look like a row are no one cell.
    for at in np.flatnonzero(np.diff(breaks) > 1) if separator == "\t" else ():
        if widths[at] > 1 and set(np.diff(marks[breaks[at] : breaks[at + 1] + 1])) == {
            widths[at] - 1
        }:
            raise _runaway(line + breaks[at], line + breaks[at + 1] - 1)
    return Rows(text, separator, feeds[breaks], line + breaks, widths)


def rows_in(blocks: Iterable[bytes], separator: str, line: int, width: int = 0) -> Iterator[Rows]:
    """The rows in blocks of whole lines, of which the first is ``line``."""
    header, rest = _header(width, separator), b"\n"
    for block in blocks:
        rows = _cut(header + rest + block, separator, line)
        rest, line = rows.text[rows.ends[-1] :], int(rows.lines[-1])
        if len(rest) > _limits.MAX_CELL_BYTES:
            raise ValueError(f"{_limits.long_cell(f'line {line}')} Is a quote left open?")
        if len(rows.widths):
            yield rows
    if len(rest) > 1:
        raise ValueError(f"line {line} opens a quote that is never closed.")
