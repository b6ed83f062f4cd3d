"""One linear model over several texts.

A word mostly means the same in a title as in a description. So it has one weight that the texts
share, and one for each text, with equal priors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array


@dataclass
class SharedWords:
    """``maps`` has, for each class, a sparse map to the features of all the texts, or None."""

    maps: list[Any]

    @classmethod
    def of(cls, words: Sequence[Array | None]) -> "SharedWords":
        """From the words that each class's features stand for; None if it is no text."""
        if len(texts := [own for own in words if own is not None]) < 2:
            return cls([None] * len(words))
        shared = np.unique(np.concatenate(texts))
        start, width, maps = len(shared), len(shared) + sum(map(len, texts)), list[Any]()
        for own in words:
            if own is None:
                maps.append(None)
                continue
            columns = np.column_stack([np.searchsorted(shared, own), start + np.arange(len(own))])
            values = np.full(columns.size, np.sqrt(0.5), np.float32)
            entries = values, columns.ravel(), 2 * np.arange(len(own) + 1)
            maps.append(scipy.sparse.csr_array(entries, shape=(len(own), width)))
            start += len(own)
        return cls(maps)

    def joined(self, blocks: Sequence[Any]) -> list[Any]:
        """The blocks of features of the other classes, and then one for all the texts."""
        pairs = list(zip(blocks, self.maps, strict=True))
        texts = [block @ to for block, to in pairs if to is not None]
        return [block for block, to in pairs if to is None] + ([sum(texts)] if texts else [])

    def apart(self, slopes: Array, joined: Sequence[Any]) -> list[Array]:
        """Each class's own slopes, from those ``(fits, features, outputs)`` of ``joined``."""
        parts = np.split(slopes, np.cumsum([block.shape[1] for block in joined]), axis=1)
        others = iter(parts)
        return [
            next(others) if to is None else np.array([to @ fit for fit in parts[-2]])
            for to in self.maps
        ]
