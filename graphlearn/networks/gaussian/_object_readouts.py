"""The read-outs that recover what the truncated features of objects and vectors lose."""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, stored
from graphlearn.networks.beliefs._belief import Belief, Readout
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.beliefs._whole_kernels import (
    class_weights,
    lossy_neighbours,
    neighbours_of,
    regress_on_sample,
)
from graphlearn.networks.encoding._schema import FeatureBatch

# A class leads a record if it has this share of the weight of the classes that the record holds.
_LEADING = 0.9
# The records that the regressions on one class may have between them, which bounds their memory.
_LEADER_ROWS = 7000


@stored("leader-readout")
@dataclass
class LeaderReadout(Readout):
    """A regression on one class alone, for the records in which little else counts.

    In the sum of kernels, a class learns only what the others leave. Where they are missing, it
    has to tell all that it can.

    Attributes
    ----------
    weights : (classes,)
        Those of the sum.
    leaders : list of int
    readouts : list of Readout
        One for each of the leaders.
    outputs : int
    """

    weights: Array
    leaders: list[int]
    readouts: list[Readout]
    outputs: int

    @property
    def routes(self) -> int:
        return len(self.leaders)

    def route(self, batch: FeatureBatch) -> Array:
        held = batch.observed * self.weights
        leads = held[:, self.leaders] > _LEADING * held.sum(axis=1, keepdims=True)
        return np.asarray(leads @ np.arange(1, self.routes + 1))

    def __call__(self, batch: FeatureBatch, belief: Belief) -> Array:
        answers, route = np.zeros((len(batch), self.outputs)), self.route(batch)
        for place, readout in enumerate(self.readouts, 1):
            if len(rows := np.flatnonzero(route == place)):
                answers[rows] = readout(batch.take(rows), belief)
        return answers


def by_objects(training: TrainingSet, weight: float) -> list[Estimate]:
    """The sum of the neighbours' kernels and its leaders, if any neighbour is lossy."""
    schema, held_out = training.schema, training.held_out
    if not (lossy := lossy_neighbours(schema, training.target)):
        return []
    weights = class_weights(training, neighbours_of(schema, training.target))
    estimates = [Estimate(*regress_on_sample(training, weights, held_out.rows >= 0), weight)]
    # For a class that leads even a complete record, the sum is already its own regression.
    if leaders := [index for index in lossy if 0 < weights[index] <= _LEADING]:
        alone = LeaderReadout(weights, leaders, [], training.outputs.shape[1])
        route, answers = held_out.collect(lambda batch, _: alone.route(batch)), []
        most = int(_LEADER_ROWS / np.sqrt(len(leaders)))
        for place, index in enumerate(leaders, 1):
            only = 1.0 * (np.arange(len(weights)) == index)
            readout, part = regress_on_sample(training, only, route == place, most)
            alone.readouts.append(readout)
            answers.append(part)
        estimates.append(Estimate(alone, np.sum(answers, axis=0), weight))
    return estimates
