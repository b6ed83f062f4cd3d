"""Ridge regression on *terms*: products of the columns of a completed table of features.

A term is a row of column numbers. Column 0 holds ones, and pads the terms with fewer factors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import compiled

# The ridges, in rows. Larger ones would predict better, but would bias the analyst's slopes.
_RIDGES = np.array([0.01, 0.3, 1.0, 3.0, 10.0])
# The least share of a direction's variance that is taken to be noise.
_LEAST_NOISE = 1e-3
# Outcomes have Student's t errors. With Gaussian ones, every outcome that no candidate explains
# would get the most extreme donor, which inflates squares and interactions.
_FREEDOM = 8


def as_terms(products: Iterable[Sequence[int]]) -> Array:
    """The intercept and then some products, padded to one length."""
    listed = [(0,), *products]
    width = max(map(len, listed))
    return np.array([[*term, *[0] * (width - len(term))] for term in listed], dtype=np.int64)


@compiled
def design(table: Array, rows: Array, terms: Array) -> Array:
    """The value of each term in some rows."""
    values = np.ones((len(rows), len(terms)), np.float32)
    for place, row in enumerate(rows):
        for factor in range(terms.shape[1]):
            for term in range(len(terms)):
                values[place, term] *= table[row, np.uint64(terms[term, factor])]
    return values


@dataclass
class TermRegression:
    """A regression of one variable's features on some terms.

    The features are turned to their canonical directions: of unit variance, best predicted first.

    Attributes
    ----------
    terms : (t, factors) of int
    coefficients : (t, directions)
    mean : (q,)
    directions : (q, directions)
    noise : (directions,)
        The variances of the residuals, which are uncorrelated.
    """

    terms: Array
    coefficients: Array
    mean: Array
    directions: Array
    noise: Array

    @classmethod
    def fit(
        cls, table: Array, rows: Array, terms: Array, features: Array, weight: Array
    ) -> "TermRegression":
        """The ridge is chosen by generalised cross-validation."""
        n, t, weight = len(rows), len(terms) - 1, weight / weight.mean()
        both = np.hstack([design(table, rows, terms[1:]), features], dtype=float)
        mean = weight @ both / n
        both = (both - mean) * np.sqrt(weight)[:, None]
        gram = both.T @ both
        variances, axes = np.linalg.eigh(gram[t:, t:] / n)
        whitening = axes / np.sqrt(variances.clip(_LEAST_NOISE))
        powers, axes = np.linalg.eigh(gram[:t, :t])
        cross = axes.T @ gram[:t, t:] @ whitening
        inverse = 1 / (powers.clip(0) + _RIDGES[:, None])
        explained = inverse * (2 - powers * inverse)
        errors = n * len(variances) - explained @ np.square(cross).sum(axis=1)
        best = np.argmin(errors / np.square((n - 1 - inverse @ powers).clip(1e-9)))
        noise, turn = np.linalg.eigh(
            np.eye(len(variances)) - (cross.T * explained[best]) @ cross / n
        )
        slopes = (axes * inverse[best]) @ cross @ turn
        parts = np.vstack([-mean[:t] @ slopes, slopes]), mean[t:], whitening @ turn
        return cls(terms, *(p.astype(np.float32) for p in (*parts, noise.clip(_LEAST_NOISE, 1))))

    def canonical(self, features: Array) -> Array:
        return np.asarray((features - self.mean) @ self.directions)

    def predict(self, table: Array, rows: Array) -> Array:
        return np.asarray(design(table, rows, self.terms) @ self.coefficients)

    def likelihoods(
        self, own: slice, of: slice, table: Array, rows: Array, centres: Array
    ) -> Array:
        """``(rows, centres)``: the log-likelihood of the outcome, which is the columns ``own``.

        Each of the ``centres`` is put in turn in place of the covariate in the columns ``of``.
        """
        inside = (self.terms >= of.start) & (self.terms < of.stop)
        varies = inside.any(axis=1)
        others = design(table, rows, self.terms * ~inside)
        residuals = self.canonical(table[rows, own]) - others @ (
            self.coefficients * ~varies[:, None]
        )
        put_in, others = centres[:, self.terms[inside] - of.start].T, others[:, varies]
        directions = zip(residuals.T, self.coefficients[varies].T, self.noise, strict=True)
        squares = sum(
            np.square(residual[:, None] - (others * slopes) @ put_in) / noise
            for residual, slopes, noise in directions
        )
        return np.asarray(np.log1p(squares / _FREEDOM) * -(_FREEDOM + len(self.noise)) / 2)
