"""A label is judged by its probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from graphlearn.core import Array
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._boosting import boost_labels
from graphlearn.evaluation._design import BaselineInputs
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import Contest, Metric, Result
from graphlearn.networks import Network
from graphlearn.records import as_column

BASE_RATE = "baseline: base rate"
# Boosting grows trees for each level, so it gets this many, and pools the rarer ones.
MAX_LEVELS = 30
_FEWEST_ROWS = 3


class ProbabilityContest(Contest):
    metrics = (
        Metric("log_loss", "log loss", is_loss=True),
        Metric("accuracy", "accuracy"),
        Metric("auc", "AUC"),
    )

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
        self._refuse_constant(self.task.codes)

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        codes, count = self.task.codes, len(self.levels)
        own = self._own(model, fold)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            rivals = _rivals(codes[fold.labelled], count, inputs, seed)
        results = {name: _judged(shares, codes[fold.test]) for name, shares in rivals.items()}
        return {type(model).__name__: own} | results

    def _own(self, model: Any, fold: Fold) -> Result:
        asked, codes = arguments(model, self.task, fold.test), self.task.codes[fold.test]
        if not hasattr(model, "predict_proba"):
            chosen = as_column(model.predict(*asked), "prediction").index_in(self.levels)
            return Result((np.nan, float(np.mean(chosen == codes)), np.nan))
        levels = model.levels_[asked[1]] if isinstance(model, Network) else model.classes_
        known = as_column(levels, "levels").index_in(self.levels)
        shares = model.predict_proba(*asked)
        return _judged(_over_levels(shares, known, len(self.levels), len(fold.labelled)), codes)


def _judged(probabilities: Array, codes: Array) -> Result:
    given = probabilities[np.arange(len(codes)), codes].clip(1e-15)
    accuracy = float(np.mean(probabilities.argmax(axis=1) == codes))
    scores = float(-np.log(given).mean()), accuracy, _auc(codes, probabilities)
    return Result(scores, Reliability.of_labels(probabilities, codes))


def _auc(codes: Array, probabilities: Array) -> float:
    """Each level against the rest, averaged over those that the fold holds."""
    areas = []
    for level, count in zip(*np.unique(codes, return_counts=True), strict=True):
        if count < len(codes):
            ranks = rankdata(probabilities[:, level])[codes == level]
            areas.append((ranks.mean() - (count + 1) / 2) / (len(codes) - count))
    return float(np.mean(areas)) if areas else np.nan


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
    prior = np.tile(counts / counts.sum(), (inputs.rows - inputs.n, 1))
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
