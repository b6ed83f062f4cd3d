"""The filled table, or its drawn copies, on their way to a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from graphlearn.cli._data import carried
from graphlearn.cli._terminal import count
from graphlearn.cli.commands._fill_draws import Draws
from graphlearn.cli.commands._fill_rules import FillRules
from graphlearn.core import listing, warn
from graphlearn.io.tables import (
    Batch,
    Carrier,
    FilledBatches,
    Fills,
    TableFile,
    patched,
    spell,
    unnamed,
    write_table,
)


def in_own_batches(table: TableFile, batches: FilledBatches) -> FilledBatches:
    """The fills of a table that was asked about at once, cut as its file is read and copied."""
    for batch, fills in batches:
        if table.n_batches == 1 or batch.values.height < table.n_rows:
            yield batch, fills
            continue
        start = 0
        for part in table.batches():
            stop, own = start + part.values.height, {}
            for name, new in fills.items():
                kept = new.at.is_between(start, stop, closed="left")
                own[name] = Fills(
                    new.at.filter(kept) - start, new.values.filter(kept), new.text.filter(kept)
                )
            yield part, own
            start = stop


def write_filled(
    files: Sequence[str],
    rules: FillRules,
    batches: FilledBatches,
    draws: Draws,
    output: str | None,
    inputs: Sequence[str],
) -> None:
    """If the batches were drawn, each is the whole table."""
    table, erased = rules.table, dict[str, int]()
    carrier = Carrier(files, table, output)

    def column(batch: Batch, name: str, fills: Fills | None) -> pl.Series:
        values, cells = unnamed(batch.values[name]), unnamed(batch.cells.frame[name])
        measured = values.dtype.is_numeric() or values.dtype.is_temporal()
        filled = fills is not None and len(fills.at) > 0
        if not carrier.typed and (draws.original or (draws and measured and filled)):
            # Copies go to a statistics program, which needs one spelling for a value or a gap.
            written = table.readings[name].spell(values) if measured else spell(values)
            written = patched(written, fills.at, fills.text) if fills else written
            if draws.original and not values.dtype.is_numeric():
                written = written.fill_null("NA")  # R takes a blank among labels for a level.
        else:
            written = unnamed(carrier.column(batch, name, fills))
        if fills is not None and (bounds := rules.bounds(batch, name)) is not None:
            unfilled = written.is_null() & pl.Series(np.fmin(*bounds)).is_not_nan()
            if carrier.typed or draws.original:
                erased[name] = (0 if draws else erased.get(name, 0)) + int(unfilled.sum())
            else:
                written = cells.zip_with(unfilled, written)
        return written.alias(name)

    frames: Iterator[pl.DataFrame] = (
        pl.DataFrame([column(batch, name, fills.get(name)) for name in carried(table)])
        for batch, fills in batches
    )
    marks = carrier.marks(carried(table))
    write_table(draws.numbered(frames) if draws else frames, output, inputs, marks=marks)
    if lost := +Counter(erased):
        way = "leave out --original" if draws.original else "use -o NAME.csv"
        warn(
            f"{count(lost.total(), 'cell')} such as <0.7 in {listing(lost)} got no fill, and "
            f"{output or 'the output'} has a gap there. To keep such cells, {way}."
        )
    if table.sheet is not None and table.sheet.others and not draws:
        suffix = Path(files[0].lower().removesuffix(".gz")).suffix
        way = f"use --same-format -o NAME{suffix}"
        if suffix not in (".xlsx", ".xlsm"):
            way = "save it as .xlsx and use --same-format -o NAME.xlsx"
        warn(
            f"only the table of sheet {table.sheet.name!r} was written, and not "
            f"{listing(table.sheet.others)}. To keep every sheet, {way}."
        )
