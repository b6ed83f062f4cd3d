"""Stacking: a model's base learners of one target, blended by their held-out answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import Calibrated, Estimate, Evidence, HeldOut, Routed
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import Blend, Gates
from graphlearn.records import Column

# In even shares of the levels: below this, a regression's probability is mostly noise.
_FLOOR = 0.1
# The default weight of its log in the blend, which it shares with the regressions themselves.
_LOG_WEIGHT = 0.5
# Beside an anchor, a row weighs 1 if its error has this variance, and more if less.
_TYPICAL_VARIANCE, _LEAST_VARIANCE = 0.1, 1e-6


def _route(predictors: list[Predictor[Evidence]], batch: FeatureBatch) -> Array:
    """At most one of the base learners has routes."""
    routed = (predictor.route(batch) for predictor in predictors if isinstance(predictor, Routed))
    return np.max([np.zeros(len(batch), int), *routed], axis=0)


def _split(shares: Array, is_known: Array | None) -> Array:
    """Each group's share in two columns: one for new subjects, and one for known ones."""
    known = True if is_known is None else is_known[:, None]
    return np.hstack([shares * np.logical_not(known), shares * known])


@cached
@dataclass
class LogProbability:
    """One more input to a label's blend: log(max(base rate + mean regression, 0) + floor).

    A regression on one-hot levels estimates probabilities. Among many levels, a softmax of those
    is too sure of the best and too kind to the hopeless, whereas a softmax of their logs is not.

    Attributes
    ----------
    regressions : list of int
        The positions of those base learners in the stack.
    prior : int
        The position of the one that gives the log base rates.
    """

    regressions: list[int]
    prior: int

    def appended_to(self, answers: Array) -> Array:
        """From ``(n, learners, levels)`` to ``(n, learners + 1, levels)``."""
        shares = np.exp(answers[:, self.prior]) + answers[:, self.regressions].mean(axis=1)
        logs = np.log(shares.clip(0) + _FLOOR / answers.shape[2])
        return np.concatenate([answers, logs[:, None]], axis=1)


@cached
@dataclass
class Stack(Calibrated):
    """Base learners, with weights that vary with how much a record holds.

    Attributes
    ----------
    predictors : list of Predictor
    gates : Gates
        A record's spread and route to its share in each group of records.
    blend : Blend
        Each group's weights for the base learners.
    by_subject : bool
        Whether each group is two: the records of new subjects, and those of known ones.
    log : LogProbability or None
    anchor : Predictor or None
        What the blend is added to.
    """

    predictors: list[Predictor[Evidence]]
    gates: Gates
    blend: Blend
    by_subject: bool
    log: LogProbability | None
    anchor: Predictor[Evidence] | None

    def __call__(self, inputs: Evidence, truth: Column | None = None) -> Array:
        """It needs no ``truth``: an audit gives it the belief of a model without the record."""
        batch, belief = inputs.batch, inputs.belief
        answers = np.stack([predictor(inputs) for predictor in self.predictors], axis=1)
        answers = answers if self.log is None else self.log.appended_to(answers)
        shares = self.gates(belief.spread, _route(self.predictors, batch))
        blended = self.blend(answers, _split(shares, batch.is_known) if self.by_subject else shares)
        return blended if self.anchor is None else blended + self.anchor(inputs)

    @classmethod
    def fit(
        cls,
        estimates: list[Estimate],
        held_out: HeldOut,
        truth: Array,
        fit_blend: Callable[..., Blend],
        log: LogProbability | None = None,
    ) -> tuple["Stack", Array]:
        """The stack, and its predictions for the validation rows."""
        anchor, start, weight = None, np.zeros(1), held_out.weight
        if (variance := estimates[-1].variance) is not None:
            *estimates, last = estimates
            anchor, start, truth = last.predictor, last.held_out, truth - last.held_out
            weight = weight * _TYPICAL_VARIANCE / (variance + _LEAST_VARIANCE)
        predictors, used = [estimate.predictor for estimate in estimates], held_out.evidence
        route = held_out.collect(lambda batch, _: _route(predictors, batch))
        gates = Gates.fit(
            held_out.spread[used],
            route[used],
            max((r.routes for r in predictors if isinstance(r, Routed)), default=0),
        )
        answers = np.stack([estimate.held_out for estimate in estimates], axis=1)
        shares = gates(held_out.spread, route)
        usual = np.array([estimate.weight for estimate in estimates])
        if log is not None:
            answers, usual = log.appended_to(answers), np.append(usual, _LOG_WEIGHT)

        def fit(own: Array) -> Blend:
            return fit_blend(answers[own], shares[own], truth[own], weight[own], usual)

        if by_subject := held_out.folds[0][0].is_known is not None:
            # What serves a known subject may be noise for a new one, so neither shrinks the other.
            is_known = held_out.collect(lambda batch, _: np.asarray(batch.is_known))
            new, known = fit(used & ~is_known), fit(used & is_known)
            blend = Blend(
                np.vstack([new.weights, known.weights]), np.vstack([new.offsets, known.offsets])
            )
            shares = _split(shares, is_known)
        else:
            blend = fit(used)
        stack = cls(predictors, gates, blend, by_subject, log, anchor)
        return stack, start + blend(answers, shares)
