"""Fills for many classes from one pass of expected features, each with its own correction.

It serves a Gaussian network's table of labels and numbers, or any table of many classes. Each fill
is read off linearly, and a correction, fitted when the column is first filled, adds what that
misses. Other classes and other networks fill what ``predict`` answers.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, parallel_map, track
from graphlearn.networks.beliefs._target import Target, each_block
from graphlearn.networks.decoders._base import FeatureReader
from graphlearn.networks.filling._trial import Trial
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.records import Table

# With objects among up to so many classes, `predict` knows more, and takes little enough time.
_FEW_CLASSES = 12


@dataclass
class OnePass:
    """The ``readers`` of those classes with gaps whose model and kind allow this way."""

    fitted: FittedNetwork
    readers: dict[int, FeatureReader]

    @classmethod
    def of(cls, fitted: FittedNetwork, classes: list[int]) -> "OnePass":
        decoders, model = fitted.decoders, fitted.model
        plain = all(decoder.is_scalar for decoder in decoders)
        if not model.has_expectations or (not plain and len(decoders) <= _FEW_CLASSES):
            return cls(fitted, {})
        classes = list(filter(model.expects, classes))
        readers = {index: decoders[index].from_features(Target(fitted, index)) for index in classes}
        found = cls(fitted, {index: reader for index, reader in readers.items() if reader})
        if found._uncorrected():
            # Through the cache, so that threads that fill partitions do not each do it.
            fitted.cache.get(f"corrections of {found._uncorrected()}", found._correct)
        return found

    def _uncorrected(self) -> list[int]:
        decoders, corrections = self.fitted.decoders, self.fitted.corrections
        return [i for i in self.readers if decoders[i].is_scalar and corrections[i] is None]

    def _correct(self) -> bool:
        fitted, classes = self.fitted, self._uncorrected()
        trial = fitted.cache.get("trial", lambda: Trial.of(fitted))
        found = parallel_map(
            lambda i: trial.correction(Target(fitted, i), self.readers[i]), classes
        )
        for index, correction in zip(classes, track(found, "Learning", len(classes)), strict=True):
            fitted.corrections[index] = correction
        return True

    def _outputs(self, index: int, expected: Array) -> Array:
        bounds, correction = self.fitted.schema.bounds, self.fitted.corrections[index]
        linear = self.readers[index].linear(expected[:, bounds[index] : bounds[index + 1]])
        return linear if correction is None else linear + correction(expected)

    def values(self, table: Table, gaps: dict[int, Array]) -> dict[int, Array]:
        """For each class that has a reader, the values of its ``gaps``, which are a mask."""
        schema = self.fitted.schema
        blocks = schema.blocks(table) if self.readers else []
        starts = np.cumsum([0, *map(len, blocks)])

        def guess(number: int) -> list[Array]:
            expected = self.fitted.model.expectations(schema.encode(blocks[number]))
            rows = slice(starts[number], starts[number + 1])
            return [
                reader.values(self._outputs(index, expected[gaps[index][rows]]))
                for index, reader in self.readers.items()
            ]

        parts = track(parallel_map(guess, range(len(blocks))), "Predicting", len(blocks))
        return dict(zip(self.readers, map(np.concatenate, zip(*parts, strict=True)), strict=True))

    def shares(self, index: int, table: Table) -> Array:
        """How much the records favour each level of a label that they lack, ``(n, levels)``."""
        schema, model = self.fitted.schema, self.fitted.model
        if index not in self.readers:
            return self.fitted.decoders[index].predict_proba(Target(self.fitted, index), table)

        def outputs(block: Table) -> Array:
            return self._outputs(index, model.expectations(schema.encode(block)))

        return np.asarray(each_block(schema.blocks(table), outputs))
