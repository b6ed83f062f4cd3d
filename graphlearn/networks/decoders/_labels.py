"""Labels: calibrated probabilities of the levels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import log_softmax

from graphlearn.core import Array, cached
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import Belief, Calibrated, Estimate, Evidence, Target
from graphlearn.networks.decoders._base import Decoder, Guesser, Misfit
from graphlearn.networks.decoders._stack import LogProbability, Stack
from graphlearn.networks.decoders._top_k import Ranking, ranking
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import FEW_LEVELS, Blend, HitRate, fit_temperature
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass

# The misfit, in nats, of a level that training never showed; no known level is given as much.
UNSEEN_MISFIT = 15.0
# The score of such a level among candidates: below all others, yet finite.
_NEVER = -1e6
# The fewest records with a level of their own, in another class, that can be calibrated apart.
_FEWEST_NOVEL = 20


@cached
@dataclass
class PriorPredictor(Predictor[Evidence]):
    """The same ``log_prior`` ``(levels,)`` for every record."""

    log_prior: Array

    def __call__(self, inputs: Evidence) -> Array:
        return np.tile(self.log_prior, (len(inputs.batch), 1))


def _by_temperature(answers: Array, gates: Array, codes: Array, weight: Array, _: Array) -> Blend:
    """The blend that only scales the first base learner, and so keeps its order of the levels."""
    weights = np.zeros((gates.shape[1], answers.shape[1]))
    weights[:, 0] = fit_temperature(answers[:, 0], codes, weight)
    return Blend(weights, np.zeros((gates.shape[1], answers.shape[2])))


def below_unseen(misfit: Array) -> Array:
    """Audit scores squashed to stay under that of an unseen level."""
    return np.where(misfit > 0, UNSEEN_MISFIT * np.tanh(misfit / UNSEEN_MISFIT), misfit)


def _level_features(target: Target) -> Array:
    return target.encoder.encode(target.schema.level_column(target.index))[0]


@cached
@dataclass
class LevelClassifier:
    """A belief to the probability of each level.

    Attributes
    ----------
    log_prior : (levels,)
    predictor : Calibrated or None
        Gives logits. A label that cannot be learned has none.
    hit_rate : HitRate or None
        Corrects the confidence of a label whose new records often bring a new level.
    novel_hit_rate : HitRate or None
        The same for a record with an unseen level of another class, such as a new artist. It
        resembles the training records less than they do each other.
    """

    log_prior: Array
    predictor: Calibrated | None = None
    hit_rate: HitRate | None = None
    novel_hit_rate: HitRate | None = None

    @classmethod
    def fit(cls, target: Target, *, quick: bool = False) -> "LevelClassifier":
        counts, sampled = target.domain.level_counts, target.sample.index_in(target.domain.levels)
        classifier, rows = cls(np.log(counts / counts.sum())), np.flatnonzero(sampled >= 0)
        classifier.predictor = target.network.model.predictors.get(target.index)
        if classifier.predictor is not None or not target.is_learnable(rows):
            return classifier
        outputs = np.tile(-counts / counts.sum(), (len(rows), 1))
        outputs[np.arange(len(rows)), sampled[rows]] += 1
        training = target.training_set(rows, outputs, _level_features(target), quick=quick)
        held_out, estimates = training.held_out, target.network.model.estimates(training)
        codes = sampled[held_out.rows]
        # A held-out record must not count towards the prior of its own level.
        left = np.tile(classifier.log_prior, (len(codes), 1))
        if len(counts) > FEW_LEVELS:
            left[np.arange(len(codes)), codes] += np.log1p(-1 / np.maximum(counts[codes], 2))
        estimates.append(Estimate(PriorPredictor(classifier.log_prior), left, 1.0))
        fit_blend = _by_temperature if estimates[0].is_final else Blend.for_levels
        regressions, log = [at for at, each in enumerate(estimates) if each.is_probability], None
        if regressions and len(counts) > FEW_LEVELS:
            log = LogProbability(regressions, prior=len(estimates) - 1)
        classifier.predictor, logits = Stack.fit(estimates, held_out, codes, fit_blend, log)
        logs = log_softmax(logits, axis=1)
        right = (logs.argmax(axis=1) == codes) & (counts[codes] > 1)
        top, covariates = np.exp(logs.max(axis=1)), held_out.spread[:, None]

        def hit_rate(among: Array) -> HitRate:
            among = among & held_out.evidence
            return HitRate.fit(top[among], covariates[among], right[among], held_out.weight[among])

        # Held out, a record whose level no other record has is like one with an unseen level.
        network = target.network
        rare = network.cache.get("rare levels", lambda: target.schema.rare_levels(network.batch, 1))
        novel = rare[held_out.rows] @ target.shown
        if np.sum(counts == 1) > max(0.01 * counts.sum(), 2):
            classifier.hit_rate = hit_rate(~novel)
        if len(np.unique(held_out.rows[novel])) >= _FEWEST_NOVEL:
            classifier.novel_hit_rate = hit_rate(novel)
        return classifier

    def log_proba(self, batch: FeatureBatch, belief: Belief, truth: Column | None = None) -> Array:
        if self.predictor is None:
            return PriorPredictor(self.log_prior)(Evidence(batch, belief))
        logs = log_softmax(self.predictor(Evidence(batch, belief), truth), axis=1)
        return np.where(belief.evidence[:, None], logs, self.log_prior)

    def confidence(self, target: Target, batch: FeatureBatch, belief: Belief, logs: Array) -> Array:
        """The probability that the likeliest level is right, allowing for unseen ones."""
        top, covariates = np.exp(logs.max(axis=1)), belief.spread[:, None]
        right = top if self.hit_rate is None else self.hit_rate(top, covariates)
        if self.novel_hit_rate is not None:
            novel = target.schema.rare_levels(batch, 0) @ target.shown
            right = np.where(novel, self.novel_hit_rate(top, covariates), right)
        return np.where(belief.evidence, right, np.nan)


@cached
@dataclass
class LabelDecoder(Decoder):
    """The decoder of ``kind="label"``.

    Attributes
    ----------
    classifier : LevelClassifier or None
    quick_classifier : LevelClassifier or None
        The one that audits.
    """

    questions: ClassVar = ("predict_proba", "confidence", "contributions")
    judged_by: ClassVar = "probabilities"
    is_scalar: ClassVar = True

    classifier: LevelClassifier | None = None
    quick_classifier: LevelClassifier | None = None

    @classmethod
    def suits(cls, source: ObjectClass) -> bool:
        return not source.stacked and source.dtypes[0] not in ("vector", "object")

    def fit(self, target: Target) -> LevelClassifier:
        return target.network.cache.fill(self, "classifier", lambda: LevelClassifier.fit(target))

    def candidates(self, target: Target) -> Array:
        return target.typed(target.domain.levels).copy()

    def levels(self, target: Target) -> Array:
        return self.candidates(target)

    def rank(self, target: Target, table: Table, candidates: Column | None, k: int) -> Ranking:
        classifier, levels = self.fit(target), target.domain.levels
        codes = np.arange(len(levels)) if candidates is None else candidates.index_in(levels)

        def scorer(batch: FeatureBatch, belief: Belief) -> Callable[[slice], Array]:
            logs = classifier.log_proba(batch, belief)
            logs = np.column_stack([logs, np.full(len(batch), _NEVER)])
            return lambda part: logs[:, codes[part]]

        objects = levels if candidates is None else candidates.objects()
        return ranking(target, table, scorer, target.typed(objects), k)

    def predict_proba(self, target: Target, table: Table) -> Array:
        return np.exp(target.ask(table, self.fit(target).log_proba))

    def quantities(self, target: Target) -> Callable[[FeatureBatch, Belief], Array]:
        classifier = self.fit(target)
        return lambda batch, belief: np.exp(classifier.log_proba(batch, belief))

    def misfit(self, target: Target) -> Misfit:
        """How much less likely the rest of the record makes its level."""
        classifier = target.network.cache.fill(
            self, "quick_classifier", lambda: LevelClassifier.fit(target, quick=True)
        )

        def misfit(shown: FeatureBatch, belief: Belief, whole: FeatureBatch) -> Array:
            truth = whole.columns[target.index]
            codes = truth.index_in(target.domain.levels)
            logs = classifier.log_proba(shown, belief, truth)[np.arange(len(codes)), codes]
            return below_unseen(classifier.log_prior[codes] - logs)

        return misfit

    def unseen(self, target: Target, column: Column) -> Array:
        if not len(target.domain.values) or target.schema.is_identifier(target.index):
            return super().unseen(target, column)
        return np.asarray(column.observed & (column.index_in(target.domain.levels) < 0))

    def outcomes(self, target: Target, table: Table, truth: Column) -> Array:
        best = target.ask(table, self.fit(target).log_proba).argmax(axis=1)
        return np.asarray(best == truth.index_in(target.domain.levels))

    def guesser(self, target: Target, level: float | None) -> Guesser:
        classifier = self.fit(target)

        def guess(batch: FeatureBatch, belief: Belief) -> tuple[Array, Array]:
            logs = classifier.log_proba(batch, belief)
            best = target.domain.levels[logs.argmax(axis=1)]
            return best, classifier.confidence(target, batch, belief, logs)

        return guess
