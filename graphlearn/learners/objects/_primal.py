"""The primal form: ridge regression on explicit features, by conjugate gradients.

They are a kernel's own, which for a text are sparse, or else Nyström's. Several texts share each
word's slope. Held-out answers come from fits without a fold of the validation rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from graphlearn.core import Array, deal
from graphlearn.features import Encoder, Nystrom, blaming, fit_nystrom, gram_block
from graphlearn.kernels import Kernel
from graphlearn.kernels.protocol import has_features, prepare, words_of
from graphlearn.learners._protocol import Fit, Inputs, Response
from graphlearn.learners.objects._shared_words import SharedWords
from graphlearn.learners.objects._terms import TermSum, distinct_objects, linear_term, shown
from graphlearn.numerics.ridge import fit_sparse_ridge
from graphlearn.records import Column

# A kernel without features is exact up to the most landmarks, whose factoring takes seconds.
FEWEST_LANDMARKS, MOST_LANDMARKS = 512, 4096
# A landmark is left out if the others explain all but this share of it.
_LEAST_PIVOT = 1e-6
# A fit without one in so many of the records is nearly as good as the fit to all.
_FOLDS = 5
# Each class's flag of presence is so large that its slope is nearly free. That does the work of
# centring the features, which would make them dense.
_FLAG_SCALE = 10
# The entries of an object are estimated from so many.
TRIAL_OBJECTS = 256


def row_entries(kernel: Kernel, objects: Array) -> float:
    """About how many numbers a kernel prepares for each of some objects."""
    some = objects[:: max(1, len(objects) // TRIAL_OBJECTS)]
    # The size of a sparse matrix counts only the entries that it stores.
    return float(prepare(kernel, some).size / len(some))


def _by_row(features: Any, codes: Array, scale: float) -> Any:
    """From the features of distinct objects to scaled rows in single precision, zero at -1."""
    factors, rows = np.float32(scale) * (codes >= 0), features.astype(np.float32, copy=False)[codes]
    if scipy.sparse.issparse(rows):
        return scipy.sparse.diags_array(factors, format="csr") @ rows
    rows *= factors[:, None]
    return rows


@dataclass
class _ClassFeatures:
    """One class's features in the training records.

    Attributes
    ----------
    encoder : Encoder
    nystrom : Nystrom or None
    scale : float
        The factor that gives the features their share of variance.
    matrix : (rows, width)
        Sparse or dense, and zero where the object is missing.
    weight : (rows,)
        Each row's part of the weight of those that hold an object.
    mean : (width,)
    """

    encoder: Encoder
    nystrom: Nystrom | None
    scale: float
    matrix: Any
    weight: Array
    mean: Array

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        column: Column,
        weight: Array,
        share: float,
        landmarks: int,
        rng: np.random.Generator,
    ) -> "_ClassFeatures":
        (features, codes), kernel = distinct_objects(encoder, column), encoder.map.kernel
        weight, nystrom = weight * (codes >= 0) / weight[codes >= 0].sum(), None
        mass = np.bincount(codes + 1, weight)[1:]
        with blaming(encoder.source):
            if not encoder.width and not has_features(kernel):
                nystrom, features = fit_nystrom(
                    kernel, features, mass, landmarks, rng, tolerance=_LEAST_PIVOT, dtype=np.float32
                )
            if not np.isfinite(features.sum()):
                raise ValueError("the kernel is not finite: its features hold NaN or inf.")
        mass = mass.astype(features.dtype)
        mean, size = mass @ features, float(np.sum(mass @ (features * features)))
        variance = size - float(mean @ mean)
        scale = float(np.sqrt(share / variance)) if variance > 1e-9 * size else 0.0
        return cls(encoder, nystrom, scale, _by_row(features, codes, scale), weight, scale * mean)

    def on_objects(self, slopes: Array) -> Array:
        """From slopes on the matrix to slopes on what the encoder or its kernel gives."""
        return self.scale * (slopes if self.nystrom is None else self.nystrom.projection(slopes))

    def by_folds(self, slopes: Array, folds: Array, column: Column | None) -> Array:
        """Centred features times the slopes of each row's fold; None is the training column."""
        rows, held, own = self.matrix, self.weight > 0, slopes
        if column is not None:
            objects, codes = distinct_objects(self.encoder, column)
            if objects is None:
                return np.zeros((len(folds), slopes.shape[2]))
            if self.nystrom is not None:
                objects = gram_block(self.encoder.map.kernel, objects, self.nystrom.landmarks)
            rows, held, own = objects[codes], codes >= 0, np.array([*map(self.on_objects, slopes)])
        answers = np.zeros((len(folds), slopes.shape[2]))
        for fold in np.unique(folds):
            some = np.flatnonzero(held & (folds == fold))
            answers[some] = rows[some] @ own[fold].astype(rows.dtype) - self.mean @ slopes[fold]
        return answers

    def term(self, slopes: Array) -> Encoder:
        landmarks = None if self.nystrom is None else self.nystrom.landmarks
        term = linear_term(self.encoder, landmarks, self.on_objects(slopes), self.mean @ slopes)
        scores = self.matrix @ slopes.astype(np.float32) - self.mean @ slopes
        return replace(term, map=replace(term.map, variances=self.weight @ np.square(scores)))


def _folds(response: Response, rng: np.random.Generator) -> tuple[Array, int]:
    """Each row's fold, and the number of folds, which is also the fold of all other rows."""
    n = len(response.groups)
    asked = np.ones(n, bool) if response.validation is None else response.validation
    # A single group leaves none to hold out, so its rows stand in.
    groups = response.groups if np.ptp(response.groups) else np.arange(n)
    count = max(1, int(np.ceil(_FOLDS * asked.sum() / n)))
    folds = np.full(n, count)
    folds[asked] = deal(groups[asked], count, rng)
    return folds, count


def fit_primal(
    encoders: Mapping[int, Encoder],
    shares: Mapping[int, float],
    inputs: Inputs,
    response: Response,
    covariates: Array | None,
    entries: int,
    rng: np.random.Generator,
) -> Fit:
    """The fit to all the records. Their Nyström features hold about ``entries`` numbers."""
    n, whole = len(inputs.observed), sum(not encoder.width for encoder in encoders.values())
    landmarks = int(np.clip(entries // (n * max(whole, 1)), FEWEST_LANDMARKS, MOST_LANDMARKS))
    # The shares were chosen on few records, which understate a class with many features. Their
    # roots are more even.
    roots = {c: float(np.sqrt(shares[c])) for c in encoders}
    classes = {
        c: _ClassFeatures.fit(encoders[c], shown(inputs, c), response.weight, share, landmarks, rng)
        for c, share in roots.items()
    }
    words = SharedWords.of([None if e.width else words_of(e.map.kernel) for e in encoders.values()])
    features = words.joined([each.matrix for each in classes.values()])
    flags = np.float32(_FLAG_SCALE) * inputs.observed[:, list(encoders)]
    free = flags if covariates is None else np.hstack([flags, covariates])
    folds, count = _folds(response, rng)
    # The solver's last fit leaves out the fold of that number, which must be empty.
    fit = fit_sparse_ridge(
        [*features, free], response.target, response.weight, folds + (folds == count), count
    )
    slopes = dict(zip(classes, words.apart(fit.slopes, features), strict=True))

    def held_out(asked: Inputs, rows: Array) -> Array:
        answers = np.zeros((len(rows), response.target.shape[1]))
        for c in np.intersect1d(list(classes), np.flatnonzero(asked.observed.any(axis=0))).tolist():
            # The training column's features are at hand, and may be costly.
            column = None if asked.column(c) is inputs.column(c) else shown(asked, c)
            answers += classes[c].by_folds(slopes[c], folds[rows], column) * asked.observed[:, [c]]
        return answers

    terms = {c: each.term(slopes[c][-1]) for c, each in classes.items()}
    return Fit(TermSum(terms, np.zeros(response.target.shape[1])), held_out)
