"""Text cells: tidying, the spellings of one level, and the apostrophe that keeps a formula text."""

import datetime
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import polars as pl

from graphlearn.io.tables._source import POINT_OR_THOUSANDS, SPACES
from graphlearn.io.tables.cells._dates import spell_duration
from graphlearn.io.tables.cells._numbers import parse_numbers
from graphlearn.io.tables.cells._objects import spell_object

_THOUSANDS = re.compile(POINT_OR_THOUSANDS)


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
    """Text that already has apostrophes before a formula gets one more, so `unescape` is exact."""
    at = _formulas(text, "'*")
    return text.clone().scatter(at, "'" + text.gather(at)) if len(at) else text


def unescape(text: pl.Series) -> pl.Series:
    at = _formulas(text, "'+")
    return text.clone().scatter(at, text.gather(at).str.slice(1)) if len(at) else text


def spell(column: pl.Series) -> pl.Series:
    """Any column as text."""
    values = column.alias("")  # Polars would take a name such as "*" for a pattern.
    if isinstance(values.dtype, pl.Struct):
        text = values.struct.json_encode().set(values.is_null(), None)
    elif values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary):
        text = pl.Series(map(spell_object, values.to_list()), dtype=pl.String)
    elif values.dtype.is_float():
        text = values.cast(pl.String).str.strip_suffix(".0")
    elif values.dtype == pl.Duration:
        text = values.map_elements(spell_duration, pl.String)
    elif values.dtype == pl.Datetime:
        text = values.dt.to_string("iso").str.strip_suffix(".000000")
    elif values.dtype == pl.Time:
        text = values.dt.to_string("%H:%M:%S%.f")
    else:
        text = values.cast(pl.String)
    return text.alias(column.name)


def spell_cell(cell: Any, exact: bool = True) -> str:
    """A stored value as text; if ``exact``, so that no decimal mark can misread it."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    if type(cell) is float and exact:
        return text + "0" if _THOUSANDS.match(text := repr(cell)) else text
    if type(cell) is datetime.timedelta:
        return spell_duration(cell)
    text = json.dumps(cell) if type(cell) in (bool, list, dict) else str(cell)
    return "" if cell is None else text


def tidy(text: pl.Series, escaped: bool = False) -> pl.Series:
    """Cells without the spaces around them, and with one spelling for accents and spaces.

    If they are ``escaped``, as in CSV, they also lose the apostrophe that stands before a formula.
    """
    # No pattern is as quick. Bytes past ASCII are negative; " " and "'" sort before "(".
    printable = np.frombuffer(text.str.join("").item().encode(), np.int8).min(initial=32) >= 32
    if printable and not (text.str.ends_with(" ") | (text < "(")).any():
        return text
    text = text.str.strip_chars(SPACES).str.replace_all("[\u00a0\u2009\u202f]", " ")
    text = text.str.normalize("NFC")
    return unescape(text) if escaped else text


def hide(column: pl.Series, missing: frozenset[str]) -> pl.Series:
    """Blank the cells that the user calls missing; -999 also stands for -999.0."""
    column = column.alias("cells")  # Polars would take a name such as "*" for a pattern.
    if isinstance(column.dtype, pl.Struct):
        column = spell(column)
    if column.dtype.is_float() and math.isnan(column.sum()):
        column = column.fill_nan(None)
    if not missing or column.dtype.is_nested() or column.dtype == pl.Object:
        return column
    listed, text = pl.Series(sorted(missing)), tidy(spell(column), escaped=True)
    hidden = text.is_in(listed.implode())
    if (numbers := listed.cast(pl.Float64, strict=False).drop_nulls()).len():
        values = text.str.replace(r",0+$", "").cast(pl.Float64, strict=False)
        hidden |= values.is_in(numbers.implode()) & ~text.str.contains("^0[0-9]")
    return pl.select(pl.when(~hidden.fill_null(False)).then(column).alias(column.name)).to_series()


def _word(cell: str) -> str:
    """What the spellings of a level share. Case matters in codes and formulas, such as SMILES."""
    if " " not in cell and re.search(r"[\d=#(\[]", cell):
        return cell
    word = unicodedata.normalize("NFKC", cell).casefold().replace("’", "'")
    return word.removesuffix(".") or cell


def spelling_groups(counts: Counter[str], kept: Collection[str]) -> list[list[str]]:
    """The levels that differ only in case or a final period, the commonest first in each group."""
    groups: dict[str, list[str]] = {}
    for cell, _ in counts.most_common():
        if cell not in kept:
            groups.setdefault(_word(cell), []).append(cell)
    return [group for group in groups.values() if len(group) > 1]


def are_slips(groups: list[list[str]], counts: Counter[str]) -> bool:
    """Whether the spellings are slips. Short ones in real numbers, like AA and Aa, may be meant."""
    return any(len(group[0]) > 2 or counts[group[1]] * 5 <= counts[group[0]] for group in groups)


def to_levels(cells: Iterable[str], levels: Collection[str]) -> dict[str, str]:
    """The known level for each cell that is another spelling of exactly one."""

    def key(cell: str) -> str:
        return _word(re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell))

    known, keys = set(levels), Counter(map(key, levels))
    level_of = {key(level): level for level in levels if keys[key(level)] == 1}
    return {
        cell: level_of[key(cell)] for cell in cells if cell not in known and key(cell) in level_of
    }
