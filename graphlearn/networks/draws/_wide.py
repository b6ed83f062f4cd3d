"""Wide vectors: a whole one comes from a donor, and gaps inside one from its factors.

A gap gets its mean under a factor model of a bootstrap sample, plus that model's error in a vector
outside the sample.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array, generator, subsample
from graphlearn.features import VectorCompletion
from graphlearn.imputation.chain import Variable

# The principal components that stand for a vector, and the other classes' covariates that join it.
_COMPONENTS, _COMPANIONS = 16, 16
_FITTED_ROWS = 4000


@dataclass
class WideVectors:
    """The vectors of the chain's rows.

    Attributes
    ----------
    vectors : (n, d)
        NaN where missing.
    counted, held : (n,) of bool
        The rows that may teach, and those that hold any coordinate.
    expected : (n, d)
        The vectors, with each gap at its mean.
    scores : (n, components)
    """

    vectors: Array
    counted: Array
    held: Array
    expected: Array
    scores: Array

    @classmethod
    def of(cls, vectors: Array, counted: Array) -> "WideVectors":
        held = np.asarray(~np.isnan(vectors).all(axis=1))
        completion = VectorCompletion.fit(vectors[held & counted])
        expected = completion(vectors)
        standard = completion.standard(expected)
        rows = np.flatnonzero(held & counted)
        rows = rows[subsample(len(rows), _FITTED_ROWS, generator(0, "components"))]
        axes = np.linalg.svd(standard[rows], full_matrices=False)[2][:_COMPONENTS]
        return cls(vectors, counted, held, expected, standard @ axes.T)

    def variable(self) -> Variable:
        """Its values are the rows that vectors are taken from."""
        codes = np.where(self.held, np.arange(len(self.held)), -1)
        return Variable.of_objects(codes, self.counted, self.scores)

    def draw(self, donors: Array, context: Array, rng: np.random.Generator) -> Array:
        """The vectors of some rows, with their gaps drawn given the other classes' covariates.

        A gap gets its mean under factors fitted to a bootstrap sample, plus the error that these
        make in a vector outside that sample, when it is given the same gaps.
        """
        vectors, width = self.vectors[donors], self.vectors.shape[1]
        if not len(holed := np.flatnonzero(np.isnan(vectors).any(axis=1))):
            return vectors
        pool = np.flatnonzero(self.held & self.counted)
        fitted = rng.choice(pool, min(len(pool), _FITTED_ROWS))
        spare = np.setdiff1d(pool, fitted)
        spare = rng.choice(spare if len(spare) else pool, len(holed))
        power = np.square(context[pool].T @ self.scores[pool]).sum(axis=1)
        context = context[:, np.argsort(-power, kind="stable")[:_COMPANIONS]]
        completion = VectorCompletion.fit(np.hstack([self.expected[fitted], context[fitted]]))

        def completed(given: Array, rows: Array) -> Array:
            return completion(np.hstack([given, context[rows]]))[:, :width]

        gaps = np.isnan(vectors[holed])
        errors = self.vectors[spare] - completed(np.where(gaps, np.nan, self.vectors[spare]), spare)
        # Where that vector has a gap too, the error is Gaussian, and as large as the others.
        scale, known = completion.scale[:width], gaps & ~np.isnan(errors)
        squares = np.square(np.where(known, errors, 0) / np.where(scale > 0, scale, np.inf))
        usual = (squares.sum() + 1) / (known.sum() + 1)
        spread = scale * np.sqrt((squares.sum(axis=0) + usual) / (known.sum(axis=0) + 1))
        errors = np.where(known, errors, spread * rng.standard_normal(gaps.shape))
        vectors[holed] = completed(vectors[holed], holed) + gaps * errors
        return vectors
