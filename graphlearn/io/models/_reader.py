"""The parts of a manifest to a model. Only the types in the format's tables are ever built."""

import functools
import math
import numbers
import re
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse
from PIL import Image

from graphlearn.core import CACHE_PARTS, PARTS, Array, Part
from graphlearn.io._documents import Fault, inside, parse, schema, shown
from graphlearn.io._kernel_names import KERNELS, Spec, from_spec
from graphlearn.io._values import ValueReader
from graphlearn.io.models import _objects
from graphlearn.io.models._consistency import CHECKS
from graphlearn.io.models._estimators import ESTIMATORS, Saved, put_together
from graphlearn.io.models._kernel_state import KERNEL_STATE
from graphlearn.io.models._own_kernels import Given
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import EncoderKernel, restore_vectors
from graphlearn.records import object_array

# Text in an array is as wide as its longest cell, which could take far more room than its file.
_MAX_TEXT_CELLS = 2**26


@contextmanager
def strictly() -> Iterator[None]:
    """Whatever a wrong value trips over in the block is a fault of the file."""
    try:
        yield
    except Fault:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Fault(f"its fields do not fit together ({str(error)[:200]}).") from None


class ModelReader(ValueReader):
    """Arrays are views of the pools and no bytes are parsed twice, which bounds the memory."""

    def __init__(self, pools: dict[str, Array], given: Given) -> None:
        self.parts: dict[int, Any] = {}
        self._pools, self._given = pools, given
        self._unparsed = len(pools.get("uint8", ()))
        self._arrays: dict[str, Array] = {}
        self._cells: dict[int, Array] = {}

    def read(self, parts: list[Any], wanted: Any, known: Mapping[str, Part] = PARTS) -> None:
        """Build the parts that a value refers to, each after those that it refers to itself."""
        entered: set[int] = set()

        def build(value: Any) -> None:
            for place in _references(value):
                if 0 <= place < len(parts) and place not in entered and place not in self.parts:
                    entered.add(place)
                    build(parts[place])
                    with inside("parts", place), strictly():
                        self.parts[place] = self._part(parts[place], known)

        build(wanted)

    def read_caches(self, parts: list[Any], values: list[Any]) -> None:
        """Give each holder the caches that were saved with it."""
        self.read(parts, values, PARTS | CACHE_PARTS)
        allowed = {part.kind: part.caches for part in PARTS.values()}
        with inside("caches", "values"), strictly():
            for holder, name, value in self(values):
                kind: type = type(holder)
                if name not in allowed[kind] or not _conforms(value, _hints(kind)[name]):
                    raise Fault(f"{shown(name)} holds the wrong kind of value.")
                setattr(holder, name, value)
                _check(holder)

    def _part(self, part: Any, known: Mapping[str, Part]) -> Any:
        _require(part, ("type", "fields"))
        name = part["type"]
        if name != "kernel" and name not in known and name not in ESTIMATORS:
            raise Fault(f"{shown(name)} is no kind of part.", "type")
        with inside("fields"):
            if name == "kernel":
                return from_spec(part["fields"], self._kernel)
            if name in known:
                return self._record(known[name].kind, known[name].fields, part["fields"])
            saved = self._record(Saved, {key: key for key in Saved.__annotations__}, part["fields"])
            if saved.learned is not None:
                with inside("learned"):
                    _require(saved.learned, ESTIMATORS[name].fields)
            return put_together(saved, ESTIMATORS[name])

    def _record(self, kind: type, names: dict[str, str], fields: Any) -> Any:
        _require(fields, names)
        values, hints = self(fields), _hints(kind)
        for field, name in names.items():
            if not _conforms(values[field], hints.get(name, Any)):
                raise Fault("it holds the wrong kind of value.", field)
        record = kind(**{name: values[field] for field, name in names.items()})
        _check(record)
        return record

    def _kernel(self, spec: Spec) -> Kernel:
        fields = self(spec)
        kernel = self._given.part(fields) if spec["type"] == "Own" else self._built_in(fields)
        if isinstance(kernel, EncoderKernel) and fields.get("vectors") is not None:
            restore_vectors(kernel, fields["vectors"])
        return kernel

    def _built_in(self, fields: dict[str, Any]) -> Kernel:
        if fields["type"] not in KERNELS:
            raise Fault(f"{shown(fields['type'])} is no kernel.", "type")
        kernel, state = KERNELS[fields["type"]](**fields["parameters"]), fields["learned"]
        if state:
            with inside("learned"):
                _require(state, names := KERNEL_STATE.get(fields["type"], {}))
            kernel.__dict__.update({name: state[field] for field, name in names.items()})
        return kernel

    def other(self, tag: str, body: Any) -> Any:
        match tag:
            case "$part":
                if body not in self.parts:
                    raise ValueError("there is no such part, or it holds itself")
                return self.parts[body]
            case "$array":
                return self._arrays.setdefault(repr(body), self._array(body))
            case "$scalar":
                return self._array(body).reshape(())[()]
            case "$cells":
                return self._objects(body)
            case "$texts":
                texts = self._objects(body)
                if texts.size * max(map(len, texts.flat), default=0) > _MAX_TEXT_CELLS:
                    raise ValueError("it is too large")
                return texts.astype(str)
            case "$sparse":
                return _sparse(self(body))
            case "$graph":
                return _objects.graph_of(self(body))
            case "$frame":
                return _objects.frame_of(self(body))
            case "$image":
                return Image.fromarray(self(body))
            case "$molecule":
                return _objects.molecule_of(self(body))
        return super().other(tag, body)

    def _array(self, body: dict[str, Any]) -> Array:
        pool, start, shape = self._pools[body["pool"]], body["start"], body["shape"]
        counts = len(shape) <= 32 and all(type(n) is int and n >= 0 for n in (start, *shape))
        if not counts or start + math.prod(shape) > len(pool):
            raise ValueError("it reaches outside its pool")
        array = pool[start : start + math.prod(shape)].reshape(shape, order=body.get("order", "C"))
        if "unit" not in body:
            return array
        pattern = schema("model")["$defs"]["array"]["properties"]["unit"]["pattern"]
        if pool.dtype != np.int64 or not re.fullmatch(pattern, body["unit"]):
            raise ValueError("its unit is unknown")
        return array.view(body["unit"])

    def _objects(self, body: dict[str, Any]) -> Array:
        start = body["json"]["$array"]["start"]
        if start not in self._cells:
            data = self(body["json"])
            self._unparsed -= data.nbytes
            if self._unparsed < 0:
                raise ValueError("its bytes belong to another")
            self._cells[start] = object_array(self(list(parse(data.tobytes()))))
        cells = self._cells[start]
        return cells if list(cells.shape) == body["shape"] else cells.reshape(body["shape"])


def _references(value: Any) -> Iterator[int]:
    if isinstance(value, dict) and type(value.get("$part")) is int:
        yield value["$part"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, dict | list):
                yield from _references(item)


def _check(record: Any) -> None:
    if type(record) in CHECKS and not CHECKS[type(record)](record):
        raise Fault("the sizes or indices of its arrays do not fit together.")


def _sparse(fields: dict[str, Any]) -> Any:
    arrays = tuple(fields[key] for key in ("values", "columns", "starts"))
    rows = scipy.sparse.csr_array(arrays, shape=tuple(fields["shape"]))
    # Compiled loops follow these indices without looking.
    rows.check_format(full_check=True)
    return rows


def _require(fields: Any, names: Collection[str]) -> None:
    if not isinstance(fields, dict):
        raise Fault("it must be an object.")
    for name in sorted(fields.keys() ^ set(names)):
        raise Fault("there is no such field." if name in fields else "this field is missing.", name)


_hints = functools.cache(typing.get_type_hints)


def _conforms(value: Any, hint: Any) -> bool:
    """Whether a value is of the annotated type, as far as its container and its items."""
    hint = getattr(hint, "__value__", hint)
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin in (int, float):
        return isinstance(value, numbers.Real)
    if origin is list and arguments:
        return isinstance(value, list) and all(_conforms(item, arguments[0]) for item in value)
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)
