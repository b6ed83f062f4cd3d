"""A model with its sample of training records, and one of its classes as a target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from graphlearn.core import Array, cached_property, deal, generator, parallel_map, subsample, track
from graphlearn.features import Encoder
from graphlearn.learners import Inputs
from graphlearn.networks.beliefs._belief import Belief
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._protocol import Model
from graphlearn.networks.beliefs._subjects import Subjects, find_groups
from graphlearn.networks.beliefs._training_set import HeldOut, TrainingSet
from graphlearn.networks.beliefs._validation import ValidationRows
from graphlearn.networks.beliefs._whole_kernels import is_lossy
from graphlearn.networks.encoding import Domain, FeatureBatch, Schema
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass

_FOLDS = 5
# The most validation rows for a target, and the most rows times outputs.
_VALIDATION_ROWS = 5000
VALIDATION_CELLS = 3_000_000
# An audit calibrates every class, and fits no costly learner, so it takes fewer records.
_AUDIT_RECORDS = 500
# A costly learner takes time in the square of its records, so classes × records² is held to this:
# 2,000 records each for 20 classes, and 900 for 100.
_WORK, _LEAST_RECORDS, _MOST_RECORDS = 8e7, 200, 4000
# Each class is validated on copies with further classes hidden, and each copy costs in proportion
# to the classes, so classes² × copies is held to this: 3,000 copies for 4 classes, 750 for 8.
_COPY_WORK, _LEAST_COPIES = 48_000, 250
# Shared validation rows hide one class in so many at a time, which leaves a record's gaps much as
# they were. With under twice as many classes, separate rows for each target are as quick.
_PASSES = 10
# They are sized for a class that at least this share of the records hold.
_LEAST_HELD = 0.4


def _budget(classes: int) -> tuple[int, int]:
    """The most records, and the most copies with cells hidden, for each of so many classes."""
    records = np.clip(np.sqrt(_WORK / classes), _LEAST_RECORDS, _MOST_RECORDS)
    return int(records), max(_COPY_WORK // classes**2, _LEAST_COPIES)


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
    declared : int or None
        The class that was declared as the target, which shares its budget with no other.
    """

    schema: Schema
    model: Model
    sample: list[Column]
    seed: int
    declared: int | None = None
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
        return list(self.models_without(self.fold_of, np.arange(_FOLDS)).values())

    def in_first_folds(self, count: int) -> Array:
        """A mask of the records to validate on, if ``count`` folds hold enough of them.

        Each fold costs a fit, so independent records come from no more. Related ones come from all.
        """
        is_independent = self.groups[1] is None and not self.schema.relating
        return self.fold_of < (count if is_independent else _FOLDS)

    def models_without(self, fold_of: Array, folds: Array) -> dict[int, Model]:
        """The model that did not see each of some ``folds``, fitted when it is first needed."""
        batch, wanted = self.batch, np.unique(folds).tolist()

        def model(k: int) -> Model:
            return self.cache.get(f"fold {k}", lambda: self.model.without(batch, fold_of == k))

        models = track(parallel_map(model, wanted), "Calibrating", len(wanted))
        return dict(zip(wanted, models, strict=True))

    @property
    def sharing(self) -> frozenset[int]:
        """The classes that `Model.beliefs` serves, and that share no column with another."""

        def find() -> frozenset[int]:
            none = self.schema.encode_columns([column.take(slice(0)) for column in self.sample])
            served = self.model.beliefs(none, self.model, none.observed)
            return frozenset(q for q in served if np.sum(~self.schema.apart_from(q)) == 1)

        return self.cache.get("sharing", find)

    @property
    def leaves_out(self) -> bool:
        """Whether `Model.left_out` can validate those classes. Related records need trials."""

        def find() -> bool:
            served = self.model.left_out(self.batch.take(slice(1)))
            return self.model.trials is None and self.sharing <= served.keys()

        return self.cache.get("leaves out", find)

    def validation_rows(
        self,
        records: Array,
        classes: Array | bool,
        subjects: Subjects | None,
        **hiding: Any,
    ) -> ValidationRows:
        """Rows from some ``records`` of the sample, which show at most the ``classes``.

        Half of any ``subjects`` are validated as new, by models that saw none of their records.
        """
        fold_of = self.fold_of
        models = self.models_without(fold_of, fold_of[records])
        if subjects is not None:
            apart = _FOLDS + self._deal(subjects.whole)
            fold_of = np.where(subjects.is_new, apart, fold_of)
            models |= self.models_without(apart, apart[records])
        folds = fold_of, models
        return ValidationRows.of(
            self.batch, records, classes, subjects, self.model, folds, **hiding
        )

    def shared_rows(self, passes: int) -> ValidationRows:
        """Validation rows for many classes, with enough records for one of typical gaps.

        Without ``passes`` they serve an audit, which can leave out each class of a row in turn.
        """

        def make() -> ValidationRows:
            rng, (budget, copies) = generator(self.seed, "shared trials"), _budget(len(self.sample))
            if not passes:
                budget, copies = min(budget, _AUDIT_RECORDS), min(copies, _AUDIT_RECORDS)
            held = max(np.median(self.batch.observed.mean(axis=0)), _LEAST_HELD)
            wanted, (units, subjects) = int(budget / held), self.groups
            folds = max(round(_FOLDS * wanted / len(np.unique(units))), 1)
            records = np.flatnonzero(self.in_first_folds(folds))
            records = records[subsample(len(records), wanted, rng)]
            # In passes, a class is validated only on the half of the copies that hide it.
            hiding = {"copies": copies * (2 if passes else 1), "passes": passes, "rng": rng}
            rows = self.validation_rows(records, True, subjects, **hiding)
            rows.beliefs if passes else rows.left_out  # noqa: B018
            return rows

        return self.cache.get(f"shared rows {passes}", make)

    def _deal(self, groups: Array) -> Array:
        return deal(groups, _FOLDS, generator(self.seed, "folds"))


@dataclass(frozen=True)
class Target:
    """The class at ``index``: all that a decoder needs of a network.

    If the question is ``partial``, what a record holds for the class is part of the truth. Its
    answers are made valid in the domain that training showed, unless a ``wider`` one is given.
    """

    network: SampledModel
    index: int
    partial: bool = False
    wider: Domain | None = None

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
        return self.wider or self.schema.domains[self.index]

    @property
    def sample(self) -> Column:
        return self.network.sample[self.index]

    @cached_property
    def shown(self) -> Array:
        """A mask of the classes that may tell of the target."""
        return self.schema.apart_from(self.index)

    @property
    def subjects(self) -> Subjects | None:
        """The records' subjects, unless they are what is asked for."""
        subjects = self.network.groups[1]
        return subjects if subjects is not None and self.shown[subjects.index] else None

    @property
    def groups(self) -> Array:
        """A code that the sample's records share if a learner must be validated without them all.

        A missing time lies among known ones, so the time itself is not held out in stretches.
        """
        subjects = self.subjects
        groups = self.network.groups[0] if subjects is None else subjects.mixed
        if self.index not in self.schema.of_kind("time"):
            return groups
        alone = len(groups) + np.arange(len(groups))
        return alone if subjects is None else np.where(subjects.is_new, groups, alone)

    @property
    def budget(self) -> tuple[int, int]:
        """The most records and copies for validation. Costly targets share these between them."""
        network = self.network
        is_shared = network.model.has_costly_learners and self.index != network.declared
        records, copies = _budget(len(network.sample) if is_shared else 1)
        # Records that show only a text or a molecule get a blend of their own, which needs many
        # copies; and beside a regression on whole kernels, these cost little.
        has_objects = any(map(is_lossy, compress(self.schema.encoders, self.shown)))
        return records, _budget(1)[1] if has_objects else copies

    def typed(self, values: Array) -> Array:
        """Values in the type that the class had in training."""
        return self.schema.typed(self.index, values)

    def marked(self, batch: FeatureBatch) -> FeatureBatch:
        """The batch with ``is_known`` set from what it shows, if the records have subjects."""
        return batch if self.subjects is None else self.subjects.marked(batch)

    def believe(self, block: Table) -> tuple[FeatureBatch, Belief]:
        """A block of records encoded without the target, and the model's belief about it."""
        batch = self.marked(self.schema.encode(block, self.shown))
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

    def held_out(self, rows: Array, budget: int, *, quick: bool = False) -> HeldOut:
        """About ``budget`` validation rows, of those ``rows`` of the sample that hold the class."""
        network, rng = self.network, generator(self.network.seed, "trials", self.index)
        most = min(len(rows), budget * 2 // 5)
        is_apart = self.index == network.declared or self.subjects is not network.groups[1]
        passes = 0 if quick and network.leaves_out else _PASSES
        if len(network.sharing) > 2 * passes and self.index in network.sharing and not is_apart:
            shared = network.shared_rows(passes)
            records = np.intersect1d(rows, shared.origin)
            # A class that few of the shared records hold needs rows of its own.
            if 2 * len(records) >= most:
                records = records[subsample(len(records), most, rng)]
                if not passes:
                    return shared.leaving_out(self.index, records)
                return shared.about(self.index, records, shared=True)
        records = rows[subsample(len(rows), most, rng)]
        own = network.validation_rows(
            records,
            self.shown,
            self.subjects,
            copies=min(budget - most, self.budget[1]),
            passes=0,
            rng=rng,
        )
        return own.about(self.index, records, shared=False)

    def training_set(
        self, rows: Array, outputs: Array, levels: Array | None = None, *, quick: bool = False
    ) -> TrainingSet:
        """The ``outputs`` of some ``rows`` of the sample, with validation rows from among them."""
        most = min(
            _AUDIT_RECORDS * 5 // 2 if quick else _VALIDATION_ROWS,
            VALIDATION_CELLS // outputs.shape[1],
        )
        budget = max(min(most, self.budget[0] * 5 // 2), 100)
        held_out = self.held_out(rows, budget, quick=quick)
        return TrainingSet(
            schema=self.schema,
            sample=self.network.batch,
            target=self.index,
            rows=rows,
            outputs=outputs,
            levels=levels,
            groups=self.groups,
            inputs_of=partial(_SampleInputs, self, held_out),
            held_out=held_out,
            spare=max(self.budget[0] - most * 2 // 5, 0),
            quick=quick,
            rng=generator(self.network.seed, "predictor", self.index),
            subjects=self.subjects,
        )


@dataclass
class _SampleInputs(Inputs):
    """Some ``rows`` of the sample without the ``target``, as a base learner is fitted on them."""

    target: Target
    held_out: HeldOut
    rows: Array

    @cached_property
    def features(self) -> Array:
        """Each record's context, from the fold's model that did not see it.

        The validation rows hold most of them already. Those of new subjects are made again, as
        validation hides the subject.
        """
        network, target, held_out = self.target.network, self.target, self.held_out
        found = ~held_out.is_copy
        if target.subjects is not None:
            found &= ~target.subjects.is_new[held_out.rows]
        records, rest = held_out.rows[found], np.setdiff1d(self.rows, held_out.rows[found])
        contexts = [held_out.collect(lambda _, belief: belief.context)[found]]
        for fold, model in network.models_without(network.fold_of, network.fold_of[rest]).items():
            own = rest[network.fold_of[rest] == fold]
            batch, records = network.batch.take(own).showing(target.shown), np.append(records, own)
            contexts.append(model.belief(batch, target.index).context)
        order = np.argsort(records)
        return np.vstack(contexts)[order[np.searchsorted(records[order], self.rows)]]

    @cached_property
    def observed(self) -> Array:
        return self.target.network.batch.observed[self.rows] & self.target.shown

    def column(self, index: int) -> Column:
        return self.target.network.batch.columns[index].take(self.rows)
