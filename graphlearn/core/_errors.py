"""Warnings, remedies, argument checks, and the phrases that messages share."""

import contextlib
import difflib
import inspect
import math
import numbers
import shlex
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

# A task that decorates a function puts a frame of contextlib around it.
_OWN_FRAMES = str(Path(__file__).parents[1]), contextlib.__file__


class DataWarning(UserWarning):
    """Something in the data was left out or read in a way that the user should know of.

    Examples
    --------
    >>> import warnings
    >>> import graphlearn as gl
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", gl.DataWarning)
    """


class Remedy(str):
    """Advice in two wordings: the string is for Python, and ``command`` for the command line.

    Join it to the rest of a message with ``+``, which keeps both; an f-string keeps only the
    first. Any exception or warning can then hold the message, and a command prints `for_command`.

    Examples
    --------
    >>> error = ValueError("it has no header. Use " + Remedy("header_row=0", "--header-row 0"))
    >>> str(error), for_command(error)
    ('it has no header. Use header_row=0', 'it has no header. Use --header-row 0')
    """

    command: str

    def __new__(cls, python: str, command: str) -> "Remedy":
        remedy = super().__new__(cls, python)
        remedy.command = command
        return remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return Remedy, (str(self), self.command)

    def __add__(self, after: str) -> "Remedy":
        return Remedy(f"{self}{after}", self.command + for_command(after))

    def __radd__(self, before: str) -> "Remedy":
        return Remedy(f"{before}{self}", for_command(before) + self.command)


def message_of(source: object) -> str:
    """The text of an exception, a warning or a string, with both wordings if it has two."""
    held = source.args[0] if isinstance(source, BaseException) and source.args else source
    # An exception that prints more than its argument joins the parts itself, in `__str__`.
    return held if isinstance(held, Remedy) and held == str(source) else str(source)


def for_command(source: object) -> str:
    """The text of an exception, a warning or a string, as the command line words it."""
    message = message_of(source)
    return message.command if isinstance(message, Remedy) else message


def as_flag(name: str, value: object) -> str:
    """A flag with its value, quoted for a shell."""
    return f"--{name} {shlex.quote(str(value))}"


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the first frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[Any], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def nearest(name: Any, known: Iterable[Any]) -> str:
    """A sentence that suggests the known name closest to a wrong one, or lists them."""
    names = list(known)
    spelled = {str(option).casefold(): option for option in names}
    close = difflib.get_close_matches(str(name).casefold(), spelled, n=1)
    if close:
        return f"Did you mean {spelled[close[0]]!r}?"
    return f"The choices are {listing(names)}." if names else "There are none to choose from."


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse an argument that is not one of ``choices``."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {listing(choices)}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    below: float | None = None,
    most: float | None = None,
    whole: bool = False,
    also: Sequence[str | None] = (),
) -> None:
    """Refuse an argument that is neither a finite number within the bounds nor in ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    if (
        isinstance(value, numbers.Integral if whole else numbers.Real)
        and not isinstance(value, bool)
        and math.isfinite(number := float(value))
        and (above is None or number > above)
        and (least is None or number >= least)
        and (below is None or number < below)
        and (most is None or number <= most)
    ):
        return
    bounds = {"above": above, "of at least": least, "below": below, "of at most": most}
    limits = " and ".join(f"{word} {at}" for word, at in bounds.items() if at is not None)
    wanted = f"a {'whole ' if whole else ''}number {limits}".strip()
    others = "".join(f", or {option!r}" for option in also)
    raise ValueError(f"{name} must be {wanted}{others}; got {value!r}.")
