"""What a command shows: notices, progress, small tables, and one message when it fails."""

import errno
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from graphlearn.core import for_command, message_of, progress

if TYPE_CHECKING:
    import polars as pl

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# Long enough for the callback that dropped a signal to return.
_REPEAT_SECONDS = 0.05


def plain(text: object) -> str:
    """Text for a terminal: no cell may act as a command."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(message: object) -> None:
    """Tell the user something, on standard error."""
    print(plain(for_command(message)), file=sys.stderr, flush=True)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def show(
    frame: "pl.DataFrame", output: str | None, inputs: Sequence[str] = (), marks: str = ""
) -> None:
    """Write a small result, no more open than ``inputs``; at a terminal, as a table."""
    from graphlearn.io.tables import spell, unnamed, write_table

    if output is not None or not sys.stdout.isatty():
        write_table([frame], output, inputs, marks=marks)
        return
    table = Table(box=None, header_style="bold", pad_edge=False)
    for column in frame:
        side: Any = "right" if column.dtype.is_numeric() else "left"
        table.add_column(Text(plain(column.name)), justify=side, overflow="fold")
    for row in zip(*(spell(unnamed(column)) for column in frame), strict=True):
        table.add_row(*(Text(plain(cell or "")) for cell in row))
    Console().print(table)


class _Bars:
    """A bar for each running task. Nothing is drawn between tasks, when results are printed."""

    def __init__(self) -> None:
        self._tasks: dict[str, TaskID] = {}
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    def __call__(self, task: str, done: int, total: int | None) -> None:
        if done == total:
            if task in self._tasks:
                self._progress.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self.stop()
            return
        if task not in self._tasks:
            self._tasks[task] = self._progress.add_task(plain(task), total=total)
            self._progress.start()
        self._progress.update(self._tasks[task], completed=done)

    def stop(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


@contextmanager
def _notices() -> Iterator[None]:
    seen: set[str] = set()

    def notice(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say("Note: " + message_of(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = notice
        yield


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Let Ctrl-C or a request to terminate unwind the stack, which removes half-written output.

    A compiled loop turns the exception into another, and the compiler's callbacks drop it. So the
    signal itself is noted, and one that was dropped is sent again.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    repeats: list[threading.Timer] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def dropped(what: Any) -> None:
        if not (received and what.exc_type is KeyboardInterrupt):
            hook(what)
            return
        repeats.append(threading.Timer(_REPEAT_SECONDS, signal.raise_signal, received[:1]))
        repeats[-1].start()

    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    hook, sys.unraisablehook = sys.unraisablehook, dropped
    try:
        yield
    finally:
        for repeat in repeats:
            repeat.cancel()
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)
        if signal.SIGTERM in received:
            sys.exit(128 + signal.SIGTERM)
        if received:
            raise KeyboardInterrupt from None


@contextmanager
def session() -> Iterator[None]:
    """Run a command: bad input exits with status 2, and Ctrl-C with 130."""
    bars = _Bars()
    shown = progress(bars) if sys.stderr.isatty() else nullcontext()
    try:
        try:
            with _orderly_termination(), _notices(), shown:
                yield
        finally:
            bars.stop()
    except KeyboardInterrupt:
        say("Stopped.")
        raise click.exceptions.Exit(130) from None
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno == errno.EPIPE:
            raise  # Click ends quietly when a reader such as `head` has had enough.
        if isinstance(error, OSError) and isinstance(error.__cause__, OSError):
            # A library's half-written files fail once more as they are collected.
            sys.unraisablehook = lambda _: None
        say("Error: " + (message_of(error) or "there is not enough memory."))
        raise click.exceptions.Exit(2) from None
