"""Kernel ridge regression, whose ridge and held-out predictions come from leaving groups out.

With G = K + 1 + λI and α = G⁻¹Y, the model without the group of rows g predicts at any x

    k(x)ᵀα − k(x)ᵀ G⁻¹_{·g} (G⁻¹_gg)⁻¹ α_g

The constant added to K lets the intercept be left out too; otherwise λ comes out too small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg

from graphlearn.core import Array, pulse, subsample, waited
from graphlearn.numerics.ridge._groups import by_size

_RIDGES = np.logspace(-4, 2, 19)
_TUNING_ROWS = 800
# This many random mixtures of the outputs have nearly the same error as all of them.
_MIXTURES = 64


@dataclass
class DualSolution:
    """The solution α of G α = Y, with what is needed to leave a group of rows out of it.

    Attributes
    ----------
    coefficients : (n, outputs)
    groups : (p,)
        In order, the group of each row that may be left out.
    columns : (p, n)
        Those rows' columns of G⁻¹.
    residuals : (p, outputs)
        (G⁻¹_gg)⁻¹ α_g.
    """

    coefficients: Array
    groups: Array
    columns: Array
    residuals: Array

    def without(self, against: Array, groups: Array) -> Array:
        """Predictions from kernel values, each by the model without one of the ``groups``."""
        predictions = (against @ self.coefficients).astype(float)
        starts, stops = (np.searchsorted(self.groups, groups, side) for side in ("left", "right"))
        for place in range((stops - starts).max(initial=0)):
            asked = np.flatnonzero(starts + place < stops)
            members = starts[asked] + place
            influence = np.einsum("ij,ij->i", against[asked], self.columns[members])
            predictions[asked] -= influence[:, None] * self.residuals[members]
        return predictions


def cholesky(matrix: Array) -> tuple[Array, bool]:
    """The factor for `scipy.linalg.cho_solve`, written over a symmetric matrix."""
    pulse()
    return scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False), True


def solve_dual(matrix: Array, outputs: Array, groups: Array, validation: Array) -> DualSolution:
    """Solve G α = Y in the floating-point type of G, which is overwritten.

    The groups of the ``validation`` rows, given by position, can then be left out.
    """
    factor = cholesky(matrix)
    pulse()
    coefficients = scipy.linalg.cho_solve(factor, outputs.astype(matrix.dtype), check_finite=False)
    validation = np.flatnonzero(np.isin(groups, groups[validation]))
    validation = validation[np.argsort(groups[validation], kind="stable")]
    # The whole inverse costs as much as a third of its columns.
    if 3 * len(validation) > len(matrix):
        invert = scipy.linalg.get_lapack_funcs("potri", [matrix])
        lower = invert(factor[0], lower=True, overwrite_c=True)[0]
        columns = (lower + lower.T)[validation]
        columns[np.arange(len(validation)), validation] /= 2
    else:
        units = np.zeros((len(matrix), len(validation)), matrix.dtype, order="F")
        units[validation, np.arange(len(validation))] = 1.0
        # The forward substitution leaves zeros above the first of these rows.
        solve = partial(scipy.linalg.solve_triangular, lower=True, check_finite=False)
        rest = slice(validation.min(initial=len(matrix) - 1), None)
        units[rest] = solve(factor[0][rest, rest], units[rest])
        columns = solve(factor[0], units, trans=1, overwrite_b=True).T
    residuals = coefficients[validation].astype(float)
    for members in by_size(groups[validation]):
        own = columns[members[:, :, None], validation[members][:, None]]
        residuals[members] = np.linalg.solve(own, residuals[members])
    return DualSolution(coefficients, groups[validation], columns, residuals)


@dataclass
class KernelRidge:
    """f(x) = (k(x) + 1)ᵀα: the ``solution`` α, and the group of each training row."""

    solution: DualSolution
    groups: Array

    def __call__(self, against: Array, rows: Array) -> Array:
        """Predictions from kernel values, each by the model without the group of one of ``rows``.

        Those must be validation rows, or -1 for the model of all the rows.
        """
        return self.solution.without(against + 1, np.where(rows >= 0, self.groups[rows], -1))


def sketched(outputs: Array, rng: np.random.Generator) -> Array:
    """The outputs, or if they are many, random mixtures of them, which are quicker to tune on."""
    width = outputs.shape[1]
    return outputs if width <= _MIXTURES else outputs @ rng.standard_normal((width, _MIXTURES))


def best_ridges(
    gram: Array, targets: Sequence[Array], groups: Array, rng: np.random.Generator
) -> list[float]:
    """For each of some arrays of outputs, the λ with the least error in leaving one group out.

    ``gram`` is K + 1. One decomposition of a sample of its rows serves them all.
    """
    ridges = _RIDGES * (float(gram.diagonal().mean() - gram.mean()) or 1.0)
    rows = subsample(len(gram), max(_TUNING_ROWS, len(gram) // 4), rng)
    spectrum, basis = waited(np.linalg.eigh, gram[np.ix_(rows, rows)])
    outputs = [sketched(target[rows], rng) for target in targets]
    # The eigenvalues of G⁻¹ are (rows, ridges), and α is (rows, ridges, outputs).
    inverses = 1 / (spectrum.clip(0)[:, None] + ridges)
    duals = np.tensordot(basis, inverses[..., None] * (basis.T @ np.hstack(outputs))[:, None], 1)
    errors = np.zeros(duals.shape[1:])
    for members in by_size(groups[rows]):
        part = basis[members]
        if members.shape[1] == 1:
            residuals = duals[members[:, 0]] / (np.square(part[:, 0]) @ inverses)[..., None]
            errors += np.square(residuals).sum(axis=0)
            continue
        for at, inverse in enumerate(inverses.T):
            residuals = np.linalg.solve((part * inverse) @ part.swapaxes(1, 2), duals[members, at])
            errors[at] += np.square(residuals).sum(axis=(0, 1))
    ends = np.cumsum([each.shape[1] for each in outputs])
    best = [own.sum(axis=1).argmin() for own in np.split(errors, ends[:-1], axis=1)]
    return list(ridges[best].clip(1e-7))


def fit_kernel_ridge(
    gram: Array,
    outputs: Array,
    validation: Array,
    rng: np.random.Generator,
    groups: Array | None = None,
) -> KernelRidge:
    """Fit on a Gram matrix, which is overwritten. By default each row is a group of its own."""
    groups = np.arange(len(gram)) if groups is None else groups
    gram += 1.0
    gram.flat[:: len(gram) + 1] += best_ridges(gram, [outputs], groups, rng)[0]
    return KernelRidge(solve_dual(gram, outputs, groups, validation), groups)
