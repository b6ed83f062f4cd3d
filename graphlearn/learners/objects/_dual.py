"""The dual form: kernel ridge regression on Σ_c share_c · K_c, each K_c centred at unit variance.

A missing object's centred kernel has the expectation 0 with any other, and 1 with itself. Held-out
answers come from leaving one group out, in closed form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, blocks, parallel_map, subsample
from graphlearn.features import Encoder, blaming, gram_block
from graphlearn.learners._protocol import Fit, Inputs, Response
from graphlearn.learners.objects._terms import TermSum, distinct_objects, linear_term, shown
from graphlearn.numerics.ridge import fit_kernel_ridge, kernel_weights, sketched
from graphlearn.records import Column

# The most records in the choice of the shares, which inverts a Gram matrix at each step.
_TUNING_ROWS = 800
# A class that fewer records hold is left out.
_FEWEST_ROWS = 3
_BLOCK_ROWS = 512


@dataclass
class _CentredKernel:
    """One class's whole kernel against the training records.

    Attributes
    ----------
    encoder : Encoder
    objects : array or CSR matrix
        The distinct training objects, as the kernel prepared them.
    codes : (m,)
        Each training record's index among them, or -1.
    frequencies, means : (objects,)
        Each one's share of the records, and its mean kernel with them.
    scale : float
        The class's share over the kernel's variance.
    """

    encoder: Encoder
    objects: Any
    codes: Array
    frequencies: Array
    means: Array
    scale: float

    @classmethod
    def fit(cls, encoder: Encoder, column: Column, share: float, total: Array) -> "_CentredKernel":
        """The kernel, whose Gram matrix is added to ``total``."""
        objects, codes = distinct_objects(encoder, column)
        gram = np.empty((objects.shape[0],) * 2)

        def fill(rows: slice) -> None:
            # The other triangle is the same, and a kernel can be costly.
            block = gram_block(encoder.map.kernel, objects[rows], objects[: rows.stop])
            gram[: rows.stop, rows], gram[rows, : rows.stop] = block.T, block

        with blaming(encoder.source):
            list(parallel_map(fill, blocks(len(gram), _BLOCK_ROWS)))
        frequencies = np.bincount(codes[codes >= 0]) / np.count_nonzero(codes >= 0)
        means, size = gram @ frequencies, float(gram.diagonal() @ frequencies)
        variance = size - float(means @ frequencies)
        scale = share / variance if variance > 1e-9 * size else 0.0
        kernel = cls(encoder, objects, codes, frequencies, means, scale)
        for rows in blocks(len(codes), _BLOCK_ROWS):
            total[rows] += kernel._centred(gram[codes[rows]], codes[rows] >= 0)
        return kernel

    def _centred(self, block: Array, held: Array) -> Array:
        """Centre values against the distinct objects in place, and give each record a column."""
        block -= self.means
        block -= (block @ self.frequencies)[:, None]
        block *= (self.scale * held)[:, None]
        block = block.take(self.codes, axis=1)
        block[:, self.codes < 0] = 0.0
        return block

    def __call__(self, column: Column) -> Array | float:
        objects, codes = distinct_objects(self.encoder, column)
        if objects is None:
            return 0.0
        block = gram_block(self.encoder.map.kernel, objects, self.objects)
        return self._centred(block[codes], codes >= 0)

    def term(self, duals: Array) -> Encoder:
        held = np.flatnonzero(self.codes >= 0)
        shape = len(self.means), len(duals)
        sums = scipy.sparse.csr_array((np.ones(len(held)), (self.codes[held], held)), shape) @ duals
        slopes = self.scale * (sums - np.outer(self.frequencies, sums.sum(axis=0)))
        return linear_term(self.encoder, self.objects, slopes, self.means @ slopes)


@dataclass
class _CentredFeatures:
    """A class that is read through its features, as ``scale`` · (features − ``mean``).

    ``training`` holds those of the training records.
    """

    encoder: Encoder
    mean: Array
    scale: float
    training: Array

    @classmethod
    def fit(cls, encoder: Encoder, column: Column, share: float) -> "_CentredFeatures":
        features, held = encoder.encode(column)
        mean, variance = features[held].mean(axis=0), features[held].var(axis=0).sum()
        scale = float(np.sqrt(share / variance)) if variance > 1e-12 else 0.0
        return cls(encoder, mean, scale, scale * (features - mean) * held[:, None])

    def __call__(self, column: Column) -> Array:
        features, held = self.encoder.encode(column)
        return np.asarray(self.scale * (features - self.mean) * held[:, None])

    def term(self, duals: Array) -> Encoder:
        slopes = self.scale * self.training.T @ duals
        return linear_term(self.encoder, None, slopes, self.mean @ slopes)


def _training_rows(
    inputs: Inputs, encoders: Mapping[int, Encoder], most: int, rng: np.random.Generator
) -> tuple[Array, list[int], list[int]]:
    """A sample of the records, the classes read by their kernels, and those read by features."""
    rows = np.flatnonzero(inputs.observed[:, list(encoders)].any(axis=1))
    rows = rows[subsample(len(rows), most, rng)]
    held = [c for c in encoders if inputs.observed[rows, c].any()]
    return rows, [c for c in held if not encoders[c].width], [c for c in held if encoders[c].width]


def kernel_shares(
    encoders: Mapping[int, Encoder], inputs: Inputs, target: Array, rng: np.random.Generator
) -> dict[int, float]:
    """Each class's share of the sum of kernels, by the leave-one-out error on some records.

    A class that hardly any record holds is left out.
    """
    encoders = {c: e for c, e in encoders.items() if inputs.observed[:, c].sum() >= _FEWEST_ROWS}
    if len(encoders) < 2:
        return dict.fromkeys(encoders, 1.0)
    rows, whole, plain = _training_rows(inputs, encoders, _TUNING_ROWS, rng)
    grams = [np.zeros((len(rows), len(rows))) for _ in whole]
    for c, gram in zip(whole, grams, strict=True):
        _CentredKernel.fit(encoders[c], shown(inputs, c, rows), 1.0, gram)
    features = [_CentredFeatures.fit(encoders[c], shown(inputs, c, rows), 1.0) for c in plain]
    gaps, outputs = ~inputs.observed[rows][:, whole + plain], sketched(target[rows], rng)
    shares = kernel_weights(grams, [each.training for each in features], gaps, outputs)
    # A class that these records lack has an even share.
    found = dict(zip(whole + plain, shares.tolist(), strict=True))
    return {c: found.get(c, 1 / len(encoders)) for c in encoders}


def fit_dual(
    encoders: Mapping[int, Encoder],
    shares: Mapping[int, float],
    inputs: Inputs,
    response: Response,
    most: int,
    rng: np.random.Generator,
) -> Fit:
    """The fit to at ``most`` so many of the records, which are weighted alike."""
    chosen, whole, plain = _training_rows(inputs, encoders, most, rng)
    linear = {
        c: _CentredFeatures.fit(encoders[c], shown(inputs, c, chosen), shares[c]) for c in plain
    }
    # One product serves all the classes that have features.
    features = np.hstack([np.zeros((len(chosen), 0)), *(each.training for each in linear.values())])
    gram = features @ features.T
    kernels = {
        c: _CentredKernel.fit(encoders[c], shown(inputs, c, chosen), shares[c], gram) for c in whole
    }
    gaps = ~inputs.observed[chosen][:, whole + plain]
    gram.flat[:: len(gram) + 1] += gaps @ [shares[c] for c in whole + plain]

    groups = np.unique(response.groups, return_inverse=True)[1]
    member = np.full(len(groups), -1)
    member[groups[chosen]] = np.arange(len(chosen))
    places = member[groups]
    asked = places if response.validation is None else places[response.validation]
    ridge = fit_kernel_ridge(gram, response.target[chosen], asked[asked >= 0], rng, groups[chosen])

    def held_out(inputs: Inputs, rows: Array) -> Array:
        # In the order of their records, those that show one object share its kernel values.
        order, answers = np.argsort(rows), np.empty((len(rows), response.target.shape[1]))
        for some in (order[part] for part in blocks(len(order), _BLOCK_ROWS)):
            own = [each(shown(inputs, c, some)) for c, each in linear.items()]
            against = np.hstack([np.zeros((len(some), 0)), *own]) @ features.T
            for c, kernel in kernels.items():
                against += kernel(shown(inputs, c, some))
            answers[some] = ridge(against, places[rows[some]])
        return answers

    duals = ridge.solution.coefficients
    terms = {c: each.term(duals) for c, each in (linear | kernels).items()}
    return Fit(TermSum(terms, duals.sum(axis=0)), held_out)
