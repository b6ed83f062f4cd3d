"""Ridge regression on *terms*: products of the columns of a completed table of features.

A term is a row of column numbers. Column 0 holds ones, and pads the terms with fewer factors.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.core import Array
from graphlearn.core.compiling import in_place

# From the table, some rows and the candidates' features, an outcome's log-likelihoods.
Outcome = Callable[[Array, Array, Array], Array]

# The ridges, in rows. Larger ones would predict better, but would bias the analyst's slopes.
_RIDGES = np.array([0.01, 0.3, 1.0, 3.0, 10.0])
# The least share of a direction's variance that is taken to be noise.
_LEAST_NOISE = 1e-3
# The least excess kurtosis of an outcome's errors, whose law is then Gaussian in all but name.
_LEAST_KURTOSIS = 0.05


def as_terms(products: Iterable[Sequence[int]]) -> Array:
    """The intercept and then some products, padded to one length."""
    listed = [(0,), *products]
    width = max(map(len, listed))
    return np.array([[*term, *[0] * (width - len(term))] for term in listed], dtype=np.int64)


def design(table: Array, rows: Array, terms: Array) -> Array:
    """The value of each term in some rows."""
    values = np.ones((len(rows), len(terms)), np.float32)
    _multiply(table, rows, terms, values)
    return values


@in_place
def _multiply(table: Array, rows: Array, terms: Array, values: Array) -> None:
    for place in range(len(rows)):
        row = rows[place]
        for factor in range(terms.shape[1]):
            for term in range(len(terms)):
                values[place, term] *= table[row, np.uint64(terms[term, factor])]


def predicted_with(
    terms: Array, coefficients: Array, of: slice, table: Array, rows: Array, centres: Array
) -> Iterator[Array]:
    """For each column of ``coefficients``, the predictions ``(rows, candidates)``.

    Each candidate is put in turn in place of the covariate in the columns ``of``. Their features
    are ``centres``: ``(candidates, q)``, or ``(rows, candidates, q)`` if each row has its own.
    """
    inside = (terms >= of.start) & (terms < of.stop)
    varies, others = inside.any(axis=1), design(table, rows, terms * ~inside)
    fixed, others = others @ (coefficients * ~varies[:, None]), others[:, varies]
    put_in = centres[..., terms[inside] - of.start]
    for rest, slopes in zip(fixed.T, coefficients[varies].T, strict=True):
        own = others * slopes
        yield rest[:, None] + (
            own @ put_in.T if put_in.ndim == 2 else (put_in @ own[..., None])[..., 0]
        )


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
        errors /= np.square((n - 1 - inverse @ powers).clip(1e-9))
        # As James and Stein found, shrinking pays only from three slopes on.
        best = np.argmin(errors[: max(1, np.sum(t - 2 >= _RIDGES))])
        noise, turn = np.linalg.eigh(
            np.eye(len(variances)) - (cross.T * explained[best]) @ cross / n
        )
        slopes = (axes * inverse[best]) @ cross @ turn
        parts = np.vstack([-mean[:t] @ slopes, slopes]), mean[t:], whitening @ turn
        return cls(terms, *(p.astype(np.float32) for p in (*parts, noise.clip(_LEAST_NOISE, 1))))

    def of_mixture(self, mixture: Array) -> "TermRegression":
        """That of one feature, read from others of which it is an orthonormal ``(1, q)`` mix."""
        mixture = mixture.astype(np.float32)
        return replace(self, mean=self.mean @ mixture, directions=mixture.T @ self.directions)

    def canonical(self, features: Array) -> Array:
        return np.asarray((features - self.mean) @ self.directions)

    def predict(self, table: Array, rows: Array) -> Array:
        return np.asarray(design(table, rows, self.terms) @ self.coefficients)

    def freedom(self, own: slice, table: Array, rows: Array) -> float:
        """That of the Student's t whose tails are as heavy as those of some rows' errors.

        Under a Gaussian, a wild outcome would get the most extreme candidate.
        """
        squares = np.square(self.canonical(table[rows, own]) - self.predict(table, rows))[:, 0]
        kurtosis = np.mean(np.square(squares)) / (np.mean(squares) ** 2 + 1e-12) - 3
        return float(4 + 6 / max(kurtosis, _LEAST_KURTOSIS))

    def likelihoods(
        self, own: slice, freedom: float, of: slice, table: Array, rows: Array, centres: Array
    ) -> Array:
        """``(rows, centres)``: the log-likelihood of the outcome, which is the columns ``own``.

        Its errors follow Student's t. The other arguments are those of `predicted_with`.
        """
        predicted = predicted_with(self.terms, self.coefficients, of, table, rows, centres)
        directions = zip(self.canonical(table[rows, own]).T, predicted, self.noise, strict=True)
        squares = sum(np.square(y[:, None] - mean) / noise for y, mean, noise in directions)
        return np.asarray(np.log1p(squares / (freedom - 2)) * -(freedom + len(self.noise)) / 2)
