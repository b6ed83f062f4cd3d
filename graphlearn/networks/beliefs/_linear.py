"""Linear base learners of a belief."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._training_set import Estimate, TrainingSet
from graphlearn.numerics import LinearInputs, Prior, fit_penalised, level_loss
from graphlearn.numerics.ridge import least_squares

# The prior precision of a regression on votes, in records for each covariate.
_RIDGE_RECORDS = 0.2
# A covariate that flags a relation with no vote is divided by this times the number of such flags.
_FLAG_SCALE = 0.6


@cached
@dataclass
class LinearMap:
    """inputs @ ``slopes`` ``(inputs, outputs)`` + ``offset`` ``(outputs,)``."""

    slopes: Array
    offset: Array

    @classmethod
    def fit(
        cls, inputs: Array, outputs: Any, weight: Array | None = None, ridge: float = 1e-9
    ) -> "LinearMap":
        return cls(*least_squares(inputs, outputs, weight, ridge))

    def __call__(self, inputs: Array) -> Array:
        return inputs @ self.slopes + self.offset


@cached
@dataclass
class LinearPredictor(Predictor[Evidence]):
    """A ``linear`` map of the belief's mean or, if ``of_context``, of its context."""

    linear: LinearMap
    of_context: bool

    def __call__(self, inputs: Evidence) -> Array:
        return self.linear(inputs.belief.context if self.of_context else inputs.belief.mean)


@cached
@dataclass
class ScorePredictor(Predictor[Evidence]):
    """The belief's own score of each of the ``levels``, which are features ``(levels, width)``."""

    levels: Array

    def __call__(self, inputs: Evidence) -> Array:
        return inputs.belief.score(self.levels)


def by_score(training: TrainingSet) -> Estimate:
    """The belief's own score of each level, scaled to unit spread."""
    assert training.levels is not None
    estimate = training.held_out.estimate(ScorePredictor(training.levels), 1.0)
    estimate.weight = 1 / (float(estimate.held_out.std()) or 1.0)
    return estimate


def by_decoding(training: TrainingSet, weight: float) -> Estimate:
    """The belief's mean, through the least-squares map from the target's features to its outputs.

    It suits a model whose mean is the expected features, as the Gaussian's is.
    """
    linear = LinearMap.fit(training.sample.block(training.target)[training.rows], training.outputs)
    return training.held_out.estimate(LinearPredictor(linear, of_context=False), weight)


def by_regression(training: TrainingSet) -> Estimate:
    """Ridge regression of the outputs on the belief's context, fitted to the validation rows.

    Each fold's answers come from a fit to the others. Its own would make intervals too narrow.
    """
    held_out, answers = training.held_out, training.answers
    context = held_out.collect(lambda _, belief: belief.context)
    folds = np.repeat(np.arange(len(held_out.folds)), [len(batch) for batch, _ in held_out.folds])

    def fit(rows: Array) -> LinearMap:
        ridge = _RIDGE_RECORDS * context.shape[1] / held_out.weight[rows].sum()
        return LinearMap.fit(context[rows], answers[rows], held_out.weight[rows], ridge)

    apart = np.zeros(answers.shape)
    for fold in np.unique(folds) if np.ptp(folds) else ():
        apart[folds == fold] = fit(folds != fold)(context[folds == fold])
    return Estimate(LinearPredictor(fit(folds >= 0), of_context=True), apart, 1.0)


def by_logistic_regression(training: TrainingSet) -> Estimate:
    """Multinomial logistic regression on the belief's context, fitted to the validation rows.

    The votes are scaled to unit root mean square, and every slope has a prior precision of 1.
    """
    held_out, answers = training.held_out, training.answers
    context = held_out.collect(lambda _, belief: belief.context)
    mean = held_out.collect(lambda _, belief: belief.mean)
    flags = np.isin(context, (0, 1)).all(axis=0) & context.any(axis=0)
    # The more relations, the less one missing vote matters, so the harder its flag is shrunk.
    unit = np.where(
        flags, max(2.0, _FLAG_SCALE * flags.sum()), float(np.sqrt(np.mean(mean**2))) or 1.0
    )
    design = np.column_stack([context / unit, np.ones(len(context))])
    prior = -answers.min(axis=0).clip(max=-1e-9)
    loss = level_loss((answers + prior).argmax(axis=1), held_out.weight, np.log(prior))
    shape = design.shape[1], answers.shape[1]
    inputs = LinearInputs(
        lambda w: design @ w.reshape(shape), lambda slope: (design.T @ slope).ravel()
    )
    slopes = fit_penalised(loss, inputs, Prior(np.zeros(shape).ravel(), 1.0)).reshape(shape)
    linear = LinearMap(slopes[:-1] / unit[:, None], slopes[-1])
    return held_out.estimate(LinearPredictor(linear, of_context=True), 1.0)
