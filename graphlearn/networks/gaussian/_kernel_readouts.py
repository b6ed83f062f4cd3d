"""The Gaussian network's kernel ridge regressions onto a target's outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, parallel_map, stored, subsample
from graphlearn.features import Encoder
from graphlearn.kernels import Categorical
from graphlearn.kernels.protocol import compare, prepare, squared_distances
from graphlearn.networks.beliefs._belief import Belief, Readout
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.beliefs._protocol import Model
from graphlearn.networks.beliefs._whole_kernels import in_blocks, training_rows
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.records import Column
from graphlearn.solvers.ridge import KernelRidge, fit_kernel_ridge

_CONTEXT_ROWS = 4000
_WHOLE_KERNEL_ROWS = 7000
_BLOCK_ROWS = 512


@stored("context-readout")
@dataclass
class ContextReadout(Readout):
    """Kernel ridge on the filled features of the target's neighbours, with exp(−d / length).

    Attributes
    ----------
    emphasis : (inputs,)
        Multiplies each feature before the distance d is taken.
    contexts : (m, inputs)
        Those of the training records, with the emphasis.
    length : float
        Twice their mean distance.
    ridge : KernelRidge
    """

    emphasis: Array
    contexts: Array
    length: float
    ridge: KernelRidge

    def against(self, contexts: Array) -> Array:
        # The floor keeps the root from magnifying rounding error between equal records.
        distances = squared_distances(contexts * self.emphasis, self.contexts)
        np.sqrt(distances + 1e-8, out=distances)
        return np.exp(np.multiply(distances, -1 / self.length, out=distances), out=distances)

    def __call__(self, batch: FeatureBatch, belief: Belief) -> Array:
        parts = blocks(len(belief.context), _BLOCK_ROWS)
        return np.concatenate([self.ridge(self.against(belief.context[rows])) for rows in parts])


def by_context_kernel(
    training: TrainingSet, model: Model, emphasis: Array, weight: float
) -> list[Estimate]:
    """The read-out of whatever a record holds, unless too few records can teach it."""
    shown = training.schema.apart_from(training.target)
    usable = training.sample.observed[training.rows] @ shown
    chosen, places = training_rows(training, usable, _CONTEXT_ROWS)
    if len(chosen) < 3:
        return []
    batch = training.sample.take(training.rows[chosen]).showing(shown)
    contexts = np.concatenate(
        list(
            parallel_map(
                lambda rows: model.belief(batch.take(rows), training.target).context,
                blocks(len(batch), _BLOCK_ROWS),
            )
        )
    )
    some = emphasis * contexts[subsample(len(contexts), 500, training.rng)]
    length = 2 * float(np.sqrt(squared_distances(some, some)).mean())
    readout = ContextReadout(
        emphasis, contexts * emphasis, max(length, 1e-3), KernelRidge(np.zeros(0))
    )
    gram = in_blocks(lambda rows: readout.against(contexts[rows]), len(contexts))
    fit = fit_kernel_ridge(
        gram, training.outputs[chosen], np.unique(places[places >= 0]), training.rng
    )
    readout.ridge = fit.model
    asked = training.held_out.collect(lambda _, belief: belief.context)
    answers = in_blocks(lambda rows: fit(readout.against(asked[rows]), places[rows]), len(asked))
    return [Estimate(readout, answers, weight)]


@stored("whole-kernel-readout")
@dataclass
class WholeKernelReadout(Readout):
    """Kernel ridge on one class's whole kernel, for records that hold no other neighbour.

    A class has one if its features are a truncation, which loses what its whole kernel knows.

    Attributes
    ----------
    neighbours : (k,) of int
    classes : list of int
        Those of them that have a regression; the next three fields follow this order.
    encoders : list of Encoder
    outputs : int
    prepared : list
        The training objects, as each kernel prepared them.
    ridges : list of KernelRidge
    """

    neighbours: Array
    classes: list[int]
    encoders: list[Encoder]
    outputs: int
    prepared: list[Any]
    ridges: list[KernelRidge]

    @property
    def routes(self) -> int:
        return len(self.classes)

    def route(self, batch: FeatureBatch) -> Array:
        alone = batch.observed[:, self.neighbours].sum(axis=1) == 1
        return alone * (batch.observed[:, self.classes] @ np.arange(1, len(self.classes) + 1))

    def against(self, place: int, column: Column) -> Array:
        kernel = self.encoders[place].source.kernel
        return np.asarray(
            compare(kernel, _prepared(self.encoders[place], column), self.prepared[place])
        )

    def __call__(self, batch: FeatureBatch, belief: Belief) -> Array:
        answers, route = np.zeros((len(batch), self.outputs)), self.route(batch)
        for place, index in enumerate(self.classes):
            rows = np.flatnonzero(route == place + 1)
            for part in blocks(len(rows), _BLOCK_ROWS) if len(rows) else []:
                column = batch.columns[index].take(rows[part])
                answers[rows[part]] = self.ridges[place](self.against(place, column))
        return answers


def _prepared(encoder: Encoder, column: Column) -> Any:
    objects, codes = encoder.distinct(column)
    return prepare(encoder.source.kernel, objects)[codes]


def by_whole_kernels(training: TrainingSet, neighbours: Array, weight: float) -> list[Estimate]:
    schema, held = training.schema, training.sample.observed[training.rows]
    classes = [
        int(index)
        for index in neighbours
        if schema.encoders[index].map.kept < 0.995
        and not isinstance(schema.encoders[index].source.kernel, Categorical)
        and held[:, index].sum() >= 10
    ]
    encoders = [schema.encoders[index] for index in classes]
    readout = WholeKernelReadout(neighbours, classes, encoders, training.outputs.shape[1], [], [])
    if not classes:
        return []
    route = training.held_out.collect(lambda batch, _: readout.route(batch))
    answers = np.zeros((len(route), readout.outputs))
    for place, index in enumerate(classes):
        chosen, places = training_rows(
            training, held[:, index], int(_WHOLE_KERNEL_ROWS / np.sqrt(len(classes)))
        )
        column, kernel = training.sample.columns[index], encoders[place].source.kernel
        prepared = _prepared(encoders[place], column.take(training.rows[chosen]))
        readout.prepared.append(prepared)
        gram = in_blocks(lambda rows, k=kernel, p=prepared: compare(k, p[rows], p), len(chosen))
        asked = np.flatnonzero(route == place + 1)
        places = places[asked]
        against = gram[places]
        if (new := places < 0).any():
            against[new] = readout.against(place, column.take(training.held_out.rows[asked[new]]))
        fit = fit_kernel_ridge(
            gram, training.outputs[chosen], np.unique(places[~new]), training.rng
        )
        readout.ridges.append(fit.model)
        answers[asked] = fit(against, places)
    return [Estimate(readout, answers, weight)]
