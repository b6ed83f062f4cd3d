"""Kernel ridge regression, with its ridge and its honest predictions from leaving groups out.

With G = K + 1 + λI and α = G⁻¹Y, the model without the group of rows g predicts at any x

    k(x)ᵀα − k(x)ᵀ G⁻¹_{·g} (G⁻¹_gg)⁻¹ α_g

The constant added to K lets the intercept be left out too; otherwise λ comes out too small.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from graphlearn.core import Array, cached, subsample
from graphlearn.solvers.ridge._groups import by_size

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
    """What leaves one group out.

    Attributes
    ----------
    model : KernelRidge
    groups : (n,)
    probes : (p,)
        The rows of the groups that may be left out, group by group.
    columns : (p, n)
        Their columns of G⁻¹.
    residuals : (p, outputs)
        (G⁻¹_gg)⁻¹ α_g.
    """

    model: KernelRidge
    groups: Array
    probes: Array
    columns: Array
    residuals: Array

    def __call__(self, against: Array, rows: Array) -> Array:
        """Predictions, each by the model without a probe's group, or with all rows at -1."""
        predictions, asked = self.model(against), np.flatnonzero(rows >= 0)
        own, probed = self.groups[rows[asked]], self.groups[self.probes]
        starts, stops = (np.searchsorted(probed, own, side) for side in ("left", "right"))
        for place in range((stops - starts).max(initial=0)):
            some = starts + place < stops
            members, questions = starts[some] + place, asked[some]
            influence = np.einsum("ij,ij->i", against[questions] + 1, self.columns[members])
            predictions[questions] -= influence[:, None] * self.residuals[members]
        return predictions


def sketched(outputs: Array, rng: np.random.Generator) -> Array:
    """Outputs that are few enough to tune on."""
    width = outputs.shape[1]
    return outputs if width <= _MIXTURES else outputs @ rng.standard_normal((width, _MIXTURES))


def fit_kernel_ridge(
    gram: Array,
    outputs: Array,
    probes: Array,
    rng: np.random.Generator,
    groups: Array | None = None,
) -> LeaveOneOut:
    """Fit on a Gram matrix, which is overwritten. By default each row is a group of its own."""
    n = len(gram)
    groups = np.arange(n) if groups is None else groups
    unit = float(gram.diagonal().mean() - gram.mean()) or 1.0
    gram += 1.0
    rows = subsample(n, max(_TUNING_ROWS, n // 4), rng)
    spectrum, basis = np.linalg.eigh(gram[np.ix_(rows, rows)])
    rotated = basis.T @ sketched(outputs[rows], rng)
    parts = [basis[members] for members in by_size(groups[rows])]

    def error(ridge: float) -> float:
        total = 0.0
        for part in parts:
            scaled = part / (spectrum.clip(0) + ridge)
            own, duals = scaled @ part.swapaxes(1, 2), np.tensordot(scaled, rotated, axes=1)
            total += np.sum(np.square(np.linalg.solve(own, duals)))
        return total

    gram.flat[:: n + 1] += max(min(_RIDGES * unit, key=error), 1e-7)
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    probes = np.flatnonzero(np.isin(groups, groups[probes]))
    probes = probes[np.argsort(groups[probes], kind="stable")]
    units = np.zeros((n, len(probes)), order="F")
    units[probes, np.arange(len(probes))] = 1.0
    columns = scipy.linalg.cho_solve(factor, units, overwrite_b=True, check_finite=False).T
    model = KernelRidge(scipy.linalg.cho_solve(factor, outputs, check_finite=False))
    residuals = model.coefficients[probes]
    for members in by_size(groups[probes]):
        own = columns[members[:, :, None], probes[members][:, None]]
        residuals[members] = np.linalg.solve(own, residuals[members])
    return LeaveOneOut(model, groups, probes, columns, residuals)
