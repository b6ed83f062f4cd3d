"""A relation's sum over the sparse features of a text or a set: a row for each word.

Hashed into a few hundred columns, a text loses most of what it says of a label. These sums lose
only the rarest words, once their room is full. They weigh all records alike, as the perceptron's
steps nearly do for such wide features, and so the order of a stream does not matter to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import scipy.sparse

from graphlearn.core import Array, stored
from graphlearn.features import Encoder, has_sparse_features
from graphlearn.kernels.protocol import distinct_keys
from graphlearn.networks.encoding import Members
from graphlearn.networks.perceptron._steps import CodedFeatures, CodedWords

# The cells of all the sums together (64 MB), and the fewest and the most words in one.
_CELLS, _FEWEST_WORDS, _MOST_WORDS = 2**23, 2**10, 2**18
# A full sum keeps this share of its words, which leaves new ones the time to become common.
_KEPT = 0.75
# The kinds of class whose decoders blend base learners.
_PARTNER_KINDS = ("label", "number", "vector")


@stored("sparse-sum")
@dataclass
class SparseSum:
    """Sums over the records that hold two classes: x of the ``source``, and φ of the ``partner``.

    Attributes
    ----------
    source, partner : int
    keys : (words,)
        Sorted: the words, grams or members that x has columns for.
    products : (words, 1 + width)
        Σ x [1, φ]ᵀ.
    squares : (words,)
        Σ x².
    totals : (1 + width,)
        Σ [1, φ].
    """

    source: int
    partner: int
    keys: Array
    products: Array
    squares: Array
    totals: Array

    @classmethod
    def empty(cls, source: int, partner: int, width: int) -> "SparseSum":
        keys, products = np.zeros(0, np.uint64), np.zeros((0, 1 + width))
        return cls(source, partner, keys, products, np.zeros(0), np.zeros(1 + width))

    def changed(self, change: Array) -> "SparseSum":
        """The sums over the partner's new features, [1, φ] @ ``change``."""
        return replace(self, products=self.products @ change, totals=self.totals @ change)

    def plus(self, words: CodedFeatures, partner: CodedFeatures, most: int) -> "SparseSum":
        """The sums with a block of records, over at ``most`` so many words."""
        both = (words.codes < len(words.table)) & (partner.codes < len(partner.table))
        if not both.any():
            return self
        assert isinstance(words, CodedWords)
        cells = np.ones(both.sum()), (words.codes[both], partner.codes[both])
        beside = (
            scipy.sparse.csr_array(cells, (len(words.table), len(partner.table))) @ partner.table
        )
        keys = distinct_keys(np.append(self.keys, words.keys))
        old, new = np.searchsorted(keys, self.keys), np.searchsorted(keys, words.keys)
        products, squares = np.zeros((len(keys), len(self.totals))), np.zeros(len(keys))
        products[old], squares[old] = self.products, self.squares
        products[new] += words.sparse.T @ beside
        squares[new] += words.sparse.power(2).T @ beside[:, 0]
        if len(keys) > most:
            kept = np.sort(np.argsort(-squares, kind="stable")[: int(_KEPT * most)])
            keys, products, squares = keys[kept], products[kept], squares[kept]
        totals = self.totals + beside.sum(axis=0)
        return replace(self, keys=keys, products=products, squares=squares, totals=totals)


def empty_sums(encoders: Sequence[Encoder], relations: list[Members]) -> list[SparseSum]:
    """One for each class with sparse features, and each related class that they may predict."""
    sources = {index for index, encoder in enumerate(encoders) if has_sparse_features(encoder)}
    pairs = {
        pair for members in relations for pair in permutations(members, 2) if pair[0] in sources
    }
    return [
        SparseSum.empty(source, partner, encoders[partner].width)
        for source, partner in sorted(pairs)
        if encoders[partner].width and encoders[partner].source.kind in _PARTNER_KINDS
    ]


def most_words(sums: list[SparseSum]) -> int:
    """The room of each of some sums."""
    width = sum(len(total.totals) + 2 for total in sums)
    return int(np.clip(_CELLS // max(width, 1), _FEWEST_WORDS, _MOST_WORDS))
