"""FASTA and SMILES files, as tables with an id."""

from pathlib import Path

import polars as pl

from graphlearn.io.tables._bytes import whole_lines
from graphlearn.io.tables._delimited import open_delimited
from graphlearn.io.tables._options import Options
from graphlearn.io.tables._source import Cells, Source, in_memory


def _source(path: Path, columns: dict[str, list[str]], lines: list[int]) -> Source:
    if not lines:
        raise ValueError("it is empty.")
    frame = pl.DataFrame(
        [
            pl.Series(name, [cell or None for cell in cells], pl.String)
            for name, cells in columns.items()
            if any(cells)
        ]
    )
    return in_memory(str(path), Cells(frame, pl.Series(lines)), text=frame.columns)


def open_fasta(path: Path, options: Options) -> Source:
    """The columns are the id, ``sequence``, and ``description`` if any record has one."""
    titles: list[list[str]] = []
    parts: list[list[str]] = []
    lines = []
    for at, line in enumerate(map(str.strip, whole_lines(path, options.encoding)), 1):
        if line.startswith(">"):
            titles.append([*line[1:].split(maxsplit=1), "", ""])
            parts.append([])
            lines.append(at)
        elif line and not line.startswith(";"):
            if not parts:
                raise ValueError(f"line {at} stands before the first '>', so this is not FASTA.")
            # Lower case only marks repeats; the letters are the same.
            parts[-1].append("".join(line.split()).upper())
    columns = {
        options.on or "id": [title[0] for title in titles],
        "sequence": ["".join(part) for part in parts],
        "description": [title[1] for title in titles],
    }
    return _source(path, columns, lines)


def open_smiles(path: Path, options: Options) -> Source:
    """The columns are ``smiles`` and the id that follows it, unless a header names them."""
    numbered = enumerate(map(str.strip, whole_lines(path, options.encoding)), 1)
    rows = {at: line for at, line in numbered if line and not line.startswith("#")}
    header = next(iter(rows.values()), "")
    names = ["smiles", options.on or "id"]
    if "smiles" in header.lower():
        if any(mark in header for mark in "\t,;"):
            return open_delimited(path, options)
        names = header.split()
        del rows[min(rows)]
    cells = [line.split(maxsplit=len(names) - 1) + [""] * len(names) for line in rows.values()]
    columns = {name: [row[at] for row in cells] for at, name in enumerate(names)}
    return _source(path, columns, list(rows))
