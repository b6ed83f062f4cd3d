"""What a row's observed cells say of its missing ones: a Gaussian copula over the grids.

It joins the numbers' normal scores and the labels' dummies, for the columns that say most about the
target. The covariance is taken pair by pair, its eigenvalues are floored, and it is shrunk towards
the identity by d/(n + d). For a missing label, the level whose probability moves most takes that
probability, and the others keep their proportions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphlearn.additive.gam.columns._states import DEVIATIONS, MEANS, REACH, ColumnGrid
from graphlearn.additive.gam.smoother import Coordinates
from graphlearn.core import Array, blocks, parallel_map, stored
from graphlearn.core.compiling import compiled
from graphlearn.numerics.gaussian import FEW_GAPS, condition

# A row costs the cube of its number of missing coordinates.
_MOST_DIMS = 160
_MOST_DUMMIES = 6
# Pairwise-complete correlations may be indefinite, so their eigenvalues get this floor.
_LEAST_EIGENVALUE = 0.03
_LEAST_SHRINKAGE = 0.04
# Few rows in common are little evidence of a correlation: this many more count as showing none.
_PRIOR_ROWS = 3
# Rows are sorted by their number of gaps within blocks that fit in the cache.
_BLOCK_ROWS = 4096


@stored("copula")
@dataclass
class Copula:
    """A Gaussian over the numbers' normal scores and the labels' dummies, all standardised.

    Attributes
    ----------
    scores : Coordinates
        From positions to the ``dims`` coordinates.
    precision : (dims, dims)
    effect : (dims, dims)
        Its inner product with the covariance of a row's missing coordinates is the variance that
        they leave in the model's score.
    sizes : (grids,)
        The number of points of each grid.
    firsts : (grids + 1,)
        Grid q has the coordinates ``firsts[q]:firsts[q + 1]``.
    shares : (dims,)
        The share of a dummy's level, and zero for a number.
    """

    scores: Coordinates
    precision: Array
    effect: Array
    sizes: Array
    firsts: Array
    shares: Array

    def complete(self, positions: Array, unread: Sequence[int] = ()) -> Array:
        """Replace each -1 by the position of its conditional distribution; return the variances.

        No gap is conditioned on the ``unread`` grids. Theirs are conditioned on all the others.
        """
        if not unread:
            return self._complete(positions)
        given, of_unread = positions[:, unread], np.equal.outer(self.scores.columns, unread)
        positions[:, unread], read = -1, ~of_unread.any(axis=1)
        variance = replace(self, effect=self.effect * np.outer(read, read))._complete(positions)
        positions[:, unread] = np.where(given < 0, positions[:, unread], given)
        own = self.effect.diagonal() / self.precision.diagonal()
        return np.asarray(variance + (given < 0) @ (own @ of_unread))

    def _complete(self, positions: Array) -> Array:
        variance = np.zeros(len(positions))
        dims = np.diff(self.firsts).astype(np.float32)
        coordinates = self.scores

        def fill(rows: slice) -> None:
            part = positions[rows]
            gaps = part < 0
            counts = (gaps.astype(np.float32) @ dims).astype(np.int64)
            # Rows with the same many gaps follow one another, and share their factorisation.
            many = counts.max(initial=0) > FEW_GAPS
            order = np.lexsort(
                (*np.packbits(gaps, axis=1).T, counts) if many else (counts.astype(np.uint8),)
            )
            order = order[np.count_nonzero(counts == 0) :]
            if len(order):
                counts, columns = counts[order], coordinates.columns
                scores = np.empty((len(order), len(columns)))
                where = np.empty((len(order), counts[-1] + 1), np.uint32)
                _read(part, order, columns, coordinates.offsets, coordinates.values, scores, where)
                means, variances, variance[rows][order] = condition(
                    self.precision, self.effect, scores, where, counts
                )
                states = self.sizes, self.firsts, self.shares, (DEVIATIONS, MEANS, REACH)
                _place(part, order, columns, where, counts, means, variances, *states)
            if not dims.all():
                np.copyto(part, self.sizes, where=part < 0, casting="unsafe")

        list(parallel_map(fill, blocks(len(positions), _BLOCK_ROWS)))
        return variance


def fit_copula(
    grids: Sequence[ColumnGrid], positions: Array, target: Array, weight: Array
) -> Copula:
    """Give the grids their ``dims``, and take their covariance pair by pair."""
    _allot_dims(grids, positions, target)
    scores = _coordinates(grids)
    root = np.sqrt(weight / weight.mean(), dtype=np.float32)[:, None]
    values = scores(positions, np.float32) * root
    held = (positions >= 0) * root
    together = (held.T @ held)[np.ix_(scores.columns, scores.columns)]
    covariance = (values.T @ values).astype(float) / (together + _PRIOR_ROWS)
    np.fill_diagonal(covariance, 1.0)
    spectrum, axes = np.linalg.eigh(covariance)
    covariance = (axes * np.maximum(spectrum, _LEAST_EIGENVALUE)) @ axes.T
    covariance /= np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    dims = len(covariance)
    shrinkage = np.clip(dims / (len(positions) + dims), _LEAST_SHRINKAGE, 0.5)
    precision = np.linalg.inv((1 - shrinkage) * covariance + shrinkage * np.eye(dims))
    return Copula(
        scores,
        precision,
        np.zeros((dims, dims)),
        np.array([len(grid.points) for grid in grids], dtype=np.int64),
        np.cumsum([0, *(grid.dims for grid in grids)]),
        np.concatenate([[], *(grid.share[: grid.dims] * grid.is_label for grid in grids)]),
    )


def _coordinates(grids: Sequence[ColumnGrid]) -> Coordinates:
    return Coordinates.of([(q, s.copula_scores()) for q, s in enumerate(grids) if s.dims])


def _allot_dims(grids: Sequence[ColumnGrid], positions: Array, target: Array) -> None:
    """Share the copula's dimensions out: fewer dummies first, then only the best predictors."""
    for dummies in (_MOST_DUMMIES, 4, 2, 1):
        for grid in grids:
            grid.dims = min(dummies if grid.is_label else 1, len(grid.points) - 1)
        if sum(grid.dims for grid in grids) <= _MOST_DIMS:
            return
    scores = _coordinates(grids)
    moments = scores(positions, np.float32).T @ (target - target.mean(axis=0)).astype(np.float32)
    relevance = np.bincount(scores.columns, np.square(moments).sum(axis=1), len(grids))
    room = _MOST_DIMS
    for grid in (grids[q] for q in np.argsort(-relevance, kind="stable")):
        grid.dims = grid.dims if grid.dims <= room else 0
        room -= grid.dims


@compiled
def _read(
    positions: Array,
    rows: Array,
    columns: Array,
    offsets: Array,
    values: Array,
    scores: Array,
    where: Array,
) -> None:
    """Some rows' coordinates, which are zero at the gaps, and the list of each row's gaps."""
    for i in range(len(rows)):
        row, found = rows[i], np.uint32(0)
        for j in range(len(columns)):
            position = positions[row, columns[j]]
            held = position >= 0
            state = np.uint32(position * held)
            low, high = values[offsets[j] + state], values[offsets[j] + state + np.uint32(1)]
            scores[i, j] = (low + (position - np.float32(state)) * (high - low)) * held
            where[i, found] = j
            found += np.uint32(not held)


@compiled
def _place(
    positions: Array,
    rows: Array,
    columns: Array,
    where: Array,
    counts: Array,
    means: Array,
    variances: Array,
    sizes: Array,
    firsts: Array,
    shares: Array,
    layout: tuple[int, int, float],
) -> None:
    """Each gap's position among the states of `ColumnGrid.gaps`."""
    deviations, places, reach = layout
    for i in range(len(rows)):
        a = 0
        while a < counts[i]:
            first = where[i, a]
            q = columns[first]
            dims = firsts[q + 1] - first
            if shares[first] == 0:
                deviation = np.sqrt(variances[i, a])
                level = min(max(int(deviation * deviations - 0.5), 0), deviations - 1)
                along = (min(max(means[i, a], -reach), reach) + reach) * (0.5 / reach)
                position = level * places + along * (places - 1)
            else:
                # The level whose chance has moved most takes it; the others keep their proportions.
                position, most, others, shift = 0.0, -1.0, 1.0, 0.0
                for j in range(dims + 1):
                    share = shares[first + j] if j < dims else max(others, 1e-9)
                    spread = np.sqrt(share * (1 - share))
                    moved = means[i, a + j] * spread if j < dims else -shift
                    others, shift = others - share, shift + moved
                    if abs(moved) > (most + 1e-9) * spread:
                        most = abs(moved) / spread
                        position = 2 * j + min(max(share + moved, 0.0), 1.0)
            positions[rows[i], q] = sizes[q] + 1 + position
            a += dims
