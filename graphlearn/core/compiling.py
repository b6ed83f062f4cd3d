"""Compiled loops. This imports numba, so it stands apart from the layer's other exports."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. Full fastmath would also
# assume that NaN never occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def compiled(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible.

    The cache follows only the loop's own file, so its constants and the loops that it calls must
    be in that file too.
    """
    try:
        return cast(Loop, numba.njit(cache=True, **_OPTIONS)(loop))
    except RuntimeError:  # No folder is writable.
        return cast(Loop, numba.njit(**_OPTIONS)(loop))
