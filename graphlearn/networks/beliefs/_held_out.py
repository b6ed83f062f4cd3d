"""Held-out questions with known answers, from which read-outs are calibrated.

A trial is a record of the sample, as it is or with more of it hidden, put to a model that did
not see that record. Hiding makes the calibration hold for patterns that training lacks.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, parallel_map, subsample
from graphlearn.networks.beliefs._protocol import Belief, Model, Opinion
from graphlearn.networks.encoding._schema import Batch, Schema
from graphlearn.solvers._gaussian import patterns_of

# The chance that a copy of a record keeps each class; at 0 it keeps just one.
_KEEP = (0.75, 0.5, 0.0, 0.25, 0.9, 0.0)


@dataclass
class Trials:
    """``rows`` of the sample, and a ``weight`` such that a record counts about once in all."""

    rows: Array
    weight: Array
    parts: list[tuple[Batch, Belief]]

    def collect(self, answer: Callable[[Batch, Belief], Array]) -> Array:
        return np.concatenate(list(parallel_map(lambda part: answer(*part), self.parts)))

    @property
    def spread(self) -> Array:
        return np.concatenate([belief.spread for _, belief in self.parts])

    @property
    def evidence(self) -> Array:
        return np.concatenate([belief.evidence for _, belief in self.parts])

    def opinion(self, expert: Callable[[Batch, Belief], Array], weight: float) -> Opinion:
        """The opinion of an expert that has not learned the sample by heart."""
        return Opinion(expert, self.collect(expert), weight)


@dataclass
class Lesson:
    """What a read-out learns from: the sample's ``rows`` that hold the target, and their
    centred ``outputs``, which are one-hot for a label. ``levels`` are a label's features."""

    schema: Schema
    sample: Batch
    target: int
    rows: Array
    outputs: Array
    levels: Array | None
    trials: Trials
    thorough: bool
    rng: np.random.Generator

    @property
    def answers(self) -> Array:
        """The outputs of the trials."""
        return self.outputs[np.searchsorted(self.rows, self.trials.rows)]


def run_trials(
    sample: Batch,
    rows: Array,
    target: int,
    shown: Array,
    model: Model,
    folds: Sequence[tuple[Array, Model]],
    budget: int,
    rng: np.random.Generator,
) -> Trials:
    """About ``budget`` trials of a target, on those ``rows`` that hold it."""
    rows = rows[subsample(len(rows), budget * 2 // 5, rng)]
    natural = sample.observed[rows] & shown
    count = int(np.clip((budget - len(rows)) // max(len(rows), 1), 1, len(_KEEP)))
    # With few copies of each record, the rates of hiding are dealt out across the records.
    keep = np.resize(_KEEP, count * len(rows))[rng.permutation(count * len(rows)), None]
    copies = np.tile(natural, (count, 1))
    lots = np.where(copies, rng.random(copies.shape), np.inf)
    copies &= (lots < keep) | (lots == lots.min(axis=1, keepdims=True))
    masks, origin = np.vstack([natural, copies]), np.tile(rows, count + 1)
    weight = np.repeat([0.7, 0.6 / count], [len(rows), count * len(rows)])
    groups = [np.flatnonzero(held_out[origin]) for held_out, _ in folds]

    def ask(fold: int) -> tuple[Batch, Belief]:
        batch = sample.take(origin[groups[fold]]).showing(masks[groups[fold]])
        belief = folds[fold][1].belief(batch, target)
        # A model of fewer records has wider spreads, and new records will get the whole model's.
        patterns, index = patterns_of(batch.observed)
        examples = np.zeros(len(patterns), dtype=int)
        examples[index] = np.arange(len(index))
        belief.spread = model.belief(batch.take(examples), target).spread[index]
        return batch, belief

    order = np.concatenate(groups)
    return Trials(origin[order], weight[order], list(parallel_map(ask, range(len(folds)))))
