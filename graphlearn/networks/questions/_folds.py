"""Recognising a training record, so that an audit judges it by a model that did not see it."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.networks.beliefs import Model, SampledModel
from graphlearn.networks.encoding import FeatureBatch


def _keys(batch: FeatureBatch) -> Array:
    """Two random projections, which only equal records share."""
    return batch.features @ np.random.default_rng(0).standard_normal((batch.bounds[-1], 2))


@cached
@dataclass
class SampleFolds:
    """The folds of a network's sample.

    Attributes
    ----------
    models : list of Model
        For each fold, the model that did not see it.
    keys : (n, 2)
        The sampled records' fingerprints, in order of the first.
    folds : (n,)
        Their folds.
    """

    models: list[Model]
    keys: Array
    folds: Array

    @classmethod
    def of(cls, network: SampledModel) -> "SampleFolds":
        keys = _keys(network.batch)
        order = np.argsort(keys[:, 0].round(7), kind="stable")
        return cls(network.fold_models, keys[order], network.fold_of[order])

    def find(self, batch: FeatureBatch) -> Array:
        """Each record's fold, or the number of folds if the sample lacks it."""
        own = _keys(batch)
        place = np.searchsorted(self.keys[:, 0].round(7), own[:, 0].round(7))
        place = place.clip(max=len(self.keys) - 1)
        same = np.abs(self.keys[place] - own).max(axis=1, initial=0) < 1e-7
        return np.where(same, self.folds[place], len(self.models))
