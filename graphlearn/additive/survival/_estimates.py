"""Estimates from the risk sets of a follow-up: the cumulative hazard, and the concordance."""

from typing import NamedTuple

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled
from graphlearn.records.outcomes import Outcome

# If all who are at risk have the event at once, the hazard is that of this share of them.
_MOST_FAILING = 0.99


class Steps(NamedTuple):
    """A cumulative hazard, which rises by ``jumps`` at some rising ``times``."""

    times: Array
    jumps: Array

    def at(self, times: Array) -> Array:
        """Its value at some times."""
        places = np.searchsorted(self.times, times, side="right")
        return np.asarray(np.append(0.0, np.cumsum(self.jumps))[places])


def cumulative_hazard(outcome: Outcome, ratio: Array | float = 1.0) -> Steps:
    """Kalbfleisch and Prentice's baseline, given each subject's hazard ``ratio`` to it.

    Tied events leave the risk set gradually, as in Efron's rule. With ratios of 1 this is minus the
    log of the Kaplan-Meier curve.
    """
    times, place = np.unique(outcome.time, return_inverse=True)
    risk = outcome.weight * ratio
    at_risk = np.cumsum(np.bincount(place, risk)[::-1])[::-1]
    events, failing = (np.bincount(place, w * outcome.event) for w in (outcome.weight, risk))
    times, at_risk, events, failing = (x[events > 0] for x in (times, at_risk, events, failing))
    return Steps(times, -np.log1p(-np.minimum(failing / at_risk, _MOST_FAILING)) * events / failing)


def concordance(outcome: Outcome, risk: Array) -> float:
    """Harrell's C: of the pairs in which one event is known to come first, the share ranked so.

    Equal risks count a half, and a pair weighs the product of its weights. NaN without such a pair.
    """
    # From the last time back. A time that is censored on the day of an event outlasts it.
    moment = 2 * np.unique(outcome.time, return_inverse=True)[1] + ~outcome.event
    order, rank = np.argsort(-moment), np.unique(risk, return_inverse=True)[1]
    weight = outcome.weight[order] / outcome.weight.max(initial=1e-300)
    agreeing, pairs = _count_pairs(moment[order], rank[order], weight)
    return agreeing / pairs if pairs else np.nan


@compiled
def _count_pairs(moment: Array, rank: Array, weight: Array) -> tuple[float, float]:
    """A Fenwick tree holds the weight of the later subjects, by the rank of their risk."""
    tree, equal = np.zeros(len(rank) + 1), np.zeros(len(rank))
    agreeing, pairs, later, entered = 0.0, 0.0, 0.0, 0
    for i in range(len(rank)):
        while moment[entered] > moment[i]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += weight[entered]
                node += node & -node
            equal[rank[entered]] += weight[entered]
            later += weight[entered]
            entered += 1
        if moment[i] % 2 == 0:
            node, lower = rank[i], equal[rank[i]] / 2
            while node > 0:
                lower += tree[node]
                node -= node & -node
            agreeing += weight[i] * lower
            pairs += weight[i] * later
    return agreeing, pairs
