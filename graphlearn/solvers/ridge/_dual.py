"""Kernel ridge regression, with its ridge and its honest predictions from leave-one-out.

With G = K + 1 + λI and α = G⁻¹Y, the model without row i predicts at any x

    k(x)ᵀα − (k(x)ᵀG⁻¹e_i) α_i / G⁻¹_ii

The constant added to K lets the intercept be left out too; otherwise λ comes out too small.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from graphlearn.core import Array, cached, subsample

_RIDGES = np.logspace(-4, 2, 19)
_TUNING_ROWS = 800
# This many random mixtures of the outputs have nearly the same error as all of them.
_MIXTURES = 64


@cached
@dataclass
class KernelRidge:
    """A fitted kernel ridge regression.

    Attributes
    ----------
    coefficients : (n, outputs)
        The dual α, for outputs that are already centred.
    """

    coefficients: Array

    def __call__(self, against: Array) -> Array:
        """Predictions from kernel values against the training rows."""
        return against @ self.coefficients + self.coefficients.sum(axis=0)


@dataclass
class LeaveOneOut:
    """The columns of G⁻¹ for the rows ``probes``, which are sorted."""

    model: KernelRidge
    probes: Array
    columns: Array

    def __call__(self, against: Array, rows: Array) -> Array:
        """Predictions, each by the model without one of the probes, or with all rows at -1."""
        predictions, left = self.model(against), rows >= 0
        columns = self.columns[np.searchsorted(self.probes, rows[left])]
        influence = np.einsum("ij,ij->i", against[left], columns) + columns.sum(axis=1)
        influence /= columns[np.arange(len(columns)), rows[left]]
        predictions[left] -= influence[:, None] * self.model.coefficients[rows[left]]
        return predictions


def sketched(outputs: Array, rng: np.random.Generator) -> Array:
    """Outputs that are few enough to tune on."""
    width = outputs.shape[1]
    return outputs if width <= _MIXTURES else outputs @ rng.standard_normal((width, _MIXTURES))


def fit_kernel_ridge(
    gram: Array, outputs: Array, probes: Array, rng: np.random.Generator
) -> LeaveOneOut:
    """Fit on a Gram matrix, which is overwritten."""
    n = len(gram)
    unit = float(gram.diagonal().mean() - gram.mean()) or 1.0
    gram += 1.0
    rows = subsample(n, max(_TUNING_ROWS, n // 4), rng)
    spectrum, basis = np.linalg.eigh(gram[np.ix_(rows, rows)])
    rotated, squares = basis.T @ sketched(outputs[rows], rng), basis**2

    def error(ridge: float) -> float:
        inverse = 1 / (spectrum.clip(0) + ridge)
        return float(
            np.sum((basis @ (inverse[:, None] * rotated) / (squares @ inverse)[:, None]) ** 2)
        )

    gram.flat[:: n + 1] += max(min(_RIDGES * unit, key=error), 1e-7)
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    units = np.zeros((n, len(probes)), order="F")
    units[probes, np.arange(len(probes))] = 1.0
    columns = scipy.linalg.cho_solve(factor, units, overwrite_b=True, check_finite=False)
    model = KernelRidge(scipy.linalg.cho_solve(factor, outputs, check_finite=False))
    return LeaveOneOut(model, probes, columns.T)
