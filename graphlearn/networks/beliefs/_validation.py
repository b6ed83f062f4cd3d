"""Validation rows: sampled records with cells hidden, put to models that did not see them.

A record is asked about as it is, and in copies that show less, so that a calibration holds for
patterns of gaps that training lacks. A class is validated on the rows that hide it. One set of rows
can therefore serve all the classes of a wide table, and each row is conditioned only once.

Related records cannot be hidden one at a time, so their rows come from the model's `Trials`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array, blocks, cached_property, parallel_map
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._protocol import Beliefs, Model
from graphlearn.networks.beliefs._subjects import Subjects
from graphlearn.networks.beliefs._training_set import HeldOut
from graphlearn.networks.encoding import FeatureBatch, RelatedEvidence
from graphlearn.numerics.gaussian import patterns_of

# The chance that a copy of a record keeps each class; at 0 it keeps just one. They span the
# range from nearly complete records to nearly empty ones.
_KEEP = (0.75, 0.5, 0.0, 0.25, 0.9, 0.0)
# A record as it is weighs a little more than all its copies together, as new records resemble it.
_WEIGHT_AS_IT_IS, _WEIGHT_OF_COPIES = 0.7, 0.6
_TASK_ROWS = 1024


def _hide(
    observed: Array, count: int, passes: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Masks of some records as they are, and then of up to ``count`` copies that show less.

    With ``passes``, a record comes that many times as it is, and each time lacks another share of
    its classes. Returns the masks, the record of each, and which are copies.
    """
    n, classes = observed.shape
    copied = np.resize(rng.permutation(n), min(count, len(_KEEP) * n))
    keep, copies = rng.permutation(np.resize(_KEEP, len(copied)))[:, None], observed[copied]
    draws = np.where(copies, rng.random(copies.shape), np.inf)
    copies &= (draws < keep) | (draws == draws.min(axis=1, keepdims=True))
    if passes:
        dealt = rng.permuted(np.tile(np.arange(classes) % passes, (n, 1)), axis=1)
        observed = np.vstack([observed & (dealt != each) for each in range(passes)])
    records = np.append(np.arange(len(observed)) % n, copied)
    return np.vstack([observed, copies]), records, np.arange(len(records)) >= len(observed)


@dataclass
class ValidationRows:
    """Some records of a ``sample``, each in several rows.

    Attributes
    ----------
    sample : FeatureBatch
    origin : (rows,)
        Each row's record.
    shown : (rows, classes) of bool
    is_copy : (rows,) of bool
    weight : (rows,) or None
        By default it follows from how many of a target's rows are copies.
    related : RelatedEvidence or None
    subjects : Subjects or None
    model : Model
        That of all the records. New records will get its spreads, which are narrower than a fold's.
    folds : list of (Model, ndarray)
        Each fold's model, and its rows.
    """

    sample: FeatureBatch
    origin: Array
    shown: Array
    is_copy: Array
    weight: Array | None
    related: RelatedEvidence | None
    subjects: Subjects | None
    model: Model
    folds: list[tuple[Model, Array]]

    @classmethod
    def of(
        cls,
        sample: FeatureBatch,
        records: Array,
        classes: Array | bool,
        subjects: Subjects | None,
        model: Model,
        folds: tuple[Array, Mapping[int, Model]],
        *,
        copies: int,
        passes: int,
        rng: np.random.Generator,
    ) -> "ValidationRows":
        """Rows that show at most the ``classes``. ``folds`` has each record's, and their models."""
        hidden = np.logical_not(classes)
        if (trials := model.trials) is None or (
            hidden.any() and not (hidden & trials.served).any()
        ):
            shown, own, is_copy = _hide(sample.observed[records] & classes, copies, passes, rng)
            origin, weight, related = records[own], None, None
        else:
            # A pass that shows a class has told the related records of it.
            number, own = np.nonzero((~trials.shown[:, records] | classes).all(axis=2))
            origin, is_copy, weight = records[own], np.full(len(own), True), trials.weight[number]
            shown = sample.observed[origin] & trials.shown[number, origin]
            related = trials.related.take(number * len(sample) + origin)
        if subjects is not None:
            # A known subject's id is always shown. A new one's is hidden if it is a label, as
            # an unseen level would be.
            shown[:, subjects.index] &= subjects.values is not None
            shown[:, subjects.index] |= subjects.is_known(sample)[origin]
        fold_of, models = folds
        parts = [(each, np.flatnonzero(fold_of[origin] == k)) for k, each in models.items()]
        return cls(sample, origin, shown, is_copy, weight, related, subjects, model, parts)

    def _batch(self, rows: Array) -> FeatureBatch:
        batch = self.sample.take(self.origin[rows]).showing(self.shown[rows])
        batch.related = self.related and self.related.take(rows)
        if self.subjects is not None:
            batch.is_known = self.subjects.is_known(self.sample)[self.origin[rows]]
        return batch

    @cached_property
    def beliefs(self) -> list[Beliefs]:
        """Each fold's beliefs about all the classes that can share one conditioning."""

        def of_fold(fold: tuple[Model, Array]) -> Beliefs:
            model, rows = fold
            held = self.sample.observed[self.origin[rows]]
            return model.beliefs(self._batch(rows), self.model, held)

        return list(parallel_map(of_fold, self.folds))

    @cached_property
    def left_out(self) -> list[tuple[FeatureBatch, Beliefs]]:
        """Each fold's rows, less their features, and `Model.left_out` of them."""

        def of_fold(fold: tuple[Model, Array]) -> tuple[FeatureBatch, Beliefs]:
            batch = self._batch(fold[1])
            return replace(batch, features=batch.features[:, :0]), fold[0].left_out(batch)

        return list(parallel_map(of_fold, self.folds))

    def about(self, target: int, records: Array, *, shared: bool) -> HeldOut:
        """Those rows of some ``records`` that hide the target, with their beliefs about it."""
        asked = np.isin(self.origin, records) & ~self.shown[:, target]

        def ask(fold: int) -> tuple[FeatureBatch, Belief]:
            model, rows = self.folds[fold]
            batch = self._batch(rows[asked[rows]])
            if shared:
                return batch, self.beliefs[fold][target](np.flatnonzero(asked[rows]))
            return batch, model.belief(batch, target)

        folds = list(parallel_map(ask, range(len(self.folds))))
        if not shared and any(model is not self.model for model, _ in self.folds):
            own = [rows[asked[rows]] for _, rows in self.folds]
            spreads = self._spreads(target, np.concatenate(own))
            for (_, belief), rows in zip(folds, own, strict=True):
                belief.spread = spreads[rows]
        return self._held_out(records, asked, folds)

    def _spreads(self, target: int, rows: Array) -> Array:
        """The whole model's spread at some rows. Among unrelated records it follows the gaps."""
        index = patterns_of(self.shown[rows])[1] if self.related is None else np.arange(len(rows))
        examples, spreads = np.zeros(index.max(initial=-1) + 1, int), np.ones(len(self.origin))
        examples[index] = rows
        found = parallel_map(
            lambda part: self.model.belief(self._batch(examples[part]), target).spread,
            blocks(len(examples), _TASK_ROWS),
        )
        spreads[rows] = np.concatenate(list(found))[index]
        return spreads

    def leaving_out(self, target: int, records: Array) -> HeldOut:
        """All the rows of some ``records``, with beliefs that leave the target out: an audit's."""
        asked, folds = np.isin(self.origin, records), []
        for (_, rows), (batch, beliefs) in zip(self.folds, self.left_out, strict=True):
            batch = batch.take(own := np.flatnonzero(asked[rows]))
            batch.observed[:, target] = False
            folds.append((batch, beliefs[target](own)))
        return self._held_out(records, asked, folds)

    def _held_out(
        self, records: Array, asked: Array, folds: list[tuple[FeatureBatch, Belief]]
    ) -> HeldOut:
        order = np.concatenate([rows[asked[rows]] for _, rows in self.folds])
        origin, is_copy = self.origin[order], self.is_copy[order]
        copies = is_copy.sum() / max(len(records), 1)
        weight = np.where(is_copy, _WEIGHT_OF_COPIES / max(copies, 1), _WEIGHT_AS_IT_IS)
        weight = weight if self.weight is None else self.weight[order]
        if (subjects := self.subjects) is not None:
            # A new subject counts once, however many records it has.
            sizes = np.bincount(subjects.whole[records])[subjects.whole[origin]]
            weight = weight / np.where(subjects.is_new[origin], sizes, 1)
        return HeldOut(origin, weight, is_copy, folds)
