"""The work that an audit's classes share, so that its cost does not grow with their square.

Numbers and labels are calibrated on one set of held-out questions, and the model answers for all
of them from one pass over a batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from graphlearn.core import Array, cached_property, generator, parallel_map, subsample
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._held_out import HeldOut, with_hidden_copies
from graphlearn.networks.beliefs._protocol import Model
from graphlearn.networks.beliefs._target import Target
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.networks.questions._fitted_network import FittedNetwork
from graphlearn.records import Column

# With no more numbers and labels than these, asking about each apart is as quick.
_FEW_CLASSES = 12
# The records that are asked about, as many as one class takes by itself. A class that is in under
# half as many of them as it could have is asked about apart.
_RECORDS = 500
# One question in so many shows how many times more the whole model knows than a fold's.
_THINNING = 8


@dataclass
class _Joined(Belief):
    """The beliefs of several models, each about its own run of the records."""

    parts: list[Belief]

    @classmethod
    def of(cls, parts: list[Belief]) -> "_Joined":
        fields = zip(*((p.mean, p.spread, p.evidence, p.context) for p in parts), strict=True)
        mean, spread, evidence, context = map(np.concatenate, fields)
        return cls(mean, spread, evidence, context, parts)

    def score(self, candidates: Array) -> Array:
        return np.concatenate([part.score(candidates) for part in self.parts])

    def score_own(self, features: Array) -> Array:
        runs = np.split(features, np.cumsum([len(part.mean) for part in self.parts])[:-1])
        return np.concatenate([p.score_own(run) for p, run in zip(self.parts, runs, strict=True)])


@dataclass
class _Taken(Sequence[Column]):
    """Some rows of each column, taken only if that column is read."""

    columns: list[Column]
    rows: Array

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, index: Any) -> Any:
        return self.columns[index].take(self.rows)


def _objects(batch: FeatureBatch, rows: Array, shown: Array | bool = True) -> FeatureBatch:
    """Some rows without their features, which no quick read-out of a shared belief takes."""
    columns = cast(list[Column], _Taken(batch.columns, rows))
    return FeatureBatch(
        np.zeros((len(rows), 0)), batch.observed[rows] & shown, batch.bounds, columns
    )


class SharedBeliefs:
    """What each record says of its classes to its own model, which is ``models[fold_of]``.

    Only the ``classes`` may share the work.
    """

    def __init__(
        self, batch: FeatureBatch, models: list[Model], fold_of: Array, classes: set[int]
    ) -> None:
        self.batch, self.classes = batch, classes
        groups = ((model, np.flatnonzero(fold_of == fold)) for fold, model in enumerate(models))
        self.folds = [(model, rows) for model, rows in groups if len(rows)]
        self.found = list(
            parallel_map(lambda f: f[0].beliefs(batch.take(f[1])), self.folds if classes else [])
        )

    def joined(self, index: int, asked: Array) -> tuple[Array, Belief]:
        """The rows of a mask, fold by fold, and their belief about one of the ``classes``."""
        rows = [rows for _, rows in self.folds]
        parts = [
            found[index](np.flatnonzero(asked[own]))
            for own, found in zip(rows, self.found, strict=True)
        ]
        return np.concatenate([own[asked[own]] for own in rows]), _Joined.of(parts)

    def about(
        self, index: int, shown: Array
    ) -> Iterator[tuple[Array, FeatureBatch, Belief, FeatureBatch]]:
        """Groups of the rows that hold a class: with it hidden, their belief, and whole."""
        batch, held = self.batch, self.batch.observed[:, index]
        if index in self.classes and held.any():
            rows, belief = self.joined(index, held)
            yield rows, _objects(batch, rows, shown), belief, _objects(batch, rows)
            return
        for model, rows in self.folds:
            if len(rows := rows[held[rows]]):
                hidden = (whole := batch.take(rows)).showing(shown)
                yield rows, hidden, model.belief(hidden, index), whole


@dataclass
class SharedQuestions:
    """One set of held-out questions for all the classes that can share it."""

    fitted: FittedNetwork

    @cached_property
    def classes(self) -> set[int]:
        """The numbers and labels that the model serves at once, and no other class gives away."""
        fitted = self.fitted

        def find() -> set[int]:
            scalars = [t for decoder, t in fitted.targets() if decoder.is_scalar]
            if len(scalars) <= _FEW_CLASSES:
                return set()
            served = fitted.model.beliefs(fitted.batch.take(slice(1)))
            return {t.index for t in scalars if t.index in served and np.sum(~t.shown) == 1}

        return fitted.cache.get("shared classes", find)

    def target(self, index: int) -> Target:
        if index not in self.classes:
            return Target(self.fitted, index)
        return _SharingTarget(self.fitted, index, questions=self)

    @cached_property
    def _asked(self) -> tuple[Array, Array, SharedBeliefs, SharedBeliefs]:
        """Each question's record and weight, and the beliefs of the folds and the whole model."""
        fitted, rng = self.fitted, generator(self.fitted.seed, "shared trials")
        sample = fitted.batch
        rows = np.arange(len(sample))[subsample(len(sample), _RECORDS, rng)]
        copied, masks, weight = with_hidden_copies(sample.observed[rows], _RECORDS * 5 // 2, rng)
        origin = rows[copied]
        batch, fold_of = sample.take(origin).showing(masks), fitted.fold_of[origin]
        by_folds = SharedBeliefs(batch, fitted.fold_models, fold_of, self.classes)
        some = batch.take(slice(None, None, _THINNING))
        by_whole = SharedBeliefs(some, [fitted.model], np.zeros(len(some), int), self.classes)
        return origin, weight, by_folds, by_whole

    def held_out(self, target: Target, rows: Array, budget: int) -> HeldOut | None:
        """The questions on those ``rows`` of the sample, if they are enough and not too many."""
        origin, weight, by_folds, by_whole = self._asked
        asked = np.isin(origin, rows)
        if 2 * len(np.unique(origin[asked])) < min(len(rows), _RECORDS) or asked.sum() > budget:
            return None
        order, belief = by_folds.joined(target.index, asked)
        # A fold's model has wider spreads, and new records will get the whole model's.
        whole = by_whole.joined(target.index, asked[::_THINNING])[1].spread
        known = (-np.log(s).sum() + 1e-9 for s in (whole, belief.spread[order % _THINNING == 0]))
        belief.spread **= np.divide(*known)
        shown = _objects(by_folds.batch, order, target.shown)
        return HeldOut(origin[order], weight[order], [(shown, belief)])


@dataclass(frozen=True)
class _SharingTarget(Target):
    questions: SharedQuestions = field(kw_only=True)

    def held_out(self, rows: Array, budget: int) -> HeldOut:
        return self.questions.held_out(self, rows, budget) or super().held_out(rows, budget)
