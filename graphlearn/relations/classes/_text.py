"""Whether a column of text means numbers, dates or booleans, in training and ever after.

Text that spells numbers is read as numbers, unless it looks like codes. Where a few cells spoil
such a column, or it could be either, it is refused.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from graphlearn.core import Array, Remedy, listing
from graphlearn.records import (
    Column,
    Table,
    check_unit,
    is_date,
    is_written_gap,
    names_unit,
    object_array,
    quantity_of,
    same_unit,
    truth_of,
)
from graphlearn.relations._graph import way_to_declare
from graphlearn.relations._ids import CODE, LOOK, is_named_as_id, words_in

# Up to this many different values lose little as levels.
_FEW = 10
# A column in which this share of the different cells are numbers is meant as numbers.
_MOSTLY = 0.85
# Levels repeat if each has this many rows on average, and at most this share of a sample differ.
_REPEATS, _DISTINCT = 3, 0.9
# Levels are taken as ordered if another column follows them by this many standard errors.
_ALIKE = 3.5
# The most columns that are tested for that, which keeps a wide table quick.
_COMPARED = 50
_PLAIN = re.compile(r"0|-?[1-9]\d{0,14}")
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "sku", "item", "movie", "product", "phone"}
# Numbers and dates whose meaning depends on the country.
_LOCAL = re.compile(r"-?(\d{1,3}(\.\d{3})+|\d+),\d+( ?[^\d,]{1,12})?")
_LOCAL_DATE = re.compile(r"(\d\d?([/.-])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d|\d{4}/\d\d?/\d\d?)( .*)?")


def as_meant(column: Column, table: Table) -> Column:
    """Parse an undeclared column of text as numbers, dates or booleans, if it spells such."""
    if column.dtype not in ("text", "object"):
        return column
    cells = [cell for cell in column.distinct()[0][:LOOK] if not is_written_gap(cell)]
    if not cells or not any(isinstance(cell, str) for cell in column.values):
        return column
    if all(truth_of(cell) is not None for cell in cells):
        return _as_booleans(column)
    found = [quantity for quantity in map(quantity_of, cells) if quantity]
    _check_not_local(column, cells, len(found))
    if len(found) < _MOSTLY * len(cells) or (len(found) < len(cells) and len(found) <= _FEW):
        return column
    dtypes = Counter(quantity.dtype for quantity in found)
    if is_date(dtype := dtypes.most_common(1)[0][0]):
        return _read(column, dtype, "", "holds dates") if len(found) > _FEW else column
    units = Counter(quantity.unit for quantity in found)
    whole, unit = "float" not in dtypes, units.most_common(1)[0][0]
    if len(cells) == 2 or _are_codes(column, cells, whole and not unit):
        return column
    others = [other for other in units if other and not (unit and same_unit(other, unit))]
    # Grades such as 2b, seats such as 12A, ordinals and addresses are not in several units.
    if others and whole and (len(found) <= 2 * _FEW or not _are_units([unit, *others])):
        return column
    numbers = _read(column, dtype, unit, "holds numbers")
    return column if whole and not unit and _are_meant_as_levels(numbers, table) else numbers


def as_read(table: Table) -> Table:
    """Records with the values and the gaps that a model without a graph finds in their text.

    A column that it would refuse stays text.
    """

    def load(name: Any) -> Column:
        column = table[name]
        with suppress(ValueError):
            column = as_meant(column, table)
        return without_blanks(column)

    return replace(table, load=load)


def as_learned(column: Column, dtype: str, unit: str) -> Column:
    """Parse any text in a column as the ``dtype`` and ``unit`` that it had in training."""
    check_unit(column.name, column.unit, unit)
    if column.codes is None or column.dtype in ("bool", "long"):
        return column
    if dtype not in ("bool", "int", "float") and not is_date(dtype):
        return column
    if not any(isinstance(cell, str) for cell in column.values):
        return column
    if dtype == "bool":
        return _as_booleans(column)
    held = "dates" if is_date(dtype) else "numbers"
    return _read(column, dtype, unit, f"held {held} in training", may_be_codes=False)


def as_digits(column: Column, levels: Array) -> Column:
    """Numbers as text, for a label whose levels all spell whole numbers in the plainest way."""
    if not all(isinstance(level, str) and _PLAIN.fullmatch(level) for level in levels):
        return column
    values, codes = column.distinct()
    digits = object_array(repr(value).removesuffix(".0") for value in values.tolist())
    return Column(column.name, "text", digits, codes, column.rows)


def is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def without_blanks(column: Column) -> Column:
    """Text with its empty cells made missing."""
    if column.dtype not in ("text", "object"):
        return column
    cells, codes = column.distinct()
    blank = list(map(is_blank, cells))
    return column.without(np.append(blank, False)[codes]) if any(blank) else column


def _if_codes(column: Column) -> str:
    return " If they are codes, " + way_to_declare(column.name, "label") + "."


def _read(column: Column, dtype: str, unit: str, held: str, may_be_codes: bool = True) -> Column:
    """The dates, or the numbers in ``unit``, that a column spells; any other cell is refused."""

    def fits(own_dtype: str, own_unit: str) -> bool:
        in_unit = not own_unit or (
            same_unit(own_unit, unit) if unit else names_unit(column.name, own_unit)
        )
        return own_dtype == "empty" or (is_date(own_dtype) == is_date(dtype) and in_unit)

    read = column.quantified()
    if read.codes is None and fits(read.dtype, read.unit):
        return read
    cells, codes = column.distinct()
    strays = [q is None or not fits(q.dtype, q.unit) for q in map(quantity_of, cells)]
    form = "as in 2024-01-31" if is_date(dtype) else f"in {unit}" if unit else "as plain numbers"
    faulty = np.append(strays, False)[codes]
    remedy = f"Convert such cells, and write them {form}, or " + column.way_to_hide(faulty) + "."
    raise column.complaint(
        faulty,
        f"{held}, in {unit!r}" if unit else held,
        remedy + _if_codes(column) if may_be_codes else remedy,
    )


def _as_booleans(column: Column) -> Column:
    cells, codes = column.distinct()
    truths = np.array([*({False: 0, True: 1, None: -1}[truth_of(cell)] for cell in cells), -1])
    strays = (truths < 0) & ~np.array([*map(is_written_gap, cells), True])
    if strays.any():
        remedy = "Write such cells as True or False, or " + column.way_to_hide(strays[codes]) + "."
        raise column.complaint(strays[codes], "holds booleans", remedy + _if_codes(column))
    return replace(column, dtype="bool", values=object_array([False, True]), codes=truths[codes])


def _check_not_local(column: Column, cells: list[Any], readable: int) -> None:
    """Refuse decimal commas, and dates such as 03/04/2024, which only a whole file can settle."""
    unread = (cell for cell in cells if isinstance(cell, str) and quantity_of(cell) is None)
    local = [cell for cell in unread if _LOCAL.fullmatch(cell) or _LOCAL_DATE.fullmatch(cell)]
    if len(local) > _FEW and len(local) + readable >= _MOSTLY * len(cells):
        raise ValueError(
            f"column {column.name!r} holds numbers or dates in a local style, such as "
            f"{listing(local[:2])}. "
            + Remedy("Convert it, or read the file with read_table.", "Write all in one style.")
            + _if_codes(column)
        )


def _are_units(units: list[str]) -> bool:
    return len(units) <= 3 and all(units) and max(map(len, units)) > 1


def _are_codes(column: Column, cells: list[Any], plain: bool) -> bool:
    if any(isinstance(cell, str) and CODE.fullmatch(cell) for cell in cells):
        return True
    named = is_named_as_id(column) or not _CODE_WORDS.isdisjoint(words_in(column.name)[-1:])
    return plain and named


def _are_meant_as_levels(numbers: Column, table: Table) -> bool:
    """Whether whole numbers in text are codes: they repeat, and other columns are numeric."""
    values, codes = numbers.distinct()
    held = np.count_nonzero(numbers.observed)
    # A sample's row numbers tell how many records it stands for.
    in_all = held * max(np.ptp(np.asarray(table.rows)) / len(table), 1)
    if len(values) > min(_DISTINCT * held, in_all / _REPEATS):
        return False
    if not any(table[name].dtype in ("int", "float", "vector") for name in table.names):
        return False
    if len(values) <= _FEW:
        return True
    others = [table[name] for name in table.names[:_COMPARED] if name != numbers.name]
    if any(map(_spells_measurements, others)):
        return False
    for other in others if table.y is None else [table.y, *others]:
        if _follows_order(other, codes):
            raise ValueError(
                f"column {numbers.name!r} holds whole numbers written as text, and their order "
                f"tells of {other.name!r}. If they are amounts, convert them or "
                + way_to_declare(numbers.name, "number")
                + "."
                + _if_codes(numbers)
            )
    return True


def _spells_measurements(column: Column) -> bool:
    if column.dtype != "text":
        return False
    first = column.take(slice(LOOK)).compact()
    read = first.quantified()
    return len(first.values) > _FEW and (read.dtype == "float" or bool(read.unit))


def _follows_order(other: Column, codes: Array) -> bool:
    """Whether another column's mean rises or falls with the levels, or is alike in neighbours."""
    if other.is_vectors or (other.codes is not None and len(other.values) > _FEW):
        return False
    both = other.observed & (codes >= 0)
    counts = np.bincount(codes[both])
    sums = np.bincount(codes[both], other.distinct()[1][both])
    if len(means := sums[counts > 0] / counts[counts > 0]) <= _FEW:
        return False
    means -= means.mean()
    line = np.linspace(-1, 1, len(means))
    trend = abs(means @ line) * np.linalg.norm(means) / np.linalg.norm(line)
    return bool(max(trend, means[1:] @ means[:-1]) * np.sqrt(len(means)) > _ALIKE * (means @ means))
