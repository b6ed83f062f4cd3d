"""The members that a partly known set lacks, from those that it holds.

Each member is regressed on the others, and a logistic model turns the scores into log odds. Both
are tuned by hiding members of held-out sets. A set that was itself in training gets its
leave-one-out scores. Where sets seldom recur, such a set shows that the training sets lack members
too, and the probabilities are raised to allow for that.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached, generator, parallel_map
from graphlearn.networks.beliefs import Target
from graphlearn.networks.decoders.sets._sample import FAINT, SetSample, SetValidation, soft_log
from graphlearn.numerics.calibration import Covariates, MemberOdds
from graphlearn.numerics.ridge import MemberRidge

# The share of its members that a partly known set lacks has this beta law: a fifth, give or take
# a tenth. A wider law flattens the odds, which are then wrong for every share.
_LACKING = (4, 16)
# The ridges tried, in mean counts of a member.
_RIDGES = 2.0 ** np.arange(-3, 8)
# Folds are held out until they have this many records between them.
_ENOUGH = 1500
# The exponent b in r / (1 + rᵇ)^(1/b), which keeps a ratio r under 1.
_BEND = 3


def _covariates(
    sample: SetSample, scores: Array, sizes: Array, odds: Array, base: Array
) -> Covariates:
    positive = scores.clip(0)
    of_set = [positive.sum(axis=1, keepdims=True) + FAINT, sizes, sample.share_larger(sizes)]
    # A score holds its member's popularity already, so the base rate counts where it is faint.
    prior = base * FAINT / (FAINT + positive)
    return Covariates(prior, [scores, soft_log(scores), odds - base], list(map(np.log, of_set)))


@cached
@dataclass
class SetCompletion:
    """The ``ridge`` of each member's regression on the others, and two maps from scores to odds.

    ``alone`` serves records with no other evidence, and ``beside`` the rest.
    """

    ridge: float
    alone: MemberOdds
    beside: MemberOdds

    @classmethod
    def fit(cls, target: Target, asked: SetValidation) -> "SetCompletion":
        """Hide members of held-out sets, and learn from how well they are found again."""
        sample, seed, fold_of = SetSample.of(target), target.network.seed, target.network.fold_of
        rng, sets = generator(seed, "hiding", target.index), sample.sets
        lacking = rng.beta(*_LACKING, (len(asked.rows), 1))
        known = asked.truth & (rng.random(asked.truth.shape) >= lacking)
        known[:, -1] = False
        needed = fold_of[asked.rows] * len(sample.rows) < _ENOUGH * (fold_of.max() + 1)
        used = known.any(axis=1) & needed
        known, truth, fold = known[used], asked.truth[used], fold_of[asked.rows[used]]
        folds, shown = np.unique(fold).tolist(), scipy.sparse.csr_array(known, dtype=float)

        def without(k: int) -> MemberRidge:
            return MemberRidge.fit(sets[fold_of != k], generator(seed, "members", k))

        models = list(parallel_map(without, folds))

        def scores_at(ridge: float) -> Array:
            scores = np.zeros(known.shape)
            for k, model in zip(folds, models, strict=True):
                scores[fold == k] = replace(model, ridge=ridge)(shown[fold == k])
            return scores

        def agreement(ridge: float) -> float:
            scores = scores_at(ridge).clip(0)
            return float(scores[truth].sum() / (np.linalg.norm(scores) or 1.0))

        ridge = float(max(_RIDGES * sets.nnz / sets.shape[1], key=agreement))
        scores, base, odds = scores_at(ridge), sample.base_odds(truth), asked.odds[used]
        # A member that no other record has would not have been asked about.
        weight = asked.weight[used, None] * (sample.counts > truth) * ~known
        sizes = known.sum(axis=1, keepdims=True)
        alone = beside = MemberOdds.fit(
            _covariates(sample, scores, sizes, base, base), truth, weight, rng
        )
        if (told := (odds != base).any(axis=1, keepdims=True)).any():
            beside = MemberOdds.fit(
                _covariates(sample, scores, sizes, odds, base), truth, weight * told, rng
            )
        return cls(ridge, alone, beside)

    def __call__(
        self, sample: SetSample, regression: MemberRidge, known: Any, odds: Array, told: Array
    ) -> Array:
        """The log odds, given the ``odds`` by the other classes, where they ``told`` anything."""
        regression, seen = replace(regression, ridge=self.ridge), sample.times_seen(known[:, :-1])
        scores = regression(known)
        # A training set has taught the regression that it lacks these members, so leave it out.
        scores[seen > 0] /= 1 - regression.leverage(known[seen > 0])[:, None]
        # Where sets seldom recur, one that is met again is a training record's, so those have gaps.
        gappy = (seen == 1)[:, None] * sample.share_single
        # It is then read as validation rows were, which had lost members twice.
        kept = 1 - gappy * _LACKING[0] / sum(_LACKING)
        sizes = np.round(kept * known.sum(axis=1)[:, None])
        covariates = _covariates(sample, kept * scores, sizes, odds, sample.base_odds())
        odds = np.where(told[:, None], self.beside(covariates), self.alone(covariates))
        return _allowing_for_gaps(odds - np.log(kept), gappy)


def _allowing_for_gaps(odds: Array, gappy: Array) -> Array:
    """Correct log odds for training sets that, with the chance ``gappy``, lacked members too.

    The odds were fitted as hidden members against all that a set does not list, the lacking ones
    included. That ratio r is then the probability that an unlisted member is lacking, and not its
    odds. So the probability goes from r / (1 + r) towards min(r, 1).
    """
    bend = 1 + gappy * (_BEND - 1)
    logs = np.minimum(-np.logaddexp(0, -bend * odds) / bend, -1e-12)
    return np.asarray(logs - np.log(-np.expm1(logs)))
