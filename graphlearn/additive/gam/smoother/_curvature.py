"""The inverse of a penalised Hessian, XᵀX + diag(ridge), through its smaller side.

It steers the steps and counts degrees of freedom, and neither needs more than single precision.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from graphlearn.core import Array, blocks, parallel_map

# The first share of the diagonal that is added: a little over single precision's rounding.
_JITTER = 2e-6
_BLOCK_ROWS = 2048


class Inverse(ABC):
    """``variances`` is the diagonal, and ``ridge`` the one that was used, jitter included."""

    variances: Array
    ridge: Array

    @abstractmethod
    def solve(self, gradient: Array) -> Array:
        """H⁻¹ times ``(features, outputs)``."""

    @abstractmethod
    def leverage(self, matrix: Array) -> Array:
        """xᵀH⁻¹x for each row."""

    @abstractmethod
    def block(self, features: Array) -> Array:
        """The rows and columns of H⁻¹ at some features."""


class Gram:
    """XᵀX for a matrix whose rows are already scaled by the roots of their weights."""

    def __init__(self, matrix: Array) -> None:
        self._wide = matrix.shape[1] > max(2 * len(matrix), 512)
        if self._wide:
            self._matrix = matrix.astype(float)
            self.diagonal = np.einsum("ij,ij->j", self._matrix, self._matrix)
        else:
            parts = (matrix[rows] for rows in blocks(len(matrix), _BLOCK_ROWS))
            self._matrix = np.asarray(sum(parallel_map(lambda part: part.T @ part, list(parts))))
            self.diagonal = self._matrix.diagonal().astype(float)

    def inverse(self, ridge: Array) -> Inverse:
        if self._wide:
            return _Woodbury(self._matrix, ridge + 1e-9 * self.diagonal)
        return _Cholesky(self._matrix, ridge)


class _Cholesky(Inverse):
    def __init__(self, gram: Array, ridge: Array) -> None:
        # Rounding leaves the Gram matrix of collinear features a little indefinite.
        for jitter in _JITTER * 10.0 ** np.arange(8):
            self.ridge = ridge + jitter * gram.diagonal()
            hessian = gram.copy()
            hessian.flat[:: len(gram) + 1] += self.ridge
            factor, failed = lapack.spotrf(hessian.T, lower=True, overwrite_a=True)
            if not failed:
                break
        self._root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        self.variances = np.einsum("ij,ij->j", self._root, self._root).astype(float)

    def solve(self, gradient: Array) -> Array:
        return (self._root.T @ (self._root @ gradient.astype(np.float32))).astype(float)

    def leverage(self, matrix: Array) -> Array:
        whitened = blas.strmm(1.0, self._root, matrix.T, lower=True)
        return np.einsum("ij,ij->j", whitened, whitened).astype(float)

    def block(self, features: Array) -> Array:
        columns = self._root[:, features].astype(float)
        return columns.T @ columns


class _Woodbury(Inverse):
    """H⁻¹ = D⁻¹ − UᵀU, with U = chol(I + XD⁻¹Xᵀ)⁻¹ XD⁻¹. The difference needs double precision."""

    def __init__(self, matrix: Array, ridge: Array) -> None:
        self.ridge = ridge
        scaled = matrix / np.sqrt(ridge)
        factor = np.linalg.cholesky(scaled @ scaled.T + np.eye(len(matrix)))
        self._update = solve_triangular(factor, scaled, lower=True) / np.sqrt(ridge)
        self.variances = 1 / ridge - np.einsum("ij,ij->j", self._update, self._update)

    def solve(self, gradient: Array) -> Array:
        return gradient / self.ridge[:, None] - self._update.T @ (self._update @ gradient)

    def leverage(self, matrix: Array) -> Array:
        matrix = matrix.astype(float)
        return np.square(matrix) @ (1 / self.ridge) - np.square(matrix @ self._update.T).sum(axis=1)

    def block(self, features: Array) -> Array:
        columns = self._update[:, features]
        return np.diag(1 / self.ridge[features]) - columns.T @ columns
