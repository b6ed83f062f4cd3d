"""The Gaussian network's regressions on whole kernels, for what truncated features lose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphlearn.core import Array, cached, subsample
from graphlearn.kernels.protocol import has_features
from graphlearn.learners import Predictor
from graphlearn.learners.objects import DUAL_ROWS, ObjectRidge
from graphlearn.networks.beliefs import (
    Estimate,
    Evidence,
    HeldOut,
    KeptRecords,
    TrainingSet,
    is_lossy,
    neighbours_of,
    ridge_on_neighbours,
)
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.ridge import RidgePath, ridge_sums, sketched

# A class dominates a record if the R² of the other classes there, each alone, sum to less than
# this.
_LITTLE = 0.02
# Enough records to tell that share from none.
_TRIAL_ROWS = 1000


@cached
@dataclass
class DominantOrJoint(Predictor[Evidence]):
    """The joint regression, or one class's own in the records that it dominates.

    In the joint regression a class learns only what the others leave unexplained, which is too
    little when they are missing. Such records are too rare among the validation rows for the blend
    to choose, so this rule does.

    Attributes
    ----------
    explained : (classes,)
        The share of the outputs' variance that each class's features explain by themselves.
    leaders : list of int
        The classes that have a regression of their own.
    predictors : list of Predictor
        The joint one, and then one for each of the leaders.
    outputs : int
    """

    explained: Array
    leaders: list[int]
    predictors: list[Predictor[Evidence]]
    outputs: int

    @property
    def routes(self) -> int:
        return len(self.leaders)

    def route(self, batch: FeatureBatch) -> Array:
        held = batch.observed * self.explained
        own = np.where(batch.observed, held, -1.0)[:, self.leaders]
        is_led = (own.max(axis=1) >= 0) & (held.sum(axis=1) - own.max(axis=1) < _LITTLE)
        return np.where(is_led, 1 + own.argmax(axis=1), 0)

    def __call__(self, inputs: Evidence) -> Array:
        answers, route = np.zeros((len(inputs.batch), self.outputs)), self.route(inputs.batch)
        for place, predictor in enumerate(self.predictors):
            if len(rows := np.flatnonzero(route == place)):
                # These regressions read nothing of the belief.
                answers[rows] = predictor(replace(inputs, batch=inputs.batch.take(rows)))
        return answers


def _explained(training: TrainingSet, index: int) -> float:
    """The leave-one-out R² of a ridge regression on one class's features.

    Its weight in the sum of kernels would not do: an irrelevant class with few features does no
    harm there, and so may keep its weight.
    """
    chosen = np.flatnonzero(training.inputs.observed[:, index])
    chosen = chosen[subsample(len(chosen), _TRIAL_ROWS, training.rng)]
    features = training.sample.block(index)[training.rows[chosen]]
    outputs, ones = sketched(training.outputs[chosen], training.rng), np.ones(len(chosen))
    path = RidgePath.of(ridge_sums(features, outputs, ones, np.zeros(1)))
    left = path.left_out(features, outputs, ones, path.costs(len(chosen))[::4])
    error = np.square(left - outputs[:, None]).mean(axis=0).sum(axis=1).min()
    return max(0.0, 1 - float(error / (outputs.var(axis=0).sum() + 1e-12)))


def _validated_on(training: TrainingSet, asked: Array) -> TrainingSet:
    """With a mask of the validation rows, for a regression that reads nothing of their beliefs."""
    held_out = training.held_out
    masks = np.split(asked, np.cumsum([len(batch) for batch, _ in held_out.folds])[:-1])
    folds = [(b.take(own), belief) for (b, belief), own in zip(held_out.folds, masks, strict=True)]
    fields = held_out.rows[asked], held_out.weight[asked], held_out.is_copy[asked]
    return replace(training, held_out=HeldOut(*fields, folds))


def by_objects(training: TrainingSet, kept: KeptRecords | None, weight: float) -> list[Estimate]:
    """Regressions on whole kernels, if a neighbour's features are truncated.

    They are fitted on the ``kept`` records, on the sample, or on both.
    """
    encoders = training.schema.encoders
    lossy = [c for c, encoder in enumerate(encoders) if is_lossy(encoder)]
    # Finding the neighbours among a thousand columns takes time.
    if not lossy or not set(lossy) & set(neighbours_of(training.schema, training.target)):
        return []
    joint, explained = ridge_on_neighbours(training), np.zeros(len(encoders))
    classes = list(joint.shares or ())
    explained[classes] = [_explained(training, c) for c in classes]
    lossy = [c for c in lossy if c in classes]
    # For a class that dominates even a complete record, the joint regression is already its own.
    leaders = [c for c in lossy if explained.sum() - explained[c] >= _LITTLE]
    # The leaders' Gram matrices together are the size of one.
    rows = int(DUAL_ROWS / np.sqrt(len(leaders) or 1))
    learners = [joint, *(replace(joint, shares={c: 1.0}, dual_rows=rows) for c in leaders)]
    choice = DominantOrJoint(explained, leaders, [], training.outputs.shape[1])

    def estimate(learn: Callable[[TrainingSet, ObjectRidge], Estimate]) -> Estimate:
        if not leaders:
            return learn(training, joint)
        route = training.held_out.collect(lambda batch, _: choice.route(batch))
        answers, predictors = np.zeros((len(route), choice.outputs)), []
        for at, learner in enumerate(learners):
            # Held-out answers take refits, so each gives only its own, unless they are too few
            # to choose its ridge on.
            asked = (own := route == at) | (own.sum() < _TRIAL_ROWS // 4)
            fit = learn(_validated_on(training, asked), learner)
            answers[own] = fit.held_out[own[asked]]
            predictors.append(fit.predictor)
        return Estimate(replace(choice, predictors=predictors), answers, weight)

    estimates = []
    if kept is not None and set(lossy) & set(kept.sparse) and kept.can_improve(training):
        estimates.append(estimate(partial(kept.learn, weight=weight)))
        # Where sparse features are the whole kernel, the sample has nothing to add.
        lossy = [
            c for c in lossy if not (c in kept.sparse and has_features(encoders[c].map.kernel))
        ]
    if lossy:
        estimates.append(estimate(lambda own, ridge: own.learn(ridge, weight, marked=True)[0]))
    return estimates
