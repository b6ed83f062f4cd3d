"""Features for text and sets that need no vocabulary, so a word may first appear at any time."""

from typing import Any

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.features._encoder import Encoder, blaming
from graphlearn.features._maps import FeatureMap
from graphlearn.kernels import Jaccard, Kernel, Spectrum, Text
from graphlearn.kernels.protocol import FeatureKernel, acts_as, foreign, hashed
from graphlearn.records import Column
from graphlearn.relations import ObjectClass


@stored("hashed-kernel")
class Hashed(FeatureKernel):
    """A kernel's features, hashed into ``width`` columns."""

    def __init__(self, kernel: Kernel, width: int) -> None:
        self.kernel, self.width = kernel, width

    def transform(self, objects: Any) -> Any:
        return hashed(self.kernel, objects, self.width)

    def _foreign(self, objects: Any) -> Array | None:
        return foreign(self.kernel, objects)


def is_hashed(source: ObjectClass) -> bool:
    return source.seen and acts_as(source.kernel, Jaccard, Spectrum, Text)


def hashing_encoder(source: ObjectClass, column: Column, width: int) -> Encoder:
    """Hashed features as they come: neither centred nor made uncorrelated."""
    with blaming(source):
        source.kernel.fit(column.objects())
    zeros: Array = np.zeros(width)
    kernel = Hashed(source.kernel, width)
    return Encoder(
        source, None, FeatureMap(kernel, None, np.eye(width), zeros, zeros + 1 / width, zeros, 1.0)
    )
