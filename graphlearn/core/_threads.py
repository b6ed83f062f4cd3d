"""Threads: serial loops on a pool, with results that do not depend on the pool's size.

Work is cut into blocks by the data alone and BLAS is held to one thread, so every sum is taken
in the same order at any ``n_jobs``.
"""

import functools
import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

T = TypeVar("T")
R = TypeVar("R")
Method = TypeVar("Method", bound=Callable[..., Any])

# A pool's threads start from the default, so nested work runs serially.
_workers: ContextVar[int] = ContextVar("workers", default=1)


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside; the limit is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limit: Any = None

    @functools.cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()


def _count(n_jobs: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    if n_jobs is None:
        # joblib and Dask set this in their workers, to share the cores out.
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(cores, int(allowed))) if allowed.isdecimal() else cores
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use ``n_jobs`` threads inside the block; ``None`` means every core."""
    token = _workers.set(_count(n_jobs))
    try:
        with _serial_blas:
            yield
    finally:
        _workers.reset(token)


def threaded(method: Method) -> Method:
    """Run an estimator's method under its ``n_jobs``."""

    @functools.wraps(method)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        with threads(self.n_jobs):
            return method(self, *args, **kwargs)

    return cast(Method, run)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few items in flight at a time."""
    workers = _workers.get()
    if workers == 1 or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(n: int, size: int) -> list[slice]:
    """Cut ``n`` rows into slices of ``size``. No rows give one empty slice, which keeps shapes."""
    size = max(1, size)
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]
