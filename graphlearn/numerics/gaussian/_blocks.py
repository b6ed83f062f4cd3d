"""A Gaussian over blocks of features, conditioned on the blocks that each record holds.

With covariance Σ, precision P = Σ⁻¹, observed features o and missing features m,

    E[x_m | x_o] = μ_m − P_mm⁻¹ P_mo (x_o − μ_o) = μ_m + Σ_mo Σ_oo⁻¹ (x_o − μ_o)
    Cov[x_m | x_o] = P_mm⁻¹ = Σ_mm − Σ_mo Σ_oo⁻¹ Σ_om

Each pattern takes the form with the smaller matrix to factor.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from graphlearn.core import Array, blocks, cached_property, stored
from graphlearn.numerics.gaussian._block_solves import block_log_dets, mirror, solve_blocks

_NO_TAIL = np.zeros(0, dtype=np.int64)
# The widest block whose conditional law is found along with those of all the others.
NARROW = 32


def patterns_of(observed: Array) -> tuple[Array, Array]:
    """The distinct rows of a mask, and each row's index among them."""
    packed = np.ascontiguousarray(np.packbits(observed, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return observed[first], index


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix."""
    if not matrix.size:
        return matrix
    # The transpose is in LAPACK's order, which saves a copy.
    factor, failed = dpotrf(matrix.T)
    if failed:
        raise np.linalg.LinAlgError("The covariance of the features is not positive definite.")
    return mirror(dpotri(factor, overwrite_c=True)[0].T)


@dataclass
class Conditioned:
    """What conditioning gives for some rows.

    Attributes
    ----------
    filled : (rows, features)
        With each missing block at its conditional mean.
    log_det : (rows,)
        The log determinant of the target block's conditional covariance.
    covariance : (features, features) or None
        The sum of the rows' conditional covariances, if it was asked for.
    """

    filled: Array
    log_det: Array
    covariance: Array | None


@stored("gaussian")
@dataclass
class BlockGaussian:
    """A Gaussian over features that are observed or missing a block at a time.

    Attributes
    ----------
    mean : (features,)
    covariance : (features, features)
    bounds : (blocks + 1,)
        Block r is the features ``bounds[r]:bounds[r + 1]``.
    """

    mean: Array
    covariance: Array
    bounds: Array

    @cached_property
    def precision(self) -> Array:
        return inverse(self.covariance)

    def block(self, index: int) -> slice:
        return slice(self.bounds[index], self.bounds[index + 1])

    @property
    def narrow(self) -> Array:
        """The blocks that `log_dets` and `LeftOut` serve."""
        widths = np.diff(self.bounds)
        return np.flatnonzero((widths > 0) & (widths <= NARROW))

    @cached_property
    def _whiteners(self) -> dict[int, Array]:
        return {}

    def marginal_whitener(self, index: int) -> Array:
        """The triangular F such that FFᵀ is the inverse of a block's own covariance."""
        if index not in self._whiteners:
            factor = np.linalg.cholesky(self.covariance[self.block(index), self.block(index)])
            self._whiteners[index] = np.linalg.inv(factor).T
        return self._whiteners[index]

    def _sides(self, patterns: Array, tail: Array) -> Iterator[tuple[bool, Array, Array]]:
        """For each form: whether it is the precision's, its patterns, and their feature masks."""
        held = np.repeat(patterns, np.diff(self.bounds), axis=1)
        by_precision = 2 * held.sum(axis=1) + len(tail) >= len(self.mean)
        for form in (True, False):
            if len(chosen := np.flatnonzero(by_precision == form)):
                masks = np.ascontiguousarray(held[chosen] != form)
                masks[:, tail] = False
                yield form, chosen, masks

    def condition(
        self, features: Array, observed: Array, target: int | None = None, *, spread: bool = False
    ) -> Conditioned:
        """Fill the blocks that are not ``observed``, which must include any ``target``.

        With ``spread``, the rows' conditional covariances are summed too.
        """
        size = len(self.mean)
        tail = _NO_TAIL if target is None else np.arange(size)[self.block(target)]
        held = np.repeat(observed, np.diff(self.bounds), axis=1)
        centred = np.where(held, features - self.mean, 0.0)
        log_det = np.zeros(len(features))
        total = None
        patterns, index = patterns_of(observed)
        for by_precision, chosen, masks in self._sides(patterns, tail):
            rows = np.flatnonzero(np.isin(index, chosen))
            local = np.searchsorted(chosen, index[rows])
            order = np.argsort(local, kind="stable")
            starts = np.searchsorted(local[order], np.arange(len(chosen) + 1))
            matrix = self.precision if by_precision else self.covariance
            # Only these features are solved for: in complete records, just the target's.
            solved = masks.any(axis=0)
            solved[tail] = True
            used = slice(None) if solved.all() else np.flatnonzero(solved)
            sides, across = centred[rows], matrix[used]
            if by_precision:
                sides[:, used] = sides @ across.T
            inverses, log_dets = np.zeros((size * spread, size)), np.zeros(len(chosen))
            solve_blocks(
                matrix,
                masks,
                tail,
                by_precision,
                starts,
                order,
                sides,
                inverses,
                log_dets,
                np.zeros((0, 0, 0)),
            )
            centred[rows] = centred[rows] - sides if by_precision else sides[:, used] @ across
            log_det[rows] = -log_dets[local] if by_precision else log_dets[local]
            if spread:
                part = mirror(inverses)
                if not by_precision:
                    part = len(rows) * matrix - across.T @ part[used][:, used] @ across
                total = part if total is None else total + part
        if spread and total is None:
            total = np.zeros((size, size))
        centred += self.mean
        return Conditioned(centred, log_det, total)

    def log_dets(self, observed: Array) -> Array:
        """The log determinant of each missing narrow block's conditional covariance, by row."""
        patterns, index = patterns_of(observed)
        found = np.zeros(patterns.shape)
        block_log_dets(self.covariance, self.precision, self.bounds, self.narrow, patterns, found)
        return found[index]

    def whiteners(self, patterns: Array, target: int) -> Iterator[tuple[int, Array]]:
        """Each pattern's index, and F such that FFᵀ is the target's conditional precision."""
        size = len(self.mean)
        tail = np.arange(size)[self.block(target)]
        for by_precision, chosen, masks in self._sides(patterns, tail):
            matrix = self.precision if by_precision else self.covariance
            for part in blocks(len(chosen), 2**22 // len(tail) ** 2):
                count = len(chosen[part])
                factors: Array = np.zeros((count, len(tail), len(tail)))
                solve_blocks(
                    matrix,
                    masks[part],
                    tail,
                    by_precision,
                    np.zeros(count + 1, dtype=np.int64),
                    _NO_TAIL,
                    np.zeros((0, size)),
                    np.zeros((0, size)),
                    np.zeros(count),
                    factors,
                )
                if not by_precision:
                    factors = np.linalg.inv(factors).transpose(0, 2, 1)
                yield from zip(chosen[part], factors, strict=True)

    def information(self, first: int, second: int) -> float:
        """The mutual information of two blocks given all the others, in nats."""
        a, b = (np.arange(len(self.mean))[self.block(index)] for index in (first, second))
        both = np.concatenate([a, b])
        logs = [np.linalg.slogdet(self.precision[np.ix_(part, part)])[1] for part in (a, b, both)]
        return max(float(logs[0] + logs[1] - logs[2]) / 2, 0.0)
