"""Compiled loops. Importing this module imports numba, so the layer does not export it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. Full fastmath would also
# assume that NaN never occurs.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def compiled(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible."""
    try:
        return cast(Loop, numba.njit(cache=True, **_OPTIONS)(loop))
    except RuntimeError:  # No folder is writable.
        return cast(Loop, numba.njit(**_OPTIONS)(loop))
