"""The classes that a model file may hold: the state of a fit, and the caches beside it.

*State* is what a fit learned. The format names it, and every later release reads it. A *cache* is
what is worked out later from the state, such as a calibration. It is saved to spare the time, and
read only by the code that wrote it, so its classes may change freely.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


@dataclass(frozen=True)
class Part:
    """A class, the attribute behind each of its fields in a file, and those that hold caches."""

    kind: type
    fields: dict[str, str]
    caches: Sequence[str] = ()


PARTS: dict[str, Part] = {}
CACHE_PARTS: dict[str, Part] = {}


def named(*same: str, **other: str) -> dict[str, str]:
    """Fields that are called what their attributes are, and then ``field="attribute"``."""
    pairs = [*zip(same, same, strict=True), *other.items()]
    return {name.replace("_", "-"): attribute for name, attribute in pairs}


def stored(
    name: str, /, *, caches: Sequence[str] = (), **renamed: str
) -> Callable[[_Class], _Class]:
    """Let model files hold a dataclass as state, in a part called ``name``.

    A change to a released part or its fields needs a migration. A field is called what its
    attribute is, unless ``field="attribute"`` says otherwise, so that attributes can be renamed.
    The attributes in ``caches`` must have defaults, which they keep if the file's are stale.
    """

    def register(kind: _Class) -> _Class:
        apart = {*renamed.values(), *caches}
        same = [key for key in inspect.signature(kind).parameters if key not in apart]
        PARTS[name] = Part(kind, named(*same, **renamed), caches)
        return kind

    return register


def cached(kind: _Class) -> _Class:
    """Let model files hold a dataclass, but only inside a cache."""
    words = re.findall("[a-z]+", f"{kind.__module__}.{kind.__qualname__}".lower())
    name = "-".join(["cache", *words[1:]])
    CACHE_PARTS[name] = Part(kind, named(*inspect.signature(kind).parameters))
    return kind
