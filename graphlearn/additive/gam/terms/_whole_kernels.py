"""Leaves that enter the model through the scores of a ridge regression on their whole kernels.

A pilot model of the other leaves gives a working response, as in one Newton step. One ridge
regression fits it from all the features of these leaves together, and each leaf's part of the
prediction becomes its few features in the model proper. A training row takes them from the fit
that did not see its group, so the model learns how far they can be trusted on new records.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from graphlearn.additive.gam._search import TermSearch
from graphlearn.additive.gam.columns._encoder import EncodedCells, ObjectLeaf, examples_of
from graphlearn.additive.gam.columns._whole_features import MOST_ENTRIES, WholeFeatures
from graphlearn.core import Array, deal, generator, subsample
from graphlearn.features import Encoder, SharedWords
from graphlearn.kernels.protocol import words_of
from graphlearn.records import Table
from graphlearn.relations import ObjectClass
from graphlearn.solvers.ridge import fit_sparse_ridge
from graphlearn.solvers.smoothing import TrainingRows, interpolate

# A fit without one of this many folds is nearly as good as the fit to all.
_FOLDS = 5
# Each row's curvature gains this share of the mean, which bounds the response of a surprising row.
_CURVATURE_FLOOR = 0.1
# The most values, from the pilot's largest terms, whose slopes the ridge regression may correct.
_COVARIATES = 32
# The pilot's term of a label with more levels has memorised its rows, and would hide their signal.
_COVARIATE_LEVELS = 32
# A leaf in a declared interaction also gets this many principal components, from so many rows.
_COMPONENTS, _COMPONENT_ROWS = 16, 8192


@dataclass
class CrossFittedLeaf:
    """A leaf's scores for new records, and its held-out ones for the rows that it was fitted to.

    Attributes
    ----------
    part : ObjectLeaf
        Gives the scores of the fit to all those rows, and then any principal components.
    numbers : (rows,)
        The rows' numbers, rising.
    held_out : (rows, width)
    present : (rows,)
    """

    part: ObjectLeaf
    numbers: Array
    held_out: Array
    present: Array

    def encode(self, table: Table) -> tuple[Array, Array]:
        """The features of training rows, each by a fit without it, and which rows have any."""
        places = np.searchsorted(self.numbers, table.rows).clip(max=len(self.numbers) - 1)
        features, present = self.held_out[places], self.present[places]
        if len(others := np.flatnonzero(self.numbers[places] != np.asarray(table.rows))):
            column = self.part.encoder.source.read(table.take(others))
            features[others], present[others] = self.part.encoder.encode(column)
        return features, present


def with_held_out(
    cells: EncodedCells, leaves: Sequence[CrossFittedLeaf], table: Table
) -> EncodedCells:
    """The cells of training rows, with these leaves after the other objects."""
    encoded = [leaf.encode(table) for leaf in leaves]
    features = [*cells.features, *(features for features, _ in encoded)]
    present = np.column_stack([cells.present, *(present for _, present in encoded)])
    return EncodedCells(cells.positions, features, present, table)


def cross_fit(
    sources: dict[int, ObjectClass],
    table: Table,
    pilot: TermSearch,
    rows: TrainingRows,
    interacting: Collection[int],
    seed: int,
) -> list[CrossFittedLeaf]:
    """Fit some leaves to what the pilot leaves unexplained in a table, read as ``rows``."""
    room = MOST_ENTRIES // (len(table) * len(sources))
    wholes = [
        WholeFeatures.fit(source, source.read(table), rows.weight, room, seed)
        for source in sources.values()
    ]
    words = SharedWords.of([words_of(whole.kernel) for whole in wholes])
    features = words.joined([whole.matrix for whole in wholes])
    blocks = [*features, _covariates(pilot, rows, wholes)]
    # A single group leaves none to hold out, so its rows stand in.
    units = table.units if np.ptp(table.units) else np.arange(len(table))
    folds = deal(units, _FOLDS, generator(seed, "folds"))
    fit = fit_sparse_ridge(blocks, *_working_response(pilot, rows), folds, _FOLDS)
    apart = words.apart(fit.slopes, features)
    numbers, order = np.unique(table.rows, return_index=True)
    fitted = []
    for leaf, whole, slopes in zip(sources, wholes, apart, strict=True):
        slopes = slopes / whole.deviation(slopes[-1])
        if leaf in interacting:
            axes = _principal_axes(whole, seed)
            slopes = np.dstack([slopes, [axes / whole.deviation(axes)] * len(slopes)])
        held_out, present = np.empty((len(table), slopes.shape[2])), whole.share > 0
        for fold in range(_FOLDS):
            held_out[folds == fold] = whole.centred(slopes[fold], folds == fold)
        encoder = Encoder(sources[leaf], None, whole.linear_map(slopes[-1]))
        part = ObjectLeaf(leaf, encoder, held_out[examples_of(present, leaf, seed)])
        fitted.append(CrossFittedLeaf(part, numbers, held_out[order], present[order]))
    return fitted


def _working_response(pilot: TermSearch, rows: TrainingRows) -> tuple[Array, Array]:
    """The targets and weights of the least-squares problem that is a Newton step from the pilot."""
    scores, loss = rows.scores(pilot.smoother.lookup), pilot.smoother.loss
    curvature = loss.curvature(scores)
    curvature = curvature + _CURVATURE_FLOOR * curvature.mean()
    weight = rows.weight * curvature
    return loss(scores, rows.target)[1] / curvature[:, None], weight / weight.mean()


def _covariates(pilot: TermSearch, rows: TrainingRows, wholes: Sequence[WholeFeatures]) -> Array:
    """The pilot's largest terms, and whether each leaf is there, all at unit variance.

    The pilot credits a column with whatever it shares with an object. Free slopes on its terms
    let the object take that back, and those on the flags put a missing object at the mean.
    """
    lookup = pilot.smoother.lookup
    ranked = (pilot.bases[q] for q in np.argsort(-pilot.importance(), kind="stable"))
    columns = [b.column for b in ranked if not b.grid.is_label or b.size <= _COVARIATE_LEVELS]
    terms = [
        interpolate(lookup.values[slice(*lookup.starts[q : q + 2])], rows.positions[:, q])
        for q in columns[: _COVARIATES // rows.target.shape[1]]
    ]
    values = np.column_stack([*terms, *(whole.share > 0 for whole in wholes)]).astype(float)
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _principal_axes(whole: WholeFeatures, seed: int) -> Array:
    """``(width, components)``."""
    held = np.flatnonzero(whole.share)
    matrix = whole.matrix[held[subsample(len(held), _COMPONENT_ROWS, generator(seed, "axes"))]]
    count = min(_COMPONENTS, min(matrix.shape) - 1)
    return PCA(count, svd_solver="arpack", random_state=0).fit(matrix).components_.T
