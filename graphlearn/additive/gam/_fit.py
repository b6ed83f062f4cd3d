"""The whole fit of the self-tuning model.

The model is grown on a sample, which for most tables is all the rows. If there are more, they are
encoded once, chunk by chunk, and a few passes of histograms refine the weights on all of them.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphlearn.additive._base import TrainingData, importances
from graphlearn.additive._components import Term
from graphlearn.additive._targets import warn_of_wild_targets
from graphlearn.additive.gam._model import AdditivePredictor, TermIndex
from graphlearn.additive.gam._search import TermSearch
from graphlearn.additive.gam._uncertainty import fit_drift, fit_gap_variances, standard_errors
from graphlearn.additive.gam.columns._encoder import (
    CompletedCells,
    EncodedCells,
    RowEncoder,
    fit_row_encoder,
)
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.columns._whole_features import MOST_ENTRIES, whole_leaves
from graphlearn.additive.gam.likelihoods._response import Response
from graphlearn.additive.gam.terms._declared import add_term, declare
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.gam.terms._whole_kernels import CrossFittedLeaf, cross_fit, with_held_out
from graphlearn.calibration import fit_mixing
from graphlearn.core import Array, generator, subsample
from graphlearn.features import warn_of_empty
from graphlearn.records import Table
from graphlearn.solvers.smoothing import Schedule, TrainingRows

# The search holds its sample in memory: at most these rows and cells, but never under the least.
SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 8_000_000
_LEAST_SAMPLE_ROWS = 8192
# The most rows that are brought from a stream or a cluster to fit whole kernels.
GATHERED_ROWS = 200_000
# The sample shows every column at least this often, if the table does.
_SAMPLE_FLOOR = 32
# Training rows kept to calibrate on, and the most contributions that are worked out for them.
_CHECK_ROWS = 3000
_CHECK_CELLS = 2**22
# Under max_rank="auto" a leaf gets one feature for this many rows, within these bounds. A table
# larger than its sample gets the fewest, for the features of all its rows are kept.
_ROWS_A_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES = 8, 64, 256
_REFINING = Schedule("Refining on all records", updates=1, hessian_rows=12_000)


@dataclass(frozen=True)
class SearchSettings:
    """What may be added to the star's own terms, and how objects are made finite."""

    most_pairs: int
    joint: bool
    max_rank: Any
    seed: int


@dataclass(frozen=True)
class FitResult:
    """A fitted model, with some training rows to calibrate on.

    Attributes
    ----------
    predictor : AdditivePredictor
    terms : (terms,)
        Those declared, then those found.
    importances : (terms,)
    cells : EncodedCells
    target : (rows, outputs)
    optimism : (rows, outputs)
        How much nearer the model comes to each target than it would without that row.
    """

    predictor: AdditivePredictor
    terms: list[Term]
    importances: Array
    cells: EncodedCells
    target: Array
    optimism: Array


def fit_additive(training: TrainingData, options: SearchSettings) -> FitResult:
    """Fit the model, in this order.

    1. Draw a sample, and fit the leaves' kernels and the copula to it.
    2. If some leaves need their whole kernels, search for a pilot model without them, and turn
       each into held-out scores of what the pilot leaves unexplained.
    3. Search: fit the declared terms, and add the gap effects, rougher curves, pairs and joint
       term that the residuals ask for.
    4. Take the held-out scores and the standard errors while the joint term's weights are still
       free, and then fix it as an offset.
    5. If the sample left rows out, refine the other weights on all of them.
    6. Name the terms that were found, and bring the scores to the target's scale.
    7. Centre the terms, learn from their sizes the variance that gaps leave, and from that
       variance the drift. Each of these needs the one before it.
    """
    star, seed = training.star, options.seed
    table, sampled = _sample(training, seed)
    response = Response.of(training.targets, table)
    if training.targets.classes is None:
        warn_of_wild_targets(training.chunks.whole() or table)
    leaves = star.resolve(table)
    warn_of_empty(leaves)

    auto, rank = options.max_rank == "auto", options.max_rank
    if auto:
        most = _FEWEST_FEATURES if sampled else _MOST_FEATURES
        rank = int(np.clip(len(table) // _ROWS_A_FEATURE, _FEWEST_FEATURES, most))
    whole = whole_leaves(leaves, table, rank, seed) if auto else {}
    if whole and training.chunks.whole() is None:
        # Held-out scores find their rows by number, and Dask may order rows anew in each pass.
        numbered = training.chunks.map(partial(_numbered, star.columns), keep=True)
        training = replace(training, chunks=numbered)
        table, sampled = _sample(training, seed)
    target, weight = response.matrix(table), response.weight(table)
    weighted = table if table.weight is None else replace(table, weight=weight)
    plain, cells = fit_row_encoder(
        leaves, weighted, target, without=whole, max_rank=rank, sampled=sampled, seed=seed
    )
    bases = [
        ColumnBasis(q, grid, leaves[grid.leaf], None if auto else rank)
        for q, grid in enumerate(plain.grids)
    ]
    terms = star.terms

    def searched(encoder: RowEncoder, cells: EncodedCells) -> tuple[TermSearch, TermIndex]:
        slots, pairs = declare(encoder, bases, terms)
        rows = _rows(encoder.complete(cells), target, weight)
        search = TermSearch(bases, encoder.starts, rows, *response.start(), seed)
        search.start(len(encoder.objects), pairs)
        search.enrich(np.sum(cells.positions < 0, axis=0), options.most_pairs, joint=options.joint)
        return search, slots

    crossed: list[CrossFittedLeaf] = []
    if whole:
        pilot, _ = searched(encoder := plain.with_objects([]), cells)
        pilot.settle(prune=False)
        ample = _ample_sample(training, table, sum(whole.values()), seed)
        rows = _encode_chunk(encoder, [], pilot.joint, response, ample)
        interacting = {leaf for term in star.interactions for leaf in term.members}
        sources = {leaf: leaves[leaf] for leaf in whole}
        crossed = cross_fit(sources, ample, pilot, rows, interacting, seed)
        cells = with_held_out(cells, crossed, table)
    encoder = plain.with_objects([leaf.part for leaf in crossed])
    search, slots = searched(encoder, cells)
    checked = subsample(len(table), _CHECK_ROWS, generator(seed, "checks"))
    matrix, shift, optimism = _read_out(search, response, checked)
    errors = standard_errors(search.smoother, bases)
    search.settle(prune=sampled)
    if sampled:
        code = partial(_encode_chunk, encoder, crossed, search.joint, response)
        total = training.chunks.map(code, keep=True).total
        # A sample says least about the penalty of levels that few rows hold.
        schedule = replace(_REFINING, updates=3) if len(search.smoother.design.tail) else _REFINING
        search.smoother.fit(total, search.rows, training.targets.rows, schedule)
        errors = standard_errors(search.smoother, bases)
        optimism *= len(table) / training.targets.rows

    slots.surfaces += [add_term(terms, encoder, star.target, pair) for pair in search.pairs]
    if (joint := search.joint) is not None:
        add_term(terms, encoder, star.target, joint.columns, "joint")
        joint = replace(joint, maps=[part @ matrix for part in joint.maps])
    gain = np.linalg.norm(matrix) / np.sqrt(len(matrix))
    predictor = AdditivePredictor(
        encoder,
        search.smoother.lookup.mapped(matrix, shift),
        joint,
        slots,
        transfers=search.additive_part(checked) @ matrix,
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
    return FitResult(predictor, terms, strengths, cells, observed, optimism * response.unit)


def _sample(training: TrainingData, seed: int, size: int | None = None) -> tuple[Table, bool]:
    """The rows of positive weight in a sample, and whether it leaves any rows out."""
    columns = training.star.columns
    size = size or int(np.clip(_SAMPLE_CELLS // len(columns), _LEAST_SAMPLE_ROWS, SAMPLE_ROWS))
    table, count = training.chunks.sample(columns, size, seed)
    # Finding the rare columns costs a pass over every cell, so it waits for a sign of one.
    if len(table) < count and any(table[c].observed.sum() < _SAMPLE_FLOOR for c in columns):
        table, _ = training.chunks.sample(columns, size, seed, floor=_SAMPLE_FLOOR)
    if table.weight is None or table.weight.all():
        return table, len(table) < count
    if not table.weight.any():
        raise ValueError("sample_weight is zero in nearly every row. Leave those rows out.")
    return table.take(np.flatnonzero(table.weight)), len(table) < count


def _ample_sample(training: TrainingData, table: Table, entries: float, seed: int) -> Table:
    """The rows for the whole kernels: as many as memory allows, at ``entries`` features each."""
    size = math.ceil(MOST_ENTRIES / (entries + len(training.star.columns)))
    if training.chunks.whole() is None:
        size = min(size, GATHERED_ROWS)
    return (
        table if len(table) == training.targets.rows <= size else _sample(training, seed, size)[0]
    )


def _numbered(columns: list[Hashable], table: Table) -> Table:
    """A chunk's columns, under row numbers that no other chunk has."""
    numbers = generator(0, "numbers", *table.part).integers(2**63, size=len(table))
    return replace(table.select(columns), rows=numbers)


def _rows(completed: CompletedCells, target: Array, weight: Array) -> TrainingRows:
    return TrainingRows(
        completed.positions, tuple(d.astype(np.float32) for d in completed.dense), target, weight
    )


def _encode_chunk(
    encoder: RowEncoder,
    crossed: list[CrossFittedLeaf],
    joint: JointTerm | None,
    response: Response,
    table: Table,
) -> TrainingRows:
    """Training rows for an encoder whose last objects are the ``crossed`` ones."""
    others = replace(encoder, objects=encoder.objects[: len(encoder.objects) - len(crossed)])
    cells = with_held_out(others.read(table), crossed, table)
    rows = _rows(encoder.complete(cells), response.matrix(table), response.weight(table))
    return rows if joint is None else replace(rows, offset=joint.scores(rows.positions, np.float32))


def _read_out(search: TermSearch, response: Response, checked: Array) -> tuple[Array, Array, Array]:
    """The matrix and shift from the solver's scores to the user's, and `FitResult.optimism`."""
    rows, smoother = search.rows.take(checked), search.smoother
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
    predictor: AdditivePredictor,
    terms: list[Term],
    cells: EncodedCells,
    weight: Array,
    response: Response,
) -> Array:
    """Centre the terms, learn what gaps leave unknown, and return the importances."""
    few = np.arange(0, len(weight), math.ceil(len(weight) * predictor.centres.size / _CHECK_CELLS))
    cells, weight = cells.take(few), weight[few]
    parts = predictor.raw_contributions(predictor.encoder.complete(cells))
    strengths = importances(parts, weight)
    predictor.centres = np.average(parts, axis=0, weights=weight)
    if response.targets.classes is None:
        # The terms share what is left, so that the intercept is exactly the training mean.
        excess = predictor.intercept - response.centre
        predictor.centres -= excess * (strengths / (strengths.sum() or np.inf))[:, None]
    fit_gap_variances(predictor, terms, strengths)
    variance = predictor.encoder.complete(cells).variance
    predictor.typical_variance = float(np.average(variance, weights=weight))
    predictor.unusual_variance = float(np.quantile(variance, 0.95))
    return strengths
