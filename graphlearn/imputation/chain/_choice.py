"""Stacking the base learners of a variable, by a conditional logit model over its candidates.

A *vote* is one base learner's log odds of each candidate. Row i takes candidate k with probability

    ∝ mass[k] · exp(offset[k] + Σ_v θ[v] · votes[v, i, k])

where the mass is the weight of k's donors. θ and the offsets maximise the weighted likelihood of
the observed candidates, under a Gaussian prior.

Every sweep of the chain refits it from the last, where a Newton step or two suffice. With
`fit_penalised` in their place, drawing takes a third longer.
"""

import numpy as np

from graphlearn.core import Array

# Prior precisions: a few rows outweigh them, but a candidate that is always right stays finite.
_ON_VOTES, _ON_OFFSETS = 2.0, 0.3
# Newton's method stops when it expects to gain less than this many nats.
_TOLERANCE = 0.1
_STEPS, _HALVINGS = 30, 20


def scores_of(votes: Array, parameters: Array) -> Array:
    """The log odds ``(n, candidates)`` that θ and the offsets, in one array, add to the masses."""
    single = parameters.astype(np.float32)
    voted = single[: len(votes)] @ votes.reshape(len(votes), -1)
    return np.asarray(voted.reshape(votes.shape[1:]) + single[len(votes) :])


def fit_votes(
    votes: Array, mass: Array, chosen: Array, weight: Array, expected: Array, start: Array | None
) -> Array:
    """θ and the offsets, where the prior has θ near ``expected``. The search tries ``start``."""
    count, n, candidates = votes.shape
    centre = np.append(expected, np.zeros(candidates))
    precision = np.repeat([_ON_VOTES, _ON_OFFSETS], [count, candidates])
    weight, rows, log_mass = weight.astype(np.float32), np.arange(n), np.log(mass, dtype=np.float32)
    # Measured from the chosen candidate, the votes are small where the probability is not.
    votes = votes - votes[:, rows, chosen][:, :, None]
    taken = np.append(np.zeros(count), np.bincount(chosen, weight, candidates))

    def evaluate(parameters: Array) -> tuple[float, Array]:
        scores = scores_of(votes, parameters) + log_mass
        scores -= scores[rows, chosen][:, None]
        odds = np.exp(scores.clip(-30, 80))
        total = odds @ np.ones(candidates, np.float32)
        beyond = weight @ (scores - 80).clip(0).sum(axis=1) if scores.max() > 80 else 0.0
        loss = weight @ np.log(total, dtype=float) + precision @ np.square(parameters - centre) / 2
        return float(loss + beyond), odds / total[:, None]

    parameters = start if start is not None and len(start) == len(centre) else centre / 2
    loss, proba = evaluate(parameters)
    for _ in range(_STEPS):
        weighted = proba * weight[:, None]
        means = np.vstack([np.einsum("vik,ik->vi", votes, proba), proba.T])
        gradient = means @ weight - taken + precision * (parameters - centre)
        heavy = votes * weighted
        across = np.ones(n, np.float32) @ heavy
        hessian = np.diag(precision + np.append(np.zeros(count), weight @ proba))
        hessian[:count, :count] += heavy.reshape(count, -1) @ votes.reshape(count, -1).T
        hessian[:count, count:] += across
        hessian[count:, :count] += across.T
        hessian -= (means * weight) @ means.T
        step = np.linalg.solve(hessian, gradient)
        if abs(step @ gradient) < 2 * _TOLERANCE:
            break
        for _ in range(_HALVINGS):
            trial, proba = evaluate(parameters - step)
            if trial < loss:
                break
            step /= 2
        else:
            break
        parameters, loss = parameters - step, trial
    return np.asarray(parameters)
