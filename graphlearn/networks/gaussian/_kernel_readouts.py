"""The Gaussian network's kernel ridge regression from a record's filled features."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, blocks, cached, parallel_map, subsample
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.beliefs._protocol import Model
from graphlearn.networks.beliefs._whole_kernels import in_blocks, training_rows
from graphlearn.solvers.ridge import KernelRidge, fit_kernel_ridge

_CONTEXT_ROWS = 4000
_BLOCK_ROWS = 512


@cached
@dataclass
class ContextReadout(Predictor[Evidence]):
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
        distances = _squared_distances(contexts * self.emphasis, self.contexts)
        np.sqrt(distances + 1e-8, out=distances)
        return np.exp(np.multiply(distances, -1 / self.length, out=distances), out=distances)

    def __call__(self, inputs: Evidence) -> Array:
        parts = blocks(len(inputs.belief.context), _BLOCK_ROWS)
        return np.concatenate(
            [self.ridge(self.against(inputs.belief.context[rows])) for rows in parts]
        )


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
    length = 2 * float(np.sqrt(_squared_distances(some, some)).mean())
    readout = ContextReadout(
        emphasis, contexts * emphasis, max(length, 1e-3), KernelRidge(np.zeros(0))
    )
    gram = in_blocks(lambda rows: readout.against(contexts[rows]), len(contexts))
    outputs, groups = training.outputs[chosen], training.groups[training.rows[chosen]]
    fit = fit_kernel_ridge(gram, outputs, places[places >= 0], training.rng, groups)
    readout.ridge = fit.model
    asked = training.held_out.collect(lambda _, belief: belief.context)
    answers = in_blocks(lambda rows: fit(readout.against(asked[rows]), places[rows]), len(asked))
    return [Estimate(readout, answers, weight)]


def _squared_distances(a: Array, b: Array) -> Array:
    distances = (-2.0 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0.0, out=distances)
