"""Records past the sample, which a network keeps for the sake of a class with sparse features.

What a text says of a label goes on growing long after the sample's size. A regression on sparse
features takes linear time, so it can use all the records. They are kept as they came, and get
their features when a question needs them.
"""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, blocks, cached, parallel_map, stored
from graphlearn.features import Encoder, blaming
from graphlearn.kernels.protocol import fit_kernel, has_features, is_users, prepare, words_of
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._held_out import TrainingSet
from graphlearn.networks.beliefs._whole_kernels import is_lossy, neighbours_of
from graphlearn.networks.encoding._prepare import SAMPLE_FLOOR, PreparedRecords
from graphlearn.records import Chunks, Column

# The features of the kept records have at most this many entries: a million texts of 30 words.
MOST_ENTRIES = 2**25
_TRIAL_ROWS, _BLOCK_ROWS = 256, 4096
# The kinds of target that learn from them.
_TAUGHT = ("label", "number")


def _sparse_rows(encoder: Encoder, column: Column) -> Any:
    """Each record's object as the kernel prepares it, with an empty row for a missing one."""
    objects, codes = encoder.distinct(column)
    with blaming(encoder.source):
        rows = prepare(encoder.source.kernel, objects)
    none = scipy.sparse.csr_array((1, rows.shape[1]))
    return scipy.sparse.vstack([rows, none], "csr")[codes]


def _is_sparse(encoder: Encoder, column: Column) -> bool:
    """A user's kernel is left out, as a model file could not hold a second fit of it."""
    if not encoder.width or is_users(encoder.source.kernel):
        return False
    objects, _ = encoder.distinct(column.take(np.flatnonzero(column.observed)[:1]))
    return bool(scipy.sparse.issparse(prepare(encoder.source.kernel, objects)))


@cached
@dataclass
class LinearFeatures:
    """All of a class's sparse features, or the encoder's own if it has no such.

    A kernel of overlaps, such as Tanimoto's, has no features. The cosine of its sets stands in.

    Attributes
    ----------
    encoder : Encoder
        With sparse features, its kernel has been fitted to the kept records.
    keys : (width,) or None
        The sparse columns that those records use, rising.
    """

    encoder: Encoder
    keys: Array | None

    @classmethod
    def fit(cls, encoder: Encoder, column: Column) -> tuple["LinearFeatures", Any]:
        """The map, and the column's features."""
        if not _is_sparse(encoder, column):
            dense = cls(encoder, None)
            parts = (column.take(rows) for rows in blocks(len(column), _BLOCK_ROWS))
            return dense, np.concatenate(list(parallel_map(dense, parts)))
        if encoder.source.kind != "label":
            source = replace(encoder.source, kernel=copy.deepcopy(encoder.source.kernel))
            fit_kernel(source.kernel, column.objects(), None)
            encoder = replace(encoder, source=source)
        rows = _sparse_rows(encoder, column)
        sparse = cls(encoder, np.unique(rows.indices))
        return sparse, sparse._narrowed(rows)

    @property
    def words(self) -> Array | None:
        """For a text, the word that each feature stands for."""
        words = words_of(self.encoder.source.kernel)
        return None if words is None or self.keys is None else words[self.keys]

    def _narrowed(self, rows: Any) -> Any:
        assert self.keys is not None
        values = rows.data
        if not has_features(self.encoder.source.kernel):
            values = values / np.sqrt(np.repeat(sizes := np.diff(rows.indptr), sizes))
        places = np.searchsorted(self.keys, rows.indices).clip(max=len(self.keys) - 1)
        values = (values * (self.keys[places] == rows.indices)).astype(np.float32)
        parts = (values, places.astype(np.int32), rows.indptr.astype(np.int32))
        return scipy.sparse.csr_array(parts, (rows.shape[0], len(self.keys)))

    def __call__(self, column: Column) -> Any:
        if self.keys is None:
            return self.encoder.encode(column)[0].astype(np.float32)
        return self._narrowed(_sparse_rows(self.encoder, column))


@stored("kept-records")
@dataclass
class KeptRecords:
    """All the training records, or a random part of them that has `MOST_ENTRIES`.

    Attributes
    ----------
    columns : list of Column
        One for each class.
    sparse : list of int
        The classes that they were kept for.
    """

    columns: list[Column]
    sparse: list[int]
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, prepared: PreparedRecords, chunks: Chunks, seed: int) -> "KeptRecords | None":
        """None, unless a label or a number has a neighbour that would gain by them."""
        schema, sample = prepared.schema, prepared.sample
        if prepared.n <= len(prepared.table):
            return None
        encoders = schema.encoders
        sparse = [
            index
            for index, encoder in enumerate(encoders)
            if is_lossy(encoder)
            and _is_sparse(encoder, sample[index])
            and any(encoders[c].source.kind in _TAUGHT for c in neighbours_of(schema, index))
        ]
        if not sparse:
            return None
        most = int(MOST_ENTRIES / sum(map(_entries, encoders, sample)))
        if most <= len(prepared.table):
            return None
        table, _ = chunks.sample(schema.columns, most, seed, floor=SAMPLE_FLOOR)
        return cls([encoder.source.read(table).owned() for encoder in encoders], sparse)

    @classmethod
    def of_sample(cls, training: TrainingSet, lossy: list[int]) -> "KeptRecords | None":
        """The sample itself, if these classes are several texts, which can then share words."""
        kernels = [training.schema.encoders[index].source.kernel for index in lossy]
        are_texts = len(lossy) > 1 and all(words_of(kernel) is not None for kernel in kernels)
        return cls(training.sample.columns, lossy) if are_texts else None

    def features(self, encoder: Encoder, index: int) -> tuple[LinearFeatures, Any]:
        """A class's map, and its features in all these records."""
        return self.cache.get(
            f"class {index}", lambda: LinearFeatures.fit(encoder, self.columns[index])
        )


def _entries(encoder: Encoder, column: Column) -> float:
    """About how many numbers a class adds to a record."""
    if not _is_sparse(encoder, column):
        return encoder.width + int(np.prod(column.values.shape[1:]))
    held = np.flatnonzero(column.observed)
    some = column.take(held[:: max(1, len(held) // _TRIAL_ROWS)])
    return 1 + float(_sparse_rows(encoder, some).nnz / len(some) * len(held) / len(column))
