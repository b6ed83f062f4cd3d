"""Base learners on one label that has far more levels than features.

`LevelMeans` is target encoding, and `Cooccurrence` predicts one label from its co-occurrence counts
with another. The *lift* of a level b, given a, is P(b | a) / P(b).

Each starts from totals over all the records, of which the rows that it is fitted on are a part.
Its held-out answers take those rows' groups out of the totals.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, cached, subsample
from graphlearn.learners._protocol import Fit, Inputs, Learner, Predictor, Response
from graphlearn.numerics.ridge import MemberRidge

# The ridges, in mean counts of a level, and the least lifts, among which validation rows choose.
_RIDGES, _FLOORS = 4.0 ** np.arange(-1, 6), 4.0 ** np.arange(-3, 4)
_TUNING_CELLS, _FEWEST_TUNING_ROWS = 2**21, 400


def count_pairs(first: Array, second: Array, shape: tuple[int, int]) -> Any:
    """Sparse co-occurrence counts of two arrays of codes; a row with a -1 is not counted."""
    both = (first >= 0) & (second >= 0)
    return scipy.sparse.csr_array((np.ones(both.sum()), (first[both], second[both])), shape=shape)


@cached
@dataclass
class Label:
    """The class at ``index``, with its ``levels``."""

    index: int
    levels: Array

    def codes(self, inputs: Inputs) -> Array:
        """Each record's level, or -1 if it shows none."""
        codes = inputs.column(self.index).index_in(self.levels)
        return np.where(inputs.observed[:, self.index], codes, -1)


@cached
@dataclass
class LevelTable(Predictor[Inputs]):
    """The ``effects`` ``(levels, outputs)`` of a ``label``; 0 if it is missing."""

    label: Label
    effects: Array

    def __call__(self, inputs: Inputs) -> Array:
        codes = self.label.codes(inputs)
        return np.asarray(self.effects[codes] * (codes >= 0)[:, None])


@dataclass(frozen=True)
class LevelMeans(Learner):
    """The target's mean at each level, shrunk to 0: ``sums`` / (``counts`` + ``prior_count``)."""

    label: Label
    counts: Array
    sums: Array
    prior_count: float

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit:
        codes = self.label.codes(inputs)
        cell = np.unique(response.groups * (len(self.counts) + 1) + codes, return_inverse=True)[1]
        members = count_pairs(cell, np.arange(len(cell)), (len(cell), len(cell)))
        counts = self.counts[codes] - np.bincount(cell)[cell]
        sums = (self.sums[codes] - (members @ response.target)[cell]) * (counts > 0)[:, None]
        others = sums / (counts.clip(0) + self.prior_count)[:, None]

        def held_out(inputs: Inputs, rows: Array) -> Array:
            return np.asarray(others[rows] * (self.label.codes(inputs) >= 0)[:, None])

        means = self.sums / (self.counts + self.prior_count)[:, None]
        return Fit(LevelTable(self.label, means), held_out)


@cached
@dataclass
class CountedLifts(Predictor[Inputs]):
    """log(1 + count(a, b) / P(b)) for a ``label``'s level a, and each level b of the target."""

    label: Label
    counts: Any

    def __call__(self, inputs: Inputs) -> Array:
        codes, totals = self.label.codes(inputs), self.counts.sum(axis=0) + 1
        counts = self.counts[codes].toarray() * (codes >= 0)[:, None]
        return np.asarray(np.log1p(counts * totals.sum() / totals))


@cached
@dataclass
class RegressedLifts(Predictor[Inputs]):
    """log(``floor`` + P(b | a) / P(b)) for a ``label``'s level a, and each level b of the target.

    P(b | a) follows the ``regression`` of b on the set of levels that a has occurred with in the
    ``counts``. It says nothing of those levels themselves, so their lift is 1.
    """

    label: Label
    counts: Any
    regression: MemberRidge
    floor: float

    def lifts(self, codes: Array) -> Array:
        levels, places = np.unique(codes, return_inverse=True)
        known, totals = self.counts[levels].sign(), self.totals
        scores = self.regression(known).clip(0)
        scores /= scores.sum(axis=1, keepdims=True) + 1e-9
        scores *= totals.sum() / totals
        scores[known.nonzero()] = 1.0
        return np.asarray(scores[places])

    @property
    def totals(self) -> Array:
        return np.asarray(self.counts.sum(axis=0) + 1)

    def __call__(self, inputs: Inputs) -> Array:
        codes = self.label.codes(inputs)
        return np.asarray(np.log(self.lifts(codes) + self.floor) * (codes >= 0)[:, None])


@dataclass(frozen=True)
class Cooccurrence(Learner):
    """The log lift of each level of a target, from how often it occurred with those of a label.

    The response is the target's indicators, less their means.

    Attributes
    ----------
    label : Label
    counts : sparse (label's levels, target's levels)
        The co-occurrence counts.
    regressed : bool
        Whether to predict the pairs that have not occurred, by regression, or else those that have.
    """

    label: Label
    counts: Any
    regressed: bool

    def fit(self, inputs: Inputs, response: Response, rng: np.random.Generator) -> Fit:
        asked = slice(None) if response.validation is None else response.validation
        codes, truth = self.label.codes(inputs)[asked], response.target.argmax(axis=1)[asked]
        rest = (self.counts - count_pairs(codes, truth, self.counts.shape)).maximum(0)
        trial: Predictor[Inputs] = CountedLifts(self.label, rest)
        final: Predictor[Inputs] = CountedLifts(self.label, self.counts)
        if self.regressed:
            trial = tuned = self._tuned(rest, codes[codes >= 0], truth[codes >= 0], rng)
            whole = replace(MemberRidge.fit(self.counts.sign(), rng), ridge=tuned.regression.ridge)
            final = replace(tuned, counts=self.counts, regression=whole)
        return Fit(final, lambda inputs, _: trial(inputs))

    def _tuned(
        self, counts: Any, codes: Array, truth: Array, rng: np.random.Generator
    ) -> RegressedLifts:
        """The lifts whose ridge and floor best predict those of these pairs that are new."""
        regression = MemberRidge.fit(counts.sign(), rng)
        some = subsample(
            len(codes), max(_TUNING_CELLS // counts.shape[1], _FEWEST_TUNING_ROWS), rng
        )
        own = counts[codes[some]].toarray()
        is_new = own[np.arange(len(some)), truth[some]] == 0
        codes, truth, tried = codes[some][is_new], truth[some][is_new], []
        for ridge in _RIDGES * max(counts.nnz, 1) / counts.shape[1]:
            model = RegressedLifts(self.label, counts, replace(regression, ridge=ridge), 1.0)
            lifts = model.lifts(codes)
            right, mean = lifts[np.arange(len(codes)), truth], lifts @ model.totals
            for floor in _FLOORS:
                likelihood = np.log((right + floor) / (mean + floor * model.totals.sum())).sum()
                tried.append((likelihood, replace(model, floor=floor)))
        return max(tried, key=lambda each: each[0])[1]
