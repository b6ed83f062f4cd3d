"""Features for text and sets that need no vocabulary, so a word may first appear at any time."""

from dataclasses import replace
from typing import Any

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.features._encoder import Encoder, blaming
from graphlearn.features._maps import FeatureMap
from graphlearn.kernels import Jaccard, Kernel, Spectrum, Text
from graphlearn.kernels.protocol import Counts, FeatureKernel, acts_as, counted, foreign, hashed
from graphlearn.relations import ObjectClass


def sparse_features(kernel: Kernel, objects: Any) -> Counts:
    """The roots of the counts of each object's words, grams or members, at unit length.

    No fit changes them, so sums over a stream stay valid. The roots keep a word that is repeated
    from drowning the rest.
    """
    counts = counted(kernel, objects)
    return replace(counts, values=np.sqrt(counts.values)).normalized()


@stored("hashed-kernel")
class Hashed(FeatureKernel):
    """`sparse_features`, hashed into ``width`` columns.

    If it is ``weighted``, as in files of versions 1 and 2, the fitted kernel's own are hashed.
    """

    def __init__(self, kernel: Kernel, width: int, weighted: bool = False) -> None:
        self.kernel, self.width, self.weighted = kernel, width, weighted

    def transform(self, objects: Any) -> Any:
        if self.weighted:
            return hashed(self.kernel, objects, self.width)
        return sparse_features(self.kernel, objects).sketch(self.width)

    def _foreign(self, objects: Any) -> Array | None:
        return foreign(self.kernel, objects)


def is_hashed(source: ObjectClass) -> bool:
    return source.seen and acts_as(source.kernel, Jaccard, Spectrum, Text)


def has_sparse_features(encoder: Encoder) -> bool:
    """Whether an encoder's raw features are a hash of its `sparse_features`."""
    return isinstance(kernel := encoder.map.kernel, Hashed) and not kernel.weighted


def hashing_encoder(source: ObjectClass, objects: Array, width: int) -> Encoder:
    """Hashed features as they come: neither centred nor made uncorrelated.

    The class's kernel is fitted in place, which tells it the alphabet and changes no feature.
    """
    with blaming(source):
        source.kernel.fit(objects)
    zeros: Array = np.zeros(width)
    kernel = Hashed(source.kernel, width)
    return Encoder(
        source, None, FeatureMap(kernel, None, np.eye(width), zeros, zeros + 1 / width, zeros, 1.0)
    )
