"""Python values as JSON, and back.

What JSON has is written as it is. Anything else is a tagged value: an object whose one key starts
with ``$``. Only the tags listed here are read, so a file cannot name code to run.
"""

import base64
import datetime
import decimal
import fractions
import json
import math
import pathlib
import uuid
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from graphlearn.io._documents import Fault, shown
from graphlearn.records import is_missing

_MICROSECOND = datetime.timedelta(microseconds=1)
# The parser of JSON and the encoder here both recurse, and a list may hold itself.
_MAX_DEPTH = 64


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise Fault("it holds pandas intervals or periods. Install pandas to open it.") from None
    return pandas


# For each tag: its type, and the way to and from a value that is simpler.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "$tuple": (tuple, list, tuple),
    "$counter": (Counter, dict, lambda counts: Counter(dict(counts))),
    "$range": (range, lambda r: [r.start, r.stop, r.step], lambda ends: range(*ends)),
    "$slice": (slice, lambda s: [s.start, s.stop, s.step], lambda ends: slice(*ends)),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "$time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "$datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "$microseconds": (datetime.timedelta, lambda d: d // _MICROSECOND, lambda n: n * _MICROSECOND),
    "$decimal": (decimal.Decimal, str, decimal.Decimal),
    "$fraction": (
        fractions.Fraction,
        lambda f: [f.numerator, f.denominator],
        lambda pair: fractions.Fraction(int(pair[0]), int(pair[1])),
    ),
    "$complex": (complex, lambda z: [z.real, z.imag], lambda pair: complex(*pair)),
    "$bytes": (bytes, lambda b: base64.b64encode(b).decode(), base64.b64decode),
    "$uuid": (uuid.UUID, str, lambda text: uuid.UUID(str(text))),
    "$path": (type(pathlib.Path()), pathlib.Path.as_posix, pathlib.Path),
}
_TAG_OF = {kind: tag for tag, (kind, _, _) in _SIMPLE.items()}
_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **{tag: build for tag, (_, _, build) in _SIMPLE.items()},
    "$float": float,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$interval": lambda ends: _pandas().Interval(*ends),
    "$period": lambda pair: _pandas().Period(ordinal=pair[0], freq=pair[1]),
}


class Unstorable(TypeError):
    """A value that no tag stands for."""

    def __init__(self, value: Any) -> None:
        super().__init__(f"an object of type {type(value).__name__}")


class ValueWriter:
    """Turns values into JSON's types. A subclass takes on more types in `other`."""

    _depth = 0

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"$float": str(value)}
        if self._depth >= _MAX_DEPTH:
            raise Unstorable(value)
        self._depth += 1
        try:
            return self._compound(value, kind)
        finally:
            self._depth -= 1

    def _compound(self, value: Any, kind: type) -> Any:
        if kind is list:
            return [self(item) for item in value]
        if kind in (dict, OrderedDict, defaultdict):
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self(item) for key, item in value.items()}
            return {"$dict": [[self(key), self(item)] for key, item in value.items()]}
        if kind in (set, frozenset):
            # The order of a set changes from run to run, and a file should not.
            return {f"${kind.__name__}": sorted(map(self, value), key=json.dumps)}
        if (tag := _TAG_OF.get(kind)) is not None:
            return {tag: self(_SIMPLE[tag][1](value))}
        if kind.__module__.startswith("pandas"):
            return self._from_pandas(value)
        return self.other(value)

    def _from_pandas(self, value: Any) -> Any:
        match type(value).__name__:
            case "Timestamp":
                return self(value.to_pydatetime(warn=False))
            case "Timedelta":
                return self(value.to_pytimedelta())
            case "Interval":
                return {"$interval": self([value.left, value.right, value.closed])}
            case "Period":
                return {"$period": [value.ordinal, value.freqstr]}
            case name if name.endswith("Index"):
                return self(value.tolist())
        return None if is_missing(value) else self.other(value)

    def other(self, value: Any) -> Any:
        """A value of any other type."""
        if isinstance(value, np.generic | np.ndarray) and not isinstance(value, np.longdouble):
            return self(value.tolist())
        raise Unstorable(value)


class ValueReader:
    """The inverse of `ValueWriter`. A subclass takes on more tags in `other`."""

    def __call__(self, node: Any) -> Any:
        if isinstance(node, list):
            return self._each(enumerate(node))
        if not isinstance(node, dict):
            return node
        if len(node) != 1 or not (tag := next(iter(node))).startswith("$"):
            return dict(zip(node, self._each(node.items()), strict=True))
        try:
            build = _BUILDERS.get(tag)
            return self.other(tag, node[tag]) if build is None else build(self(node[tag]))
        except Fault:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Fault(f"this is not a valid {tag} ({str(error)[:200]}).") from None

    def _each(self, items: Iterable[tuple[str | int, Any]]) -> list[Any]:
        values = []
        for step, item in items:
            try:
                values.append(self(item))
            except Fault as fault:
                fault.path = (step, *fault.path)
                raise
        return values

    def other(self, tag: str, body: Any) -> Any:
        """A value of any other tag."""
        raise Fault(f"the tag {shown(tag)} is unknown.")
