"""Any other object is judged by its rank among the objects of its fold."""

from typing import Any

import numpy as np

from graphlearn.core import Array, generator
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._design import fit_object_features
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation.contests._base import Contest, Metric, Result

CHANCE = "baseline: chance"
_OBJECT_RANK = 256


class RankContest(Contest):
    metrics = (
        Metric("mrr", "mean reciprocal rank"),
        Metric("top_1", "top 1"),
        Metric("top_10", "top 10"),
    )
    most_tests = 1000

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        objects, codes = self.task.truth.take(fold.test).distinct()
        # Shuffled, since ties go to the earlier candidate.
        order = generator(seed, "lineup", fold.number).permutation(len(objects))
        objects, own = objects[order], np.argsort(order)[codes]

        def judged(best_first: Array) -> Result:
            return _judged(np.argmax(best_first == own[:, None], axis=1) + 1)

        asked = arguments(model, self.task, fold)
        ranking = model.rank(*asked, candidates=objects, k=len(objects))
        return {
            type(model).__name__: judged(ranking.indices)._replace(
                answers={"prediction": ranking.objects[:, 0]}
            ),
            CHANCE: _judged(np.arange(1, len(objects) + 1)),
        } | {name: judged(found) for name, found in self._rivals(fold, objects, seed).items()}

    def _rivals(self, fold: Fold, objects: Array, seed: int) -> dict[str, Array]:
        """The baselines: each predicts the object's features, and ranks candidates by cosine."""
        train = self.task.truth.take(fold.labelled)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            encoder = fit_object_features(self.task.target, train, _OBJECT_RANK, seed)
            features, candidates = encoder.encode(train)[0], encoder.map(objects)
            candidates /= np.linalg.norm(candidates, axis=1, keepdims=True).clip(1e-12)
            if not encoder.width:
                features, candidates = np.zeros((inputs.n, 1)), np.zeros((len(candidates), 1))
            guesses = {
                baselines.NEIGHBOUR: features[baselines.nearest(inputs, 1)[:, 0]],
                baselines.LINEAR: baselines.ridge(inputs, features),
                baselines.BOOSTING: baselines.boosted(inputs, features, seed),
            }
        return {
            name: np.argsort(-guess @ candidates.T, axis=1, kind="stable")
            for name, guess in guesses.items()
        }


def _judged(ranks: Array) -> Result:
    return Result(tuple(float(np.mean(found)) for found in (1 / ranks, ranks == 1, ranks <= 10)))
