"""Linear read-outs of a belief."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import issparse
from scipy.special import log_softmax

from graphlearn.core import Array
from graphlearn.networks.beliefs._held_out import Lesson
from graphlearn.networks.beliefs._protocol import Belief, Opinion
from graphlearn.networks.encoding._schema import Batch


def decoding_map(
    inputs: Array, outputs: Any, weight: Array | None = None, ridge: float = 1e-9
) -> tuple[Array, Array]:
    """The slopes and offset of a regression; ``ridge`` is relative to each input's variance."""
    share = np.ones(len(inputs)) if weight is None else weight
    share = share / share.sum()
    centre, mean = share @ inputs, share @ outputs
    weighted = (inputs - centre) * share[:, None]
    moment = weighted.T @ (inputs - centre)
    # The last terms keep a constant input, or one that is only rounding error, at a slope of 0.
    floor = 1e-16 * np.trace(moment) + 1e-12 * centre**2 + 1e-300
    moment.flat[:: len(moment) + 1] += ridge * moment.diagonal() + floor
    centred = outputs if issparse(outputs) else outputs - mean
    slopes = np.linalg.solve(moment, weighted.T @ centred)
    return slopes, mean - centre @ slopes


@dataclass
class _Linear:
    slopes: Array
    offset: Array
    of_context: bool

    def __call__(self, _: Batch, belief: Belief) -> Array:
        return (belief.context if self.of_context else belief.mean) @ self.slopes + self.offset


def by_score(lesson: Lesson, weight: float | None = None) -> Opinion:
    """The belief's own score of each level; with no ``weight``, scaled to unit spread."""
    levels = lesson.levels
    assert levels is not None
    opinion = lesson.trials.opinion(lambda _, belief: belief.score(levels), weight or 1.0)
    if weight is None:
        opinion.weight = 1 / (float(opinion.on_trials.std()) or 1.0)
    return opinion


def by_decoding(lesson: Lesson, weight: float) -> Opinion:
    """The outputs that the expected features imply, for a belief whose mean is on their scale."""
    features = lesson.sample.block(lesson.target)[lesson.rows]
    return lesson.trials.opinion(_Linear(*decoding_map(features, lesson.outputs), False), weight)


def by_regression(lesson: Lesson) -> Opinion:
    """Least squares from the context of the trials."""
    trials = lesson.trials
    context = trials.collect(lambda _, belief: belief.context)
    ridge = 0.2 * context.shape[1] / trials.weight.sum()
    return trials.opinion(
        _Linear(*decoding_map(context, lesson.answers, trials.weight, ridge), True), 1.0
    )


def by_logistic_regression(lesson: Lesson) -> Opinion:
    """Multinomial logistic regression from the context of the trials, with votes at unit spread."""
    trials, answers = lesson.trials, lesson.answers
    context = trials.collect(lambda _, belief: belief.context)
    mean = trials.collect(lambda _, belief: belief.mean)
    flags = np.isin(context, (0, 1)).all(axis=0) & context.any(axis=0)
    # The more relations, the less the silence of one matters, so the harder its flag is shrunk.
    unit = np.where(flags, max(2.0, 0.6 * flags.sum()), float(np.sqrt(np.mean(mean**2))) or 1.0)
    design = np.column_stack([context / unit, np.ones(len(context))])
    prior = -answers.min(axis=0).clip(max=-1e-9)
    truth, log_prior = np.round(answers + prior), np.log(prior)

    def loss(flat: Array) -> tuple[float, Array]:
        slopes = flat.reshape(design.shape[1], -1)
        logs = log_softmax(design @ slopes + log_prior, axis=1)
        gradient = design.T @ (trials.weight[:, None] * (np.exp(logs) - truth)) + slopes
        return flat @ flat / 2 - trials.weight @ (truth * logs).sum(axis=1), gradient.ravel()

    start = np.zeros(design.shape[1] * answers.shape[1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    slopes = best.x.reshape(design.shape[1], -1)
    return trials.opinion(_Linear(slopes[:-1] / unit[:, None], slopes[-1], True), 1.0)
