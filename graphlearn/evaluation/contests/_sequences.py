"""A sequence is judged by being exactly right, and then place by place."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile, zip_longest
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, cached_property
from graphlearn.evaluation import _baselines as baselines
from graphlearn.evaluation._entrant import arguments
from graphlearn.evaluation._folds import Fold
from graphlearn.evaluation._reliability import Reliability
from graphlearn.evaluation.contests._base import Contest, Metric, Result
from graphlearn.records import object_array

COMMONEST = "baseline: commonest tokens"
# A baseline chooses among so many tokens at a place, and learns so many outputs at once.
_TOKENS, _OUTPUTS = 50, 1000
_END = object()


class SequenceContest(Contest):
    metrics = (Metric("exact", "exactly right"), Metric("tokens", "tokens right"))
    most_tests = 2000

    @cached_property
    def _sequences(self) -> Array:
        """Each record's tokens, with None for a gap."""
        cells, codes = self.task.truth.distinct()
        return object_array([*map(self.task.target.notation.tokens, cells), None])[codes]

    @property
    def levels(self) -> Array:
        return np.array(["wrong", "exactly right"])

    def check(self) -> None:
        if len(set(self._sequences[self.task.scored])) < 2:
            self._refuse_constant()

    def play(self, model: Any, fold: Fold, seed: int) -> dict[str, Result]:
        asked, truth = arguments(model, self.task, fold), self._sequences[fold.test]
        predicted = model.predict(*asked)
        built = list(map(self.task.target.notation.tokens, predicted))
        own = _judged(built, model.confidence(*asked), truth)

        train, n = self._sequences[fold.labelled], len(fold.test)
        with baselines.inputs_for(self.task, fold, seed) as inputs:
            near = baselines.nearest(inputs, 1)[:, 0]
            rivals = {
                COMMONEST: _by_place(train, lambda y: np.tile(y.mean(axis=0), (n, 1))),
                baselines.NEIGHBOUR: _by_place(train, lambda y: y[near]),
                baselines.LINEAR: _by_place(train, lambda y: baselines.ridge(inputs, y)),
                baselines.BOOSTING: _by_place(train, lambda y: baselines.boosted(inputs, y, seed)),
            }
        results = {name: _judged(ours, sure, truth) for name, (ours, sure) in rivals.items()}
        return {type(model).__name__: own._replace(answers={"prediction": predicted})} | results


def _by_place(train: Array, estimate: Callable[[Array], Array]) -> tuple[list[Any], Array]:
    """Each place's best token, by an ``estimate`` of indicators in which a gap is the mean.

    The product of the best estimates serves as a confidence.
    """
    stated: Any = 1.0
    places, best = list(zip_longest(*((*each, _END) for each in train), fillvalue=_END)), []
    alphabet = {token for each in train for token in each}
    for part in blocks(len(places), _OUTPUTS // min(len(alphabet) + 1, _TOKENS)):
        tokens, indicators = [], []
        for held in places[part]:
            common = Counter(token for token in held if token is not None).most_common(_TOKENS)
            tokens.append(object_array([token for token, _ in common] or [None]))
            gaps = np.array([[token is None] for token in held])
            one_hot = object_array(held)[:, None] == tokens[-1]
            indicators.append(np.where(gaps, one_hot.mean(axis=0), one_hot))
        scores = np.hsplit(estimate(np.hstack(indicators)), np.cumsum(list(map(len, tokens)))[:-1])
        best += [own[each.argmax(axis=1)] for own, each in zip(tokens, scores, strict=True)]
        stated *= np.prod([each.max(axis=1).clip(0, 1) for each in scores], axis=0)
    rows = zip(*best, strict=True)
    return [tuple(takewhile(lambda token: token is not _END, row)) for row in rows], stated


def _judged(built: Sequence[Any], stated: Array, truth: Array) -> Result:
    """Only the places where the truth has no gap are judged."""
    exact, right, judged = np.zeros((3, len(truth)))
    for row, (ours, true) in enumerate(zip(built, truth, strict=True)):
        same = [a == b for a, b in zip_longest(ours, true, fillvalue=_END) if b is not None]
        exact[row] = all(same) and len(ours) == len(true)
        right[row], judged[row] = sum(same), len(same)
    said, tokens = np.isfinite(stated), right.sum() / judged.sum() if judged.any() else np.nan
    reliability = Reliability(stated[said], exact[said] > 0) if said.any() else None
    return Result((float(exact.mean()), float(tokens)), reliability)
