"""A new network is an estimator with ``_learn``, and a `Model`."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlearn.networks import Network
from graphlearn.networks.beliefs import Belief, Model, by_regression
from graphlearn.networks.encoding import fit_class, prepare
from graphlearn.networks.stored import FittedNetwork


class Dot(Belief):
    def score(self, candidates):
        return self.mean @ candidates.T

    def score_own(self, features):
        return np.sum(self.mean * features, axis=1)


@dataclass
class Moments(Model):
    """Expects whatever went with the record's features in training."""

    moments: np.ndarray
    relations: int

    def belief(self, batch, target):
        mean = batch.features @ self.moments[:, batch.bounds[target] : batch.bounds[target + 1]]
        return Dot(mean, 1 / (1 + batch.observed.sum(axis=1)), batch.observed.any(axis=1), mean)

    def without(self, sample, rows):
        return Moments(np.cov(sample.features[~rows].T), self.relations)

    def estimates(self, training):
        return [by_regression(training)]

    def strengths(self, sample):
        return np.ones(self.relations)


class MomentNetwork(Network):
    graph, kernels, max_rank, n_jobs, random_state = None, None, 8, 1, 0

    def _learn(self, chunks, declaration, target, seed):
        ranks, fit = lambda sources: [8] * len(sources), partial(fit_class, seed=seed)
        prepared = prepare(chunks, declaration, target, seed, ranks, fit)
        features = prepared.schema.encode_columns(prepared.sample).features
        model = Moments(np.cov(features.T), len(prepared.schema.relations))
        return FittedNetwork(prepared.schema, model, prepared.sample, seed)


def test_four_methods_answer_every_question(flowers):
    network, new = MomentNetwork().fit(flowers(200)), flowers(100, seed=1)
    assert network.score(new, "kind") > 0.9
    low, high = network.predict_interval(new, "height").T
    assert 0.8 < np.mean((low < new["height"]) & (new["height"] < high)) <= 1
    assert network.impute([{"height": 20.0}], min_confidence=0)[0]["name"].startswith("canina")
    assert np.isfinite(network.audit(new)["shape"]).all()
