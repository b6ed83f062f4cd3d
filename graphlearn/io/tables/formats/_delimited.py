"""Delimited text."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from graphlearn.core import warn
from graphlearn.io.tables import _bytes, _limits
from graphlearn.io.tables._options import Options, advice_to_skip, option_name, way
from graphlearn.io.tables._source import SPACES, Cells, Declared, Dialect, Source, from_text
from graphlearn.io.tables.cells._text import unescape
from graphlearn.io.tables.formats._layout import (
    HEAD_ROWS,
    SEPARATORS,
    column_names,
    find_header,
    find_separator,
    has_row_names,
    notice_fields,
)
from graphlearn.io.tables.formats._records import records_of
from graphlearn.io.tables.formats._rows import Rows, rows_in

_HEAD_BYTES = 2_000_000


def _cells(rows: Rows, names: list[str], floats: set[str], options: Options) -> Cells:
    """The rows that have a cell for each name, and at most empty ones after those."""
    width, lines, mark = len(names), rows.lines[:-1], rows.separator
    kept = ~np.isin(lines, options.skip_rows)
    # With one column, a blank line has the right width too.
    odd = (rows.widths != width) | (
        width == 1 and np.frombuffer(rows.text, np.uint8)[rows.ends[1:] - 1] < ord("!")
    )
    for at in np.flatnonzero(odd & kept).tolist():
        row, found = rows.row(at), int(rows.widths[at])
        if not (held := row.rstrip(SPACES + mark + '\x1a"')):
            kept[at] = False
        elif found < width or row.count(mark, len(held)) < found - width:
            cure = "Add any name that the header lacks, or put quotes around a cell that holds"
            layout = way("separator", ";") + " or " + option_name("header_row")
            raise ValueError(
                f"line {lines[at]} has {found} cell{'s' * (found != 1)}, but the header has "
                f"{width}. {'An empty cell needs' if found < width else cure} its {mark!r}."
                + advice_to_skip("If the line is no record", [int(lines[at])], options)
                + (" If the separator or the header was misjudged, use " + layout + ".")
            )
    try:
        frame = rows.cells(width, [at for at, name in enumerate(names) if name in floats])
    except pl.exceptions.ComputeError:  # Some cell is no float after all.
        frame = rows.cells(width)
    cells = Cells(pl.DataFrame(dict(zip(names, frame, strict=True))), pl.Series(lines))
    return cells if kept.all() else cells.filter(pl.Series(kept))


def _after(blocks: Iterator[_bytes.Lines], lines: int) -> Iterator[_bytes.Lines]:
    while lines and (block := next(blocks, None)):
        *passed, rest = b"".join(block).split(b"\n", lines)
        lines -= len(passed)
        yield [rest]
    yield from blocks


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
    encoding = _bytes.find_encoding(path, options.encoding)
    lines = _bytes.lines_of(_bytes.line_blocks(path, encoding, small=1))
    head = _first_lines(lines, given + len(skipped))
    separator = options.separator
    if head and (hint := re.fullmatch(r'"?sep=([ -~\t])"?\1*\n', head[0], re.IGNORECASE)):
        separator, head[0] = separator or hint[1], "\n"
    sample = [text for at, text in enumerate(head, 1) if at >= given and at not in skipped]
    separator = separator or find_separator(sample)

    more = iter(lambda: "".join(islice(lines, HEAD_ROWS)), "")
    blocks = ([text.encode()] for text in chain(["".join(head)], more))
    top = next(rows_in(blocks, separator, 1), None)
    if top is None:
        raise ValueError("it is empty.")
    _limits.check_columns(widest := int(top.widths.max()))
    parsed = zip(top.lines.tolist(), top.cells(widest).iter_rows(), top.widths, strict=False)
    first = {line: [cell or "" for cell in row[:width]] for line, row, width in parsed}
    starts = [line for line in first if line not in skipped]
    header = find_header(name, [first[line] for line in starts], starts, options)
    start = [*starts, int(top.lines[-1])][header.start]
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
    names = column_names(name, unescape(pl.Series(cells[:width])).to_list())

    floats: set[str] = set()

    def batches() -> Iterator[Cells]:
        yield from_text(dict.fromkeys(names, ()), [])
        # The sooner the survey has seen some rows, the sooner it names the floats.
        blocks = _after(
            _bytes.line_blocks(path, encoding, small=3 * options.values_only), start - 1
        )
        for rows in _bytes.read_ahead(rows_in(blocks, separator, start, len(names))):
            yield _cells(rows, names, floats, options)

    with _bytes.unpacked(path) as file:
        mark = "\ufeff".encode(encoding, "ignore")
        dialect = Dialect(encoding, mark * (file.read(len(mark)) == mark), separator)
    columns = {n: Declared(unit="".join(header.units[at : at + 1])) for at, n in enumerate(names)}
    records = records_of(name, batches, options)
    return Source(name, columns, records, dialect, frozenset({separator}), floats)
