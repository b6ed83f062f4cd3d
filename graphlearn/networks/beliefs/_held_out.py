"""Held-out questions with known answers, on which read-outs are fitted and calibrated.

Each is a record of the sample, as it is or with more of it hidden, put to a model that did not
see that record. Hiding makes the calibration hold for patterns of gaps that training lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, parallel_map
from graphlearn.learners import Inputs, Learner, Predictor, Response
from graphlearn.networks.beliefs._belief import Belief, Evidence
from graphlearn.networks.encoding._schema import FeatureBatch, Schema

# The chance that a copy of a record keeps each class; at 0 it keeps just one. They span the
# patterns of the benchmark gaussian.intervals: all, half, or one of the classes shown.
_KEEP = (0.75, 0.5, 0.0, 0.25, 0.9, 0.0)
# A record as it is weighs a little more than all its copies together, as new records resemble it.
_WEIGHT_AS_IT_IS, _WEIGHT_OF_COPIES = 0.7, 0.6


def with_hidden_copies(
    observed: Array, budget: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """About ``budget`` masks: those of some records, and then copies that show less.

    Returns each mask's record, the masks ``(questions, classes)``, and their weights.
    """
    n = len(observed)
    count = int(np.clip((budget - n) // max(n, 1), 1, len(_KEEP)))
    # With few copies of each record, the rates of hiding are dealt out across the records.
    keep = np.resize(_KEEP, count * n)[rng.permutation(count * n), None]
    copies = np.tile(observed, (count, 1))
    draws = np.where(copies, rng.random(copies.shape), np.inf)
    copies &= (draws < keep) | (draws == draws.min(axis=1, keepdims=True))
    weight = np.repeat([_WEIGHT_AS_IT_IS, _WEIGHT_OF_COPIES / count], [n, count * n])
    return np.tile(np.arange(n), count + 1), np.vstack([observed, copies]), weight


@dataclass
class Estimate:
    """A read-out on its way into a blend.

    Attributes
    ----------
    readout : Predictor
    held_out : (questions, outputs)
        Its answers to the held-out questions, none of which it was fitted to by heart.
    weight : float
        Its usual weight, towards which the blend is shrunk.
    is_final : bool
        Whether its order of a label's levels must stand, so that only its scale is fitted.
    """

    readout: Predictor[Evidence]
    held_out: Array
    weight: float
    is_final: bool = False


@dataclass
class HeldOut:
    """The questions about one target.

    Attributes
    ----------
    rows : (questions,)
        Each question's record in the sample.
    weight : (questions,)
        Such that a record counts about once in all.
    folds : list of (FeatureBatch, Belief)
        The questions of each fold, in the order of ``rows``.
    """

    rows: Array
    weight: Array
    folds: list[tuple[FeatureBatch, Belief]]

    def collect(self, answer: Callable[[FeatureBatch, Belief], Array]) -> Array:
        return np.concatenate(list(parallel_map(lambda fold: answer(*fold), self.folds)))

    def answers_of(self, predictor: Predictor[Evidence]) -> Array:
        return self.collect(lambda batch, belief: predictor(Evidence(batch, belief)))

    @property
    def spread(self) -> Array:
        return np.concatenate([belief.spread for _, belief in self.folds])

    @property
    def evidence(self) -> Array:
        return np.concatenate([belief.evidence for _, belief in self.folds])

    def estimate(self, readout: Predictor[Evidence], weight: float) -> Estimate:
        """The estimate of a read-out that is too simple to learn the sample by heart."""
        return Estimate(readout, self.answers_of(readout), weight)


@dataclass
class TrainingSet:
    """What the read-outs of one target are fitted to.

    Attributes
    ----------
    schema : Schema
    sample : FeatureBatch
    target : int
    rows : (m,)
        The sample's records that hold the target, in order.
    outputs : (m, outputs)
        What to predict for them, centred: one-hot levels, or standardised values.
    levels : (outputs, width) or None
        For a label, the features of its levels.
    groups : (n,)
        A code for each record of the sample. A question must be answered without its whole group.
    inputs : Inputs
        Those records without the target.
    held_out : HeldOut
    quick : bool
        Whether costly read-outs are to be left out, as in an audit of every class.
    rng : numpy.random.Generator
    """

    schema: Schema
    sample: FeatureBatch
    target: int
    rows: Array
    outputs: Array
    levels: Array | None
    groups: Array
    inputs: Inputs
    held_out: HeldOut
    quick: bool
    rng: np.random.Generator

    @property
    def answers(self) -> Array:
        """The true outputs of the held-out questions."""
        return self.outputs[np.searchsorted(self.rows, self.held_out.rows)]

    def learn(self, learner: Learner, weight: float) -> list[Estimate]:
        """Fit a base learner to the outputs: its estimate, or none if it has nothing to learn."""
        response = Response(self.outputs, np.ones(len(self.rows)), self.groups[self.rows])
        if (fit := learner.fit(self.inputs, response, self.rng)) is None:
            return []
        folds = self.held_out.folds
        ends = np.cumsum([len(batch) for batch, _ in folds])
        places = np.split(np.searchsorted(self.rows, self.held_out.rows), ends[:-1])
        asked = [(Evidence(*fold), at) for fold, at in zip(folds, places, strict=True) if len(at)]
        answers = parallel_map(lambda each: fit.held_out(*each), asked)
        return [Estimate(fit.predictor, np.concatenate(list(answers)), weight)]
