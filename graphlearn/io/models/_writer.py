"""A model to the parts of a manifest and the pools of arrays that they point into."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse
from PIL import Image

from graphlearn.core import CACHE_PARTS, PARTS, Array, Part
from graphlearn.features import Encoder
from graphlearn.io._documents import schema
from graphlearn.io._kernel_names import Spec, name_of, to_spec
from graphlearn.io._values import Unstorable, ValueWriter
from graphlearn.io.models import _objects
from graphlearn.io.models._estimators import ESTIMATORS, take_apart
from graphlearn.io.models._kernel_state import KERNEL_STATE
from graphlearn.io.models._own_kernels import learned_by, own_parts
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import (
    EncoderKernel,
    is_frame,
    key_of,
    parts_of,
    pixels_of,
    vectors_of,
)
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

_STATE_NAMES = {part.kind: name for name, part in (PARTS | ESTIMATORS).items()}
_CACHE_NAMES = {part.kind: name for name, part in CACHE_PARTS.items()}


class ModelWriter(ValueWriter):
    """Anything that two parts share is written once, and is shared again when it is read.

    ``needed`` lists the classes that have a kernel of the user's own.
    """

    def __init__(self) -> None:
        self.parts: list[dict[str, Any]] = []
        self.pools: dict[str, list[Array]] = defaultdict(list)
        self.needed: list[Hashable] = []
        self.encoders: list[Encoder] = []
        self._lengths: Counter[str] = Counter()
        # Each entry keeps its object alive, or another could take its id.
        self._written: dict[int, tuple[Any, Any]] = {}
        self._owner: Hashable = None
        self._declaring = False
        # Later releases drop the caches, so a cache's class is refused until `caches` is called.
        self._names = _STATE_NAMES
        # The parts whose caches are still to be written, each with its reference.
        self._holders: list[tuple[Any, Part, Any]] = []
        # The arrays of objects, and the fitted encoders that may be asked for their vectors.
        self._cells: list[Array] = []
        self._encoding: list[tuple[EncoderKernel, Spec]] = []

    def caches(self) -> list[Any]:
        """Write the caches of all that was written: for each, its holder, attribute and value."""
        values, self._names = [], _STATE_NAMES | _CACHE_NAMES
        while self._holders:
            holder, part, reference = self._holders.pop(0)
            values += [[reference, name, self(getattr(holder, name))] for name in part.caches]
        return values

    def add_vectors(self) -> None:
        """Give each encoder that was written its vectors of the objects that were written."""
        cells = (cell for array in self._cells for cell in array.flat) if self._encoding else ()
        keys = [key for key in dict.fromkeys(map(key_of, cells)) if key is not None]
        for kernel, spec in self._encoding:
            spec["vectors"] = self(vectors_of(kernel, keys))

    def other(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            if value.dtype.kind in "fiumM":
                return {"$scalar": self._array(np.asarray(value))}
            return super().other(value)
        if isinstance(value, Kernel) and self._declaring:
            # One declared kernel may serve several classes, and each is given its own again.
            return self._kernel(value)
        if id(value) not in self._written:
            self._written[id(value)] = value, self._object(value)
        return self._written[id(value)][1]

    def _object(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._any_array(value)
        if scipy.sparse.issparse(value):
            rows = scipy.sparse.csr_array(value)
            fields = {"values": rows.data, "columns": rows.indices, "starts": rows.indptr}
            return {"$sparse": self(fields | {"shape": list(map(int, rows.shape))})}
        if isinstance(value, nx.Graph):
            return self._graph(value)
        if _objects.is_molecule(value):
            return {"$molecule": self(_objects.molecule_fields(value))}
        if is_frame(value):
            return {"$frame": self(_objects.frame_fields(value))}
        if isinstance(value, Image.Image):
            return {"$image": self(pixels_of(value))}
        if (name := self._names.get(type(value))) is None:
            if isinstance(value, Kernel):
                return self._kernel(value)
            raise Unstorable(value)
        if name in ESTIMATORS:
            return self._add(name, self._estimator(value, ESTIMATORS[name]))
        part = PARTS.get(name) or CACHE_PARTS[name]
        reference = self._add(name, self._record(value, part))
        if part.caches:
            self._holders.append((value, part, reference))
        return reference

    def _add(self, name: str, fields: dict[str, Any]) -> Any:
        self.parts.append({"type": name, "fields": fields})
        return {"$part": len(self.parts) - 1}

    def _any_array(self, array: Array) -> Any:
        if isinstance(array, np.ma.MaskedArray):
            return self(np.ma.filled(array.astype(float), np.nan) if array.ndim else None)
        if array.dtype.kind not in "OUT":
            return {"$array": self._array(np.asarray(array))}
        self._cells.append(array)
        text = json.dumps(self(array.ravel().tolist()), separators=(",", ":"), allow_nan=False)
        body = {"shape": list(array.shape), "json": self(np.frombuffer(text.encode(), np.uint8))}
        return {"$cells" if array.dtype == object else "$texts": body}

    def _array(self, array: Array) -> dict[str, Any]:
        extra = {}
        if array.dtype.kind in "mM":
            extra["unit"], array = array.dtype.name, array.view(np.int64)
        if (pool := array.dtype.name) not in schema("model")["$defs"]["pool"]["enum"]:
            raise Unstorable(array.dtype.type())
        # The order in memory decides the order of sums, and so the last digit of an answer.
        if not array.flags.c_contiguous and abs(array.strides[0]) < abs(array.strides[-1]):
            extra["order"] = "F"
        self.pools[pool].append(array.ravel("F" if "order" in extra else "C"))
        start, self._lengths[pool] = self._lengths[pool], self._lengths[pool] + array.size
        return {"pool": pool, "start": start, "shape": list(array.shape)} | extra

    def _graph(self, graph: nx.Graph) -> Any:
        nodes = []
        for name, data in graph.nodes(data=True):
            if self._declaring and np.iterable(columns := data.get("columns")):
                data = data if isinstance(columns, str | tuple) else data | {"columns": [*columns]}
            with self._about(name if self._declaring else self._owner):
                nodes.append([self(name), self(data)])
        return {"$graph": self(_objects.graph_fields(graph)) | {"nodes": nodes}}

    @contextmanager
    def _about(self, owner: Hashable) -> Iterator[None]:
        """Whose kernel a kernel in the block is."""
        before, self._owner = self._owner, owner
        try:
            yield
        finally:
            self._owner = before

    def _record(self, value: Any, part: Part) -> dict[str, Any]:
        source = value
        if isinstance(value, Encoder):
            self.encoders.append(value)
            source = value.source
        owner = source.name if isinstance(source, ObjectClass | Column) else self._owner
        try:
            with self._about(owner):
                return {field: self(getattr(value, name)) for field, name in part.fields.items()}
        except Unstorable as what:
            where = "the model" if owner is None else f"class {owner!r}"
            raise TypeError(
                f"{where} holds {what}, which a model file cannot store. Convert such cells to "
                "text, numbers, arrays or paths (your kernel can turn them back), and fit again."
            ) from None

    def _estimator(self, estimator: Any, part: Part) -> dict[str, Any]:
        saved = take_apart(estimator, part, fitted=not self._declaring)
        learned = self(saved.learned)
        before, self._declaring = self._declaring, True
        parameters = {key: self._parameter(key, value) for key, value in saved.parameters.items()}
        self._declaring = before
        return {"parameters": parameters, "learned": learned, "output": self(saved.output)}

    def _parameter(self, key: str, value: Any) -> Any:
        def of(owner: Hashable, item: Any) -> Any:
            with self._about(owner):
                return self(item)

        try:
            if key == "kernels" and value is not None:
                return {"$dict": [[self(name), of(name, item)] for name, item in value.items()]}
            return of(self._user_of(value) if isinstance(value, Kernel) else None, value)
        except Unstorable as what:
            raise TypeError(
                f"the parameter {key} holds {what}, which a model file cannot store. Remove it, "
                "or replace it with text, numbers or lists."
            ) from None

    def _user_of(self, default: Kernel) -> Hashable:
        """The first class that took a default kernel, whose own parts it shares."""
        kinds = list(map(type, own_parts(default)))
        sources = (encoder.source for encoder in self.encoders)
        users = (s.name for s in sources if list(map(type, own_parts(s.kernel))) == kinds)
        return next(users, "kernel")

    def _kernel(self, kernel: Kernel) -> Any:
        places = iter(range(len(parts_of(kernel))))
        return self._add("kernel", to_spec(kernel, functools.partial(self._plain, places.__next__)))

    def _plain(self, next_place: Callable[[], int], kernel: Kernel) -> Spec:
        spec = self._spec(next_place, kernel)
        if isinstance(kernel, EncoderKernel) and not self._declaring:
            self._encoding.append((kernel, spec))
        return spec

    def _spec(self, next_place: Callable[[], int], kernel: Kernel) -> Spec:
        if (name := name_of(kernel)) is not None:
            held = {} if self._declaring else vars(kernel)
            state = {field: held[a] for field, a in KERNEL_STATE.get(name, {}).items() if a in held}
            return {"type": name, "parameters": self(kernel.get_params()), "learned": self(state)}
        if self._owner not in self.needed:
            self.needed.append(self._owner)
        learned, left_out = {}, []
        for key, value in ({} if self._declaring else learned_by(kernel)).items():
            try:
                learned[key] = self(value)
            except Unstorable:
                left_out.append(key)
        return {
            "type": "Own",
            "name": type(kernel).__name__,
            "class": self(self._owner),
            "place": next_place(),
            "learned": learned,
            "left-out": left_out,
        }
