"""From a subject's log hazard in each period to a survival curve."""

from dataclasses import dataclass

import numpy as np
from scipy.special import roots_hermitenorm

from graphlearn.additive.survival._estimates import cumulative_hazard
from graphlearn.additive.survival._periods import event_quantiles, period_of
from graphlearn.core import Array, stored
from graphlearn.records.outcomes import Outcome

# The baseline is kept at this many quantiles of the event times, and is linear between them.
_KNOTS = 48
# Nodes of the quadrature over what gaps leave unknown of a log hazard.
_NODES = 9
# No subject's hazard is taken to be more than e to this power from the typical one.
_MOST_LOG_RATIO = 30.0


@stored("baseline-hazard")
@dataclass
class Baseline:
    """The hazard of a subject whose score is 0, and the periods in which scores are constant.

    Attributes
    ----------
    cuts : (periods,)
        The ends of the periods.
    shares : (periods,)
        The share of the comparable pairs whose first event falls in each. They weigh a risk.
    knots : (knots,)
        Rising times, from 0 to the end of the follow-up.
    cumulative : (periods, knots)
        The part of the cumulative hazard that each period has added.
    marginal : (knots,)
        Minus the log of the Kaplan-Meier curve.
    """

    cuts: Array
    shares: Array
    knots: Array
    cumulative: Array
    marginal: Array

    def survival(self, scores: Array, variance: Array, times: Array) -> Array:
        """``(rows, times)`` from ``(rows, periods)`` scores, each row's uncertain by ``variance``.

        What is unknown of a subject stays the same over time, so it acts as a log-normal frailty.
        """
        hazard = np.zeros((len(scores), len(times)))
        for ratio, part in zip(_ratios(scores).T, self.cumulative, strict=True):
            hazard += np.outer(ratio, np.interp(times, self.knots, part, right=np.nan))
        survival, vague = np.exp(-hazard), variance > 0
        nodes, weights = roots_hermitenorm(_NODES)
        frailties = np.exp(np.outer(nodes, np.sqrt(variance[vague])))[..., None]
        mixed = (w * np.exp(-z * hazard[vague]) for w, z in zip(weights, frailties, strict=True))
        survival[vague] = sum(mixed) / sum(weights)
        return survival

    def kaplan_meier(self, times: Array) -> Array:
        return np.exp(-np.interp(times, self.knots, self.marginal, right=np.nan))


def pair_shares(outcome: Outcome, cuts: Array) -> Array:
    """`Baseline.shares`."""
    order = np.argsort(-outcome.time, kind="stable")
    time, event, weight = outcome.take(order)
    weight = weight / weight.sum()
    pairs = np.bincount(period_of(cuts, time), event * weight * np.cumsum(weight), len(cuts))
    return np.asarray(pairs / pairs.sum())


def fit_baseline(outcome: Outcome, cuts: Array, scores: Array) -> Baseline:
    """The baseline under which the subjects' ``(n, periods)`` scores predict the events seen."""
    quantiles = event_quantiles(outcome, np.linspace(0, 1, _KNOTS + 1))
    knots = np.unique([0.0, *cuts, *quantiles, outcome.time.max()])
    period, parts = period_of(cuts, outcome.time), []
    for k, ratio in enumerate(_ratios(scores).T):
        entered = period >= k
        own = outcome._replace(event=outcome.event & (period == k)).take(entered)
        parts.append(cumulative_hazard(own, ratio[entered]).at(knots))
    marginal = cumulative_hazard(outcome).at(knots)
    return Baseline(cuts, pair_shares(outcome, cuts), knots, np.array(parts), marginal)


def _ratios(scores: Array) -> Array:
    return np.exp(scores.clip(-_MOST_LOG_RATIO, _MOST_LOG_RATIO))
