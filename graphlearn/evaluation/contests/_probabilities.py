"""A label is judged by its probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logit

from graphlearn.core import Array
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._auc import auc
from graphlearn.evaluation._boosting import boost_labels
from graphlearn.evaluation._design import BaselineInputs
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import SLOPE, Contest, Metric, Result
from graphlearn.networks import Network
from graphlearn.numerics import Logistic, Prior, fit_penalised
from graphlearn.records import as_column, to_cells

BASE_RATE = "baseline: base rate"
# Boosting grows trees for each level, so it gets this many, and pools the rarer ones.
MAX_LEVELS = 30
_FEWEST_ROWS = 3


class ProbabilityContest(Contest):
    metrics = (
        Metric("log_loss", "log loss", is_loss=True),
        Metric("accuracy", "accuracy"),
        Metric("auc", "AUC"),
        Metric("brier", "Brier score", is_loss=True, calibration=True),
        SLOPE,
    )
    takes_weights = True

    @property
    def levels(self) -> Array:
        return self.task.levels

    @property
    def strata(self) -> Array:
        return self.task.codes

    @property
    def caveat(self) -> str | None:
        if len(self.levels) <= MAX_LEVELS:
            return None
        return (
            f"Boosting and the linear model tell at most the {MAX_LEVELS - 1} commonest "
            "levels apart."
        )

    def check(self) -> None:
        if not np.ptp(self.task.codes[self.task.scored]):
            self._refuse_constant()

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        codes, count = self.task.codes, len(self.levels)
        own = self._own(model, fold)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            rivals = _rivals(codes[fold.labelled], count, inputs, seed)
        truth = codes[fold.test], self.task.weight_of(fold.test)
        results = {name: _judged(shares, *truth) for name, shares in rivals.items()}
        return {type(model).__name__: own} | results

    def _own(self, model: Any, fold: Fold) -> Result:
        asked, codes = arguments(model, self.task, fold), self.task.codes[fold.test]
        weight, typed = self.task.weight_of(fold.test), to_cells(self.levels, self.task.truth.dtype)
        if not hasattr(model, "predict_proba"):
            chosen = as_column(model.predict(*asked), "prediction").index_in(self.levels)
            accuracy = float(np.mean(weight * (chosen == codes)))
            return Result((np.nan, accuracy, *[np.nan] * 3), answers={"prediction": typed[chosen]})
        levels = model.levels_[asked[1]] if isinstance(model, Network) else model.classes_
        known = as_column(levels, "levels").index_in(self.levels)
        shares = _over_levels(model.predict_proba(*asked), known, len(typed), len(fold.labelled))
        answers = {"prediction": typed[shares.argmax(axis=1)]}
        if len(typed) <= MAX_LEVELS:
            answers |= {f"probability_{level}": p for level, p in zip(typed, shares.T, strict=True)}
        return _judged(shares, codes, weight)._replace(answers=answers)


def _judged(probabilities: Array, codes: Array, weight: Array) -> Result:
    truth = codes[:, None] == np.arange(probabilities.shape[1])
    # Of two levels, the second says all.
    some = slice(1 if truth.shape[1] == 2 else 0, None)
    scores = (
        float(np.mean(weight * -np.log(probabilities[truth].clip(1e-15)))),
        float(np.mean(weight * (probabilities.argmax(axis=1) == codes))),
        _mean_auc(truth, probabilities, weight),
        float(np.mean(weight * np.square(probabilities - truth)[:, some].sum(axis=1))),
        _slope(truth[:, some], probabilities[:, some], weight),
    )
    return Result(scores, Reliability.of_labels(probabilities, codes))


def _mean_auc(truth: Array, probabilities: Array, weight: Array) -> float:
    """Each level against the rest, averaged over those that the fold holds."""
    held = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
    areas = [auc(truth[:, level], probabilities[:, level], weight) for level in held]
    return float(np.mean(areas)) if areas else np.nan


def _slope(truth: Array, probabilities: Array, weight: Array) -> float:
    """The calibration slope: a logistic regression of outcomes on log odds, levels pooled."""
    stated, y = logit(probabilities.clip(1e-9, 1 - 1e-9)).ravel(), truth.ravel()
    # Without overlap between the outcomes, the slope is infinite.
    if (
        not np.ptp(probabilities, axis=0).any()
        or np.ptp(y.astype(int)) == 0
        or (stated[y].min() >= stated[~y].max() or stated[y].max() <= stated[~y].min())
    ):
        return np.nan
    design = np.column_stack([np.ones(len(y)), (stated - stated.mean()) / stated.std()])
    loss = Logistic().total(y.astype(float), np.repeat(weight, truth.shape[1]))
    fit = fit_penalised(loss, design, Prior(np.zeros(2), 0.0), tolerance=1e-14)
    return float(fit[1] / stated.std())


def _over_levels(probabilities: Array, known: Array, levels: int, n: int) -> Array:
    """Probabilities of the levels ``known`` to ``n`` training rows, as those of all levels.

    Nobody can foresee a level that training lacked. All contestants give it the same small share,
    or its infinite loss would hide every difference between them.
    """
    unseen = min(0.5 / n, 0.5 / levels)
    spread = np.full((len(probabilities), levels), unseen)
    spread[:, known] = probabilities * (1 - unseen * (levels - len(known)))
    return spread


def _rivals(codes: Array, levels: int, inputs: BaselineInputs, seed: int) -> dict[str, Array]:
    known, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
    prior = np.tile(np.bincount(codes, inputs.weight) / len(codes), (inputs.rows - inputs.n, 1))
    apart = min(int(np.sum(counts >= _FEWEST_ROWS)), MAX_LEVELS - 1)
    pool = np.argsort(np.argsort(-counts, kind="stable")).clip(max=apart)
    within = counts / np.bincount(pool, counts)[pool]

    def pooled(classify: Callable[[BaselineInputs, Array, int], Array]) -> Array:
        return classify(inputs, pool[codes], seed)[:, pool] * within if pool.any() else prior

    found = {BASE_RATE: prior, baselines.LINEAR: pooled(baselines.logistic)}
    if levels > MAX_LEVELS:
        # Pooling handicaps the other two, so a rival that knows every level joins them.
        near, votes = baselines.nearest(inputs, 10), prior.copy()
        for place, column in enumerate(near.T):
            votes[np.arange(len(near)), codes[column]] += 1 / (place + 1)
        found[baselines.NEIGHBOUR] = votes / votes.sum(axis=1, keepdims=True)
    found[baselines.BOOSTING] = pooled(boost_labels)
    return {name: _over_levels(p, known, levels, inputs.n) for name, p in found.items()}
