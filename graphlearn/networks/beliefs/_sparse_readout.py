"""Ridge regression on the sparse features of all the kept records, by conjugate gradients.

A second fit, without the held-out records, chooses the ridge and answers their questions. A label
whose levels would make the regression too large learns from the sample instead.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached, deal
from graphlearn.features import SharedWords
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import TrainingSet
from graphlearn.networks.beliefs._kept_records import MOST_ENTRIES, KeptRecords, LinearFeatures
from graphlearn.networks.encoding._schema import FeatureBatch
from graphlearn.solvers.ridge import fit_sparse_ridge

# The held-out records are dealt into folds until none has over one in so many of all the records.
_FOLDS = 4
# Up to this many records a Gram matrix is quick, and leaving out one at a time calibrates better.
_FEW_ROWS = 2000
# Each class's flag of presence is so large that its slope is nearly free. That does the work of
# centring the features, which would make them dense.
_FLAG_SCALE = 10


@cached
@dataclass
class LinearTerm:
    """``features`` of the class at ``index`` @ ``slopes`` − their ``mean``; 0 if it is missing."""

    index: int
    features: LinearFeatures
    slopes: Array
    mean: Array

    def __call__(self, batch: FeatureBatch) -> Array:
        answers = np.zeros((len(batch), len(self.mean)))
        if len(rows := np.flatnonzero(batch.observed[:, self.index])):
            held = self.features(batch.columns[self.index].take(rows))
            answers[rows] = held @ self.slopes - self.mean
        return answers


@cached
@dataclass
class SparseReadout(Predictor[Evidence]):
    """The sum of some ``terms``, each of which has this many ``outputs``."""

    terms: list[LinearTerm]
    outputs: int

    def __call__(self, inputs: Evidence) -> Array:
        return sum(
            (term(inputs.batch) for term in self.terms), np.zeros((len(inputs.batch), self.outputs))
        )


def can_teach(kept: KeptRecords, training: TrainingSet) -> bool:
    """Whether the kept records are many or add to the sample, for a number or a label with room."""
    encoders, held = training.schema.encoders, kept.columns[training.target].observed.sum()
    is_number = encoders[training.target].source.kind == "number"
    if held <= min(len(training.rows), _FEW_ROWS) or (training.levels is None and not is_number):
        return False
    width = sum(kept.features(encoders[index], index)[1].shape[1] for index in kept.sparse)
    return bool((held + width) * training.outputs.shape[1] <= MOST_ENTRIES)


def _outputs(kept: KeptRecords, training: TrainingSet, rows: Array) -> Array:
    """What the training set's outputs would be for some kept records that hold the target."""
    column = kept.columns[training.target].take(rows)
    if training.levels is None:
        values = training.sample.columns[training.target].values[training.rows]
        order = np.argsort(values)
        return np.interp(column.values, values[order], training.outputs[order, 0])[:, None]
    domain = training.schema.domains[training.target]
    indicators = column.index_in(domain.levels)[:, None] == np.arange(len(domain.levels))
    return np.asarray(indicators - domain.level_counts / domain.level_counts.sum())


def _marks(numbers: Any, blocks: list[Any]) -> Array:
    """What tells a record from the others. Row numbers start anew in each partition of a frame."""
    sparse = [block for block in blocks if scipy.sparse.issparse(block)]
    return np.asarray(numbers + 1j * sum(b @ np.sin(np.arange(b.shape[1])) for b in sparse))


def _stacked(top: Any, bottom: Any) -> Any:
    if scipy.sparse.issparse(top):
        return scipy.sparse.vstack([top, bottom], "csr")
    return np.vstack([top, bottom])


def regress_on_kept(
    kept: KeptRecords, training: TrainingSet, weights: Array, asked: Array
) -> tuple[Predictor[Evidence], Array]:
    """The read-out for these weights, and its answers to the held-out questions of a mask."""
    schema, held_out, classes = training.schema, training.held_out, np.flatnonzero(weights).tolist()
    maps, stocks = zip(*(kept.features(schema.encoders[c], c) for c in classes), strict=True)
    probes, place = np.unique(held_out.rows, return_inverse=True)
    batch, target = training.sample.take(probes), kept.columns[training.target]
    firsts = [each(batch.columns[c]) for c, each in zip(classes, maps, strict=True)]

    # The held-out records come first, and are not counted again among the kept ones.
    marks = _marks(batch.columns[training.target].rows, firsts)
    observed = np.column_stack([kept.columns[c].observed for c in classes])
    rows = np.flatnonzero(target.observed & ~np.isin(_marks(target.rows, list(stocks)), marks))
    observed = np.vstack([batch.observed[:, classes], observed[rows]])
    own = training.outputs[np.searchsorted(training.rows, probes)]
    outputs = np.vstack([own, _outputs(kept, training, rows)])
    blocks = [_stacked(first, stock[rows]) for first, stock in zip(firsts, stocks, strict=True)]
    shares = observed / np.maximum(observed.sum(axis=0), 1)
    means = [share @ block for share, block in zip(shares.T, blocks, strict=True)]
    # The weights were chosen on few records, where a class with many features can show little.
    scales = np.sqrt(weights[classes]) / np.sqrt(weights).sum()
    for q, (block, mean) in enumerate(zip(blocks, means, strict=True)):
        variance = np.sum(shares[:, q] @ (block * block) - mean**2)
        scales[q] = np.sqrt(scales[q] / variance) if variance > 1e-9 else 0.0
        block *= np.float32(scales[q])

    count = int(np.ceil(_FOLDS * len(probes) / len(outputs)))
    folds = np.append(
        deal(training.groups[probes], count, training.rng), np.full(len(rows), count + 1)
    )
    flags = _FLAG_SCALE * observed.astype(np.float32)
    words = SharedWords.of([each.words for each in maps])
    blocks = words.joined(blocks)
    fit = fit_sparse_ridge([*blocks, flags], outputs, np.ones(len(outputs)), folds, count)

    readout = SparseReadout([], outputs.shape[1])
    answers = np.zeros((len(place), readout.outputs))
    shown = held_out.collect(lambda batch, _: batch.observed) & asked[:, None]
    parts = words.apart(fit.slopes, blocks)
    for q, index in enumerate(classes):
        slopes = scales[q] * parts[q]
        readout.terms.append(LinearTerm(index, maps[q], slopes[-1].copy(), means[q] @ slopes[-1]))
        by_fold = np.array([firsts[q] @ each - means[q] @ each for each in slopes[:-1]])
        answers += by_fold[folds[place], place] * shown[:, index, None]
    return readout, answers
