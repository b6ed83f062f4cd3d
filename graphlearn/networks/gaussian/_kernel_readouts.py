"""The Gaussian network's supervised heads: kernel ridge regressions onto a target's outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map, subsample
from graphlearn.features import Encoder
from graphlearn.kernels import Categorical
from graphlearn.kernels._vectors import squared_distances
from graphlearn.networks.beliefs._held_out import Lesson
from graphlearn.networks.beliefs._protocol import Belief, Model, Opinion
from graphlearn.networks.encoding._schema import Batch
from graphlearn.records import Column
from graphlearn.solvers._kernel_ridge import KernelRidge, fit_kernel_ridge

_HEAD_ROWS = 4000
_SOLO_ROWS = 7000
_BLOCK_ROWS = 512


def _training_rows(lesson: Lesson, usable: Array, most: int) -> tuple[Array, Array]:
    """Positions in the lesson to train on, and the place among them of each trial's record."""
    chosen = np.flatnonzero(usable)
    chosen = chosen[subsample(len(chosen), most, lesson.rng)]
    place = np.full(len(lesson.sample), -1)
    place[lesson.rows[chosen]] = np.arange(len(chosen))
    return chosen, place[lesson.trials.rows]


@dataclass
class _Head:
    """The kernel exp(−d / (2·mean d)) on the filled features of the target's neighbours, each
    multiplied by its ``emphasis``."""

    emphasis: Array
    contexts: Array
    length: float
    ridge: KernelRidge

    def against(self, contexts: Array) -> Array:
        # The floor keeps the root from magnifying rounding error between equal records.
        distances = squared_distances(contexts * self.emphasis, self.contexts)
        np.sqrt(distances + 1e-8, out=distances)
        return np.exp(np.multiply(distances, -1 / self.length, out=distances), out=distances)

    def __call__(self, _: Batch, belief: Belief) -> Array:
        parts = blocks(len(belief.context), _BLOCK_ROWS)
        return np.concatenate([self.ridge(self.against(belief.context[rows])) for rows in parts])


def by_head(lesson: Lesson, model: Model, emphasis: Array, weight: float) -> list[Opinion]:
    """The head on whatever a record holds, unless too few records can teach it."""
    shown = lesson.schema.apart_from(lesson.target)
    usable = lesson.sample.observed[lesson.rows] @ shown
    chosen, places = _training_rows(lesson, usable, _HEAD_ROWS)
    if len(chosen) < 3:
        return []
    batch = lesson.sample.take(lesson.rows[chosen]).showing(shown)
    contexts = np.concatenate(
        list(
            parallel_map(
                lambda rows: model.belief(batch.take(rows), lesson.target).context,
                blocks(len(batch), _BLOCK_ROWS),
            )
        )
    )
    some = emphasis * contexts[subsample(len(contexts), 500, lesson.rng)]
    length = 2 * float(np.sqrt(squared_distances(some, some)).mean())
    head = _Head(emphasis, contexts * emphasis, max(length, 1e-3), KernelRidge(np.zeros(0)))
    gram = _in_blocks(lambda rows: head.against(contexts[rows]), len(contexts))
    fit = fit_kernel_ridge(gram, lesson.outputs[chosen], np.unique(places[places >= 0]), lesson.rng)
    head.ridge = fit.model
    asked = lesson.trials.collect(lambda _, belief: belief.context)
    answers = _in_blocks(lambda rows: fit(head.against(asked[rows]), places[rows]), len(asked))
    return [Opinion(head, answers, weight)]


def _in_blocks(compute: Any, n: int) -> Array:
    return np.concatenate(list(parallel_map(compute, blocks(n, _BLOCK_ROWS))))


@dataclass
class SoloHeads:
    """Kernel ridge on one class's whole kernel, for records that hold no other neighbour.

    A class has one if its features are a truncation, which loses what its full kernel knows.
    """

    neighbours: Array
    classes: list[int]
    encoders: list[Encoder]
    outputs: int
    prepared: list[Any]
    ridges: list[KernelRidge]

    def route(self, batch: Batch) -> Array:
        alone = batch.observed[:, self.neighbours].sum(axis=1) == 1
        return alone * (batch.observed[:, self.classes] @ np.arange(1, len(self.classes) + 1))

    def against(self, solo: int, column: Column) -> Array:
        kernel = self.encoders[solo].source.kernel
        return np.asarray(
            kernel._compare(_prepared(self.encoders[solo], column), self.prepared[solo])
        )

    def __call__(self, batch: Batch, _: Belief) -> Array:
        answers, route = np.zeros((len(batch), self.outputs)), self.route(batch)
        for solo, index in enumerate(self.classes):
            rows = np.flatnonzero(route == solo + 1)
            for part in blocks(len(rows), _BLOCK_ROWS) if len(rows) else []:
                column = batch.columns[index].take(rows[part])
                answers[rows[part]] = self.ridges[solo](self.against(solo, column))
        return answers


def _prepared(encoder: Encoder, column: Column) -> Any:
    objects, codes = encoder.distinct(column)
    return encoder.source.kernel._prepare(objects)[codes]


def by_solo_heads(
    lesson: Lesson, neighbours: Array, weight: float
) -> tuple[list[Opinion], SoloHeads]:
    schema, held = lesson.schema, lesson.sample.observed[lesson.rows]
    classes = [
        int(index)
        for index in neighbours
        if schema.encoders[index].map.kept < 0.995
        and not isinstance(schema.encoders[index].source.kernel, Categorical)
        and held[:, index].sum() >= 10
    ]
    encoders = [schema.encoders[index] for index in classes]
    heads = SoloHeads(neighbours, classes, encoders, lesson.outputs.shape[1], [], [])
    if not classes:
        return [], heads
    route = lesson.trials.collect(lambda batch, _: heads.route(batch))
    answers = np.zeros((len(route), heads.outputs))
    for solo, index in enumerate(classes):
        chosen, places = _training_rows(
            lesson, held[:, index], int(_SOLO_ROWS / np.sqrt(len(classes)))
        )
        column, kernel = lesson.sample.columns[index], encoders[solo].source.kernel
        prepared = _prepared(encoders[solo], column.take(lesson.rows[chosen]))
        heads.prepared.append(prepared)
        gram = _in_blocks(lambda rows, k=kernel, p=prepared: k._compare(p[rows], p), len(chosen))
        asked = np.flatnonzero(route == solo + 1)
        places = places[asked]
        against = gram[places]
        if (new := places < 0).any():
            against[new] = heads.against(solo, column.take(lesson.trials.rows[asked[new]]))
        fit = fit_kernel_ridge(gram, lesson.outputs[chosen], np.unique(places[~new]), lesson.rng)
        heads.ridges.append(fit.model)
        answers[asked] = fit(against, places)
    return [Opinion(heads, answers, weight)], heads
