"""A Gaussian over blocks of features, conditioned on the blocks that each record holds.

With covariance Σ, precision P = Σ⁻¹, observed features o and missing features m,

    E[x_m | x_o] = μ_m − P_mm⁻¹ P_mo (x_o − μ_o) = μ_m + Σ_mo Σ_oo⁻¹ (x_o − μ_o)
    Cov[x_m | x_o] = P_mm⁻¹ = Σ_mm − Σ_mo Σ_oo⁻¹ Σ_om

Each pattern takes the form with the smaller matrix to factor.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from graphlearn.core import Array, blocks, cached_property, stored
from graphlearn.numerics.gaussian._block_solves import block_log_dets, mirror, solve_blocks

_NO_TAIL, _NO_FACTORS = np.zeros(0, dtype=np.int64), np.zeros((0, 0, 0))
# The widest block whose conditional law is found along with those of all the others.
NARROW = 32


def patterns_of(observed: Array) -> tuple[Array, Array]:
    """The distinct rows of a mask, and each row's index among them."""
    packed = np.ascontiguousarray(np.packbits(observed, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return observed[first], index


def _patterns_by_gaps(observed: Array, late: Array | None) -> tuple[Array, Any, Array]:
    """`patterns_of`, with each one's ``late`` gaps. Those with the same other gaps are adjacent."""
    if late is None:
        patterns, index = patterns_of(observed)
        return patterns, None, index
    both, index = patterns_of(np.hstack([observed | late, late & ~observed]))
    widest, late = np.hsplit(both, 2)
    return widest & ~late, late, index


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix."""
    if not matrix.size:
        return matrix
    # The transpose is in LAPACK's order, which saves a copy.
    factor, failed = dpotrf(matrix.T)
    if failed:
        raise np.linalg.LinAlgError("The covariance of the features is not positive definite.")
    return mirror(dpotri(factor, overwrite_c=True)[0].T)


def _factor_each(matrix: Array, masks: Array, tail: Array, log_dets: Array, factors: Array) -> None:
    """`solve_blocks` for no rows."""
    starts, none = np.zeros(len(masks) + 1, dtype=np.int64), np.zeros((0, len(matrix)))
    solve_blocks(matrix, masks, tail, False, starts, _NO_TAIL, none, none, log_dets, factors)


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
    def vast(self) -> int | None:
        """A wide block with most of the features, such as a label of many levels, if any."""
        widths = np.diff(self.bounds)
        is_vast = (widths > NARROW) & (2 * widths > len(self.mean))
        return int(is_vast.argmax()) if is_vast.any() else None

    @cached_property
    def _whiteners(self) -> dict[int, Array]:
        return {}

    def marginal_whitener(self, index: int) -> Array:
        """The triangular F such that FFᵀ is the inverse of a block's own covariance."""
        if index not in self._whiteners:
            factor = np.linalg.cholesky(self.covariance[self.block(index), self.block(index)])
            self._whiteners[index] = np.linalg.inv(factor).T
        return self._whiteners[index]

    def _sides(
        self, patterns: Array, tail: Array, late: Array | None = None
    ) -> Iterator[tuple[bool, Array, Array]]:
        """For each form: whether it is the precision's, its patterns, and their feature masks."""
        held = np.repeat(patterns, np.diff(self.bounds), axis=1)
        by_precision = 2 * held.sum(axis=1) + len(tail) >= len(self.mean)
        for form in (True, False):
            if len(chosen := np.flatnonzero(by_precision == form)):
                masks = np.ascontiguousarray(held[chosen] != form, np.int8)
                if form and late is not None:
                    masks += np.repeat(late[chosen], np.diff(self.bounds), axis=1)
                masks[:, tail] = 0
                yield form, chosen, masks

    def condition(
        self,
        features: Array,
        observed: Array,
        target: int | None = None,
        *,
        spread: bool = False,
        late: Array | None = None,
    ) -> Conditioned:
        """Fill the blocks that are not ``observed``, which must include any ``target``.

        With ``spread``, the rows' conditional covariances are summed too. Rows whose gaps differ
        only in the blocks that are ``late`` share most of their work.
        """
        size, is_vast = len(self.mean), target is not None and target == self.vast
        tail = _NO_TAIL if target is None or is_vast else np.arange(size)[self.block(target)]
        centred = features - self.mean
        np.copyto(centred, 0.0, where=np.repeat(~observed, np.diff(self.bounds), axis=1))
        log_det, total = np.zeros(len(features)), np.zeros((size * spread, size))
        patterns, late, index = _patterns_by_gaps(observed, late)
        for by_precision, chosen, masks in self._sides(patterns, tail, late):
            places = np.full(len(patterns), -1)
            places[chosen] = np.arange(len(chosen))
            rows = np.flatnonzero(places[index] >= 0)
            local = places[index[rows]]
            order = np.argsort(local, kind="stable")
            starts = np.searchsorted(local[order], np.arange(len(chosen) + 1))
            # Only some features are solved for: in complete records, just the target's.
            solved = masks.max(axis=0)
            solved[tail] = 1
            used = np.flatnonzero(solved)
            across = matrix = self.precision if by_precision else self.covariance
            if len(used) < size:
                across, masks = matrix[used], masks.take(used, axis=1)
                matrix = across.take(used, axis=1)
            own = centred if len(rows) == len(centred) else centred[rows]
            sides = own @ across.T if by_precision else own.take(used, axis=1)
            inverses, logs = np.zeros((len(used) * spread, len(used))), np.zeros((len(chosen), 2))
            layout = masks, np.searchsorted(used, tail), by_precision, starts, order
            solve_blocks(matrix, *layout, sides, inverses, logs, _NO_FACTORS)
            if not by_precision:
                centred[rows] = sides @ across
            elif len(used) < size:
                centred[np.ix_(rows, used)] -= sides
            else:
                centred[rows] = own - sides
            log_det[rows] = -logs[local, 1] if by_precision else logs[local, 1]
            if is_vast:
                log_det[rows] = (self._vast_log_dets(used, masks) - logs[:, 0])[local]
            if spread and by_precision:
                total[np.ix_(used, used) if len(used) < size else ...] += mirror(inverses)
            elif spread:
                total += len(rows) * self.covariance - across.T @ mirror(inverses) @ across
        centred += self.mean
        return Conditioned(centred, log_det, total if spread else None)

    def _vast_log_dets(self, used: Array, masks: Array) -> Array:
        """log det Σ over the vast block t and each mask's observed features, among the ``used``.

        Less log det Σ_oo, that is the block's conditional log determinant. It equals
        log det Σ_tt + log det Cov[x_o | x_t], so no pattern needs a factor of the block's size.
        """
        assert self.vast is not None
        whitener = self.marginal_whitener(self.vast)
        explained = self.covariance[used, self.block(self.vast)] @ whitener
        left, logs = self.covariance[np.ix_(used, used)], np.zeros((len(masks), 2))
        _factor_each(left - explained @ explained.T, masks, _NO_TAIL, logs, _NO_FACTORS)
        return np.asarray(logs[:, 0] - 2 * np.log(whitener.diagonal()).sum())

    def log_dets(self, observed: Array, asked: Array | bool = True) -> Array:
        """By row, the conditional log determinant of each missing narrow block that is asked."""
        is_narrow = np.isin(np.arange(observed.shape[1]), self.narrow)
        *masks, index = _patterns_by_gaps(observed, asked & is_narrow)
        return block_log_dets(self.covariance, self.precision, self.bounds, *masks)[index]

    def whiteners(self, patterns: Array, target: int) -> Iterator[tuple[int, Array]]:
        """Each pattern's index, and F such that FFᵀ is the target's conditional precision."""
        size = len(self.mean)
        tail = np.arange(size)[self.block(target)]
        for by_precision, chosen, masks in self._sides(patterns, tail):
            matrix = self.precision if by_precision else self.covariance
            for part in blocks(len(chosen), 2**22 // len(tail) ** 2):
                count = len(chosen[part])
                factors: Array = np.zeros((count, len(tail), len(tail)))
                _factor_each(matrix, masks[part], tail, np.zeros((count, 2)), factors)
                if not by_precision:
                    factors = np.linalg.inv(factors).transpose(0, 2, 1)
                yield from zip(chosen[part], factors, strict=True)

    def information(self, first: int, second: int) -> float:
        """The mutual information of two blocks given all the others, in nats."""
        a, b = (np.arange(len(self.mean))[self.block(index)] for index in (first, second))
        both = np.concatenate([a, b])
        logs = [np.linalg.slogdet(self.precision[np.ix_(part, part)])[1] for part in (a, b, both)]
        return max(float(logs[0] + logs[1] - logs[2]) / 2, 0.0)
