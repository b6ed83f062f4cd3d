"""The objects that a class is predicted from by default, and how far to trust the choice."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from graphlearn.calibration import HitRate, fit_temperature
from graphlearn.core import Array
from graphlearn.networks.beliefs._held_out import Trials
from graphlearn.networks.beliefs._protocol import Belief
from graphlearn.records import Column

MAX_CANDIDATES = 5000


@dataclass
class Catalogue:
    """Distinct training objects. ``index`` places each sampled record among them, or is -1."""

    objects: Array
    features: Array
    counts: Array
    index: Array

    @classmethod
    def of(cls, column: Column, features: Array, most: int = MAX_CANDIDATES) -> "Catalogue":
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


@dataclass
class ObjectDecoder:
    """The posterior over a catalogue: its prior, times the tempered evidence."""

    catalogue: Catalogue
    temperature: float = 1.0
    hit_rate: HitRate | None = None

    @classmethod
    def fit(cls, catalogue: Catalogue, trials: Trials) -> "ObjectDecoder":
        scores = trials.collect(lambda _, belief: belief.score(catalogue.features))
        truth, log_prior = catalogue.index[trials.rows], np.log(catalogue.counts)
        listed = trials.evidence & (truth >= 0)
        temperature = fit_temperature(
            scores[listed], truth[listed], trials.weight[listed], offset=log_prior
        )
        # A new record does not find its own object in the catalogue, unless others had it too.
        counts = np.tile(catalogue.counts.astype(float), (len(truth), 1))
        counts[listed, truth[listed]] -= 1
        posterior = softmax(temperature * scores + np.log(counts + 1e-100), axis=1)
        right = listed & (posterior.argmax(axis=1) == truth) & (catalogue.counts[truth] > 1)
        used = trials.evidence
        top, clues = posterior.max(axis=1)[used], trials.spread[used, None]
        return cls(
            catalogue, temperature, HitRate.fit(top, clues, right[used], trials.weight[used])
        )

    def scores(self, belief: Belief, part: slice = slice(None)) -> Array:
        evidence = self.temperature * belief.score(self.catalogue.features[part])
        return evidence + np.log(self.catalogue.counts[part])

    def choose(self, _: object, belief: Belief) -> tuple[Array, Array]:
        """The likeliest object's index, and the probability that it is right."""
        scores = self.scores(belief)
        top = softmax(scores, axis=1).max(axis=1)
        if self.hit_rate is not None:
            top = self.hit_rate(top, belief.spread[:, None])
        return settled(scores).argmax(axis=1), np.where(belief.evidence, top, np.nan)


def settled(scores: Array) -> Array:
    """Scores without their last bits, so that equal candidates tie whatever BLAS made of them."""
    split = scores * (2.0**20 + 1)
    return split - (split - scores)
