"""The vectors that an encoder has given in this process."""

import functools
import threading
import uuid
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from graphlearn.core import Array

# Enough for a million sentences. Past it, the vectors that were used longest ago are forgotten.
MOST_BYTES = 2**31
# What Python takes for an entry, beside its numbers.
_ENTRY_BYTES = 400


class Vector(NamedTuple):
    """An object's vector, and the digest of the file that it was read from.

    ``columns`` are those of the ``values``, if the encoder's rows are sparse.
    """

    content: bytes
    width: int
    values: Array
    columns: Array | None

    @property
    def size(self) -> int:
        return _ENTRY_BYTES + self.values.nbytes * (1 if self.columns is None else 2)


def split(rows: Any, contents: Sequence[bytes]) -> list[Vector]:
    """A dense or sparse matrix as its rows."""
    width = rows.shape[1]
    if not scipy.sparse.issparse(rows):
        return [Vector(c, width, row.copy(), None) for c, row in zip(contents, rows, strict=True)]
    rows = scipy.sparse.csr_array(rows, copy=True)
    values, columns = (np.split(part, rows.indptr[1:-1]) for part in (rows.data, rows.indices))
    return [Vector(c, width, *row) for c, *row in zip(contents, values, columns, strict=True)]


def joined(vectors: Sequence[Vector]) -> Any:
    """The inverse of `split`, for one vector or more of the same width."""
    if all(vector.columns is None for vector in vectors):
        return np.array([vector.values for vector in vectors])
    columns = [
        np.arange(v.width, dtype=np.int32) if v.columns is None else v.columns for v in vectors
    ]
    starts = np.cumsum([0, *map(len, columns)])
    entries = np.concatenate([v.values for v in vectors]), np.concatenate(columns), starts
    return scipy.sparse.csr_array(entries, (len(vectors), vectors[0].width))


class Memory:
    """Vectors by their objects' keys. Whoever reads or adds to them holds the ``lock``.

    A pickle carries only its name, so the tasks that run on one worker fill one memory there.
    """

    def __init__(self, name: Hashable = None) -> None:
        self.name = uuid.uuid4().hex if name is None else name
        self.lock = threading.RLock()
        self._vectors: OrderedDict[bytes, Vector] = OrderedDict()
        self._size = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return shared_memory, (self.name,)

    def get(self, key: bytes) -> Vector | None:
        if (vector := self._vectors.get(key)) is not None:
            self._vectors.move_to_end(key)
        return vector

    def add(self, key: bytes, vector: Vector) -> None:
        if (old := self._vectors.pop(key, None)) is not None:
            self._size -= old.size
        self._vectors[key] = vector
        self._size += vector.size
        while self._size > MOST_BYTES:
            self._size -= self._vectors.popitem(last=False)[1].size


@functools.lru_cache(maxsize=8)
def shared_memory(name: Hashable) -> Memory:
    """The memory of that name in this process."""
    return Memory(name)
