"""The result of an evaluation: a table of scores, and what it means in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t as student

from graphlearn.core import Array
from graphlearn.evaluation._answers import LOSSES, METRICS, TITLES
from graphlearn.evaluation._baselines import BOOSTING, MAX_LEVELS
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation._task import Task


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """What `evaluate` found. It prints as its scores and its verdict.

    Attributes
    ----------
    scores : polars.DataFrame
        A row for the model and then each baseline: ``model``, each metric, and each metric's
        standard error over the folds as ``<metric>_se``.
    verdict : str
        Whether the model wins or loses, and whether the gap is clear.
    """

    _model: Any
    _task: Task
    # For each contestant, the model first, its metrics as (folds, metrics).
    _by_fold: dict[str, Array]
    _sizes: Array
    _reliability: dict[str, Reliability]

    @property
    def _metrics(self) -> tuple[str, ...]:
        return METRICS[self._task.kind]

    def _summary(self, values: Array) -> tuple[float, float]:
        """The mean over folds, by their sizes, and its standard error."""
        known = np.isfinite(values)
        if not known.any():
            return np.nan, np.nan
        error = values[known].std(ddof=1) / np.sqrt(known.sum()) if known.sum() > 1 else np.nan
        return float(np.average(values[known], weights=self._sizes[known])), float(error)

    @property
    def scores(self) -> pl.DataFrame:
        found = np.array([list(map(self._summary, f.T)) for f in self._by_fold.values()])
        columns = {
            metric + suffix: pl.Series(found[:, place, part], nan_to_null=True)
            for part, suffix in enumerate(("", "_se"))
            for place, metric in enumerate(self._metrics)
        }
        return pl.DataFrame({"model": list(self._by_fold)} | columns)

    @property
    def _deciding(self) -> int:
        """The first metric that the model has."""
        return int(np.argmax(np.isfinite(next(iter(self._by_fold.values()))).any(axis=0)))

    def _leads(self) -> dict[str, tuple[float, bool]]:
        """For each rival, how far the model is ahead, and whether a paired test agrees."""
        place, (name, *rivals) = self._deciding, self._by_fold
        sign = -1 if self._metrics[place] in LOSSES else 1
        critical = student.ppf(0.975, len(self._sizes) - 1)
        leads = {}
        for rival in rivals:
            lead, error = self._summary(
                sign * (self._by_fold[name] - self._by_fold[rival])[:, place]
            )
            leads[rival] = lead, bool(abs(lead) > critical * error)
        return leads

    @property
    def verdict(self) -> str:
        place, leads = self._deciding, self._leads()
        name, simplest, *_ = self._by_fold
        best = min(leads, key=lambda rival: leads[rival][0])

        def figure(contestant: str) -> str:
            return spelled(self._summary(self._by_fold[contestant][:, place])[0])

        lead, clear = leads[best]
        ahead = "beats every baseline" if clear else "is narrowly ahead"
        outcome = ahead if lead > 0 else "loses" if lead < 0 else "ties"
        sentences = [
            f"{name} {outcome}: {TITLES[self._metrics[place]]} {figure(name)}, against "
            f"{figure(best)} for {_called(best)}{', the best rival' if lead > 0 else ''}."
        ]
        if lead and not clear:
            sentences.append("That gap is within the noise between folds.")
        if best != BOOSTING:
            standing = "behind" if leads[BOOSTING][0] >= 0 else "also ahead of it"
            sentences.append(f"Gradient boosting is {standing}, at {figure(BOOSTING)}.")
        if not (leads[simplest][0] > 0 and leads[simplest][1]):
            sentences.append(f"It is not clearly better than {_called(simplest)}.")
        if self._task.kind == "label" and len(self._task.levels) > MAX_LEVELS:
            sentences.append(
                f"Boosting and the linear model tell at most the {MAX_LEVELS - 1} commonest "
                "levels apart."
            )
        return " ".join(sentences)

    @property
    def _method(self) -> str:
        grouped = "" if self._task.groups is None else ", each group kept whole"
        return (
            f"Predicting {self._task.target.name!r}: {int(self._sizes.sum()):,} records held out "
            f"in {len(self._sizes)} folds{grouped}."
        )

    def __repr__(self) -> str:
        rows = [["", *(TITLES[metric] for metric in self._metrics)]]
        for name, folds in self._by_fold.items():
            rows.append([name, *(spelled(*self._summary(values)) for values in folds.T)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self._method, *lines, self.verdict])


def _called(rival: str) -> str:
    plain = rival.removeprefix("baseline: ")
    return plain if plain in (BOOSTING, "chance") else f"the {plain}"


def spelled(value: float, error: float = np.nan) -> str:
    """A score to about three or four digits, with its standard error to the same place."""
    if not np.isfinite(value):
        return "-"
    size = abs(value)
    style = ".3f" if size < 10 else ",.1f" if size < 1000 else ",.0f"
    style = ".2e" if 1e-15 < size < 1e-4 or size >= 1e12 else style
    return format(value, style) + (f" ± {error:{style}}" if np.isfinite(error) else "")
