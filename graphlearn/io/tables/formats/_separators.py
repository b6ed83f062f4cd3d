"""Which character stands between the cells of delimited text, as its first lines show."""

import re
from collections import Counter

from graphlearn.core import warn
from graphlearn.io.tables._options import way
from graphlearn.io.tables._source import ONE_COLUMN, SPACES
from graphlearn.io.tables.formats._layout import is_number

# In order of trust: commas also turn up inside cells that nobody quoted.
SEPARATORS = "\t;|,"
_QUOTED_CELL = re.compile(r'(?<![^\t;|,\n ])"(?:[^"]++|"")*+(?:"(?![^\t;|,\n ])|\Z)')


def _outside_quotes(lines: list[str]) -> list[str]:
    """The rows that are not blank, with each quoted cell emptied."""
    return [row for row in _QUOTED_CELL.sub('""', "".join(lines)).split("\n") if row.strip(SPACES)]


def find_separator(lines: list[str]) -> str:
    if not (lines := _outside_quotes(lines)):
        return ONE_COLUMN
    best, most = ONE_COLUMN, 0
    for separator in SEPARATORS:
        split = Counter(filter(None, (line.count(separator) for line in lines)))
        if (separator in lines[0] or split.total() > len(lines) / 2) and max(split.values()) > most:
            best, most = separator, max(split.values())
    if best == "," and "," not in lines[0] and all(is_number(line.strip()) for line in lines[1:]):
        return ONE_COLUMN
    header, *rows = (line.split() for line in lines)
    if best == ONE_COLUMN and {len(row) - len(header) for row in rows} in ({0}, {1}):
        numbers = any(all(map(is_number, column)) for column in zip(*rows, strict=True))
        # R quotes its names, and gives none to the column of row names.
        quoted = (
            set(header) == {'""'} and len(rows[0]) > 1 and (len(header) > 1 or rows[0][0] == '""')
        )
        if quoted or (numbers and len(header) > 2):
            return " "
    return best


def notice_fields(name: str, lines: list[str]) -> None:
    """Say so if the lines of a file that was read as one column seem to hold several fields."""
    bare = _outside_quotes(lines)
    wrapped = {line.strip() for line in bare} == {'""'}
    header, *rows = [line.strip() for line in (lines if wrapped else bare) if line.strip()] or [""]
    rows = rows[-10:]
    for mark in SEPARATORS + ("" if wrapped else ":~^! "):
        split = [row.split(mark.strip() or None) for row in rows if mark in row]
        if len(split) <= 0.8 * len(rows):
            continue
        even = len({len(fields) for fields in split}) == 1
        if mark in SEPARATORS and not wrapped:
            several = even and not all(map(is_number, rows))
        else:
            several = even and len(header.split(mark.strip() or None)) == len(split[0])
        if several or (mark == " " and all(sum(map(is_number, row)) > 2 for row in split)):
            way_out = (
                "remove the quotes around each line" if wrapped else f"use {way('separator', mark)}"
            )
            warn(f"{name}: it was read as one column. If {mark!r} sets its cells apart, {way_out}.")
            return
