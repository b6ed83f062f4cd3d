"""The precision to which some numbers were recorded."""

import numpy as np

from graphlearn.core import Array

# Beyond so many significant digits, numbers count as unrounded. Single precision holds seven.
_DIGITS = 6


def rounding_of(values: Array) -> tuple[int, int] | None:
    """The decimals that all the values have, and their common step in units of the last one.

    Prices in steps of 0.25 give ``(2, 25)``.
    """
    distinct = np.unique(values)
    largest = np.abs(distinct).max()
    for decimals in range(_DIGITS + 1):
        units = distinct * 10.0**decimals
        if largest * 10.0**decimals > (10.0**_DIGITS if decimals else 2.0**53):
            break
        if (np.abs(units - np.round(units)) <= 1e-7 * np.abs(units) * bool(decimals)).all():
            return decimals, int(np.gcd.reduce(np.round(units).astype(np.int64))) or 1
    return None


def step_of(rounding: tuple[int, int] | None) -> float:
    """The step of a `rounding_of`, and 0 for numbers that are not rounded."""
    return 0.0 if rounding is None else rounding[1] / 10.0 ** rounding[0]
