"""Numbers and dates, spelled in the style of the cells around them."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import polars as pl

from graphlearn.io.tables.cells._readings import Reading

T = TypeVar("T")

# Enough distinct cells to meet a negative number, one in the thousands and a day under 10.
_EXAMPLES = 1000
_NUMBER = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?)([eE][+-]?\d+)?(.*)")
_DATE_PART = re.compile(r"\d+|[^\W\d]+|\W+")
_ZONE = re.compile(r":\d\d(?:\.\d+)? ?([+-])(\d\d):?(\d\d)?$")
_FIELDS = {"day": "d", "month": "mbB", "year": "Yy", "weekday": "aA"}  # By the codes of strftime.
_FIELDS |= {"hour": "HI", "minute": "M", "second": "S", "half": "p"}
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def _commonest(things: Iterable[T], default: T) -> T:
    return next((thing for thing, _ in Counter(things).most_common(1)), default)


def _numbers(fills: list[float], examples: dict[str, float], mark: str) -> list[str]:
    found = [(m, value) for cell, value in examples.items() if (m := _NUMBER.fullmatch(cell))]
    around = _commonest(((m[1], m[4]) for m, value in found if value >= 0), ("", ""))
    signed = ("-" + around[0].lstrip("+"), around[1])
    if negative := [(m[1], m[4]) for m, value in found if value < 0]:
        signed = _commonest(negative, signed)
        if len(negative) == len(found):
            around = (signed[0].strip("-−–("), signed[1].strip("-)"))
    decimals = {len(m[2].partition(mark)[2]) for m, _ in found}
    least = min(decimals, default=0)
    group = _commonest(re.findall(rf"[^\d{mark}]", "".join(m[2] for m, _ in found)), "")
    exponent = _commonest(((m[3] or "")[:1] for m, _ in found), "")

    def spelled(value: float) -> str:
        if exponent:
            digits = f"{abs(value):.{max(decimals)}{exponent}}".replace(".", mark)
        else:
            plain = (
                str(abs(value)) if type(value) is int else np.format_float_positional(abs(value))
            )
            whole, _, fraction = plain.partition(".")
            fraction = fraction.ljust(least, "0")
            digits = f"{int(whole):,}".replace(",", group) + mark * bool(fraction) + fraction
        return digits.join(signed if value < 0 else around)

    return list(map(spelled, fills))


def _parts(time: datetime.datetime) -> list[tuple[str, str]]:
    """Each field of a time, in each way of spelling it."""
    parts = [(field, time.strftime(f"%{code}")) for field in _FIELDS for code in _FIELDS[field]]
    return [
        (field, spelled)
        for field, text in [*parts, ("ordinal", _ORDINALS.get(time.day, "th"))]
        for spelled in (
            (text, str(int(text))) if text.isdigit() else (text, text.upper(), text.lower())
        )
    ]


def _dates(fills: list[datetime.datetime], examples: dict[str, datetime.datetime]) -> list[str]:
    """Each part of the commonest shape of cell is the field that it always shows, or a constant."""
    shapes = {cell: re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "0", cell)) for cell in examples}
    shape = _commonest(shapes.values(), "")
    cells = [cell for cell in examples if shapes[cell] == shape]
    offset = datetime.timedelta()
    if zone := _ZONE.search(cells[0]):
        offset = datetime.timedelta(
            minutes=int(zone[1] + "1") * (60 * int(zone[2]) + int(zone[3] or 0))
        )
        cells = [cell for cell in cells if cell.endswith(cells[0][zone.start(1) :])]
    times, used = [_parts(examples[cell] + offset) for cell in cells], set()
    plan: list[int | str] = []
    for parts in zip(*map(_DATE_PART.findall, cells), strict=True):
        shown = Counter(
            at
            for time, part in zip(times, parts, strict=True)
            for at, (field, spelled) in enumerate(time)
            if spelled == part and field not in used
        )
        best = max(sorted(shown), key=shown.__getitem__, default=0)
        plan.append(best if shown[best] > len(parts) / 2 else parts[0])
        used.add(times[0][best][0] if plan[-1] == best else "")
    new = (_parts(fill + offset) for fill in fills)
    return ["".join(p if isinstance(p, str) else time[p][1] for p in plan) for time in new]


def spell_like(
    fills: pl.Series, cells: pl.Series, values: pl.Series, reading: Reading
) -> pl.Series:
    """``fills`` as text in the style of ``cells``, which ``reading`` read as ``values``."""
    plain, dated = reading.spell(fills), fills.dtype in (pl.Date, pl.Datetime)
    if cells.dtype != pl.String or not (dated or fills.dtype.is_numeric()):
        return plain
    if fills.is_empty() or not values.count():
        return plain
    if dated:
        fills, values = fills.cast(pl.Datetime("us")), values.cast(pl.Datetime("us"))
    at = (cells.is_first_distinct() & values.is_not_null()).arg_true().head(_EXAMPLES)
    examples = dict(zip(cells.gather(at).str.strip_chars(), values.gather(at), strict=True))
    if not dated:
        return pl.Series(_numbers(fills.to_list(), examples, reading.mark))
    text = pl.Series(_dates(fills.to_list(), examples))
    # A style may lack the seconds or the time, but a year of two digits can name the wrong century.
    step = datetime.timedelta(minutes=1) if ":" in text[0] else datetime.timedelta(days=1)
    error = (reading.read(text).cast(pl.Datetime("us")) - fills).abs()
    return text.zip_with((error < step).fill_null(False), plain)
