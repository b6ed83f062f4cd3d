"""A belief, and any members that are known, to the probability of each member of a set.

The members' indicators are regressed on the neighbours' whole kernels, and blended with those that
the belief implies. For very many members, the regression is on their leading singular directions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from graphlearn.core import Array, blocks, cached, generator, subsample
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import (
    Belief,
    Estimate,
    Evidence,
    Target,
    TrainingSet,
    by_decoding,
    by_whole_kernels,
    neighbours_of,
)
from graphlearn.networks.decoders._stack import Stack
from graphlearn.networks.decoders.sets._best_sets import best_set
from graphlearn.networks.decoders.sets._completion import SetCompletion
from graphlearn.networks.decoders.sets._sample import SetSample, SetValidation, soft_log
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import (
    Blend,
    Covariates,
    HitRate,
    MemberCorrections,
    MemberOdds,
    fit_temperature,
)
from graphlearn.numerics.ridge import MemberRidge

# The most validation rows that calibrate, and the most rows times members.
_VALIDATION_ROWS, _CELLS = 5000, 4_000_000
# A block of records holds about this many probabilities.
BLOCK_CELLS = 2**21
# The model's default share beside the whole kernels, which predict members better.
_MODEL_SHARE = 0.15


@cached
@dataclass
class BackupPredictor(Predictor[Evidence]):
    """A ``predictor`` that counts in full only where a record lacks all the ``neighbours``."""

    predictor: Predictor[Evidence]
    neighbours: Array

    def share(self, batch: FeatureBatch) -> Array:
        return np.where(batch.observed[:, self.neighbours].any(axis=1), _MODEL_SHARE, 1.0)[:, None]

    def __call__(self, inputs: Evidence) -> Array:
        return np.asarray(self.share(inputs.batch) * self.predictor(inputs))


def _estimates(target: Target, training: TrainingSet) -> list[Estimate]:
    """The regression on whole kernels, and the model's own prediction.

    The first is the more accurate, but only the second reaches the set through a missing class.
    """
    # Only the scale is fitted to the validation rows: a wide regression would overfit them.
    own = by_decoding(training, 1.0)
    agreement, power = np.sum(own.held_out * training.answers), np.sum(own.held_out**2)
    own.weight = float(max(agreement, 0.0) / (power or 1.0))
    if training.quick:
        return [own]
    backup = BackupPredictor(
        own.predictor, np.array(neighbours_of(target.schema, target.index), int)
    )
    share = training.held_out.collect(lambda batch, _: backup.share(batch))
    return [
        by_whole_kernels(training, 1 - _MODEL_SHARE),
        Estimate(backup, share * own.held_out, own.weight),
    ]


def _covariates(scores: Array, base: Array) -> Covariates:
    """The covariates of a member's log odds: its score, and the largest and the sum in its set."""
    rivals = [
        scores.max(axis=1, keepdims=True),
        np.log1p(scores.clip(0).sum(axis=1, keepdims=True)),
    ]
    return Covariates(base, [scores, soft_log(scores), soft_log(scores - 1)], rivals)


@cached
@dataclass
class MemberClassifier:
    """The probability of each member, and the chance that the best set is exactly right.

    Attributes
    ----------
    regression : MemberRidge or None
    completion : SetCompletion or None
    stack : Stack or None
        Gives the indicators less their means, in units of ``scale``; if members are many, along
        the regression's directions. A set that no other class tells of has none.
    scale : float
    odds : MemberOdds or None
    ties : MemberCorrections or None
    hit_rate : HitRate or None
        Corrects the product of the members' probabilities, as members do not come independently.
    temperature : float
        Corrects the sum of their evidence, for the same reason.
    """

    regression: MemberRidge | None = None
    completion: SetCompletion | None = None
    stack: Stack | None = None
    scale: float = 1.0
    odds: MemberOdds | None = None
    ties: MemberCorrections | None = None
    hit_rate: HitRate | None = None
    temperature: float = 1.0

    @classmethod
    def fit(cls, target: Target, *, quick: bool = False) -> "MemberClassifier":
        """A ``quick`` one is for an audit: it fits no kernel ridge, and completes no set."""
        classifier, sample = cls(), SetSample.of(target)
        if len(sample.rows) < 2 or not sample.sets[:, :-1].nnz:
            return classifier
        rng = generator(target.network.seed, "set", target.index)
        classifier.regression = regression = MemberRidge.fit(sample.sets[sample.rows], rng)
        most = min(_VALIDATION_ROWS, _CELLS // len(sample.counts))
        asked = classifier._learn_from_others(target, regression, most, rng, quick)
        if not quick:
            classifier.completion = SetCompletion.fit(
                target, asked or sample.validation_rows(most, rng)
            )
        return classifier

    def _learn_from_others(
        self,
        target: Target,
        regression: MemberRidge,
        most: int,
        rng: np.random.Generator,
        quick: bool,
    ) -> SetValidation | None:
        """Fit all but the completion, unless no record holds anything that is related."""
        sample = SetSample.of(target)
        rows, sets = sample.rows, sample.sets
        if not target.is_learnable(rows):
            return None
        if not (target.network.batch.observed[rows] & target.shown).any():
            return None
        outputs = regression.coordinates(sets[rows])
        outputs -= outputs.mean(axis=0)
        self.scale = float(outputs.std()) or 1.0
        training = target.training_set(rows, outputs / self.scale, quick=quick)
        held_out = training.held_out
        if not held_out.evidence.any():
            return None
        estimates = _estimates(target, training)
        self.stack, answers = Stack.fit(estimates, held_out, training.answers, Blend.for_values)

        chosen = subsample(len(answers), most, rng)
        origin, evidence = held_out.rows[chosen], held_out.evidence[chosen]
        truth, shifts = sets[origin].toarray() > 0, self.scale * answers[chosen]
        # A record must not count in the rates, or they would give its members away.
        rates = (sample.counts - truth) / (sample.held - 1)
        scores = rates + regression.members(shifts, own=sets[origin])
        # With few of the rows kept, each stands for a record of its own.
        weight = np.minimum(held_out.weight[chosen] * len(answers) / len(chosen), 1.0)
        covariates, askable = _covariates(scores, sample.base_odds(truth)), sample.counts > truth
        counts = (weight * evidence)[:, None] * askable
        self.odds = MemberOdds.fit(covariates, truth, counts, rng)
        odds, fold_of = self.odds(covariates), target.network.fold_of[origin]
        self.ties, shared = MemberCorrections.fit(odds, truth, counts), odds.copy()
        # The ties have enough weights to overfit these rows, so they are cross-fitted.
        for fold in np.unique(fold_of):
            out = fold_of == fold
            odds[out] = MemberCorrections.fit(shared, truth, counts * ~out[:, None])(shared[out])
        odds = np.where(evidence[:, None], odds, covariates.base)

        proba = expit(odds) * askable
        best = best_set(proba, np.zeros_like(truth[:, :-1]), sample.largest)
        right = (best == truth[:, :-1]).all(axis=1)
        top, hit_covariates = _chance_of(sample, proba, best, held_out.spread[chosen], right)
        self.hit_rate = HitRate.fit(top, hit_covariates, right, weight * evidence)
        # Each record's own set, against that of another.
        pair = [_evidence(odds, covariates.base, each) for each in (truth, rng.permutation(truth))]
        first = np.zeros(len(truth), dtype=int)
        self.temperature = fit_temperature(np.column_stack(pair), first, weight * evidence)
        return SetValidation(origin, weight, truth, odds)

    def _odds(self, sample: SetSample, points: Array) -> Array:
        """Each member's log odds, from the stack's predictions."""
        assert self.regression is not None
        assert self.odds is not None
        assert self.ties is not None
        scores = sample.rates + self.regression.members(self.scale * points)
        return self.ties(self.odds(_covariates(scores, sample.base_odds())))

    def misfit(self, target: Target, batch: FeatureBatch, belief: Belief, sets: Any) -> Array:
        """How much less likely, in nats, the records make their sparse ``sets``."""
        if self.stack is None:
            return np.zeros(len(batch))
        sample, points = SetSample.of(target), self.stack(Evidence(batch, belief))
        parts = [
            _evidence(self._odds(sample, points[rows]), sample.base_odds(), sets[rows].toarray())
            for rows in blocks(len(batch), BLOCK_CELLS // len(sample.counts))
        ]
        return -self.temperature * np.concatenate(parts)

    def proba(self, target: Target, batch: FeatureBatch, belief: Belief, known: Any) -> Array:
        """``(n, members + 1)``. A record with no evidence and nothing known gets the base rates."""
        sample = SetSample.of(target)
        base, begun = sample.base_odds(), known.sum(axis=1) > 0
        odds, told = np.tile(base, (len(batch), 1)), np.zeros(len(batch), dtype=bool)
        if self.stack is not None and belief.evidence.any():
            told = belief.evidence
            odds[told] = self._odds(sample, self.stack(Evidence(batch, belief))[told])
        if self.regression is not None and self.completion is not None and begun.any():
            odds[begun] = self.completion(
                sample, self.regression, known[begun], odds[begun], told[begun]
            )
            told = told | begun
        proba = np.where(told[:, None], expit(odds) * (sample.counts > 0), sample.rates)
        proba[known.nonzero()] = 1.0
        proba[begun, -1] = 0.0
        return proba

    def confidence(self, target: Target, belief: Belief, proba: Array, best: Array) -> Array:
        top, hit_covariates = _chance_of(SetSample.of(target), proba, best, belief.spread)
        right = top if self.hit_rate is None else self.hit_rate(top, hit_covariates)
        # A set is no likelier to be right than its most doubtful member.
        most = np.where(best, proba[:, :-1], 1 - proba[:, :-1]).min(axis=1, initial=1.0)
        return np.where(belief.evidence, np.minimum(right, most), np.nan)


def _evidence(odds: Array, base: Array, sets: Array) -> Array:
    """The log of how much likelier sets are by these odds than by the ``base`` ones."""
    gains = sets * (odds - base) - np.logaddexp(0, odds) + np.logaddexp(0, base)
    return np.asarray(gains[:, :-1].sum(axis=1))


def _chance_of(
    sample: SetSample, proba: Array, best: Array, spread: Array, own: Array | float = 0.0
) -> tuple[Array, Array]:
    """The probability of the sets ``best`` under independence, and the hit rate's covariates."""
    product = np.where(best, proba[:, :-1], 1 - proba[:, :-1]).prod(axis=1)
    seen = np.maximum(sample.times_seen(best) - own, 0)
    hit_covariates = [spread, np.log1p(seen), np.log1p(best.sum(axis=1))]
    return np.where(best.any(axis=1), product, proba[:, -1]), np.column_stack(hit_covariates)
