"""A fitted network, and the decoders that it derives from its sample on first use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlearn.core import Array, generator, parallel_map, track
from graphlearn.networks.beliefs._cache import Cache
from graphlearn.networks.beliefs._held_out import Lesson, Trials, run_trials
from graphlearn.networks.beliefs._protocol import Belief, Model
from graphlearn.networks.decoders._candidates import Catalogue, ObjectDecoder
from graphlearn.networks.decoders._values import LabelDecoder, ValueDecoder
from graphlearn.networks.encoding._schema import Batch, Schema
from graphlearn.records import Column, Table

_FOLDS = 5
_TRIALS = 5000
# Trials times outputs, for a label of many levels or a long list of candidates.
_TRIAL_CELLS = 3_000_000


@dataclass
class Fitted:
    """``sample`` is a column for each class, of a bounded number of training records."""

    schema: Schema
    model: Model
    sample: list[Column]
    seed: int
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @property
    def batch(self) -> Batch:
        """The sample's features."""
        return self.cache.get("batch", lambda: self.schema.encode_columns(self.sample))

    @property
    def folds(self) -> list[tuple[Array, Model]]:
        """Masks that partition the sample, each with the model that did not see it."""

        def make() -> list[tuple[Array, Model]]:
            batch = self.batch
            fold = generator(self.seed, "folds").permutation(len(batch)) % _FOLDS
            masks = [fold == index for index in range(_FOLDS)]
            models = parallel_map(lambda mask: self.model.without(batch, mask), masks)
            return list(zip(masks, list(track(models, "Calibrating", _FOLDS)), strict=True))

        return self.cache.get("folds", make)

    def ask(self, table: Table, target: int, answer: Callable[[Batch, Belief], Any]) -> Any:
        """Answer block by block, from the belief about a target, and join the arrays."""
        shown = self.schema.apart_from(target)

        def one(block: Table) -> Any:
            batch = self.schema.encode(block, shown)
            return answer(batch, self.model.belief(batch, target))

        return self.each_block(self.schema.blocks(table, shown), one)

    @staticmethod
    def each_block(blocks: list[Table], answer: Callable[[Table], Any]) -> Any:
        parts = list(track(parallel_map(answer, blocks), "Predicting", len(blocks)))
        if isinstance(parts[0], tuple):
            return tuple(map(np.concatenate, zip(*parts, strict=True)))
        return np.concatenate(parts)

    def catalogue(self, target: int) -> Catalogue:
        return self.cache.get(
            ("catalogue", target),
            lambda: Catalogue.of(self.sample[target], self.batch.block(target)),
        )

    def labels(self, target: int, thorough: bool = True) -> LabelDecoder:
        def make() -> LabelDecoder:
            counts = self.schema.domains[target].level_counts
            codes = self.sample[target].index_in(self.schema.domains[target].levels)
            rows = np.flatnonzero(codes >= 0)
            if not self._is_learnable(target, rows):
                return LabelDecoder(np.log(counts / counts.sum()))
            outputs = np.tile(-counts / counts.sum(), (len(rows), 1))
            outputs[np.arange(len(rows)), codes[rows]] += 1
            levels = self.schema.encoders[target].encode(self.schema.level_column(target))[0]
            lesson = self._lesson(target, rows, outputs, levels, thorough)
            return LabelDecoder.fit(counts, lesson, self.model.readout(lesson))

        return self.cache.get(("labels", target, thorough), make)

    def values(self, target: int, thorough: bool = True) -> ValueDecoder:
        def make() -> ValueDecoder:
            rows = np.flatnonzero(self.sample[target].observed)
            decoder, outputs = ValueDecoder.prior(self.sample_values(target))
            if self._is_learnable(target, rows):
                lesson = self._lesson(target, rows, outputs, None, thorough)
                decoder.learn(lesson, self.model.readout(lesson))
            return decoder

        return self.cache.get(("values", target, thorough), make)

    def objects(self, target: int) -> ObjectDecoder:
        def make() -> ObjectDecoder:
            catalogue, rows = self.catalogue(target), np.flatnonzero(self.sample[target].observed)
            if not self._is_learnable(target, rows):
                return ObjectDecoder(catalogue)
            budget = min(1000, _TRIAL_CELLS // len(catalogue.counts))
            return ObjectDecoder.fit(catalogue, self._trials(target, rows, budget))

        return self.cache.get(("objects", target), make)

    def chooser(self, target: int) -> tuple[LabelDecoder | ObjectDecoder, Array]:
        """The decoder of a label or an object, and the things that it chooses among."""
        if self.schema.kind(target) == "label":
            return self.labels(target), self.schema.domains[target].levels
        return self.objects(target), self.catalogue(target).objects

    def sample_values(self, target: int) -> Array:
        """The sample's numbers or completed vectors, ``(n, d)``."""
        values, completion = self.sample[target].objects(), self.schema.encoders[target].completion
        return values[:, None] if completion is None else completion(values)

    def _is_learnable(self, target: int, rows: Array) -> bool:
        return self.schema.encoders[target].width > 0 and len(rows) > 1

    def _trials(self, target: int, rows: Array, budget: int) -> Trials:
        shown, rng = self.schema.apart_from(target), generator(self.seed, "trials", target)
        return run_trials(self.batch, rows, target, shown, self.model, self.folds, budget, rng)

    def _lesson(
        self, target: int, rows: Array, outputs: Array, levels: Array | None, thorough: bool
    ) -> Lesson:
        budget = min(_TRIALS if thorough else _TRIALS // 4, _TRIAL_CELLS // outputs.shape[1])
        trials = self._trials(target, rows, max(budget, 100))
        rng = generator(self.seed, "readout", target)
        return Lesson(self.schema, self.batch, target, rows, outputs, levels, trials, thorough, rng)
