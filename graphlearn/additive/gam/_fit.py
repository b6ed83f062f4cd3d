"""The whole fit of the self-tuning model.

The model is grown on a sample, which for most tables is all the rows. If there are more, they are
coded once, chunk by chunk, and a few passes of histograms refine the weights on all of them.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphlearn.additive._base import Training, importances
from graphlearn.additive._components import Term
from graphlearn.additive._targets import warn_of_wild_targets
from graphlearn.additive.gam._model import Predictor
from graphlearn.additive.gam._search import Growth
from graphlearn.additive.gam._uncertainty import fit_doubts, fit_drift, standard_errors
from graphlearn.additive.gam.columns._encoder import Cells, Coded, Coder, fit_coder
from graphlearn.additive.gam.columns._tables import ScaleBasis
from graphlearn.additive.gam.likelihoods._response import Response
from graphlearn.additive.gam.terms._declared import add_term, declare
from graphlearn.additive.gam.terms._joint import Joint
from graphlearn.calibration import fit_mixing
from graphlearn.core import Array, generator, subsample
from graphlearn.features import warn_of_empty
from graphlearn.records import Table
from graphlearn.solvers.smoothing import Rows, Schedule

SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 8_000_000
# The sample shows every column at least this often, if the table does.
_SAMPLE_FLOOR = 32
# Training rows kept to calibrate on, and the most contributions that are worked out for them.
_CHECK_ROWS = 3000
_CHECK_CELLS = 2**22
_REFINING = Schedule("Refining on all records", updates=1, hessian_rows=12_000)


@dataclass(frozen=True)
class Options:
    """What may be added to the star's own terms, and how objects are made finite."""

    most_pairs: int
    joint: bool
    max_rank: Any
    seed: int


@dataclass(frozen=True)
class Fit:
    """A fitted model, with some training rows: their ``cells`` and ``target``.

    ``optimism`` is how much nearer the model comes to each than it would without that row.
    """

    predictor: Predictor
    terms: list[Term]
    importances: Array
    cells: Cells
    target: Array
    optimism: Array


def fit_additive(training: Training, options: Options) -> Fit:
    star, seed = training.star, options.seed
    table, sampled = _sample(training, seed)
    response = Response.of(training.targets, table)
    if training.targets.classes is None:
        warn_of_wild_targets(training.chunks.whole() or table)
    leaves = star.resolve(table)
    warn_of_empty(leaves)

    target, weight = response.matrix(table), response.weight(table)
    auto, rank = options.max_rank == "auto", options.max_rank
    if auto:
        rank = 64 if sampled else int(np.clip(len(table) // 8, 64, 256))
    table = table if table.weight is None else replace(table, weight=weight)
    coder, cells = fit_coder(leaves, table, target, max_rank=rank, sampled=sampled, seed=seed)
    bases = [
        ScaleBasis(q, scale, leaves[scale.leaf], None if auto else rank)
        for q, scale in enumerate(coder.scales)
    ]
    terms = star.terms
    slots, pairs = declare(coder, bases, terms)

    rows = _rows(coder.complete(cells), target, weight)
    growth = Growth(bases, coder.starts, rows, *response.start(), seed)
    growth.start(len(coder.objects), pairs)
    growth.enrich(np.sum(cells.positions < 0, axis=0), options.most_pairs, joint=options.joint)
    checked = subsample(len(table), _CHECK_ROWS, generator(seed, "checks"))
    matrix, shift, optimism = _read_out(growth, response, checked)
    errors = standard_errors(growth.smoother, bases)
    growth.settle(prune=sampled)
    if sampled:
        code = partial(_code_chunk, coder, growth.joint, response)
        total = training.chunks.map(code, keep=True).total
        # A sample says least about the penalty of levels that few rows hold.
        schedule = replace(_REFINING, updates=3) if len(growth.smoother.design.tail) else _REFINING
        growth.smoother.fit(total, growth.rows, training.targets.rows, schedule)
        errors = standard_errors(growth.smoother, bases)
        optimism *= len(table) / training.targets.rows

    slots.surfaces += [add_term(terms, coder, star.target, pair) for pair in growth.pairs]
    if (joint := growth.joint) is not None:
        add_term(terms, coder, star.target, joint.columns, "joint")
        joint = replace(joint, maps=[part @ matrix for part in joint.maps])
    gain = np.linalg.norm(matrix) / np.sqrt(len(matrix))
    predictor = Predictor(
        coder,
        growth.smoother.lookup.mapped(matrix, shift),
        joint,
        slots,
        transfers=growth.additive_part(checked) @ matrix,
        centres=np.zeros((len(terms), target.shape[1])),
        base=training.targets.mean,
        drift=np.zeros(target.shape[1]),
        errors=[gain * error for error in errors],
    )
    cells = cells.take(checked)
    strengths = _summarise(predictor, terms, cells, weight[checked], response)
    if len(training.targets.mean) > 1:
        fit_drift(predictor, cells, weight[checked], generator(seed, "drift"))
    observed = target[checked] * response.unit + response.centre
    return Fit(predictor, terms, strengths, cells, observed, optimism * response.unit)


def _sample(training: Training, seed: int) -> tuple[Table, bool]:
    """The rows of positive weight in a sample, and whether it leaves any rows out."""
    columns = training.star.columns
    size = int(np.clip(_SAMPLE_CELLS // len(columns), 8192, SAMPLE_ROWS))
    table, count = training.chunks.sample(columns, size, seed)
    # Finding the rare columns costs a pass over every cell, so it waits for a sign of one.
    if len(table) < count and any(table[c].observed.sum() < _SAMPLE_FLOOR for c in columns):
        table, _ = training.chunks.sample(columns, size, seed, floor=_SAMPLE_FLOOR)
    if table.weight is None or table.weight.all():
        return table, len(table) < count
    if not table.weight.any():
        raise ValueError("sample_weight is zero in nearly every row. Leave those rows out.")
    return table.take(np.flatnonzero(table.weight)), len(table) < count


def _rows(coded: Coded, target: Array, weight: Array) -> Rows:
    return Rows(coded.positions, tuple(d.astype(np.float32) for d in coded.dense), target, weight)


def _code_chunk(coder: Coder, joint: Joint | None, response: Response, table: Table) -> Rows:
    rows = _rows(coder.complete(coder.read(table)), response.matrix(table), response.weight(table))
    return rows if joint is None else replace(rows, offset=joint.scores(rows.positions, np.float32))


def _read_out(growth: Growth, response: Response, checked: Array) -> tuple[Array, Array, Array]:
    """The matrix and shift that turn the solver's scores into the user's, and `Fit.optimism`."""
    rows, smoother = growth.rows.take(checked), growth.smoother
    outputs = rows.target.shape[1]
    matrix, shift = np.eye(outputs) * response.unit, np.full(outputs, response.centre)
    if not smoother.loss.quadratic:
        return matrix, shift, np.zeros(rows.target.shape)
    scores, leverage = rows.scores(smoother.lookup), smoother.leverage(rows)[:, None]
    optimism = (rows.target - scores) * leverage / (1 - leverage)
    if outputs > 1:
        matrix, shift = fit_mixing(scores - optimism, rows.target, rows.weight, response.prior)
    return matrix, shift, optimism


def _summarise(
    predictor: Predictor, terms: list[Term], cells: Cells, weight: Array, response: Response
) -> Array:
    """Centre the terms, learn what gaps leave unknown, and return the importances."""
    few = np.arange(0, len(weight), -(-len(weight) * predictor.centres.size // _CHECK_CELLS))
    cells, weight = cells.take(few), weight[few]
    parts = predictor.raw_contributions(predictor.coder.complete(cells))
    strengths = importances(parts, weight)
    predictor.centres = np.average(parts, axis=0, weights=weight)
    if response.targets.classes is None:
        # The terms share what is left, so that the intercept is exactly the training mean.
        excess = predictor.intercept - response.centre
        predictor.centres -= excess * (strengths / (strengths.sum() or np.inf))[:, None]
    fit_doubts(predictor, terms, strengths)
    variance = predictor.coder.complete(cells).variance
    predictor.typical_variance = float(np.average(variance, weights=weight))
    predictor.unusual_variance = float(np.quantile(variance, 0.95))
    return strengths
