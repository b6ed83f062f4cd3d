"""Compiled loops. This imports numba, so it stands apart from the layer's other exports."""

import hashlib
import inspect
import numbers
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted

Loop = TypeVar("Loop", bound=Callable[..., Any])

# Sums may be reordered, which lets loops use vector instructions. Full fastmath would also
# assume that NaN never occurs.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def compiled(loop: Loop) -> Loop:
    """Compile a serial loop that releases the GIL, cached on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(loop)
    with suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = _SourceKeyedCache(loop)
    return cast(Loop, dispatcher)


class _SourceKeyedCache(FunctionCache):
    """numba's own cache follows only the loop's file, not what the loop takes from other files."""

    def _index_key(self, *args: Any) -> Any:
        digest = hashlib.sha256(_source(compiled))
        for part in _compiled_in(self._py_func, set()):
            digest.update(part)
        return super()._index_key(*args), digest.hexdigest()


def _source(function: Any) -> bytes:
    return Path(inspect.getfile(function)).read_bytes()


def _compiled_in(loop: Any, seen: set[Any]) -> Iterator[bytes]:
    """The source of a loop and of all that it calls, and the constants that they read."""
    yield _source(loop)
    yield repr(loop.__defaults__).encode()
    names = sorted(_names(loop.__code__))
    scopes = [loop.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if isinstance(value, ModuleType) and all(vars(value) is not s for s in scopes):
                scopes.append(vars(value))
            elif is_jitted(value) and value not in seen:
                seen.add(value)
                yield from _compiled_in(value.py_func, seen)
            elif isinstance(value, numbers.Number | str | tuple | np.generic | np.ndarray):
                yield pickle.dumps(value)


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
