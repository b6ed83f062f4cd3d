"""The perceptron's model: the relations' votes, and those of the words of texts and sets.

A `SparseSum` has the covariance C of sparse features with another class, and their variances D,
from the whole stream. Their covariances with each other would not fit in memory, so those of the
sample stand in, shrunk. The vote is then the regression

    slopes = (D + floor + trust × the sample's covariance off its diagonal)⁻¹ C

With no trust that is naive Bayes, and if the sample is the whole stream it is ridge regression.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg

from graphlearn.core import Array, cached
from graphlearn.features import blaming, sparse_features
from graphlearn.learners import Predictor
from graphlearn.networks.beliefs import Belief, Cache, Estimate, Evidence, LinearMap, TrainingSet
from graphlearn.networks.encoding import FeatureBatch
from graphlearn.networks.margin._model import Vote, VotingModel
from graphlearn.networks.perceptron._sparse_sums import SparseSum
from graphlearn.records import Column
from graphlearn.relations import ObjectClass

# Added to each Σ x², of which a record has 1 in all. It keeps a word that came once from ruling.
_FLOOR = 0.3
# The trust in a sample that is a tiny share of the stream, and in one that is all of it.
_TRUST = (0.3, 0.7)
# Conjugate gradients; more of them change no prediction.
_STEPS, _TOLERANCE = 20, 0.01


@cached
@dataclass
class SparseRegression:
    """The regression of one class's features on another's sparse ones.

    Attributes
    ----------
    sums : SparseSum
    source : ObjectClass
        The class with the sparse features.
    whitening : (1 + raw features, width)
        The partner's.
    held : (sampled records,) of bool
        Those that hold both classes.
    column : Column
    outputs : (those records, width)
        Their objects of the source, and their features of the partner.
    """

    sums: SparseSum
    source: ObjectClass
    whitening: Array
    held: Array
    column: Column
    outputs: Array
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    @classmethod
    def of(
        cls, sums: SparseSum, source: ObjectClass, whitening: Array, sample: FeatureBatch
    ) -> "SparseRegression":
        held = sample.observed[:, sums.source] & sample.observed[:, sums.partner]
        column = sample.columns[sums.source].take(held)
        return cls(sums, source, whitening, held, column, sample.block(sums.partner)[held])

    def rows(self, column: Column) -> Any:
        """The sparse features of a column without gaps."""
        if not len(column):
            return scipy.sparse.csr_array((0, len(self.sums.keys)))
        objects, codes = column.distinct()
        with blaming(self.source):
            return sparse_features(self.source.kernel, objects).over(self.sums.keys)[codes]

    def fit(self, unseen: Array | None) -> LinearMap:
        """The regression as if some records of the sample, given by a mask, had never come."""
        sums, rows = self.sums, self.cache.get("rows", lambda: self.rows(self.column))
        gone = np.zeros(len(self.column), bool) if unseen is None else unseen[self.held]
        out, rows = rows[gone], rows[~gone]
        n, sampled = max(sums.totals[0] - gone.sum(), 1), max(rows.shape[0], 1)
        mean = (sums.products[:, 0] - out.sum(axis=0)) / n
        centre = (sums.totals @ self.whitening - self.outputs[gone].sum(axis=0)) / n
        covariance = (sums.products @ self.whitening - out.T @ self.outputs[gone]) / n
        covariance -= np.outer(mean, centre)
        variances = ((sums.squares - out.power(2).sum(axis=0)) / n - mean**2).clip(0)

        trust, own_mean = np.interp(sampled / n, (0, 1), _TRUST), rows.sum(axis=0) / sampled
        own = rows.power(2).sum(axis=0) / sampled - own_mean**2
        # Where the sample overstates a variance, taking it all away would leave less than none.
        diagonal = (variances + _FLOOR / n - trust * np.minimum(own, variances))[:, None]
        scale = diagonal + trust * own[:, None]

        def times(slopes: Array) -> Array:
            scores = rows @ slopes - own_mean @ slopes
            return np.asarray(diagonal * slopes + rows.T @ (scores * (trust / sampled)))

        def operator(function: Any) -> LinearOperator:
            size, shape = covariance.size, covariance.shape
            return LinearOperator((size, size), lambda x: function(x.reshape(shape)), dtype=float)

        slopes = cg(
            operator(times),
            covariance.ravel(),
            M=operator(lambda residual: residual / scale),
            rtol=_TOLERANCE,
            maxiter=_STEPS,
        )[0].reshape(covariance.shape)
        return LinearMap(slopes, centre - mean @ slopes)


@dataclass
class _VoteWithWords(Vote):
    """``sparse`` has, by source, the target's features as that class alone predicts them."""

    sparse: dict[int, Array]


@cached
@dataclass
class SparseVote(Predictor[Evidence]):
    """The vote of the ``source``'s sparse features, through a map to the target's outputs."""

    source: int
    decoding: LinearMap

    def __call__(self, inputs: Evidence) -> Array:
        assert isinstance(inputs.belief, _VoteWithWords)
        return self.decoding(inputs.belief.sparse[self.source])


@cached
@dataclass
class StreamModel(VotingModel):
    """The votes, and sparse ``regressions`` without the sample's records that are ``unseen``."""

    regressions: list[SparseRegression] = field(default_factory=list)
    unseen: Array | None = None
    cache: Cache = field(default_factory=Cache, init=False, repr=False, compare=False)

    def _onto(self, target: int) -> list[SparseRegression]:
        return [each for each in self.regressions if each.sums.partner == target]

    def without(self, sample: FeatureBatch, rows: Array) -> "StreamModel":
        return replace(self, operators=super().without(sample, rows).operators, unseen=rows)

    def belief(self, batch: FeatureBatch, target: int) -> Belief:
        vote, sparse = super().belief(batch, target), {}
        for regression in self._onto(target):
            source = regression.sums.source
            sparse[source] = np.zeros(vote.mean.shape)
            if (held := batch.observed[:, source]).any():
                fit = self.cache.get(f"{source} to {target}", partial(regression.fit, self.unseen))
                sparse[source][held] = fit(regression.rows(batch.columns[source].take(held)))
        return _VoteWithWords(**vars(vote), sparse=sparse)

    def estimates(self, training: TrainingSet) -> list[Estimate]:
        estimates, is_label = super().estimates(training), training.levels is not None
        if not (regressions := self._onto(training.target)):
            return estimates
        features = training.sample.block(training.target)[training.rows]
        decoding = LinearMap.fit(features, training.outputs)
        # Probabilities become logits at a larger weight than standardised values keep.
        weight = (2 + np.log(training.outputs.shape[1]) if is_label else 1) / len(regressions)
        for regression in regressions:
            found = training.held_out.estimate(SparseVote(regression.sums.source, decoding), weight)
            estimates.append(replace(found, is_probability=is_label))
        return estimates
