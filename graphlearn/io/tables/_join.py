"""Several files as one table: stacked, or side by side by their ids."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from graphlearn.core import listing, warn
from graphlearn.io._documents import shown
from graphlearn.io.tables._open import Batch, TableFile, naming
from graphlearn.io.tables._options import advice
from graphlearn.io.tables._source import POINT_OR_THOUSANDS, Cells, Declared, Source, numbered
from graphlearn.io.tables.cells._text import spell
from graphlearn.records import same_unit


def _as_text(column: pl.Series) -> pl.Series:
    text = spell(column.alias(""))
    if column.dtype.is_float() or column.dtype.is_decimal():
        text = text.str.replace(POINT_OR_THOUSANDS, "${0}0")
    return text.alias(column.name)


def stack(sources: Sequence[Source]) -> Source:
    """Files one below the other, to be typed as one. One of them must have all the columns."""
    widest = max(sources, key=lambda source: len(source.columns))
    for source in (source for source in sources if set(source.columns) - set(widest.columns)):
        first, second = (each for each in sources if each is source or each is widest)
        shared = [name for name in first.columns if name in second.columns]
        raise ValueError(
            f"{first.name} and {second.name} have different columns "
            f"({listing(sorted(set(first.columns) ^ set(second.columns)), 4)})."
            + advice("To join them by an id column", "on", shared[0] if shared else "ID")
        )
    for source in sources:
        if absent := [name for name in widest.columns if name not in source.columns]:
            warn(f"{source.name} lacks {listing(absent, 4)}, so its rows have gaps there.")
    schemas = [next(source.batches()).frame.schema for source in sources]
    types = {name: [own[name] for own in schemas if name in own] for name in widest.columns}
    mixed = {name for name in types if len(set(types[name])) > 1}

    def batches() -> Iterator[Cells]:
        for source in sources:
            with naming(source.name):
                for cells in source.batches():
                    columns = [
                        cells.frame[name]
                        if name in source.columns
                        else pl.Series(name, dtype=types[name][0]).clear(cells.frame.height)
                        for name in types
                    ]
                    frame = pl.DataFrame([_as_text(c) if c.name in mixed else c for c in columns])
                    yield Cells(frame, cells.lines, f"{cells.where} of {source.name}")

    columns = {}
    for name, declared in widest.columns.items():
        holders = [source for source in sources if name in source.columns]
        each = [source.columns[name] for source in holders]
        unit = next((own.unit for own in each if own.unit), "")
        for source, own in zip(holders, each, strict=True):
            if own.unit and not same_unit(own.unit, unit):
                raise ValueError(
                    f"{source.name}: column {name!r} is in {own.unit!r}, but in {unit!r} in "
                    "another file. Convert them to one unit."
                )
        columns[name] = Declared(
            text=declared.text and name not in mixed,
            typed=all(own.typed for own in each),
            durations=any(own.durations for own in each),
            unit=unit,
            labels=None if any(own.labels is None for own in each) else declared.labels,
        )
    separators = frozenset().union(*(source.separators for source in sources))
    name = f"{sources[0].name} and {len(sources) - 1} more"
    return Source(name, columns, batches, None, separators)


def ids_of(columns: pl.DataFrame | dict[str, pl.Series], names: Sequence[str]) -> pl.Series:
    """One text for each row, or null if it lacks a part."""
    parts = [columns[name].alias(str(at)) for at, name in enumerate(names)]
    return pl.select(pl.concat_str(parts, separator="\x1f")).to_series().alias("id")


def spelled(ids: pl.Series) -> list[str]:
    return [text.replace("\x1f", ", ") for text in ids.unique(maintain_order=True).head(3)]


def _own_ids(table: TableFile, whole: Batch, names: Sequence[str]) -> pl.Series:
    """The ids of a file that must have one in every row, and none twice."""
    ids, cells = ids_of(whole.values, names), whole.cells
    if ids.has_nulls():
        place = cells.place(cells.lines.filter(ids.is_null())[0])
        lacking = " or ".join(map(repr, names))
        raise ValueError(
            f"{table.name}: {place} has no {lacking}. Every row needs an id to join on."
        )
    if (repeated := ids.filter(ids.is_duplicated())).len():
        first, second = map(cells.place, cells.lines.filter(ids == repeated[0]).head(2))
        raise ValueError(
            f"{table.name}: column {listing(names)} has the duplicate id "
            f"{shown(spelled(repeated)[0])}, in {first} and {second} ({repeated.n_unique():,} "
            "repeated in all). Keep one row for each id, or name this file first: only there may "
            "ids repeat." + advice("To give each id a bag of its rows", "nest", table.name)
        )
    return ids


def with_one_spelling(tables: Sequence[TableFile], parts: list[Batch], name: str) -> None:
    """Spell an id as the first file that has it does, where files differ in leading zeros or in a
    final ``.0``. If a file itself holds both ``01`` and ``1``, they are different ids."""
    holders = [at for at, part in enumerate(parts) if name in part.values]
    own = [parts[at].values[name].alias("").drop_nulls().unique() for at in holders]
    bare = [ids.str.replace(r"^0*([0-9]+)(?:\.0+)?$", "$1") for ids in own]
    if any(ids.is_duplicated().any() for ids in bare):
        return
    found = pl.DataFrame({"own": pl.concat(own), "bare": pl.concat(bare)})
    found = found.select("own", first=pl.col("own").first().over("bare")).unique().sort("own")
    if len(found := found.filter(pl.col("own") != pl.col("first"))):
        warn(f"{tables[0].name}: in {name!r}, ids such as {listing(found.row(0))} were matched.")
        for at in holders:
            ids = parts[at].values[name].alias("").replace(found["own"], found["first"])
            parts[at] = replace(parts[at], values=parts[at].values.with_columns(ids.alias(name)))


def _rows(table: TableFile, own: pl.Series, wanted: pl.Series) -> pl.Series:
    """The row of a file for each wanted id, with a notice of the ids that either side lacks."""
    listed = own.to_frame().with_row_index("row")
    rows = wanted.to_frame().join(listed, on="id", how="left", maintain_order="left")["row"]
    if len(unmatched := wanted.filter(rows.is_null()).drop_nulls()):
        warn(
            f"{table.name}: {unmatched.n_unique():,} of the {wanted.drop_nulls().n_unique():,} ids "
            f"are unmatched ({listing(spelled(unmatched))}), so those rows have gaps."
        )
    if len(unused := own.filter(~own.is_in(wanted.implode()))):
        warn(
            f"{table.name}: {len(unused):,} of its {len(own):,} ids ({listing(spelled(unused))}) "
            "are in no row of the first file, and were left out."
        )
    return rows


def join(tables: Sequence[TableFile], on: Sequence[str]) -> TableFile:
    """If every file has each id once, a row for each id of any file, as they first appear.

    Otherwise the rows are the first file's, and each other file is looked up by the ids that it
    shares with the files before it. Rows go by the first file's lines, if it has them all.
    """
    counts = Counter(name for table in tables for name in table.columns if name not in on)
    if shared := [name for name, count in counts.items() if count > 1]:
        holders = " and ".join(table.name for table in tables if shared[0] in table.columns)
        raise ValueError(f"{holders} share the column(s) {listing(shared)}. Rename or remove them.")
    parts = [Batch.concat(list(table.batches())) for table in tables]
    for name in on:
        with_one_spelling(tables, parts, name)
    first, files = parts[0], list(zip(tables, parts, strict=True))
    alike = all(name in table.columns for table in tables for name in on)
    if alike and not ids_of(first.values, on).drop_nulls().is_duplicated().any():
        keys = pl.concat([pl.DataFrame([part.values[name] for name in on]) for part in parts])
        keys = keys.unique(maintain_order=True)
        has_all = keys.height == first.values.height
        first = Batch(keys, replace(first.cells, frame=keys) if has_all else numbered(keys))
    else:
        files = files[1:]
    values, cells = first.values.to_dict(), first.cells.frame.to_dict()
    for table, part in files:
        if not (names := [name for name in on if name in table.columns and name in values]):
            raise ValueError(
                f"{table.name}: no file before it has its id column "
                f"{listing(name for name in on if name in table.columns)}. Name first the file "
                "that holds all the ids."
            )
        rows = _rows(table, _own_ids(table, part, names), ids_of(values, names))
        for name in (name for name in table.columns if name not in names):
            values[name] = part.values[name].alias("").gather(rows)
            cells[name] = part.cells.frame[name].alias("").gather(rows)
    readings = {name: reading for table in tables for name, reading in table.readings.items()}
    typed, raw = (pl.DataFrame({name: own[name] for name in readings}) for own in (values, cells))
    joined = [Batch(typed, replace(first.cells, frame=raw))]
    name = " + ".join(table.name for table in tables)
    gaps = {column.name: column.null_count() for column in typed}
    separators = frozenset().union(*(table.separators for table in tables))
    return TableFile(name, typed.height, gaps, readings, lambda: iter(joined), 1, True, separators)
