"""Kernel ridge regression on a weighted sum of the whole kernels of a target's neighbours.

A class's features are its leading principal components, which lose most of what a text or a
molecule says. This read-out goes back to the kernels, so it needs no model, and any decoder of any
network can call it::

    training = target.training_set(rows, outputs)  # centred outputs, such as indicators
    estimate = by_whole_kernels(training)
    estimate.held_out  # (questions, outputs), each answered without its own record
    estimate.readout(Evidence(batch, belief))  # (n, outputs), for the pair that Target.ask passes

The decoder calibrates on the first, and keeps the second in a field, where it is saved.

Each kernel is centred, so a missing class, which counts as 0, stands at its expectation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlearn.core import Array, blocks, cached, parallel_map, subsample
from graphlearn.features import Encoder, is_hashed
from graphlearn.kernels.protocol import compare, prepare
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs._belief import Evidence
from graphlearn.networks.beliefs._held_out import Estimate, TrainingSet
from graphlearn.networks.encoding._schema import FeatureBatch, Schema
from graphlearn.solvers.ridge import KernelRidge, fit_kernel_ridge, kernel_weights, sketched

# The most records in a regression, whose Gram matrix then takes half a gigabyte, and in the choice
# of the weights, which inverts a Gram matrix at each step.
MAX_ROWS, _TUNING_ROWS = 8000, 1000
_FEWEST_ROWS = 3
_BLOCK_ROWS = 512
# Features that hold this share of a kernel's variance are as good as the kernel.
_NEARLY_ALL = 0.995


def is_truncated(encoder: Encoder) -> bool:
    """Whether a class's features lose some of its kernel."""
    return encoder.map.kept < _NEARLY_ALL


def is_lossy(encoder: Encoder) -> bool:
    """Whether a class's whole kernel is worth a regression: a truncated object's or vector's."""
    return encoder.source.kind not in ("label", "number") and is_truncated(encoder)


def _needs_kernel(encoder: Encoder) -> bool:
    """Numbers and labels are read from their features, which costs far less."""
    kind = encoder.source.kind
    if kind == "label":
        return is_truncated(encoder) or is_hashed(encoder.source)
    return kind != "number"


def in_blocks(compute: Callable[[slice], Array], n: int) -> Array:
    return np.concatenate(list(parallel_map(compute, blocks(n, _BLOCK_ROWS))))


def _distinct(encoder: Encoder, batch: FeatureBatch, index: int) -> tuple[Any, Array]:
    """A class's distinct objects as its kernel prepares them, and each record's code, or -1."""
    rows, codes = np.flatnonzero(batch.observed[:, index]), np.full(len(batch), -1)
    objects, found = encoder.distinct(batch.columns[index].take(rows))
    used, codes[rows] = np.unique(found, return_inverse=True)
    return prepare(encoder.source.kernel, objects[used]), codes


@cached
@dataclass
class KernelTerm:
    """One class's kernel against the training records, centred and scaled.

    Attributes
    ----------
    index : int
    encoder : Encoder
    objects : array or CSR matrix
        The distinct training objects, as the kernel prepared them.
    codes : (m,)
        Each training record's place among them, or -1.
    means : (objects,)
        The mean of the kernel between each of them and the training records.
    scale : float
        The class's weight over the kernel's variance.
    """

    index: int
    encoder: Encoder
    objects: Any
    codes: Array
    means: Array
    scale: float

    @classmethod
    def fit(
        cls, index: int, encoder: Encoder, batch: FeatureBatch, weight: float, total: Array
    ) -> "KernelTerm":
        """The term, whose Gram matrix is added to ``total``."""
        objects, codes = _distinct(encoder, batch, index)
        gram = np.empty((objects.shape[0],) * 2)

        def fill(rows: slice) -> None:
            # The other triangle is the same, and a kernel can be costly.
            block = compare(encoder.source.kernel, objects[rows], objects[: rows.stop])
            gram[: rows.stop, rows], gram[rows, : rows.stop] = np.transpose(block), block

        list(parallel_map(fill, blocks(len(gram), _BLOCK_ROWS)))
        term = cls(index, encoder, objects, codes, np.zeros(0), 0.0)
        term.means, size = gram @ term._shares(), float(gram.diagonal() @ term._shares())
        variance = size - float(term.means @ term._shares())
        term.scale = weight / variance if variance > 1e-9 * size else 0.0
        for rows in blocks(len(codes), _BLOCK_ROWS):
            total[rows] += term._centred(gram[codes[rows]], codes[rows] >= 0)
        return term

    def _shares(self) -> Array:
        held = self.codes[self.codes >= 0]
        return np.bincount(held) / len(held)

    def _centred(self, block: Array, held: Array) -> Array:
        """From values against the distinct objects, which are overwritten, to the records."""
        block -= self.means
        block -= (block @ self._shares())[:, None]
        block *= (self.scale * held)[:, None]
        block = block.take(self.codes, axis=1)
        block[:, self.codes < 0] = 0.0
        return block

    def __call__(self, batch: FeatureBatch) -> Array:
        objects, codes = _distinct(self.encoder, batch, self.index)
        block = np.asarray(compare(self.encoder.source.kernel, objects, self.objects), dtype=float)
        return self._centred(block[codes], codes >= 0)


@cached
@dataclass
class FeatureTerm:
    """The same for all the classes whose features are their whole kernels.

    Attributes
    ----------
    columns, owners : (width,) of int
        Their columns in a batch's features, and the class of each.
    centre, scales : (width,)
    features : (m, width)
        Those of the training records, centred and scaled.
    """

    columns: Array
    owners: Array
    centre: Array
    scales: Array
    features: Array

    @classmethod
    def fit(cls, classes: list[int], batch: FeatureBatch, weights: Array) -> "FeatureTerm":
        owners = np.repeat(np.arange(len(batch.columns)), np.diff(batch.bounds))
        columns = np.flatnonzero(np.isin(owners, classes))
        owners, raw = owners[columns], batch.features[:, columns]
        held = np.maximum(batch.observed.sum(axis=0), 1)[owners]
        term = cls(columns, owners, raw.sum(axis=0) / held, np.ones(len(columns)), raw)
        place = np.searchsorted(classes, owners)
        variances = np.bincount(place, np.square(term.scaled(batch)).sum(axis=0) / held)
        term.scales = np.sqrt(weights / np.where(variances > 1e-12, variances, np.inf))[place]
        term.features = term.scaled(batch)
        return term

    def scaled(self, batch: FeatureBatch) -> Array:
        centred = batch.features[:, self.columns] - self.centre
        return np.asarray(centred * self.scales * batch.observed[:, self.owners])

    def __call__(self, batch: FeatureBatch) -> Array:
        return self.scaled(batch) @ self.features.T


@cached
@dataclass
class KernelSumReadout(Predictor[Evidence]):
    """Kernel ``ridge`` regression on the sum of the ``plain`` term and the ``kernels``."""

    plain: FeatureTerm
    kernels: list[KernelTerm]
    ridge: KernelRidge

    def against(self, batch: FeatureBatch) -> Array:
        total = self.plain(batch)
        for term in self.kernels:
            if batch.observed[:, term.index].any():
                total += term(batch)
        return total

    def __call__(self, inputs: Evidence) -> Array:
        parts = blocks(len(inputs.batch), _BLOCK_ROWS)
        return np.concatenate([self.ridge(self.against(inputs.batch.take(rows))) for rows in parts])


def neighbours_of(schema: Schema, target: int) -> list[int]:
    """The classes that share a relation with the target, and no column."""
    related = {member for members in schema.relations if target in members for member in members}
    return sorted(related & set(np.flatnonzero(schema.apart_from(target)).tolist()))


def training_rows(training: TrainingSet, usable: Array, most: int) -> tuple[Array, Array]:
    """Positions among the training rows, and the place there of each held-out record's group."""
    chosen = np.flatnonzero(usable)
    chosen = chosen[subsample(len(chosen), most, training.rng)]
    place = np.full(len(training.sample), -1)
    place[training.groups[training.rows[chosen]]] = np.arange(len(chosen))
    return chosen, place[training.groups[training.held_out.rows]]


def _split(schema: Schema, classes: Sequence[int]) -> tuple[list[int], list[int]]:
    """The classes that are read from their kernels, and those read from their features."""
    whole = [index for index in classes if _needs_kernel(schema.encoders[index])]
    return whole, [index for index in classes if index not in whole]


def class_weights(training: TrainingSet, classes: Sequence[int]) -> Array:
    """Each class's share of the sum of kernels, by leave-one-out on some of the training rows.

    It is 0 outside ``classes``, and for a class that hardly any of the rows holds.
    """
    held = training.sample.observed[training.rows]
    classes = [index for index in classes if held[:, index].sum() >= _FEWEST_ROWS]
    weights = np.zeros(held.shape[1])
    weights[classes] = 1.0
    if len(classes) < 2:
        return weights
    whole, plain = _split(training.schema, classes)
    chosen, _ = training_rows(training, held[:, classes].sum(axis=1) > 0, _TUNING_ROWS)
    batch, grams = training.sample.take(training.rows[chosen]), []
    for index in whole:
        grams.append(np.zeros((len(batch), len(batch))))
        if batch.observed[:, index].any():
            KernelTerm.fit(index, training.schema.encoders[index], batch, 1.0, grams[-1])
    term = FeatureTerm.fit(plain, batch, np.ones(len(plain)))
    features = [term.features[:, term.owners == index] for index in plain]
    outputs, gaps = sketched(training.outputs[chosen], training.rng), ~batch.observed
    weights[whole + plain] = kernel_weights(grams, features, gaps[:, whole + plain], outputs)
    return weights


def regress_on_sample(
    training: TrainingSet, weights: Array, asked: Array, most: int = MAX_ROWS
) -> tuple[Predictor[Evidence], Array]:
    """The read-out for these weights, and its answers to the held-out questions of a mask."""
    schema, held_out = training.schema, training.held_out
    held = training.sample.observed[training.rows] & (weights > 0)
    chosen, places = training_rows(training, held.sum(axis=1) > 0, most)
    whole, plain = _split(schema, np.flatnonzero(held[chosen].any(axis=0)).tolist())
    batch, outputs = training.sample.take(training.rows[chosen]), training.outputs[chosen]
    features = FeatureTerm.fit(plain, batch, weights[plain])
    readout = KernelSumReadout(features, [], KernelRidge(np.zeros_like(outputs)))
    answers = np.zeros((len(places), outputs.shape[1]))
    if not len(chosen):
        return readout, answers
    gram = features(batch)
    for index in whole:
        term = KernelTerm.fit(index, schema.encoders[index], batch, weights[index], gram)
        readout.kernels.append(term)
    # The expectation of a missing object's kernel with itself is its variance.
    gram.flat[:: len(gram) + 1] += ~batch.observed @ weights
    probes, groups = places[asked & (places >= 0)], training.groups[training.rows[chosen]]
    fit = fit_kernel_ridge(gram, outputs, probes, training.rng, groups)
    readout.ridge = fit.model

    # In the order of their records, the copies of one share its kernel values.
    order = np.flatnonzero(asked)[np.argsort(held_out.rows[asked], kind="stable")]
    shown = held_out.collect(lambda batch, _: batch.observed)

    def answer(part: slice) -> Array:
        some = order[part]
        questions = training.sample.take(held_out.rows[some]).showing(shown[some])
        return fit(readout.against(questions), places[some])

    if len(order):
        answers[order] = in_blocks(answer, len(order))
    return readout, answers


def by_whole_kernels(
    training: TrainingSet,
    weight: float = 1.0,
    classes: Sequence[int] | None = None,
    most: int = MAX_ROWS,
) -> Estimate:
    """Regress the outputs on the kernels of some ``classes``, by default the target's neighbours.

    At ``most`` so many records teach. If hardly any holds one of the classes, every answer is 0.
    ``weight`` is the estimate's usual weight in a blend.
    """
    classes = neighbours_of(training.schema, training.target) if classes is None else classes
    weights, every = class_weights(training, sorted(classes)), training.held_out.rows >= 0
    return Estimate(*regress_on_sample(training, weights, every, most), weight)
