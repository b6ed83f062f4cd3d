"""All that an evaluation measured, from which its result and its report are written."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import t as student

from graphlearn.core import Array
from graphlearn.evaluation._entrant import fit
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests import Contest, Result


@dataclass(frozen=True, eq=False)
class Findings:
    """The contestants' results, the model's first.

    Attributes
    ----------
    model : estimator
        Not fitted.
    contest : Contest
    by_fold : dict of contestant to (folds, metrics)
    sizes : (folds,)
        The number of test records.
    reliability : dict of contestant to Reliability
        For those that state how certain they are.
    answers : (folds,)
        The test rows of each fold, with the model's answers for them.
    """

    model: Any
    contest: Contest
    by_fold: dict[str, Array]
    sizes: Array
    reliability: dict[str, Reliability]
    answers: list[tuple[Array, dict[str, Array]]]

    @classmethod
    def of(
        cls, model: Any, contest: Contest, folds: list[Fold], played: list[dict[str, Result]]
    ) -> "Findings":
        by_fold, reliability = {}, {}
        for name in played[0]:
            by_fold[name] = np.array([results[name].scores for results in played])
            if stated := [found for results in played if (found := results[name].reliability)]:
                reliability[name] = Reliability.joined(stated)
        own = (next(iter(results.values())).answers or {} for results in played)
        answers = [(fold.test, given) for fold, given in zip(folds, own, strict=True)]
        return cls(
            model, contest, by_fold, np.array([len(f.test) for f in folds]), reliability, answers
        )

    @property
    def name(self) -> str:
        return next(iter(self.by_fold))

    def refitted(self) -> Any:
        """A copy of the model, fitted to all the records."""
        return fit(self.model, self.contest.task, np.arange(len(self.contest.task.table)))

    def summary(self, values: Array) -> tuple[float, float]:
        """The mean over folds, by their sizes or weights, and its standard error."""
        weight = self.contest.task.weight
        sizes = (
            self.sizes if weight is None else np.array([weight[r].sum() for r, _ in self.answers])
        )
        known = np.isfinite(values)
        if not known.any():
            return np.nan, np.nan
        error = values[known].std(ddof=1) / np.sqrt(known.sum()) if known.sum() > 1 else np.nan
        if error > 0 and np.allclose(values[known], values[known][0], rtol=1e-12, atol=0):
            error = 0.0  # The folds differ only by rounding.
        return float(np.average(values[known], weights=sizes[known])), float(error)

    @property
    def summaries(self) -> Array:
        """``(contestants, metrics, 2)``: each mean and its standard error."""
        return np.array([list(map(self.summary, folds.T)) for folds in self.by_fold.values()])

    @property
    def deciding(self) -> int:
        """The metric that decides the verdict: the first that is defined for the model."""
        return int(np.argmax(np.isfinite(self.by_fold[self.name]).any(axis=0)))

    def leads(self) -> dict[str, tuple[float, bool]]:
        """For each rival, how far the model is ahead, and whether a paired test agrees."""
        place, (name, *rivals) = self.deciding, self.by_fold
        sign = -1 if self.contest.metrics[place].is_loss else 1
        critical = student.ppf(0.975, len(self.sizes) - 1)
        leads = {}
        for rival in rivals:
            lead, error = self.summary(sign * (self.by_fold[name] - self.by_fold[rival])[:, place])
            leads[rival] = lead, bool(abs(lead) > critical * error)
        return leads

    @property
    def method(self) -> str:
        task = self.contest.task
        grouped = "" if task.groups is None else ", each group kept whole"
        grouped = grouped if task.found is None else f", with {task.found} kept together"
        grouped += "" if task.weight is None else ", with weighted scores"
        return (
            f"Predicting {task.target.name!r}: {int(self.sizes.sum()):,} records held out "
            f"in {len(self.sizes)} folds{grouped}."
        )


def spelled(value: float, error: float = np.nan) -> str:
    """A score to about three or four digits, with its standard error to the same place."""
    if not np.isfinite(value):
        return "-"
    size = abs(value)
    style = ".3f" if size < 10 else ",.1f" if size < 1000 else ",.0f"
    style = ".2e" if 1e-15 < size < 1e-4 or size >= 1e12 else style
    return format(value, style) + (f" ± {error:{style}}" if np.isfinite(error) else "")
