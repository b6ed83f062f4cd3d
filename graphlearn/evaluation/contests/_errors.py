"""A number or a vector is judged by its errors."""

from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._entrant import arguments, as_numbers, bounds
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import INTERVAL_LEVELS, Reliability
from graphlearn.evaluation.contests._base import SLOPE, Contest, Metric, Result
from graphlearn.records import is_time, to_cells

MEAN = "baseline: mean"


class ErrorContest(Contest):
    metrics = (
        Metric("rmse", "RMSE", is_loss=True),
        Metric("mae", "MAE", is_loss=True),
        Metric("r2", "R²"),
        SLOPE,
    )
    takes_weights = True

    def check(self) -> None:
        if not np.ptp(self.task.truth.values[self.task.scored], axis=0).any():
            self._refuse_constant()

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        truth, asked = self.task.truth, arguments(model, self.task, fold)
        limits = bounds(model, *asked) if truth.is_numbers else None
        answers = {"prediction": np.asarray(model.predict(*asked))}
        if limits is not None:
            answers["low_90"], answers["high_90"] = limits[INTERVAL_LEVELS.index(0.9)].T
            if is_time(truth.dtype):
                answers |= {
                    end: to_cells(answers[end], truth.dtype) for end in ("low_90", "high_90")
                }
        own = self._judged(as_numbers(answers["prediction"]), fold.test, limits)
        own = own._replace(answers=answers)
        outputs = truth.values[fold.labelled].reshape(len(fold.labelled), -1)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            rivals = {
                MEAN: np.tile(np.average(outputs, 0, inputs.weight), (len(fold.test), 1)),
                baselines.LINEAR: baselines.ridge(inputs, outputs),
                baselines.BOOSTING: baselines.boosted(inputs, outputs, seed),
            }
        results = {name: self._judged(values, fold.test) for name, values in rivals.items()}
        return {type(model).__name__: own} | results

    def _judged(self, predicted: Array, rows: Array, limits: Array | None = None) -> Result:
        truth = self.task.truth.values[rows]
        predicted = predicted.reshape(truth.shape)
        errors, weight = predicted - truth, self.task.weight_of(rows)
        # Against the variance of all rows: that of a small fold, or of one group, is too unsteady.
        scored = np.flatnonzero(self.task.scored)
        everything = self.task.truth.values[scored]
        variance = _covariance(everything, everything, self.task.weight_of(scored))
        square, size = (float(np.average(e, 0, weight).mean()) for e in (errors**2, np.abs(errors)))
        slope = np.nan
        if np.ptp(predicted, axis=0).any():
            slope = _covariance(predicted, truth, weight) / _covariance(
                predicted, predicted, weight
            )
        return Result(
            (float(np.sqrt(square)), size, 1 - square / variance, slope),
            Reliability.of_numbers(predicted, truth, limits) if truth.ndim == 1 else None,
        )


def _covariance(a: Array, b: Array, weight: Array) -> float:
    """For vectors, the mean over their coordinates."""
    centred = (a - np.average(a, 0, weight)) * (b - np.average(b, 0, weight))
    return float(np.average(centred, 0, weight).mean())
