"""A belief to numbers or vectors, and to the intervals of numbers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from graphlearn.calibration import Blend, IntervalCalibrator, ScaledIntervals, ScaleModel
from graphlearn.core import Array, cached
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._held_out import HeldOut
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.decoders._stack import Stack
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.records import Column, fenced, target_fence

# Among more classes, an audit gains nothing from knowing which are there, beyond their spread.
_FEW_CLASSES = 32


def sample_values(target: Target) -> Array:
    """The sample's numbers or completed vectors, ``(m, d)``."""
    values, completion = target.sample.objects(), target.encoder.completion
    return values[:, None] if completion is None else completion(values)


def winsorised(values: Array, columns: Iterable[Column] = ()) -> Array:
    """Values with any wild one pulled in, so that it cannot take over a least-squares fit."""
    return fenced(values, target_fence(values, columns))


def tame_values(target: Target) -> Array:
    """`sample_values`, without the wild ones that no other class accounts for."""
    sample, held = target.network.sample, target.sample.observed
    others = (sample[index].take(held) for index in np.flatnonzero(target.shown))
    return winsorised(sample_values(target), others)


def deviation(centred: Array) -> Array:
    """Each column's standard deviation, whose squares neither underflow nor overflow."""
    return np.asarray(np.hypot.reduce(np.abs(centred), axis=0) / np.sqrt(len(centred)))


@cached
@dataclass
class Regression:
    """Predicts centre + scale × stack, where a number has d = 1.

    Attributes
    ----------
    values : (m, d)
        Those of the sample, whose quantiles bound a record with no evidence.
    centre, scale : (d,)
    stack : Stack or None
        Gives standardised values. A class that cannot be learned has none.
    sizes : ScaleModel or None
        For a number, the expected size of a residual.
    intervals : ScaledIntervals or None
        From that size to an interval's width.
    """

    values: Array
    centre: Array
    scale: Array
    stack: Stack | None = None
    sizes: ScaleModel | None = None
    intervals: ScaledIntervals | None = None

    @classmethod
    def fit(cls, target: Target, *, quick: bool = False) -> "Regression":
        rows, values = np.flatnonzero(target.sample.observed), sample_values(target)
        tame = tame_values(target)
        centre = tame[0] + (tame - tame[0]).mean(axis=0)
        regression = cls(values, centre, scale := deviation(tame - centre))
        if target.is_learnable(rows):
            outputs = (tame - centre) / np.where(scale > 0, scale, 1.0)
            training = target.training_set(rows, outputs, quick=quick)
            regression.stack, predicted = Stack.fit(
                target.network.model.estimates(training),
                training.held_out,
                training.answers,
                Blend.for_values,
            )
            if outputs.shape[1] == 1:
                regression._fit_intervals(training.held_out, training.answers, predicted, quick)
        return regression

    def _fit_intervals(
        self, held_out: HeldOut, truth: Array, predicted: Array, quick: bool
    ) -> None:
        predicted = predicted * held_out.evidence[:, None]
        observed = held_out.collect(lambda batch, _: batch.observed)
        if quick and observed.shape[1] > _FEW_CLASSES:
            observed = observed[:, :0]
        residuals, clues = (truth - predicted)[:, 0], _clues(held_out.spread, observed, predicted)
        # Some questions with nothing shown tell the scale model where ignorance ends.
        blind = truth[:: max(1, len(truth) // 200), 0]
        nothing = _clues(np.ones(len(blind)), observed[: len(blind)] & False, 0 * blind[:, None])
        # Copies of a record repeat its noise, so the ridge grows with their number.
        ridge = 10 * len(truth) / held_out.weight.sum()
        self.sizes = ScaleModel.fit(np.append(residuals, blind), np.vstack([clues, nothing]), ridge)
        binned = IntervalCalibrator.fit(residuals, self.sizes(clues))
        self.intervals = ScaledIntervals(binned, len(np.unique(held_out.rows)))

    def evidence(self, batch: FeatureBatch, belief: Belief) -> Array:
        return belief.evidence

    def _standard(self, batch: FeatureBatch, belief: Belief) -> Array:
        if self.stack is None:
            return np.zeros((len(batch), len(self.centre)))
        return self.stack(batch, belief) * belief.evidence[:, None]

    def predict(self, batch: FeatureBatch, belief: Belief) -> Array:
        return self.centre + self.scale * self._standard(batch, belief)

    def interval(self, batch: FeatureBatch, belief: Belief, level: float) -> Array:
        bounds = np.quantile(self.values, [(1 - level) / 2, (1 + level) / 2])
        if self.sizes is None or self.intervals is None:
            return np.tile(bounds, (len(batch), 1))
        middle = self._standard(batch, belief)
        sizes = _sizes(self.sizes, batch, belief, middle)
        ends = middle + self.intervals.half_width(sizes, level)[:, None] * [-1, 1]
        return np.where(belief.evidence[:, None], self.centre + self.scale * ends, bounds)

    def misfit(self, batch: FeatureBatch, belief: Belief, values: Array) -> Array:
        """The log odds that a number comes from a wide law, not from what the record implies."""
        if self.sizes is None:
            return np.zeros(len(batch))
        middle = self._standard(batch, belief)
        return self._log_odds(values, middle[:, 0], _sizes(self.sizes, batch, belief, middle))

    def _log_odds(self, values: Array, middle: Array, sizes: Array) -> Array:
        standard = ((values - self.centre) / self.scale).clip(-1e100, 1e100)
        return student.logpdf(standard, 2) - student.logpdf(standard, 5, middle, sizes + 1e-3)


def _sizes(model: ScaleModel, batch: FeatureBatch, belief: Belief, predicted: Array) -> Array:
    """A model that does without the clues of single classes takes only those before them."""
    return model(_clues(belief.spread, batch.observed, predicted)[:, : len(model.centre)])


def _clues(spread: Array, observed: Array, predicted: Array) -> Array:
    """What a residual's size may depend on. A clue with a larger scale is shrunk less."""
    tame = np.tanh(predicted / 2)
    alone = observed & (observed.sum(axis=1, keepdims=True) == 1)
    return np.column_stack(
        [4 * np.log(spread + 1e-6), 4 * spread, tame / 2, tame**2 / 2, observed, alone]
    )
