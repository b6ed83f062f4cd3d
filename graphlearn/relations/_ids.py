"""Ids: columns that name their rows, or their rows' subjects, and measure nothing.

An id is named like one, or is a run of codes or row numbers. Texts, sequences, times and years are
never ids.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np

from graphlearn.core import Array
from graphlearn.kernels.protocol import are_images
from graphlearn.records import Column, Table, is_time

# Tests on strings read at most this many distinct ones.
LOOK = 2000
# Leading zeros, or more digits than a float holds.
CODE = re.compile(r"0\d.*|\d{16,}")
# The year 2100 in epoch nanoseconds. Hashes of 64 bits reach further.
_LAST_NANOSECOND = 4.1e18
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ID_WORDS = {"id", "uuid", "guid", "mrn", "ssn", "identifier", "rowid", "userid", "usubjid"}
_SUBJECT = "(subject|subj|patient|participant|respondent|person|user|customer|animal)"
_SUBJECT_NAME = re.compile(rf"{_SUBJECT} ?(id|no|nr|num|number|code|key)?|unnamed 0")
_ROW_NAME = re.compile("(row|record|case|obs)? ?(index|idx|no|nr|num|number)?|column 1")
_TIME_WORD = re.compile(
    "(year|yr|quarter|month|week|day|date|time|timestamp|hour|minute|second|age|step|period|t)s?"
)
# A run is of years if it starts after the first of these, and ends between the others.
_YEARS = (1500, 1900, 2100)
# Strings that spell a fraction, a date or a time of day.
_QUANTITY = re.compile(r"\W*\d*[.,]\d+\D*|\d{1,4}[-/.]\d\d?([-/.]\d{1,4})?([ T].*)?|\d\d?:\d\d.*")
# The fewest values that can be recognised as consecutive.
_FEWEST = 20
# Distinct numbers count as a sequence only if as many uniform draws from their range would be
# expected to show this many equal pairs (the birthday problem).
_EXPECTED_REPEATS = 7
# A column that is named as an id names its rows if this share of its values are distinct.
_DISTINCT = 0.9
# The other columns that a table needs for an unnamed sequence to be an id; see `find_ids`.
_BESIDE_A_RUN = 3


def words_in(name: Hashable) -> list[str]:
    """The words of a header in lower case, however they are joined."""
    return [word.casefold() for word in _WORD.findall(str(name))]


def is_named_as_id(column: Column) -> bool:
    """Whether a column has an id's name, and holds whole numbers or codes."""
    words = words_in(column.name)
    if _ID_WORDS.isdisjoint(words[:1] + words[-1:]) and not _SUBJECT_NAME.fullmatch(
        " ".join(words)
    ):
        return False
    if column.dtype in ("int", "float"):
        return not (column.objects() % 1).any()
    if column.codes is None or column.dtype == "bool" or are_times(column):
        return False
    cells = column.distinct()[0][:LOOK]
    return all(isinstance(cell, Hashable) and str(cell).count(" ") < 3 for cell in cells)


def is_named_as_subject(name: Hashable) -> bool:
    """Whether a header speaks of people or animals, or is the table's own id."""
    words = words_in(name)
    return words == ["id"] or any(
        re.fullmatch(f"{_SUBJECT}(id)?|usubjid|mrn|ssn", w) for w in words
    )


def find_ids(
    table: Table, names: Sequence[Hashable], declared: Collection[Hashable] = ()
) -> list[Hashable]:
    """The ids among some columns, but for those that the user ``declared``.

    A run of numbers without an id's name may be the very thing that a small table is about, such
    as a dose, so it counts only beside three other columns. Some column is always left.
    """
    declared, first = set(declared), table.take(slice(LOOK))
    ids = [n for n in names if n not in declared and _may_be_id(first[n]) and names_rows(table[n])]
    # A table estimator's target is no column here, whereas a network's is.
    others = len(names) - len(ids) + (table.y is not None)
    if others >= _BESIDE_A_RUN:
        return ids
    ids = [
        name
        for name in ids
        if not _amounts(table[name]).is_numbers
        or is_named_as_id(table[name])
        or (isinstance(name, str) and _ROW_NAME.fullmatch(" ".join(words_in(name))))
    ]
    return ids if len(ids) < len(names) else []


def _may_be_id(first: Column) -> bool:
    """A quick test on a column's first rows, which rules most measurements out."""
    if not first.is_numbers:
        return not first.is_vectors
    values = first.objects()
    return not (values % 1).any() and len(np.unique(values)) >= _DISTINCT * len(values)


def names_rows(column: Column) -> bool:
    """Whether a column is an id that hardly repeats, so that no model can learn from it."""
    if is_named_as_id(column):
        held = np.count_nonzero(column.observed)
        return bool(held > 2 and len(column.distinct()[0]) >= _DISTINCT * held)
    if (column := _amounts(column)).dtype in ("int", "float"):
        return not column.unit and _is_run(column)
    return _is_coded(column)


def _amounts(column: Column) -> Column:
    """Text as the numbers that it spells, unless leading zeros or its length mark it as codes."""
    if column.dtype != "text" or any(map(CODE.fullmatch, column.values[:LOOK])):
        return column
    return column.quantified()


def _is_run(column: Column) -> bool:
    """Whether whole numbers count up, if need be with some left out, as after a split."""
    values = np.sort(column.objects())
    if len(values) < _FEWEST or any(map(_TIME_WORD.fullmatch, words_in(column.name))):
        return False
    return bool(
        np.diff(values).min() == 1
        and not (values % 1).any()
        and len(values) ** 2 / (2 * np.ptp(values)) >= _EXPECTED_REPEATS
        and not (values[0] >= _YEARS[0] and _YEARS[1] <= values[-1] <= _YEARS[2])
    )


def _is_coded(column: Column) -> bool:
    if column.dtype not in ("text", "category", "long") or len(column.values) < _FEWEST:
        return False
    cells = column.distinct()[0]
    if len(cells) < max(int(column.observed.sum()), _FEWEST) or are_times(column):
        return False
    if not all(isinstance(cell, str) for cell in cells):
        return True
    if are_images(cells):
        return False
    return are_codes(cells) and not all(map(_QUANTITY.fullmatch, cells[:_FEWEST]))


def are_codes(strings: Array) -> bool:
    """Whether strings are serial numbers or hashes, whose letters say nothing."""
    strings = strings[:LOOK]
    if any(text.count(" ") > 1 for text in strings):
        return False
    shapes = Counter(re.sub(r"\d+", "0", text) for text in strings)
    if sum(count for shape, count in shapes.most_common(3) if "0" in shape) > 0.95 * len(strings):
        return len(strings) > 10 * min(len(shapes), 3)
    tokens = len(set(map(len, strings))) == 1 and all(re.fullmatch(r"[\w-]+", s) for s in strings)
    return tokens and sum(bool(re.search(r"\d", text)) for text in strings) > 0.7 * len(strings)


def are_times(column: Column) -> bool:
    """Whether coded cells are periods, times of day or epoch nanoseconds, and not ids."""
    if column.dtype == "category":
        return False
    if (times := column.quantified()) is column or column.dtype != "long":
        return times is not column and is_time(times.dtype)
    integers, floats = column.distinct()[0], times.distinct()[0]
    if np.abs(floats).max() > _LAST_NANOSECOND:
        return False
    if all(integer % 1_000_000 == 0 for integer in integers):
        return True
    # Ids that repeat are worth telling apart, and a float would merge those that count up.
    return len(floats) > 0.9 * len(integers) and 2 * len(integers) > column.observed.sum()
