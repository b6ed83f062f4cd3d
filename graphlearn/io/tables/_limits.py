"""The limits on a file, set above what people bring and checked before memory is spent."""

import re
from itertools import accumulate

MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 10_000_000
MAX_ROW_BYTES = 50_000_000
MAX_NESTING = 32
# Real tables shrink some 5 to 50 times; a small file may shrink as it likes.
MAX_PACKING_RATIO = 200
FREE_UNPACKED_BYTES = 200_000_000
# For the formats that cannot be read in batches.
MAX_WHOLE_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 50_000_000

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise ValueError(
            f"there are {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Each record should be one row."
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_UNPACKED_BYTES, MAX_PACKING_RATIO * packed):
        raise ValueError(
            f"it unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit. "
            "If you trust it, save it as an uncompressed CSV file."
        )


def check_whole(size: int) -> None:
    if size > MAX_WHOLE_BYTES:
        raise ValueError(
            f"it holds more than {MAX_WHOLE_BYTES // 10**9} GB, the limit for a format that is "
            "read whole. Save it as Parquet or CSV."
        )


def check_sheet(name: str, rows: int, columns: int, filled: int) -> None:
    if rows * columns > min(MAX_SHEET_CELLS, max(MAX_SHEET_CELLS // 10, 100 * filled)):
        raise ValueError(
            f"sheet {name!r} spans {rows:,} rows by {columns:,} columns, which is past the limit "
            f"of {MAX_SHEET_CELLS:,} cells (a tenth of that if nearly all are empty). Delete any "
            "stray cells far from the table, or save it as CSV."
        )


def long_cell(place: str) -> ValueError:
    return ValueError(f"{place} has a cell longer than the limit of {MAX_CELL_BYTES // 10**6} MB.")


def check_nesting(text: str, place: str) -> None:
    """Of JSON, before it is parsed."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        depths = accumulate(_STEP.get(token[0], 0) for token in _TOKEN.finditer(text))
        if any(depth > MAX_NESTING for depth in depths):
            raise ValueError(f"{place} nests deeper than the limit of {MAX_NESTING}.")
