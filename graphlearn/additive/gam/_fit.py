"""The whole fit of the self-tuning model.

The model is grown on a sample, which for most tables is all the rows. If there are more, they are
encoded once, chunk by chunk, and a few passes of histograms refine the weights on all of them.

The encoded rows stay on the workers. A step sends them the model's tables and gets back histograms
of the same size, which does not grow with the rows. The sample depends on the partitions, so Dask
and memory agree closely but not exactly.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple

import numpy as np

from graphlearn.additive._base import TrainingData, importances
from graphlearn.additive._targets import without_wild
from graphlearn.additive.gam._groups import DesignEffect, groups_of, with_subject_groups
from graphlearn.additive.gam._lift import GapLift, lift_corrections, untabulated_lift
from graphlearn.additive.gam._model import AdditivePredictor, TermIndex
from graphlearn.additive.gam._monotone import (
    check_ordered,
    hold_monotone,
    of_scores,
    warn_of_flattened,
)
from graphlearn.additive.gam._sampling import ample_sample, draw_sample, numbered
from graphlearn.additive.gam._search import TermSearch
from graphlearn.additive.gam._uncertainty import (
    fit_drift,
    fit_gap_variances,
    standard_errors,
    untabulated_variances,
)
from graphlearn.additive.gam.columns._encoder import (
    CompletedCells,
    EncodedCells,
    RowEncoder,
    fit_row_encoder,
)
from graphlearn.additive.gam.columns._tables import ColumnBasis
from graphlearn.additive.gam.likelihoods._likelihood import Likelihood
from graphlearn.additive.gam.likelihoods._response import Response
from graphlearn.additive.gam.smoother import Mixtures, Schedule, Smoother, TrainingRows
from graphlearn.additive.gam.terms._base import TermInputs
from graphlearn.additive.gam.terms._declared import add_term, declare
from graphlearn.additive.gam.terms._draft import Draft
from graphlearn.additive.gam.terms._joint import JointTerm
from graphlearn.additive.gam.terms._pairs import DeclaredPair, add_pair, repeating_pairs
from graphlearn.additive.gam.terms._whole_kernels import (
    CrossFittedLeaf,
    cross_fit,
    whole_leaves,
    with_held_out,
)
from graphlearn.additive.gam.terms.deep import add_deep
from graphlearn.core import Array, generator, subsample
from graphlearn.features import warn_of_empty
from graphlearn.learners import Predictor
from graphlearn.numerics.calibration import fit_mixing
from graphlearn.records import Table
from graphlearn.relations.screening.leaks import warn_of_leak

# Training rows kept to calibrate on, and the most contributions that are worked out for them.
_CHECK_ROWS = 3000
_CHECK_CELLS = 2**22
# Under max_rank="auto" a leaf gets one feature for this many rows, within these bounds. A table
# larger than its sample gets the fewest, for the features of all its rows are kept.
_ROWS_A_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES = 8, 64, 256
_REFINING = Schedule("Refining on all records", updates=1, hessian_rows=12_000)


@dataclass(frozen=True)
class SearchSettings:
    """The terms that the search may add, the likelihood, and the monotone directions.

    If the rows are the periods of a follow-up, the last leaf is the period, and ``subjects`` is a
    sample with one row for each subject. The classes, knots and copula are then fitted to that.
    """

    most_interactions: int
    joint: bool
    deep: Literal["never", "if it pays", "always"]
    likelihood: Likelihood
    directions: dict[int, int]
    max_rank: Any
    seed: int
    subjects: Table | None = None


class FitResult(NamedTuple):
    """The finished model, its terms' importances, and some rows of its sample to calibrate on."""

    draft: Draft
    importances: Array
    checked: Array


def fit_additive(training: TrainingData, options: SearchSettings) -> FitResult:
    """Fit the model, in this order.

    1. Draw a sample, and fit the leaves' kernels and the copula to it.
    2. If some leaves need their whole kernels, search for a pilot model without them, and turn
       each into held-out scores of what the pilot leaves unexplained.
    3. Search: fit the declared terms, and add the missingness indicators, rougher curves,
       interactions and joint term that pass their score tests.
    4. Take the held-out scores and the standard errors while the joint term's weights are still
       free, and then fix it as an offset.
    5. If the sample left rows out, refine the other weights on all of them.
    6. Name the terms that were found, and bring the scores to the target's scale.
    7. Centre the terms, and learn from their sizes the variance that gaps leave.
    8. Add any pair models and the deep term, each fitted to the residuals of the terms before it.
       Repeat step 7, and fit the drift of the logits under many gaps.
    """
    sample = _encode_sample(training, options)
    crossed = _cross_fit(sample, options) if sample.whole else []
    checked = subsample(len(sample.table), _CHECK_ROWS, generator(options.seed, "checks"))
    draft = _tabulate(sample, crossed, checked, options)
    strengths, count = _summarise(draft, checked), len(draft.predictor.further)
    if sample.mixtures is not None:
        _add_lift(draft, sample, strengths)
    for pair in sample.pairs:
        add_pair(draft, pair)
    # Beside a pair model, the sample has no held-out scores to show that the deep term pays.
    if options.deep == "always" or (options.deep != "never" and not sample.pairs):
        add_deep(draft, forced=options.deep == "always")
    if options.likelihood.is_log or len(draft.predictor.further) > count:
        strengths = _summarise(draft, checked)
    if len(training.targets.mean) > 1:
        cells, rng = draft.cells.take(checked), generator(options.seed, "drift")
        fit_drift(draft.predictor, cells, draft.response.weight(cells.table), rng)
    return FitResult(draft, strengths, checked)


@dataclass(frozen=True)
class _EncodedSample:
    """What the search starts from.

    Attributes
    ----------
    training : TrainingData
    table : Table
    sampled : bool
        Whether the table leaves any rows out.
    response : Response
    encoder : RowEncoder
    cells : EncodedCells
        Like the encoder, without the leaves of ``whole``.
    bases : (grids,)
    groups : (rows,) or None
    whole : dict
        The leaves that need their whole kernels, each with the entries of one row.
    pairs : list of DeclaredPair
    mixtures : Mixtures or None
        Under a log link, for the grids that no pair model covers.
    """

    training: TrainingData
    table: Table
    sampled: bool
    response: Response
    encoder: RowEncoder
    cells: EncodedCells
    bases: list[ColumnBasis]
    groups: Array | None
    whole: dict[int, float]
    pairs: list[DeclaredPair]
    mixtures: Mixtures | None


def _encode_sample(training: TrainingData, options: SearchSettings) -> _EncodedSample:
    seed = options.seed
    table, sampled = draw_sample(training, seed)
    if training.targets.classes is None:
        training = replace(training, targets=without_wild(training.targets, training.chunks, table))
    response = Response.of(training.targets, options.likelihood, table)
    leaves = training.star.resolve(options.subjects or table)
    warn_of_empty(leaves)
    pairs = repeating_pairs(training, leaves, table, options.directions, seed)
    paired = {leaf for pair in pairs for leaf in pair.leaves}

    auto, rank = options.max_rank == "auto", options.max_rank
    if auto:
        most = _FEWEST_FEATURES if sampled or len(paired) == len(leaves) else _MOST_FEATURES
        rank = int(np.clip(len(table) // _ROWS_A_FEATURE, _FEWEST_FEATURES, most))
    whole = whole_leaves(leaves, table, rank, seed, without=paired) if auto else {}
    if whole and training.chunks.whole() is None:
        # Held-out scores find their rows by number.
        training = numbered(training)
        table, sampled = draw_sample(training, seed)
        pairs = repeating_pairs(training, leaves, table, options.directions, seed)
    table = with_subject_groups(training, table, leaves)
    units = options.subjects or table
    assert units.y is not None
    warn_of_leak(units, units.names, units.y, labels=training.targets.classes is not None)
    encoder, cells = fit_row_encoder(
        leaves,
        units if units.weight is None else replace(units, weight=response.weight(units)),
        response.matrix(units),
        without=whole,
        paired=paired,
        max_rank=rank,
        everywhere=training.chunks if sampled else None,
        seed=seed,
    )
    cells = replace(cells, table=table) if units is table else encoder.read(table)
    apart = paired | set(options.directions)
    bases = [
        ColumnBasis(q, grid, leaves[grid.leaf], None if auto else rank, grid.leaf not in apart)
        for q, grid in enumerate(encoder.grids)
    ]
    check_ordered(options.directions, leaves, bases)
    unread = {*options.directions, *([] if units is table else [len(leaves) - 1])}
    encoder.monotone = [basis.column for basis in bases if basis.grid.leaf in unread]
    groups = groups_of(table)
    lifted = [basis.column for basis in bases if basis.grid.leaf not in paired]
    mixtures = encoder.mixtures(lifted) if options.likelihood.is_log else None
    return _EncodedSample(
        training, table, sampled, response, encoder, cells, bases, groups, whole, pairs, mixtures
    )


def _search(
    sample: _EncodedSample, encoder: RowEncoder, cells: EncodedCells, options: SearchSettings
) -> tuple[TermSearch, TermIndex]:
    response, bases = sample.response, sample.bases
    terms, repeating = sample.training.star.terms, [pair.term for pair in sample.pairs]
    slots, declared = declare(encoder, bases, terms, repeating)
    rows = _rows(encoder.complete(cells), response, sample.mixtures)
    effect = None
    if sample.groups is not None:
        effect = DesignEffect.of(sample.groups, bases, rows.positions, options.subjects is not None)
    search = TermSearch(bases, encoder.starts, rows, *response.start(), effect, options.seed)
    search.start(len(encoder.objects), declared)
    search.enrich(
        np.sum(cells.positions < 0, axis=0), options.most_interactions, joint=options.joint
    )
    return search, slots


def _cross_fit(sample: _EncodedSample, options: SearchSettings) -> list[CrossFittedLeaf]:
    encoder, training = sample.encoder.with_objects([]), sample.training
    pilot, _ = _search(sample, encoder, sample.cells, options)
    pilot.settle(prune=False)
    ample = ample_sample(training, sample.table, sum(sample.whole.values()), options.seed)
    rows = _encode_chunk(encoder, [], pilot.joint, sample.response, sample.mixtures, ample)
    interacting = {leaf for term in training.star.interactions for leaf in term.members}
    sources = {leaf: encoder.leaves[leaf] for leaf in sample.whole}
    if ample.groups is None and len(ample) == len(sample.table):
        ample = replace(ample, groups=sample.groups)
    return cross_fit(sources, ample, pilot, rows, interacting, options.seed)


def _tabulate(
    sample: _EncodedSample, crossed: list[CrossFittedLeaf], checked: Array, options: SearchSettings
) -> Draft:
    training, response, bases = sample.training, sample.response, sample.bases
    table, targets = sample.table, training.targets
    encoder = sample.encoder.with_objects([leaf.part for leaf in crossed])
    cells = with_held_out(sample.cells, crossed, table) if crossed else sample.cells
    search, slots = _search(sample, encoder, cells, options)
    smoother, rows, total = search.smoother.copy(), search.rows, search.total
    search.settle(prune=sample.sampled)
    if sample.sampled:
        code = partial(_encode_chunk, encoder, crossed, search.joint, response, sample.mixtures)
        smoother, rows = search.smoother, search.rows
        lifted = methodcaller("lifted", smoother.lookup)
        total = training.chunks.map(code).map(lifted, keep=True).total
        # More rows mean larger groups.
        smoother.inflation = 1 + (smoother.inflation - 1) * targets.rows / len(table)
        # A sample estimates the penalty of rare levels poorly, so they get more updates.
        schedule = replace(_REFINING, updates=4) if len(smoother.design.tail) else _REFINING
        smoother.fit(total, rows, targets.effective, schedule)
    matrix, shift = _score_map(smoother, rows.take(checked), response)
    errors = standard_errors(smoother, bases)
    directions = of_scores(options.directions, targets)
    lookup = hold_monotone(
        search.smoother, bases, directions, total, search.rows, targets.effective
    )

    warn_of_flattened(
        search.smoother.lookup, lookup, bases, options.directions, encoder.leaves, targets
    )

    def optimism(chosen: Array) -> Array:
        return smoother.optimism(rows.take(chosen)) @ matrix

    terms, name = training.star.terms, training.star.target
    slots.surfaces += [add_term(terms, encoder, name, columns) for columns in search.interactions]
    further: list[Predictor[TermInputs]] = []
    if (joint := search.joint) is not None:
        slots.further.append(add_term(terms, encoder, name, joint.columns, "joint"))
        further.append(replace(joint, maps=[part @ matrix for part in joint.maps]))
    gain = np.linalg.norm(matrix) / np.sqrt(len(matrix))
    predictor = AdditivePredictor(
        encoder,
        lookup.mapped(matrix, shift),
        further,
        slots,
        transfers=search.additive_part(checked) @ matrix,
        centres=np.zeros((len(terms), matrix.shape[1])),
        base=targets.mean,
        drift=np.zeros(matrix.shape[1]),
        errors=[gain * error for error in errors],
    )
    groups = np.arange(len(table))
    if sample.groups is not None:
        # Each is known by its first row, so that no fold depends on how the groups are spelled.
        _, firsts, codes = np.unique(sample.groups, return_index=True, return_inverse=True)
        groups = firsts[codes]
    read = partial(_training_cells, encoder, crossed)
    return Draft(
        training,
        response,
        predictor,
        terms,
        bases,
        cells,
        groups,
        optimism,
        smoother.design.size,
        options.seed,
        read,
    )


def _rows(completed: CompletedCells, response: Response, mixtures: Mixtures | None) -> TrainingRows:
    table, dense = completed.cells.table, tuple(d.astype(np.float32) for d in completed.dense)
    target, weight = response.matrix(table), response.weight(table)
    return TrainingRows(completed.positions, dense, target, weight, mixtures=mixtures)


def _training_cells(
    encoder: RowEncoder, crossed: list[CrossFittedLeaf], table: Table
) -> EncodedCells:
    """Training records, for an encoder whose last objects are the ``crossed`` ones."""
    others = replace(encoder, objects=encoder.objects[: len(encoder.objects) - len(crossed)])
    return with_held_out(others.read(table), crossed, table)


def _encode_chunk(
    encoder: RowEncoder,
    crossed: list[CrossFittedLeaf],
    joint: JointTerm | None,
    response: Response,
    mixtures: Mixtures | None,
    table: Table,
) -> TrainingRows:
    cells = _training_cells(encoder, crossed, table)
    rows = _rows(encoder.complete(cells), response, mixtures)
    return rows if joint is None else replace(rows, offset=joint.scores(rows.positions, np.float32))


def _score_map(smoother: Smoother, rows: TrainingRows, response: Response) -> tuple[Array, Array]:
    """The matrix and shift from the solver's scores to the user's."""
    outputs = rows.target.shape[1]
    if smoother.loss.quadratic and outputs > 1:
        held_out = rows.scores(smoother.lookup) - smoother.optimism(rows)
        return fit_mixing(held_out, rows.target, rows.weight, response.prior)
    factor, shift = response.score_scale
    return np.eye(outputs) * factor, np.full(outputs, shift)


def _add_lift(draft: Draft, sample: _EncodedSample, strengths: Array) -> None:
    assert sample.mixtures is not None
    predictor, paired = draft.predictor, [leaf for pair in sample.pairs for leaf in pair.leaves]
    strengths = np.where(np.isin(range(len(strengths)), predictor.slots.surfaces), 0, strengths)
    variances = untabulated_variances(predictor.encoder, draft.terms, strengths, paired)
    grids = np.flatnonzero(np.isfinite(sample.mixtures.firsts)).tolist()
    predictor.lift = GapLift(grids, untabulated_lift(variances))
    cells, response = draft.cells, draft.response
    gaps = ~predictor.encoder.measured(cells)
    gaps[:, paired] = False
    mean = np.exp(predictor.raw_scores(predictor.encoder.complete(cells))[0][:, 0])
    target, weight = response.observed(cells.table)[:, 0], response.weight(cells.table)
    predictor.lift.untabulated += lift_corrections(gaps, target, mean, weight)


def _summarise(draft: Draft, checked: Array) -> Array:
    """Centre the terms, learn what gaps leave unknown, and return the importances."""
    predictor, terms, response = draft.predictor, draft.terms, draft.response
    cells = draft.cells.take(checked)
    weight = response.weight(cells.table)
    few = np.arange(0, len(weight), math.ceil(len(weight) * predictor.centres.size / _CHECK_CELLS))
    cells, weight = cells.take(few), weight[few]
    parts = predictor.raw_contributions(predictor.encoder.complete(cells))
    strengths = importances(parts, weight)
    predictor.centres = np.average(parts, axis=0, weights=weight)
    if response.targets.classes is None:
        # The terms share what is left, so that the intercept is exactly that of the mean.
        excess = predictor.intercept - response.score_scale[1]
        predictor.centres -= excess * (strengths / (strengths.sum() or np.inf))[:, None]
    fit_gap_variances(predictor, terms, strengths)
    variance = predictor.encoder.complete(cells).variance
    predictor.typical_variance = float(np.average(variance, weights=weight))
    predictor.unusual_variance = float(np.quantile(variance, 0.95))
    return strengths
