"""What a fitted network works out on first use."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """Values made once, even under threads. They can be made again, so a copy starts empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        # A lock for each process: a forked child would wait for ever on one that a thread held.
        self._locks: dict[int, threading.RLock] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._values:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                if key not in self._values:
                    self._values[key] = make()
        value: T = self._values[key]
        return value

    def __reduce__(self) -> tuple[type["Cache"], tuple[()]]:
        return Cache, ()
