"""Threads: serial loops on a pool, with results that do not depend on the pool's size.

Work is cut into blocks by the data alone and BLAS is held to one thread, so every sum is taken
in the same order at any ``n_jobs``.
"""

import functools
import numbers
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, TypeVar, cast

from graphlearn.core._progress import QUIET, as_worker, is_watched, pulse, task

T = TypeVar("T")
R = TypeVar("R")
Method = TypeVar("Method", bound=Callable[..., Any])

# A pool's threads start from the default, so nested work runs serially.
_workers: ContextVar[int] = ContextVar("workers", default=1)


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _libraries(*, per_thread: bool) -> list[Any]:
    """The BLAS libraries whose limit holds for one thread, or those where it holds for all."""
    return [
        library
        for library in _blas().lib_controllers
        if per_thread
        == (
            library.internal_api == "mkl"
            or (library.internal_api == "openblas" and library.threading_layer == "openmp")
        )
    ]


def _set_limits(limits: dict[Any, int]) -> None:
    if limits:
        for library, count in limits.items():
            library.set_num_threads(count)
        # threadpoolctl obeys only the thread that set a limit, until that leaves such a block.
        with _blas().limit():
            pass


def _make_serial(libraries: list[Any]) -> dict[Any, int]:
    """Hold libraries to one thread, and return the limits that this replaces."""
    before = {library: n for library in libraries if (n := library.num_threads or 1) > 1}
    _set_limits(dict.fromkeys(before, 1))
    return before


class _SharedLimit:
    """Holds the process-wide limits at one thread from the first caller in to the last one out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers: list[int] = []
        self._before: dict[Any, int] = {}
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    def __enter__(self) -> None:
        libraries = _libraries(per_thread=False)
        with self._lock:
            if not self._callers:
                self._before = _make_serial(libraries)
            self._callers.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers.remove(threading.get_ident())
            self._restore_if_idle()

    def _restore_if_idle(self) -> None:
        if not self._callers:
            _set_limits(self._before)
            self._before = {}

    def _forget_other_threads(self) -> None:
        self._lock.release()
        self._callers = [caller for caller in self._callers if caller == threading.get_ident()]
        self._restore_if_idle()


_shared_limit = _SharedLimit()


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
    count = _count(n_jobs)
    own = _make_serial(_libraries(per_thread=True))
    token = _workers.set(count)
    try:
        with _shared_limit:
            yield
    except SystemError as error:
        # numba wraps a Ctrl-C that arrives in a loop, and a search would take it for a failed fit.
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt | SystemExit):
            raise cause from None
        raise
    finally:
        _set_limits(own)
        _workers.reset(token)


def threaded(method: Method) -> Method:
    """Run an estimator's method under its ``n_jobs``, as a task."""
    name = "Fitting the model" if method.__name__.endswith("fit") else "Answering"

    @functools.wraps(method)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        with threads(self.n_jobs), task(name):
            return method(self, *args, **kwargs)

    return cast(Method, run)


def _starter(abandoned: threading.Event) -> Callable[[], None]:
    """What a thread calls first, to work for this one."""
    join, libraries = as_worker(abandoned), _libraries(per_thread=True)

    def start() -> None:
        join()
        _make_serial(libraries)

    return start


def _result(future: Future[R]) -> R:
    pulse()
    while is_watched() and not future.done():
        wait([future], QUIET)
        pulse()
    return future.result()


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield ``function(item)`` in order, with only a few items in flight at a time."""
    workers = _workers.get()
    if workers == 1 or (isinstance(items, Sized) and len(items) < 2):
        for item in items:
            pulse()
            yield function(item)
        return
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=_starter(abandoned := threading.Event()))
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def waited(step: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """Take a long step that cannot pulse, such as a library's, while the task goes on reporting.

    Under a hook it runs on another thread, so it should release the GIL or be written in Python.
    """
    if not is_watched():
        return step(*args, **kwargs)
    start, future = _starter(abandoned := threading.Event()), Future[R]()

    def run() -> None:
        try:
            start()
            future.set_result(step(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    # A pool's thread would hold up Ctrl-C until the step, which may be a download, had ended.
    threading.Thread(target=run, daemon=True).start()
    try:
        return _result(future)
    finally:
        abandoned.set()


def imported(module: str) -> Any:
    """A module, whose first import may take seconds and is therefore a task."""
    if module in sys.modules:
        return import_module(module)
    with task("Loading libraries"):
        return waited(import_module, module)


class _Blocks(list[slice]):
    """Each block is a step of some work, so a loop over them pulses."""

    def __iter__(self) -> Iterator[slice]:
        for block in super().__iter__():
            pulse()
            yield block


def blocks(n: int, size: int) -> list[slice]:
    """Cut ``n`` rows into slices of ``size``. No rows give one empty slice, which keeps shapes."""
    size = max(1, size)
    return _Blocks(slice(start, min(start + size, n)) for start in range(0, max(n, 1), size))
