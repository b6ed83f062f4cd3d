"""Values that a fitted network computes on first use."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """Makes each value once, even under threads. A copy starts empty."""

    def __init__(self) -> None:
        # A lock for each value, so that classes are fitted side by side, and for each process: a
        # forked child would wait for ever on one that a thread held.
        self._locks: dict[tuple[int, int, str], threading.RLock] = {}

    def fill(self, holder: Any, field: str, make: Callable[[], T]) -> T:
        """A field of ``holder``, made now if it is None. It is saved and copied with its holder."""
        if getattr(holder, field, None) is None:
            with self._locks.setdefault((os.getpid(), id(holder), field), threading.RLock()):
                if getattr(holder, field, None) is None:
                    setattr(holder, field, make())
        value: T = getattr(holder, field)
        return value

    def get(self, name: str, make: Callable[[], T]) -> T:
        """A value that is too large to save, and can be made again."""
        return self.fill(self, name, make)

    def __reduce__(self) -> tuple[type["Cache"], tuple[()]]:
        return Cache, ()
