"""The propensity score of a class: the chance that a record holds it, given the rest of the record.

A network learns a class, and calibrates its confidence, on the records that hold it. The score
shows where those say little of the records that lack it.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import expit, logit

from graphlearn.core import Array, cached, deal, generator
from graphlearn.networks.beliefs import Target
from graphlearn.networks.questions import FittedNetwork
from graphlearn.numerics import Logistic, Prior, fit_penalised
from graphlearn.records import Table

# Gaps depend on the record if held-out scores correlate with them by this many standard errors.
_LEAST_Z = 4.0
# The fewest records with the class, and without it, that could show that.
_FEWEST = 10
# The score is only compared with coarse thresholds, so its fit may stop early.
_STEPS = 25


@cached
@dataclass(frozen=True)
class Propensity:
    """A logistic regression on the other classes' features.

    Attributes
    ----------
    weights : (D,)
    intercept : float
    share : float
        Of the sample's records, those that hold the class.
    of_holders : float
        Their mean held-out score, which is near 1 if the record decides whether it has a gap.
    """

    weights: Array
    intercept: float
    share: float
    of_holders: float

    @classmethod
    def of(cls, target: Target) -> "Propensity | None":
        """None if the sample's gaps look completely random."""
        known = cast(FittedNetwork, target.network).propensities
        if target.index not in known:
            known[target.index] = cls._fit(target)
        return cast(Propensity | None, known[target.index])

    @classmethod
    def _fit(cls, target: Target) -> "Propensity | None":
        held, batch = target.sample.observed, target.network.batch
        if min(held.sum(), (~held).sum()) < _FEWEST:
            return None
        shown = batch.showing(target.shown)
        sizes = np.diff(batch.bounds)
        spreads = [np.sqrt(shown.block(index).var(axis=0).sum()) for index in range(len(sizes))]
        scale = np.repeat([1 / spread if spread else 0.0 for spread in spreads], sizes)
        centre = shown.features.mean(axis=0)
        features, base = (shown.features - centre) * scale, logit(held.mean())
        folds = deal(target.network.groups[0], 2, generator(0, "propensity"), held)
        weights, scores = np.zeros(len(scale)), np.zeros(len(held))
        for half in (folds == 0, folds == 1):
            own = _logistic(features[half], held[half], base)
            scores[~half] = features[~half] @ own
            weights += own / 2
        if (held - held.mean()) @ scores <= _LEAST_Z * held.std() * np.linalg.norm(scores):
            return None
        slope, shift = _logistic(np.column_stack([scores, np.ones(len(held))]), held, base)
        weights *= slope * scale
        of_holders = expit(base + shift + slope * scores[held]).mean()
        return cls(
            weights, float(base + shift - centre @ weights), float(held.mean()), float(of_holders)
        )

    def overlap(self, target: Target, table: Table) -> Array:
        """p(record | held) / p(record), up to 1: how well the holders represent each record."""
        blocks = (target.schema.encode(block, target.shown) for block in target.blocks(table))
        scores = np.concatenate([batch.features @ self.weights for batch in blocks])
        return np.asarray(np.minimum(expit(scores + self.intercept) / self.share, 1))


def _logistic(features: Array, held: Array, base: float) -> Array:
    loss = Logistic().total(held.astype(float), np.ones(len(held)), base)
    return fit_penalised(loss, features, Prior(np.zeros(features.shape[1]), 1.0), steps=_STEPS)
