"""The distinct objects of a column, which serve as candidates."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.records import Column

MAX_CANDIDATES = 5000


@cached
@dataclass
class Candidates:
    """The distinct objects of a sample.

    Attributes
    ----------
    objects : (c,) or (c, d)
    features : (c, width)
    counts : (c,)
        How many records hold each.
    index : (n,)
        Each record's place among them, or -1.
    """

    objects: Array
    features: Array
    counts: Array
    index: Array

    @classmethod
    def of(cls, column: Column, features: Array, most: int = MAX_CANDIDATES) -> "Candidates":
        """The commonest objects of a sample, in order of first appearance."""
        rows = np.flatnonzero(column.observed)
        objects, codes = column.distinct()
        keys = codes[rows]
        if column.is_vectors or column.dtype == "object":
            # Graphs, sets and vectors are the same object if their features are the same.
            mix = np.random.default_rng(0).standard_normal(features.shape[1])
            keys = (features[rows] @ mix).round(9)
        _, first, inverse, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        kept = np.lexsort((first, -counts))[:most]
        kept = kept[np.argsort(first[kept])]
        place = np.full(len(first), -1)
        place[kept] = np.arange(len(kept))
        index = np.full(len(column), -1)
        index[rows] = place[inverse]
        examples = rows[first[kept]]
        return cls(objects[codes[examples]], features[examples], counts[kept], index)
