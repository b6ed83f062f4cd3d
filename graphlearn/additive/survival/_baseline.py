"""From a subject's log hazard in each period to a survival curve.

The baseline hazard is Kalbfleisch and Prentice's, given each period's scores, and is linear between
quantiles of the event times. Fitted scores flatter the subjects who are still at risk, so each
first gives up the multiple of its martingale residual that leaves the two uncorrelated. Variance
that a subject's gaps leave, beyond the mean in training, is integrated out as a log-normal frailty.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import roots_hermitenorm

from graphlearn.additive.survival._estimates import Steps, cumulative_hazard
from graphlearn.additive.survival._periods import event_quantiles, period_of
from graphlearn.core import Array, pulse, stored
from graphlearn.records.outcomes import Outcome

# The baseline is kept at this many quantiles of the event times, and is linear between them.
_KNOTS = 48
# Nodes of the quadrature over what gaps leave unknown of a log hazard.
_NODES = 9
# No subject's hazard is taken to be more than e to this power from the typical one.
_MOST_LOG_RATIO = 30.0
# The scores' optimism is sought up to this value, on about so many subjects at the most.
_MOST_OPTIMISM, _OPTIMISM_ROWS = 3.0, 20_000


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
    knots = _knots(outcome, cuts)
    hazards = _hazards(outcome, cuts, _without_optimism(outcome, cuts, scores))
    parts = np.array([hazard.at(knots) for hazard in hazards])
    marginal = cumulative_hazard(outcome).at(knots)
    return Baseline(cuts, pair_shares(outcome, cuts), knots, parts, marginal)


def _knots(outcome: Outcome, cuts: Array) -> Array:
    """Quantiles of the event times.

    Many events may fall at once, as when contracts end. The last time before theirs is then a knot
    too, so that the curve does not spread their drop over days that others are known to have lived.
    """
    quantiles = np.union1d(cuts, event_quantiles(outcome, np.linspace(0, 1, _KNOTS + 1)))
    times, places = np.unique(outcome.time, return_inverse=True)
    is_tied = np.isin(times, quantiles) & (np.bincount(places, outcome.event) > 1)
    return np.unique([0.0, *quantiles, *times[:-1][is_tied[1:]], times[-1]])


def _hazards(outcome: Outcome, cuts: Array, scores: Array) -> Iterator[Steps]:
    """What each period adds to the cumulative baseline hazard."""
    period = period_of(cuts, outcome.time)
    for k, ratio in enumerate(_ratios(scores).T):
        pulse()
        entered = period >= k
        own = outcome._replace(event=outcome.event & (period == k)).take(entered)
        yield cumulative_hazard(own, ratio[entered])


def _martingale_residuals(outcome: Outcome, cuts: Array, scores: Array) -> Array:
    """``(n, periods)``: each subject's events, less those that the scores lead one to expect."""
    expected = np.column_stack([step.at(outcome.time) for step in _hazards(outcome, cuts, scores)])
    period, periods = period_of(cuts, outcome.time)[:, None], np.arange(len(cuts))
    events = outcome.event[:, None] & (period == periods)
    return np.asarray(events - (period >= periods) * _ratios(scores) * expected)


def _without_optimism(outcome: Outcome, cuts: Array, scores: Array) -> Array:
    """The training subjects' scores, about as they would be had the model not seen them.

    A fit draws each subject's score towards their own outcome, by some v times their martingale
    residual. Those still at risk then look safer than new subjects would, and a baseline that made
    up for it would be too high. Held-out scores do not correlate with their residuals, so v is
    taken as the value that brings that about. This serves every kind of term, with no further fit.
    """
    own = _martingale_residuals(outcome, cuts, scores).sum(axis=1, keepdims=True)
    # The rows are spread over the times, however the table was sorted.
    rows = np.lexsort((outcome.time, outcome.event))[:: -(len(own) // _OPTIMISM_ROWS + 1)]
    some = outcome.take(rows)

    def covariance(optimism: float) -> float:
        held_out = scores[rows] - optimism * own[rows]
        products = held_out * _martingale_residuals(some, cuts, held_out)
        return float(some.weight @ products.sum(axis=1))

    if not covariance(0.0) > 0 > covariance(_MOST_OPTIMISM):
        return scores
    return np.asarray(scores - brentq(covariance, 0.0, _MOST_OPTIMISM, xtol=1e-6) * own)


def _ratios(scores: Array) -> Array:
    return np.exp(scores.clip(-_MOST_LOG_RATIO, _MOST_LOG_RATIO))
