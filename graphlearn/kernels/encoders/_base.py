"""What all encoders share: each distinct object is encoded once.

A vector is sought in two places. A fitted kernel *keeps* those of its training objects, which a
network goes back to long after their files may have gone. Its copies and clones share a `Memory` of
all that was encoded lately, so folds and later questions do not encode anything again.
"""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse

from graphlearn.core import Array, track
from graphlearn.kernels._base import FeatureKernel
from graphlearn.kernels._counting import as_list
from graphlearn.kernels.encoders._identity import (
    DIGEST_BYTES,
    NO_FILE,
    Rewritten,
    content_of,
    key_of,
)
from graphlearn.kernels.encoders._memory import Memory, Vector, joined, split
from graphlearn.records import object_array

# Twice a network's sample. An additive model fits on more objects, but never goes back to them.
_MOST_KEPT = 2**14
# How far two vectors of one object may lie apart, as a share of their length. Half precision
# and quantised weights stay within it.
JITTER = 0.05


def are_alike(first: Any, second: Any) -> bool:
    """Whether two matrices could be one encoder's rows for the same objects."""
    if first.shape != second.shape:
        return False
    first, second = (m.toarray() if scipy.sparse.issparse(m) else m for m in (first, second))
    return bool(np.linalg.norm(first - second) <= JITTER * np.linalg.norm(first))


class EncoderKernel(FeatureKernel):
    """The dot product of the vectors that `_encode` gives."""

    _task: ClassVar[str] = "Encoding objects"
    _kept: Mapping[bytes, Vector] = MappingProxyType({})

    @abstractmethod
    def _memory(self) -> Memory: ...

    @abstractmethod
    def _batches(self, objects: Array) -> Sequence[Array]:
        """The positions of the objects to encode together."""

    @abstractmethod
    def _encode(self, objects: Array) -> Any:
        """A dense or sparse row for each object of a batch."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and not name.endswith("_"):
            self._forget()
        super().__setattr__(name, value)

    def _forget(self) -> None:
        """A parameter has changed, and so may every vector."""
        self.__dict__.pop("_kept", None)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # The function may be a method of a large encoder, and the vectors never change.
        return copy.copy(self)

    def fit(self, objects: Any, sample_weight: Any = None) -> Self:
        """Encode the objects, and keep their vectors."""
        objects = _as_array(objects)[:_MOST_KEPT]
        objects = objects if (read := self._respelled(objects)) is None else object_array(read)
        pairs = zip(keys := _keys(objects), self._vectors(objects, keys), strict=True)
        self._kept = {key: vector for key, vector in pairs if key is not None}
        return self

    def transform(self, objects: Any) -> Any:
        """The encoder's vectors, a row for each object."""
        objects = _as_array(objects)
        vectors = self._vectors(objects, _keys(objects))
        known = next(iter(self._kept.values()), None)
        if not vectors:
            return np.zeros((0, 0 if known is None else known.width))
        if len(widths := {vector.width for vector in [*vectors, known] if vector}) > 1:
            raise ValueError(
                f"the encoder gave vectors of the lengths {min(widths)} and {max(widths)}. An "
                "object's vector must not depend on the batch, so fit any vocabulary beforehand."
            )
        return joined(vectors).astype(float)

    def _respelled(self, objects: Any) -> list[Any] | None:
        """Mark the paths of training that now lead to other files, as in another folder."""
        marked = [
            Rewritten(cell) if self._now_holds(cell) not in (None, NO_FILE) else cell
            for cell in objects
        ]
        return marked if any(isinstance(cell, Rewritten) for cell in marked) else None

    def _now_holds(self, cell: Any) -> bytes | None:
        """The digest of a training file that has changed, `NO_FILE` if it has gone, else None."""
        if not self._kept or not is_path(cell) or isinstance(cell, Rewritten):
            return None
        kept = self._kept.get(key_of(cell) or b"")
        if kept is None or kept.content == NO_FILE:
            return None
        return None if (content := content_of(cell)) == kept.content else content

    def _vectors(self, objects: Array, keys: list[bytes | None]) -> list[Vector]:
        """Each object's vector. One whose file has gone has that which it had last."""
        found: dict[Any, Vector] = {}
        # An object without a key stands only for itself, and only within this call.
        names = [key or id(cell) for key, cell in zip(keys, objects, strict=True)]
        open_places = {}
        for place, (name, cell) in enumerate(zip(names, objects, strict=True)):
            if name in self._kept and not isinstance(cell, Rewritten):
                found[name] = self._kept[name]  # type: ignore[index]
            else:
                open_places[name] = place
        if open_places:
            places = np.array(list(open_places.values()))
            recalled = self._recall(objects[places], [keys[place] for place in places])
            found |= zip(open_places, recalled, strict=True)
        return [found[name] for name in names]

    def _recall(self, objects: Array, keys: list[bytes | None]) -> list[Vector]:
        """The vectors of distinct objects, from the memory or else from the encoder."""
        if objects.dtype == object:
            objects = object_array(c.cell if isinstance(c, Rewritten) else c for c in objects)
        memory, contents = self._memory(), list(map(content_of, objects))
        with memory.lock:
            vectors: list[Any] = [key and memory.get(key) for key in keys]
            is_new = (
                vector is None or content not in (NO_FILE, vector.content)
                for vector, content in zip(vectors, contents, strict=True)
            )
            if len(new := np.flatnonzero(list(is_new))):
                for batch in track([new[part] for part in self._batches(objects[new])], self._task):
                    rows = split(self._encode(objects[batch]), [contents[at] for at in batch])
                    for at, vector in zip(batch, rows, strict=True):
                        vectors[at] = vector
                        if (key := keys[at]) is not None:
                            memory.add(key, vector)
        return vectors

    def _export(self, keys: Iterable[bytes]) -> dict[str, Any] | None:
        """The vectors that it has for some objects, as the arrays of a model file."""
        with (memory := self._memory()).lock:
            found = {k: vector for k in keys if (vector := self._kept.get(k) or memory.get(k))}
        if not found:
            return None
        digests = b"".join(key + vector.content for key, vector in found.items())
        return {
            "digests": np.frombuffer(digests, np.uint8).reshape(len(found), 2, DIGEST_BYTES),
            "rows": joined(list(found.values())),
        }

    def _restore(self, digests: Array, rows: Any) -> None:
        """The inverse of `_export`."""
        if digests.shape[1:] != (2, DIGEST_BYTES) or rows.ndim != 2:
            raise ValueError("its vectors have the wrong shape")
        vectors = split(rows, [content.tobytes() for content in digests[:, 1]])
        self._kept = {key.tobytes(): v for key, v in zip(digests[:, 0], vectors, strict=True)}


def is_path(cell: Any) -> bool:
    return isinstance(cell, str) or hasattr(cell, "__fspath__")


def _as_array(objects: Any) -> Array:
    """Numbers and vectors stay in their array, as a user's function expects them."""
    if isinstance(objects, np.ndarray) and objects.dtype.kind not in "UT":
        return objects
    return object_array(objects.tolist() if isinstance(objects, np.ndarray) else as_list(objects))


def _keys(objects: Array) -> list[bytes | None]:
    # A fit lists an object once for each of its records, and an image takes time to digest.
    if objects.dtype != object:
        return list(map(key_of, objects))
    by_id = {identity: key_of(cell) for identity, cell in {id(c): c for c in objects}.items()}
    return [by_id[id(cell)] for cell in objects]
