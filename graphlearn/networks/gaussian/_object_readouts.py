"""The read-outs that recover what the truncated features of objects and vectors lose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphlearn.core import Array, cached
from graphlearn.kernels.protocol import has_features
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.beliefs._kept_records import KeptRecords
from graphlearn.networks.beliefs._sparse_readout import can_teach, regress_on_kept
from graphlearn.networks.beliefs._whole_kernels import (
    class_weights,
    is_lossy,
    neighbours_of,
    regress_on_sample,
    training_rows,
)
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.solvers.ridge import RidgePath, ridge_sums, sketched

# A class leads a record if the others there, each alone, explain less of the target than this.
_LITTLE = 0.02
# Enough records to tell that share from none.
_TRIAL_ROWS = 1000
# The records that the regressions on one class may have between them, which bounds their memory.
_LEADER_ROWS = 7000

# From the classes' weights and a mask of the held-out questions, to a read-out and its answers.
Regress = Callable[[Array, Array], tuple[Predictor[Evidence], Array]]


@cached
@dataclass
class LeaderReadout(Predictor[Evidence]):
    """The sum of kernels, or a regression on one class alone where little else counts.

    In the sum of kernels, a class learns only what the others leave. Where they are missing, it
    has to tell all that it can. Its regression then replaces the sum, as such records are too rare
    among the held-out questions for the blend to choose.

    Attributes
    ----------
    explained : (classes,)
        The share of the outputs' variance that each class's features explain by themselves.
    leaders : list of int
    readouts : list of Predictor
        The sum, and then one for each of the leaders.
    outputs : int
    """

    explained: Array
    leaders: list[int]
    readouts: list[Predictor[Evidence]]
    outputs: int

    @property
    def routes(self) -> int:
        return len(self.leaders)

    def route(self, batch: FeatureBatch) -> Array:
        held = batch.observed * self.explained
        own = np.where(batch.observed, held, -1.0)[:, self.leaders]
        is_led = (own.max(axis=1) >= 0) & (held.sum(axis=1) - own.max(axis=1) < _LITTLE)
        return np.where(is_led, 1 + own.argmax(axis=1), 0)

    def __call__(self, inputs: Evidence) -> Array:
        answers, route = np.zeros((len(inputs.batch), self.outputs)), self.route(inputs.batch)
        for place, readout in enumerate(self.readouts):
            if len(rows := np.flatnonzero(route == place)):
                # These regressions read nothing of the inputs.belief.
                answers[rows] = readout(replace(inputs, batch=inputs.batch.take(rows)))
        return answers


def _explained(training: TrainingSet, index: int) -> float:
    """The leave-one-out R² of a ridge regression on one class's features.

    A weight in the sum would not do, as an idle class with few features costs nothing there.
    """
    held = training.sample.observed[training.rows, index]
    chosen, _ = training_rows(training, held, _TRIAL_ROWS)
    features = training.sample.block(index)[training.rows[chosen]]
    outputs, ones = sketched(training.outputs[chosen], training.rng), np.ones(len(chosen))
    path = RidgePath.of(ridge_sums(features, outputs, ones, np.zeros(1)))
    left = path.left_out(features, outputs, ones, path.costs(len(chosen))[::4])
    error = np.square(left - outputs[:, None]).mean(axis=0).sum(axis=1).min()
    return max(0.0, 1 - float(error / (outputs.var(axis=0).sum() + 1e-12)))


def _by_route(
    training: TrainingSet, led: LeaderReadout, weights: Array, whole: Regress, alone: Regress
) -> tuple[Predictor[Evidence], Array]:
    if not led.leaders:
        return whole(weights, training.held_out.rows >= 0)
    route = training.held_out.collect(lambda batch, _: led.route(batch))
    fits = [whole(weights, route == 0)]
    for place, index in enumerate(led.leaders, 1):
        fits.append(alone(1.0 * (np.arange(len(weights)) == index), route == place))
    readouts, answers = zip(*fits, strict=True)
    return replace(led, readouts=list(readouts)), np.sum(answers, axis=0)


def by_objects(training: TrainingSet, kept: KeptRecords | None, weight: float) -> list[Estimate]:
    """The sum of the neighbours' kernels and its leaders, if any neighbour is lossy."""
    schema = training.schema
    near = neighbours_of(schema, training.target)
    if not (lossy := [index for index in near if is_lossy(schema.encoders[index])]):
        return []
    weights = class_weights(training, near)
    lossy = [index for index in lossy if weights[index]]
    explained = np.array([share and _explained(training, c) for c, share in enumerate(weights)])
    # For a class that leads even a complete record, the sum is already its own regression.
    leaders = [index for index in lossy if explained.sum() - explained[index] >= _LITTLE]

    kept = kept or KeptRecords.of_sample(training, lossy)
    # Each way is a regression for the sum, and one for the leaders.
    ways: list[tuple[Regress, Regress]] = []
    if kept is not None and set(lossy) & set(kept.sparse) and can_teach(kept, training):
        ways.append((partial(regress_on_kept, kept, training),) * 2)
        # Where sparse features are the whole kernel, the sample has nothing to add.
        exact = [c for c in kept.sparse if has_features(schema.encoders[c].source.kernel)]
        lossy = [index for index in lossy if index not in exact]
    if lossy:
        on_sample = partial(regress_on_sample, training)
        most = int(_LEADER_ROWS / np.sqrt(len(leaders) or 1))
        ways.append((on_sample, partial(on_sample, most=most)))
    led = LeaderReadout(explained, leaders, [], training.outputs.shape[1])
    return [Estimate(*_by_route(training, led, weights, *way), weight) for way in ways]
