"""The one hook through which long work reports its progress.

A loop that is worth a bar is `track`ed, and any other stretch of work is a `task`. Within either,
`pulse` repeats the latest task once the hook has heard nothing for a while. A pool's threads only
note their tasks, and the caller reports them while it waits.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

T = TypeVar("T")
Hook = Callable[[str, int, int | None], None]

# The seconds of silence after which a task is repeated.
QUIET = 0.25


@dataclass(eq=False)
class _Task:
    name: str
    total: int | None
    done: int = 0


@dataclass
class _Reporter:
    """A hook, and what it has yet to hear.

    Attributes
    ----------
    hook : callable
    open : list of _Task
        Those of all threads, the latest last.
    shown : dict
        The tasks that the hook has heard of, but not of their end.
    due : float
        When a pulse next repeats a task.
    stop : exception or None
        One that the hook raised where the work could not be stopped.
    """

    hook: Hook
    open: list[_Task] = field(default_factory=list)
    shown: dict[_Task, None] = field(default_factory=dict)
    due: float = 0.0
    stop: BaseException | None = None

    def raise_stop(self) -> None:
        stop, self.stop = self.stop, None
        if stop is not None:
            raise stop

    def show(self, task: _Task) -> None:
        self.raise_stop()
        self.shown[task] = None
        self.call(task.name, task.done, task.total)

    def show_ends(self) -> None:
        for task in [task for task in reversed(self.shown) if task not in self.open]:
            del self.shown[task]
            self.call(task.name, task.done, task.done)

    def repeat(self) -> None:
        self.show_ends()
        if running := [task for task in self.open.copy() if task.done != task.total]:
            self.show(running[-1])

    def call(self, name: str, done: int, total: int | None) -> None:
        # Whatever the hook itself calls reports nothing.
        token = _reporter.set(None)
        try:
            self.hook(name, done, total)
        finally:
            _reporter.reset(token)
            self.due = monotonic() + QUIET


_reporter: ContextVar[_Reporter | None] = ContextVar("reporter", default=None)
# On a pool's thread: whether the caller has stopped waiting for it.
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def progress(hook: Hook) -> Iterator[None]:
    """Report the progress of all work inside the block to ``hook(task, done, total)``.

    Parameters
    ----------
    hook : callable
        Called on the caller's thread with the task's name, the steps done, and the most steps
        that it can take (``None`` if unknown). Tasks nest, and a long step repeats its report. A
        task's last call has ``done == total``. An exception raised by the hook stops the work.

    Examples
    --------
    >>> import graphlearn as gl
    >>> tasks = set()
    >>> with gl.progress(lambda task, done, total: tasks.add(task)):
    ...     model = gl.GaussianNetwork().fit({"a": [1, 2, 3, 4], "b": [2, 4, 5, 9]})
    >>> len(tasks) > 0
    True
    """
    reporter = _Reporter(hook)
    token, pooled = _reporter.set(reporter), _abandoned.set(None)
    try:
        yield
        reporter.raise_stop()
    finally:
        _abandoned.reset(pooled)
        _reporter.reset(token)


def is_watched() -> bool:
    """Whether this thread calls a hook."""
    return _reporter.get() is not None and _abandoned.get() is None


def as_worker(abandoned: threading.Event) -> Callable[[], None]:
    """What a new thread calls to work for this one. It stops at a pulse once ``abandoned``."""
    reporter = _reporter.get()

    def join() -> None:
        _reporter.set(reporter)
        _abandoned.set(abandoned)

    return join


def pulse() -> None:
    """Say that the work goes on, at a point where it may be stopped."""
    if (abandoned := _abandoned.get()) is not None:
        if abandoned.is_set():
            raise CancelledError
    elif (reporter := _reporter.get()) is not None and monotonic() > reporter.due:
        reporter.repeat()


@contextmanager
def unstoppable() -> Iterator[None]:
    """Keep an exception from the reports inside the block, and raise it at the next one."""
    try:
        yield
    except BaseException as stop:
        if (reporter := _reporter.get()) is None or not is_watched():
            raise
        reporter.stop = stop


@contextmanager
def _opened(reporter: _Reporter, task: _Task) -> Iterator[None]:
    reporter.open.append(task)
    try:
        yield
    except BaseException:
        reporter.open.remove(task)
        # An error may be on its way, so a hook that wants to stop must raise again.
        if is_watched():
            with suppress(Exception, KeyboardInterrupt):
                reporter.show_ends()
        raise
    reporter.open.remove(task)
    # The work is done and may have replaced a fit, so it is too late to stop it.
    if is_watched():
        with unstoppable():
            reporter.show_ends()


@contextmanager
def task(name: str) -> Iterator[None]:
    """Name the work inside the block, which has no steps to count. It also decorates."""
    reporter = _reporter.get()
    if reporter is None or any(other.name == name for other in reporter.open.copy()):
        yield
        return
    with _opened(reporter, own := _Task(name, None)):
        if is_watched():
            reporter.show(own)
        yield
        own.done = 1


def track(steps: Iterable[T], task: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps of a task and report each. A loop that ends early reports its end."""
    if (reporter := _reporter.get()) is None:
        yield from steps
        return
    own = _Task(task, len(steps) if total is None and isinstance(steps, Sized) else total)
    with _opened(reporter, own):
        for step in steps:
            if is_watched():
                reporter.show(own)
            else:
                pulse()
            try:
                yield step
            finally:
                own.done += 1
        if is_watched():
            reporter.shown.pop(own, None)
            reporter.call(task, own.done, own.done)
