"""What a contestant says of a fold's test records, and how that is scored."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from graphlearn.core import Array
from graphlearn.evaluation._task import Task

# For each kind of target, its metrics. The first decides who wins.
METRICS = {
    "label": ("log_loss", "accuracy", "auc"),
    "number": ("rmse", "mae", "r2"),
    "vector": ("rmse", "mae", "r2"),
    "object": ("mrr", "top_1", "top_10"),
}
LOSSES = frozenset({"log_loss", "rmse", "mae"})
TITLES = {
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "mrr": "mean reciprocal rank",
    "top_1": "top 1",
    "top_10": "top 10",
}
INTERVAL_LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass
class Answers:
    """``values`` is probabilities ``(n, levels)``, numbers, vectors or the true objects' ranks.

    A classifier that is not ``probabilistic`` gives all to one level. ``bounds`` is
    ``(INTERVAL_LEVELS, n, 2)``, from a model that has intervals.
    """

    values: Array
    probabilistic: bool = True
    bounds: Array | None = None


def over_levels(probabilities: Array, known: Array, levels: int, n: int) -> Array:
    """Probabilities of the levels ``known`` to ``n`` training rows, as those of all levels.

    Nobody can foresee a level that training lacked. All contestants give it the same small share,
    or its infinite loss would hide every difference between them.
    """
    unseen = min(0.5 / n, 0.5 / levels)
    spread = np.full((len(probabilities), levels), unseen)
    spread[:, known] = probabilities * (1 - unseen * (levels - len(known)))
    return spread


def score(task: Task, rows: Array, answers: Answers) -> tuple[float, ...]:
    """The metrics of the task's kind, in their order; NaN where one is not defined."""
    values = answers.values
    if task.kind == "object":
        return float(np.mean(1 / values)), float(np.mean(values == 1)), float(np.mean(values <= 10))
    if task.kind == "label":
        codes = task.codes[rows]
        accuracy = float(np.mean(values.argmax(axis=1) == codes))
        if not answers.probabilistic:
            return np.nan, accuracy, np.nan
        given = values[np.arange(len(rows)), codes].clip(1e-15)
        return float(-np.log(given).mean()), accuracy, _auc(codes, values)
    errors = values - task.truth.values[rows]
    # Against the variance of all rows: that of a small fold, or of one group, is too unsteady.
    variance = task.truth.values[task.scored].var(axis=0).mean()
    square = float(np.mean(np.square(errors)))
    return float(np.sqrt(square)), float(np.abs(errors).mean()), float(1 - square / variance)


def _auc(codes: Array, probabilities: Array) -> float:
    """Each level against the rest, averaged over those that the fold holds."""
    areas = []
    for level, count in zip(*np.unique(codes, return_counts=True), strict=True):
        if count < len(codes):
            ranks = rankdata(probabilities[:, level])[codes == level]
            areas.append((ranks.mean() - (count + 1) / 2) / (len(codes) - count))
    return float(np.mean(areas)) if areas else np.nan


@dataclass(frozen=True)
class Lineup:
    """The distinct objects of some test records, shuffled, and which is each record's own."""

    objects: Array
    own: Array

    @classmethod
    def of(cls, task: Task, rows: Array, rng: np.random.Generator) -> "Lineup":
        objects, codes = task.truth.take(rows).distinct()
        order = rng.permutation(len(objects))
        return cls(objects[order], np.argsort(order)[codes])

    def ranks(self, order: Array) -> Array:
        """The place, from 1, of each record's own object in its row of candidates, best first."""
        return np.asarray(np.argmax(order == self.own[:, None], axis=1) + 1)

    def chance(self) -> tuple[float, ...]:
        """The metrics of a random order, exactly."""
        places = np.arange(1, len(self.objects) + 1)
        return float(np.mean(1 / places)), 1 / len(places), float(np.mean(places <= 10))
