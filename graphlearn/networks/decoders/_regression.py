"""A belief to numbers or vectors, and to the intervals of numbers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, stdtrit

from graphlearn.core import Array, cached
from graphlearn.networks.beliefs import Belief, Calibrated, Evidence, Target, TrainingSet
from graphlearn.networks.decoders._stack import Stack
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.numerics.calibration import Blend, Intervals
from graphlearn.records import Column, fenced, target_fence

# Up to so many classes, the width of an interval depends on which of them a record holds. With
# more, that costs too much, and the belief's spread must do.
_FEW_CLASSES = 32
# An audit takes errors to follow the Student law that has the same interval at this level.
_AUDIT_LEVEL = 0.9


def sample_values(target: Target) -> Array:
    """The sample's numbers or completed vectors, ``(m, d)``."""
    values, completion = target.sample.objects(), target.encoder.completion
    return values[:, None] if completion is None else completion(values)


def winsorised(values: Array, columns: Iterable[Column] = ()) -> Array:
    """Values with any wild one pulled in, so that it cannot take over a least-squares fit."""
    return fenced(values, target_fence(values, columns))


def winsorised_values(target: Target) -> Array:
    """`sample_values`, without the wild ones that no other class accounts for."""
    sample, held = target.network.sample, target.sample.observed
    others = (sample[index].take(held) for index in np.flatnonzero(target.shown))
    return winsorised(sample_values(target), others)


def deviation(centred: Array) -> Array:
    """Each column's standard deviation, whose squares neither underflow nor overflow."""
    return np.asarray(np.hypot.reduce(np.abs(centred), axis=0) / np.sqrt(len(centred)))


@cached
@dataclass
class BlendedValues(Calibrated):
    """Predicts centre + scale × stack, where a number has d = 1.

    Attributes
    ----------
    values : (m, d)
        Those of the sample, whose quantiles bound a record with no evidence.
    centre, scale : (d,)
    stack : Stack or None
        Gives standardised values. A class that cannot be learned has none.
    intervals : Intervals or None
        For a number.
    """

    values: Array
    centre: Array
    scale: Array
    stack: Stack | None = None
    intervals: Intervals | None = None

    def _standard(self, inputs: Evidence) -> Array:
        if self.stack is None:
            return np.zeros((len(inputs.batch), len(self.centre)))
        return self.stack(inputs) * inputs.belief.evidence[:, None]

    def __call__(self, inputs: Evidence, truth: Column | None = None) -> Array:
        return self.centre + self.scale * self._standard(inputs)

    def interval(
        self, inputs: Evidence, level: float, truth: Column | None = None
    ) -> tuple[Array, Array]:
        bounds = np.quantile(self.values, [(1 - level) / 2, (1 + level) / 2])
        middle, belief = self._standard(inputs), inputs.belief
        values = self.centre + self.scale * middle
        if self.intervals is None:
            return values, np.tile(bounds, (len(values), 1))
        is_new = _is_new(inputs.batch)
        covariates = _covariates(belief.spread, inputs.observed, is_new, middle)
        widths = self.intervals.half_width(covariates, level, is_new.astype(int))
        ends = middle + widths[:, None] * [-1, 1]
        return values, np.where(belief.evidence[:, None], self.centre + self.scale * ends, bounds)


@cached
@dataclass
class Regression:
    """A ``predictor``, with the ``centre`` and ``scale`` ``(d,)`` of the training values."""

    predictor: Calibrated
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, target: Target, *, quick: bool = False) -> "Regression":
        rows, tame = np.flatnonzero(target.sample.observed), winsorised_values(target)
        centre = tame[0] + (tame - tame[0]).mean(axis=0)
        scale, model = deviation(tame - centre), target.network.model
        if target.index in model.predictors:
            return cls(model.predictors[target.index], centre, scale)
        blended = BlendedValues(sample_values(target), centre, scale)
        if target.is_learnable(rows):
            outputs = (tame - centre) / np.where(scale > 0, scale, 1.0)
            training = target.training_set(rows, outputs, quick=quick)
            blended.stack, predicted = Stack.fit(
                model.estimates(training), training.held_out, training.answers, Blend.for_values
            )
            if outputs.shape[1] == 1:
                blended.intervals = _fit_intervals(training, predicted)
        return cls(blended, centre, scale)

    def predict(self, batch: FeatureBatch, belief: Belief) -> Array:
        return self.predictor(Evidence(batch, belief))

    def interval(self, batch: FeatureBatch, belief: Belief, level: float) -> tuple[Array, Array]:
        """The predictions, and their intervals."""
        return self.predictor.interval(Evidence(batch, belief), level)

    def misfit(self, batch: FeatureBatch, belief: Belief, truth: Column) -> Array:
        """log t₂(z) − log t₅(z; prediction, width), for the standardised number z.

        These are the log odds that it comes from a wide law, and not from the predicted one.
        """
        scale = self.scale[0] or 1.0
        ends = self.predictor.interval(Evidence(batch, belief), _AUDIT_LEVEL, truth)[1]
        low, high = ((ends - self.centre) / scale).T
        sizes = (high - low) / (2 * stdtrit(5, (1 + _AUDIT_LEVEL) / 2)) + 1e-3
        standard = ((truth.values - self.centre) / scale).clip(-1e100, 1e100)
        predicted = _log_student((standard - (low + high) / 2) / sizes, 5) - np.log(sizes)
        return np.asarray(_log_student(standard, 2) - predicted)


def _log_student(z: Array, freedom: int) -> Array:
    """Student's log density, at a tenth of the cost of a call to ``scipy.stats``."""
    constant = betaln(0.5, freedom / 2) + np.log(freedom) / 2
    return np.asarray(-(freedom + 1) / 2 * np.log1p(z**2 / freedom) - constant)


def _fit_intervals(training: TrainingSet, predicted: Array) -> Intervals:
    """Fit the widths of intervals to the residuals of the validation rows."""
    held_out, truth = training.held_out, training.answers
    predicted = predicted * held_out.evidence[:, None]
    observed = held_out.collect(lambda batch, _: batch.observed)
    is_new = held_out.collect(lambda batch, _: _is_new(batch))
    # Some records come again with every class hidden, which fixes the width at no evidence.
    blind = np.arange(0, len(truth), max(1, len(truth) // 200))
    nothing = _covariates(
        np.ones(len(blind)), observed[blind] & False, is_new[blind], 0 * truth[blind]
    )
    covariates = np.vstack([_covariates(held_out.spread, observed, is_new, predicted), nothing])
    residuals = np.append(truth - predicted, truth[blind])
    rows = np.append(held_out.rows, held_out.rows[blind])
    asked = np.arange(len(rows)) < len(truth)
    # A new subject is predicted less well than a known one, so each has its own quantiles.
    cases = [np.pad(own, (0, len(blind))) if own.any() else asked for own in (~is_new, is_new)]
    return Intervals.fit(residuals, covariates, rows, training.groups[rows], cases)


def _is_new(batch: FeatureBatch) -> Array:
    return np.zeros(len(batch), dtype=bool) if batch.is_known is None else ~batch.is_known


def _covariates(spread: Array, observed: Array, is_new: Array, predicted: Array) -> Array:
    """The covariates of a residual's size. Those that are scaled up are shrunk less."""
    tame = np.tanh(predicted / 2)
    observed = observed[:, :0] if observed.shape[1] > _FEW_CLASSES else observed
    alone = observed & (observed.sum(axis=1, keepdims=True) == 1)
    logs = 4 * np.log(spread + 1e-6)
    # To be new matters the more, the less else is known.
    new = 4 * is_new, is_new * logs
    return np.column_stack([logs, 4 * spread, tame / 2, tame**2 / 2, *new, observed, alone])
