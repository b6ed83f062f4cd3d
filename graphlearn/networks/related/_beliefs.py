"""A network's model, with the evidence of related records added to its beliefs and learners."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import (
    Belief,
    Beliefs,
    Calibrated,
    Estimate,
    Evidence,
    LinearMap,
    Model,
    TrainingSet,
    Trials,
)
from graphlearn.networks.encoding import FeatureBatch, RelatedEvidence
from graphlearn.networks.related._evidence import Relator
from graphlearn.numerics.ridge import RidgePath, ridge_sums

# How far a learner may stray from what related records expect, in the usual errors of that.
_REACH = 1.0


def _related(batch: FeatureBatch) -> RelatedEvidence:
    assert batch.related is not None
    return batch.related


@cached
@dataclass
class FromRelated(Predictor[Evidence]):
    """A ``linear`` map of some columns of the records' expected features or shared part."""

    linear: LinearMap
    of_shared: bool
    columns: Array

    def __call__(self, inputs: Evidence) -> Array:
        related = _related(inputs.batch)
        return self.linear(
            (related.shared if self.of_shared else related.expected)[:, self.columns]
        )


@cached
@dataclass
class Correction(Predictor[Evidence]):
    """How far a ``learner`` differs from the related records' ``expectation``, within a reach.

    A series may leave the training range, where a learner of one record cannot follow it.
    """

    learner: Predictor[Evidence]
    expectation: FromRelated
    target: int

    def __call__(self, inputs: Evidence) -> Array:
        spread = _related(inputs.batch).spread[:, self.target]
        return _within_reach(self.learner(inputs) - self.expectation(inputs), spread)


def _within_reach(differences: Array, spread: Array) -> Array:
    """A difference far past the reach shows a lost learner, as far as the related records know."""
    sureness = (1 - spread.clip(max=1)) ** 4 / spread
    return np.asarray(differences / (1 + (differences / _REACH) ** 2 * sureness[:, None]))


@dataclass
class RelatedModel(Model):
    """The model of a record ``alone``, for batches that carry the evidence of a ``relator``."""

    has_costly_learners: ClassVar = True

    alone: Model
    relator: Relator

    def _informed(self, belief: Belief, related: RelatedEvidence | None, target: int) -> Belief:
        features = self.relator.related.features
        block = features.block(target)
        if related is None or block.start == block.stop:
            return belief
        spread = related.spread[:, target].clip(max=1)
        if (
            self.relator.schema.encoders[target].source.kind != "label"
            and not features.by_value[target]
        ):
            # An object is chosen by the mean, so that moves towards the surer of the two.
            expected = related.expected[:, block] * features.scale[block] + features.centre[block]
            leading, share = (
                belief.mean[:, : expected.shape[1]],
                belief.spread / (belief.spread + spread),
            )
            leading += share[:, None] * (expected - leading)
        belief.spread = np.sqrt(belief.spread) * spread
        belief.evidence = belief.evidence | related.shared.any(axis=1)
        return belief

    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        return self._informed(self.alone.belief(batch, target), batch.related, target)

    def _all_informed(self, beliefs: Beliefs, batch: FeatureBatch) -> Beliefs:
        def belief(target: int, rows: Array) -> Belief:
            related = batch.related and batch.related.take(rows)
            return self._informed(beliefs[target](rows), related, target)

        return {target: partial(belief, target) for target in beliefs}

    def beliefs(self, batch: FeatureBatch, whole: Model, asked: Array) -> Beliefs:
        beliefs = self.alone.beliefs(batch, cast(RelatedModel, whole).alone, asked)
        return self._all_informed(beliefs, batch)

    def left_out(self, batch: FeatureBatch) -> Beliefs:
        return self._all_informed(self.alone.left_out(batch), batch)

    def without(self, sample: FeatureBatch, rows: Array) -> Model:
        return replace(self, alone=self.alone.without(sample, rows))

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        """Those of a record alone, a regression on the shared part, and the joint expectation.

        For numbers that last is the anchor, which the others only correct.
        """
        estimates, features = self.alone.estimates(training), self.relator.related.features
        target, held_out, block = (
            training.target,
            training.held_out,
            features.block(training.target),
        )
        if block.start == block.stop:
            return estimates
        weight, is_label = sum(each.weight for each in estimates) / 3, training.levels is not None
        # An anchor has no weight of its own, so its third of the blend goes to these.
        share = (1 + features.by_value[target]) / 3
        estimates = [replace(each, weight=each.weight * share) for each in estimates]
        # An audit finds each feature's shared part in another turn, some with the target shown.
        if not training.quick:
            estimates.append(replace(_on_shared_part(training, weight), is_probability=is_label))
        decoding = LinearMap.fit(self.relator.sample[0][training.rows, block], training.outputs)
        expectation = FromRelated(decoding, False, np.arange(block.start, block.stop))
        joint = replace(held_out.estimate(expectation, weight), is_probability=is_label)
        if features.by_value[target]:
            joint.variance = held_out.collect(lambda batch, _: _related(batch).spread[:, target])
            for each in estimates:
                each.predictor = Correction(each.predictor, expectation, target)
                each.held_out = _within_reach(each.held_out - joint.held_out, joint.variance)
        return [*estimates, joint]

    def strengths(self, sample: FeatureBatch) -> Array:
        return self.alone.strengths(sample)

    def expectations(self, batch: FeatureBatch) -> Array:
        return self.alone.expectations(batch)

    @property
    def predictors(self) -> Mapping[int, Calibrated]:
        return self.alone.predictors

    @property
    def trials(self) -> Trials:
        return self.relator.trials


def _on_shared_part(training: TrainingSet, weight: float) -> Estimate:
    """Ridge regression on the validation rows, as only there a cell is no part of its evidence.

    The folds choose the penalty, and each fold's answers come from a fit to the others.
    """
    held_out, answers = training.held_out, training.answers
    shared = held_out.collect(lambda batch, _: _related(batch).shared)
    folds = np.repeat(np.arange(len(held_out.folds)), [len(batch) for batch, _ in held_out.folds])

    def path(rows: Array) -> RidgePath:
        return RidgePath.of(
            ridge_sums(shared[rows], answers[rows], held_out.weight[rows], np.zeros(1))
        )

    whole = path(folds >= 0)
    costs = whole.costs(len(shared))[::4]
    apart = np.zeros((len(costs), *answers.shape))
    for fold in np.unique(folds) if np.ptp(folds) else ():
        rest = path(folds != fold)
        apart[:, folds == fold] = [LinearMap(*rest.solve(c))(shared[folds == fold]) for c in costs]
    best = np.argmin(np.square(apart - answers).sum(axis=2) @ held_out.weight)
    predictor = FromRelated(LinearMap(*whole.solve(costs[best])), True, np.arange(shared.shape[1]))
    return Estimate(predictor, apart[best], weight)
