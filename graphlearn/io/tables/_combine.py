"""Several files as one table: side by side on an id, or one below the other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from graphlearn.core import listing, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._open import Batch, TableFile, naming
from graphlearn.io.tables._options import way
from graphlearn.io.tables._source import POINT_OR_THOUSANDS, Cells, Source, line_numbers
from graphlearn.io.tables._text import spell


def _as_text(column: pl.Series) -> pl.Series:
    text = spell(column.alias(""))
    if column.dtype.is_float() or column.dtype.is_decimal():
        text = text.str.replace(POINT_OR_THOUSANDS, "${0}0")
    return text.alias(column.name)


def stack(sources: Sequence[Source]) -> Source:
    """Files with the same columns, one below the other, to be typed as one."""
    first = sources[0]
    for source in sources[1:]:
        if differing := set(first.columns) ^ set(source.columns):
            shared = [name for name in first.columns if name in source.columns]
            raise ValueError(
                f"{first.name} and {source.name} have different columns "
                f"({listing(sorted(differing), 4)}). To join them, name their id column: "
                f"{way('on', shared[0] if shared else 'ID')}."
            )
    schemas = [next(source.batches()).frame.schema for source in sources]
    mixed = {name for name in first.columns if len({schema[name] for schema in schemas}) > 1}

    def batches() -> Iterator[Cells]:
        for source in sources:
            with naming(source.name):
                for cells in source.batches():
                    columns = [cells.frame[name] for name in first.columns]
                    frame = pl.DataFrame([_as_text(c) if c.name in mixed else c for c in columns])
                    yield Cells(frame, cells.lines, f"{cells.where} of {source.name}")

    separators = {source.separator for source in sources}
    return replace(
        first,
        name=f"{first.name} and {len(sources) - 1} more",
        batches=batches,
        separator=";" if ";" in separators else first.separator,
        text=[name for name in first.text if name not in mixed],
        dialect=None,
        sheet=None,
    )


def _whole(table: TableFile, on: str) -> Batch:
    """A table in one batch, with an id that is there in every row and never repeats."""
    whole = Batch.concat(list(table.batches()))
    ids, cells = whole.values[on].alias("id"), whole.cells
    if ids.has_nulls():
        place = cells.place(cells.lines.filter(ids.is_null())[0])
        raise ValueError(f"{table.name}: {place} has no {on!r}. Every row needs an id to join on.")
    if (repeated := ids.filter(ids.is_duplicated())).len():
        first, second = map(cells.place, cells.lines.filter(ids == repeated[0]).head(2))
        raise ValueError(
            f"{table.name}: column {on!r} has the duplicate id {shown(repeated[0])}, in {first} "
            f"and {second} ({repeated.n_unique():,} repeated in all). Keep one row for each id."
        )
    return whole


def join(tables: Sequence[TableFile], on: str) -> TableFile:
    """One row for each id of any table, in order of first appearance."""
    counts = Counter(name for table in tables for name in table.columns if name != on)
    if shared := [name for name, count in counts.items() if count > 1]:
        holders = " and ".join(table.name for table in tables if shared[0] in table.columns)
        raise ValueError(f"{holders} share the column(s) {listing(shared)}. Rename or remove them.")
    parts = [_whole(table, on) for table in tables]
    ids = pl.concat([part.values[on].alias("id") for part in parts]).unique(maintain_order=True)
    values: dict[str, pl.Series] = {}
    cells: dict[str, pl.Series] = {}
    for table, part in zip(tables, parts, strict=True):
        own = part.values[on].to_frame("id").with_row_index("row")
        rows = ids.to_frame("id").join(own, on="id", how="left", maintain_order="left")["row"]
        if rows.has_nulls():
            warn(
                f"{table.name}: {rows.null_count():,} of the {len(ids):,} ids are unmatched "
                f"({listing(ids.filter(rows.is_null()).head(3))}), so those rows have gaps."
            )
        for name in table.columns:
            values[name] = ids if name == on else part.values[name].alias("").gather(rows)
            cells[name] = ids if name == on else part.cells.frame[name].alias("").gather(rows)
    joined = Batch(
        pl.DataFrame(values), Cells(pl.DataFrame(cells), line_numbers(1, len(ids)), "row {}")
    )
    readings = {name: reading for table in tables for name, reading in table.readings.items()}
    name = " + ".join(table.name for table in tables)
    gaps = {name: column.null_count() for name, column in values.items()}
    return TableFile(name, len(ids), gaps, readings, lambda: iter([joined]), 1, in_memory=True)
