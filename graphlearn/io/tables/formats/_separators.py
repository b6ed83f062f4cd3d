"""Which character stands between the cells of delimited text, as its first lines show."""

import re
from collections import Counter

from graphlearn.core import warn
from graphlearn.io.tables._options import way
from graphlearn.io.tables._source import ONE_COLUMN, SPACES
from graphlearn.io.tables.formats._layout import is_number

# In order of trust: commas also turn up inside cells that nobody quoted.
SEPARATORS = "\t;|,"
_QUOTED_CELL = re.compile(
    r'(?<![^\t;|,\n]) *+"(?:[^"]++|"")*+(?:"(?![^\t;|,\n ])|\Z)'
    # After a mere space, a quote may stand for inches, unless it wraps words within the line.
    r'|(?<= )"(?![\t;|, ])(?:[^"\n]++|"")*+"(?![^\n ])'
)


def _outside_quotes(lines: list[str]) -> list[str]:
    """The rows that are not blank, with each quoted cell emptied."""
    return [row for row in _QUOTED_CELL.sub('""', "".join(lines)).split("\n") if row.strip(SPACES)]


def has_row_names(header: list[str], rows: list[list[str]], quoted: bool) -> bool:
    """Whether the rows are R's: each is full, and starts with a name for which the header has no
    cell. The names are ``quoted``, or else count from 1."""
    if not rows or not all(len(row) == len(header) + 1 and row[-1].strip() for row in rows):
        return False
    return quoted or all(row[0] == str(at) for at, row in enumerate(rows, 1))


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
    if best == ONE_COLUMN and rows:
        quoted = set(header) == {'""'}
        even = {len(row) for row in rows} == {len(header)} and len(header) > 1
        if even or has_row_names(header, rows, quoted and rows[0][0] == '""'):
            numbers = any(all(map(is_number, column)) for column in zip(*rows, strict=True))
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
            unnamed = len(split[0]) - len(header.split(mark.strip() or None))
            row_names = unnamed == 1 and mark == " " and not is_number(split[0][0])
            several = even and (not unnamed or (row_names and any(map(is_number, split[0]))))
        if several or (mark == " " and all(sum(map(is_number, row)) > 2 for row in split)):
            way_out = (
                "remove the quotes around each line" if wrapped else f"use {way('separator', mark)}"
            )
            warn(f"{name}: it was read as one column. If {mark!r} sets its cells apart, {way_out}.")
            return
