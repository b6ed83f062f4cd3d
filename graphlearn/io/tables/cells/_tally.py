"""Counts of the cells of one sort, kept in bounded memory while a file streams past."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from graphlearn.io._documents import shown
from graphlearn.io.tables._source import Cells

MOST_DISTINCT = 2000
# More rows than this are not headings or notes, and too many to list in a message.
_MOST_LINES = 20


@dataclass
class Tally:
    """How many such cells there were, the first of them, and the first distinct ones."""

    count: int = 0
    cell: str = ""
    place: str = ""
    distinct: Counter[str] = field(default_factory=Counter)
    lines: list[int] = field(default_factory=list)

    def add(self, found: pl.DataFrame, cells: Cells) -> None:
        """Count rows of ``text``, ``count`` and first ``line``, which are in order of line."""
        if found.is_empty():
            return
        if not self.count:
            self.cell, self.place = found["text"][0], cells.place(found["line"][0])
        self.count += int(found["count"].sum())
        self.lines += found["line"].head(_MOST_LINES - len(self.lines)).to_list()
        if not self.overflowed:
            for text, count in zip(
                found["text"][: MOST_DISTINCT + 1], found["count"], strict=False
            ):
                self.distinct[text] += count

    def add_first(self, text: pl.Series, such: pl.Series, cells: Cells, count: int = 1) -> None:
        """Let the first cell that is ``such``, if any, stand for ``count`` of them."""
        if (at := such.index_of(True)) is not None:
            found = {"text": text[at], "count": count, "line": cells.lines[at]}
            self.add(pl.DataFrame(found), cells)

    @property
    def overflowed(self) -> bool:
        return len(self.distinct) > MOST_DISTINCT

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = f" (and {self.count - 1:,} more like it)" if self.count > 1 else ""
        return f"{self.place} has {shown(self.cell)}{more}"


def distinct_cells(text: pl.Series, lines: pl.Series) -> pl.DataFrame:
    """Each distinct ``text`` with its ``count`` and its first ``line``."""
    frame = pl.DataFrame({"text": text, "line": lines})
    groups = frame.group_by("text").agg(pl.len().alias("count"), pl.col("line").min())
    return groups.drop_nulls().sort("line")
