"""JSON documents, read strictly and checked against the shipped schemas."""

import functools
import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from graphlearn.core import nearest

_PACKAGE = Path(__file__).parents[1]
_TYPES = {
    "array": "a list",
    "boolean": "a boolean",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "text",
}


class Fault(ValueError):
    """Something wrong at one place in a document. Each enclosing level adds to ``path``."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem)
        self.problem, self.path = problem, path

    def __str__(self) -> str:
        steps = (f"[{s}]" if isinstance(s, int) else f".{s[:40]}" for s in self.path[:20])
        where = "".join(steps).removeprefix(".")
        return f"{where}: " + self.problem if where else self.problem


@contextmanager
def inside(*steps: str | int) -> Iterator[None]:
    """Put ``steps`` before the path of a fault in the block."""
    try:
        yield
    except Fault as fault:
        fault.path = (*steps, *fault.path)
        raise


def shown(value: Any) -> str:
    """A value for a message, cut short."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def parse(data: bytes | str, *, finite: bool = True, first_line: int = 1) -> Any:
    """JSON without Python's liberties: a repeated key and, if ``finite``, NaN or an infinity."""
    numbers: dict[str, Any] = {"parse_constant": _constant, "parse_float": _finite}
    try:
        return json.loads(data, object_pairs_hook=_object, **(numbers if finite else {}))
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise Fault("it is empty.") from None
        found = error.doc[error.pos : error.pos + 20].partition("\n")[0].strip()
        line = first_line + error.lineno - 1
        raise Fault(
            f"it is not valid JSON at line {line}, column {error.colno}, {found!r}: "
            f"{error.msg}. JSON allows no comments, and no comma after a last item."
        ) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    except RecursionError:
        raise Fault("it is nested too deeply.") from None
    except Fault:
        raise
    except ValueError:
        raise Fault("it holds a number of thousands of digits.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise Fault(f"the field {shown(key)} is given twice in one object.")
    return found


def _constant(text: str) -> NoReturn:
    raise Fault(f"it holds {text[:30]}, which is not a finite number.")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _constant(text)


def check_header(document: Any, name: str, newest: int) -> None:
    """Refuse another format or a later version, before any other fault can hide that."""
    if not isinstance(document, dict):
        raise Fault("it must hold a JSON object.")
    if document.get("format", name) != name:
        raise Fault(f"must be {name!r}; got {shown(document['format'])}.", "format")
    version = document.get("version")
    if isinstance(version, int) and version > newest:
        raise Fault(
            f"the file has format version {shown(version)}, from a newer graphlearn; this release "
            f"reads up to version {newest}. Upgrade graphlearn to open it."
        )


@functools.cache
def schema(name: str) -> dict[str, Any]:
    """A schema from the wheel or, in a clone, from the top-level folder."""
    folder = _PACKAGE / "schemas"
    folder = folder if folder.is_dir() else _PACKAGE.parent / "schemas"
    return dict(json.loads((folder / f"{name}.schema.json").read_bytes()))


def check_schema(document: Any, name: str) -> None:
    """Raise the first fault that the schema finds."""
    import jsonschema  # Slow to import, and reading a table does not need it.

    for error in jsonschema.Draft202012Validator(schema(name)).iter_errors(document):
        raise _explained(error)


def _explained(error: Any) -> Fault:
    path, value, rule = error.absolute_path, error.instance, error.validator_value
    match error.validator:
        case "additionalProperties":
            known = error.schema["properties"]
            key = next(key for key in value if key not in known)
            return Fault(f"there is no such field. {nearest(key[:100], known)}", *path, key)
        case "required":
            key = next(key for key in rule if key not in value)
            return Fault("this field is required, but missing.", *path, key)
        case "enum":
            choices = [choice for choice in rule if choice is not None]
            return Fault(f"{shown(value)} is unknown. {nearest(str(value)[:100], choices)}", *path)
        case "const":
            return Fault(f"must be {json.dumps(rule)}; got {shown(value)}.", *path)
        case "type":
            *others, last = map(_TYPES.__getitem__, [rule] if isinstance(rule, str) else rule)
            wanted = " or ".join([", ".join(others), last]) if others else last
            return Fault(f"must be {wanted}; got {shown(value)}.", *path)
        case "anyOf":
            causes = "; or: ".join(_explained(cause).problem.rstrip(".") for cause in error.context)
            return Fault(f"{causes}.", *path)
    return Fault(error.message.replace(repr(value), shown(value)) + ".", *path)
