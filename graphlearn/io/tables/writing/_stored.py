"""Cells and fills in the types that a workbook or a Parquet file stores."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from graphlearn.io.tables._bytes import extension, whole
from graphlearn.io.tables._open import TableFile
from graphlearn.io.tables.writing._fills import Fills, patched

EDITABLE_WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")


def is_file_of(table: TableFile, suffixes: Sequence[str]) -> bool:
    """Whether a table is one file, with one of these extensions."""
    return extension(Path(table.name)) in suffixes and Path(table.name).is_file()


def sheet_rows(table: TableFile) -> dict[int, list[Any]]:
    """The table's cells in each row of its sheet, with formulas as their results."""
    import openpyxl

    assert table.sheet is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles, which are not wanted.
        data = io.BytesIO(whole(Path(table.name)))
        sheet = openpyxl.load_workbook(data, read_only=True, data_only=True)[table.sheet.name]
        sheet.reset_dimensions()  # Some programs store a wrong size.
        rows = sheet.iter_rows(max_col=max(table.sheet.columns), values_only=True)
        return {n: [row[at - 1] for at in table.sheet.columns] for n, row in enumerate(rows, 1)}


def cell_values(fills: Fills, observed: Sequence[Any]) -> list[Any]:
    """Fills for a sheet: text among text, and else of the type of the ``observed`` cells."""
    texts = sum(isinstance(cell, str) for cell in observed)
    if texts > len(observed) / 2 or fills.values.dtype.is_nested():
        return fills.text.to_list()
    if fills.values.dtype not in (pl.String, pl.Object):
        return fills.values.to_list()
    # A label that the sheet stores as a number was read as that number's text.
    spelled = {str(cell).removesuffix(" 00:00:00"): cell for cell in observed}
    return [spelled.get(text, text) for text in fills.text]


def in_stored_type(name: str, stored: pl.Series, fills: Fills) -> pl.Series:
    """A column with its fills, in the type that it has."""
    if fills.at.is_empty():
        return stored
    dtype, new = stored.dtype, fills.values
    if dtype == pl.Null:
        return patched(stored.cast(new.dtype), fills.at, new)
    if dtype == pl.String:
        new = fills.text
    elif isinstance(dtype, pl.Struct):
        new = fills.text.str.json_decode(dtype)
    elif new.dtype.is_float() and (dtype.is_integer() or dtype.is_decimal()):
        new = new.round(getattr(dtype, "scale", 0))
    elif new.dtype == pl.String and dtype == pl.Boolean:
        new = new == "true"
    if (new := new.cast(dtype, strict=False)).has_nulls():
        raise ValueError(
            f"column {name!r} is stored as {dtype}, which cannot hold the fill "
            f"{fills.text.filter(new.is_null())[0]!r}. Leave it alone with --ignore {name!r}."
        )
    return patched(stored, fills.at, new)
