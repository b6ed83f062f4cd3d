"""Any object: chosen among candidates, by default those that training showed.

    log P(candidate | record) = temperature × the ranker's score + log(training count) + constant

The audit's score, or *misfit*, is minus the model's own score at a temperature of its own: the
object's calibrated pointwise mutual information with the rest of the record.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from graphlearn.core import Array, blocks, cached, generator, parallel_map, track
from graphlearn.networks.beliefs import VALIDATION_CELLS, Belief, HeldOut, Target, each_block
from graphlearn.networks.decoders._base import Decoder, Guesser, Misfit
from graphlearn.networks.decoders._distinct import Candidates
from graphlearn.networks.decoders._ranker import Ranker, Scores, fit_ranker, offers_of
from graphlearn.networks.decoders._top_k import Ranking, Scorer, ranking, reciprocal_ranks, settled
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import HitRate, fit_temperature
from graphlearn.records import Column, Table, positions

# The validation rows of a ranker, whose folds supply its candidates. One temperature and a hit rate
# need fewer.
_RANKED_ROWS, _VALIDATION_ROWS = 1500, 1000
# Enough records for a few weights.
_RECORDS = 400


def _held_out(target: Target, budget: int) -> HeldOut | None:
    """Validation rows from as few folds as hold `_RECORDS` distinct records."""
    network, rows = target.network, np.flatnonzero(target.sample.observed)
    if not target.is_learnable(rows):
        return None
    distinct = rows[np.unique(network.groups[0][rows], return_index=True)[1]]
    folds = 1 + int(np.searchsorted(np.bincount(network.fold_of[distinct]).cumsum(), _RECORDS))
    return target.held_out(rows[network.in_first_folds(folds)[rows]], budget)


def _budget(known: Candidates) -> int:
    return min(_VALIDATION_ROWS, VALIDATION_CELLS // len(known.counts))


def _temperature(scores: Array, truth: Array, weight: Array, prior: Array) -> float:
    listed = (weight > 0) & (truth >= 0)
    return fit_temperature(scores[listed], truth[listed], weight[listed], offset=prior)


def _log_prior(target: Target, counts: Array) -> Array:
    """Common objects are favoured, unless the model's own order is final."""
    counts = counts.clip(max=1) if target.network.model.is_final else counts
    return np.log(counts + 1e-100)


@cached
@dataclass
class CandidatePosterior:
    """The probability of each candidate: its prior, times the tempered evidence.

    Attributes
    ----------
    temperature : float
    hit_rate : HitRate or None
        From the top probability to the chance of being right, as the truth may be no candidate.
    """

    temperature: float = 1.0
    hit_rate: HitRate | None = None

    @classmethod
    def fit(
        cls, target: Target, known: Candidates, held_out: HeldOut, rankers: list[Ranker]
    ) -> "CandidatePosterior":
        """``rankers`` has, for each fold of the validation rows, the one that did not see it."""
        offers = offers_of(target, rankers, known.objects, known.features)
        share = _budget(known) / len(held_out.rows)
        rng = generator(target.network.seed, "posterior", target.index)
        used = held_out.evidence & (rng.random(len(held_out.rows)) < share)
        asked = np.split(used, np.cumsum([len(batch) for batch, _ in held_out.folds]))

        def ask(fold: int) -> Array:
            scores = rankers[fold].scores(target, offers[fold], *held_out.folds[fold])
            return scores(slice(None))[asked[fold]]

        scores = np.vstack(list(parallel_map(ask, range(len(rankers)))))
        truth, weight = known.index[held_out.rows[used]], held_out.weight[used]
        temperature = _temperature(scores, truth, weight, _log_prior(target, known.counts))
        listed = truth >= 0
        # A new record does not find its own object among the candidates, unless others had it too.
        counts = np.tile(known.counts.astype(float), (len(truth), 1))
        counts[listed, truth[listed]] -= 1
        posterior = softmax(temperature * scores + _log_prior(target, counts), axis=1)
        right = listed & (posterior.argmax(axis=1) == truth) & (known.counts[truth] > 1)
        top, covariates = posterior.max(axis=1), held_out.spread[used, None]
        return cls(temperature, HitRate.fit(top, covariates, right, weight))

    def choose(self, scores: Array, belief: Belief) -> tuple[Array, Array]:
        """From log posteriors to the likeliest object's index, and the chance that it is right."""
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
    ranker : Ranker or None
    posterior : CandidatePosterior or None
    audit_temperature : float or None
    """

    questions: ClassVar[tuple[str, ...]] = ("confidence",)

    known: Candidates | None = None
    ranker: Ranker | None = None
    posterior: CandidatePosterior | None = None
    audit_temperature: float | None = None

    def _known(self, target: Target) -> Candidates:
        def find() -> Candidates:
            return Candidates.of(target.sample, target.network.batch.block(target.index))

        return target.network.cache.fill(self, "known", find)

    def _validated(self, target: Target) -> tuple[Ranker, HeldOut | None, list[Ranker]]:
        """The ranker, its validation rows, and the ranker without each fold of them."""

        def fit() -> tuple[Ranker, HeldOut | None, list[Ranker]]:
            if (held_out := _held_out(target, _RANKED_ROWS)) is None:
                return Ranker.of_model(), None, []
            whole, apart = fit_ranker(target, held_out)
            return whole, held_out, apart

        return target.network.cache.get(f"rankers of {target.index}", fit)

    def _ranker(self, target: Target) -> Ranker:
        return target.network.cache.fill(self, "ranker", lambda: self._validated(target)[0])

    def _posterior(self, target: Target) -> CandidatePosterior:
        def fit() -> CandidatePosterior:
            _, held_out, rankers = self._validated(target)
            if held_out is None:
                return CandidatePosterior()
            return CandidatePosterior.fit(target, self._known(target), held_out, rankers)

        self._ranker(target)
        return target.network.cache.fill(self, "posterior", fit)

    def _among(self, target: Target, objects: Array, features: Array) -> Scorer:
        """The scorer of some candidates, with no prior."""
        ranker = self._ranker(target)
        return partial(ranker.scores, target, ranker.offer(target, objects, features))

    def _among_known(self, target: Target) -> Scorer:
        """The scorer that gives the default candidates' log posterior, up to a constant."""
        known, temperature = self._known(target), self._posterior(target).temperature
        prior, name = _log_prior(target, known.counts), f"offer of {target.index}"
        among = target.network.cache.get(
            name, lambda: self._among(target, known.objects, known.features)
        )

        def scorer(batch: FeatureBatch, belief: Belief) -> Scores:
            scores = among(batch, belief)
            return lambda part: temperature * scores(part) + prior[part]

        return scorer

    def fit(self, target: Target) -> object:
        return self._posterior(target)

    def candidates(self, target: Target) -> Array:
        return target.typed(self._known(target).objects).copy()

    def _as_given(self, target: Target, candidates: Column) -> Array:
        """The user's candidates as a ranking returns them."""
        return target.typed(candidates.objects())

    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        if candidates is None:
            objects = target.typed(self._known(target).objects)
            return ranking(target, table, self._among_known(target), objects, k)
        scorer = self._among(target, candidates.objects(), _features(target, candidates))
        return ranking(target, table, scorer, self._as_given(target, candidates), k)

    def predict_among(self, target: Target, table: Table, candidates: Column) -> Array:
        best = self.rank(target, table, candidates, 1).indices[:, 0]
        return np.asarray(self._as_given(target, candidates)[best])

    def misfit(self, target: Target) -> Misfit:
        """Minus the object's calibrated mutual information with the rest of the record."""

        def fit() -> float:
            if (held_out := _held_out(target, _budget(known := self._known(target)))) is None:
                return 1.0
            scores = held_out.collect(lambda _, belief: belief.score(known.features))
            truth, weight = known.index[held_out.rows], held_out.weight * held_out.evidence
            return _temperature(scores, truth, weight, np.log(known.counts))

        temperature = target.network.cache.fill(self, "audit_temperature", fit)
        return lambda _, belief, whole: -temperature * belief.score_own(whole.block(target.index))

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        """How well each record finds its own object among the distinct objects of all of them."""
        distinct = Candidates.of(truth, _features(target, truth), most=len(truth))
        scorer = self._among(target, distinct.objects, distinct.features)

        def ranks(block: Table) -> Array:
            own = distinct.index[positions(truth.rows, block.rows)]
            return reciprocal_ranks(scorer(*target.believe(block)), own, len(distinct.counts))

        return np.asarray(each_block(target.blocks(table), ranks))

    def guesser(self, target: Target, level: float | None) -> Guesser:
        posterior, scorer = self._posterior(target), self._among_known(target)
        objects = self._known(target).objects

        def guess(batch: FeatureBatch, belief: Belief) -> tuple[Array, Array]:
            best, confidence = posterior.choose(scorer(batch, belief)(slice(None)), belief)
            return objects[best], confidence

        return guess
