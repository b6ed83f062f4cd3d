"""Columns on their way from an input to an output of any format, with their cells unchanged."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import polars as pl

from graphlearn.core import cached_property
from graphlearn.io._atomic import PathLike
from graphlearn.io.tables._bytes import extension
from graphlearn.io.tables._open import Batch, TableFile
from graphlearn.io.tables._source import Sheet
from graphlearn.io.tables.cells._numbers import parse_numbers
from graphlearn.io.tables.cells._text import spell, tidy, unescape
from graphlearn.io.tables.writing._fills import Fills, cell_values, in_stored_type, patched, unnamed
from graphlearn.io.tables.writing._write import PARQUET, stores_types

Cast = Callable[[pl.Series], pl.Series]

_FLOAT_DIGITS = 15
_MARKED = r"[0-9][.,][0-9]"


def _numbers(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    return numbers.set((numbers.abs() >= 1e11).fill_null(False), None)


def _dates(text: pl.Series) -> pl.Series:
    return text.str.to_date("%Y-%m-%d", strict=False)


class Carrier:
    """Gives the columns of ``table``, read from ``files``, as ``output`` is to hold them."""

    def __init__(
        self, files: Sequence[PathLike], table: TableFile, output: PathLike | None
    ) -> None:
        self.table, self.typed = table, stores_types(output)
        self.suffix = extension(Path(output or ""))
        self.from_parquet = all(extension(Path(name)) in PARQUET for name in files)

    @cached_property
    def _restorers(self) -> dict[str, Cast]:
        """For a workbook: the columns of text in which every row of the table would look just the
        same as a number, or as a date."""
        casts: dict[str, list[Cast]] = {}
        for batch in self.table.batches():
            for column in (c for c in batch.values if c.dtype == pl.String):
                text, possible = unnamed(column), casts.get(column.name, [_numbers, _dates])
                casts[column.name] = [cast for cast in possible if spell(cast(text)).equals(text)]
        return {name: possible[0] for name, possible in casts.items() if possible}

    def marks(self, names: Iterable[str]) -> str:
        """The marks for `write_table` under which these columns' numbers read back the same."""
        table, names, semicolons = self.table, list(names), self.table.separators == {";"}
        held = (table.readings[name] for name, gaps in table.gaps.items() if gaps < table.n_rows)
        marks = {r.mark for r in held if r.holds == "number" and not r.whole}
        if self.typed or marks == {"."} or not names:
            return ""
        # A column that was not typed goes by the others, or else by what only a comma explains.
        commas = "," in marks or semicolons

        def shows_commas(batch: Batch, name: str) -> bool:
            cells, reading = unnamed(batch.cells.frame[name]), table.readings[name]
            if cells.dtype != pl.String:
                return False
            if reading.holds:
                cells = cells.filter(unnamed(batch.values[name]).is_not_null())
                return reading.mark == "," and cells.str.contains("[.,]").any()
            numbers = parse_numbers(tidy(cells.filter(cells.str.contains(_MARKED)).head(1000)))
            return (numbers[","].is_not_null() & (commas | numbers["."].is_null())).any()

        shown = any(shows_commas(batch, name) for batch in table.batches() for name in names)
        return "" if not shown else ";," if semicolons else ",,"

    def columns(self, batch: Batch, names: Iterable[str]) -> list[pl.Series]:
        return [self.column(batch, name) for name in names]

    def column(self, batch: Batch, name: str, fills: Fills | None = None) -> pl.Series:
        """A column as typed, or as values if the output has types; with its ``fills``, if any."""
        return self._column(batch, name, fills).alias(name)

    def _column(self, batch: Batch, name: str, fills: Fills | None) -> pl.Series:
        cells, values = unnamed(batch.cells.frame[name]), unnamed(batch.values[name])
        if self.table.separators != {""} and cells.dtype == pl.String:
            cells = unescape(cells)
        if self.typed and self._keeps_type(cells.dtype):
            if fills is None or fills.at.is_empty():
                return cells
            return patched(cells, fills.at, in_stored_type(name, cells.dtype, fills))
        if not self.typed:
            return cells if fills is None else patched(spell(cells), fills.at, fills.text)
        if self.table.sheet is not None and self.suffix == ".xlsx":
            return self._from_sheet(self.table.sheet, batch, name, fills)
        if fills is None:
            restored = self.suffix == ".xlsx" and name in self._restorers
            return self._restorers[name](values) if restored else values
        if values.dtype == pl.String:
            text = spell(cells).zip_with(values.is_not_null(), values)
            return patched(text, fills.at, fills.text)
        kept = values if fills.values.dtype == pl.Object else values.cast(fills.values.dtype)
        return patched(kept, fills.at, fills.values)

    def _keeps_type(self, stored: pl.DataType) -> bool:
        if isinstance(stored, pl.Decimal) and (stored.precision or 0) > _FLOAT_DIGITS:
            return True
        return self.from_parquet and self.suffix in PARQUET

    def _from_sheet(self, sheet: Sheet, batch: Batch, name: str, fills: Fills | None) -> pl.Series:
        at = sheet.columns[self.table.columns.index(name)] - 1
        held = unnamed(batch.values[name]).is_not_null()
        cells = [
            sheet.rows[row - 1][at] if observed else None
            for row, observed in zip(batch.cells.lines, held, strict=True)
        ]
        if fills is not None:
            new = cell_values(fills, [cell for cell in cells if cell is not None])
            for position, value in zip(fills.at, new, strict=True):
                cells[position] = value
        return pl.Series(cells, dtype=pl.Object)
