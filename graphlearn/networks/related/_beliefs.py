"""A network's model, with the evidence of related records added to its beliefs and learners."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.learners import ColumnInputs, Inputs, Laplace, Predictor, Response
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

_LAPLACE = Laplace(rows=4000, cell_rows=1500, metric_rows=250, features=128)


def _related(inputs: Evidence) -> RelatedEvidence:
    assert inputs.batch.related is not None
    return inputs.batch.related


@cached
@dataclass
class Expectation(Predictor[Evidence]):
    """A ``linear`` map of the expected features from ``start`` to ``stop``, the target's."""

    linear: LinearMap
    start: int
    stop: int

    def __call__(self, inputs: Evidence) -> Array:
        return self.linear(_related(inputs).expected[:, self.start : self.stop])


@cached
@dataclass
class OnSharedPart(Predictor[Evidence]):
    """A ``learner``'s answer from the shared part, added to any ``base``."""

    learner: Predictor[Inputs]
    base: Expectation | None

    def __call__(self, inputs: Evidence) -> Array:
        answers = self.learner(_inputs(_covariates(inputs)))
        return answers if self.base is None else answers + self.base(inputs)


def _covariates(inputs: Evidence) -> Array:
    return _related(inputs).shared


def _inputs(covariates: Array) -> Inputs:
    return ColumnInputs([], np.zeros((len(covariates), 0), dtype=bool), covariates)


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

    def beliefs(self, batch: FeatureBatch, whole: Model) -> Beliefs:
        return self._all_informed(self.alone.beliefs(batch, cast(RelatedModel, whole).alone), batch)

    def left_out(self, batch: FeatureBatch) -> Beliefs:
        return self._all_informed(self.alone.left_out(batch), batch)

    def without(self, sample: FeatureBatch, rows: Array) -> Model:
        return replace(self, alone=self.alone.without(sample, rows))

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        """Those of a record alone, the joint expectation, and a kernel ridge on the shared part."""
        estimates, related = self.alone.estimates(training), self.relator.related
        block, is_label = related.features.block(training.target), training.levels is not None
        if block.start == block.stop:
            return estimates
        weight = sum(estimate.weight for estimate in estimates) / 3
        own = self.relator.sample[0][training.rows, block]
        base = Expectation(LinearMap.fit(own, training.outputs), int(block.start), int(block.stop))
        added = [training.held_out.estimate(base, weight)]
        if not training.quick:
            added += _on_shared_part(training, added[0], weight)
        return [replace(each, weight=each.weight / 3 * (3 - len(added))) for each in estimates] + [
            replace(each, is_probability=is_label) for each in added
        ]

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


def _on_shared_part(training: TrainingSet, base: Estimate, weight: float) -> list[Estimate]:
    """It learns from the validation rows, as only there a cell is no part of its own evidence."""
    held_out, is_label = training.held_out, training.levels is not None
    inputs = _inputs(held_out.collect(lambda *fold: _covariates(Evidence(*fold))))
    start = 0.0 if is_label else base.held_out
    trust = (
        np.ones(len(held_out.rows))
        if is_label
        else 1 / (held_out.spread + np.median(held_out.spread) + 1e-9)
    )
    response = Response(
        training.answers - start, trust / trust.mean(), training.groups[held_out.rows]
    )
    if (fit := _LAPLACE.fit(inputs, response, training.rng)) is None:
        return []
    predictor = OnSharedPart(fit.predictor, None if is_label else cast(Expectation, base.predictor))
    return [Estimate(predictor, start + fit.held_out(inputs, np.arange(len(trust))), weight)]
