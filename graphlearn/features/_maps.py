"""Kernel PCA: a fitted kernel's leading components, through Nyström landmarks if need be."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from graphlearn.core import Array, blocks, stored, subsample
from graphlearn.features._nystrom import fit_nystrom, gram_block
from graphlearn.kernels import Categorical, Kernel
from graphlearn.kernels.protocol import acts_as, has_features, prepare

MAX_EXACT_OBJECTS = 5000
# Explicit features up to this width are decomposed as they are.
_DIRECT_WIDTH = 1024
# Past this many levels, one that was seen only once gets no feature.
_FEW_LEVELS = 64
_BLOCK_ROWS, _BLOCK_CELLS = 2048, 2**22
# An entry of a sparse product costs as much as so many of a dense one.
_SPARSE_COST = 8


@stored("feature-map", share_kept="kept")
@dataclass
class FeatureMap:
    """φ(x) = raw(x) @ projection − offset.

    The raw features are the kernel's own or, if there are landmarks, its values against them
    (Nyström). The features are uncorrelated, and in order of their variances.

    Attributes
    ----------
    kernel : Kernel
    landmarks : prepared objects or None
    projection : (raw features, width)
    offset, variances, mean : (width,)
        The mean is zero if the features are centred.
    kept : float
        The share of the kernel's variance that they hold.
    """

    kernel: Kernel
    landmarks: Any
    projection: Array
    offset: Array
    variances: Array
    mean: Array
    kept: float

    @property
    def width(self) -> int:
        return self.projection.shape[1]

    def __call__(self, objects: Array) -> Array:
        result = np.zeros((len(objects), self.width))
        if result.size:
            for rows in blocks(len(objects), _BLOCK_ROWS):
                result[rows] = self._projected(prepare(self.kernel, objects[rows])) - self.offset
        return result

    def _projected(self, prepared: Any) -> Array:
        if self.landmarks is None or not _are_few_words(self.kernel, prepared, self.landmarks):
            return np.asarray(_raw(self.kernel, prepared, self.landmarks) @ self.projection)
        # Slopes on the words that both sides hold spare the dense block of the kernel's values.
        words = np.intersect1d(_raw(self.kernel, prepared, None).indices, self.landmarks.indices)
        total = np.zeros((prepared.shape[0], self.width))
        for part in blocks(len(words), _BLOCK_CELLS // self.width):
            total += prepared[:, words[part]] @ (self.landmarks[:, words[part]].T @ self.projection)
        return total

    def raw(self, objects: Array) -> Any:
        return _raw(self.kernel, prepare(self.kernel, objects), self.landmarks)

    def scaled(self, factors: Array | float) -> "FeatureMap":
        """The map with each feature multiplied by its factor."""
        return replace(
            self,
            projection=self.projection * factors,
            offset=self.offset * factors,
            variances=self.variances * np.square(factors),
            mean=self.mean * factors,
        )


def _is_sparse(kernel: Kernel, prepared: Any) -> bool:
    """Whether the kernel is the dot product of sparse features, as that of words is."""
    return has_features(kernel) and scipy.sparse.issparse(prepared)


def _are_few_words(kernel: Kernel, prepared: Any, landmarks: Any) -> bool:
    """Whether two sides' sparse features take less work than the block of their products."""
    cells = prepared.shape[0] * landmarks.shape[0]
    return _is_sparse(kernel, prepared) and _SPARSE_COST * (prepared.nnz + landmarks.nnz) < cells


def _raw(kernel: Kernel, prepared: Any, landmarks: Any) -> Any:
    if landmarks is not None:
        return gram_block(kernel, prepared, landmarks)
    if not np.isfinite(prepared.data if scipy.sparse.issparse(prepared) else prepared).all():
        raise ValueError("the kernel is not finite: its features hold NaN or inf.")
    return prepared


def fit_feature_map(
    kernel: Kernel,
    objects: Array,
    weight: Array,
    *,
    max_rank: int | None,
    centre: bool,
    rng: np.random.Generator,
    landmarks: int | None = None,
) -> FeatureMap:
    """At most ``max_rank`` features for distinct objects with their total weights.

    ``max_rank=None`` reproduces the kernel exactly between these objects and any other. By default
    there are up to four ``landmarks`` for each feature.
    """
    if isinstance(kernel, Categorical) and acts_as(kernel, Categorical):
        return _of_levels(kernel, objects, weight, max_rank, centre)
    count = len(objects) if max_rank is None else int(np.clip(4 * max_rank, 256, 1024))
    count = max(landmarks or count, max_rank or 0)
    if max_rank is not None:
        rows = subsample(len(objects), max(4 * count, 4096), rng)
        objects, weight = objects[rows], weight[rows]
    share = weight / weight.sum()
    width = prepare(kernel, objects[:1]).shape[1] if has_features(kernel) else np.inf
    direct = width <= min(_DIRECT_WIDTH, max(len(objects), 64))
    if not direct and max_rank is None:
        _check_exact_size(len(objects))
    prepared = prepare(kernel, objects)
    if direct:
        raw = _raw(kernel, prepared, None)
        raw = raw.toarray() if scipy.sparse.issparse(raw) else raw
        return _principal(kernel, raw, share, max_rank, centre)

    tolerance = 1e-12 if max_rank is None else 1e-8
    # Sparse features have a flat spectrum, whose leading part needs only single precision.
    dtype = np.float32 if count < len(objects) and _is_sparse(kernel, prepared) else float
    nystrom, raw = fit_nystrom(
        kernel, prepared, share, count, rng, tolerance=tolerance, dtype=dtype
    )
    mapped = _principal(kernel, raw, share, max_rank, centre)
    mapped.landmarks, mapped.projection = nystrom.landmarks, nystrom.projection(mapped.projection)
    if count < len(objects):
        mapped.kept = min(mapped.kept, 0.99)
    return mapped


def _check_exact_size(count: int) -> None:
    if count > MAX_EXACT_OBJECTS:
        raise ValueError(
            f"max_rank=None needs the whole Gram matrix of {count:,} distinct objects "
            f"({8 * count**2 / 1e9:.1f} GB), and the limit is {MAX_EXACT_OBJECTS:,}. "
            "Give max_rank a number, or 'auto'."
        )


def _leading(moment: Array, size: float, max_rank: int | None) -> tuple[Array, Array, float]:
    """The leading eigenpairs that stand above rounding error, and their share of the trace."""
    variances, axes = scipy.linalg.eigh(moment, driver="evd", check_finite=False)
    variances, axes = variances[::-1].astype(float), axes[:, ::-1].astype(float)
    noise = 1e-13 if moment.dtype == float else 1e-6
    real = int(np.sum(variances > max(noise * variances.max(initial=0), noise**2 * size)))
    rank = real if max_rank is None else min(real, max_rank)
    kept = float(variances[:rank].sum() / variances[:real].sum()) if real else 1.0
    return variances[:rank].copy(), np.ascontiguousarray(axes[:, :rank]), kept


def _principal(
    kernel: Kernel, raw: Array, share: Array, max_rank: int | None, centre: bool
) -> FeatureMap:
    mean = share @ raw
    weighted = raw - (mean * centre).astype(raw.dtype)
    weighted *= np.sqrt(share).astype(raw.dtype)[:, None]
    variances, axes, kept = _leading(weighted.T @ weighted, float(mean @ mean), max_rank)
    mean = mean @ axes
    return FeatureMap(kernel, None, axes, mean * centre, variances, mean * (not centre), kept)


def _of_levels(
    kernel: Categorical, levels: Array, weight: Array, max_rank: int | None, centre: bool
) -> FeatureMap:
    """One-hot features have a known covariance; the commonest levels are kept."""
    counts = kernel.transform(levels).T @ weight
    chosen = np.argsort(-counts, kind="stable")
    if max_rank is None:
        _check_exact_size(len(chosen))
    else:
        if len(chosen) > _FEW_LEVELS:
            chosen = chosen[counts[chosen] > weight.min()] if weight.min() <= 1 else chosen
        chosen = chosen if len(chosen) <= max_rank + centre else chosen[:max_rank]
    share = counts[chosen] / counts.sum()
    variances, axes, _ = _leading(np.diag(share) - centre * np.outer(share, share), 1e12, max_rank)
    projection = np.zeros((len(counts), len(variances)))
    projection[chosen] = axes
    mean = share @ axes
    kept = 1.0 if len(chosen) == len(counts) else float(share.sum())
    return FeatureMap(kernel, None, projection, mean * centre, variances, mean * (not centre), kept)
