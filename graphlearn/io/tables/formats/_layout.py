"""What the first rows show: the separator, and the header among titles and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from graphlearn.core import listing, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._limits import check_columns
from graphlearn.io.tables._options import Options, advice, advice_to_skip, option_name
from graphlearn.io.tables._source import MARKERS, ONE_COLUMN, SPACES

HEAD_ROWS = 100

_NUMBER = re.compile(r"[-+−($€£]*[.,]?\d[\d.,' \u00a0\u202f/:-]*([eE][-+]?\d+)?[)%]?")
_BRACKETED = re.compile(r"\(\D.*\)|\[[^\d\"\[\]][^\[\]]*\]")
_UNIT = re.compile(r"[^\s\d<>=~]\S{0,9}")
_DIGITS = re.compile(r"\d+")
_RULE = re.compile(r"[-=:+| ]*(--|==)[-=:+| ]*")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The header's cells (empty where it has none), and the position of the first data row."""

    cells: list[str]
    start: int
    line: int | None
    units: Sequence[str] = ()


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number or a date, which a heading seldom does."""
    return _NUMBER.fullmatch(cell) is not None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _number_columns(rows: Sequence[Row]) -> set[int]:
    votes: Counter[int] = Counter()
    for row in rows[:20]:
        for at, cell in enumerate(row):
            if cell.lower() not in MARKERS:
                votes[at] += 1 if is_number(cell) else -1
    return {at for at, vote in votes.items() if vote > 0}


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    cells = [row[at] for at in sorted(_number_columns(below)) if at < len(row) and row[at]]
    if not cells or not all(map(is_number, cells)):
        return False
    counting = all(cell.isdecimal() and len(cell) < 9 for cell in cells) and len(cells) > 1
    return not (counting and all(int(b) == int(a) + 1 for a, b in pairwise(cells)))


def _header_position(rows: Sequence[Row]) -> int:
    used = [at for at, row in enumerate(rows) if any(row)]
    first = used[0]
    widths = Counter(len(rows[at]) for at in used if len(rows[at]) > 1)
    if not widths:
        return first
    width = widths.most_common(1)[0][0]
    while rows[used[0]][0].startswith("#") and len(rows[used[0]]) != width:
        first = (used := used[1:])[0]
    filled = {at: _filled(rows[at][:width]) for at in used}
    fullest = max(filled.values())
    full = next(at for at in used if filled[at] == fullest)
    header = next(at for at in used if filled[at] > fullest / 2)
    # A frame saved with its index has no name for its first column.
    lead = min(next(k for k, cell in enumerate(rows[at]) if cell) for at in used)
    if not rows[first][lead] and filled[first] == fullest - 1:
        return first
    words = not any(map(is_number, rows[full]))
    if full > header and words:
        numbers = _number_columns(rows[full + 1 :])
        names = [rows[full][at].lower() not in MARKERS for at in numbers if at < len(rows[full])]
        if not any(rows[full - 1]) or (names and all(names)):
            header = full
    if header > first and any(rows[header - 1]):
        crowded = filled[header - 1] > 1 and any(map(is_number, rows[header]))
        if crowded or _looks_like_data(rows[header], rows[header + 1 :]):
            # The row above is a header that is short of names, not a title.
            return max(at for at in used if at < header and at - 1 not in filled)
    return header


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds only units, or dashes for none, that never come again below it."""
    cells = {at: cell for at, cell in enumerate(row) if cell}
    numbers = _number_columns(below) & set(cells)
    if not numbers or any(other[at : at + 1] == [row[at]] for other in below for at in numbers):
        return False
    if all(_BRACKETED.fullmatch(cell) for cell in cells.values()):
        return True
    named = {at: cell for at, cell in cells.items() if cell != "-"}
    units = all(
        _BRACKETED.fullmatch(cell)
        or (at in numbers and _UNIT.fullmatch(cell) and cell.lower() not in MARKERS)
        for at, cell in named.items()
    )
    return units and (len(set(cells.values())) > 1 or (not named and len(cells) > 1))


def _is_like_those_below(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row holds levels that come again in their columns, or codes like those below."""
    others = [other for other in below if len(other) == len(row) and other != row]
    for cell, *column in zip(row, *others, strict=True):
        if not cell or is_number(cell):
            continue
        shape = _DIGITS.sub("0", cell)
        coded = len(column) > 2 and all(_DIGITS.sub("0", code) == shape for code in column)
        if coded or column.count(cell) > 1:
            return True
    return _looks_like_data(["" if cell.lower() in MARKERS else cell for cell in row], below)


def find_header(name: str, rows: Sequence[Row], lines: Sequence[int], options: Options) -> Header:
    """Find the header among a file's first rows, which start on ``lines``."""
    rows, given = [[cell.strip(SPACES) for cell in row] for row in rows], options.header_row
    if not any(map(any, rows)):
        raise ValueError("it is empty.")
    if given == 0:
        start = next(at for at, row in enumerate(rows) if any(row))
        return Header([""] * len(rows[start]), start, None)
    if given is not None:
        if given not in lines or not any(rows[lines.index(given)]):
            raise ValueError(
                f"there is no header in row {given}, which " + option_name("header_row") + " names."
            )
        return Header(list(rows[lines.index(given)]), lines.index(given) + 1, given)
    at = _header_position(rows)
    header, (under, *below) = list(rows[at]), rows[at + 1 :] or [[]]
    if above := [cell for row in rows[:at] for cell in row if cell]:
        warn(
            f"{name}: row {lines[at]} was taken as the header, and what stands above it "
            f"({shown(above[0])}) was skipped." + advice("If that is wrong", "header_row", 1)
        )
    if _is_like_those_below(header, [under, *below]):
        warn(
            f"{name}: row {lines[at]} was taken as the header, though it looks like data."
            + advice("If there is no header", "header_row", 0)
        )
    filled = list(filter(None, under))
    rule = filled and all(map(_RULE.fullmatch, filled)) and under not in below
    if rule or _is_units(under, below):
        warn(
            f"{name}: row {lines[at + 1]} was skipped as a row of units or dashes "
            f"({listing(filled, 3)})." + advice("If it is data", "header_row", lines[at])
        )
        units = [
            "" if rule or cell == "-" else re.sub(r"^[(\[](.*).$", r"\1", cell) for cell in under
        ]
        return Header(header, at + 2, lines[at], units)
    if set(filled) == {"-"} and len(filled) > 1:
        warn(
            f"{name}: row {lines[at + 1]} holds only dashes, and was read as a record."
            + advice_to_skip("To leave it out", [lines[at + 1]], options)
        )
    return Header(header, at + 1, lines[at])


def column_names(source: str, header: Sequence[str]) -> list[str]:
    """The header's names. A repeat gets a number, and an empty one is called by its position."""
    check_columns(len(header))
    names = [unicodedata.normalize("NFC", name.replace("\u00a0", " ")) for name in header]
    taken, renamed = set(names), []
    suffixes: dict[str, Iterator[int]] = {}
    for at, name in enumerate(names):
        if not name:
            names[at] = f"column_{at + 1}"
            while names[at] in taken:
                names[at] += "_"
        elif name in suffixes:
            names[at] = next(new for k in suffixes[name] if (new := f"{name}_{k}") not in taken)
            renamed.append(names[at])
        suffixes.setdefault(name, count(2))
        taken.add(names[at])
    if renamed:
        warn(f"{source}: names that come more than once were numbered: {listing(renamed, 4)}.")
    return names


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
            case = f"If {mark!r} sets its cells apart"
            unwrap = f" {case}, remove the quotes around each line."
            way_out = unwrap if wrapped else advice(case, "separator", mark)
            warn(f"{name}: it was read as one column." + way_out)
            return
