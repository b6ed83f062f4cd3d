"""A model with its sample, and one of its classes as the target of questions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphlearn.core import Array, cached_property, deal, generator, parallel_map, subsample, track
from graphlearn.features import Encoder
from graphlearn.learners import Inputs
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._held_out import HeldOut, TrainingSet, with_hidden_copies
from graphlearn.networks.beliefs._protocol import Model
from graphlearn.networks.beliefs._subjects import Subjects, find_groups
from graphlearn.networks.encoding._domain import Domain
from graphlearn.networks.encoding._schema import FeatureBatch, Schema
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass
from graphlearn.solvers.gaussian import patterns_of

_FOLDS = 5
# The most held-out questions about a target, and the most questions times outputs.
_QUESTIONS = 5000
QUESTION_CELLS = 3_000_000


def each_block(blocks: list[Table], answer: Callable[[Table], Any]) -> Any:
    """Answer the blocks side by side, and join their arrays or tuples of arrays."""
    parts = list(track(parallel_map(answer, blocks), "Predicting", len(blocks)))
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


@dataclass
class SampledModel:
    """A model, with the training records that it keeps for fitting decoders.

    Attributes
    ----------
    schema : Schema
    model : Model
    sample : list of Column
        For each class, its objects in a bounded number of training records.
    seed : int
    """

    schema: Schema
    model: Model
    sample: list[Column]
    seed: int
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @property
    def batch(self) -> FeatureBatch:
        """The sample's features."""
        return self.cache.get("batch", lambda: self.schema.encode_columns(self.sample))

    @property
    def groups(self) -> tuple[Array, Subjects | None]:
        """A code that each record of the sample shares with its copies, and any subjects."""
        return self.cache.get("groups", lambda: find_groups(self.schema, self.sample, self.seed))

    @property
    def fold_of(self) -> Array:
        """The fold of each record of the sample."""
        return self.cache.get("fold_of", lambda: self._deal(self.groups[0]))

    @property
    def fold_models(self) -> list[Model]:
        """For each fold, the model that did not see it."""
        return self.cache.get("fold_models", lambda: self._without_each(self.fold_of))

    def subject_folds(self, subjects: Subjects) -> tuple[Array, list[Model]]:
        """The same two, for folds that keep each subject whole."""
        fold_of = self._deal(subjects.whole)
        return fold_of, self.cache.get("subject_models", lambda: self._without_each(fold_of))

    def _deal(self, groups: Array) -> Array:
        return deal(groups, _FOLDS, generator(self.seed, "folds"))

    def _without_each(self, fold_of: Array) -> list[Model]:
        batch = self.batch
        models = parallel_map(lambda k: self.model.without(batch, fold_of == k), range(_FOLDS))
        return list(track(models, "Calibrating", _FOLDS))


@dataclass(frozen=True)
class Target:
    """The class at ``index``: all that a decoder needs of a network.

    If the question is ``partial``, what a record holds for the class is part of the truth.
    """

    network: SampledModel
    index: int
    partial: bool = False

    @property
    def schema(self) -> Schema:
        return self.network.schema

    @property
    def encoder(self) -> Encoder:
        return self.schema.encoders[self.index]

    @property
    def source(self) -> ObjectClass:
        return self.encoder.source

    @property
    def domain(self) -> Domain:
        return self.schema.domains[self.index]

    @property
    def sample(self) -> Column:
        return self.network.sample[self.index]

    @property
    def shown(self) -> Array:
        """A mask of the classes that may tell of the target."""
        return self.schema.apart_from(self.index)

    @property
    def subjects(self) -> Subjects | None:
        """The records' subjects, unless they are what is asked for."""
        subjects = self.network.groups[1]
        return subjects if subjects is not None and self.shown[subjects.index] else None

    def typed(self, values: Array) -> Array:
        """Values in the type that the class had in training."""
        return self.schema.typed(self.index, values)

    def believe(self, block: Table) -> tuple[FeatureBatch, Belief]:
        """A block of records without the target, and what they say of it."""
        batch = self.schema.encode(block, self.shown)
        batch = batch if self.subjects is None else self.subjects.marked(batch)
        return batch, self.network.model.belief(batch, self.index)

    def blocks(self, table: Table) -> list[Table]:
        return self.schema.blocks(table, self.shown)

    def ask(self, table: Table, answer: Callable[[FeatureBatch, Belief], Any]) -> Any:
        """Answer block by block from the belief, and join the arrays."""
        return each_block(self.blocks(table), lambda block: answer(*self.believe(block)))

    def is_absent(self, table: Table) -> Array:
        """Rows without the object. One that is there but unusable stays the user's."""
        source = self.source
        return ~(source.read(table) if source.width else source.given(table)[0]).observed

    def is_learnable(self, rows: Array) -> bool:
        return self.encoder.width > 0 and len(rows) > 1

    def held_out(self, rows: Array, budget: int) -> HeldOut:
        """About ``budget`` held-out questions, on those ``rows`` of the sample that hold it.

        Half of any subjects are asked about as new, by models that saw none of their records.
        """
        network, rng = self.network, generator(self.network.seed, "trials", self.index)
        sample, models = network.batch, network.fold_models
        rows = rows[subsample(len(rows), budget * 2 // 5, rng)]
        copied, masks, weight = with_hidden_copies(sample.observed[rows] & self.shown, budget, rng)
        origin = rows[copied]
        fold_of, subjects = network.fold_of[origin], self.subjects
        if subjects is not None:
            is_new, (by_subject, strangers) = (
                subjects.is_new[origin],
                network.subject_folds(subjects),
            )
            fold_of, models = (
                np.where(is_new, _FOLDS + by_subject[origin], fold_of),
                models + strangers,
            )
            # A new subject counts once, however many records it has.
            weight = weight / np.where(
                is_new, np.bincount(subjects.whole[rows])[subjects.whole[origin]], 1
            )
            # A known subject always says who it is, and a new one's label is as good as missing.
            is_known = sample.observed[origin, subjects.index] & ~is_new
            is_number = subjects.values is not None
            masks[:, subjects.index] = is_known | (masks[:, subjects.index] & is_number)
        groups = [np.flatnonzero(fold_of == fold) for fold in range(len(models))]

        def ask(fold: int) -> tuple[FeatureBatch, Belief]:
            batch = sample.take(origin[groups[fold]]).showing(masks[groups[fold]])
            if subjects is not None:
                batch = replace(batch, is_known=is_known[groups[fold]])
            belief = models[fold].belief(batch, self.index)
            # A fold's model has wider spreads, and new records will get the whole model's.
            patterns, index = patterns_of(batch.observed)
            examples = np.zeros(len(patterns), dtype=int)
            examples[index] = np.arange(len(index))
            belief.spread = network.model.belief(batch.take(examples), self.index).spread[index]
            return batch, belief

        order = np.concatenate(groups)
        return HeldOut(origin[order], weight[order], list(parallel_map(ask, range(len(models)))))

    def training_set(
        self, rows: Array, outputs: Array, levels: Array | None = None, *, quick: bool = False
    ) -> TrainingSet:
        """The ``outputs`` of some ``rows`` of the sample, with held-out questions about them."""
        budget = min(_QUESTIONS // 4 if quick else _QUESTIONS, QUESTION_CELLS // outputs.shape[1])
        return TrainingSet(
            schema=self.schema,
            sample=self.network.batch,
            target=self.index,
            rows=rows,
            outputs=outputs,
            levels=levels,
            groups=self.network.groups[0] if self.subjects is None else self.subjects.mixed,
            inputs=_SampleInputs(self, rows),
            held_out=self.held_out(rows, max(budget, 100)),
            quick=quick,
            rng=generator(self.network.seed, "readout", self.index),
        )


@dataclass
class _SampleInputs(Inputs):
    """Some ``rows`` of the sample without the ``target``, as a base learner is fitted on them."""

    target: Target
    rows: Array

    @cached_property
    def features(self) -> Array:
        network, target = self.target.network, self.target
        batch = network.batch.take(self.rows).showing(target.shown)
        return network.model.belief(batch, target.index).context

    @cached_property
    def observed(self) -> Array:
        return self.target.network.batch.observed[self.rows] & self.target.shown

    def column(self, index: int) -> Column:
        return self.target.network.batch.columns[index].take(self.rows)
