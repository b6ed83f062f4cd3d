"""A follow-up time is judged by its survival curves, and by the order of its risks."""

from typing import Any

import numpy as np

from graphlearn.additive import concordance, cumulative_hazard, event_quantiles
from graphlearn.core import Array, cached_property
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import SLOPE, Contest, Metric, Result
from graphlearn.numerics import Prior, cox_loss, fit_penalised
from graphlearn.records.outcomes import Outcome

KAPLAN_MEIER, COX = "baseline: Kaplan-Meier curve", "Cox model"
# Curves are scored at this many times, between these quantiles of the event times. Later, the few
# subjects who are left would get huge weights.
_TIMES, _SPAN = 30, np.array([0.1, 0.85])
# The Cox model's ridge penalty is 1, and up to ten times that with fewer events for each column.
_EVENTS_A_COLUMN, _MOST_PENALTY = 20, 10


def scored_times(outcome: Outcome) -> Array:
    ends = event_quantiles(outcome, _SPAN)
    return np.unique(np.linspace(ends[0], ends[-1], _TIMES))


class SurvivalContest(Contest):
    metrics = (
        Metric("integrated_brier", "integrated Brier score", is_loss=True),
        Metric("concordance", "concordance"),
        SLOPE,
    )
    takes_weights = True

    @property
    def strata(self) -> Array:
        return self.task.truth.values[:, 1]

    @cached_property
    def _everyone(self) -> Outcome:
        return self._outcome(np.flatnonzero(self.task.scored))

    def _outcome(self, rows: Array) -> Outcome:
        time, event = self.task.truth.values[rows].T
        return Outcome(time, event > 0, self.task.weight_of(rows))

    def check(self) -> None:
        if self._everyone.event.sum() < 2:
            raise ValueError(
                "only one subject had the event, so its fold would leave none to learn from."
            )

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        times, asked = scored_times(self._everyone), arguments(model, self.task, fold)
        risk = model.predict(*asked)
        # Like the rivals' curves, the model's stay level after its own follow-up.
        curves = model.predict_survival(*asked, times.clip(max=model.follow_up_))
        results = {type(model).__name__: self._judged(risk, curves, times, fold.test)}
        train = self._outcome(fold.labelled)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            X = inputs.for_lines()
            penalty = np.clip(_EVENTS_A_COLUMN * X.shape[1] / train.event.sum(), 1, _MOST_PENALTY)
            linear = X @ _cox(X[: inputs.n], train, penalty)
        for name, scores in ((KAPLAN_MEIER, 0 * linear), (COX, linear)):
            known, new = np.split(np.exp(scores), [inputs.n])
            rival = np.exp(-np.outer(new, cumulative_hazard(train, known).at(times)))
            results[name] = self._judged(scores[inputs.n :], rival, times, fold.test)
        return results

    def _judged(self, risk: Array, curves: Array, times: Array, rows: Array) -> Result:
        outcome, slope = self._outcome(rows), np.nan
        if 0 < (ranked := concordance(outcome, risk)) < 1 and np.ptp(risk):
            slope = _cox(((risk - risk.mean()) / risk.std())[:, None], outcome, 0.0)[0] / risk.std()
        shown = np.unique(np.linspace(0, len(times) - 1, 3).astype(int))
        return Result(
            (_integrated_brier(curves, times, outcome, self._everyone), ranked, slope),
            Reliability(curves, np.column_stack(outcome), times=times),
            {"prediction": risk} | {f"survival_{times[at]:g}": curves[:, at] for at in shown},
        )


def _integrated_brier(curves: Array, times: Array, outcome: Outcome, everyone: Outcome) -> float:
    """Graf's score: a subject whose state is known weighs 1 / P(not yet censored)."""
    # A time that is censored on the day of an event outlasts it.
    late = np.where(everyone.event, everyone.time, np.nextafter(everyone.time, np.inf))
    censoring = cumulative_hazard(Outcome(late, ~everyone.event, everyone.weight))
    of_failed = (outcome.event * np.exp(censoring.at(outcome.time)))[:, None]
    of_alive = np.exp(censoring.at(np.nextafter(times, np.inf)))
    alive = outcome.time[:, None] > times
    losses = np.square(alive - curves) * np.where(alive, of_alive, of_failed)
    scores = np.average(losses, axis=0, weights=outcome.weight)
    return float(np.mean(scores[1:] + scores[:-1]) / 2 if len(times) > 1 else scores[0])


def _cox(X: Array, outcome: Outcome, penalty: float) -> Array:
    """The coefficients, by Breslow's partial likelihood with a ridge penalty."""
    return fit_penalised(cox_loss(*outcome), X, Prior(np.zeros(X.shape[1]), penalty))
