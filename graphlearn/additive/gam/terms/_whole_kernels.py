"""Leaves that enter the model through the scores of a ridge regression on their whole kernels.

A pilot model of the other leaves gives a working response, as in one Newton step. One ridge
regression fits it from all the features of these leaves together, and each leaf's part of the
prediction becomes its few features in the model proper. A training row takes them from the fit
that did not see its group, so the model learns how far they can be trusted on new records.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.decomposition import PCA

from graphlearn.additive.gam._search import TermSearch
from graphlearn.additive.gam.columns._encoder import EncodedCells, ObjectLeaf, examples_of
from graphlearn.additive.gam.columns._states import has_grid
from graphlearn.additive.gam.smoother import TrainingRows, interpolate
from graphlearn.core import Array, generator, subsample
from graphlearn.features import Encoder, FeatureMap, blaming, fit_encoder
from graphlearn.kernels.protocol import fit_kernel, has_features
from graphlearn.learners import ColumnInputs, Response
from graphlearn.learners.objects import (
    FEWEST_LANDMARKS,
    ObjectRidge,
    TermSum,
    is_truncated,
    row_entries,
    whole_kernel,
)
from graphlearn.records import Table
from graphlearn.relations import ObjectClass

# Each row's curvature gains this share of the mean, which bounds the response of a surprising row.
_CURVATURE_FLOOR = 0.1
# The most values, from the pilot's largest terms, whose slopes the ridge regression may correct.
_COVARIATES = 32
# The pilot's term of a label with more levels has memorised its rows, and would hide their signal.
_COVARIATE_LEVELS = 32
# A leaf in a declared interaction also gets this many principal components, from so many rows.
_COMPONENTS, _COMPONENT_ROWS = 16, 4096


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
        if is_truncated(fit_encoder(source, column.take(firsts[some]), max_rank=rank, seed=seed)):
            is_own = has_features(source.kernel)
            entries[leaf] = (
                row_entries(source.kernel, objects[some]) if is_own else FEWEST_LANDMARKS
            )
    return entries


@dataclass
class CrossFittedLeaf:
    """A leaf's term of the `Fit`, with its held-out answers under their row ids.

    Unlike the fit, it is small enough to send to the workers that encode the training records.

    Attributes
    ----------
    part : ObjectLeaf
        Gives the scores of the fit to all those rows, and then any principal components.
    numbers : (rows,)
        The row ids, rising.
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
    columns, present = {}, np.zeros((len(table), max(sources) + 1), bool)
    for leaf, source in sources.items():
        column = columns[leaf] = source.read(table)
        present[:, leaf] = column.observed
        weight = rows.weight[column.observed] if np.ptp(rows.weight) else None
        with blaming(source):
            fit_kernel(source.kernel, column.objects(), weight)
    encoders = {leaf: whole_kernel(source, source.kernel) for leaf, source in sources.items()}
    response = Response(*_working_response(pilot, rows), table.units)
    learner = ObjectRidge(encoders, covariates=_covariates(pilot, rows))
    fit = learner.fit(ColumnInputs(columns, present), response, generator(seed, "folds"))
    if fit is None:
        return []
    assert isinstance(fit.predictor, TermSum)
    (numbers, order), fitted = np.unique(table.rows, return_index=True), []
    for leaf, term in fit.predictor.terms.items():
        alone = ColumnInputs(columns, present & (np.arange(present.shape[1]) == leaf))
        unit = _unit(term.map.variances)
        held_out = unit * fit.held_out(alone, np.arange(len(table)))
        term = replace(term, map=term.map.scaled(unit))
        if leaf in interacting:
            axes = _principal_axes(term, term.distinct(columns[leaf])[0], seed)
            held_out = np.hstack([held_out, replace(term, map=axes).encode(columns[leaf])[0]])
            term = replace(term, map=_side_by_side(term.map, axes))
        part = ObjectLeaf(leaf, term, held_out[examples_of(present[:, leaf], leaf, seed)])
        fitted.append(CrossFittedLeaf(part, numbers, held_out[order], present[order, leaf]))
    return fitted


def _unit(variances: Array) -> float:
    """The factor that gives a total variance of 1."""
    return 1 / (float(np.sqrt(variances.sum())) or 1.0)


def _working_response(pilot: TermSearch, rows: TrainingRows) -> tuple[Array, Array]:
    """The targets and weights of the least-squares problem that is a Newton step from the pilot."""
    scores, loss = rows.scores(pilot.smoother.lookup), pilot.smoother.loss
    curvature = loss.curvature(scores)
    curvature = curvature + _CURVATURE_FLOOR * curvature.mean()
    weight = rows.weight * curvature
    return loss(scores, rows.target)[1] / curvature[:, None], weight / weight.mean()


def _covariates(pilot: TermSearch, rows: TrainingRows) -> Array:
    """The pilot's largest terms, at unit variance.

    The pilot credits a column with whatever it shares with an object. Free slopes on its terms
    let the object take that back.
    """
    lookup = pilot.smoother.lookup
    ranked = (pilot.bases[q] for q in np.argsort(-pilot.importance(), kind="stable"))
    columns = [b.column for b in ranked if not b.grid.is_label or b.size <= _COVARIATE_LEVELS]
    terms = [
        interpolate(lookup.values[slice(*lookup.starts[q : q + 2])], rows.positions[:, q])
        for q in columns[: _COVARIATES // rows.target.shape[1]]
    ]
    values = np.hstack([np.zeros((len(rows.weight), 0)), *terms])
    values = values[:, np.ptp(values, axis=0) > 0]
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _principal_axes(term: Encoder, objects: Array, seed: int) -> FeatureMap:
    """The kernel's leading components, from the same raw features as a term."""
    raw = term.map.raw(objects[subsample(len(objects), _COMPONENT_ROWS, generator(seed, "axes"))])
    pca = PCA(min(_COMPONENTS, min(raw.shape) - 1), svd_solver="arpack", random_state=0).fit(raw)
    axes, variances = pca.components_.T, pca.explained_variance_
    centre, zeros = pca.mean_ @ axes, np.zeros(len(variances))
    found = replace(term.map, projection=axes, offset=centre, variances=variances, mean=zeros)
    if term.map.landmarks is not None:
        # The kernel's values against landmarks have the squares of its components' variances.
        found = found.scaled((variances + 1e-12 * variances.max()) ** -0.25)
    return found.scaled(_unit(found.variances))


def _side_by_side(first: FeatureMap, second: FeatureMap) -> FeatureMap:
    parts = [(each.projection, each.offset, each.variances, each.mean) for each in (first, second)]
    projection, offset, variances, mean = map(np.hstack, zip(*parts, strict=True))
    return replace(first, projection=projection, offset=offset, variances=variances, mean=mean)
