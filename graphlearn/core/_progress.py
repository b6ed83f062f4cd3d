"""The one hook through which long work reports its progress."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Hook = Callable[[str, int, int | None], None]

_hook: ContextVar[Hook | None] = ContextVar("progress_hook", default=None)


@contextmanager
def progress(hook: Hook) -> Iterator[None]:
    """Report the progress of all work inside the block to ``hook(task, done, total)``.

    Parameters
    ----------
    hook : callable
        Called on the caller's thread with the task's name, the steps done, and the most steps
        that it can take (``None`` if unknown). A task's last call has ``done == total``. An
        exception raised by the hook stops the work.

    Examples
    --------
    >>> import graphlearn as gl
    >>> tasks = set()
    >>> with gl.progress(lambda task, done, total: tasks.add(task)):
    ...     model = gl.GaussianNetwork().fit({"a": [1, 2, 3, 4], "b": [2, 4, 5, 9]})
    >>> len(tasks) > 0
    True
    """
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)


def track(steps: Iterable[T], task: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps of a task and report each. A loop that ends early reports its end."""
    hook = _hook.get()
    if hook is None:
        yield from steps
        return
    if total is None and isinstance(steps, Sized):
        total = len(steps)
    done = 0
    try:
        for step in steps:
            hook(task, done, total)
            done += 1
            yield step
    except GeneratorExit:
        # Python would only print an exception from here; a hook that wants to stop raises again.
        with suppress(Exception, KeyboardInterrupt):
            hook(task, done, done)
        raise
    hook(task, done, done)
