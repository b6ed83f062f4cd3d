"""The unit of a column of numbers, and whether it is the one that a model learned."""

import re
import unicodedata
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from graphlearn.core import Array

# The key of a `FileUnits` in a frame's ``attrs``.
UNITS = "units"
# A workbook shows 20% for the 0.2 that it stores, while the text 20% is 20 in the unit "%".
FRACTION = "fraction"
_SPELLINGS = {"percent": "%", "pct": "%", "eur": "€", "usd": "$", "gbp": "£", "lbs": "lb"}
_SCALES = {"%": "percent (20% is 20)", FRACTION: "fractions (20% is 0.2)"}
_EXAMPLES = {"%": "as text such as 20%", FRACTION: "as numbers such as 0.2"}


def _standard(unit: str) -> str:
    """One spelling for each unit. Case tells only milli from mega, as in mW and MW."""
    unit = unicodedata.normalize("NFKC", unit).replace(" ", "")
    plain = unit[0] + unit[1:].lower() if unit[0] in "mM" and len(unit) > 1 else unit.lower()
    # A word may be in the plural, as in days; a symbol such as ms or m/s is not.
    plain = plain.removesuffix("s") if len(plain) > 3 and plain.isalpha() else plain
    return _SPELLINGS.get(plain, plain)


def same_unit(unit: str, other: str) -> bool:
    return _standard(unit) == _standard(other)


def names_unit(column: Hashable, unit: str) -> bool:
    """Whether a column's name ends in the unit, as ``weight_kg`` and ``Sugar (mg/dl)`` do."""
    last = re.search(r"[_ (\[]([^_ ()\[\]]+)[)\]]?$", str(column))
    return last is not None and same_unit(last[1], unit)


def check_unit(column: Hashable, unit: str, learned: str) -> None:
    """Refuse a column whose numbers are on another scale than those that a model learned."""
    if unit and learned and (own := _standard(unit)) != (wanted := _standard(learned)):
        raise ValueError(
            f"column {column!r} is in {_SCALES.get(own, repr(unit))}, but the model learned it in "
            f"{_SCALES.get(wanted, repr(learned))}. Convert its cells, and write them "
            f"{_EXAMPLES.get(wanted, f'in {learned}')}."
        )


class FileUnits(dict[Hashable, str]):
    """The unit of some columns of a file, with the ``numbers`` that each held.

    It travels with a frame. A column that holds any other number has been converted, or computed
    anew, and so has no known unit.
    """

    def __init__(self, units: Mapping[Any, str], numbers: Mapping[Any, Array]) -> None:
        super().__init__(units)
        self.numbers = numbers

    def __deepcopy__(self, memo: Any) -> "FileUnits":
        """Itself, since pandas copies a frame's ``attrs`` at every step."""
        return self

    def of(self, name: Hashable, values: Array) -> str:
        unchanged = name in self and np.isin(values, self.numbers[name]).all()
        return self[name] if unchanged else ""
