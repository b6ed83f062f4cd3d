"""The classes that a model file may hold, and the format's names for them and their fields."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


@dataclass(frozen=True)
class Part:
    """A class, the attribute behind each of the format's fields, and those that version 1 lacks."""

    kind: type
    fields: dict[str, str]
    new_in_2: Mapping[str, Any] = field(default_factory=dict)


PARTS: dict[str, Part] = {}


def named(*same: str, **other: str) -> dict[str, str]:
    """Fields that are called what their attributes are, and then ``field="attribute"``."""
    pairs = [*zip(same, same, strict=True), *other.items()]
    return {name.replace("_", "-"): attribute for name, attribute in pairs}


def stored(
    name: str, /, *, new_in_2: Mapping[str, Any] | None = None, **renamed: str
) -> Callable[[_Class], _Class]:
    """Let model files hold a dataclass, as a part called ``name``.

    The names of a part and its fields never change once released. A field is called what its
    attribute is, unless ``field="attribute"`` says otherwise, so that attributes can be renamed.
    ``new_in_2`` gives each field that version 1 lacks the JSON value that keeps a model's answers.
    """

    def register(kind: _Class) -> _Class:
        same = [key for key in inspect.signature(kind).parameters if key not in renamed.values()]
        PARTS[name] = Part(kind, named(*same, **renamed), new_in_2 or {})
        return kind

    return register
