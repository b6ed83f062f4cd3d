"""A regressor's intervals, whose width follows the prediction, the columns and the gaps.

The half-width is σ(x) · q, where σ is a model of the absolute residual and q is a quantile of the
leave-one-out |residual| / σ. The residuals come from training rows as they are, and with some of
their cells hidden.
"""

from dataclasses import dataclass

import numpy as np

from graphlearn.additive.gam._model import AdditivePredictor
from graphlearn.additive.gam.columns._encoder import EncodedCells
from graphlearn.additive.gam.likelihoods._likelihood import Likelihood
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms._pairs import PairTerm
from graphlearn.core import Array, generator, stored, subsample
from graphlearn.numerics.calibration import Intervals, ScaleModel, Support, by_weight
from graphlearn.records import Column, Table

# Intervals are calibrated on training rows with these shares of their cells hidden.
_HIDDEN = (0.0, 0.25, 0.5, 0.8)
_HIDDEN_ROWS = 600
# The most normal scores of columns, or their squares, that are covariates of σ, and their least z.
_MOST_SELECTED, _LEAST_Z = 8, 3.5
# Under a log link, a trend must not overflow.
_MOST_LOG_TREND = 100.0


@stored("noise-model", picks="selected")
@dataclass
class NoiseModel:
    """`Intervals` on the covariates that an additive model has.

    Attributes
    ----------
    centre, scale : float
        The mean and the deviation of the scores in training.
    noise : float
        The variance of a complete row's target about its score.
    selected : (covariates,)
        Which of the columns' normal scores, and then of their squares, are covariates.
    intervals : Intervals
    """

    centre: float
    scale: float
    noise: float
    selected: Array
    intervals: Intervals

    @classmethod
    def fit(cls, draft: Draft, checked: Array) -> "NoiseModel":
        predictor, likelihood = draft.predictor, draft.response.likelihood
        known = np.arange(len(draft.groups))
        if draft.validation is not None:
            checked = known = draft.validation
        if (weight := draft.cells.table.weight) is not None and np.ptp(weight):
            rng = generator(draft.seed, "weights")
            checked = known[by_weight(weight[known], len(checked), rng)]
        cells, optimism = draft.cells.take(checked), draft.optimism(checked)
        target, copies = draft.response.observed(cells.table), []
        for share in _HIDDEN:
            rng = generator(draft.seed, "hide", str(share))
            rows = subsample(len(target), _HIDDEN_ROWS if share else len(target), rng)
            shown = cells.take(rows).hiding(share, rng)
            # A row's optimism is taken as proportional to the share of its cells that is shown.
            scores, variance = draft.held_out(shown, checked[rows], (1 - share) * optimism[rows])
            residual = target[rows] - likelihood.mean(scores)
            columns = _columns(predictor, shown)
            copies.append((residual[:, 0], scores[:, 0], variance, columns, checked[rows]))
        residual, scores, variance, columns, _ = copies[0]
        noise = 1.0 if likelihood.is_log else float(np.mean(np.square(residual))) or 1.0
        frame = float(scores.mean()), float(scores.std()) or 1.0, noise
        plain = _covariates(*frame, scores, variance)
        relative = np.abs(residual) / ScaleModel.fit(residual, plain)(plain)
        selected = _select_covariates(relative, columns, len(checked) / len(np.unique(checked)))
        residual, scores, variance, columns, rows = map(np.concatenate, zip(*copies, strict=True))
        covariates = np.hstack([_covariates(*frame, scores, variance), columns[:, selected]])
        return cls(*frame, selected, Intervals.fit(residual, covariates, rows, draft.groups[rows]))

    def half_width(
        self,
        predictor: AdditivePredictor,
        cells: EncodedCells,
        scores: Array,
        variance: Array,
        level: float,
    ) -> Array:
        covariates = _covariates(self.centre, self.scale, self.noise, scores, variance)
        covariates = np.hstack([covariates, _columns(predictor, cells)[:, self.selected]])
        return self.intervals.half_width(covariates, level)


def fit_noise(draft: Draft, checked: Array) -> NoiseModel | None:
    """None beside a pair model, which has intervals from held-out pairs and objects."""
    return None if draft.predictor.paired else NoiseModel.fit(draft, checked)


def _pair_widths(
    predictor: AdditivePredictor,
    table: Table,
    scores: Array,
    variance: Array,
    is_log: bool,
    level: float,
) -> Array:
    # The held-out records had the usual gaps in the other columns, and no more.
    gaps = np.sqrt(np.maximum(variance - predictor.typical_variance, 0))
    gaps *= np.exp(scores) if is_log else 1
    pairs = (term for term in predictor.further if isinstance(term, PairTerm))
    leaves = predictor.encoder.leaves
    widths = [pair.half_width(leaves, table, scores, gaps, is_log, level) for pair in pairs]
    return np.asarray(np.max(widths, axis=0))


def fit_support(draft: Draft) -> Support:
    encoder, table = draft.predictor.encoder, draft.cells.table
    points = {grid.leaf: grid.points for grid in encoder.grids}
    labels = {grid.leaf for grid in encoder.grids if grid.is_label}
    inputs = {
        q: points[q] if q in points else leaf.read(table).values
        for q, leaf in enumerate(encoder.leaves)
        if leaf.seen and leaf.kind in ("number", "vector") and q not in labels
    }
    targets = draft.response.targets
    return Support.of(targets.read(table), inputs, np.array(targets.limits), targets.rows)


def interval_ends(
    predictor: AdditivePredictor,
    likelihood: Likelihood,
    noise: NoiseModel | None,
    support: Support,
    level: float,
    table: Table,
) -> Array:
    """``(rows, 2)``: the lower and upper ends of the prediction intervals."""
    encoder, is_log = predictor.encoder, likelihood.is_log
    scores, variance = predictor.scores(cells := encoder.read(table))
    middle = likelihood.mean(scores)
    if noise is None:
        half = _pair_widths(predictor, table, scores[:, 0], variance, is_log, level)
    else:
        half = noise.half_width(predictor, cells, scores[:, 0], variance, level)
    ends = middle + np.outer(half, [-1, 1])

    def trend_scale(scores: Array) -> Array:
        """The log of a mean near 0 is very steep, so a trend is that of log(mean + usual mean)."""
        return np.logaddexp(scores[:, 0], np.log(predictor.base)) if is_log else scores[:, 0]

    def predict(rows: Array, moved: dict[int, Column]) -> Array:
        return trend_scale(predictor.scores(encoder.with_values(cells.take(rows), moved))[0])

    columns = {q: encoder.leaves[q].read(table) for q in support.ranges}
    trends = support.trends(columns, predict, trend_scale(scores), level)
    if is_log:
        factors = np.expm1(trends.clip(max=_MOST_LOG_TREND) * [-1, 1])
        trends = np.abs(np.maximum((middle + predictor.base) * factors, -middle))
    return support.bound(ends, middle[:, 0], trends, level)


def _covariates(centre: float, scale: float, noise: float, scores: Array, variance: Array) -> Array:
    """The gaps' variance, the score and its size. The first is scaled up to be shrunk less."""
    standard = np.clip((scores - centre) / scale, -4, 4)
    return np.column_stack([8 * np.log1p(variance / noise), standard, np.abs(standard)])


def _columns(predictor: AdditivePredictor, cells: EncodedCells) -> Array:
    """The copula's scores and their squares, centred; both are 0 at a gap."""
    scores = predictor.encoder.copula.scores(cells.positions).clip(-3, 3)
    return np.hstack([scores, (np.square(scores) - 1) * (scores != 0) / 2])


def _select_covariates(sizes: Array, columns: Array, repeats: float) -> Array:
    """The columns that correlate significantly with |residual| / σ, given rows' ``repeats``."""
    sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
    products = (sizes - sizes.mean())[:, None] * (columns - columns.mean(axis=0))
    z = np.abs(products.sum(axis=0)) / (np.linalg.norm(products, axis=0) + 1e-12)
    best = np.argsort(-z, kind="stable")[:_MOST_SELECTED]
    return best[z[best] > _LEAST_Z * np.sqrt(repeats)]
