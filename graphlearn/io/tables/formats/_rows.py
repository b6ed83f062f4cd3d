"""Delimited text cut into rows. Polars parses the cells; it is given only regular quotes, and
tells neither a row's line nor its length, so those are counted here."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from graphlearn.core import Array
from graphlearn.io.tables import _limits
from graphlearn.io.tables._bytes import Lines

_QUOTE, _LINE_FEED = b'"\n'
_CACHED = 1 << 17  # So many bytes are compared at a time, which stay in the processor's cache.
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
            truncate_ragged_lines=bool(self.widths.max() > width),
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


def _bits(text: bytes, byte: int) -> Array:
    """Where the text holds a byte, as bits in words of 64, which are many times faster to scan."""
    pieces = np.split(np.frombuffer(text, np.uint8), range(_CACHED, len(text), _CACHED))
    bits = np.concatenate([np.packbits(piece == byte, bitorder="little") for piece in pieces])
    return np.pad(bits, (0, -len(bits) % 8)).view("<u8")


def _positions(bits: Array) -> Array:
    at = np.flatnonzero(bits.view(np.uint8) != 0)
    within = np.flatnonzero(np.unpackbits(bits.view(np.uint8)[at], bitorder="little").view(bool))
    return at[within >> 3] << 3 | within & 7


def _count_before(bits: Array, positions: Array) -> Array:
    later = np.bitwise_count(bits[positions >> 6] >> (positions & 63).view(np.uint64))
    return np.cumsum(np.bitwise_count(bits), dtype=np.int64)[positions >> 6] - later


def _quoted(quotes: Array) -> Array:
    """The bits from each odd quote up to the next: a running exclusive or."""
    inside = reduce(lambda bits, shift: bits ^ bits << shift, (1, 2, 4, 8, 16, 32), quotes)
    return inside ^ -(np.bitwise_xor.accumulate(inside >> 63) ^ inside >> 63)


def _cut(text: bytes, separator: str, line: int, regular: bool = False) -> Rows:
    """Rows end at the line feeds outside quotes, once no quote touches a bare cell's text."""
    marks, ends = _bits(text, ord(separator)), _bits(text, _LINE_FEED)
    inside, irregular = np.zeros_like(marks), separator == " "
    if _QUOTE in text:
        inside = _quoted(quotes := _bits(text, _QUOTE))
        bare = ~(inside | quotes | marks | ends)
        beside = bare << 1 | np.roll(bare, 1) >> 63 | bare >> 1 | np.roll(bare, -1) << 63
        irregular |= (quotes & beside).any()
    if irregular and not regular:
        return _cut(_with_regular_quotes(text, separator.encode(), line), separator, line, True)
    feeds = _positions(ends)
    breaks = np.flatnonzero(inside[feeds >> 6] >> (feeds & 63).view(np.uint64) & 1 == 0)
    widths = np.diff(_count_before(marks & ~inside, feeds[breaks])) + 1
    # Among tabs, quotes are often literal, so lines that each look like a row are no one cell.
    if separator == "\t" and len(breaks) < len(feeds):
        fields = np.diff(_count_before(marks, feeds)) + 1
        for at in np.flatnonzero((np.diff(breaks) > 1) & (widths > 1)):
            if set(fields[breaks[at] : breaks[at + 1]]) == {widths[at]}:
                raise _runaway(line + breaks[at], line + breaks[at + 1] - 1)
    return Rows(text, separator, feeds[breaks], line + breaks, widths)


def rows_in(blocks: Iterable[Lines], separator: str, line: int, width: int = 0) -> Iterator[Rows]:
    """The rows in blocks of whole lines, of which the first is ``line``."""
    header, rest = _header(width, separator), b"\n"
    for block in blocks:
        rows = _cut(b"".join((header, rest, *block)), separator, line)
        rest, line = rows.text[rows.ends[-1] :], int(rows.lines[-1])
        if len(rest) > _limits.MAX_CELL_BYTES:
            raise ValueError(f"{_limits.long_cell(f'line {line}')} Is a quote left open?")
        if len(rows.widths):
            yield rows
    if len(rest) > 1:
        raise ValueError(f"line {line} opens a quote that is never closed.")
