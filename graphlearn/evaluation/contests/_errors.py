"""A number or a vector is judged by its errors."""

from typing import Any

import numpy as np

from graphlearn.core import Array
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._entrant import arguments, as_numbers, bounds
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import Contest, Metric, Result

MEAN = "baseline: mean"


class ErrorContest(Contest):
    metrics = (
        Metric("rmse", "RMSE", is_loss=True),
        Metric("mae", "MAE", is_loss=True),
        Metric("r2", "R²"),
    )

    def check(self) -> None:
        self._refuse_constant(self.task.truth.values)

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        truth, asked = self.task.truth, arguments(model, self.task, fold.test)
        limits = bounds(model, *asked) if truth.is_numbers else None
        own = self._judged(as_numbers(model.predict(*asked)), fold.test, limits)
        outputs = truth.values[fold.labelled].reshape(len(fold.labelled), -1)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            rivals = {
                MEAN: np.tile(outputs.mean(axis=0), (len(fold.test), 1)),
                baselines.LINEAR: baselines.ridge(inputs, outputs),
                baselines.BOOSTING: baselines.boosted(inputs, outputs, seed),
            }
        results = {name: self._judged(values, fold.test) for name, values in rivals.items()}
        return {type(model).__name__: own} | results

    def _judged(self, predicted: Array, rows: Array, limits: Array | None = None) -> Result:
        truth = self.task.truth.values[rows]
        predicted = predicted.reshape(truth.shape)
        errors = predicted - truth
        # Against the variance of all rows: that of a small fold, or of one group, is too unsteady.
        variance = self.task.truth.values[self.task.scored].var(axis=0).mean()
        square = float(np.mean(np.square(errors)))
        return Result(
            (float(np.sqrt(square)), float(np.abs(errors).mean()), float(1 - square / variance)),
            Reliability.of_numbers(predicted, truth, limits) if truth.ndim == 1 else None,
        )
