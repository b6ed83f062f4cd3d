"""The linear model of coregionalisation, conditioned on the observed cells of some records.

With Z the records' features, n × D and centred, and K_k a kernel between records,

    Cov(Z) = I ⊗ B₀ + Σ_k K_k ⊗ B_k

Conjugate gradients solve Cov_observed · α = z. The *shared part* of the records is then
Σ_k K_k α B_k, and adding their own part α B₀ gives the expectation of every cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from graphlearn.core import Array, cached_property, stored
from graphlearn.numerics.related._kernels import RecordKernel
from graphlearn.numerics.related._vecchia import Vecchia


@stored("coregionalisation")
@dataclass
class Coregionalisation:
    """The covariances between features.

    Attributes
    ----------
    own : (D, D)
        B₀, of what a record has to itself.
    shared : (kernels, D, D)
        B_k, of what it shares through each kernel.
    """

    own: Array
    shared: Array

    @property
    def total(self) -> Array:
        """The covariance of a record that is related to no other."""
        return np.asarray(self.own + self.shared.sum(axis=0))


@dataclass
class JointGaussian:
    """The law of n records' features, of which a mask ``(n, D)`` is ``observed``."""

    kernels: Sequence[RecordKernel]
    model: Coregionalisation
    observed: Array

    def shared(self, alpha: Array) -> Array:
        """Σ_k K_k α B_k."""
        total = np.zeros_like(alpha)
        for kernel, covariance in zip(self.kernels, self.model.shared, strict=True):
            total += kernel.times(alpha @ covariance)
        return total

    def solve(
        self, values: Array, start: Array | None = None, steps: int = 1000, tolerance: float = 1e-3
    ) -> Array:
        """α, which is 0 at the gaps. What ``values`` holds there is not read."""
        shape = self.observed.shape

        def covariance(flat: Array) -> Array:
            product = self.shared(alpha := flat.reshape(shape))
            product += alpha @ self.model.own
            product *= self.observed
            return product.ravel()

        def precondition(flat: Array) -> Array:
            return self.preconditioner(flat.reshape(shape)).ravel()

        operator, preconditioner = (
            LinearOperator((self.observed.size,) * 2, product, dtype=float)
            for product in (covariance, precondition)
        )
        known = np.where(self.observed, values, 0.0).ravel()
        first = None if start is None else (start * self.observed).ravel()
        alpha, _ = cg(operator, known, first, rtol=tolerance, maxiter=steps, M=preconditioner)
        return np.asarray(alpha).reshape(shape)

    def simulate(self, noise: Array) -> tuple[Array, Array]:
        """A table's shared part and its own, from white ``noise`` ``(1 + kernels, n, D)``."""
        shared = np.zeros(self.observed.shape)
        for kernel, covariance, white in zip(
            self.kernels, self.model.shared, noise[1:], strict=True
        ):
            shared += kernel.correlate(white @ root(covariance))
        return shared, noise[0] @ root(self.model.own)

    def noise(self, rng: np.random.Generator) -> Array:
        return rng.standard_normal((1 + len(self.kernels), *self.observed.shape))

    def draw(self, values: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Both parts, drawn given the observed values: a simulation, corrected by its error."""
        shared, own = self.simulate(self.noise(rng))
        alpha = self.solve(values - shared - own)
        return shared + self.shared(alpha), own + alpha @ self.model.own

    @cached_property
    def preconditioner(self) -> Vecchia:
        return Vecchia.of(self.kernels, self.model.own, self.model.shared, self.observed)


def root(matrix: Array, power: float = 0.5) -> Array:
    """A power of a positive definite matrix, which is symmetric and varies smoothly with it."""
    values, axes = np.linalg.eigh(matrix)
    return np.asarray((axes * values.clip(1e-14) ** power) @ axes.T)
