"""An SPSS or Stata file again, with its codebook, and its fills as the codes that it stores."""

import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

import polars as pl

from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables._source import Codebook
from graphlearn.io.tables.formats._clocks import clock_of
from graphlearn.io.tables.formats._statistics import Entry
from graphlearn.io.tables.writing._fills import FilledBatches, Fills, cannot_hold


def _filled(variable: Entry, rows: pl.Series, fills: Fills | None) -> list[Any]:
    stored = variable.book.columns[variable.name]
    codes = variable.codes(stored)
    cells = [old if code is None else code for old, code in zip(stored, codes, strict=True)]
    if fills is None or fills.at.is_empty():
        return cells
    if fills.values.dtype.is_temporal() and (c := clock_of(variable.book.kind, variable.display)):
        new = c.numbers(fills.values).to_list()
    elif fills.values.dtype.is_numeric() and variable.storage != pl.String:
        new = fills.values.to_list()
    else:
        code_of = {text: code for code, text in variable.levels(codes).items()}
        new = [code_of.get(text, text) for text in fills.text]
    # A declared missing value would read back as a gap.
    if len(unfit := fills.text.filter(variable.codes(new).is_null())):
        raise cannot_hold(variable.name, "codes", unfit[0])
    for row, code in zip(rows.gather(fills.at), new, strict=True):
        cells[row] = code if variable.storage == pl.String else float(code)
    return cells


def _series(variable: Entry, cells: list[Any]) -> pl.Series:
    if variable.storage == pl.String:
        if variable.book.kind == "sav" and cells:  # pyreadstat takes the longest for the width.
            width = int((variable.display or "").lstrip("AHEX") or 0)
            cells[0] = (cells[0] or "").encode().ljust(width).decode()
        return pl.Series(cells, dtype=pl.String).fill_null("")
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    whole = variable.storage == pl.Int64 and not any(number % 1 for number in numbers)
    cells = [(int if whole else float)(c) if isinstance(c, int | float) else c for c in cells]
    # Stata's .a to .z stand among the numbers as letters.
    return pl.Series(cells, dtype=pl.Object if numbers or any(cells) else pl.Float64)


def copy_statistics(
    table: TableFile, book: Codebook, batches: FilledBatches, file: IO[bytes], first: int | None
) -> None:
    """The file is one batch, which comes once for each draw if the ``first`` has a number. From
    draw 0, the original, the rows of each are numbered too, which Stata needs to match them."""
    import pyreadstat

    about, draws = book.about, [(batch.cells.lines - 1, fills) for batch, fills in batches]
    columns = {}
    for own, name in zip(book.columns, table.columns, strict=True):
        variable = Entry(book, own)
        cells = [c for rows, fills in draws for c in _filled(variable, rows, fills.get(name))]
        columns[own] = _series(variable, cells)
    frame = pl.DataFrame(columns)
    if first is not None:
        places, size = pl.int_range(frame.height, eager=True), frame.height // len(draws)
        ours = {"draw": places // size + first} | ({} if first else {"row": places % size + 1})
        for at, (name, numbers) in enumerate(ours.items()):
            taken = sum(own.lower().rstrip("_") == name for own in columns)
            frame.insert_column(at, numbers.alias(name + "_" * taken))
    labels = about.variable_value_labels
    settings = {
        "file_label": about.file_label or "",
        "column_labels": about.column_names_to_labels,
        "variable_value_labels": labels,
        "variable_format": about.original_variable_types,
    }
    if book.kind == "sav":
        kept = ("missing_ranges", "variable_display_width", "variable_measure")
        settings |= {key: getattr(about, key) for key in kept}
        settings |= {"note": about.notes, "compress": ".zsav" in table.name.lower()}
    else:
        numeric = (own for own in columns if columns[own].dtype != pl.String)
        codes = {own: {*book.columns[own], *labels.get(own, ())} for own in numeric}
        tags = {own: [code for code in codes[own] if isinstance(code, str)] for own in codes}
        settings |= {"missing_user_values": tags, "version": 14}
    with tempfile.TemporaryDirectory() as folder:
        try:
            getattr(pyreadstat, f"write_{book.kind}")(frame, Path(folder, "copy"), **settings)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise ValueError(f"{table.name} cannot be copied ({error}). Write a .csv.") from error
        with Path(folder, "copy").open("rb") as written:
            shutil.copyfileobj(written, file)
