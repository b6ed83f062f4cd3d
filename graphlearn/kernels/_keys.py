"""The parts of objects as 64-bit keys that are the same in every process, and their counts."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, blocks
from graphlearn.kernels._base import dot
from graphlearn.records import is_missing

# A column held by this share of all pairs of rows is quicker in a dense product.
_DENSE_SHARE = 0.008
_DENSE_CELLS = 2**23
# Keys searched in one call: Ctrl-C waits for a call to end.
_KEYS_A_CALL = 2**20


def mix(keys: Array) -> Array:
    """Scramble keys one to one (the SplitMix64 step)."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def chain(keys: Array, parts: Array | int) -> Array:
    """The keys of ordered pairs."""
    return mix(mix(keys) + np.asarray(parts).astype(np.uint64))


def _spelling(value: Any) -> str:
    """Text that is equal where Python's values are: 1 and 1.0 agree, and "1" differs."""
    if isinstance(value, str):
        return "s" + value
    if isinstance(value, tuple | list | np.ndarray):
        return "t" + repr(list(map(_spelling, value)))
    if isinstance(value, set | frozenset):
        return "f" + repr(sorted(map(_spelling, value)))
    if is_missing(value):
        return "?"
    if isinstance(value, numbers.Integral | np.bool_):
        return f"n{int(value)}"
    if isinstance(value, numbers.Real):
        return f"n{int(number) if (number := float(value)).is_integer() else number}"
    return f"o{type(value).__name__} {value}"


def keys_of(values: Sequence[Any]) -> Array:
    """A key for each word, label or member of a set."""
    try:
        position = {value: index for index, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        return _digests(values)
    codes = np.fromiter(map(position.__getitem__, values), dtype=np.int64, count=len(values))
    return _digests(list(position))[codes]


def _digests(values: Sequence[Any]) -> Array:
    spelled = (_spelling(value).encode("utf-8", "surrogatepass") for value in values)
    digests = b"".join(blake2b(text, digest_size=8).digest() for text in spelled)
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def distinct_keys(keys: Array) -> Array:
    """The sorted keys, each once. ``np.unique`` hashes them first, which is many times slower."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]


def runs_of(sizes: Sequence[int] | Array, total: int) -> list[slice]:
    """Cut objects into runs whose sizes add up to about ``total``; a larger one stands alone."""
    starts = np.cumsum(sizes) - sizes
    cuts = np.flatnonzero((np.diff(starts // total) > 0) | (np.asarray(sizes)[1:] >= total)) + 1
    return list(map(slice, [0, *cuts.tolist()], [*cuts.tolist(), len(sizes)]))


def owners_of(sizes: Sequence[int] | Array) -> Array:
    """For parts listed object by object, the object that each belongs to."""
    return np.repeat(np.arange(len(sizes)), np.asarray(sizes, dtype=np.int64))


@dataclass(frozen=True)
class Counts:
    """Object ``owners[j]``, one of ``n``, holds ``values[j]`` of the key ``keys[j]``.

    The entries are sorted by owner and then by key, and none repeats.
    """

    n: int
    owners: Array
    keys: Array
    values: Array

    @classmethod
    def of(cls, n: int, owners: Array, keys: Array, values: Array | None = None) -> "Counts":
        """Add up occurrences in any order."""
        if n == 1 and values is None:
            distinct, counts = np.unique(keys, return_counts=True)
            return cls(n, owners_of([len(distinct)]), distinct, counts.astype(float))
        distinct, codes = np.unique(keys, return_inverse=True)
        values = np.ones(len(keys)) if values is None else values
        table = scipy.sparse.csr_array((values, (owners, codes)), shape=(n, len(distinct)))
        table.sum_duplicates()
        return cls(n, owners_of(np.diff(table.indptr)), distinct[table.indices], table.data)

    @classmethod
    def stacked(cls, parts: Sequence["Counts"]) -> "Counts":
        """The objects of several parts, in order."""
        firsts = np.cumsum([0, *(part.n for part in parts)])
        return cls(
            int(firsts[-1]),
            np.concatenate([p.owners + first for p, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def normalized(self) -> "Counts":
        """Each object at unit length; one with no keys stays at zero."""
        lengths = np.sqrt(np.bincount(self.owners, self.values**2, self.n))
        return replace(self, values=self.values / lengths[self.owners])

    def over(self, vocabulary: Array) -> Any:
        """CSR rows with a column for each of the sorted keys; other keys are left out."""
        columns, known = look_up(self.keys, vocabulary)
        starts = np.searchsorted(self.owners[known], np.arange(self.n + 1))
        # scikit-learn's estimators take only 32-bit indices.
        index = np.int32 if max(len(columns), len(vocabulary)) < 2**31 else np.int64
        return scipy.sparse.csr_array(
            (self.values[known], columns[known].astype(index), starts.astype(index)),
            shape=(self.n, len(vocabulary)),
        )

    def sketch(self, width: int) -> Array:
        """Dense rows whose dot products are, on average, those of the counts (signed hashing)."""
        scrambled = mix(self.keys)
        cells = self.owners * width + (scrambled % np.uint64(width)).astype(np.int64)
        signed = np.where(scrambled >> np.uint64(63), self.values, -self.values)
        return np.bincount(cells, signed, self.n * width).astype(float).reshape(self.n, width)


def look_up(keys: Array, vocabulary: Array) -> tuple[Array, Array]:
    """Each key's place in a sorted vocabulary, and the mask of the keys that are in it."""
    if not len(vocabulary):
        return np.zeros(len(keys), dtype=np.int64), np.zeros(len(keys), dtype=bool)
    places, known = np.empty(len(keys), dtype=np.int64), np.empty(len(keys), dtype=bool)
    for part in blocks(len(keys), _KEYS_A_CALL):
        places[part] = np.searchsorted(vocabulary, keys[part]).clip(max=len(vocabulary) - 1)
        known[part] = vocabulary[places[part]] == keys[part]
    return places, known


def products(a: Counts, b: Counts, dtype: Any = np.float64) -> Array:
    """All dot products: common keys through BLAS, in ``dtype``, and rare ones as sparse rows."""
    vocabulary = distinct_keys(b.keys)
    right = b.over(vocabulary)
    left = right if a is b else a.over(vocabulary)
    pairs = np.prod([np.bincount(m.indices, minlength=len(vocabulary)) for m in (left, right)], 0)
    common = pairs > _DENSE_SHARE * a.n * b.n
    rare = np.flatnonzero(~common & (pairs > 0))
    block = dot(left[:, rare], right[:, rare]) if len(rare) else np.zeros((a.n, b.n))
    if common.any():
        for part in blocks(int(common.sum()), _DENSE_CELLS // (a.n + b.n)):
            columns = np.flatnonzero(common)[part]
            first, second = (m[:, columns].toarray().astype(dtype) for m in (left, right))
            for rows in blocks(a.n, _DENSE_CELLS // (4 * b.n)):
                block[rows] += first[rows] @ second.T
    return block
