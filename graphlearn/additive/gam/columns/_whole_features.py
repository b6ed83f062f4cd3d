"""All the features of an object's kernel, for a leaf whose leading components leave much out."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from graphlearn.additive.gam.columns._states import has_grid
from graphlearn.core import (
    Array,
    blocks,
    cached_property,
    generator,
    parallel_map,
    subsample,
    track,
)
from graphlearn.features import FeatureMap, blaming, fit_encoder
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import checked_block, compare, fit_kernel, has_features, prepare
from graphlearn.records import Column, Table
from graphlearn.relations import ObjectClass

# The entries that the features of all such leaves may have together: under a gigabyte.
MOST_ENTRIES = 2**26
# A kernel without features is exact up to the most landmarks, whose factoring takes seconds.
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 512, 4096
# Leading components that hold this share of a kernel's variance serve as well as all of it.
_ENOUGH_KEPT = 0.98
# A landmark is left out if the others explain all but this share of it.
_LEAST_PIVOT = 1e-6
_BLOCK_ROWS = 1024


def whole_leaves(
    leaves: list[ObjectClass], table: Table, rank: int, seed: int, *, without: Collection[int]
) -> dict[int, float]:
    """The leaves that ``rank`` features would not serve, each with the entries of one row.

    Each is judged by fitting its kernel to twice that many of its objects.
    """
    entries = {}
    for leaf, source in enumerate(leaves):
        if not source.seen or source.kind in ("label", "number", "vector") or has_grid(source):
            continue
        column = source.read(table)
        objects, codes = column.distinct()
        if leaf in without or column.is_vectors or len(objects) <= rank:
            continue
        some = subsample(len(objects), 2 * rank, generator(seed, "trial"))
        firsts = np.unique(codes, return_index=True)[1][-len(objects) :]
        trial = fit_encoder(source, column.take(firsts[some]), max_rank=rank, seed=seed)
        if trial.map.kept < _ENOUGH_KEPT:
            entries[leaf] = float(_FEWEST_LANDMARKS)
            if has_features(source.kernel):
                # The size of a sparse matrix counts only the entries that it stores.
                entries[leaf] = prepare(source.kernel, objects[some]).size / len(some)
    return entries


@dataclass
class WholeFeatures:
    """The features of some training rows: the kernel's own, or Nyström's on many landmarks.

    Attributes
    ----------
    kernel : Kernel
    matrix : (rows, width)
        Sparse or dense, zero where the object is missing, with a total variance of 1.
    share : (rows,)
        Each row's part of the weight of those that hold an object.
    unit : float
        The factor that gave that variance.
    landmarks : prepared objects or None
    factor : (width, width) or None
        The Cholesky factor of the landmarks' Gram matrix.
    """

    kernel: Kernel
    matrix: Any
    share: Array
    unit: float
    landmarks: Any
    factor: Array | None

    @classmethod
    def fit(
        cls, source: ObjectClass, column: Column, weight: Array, room: int, seed: int
    ) -> "WholeFeatures":
        """Fit the class's kernel in place. A row may have ``room`` dense features."""
        kernel, (objects, codes) = source.kernel, column.distinct()
        held = codes >= 0
        mass = np.bincount(codes[held], weight[held])
        landmarks = factor = None
        with blaming(source):
            fit_kernel(kernel, objects[codes[held]], None if np.ptp(weight) == 0 else weight[held])
            features = prepare(kernel, objects)
            if not has_features(kernel):
                count = int(np.clip(room, _FEWEST_LANDMARKS, _MOST_LANDMARKS))
                # Common objects are likelier landmarks.
                lots = generator(seed, "landmarks").exponential(size=len(mass)) / np.sqrt(mass)
                chosen = np.sort(np.argsort(lots)[:count])
                features, landmarks, factor = _nystrom(kernel, features, chosen)
            if not np.isfinite(features.sum()):
                raise ValueError("the kernel is not finite: its features hold NaN or inf.")
        share = mass / mass.sum()
        variance = np.sum(share @ (features * features) - np.square(share @ features))
        unit = float(variance) ** -0.5 if variance > 0 else 1.0
        if scipy.sparse.issparse(features):
            matrix = scipy.sparse.diags_array(unit * held, format="csr") @ features[codes]
        else:
            matrix = features.astype(np.float32, copy=False)[codes]
            matrix *= unit * held[:, None]
        return cls(kernel, matrix, weight * held / mass.sum(), unit, landmarks, factor)

    @cached_property
    def mean(self) -> Array:
        """``(width,)``, over the rows that hold an object."""
        return self.share.astype(self.matrix.dtype) @ self.matrix

    def centred(self, slopes: Array, rows: Array | None = None) -> Array:
        """Centred features times ``(width, outputs)`` slopes; zero where the object is missing."""
        matrix, share = self.matrix, self.share
        if rows is not None:
            matrix, share = matrix[rows], share[rows]
        return (matrix @ slopes.astype(matrix.dtype) - self.mean @ slopes) * (share > 0)[:, None]

    def deviation(self, slopes: Array) -> float:
        """The root of the total variance of `centred`, or 1 if there is none."""
        return float(np.sqrt(np.sum(self.share @ np.square(self.centred(slopes))))) or 1.0

    def linear_map(self, slopes: Array) -> FeatureMap:
        """`centred` as a function of any object."""
        projection, offset = self.unit * slopes, self.mean @ slopes
        if self.factor is not None:
            projection = scipy.linalg.solve_triangular(self.factor, projection, "T", lower=True)
        variances = self.share @ np.square(self.centred(slopes))
        zeros = np.zeros(len(offset))
        return FeatureMap(self.kernel, self.landmarks, projection, offset, variances, zeros, 1.0)


def _nystrom(kernel: Kernel, prepared: Any, chosen: Array) -> tuple[Array, Any, Array]:
    """The objects' features, the landmarks that are independent, and their Cholesky factor."""

    def gram(rows: Any, columns: Any) -> Array:
        return checked_block(compare(kernel, rows, columns), (rows.shape[0], columns.shape[0]))

    landmarks = prepared[chosen]
    square = gram(landmarks, landmarks)
    tolerance = _LEAST_PIVOT * square.diagonal().max()
    lower, pivots, rank, _ = scipy.linalg.lapack.dpstrf(square, tol=tolerance, lower=True)
    lower, chosen = np.tril(lower[:, :rank]), chosen[pivots - 1]
    landmarks, factor = prepared[chosen[:rank]], np.asfortranarray(lower[:rank])
    features = np.empty((prepared.shape[0], rank), np.float32)
    features[chosen] = lower
    others = np.setdiff1d(np.arange(len(features)), chosen)

    def fill(rows: Array) -> None:
        against = gram(prepared[rows], landmarks).T
        features[rows] = scipy.linalg.solve_triangular(factor, against, lower=True).T

    parts = [others[rows] for rows in blocks(len(others), _BLOCK_ROWS) if len(others)]
    list(track(parallel_map(fill, parts), "Comparing objects", len(parts)))
    return features, landmarks, factor
