"""A set is judged by the members that it shares with the truth."""

from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached_property, generator
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import Contest, Metric, Result
from graphlearn.networks.sets import SetDomain, best_set
from graphlearn.records import as_column

COMMONEST = "baseline: commonest members"
# The baselines' outputs are dense, so they get this many members.
MAX_MEMBERS = 1000
_NEIGHBOURS = 10


class SetContest(Contest):
    metrics = (Metric("f1", "mean F1"), Metric("micro_f1", "micro-F1"), Metric("exact", "exact"))
    most_tests = 2000

    @cached_property
    def _domain(self) -> SetDomain:
        return SetDomain.of(self.task.target, self.task.truth)

    @cached_property
    def _sets(self) -> Any:
        """Sparse indicators ``(records, members + 1)``; the last marks an empty set."""
        return self._domain.indicators(self.task.target, self.task.truth)[0]

    @property
    def levels(self) -> Array:
        return np.array(["not in the set", "in the set"])

    @property
    def caveat(self) -> str | None:
        if len(self._domain.members) <= MAX_MEMBERS:
            return None
        return f"The baselines choose among the {MAX_MEMBERS:,} commonest members."

    def check(self) -> None:
        if (self._domain.member_counts == self._domain.held).all():
            self._refuse_constant()

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        asked, source = arguments(model, self.task, fold), self.task.target
        truth, rng = self._sets[fold.test][:, :-1], generator(seed, "members", fold.number)
        answers = {"prediction": model.predict(*asked)}
        built, _ = self._domain.indicators(source, as_column(answers["prediction"], source.name))
        known = self._domain.places_of(model.levels_[source.name])
        stated = _reliability(model.predict_proba(*asked), truth[:, known], rng)
        results = {type(model).__name__: Result(_scores(built[:, :-1], truth), stated, answers)}

        train = self._sets[fold.labelled]
        members = np.argsort(-train[:, :-1].sum(axis=0), kind="stable")[:MAX_MEMBERS]
        place = scipy.sparse.eye_array(truth.shape[1], format="csr")[members]
        for name, scores in self._rivals(train[:, np.append(members, -1)].toarray(), fold, seed):
            proba = scores.clip(0, 1)
            best = scipy.sparse.csr_array(best_set(proba, np.zeros_like(proba[:, :-1], dtype=bool)))
            stated = _reliability(proba[:, :-1], truth[:, members], rng)
            results[name] = Result(_scores(best @ place, truth), stated)
        return results

    def _rivals(self, outputs: Array, fold: Fold, seed: int) -> list[tuple[str, Array]]:
        """The baselines: each regresses the members' indicators on the inputs."""
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            near = baselines.nearest(inputs, _NEIGHBOURS).T
            return [
                (COMMONEST, np.tile(outputs.mean(axis=0), (len(fold.test), 1))),
                ("nearest neighbours", outputs[near].mean(axis=0)),
                (baselines.LINEAR, baselines.ridge(inputs, outputs)),
                (baselines.BOOSTING, baselines.boosted(inputs, outputs, seed)),
            ]


def _scores(built: Any, truth: Any) -> tuple[float, ...]:
    shared, total = 2 * (built * truth).sum(axis=1), built.sum(axis=1) + truth.sum(axis=1)
    each = np.where(total > 0, shared / np.maximum(total, 1), 1.0)
    micro = shared.sum() / total.sum() if total.any() else 1.0
    return float(each.mean()), float(micro), float(np.mean(shared == total))


def _reliability(proba: Array, truth: Any, rng: np.random.Generator) -> Reliability:
    """One member of each record, drawn by its probability, as most members are plainly absent."""
    if not proba.size:
        return Reliability(np.zeros(0), np.zeros(0, dtype=bool))
    rows, drawn = np.arange(len(proba)), (proba / rng.exponential(size=proba.shape)).argmax(axis=1)
    return Reliability(proba[rows, drawn], truth[rows, drawn] > 0)
