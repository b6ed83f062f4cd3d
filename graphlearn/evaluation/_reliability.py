"""Held-out answers, reduced to what shows whether their stated certainty can be trusted."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.evaluation._answers import Answers
from graphlearn.evaluation._task import Task


@dataclass
class Reliability:
    """What was ``stated`` of each record, and its ``outcome``.

    For a label of two levels that is the second's probability, and whether it was the second; for
    more levels, the likeliest's probability, and whether it was right. For a number it is the
    prediction and the truth, and ``covered`` says, for each of `INTERVAL_LEVELS` and each record,
    whether the interval held the truth.
    """

    stated: Array
    outcome: Array
    covered: Array | None = None

    @classmethod
    def of(cls, task: Task, rows: Array, answers: Answers) -> "Reliability | None":
        values = answers.values
        if task.kind == "number":
            truth, bounds = task.truth.values[rows], answers.bounds
            if bounds is None:
                return cls(values, truth)
            return cls(values, truth, (bounds[..., 0] <= truth) & (truth <= bounds[..., 1]))
        if task.kind != "label" or not answers.probabilistic:
            return None
        if len(task.levels) == 2:
            return cls(values[:, 1], task.codes[rows] == 1)
        return cls(values.max(axis=1), values.argmax(axis=1) == task.codes[rows])

    @classmethod
    def joined(cls, parts: list["Reliability"]) -> "Reliability":
        covered = [part.covered for part in parts if part.covered is not None]
        return cls(
            np.concatenate([part.stated for part in parts]),
            np.concatenate([part.outcome for part in parts]),
            np.hstack(covered) if covered else None,
        )
