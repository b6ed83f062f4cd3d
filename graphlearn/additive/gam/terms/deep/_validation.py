"""The deep term's validation rows, and what is measured on them."""

import numpy as np
from scipy.optimize import minimize_scalar

from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.core import Array, deal
from graphlearn.learners import Response

# Of every so many groups, one goes to each of two validation folds.
_PARTS = 8


def validation_folds(groups: Array, target: Array, rng: np.random.Generator) -> Array:
    """0 or 1 for a validation row, and -1 for the others: whole groups, spread over the targets.

    No class is held out altogether. Given too few groups, a fold is left empty.
    """
    values = target.argmax(axis=1) if target.shape[1] > 1 else target[:, 0]
    parts = min(_PARTS, max(len(np.unique(groups)), 3))
    # A stratum is a class, or a run of numbers that is just long enough to go round the parts.
    strata = np.searchsorted(np.sort(values), values) // (parts if target.shape[1] == 1 else 1)
    places = deal(groups, parts, rng, strata)
    folds = np.select([places == parts // 3, places == 2 * parts // 3], [0, 1], -1)
    for holds in target.T if target.shape[1] > 1 else (values, -values):
        rows = np.flatnonzero(holds > holds.min())
        if len(rows) and (folds[rows] >= 0).all():
            folds[groups == groups[rows[0]]] = -1
    return folds


def held_out_scores(draft: Draft, rows: Array, in_sample: Array | None = None) -> Array:
    """The scores that some rows would have had, had the draft not seen them."""
    cells, loss = draft.cells.take(rows), draft.response.loss
    if in_sample is None:
        in_sample = draft.predictor.raw_scores(draft.predictor.encoder.complete(cells))[0]
    # A leverage near 1 is mostly an error of the sampled Hessian, so none counts as over ½.
    residual = loss(in_sample, draft.response.observed(cells.table))[1]
    most = np.abs(residual) / loss.curvature(in_sample)[:, None]
    return np.asarray(in_sample - draft.optimism(rows).clip(-most, most))


def gain(response: Response, rows: Array, scores: Array) -> tuple[float, float]:
    """The share of some rows' loss that other ``scores`` remove, and its standard error."""
    target, weight, so_far = response.target[rows], response.weight[rows], response.scores_of(rows)
    before, after = (response.loss(s, target)[0] for s in (so_far, scores))
    codes = np.unique(response.groups[rows], return_inverse=True)[1]
    gains = np.bincount(codes, weight * (before - after) / (weight @ before or 1.0))
    return float(gains.sum()), float(gains.std() * np.sqrt(len(gains)))


def line_search(
    response: Response, rows: Array, scores: Array, move: Array, longest: float, prior: float = 0.0
) -> float:
    """The length of a move with the least loss, plus ``prior`` nats × (length − ½)²."""
    target, weight, loss = response.target[rows], response.weight[rows], response.loss
    noise = (loss.dispersion(scores, target, weight) or 1.0) if loss.has_dispersion else 1.0

    def cost(length: float) -> float:
        nats = weight @ loss(scores + length * move, target)[0] / noise
        return float(nats + prior * (length - 0.5) ** 2)

    return float(minimize_scalar(cost, bounds=(0, longest), method="bounded").x)
