"""Training records with cells hidden, as models that never saw them would fill those cells."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from graphlearn.core import Array, generator, parallel_map
from graphlearn.networks.beliefs._target import SampledModel, Target
from graphlearn.networks.decoders._base import FeatureReader
from graphlearn.networks.filling._correction import Correction

# Each pass hides one in so many of a record's classes, which leaves its gaps much as they were.
_PASSES = 10
# A correction learns from at most so many records, and in a wide table from fewer, so that the
# squares of all the classes' counts stay near the budget. With too few, it could show no gain.
_MOST_ROWS, _LEAST_ROWS, _BUDGET, _TOO_FEW = 2000, 200, 8e7, 30
# So many times that number are hidden and filled, as some of them lack any one class.
_SPARE = 1.5
# Each level of a label has its own coefficient for each record.
_MOST_OUTPUTS = 128


def _rows_for(network: SampledModel) -> int:
    return int(np.clip(np.sqrt(_BUDGET / len(network.sample)), _LEAST_ROWS, _MOST_ROWS))


@dataclass
class Trial:
    """Every cell of some records, hidden once.

    Attributes
    ----------
    rows : (m,)
        Records of the sample, in random order.
    passes : (m, classes) of int
        The pass that hid each class.
    expected : (passes, m, features)
    related : (classes, classes) of bool
        Which classes share a relation, or are the same.
    """

    rows: Array
    passes: Array
    expected: Array
    related: Array

    @classmethod
    def of(cls, network: SampledModel) -> "Trial":
        rng, batch = generator(network.seed, "fills"), network.batch
        rows = rng.permutation(len(batch))[: int(_SPARE * _rows_for(network))]
        dealt = np.arange(len(network.sample)) % _PASSES
        passes = rng.permuted(np.tile(dealt, (len(rows), 1)), axis=1)
        expected = np.zeros((dealt.max() + 1, len(rows), batch.bounds[-1]), dtype=np.float32)
        models, fold_of = network.fold_models, network.fold_of[rows]

        def fill(fold: int) -> None:
            own = np.flatnonzero(fold_of == fold)
            records = batch.take(rows[own])
            for number, features in enumerate(expected):
                shown = records.showing(passes[own] != number)
                features[own] = models[fold].expectations(shown)[:, : features.shape[1]]

        list(parallel_map(fill, np.unique(fold_of).tolist()))
        related = np.eye(len(dealt), dtype=bool)
        for members in network.schema.relations:
            for first, second in combinations(members, 2):
                related[first, second] = related[second, first] = True
        return cls(rows, passes, expected, related)

    def correction(self, target: Target, reader: FeatureReader) -> Correction:
        """What the linear fills of a class miss, of all that its relations could tell."""
        schema, index = target.schema, target.index
        held = np.flatnonzero(target.network.batch.observed[self.rows, index])
        held = held[: _rows_for(target.network)]
        # A class that shares a column with the target would give it away in the trial.
        alone = np.count_nonzero(~target.shown) == 1
        if len(held) < _TOO_FEW or len(reader.linear.offset) > _MOST_OUTPUTS or not alone:
            return Correction()
        owners = np.repeat(np.arange(len(schema.encoders)), np.diff(schema.bounds))
        features = self.expected[self.passes[held, index], held]
        return Correction.fit(
            features,
            np.where(self.related[index, owners], owners, -1),
            index,
            reader.outputs(self.rows[held]),
            reader.linear(features[:, owners == index]),
        )
