"""A belief, and any members that are known, to the probability of each member of a set.

Sets are sparse rows of indicators, whose last column stands for the set being empty.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit, logit
from scipy.stats import betabinom

from graphlearn.calibration import Blend, Clues, HitRate, MemberOdds
from graphlearn.core import Array, generator, parallel_map, stored, subsample
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._best_sets import best_set
from graphlearn.networks.decoders._stack import Stack
from graphlearn.networks.encoding._domain import SetDomain
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.solvers.ridge import MemberRidge

# The most held-out questions that calibrate, and the most questions times members.
_QUESTIONS, _CELLS = 5000, 4_000_000
# The share of its members that a partly known set lacks has this beta law: a quarter on average,
# and now and then nearly all.
_LACKING = (1, 3)
# The ridges tried for completion, in mean counts of a member.
_RIDGES = 2.0 ** np.arange(-3, 8)
# Folds are held out from the completion until they have this many records between them.
_ENOUGH = 1500
# Below this a score is mostly noise, and above it the odds follow its logarithm.
_FAINT = 0.02


def domain_of(target: Target) -> SetDomain:
    """A class that was wholly missing has no members."""
    return target.domain if isinstance(target.domain, SetDomain) else SetDomain()


def _counts(target: Target) -> Array:
    domain = domain_of(target)
    return np.append(domain.member_counts, domain.empty)


def _base_odds(target: Target, own: Array | float = 0.0) -> Array:
    """The members' log odds in training. A held-out record must not count its ``own``."""
    return np.asarray(logit((_counts(target) - own + 0.25) / (target.domain.held + 0.5)))


def _log_like(scores: Array) -> Array:
    return np.arcsinh(scores / _FAINT)


def _clues(scores: Array, base: Array) -> Clues:
    """A member's score, and how its rivals fare."""
    rivals = [
        scores.max(axis=1, keepdims=True),
        np.log1p(scores.clip(0).sum(axis=1, keepdims=True)),
    ]
    return Clues(base, [scores, _log_like(scores), _log_like(scores - 1)], rivals)


@dataclass
class Questions:
    """Held-out answers about the sample's sets.

    Attributes
    ----------
    rows, weight, spread, evidence : (questions,)
        As in `HeldOut`.
    truth : (questions, members + 1) of bool
    odds : (questions, members + 1)
        The log odds of each member, by the other classes.
    """

    rows: Array
    weight: Array
    spread: Array
    evidence: Array
    truth: Array
    odds: Array

    def cell_weights(self, target: Target) -> Array:
        """A member that no other record has would not have been asked about."""
        return self.weight[:, None] * (_counts(target) > self.truth)


@stored("set-completion")
@dataclass
class Completion:
    """The log odds of the members that a partly known set lacks.

    Attributes
    ----------
    regression : MemberRidge
    sizes, size_counts : (distinct sizes,)
        How many members the sample's sets have.
    odds : MemberOdds
    """

    regression: MemberRidge
    sizes: Array
    size_counts: Array
    odds: MemberOdds

    @classmethod
    def fit(
        cls, target: Target, sets: Any, regression: MemberRidge, asked: Questions
    ) -> "Completion":
        """Hide members of held-out sets, and learn from how well they are found again."""
        rng, fold_of = (
            generator(target.network.seed, "hiding", target.index),
            target.network.fold_of,
        )
        held = target.sample.observed
        sizes = np.unique(sets[held][:, :-1].sum(axis=1), return_counts=True)
        lacking = rng.beta(*_LACKING, (len(asked.rows), 1))
        known = asked.truth & (rng.random(asked.truth.shape) >= lacking)
        known[:, -1] = False
        used = known.any(axis=1) & (
            fold_of[asked.rows] * held.sum() < _ENOUGH * (fold_of.max() + 1)
        )
        known, truth, fold = known[used], asked.truth[used], fold_of[asked.rows[used]]
        folds, shown = np.unique(fold), scipy.sparse.csr_array(known, dtype=float)

        def without(k: int) -> MemberRidge:
            return MemberRidge.fit(sets[fold_of != k], generator(target.network.seed, "members", k))

        models = list(parallel_map(without, folds.tolist()))

        def scores_at(ridge: float) -> Array:
            scores = np.zeros(known.shape)
            for k, model in zip(folds, models, strict=True):
                scores[fold == k] = replace(model, ridge=ridge)(shown[fold == k])
            return scores

        def agreement(ridge: float) -> float:
            scores = scores_at(ridge).clip(0)
            return float(scores[truth].sum() / (np.linalg.norm(scores) or 1.0))

        ridge = float(max(_RIDGES * sets.nnz / sets.shape[1], key=agreement))
        completion = cls(replace(regression, ridge=ridge), *sizes, MemberOdds(np.zeros(0)))
        clues = completion._clues(
            scores_at(ridge), known.sum(axis=1), asked.odds[used], _base_odds(target, truth)
        )
        completion.odds = MemberOdds.fit(
            clues, truth, asked.cell_weights(target)[used] * ~known, rng
        )
        return completion

    def _lacking(self, known: Array) -> Array:
        """How many members a set is expected to lack, given how many are known."""
        counts, index = np.unique(known, return_inverse=True)
        gaps = self.sizes - counts[:, None]
        chances = self.size_counts * betabinom.pmf(gaps, self.sizes, *_LACKING)
        # One more record, with the usual share lacking, serves a set larger than any in training.
        extra, usual = 1 / (counts + 1), counts * _LACKING[0] / _LACKING[1]
        lacking = ((chances * gaps).sum(axis=1) + extra * usual) / (chances.sum(axis=1) + extra)
        return np.asarray(lacking[index, None])

    def _clues(self, scores: Array, known: Array, odds: Array, base: Array) -> Clues:
        total = scores.clip(0).sum(axis=1, keepdims=True) + _FAINT
        lacking = self._lacking(known)
        # The members that are lacking, dealt out in proportion to the scores.
        dealt = scores * (lacking / total)
        rising = [dealt, _log_like(dealt), scores, _log_like(scores), odds - base]
        return Clues(base, rising, [np.log(lacking), np.log(total), np.log(known[:, None])])

    def __call__(self, known: Any, odds: Array, base: Array) -> Array:
        return self.odds(self._clues(self.regression(known), known.sum(axis=1), odds, base))


@stored("member-classifier")
@dataclass
class MemberClassifier:
    """The probability of each member, and the chance that the best set is exactly right.

    Attributes
    ----------
    completion : Completion or None
    stack : Stack or None
        Gives the indicators less their means, in units of ``scale``; if members are many, along
        the completion's directions. A set that no other class tells of has none.
    scale : float
    odds : MemberOdds or None
    hit_rate : HitRate or None
        Corrects the product of the members' probabilities, as members do not come independently.
    """

    completion: Completion | None = None
    stack: Stack | None = None
    scale: float = 1.0
    odds: MemberOdds | None = None
    hit_rate: HitRate | None = None

    @classmethod
    def fit(cls, target: Target) -> "MemberClassifier":
        classifier, rows = cls(), np.flatnonzero(target.sample.observed)
        if not target.is_learnable(rows):
            return classifier
        rng, sets = generator(target.network.seed, "set", target.index), _sample_sets(target)
        regression = MemberRidge.fit(sets[rows], rng)
        most = min(_QUESTIONS, _CELLS // sets.shape[1])
        asked = classifier._learn_from_others(target, rows, regression, most, rng)
        if asked is None:
            # Each record is asked again and again, with other members hidden.
            chosen = np.resize(rng.permutation(rows), min(most, 10 * len(rows)))
            ones, truth = np.ones(len(chosen)), sets[chosen].toarray() > 0
            weight = ones * min(1.0, len(rows) / len(chosen))
            asked = Questions(chosen, weight, ones, ones == 0, truth, _base_odds(target, truth))
        classifier.completion = Completion.fit(target, sets, regression, asked)
        return classifier

    def _learn_from_others(
        self,
        target: Target,
        rows: Array,
        regression: MemberRidge,
        most: int,
        rng: np.random.Generator,
    ) -> Questions | None:
        """Fit all but the completion, unless no record holds anything that is related."""
        if not (target.network.batch.observed[rows] & target.shown).any():
            return None
        sets, directions = _sample_sets(target), regression.directions
        outputs = sets[rows] @ directions if regression.is_truncated else sets[rows].toarray()
        outputs -= outputs.mean(axis=0)
        self.scale = float(outputs.std()) or 1.0
        training = target.training_set(rows, outputs / self.scale)
        held_out = training.held_out
        if not held_out.evidence.any():
            return None
        estimates = target.network.model.estimates(training)
        self.stack, answers = Stack.fit(estimates, held_out, training.answers, Blend.for_values)
        chosen = subsample(len(answers), most, rng)
        origin, evidence = held_out.rows[chosen], held_out.evidence[chosen]
        truth, scores = (
            sets[origin].toarray() > 0,
            self._scores(target, regression, answers[chosen]),
        )
        if regression.is_truncated:
            scores -= regression.own_part(self.scale * answers[chosen], sets[origin])
        # With few of the questions kept, each stands for a record of its own.
        weight = np.minimum(held_out.weight[chosen] * len(answers) / len(chosen), 1.0)
        base = _base_odds(target, truth)
        asked = Questions(origin, weight, held_out.spread[chosen], evidence, truth, base)
        clues = _clues(scores, base)
        self.odds = MemberOdds.fit(
            clues, truth, asked.cell_weights(target) * evidence[:, None], rng
        )
        asked.odds = np.where(evidence[:, None], self.odds(clues), base)

        proba = expit(asked.odds) * (_counts(target) > truth)
        best = best_set(proba, np.zeros_like(truth[:, :-1]))
        right = (best == truth[:, :-1]).all(axis=1)
        top, hints = _chance_of(target, proba, best, asked.spread, right)
        self.hit_rate = HitRate.fit(top, hints, right, weight * evidence)
        return asked

    def _scores(self, target: Target, regression: MemberRidge, answers: Array) -> Array:
        shifts = answers @ regression.directions.T if regression.is_truncated else answers
        return np.asarray(_counts(target) / target.domain.held + self.scale * shifts)

    def proba(self, target: Target, batch: FeatureBatch, belief: Belief, known: Any) -> Array:
        """``(n, members + 1)``. A record with no evidence and nothing known gets the base rates."""
        base, counts = _base_odds(target), _counts(target)
        odds, told = np.tile(base, (len(batch), 1)), np.zeros(len(batch), dtype=bool)
        begun = known[:, :-1].sum(axis=1) > 0
        if self.completion is not None:
            if self.stack is not None and self.odds is not None and belief.evidence.any():
                scores = self._scores(target, self.completion.regression, self.stack(batch, belief))
                told = belief.evidence
                odds[told] = self.odds(_clues(scores[told], base))
            if begun.any():
                odds[begun] = self.completion(known[begun], odds[begun], base)
                told = told | begun
        proba = np.where(told[:, None], expit(odds) * (counts > 0), counts / target.domain.held)
        proba[known.nonzero()] = 1.0
        proba[begun, -1] = 0.0
        return proba

    def confidence(self, target: Target, belief: Belief, proba: Array, best: Array) -> Array:
        top, hints = _chance_of(target, proba, best, belief.spread)
        right = top if self.hit_rate is None else self.hit_rate(top, hints)
        return np.where(belief.evidence, right, np.nan)


def _sample_sets(target: Target) -> Any:
    def read() -> Any:
        return domain_of(target).indicators(target.source, target.sample)[0]

    return target.network.cache.get(f"sets of {target.index}", read)


def _chance_of(
    target: Target, proba: Array, best: Array, spread: Array, own: Array | float = 0.0
) -> tuple[Array, Array]:
    """The probability of the sets ``best`` were members independent, and hints to correct it."""
    product = np.where(best, proba[:, :-1], 1 - proba[:, :-1]).prod(axis=1)
    # Sums of random whole numbers, which only equal sets share, and which floats hold exactly.
    marks = np.random.default_rng(0).integers(2**36, size=best.shape[1]).astype(float)
    keys = np.sort(_sample_sets(target)[target.sample.observed][:, :-1] @ marks)
    seen = np.searchsorted(keys, best @ marks, "right") - np.searchsorted(keys, best @ marks)
    hints = [spread, np.log1p(np.maximum(seen - own, 0)), np.log1p(best.sum(axis=1))]
    return np.where(best.any(axis=1), product, proba[:, -1]), np.column_stack(hints)
