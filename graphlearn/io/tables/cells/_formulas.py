"""Text that a spreadsheet would run as a formula, and the apostrophe that keeps it text in CSV.

Text that already has apostrophes before such a start gets one more, so `unescape` is exact.
"""

import polars as pl

from graphlearn.io.tables.cells._numbers import parse_numbers


def _formulas(text: pl.Series, apostrophes: str) -> pl.Series:
    """The positions of the cells that, after ``apostrophes``, would run. A number or a lone sign
    would not."""
    at = text.str.contains(rf"(?s)^{apostrophes}(?:[=+\-@].|\t)").arg_true()
    body = text.gather(at).str.strip_chars_start("'")
    plain = body.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    if plain.all():
        return at.clear()
    numbers = parse_numbers(body.filter(~plain))
    return at.filter(~plain).filter(numbers["."].is_null() & numbers[","].is_null())


def escape(text: pl.Series) -> pl.Series:
    at = _formulas(text, "'*")
    return text.clone().scatter(at, "'" + text.gather(at)) if len(at) else text


def unescape(text: pl.Series) -> pl.Series:
    at = _formulas(text, "'+")
    return text.clone().scatter(at, text.gather(at).str.slice(1)) if len(at) else text
