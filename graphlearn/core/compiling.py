"""Compiled loops. This imports numba, so it stands apart from the layer's other exports."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from graphlearn.core._progress import is_watched, pulse, task, unstoppable

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. Full fastmath would also
# assume that NaN never occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class _Compiling(event.Listener):
    """Makes a task of compiling, which pulses at each of numba's passes.

    numba holds a lock while it compiles, so one listener serves all threads. It would swallow or
    reword an exception, so nothing stops the work from here.
    """

    def __init__(self) -> None:
        self._depth, self._task = 0, ExitStack()

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        with unstoppable():
            if self._depth == 1:
                self._task.enter_context(task("Compiling, for the first use only"))
            elif is_watched():
                pulse()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._task.close()


_listener = _Compiling()
event.register("numba:compile", _listener)
event.register("numba:run_pass", _listener)


def _compile(loop: Loop, **options: Any) -> Loop:
    try:
        return cast(Loop, numba.njit(cache=True, **_OPTIONS, **options)(loop))
    except RuntimeError:  # No folder is writable.
        return cast(Loop, numba.njit(**_OPTIONS, **options)(loop))


def compiled(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible.

    The cache follows only the loop's own file, so its constants and the loops that it calls must
    be in that file too. Each NumPy function that it calls is compiled as well, at up to half a
    second for each type, so prefer `in_place`.
    """
    return _compile(loop)


def in_place(loop: Loop) -> Loop:
    """As `compiled`, for a loop that makes and returns no array, but writes to those it is given.

    It needs no reference counts, and so both compiles and runs sooner.
    """
    return _compile(loop, _nrt=False)
