"""Any object: chosen among candidates, by default those that training showed.

    log P(candidate | record) = temperature × the belief's score + log(training count) + constant

The audit's score, or *misfit*, is minus the first term: the object's calibrated pointwise mutual
information with the rest of the record.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from graphlearn.core import Array, blocks, cached, parallel_map, track
from graphlearn.networks.beliefs import VALIDATION_CELLS, Belief, Target, each_block
from graphlearn.networks.decoders._base import Decoder, Guesser, Misfit
from graphlearn.networks.decoders._top_k import Ranking, ranking, reciprocal_ranks, settled
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import HitRate, fit_temperature
from graphlearn.records import Column, Table, positions

MAX_CANDIDATES = 5000
# One temperature and a hit rate need few validation rows.
_VALIDATION_ROWS = 1000


@cached
@dataclass
class Candidates:
    """The distinct objects of a sample.

    Attributes
    ----------
    objects : (c,) or (c, d)
    features : (c, width)
    counts : (c,)
        How many records hold each.
    index : (n,)
        Each record's place among them, or -1.
    """

    objects: Array
    features: Array
    counts: Array
    index: Array

    @classmethod
    def of(cls, column: Column, features: Array, most: int = MAX_CANDIDATES) -> "Candidates":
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


@cached
@dataclass
class CandidatePosterior:
    """The probability of each candidate: its prior, times the tempered evidence.

    Attributes
    ----------
    candidates : Candidates
    temperature : float
    hit_rate : HitRate or None
        From the top probability to the chance of being right, as the truth may be no candidate.
    """

    candidates: Candidates
    temperature: float = 1.0
    hit_rate: HitRate | None = None

    @classmethod
    def fit(cls, target: Target, known: Candidates) -> "CandidatePosterior":
        rows = np.flatnonzero(target.sample.observed)
        if not target.is_learnable(rows):
            return cls(known)
        held_out = target.held_out(
            rows, min(_VALIDATION_ROWS, VALIDATION_CELLS // len(known.counts))
        )
        scores = held_out.collect(lambda _, belief: belief.score(known.features))
        truth, used = known.index[held_out.rows], held_out.evidence
        listed = used & (truth >= 0)
        temperature = fit_temperature(
            scores[listed], truth[listed], held_out.weight[listed], offset=np.log(known.counts)
        )
        # A new record does not find its own object among the candidates, unless others had it too.
        counts = np.tile(known.counts.astype(float), (len(truth), 1))
        counts[listed, truth[listed]] -= 1
        posterior = softmax(temperature * scores + np.log(counts + 1e-100), axis=1)
        right = listed & (posterior.argmax(axis=1) == truth) & (known.counts[truth] > 1)
        top, covariates = posterior.max(axis=1)[used], held_out.spread[used, None]
        return cls(
            known, temperature, HitRate.fit(top, covariates, right[used], held_out.weight[used])
        )

    def scorer(self, _: FeatureBatch, belief: Belief) -> Callable[[slice], Array]:
        """A function from a slice of the candidates to their log posterior, up to a constant."""
        features, counts = self.candidates.features, self.candidates.counts
        return lambda part: self.temperature * belief.score(features[part]) + np.log(counts[part])

    def choose(self, batch: FeatureBatch, belief: Belief) -> tuple[Array, Array]:
        """The likeliest object's index, and the probability that it is right."""
        scores = self.scorer(batch, belief)(slice(None))
        top = softmax(scores, axis=1).max(axis=1)
        if self.hit_rate is not None:
            top = self.hit_rate(top, belief.spread[:, None])
        return settled(scores).argmax(axis=1), np.where(belief.evidence, top, np.nan)


def _features(target: Target, column: Column) -> Array:
    parts, features = blocks(len(column), 2048), np.empty((len(column), target.encoder.width))

    def encode(rows: slice) -> None:
        features[rows] = target.encoder.encode(column.take(rows))[0]

    for _ in track(parallel_map(encode, parts), "Reading candidates", len(parts)):
        pass
    return features


@cached
@dataclass
class CandidateDecoder(Decoder):
    """The decoder of ``kind="object"``. It needs only a kernel, so other kinds start from it.

    Attributes
    ----------
    known : Candidates or None
    posterior : CandidatePosterior or None
    """

    questions: ClassVar[tuple[str, ...]] = ("confidence",)

    known: Candidates | None = None
    posterior: CandidatePosterior | None = None

    def _known(self, target: Target) -> Candidates:
        def find() -> Candidates:
            return Candidates.of(target.sample, target.network.batch.block(target.index))

        return target.network.cache.fill(self, "known", find)

    def _posterior(self, target: Target) -> CandidatePosterior:
        return target.network.cache.fill(
            self, "posterior", lambda: CandidatePosterior.fit(target, self._known(target))
        )

    def fit(self, target: Target) -> object:
        return self._posterior(target)

    def candidates(self, target: Target) -> Array:
        return target.typed(self._known(target).objects).copy()

    def _as_given(self, target: Target, candidates: Column) -> Array:
        """The user's candidates as a ranking returns them."""
        return target.typed(candidates.objects())

    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        if candidates is None:
            posterior = self._posterior(target)
            objects = target.typed(posterior.candidates.objects)
            return ranking(target, table, posterior.scorer, objects, k)
        features = _features(target, candidates)

        def scorer(_: FeatureBatch, belief: Belief) -> Callable[[slice], Array]:
            return lambda part: belief.score(features[part])

        return ranking(target, table, scorer, self._as_given(target, candidates), k)

    def predict_among(self, target: Target, table: Table, candidates: Column) -> Array:
        best = self.rank(target, table, candidates, 1).indices[:, 0]
        return np.asarray(self._as_given(target, candidates)[best])

    def confidence(self, target: Target, table: Table) -> Array:
        return self.guess(target, table, None).certainty

    def misfit(self, target: Target) -> Misfit:
        """Minus the object's calibrated mutual information with the rest of the record."""
        temperature = self._posterior(target).temperature
        return lambda _, belief, whole: -temperature * belief.score_own(whole.block(target.index))

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        """How well each record finds its own object among the distinct objects of all of them."""
        features = _features(target, truth)
        distinct = Candidates.of(truth, features, most=len(truth)).features

        def ranks(block: Table) -> Array:
            _, belief = target.believe(block)
            own = belief.score_own(features[positions(truth.rows, block.rows)])
            return reciprocal_ranks(lambda part: belief.score(distinct[part]), own, len(distinct))

        return np.asarray(each_block(target.blocks(table), ranks))

    def guesser(self, target: Target, level: float | None) -> Guesser:
        posterior = self._posterior(target)

        def guess(batch: FeatureBatch, belief: Belief) -> tuple[Array, Array]:
            best, confidence = posterior.choose(batch, belief)
            return posterior.candidates.objects[best], confidence

        return guess
