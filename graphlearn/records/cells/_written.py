"""Numbers, dates and booleans that are written as text, read and written back.

A column keeps such cells as they are, since they may be codes. They are read only for a class that
takes them so.
"""

import datetime
import decimal
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from graphlearn.core import Array
from graphlearn.records.cells._objects import object_array
from graphlearn.records.cells._units import same_unit

_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "?", "-", "."}
_NUMBER = re.compile(
    r"(?P<sign>[-+−]?)(?P<currency>[$€£¥₹] ?)?"
    r"(?P<digits>-?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)"
    r"(?P<unit> ?(?:[%$€£¥₹]|°[CF]?|[^\W\d_](?:[^\W\d_]|[/%]){0,11}))?",
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# Enough to keep an exact sum, and few enough to hide the rounding of floats.
_DIGITS = 12


class Quantity(NamedTuple):
    """What one cell says. Its ``dtype`` is int, float, date or datetime, or empty for a gap."""

    value: float
    dtype: str
    unit: str = ""


def is_written_gap(cell: Any) -> bool:
    """Whether a cell is text that stands for no value among numbers, dates or booleans."""
    return isinstance(cell, str) and cell.strip().lower() in _GAPS


def truth_of(cell: Any) -> bool | None:
    """The boolean that a cell is or spells."""
    if isinstance(cell, str):
        return {"true": True, "false": False}.get(cell.strip().lower())
    return cell if isinstance(cell, bool) else None


def quantity_of(cell: Any) -> Quantity | None:
    """The number, the ISO date (in days) or the gap that a cell is or spells."""
    if not isinstance(cell, str):
        if not isinstance(cell, numbers.Real | decimal.Decimal):
            return None
        value, whole, unit = float(cell), isinstance(cell, numbers.Integral), ""
    elif found := _NUMBER.fullmatch(cell := cell.strip()):
        sign, currency, digits, unit = found.groups("")
        value = float(digits := digits.replace(",", "")) * (-1 if sign in ("-", "−") else 1)
        whole, unit = digits.lstrip("-").isdigit(), (currency.strip() + unit).strip()
    elif found := _DATE.fullmatch(cell):
        return _moment(cell, "datetime" if found[1] else "date")
    else:
        return Quantity(math.nan, "empty") if is_written_gap(cell) else None
    return Quantity(value, "int" if whole else "float", unit) if math.isfinite(value) else None


def _moment(text: str, dtype: str) -> Quantity | None:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH
    return Quantity(since / datetime.timedelta(days=1), dtype)


def quantities_of(cells: Iterable[Any]) -> tuple[str, Array, str] | None:
    """The type, the values and the unit of cells that are all dates, or all numbers in one unit."""
    found = []
    for quantity in map(quantity_of, cells):
        if quantity is None:
            return None
        found.append(quantity)
    dtypes = {quantity.dtype for quantity in found} - {"empty"}
    unit, *others = sorted({quantity.unit for quantity in found} - {""}) or [""]
    if (dtypes & {"int", "float"} and dtypes - {"int", "float"}) or not all(
        same_unit(unit, other) for other in others
    ):
        return None
    dtype = next((wide for wide in ("float", "int", "datetime", "date") if wide in dtypes), "empty")
    return dtype, np.array([quantity.value for quantity in found]), unit


def written_like(values: Array, cells: Iterable[Any]) -> Array:
    """Numbers, dates or booleans as text, in the manner of some cells that spell such."""
    example = next((c.strip() for c in cells if isinstance(c, str) and not is_written_gap(c)), "")
    if values.dtype.kind == "b":
        case = str.lower if example.islower() else str.upper if example.isupper() else str
        return object_array(case(str(value)) for value in values.tolist())
    if values.dtype.kind == "M":
        between = " " if " " in example else "T"
        zone = "+00:00" if re.search(r":.*[-+Z]", example) else ""
        if np.datetime_data(values.dtype)[0] == "D":
            return object_array(map(str, values))
        moments = np.datetime_as_string(values, unit="ms" if "." in example else "s").tolist()
        return object_array(moment.replace("T", between) + zone for moment in moments)
    found = _NUMBER.fullmatch(example)
    _, currency, _, unit = found.groups("") if found else [""] * 4
    style = "d" if values.dtype.kind in "iu" else f".{_DIGITS}g"
    return object_array(
        f"{'-' * (value < 0)}{currency}{abs(value):{style}}{unit}" for value in values.tolist()
    )
