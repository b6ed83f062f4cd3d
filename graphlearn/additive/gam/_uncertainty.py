"""The additive model's uncertainty: from a row's missing cells, and in the fitted curves.

Missing cells leave a variance v in a row's score. By the probit approximation to the
logistic-normal integral, its logit is multiplied by √((1 + πv̄/8) / (1 + πv/8)), where v̄ is the
mean of v in training.
"""

from collections.abc import Sequence

import numpy as np

from graphlearn.additive._components import Term
from graphlearn.additive.gam._model import AdditivePredictor, as_probabilities
from graphlearn.additive.gam.columns._encoder import EncodedCells, RowEncoder
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.smoother import Smoother, Tabulated
from graphlearn.core import Array

# `fit_drift` takes a few Newton steps on this many rows, with a ridge penalty.
_DRIFT_ROWS = 600
_DRIFT_RIDGE = 0.2
_DRIFT_STEPS = 8
# Prior precisions for standard errors: one that allows an effect of a whole logit or standard
# deviation of the target, and one that forces an effect to zero.
_WEAK, _FORBIDDING = 1.0, 1e9


def untabulated_variances(
    encoder: RowEncoder, terms: Sequence[Term], importances: Array, paired: list[int]
) -> Array:
    """``(leaves,)``: the variance that each leaf adds through terms that have no table.

    Those are the interactions that it is in, and an object's own term.
    """
    variances = np.zeros(len(encoder.leaves))
    for term, importance in zip(terms, importances, strict=True):
        if len(term.members) > 1:
            variances[list(term.members)] += importance**2 * 2 / len(term.members)
    for part in encoder.objects:
        variances[part.leaf] += importances[part.leaf] ** 2
    variances[paired] = 0.0
    return variances


def fit_gap_variances(
    predictor: AdditivePredictor, terms: Sequence[Term], importances: Array
) -> None:
    """Store in the encoder the variance that each missing cell leaves in the score.

    Each term is regressed on the copula's normal scores. The slopes β give the variance βᵀCβ, with
    C the conditional covariance of the missing scores. The residual, which is the term's curvature
    and its share of the interactions, is taken as independent.
    """
    encoder, copula = predictor.encoder, predictor.encoder.copula
    paired = predictor.paired
    shared = untabulated_variances(encoder, terms, importances, paired)
    slopes = np.zeros((len(copula.shares), predictor.centres.shape[1]))
    remainders, gap_variances = np.zeros(len(slopes)), []
    for q, grid in enumerate(encoder.grids):
        values = predictor.table(q)[: len(grid.points)]
        # A pair model allows for its own gaps.
        values = (values - grid.share @ values) * (grid.leaf not in paired)
        if grid.dims:
            dims, scores = slice(*copula.firsts[q : q + 2]), grid.copula_scores()
            weighted = scores.T * grid.share
            moments = weighted @ scores + 1e-9 * np.eye(grid.dims)
            slopes[dims] = np.linalg.solve(moments, weighted @ values)
            values = values - scores @ slopes[dims]
        remainder = np.mean(grid.share @ np.square(values)) + shared[grid.leaf]
        if grid.dims:
            remainders[dims] = remainder / grid.dims
        gap_variances.append(0.0 if grid.dims else remainder)
    gap_variances += [shared[part.leaf] for part in encoder.objects]
    copula.effect = slopes @ slopes.T / slopes.shape[1] + np.diag(remainders)
    encoder.gap_variances = np.array(gap_variances, dtype=float)


def fit_drift(
    predictor: AdditivePredictor, cells: EncodedCells, weight: Array, rng: np.random.Generator
) -> None:
    """Fit ``drift``: a shift of the logits for rows with far more gaps than training had.

    The normal approximation is biased where columns have few values or missingness indicators. The
    shift is chosen so that hiding half of the cells leaves the mean probabilities unchanged.
    """
    rows = np.resize(rng.permutation(len(weight)), _DRIFT_ROWS)
    wanted = predictor.probabilities(cells.take(rows[: len(weight)]))
    hidden = cells.take(rows).hiding(0.5, rng)
    logits, excess = predictor.softened(predictor.encoder.complete(hidden))
    excess[hidden.empty] = 0.0
    outputs, pull = logits.shape[1], excess[:, 0] * weight[rows] / weight.mean()
    wanted = wanted[np.arange(len(rows)) % len(wanted), -outputs:]
    drift = predictor.drift
    for _ in range(_DRIFT_STEPS):
        probabilities = as_probabilities(logits + excess * drift)[:, -outputs:]
        curvature = (pull * excess[:, 0]) @ (probabilities * (1 - probabilities)) + _DRIFT_RIDGE
        step = (pull @ (wanted - probabilities) - _DRIFT_RIDGE * drift) / curvature
        drift = drift + np.clip(step, -2, 2)
    predictor.drift = drift


def standard_errors(smoother: Smoother, bases: Sequence[ColumnBasis]) -> list[Array]:
    """The posterior standard deviation of each grid's centred term, at its points.

    If a column's effect is small, or the joint term absorbs it, its fitted prior precision is huge,
    and its posterior variance understates the error. So the variance is also computed without the
    joint term, and with only a weak prior on linear terms. Under squared error that is exact for a
    column without a curve; otherwise the larger of the two is reported.
    """
    kinds = [group.kind for group in smoother.design.groups]
    lines, joint = ([kind.startswith(word) for kind in kinds] for word in ("line", "joint"))
    penalties = np.where(lines, np.minimum(smoother.penalties, _WEAK), smoother.penalties)
    plain = _deviations(smoother.with_penalties(np.where(joint, _FORBIDDING, penalties)), bases)
    if not any(joint):
        return plain
    groups, full = smoother.design.groups, _deviations(smoother, bases)
    curves = {g.column for g in groups if isinstance(g, Tabulated) and g.kind == "curve"}
    exact = [smoother.loss.quadratic and q not in curves for q in range(len(bases))]
    return [own if exact[q] else np.maximum(own, full[q]) for q, own in enumerate(plain)]


def _deviations(smoother: Smoother, bases: Sequence[ColumnBasis]) -> list[Array]:
    tabled: list[list[tuple[Tabulated, int]]] = [[] for _ in bases]
    for group, first in zip(smoother.design.groups, smoother.design.bounds, strict=False):
        if isinstance(group, Tabulated) and group.kind != "indicator":
            tabled[group.column].append((group, first))
    errors, variances = [], smoother.variances
    for basis, groups in zip(bases, tabled, strict=True):
        variance = np.zeros(basis.size)
        if groups:
            table = np.hstack([group.table[: basis.size] for group, _ in groups])
            weights = np.concatenate([first + np.arange(g.table.shape[1]) for g, first in groups])
            variance += np.sum(table @ smoother.covariance(weights) * table, axis=1)
        for group, first in groups:
            if group.tail is not None:
                tail = variances[first + group.table.shape[1] : first + group.width]
                variance += (group.tail.power(2) @ tail)[: basis.size]
        errors.append(np.sqrt(np.maximum(variance, 0)))
    return errors
