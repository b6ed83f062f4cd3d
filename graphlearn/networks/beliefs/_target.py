"""A model with its sample, and one of its classes as the target of questions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlearn.core import Array, generator, parallel_map, subsample, track
from graphlearn.features import Encoder
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._held_out import HeldOut, TrainingSet, with_hidden_copies
from graphlearn.networks.beliefs._protocol import Model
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
    def fold_of(self) -> Array:
        """The fold of each record of the sample."""
        return generator(self.seed, "folds").permutation(len(self.sample[0])) % _FOLDS

    @property
    def fold_models(self) -> list[Model]:
        """For each fold, the model that did not see it."""

        def make() -> list[Model]:
            batch, fold_of = self.batch, self.fold_of
            models = parallel_map(lambda k: self.model.without(batch, fold_of == k), range(_FOLDS))
            return list(track(models, "Calibrating", _FOLDS))

        return self.cache.get("fold_models", make)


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

    def typed(self, values: Array) -> Array:
        """Values in the type that the class had in training."""
        return self.schema.typed(self.index, values)

    def believe(self, block: Table) -> tuple[FeatureBatch, Belief]:
        """A block of records without the target, and what they say of it."""
        batch = self.schema.encode(block, self.shown)
        return batch, self.network.model.belief(batch, self.index)

    def blocks(self, table: Table) -> list[Table]:
        return self.schema.blocks(table, self.shown)

    def ask(self, table: Table, answer: Callable[[FeatureBatch, Belief], Any]) -> Any:
        """Answer block by block from the belief, and join the arrays."""
        return each_block(self.blocks(table), lambda block: answer(*self.believe(block)))

    def is_absent(self, table: Table) -> Array:
        """Rows without the object. One that is there but unusable stays the user's."""
        source = self.source
        return ~(source.read(table) if source.width else table[source.columns[0]]).observed

    def is_learnable(self, rows: Array) -> bool:
        return self.encoder.width > 0 and len(rows) > 1

    def held_out(self, rows: Array, budget: int) -> HeldOut:
        """About ``budget`` held-out questions, on those ``rows`` of the sample that hold it."""
        network, rng = self.network, generator(self.network.seed, "trials", self.index)
        sample, models = network.batch, network.fold_models
        rows = rows[subsample(len(rows), budget * 2 // 5, rng)]
        copied, masks, weight = with_hidden_copies(sample.observed[rows] & self.shown, budget, rng)
        origin = rows[copied]
        groups = [np.flatnonzero(network.fold_of[origin] == fold) for fold in range(_FOLDS)]

        def ask(fold: int) -> tuple[FeatureBatch, Belief]:
            batch = sample.take(origin[groups[fold]]).showing(masks[groups[fold]])
            belief = models[fold].belief(batch, self.index)
            # A fold's model has wider spreads, and new records will get the whole model's.
            patterns, index = patterns_of(batch.observed)
            examples = np.zeros(len(patterns), dtype=int)
            examples[index] = np.arange(len(index))
            belief.spread = network.model.belief(batch.take(examples), self.index).spread[index]
            return batch, belief

        order = np.concatenate(groups)
        return HeldOut(origin[order], weight[order], list(parallel_map(ask, range(_FOLDS))))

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
            held_out=self.held_out(rows, max(budget, 100)),
            quick=quick,
            rng=generator(self.network.seed, "readout", self.index),
        )
